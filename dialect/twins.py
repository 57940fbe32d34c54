"""Ops of other dialects that are read as StableHLO's, and ops that stand on types which the standard lacks."""

from .attributes import Attribute, Dense, Elided, Enum, Number, Opaque, Record
from .program import TERMINATORS, Operation
from .records import parse_dialect_attribute
from .spellings import ARRAYS, as_array
from .types import TOKEN, OpaqueType, TensorType

# Older MHLO has strings and dictionaries for these.
_ENUMS = {
    "comparison_direction": "comparison_direction",
    "compare_type": "comparison_type",
    "precision_config": "precision",
    "fft_type": "fft_type",
    "transpose_a": "transpose",
}
_DOTTED_ENUMS = ("rng_algorithm", "rng_distribution")  # as in `#mhlo.rng_algorithm<PHILOX>`
_RECORDS = {
    "scatter_dimension_numbers": "stablehlo.scatter",
    "dot_dimension_numbers": "stablehlo.dot",
    "channel_handle": "stablehlo.channel_handle",
}


def become_twin(op: Operation, twin: str) -> None:
    """It stays what it is where it does what its twin cannot, as with a scalar or an unranked tensor."""
    types = op.operand_types + op.result_types
    if op.name == "mhlo.all_to_all" and "split_dimension" not in op.attributes:  # it exchanges whole operands
        return
    if op.name.startswith("mhlo."):
        if twin in TERMINATORS or not any(isinstance(type, OpaqueType) and type != TOKEN for type in types):
            op.attributes = {key: _translated(twin, key, value) for key, value in op.attributes.items()}
            op.name = twin
    elif all(isinstance(type, TensorType) for type in types):
        has_value = twin != "stablehlo.constant" or isinstance(op.attributes.get("value"), Dense | Elided)
        op.name = twin if has_value else op.name


def is_beyond_the_standard(op: Operation) -> bool:
    """Whether it has a type that its dialect allows, and for which the standard has no rules."""
    others = [type for type in op.operand_types + op.result_types if isinstance(type, OpaqueType) and type != TOKEN]
    if op.name in TERMINATORS or not others:
        return False
    if op.name.startswith("stablehlo."):
        return any(type.is_unchecked for type in others)
    if op.name.startswith("chlo."):  # it has unranked tensors, but only StableHLO's elements
        return not any(type.lack for type in others)
    return op.name.startswith(("check.", "sdy."))


def _translated(name: str, key: str, value: Attribute) -> Attribute:
    if "." in key:
        return value
    if key in ARRAYS:
        return as_array(value, ARRAYS[key])
    record = _RECORDS.get(key) or (key == "dimension_numbers" and name.endswith("gather") and "stablehlo.gather")
    match value:
        case Opaque(text) if text.startswith(f"#mhlo.{key}<") and key in _DOTTED_ENUMS:
            return Enum(key, text[:-1].partition("<")[2].strip())
        case Opaque(text) if text.startswith("#mhlo") and text.endswith(">") and key != "custom_call_schedule":
            return parse_dialect_attribute(text.replace("#mhlo", "#stablehlo"))
        case str() if key in _ENUMS:
            return Enum(_ENUMS[key], value)
        case tuple():
            return tuple([_translated(name, key, entry) for entry in value])
        case dict() if record:
            return _record(record, value)
    return value


def _record(name: str, entries: dict[str, Attribute]) -> Attribute:
    record = Record(name, {})
    for key, entry in entries.items():
        if isinstance(entry, Number) and isinstance(entry.value, int):
            record.fields[key] = entry.value
        elif (listed := getattr(as_array(entry, ARRAYS["dimensions"]), "values", None)) is not None:
            record.fields[key] = listed
        else:
            return entries
    return record
