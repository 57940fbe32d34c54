"""Edits a program's text as it was saved, so that no other byte changes."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable

from ..dialect.diagnostics import Edit
from ..dialect.errors import InputError
from ..dialect.strings import STRING
from .reading import decoded

LINE_END = re.compile(r"\r\n?|\n")
_COMMENT = re.compile(rf"{STRING}|(//[^\r\n]*+(?:\r\n?|\n)[ \t]*+)")
_ENCODINGS = (
    (b"", "utf-8"),
    (b"", "latin-1"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (b"", "utf-16-le"),
    (b"", "utf-16-be"),
)


def as_saved(saved: str, edits: Iterable[Edit]) -> list[Edit]:
    """Edits of a `Source`, which has no byte order mark and plain line ends, for the text that it was made of."""
    mark = int(saved.startswith("\ufeff"))
    pairs = [found.start() - mark - i for i, found in enumerate(re.finditer("\r\n", saved))]
    moved = []
    for edit in sorted(edits, key=lambda edit: edit[:2]):
        start, end = (offset + mark + bisect_left(pairs, offset) for offset in edit[:2])
        text = edit.text
        if "\n" in text:
            line_end = LINE_END.search(saved, start) or LINE_END.search(saved)
            text = text.replace("\n", line_end[0] if line_end else "\n")
        comments = "".join(comment for comment in _COMMENT.findall(saved, start, end) if comment not in text)
        moved.append(Edit(start, end, f"{text} {comments}" if comments else text))
    return moved


def edited(saved: str, edits: Iterable[Edit]) -> str:
    """The edits are of its `Source`, and do not overlap."""
    pieces, position = [], 0
    for start, end, text in as_saved(saved, edits):
        pieces += [saved[position:start], text]
        position = end
    return "".join([*pieces, saved[position:]])


def encoded_like(data: bytes, text: str, name: str) -> bytes:
    """`text` in the encoding of `data`, with the same byte order mark."""
    old = decoded(data)
    for mark, encoding in _ENCODINGS:
        if data.startswith(mark) and mark + old.encode(encoding, "replace") == data:
            return mark + text.encode(encoding)
    raise InputError(f"cannot fix {name}: some of its bytes are not valid in its encoding, and would be lost")
