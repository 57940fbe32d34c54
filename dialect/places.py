"""Where the parts of an op stand in the text. Few ops are ever asked about, so the parser keeps no record."""

from contextlib import suppress
from typing import NamedTuple

from .errors import TextError
from .lexer import Lexer
from .limits import Limits
from .program import Operation, Program

_NO_LIMITS = Limits(nesting=1 << 30)  # the text has been read before
_AFTER_AN_OP = ("RESULTS", "OP", "QUOTED_OP", "RBRACE", "ALIAS_DEFINITION")


class Part(NamedTuple):
    kind: str  # the grammar's name for the terminal
    value: object
    start: int
    end: int
    depth: int  # of the brackets that are open after it


def parts_of(program: Program, operation: Operation, until: str = "") -> list[Part]:
    """The terminals from the op's name to its end, or to the first of the kind `until`."""
    text = program.source.text
    lexer = Lexer(text, operation.offset, len(text), _NO_LIMITS)
    lexer.aliases.defined = program.aliases
    parts: list[Part] = []
    with suppress(TextError):  # in what follows the op
        for token in lexer.tokens(joins_signatures=False):
            if token.type == until or (parts and not parts[-1].depth and token.type in _AFTER_AN_OP):
                break
            parts.append(Part(token.type, token.value, token.start_pos or 0, lexer.position, len(lexer.open_brackets)))
    return parts


def result_type_spans(program: Program, operation: Operation) -> list[tuple[int, int]]:
    """The start and end of each type after `: (types) ->`. There are none if the op has a shorter signature."""
    parts = parts_of(program, operation)
    outside = [part for part in parts if not part.depth]
    for colon, closing, arrow, last in zip(outside, outside[1:], outside[2:], outside[3:], strict=False):
        if (colon.kind, closing.kind, arrow.kind) == ("COLON", "RPAR", "ARROW"):
            return [(p.start, p.end) for p in parts if p.kind == "TYPE" and arrow.start < p.start <= last.start]
    return []
