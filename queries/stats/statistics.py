"""The range that each reduction and quantization reaches, and how many of its elements saturate or wrap."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ...analysis.folds import fold_of
from ...analysis.positions import rows_of
from ...dialect.program import Operation
from ...dialect.types import Array, ElementType, QuantizedType, TensorType
from ...interpreter.evaluator import Frame
from ...interpreter.kernels.products import add_matmul, are_exact_in_f64, sums
from ...interpreter.options import Observer
from ...spec.batch_norm import BatchNorm, Features
from ...spec.collective import Collective
from ...spec.companions.contraction import Contraction
from ...spec.companions.elementwise import Convert
from ...spec.conversion import constant, widen
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.ops.uniform_quantize import UniformQuantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import to_expressed
from ...spec.reduction import Reduction
from ..trace import op_name, result_name
from .overflow import SATURATED, SOUND, Tally, Unbounded, as_numbers, computing, quantizing, wrapping
from .refolding import Refolding
from .watched_folds import Lanes, watched_sum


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


class _WatchedFeatures(Features):
    tally: Callable[[], Tally]  # batch_norm_inference has no sums, and asks for none

    def compute_sum(self, operand: Array) -> Array:
        features = self.shape[self.feature_index]
        matrix = rows_of(operand, self.other_axes)
        terms = Lanes(matrix, np.broadcast_to(SOUND, matrix.shape))
        zeros = Lanes(np.full(features, constant(0, self.type)), np.full(features, SOUND))
        (sums,) = watched_sum(self.tally()).run(self.count, lambda rows: [terms.at(rows)], [zeros], self.schedule)
        return sums.values


class Statistics(Observer):
    def __init__(self) -> None:
        self._tallies: dict[tuple[Operation, str], tuple[Op, str, Tally]] = {}

    def report(self) -> list[Statistic]:
        """In the order of the text."""
        rows = [_statistic(name, *entry) for (_, name), entry in self._tallies.items()]
        return sorted(rows, key=lambda row: (row.line, row.column))

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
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
                overflowed = np.isinf(real) & was_finite
                tally.add(Unbounded(np.where(overflowed, real, as_numbers(real, type)), overflowed * SATURATED))

    def _of_results(self, op: Op, frame: Frame) -> list[Tally]:
        results = [(result, result.type) for result in op.operation.results]
        return [self._tally(op, frame, result_name(op, r), t.element) for r, t in results if isinstance(t, TensorType)]

    def _tally(self, op: Op, frame: Frame, name: str, type: ElementType) -> Tally:
        return self._tallies.setdefault((op.operation, name), (op, frame.function.name, Tally(type)))[2]


def _unbounded(op: Op, frame: Frame, operands: Sequence[Array], results: Sequence[Array]) -> Unbounded | None:
    """For the other ops that are reported: those that quantize, and those that fit numbers into an integer type."""
    if not isinstance(op, Pointwise | Contraction):
        return None
    type = op.result.element
    if isinstance(op, Contraction):
        return _contraction(op, frame, operands[0], operands[1]) if results[0].size else None
    if isinstance(op, UniformQuantize):
        return computing(op, operands, results[0]) or Unbounded(as_numbers(results[0], type), SOUND)
    is_reported = isinstance(type, QuantizedType) or (isinstance(op, Convert) and type.is_integer)
    return computing(op, operands, results[0]) if is_reported else None


def _contraction(op: Contraction, frame: Frame, lhs: Array, rhs: Array) -> Unbounded | None:
    source, type = op.lhs.element, op.result.element
    if isinstance(type, QuantizedType):
        return quantizing(op.contract(frame, to_expressed(lhs, source), to_expressed(rhs, op.rhs.element)), type)
    if not (source.is_integer and type.is_integer):
        return None
    dtype = np.float64 if are_exact_in_f64(lhs, rhs, source.storage, op.terms) else object
    lhs, rhs = (widen(operand, source.storage).astype(dtype) for operand in (lhs, rhs))
    return wrapping(sums(op, lhs, rhs, add_matmul), type)


def _statistic(name: str, op: Op, function: str, tally: Tally) -> Statistic:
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
    )
