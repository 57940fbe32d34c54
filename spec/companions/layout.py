"""Ops that give the same elements, or the same bits, another shape. Their results are views where NumPy allows."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialect.diagnostics import counted
from ...dialect.types import Array, QuantizedType, Shape, Size, TensorType, shape_text
from ..attribute_fields import Integers
from ..constraints import Finding, Findings
from ..conversion import from_bits, to_bits
from ..execution import Execution
from ..op import Op
from ..predicates import dim, has_element, has_shape, merged, sizes_differ
from ..quantization import quantized_dimension
from ..signature import ANY, Tensor
from ..traits import REARRANGES, Traits
from .rules import (
    Rule,
    SizesOperand,
    axes,
    holds,
    not_negative,
    one_per_axis,
    require,
    result_shape,
    same_type,
    unique,
)


class Rearrangement(Op):
    traits = REARRANGES
    operand = Tensor("i1", ANY)
    result = Tensor(None, ANY)

    @property
    def per_axis(self) -> tuple[Any, Any] | None:
        """The element types of the operand and the result, if both are quantized per axis."""
        elements = self.operand.element, self.result.element
        return elements if None not in map(quantized_dimension, elements) else None

    @property
    def shape(self) -> Shape:
        """All that is known of the result's shape."""
        stated = self.result.shape
        return merged([self.result_shapes()[0], stated]) or stated


def _has_one_bounded_size_at_most(op: Rearrangement) -> bool:
    return op.result.shape.count(None) <= 1 and None not in op.result.bounds


_KNOWN_RESULT = holds("the result's shape has no `?`, or one with a bound", _has_one_bounded_size_at_most, "result")


def _keeps_elements(*, scales_may_repeat: bool = False) -> Rule:
    def key(element: QuantizedType) -> object:
        parameters = None if scales_may_repeat else (element.expressed_scales.tobytes(), element.zero_points)
        return element.storage, element.expressed, element.min, element.max, parameters

    def check(op: Rearrangement) -> Findings:
        if op.per_axis is None:
            yield from has_element("result", op.result, op.operand.element, "the operand's element type")
        elif key(op.per_axis[0]) != key(op.per_axis[1]):
            yield f"the result has elements of {op.result.element}, but the operand has {op.operand.element}"

    return Rule("element_type(result) = element_type(operand), but for the axis of per-axis quantization", check)


class Reshape(Rearrangement, name="reshape"):
    """The same elements in the same order, with another shape."""

    def result_shapes(self) -> list[Shape]:
        """A bounded size takes the elements that the others leave."""
        stated, size = self.result.shape, self.operand.size
        if stated.count(None) != 1 or size is None:
            return [stated]
        rest = math.prod(own for own in stated if own is not None)
        return [tuple(size // (rest or 1) if own is None else own for own in stated)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [operands[0].reshape(self.static_result_shape)]


class DynamicReshape(Reshape, name="dynamic_reshape"):
    """`reshape`, with the shape as an operand."""

    reads_operand_values = True

    output_shape = SizesOperand("i2")

    def result_shapes(self) -> list[Shape]:
        return [self.output_shape]


def _product(shape: Shape) -> Size:
    return 0 if 0 in shape else None if None in shape else math.prod(size or 0 for size in shape)


def _keeps_size(op: Reshape) -> Findings:
    before, after = op.operand.size, _product(op.shape)
    if sizes_differ(before, after):
        operand, result = shape_text(op.operand.shape), shape_text(op.shape)
        message = f"the operand {operand} has {counted(before or 0, 'element')}, but the result {result} has {after}"
        yield Finding(message, "a reshape only regroups elements; broadcast_in_dim repeats them, and slice drops some")


def _keeps_quantized_axis(op: Reshape) -> Findings:
    def split(shape: Shape, axis: int) -> Shape:
        return _product(shape[:axis]), _product(shape[axis : axis + 1]), _product(shape[axis + 1 :])

    if op.per_axis:
        before, after = split(op.operand.shape, op.per_axis[0].dimension), split(op.shape, op.per_axis[1].dimension)
        if merged([before, after]) is None:
            change = f"from {shape_text(before)} to {shape_text(after)}"
            yield f"the sizes before, at and after the quantized axis change {change}"


_RESHAPE_RULES = {
    "c1": _keeps_elements(),
    "c2": Rule("size(operand) = size(result)", _keeps_size),
    "c3": Rule("the sizes before, at and after a quantization dimension stay the same", _keeps_quantized_axis, "c2"),
}
require(Reshape, **_RESHAPE_RULES, result_type=_KNOWN_RESULT)
require(
    DynamicReshape,
    c4=one_per_axis("output_shape", of="result") & not_negative("output_shape") & result_shape("output_shape"),
    **{**_RESHAPE_RULES, "c2": _RESHAPE_RULES["c2"].after("c4")},
)


class BroadcastInDim(Rearrangement, name="broadcast_in_dim"):
    """Repeats `operand` along new axes and along axes of size 1. Axis d becomes axis `broadcast_dimensions[d]`."""

    broadcast_dimensions: Any = Integers("i2")

    def result_shapes(self) -> list[Shape]:
        """A bounded size is that of the operand's axis."""
        sizes = dict(zip(self.broadcast_dimensions, self.operand.shape, strict=False))
        return [tuple(sizes.get(d) if size is None else size for d, size in enumerate(self.result.shape))]

    def why_unsupported(self) -> str | None:
        sizes = dict(zip(self.broadcast_dimensions, self.operand.shape, strict=True))
        is_lost = any(size is None and d not in sizes for d, size in enumerate(self.result.shape))
        return "no axis of the operand gives the result's `?`" if is_lost and len(self.operand_types) == 1 else None

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        shape, targets = self.static_result_shape, self.broadcast_dimensions
        in_order = operands[0].transpose(sorted(range(len(targets)), key=targets.__getitem__))
        return [
            np.broadcast_to(in_order[(*(slice(None) if d in targets else None for d in range(len(shape))), ...)], shape)
        ]


class DynamicBroadcastInDim(BroadcastInDim, name="dynamic_broadcast_in_dim"):
    """`broadcast_in_dim`, with the shape as an operand."""

    reads_operand_values = True

    output_dimensions = SizesOperand("i2")
    broadcast_dimensions = Integers("i3")
    known_expanding_dimensions = Integers("i4", default=())
    known_nonexpanding_dimensions = Integers("i5", default=())

    def result_shapes(self) -> list[Shape]:
        return [self.output_dimensions]


class Broadcast(BroadcastInDim, name="broadcast"):
    """Repeats `operand` along new leading axes. It is not in the standard."""

    operand = Tensor("i1")
    broadcast_sizes = Integers("i2")

    @property
    def broadcast_dimensions(self) -> tuple[int, ...]:
        return tuple(range(len(self.broadcast_sizes), len(self.broadcast_sizes) + self.operand.rank))

    def result_shapes(self) -> list[Shape]:
        return [self.broadcast_sizes + self.operand.shape]

    def why_unsupported(self) -> str | None:
        return None


require(
    Broadcast,
    c1=_keeps_elements(),
    c2=not_negative("broadcast_sizes") & result_shape("broadcast_sizes + shape(operand)"),
)


def _sizes_are_kept_or_grow_from_one(op: BroadcastInDim) -> Findings:
    for d, target in enumerate(op.broadcast_dimensions):
        size = op.operand.shape[d]
        if size != 1 and sizes_differ(size, op.shape[target]):
            wanted = f"the {op.shape[target]} of result axis {target}"
            yield f"axis {d} of the operand has size {size}, which cannot become {wanted}"


def _quantized_axis_follows(op: BroadcastInDim) -> Findings:
    if op.per_axis:
        operand, result = op.per_axis
        repeats = len(result.scales) if dim(op.operand, operand.dimension) == 1 or len(operand.scales) == 1 else 1
        scales, zero_points = operand.expressed_scales.tobytes() * repeats, operand.zero_points * repeats
        if op.broadcast_dimensions[operand.dimension] != result.dimension:
            target = op.broadcast_dimensions[operand.dimension]
            yield f"the quantized axis {operand.dimension} becomes axis {target}, not axis {result.dimension}"
        elif (scales, zero_points) != (result.expressed_scales.tobytes(), result.zero_points):
            yield f"the result's scales and zero points are not those of the operand's {operand}"


_BROADCAST_RULES = {
    "c1": _keeps_elements(scales_may_repeat=True),
    "c2": one_per_axis("broadcast_dimensions", of="operand"),
    "c3": axes("broadcast_dimensions", of="result"),
    "c4": unique("broadcast_dimensions"),
    "c5": Rule(
        "dim(operand, d) is 1 or dim(result, broadcast_dimensions[d])", _sizes_are_kept_or_grow_from_one, "c2 c3"
    ),
    "c6": Rule("a quantization dimension moves with its axis, and keeps its scales", _quantized_axis_follows, "c1 c5"),
}
require(BroadcastInDim, **_BROADCAST_RULES, result_type=_KNOWN_RESULT)
require(
    DynamicBroadcastInDim,
    **_BROADCAST_RULES,
    c7=one_per_axis("output_dimensions", of="result")
    & not_negative("output_dimensions")
    & result_shape("output_dimensions"),
    c8=unique("known_expanding_dimensions known_nonexpanding_dimensions"),
    c9=axes("known_expanding_dimensions", of="operand"),
    c10=axes("known_nonexpanding_dimensions", of="operand"),
)


class Transpose(Rearrangement, name="transpose"):
    """Axis d of the result is axis `permutation[d]` of `operand`."""

    permutation = Integers("i2")

    def result_shapes(self) -> list[Shape]:
        return [tuple(self.operand.shape[d] for d in self.permutation)]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [operands[0].transpose(self.permutation)]


require(
    Transpose,
    c1=_keeps_elements(),
    c2=one_per_axis("permutation", of="operand") & axes("permutation", of="operand") & unique("permutation"),
    c3=result_shape("dim(operand, permutation...)", "c2"),
    c4=holds(
        "quantization_dimension(operand) = permutation[quantization_dimension(result)]",
        lambda op: not op.per_axis or op.permutation.index(op.per_axis[0].dimension) == op.per_axis[1].dimension,
        *("operand", "permutation", "result"),
    ).after("c3"),
)


class Reverse(Op, name="reverse"):
    """Reverses the order of the elements along `dimensions`."""

    traits = REARRANGES
    operand = Tensor("i1")
    dimensions = Integers("i2")
    result = Tensor(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [np.flip(operands[0], self.dimensions)]


require(Reverse, c1=same_type("operand result"), c2=unique("dimensions"), c3=axes("dimensions", of="result"))


class BitcastConvert(Rearrangement, name="bitcast_convert"):
    """Reads the same bits as another type. Where the widths differ, the last axis holds the parts, lowest first."""

    traits = Traits(is_foldable=True)

    def result_shapes(self) -> list[Shape]:
        before, after, shape = self.operand.element.bits, self.result.element.bits, self.operand.shape
        return [shape if before == after else (*shape, before // after) if after < before else shape[:-1]]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        source, target = self.operand.element.storage, self.result.element.storage
        if source.kind == "complex":
            flat = np.ascontiguousarray(operands[0]).reshape(-1)
            return [flat.view(target.dtype).reshape(self.static_result_shape)]
        bits = to_bits(operands[0], source)
        parts = max(source.bits, target.bits) // min(source.bits, target.bits)
        unsigned = f"u{max(source.dtype.itemsize, target.dtype.itemsize)}"
        shifts = (np.arange(parts) * min(source.bits, target.bits)).astype(unsigned)
        if target.bits < source.bits:
            bits = np.asarray(bits)[..., None] >> shifts
        elif target.bits > source.bits:
            bits = np.bitwise_or.reduce(bits.astype(unsigned) << shifts, axis=-1)
        return [from_bits(bits, target)]


def _bits_add_up(op: BitcastConvert) -> Findings:
    before, after = op.operand.element.bits, op.result.element.bits
    if max(before, after) % min(before, after):
        yield f"{before} bits and {after} bits do not divide each other"
    elif after > before and (op.operand.rank == 0 or sizes_differ(op.operand.shape[-1], after // before)):
        parts = f"the {after // before} parts of each {op.result.element}"
        yield f"the operand's last axis must hold {parts}, but it is {op.operand}"
    else:
        yield from has_shape("result", op.result, op.result_shapes()[0])


def _is_complex(tensor: TensorType) -> bool:
    return tensor.element.kind == "complex"


require(
    BitcastConvert,
    c1=Rule("shape(result) = shape(operand), with a last axis for the parts of the wider element", _bits_add_up),
    c2=holds(
        "is_complex(operand) = is_complex(result)",
        lambda op: _is_complex(op.operand) == _is_complex(op.result),
        "operand",
        "result",
    ),
)
