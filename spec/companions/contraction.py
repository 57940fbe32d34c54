"""What dot_general and convolution have in common: their sums of products, and their rules for quantized types."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ...dialect.types import F64, I64, SCALAR_TYPES, Array, ElementType, QuantizedType, ScalarType
from ..attribute_fields import Precisions
from ..constraints import Finding, Findings
from ..conversion import convert
from ..execution import Execution
from ..op import Op
from ..predicates import have_same_element
from ..quantization import dequantize_op_quantize
from ..signature import ANY, Tensor
from .rules import Rule, holds, tensors


class Contraction(Op):
    lhs = Tensor("i1")
    rhs = Tensor("i2", ANY)
    precision_config: Precisions
    result = Tensor(None, ANY)

    def contract(self, lhs: Array, rhs: Array) -> Array:
        """The op on values of the expressed types."""
        raise NotImplementedError

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        elements = [self.lhs.element, self.rhs.element]
        if 0 in self.static_result_shape:
            return [np.empty(self.static_result_shape, self.result.element.dtype)]
        return [dequantize_op_quantize(self.contract, operands, elements, self.result.element)]

    def sum_of_products(self, pairs: Iterable[tuple[Array, Array]], shape: Sequence[int], terms: int) -> Array:
        """The sum of the matrix products of `pairs`, in which each element of the result has `terms` terms.

        The standard leaves the order open. Integers wrap, so that theirs does not matter. Floats are summed in f64
        and rounded once, which is as near to every order as one answer can be.
        """
        lhs, rhs, result = (tensor.element.expressed for tensor in (self.lhs, self.rhs, self.result))
        wide = _working_type(lhs, rhs, terms)
        total = np.zeros(shape, wide.dtype)
        for left, right in pairs:
            total += np.matmul(convert(left, lhs, wide), convert(right, rhs, wide))
        if lhs.kind in ("float", "complex") or wide is not F64:
            return convert(total, wide, result)
        return convert(total.astype(np.int64), I64, result)


def _working_type(lhs: ScalarType, rhs: ScalarType, terms: int) -> ScalarType:
    if lhs.kind == "complex":
        return SCALAR_TYPES["complex<f64>"]
    # BLAS has only floats, but f64 is exact for integers below 2^53.
    if lhs.kind == "float" or terms << lhs.bits + rhs.bits <= 1 << 53:
        return F64
    return SCALAR_TYPES["ui64"] if lhs.kind == "unsigned" else I64


def quantized_dimension(element: ElementType) -> int | None:
    return element.dimension if isinstance(element, QuantizedType) else None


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
