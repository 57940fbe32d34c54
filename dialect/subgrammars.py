"""The small grammars for what the lexer hands over in one piece. Each is built when a program first needs it."""

from functools import cache
from pathlib import Path
from typing import Any

import lark

from .diagnostics import abbreviated
from .errors import TextError


def grammar_text(name: str) -> str:
    return Path(__file__).with_name(f"{name}.lark").read_text(encoding="utf-8")


@cache
def _parser(grammar: str, start: str) -> lark.Lark:
    return lark.Lark(grammar_text(grammar), parser="lalr", start=start)


def read(
    grammar: str, start: str, text: str, builder: lark.Transformer[lark.Token, Any], what: str, label: str = "syntax"
) -> Any:
    """What `builder` makes of the text. `what` tells the user how it should have looked."""
    try:
        return builder.transform(_parser(grammar, start).parse(text))
    except lark.UnexpectedInput as error:
        is_cut = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
        place = "its end" if is_cut else f"'{abbreviated(text[error.pos_in_stream :].strip(), 20)}'"
        message = f"'{abbreviated(' '.join(text[:200].split()))}' does not read as {what}; it goes wrong at {place}"
        raise TextError(message, label=label) from None
    except lark.exceptions.VisitError as error:
        raise error.orig_exc from None
