"""The program formats that only jaxlib reads: how to tell them by content, and what it says of a bad one."""

import re
import struct
from typing import Literal, TypeAlias

Format: TypeAlias = Literal["MLIR bytecode", "a serialized jax.export", "HLO text"]
Bytes: TypeAlias = bytes | memoryview

_BYTECODE = b"ML\xefR"
_HLO = re.compile(r"(?:\s|//[^\n]*+|/\*.*?\*/)*+(?:HloModule\b|ENTRY\b)", re.DOTALL)
_HLO_OP = re.compile(r"^[ \t]*+(?:ROOT )?%?[\w.\-]++ = \(*(?:[fsuc][0-9]\w*|bf16|pred)\[[0-9,]*\]", re.MULTILINE)
# An export is a FlatBuffer. These are the places, in its root's table of fields, of those that matter here.
_VERSION, _FUNCTION_NAME, _MODULE = 4, 6, 30


def binary_format(data: Bytes) -> Format | None:
    """The first few hundred bytes are enough."""
    if data[: len(_BYTECODE)] == _BYTECODE:
        return "MLIR bytecode"
    try:
        start = _field(data, _VERSION)
        _field(data, _MODULE)
    except (ValueError, struct.error):
        return None
    version = int.from_bytes(data[start : start + 2], "little")  # 0 if the file is cut before it
    has_identifier = bytes(data[4:8]).isalnum()  # as TFLite's and IREE's FlatBuffers have
    return "a serialized jax.export" if version < 256 and not has_identifier else None


def is_hlo(text: str, *, whole_module: bool = False) -> bool:
    return bool(_HLO.match(text) or (not whole_module and _HLO_OP.search(text[:1024])))


def bytecode_of_export(data: Bytes) -> Bytes | None:
    """None if the export is not whole. `jax.export.deserialize` would need the user's own pytree classes."""
    try:
        _vector(data, _FUNCTION_NAME)  # it ends the file
        module = _vector(data, _MODULE)
    except (ValueError, struct.error):
        return None
    return module if module[: len(_BYTECODE)] == _BYTECODE else None


def _field(data: Bytes, place: int) -> int:
    (root,) = struct.unpack_from("<I", data)
    fields = root - struct.unpack_from("<i", data, root)[0]
    if not 4 <= fields < root < 256 or struct.unpack_from("<H", data, fields)[0] <= place:
        raise ValueError
    offset: int = struct.unpack_from("<H", data, fields + place)[0]
    if not offset:
        raise ValueError
    return int(root) + offset


def _vector(data: Bytes, place: int) -> Bytes:
    field = _field(data, place)
    start = field + struct.unpack_from("<I", data, field)[0] + 4
    end = start + struct.unpack_from("<I", data, start - 4)[0]
    if end > len(data):
        raise ValueError
    return data[start:end]


def jaxlib_message(error: Exception) -> str:
    """The first error that MLIR reports in it, without a place in a text that the user has not seen."""
    lines = str(error).splitlines() or [type(error).__name__]
    line = next((line for line in lines if "error: " in line), lines[0])
    return re.sub(r'^.*?error: (?:(?:"-"|-):[0-9]+:[0-9]+: |unknown: )?', "", line)
