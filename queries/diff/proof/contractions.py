"""dot_general and convolution on terms. A sum of products is one term, made of two rows that many sums share."""

from collections.abc import Sequence

import numpy as np

from ....dialect.types import I1, I64, UI64, Array, ScalarType
from ....interpreter.kernels.products import add_matmul, float_summation
from ....spec.arithmetic import Elementwise
from ....spec.companions.contraction import Contraction
from ....spec.conversion import constant
from ....spec.op import Op
from .folding import Folding, op_body
from .heads import Head, plain
from .tensors import Tensors, is_symbolic, symbolic

_MOST_PRODUCTS = 1 << 22  # of which the other orders are looked at


def is_plain_sum(op: Contraction) -> bool:
    """No algorithm rounds its operands, and they have one type."""
    return "algorithm" not in op.operation.attributes and op.lhs.element.expressed is op.rhs.element.expressed


class Contracting(Tensors):
    def __init__(self, folding: Folding) -> None:
        super().__init__(folding.graph)
        self.folding = folding

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Array]) -> Array:
        assert isinstance(op, Contraction)
        element, result = op.lhs.element.expressed, plain(op.result.element.expressed)
        is_float = element.kind in ("float", "complex")
        if is_float:  # a sum of one term has the type that holds the products
            summed = float_summation(element, result, None, 1)[0]
            in_order = float_summation(element, result, None, op.terms)[1] is not add_matmul
        else:  # wrapping in a wide type and then in the result's is wrapping in the result's
            summed, in_order = result if result.is_integer else UI64 if element.kind == "unsigned" else I64, True
        zero, is_open = constant(0, summed), is_float and self.folding.takes_any_order
        if op.terms == 0:
            return np.broadcast_to(self.convert(zero, result), op.static_result_shape)
        if not is_symbolic(operands) and not is_open:
            return np.asarray(function(*operands))
        groups, height, width = op.sums_shape
        self.graph.admit(groups * height * width, groups * (height + width) * op.terms)
        # A convolution pads with 0, which is no term once each has 1 added.
        factors = zip(*op.factors(*(self.terms(self.convert(x, summed)) + 1 for x in operands[:2])), strict=True)
        left, right = (np.concatenate(parts, axis) - 1 for parts, axis in zip(factors, (2, 1), strict=True))
        left, right = (np.where(x < 0, self.terms(zero), x) for x in (left, right.mT))
        if is_open:
            if is_symbolic(operands):
                return self.variables(op.static_result_shape, result)
            others = self.convert(op.arranged(self._any_tree(left, right, summed)), result)
            return self._either(np.asarray(function(*operands)), others)
        rows, columns = (self.graph.terms(Head("row", None, op.terms, detail=summed), x) for x in (left, right))
        pairs = np.broadcast_arrays(rows[:, :, None], columns[:, None])
        pairs = pairs if summed.kind == "complex" else (np.minimum(*pairs), np.maximum(*pairs))
        sums = self.terms(self.made(Head("dot", summed if in_order else result, 2, detail=in_order), pairs))
        if summed.kind == "float" and (in_order or summed is result):
            sums = self.folding.dots(sums, summed)
        return self.convert(op.arranged(symbolic(sums)), result)

    def _any_tree(self, left: Array, right: Array, type: ScalarType) -> Array:
        """Of rows of constants. A product that is zero in each sum changes at most the sign of a zero."""
        shape = (*left.shape[:2], right.shape[1])
        if type.kind == "complex":
            return self.variables(shape, type)
        left, right = (self.graph.values(x, type) for x in (left, right))
        if np.isfinite(left).all() and np.isfinite(right).all():
            is_needed = np.asarray(left.any((0, 1)) & right.any((0, 1)))
            is_needed[np.argmin(is_needed)] = True
            left, right = left[..., is_needed], right[..., is_needed]
        if left.size * shape[2] > _MOST_PRODUCTS:
            return self.variables(shape, type)
        products = self.apply("multiply", left[:, :, None], right[:, None]).reshape(-1, left.shape[2])
        return self.folding.fold(op_body("add", type), [products], [constant(0, type)])[0].reshape(shape)

    def _either(self, one: Array, other: Array) -> Array:
        choice = self.select(self.variables(one.shape, I1), one, other)
        return symbolic(np.where(self.terms(one) == self.terms(other), self.terms(one), self.terms(choice)))
