"""What one op would have given if its result's type had no limits, and so whether it saturated or wrapped."""

import contextlib
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ...analysis.bounds.intervals import without_limits
from ...analysis.bounds.transfer import exact_integers
from ...dialect.errors import Unsupported
from ...dialect.types import F64, Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import arithmetic, float_info
from ...spec.companions.elementwise import Convert, IsFinite
from ...spec.conversion import convert, widen
from ...spec.fixed_point import is_fixed_point
from ...spec.op import Op
from ...spec.ops.uniform_quantize import UniformQuantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import parameters, scale_and_shift, to_destination_type, to_expressed, zero_point_of
from ...spec.traits import Traits

SOUND, LOW, HIGH, WRAPPED = map(np.uint8, (0, 1, 2, 4))  # LOW and HIGH are the two ends at which a value saturates


class Unbounded(NamedTuple):
    """Values before they were fitted into a type (in stored units, if it is quantized), and what that did to each."""

    values: Array
    faults: Any


def quantizing(real: Array, type: QuantizedType) -> Unbounded:
    return saturating(np.rint(scale_and_shift(np.asarray(real), type)).astype(np.float64), type)


def saturating(whole: Array, type: ElementType) -> Unbounded:
    # A float cannot hold 2^63 - 1, but it can hold the power of two after it.
    above = whole >= float(type.max + 1) if whole.dtype.kind == "f" else whole > type.max
    return Unbounded(whole, above * HIGH | (whole < type.min) * LOW)


def wrapping(exact: Array, type: ScalarType) -> Unbounded:
    return Unbounded(exact, (saturating(exact, type).faults != SOUND) * WRAPPED)


def overflowing(wide: Array, overflowed: Array, rounded: Array, type: ScalarType) -> Unbounded:
    return Unbounded(np.where(overflowed, wide, as_numbers(rounded, type)), overflowed * np.where(wide < 0, LOW, HIGH))


def rounding(wide: Array, rounded: Array, type: ScalarType, operands: Sequence[Array]) -> Unbounded:
    """A float saturates where finite operands give more than it can round to its greatest value."""
    info = float_info(type)
    greatest, magnitude = float(info.max), np.abs(wide)
    half_a_step = math.ldexp(0.5, math.frexp(greatest)[1] - 1 - info.nmant)
    overflowed = (magnitude > greatest + half_a_step) | ((magnitude > greatest) & ~np.isfinite(widen(rounded, type)))
    for operand in operands:
        overflowed &= np.isfinite(operand)
    return overflowing(wide, overflowed, rounded, type)


def as_numbers(values: Array, type: ElementType) -> Array:
    """Values that fit, as `Unbounded` holds them. An infinity that no overflow made is left out, as NaN is."""
    values = widen(np.asarray(values), type.storage)
    if type.kind == "complex":
        values = np.where(np.abs(values.real) >= np.abs(values.imag), values.real, values.imag)
    return np.where(np.isfinite(values), values, np.nan) if values.dtype.kind == "f" else values


def converting(values: Array, source: ElementType, destination: ElementType) -> Unbounded | None:
    """For `convert` and the standard's `to_destination_type`. None if no value could leave the type."""
    if source == destination or "complex" in (source.kind, destination.kind) or destination.kind == "boolean":
        return None
    if isinstance(destination, QuantizedType) and is_fixed_point(source):
        with contextlib.suppress(Unsupported):  # past 64 bits, the float formulas are near enough
            return saturating(np.asarray(to_destination_type(values, source, without_limits(destination))), destination)
    real = np.asarray(to_expressed(values, source))
    if isinstance(destination, QuantizedType):
        return quantizing(convert(real, source.expressed, destination.expressed), destination)
    if destination.kind == "float":
        wide = convert(real, source.expressed, F64)
        return rounding(wide, convert(real, source.expressed, destination), destination, [wide])
    if source.kind == "float":
        return saturating(np.trunc(real.astype(np.float64)), destination)
    if destination.min <= source.min and source.max <= destination.max:
        return None
    return wrapping(widen(real, source.storage), destination)


def computing(op: Op, operands: Sequence[Array], result: Array) -> Unbounded | None:
    """For an elementwise op. None if it cannot leave its type."""
    if not isinstance(op, Pointwise) or isinstance(op, IsFinite):
        return None
    type = op.result.element
    if isinstance(op, Convert | UniformQuantize):
        return converting(np.asarray(operands[0]), op.elements[0], type)
    if isinstance(type, QuantizedType) and op.is_fixed_point:
        with contextlib.suppress(Unsupported):
            return saturating(np.asarray(_without_limits(op, type).function(*operands)), type)
    if isinstance(type, QuantizedType):
        return quantizing(op.on_plain_values()(*map(to_expressed, operands, op.elements)), type)
    return _plain_arithmetic(op, type, operands, result) if op.elements[0] is type else None


_TWINS: WeakKeyDictionary[Pointwise, Pointwise] = WeakKeyDictionary()  # a fold asks at every step


def _without_limits(op: Pointwise, result: QuantizedType) -> Pointwise:
    if op not in _TWINS:
        _TWINS[op] = op.with_types(op.elements, without_limits(result))
    return _TWINS[op]


def _plain_arithmetic(op: Op, type: ScalarType, operands: Sequence[Array], result: Array) -> Unbounded | None:
    operands = [widen(np.asarray(operand), type) for operand in operands]
    traits = op.traits
    if type.is_integer and traits.may_wrap:
        return wrapping(exact_integers(traits, type, operands), type)
    if type.is_integer and (grown := _growing(traits)):
        exact = np.frompyfunc(grown, 4, 1)(*operands, widen(np.asarray(result), type), type.bits)
        return wrapping(np.asarray(exact, object), type)
    may_overflow = traits.may_wrap or (traits.accuracy != "exact" and traits.image[1] == math.inf)
    if type.kind == "float" and may_overflow:
        wide = arithmetic(op.label, F64)(*(operand.astype(np.float64) for operand in operands))
        return rounding(wide, np.asarray(result), type, operands)
    if type.kind == "complex" and may_overflow:
        overflowed = ~np.isfinite(result) & np.isfinite(operands[0]) & np.isfinite(operands[-1])
        return overflowing(np.array(np.inf), overflowed, result, type)
    return None


def _growing(traits: Traits) -> Callable[[int, int, int, int], int] | None:
    """On Python's integers. It gives the result where that cannot wrap, and cuts an exponent that is sure to wrap."""
    if traits.is_power:
        return lambda x, y, result, bits: x ** min(y, bits + y % 2) if y >= 0 else result
    if traits.divides and traits.on_integers:
        return lambda x, y, result, bits: -x if y == -1 else result
    if traits.shifts and traits.on_integers and traits.on_integers(1, 1) > 1:  # to the left
        return lambda x, y, result, bits: x << min(y % (1 << bits), bits)
    return None


def _whole(number: Any) -> int | float:
    """Beyond f64, an integer counts as infinite."""
    number = number.item() if isinstance(number, np.generic) else number
    return int(number) if abs(number) < 1 << 1023 else math.inf if number > 0 else -math.inf


@dataclass
class Tally:
    """What one result has been through, over every run of its op."""

    type: ElementType
    elements: int = 0
    saturated: int = 0
    saturated_low: int = 0
    saturated_high: int = 0
    wrapped: int = 0
    minimum: int | float | None = None
    maximum: int | float | None = None
    fill: float = 0  # the greatest share of the way from zero to a limit of the type

    @property
    def has_fused_relu(self) -> bool:
        """The type starts at its zero point, and so cuts off all that is negative by design."""
        return isinstance(self.type, QuantizedType) and set(self.type.zero_points) == {self.type.min}

    def count(self, faults: Any, shape: Sequence[int]) -> None:
        faults = np.broadcast_to(faults, shape)
        self.elements += faults.size
        if not faults.any():
            return
        self.saturated += int(np.count_nonzero(faults & (LOW | HIGH)))
        self.saturated_low += int(np.count_nonzero(faults & LOW))
        self.saturated_high += int(np.count_nonzero(faults & HIGH))
        self.wrapped += int(np.count_nonzero(faults & WRAPPED))

    def reach(self, values: Array) -> None:
        values, type = np.asarray(values), self.type
        if isinstance(type, QuantizedType) and type.dimension is not None:
            zero_points = np.broadcast_to(parameters(type, values.ndim).zero_points, values.shape)
            for zero in set(type.zero_points):
                self._reach(values[zero_points == zero], zero)
        else:
            self._reach(values, zero_point_of(type))

    def _reach(self, values: Array, zero: int) -> None:
        if values.size == 0:
            return
        type, flat = self.type, values.reshape(-1)
        low, high = (np.fmin.reduce(flat), np.fmax.reduce(flat)) if flat.dtype != object else (flat.min(), flat.max())
        if low != low:
            return
        if type.kind in ("float", "complex"):
            greatest = float(float_info(type.storage.part).max)
            low, high, limits = float(low), float(high), (-greatest, greatest)
        else:
            low, high = (_whole(x) for x in (low, high))
            limits = type.min, type.max
        self.minimum = low if self.minimum is None else min(self.minimum, low)
        self.maximum = high if self.maximum is None else max(self.maximum, high)
        if self.has_fused_relu:
            low = zero
        for distance, room in ((zero - low, zero - limits[0]), (high - zero, limits[1] - zero)):
            if distance > 0:
                self.fill = max(self.fill, distance / room if room > 0 else math.inf)

    def add(self, unbounded: Unbounded) -> None:
        self.reach(unbounded.values)
        self.count(unbounded.faults, np.shape(unbounded.values))
