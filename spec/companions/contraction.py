"""What dot_general and convolution have in common: their element types, and their rules for quantized ones."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from ...dialect.attributes import Attribute
from ...dialect.types import F32, F64, I32, I64, SCALAR_TYPES, UI64, Array, QuantizedType, ScalarType, TensorType
from .. import fixed_point
from ..attribute_fields import Precisions
from ..constraints import Finding, Findings
from ..conversion import convert
from ..execution import Execution
from ..op import Op
from ..predicates import have_same_element
from ..primitives import COMPUTING, Primitives, V
from ..quantization import dequantize_op_quantize, quantized_dimension
from ..signature import ANY, Tensor
from ..traits import ACCUMULATES
from .rules import Rule, holds, tensors


class Contraction(Op):
    traits = ACCUMULATES
    lhs = Tensor("i1")
    rhs = Tensor("i2", ANY)
    precision_config: Precisions
    result = Tensor(None, ANY)

    @cached_property
    def terms(self) -> int:
        """How many products make one element of the result, while the op is running."""
        return math.prod(self.rhs.static_shape[axis] for axis in self.summed_axes)

    @property
    def summed_axes(self) -> Sequence[int]:
        """The axes of `rhs` along which the terms of one sum lie."""
        raise NotImplementedError

    @property
    def accumulation_type(self) -> ScalarType | None:
        """None where the op leaves it to the backend."""
        return None

    def factors(self, lhs: Array, rhs: Array) -> Iterator[tuple[Array, Array]]:
        """Batches of matrices whose products add up to the result, with the terms in the standard's index order."""
        raise NotImplementedError

    @cached_property
    def sums_shape(self) -> tuple[int, int, int]:
        """Of such a product."""
        raise NotImplementedError

    def arranged(self, sums: Array) -> Array:
        """The sum of those products, in the shape of the result."""
        return sums.reshape(self.static_result_shape)

    @property
    def factor_type(self) -> ScalarType:
        """A type that holds the values of both operands. Integers of 64 bits may wrap in it."""
        types = {self.lhs.element.expressed, self.rhs.element.expressed}
        if len(types) == 1:
            return types.pop()
        if not any(type.kind in ("float", "complex") for type in types):
            return F64 if UI64 in types and not self.result.element.is_integer else I64
        part = F64 if any(type.part.bits > (16 if type.is_integer else 32) for type in types) else F32
        return SCALAR_TYPES[f"complex<{part}>"] if any(type.kind == "complex" for type in types) else part

    def contract(self, execution: Execution, lhs: Array, rhs: Array) -> Array:
        """The op on values of the expressed types. The result has elements."""
        left, right, common = self.lhs.element.expressed, self.rhs.element.expressed, self.factor_type
        return execution.sum_of_products(self, convert(lhs, left, common), convert(rhs, right, common))

    def result_axis(self, rhs_axis: int) -> int:
        """Where an axis of `rhs` that is not summed lies in the result."""
        raise NotImplementedError

    @property
    def expressed_attributes(self) -> dict[str, Attribute]:
        is_integer = self.lhs.element.is_integer
        return {key: value for key, value in self.operation.attributes.items() if key != "algorithm" or not is_integer}

    def decomposition(self, ops: Primitives[V], execution: Execution, *operands: V) -> V:
        """The op as plain ones on the stored integers. Only `COMPUTING` asks anything of the execution."""
        lhs, rhs, *shapes = operands
        types = self.lhs.element, self.rhs.element, self.result.element

        def contracted(op: Contraction, left: V, right: V) -> V:
            return ops.expressed(op, lambda a, b, *_: op.contract(execution, a, b), [left, right, *shapes])

        if not all(map(fixed_point.is_fixed_point, types)):
            return dequantize_op_quantize(partial(contracted, self), (lhs, rhs), types[:2], types[2], ops)

        def sums(left: V, right: V, wide: ScalarType) -> V:
            others = [type.element for type in self.operand_types[2:] if isinstance(type, TensorType)]
            return contracted(self.with_types([wide, wide, *others], wide), left, right)

        sizes, axis = [self.rhs.shape[axis] for axis in self.summed_axes], quantized_dimension(self.rhs.element)
        terms = I32.max if None in sizes else math.prod(filter(None, sizes))
        quantized = [type for type in types if isinstance(type, QuantizedType)]
        rhs_axis = None if axis is None else self.result_axis(axis)
        return fixed_point.contraction(sums, (lhs, rhs), quantized, terms, rhs_axis, ops)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        if 0 in self.static_result_shape:
            return [np.empty(self.static_result_shape, self.result.element.dtype)]
        return [self.decomposition(COMPUTING, execution, *operands)]


def _plain_operands_match(op: Contraction) -> Findings:
    elements = op.lhs.element, op.rhs.element, op.result.element
    # Producers mix the f8 types, and official tools accept that.
    are_f8 = all(element.kind == "float" and element.bits == 8 for element in elements[:2])
    if all(element.kind != "quantized" for element in elements) and not are_f8:
        yield from have_same_element(tensors(op, "lhs rhs"))


def _two_precisions(op: Contraction) -> Findings:
    if len(op.precision_config) != 2:
        message = f"precision_config has size {len(op.precision_config)}, but must have one entry for each operand"
        yield Finding(message, None, "error" if op.precision_config else "warning")


def on_elements(formula: str, test: Callable[[Any, Any, Any], object]) -> Rule:
    """A rule on the element types of lhs, rhs and result."""
    return holds(formula, lambda op: test(op.lhs.element, op.rhs.element, op.result.element), "lhs", "rhs", "result")


TWO_PRECISIONS = Rule("size(precision_config) = 2", _two_precisions)
PLAIN_OPERANDS_MATCH = Rule("element_type(lhs) = element_type(rhs), if nothing is quantized", _plain_operands_match)
QUANTIZED_TOGETHER = on_elements(
    "is_quantized(lhs) = is_quantized(result) and is_quantized(rhs), if anything is quantized",
    lambda lhs, rhs, result: (lhs.kind == "quantized") == (result.kind == "quantized") <= (rhs.kind == "quantized"),
)
SAME_STORAGE = on_elements(
    "storage_type(lhs) = storage_type(rhs), if lhs is quantized",
    lambda lhs, rhs, result: lhs.kind != "quantized" or lhs.storage is rhs.storage,
)
SAME_EXPRESSED = on_elements(
    "expressed_type(lhs) = expressed_type(rhs) = expressed_type(result), if lhs is quantized",
    lambda lhs, rhs, result: lhs.kind != "quantized" or lhs.expressed is rhs.expressed is result.expressed,
)
PER_TENSOR_STAYS = on_elements(
    "is_per_tensor_quantized(result), if lhs is quantized and is_per_tensor_quantized(rhs)",
    lambda lhs, rhs, result: quantized_dimension(rhs) is not None or quantized_dimension(result) is None,
)
WEIGHT_ONLY = on_elements(
    "element_type(lhs) = expressed_type(rhs) = element_type(result), if only rhs is quantized",
    lambda lhs, rhs, result: lhs.kind == "quantized" or rhs.kind != "quantized" or lhs is rhs.expressed is result,
)
