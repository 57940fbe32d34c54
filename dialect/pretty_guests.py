"""Adapters for the pretty forms of the dialects that appear beside StableHLO: chlo, Shardy's hints and check."""

from . import pretty_others  # noqa: F401  (its adapters register themselves)
from .attributes import Attribute, DenseArray, Opaque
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
    tensor_value,
)
from .program import Operation
from .types import F64, I32, UI32, FunctionType

plain_form(
    """chlo.acos chlo.acosh chlo.asin chlo.asinh chlo.atan chlo.atanh chlo.bessel_i1e chlo.conj chlo.cosh chlo.digamma
    chlo.erf chlo.erf_inv chlo.erfc chlo.is_inf chlo.is_neg_inf chlo.is_pos_inf chlo.lgamma chlo.sinh chlo.square
    chlo.tan"""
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


@adapter("sdy.sharding_constraint", "sdy.reshard")
def _sharding_constraint(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    op.attributes["sharding"] = Opaque(f"#sdy.sharding<{items.expect('ANGLED').value}>")
    return short_signature(items, op)


@adapter("sdy.sharding_group")
def _sharding_group(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    items.expect_key("group_id")
    add_attributes(op, {"group_id": read_i64(items), **items.dictionary()})
    items.expect("COLON")
    return FunctionType((items.type(),), ())


def _f64(items: Cursor) -> Attribute:
    return parse_number(items.expect("NUMBER").value, F64)


_CHECK_KEYWORDS: dict[str, tuple[str, Reader]] = {
    "tolerance": ("tolerance", _f64),
    "min_ulp_difference": ("min_ulp_difference", read_i64),
    "max_ulp_difference": ("max_ulp_difference", read_i64),
}


@adapter("check.expect_eq", "check.expect_almost_eq", "check.expect_close")
def _check(items: Cursor, op: Operation) -> FunctionType:
    op.operands = items.values()
    read_keywords(items, op, _CHECK_KEYWORDS)
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    types = items.types()
    read_keywords(items, op, _CHECK_KEYWORDS)
    add_attributes(op, items.dictionary())
    return FunctionType(types * len(op.operands) if len(types) == 1 else types, ())


@adapter("check.expect_eq_const", "check.expect_almost_eq_const")
def _check_constant(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    items.expect("COMMA")
    type = tensor_value(items, op)
    read_keywords(items, op, _CHECK_KEYWORDS)
    add_attributes(op, items.dictionary())
    return FunctionType((type,), ())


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
