"""Finds where two runs part: the first value that one computes and the other has nowhere."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import TensorType
from ...interpreter.evaluator import Frame
from ...interpreter.options import Observer
from ...spec.companions.contraction import Contraction
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ..comparing import Tolerance, numbers

_MOST_VALUES = 2000


class Landmarks(Observer):
    """A value is known by its least, greatest and mean magnitude, which no reshape, transpose or broadcast changes."""

    def __init__(self) -> None:
        self.ops: list[Op] = []
        self.marks: list[tuple[float, ...]] = []
        self.overflows = False  # some op made an infinity or a NaN of finite numbers

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        for result, type in zip(results, op.result_types, strict=True):
            if not isinstance(type, TensorType) or not result.size:
                continue
            values = numbers(result, type.element)
            values = np.abs(values) if type.element.kind == "complex" else values
            finite = values[np.isfinite(values)]
            if finite.size < values.size and _computes(op):
                self.overflows |= not any(_has_much_non_finite(operand) for operand in operands)
            if len(self.ops) < _MOST_VALUES:
                self.ops.append(op)
                summary = (finite.min(), finite.max(), np.abs(finite).mean()) if finite.size else (0, 0, 0)
                self.marks.append((*summary, finite.size / values.size))

    def first_unknown_to(self, other: "Landmarks", tolerance: Tolerance) -> Op | None:
        known = np.array(other.marks).reshape(-1, 4)
        for op, mark in zip(self.ops, self.marks, strict=True):
            if _computes(op) and not np.isclose(known, mark, tolerance.rtol, 0).all(1).any():
                return op
        return None


def _computes(op: Op) -> bool:
    return op.is_core or isinstance(op, Pointwise | Contraction)


def _has_much_non_finite(operand: Datum) -> bool:
    """A scalar does not count: it is an init value."""
    return bool(operand.ndim and not np.isfinite(operand.astype(np.complex128)).all())
