"""A strict cursor over the items of a pretty op."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeAlias, TypeVar

from lark import Token

from .attributes import UNIT, Attribute
from .diagnostics import abbreviated
from .errors import TextError
from .numbers import read_i64
from .program import Operation, Region, Value
from .type_parser import function_as_type
from .types import UNKNOWN, FunctionType, Type

T = TypeVar("T")


@dataclass(slots=True)
class Group:
    """What stands between a pair of brackets. Like a token, it has a `type`, a `value` and an offset."""

    type: str  # "(", "[", "dictionary" or "region"
    value: Any
    start_pos: int


@dataclass(slots=True)
class Dictionary(Group):
    parts: list[Any]  # its braces, its entries and the commas between them

    def span(self, name: str) -> tuple[int, int, int]:
        """Where an entry starts and ends, and where the next one starts, or else its end again."""
        i = next(i for i in range(1, len(self.parts) - 1, 2) if self.parts[i][1] == name)
        end = self.parts[i + 1].value
        return self.parts[i][0].start_pos, end, self.parts[i + 2][0].start_pos if i + 3 < len(self.parts) else end


Item: TypeAlias = Token | Group

_NAMES = {
    "VALUE": "a value",
    "TYPE": "a type",
    "NUMBER": "a number",
    "SYMBOL": "a @name",
    "STRING": "a string",
    "WORD": "a keyword",
    "TENSOR_LITERAL": "dense<...>",
    "ANGLED": "<...>",
    "region": "a region",
    "COMMA": "','",
    "COLON": "':'",
    "EQUAL": "'='",
    "ARROW": "'->'",
    "(": "'('",
    "[": "'['",
    "dictionary": "{...}",
}


def use_of(token: Token) -> Value:
    """A value as an op names it. Assembly replaces it with the value's definition."""
    return Value(str(token), UNKNOWN, token.start_pos or 0)


def as_region(item: Item) -> Region | None:
    """`{}` and `{other.op}` lex as dictionaries."""
    if item.type == "region":
        region: Region = item.value
        return region
    if item.type != "dictionary" or list(item.value.values()) not in ([], [UNIT]) or "." not in min(item.value or "."):
        return None
    return Region([], [Operation(name, item.start_pos or 0, 1, is_opaque=True) for name in item.value])


def tensor_constant(literal: Item, type: Type) -> Attribute:
    try:
        constant: Attribute = literal.value(type)
    except TextError as error:
        raise error.at(literal.start_pos or 0) from None
    return constant


class Cursor:
    def __init__(self, items: list[Item], owner: str, offset: int) -> None:
        self.items, self.owner, self.index = items, owner, 0
        self._offset = offset

    @property
    def at_end(self) -> bool:
        return self.index >= len(self.items)

    @property
    def offset(self) -> int:
        """Where the next item starts, or the last one if none is left."""
        return (self.items[min(self.index, len(self.items) - 1)].start_pos or 0) if self.items else self._offset

    def sees(self, kind: str, ahead: int = 0) -> bool:
        index = self.index + ahead
        found = self.items[index].type if index < len(self.items) else None
        return found == kind or (kind == "(" and found == "SIGNATURE")

    def accept(self, kind: str) -> Item | None:
        if self.index < len(self.items) and self.items[self.index].type == kind:
            self.index += 1
            return self.items[self.index - 1]
        return None

    def expect(self, kind: str) -> Item:
        item = self.accept(kind)
        if item is None:
            raise self.fault(_NAMES[kind])
        return item

    def accept_word(self, word: str) -> bool:
        found = self.sees("WORD") and self.items[self.index].value == word
        self.index += found
        return found

    def expect_word(self, word: str) -> None:
        if not self.accept_word(word):
            raise self.fault(f"'{word}'")

    def expect_key(self, word: str) -> None:
        self.expect_word(word)
        self.expect("EQUAL")

    def finish(self) -> None:
        if not self.at_end:
            raise TextError(f"unexpected {self._next_text()} after {self.owner}", self.offset)

    def fault(self, expected: str) -> TextError:
        return TextError(f"expected {expected} in {self.owner}, found {self._next_text()}", self.offset)

    def _next_text(self) -> str:
        if self.at_end:
            return "nothing more"
        item = self.items[self.index]
        return _NAMES[item.type] if isinstance(item, Group) else f"'{abbreviated(str(item))}'"

    def inside(self, bracket: str) -> "Cursor":
        group = self.expect(bracket)
        return Cursor(group.value, self.owner, group.start_pos or 0)

    def listed(self, bracket: str, read: Callable[["Cursor"], T]) -> list[T]:
        """A bracketed list with commas between its entries."""
        inner = self.inside(bracket)
        entries = [] if inner.at_end else [read(inner)]
        while not inner.at_end:
            inner.expect("COMMA")
            entries.append(read(inner))
        return entries

    def run_of(self, kind: str) -> list[Item]:
        """Items of one kind with commas between them. A comma before anything else is left."""
        first = self.accept(kind)
        found = [] if first is None else [first]
        while found and self.sees("COMMA") and self.sees(kind, 1):
            found.append(self.items[self.index + 1])
            self.index += 2
        return found

    def value(self) -> Value:
        token = self.expect("VALUE")
        assert isinstance(token, Token)
        return use_of(token)

    def values(self) -> list[Value]:
        return [use_of(token) for token in self.run_of("VALUE") if isinstance(token, Token)]

    def integer(self) -> int:
        token = self.expect("NUMBER")
        try:
            return read_i64(token.value)
        except TextError as error:
            raise error.at(token.start_pos or 0) from None

    def integers(self) -> tuple[int, ...]:
        return tuple(self.listed("[", Cursor.integer))

    def word(self) -> str:
        return str(self.expect("WORD").value)

    def type(self) -> Type:
        if (token := self.accept("TYPE")) is None and self.sees("("):
            return function_as_type(self.function_type())
        type: Type = (token or self.expect("TYPE")).value
        return type

    def types(self) -> tuple[Type, ...]:
        types = [self.type()]
        while self.sees("COMMA") and (self.sees("TYPE", 1) or self.sees("(", 1)):
            self.index += 1
            types.append(self.type())
        return tuple(types)

    def result_types(self) -> tuple[Type, ...]:
        return tuple(self.listed("(", Cursor.type)) if self.sees("(") else (self.type(),)

    def function_type(self) -> FunctionType:
        if (whole := self.accept("SIGNATURE")) is not None:
            signature: FunctionType = whole.value
            return signature
        inputs = tuple(self.listed("(", Cursor.type))
        self.expect("ARROW")
        return FunctionType(inputs, self.result_types())

    def dictionary(self) -> dict[str, Attribute]:
        """The attributes that stand here, if any do."""
        group = self.accept("dictionary")
        return {} if group is None else group.value

    def argument(self) -> Value:
        """`%name: type`, with any attributes and location."""
        if not self.sees("VALUE"):
            raise self.fault("a value")
        return self.parameter()[0]

    def parameter(self) -> tuple[Value, dict[str, Attribute]]:
        """An entry of a function's signature, and its attributes. It has no name if the text gives only a type."""
        value = Value("", UNKNOWN, self.offset)
        if self.sees("VALUE"):
            value = self.value()
            self.expect("COLON")
        value.type, attributes = self.type(), self.dictionary()
        if (location := self.accept("LOCATION")) is not None:
            value.location = location.value.text
        return value, attributes

    def region(self, arguments: list[Value]) -> Region:
        """A region whose arguments were declared before its brace."""
        if self.at_end or (region := as_region(self.items[self.index])) is None:
            raise self.fault("a region")
        self.index += 1
        if arguments and region.arguments:
            raise TextError(f"the region of {self.owner} declares its arguments twice", region.arguments[0].offset)
        return replace(region, arguments=arguments or region.arguments)
