"""Runs a program with other orders and other roundings, to see how far those alone move its results."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...analysis.accuracy import is_open, rounding_bounds, rounds
from ...dialect.limits import Limits
from ...dialect.rounding import round_to_float
from ...dialect.types import Array, ScalarType, TensorType
from ...interpreter.evaluator import Frame
from ...interpreter.executable import Executable
from ...interpreter.options import Observer, Options
from ...spec.arithmetic import float_info, make_complex
from ...spec.batch_norm import BatchNorm
from ...spec.companions.contraction import Contraction
from ...spec.conversion import to_bits
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.ops.reduce import Reduce
from ...spec.ops.scatter import Scatter
from ...spec.pointwise import Pointwise
from ...spec.reduction import Reduction
from ...spec.schedules import SEQUENTIAL, Random, Tree
from ..judge.regions import BackendRegion


def noisy_run(
    executable: Executable, arguments: Sequence[Array], seed: int, limits: Limits, *, reorders: bool
) -> list[Array]:
    """Init is used just once, as a wrong init is a difference and not a change of order."""
    schedule = Tree() if reorders and seed % 2 == 0 else SEQUENTIAL
    return executable.run(arguments, Options(schedule=schedule, limits=limits, observers=(_Noise(seed, reorders),)))


class _Noise(Observer):
    """It gives later ops other results to read, and leaves the arrays themselves alone."""

    def __init__(self, seed: int, reorders: bool) -> None:
        self.random, self.reorders = np.random.default_rng(seed), reorders

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        name = _reducer_name(op, frame)
        if isinstance(op, Scatter) and (self.reorders or not name):
            results = frame.under(schedule=Random(int(self.random.integers(1 << 30)))).evaluate(op, operands)
        elif isinstance(op, Reduce) and name and self.reorders:
            results = frame.evaluate(op, [self._shuffled(operands[0], op.dimensions), operands[1]])
        for value, result in zip(op.operation.results, results, strict=True):
            if isinstance(value.type, TensorType):
                result, type = np.asarray(result), value.type.element
                if isinstance(type, ScalarType) and type.kind in ("float", "complex"):
                    result = self._rounded_otherwise(op, name, operands, result, type)
                frame.values[value] = result

    def _shuffled(self, operand: Array, axes: Sequence[int]) -> Array:
        ends = range(-len(axes), 0)
        moved = np.moveaxis(operand, axes, ends)
        rows = moved.reshape(
            *moved.shape[: operand.ndim - len(axes)], np.prod(moved.shape[operand.ndim - len(axes) :], dtype=int)
        )
        return np.moveaxis(rows[..., self.random.permutation(rows.shape[-1])].reshape(moved.shape), ends, axes)

    def _rounded_otherwise(
        self, op: Op, name: str, operands: Sequence[Array], result: Array, type: ScalarType
    ) -> Array:
        """A conversion is meant to round as it does."""
        is_arithmetic = rounds(op) and not op.traits.is_cast
        if isinstance(op, Pointwise) and is_arithmetic and type.kind == "float":
            low, high = rounding_bounds(op, operands, result)
            return self._nudged(result, type, low != high)
        is_inexact = is_arithmetic or isinstance(op, Contraction | BatchNorm) or name in ("add", "multiply")
        if not is_inexact and not (
            isinstance(op, Pointwise) and not op.traits.is_cast and np.any(is_open(op, operands, result))
        ):
            return result
        if type.kind == "complex":
            return make_complex(
                *(self._nudged(np.asarray(part), type.part, True) for part in (result.real, result.imag))
            )
        # A value that needs under half of a wide type's digits is very likely exact.
        is_long = type.bits < 32 or to_bits(result, type) & (1 << type.bits // 2 - 4) - 1 != 0
        return self._nudged(result, type, is_long)

    def _nudged(self, values: Array, type: ScalarType, where: Any) -> Array:
        """Equal values move alike, so that ties stay ties."""
        salt = self.random.integers(1 << 62, 1 << 63, dtype=np.uint64) | np.uint64(1)
        share = (to_bits(values, type).astype(np.uint64) * salt >> np.uint64(48)) / 2.0**15 - 1
        reach = float(float_info(type).eps) * (2 if type.bits >= 32 else 1)
        moved = round_to_float(np.asarray(values.astype(np.float64) * (1 + share * reach)), type.dtype)
        return np.where(where & np.isfinite(moved), moved, values)


def _reducer_name(op: Op, frame: Frame) -> str:
    if not isinstance(op, Reduction):
        return ""
    body = frame.plan.scalar_program(op.reducer)
    return BackendRegion(body).name if body and not body.captured else ""
