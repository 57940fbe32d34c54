"""Text that qreduce reads and MLIR's parser refuses, and the edits that make MLIR read it."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .diagnostics import Edit
from .types import ScalarType

_NUMBER = re.compile(r"[^\s,\[\]()]++")
_PLUS = re.compile(r"\+(?<![eE]\+)")
_WITHOUT_POINT = re.compile(r"(-?[0-9]++)((?:[eE][-+]?[0-9]++)?)")


class Remark(NamedTuple):
    """It stands at its first edit, if it has no `span`: an offset and a length."""

    message: str
    edits: tuple[Edit, ...]
    span: tuple[int, int] | None = None

    def shifted(self, offset: int) -> "Remark":
        return Remark(self.message, tuple(Edit(e.start + offset, e.end + offset, e.text) for e in self.edits))


def mlir_number(text: str, *, is_float: bool) -> str:
    """The same number as MLIR spells it: with no plus, and a float with a point."""
    text = text.removeprefix("+")
    if not is_float:
        return "0" if text.startswith("-") and not text.strip("-0x") else text
    parts = _WITHOUT_POINT.fullmatch(text)
    return f"{parts[1]}.0{parts[2]}" if parts else text


def number_remarks(listed: str, offset: int, type: ScalarType, count: int = 1) -> Iterator[Remark]:
    """For the `count` numbers of a type that stand in `listed`, at `offset`."""
    is_float = type.kind in ("float", "complex")
    if not _PLUS.search(listed) and (listed.count(".") == count if is_float else "-0" not in listed):
        return
    edits = tuple(
        Edit(offset + number.start(), offset + number.end(), spelt)
        for number in _NUMBER.finditer(listed)
        if (spelt := mlir_number(number[0], is_float=is_float)) != number[0]
    )
    if edits:
        written = listed[edits[0].start - offset : edits[0].end - offset]
        yield Remark(f"MLIR does not read {written} as {'a float' if is_float else 'an integer'}", edits)
