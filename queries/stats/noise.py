"""How much of each quantized value is rounding noise: a run beside the same run where quantizing does not round."""

import contextlib
import math
from collections import defaultdict, deque
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from ...analysis.dataflow.graph import Analysis, Graph, Node
from ...dialect.errors import Error
from ...dialect.program import Operation, Region, Value, tensor_of
from ...dialect.types import Array, QuantizedType
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable, flattened
from ...interpreter.options import Observer, Options
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.process_grid import UNKNOWN_GRID, ProcessId
from ...spec.quantization import to_expressed
from ...transforms.unrounding import unrounded
from ..trace import BYTES_PER_ENTRY


class Noise:
    """Of one program. It keeps the quantized values of the run, and makes the second run when it is first asked."""

    def __init__(self, executable: Executable) -> None:
        self.executable, self.options = executable, Options()
        self.within_limits: Collection[Operation] = ()
        self._arguments: dict[ProcessId, list[Array]] = {}
        self._kept: dict[tuple[Value, ProcessId], deque[Array]] = defaultdict(deque)
        self._size = 0

    def entered(self, frame: Frame, region: Region, arguments: Sequence[Datum]) -> None:
        if frame.depth == 1 and region is self.executable.function.body:
            self._arguments[frame.process] = list(flattened(arguments))
            self.options = frame.options

    def keep(self, frame: Frame, value: Value, stored: Array) -> None:
        self._size += stored.nbytes + BYTES_PER_ENTRY
        if self._size > frame.limits.memory // 2:  # the run itself matters more
            self._kept.clear()
        else:
            self._kept[value, frame.process].append(np.array(stored))

    @cached_property
    def sqnr(self) -> dict[Value, float]:
        executable = self.executable
        if not self._kept:
            return {}
        with np.errstate(all="ignore"):
            program, values = unrounded(executable.program, self.within_limits)
            comparison = _Comparison({values[value]: value for value, _ in self._kept}, self._kept)
            grid = executable.declared
            shares = [self._arguments[process] for process in sorted(self._arguments)]
            arguments = map(np.stack, zip(*shares, strict=True)) if executable.grid else shares[0]
            reals = [
                to_expressed(x, type.element) for x, type in zip(arguments, executable.argument_types, strict=True)
            ]
            with contextlib.suppress(Error):  # what was compared by then still holds
                twin = Executable(program, program.functions[executable.function.name], grid, on_grid=bool(grid.size))
                twin.run(reals, replace(self.options, observers=(comparison,)))
        return {value: _decibels(*powers) for value, powers in comparison.powers.items()}

    @cached_property
    def input_sqnr(self) -> dict[Value, float]:
        """The least among the nearest measured values that each is computed from."""

        def measured(node: Node) -> float | None:
            return self.sqnr.get(node.operation.results[node.index]) if node.operation else None

        def least(node: Node, earlier: list[float]) -> float:
            pairs = zip(map(measured, node.inputs), earlier, strict=True)
            return min((before if own is None else own for own, before in pairs), default=math.inf)

        upstream, found = Analysis(lambda node: node.inputs, least), dict[Value, float]()
        for node in Graph(self.executable.program, UNKNOWN_GRID).nodes if self.sqnr else ():
            if node.operation and measured(node) is not None:
                value = node.operation.results[node.index]
                found[value] = min(upstream[node], found.get(value, math.inf))
        return found


class _Comparison(Observer):
    """The n-th time that a process computes a value goes with the n-th time in the first run."""

    def __init__(self, originals: dict[Value, Value], kept: dict[tuple[Value, ProcessId], deque[Array]]) -> None:
        self.originals, self.kept = originals, kept
        self.powers: dict[Value, Array] = {}  # of the signal and of the noise

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        for result, real in zip(op.operation.results, results, strict=True):
            value = self.originals.get(result)
            if value is None or not (waiting := self.kept.get((value, frame.process))):
                continue
            stored, type = waiting.popleft(), tensor_of(value).element
            if isinstance(type, QuantizedType) and stored.shape == real.shape and stored.size:
                signal = np.asarray(real, np.float64)
                error = np.asarray(to_expressed(stored, type), np.float64) - signal
                is_finite = np.isfinite(error)
                powers = np.array([np.sum(np.square(x), where=is_finite) for x in (signal, error)])
                self.powers[value] = self.powers.get(value, 0) + powers


def _decibels(signal: float, noise: float) -> float:
    return math.inf if noise == 0 else -math.inf if signal == 0 else 10 * (math.log10(signal) - math.log10(noise))
