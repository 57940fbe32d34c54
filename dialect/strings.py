"""The spelling of strings."""

import re

STRING = r'"(?:[^"\\\n]++|\\.)*+"'

_ESCAPE = re.compile(rb"\\([0-9a-fA-F]{2}|.)")


def unquoted(text: str) -> str:
    if "\\" not in text:
        return text[1:-1]

    def unescape(found: re.Match[bytes]) -> bytes:
        code = found[1]
        return bytes.fromhex(code.decode()) if len(code) == 2 else {b"n": b"\n", b"t": b"\t"}.get(code, code)

    return _ESCAPE.sub(unescape, text[1:-1].encode(errors="replace")).decode(errors="replace")


def quoted(text: str) -> str:
    raw = text.encode(errors="replace")
    return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in raw) + '"'
