"""What a term applies to its operands."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import numpy as np

from ....analysis.regions.reducers import identity_of, ignores_order
from ....dialect.types import I1, TYPE_OF_DTYPE, Array, ElementType, ScalarType
from ....spec.arithmetic import ON_BOOLEANS, Elementwise, arithmetic, comparison
from ....spec.companions.elementwise import Compare
from ....spec.conversion import constant, convert, from_bits, to_bits
from ....spec.pointwise import Pointwise
from ....spec.registry import traits_of

IEEE = ("bf16", "f16", "f32", "f64")  # the types with NaN, infinities and two zeros


@dataclass(frozen=True)
class Head:
    """With a `function` it is an elementwise op on plain types. The others are:

    input     a variable; `detail` has the least and the greatest value of an integer
    constant  its one operand is its bits
    tuple     one value for each lane of a reducer, and `lane` takes one out
    row       a list of values, which many of the next three share
    dot       the sum of the products of two rows, from 0; `detail` says whether that is a left fold, or else wider
    pick      the element of a row at a position
    scatter   a start, a row of updates, and for each indexed axis a position and a row of targets
    fold      a left fold of its operands with the `FoldBody` in `detail`
    call      any other op on all the elements of its operands, and `element` takes one of its results
    """

    name: str
    type: Any  # a ScalarType, or None if the term is no scalar
    arity: int
    operands: tuple[ScalarType, ...] = ()  # of an elementwise op
    detail: Any = ()
    function: Elementwise | None = field(default=None, compare=False)

    @property
    def is_commutative(self) -> bool:
        """Bit for bit, but for the payload of a NaN."""
        if self.name == "compare":
            return self.detail[0] in ("EQ", "NE")
        return self.function is not None and traits_of(self.name).is_commutative and self.type.kind != "complex"

    @property
    def ignores_order(self) -> bool:
        """Whether every tree over the same operands gives the same bits."""
        return self.function is not None and ignores_order(self.name, self.type)


def plain(element: ElementType) -> ScalarType:
    """The type of an array of stored values."""
    return TYPE_OF_DTYPE[element.dtype]


def _op(name: str, type: ScalarType, operands: Sequence[ScalarType], function: Elementwise, detail: Any = ()) -> Head:
    name = ON_BOOLEANS.get(name, name) if type is I1 else name
    return Head(name, type, len(operands), tuple(operands), detail, function)


def head_of(op: Pointwise, function: Elementwise, operands: Sequence[ScalarType]) -> Head:
    """Of an op on its expressed types."""
    detail: Hashable = tuple(repr(getattr(op, row.name)) for row in op.attribute_fields)
    if isinstance(op, Compare):
        detail = op.comparison_direction, op.compare_type == "TOTALORDER" and op.lhs.element.kind == "float"
    return _op(op.label, plain(op.result.element.expressed), operands, function, detail)


@cache
def applying(name: str, type: ScalarType, arity: int = 2) -> Head:
    return _op(name, type, [type] * arity, arithmetic(name, type))


@cache
def comparing(direction: str, type: ScalarType) -> Head:
    return _op("compare", I1, [type] * 2, comparison(direction, type), (direction, False))


@cache
def converting(source: ScalarType, target: ScalarType) -> Head:
    return _op("convert", target, [source], partial(convert, source=source, destination=target))


@cache
def bitcasting(source: ScalarType, target: ScalarType) -> Head:
    return _op("bitcast_convert", target, [source], lambda x: from_bits(to_bits(x, source), target))


@cache
def selecting(type: ScalarType) -> Head:
    return _op("select", type, [I1, type, type], np.where)


@cache
def clamping(type: ScalarType) -> Head:
    maximum, minimum = arithmetic("maximum", type), arithmetic("minimum", type)
    return _op("clamp", type, [type] * 3, lambda low, x, high: minimum(maximum(x, low), high))


def literal(value: Array) -> Head:
    """An op without operands."""
    return _op("literal", TYPE_OF_DTYPE[value.dtype], [], lambda: value, value.tobytes())


@cache
def neutral(head: Head) -> Array | None:
    """What leaves the bits of the other operand as they are. For a float sum that is -0, as 0 + -0 is 0."""
    found = identity_of(head.name, head.type) if head.is_commutative else None
    return constant(-0.0, head.type) if found is not None and head.name == "add" else found
