"""chlo's elementwise ops that broadcast their operands first."""

from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any, ClassVar, cast

import numpy as np

from ...dialect.attributes import Attribute, Enum, Number, Opaque
from ...dialect.types import Array, Shape, Size, TensorType
from ..attribute_fields import AttributeField, Choice, Integers
from ..constraints import Findings
from ..conversion import constant
from ..execution import Execution
from ..op import OPS, Op
from ..predicates import are_axes, is_unique, listed
from ..signature import ANY, PLAIN, Tensor
from ..traits import LEFT_OPEN, OPAQUE
from . import complex_numbers, elementwise  # noqa: F401 (they define the twins)
from .rules import Rule, require, result_shape, same_shape
from .shorthands import Shorthand, twin_is_valid


class Broadcasting(Shorthand):
    twin_name: ClassVar[str]
    broadcast_dimensions: Any = ()
    result = Tensor(None, ANY)

    @cached_property
    def tensors(self) -> list[TensorType]:
        return [getattr(self, row.name) for row in self.operand_fields]

    @cached_property
    def rank(self) -> int:
        return max(tensor.rank for tensor in self.tensors)

    def axes_of(self, rank: int) -> Sequence[int]:
        """Where the axes of an operand lie in the result: at its end, unless the op says otherwise."""
        is_listed = self.broadcast_dimensions and 0 < rank < self.rank
        return self.broadcast_dimensions if is_listed else range(self.rank - rank, self.rank)

    def twin_axes(self, position: int) -> Sequence[int]:
        return self.axes_of(self.tensors[position].rank)

    def sizes_along(self, axis: int) -> set[Size]:
        """But for 1."""
        pairs = (pair for tensor in self.tensors for pair in zip(self.axes_of(tensor.rank), tensor.shape, strict=True))
        return {size for own, size in pairs if own == axis} - {1}

    def result_shapes(self) -> list[Shape]:
        sizes = map(self.sizes_along, range(self.rank))
        return [tuple(next(iter(some - {None}), None) if some else 1 for some in sizes)]

    @cached_property
    def twin(self) -> Op:
        types = [tensor.with_shape(self.result.shape) for tensor in self.tensors]
        return self.as_op(self.twin_name, types, self.result, self.twin_attributes)

    @property
    def twin_attributes(self) -> dict[str, Attribute]:
        return {}

    def why_unsupported(self) -> str | None:
        is_moved = any(getattr(t.element, "dimension", None) is not None and t.rank < self.rank for t in self.tensors)
        return "an operand of lower rank is quantized per axis" if is_moved else self.twin.why_unsupported()

    def widened(self, operand: Array) -> Array:
        axes = self.axes_of(operand.ndim)
        added = [axis for axis in range(self.rank) if axis not in axes]
        return np.broadcast_to(np.expand_dims(operand.transpose(np.argsort(axes)), added), self.static_result_shape)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return self.twin.evaluate(list(map(self.widened, operands)), execution)


class _Binary(Broadcasting):
    lhs = Tensor("i1", ANY)
    rhs = Tensor("i2", ANY)
    broadcast_dimensions = Integers("i3", default=())


class BroadcastCompare(_Binary, name="chlo.broadcast_compare"):
    """`compare`, after a broadcast."""

    traits, twin_name = OPAQUE, "stablehlo.compare"
    comparison_direction = Choice("i4", "EQ NE GE GT LE LT")
    compare_type = Choice("i5", "FLOAT TOTALORDER SIGNED UNSIGNED NOTYPE", default="NOTYPE")

    @property
    def twin_attributes(self) -> dict[str, Attribute]:
        direction = Enum("comparison_direction", self.comparison_direction)
        return {"comparison_direction": direction, "compare_type": Enum("comparison_type", self.compare_type)}


class BroadcastSelect(Broadcasting, name="chlo.broadcast_select"):
    """`select`, after a broadcast."""

    traits, twin_name = OPAQUE, "stablehlo.select"
    pred = Tensor("i1")
    on_true = Tensor("i2")
    on_false = Tensor("i3")


def _shapes_broadcast(op: Broadcasting) -> Findings:
    axes, least = op.broadcast_dimensions, min(tensor.rank for tensor in op.tensors)
    faults = [*is_unique("broadcast_dimensions", axes), *are_axes("broadcast_dimensions", axes, "result", op.rank)]
    if axes and 0 < least < op.rank and len(axes) != least:
        yield f"broadcast_dimensions {listed(axes)} must place each axis of the rank-{least} operand"
    elif faults and least:
        yield from faults
    elif any(len(op.sizes_along(axis) - {None}) > 1 for axis in range(op.rank)):
        yield f"{' and '.join(map(str, op.tensors))} do not broadcast to one shape"


def _define(name: str) -> type[Broadcasting]:
    twin = OPS.get(f"stablehlo.{name}") or OPS[f"chlo.{name}"]
    traits = OPAQUE if twin.traits.is_bitwise else LEFT_OPEN
    members = {"twin_name": twin.name, "traits": traits, "__doc__": f"`{name}`, after a broadcast."}
    return cast(type[Broadcasting], type(name, (_Binary,), members, name=f"chlo.broadcast_{name}"))


_NAMES = """add and atan2 complex divide maximum minimum multiply next_after or polygamma power remainder shift_left
    shift_right_arithmetic shift_right_logical subtract xor zeta"""
_OPS: list[type[Broadcasting]] = [*map(_define, _NAMES.split()), BroadcastCompare, BroadcastSelect]
for _op in _OPS:
    require(
        _op,
        c1=Rule("the operands' sizes along each axis of the result are equal or 1", _shapes_broadcast),
        c2=result_shape("those sizes", "c1"),
        c3=twin_is_valid(_op.twin_name, "c2"),
    )


class _Scalar(AttributeField[complex]):
    description = "a number"

    def decode(self, attribute: Attribute) -> complex | None:
        if isinstance(attribute, Opaque) and attribute.text.startswith("#complex.number<"):
            with suppress(ValueError):
                return complex(*map(float, attribute.text.partition(">")[0].replace(",", " ").split()[-2:]))
        return attribute if isinstance(attribute, bool) else attribute.value if isinstance(attribute, Number) else None


class ConstantLike(Op, name="chlo.constant_like"):
    """`value` in the shape of `operand`."""

    traits = OPAQUE
    operand = Tensor("i1", ANY)
    value = _Scalar("i2")
    result = Tensor(None, PLAIN)

    def result_shapes(self) -> list[Shape]:
        return [self.operand.shape]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        value, type = self.value, self.result.element.storage
        scalar = np.array(value, type.dtype) if type.kind == "complex" else constant(value.real, type)
        return [np.broadcast_to(scalar, operands[0].shape)]


require(ConstantLike, c1=same_shape("operand result"))
