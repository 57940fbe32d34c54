"""`#name = ...` and `!name = ...`. Aliases of aliases can double at every line, so their expansion is bounded."""

from .attributes import Attribute, Opaque
from .errors import TextError
from .limits import Limits
from .type_parser import function_as_type
from .types import FunctionType, OpaqueType, TupleType, Type

_LEAST_ROOM = 1000


class Aliases:
    def __init__(self, text_length: int, limits: Limits) -> None:
        self.defined: dict[str, Attribute] = {}
        self._room, self._limits = text_length + _LEAST_ROOM, limits
        self._extents: dict[int, tuple[int, int]] = {}  # by the identity of what an alias stands for

    def define(self, name: str, offset: int, meaning: Attribute) -> None:
        if name.startswith("!"):
            meaning = function_as_type(meaning) if isinstance(meaning, FunctionType) else meaning
            if not isinstance(meaning, Type):
                raise TextError(f"expected a type after {name} =", offset)
        self._admit(name, offset, meaning)
        self.defined[name] = meaning

    def attribute(self, name: str, offset: int) -> Attribute:
        if name in self.defined:
            return self.defined[name]
        if "." in name or name.startswith("#loc"):  # a dialect's attribute, or a location defined further down
            return Opaque(name)
        raise TextError(f"the attribute alias {name} is not defined", offset)

    def _admit(self, name: str, offset: int, meaning: Attribute) -> None:
        if name in self.defined:
            raise TextError(f"the alias {name} is defined twice", offset)
        size, depth = self._extents[id(meaning)] = self._extent(meaning)
        if depth > self._limits.nesting:
            raise TextError(self._limits.refusal("nesting", f"{name} nests {depth} deep"), offset, "limit-exceeded")
        if size > self._room:
            raise TextError(f"the alias {name} expands to more text than the whole program", offset)

    def _extent(self, part: Attribute) -> tuple[int, int]:
        """The least length of its text, and how deep it nests."""
        if id(part) in self._extents:
            return self._extents[id(part)]
        inner: tuple[Attribute, ...]
        match part:
            case tuple():
                inner = part
            case dict():
                inner = tuple(part.values())
            case TupleType(elements):
                inner = elements
            case FunctionType(inputs, outputs):
                inner = inputs + outputs
            case _:
                return len(part.text) if isinstance(part, OpaqueType) else 1, 0
        extents = list(map(self._extent, inner))
        return 1 + sum(size for size, _ in extents), 1 + max((depth for _, depth in extents), default=0)
