"""Adapters for the ops that producers leave among StableHLO's: constants, Shardy's ops, and the two check dialects."""

from .attributes import Attribute, Opaque
from .items import Cursor
from .literals import parse_number
from .pretty import Reader, adapter, add_attributes, read_i64, read_keywords, short_signature, signature, tensor_value
from .program import Operation
from .strings import quoted
from .types import F32, F64, I1, FunctionType, ScalarType


@adapter("arith.constant", "util.unfoldable_constant", "flow.tensor.constant", "flow.tensor.dynamic_constant")
def _constant(items: Cursor, op: Operation) -> FunctionType:
    add_attributes(op, items.dictionary())
    truth = next((word for word in ("true", "false") if items.accept_word(word)), None)
    if truth:
        add_attributes(op, {"value": truth == "true"})
        return FunctionType((), (I1,))
    if (number := items.accept("NUMBER")) is not None:
        items.expect("COLON")
        type = items.type()
        value = parse_number(number.value, type) if isinstance(type, ScalarType) else Opaque(f"{number} : {type}")
        add_attributes(op, {"value": value})
        return FunctionType((), (type,))
    type = tensor_value(items, op)
    add_attributes(op, items.dictionary())
    return FunctionType((), (type if items.accept("ARROW") is None else items.type(),))


@adapter("tensor.cast")
def _cast(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    source = items.type()
    items.expect_word("to")
    return FunctionType((source,), (items.type(),))


@adapter("sdy.mesh")
def _mesh(items: Cursor, op: Operation) -> FunctionType:
    op.attributes["sym_name"] = items.expect("SYMBOL").value
    items.expect("EQUAL")
    op.attributes["mesh"] = _shardy_attribute(items, "#sdy.mesh")
    add_attributes(op, items.dictionary())
    return FunctionType((), ())


def _shardy_attribute(items: Cursor, name: str) -> Attribute:
    """Its name may be left off."""
    if (whole := items.accept("ATTRIBUTE") or items.accept("ALIAS")) is None:
        return Opaque(f"{name}<{items.expect('ANGLED').value}>")
    attribute: Attribute = whole.value() if whole.type == "ALIAS" else whole.value
    return attribute


@adapter("sdy.manual_computation")
def _manual_computation(items: Cursor, op: Operation) -> FunctionType:
    op.operands = items.listed("(", Cursor.value)
    for key in ("in_shardings", "out_shardings"):
        items.expect_key(key)
        shardings = items.listed("[", lambda inner: f"<{inner.expect('ANGLED').value}>")
        op.attributes[key] = Opaque(f"#sdy.sharding_per_value<[{', '.join(shardings)}]>")
    items.expect_key("manual_axes")
    axes = ", ".join(map(quoted, items.expect("dictionary").value))
    op.attributes["manual_axes"] = Opaque(f"#sdy<manual_axes{{{axes}}}>")
    op.regions = [items.region(items.listed("(", Cursor.argument))]
    return signature(items, op)


@adapter("sdy.sharding_constraint", "sdy.reshard")
def _sharding_constraint(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    op.attributes["sharding"] = _shardy_attribute(items, "#sdy.sharding")
    return short_signature(items, op)


@adapter("sdy.sharding_group")
def _sharding_group(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    items.expect_key("group_id")
    add_attributes(op, {"group_id": read_i64(items), **items.dictionary()})
    items.expect("COLON")
    return FunctionType((items.type(),), ())


_CHECK_KEYWORDS: dict[str, tuple[str, Reader]] = {
    "tolerance": ("tolerance", lambda items: parse_number(items.expect("NUMBER").value, F64)),
    "min_ulp_difference": ("min_ulp_difference", read_i64),
    "max_ulp_difference": ("max_ulp_difference", read_i64),
}


@adapter("check.expect_eq", "check.expect_almost_eq", "check.expect_close")
def _check(items: Cursor, op: Operation) -> FunctionType:
    if items.sees("(") or items.sees("ANGLED"):
        return _iree_check(items, op)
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
    if items.sees("(") or items.sees("ANGLED"):
        return _iree_check(items, op)
    op.operands = [items.value()]
    items.expect("COMMA")
    type = tensor_value(items, op)
    read_keywords(items, op, _CHECK_KEYWORDS)
    add_attributes(op, items.dictionary())
    return FunctionType((type,), ())


@adapter("check.expect_all_true")
def _iree_check(items: Cursor, op: Operation) -> FunctionType:
    """IREE puts all but the type in parentheses."""
    inner = items.inside("(")
    op.operands = inner.values()
    if op.name.endswith("_const"):
        inner.expect("COMMA")
        tensor_value(inner, op)
    for key in ("atol", "rtol"):
        if inner.sees("COMMA") and inner.sees("WORD", 1) and inner.items[inner.index + 1].value == key:
            inner.index += 2
            add_attributes(op, {key: parse_number(inner.expect("NUMBER").value, F32)})
    inner.finish()
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    return FunctionType((items.type(),) * len(op.operands), ())
