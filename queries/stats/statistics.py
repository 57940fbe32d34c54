"""The range that each reduction and quantization reaches, and how many of its elements saturate or wrap."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...analysis.bounds.intervals import without_limits
from ...analysis.folds import fold_of
from ...analysis.positions import rows_of
from ...dialect.errors import Unsupported
from ...dialect.program import Operation, Region, Value
from ...dialect.types import Array, ElementType, QuantizedType, TensorType
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable
from ...interpreter.kernels.products import add_matmul, sums
from ...interpreter.options import Observer
from ...spec.batch_norm import BatchNorm, Features
from ...spec.collective import Collective
from ...spec.companions.contraction import Contraction
from ...spec.companions.elementwise import Convert
from ...spec.conversion import constant, widen
from ...spec.execution import Datum
from ...spec.fixed_point import is_fixed_point
from ...spec.op import Op
from ...spec.ops.uniform_quantize import UniformQuantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import to_expressed
from ...spec.reduction import Reduction
from ..trace import op_name, result_name
from .noise import Noise
from .overflow import SOUND, Tally, Unbounded, as_numbers, computing, overflowing, quantizing, saturating, wrapping
from .refolding import Refolding
from .watched_folds import Lanes, watched_sum

_LOSS = 6  # dB. A layer that only passes noise on may lose this much, as when a ReLU halves the signal


@dataclass(frozen=True, kw_only=True)
class Statistic:
    """One result of one op, over all of its runs. docs/inspecting.md defines the fields."""

    name: str
    op: str
    function: str
    line: int
    column: int
    type: str
    elements: int
    minimum: int | float | None
    maximum: int | float | None
    headroom: float | None
    saturated: int
    wrapped: int
    saturated_low: int = 0
    saturated_high: int = 0
    has_fused_relu: bool = False
    sqnr: float | None = None
    input_sqnr: float | None = None


class _WatchedFeatures(Features):
    tally: Callable[[], Tally]  # batch_norm_inference has no sums, and asks for none

    def compute_sum(self, operand: Array) -> Array:
        features = self.shape[self.feature_index]
        matrix = rows_of(operand, self.other_axes)
        terms = Lanes(matrix, np.broadcast_to(SOUND, matrix.shape))
        zeros = Lanes(np.full(features, constant(0, self.type)), np.full(features, SOUND))
        (sums,) = watched_sum(self.tally()).run(self.count, lambda rows: [terms.at(rows)], [zeros], self.schedule)
        return sums.values


class _Row(NamedTuple):
    op: Op
    function: str
    tally: Tally
    value: Value | None  # None for the sums inside a batch norm


class Statistics(Observer):
    def __init__(self, programs: Sequence[Executable]) -> None:
        self._rows: dict[tuple[Operation, str], _Row] = {}
        self._noise = {executable.program: Noise(executable) for executable in programs}

    def report(self) -> list[Statistic]:
        """In the order of the text."""
        saturating = {operation for (operation, _), row in self._rows.items() if row.tally.saturated}
        for noise in self._noise.values():
            noise.within_limits = {row.op.operation for row in self._rows.values()} - saturating
        rows = [_statistic(name, row, self._noise[row.op.program]) for (_, name), row in self._rows.items()]
        return sorted(rows, key=lambda row: (row.line, row.column))

    def entered(self, frame: Frame, region: Region, arguments: Sequence[Datum]) -> None:
        self._noise[frame.plan.program].entered(frame, region, arguments)

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Pointwise | Contraction | Reduction | BatchNorm):
            for value, type, stored in zip(op.operation.results, op.result_types, results, strict=True):
                if isinstance(type, TensorType) and type.element.kind == "quantized":
                    self._noise[op.program].keep(frame, value, stored)
        if isinstance(op, Reduction) and not isinstance(op, Collective) and (fold := fold_of(op)):
            Refolding(fold, frame, self._of_results(op, frame)).run(operands)
        elif isinstance(op, BatchNorm):
            self._batch_norm(op, frame, operands)
        elif unbounded := _unbounded(op, frame, operands, results):
            self._of_results(op, frame)[0].add(unbounded)

    def met(
        self, frame: Frame, op: Collective, operands: Sequence[Sequence[Datum]], results: Sequence[Sequence[Datum]]
    ) -> None:
        for i in range(len(op.result_types)):
            if fold := fold_of(op, i):
                Refolding(fold, frame, self._of_results(op, frame)[i : i + 1]).across([own[i] for own in operands])

    def _batch_norm(self, op: BatchNorm, frame: Frame, operands: Sequence[Array]) -> None:
        tallies, type = self._of_results(op, frame), op.operand.element.expressed
        reals = list(map(to_expressed, operands, op.operand_elements))
        ops = _WatchedFeatures(type, operands[0].shape, op.feature_index, frame.schedule)
        ops.tally = lambda: self._tally(op, frame, f"sums of {op_name(op)}", type)
        was_finite = all(np.isfinite(widen(real, type)).all() for real in reals)
        for tally, real in zip(tallies, op.decomposition(ops, *reals), strict=True):
            if isinstance(tally.type, QuantizedType):
                tally.add(quantizing(real, tally.type))
            else:
                real = widen(real, type)
                tally.add(overflowing(real, np.isinf(real) & was_finite, real, type))

    def _of_results(self, op: Op, frame: Frame) -> list[Tally]:
        results = [(result, result.type) for result in op.operation.results]
        return [
            self._tally(op, frame, result_name(op, r), t.element, r) for r, t in results if isinstance(t, TensorType)
        ]

    def _tally(self, op: Op, frame: Frame, name: str, type: ElementType, value: Value | None = None) -> Tally:
        return self._rows.setdefault((op.operation, name), _Row(op, frame.function.name, Tally(type), value)).tally


def _unbounded(op: Op, frame: Frame, operands: Sequence[Array], results: Sequence[Array]) -> Unbounded | None:
    """For the other ops that are reported: those that quantize, and those that fit numbers into an integer type."""
    if not isinstance(op, Pointwise | Contraction):
        return None
    type = op.result.element
    if isinstance(op, Contraction):
        return _contraction(op, frame, operands) if results[0].size else None
    if isinstance(op, UniformQuantize):
        return computing(op, operands, results[0]) or Unbounded(as_numbers(results[0], type), SOUND)
    is_reported = isinstance(type, QuantizedType) or (isinstance(op, Convert) and type.is_integer)
    return computing(op, operands, results[0]) if is_reported else None


def _contraction(op: Contraction, frame: Frame, operands: Sequence[Array]) -> Unbounded | None:
    elements = [type.element for type in op.operand_types if isinstance(type, TensorType)]
    type, factors = op.result.element, list(zip(operands[:2], elements, strict=False))
    if isinstance(type, QuantizedType) and is_fixed_point(type):
        with contextlib.suppress(Unsupported):  # past 64 bits, the float formulas are near enough
            return saturating(op.with_types(elements, without_limits(type)).evaluate(operands, frame)[0], type)
    if isinstance(type, QuantizedType):
        return quantizing(op.contract(frame, *(to_expressed(*factor) for factor in factors)), type)
    if not all(each.is_integer for each in (*elements, type)):
        return None
    lhs, rhs = (widen(x, element.storage) for x, element in factors)
    reach = op.terms * math.prod(max(-int(x.min(initial=0)), int(x.max(initial=0))) for x in (lhs, rhs))
    dtype = np.float64 if reach <= 1 << 53 else object
    return wrapping(sums(op, lhs.astype(dtype), rhs.astype(dtype), add_matmul), type)


def loses_most(rows: Sequence[Statistic]) -> Statistic | None:
    """The noisiest value among those that are far noisier than their inputs."""
    losses = [(row.sqnr, row) for row in rows if row.sqnr is not None and row.sqnr < (row.input_sqnr or 0) - _LOSS]
    return min(losses, key=lambda loss: loss[0])[1] if losses else None


def _statistic(name: str, row: _Row, noise: Noise) -> Statistic:
    op, function, tally, value = row
    line, column = op.program.source.place(op.operation.offset)
    headroom = None if tally.minimum is None else 0 - math.log2(tally.fill) if tally.fill else math.inf
    return Statistic(
        name=name,
        op=op.label,
        function=function,
        line=line,
        column=column,
        type=str(tally.type),
        elements=tally.elements,
        minimum=tally.minimum,
        maximum=tally.maximum,
        headroom=headroom,
        saturated=tally.saturated,
        wrapped=tally.wrapped,
        saturated_low=tally.saturated_low,
        saturated_high=tally.saturated_high,
        has_fused_relu=tally.has_fused_relu,
        sqnr=noise.sqnr.get(value) if value else None,
        input_sqnr=noise.input_sqnr.get(value) if value else None,
    )
