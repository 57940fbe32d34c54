"""Tensors as text and as JSON."""

import math
from typing import Any

import numpy as np

from ..dialect.types import Array, QuantizedType, ScalarType, TensorType
from ..spec.conversion import widen
from ..spec.quantization import dequantize

_MOST_SHOWN = 200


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
    return np.array2string(shown, 120, separator=", ", prefix=" " * indent, formatter=formatter, threshold=_MOST_SHOWN)


def _json_values(values: Array, type: ScalarType) -> Any:
    """JSON has no NaN, infinity or complex number: they become "nan", "inf", "-inf" and [real, imaginary]."""
    values = widen(values, type)
    if type.kind == "complex":
        values = np.stack([values.real, values.imag], axis=-1)
    if values.dtype.kind != "f" or np.isfinite(values).all():
        return values.tolist()
    spelt = [number if math.isfinite(number) else str(number) for number in values.ravel().tolist()]
    return np.array(spelt, object).reshape(values.shape).tolist()
