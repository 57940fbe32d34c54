"""The one spelling of an op's attributes that MLIR takes, where the standard and older text have several."""

import numpy as np

from .attributes import UNIT, Attribute, Dense, DenseArray, Number, Record
from .program import Operation
from .types import I1, I32, I64, SCALAR_TYPES, QuantizedType, ScalarType, TensorType

UNIT_FLAGS = frozenset(["use_global_device_ids", "has_dynamic_root"])
FLAGS = UNIT_FLAGS | {"indices_are_sorted", "unique_indices", "is_stable"}

_INTEGER_LISTS = """base_dilations broadcast_dimensions broadcast_sizes dimensions edge_padding_high edge_padding_low
    fft_length interior_padding known_expanding_dimensions known_nonexpanding_dimensions lhs_dilation limit_indices
    permutation rhs_dilation slice_sizes start_indices strides window_dilations window_dimensions window_strides"""
ARRAYS = dict.fromkeys(_INTEGER_LISTS.split(), I64) | {"window_reversal": I1}

_I32_KEYS = ("index", "exponent_bits", "mantissa_bits", "version", "api_version")
_LONGEST_LIST = 1 << 12  # a splat can declare any size


def mlir_attributes(op: Operation) -> dict[str, Attribute]:
    """An attribute that needs no change stays the same object."""
    if not op.name.startswith(("stablehlo.", "chlo.")):
        return op.attributes
    spelt = {key: _respelt(op, key, value) for key, value in op.attributes.items()}
    return {key: value for key, value in spelt.items() if value is not False or key not in UNIT_FLAGS}


def _respelt(op: Operation, key: str, value: Attribute) -> Attribute:
    if key in ARRAYS:
        return as_array(value, ARRAYS[key])
    match value:
        case True if key in UNIT_FLAGS:
            return UNIT
        case Number(int(number), None) if key in _I32_KEYS:
            return Number(number, I32)
        case Record("stablehlo.channel_handle" as name, fields) if not {"handle", "type"} <= fields.keys():
            return Record(name, {"handle": 0, "type": 0} | fields)
        case Dense() if op.name == "stablehlo.constant" and key == "value" and len(op.results) == 1:
            type = op.results[0].type
            if isinstance(type, TensorType) and isinstance(type.element, QuantizedType):
                return _in_storage_type(value, type.element)
    return value


def as_array(value: Attribute, element: ScalarType) -> Attribute:
    """`array<...>` for `[...]` and for the older `dense<...>`. What is no such list is left as it is."""
    if isinstance(value, tuple):
        entries = [entry.value if isinstance(entry, Number) else entry for entry in value]
        whole = tuple(entry for entry in entries if isinstance(entry, int))
        if len(whole) == len(entries) and all(I64.min <= entry <= I64.max for entry in whole):
            return DenseArray(element, tuple(map(bool if element is I1 else int, whole)))
    if not isinstance(value, Dense) or value.type.element is not element or value.type.rank != 1:
        return value
    return DenseArray(element, tuple(value.array.tolist())) if (value.type.size or 0) <= _LONGEST_LIST else value


def _in_storage_type(value: Dense, element: QuantizedType) -> Dense:
    """MLIR holds the stored integers in a plain type with no sign."""
    written, signless = value.type.element, SCALAR_TYPES[f"i{element.bits}"]
    if written is signless or not written.storage.is_integer or written.bits != element.bits:
        return value
    return Dense(TensorType(value.type.shape, signless), np.asarray(value.data).view(signless.dtype))
