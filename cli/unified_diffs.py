"""The unified diff that `lint --diff` prints."""

import difflib
import re

from ..dialect.diagnostics import printable
from .findings import painted

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_STYLES = {"+": "32", "-": "31", "@": "36"}


def unified_diff(old: bytes, new: bytes, name: bytes) -> bytes:
    """In the file's own bytes, as `patch` needs them."""
    name += b"\t" * (b" " in name)  # or patch takes what follows a space for a date
    lines = difflib.diff_bytes(difflib.unified_diff, _LINE.findall(old), _LINE.findall(new), name, name)
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)


def for_a_terminal(diff: str, *, colour: bool) -> str:
    lines = [printable(line.removesuffix("\r").expandtabs()) for line in diff.split("\n")[:-1]]
    return "\n".join(painted(line, _STYLES[line[0]]) if colour and line[:1] in _STYLES else line for line in lines)
