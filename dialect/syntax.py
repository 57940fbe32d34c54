"""Build ops from terminals, with lark's LALR parser and an inline transformer."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import lark
from lark import Token

from .attributes import UNIT, Attribute, Opaque, Symbol
from .diagnostics import Edit, abbreviated, counted
from .errors import TextError
from .items import Cursor, Dictionary, Group, Item, as_region, tensor_constant, use_of
from .lexer import Lexer, Terminal
from .literals import parse_number
from .op_names import twin_name
from .op_remarks import attribute_remarks, pretty_remarks
from .pretty import ADAPTERS, add_attributes
from .pretty_regions import read_unknown_op
from .printer import attribute_text
from .program import TERMINATORS, Operation, Region, Value
from .remarks import Remark, number_remarks
from .spellings import FLAGS
from .subgrammars import grammar_text
from .twins import become_twin, is_beyond_the_standard
from .type_parser import function_as_type
from .types import F64, I64, FunctionType, OpaqueType, Type

_RESULT = re.compile(r"(%[\w$.\-]+)(?:\s*:\s*([0-9]+))?|//[^\n]*")
_WORDS = {"true": True, "false": False, "unit": UNIT}
_MOST_UNTYPED_RESULTS = 256  # of an op in an unknown syntax, beyond those whose types its text may list
_EXPECTED = {
    "RPAR": "')'",
    "RSQB": "']'",
    "RBRACE": "'}'",
    "MORETHAN": "'>'",
    "COMMA": "','",
    "COLON": "':'",
    "EQUAL": "'='",
    "ARROW": "'->'",
    "LPAR": "'('",
    "LBRACE": "'{'",
    "VALUE": "a value",
    "TYPE": "a type",
    "QUOTED_OP": "an op",
    "TENSOR_LITERAL": "an attribute",
    "WORD": "a name",
    "REGION_START": "a region",
}


def parse_operations(lexer: Lexer, tokens: Iterator[Terminal]) -> list[Operation]:
    try:
        parsed: Any = _parser().parse(tokens)
    except lark.UnexpectedToken as error:
        raise _unexpected(error, lexer) from None
    return [operation for operation in parsed if operation]


def _unexpected(error: lark.UnexpectedToken, lexer: Lexer) -> TextError:
    token = error.token
    if token.type == "$END" and lexer.open_brackets:
        offset = lexer.open_brackets[-1]
        return TextError(f"the text ends before this '{lexer.text[offset]}' is closed", offset, is_cut=True)
    found = "end of the text" if token.type == "$END" else f"'{abbreviated(str(token))}'"
    expected = [name for terminal, name in _EXPECTED.items() if terminal in error.expected]
    hint = f"; expected {' or '.join(expected)}" if 0 < len(expected) <= 4 else ""
    return TextError(f"unexpected {found}{hint}", lexer.last_offset, is_cut=token.type == "$END")


class _Terminals(lark.lexer.Lexer):
    """Lets lark draw the tokens that it is given in place of the text."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, tokens: Iterator[Token]) -> Iterator[Token]:  # type: ignore[override]
        return tokens


@cache
def _parser() -> lark.Lark:
    return lark.Lark(grammar_text("grammar"), parser="lalr", lexer=_Terminals, transformer=_Builder())


def _result_groups(results: Token | None) -> list[tuple[str, int | None, int]]:
    """The name, count and offset of each group in `%a, %b:2 =`."""
    if results is None:
        return []
    start = results.start_pos or 0
    if "," not in results and ":" not in results and "/" not in results:  # as nearly every op has it
        return [(results[:-1].rstrip(), None, start)]
    groups = [(m[1], int(m[2][:20]) if m[2] else None, start + m.start()) for m in _RESULT.finditer(results) if m[1]]
    for name, count, offset in groups:
        if count == 0:
            raise TextError(f"{name} cannot name 0 results", offset)
    return groups


def _apply_signature(op: Operation, groups: list[tuple[str, int | None, int]], type: FunctionType) -> Operation:
    if len(type.inputs) != len(op.operands):
        operands, types = counted(len(op.operands), "operand"), counted(len(type.inputs), "operand type")
        raise TextError(f"{op.name} has {operands} but {types}", op.offset)
    op.operand_types = type.inputs
    if len(groups) == len(type.outputs) == 1 and groups[0][1] is None:
        op.results = [Value(groups[0][0], type.outputs[0], groups[0][2])]
        return op
    named = sum(count or 1 for _, count, _ in groups)
    if groups and named != len(type.outputs):
        types = counted(len(type.outputs), "result type")
        raise TextError(f"{op.name} has {types}, but the text names {counted(named, 'result')}", groups[0][2])
    names = [
        (name if count is None else f"{name}#{i}", offset) for name, count, offset in groups for i in range(count or 1)
    ]
    names = names or [(f"%unnamed.{op.offset}#{i}", op.offset) for i in range(len(type.outputs))]
    op.results = [Value(name, result, offset) for (name, offset), result in zip(names, type.outputs, strict=True)]
    return op


def _finished(op: Operation, twin: str, dictionaries: list[Dictionary], lexer: Lexer) -> Operation:
    if op.name.startswith("stablehlo."):
        if dictionaries:
            lexer.remarks += attribute_remarks(op, dictionaries, lexer.text)
        for region in op.regions:
            if region.second_block is not None:
                raise _one_block(region.second_block)
    elif twin != op.name:
        become_twin(op, twin)
    if lexer.has_other_types and is_beyond_the_standard(op):
        op.is_opaque = True
    return op


def _unknown_op(
    name: Terminal, groups: list[tuple[str, int | None, int]], items: list[Item], op: Operation
) -> Operation:
    op = Operation(name.value, op.offset, op.length, location=op.location, is_opaque=True)
    named = sum(count or 1 for _, count, _ in groups)
    if named > _MOST_UNTYPED_RESULTS + name.lexer.position - op.offset:
        raise TextError(f"the text names {named} results of {op.name}, but gives them no types", op.offset)
    return _apply_signature(op, groups, read_unknown_op(items, op, named))


def _one_block(offset: int) -> TextError:
    return TextError("unexpected label; a region of StableHLO has one block", offset)


def _type_of(child: Token | FunctionType) -> Type:
    return function_as_type(child) if isinstance(child, FunctionType) else child.value


class _Label(NamedTuple):
    offset: int
    arguments: list[Value]


class _Builder(lark.Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def start(self, children: list[Any]) -> list[Any]:
        return children

    values = successors = regions = start

    def alias(self, children: list[Any]) -> None:
        define, attribute = children
        define.value(attribute)

    def results(self, children: list[Any]) -> Any:
        return children[0] if children else None

    properties = trailing = results

    def generic(self, children: list[Any]) -> Operation:
        results, name, operands, successors, properties, regions, trailing, type, location = children
        op = Operation(name.value, name.start_pos, len(name), list(map(use_of, operands)), is_opaque=bool(successors))
        dictionaries = [dictionary for dictionary in (properties, trailing) if dictionary]
        for dictionary in dictionaries:
            add_attributes(op, dictionary.value)
        for group in regions:
            if (region := as_region(group)) is None:
                raise TextError("expected a region, found attributes", group.start_pos)
            op.regions.append(region)
        op.location = None if location is None else location.value.text
        _apply_signature(op, _result_groups(results), type)
        return _finished(op, twin_name(op.name, ADAPTERS), dictionaries, name.lexer)

    def pretty(self, children: list[Any]) -> Operation:
        results, name, items = children
        written, groups = name.value, _result_groups(results)
        twin = twin_name(written, ADAPTERS)
        op = Operation(written if written in ADAPTERS else twin, name.start_pos, len(name))
        if items and items[-1].type == "LOCATION":
            op.location = items.pop().value.text
        if op.name not in ADAPTERS:
            return _unknown_op(name, groups, items, op)
        cursor = Cursor(items, written, op.offset)
        try:
            type = ADAPTERS[op.name](cursor, op)
            cursor.finish()
        except TextError as error:
            # Another dialect may give its twin more syntax than StableHLO does, and IREE's checks may name a device.
            if error.label == "syntax" and (
                twin != written or (written.startswith("check.") and cursor.sees("ANGLED"))
            ):
                return _unknown_op(name, groups, items, op)
            raise error.at(op.offset) from None
        op.name = written
        _apply_signature(op, groups, type)
        if twin == written:
            name.lexer.remarks += pretty_remarks(op, items)
        dictionaries = [item for item in items if item.type == "dictionary"] if op.attributes else []
        return _finished(op, twin, dictionaries, name.lexer)

    def items(self, children: list[Any]) -> list[Any]:
        """Written as a recursion, since lark's own repetition makes a tree for each item."""
        if not children:
            return []
        earlier: list[Any] = children[0]
        earlier.append(children[1])
        return earlier

    def group(self, children: list[Any]) -> Group:
        return Group(str(children[0]), children[1], children[0].start_pos)

    def region(self, children: list[Any]) -> Group:
        brace, *rest = children
        region = Region(rest.pop(0).arguments if rest and isinstance(rest[0], _Label) else [], [])
        for child in rest:
            if not isinstance(child, _Label):
                region.operations.append(child)
                continue
            last = region.operations[-1].name if region.operations else "stablehlo."
            if last.startswith("stablehlo.") and last not in TERMINATORS:  # only a branch leads to another block
                raise _one_block(child.offset)
            region.mentioned += child.arguments
            region.second_block = region.second_block or child.offset
        return Group("region", region, brace.start_pos)

    def label(self, children: list[Any]) -> _Label:
        return _Label(children[0].start_pos, children[1:])

    braces = results

    def argument(self, children: list[Any]) -> Value:
        name, type, location = children
        return Value(str(name), _type_of(type), name.start_pos, location=location and location.value.text)

    def function_type(self, children: list[Any]) -> FunctionType:
        if len(children) == 1:
            signature: FunctionType = children[0].value
            return signature
        inputs, outputs = children
        return FunctionType(inputs, (outputs.value,) if isinstance(outputs, Token) else outputs)

    def types(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(map(_type_of, children))

    def dictionary(self, children: list[Any]) -> Group:
        attributes: dict[str, Attribute] = {}
        for key, name, value in children[1:-1:2]:
            if name in attributes:
                raise TextError(f"the attribute {name} is given twice", key.start_pos)
            attributes[name] = value
        if attributes and len(children) % 2 == 0:
            comma = children[-2]
            edit = Edit(comma.start_pos, comma.start_pos + 1, "")
            comma.lexer.remarks.append(Remark("MLIR wants no comma after the last attribute", (edit,)))
        return Dictionary("dictionary", attributes, children[0].start_pos, children)

    def entry(self, children: list[Any]) -> tuple[Token, str, Attribute]:
        key, value = children
        name = key.value if key.type == "STRING" else str(key)
        if value is None or value is UNIT:
            value = True if name in FLAGS else UNIT
        return key, name, value

    def nested(self, children: list[Any]) -> Any:
        return children[0].value

    def number(self, children: list[Any]) -> Attribute:
        number, type = children[0], children[1] and children[1].value
        if isinstance(type, OpaqueType):
            return Opaque(f"{number} : {type}")
        try:
            parsed = parse_number(number.value, type)
        except TextError as error:
            if not number.lexer.is_in_our_op:
                return Opaque(f"{number} : {type}" if type else str(number))
            raise error.at(number.start_pos) from None
        if type is not I64 or not number.isdigit():
            is_float = not isinstance(parsed, bool) and isinstance(parsed.value, float)
            number.lexer.remarks += number_remarks(number, number.start_pos, F64 if is_float else I64)
        return parsed

    def typed(self, children: list[Any]) -> Attribute:
        return Opaque(f"{attribute_text(self.atom(children[:1]))} : {children[1].value}")

    def tensor(self, children: list[Any]) -> Attribute:
        return tensor_constant(children[0], children[1].value)

    def sequence(self, children: list[Any]) -> Attribute:
        return tuple(children)

    def atom(self, children: list[Any]) -> Any:
        (token,) = children
        match token.type:
            case "WORD":
                if token not in _WORDS:
                    message = f"MLIR has no attribute {abbreviated(token)}; a string needs its quotes"
                    token.lexer.remarks.append(Remark(message, (), (token.start_pos, len(token))))
                return _WORDS.get(token.value, Opaque(token.value))
            case "SYMBOL":
                return Symbol(token.value)
            case "ALIAS":
                return token.value()
        return token.value
