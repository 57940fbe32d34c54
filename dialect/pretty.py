"""Adapters from the pretty forms of ops to what their generic forms say.

An adapter takes its items from the cursor, fills in the op and returns its signature. The parser rejects leftovers.
"""

import re
from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from .attributes import Attribute, Dense, DenseArray, Elided, Enum, Number, Record, Symbol
from .errors import TextError
from .items import Cursor, tensor_constant
from .program import Operation
from .records import convolution_record, parse_record
from .types import I1, I32, I64, FunctionType, ScalarType, TensorType, TupleType, Type

Adapter: TypeAlias = Callable[[Cursor, Operation], FunctionType]
Reader: TypeAlias = Callable[[Cursor], Attribute]

ADAPTERS: dict[str, Adapter] = {}


def adapter(*names: str) -> Callable[[Adapter], Adapter]:
    """Register an adapter. A name with no dialect is StableHLO's."""

    def register(function: Adapter) -> Adapter:
        ADAPTERS.update({name if "." in name else f"stablehlo.{name}": function for name in names})
        return function

    return register


def add_attributes(op: Operation, attributes: dict[str, Attribute]) -> None:
    if repeated := op.attributes.keys() & attributes.keys():
        raise TextError(f"{op.name} gives the attribute {min(repeated)} twice", op.offset)
    op.attributes.update(attributes)


def signature(items: Cursor, op: Operation) -> FunctionType:
    """`{attributes} : (types) -> types`, the end of most ops."""
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    return items.function_type()


def short_signature(
    items: Cursor, op: Operation, expand: Callable[[Cursor], FunctionType] | None = None
) -> FunctionType:
    """A full signature, or a short one: by default, one type for every operand and the result."""
    add_attributes(op, items.dictionary())
    items.expect("COLON")
    if items.sees("("):
        return items.function_type()
    if expand:
        return expand(items)
    type = items.type()
    if items.accept("ARROW") is not None:
        return FunctionType((type,), items.result_types())
    return FunctionType((type,) * len(op.operands), (type,))


def read_i64(items: Cursor) -> Attribute:
    return Number(items.integer(), I64)


def _i64_array(items: Cursor) -> Attribute:
    return DenseArray(I64, items.integers())


def _precisions(items: Cursor) -> Attribute:
    return tuple(Enum("precision", word) for word in items.listed("[", Cursor.word))


def read_keywords(items: Cursor, op: Operation, keywords: dict[str, tuple[str, Reader]]) -> None:
    """Read `, keyword = value` for as long as it goes on."""
    needs_comma = bool(op.operands)
    while items.accept("COMMA") is not None if needs_comma else items.sees("WORD"):
        keyword = next((word for word in keywords if items.accept_word(word)), None)
        if keyword is None:
            raise items.fault(" or ".join(f"'{word}'" for word in keywords) or "a value")
        items.expect("EQUAL")
        name, read = keywords[keyword]
        add_attributes(op, {name: read(items)})
        needs_comma = True


def plain_form(names: str, **keywords: tuple[str, Reader]) -> None:
    @adapter(*names.split())
    def read(items: Cursor, op: Operation) -> FunctionType:
        op.operands = items.values()
        read_keywords(items, op, keywords)
        return short_signature(items, op)


plain_form(
    """abs add and atan2 bitcast_convert cbrt ceil clamp convert cosine count_leading_zeros divide dynamic_pad
    dynamic_reshape dynamic_update_slice exponential exponential_minus_one floor imag is_finite log log_plus_one
    logistic maximum minimum multiply negate not or partition_id popcnt power real real_dynamic_slice remainder
    replica_id reshape round_nearest_afz round_nearest_even rsqrt shift_left shift_right_arithmetic shift_right_logical
    sign sine sqrt subtract tan tanh uniform_dequantize uniform_quantize xor"""
)
plain_form("broadcast_in_dim", dims=("broadcast_dimensions", _i64_array))
plain_form(
    "dynamic_broadcast_in_dim",
    dims=("broadcast_dimensions", _i64_array),
    known_expanding_dims=("known_expanding_dimensions", _i64_array),
    known_nonexpanding_dims=("known_nonexpanding_dimensions", _i64_array),
)
plain_form("concatenate get_dimension_size", dim=("dimension", read_i64))
plain_form("iota dynamic_iota", dim=("iota_dimension", read_i64))
plain_form("dot", precision=("precision_config", _precisions))
plain_form("dynamic_slice", sizes=("slice_sizes", _i64_array))
plain_form("reverse", dims=("dimensions", _i64_array))
plain_form("transpose", dims=("permutation", _i64_array))
plain_form(
    "pad",
    low=("edge_padding_low", _i64_array),
    high=("edge_padding_high", _i64_array),
    interior=("interior_padding", _i64_array),
)


@adapter("constant")
def _constant(items: Cursor, op: Operation) -> FunctionType:
    if items.sees("("):
        items.inside("(").finish()
        return signature(items, op)
    add_attributes(op, items.dictionary())
    return FunctionType((), (tensor_value(items, op),))


def tensor_value(items: Cursor, op: Operation) -> Type:
    if items.sees("ALIAS"):
        offset, value = items.offset, items.expect("ALIAS").value()
        if not isinstance(value, Dense | Elided):
            raise TextError(f"{op.name} needs a tensor constant", offset)
        type: Type = value.type
    else:
        literal = items.expect("TENSOR_LITERAL")
        items.expect("COLON")
        type = items.type()
        value = tensor_constant(literal, type)
    add_attributes(op, {"value": value})
    return type


@adapter("compare")
def _compare(items: Cursor, op: Operation) -> FunctionType:
    op.attributes["comparison_direction"] = Enum("comparison_direction", items.word())
    items.expect("COMMA")
    op.operands = items.values()
    if items.accept("COMMA") is not None:
        op.attributes["compare_type"] = Enum("comparison_type", items.word())
    return signature(items, op)


@adapter("select")
def _select(items: Cursor, op: Operation) -> FunctionType:
    def expand(items: Cursor) -> FunctionType:
        pred = items.type()
        items.expect("COMMA")
        result = items.type()
        return FunctionType((pred, result, result), (result,))

    op.operands = items.values()
    return short_signature(items, op, expand)


@adapter("complex")
def _complex(items: Cursor, op: Operation) -> FunctionType:
    def expand(items: Cursor) -> FunctionType:
        result = part = items.type()
        if isinstance(result, TensorType) and isinstance(result.element, ScalarType):
            part = TensorType(result.shape, result.element.part)
        return FunctionType((part, part), (result,))

    op.operands = items.values()
    return short_signature(items, op, expand)


@adapter("tuple")
def _tuple(items: Cursor, op: Operation) -> FunctionType:
    def expand(items: Cursor) -> FunctionType:
        result = items.type()
        if not isinstance(result, TupleType):
            raise TextError(f"stablehlo.tuple gives a tuple, not {result}", items.offset)
        return FunctionType(result.elements, (result,))

    op.operands = items.values()
    return short_signature(items, op, expand)


@adapter("get_tuple_element")
def _get_tuple_element(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    index = items.inside("[")
    op.attributes["index"] = Number(index.integer(), I32)
    index.finish()
    return signature(items, op)


@adapter("optimization_barrier", "return", "func.return", "sdy.return")
def _pass_through(items: Cursor, op: Operation) -> FunctionType:
    add_attributes(op, items.dictionary())
    if items.sees("("):
        items.inside("(").finish()
    op.operands = items.values()
    types: tuple[Type, ...] = ()
    if op.operands:
        add_attributes(op, items.dictionary())
        items.expect("COLON")
        types = items.types()
    return FunctionType(types, () if op.name.endswith("return") else types)


@adapter("slice")
def _slice(items: Cursor, op: Operation) -> FunctionType:
    def bounds(items: Cursor) -> tuple[int, int, int]:
        start = items.integer()
        items.expect("COLON")
        return start, items.integer(), items.integer() if items.accept("COLON") is not None else 1

    op.operands = [items.value()]
    ranges = items.listed("[", bounds)
    for i, name in enumerate(("start_indices", "limit_indices", "strides")):
        op.attributes[name] = DenseArray(I64, tuple(bound[i] for bound in ranges))
    return signature(items, op)


@adapter("reduce_precision")
def _reduce_precision(items: Cursor, op: Operation) -> FunctionType:
    op.operands = [items.value()]
    items.expect("COMMA")
    items.expect_key("format")
    offset = items.offset
    bits = re.fullmatch(r"e([0-9]{1,9})m([0-9]{1,9})", items.word())
    if not bits:
        raise TextError("expected a format like e5m10", offset)
    op.attributes.update(exponent_bits=Number(int(bits[1]), I32), mantissa_bits=Number(int(bits[2]), I32))
    return short_signature(items, op)


@adapter("dot_general")
def _dot_general(items: Cursor, op: Operation) -> FunctionType:
    def algorithm(items: Cursor) -> Attribute:
        return parse_record("stablehlo.dot_algorithm", items.expect("ANGLED").value)

    op.operands = items.values()
    numbers = Record("stablehlo.dot", {})
    items.expect("COMMA")
    for role in ("batching", "contracting"):
        if role == "contracting":
            items.expect_word("contracting_dims")
        elif not items.accept_word("batching_dims"):
            continue
        items.expect("EQUAL")
        numbers.fields[f"lhs_{role}_dimensions"] = items.integers()
        items.expect_word("x")
        numbers.fields[f"rhs_{role}_dimensions"] = items.integers()
        if role == "batching":
            items.expect("COMMA")
    op.attributes["dot_dimension_numbers"] = numbers
    read_keywords(items, op, {"precision": ("precision_config", _precisions), "algorithm": ("algorithm", algorithm)})
    return signature(items, op)


@adapter("convolution")
def _convolution(items: Cursor, op: Operation) -> FunctionType:
    def layout() -> list[str]:
        return items.listed("[", lambda inner: str(inner.integer()) if inner.sees("NUMBER") else inner.word())

    op.operands = items.listed("(", Cursor.value)
    items.expect_key("dim_numbers")
    layouts = [layout()]
    items.expect_word("x")
    layouts.append(layout())
    items.expect("ARROW")
    op.attributes["dimension_numbers"] = convolution_record([*layouts, layout()])
    items.expect("COMMA")
    items.expect_key("window")
    for key, value in items.expect("dictionary").value.items():
        add_attributes(op, _window_attribute(key, value))
    return signature(items, op)


def _window_attribute(key: str, value: Attribute) -> dict[str, Attribute]:
    def integers(listed: Attribute) -> tuple[int, ...]:
        entries = [getattr(entry, "value", entry) for entry in listed] if isinstance(listed, tuple) else [None]
        if not all(isinstance(entry, int) for entry in entries):
            raise TextError(f"the window's {key} must be a list of integers")
        return tuple(entry for entry in entries if isinstance(entry, int))

    names = {"stride": "window_strides", "lhs_dilate": "lhs_dilation", "rhs_dilate": "rhs_dilation"}
    if key in names:
        return {names[key]: DenseArray(I64, integers(value))}
    if key == "reverse":
        return {"window_reversal": DenseArray(I1, tuple(map(bool, integers(value))))}
    if key != "pad":
        raise TextError(f"a window has stride, pad, lhs_dilate, rhs_dilate and reverse, but no {key}")
    pairs = list(map(integers, value)) if isinstance(value, tuple) else [()]
    if any(len(pair) != 2 for pair in pairs):
        raise TextError("the window's pad must be a list of [low, high] pairs")
    return {"padding": Dense(TensorType((len(pairs), 2), I64), np.array(pairs, np.int64).reshape(-1, 2))}


@adapter("func.call", "custom_call")
def _call(items: Cursor, op: Operation) -> FunctionType:
    name = items.expect("SYMBOL").value
    op.attributes.update({"callee": Symbol(name)} if op.name == "func.call" else {"call_target_name": name})
    op.operands = items.listed("(", Cursor.value)
    return signature(items, op)


@adapter("composite")
def _composite(items: Cursor, op: Operation) -> FunctionType:
    op.attributes["name"] = items.expect("STRING").value
    op.operands = items.values()
    if items.sees("("):
        op.regions = items.listed("(", lambda inner: inner.region([]))
    return signature(items, op)
