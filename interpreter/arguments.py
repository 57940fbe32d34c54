"""Turns what a user passes into an array of a parameter's type, without changing a value."""

from typing import Any, TypeGuard

import numpy as np

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.rounding import round_to_float
from ..dialect.types import (
    SCALAR_TYPES,
    TYPE_OF_DTYPE,
    Array,
    ElementType,
    QuantizedType,
    ScalarType,
    TensorType,
    index_of,
    shape_text,
)
from ..spec.arithmetic import make_complex
from ..spec.conversion import convert, lies_outside, widen
from ..spec.predicates import merged
from .memory import bytes_of

_BLOCK = 1 << 18  # elements; the checks of a conversion take several wide temporaries


class _Changed(Exception):
    """The element at a flat position is no value of the type."""

    def __init__(self, position: int) -> None:
        self.position = position


def to_tensor(given: object, type: TensorType, name: str, limits: Limits = DEFAULT_LIMITS) -> Array:
    """A read-only array of the type. `name` says in an error which value was unfit."""
    if _is_as_stated(given, type) and given.nbytes <= limits.memory:
        view = given.view()
        view.flags.writeable = False
        return view
    array = _as_array(given, type.element.storage, name)
    if array.size == 0 and not isinstance(given, np.ndarray) and type.size == 0 and type.is_static:
        limits.require_memory(bytes_of(type), name)
        array = array.reshape(type.static_shape)  # `[]` cannot spell every empty shape
    if merged([type.shape, array.shape]) is None:
        raise InputError(f"{name} has shape {shape_text(array.shape)}, but must be {type}")
    element = type.element
    if isinstance(element, QuantizedType) and element.dimension is not None:
        size, scales = array.shape[element.dimension], len(element.scales)
        if size != scales:
            raise InputError(f"{name} has size {size} along axis {element.dimension}, but its type has {scales} scales")
    limits.require_memory(bytes_of(type.with_shape(array.shape)), name)
    try:
        with np.errstate(all="ignore"):
            converted = _converted_in_blocks(array, element).view()
    except _Changed as changed:
        index = index_of(changed.position, array.shape)
        place = f" at {list(index)}" if index else ""
        raise InputError(f"{name} holds {abbreviated(str(array[index]))}{place}, {_why_unfit(element)}") from None
    converted.flags.writeable = False
    return converted


def _is_as_stated(given: object, tensor: TensorType) -> TypeGuard[Array]:
    """Whether it has the very shape and dtype, all of whose values the element type holds."""
    element = tensor.element
    if type(given) is not np.ndarray or given.shape != tensor.shape or given.dtype != element.dtype or not given.size:
        return False
    if isinstance(element, QuantizedType):
        return element.bits >= 8 and (element.min, element.max) == (element.storage.min, element.storage.max)
    return element.bits >= 8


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
    is_python = isinstance(given, list | tuple | int)
    if is_python and array.dtype.kind in "fO" and storage.is_integer:
        array = _exact_integers(np.array(given, object), array, storage, name)
    if is_python and array.dtype == object and set(map(type, array.flat)) <= {int, float}:
        array = _exact_floats(array, storage, name)
    if not array.dtype.isnative:
        array = array.astype(array.dtype.newbyteorder("="))
    if array.dtype.type is np.void and not array.dtype.names and array.itemsize <= 2:
        return _from_bare_bytes(array, storage, name)
    if array.dtype not in TYPE_OF_DTYPE:
        raise InputError(f"{name} must hold {storage} numbers, but its dtype is {array.dtype}")
    return array


def _from_bare_bytes(array: Array, storage: ScalarType, name: str) -> Array:
    """NumPy saves ml_dtypes' types without their names. Only bf16 has two bytes; the parameter names the others."""
    if array.itemsize == 2:
        return array.view(SCALAR_TYPES["bf16"].dtype)
    if array.itemsize != 1 or storage.dtype.itemsize != 1 or storage.dtype.type.__module__ != "ml_dtypes":
        raise InputError(
            f"{name} must hold {storage} numbers, but holds bytes of an unnamed type, as NumPy saves f8 and i4; "
            "convert the array with astype before saving it"
        )
    if storage.bits < 8 and array.size and int(array.view(np.uint8).max()) >> storage.bits:
        raise InputError(f"{name} holds bytes with more bits than {storage} has, so it was saved from another type")
    return array.view(storage.dtype)


def _exact_floats(objects: Array, storage: ScalarType, name: str) -> Array:
    """NumPy has no dtype for a list with an integer of over 64 bits."""
    if not all(isinstance(n, float) or (abs(n) < 1 << 1023 and float(n) == n) for n in objects.flat):
        raise InputError(f"{name} holds an integer that {storage} cannot hold exactly")
    return objects.astype(np.float64)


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


def _converted_in_blocks(array: Array, element: ElementType) -> Array:
    storage = element.storage
    if array.dtype == storage.dtype and (
        (element.min, element.max) == (storage.min, storage.max) or _is_within(widen(array, storage), element)
    ):
        return array
    converted = np.empty(array.size, storage.dtype)
    elements = array.reshape(-1) if array.flags.c_contiguous else array.flat
    for start in range(0, array.size, _BLOCK):
        try:
            converted[start : start + _BLOCK] = _converted(elements[start : start + _BLOCK], element)
        except _Changed as changed:
            raise _Changed(start + changed.position) from None
    return converted.reshape(array.shape)


def _converted(array: Array, element: ElementType) -> Array:
    source, storage = TYPE_OF_DTYPE[array.dtype], element.storage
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
    elif not _is_within(values, element):
        numbers = values.astype(np.uint8) if source.kind == "boolean" else values
        _require(~lies_outside(numbers, element))
    return np.asarray(convert(array, source, storage))


def _is_within(integers: Array, element: ElementType) -> bool:
    return not integers.size or element.min <= int(integers.min()) <= int(integers.max()) <= element.max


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
