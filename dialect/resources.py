"""The data of `dense_resource<key>`, which stands in `{-# dialect_resources: ... #-}`."""

import re
from typing import Any

import lark

from .errors import TextError
from .strings import STRING, unquoted
from .subgrammars import read

_CODE = re.compile(rf'(?:{STRING}|[^"/]++|/(?!/))*+')


def find_mark(text: str, mark: str, start: int, end: int) -> int:
    """Where `mark` next stands outside strings and comments, or -1. It does not read the constants on its way."""
    while (offset := text.find(mark, start, end)) >= 0:
        if _CODE.fullmatch(text, text.rfind("\n", start, offset) + 1 or start, offset):
            break
        start = text.find("\n", offset, end) + 1 or end
    return offset


def end_of_resources(text: str, start: int, end: int) -> int:
    """Where the section that opens at `start` is closed."""
    if (offset := find_mark(text, "#-}", start, end)) < 0:
        raise TextError("this {-# is never closed by #-}", start)
    return offset


def blobs_in(text: str, start: int, end: int) -> dict[str, str]:
    """The string, with its quotes, that each key of the builtin dialect has."""
    blobs: dict[str, str] = {}
    while (opening := find_mark(text, "{-#", start, end)) >= 0:
        start = end_of_resources(text, opening, end)
        try:
            found = read("resources", "entries", text[opening + 3 : start], _Builder(), "a list of key: value")
        except TextError as error:
            raise error.at(opening) from None
        for key in ("dialect_resources", "builtin"):
            found = found[key] if isinstance(found.get(key), dict) else {}
        blobs |= {key: blob for key, blob in found.items() if isinstance(blob, str)}
    return blobs


def key_of(text: str) -> str:
    return unquoted(text) if len(text) > 1 and text[0] == text[-1] == '"' else text


class _Builder(lark.Transformer[lark.Token, Any]):
    def entries(self, children: list[tuple[str, Any]]) -> dict[str, Any]:
        return dict(children)

    def entry(self, children: list[Any]) -> tuple[str, Any]:
        return key_of(children[0].value), children[1]
