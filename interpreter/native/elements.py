"""How each element type is held in registers and in memory, and converted. Narrow floats are held as their bits."""

from functools import cache

import numpy as np

from ...analysis.bounds.intervals import every_value
from ...dialect.types import F32, F64, Array, ScalarType
from ...spec.conversion import floats_within, to_bits
from .code import Code, Register, Uncompilable, address, literal
from .machine import host


def held_as(type: ScalarType) -> str:
    if type.kind == "complex" or (type.name == "f16" and not host().converts_f16):
        raise Uncompilable
    return "float" if type is F32 else "double" if type is F64 else f"i{type.bits}"


def stored_as(type: ScalarType) -> str:
    return held_as(type) if type.bits >= 8 else "i8"


def load(code: Code, pointer: Register, type: ScalarType, width: int = 1, stride: int | None = None) -> Register:
    x = code.load(pointer, stored_as(type), width, stride)
    return code.op("icmp ne", x, 0) if type.kind == "boolean" else code.cast("trunc", x, held_as(type))


def store(code: Code, x: Register, pointer: Register, stride: int | None = None) -> None:
    code.store(code.resized(x, 8) if x.bits < 8 else x, pointer, stride)


def constant(code: Code, value: Array, type: ScalarType, width: int) -> Register:
    return code.cast("bitcast", literal(int(to_bits(value, type)), f"i{type.bits}", width), held_as(type))


def widened(code: Code, x: Register, type: ScalarType) -> Register:
    """A float as f32 or f64."""
    if type in (F32, F64):
        return x
    if type.name == "bf16":
        return code.cast("bitcast", code.op("shl", code.resized(x, 32), 16), "float")
    if type.name == "f16":
        return code.cast("fpext", code.cast("bitcast", x, "half"), "float")
    return _look_up(code, _values_of(type), x, "float")


def rounded(code: Code, x: Register, type: ScalarType) -> Register:
    """An f32 or an f64 as a float of the type. Where it takes several steps, all but the last round to odd."""
    if type in (F32, F64):
        return code.cast("fpext" if type is F64 else "fptrunc", x, held_as(type))
    x = _to_odd_f32(code, x) if x.element == "double" else x
    if type.name == "f16":
        return code.cast("bitcast", code.cast("fptrunc", x, "half"), held_as(type))
    bits = code.cast("bitcast", x, "i32")
    high = code.op("lshr", bits, 16)
    if type.name == "bf16":
        nearest = code.op("lshr", code.op("add", code.op("add", bits, 0x7FFF), code.op("and", high, 1)), 16)
        return code.resized(code.select(code.op("fcmp uno", x, x), code.op("or", high, 0x40), nearest), 16)
    odd = code.op("or", high, code.resized(code.op("icmp ne", code.op("and", bits, 0xFFFF), 0), 32))
    return code.resized(_look_up(code, _roundings_to(type), odd, "i8"), type.bits)


def converted(code: Code, x: Register, source: ScalarType, type: ScalarType) -> Register:
    is_signed = source.kind == "signed"
    if source.kind == "float":
        x = widened(code, x, source)
        if type.kind == "float":
            return rounded(code, x, type)
        return code.op("fcmp une", x, 0) if type.kind == "boolean" else _saturated(code, x, type)
    if type.kind == "boolean":
        return code.op("icmp ne", x, 0)
    if type.is_integer:
        return code.resized(x, type.bits, is_signed=is_signed)
    if type not in (F32, F64) and source.bits == 64:  # f64 would round it first
        raise Uncompilable
    through = "float" if type is F32 or (type is not F64 and source.bits <= 16) else "double"
    if source.bits < 32:
        x, is_signed = code.resized(x, 32, is_signed=is_signed), True
    return rounded(code, code.cast("sitofp" if is_signed else "uitofp", x, through), type)


def _saturated(code: Code, x: Register, type: ScalarType) -> Register:
    """LLVM's own saturating conversion takes the elements one by one."""
    least, greatest = map(float, floats_within(type.min, type.max, np.dtype(f"f{x.bits // 8}")))
    is_above = code.op("fcmp ogt", x, greatest)
    inside = code.select(is_above, greatest, code.select(code.op("fcmp uno", x, x), 0, x))
    inside = code.select(code.op("fcmp olt", inside, least), least, inside)
    name = "fptoui" if type.kind == "unsigned" and type.bits >= 32 else "fptosi"
    whole = code.resized(code.cast(name, inside, f"i{max(type.bits, 32)}"), type.bits)
    return whole if greatest == type.max else code.select(is_above, type.max, whole)


def _to_odd_f32(code: Code, x: Register) -> Register:
    nearest = code.cast("fptrunc", x, "float")
    back = code.cast("fpext", nearest, "double")
    is_beyond = code.op("fcmp ogt", code.intrinsic("fabs", back), code.intrinsic("fabs", x))
    toward_zero = code.op("sub", code.cast("bitcast", nearest, "i32"), code.resized(is_beyond, 32))
    return code.cast("bitcast", code.op("or", toward_zero, code.resized(code.op("fcmp one", back, x), 32)), "float")


def _look_up(code: Code, table: Array, index: Register, element: str) -> Register:
    """The table has an entry for every value that the index can have."""
    places, found = code.buffer(4 * index.width), code.buffer(table.itemsize * index.width)
    code.store(code.resized(index, 32), places)

    def one(lane: Register, _: object) -> None:
        place = code.resized(code.load(code.offset(places, lane, 4), "i32"), 64)
        entry = code.load(code.offset(address(table.ctypes.data), place, table.itemsize), element)
        code.store(entry, code.offset(found, lane, table.itemsize))

    code.loop(0, index.width, one)
    return code.load(found, element, index.width)


@cache
def _values_of(type: ScalarType) -> Array:
    return every_value(type).astype(np.float32)


@cache
def _roundings_to(type: ScalarType) -> Array:
    """By the upper half of an f32, which has two digits more than any type of 8 bits."""
    with np.errstate(all="ignore"):
        return (np.arange(1 << 16, dtype=np.uint32) << 16).view(np.float32).astype(type.dtype)
