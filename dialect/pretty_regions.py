"""Adapters for the pretty forms that hold regions or declare symbols, and for ops out of scope."""

from collections.abc import Iterator
from dataclasses import replace

from lark import Token

from . import pretty_guests, pretty_producers  # noqa: F401  (their adapters register themselves)
from .attributes import DenseArray
from .errors import TextError
from .items import Cursor, Group, Item, use_of
from .op_names import twin_name
from .pretty import ADAPTERS, adapter, add_attributes, signature
from .program import Operation, Region, Value
from .types import I64, UNKNOWN, FunctionType, TensorType, scalar_tensor

_NO_VALUES = FunctionType((), ())


def _keyword_attributes(items: Cursor, op: Operation) -> None:
    if items.accept_word("attributes"):
        add_attributes(op, items.expect("dictionary").value)


@adapter("builtin.module")
def _module(items: Cursor, op: Operation) -> FunctionType:
    if (name := items.accept("SYMBOL")) is not None:
        op.attributes["sym_name"] = name.value
    _keyword_attributes(items, op)
    op.regions = [items.region([])]
    return _NO_VALUES


@adapter("func.func")
def _function(items: Cursor, op: Operation) -> FunctionType:
    for visibility in ("public", "private", "nested"):
        if items.accept_word(visibility):
            op.attributes["sym_visibility"] = visibility
            break
    op.attributes["sym_name"] = items.expect("SYMBOL").value
    inputs, outputs = items.listed("(", Cursor.parameter), []
    if items.accept("ARROW") is not None:
        is_listed = items.sees("(")
        outputs = items.listed("(", Cursor.parameter) if is_listed else [(Value("", t), {}) for t in items.types()]
    op.attributes["function_type"] = FunctionType(*(tuple([v.type for v, _ in side]) for side in (inputs, outputs)))
    for key, side in (("arg_attrs", inputs), ("res_attrs", outputs)):
        if any(attributes for _, attributes in side):
            op.attributes[key] = tuple(attributes for _, attributes in side)
    _keyword_attributes(items, op)
    if not items.at_end:
        op.regions = [items.region([value for value, _ in inputs if value.name])]
    return _NO_VALUES


@adapter("reduce")
def _reduce(items: Cursor, op: Operation) -> FunctionType:
    inputs: list[Value] = []
    init_values = []
    while not inputs or items.accept("COMMA") is not None:
        pair = items.inside("(")
        inputs.append(pair.value())
        pair.expect_word("init")
        pair.expect("COLON")
        init_values.append(pair.value())
        pair.finish()
    op.operands = inputs + init_values
    applied = items.accept("APPLIES")
    items.expect_word("across")
    items.expect_key("dimensions")
    op.attributes["dimensions"] = DenseArray(I64, items.integers())
    type = signature(items, op)
    if applied is not None:
        op.regions = [_applied_region(applied, type, op.location)]
        return type
    items.expect_word("reducer")
    pairs = []
    while items.sees("("):
        offset = items.offset
        pairs.append(items.listed("(", Cursor.argument))
        if len(pairs[-1]) != 2:
            raise TextError("a reducer takes its arguments in pairs, one pair for each input", offset)
    op.regions = [items.region([pair[side] for side in (0, 1) for pair in pairs])]
    return type


def _applied_region(applied: Item, type: FunctionType, location: str | None) -> Region:
    """The region that `applies stablehlo.add` stands for. As in MLIR, it has the input's element type."""
    name = applied.value.split()[-1]
    offset = (applied.start_pos or 0) + len(applied.value) - len(name)
    if len(type.inputs) != 2 or not isinstance(type.inputs[0], TensorType):
        raise TextError("'applies' takes one tensor and one init value; write a reducer for anything else", offset)
    scalar = scalar_tensor(type.inputs[0].element)
    # The offset keeps these names apart from the user's.
    lhs, rhs, result = (Value(f"%{role}.{offset}", scalar, offset) for role in ("lhs", "rhs", "result"))
    combine = Operation(
        twin_name(name, ADAPTERS), offset, len(name), [lhs, rhs], (scalar, scalar), [result], location=location
    )
    return Region([lhs, rhs], [combine, Operation("stablehlo.return", offset, len(name), [result], (scalar,))])


@adapter("while")
def _while(items: Cursor, op: Operation) -> FunctionType:
    def binding(inner: Cursor) -> tuple[Value, Value]:
        argument = inner.value()
        inner.expect("EQUAL")
        return argument, inner.value()

    bindings = items.listed("(", binding)
    op.operands = [operand for _, operand in bindings]
    types = items.types() if items.accept("COLON") is not None else ()
    _keyword_attributes(items, op)
    for keyword in ("cond", "do"):
        items.expect_word(keyword)
        arguments = [replace(argument, type=type) for (argument, _), type in zip(bindings, types, strict=False)]
        op.regions.append(items.region(arguments))
    return FunctionType(types, types)


def read_unknown_op(items: list[Item], op: Operation, result_count: int) -> FunctionType:
    """Take what any syntax shows: the values that it names, and its regions."""
    flat = list(_flattened(items))
    op.operands = [use_of(item) for item in flat if isinstance(item, Token) and item.type == "VALUE"]
    op.regions = [item.value for item in flat if item.type == "region"]
    if not op.regions and any(item.type == "EQUAL" for item in flat):
        op.regions = [Region([], [])]
    for region in op.regions:
        # Whether `%x : T` uses a value or declares one is the op's own secret, so its regions may see either.
        region.mentioned = [replace(value) for value in op.operands] + region.mentioned
    return FunctionType((UNKNOWN,) * len(op.operands), (UNKNOWN,) * result_count)


def _flattened(items: list[Item]) -> Iterator[Item]:
    for item in items:
        if isinstance(item, Group) and item.type in ("(", "["):
            yield from _flattened(item.value)
        else:
            yield item
