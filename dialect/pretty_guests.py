"""Adapters for the pretty forms of the dialects that appear beside StableHLO: chlo and the interpreter's probes."""

from . import pretty_others  # noqa: F401  (its adapters register themselves)
from .attributes import DenseArray
from .items import Cursor
from .literals import parse_number
from .pretty import (
    Reader,
    adapter,
    add_attributes,
    plain_form,
    read_i64,
    read_keywords,
    short_signature,
    signature,
)
from .program import Operation
from .types import I32, UI32, FunctionType

plain_form(
    """chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.bessel_i1e chlo.conj chlo.cosh chlo.digamma
    chlo.erf chlo.erf_inv chlo.erfc chlo.is_inf chlo.is_neg_inf chlo.is_pos_inf chlo.lgamma chlo.sinh chlo.square
    chlo.tan mhlo.mulhi"""
)
_BROADCASTING = """add and atan2 compare complex divide maximum minimum multiply next_after or polygamma power remainder
    select shift_left shift_right_arithmetic shift_right_logical subtract xor zeta"""
plain_form(" ".join(f"chlo.broadcast_{name}" for name in _BROADCASTING.split()))


@adapter("chlo.scan")
def _scan(items: Cursor, op: Operation) -> FunctionType:
    inputs = items.listed("(", Cursor.value)
    items.expect_word("inits")
    inits = items.listed("(", Cursor.value)
    items.expect_key("dimension")
    op.operands, op.attributes["dimension"] = inputs + inits, read_i64(items)
    if items.accept_word("attributes"):
        add_attributes(op, items.dictionary())
    op.regions = [items.region([])]
    type = signature(items, op)
    op.attributes["operandSegmentSizes"] = DenseArray(I32, (len(inputs), len(inits)))
    op.attributes["resultSegmentSizes"] = DenseArray(I32, (len(type.outputs) - len(inits), len(inits)))
    return type


@adapter("chlo.mulhi", "chlo.next_after", "chlo.polygamma", "chlo.zeta")
def _binary(items: Cursor, op: Operation) -> FunctionType:
    op.operands = items.values()
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    inputs = items.types()
    items.expect("ARROW")
    return FunctionType(inputs, items.result_types())


@adapter("chlo.top_k")
def _top_k(items: Cursor, op: Operation) -> FunctionType:
    inner = items.inside("(")
    op.operands = [inner.value()]
    read_keywords(inner, op, {"k": ("k", read_i64)})
    inner.finish()
    return short_signature(items, op)


_PROBE_KEYWORDS: dict[str, tuple[str, Reader]] = {
    "probe_id": ("probe_id", lambda items: str(items.expect("STRING").value)),
    "iter": ("iteration", lambda items: parse_number(items.expect("NUMBER").value, UI32)),
}


@adapter("interpreter.probe", "interpreter.print", "check.expect_serialized_eq")
def _probe(items: Cursor, op: Operation) -> FunctionType:
    op.operands = items.values()
    read_keywords(items, op, _PROBE_KEYWORDS)
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    type = items.type()
    return FunctionType((type,), (type,) if op.name == "interpreter.probe" else ())
