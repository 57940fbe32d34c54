"""Turns what a user passes into an array of a parameter's type, without changing a value."""

from typing import Any

import numpy as np

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError
from ..dialect.rounding import round_to_float
from ..dialect.types import SCALAR_TYPES, Array, ElementType, QuantizedType, ScalarType, TensorType, shape_text
from ..spec.arithmetic import make_complex
from ..spec.conversion import convert, widen

_TYPE_OF = {type.dtype: type for type in SCALAR_TYPES.values()}


class _Changed(Exception):
    """The element at a flat position is no value of the type."""

    def __init__(self, position: int) -> None:
        self.position = position


def to_tensor(given: object, type: TensorType, name: str) -> Array:
    """A read-only array of the type. `name` says in an error which value was unfit."""
    array = _as_array(given, type.element.storage, name)
    if array.size == 0 and not isinstance(given, np.ndarray) and type.size == 0 and type.is_static:
        array = array.reshape(type.static_shape)  # `[]` cannot spell every empty shape
    if array.ndim != type.rank or any(
        size not in (None, own) for size, own in zip(type.shape, array.shape, strict=True)
    ):
        raise InputError(f"{name} has shape {shape_text(array.shape)}, but must be {type}")
    element = type.element
    if isinstance(element, QuantizedType) and element.dimension is not None:
        size, scales = array.shape[element.dimension], len(element.scales)
        if size != scales:
            raise InputError(f"{name} has size {size} along axis {element.dimension}, but its type has {scales} scales")
    try:
        with np.errstate(all="ignore"):
            converted = _converted(array, element).view()
    except _Changed as changed:
        index = np.unravel_index(changed.position, array.shape)
        place = f" at {[int(i) for i in index]}" if index else ""
        raise InputError(f"{name} holds {abbreviated(str(array[index]))}{place}, {_why_unfit(element)}") from None
    converted.flags.writeable = False
    return converted


def _why_unfit(element: ElementType) -> str:
    if isinstance(element, QuantizedType):
        stored = f"the stored {element.storage} integers, from {element.min} to {element.max}"
        return f"but a quantized tensor is given as {stored}"
    if element.kind in ("float", "complex"):
        return f"which {element} cannot hold"
    return f"but {element} holds the whole numbers from {element.min} to {element.max}"


def _as_array(given: object, storage: ScalarType, name: str) -> Array:
    if isinstance(given, np.ma.MaskedArray) and np.ma.is_masked(given):
        raise InputError(f"{name} has masked elements; fill them first")
    try:
        array = np.asarray(given)
    except (ValueError, TypeError) as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None
    if isinstance(given, list | tuple | int) and array.dtype.kind in "fO" and storage.is_integer:
        array = _exact_integers(np.array(given, object), array, storage, name)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    is_raw = array.dtype.type is np.void and not array.dtype.names and array.itemsize == storage.dtype.itemsize
    if is_raw and storage.dtype.type.__module__ == "ml_dtypes":  # NumPy saves these types as bare bytes
        return array.view(storage.dtype)
    if array.dtype not in _TYPE_OF:
        raise InputError(f"{name} must hold {storage} numbers, but its dtype is {array.dtype}")
    return array


def _exact_integers(objects: Array, guessed: Array, storage: ScalarType, name: str) -> Array:
    """NumPy reads a list that mixes large integers with other numbers as f64, which rounds them."""
    numbers: list[Any] = objects.ravel().tolist()
    if not all(isinstance(n, int | np.integer) or (isinstance(n, float) and n.is_integer()) for n in numbers):
        return guessed
    for number in map(int, numbers):
        if not storage.min <= number <= storage.max:
            shown = number if abs(number) < 1 << 128 else "a number of over 128 bits"
            raise InputError(f"{name} holds {shown}, {_why_unfit(storage)}")
    wide = np.int64 if storage.kind == "signed" else np.uint64
    return np.array([int(number) for number in numbers], wide).reshape(objects.shape)


def _require(holds: Any) -> None:
    if not np.all(holds):
        raise _Changed(int(np.argmin(holds)))


def _converted(array: Array, element: ElementType) -> Array:
    source, storage = _TYPE_OF[array.dtype], element.storage
    if array.dtype == storage.dtype and (element.min, element.max) == (storage.min, storage.max):
        return array
    if storage.kind == "complex":
        return np.asarray(make_complex(*(_converted(np.asarray(p), storage.part) for p in _parts(array, source))))
    if source.kind == "complex":
        _require(array.imag == 0)
        return _converted(array.real, element)
    values = widen(array, source)
    if storage.kind == "float":
        return _to_floats(values, source, storage)
    if source.kind == "float":
        exact = values.astype(np.float64)
        _require((exact == np.trunc(exact)) & (exact >= float(element.min)) & (exact < float(element.max + 1)))
    elif values.size and not element.min <= int(values.min()) <= int(values.max()) <= element.max:
        numbers = values.astype(np.uint8) if source.kind == "boolean" else values
        _require((numbers >= element.min) & (numbers <= element.max))
    return np.asarray(convert(array, source, storage))


def _parts(array: Array, source: ScalarType) -> tuple[Array, Array]:
    return (array.real, array.imag) if source.kind == "complex" else (array, np.zeros(array.shape, np.int8))


def _to_floats(values: Array, source: ScalarType, type: ScalarType) -> Array:
    rounded = np.asarray(round_to_float(values, type.dtype))
    before, after = values.astype(np.float64), rounded.astype(np.float64)
    if source.kind != "float":
        wide = SCALAR_TYPES["ui64" if source.kind == "unsigned" else "i64"]
        in_range = (after == before) & (after < float(wide.max + 1))
        _require(in_range & (np.where(in_range, after, 0).astype(wide.dtype) == values))
    elif source.bits == 64:  # it may round, but not overflow: a type with no infinity saturates, by less than a step
        is_near = np.isfinite(after) & (np.abs(before) < 2 * np.maximum(np.abs(after), 1))
        _require(np.where(np.isfinite(before), is_near, (after == before) | (np.isnan(after) & np.isnan(before))))
    else:
        _require((after == before) | (np.isnan(after) & np.isnan(before)))
    return rounded
