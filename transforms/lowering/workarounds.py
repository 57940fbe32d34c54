"""Reductions in the forms that backends get right. docs/peers.md lists the faults that these avoid."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds.intervals import every_value
from ...dialect.attributes import Attribute
from ...dialect.builder import Builder, integers
from ...dialect.program import Region, Value, constant_of, tensor_of
from ...dialect.types import F32, I32, I64, UI64, ScalarType, TensorType, scalar_tensor
from ...spec.companions.collective_reduce import CollectiveReduce
from ...spec.conversion import constant, convert
from ...spec.emitting import Emitting
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.windows import dilated
from .elementwise import zero_as_0

Step: TypeAlias = Callable[..., Value]  # of a value and `ops`
_FAR = {I32: 1 << 30, I64: 1 << 62}  # for each type, an index beyond every tensor that it is used for


class Call(NamedTuple):
    """An op that is yet to be emitted."""

    name: str
    operands: list[Value]
    types: Sequence[TensorType]
    attributes: Mapping[str, Attribute]
    regions: list[Region]

    def emit(self, ops: Emitting) -> list[Value]:
        return ops.builder.emit(*self)

    def without(self, *names: str) -> "Call":
        return self._replace(attributes={key: value for key, value in self.attributes.items() if key not in names})


def padded_explicitly(op: ReduceWindow, call: Call, ops: Emitting) -> list[Value]:
    """Backends skip padding and the holes of a dilation, which shows unless init is an identity."""
    low, high, holes = ([getattr(axis, name) for axis in op.window] for name in ("low", "high", "base_dilation"))
    if not op.is_padded or call.types[0].size == 0:
        return call.emit(ops)
    if min(low + high) < 0 and not all(input.is_static for input in op.inputs):
        return call.emit(ops)  # `pad` cannot remove more than there is
    inputs, inits = call.operands[: len(call.types)], call.operands[len(call.types) :]
    padded = [_pad(x, init, low, high, [d - 1 for d in holes], ops) for x, init in zip(inputs, inits, strict=True)]
    return call._replace(operands=padded + inits).without("padding", "base_dilations").emit(ops)


def _pad(x: Value, value: Value, low: list[int], high: list[int], interior: list[int], ops: Emitting) -> Value:
    edges = zip(tensor_of(x).shape, low, high, interior, strict=True)
    shape = tuple(None if size is None else a + dilated(size, gap + 1) + b for size, a, b, gap in edges)
    return ops.builder.op(
        "pad",
        [x, value],
        tensor_of(x).with_shape(shape),
        edge_padding_low=integers(low),
        edge_padding_high=integers(high),
        interior_padding=integers(interior),
    )


def with_whole_windows(op: Scatter, call: Call, ops: Emitting) -> list[Value]:
    """Backends drop a whole window that is partly out of bounds, so the inputs get margins for it to end in."""
    count, bounds = len(call.types), op.inputs[0].shape
    extents = op.index_map.window_dim_of(len(bounds))
    margins = [
        max((op.updates[0].shape[extents[axis]] or 1) - 1, 0) if axis in extents else 0
        for axis in op.scatter_dims_to_operand_dims
    ]
    inputs, indices, updates = call.operands[:count], call.operands[count], call.operands[count + 1 :]
    if _stays_inside(op, indices, margins):
        return call.emit(ops)
    if not any(margins):
        indices = indices if tensor_of(indices).element.bits >= 32 else ops.convert(indices, I32)
        return call._replace(operands=[*inputs, indices, *updates]).emit(ops)
    by_axis = dict(zip(op.scatter_dims_to_operand_dims, margins, strict=True))
    edges, none = [by_axis.get(axis, 0) for axis in range(len(bounds))], [0] * len(bounds)
    zeros = [ops.builder.constant(np.zeros((), type.element.dtype)) for type in call.types]
    padded = [_pad(x, zero, edges, edges, none, ops) for x, zero in zip(inputs, zeros, strict=True)]
    call = call._replace(operands=[*padded, _shifted(op, indices, margins, ops), *updates])
    results = (
        call._replace(types=list(map(tensor_of, padded))).without("indices_are_sorted", "unique_indices").emit(ops)
    )
    cut = [-edge for edge in edges]
    return [_pad(x, zero, cut, cut, none, ops) for x, zero in zip(results, zeros, strict=True)]


def _stays_inside(op: Scatter, indices: Value, margins: Sequence[int]) -> bool:
    values, sizes = constant_of(indices), [op.inputs[0].shape[axis] for axis in op.scatter_dims_to_operand_dims]
    if values is None or None in sizes or not values.size or tensor_of(indices).element.bits < 32:
        return False
    vectors = np.moveaxis(values, op.index_vector_dim, 0) if op.index_vector_dim < values.ndim else values[None]
    return all(
        own.min() >= 0 and int(own.max()) + margin < (size or 0)
        for own, margin, size in zip(vectors, margins, sizes, strict=True)
    )


def _shifted(op: Scatter, indices: Value, margins: list[int], ops: Emitting) -> Value:
    type, sizes = tensor_of(indices).element.storage, op.inputs[0].shape
    is_small = type.max <= I32.max and all(size is not None and size < _FAR[I32] for size in sizes)
    wide = I32 if is_small else I64
    if type.max > _FAR[wide]:  # adding the margin must not wrap
        indices = ops.apply("minimum", indices, ops.constant(constant(_FAR[wide], UI64).astype(type.dtype), indices))
    indices = ops.convert(indices, wide)
    if len(set(margins)) == 1:
        return ops.apply("add", indices, ops.constant(constant(margins[0], wide), indices))
    return ops.apply("add", indices, ops.constant(np.array(margins, wide.dtype), indices, op.index_vector_dim))


def in_one_type(call: Call, ops: Emitting) -> list[Value]:
    """select_and_scatter needs one type for its operand and its source. Each region narrows it again."""
    narrow, wide = (tensor_of(x).element.storage for x in call.operands[:2])
    common = wide if _holds(wide, narrow) else F32
    operands = [ops.convert(x, common) for x in call.operands]
    select, scatter = (_taking(region, common, Builder(ops.builder.origin)) for region in call.regions)
    types = [replace(call.types[0], element=common)]
    (result,) = call._replace(operands=operands, types=types, regions=[select, scatter]).emit(ops)
    return [ops.convert(result, wide)]


def _holds(wide: ScalarType, narrow: ScalarType) -> bool:
    """Whether every value comes back from it. A float may be promoted to another of its own width."""
    if narrow.kind != "float" or wide.bits >= 32 or wide is narrow:
        return True
    values = every_value(narrow)
    return bool(same(convert(convert(values, narrow, wide), wide, narrow), values).all())


def with_zero_point_for_the_rest(op: CollectiveReduce, call: Call, ops: Emitting) -> list[Value]:
    """The members that are not the root get the integer 0, and must get a stored zero."""
    swapped = partial(zero_as_0, type=scalar_tensor(op.accumulators[0]))
    operands = [*(swapped(x, ops=ops) for x in call.operands[: len(call.types)]), *call.operands[len(call.types) :]]
    region = _wrapped(call.regions[0], op.accumulators[0].storage, swapped, swapped, Builder(op.operation))
    return [swapped(x, ops=ops) for x in call._replace(operands=operands, regions=[region]).emit(ops)]


def _taking(region: Region, type: ScalarType, builder: Builder) -> Region:
    """The region on arguments of a wider type. It returns that type too, unless it returns a truth."""
    own = tensor_of(region.arguments[0]).element.storage

    def widened(x: Value, ops: Emitting) -> Value:
        return ops.convert(x, type) if tensor_of(x).element is own else x

    return region if own is type else _wrapped(region, type, lambda x, ops: ops.convert(x, own), widened, builder)


def _wrapped(region: Region, type: ScalarType, before: Step, after: Step, builder: Builder) -> Region:
    arguments, ops = [builder.value(scalar_tensor(type)) for _ in region.arguments], Emitting(builder)
    values = {old: before(new, ops=ops) for old, new in zip(region.arguments, arguments, strict=True)}
    for operation in region.operations[:-1]:
        builder.copy(operation, values)
    return builder.region(arguments, [after(values.get(value, value), ops=ops) for value in region.returned])
