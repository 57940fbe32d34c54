"""Tensors as text and as JSON."""

import math
from typing import Any

import numpy as np

from ..dialect.types import Array, QuantizedType, ScalarType, TensorType
from ..spec.conversion import widen
from ..spec.quantization import dequantize

_MOST_SHOWN = 200
_MOST_ABBREVIATED = 256
_MOST_EMPTY_LISTS = 1 << 16


def tensor_text(name: str, values: Array, type: TensorType) -> str:
    """A quantized tensor is shown as stored and as real values, and a large one is abbreviated."""
    type, element = type.with_shape(values.shape), type.element
    rows = {"": _array_text(values, element.storage, 2)}
    if isinstance(element, QuantizedType):
        rows = {"stored: ": _array_text(values, element.storage, 10)}
        rows["real:   "] = _array_text(_real(values, element), element.expressed, 10)
    return "\n".join([f"{name}: {type}", *(f"  {lead}{text}" for lead, text in rows.items())])


def tensor_json(name: str, values: Array, type: TensorType) -> dict[str, Any]:
    element = type.element
    entry = {"name": name, "type": str(type.with_shape(values.shape)), "shape": list(values.shape)}
    entry["values"] = _json_values(values, element.storage)
    if isinstance(element, QuantizedType):
        entry["real"] = _json_values(_real(values, element), element.expressed)
    return entry


def _real(values: Array, element: QuantizedType) -> Array:
    with np.errstate(all="ignore"):
        return np.asarray(dequantize(values, element))


def _array_text(values: Array, type: ScalarType, indent: int) -> str:
    # `str` gives the shortest digits that read back as the same value; NumPy's default would round to 8 places.
    formatter: Any = {"float_kind": str, "complex_kind": str, "bool": lambda value: str(value).lower()}
    shown = widen(values, type)
    edge = next((edge for edge in (3, 2, 1) if _count_shown(shown, edge) <= _MOST_ABBREVIATED), None)
    if edge is None:  # many short axes
        shown, edge = shown.reshape(-1), 3
    layout: Any = {"separator": ", ", "prefix": " " * indent, "threshold": _MOST_SHOWN, "edgeitems": edge}
    return np.array2string(shown, 120, formatter=formatter, **layout)


def _count_shown(values: Array, edge: int) -> int:
    return math.prod(min(size, 2 * edge) for size in values.shape)


def _json_values(values: Array, type: ScalarType) -> Any:
    """JSON has no NaN, infinity or complex number: they become "nan", "inf", "-inf" and [real, imaginary]."""
    if values.size == 0 and math.prod(values.shape[: values.shape.index(0)]) > _MOST_EMPTY_LISTS:
        return []  # no limit bounds the rows of a tensor that takes no memory
    values = widen(values, type)
    if type.kind == "complex":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return values.tolist()
    spelt = [number if math.isfinite(number) else str(number) for number in values.ravel().tolist()]
    return np.array(spelt, object).reshape(values.shape).tolist()
