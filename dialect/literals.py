"""Decode constants in bulk, once their type is known."""

import binascii
import math
import re
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from .attributes import Attribute, Dense, DenseArray, Number, Opaque
from .diagnostics import Edit, abbreviated, counted
from .errors import TextError
from .limits import Limits, byte_count
from .numbers import DECIMAL, is_decimal, is_integer, read_integer
from .remarks import Remark, number_remarks
from .rounding import round_to_float
from .type_parser import parse_type
from .types import (
    F64,
    I1,
    I64,
    MOST_NUMPY_AXES,
    Array,
    ElementType,
    OpaqueType,
    ScalarType,
    TensorType,
    Type,
    shape_text,
)

_ELEMENT = re.compile(r"[^\s,\[\]()]+")
_WITHOUT_PUNCTUATION = str.maketrans(",[]()", "     ")
# Checking all elements at once is several times quicker than checking each.
_are_short_integers = re.compile(r"(?:-?[0-9]{1,20}+,)*+").fullmatch
_are_decimals = re.compile(rf"(?:{DECIMAL},)*+").fullmatch
_BOOLEANS = {"true": True, "false": False, "1": True, "0": False, "-1": True}
_SPARSE = re.compile(r"\s*+(\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]|[^\[\],]++)\s*+,(.*)", re.DOTALL)
_HEX_PIECE = 1 << 16


def parse_dense(body: str, type: Type) -> Dense:
    """`body` stands between the angle brackets of `dense<...>`."""
    tensor = _constant_type(type)
    if len(body) < 40 and tensor.size and tensor.element.kind != "complex" and _ELEMENT.fullmatch(body):
        return Dense(tensor, _splat(body, tensor.element))
    skeleton = "".join(_ELEMENT.sub("x", body).split())
    unit = "(x,x)" if tensor.element.kind == "complex" else "x"
    is_brief = skeleton == unit or (tensor.size == 0 and skeleton in ("", "[]"))
    if not is_brief and not _has_skeleton(skeleton, unit, tensor.static_shape):
        raise _invalid(_shape_fault(skeleton, unit, tensor))
    if tensor.size == 0:
        return _frozen(tensor, np.zeros((), tensor.element.dtype))
    elements = body.translate(_WITHOUT_PUNCTUATION).split()
    return _frozen(tensor, _decode(elements, tensor.element).reshape(() if is_brief else tensor.static_shape))


def parse_hex(text: str, type: Type, skip: int = 0, span: tuple[int, int] | None = None) -> Dense:
    """The little-endian bytes of a tensor or of one element of it, after `skip` bytes of header.

    The digits are all of `text`, or its `span`.
    """
    tensor = _constant_type(type)
    raw = _hex_bytes(text, *(span or (0, len(text))))[skip:]
    storage, size = tensor.element.storage, math.prod(tensor.static_shape)
    if storage.kind == "boolean":
        data = _hex_booleans(raw, size)
    elif raw.size in (storage.dtype.itemsize, size * storage.dtype.itemsize):
        data = (raw & (1 << storage.bits) - 1 if storage.bits < 8 else raw).view(storage.dtype)
    else:
        needed = size * storage.dtype.itemsize
        raise _invalid(f"the hex constant has {counted(raw.size, 'byte')}, but {tensor} needs {needed}")
    if size == 0:
        return _frozen(tensor, np.zeros((), storage.dtype))
    return _frozen(tensor, data.reshape(() if data.size == 1 else tensor.static_shape))


@lru_cache(maxsize=1024)
def parse_number(text: str, type: Type | None) -> Number | bool:
    if type is not None and not (isinstance(type, ScalarType) and type.kind != "complex"):
        raise _invalid(f"the number {abbreviated(text)} cannot have type {type}")
    value = _decode([text], type or (I64 if is_integer(text) else F64))[0]
    if type is not None and type.kind == "boolean":
        return bool(value)
    return Number(int(value) if (type.is_integer if type else is_integer(text)) else float(value), type)


def parse_sparse(body: str, type: Type, limits: Limits) -> Dense:
    """`body` lists the indices of the elements that are not zero, and then their values."""
    tensor = _constant_type(type)
    shape, dtype = tensor.static_shape, tensor.element.dtype
    if not body.strip():
        return _frozen(tensor, np.zeros((), dtype))
    if not (parts := _SPARSE.fullmatch(body)):
        raise _invalid("a sparse constant is a list of indices, a comma, and their values")
    listed, values = parts[1], parts[2].strip()
    rows = max(listed.count("[") - 1, 0)
    count = rows or (len(_ELEMENT.findall(listed)) if len(shape) == 1 or "[" in listed else 1)
    indices = parse_dense(listed, TensorType((count, len(shape)) if rows or "[" not in listed else (count,), I64)).array
    indices, values_type = indices.reshape(count, indices.size // max(count, 1)), tensor.with_shape((count,))
    data = parse_hex(values[3:-1], values_type) if values.startswith('"0x') else parse_dense(values, values_type)
    if count and (indices.shape[1] != len(shape) or ((indices < 0) | (indices >= shape)).any()):
        raise _invalid(f"an index of the sparse constant is not that of an element of {tensor}")
    size = math.prod(max(size, 1) for size in shape) * dtype.itemsize
    if size > limits.memory:
        message = limits.refusal("memory", f"the sparse constant needs {byte_count(size)}")
        raise TextError(message, label="limit-exceeded")
    whole = np.zeros(shape, dtype)
    if count:
        flat = np.ravel_multi_index(tuple(indices.T), shape) if shape else np.zeros(count, np.intp)
        places, firsts = np.unique(flat, return_index=True)  # as in MLIR, the first of equal indices counts
        whole.reshape(-1)[places] = data.array[firsts]
    return _frozen(tensor, whole)


def dense_remarks(body: str, offset: int, constant: Dense) -> Iterator[Remark]:
    type = constant.type
    if type.size == 0 and type.rank > 1 and "".join(body.split()) == "[]":
        yield Remark(f"MLIR does not read [] as a {type}", (Edit(offset, offset + len(body), ""),))
    count = constant.data.size * (2 if type.element.kind == "complex" else 1)
    yield from number_remarks(body, offset, type.element.storage, count)


def hex_remarks(span: tuple[int, int], constant: Dense) -> Iterator[Remark]:
    start, end = span
    if constant.type.element is I1 and end - start != 2 * constant.data.size and constant.type.size:
        edit = Edit(start, end, constant.data.tobytes().hex())
        yield Remark("MLIR now wants a byte for each i1 in a hex constant, not a bit", (edit,))


def array_remarks(body: str, offset: int, array: Attribute) -> Iterator[Remark]:
    if not isinstance(array, DenseArray):
        return
    name, _, listed = body.partition(":")
    if array.element is not I1:
        yield from number_remarks(listed, offset + len(name) + 1, array.element, len(array.values))
    elif "0" in listed or "1" in listed:
        spelt = " " + ", ".join(str(value).lower() for value in array.values)
        yield Remark(
            "MLIR wants true and false in an array of i1", (Edit(offset + len(name) + 1, offset + len(body), spelt),)
        )


def parse_array(body: str) -> DenseArray | Opaque:
    """`body` stands between the angle brackets of `array<...>`."""
    name, colon, listed = body.partition(":")
    element = parse_type(name.strip(), {})
    if isinstance(element, OpaqueType):
        return Opaque(f"array<{body}>")
    if not isinstance(element, ScalarType) or element.kind == "complex":
        raise _invalid(f"an array cannot hold {element}")
    elements = [text.strip() for text in listed.split(",")] if colon else []
    return DenseArray(element, tuple(_decode(elements, element).tolist()))


@lru_cache(maxsize=1024)
def _splat(text: str, type: ElementType) -> Array:
    """Most constants are one of a few numbers."""
    data = _decode([text], type).reshape(())
    data.flags.writeable = False
    return data


def _hex_bytes(text: str, start: int, end: int) -> Array:
    """Decoded piece by piece, which spares a copy of the digits."""
    raw = np.empty((end - start) // 2, np.uint8)
    try:
        for at in range(start, end, 2 * _HEX_PIECE):
            piece = binascii.unhexlify(text[at : min(at + 2 * _HEX_PIECE, end)])
            raw.data[(at - start) // 2 :][: len(piece)] = piece
    except ValueError:
        raise _invalid("a hex constant must be an even number of hex digits after 0x") from None
    return raw


def _constant_type(type: Type) -> TensorType:
    if not isinstance(type, TensorType) or not type.is_static:
        raise _invalid(f"a tensor constant needs a tensor type with no ? size, not {type}")
    if type.rank > MOST_NUMPY_AXES:
        raise _invalid(f"a tensor constant can have {MOST_NUMPY_AXES} dimensions at most, not {type.rank}")
    return type


def _frozen(type: TensorType, data: Array) -> Dense:
    data.flags.writeable = False
    return Dense(type, data)


def _has_skeleton(skeleton: str, unit: str, shape: tuple[int, ...]) -> bool:
    expected = unit
    for size in reversed(shape[: shape.index(0) + 1] if 0 in shape else shape):
        if size * len(expected) > len(skeleton):  # never build more than the text holds
            return False
        expected = f"[{','.join([expected] * size)}]"
    return skeleton == expected


def _shape_fault(skeleton: str, unit: str, type: TensorType) -> str:
    if ("(" in skeleton) != ("(" in unit) and "x" in skeleton:
        return f"elements of {type} must {'' if '(' in unit else 'not '}be written as (real, imaginary)"
    found = skeleton.count(unit)
    if found != type.size:
        return f"the constant has {counted(found, 'element')}, but {type} has {type.size}"
    return f"the brackets and commas of the constant do not give the shape {shape_text(type.shape)}"


def _decode(elements: list[str], type: ElementType) -> Array:
    storage = type.storage
    if storage.kind == "boolean":
        if wrong := [text for text in elements if text not in _BOOLEANS]:
            raise _invalid(f"'{abbreviated(wrong[0])}' is not an i1; write true or false")
        return np.array([_BOOLEANS[text] for text in elements], np.bool_)
    if storage.is_integer:
        return _integers(elements, type)
    return _floats(elements, storage.part).view(storage.dtype)


def _integers(elements: list[str], type: ElementType) -> Array:
    storage = type.storage
    values = list(map(int if _are_short_integers(",".join(elements) + ",") else read_integer, elements))
    # MLIR's plain integers have no sign: 255 is another way to write the i8 -1.
    highest = storage.max if type.kind == "quantized" else (1 << storage.bits) - 1
    if values and not storage.min <= min(values) <= max(values) <= highest:
        wrong = next(value for value in values if not storage.min <= value <= highest)
        raise _invalid(f"{wrong} is out of range for {storage}, which holds {storage.min} to {storage.max}")
    if values and max(values) > storage.max:
        values = [value - (1 << storage.bits) if value > storage.max else value for value in values]
    return np.array(values, np.int64 if storage.kind == "signed" else np.uint64).astype(storage.dtype)


def _floats(elements: list[str], type: ScalarType) -> Array:
    in_hex = {}
    if not _are_decimals(",".join(elements) + ","):
        in_hex = {i: text for i, text in enumerate(elements) if not is_decimal(text)}
    decimals = ["1" if i in in_hex else text for i, text in enumerate(elements)] if in_hex else elements
    exact = np.fromiter(map(float, decimals), np.float64, len(elements))
    if type.name == "f8E8M0FNU":  # it has no zero, for which MLIR reads its least value
        exact = np.where(exact >= 0, np.maximum(exact, 2.0**-127), exact)
    values = round_to_float(exact, type.dtype)
    overflowed = ~np.isfinite(values.astype(np.float64))
    if overflowed.any():
        raise _invalid(f"{abbreviated(elements[int(overflowed.argmax())])} is out of range for {type}")
    bits = values.view(f"u{type.dtype.itemsize}")
    for i, text in in_hex.items():
        if not (text.startswith("0x") and is_integer(text)):
            raise _invalid(f"'{abbreviated(text)}' is not a float; infinities and NaN are written as their bits in hex")
        if read_integer(text) >> type.bits:
            raise _invalid(f"{text} has more bits than {type}")
        bits[i] = read_integer(text)
    return values


def _hex_booleans(raw: Array, size: int) -> Array:
    """Today's text has a byte for each element or one byte for all; older text packs eight elements in a byte."""
    readings = []
    if raw.size == size or (raw.size == 1 and raw[0] in (0, 1, 0xFF)):
        readings.append(raw != 0)
    if raw.size == (size + 7) // 8:
        readings.append(np.unpackbits(raw, count=size, bitorder="little").view(np.bool_))
    if not readings:
        expected = f"{size}, or {(size + 7) // 8} with a bit each"
        raise _invalid(f"the hex constant has {counted(raw.size, 'byte')}, but {size} i1 elements need {expected}")
    if len(readings) == 2 and (readings[0] != readings[1]).any():
        raise _invalid(
            f"the hex i1 constant 0x{int(raw[0]):02X} is ambiguous: it differs when read as a byte for all elements "
            "and as a bit for each; write the elements as true and false"
        )
    booleans: Array = readings[0]
    return booleans


def _invalid(message: str) -> TextError:
    return TextError(message, label="invalid-constant")
