"""The possible results of the batch_norm ops, by way of the standard's decompositions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...analysis.bounds.bounds import Bounds, anything, rounded_outward
from ...analysis.bounds.value_sets import FIXED, MOST_WORLD_ELEMENTS, TANGLED, Possible, exactly, first_why, known
from ...analysis.positions import rows_of
from ...analysis.regions.scalar_programs import pointwise_op, program_of_op
from ...analysis.trees import spread
from ...dialect.types import Array, ElementType
from ...interpreter.evaluator import Frame
from ...spec.arithmetic import arithmetic, float_info
from ...spec.batch_norm import BatchNorm, Features
from ...spec.conversion import constant
from ...spec.registry import traits_of
from ...spec.schedules import SEQUENTIAL, Schedule
from ..wording import named
from .choices import Choices
from .elementwise import elementwise
from .regions import BackendRegion
from .trees import Trees


class _PossibleFeatures(Features):
    """The decompositions' ops on possible values. Only their bounds count: the standard repeats some of the sums.

    Backends regroup the formulas, as in `x * s + (offset - mean * s)` and `mean(x * x) - mean * mean`. Other terms
    then cancel, so a sum or a difference is only as accurate as its terms are.
    """

    def __init__(self, op: BatchNorm, shape: tuple[int, ...], choices: Choices) -> None:
        super().__init__(op.operand.element.expressed, shape, op.feature_index, SEQUENTIAL)
        self.op, self.choices = op, choices
        self._roundoff, self._mean_squared = float(float_info(self.type).eps) / 2, np.zeros(())

    def apply(self, name: str, *operands: Any) -> Any:
        return self.between(name, self.type, self.type, *operands)

    def between(self, name: str, source: ElementType, target: ElementType, *operands: Possible | Array) -> Possible:
        lifted = [operand if isinstance(operand, Possible) else exactly(operand) for operand in operands]
        result = elementwise(pointwise_op(name, [source] * len(operands), target), lifted, named(self.op))
        return self._widened(result, 4 * sum(map(_magnitude, lifted))) if traits_of(name).is_sum else result

    def compute_mean(self, operand: Any) -> Any:
        """The second mean of a decomposition is the variance."""
        mean: Any = super().compute_mean(operand)
        mean = self._widened(mean, (3 * self.count + 4) * self._mean_squared)
        self._mean_squared = _magnitude(mean) ** 2
        return mean

    def _widened(self, tensor: Possible, roundings: Any) -> Possible:
        """By one rounding error of a number of the size `roundings`."""
        sides = (-1, tensor.low), (1, tensor.high)
        slack = np.where(np.isfinite(roundings), roundings * self._roundoff, np.inf)
        low, high = (rounded_outward(end.astype(np.float64) + side * slack, self.type, side) for side, end in sides)
        bounds = Bounds(low, high, tensor.nan).unless(np.isnan(low) | np.isnan(high), anything(self.type))
        bounds = bounds.unless((slack == 0) | np.isnan(tensor.low), tensor.bounds)
        return known(self.type, tensor.worlds, bounds, tensor.choice, False, tensor.why or named(self.op))

    def broadcast(self, per_feature: Any) -> Any:
        return per_feature.map(super().broadcast)

    def compute_sum(self, operand: Any) -> Any:
        features, zero = self.shape[self.feature_index], constant(0, self.type)
        if 0 in self.shape:
            return exactly(np.broadcast_to(zero, features))
        reducer = BackendRegion(program_of_op("add", [self.type] * 2, self.type))
        leaves = operand.map(partial(rows_of, axes=self.other_axes))

        def evaluate(schedule: Schedule) -> list[Array]:
            return [sum_features(leaves.value, schedule)]

        def sum_features(rows: Array, schedule: Schedule) -> Array:
            return schedule.fold(
                len(rows), rows.__getitem__, np.broadcast_to(zero, features), arithmetic("add", self.type)
            )

        fold = Trees(reducer, [leaves], [zero])
        return self.choices.folded(self.op, [self.type], [(np.arange(features), fold)], evaluate)[0].untracked()


def _magnitude(tensor: Possible) -> Array:
    return np.asarray(np.maximum(*(np.abs(end.astype(np.float64)) for end in (tensor.low, tensor.high))))


def batch_norm(op: BatchNorm, operands: Sequence[Possible], frame: Frame, choices: Choices) -> list[Possible]:
    ops = _PossibleFeatures(op, operands[0].low.shape, choices)
    reals: list[Any] = [
        operand if type == ops.type else ops.between("uniform_dequantize", type, ops.type, operand)
        for operand, type in zip((operand.untracked() for operand in operands), op.operand_elements, strict=True)
    ]
    bounded: Sequence[Any] = op.decomposition(ops, *reals)

    # Each feature has sums of its own, so each can take another schedule.
    schedules: list[Schedule] = [SEQUENTIAL]
    is_fixed = all(np.all(operand.choice == FIXED) for operand in operands)
    if choices.is_thorough and is_fixed:
        schedules += spread(ops.count)[: MOST_WORLD_ELEMENTS // (2 * operands[0].low.size + 1)]
    runs = [frame.under(schedule=schedule).evaluate(op, [x.value for x in operands]) for schedule in schedules]
    features = choices.of_schedules(op, ops.shape[op.feature_index], schedules)
    results = []
    for real, type, worlds in zip(bounded, op.result_elements, zip(*runs, strict=True), strict=True):
        result = real if type == ops.type else ops.between("uniform_quantize", ops.type, type, real)
        choice = np.expand_dims(features, ops.other_axes) if result.low.ndim > 1 else features
        bounds, why = result.bounds, first_why(operands) or named(op)
        results.append(known(type.storage, np.stack(worlds), bounds, choice if is_fixed else TANGLED, False, why))
    return results
