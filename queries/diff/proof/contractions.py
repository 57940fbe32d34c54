"""dot_general and convolution on terms. A sum of products is one term, made of two rows that many sums share."""

from collections.abc import Sequence

import numpy as np

from ....dialect.types import I64, UI64, Array
from ....interpreter.kernels.products import add_matmul, float_summation
from ....spec.arithmetic import Elementwise
from ....spec.companions.contraction import Contraction
from ....spec.conversion import constant
from ....spec.op import Op
from .heads import Head, plain
from .tensors import Tensors


def is_plain_sum(op: Contraction) -> bool:
    """No algorithm rounds its operands, and they have one type."""
    return "algorithm" not in op.operation.attributes and op.lhs.element.expressed is op.rhs.element.expressed


class Contracting(Tensors):
    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Array]) -> Array:
        assert isinstance(op, Contraction)
        element, result = op.lhs.element.expressed, plain(op.result.element.expressed)
        if element.kind in ("float", "complex"):
            summed, accumulate = float_summation(element, result, None, op.terms)
            in_order = accumulate is not add_matmul
        else:  # wrapping in a wide type and then in the result's is wrapping in the result's
            summed, in_order = result if result.is_integer else UI64 if element.kind == "unsigned" else I64, True
        zero = constant(0, summed)
        if op.terms == 0:
            return np.broadcast_to(self.convert(zero, result), op.static_result_shape)
        groups, height, width = op.sums_shape
        self.graph.admit(groups * height * width, groups * (height + width) * op.terms)
        # A convolution pads with 0, which is no term once each has 1 added.
        factors = zip(*op.factors(*(self.terms(self.convert(x, summed)) + 1 for x in operands[:2])), strict=True)
        left, right = (np.concatenate(parts, axis) - 1 for parts, axis in zip(factors, (2, 1), strict=True))
        row = Head("row", None, op.terms, detail=summed)
        rows, columns = (self.graph.terms(row, np.where(x < 0, self.terms(zero), x)) for x in (left, right.mT))
        pairs = np.broadcast_arrays(rows[:, :, None], columns[:, None])
        pairs = pairs if summed.kind == "complex" else (np.minimum(*pairs), np.maximum(*pairs))
        return self.convert(op.arranged(self.made(Head("dot", summed, 2, detail=in_order), pairs)), result)
