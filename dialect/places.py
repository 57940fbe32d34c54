"""Where the parts of an op stand in the text. Few ops are ever asked about, so the parser keeps no record."""

from .errors import TextError
from .lexer import Lexer
from .limits import Limits
from .program import Operation, Program

_NO_LIMITS = Limits(nesting=1 << 30)  # the text has been read before


def result_type_spans(program: Program, operation: Operation) -> list[tuple[int, int]]:
    """The start and end of each type after `: (types) ->`. There are none if the op has a shorter signature."""
    text = program.source.text
    lexer = Lexer(text, operation.offset, len(text), _NO_LIMITS)
    lexer.aliases.defined = program.aliases
    spans: list[tuple[int, int]] = []
    kinds = [""]  # of the terminals outside all brackets
    try:
        for token in lexer.tokens(joins_signatures=False):
            start, is_outside = token.start_pos or 0, not lexer.open_brackets
            if kinds[-3:] == ["COLON", "RPAR", "ARROW"]:
                spans += [(start, lexer.position)] if token.type == "TYPE" else []
                if is_outside:
                    return spans
            elif is_outside:
                if kinds[-1] and token.type in ("RESULTS", "OP", "QUOTED_OP"):
                    break
                kinds.append(token.type)
    except TextError:  # in what follows the op
        pass
    return []
