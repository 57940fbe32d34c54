"""Parse text into programs, with lark's LALR parser and an inline transformer."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import lark
from lark import Token

from .assembly import assemble
from .attributes import UNIT, Attribute, Dense, Elided, Opaque, Symbol
from .diagnostics import Diagnostic, abbreviated, counted
from .errors import TextError
from .foreign import foreign_format
from .garbage import no_garbage_collection
from .items import Cursor, Group, Item, tensor_constant, use_of
from .lexer import Lexer
from .limits import DEFAULT_LIMITS, TOO_DEEP, Limits
from .literals import parse_number
from .pretty import ADAPTERS, add_attributes
from .pretty_regions import read_unknown_op
from .program import Operation, Program, Region, Value
from .source import Source
from .spellings import FLAGS
from .types import FunctionType

_SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}
_RESULT = re.compile(r"(%[\w$.\-]+)(?:\s*:\s*([0-9]+))?")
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


@no_garbage_collection()
def parse_source(source: Source, limits: Limits = DEFAULT_LIMITS) -> tuple[list[Program], list[Diagnostic]]:
    """The programs that parse, and one diagnostic for each that does not."""
    if refusal := foreign_format(source.text):
        return [], [source.diagnose(0, 1, "foreign-format", refusal)]
    programs: list[Program] = []
    diagnostics = []
    for start, end in source.sections():
        lexer = Lexer(source.text, start, end, limits)
        try:
            programs += _parse(lexer, source)
        except TextError as error:
            offset = lexer.last_offset if error.offset is None else error.offset
            diagnostics.append(source.diagnose(offset, 1, error.label, error.message))
    return programs, diagnostics


def _parse(lexer: Lexer, source: Source) -> list[Program]:
    try:
        parsed: Any = _parser().parse(lexer)
        return assemble(
            [operation for operation in parsed if operation],
            source,
            {**lexer.aliases.attributes, **lexer.aliases.types},
        )
    except lark.UnexpectedToken as error:
        raise _unexpected(error, lexer) from None
    except RecursionError:
        message = TOO_DEEP
    except MemoryError:
        message = "the machine has no more memory; a lower --max-file-size refuses such a file before it is read"
    raise TextError(message, label="limit-exceeded")


def _unexpected(error: lark.UnexpectedToken, lexer: Lexer) -> TextError:
    token = error.token
    if token.type == "$END" and lexer.open_brackets:
        offset = lexer.open_brackets[-1]
        return TextError(f"the text ends before this '{lexer.text[offset]}' is closed", offset)
    if token.type == "_BLOCK_LABEL":
        return TextError(f"unexpected {abbreviated(token)}; a region of StableHLO has one block", lexer.last_offset)
    found = "end of the text" if token.type == "$END" else f"'{abbreviated(str(token))}'"
    expected = [name for terminal, name in _EXPECTED.items() if terminal in error.expected]
    hint = f"; expected {' or '.join(expected)}" if 0 < len(expected) <= 4 else ""
    return TextError(f"unexpected {found}{hint}", lexer.last_offset)


class _Terminals(lark.lexer.Lexer):
    """Lets lark draw tokens from a `Lexer`, which it is given in place of the text."""

    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, lexer: Lexer) -> Iterator[Token]:  # type: ignore[override]
        return lexer.tokens()


@cache
def _parser() -> lark.Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    return lark.Lark(grammar, parser="lalr", lexer=_Terminals, transformer=_Builder())


def _result_groups(results: Token | None) -> list[tuple[str, int | None, int]]:
    """The name, count and offset of each group in `%a, %b:2 =`."""
    if results is None:
        return []
    start = results.start_pos or 0
    groups = [(m[1], int(m[2][:20]) if m[2] else None, start + m.start()) for m in _RESULT.finditer(results)]
    for name, count, offset in groups:
        if count == 0:
            raise TextError(f"{name} cannot name 0 results", offset)
    return groups


def _room_for_types(item: Item) -> int:
    """At least as many as it holds."""
    return len(item) if isinstance(item, Token) else len(item.value) if item.type == "(" else 0


def _apply_signature(op: Operation, groups: list[tuple[str, int | None, int]], type: FunctionType) -> Operation:
    if len(type.inputs) != len(op.operands):
        operands, types = counted(len(op.operands), "operand"), counted(len(type.inputs), "operand type")
        raise TextError(f"{op.name} has {operands} but {types}", op.offset)
    op.operand_types = type.inputs
    if op.name == "arith.constant" and isinstance(op.attributes.get("value"), Dense | Elided):
        op.name = "stablehlo.constant"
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


class _Builder(lark.Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def start(self, children: list[Any]) -> list[Any]:
        return children

    values = regions = start

    def alias(self, children: list[Any]) -> None:
        define, attribute = children
        define.value(attribute)

    def results(self, children: list[Any]) -> Any:
        return children[0] if children else None

    properties = trailing = results

    def generic(self, children: list[Any]) -> Operation:
        results, name, operands, properties, regions, trailing, type, location = children
        op = Operation(name.value, name.start_pos, len(name), list(map(use_of, operands)))
        for attributes in (properties, trailing):
            add_attributes(op, attributes.value if attributes else {})
        for group in regions:
            if group.type == "dictionary" and group.value:
                raise TextError("expected a region, found attributes", group.start_pos)
            op.regions.append(group.value or Region([], []))
        op.location = None if location is None else location.value.text
        return _apply_signature(op, _result_groups(results), type)

    def pretty(self, children: list[Any]) -> Operation:
        results, name, items = children
        op = Operation(_SHORT_NAMES.get(name.value, name.value), name.start_pos, len(name))
        if items and items[-1].type == "LOCATION":
            op.location = items.pop().value.text
        groups = _result_groups(results)
        adapter = ADAPTERS.get(op.name)
        if adapter is None:
            op.is_opaque = True
            named = sum(count or 1 for _, count, _ in groups)
            if named > _MOST_UNTYPED_RESULTS + sum(map(_room_for_types, items)):
                raise TextError(f"the text names {named} results of {op.name}, but gives them no types", op.offset)
            return _apply_signature(op, groups, read_unknown_op(items, op, named))
        cursor = Cursor(items, op.name, op.offset)
        try:
            type = adapter(cursor, op)
        except TextError as error:
            raise error.at(op.offset) from None
        cursor.finish()
        return _apply_signature(op, groups, type)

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
        brace, arguments, *operations = children
        return Group("region", Region(arguments, operations), brace.start_pos)

    block = start
    braces = results

    def argument(self, children: list[Any]) -> Value:
        name, type, *location = children
        return Value(str(name), type.value, name.start_pos, location=location[0].value.text if location else None)

    def function_type(self, children: list[Any]) -> FunctionType:
        if len(children) == 1:
            signature: FunctionType = children[0].value
            return signature
        inputs, outputs = children
        return FunctionType(inputs, (outputs.value,) if isinstance(outputs, Token) else outputs)

    def types(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple([token.value for token in children])

    def dictionary(self, children: list[Any]) -> Group:
        brace, *entries = children
        attributes: dict[str, Attribute] = {}
        for key, value in entries:
            if key.value in attributes:
                raise TextError(f"the attribute {key.value} is given twice", key.start_pos)
            attributes[key.value] = value
        return Group("dictionary", attributes, brace.start_pos)

    def entry(self, children: list[Any]) -> tuple[Token, Attribute]:
        key, value = children
        if value is None or value is UNIT:
            value = True if key.value in FLAGS else UNIT
        return key, value

    def nested(self, children: list[Any]) -> Any:
        return children[0].value

    def number(self, children: list[Any]) -> Attribute:
        number, type = children
        try:
            return parse_number(number.value, None if type is None else type.value)
        except TextError as error:
            raise error.at(number.start_pos) from None

    def tensor(self, children: list[Any]) -> Attribute:
        return tensor_constant(children[0], children[1].value)

    def sequence(self, children: list[Any]) -> Attribute:
        return tuple(children)

    def atom(self, children: list[Any]) -> Any:
        (token,) = children
        match token.type:
            case "WORD":
                return _WORDS.get(token.value, Opaque(token.value))
            case "SYMBOL":
                return Symbol(token.value)
            case "ALIAS":
                return token.value()
        return token.value
