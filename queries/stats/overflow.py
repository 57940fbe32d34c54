"""What one op would have given if its result's type had no limits, and so whether it saturated or wrapped."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...analysis.transfer import exact_integers
from ...dialect.types import F64, Array, ElementType, QuantizedType, ScalarType
from ...spec.arithmetic import arithmetic, float_info
from ...spec.companions.elementwise import Convert, IsFinite
from ...spec.conversion import convert, widen
from ...spec.op import Op
from ...spec.ops.uniform_quantize import UniformQuantize
from ...spec.pointwise import Pointwise
from ...spec.quantization import parameters, scale_and_shift, to_expressed, zero_point_of
from ...spec.registry import traits_of

SATURATED, WRAPPED = np.uint8(1), np.uint8(2)
SOUND = np.uint8(0)

# On Python's integers. They give the result where it cannot wrap, and cut an exponent that is sure to wrap.
_GROWING: dict[str, Any] = {
    "divide": lambda x, y, result, bits: -x if y == -1 else result,
    "power": lambda x, y, result, bits: x ** min(y, bits + y % 2) if y >= 0 else result,
    "shift_left": lambda x, y, result, bits: x << min(y % (1 << bits), bits),
}


class Unbounded(NamedTuple):
    """Values before they were fitted into a type (in stored units, if it is quantized), and what that did to each."""

    values: Array
    faults: Any


def quantizing(real: Array, type: QuantizedType) -> Unbounded:
    return _fitting(np.rint(scale_and_shift(np.asarray(real), type)).astype(np.float64), type, SATURATED)


def wrapping(exact: Array, type: ScalarType) -> Unbounded:
    return _fitting(exact, type, WRAPPED)


def _fitting(whole: Array, type: ElementType, fault: np.uint8) -> Unbounded:
    # A float cannot hold 2^63 - 1, but it can hold the power of two after it.
    above = whole >= float(type.max + 1) if whole.dtype.kind == "f" else whole > type.max
    return Unbounded(whole, (above | (whole < type.min)) * fault)


def rounding(wide: Array, rounded: Array, type: ScalarType, operands: Sequence[Array]) -> Unbounded:
    """A float saturates where finite operands give more than it can round to its greatest value."""
    info = float_info(type)
    greatest, magnitude = float(info.max), np.abs(wide)
    half_a_step = math.ldexp(0.5, math.frexp(greatest)[1] - 1 - info.nmant)
    overflowed = (magnitude > greatest + half_a_step) | ((magnitude > greatest) & ~np.isfinite(widen(rounded, type)))
    for operand in operands:
        overflowed &= np.isfinite(operand)
    return Unbounded(np.where(overflowed, wide, as_numbers(rounded, type)), overflowed * SATURATED)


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
    real = np.asarray(to_expressed(values, source))
    if isinstance(destination, QuantizedType):
        return quantizing(convert(real, source.expressed, destination.expressed), destination)
    if destination.kind == "float":
        wide = convert(real, source.expressed, F64)
        return rounding(wide, convert(real, source.expressed, destination), destination, [wide])
    if source.kind == "float":
        return _fitting(np.trunc(real.astype(np.float64)), destination, SATURATED)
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
    if isinstance(type, QuantizedType):
        return quantizing(op.on_plain_values()(*map(to_expressed, operands, op.elements)), type)
    return plain_arithmetic(op.label, type, operands, result) if op.elements[0] is type else None


def plain_arithmetic(name: str, type: ScalarType, operands: Sequence[Array], result: Array) -> Unbounded | None:
    operands = [widen(np.asarray(operand), type) for operand in operands]
    traits = traits_of(name)
    if type.is_integer and traits.may_wrap:
        return wrapping(exact_integers(traits, type, operands), type)
    if type.is_integer and name in _GROWING:
        exact = np.frompyfunc(_GROWING[name], 4, 1)(*operands, widen(np.asarray(result), type), type.bits)
        return wrapping(np.asarray(exact, object), type)
    may_overflow = traits.may_wrap or (traits.accuracy != "exact" and traits.image[1] == math.inf)
    if type.kind == "float" and may_overflow:
        wide = arithmetic(name, F64)(*(operand.astype(np.float64) for operand in operands))
        return rounding(wide, np.asarray(result), type, operands)
    if type.kind == "complex" and may_overflow:
        overflowed = ~np.isfinite(result) & np.isfinite(operands[0]) & np.isfinite(operands[-1])
        return Unbounded(np.where(overflowed, np.inf, as_numbers(result, type)), overflowed * SATURATED)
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
    wrapped: int = 0
    minimum: int | float | None = None
    maximum: int | float | None = None
    fill: float = 0  # the greatest share of the way from zero to a limit of the type

    def count(self, faults: Any, shape: Sequence[int]) -> None:
        faults = np.broadcast_to(faults, shape)
        self.elements += faults.size
        self.saturated += int(np.count_nonzero(faults & SATURATED))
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
        for distance, room in ((zero - low, zero - limits[0]), (high - zero, limits[1] - zero)):
            if distance > 0:
                self.fill = max(self.fill, distance / room if room > 0 else math.inf)

    def add(self, unbounded: Unbounded) -> None:
        self.reach(unbounded.values)
        self.count(unbounded.faults, np.shape(unbounded.values))
