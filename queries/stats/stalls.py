"""Notices a sum in a float of 16 bits or fewer that has stopped growing, by taking it again in f32."""

import contextlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from ...analysis.bounds.intervals import digits
from ...analysis.folds import fold_of
from ...analysis.regions.reducers import Reducer
from ...analysis.regions.scalar_programs import scalar_program
from ...dialect.builder import Builder
from ...dialect.errors import Error
from ...dialect.program import Operation, Program
from ...dialect.types import F32, Array, ElementType, ScalarType, TensorType, index_of
from ...interpreter.evaluator import Frame
from ...interpreter.kernels.pointwise import computed
from ...interpreter.options import Observer
from ...spec.collective import Collective
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.ops.batch_norm_training import BatchNormTraining
from ...spec.ops.scatter import Scatter
from ...spec.process_grid import DeclaredGrid
from ...spec.reduction import Reduction
from ...spec.registry import op_class
from ..wording import element_name, named

_SHORTFALL, _ROUNDINGS = 0.02, 4  # as a share of the terms' magnitudes, and in roundings: less is no stall
_OF_A_SHORT_SUM = 0.1  # which stalls only behind a large term
_FIRST_RUNS = 32  # of an op. After those, one run in so many is looked at


class Stalls(Observer):
    """Only a program that has `suspects` needs it, so no other run pays for it."""

    def __init__(self, programs: Sequence[Program]) -> None:
        operations = [(each, program) for program in programs for each in program.walk()]
        self.suspects = {each: sums for each, program in operations if (sums := _narrow_sums(each, program))}
        self.notes: list[str] = []
        self._runs: Counter[Operation] = Counter()
        self.needs_every_op = any(op_class(each) is Scatter for each in self.suspects)  # or it works in place

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if op.operation not in self.suspects:
            return
        self._runs[op.operation] += 1
        if self._runs[op.operation] < _FIRST_RUNS or self._runs[op.operation] % _FIRST_RUNS == 0:
            with contextlib.suppress(Error):  # a note is not worth a limit
                if note := self._stall(frame, op, [computed(x, frame) for x in operands], results):
                    self.notes.append(note)
                    del self.suspects[op.operation]

    def _stall(self, frame: Frame, op: Op, operands: Sequence[Array], results: Sequence[Array]) -> str | None:
        floats = [
            i for i, type in enumerate(op.operand_types) if isinstance(type, TensorType) and _is_narrow(type.element)
        ]
        frame.limits.require_memory(8 * sum(x.size for x in (*operands, *results)), "the sums", frame.memory.in_use)
        wide = [x.astype(np.float32) if i in floats else x for i, x in enumerate(operands)]
        builder, unobserved = Builder(), frame.under(observers=())
        builder.copy(op.operation, {}, lambda element: F32 if _is_narrow(element) else element)
        twin = type(op)(builder.operations[0], op.program).at_run_time(wide, DeclaredGrid(*frame.grid))
        exact = unobserved.evaluate(twin, wide)
        for i, (element, share) in self.suspects[op.operation].items():
            shortfall = np.abs(exact[i]) - np.abs(results[i].astype(np.float32))
            if not np.any(shortfall > share * np.abs(exact[i])):
                continue
            # Terms that cancel leave a small sum, which rounding alone may change by any share.
            sizes = unobserved.evaluate(twin, [np.abs(x) if k in floats else x for k, x in enumerate(wide)])[i]
            if np.any(has_stalled := shortfall > share * np.maximum(sizes, np.abs(exact[i]))):
                index = index_of(np.argmax(np.where(has_stalled, shortfall, -1)), results[i].shape)
                return (
                    f"{named(op)} has stalled in {element}: {element_name(op.operation.results[i].name, index)} is "
                    f"{float(results[i][index]):.7g}, but {float(exact[i][index]):.7g} if it is summed in f32. "
                    "A backend may sum in another order and get another result; accumulate in f32"
                )
        return None


def _is_narrow(element: ElementType) -> bool:
    return element.kind == "float" and element.bits <= 16


def _narrow_sums(operation: Operation, program: Program) -> dict[int, tuple[ScalarType, float]]:
    """The results that are narrow sums, each with the share that it must lose, if it has the terms for that."""
    elements = [type.element for type in operation.result_types if isinstance(type, TensorType)]
    kind = op_class(operation) if any(map(_is_narrow, elements)) else None
    if not kind or not issubclass(kind, Reduction | BatchNormTraining) or issubclass(kind, Collective):
        return {}
    fold = fold_of(kind(operation, program))
    assert fold is not None
    sums = [1, 2]  # a batch's mean and variance
    if fold.region:
        if (body := scalar_program(fold.region, program)) is None or body.captured:
            return {}
        sums = [i for i, operator in enumerate(Reducer(body).operators) if operator and operator.traits.is_sum]
    found = {}
    for i, type in ((i, elements[i].storage) for i in sums if _is_narrow(elements[i])):
        unit = 2.0 ** -digits(type)
        share = max(_SHORTFALL if fold.count.terms * unit > 1 else _OF_A_SHORT_SUM, _ROUNDINGS * unit)
        if fold.count.terms * unit > share:
            found[i] = type, share
    return found
