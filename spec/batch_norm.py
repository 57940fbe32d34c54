"""What the three batch_norm ops have in common."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any, Generic

import numpy as np

from ..dialect.types import Array, ElementType, ScalarType, TensorType
from .arithmetic import arithmetic
from .attribute_fields import Float32, Integer
from .constraints import Findings, Unevaluable
from .conversion import constant
from .execution import Execution
from .op import Op
from .predicates import dim, have_same_element, have_same_shape, is_axis, sizes_differ
from .primitives import V
from .quantization import dequantize_op_quantize_results
from .schedules import Schedule
from .signature import FLOAT, PER_TENSOR, Tensor
from .traits import ACCUMULATES

REAL = FLOAT | PER_TENSOR


class Decomposing(ABC, Generic[V]):
    """The ops of the standard's decompositions, on tensors of one float type with one feature axis."""

    elements_per_feature: V

    def add(self, lhs: V, rhs: V) -> V:
        return self.apply("add", lhs, rhs)

    def subtract(self, lhs: V, rhs: V) -> V:
        return self.apply("subtract", lhs, rhs)

    def multiply(self, lhs: V, rhs: V) -> V:
        return self.apply("multiply", lhs, rhs)

    def divide(self, lhs: V, rhs: V) -> V:
        return self.apply("divide", lhs, rhs)

    def sqrt(self, operand: V) -> V:
        return self.apply("sqrt", operand)

    @abstractmethod
    def apply(self, name: str, *operands: V) -> V:
        """An op of spec/arithmetic.py."""

    @abstractmethod
    def constant(self, number: float) -> V: ...

    @abstractmethod
    def broadcast(self, per_feature: V) -> V: ...

    @abstractmethod
    def compute_sum(self, operand: V) -> V: ...

    def compute_mean(self, operand: V) -> V:
        return self.divide(self.compute_sum(operand), self.elements_per_feature)


class Features(Decomposing[Array]):
    """On arrays."""

    def __init__(self, type: ScalarType, shape: tuple[int, ...], feature_index: int, schedule: Schedule) -> None:
        self.type, self.shape, self.feature_index, self.schedule = type, shape, feature_index, schedule
        self.other_axes = tuple(axis for axis in range(len(shape)) if axis != feature_index)
        self.count = math.prod(shape[axis] for axis in self.other_axes)
        self.elements_per_feature = constant(self.count, type)

    def apply(self, name: str, *operands: Array) -> Any:
        return arithmetic(name, self.type)(*operands)

    def constant(self, number: float) -> Array:
        return constant(number, self.type)

    def broadcast(self, per_feature: Array) -> Array:
        """`broadcast_in_dim(per_feature, [feature_index], type(operand))`, as far as NumPy needs it spelt out."""
        return np.expand_dims(per_feature, self.other_axes)

    def compute_sum(self, operand: Array) -> Array:
        """`reduce` with `add`, from 0, over all axes but the feature's."""
        result = np.empty(self.shape[self.feature_index], self.type.dtype)
        for feature in range(len(result)):
            elements = np.take(operand, [feature], self.feature_index).ravel()
            result[feature] = self.schedule.fold(self.count, elements.__getitem__, constant(0, self.type), self.add)
        return result


class BatchNorm(Op):
    traits = ACCUMULATES
    is_core = True

    operand = Tensor("i1", REAL)
    scale = Tensor("i2", REAL, rank=1)
    epsilon: Float32
    feature_index: Integer

    def decomposition(self, ops: Decomposing[V], *operands: V) -> Sequence[V]:
        """The op on floats."""
        raise NotImplementedError

    @property
    def operand_elements(self) -> list[ElementType]:
        return [getattr(self, field.name).element for field in self.operand_fields]

    @property
    def result_elements(self) -> list[ElementType]:
        return [getattr(self, field.name).element for field in self.result_fields]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        ops = Features(self.operand.element.expressed, operands[0].shape, self.feature_index, execution.schedule)
        inputs, outputs = self.operand_elements, self.result_elements
        return dequantize_op_quantize_results(partial(self.decomposition, ops), operands, inputs, outputs)

    def tensors(self, names: str) -> dict[str, TensorType]:
        return {name: getattr(self, name) for name in names.split()}


def feature_index_is_an_axis(op: BatchNorm) -> Findings:
    yield from is_axis("feature_index", op.feature_index, "operand", op.operand.rank)


def have_one_baseline(op: BatchNorm, names: str) -> Findings:
    tensors = op.tensors(names)
    if any(tensors[field.name].element not in REAL for field in op.operand_fields):
        raise Unevaluable
    yield from have_same_element(tensors, up_to_baseline=True)


def has_one_per_feature(op: BatchNorm, name: str) -> Findings:
    tensor, features = getattr(op, name), dim(op.operand, op.feature_index)
    if tensor.rank != 1:
        yield f"{name} must have one axis, with an element for each feature, but is {tensor}"
    elif sizes_differ(tensor.size, features):
        yield f"{name} has size {tensor.size}, but the operand's feature axis {op.feature_index} has size {features}"


def has_the_operands_baseline_type(op: BatchNorm, name: str) -> Findings:
    tensors = op.tensors(f"operand {name}")
    yield from have_same_shape(tensors)
    yield from have_same_element(tensors, up_to_baseline=True)
