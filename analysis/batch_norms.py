"""The possible results of the batch_norm ops, by way of the standard's decompositions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ..dialect.program import Operation, Value
from ..dialect.types import Array, ElementType, TensorType, scalar_tensor
from ..interpreter.evaluator import Frame
from ..spec.batch_norm import BatchNorm, Features
from ..spec.conversion import constant
from ..spec.op import OPS
from ..spec.pointwise import Pointwise
from ..spec.regions import Lanewise, Step
from ..spec.schedules import SEQUENTIAL, Schedule, spread
from .choices import Choices, named
from .elementwise import elementwise
from .folds import Fold
from .possible import FIXED, MOST_WORLD_ELEMENTS, TANGLED, Bounds, Possible, exactly, first_why, known
from .reducers import Reducer


class _PossibleFeatures(Features):
    """The decompositions' ops on possible values. Only their bounds count: the standard repeats some of the sums."""

    def __init__(self, op: BatchNorm, shape: tuple[int, ...], choices: Choices) -> None:
        super().__init__(op.operand.element.expressed, shape, op.feature_index, SEQUENTIAL)
        self.op, self.choices = op, choices
        for name in ("add", "subtract", "multiply", "divide", "sqrt"):
            setattr(self, name, partial(self.apply, name, self.type, self.type))

    def apply(self, name: str, source: ElementType, target: ElementType, *operands: Possible | Array) -> Possible:
        lifted = [operand if isinstance(operand, Possible) else exactly(operand) for operand in operands]
        return elementwise(self._op(name, [source] * len(operands), target), lifted, named(self.op))

    def _op(self, name: str, sources: Sequence[ElementType], target: ElementType) -> Pointwise:
        operation = Operation(f"stablehlo.{name}", 0, 0, operand_types=tuple(map(scalar_tensor, sources)))
        operation.results = [Value("", scalar_tensor(target), 0)]
        op = OPS[operation.name](operation, self.op.program)
        assert isinstance(op, Pointwise)
        return op

    def broadcast(self, per_feature: Any) -> Any:
        return per_feature.map(super().broadcast)

    def compute_sum(self, operand: Any) -> Any:
        features, zero = self.shape[self.feature_index], constant(0, self.type)
        if 0 in self.shape:
            return exactly(np.broadcast_to(zero, features))
        add = self._op("add", [self.type] * 2, self.type)
        reducer = Reducer(Lanewise(2, (), [Step(add, add.function, (0, 1))], (2,)), (), [self.type])
        leaves = operand.map(lambda x: np.moveaxis(x, self.feature_index, -1).reshape(-1, features))

        def evaluate(schedule: Schedule) -> list[Array]:
            return [sum_features(leaves.value, schedule)]

        def sum_features(rows: Array, schedule: Schedule) -> Array:
            return schedule.fold(len(rows), rows.__getitem__, np.broadcast_to(zero, features), add.function)

        fold = Fold(reducer, [leaves], [zero])
        return self.choices.folded(self.op, [self.type], [(np.arange(features), fold)], evaluate)[0].untracked()


def batch_norm(op: BatchNorm, operands: Sequence[Possible], frame: Frame, choices: Choices) -> list[Possible]:
    ops = _PossibleFeatures(op, operands[0].low.shape, choices)
    inputs, outputs = (
        [t.element for t in ts if isinstance(t, TensorType)] for ts in (op.operand_types, op.result_types)
    )
    reals: list[Any] = [
        operand if type == ops.type else ops.apply("uniform_dequantize", type, ops.type, operand)
        for operand, type in zip((operand.untracked() for operand in operands), inputs, strict=True)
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
    for real, type, worlds in zip(bounded, outputs, zip(*runs, strict=True), strict=True):
        result = real if type == ops.type else ops.apply("uniform_quantize", ops.type, type, real)
        choice = np.expand_dims(features, ops.other_axes) if result.low.ndim > 1 else features
        bounds, why = Bounds(result.low, result.high, result.nan), first_why(operands) or named(op)
        results.append(known(type.storage, np.stack(worlds), bounds, choice if is_fixed else TANGLED, False, why))
    return results
