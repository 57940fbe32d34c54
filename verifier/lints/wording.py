"""The phrases that warnings about an accumulator share."""

from dataclasses import replace

from ...analysis.bounds.intervals import HUGE, Interval
from ...analysis.folds import Count
from ...dialect.diagnostics import counted
from ...dialect.types import F32, F64, SCALAR_TYPES, ElementType, QuantizedType

_WIDTHS = (2, 4, 8, 16, 32, 64)


def terms_text(count: Count) -> str:
    return f"an unknown number of terms (taken as {count.terms})" if count.is_assumed else counted(count.terms, "term")


def many(count: Count, noun: str) -> str:
    return f"a {noun} of {terms_text(count)}"


def safe_text(count: int) -> str:
    if count == 0:
        return "not even 1 term is safe"
    return f"at most {counted(count, 'term')} {'is' if count == 1 else 'are'} safe"


def beyond_text(needed: Interval, type: ElementType, limits: Interval, holder: str | None = None) -> str:
    bits = "" if type.kind == "float" else f", which needs {_bits_text(needed, type)}"
    outcome = "saturates" if type.kind == "quantized" else "overflows" if type.kind == "float" else "wraps"
    return f"{bits}, but {holder or type} holds {limits} and then {outcome}"


def narrowest_text(type: ElementType | None) -> str:
    return f"the narrowest safe type is {type}" if type else "no type is safe"


def wider_types(type: ElementType, needed: Interval) -> list[ElementType]:
    """Of the type's own kind. It stays signed, and stays unsigned unless a value is negative."""
    if type.kind == "float":
        return [F32, F64]
    prefix = "i" if _is_signed(needed, type) else "ui"
    storages = [SCALAR_TYPES[f"{prefix}{bits}"] for bits in _WIDTHS if bits >= type.bits]
    if isinstance(type, QuantizedType):  # MLIR stores these in 32 bits at most
        return [replace(type, storage=s, min=s.min, max=s.max) for s in storages if s.bits <= 32]
    return list(storages)


def _is_signed(stored: Interval, type: ElementType) -> bool:
    return type.storage.kind == "signed" or stored.low < 0


def _bits_text(stored: Interval, type: ElementType) -> str:
    if stored.magnitude >= HUGE // 2:
        return "over 64 bits"
    return counted(int(max(stored.high, -stored.low - 1, 0)).bit_length() + _is_signed(stored, type), "bit")
