"""The safetensors format, read in two steps as .npy is. The format's own library gives NumPy no f8 arrays."""

import json
import math
from typing import IO, Any, NamedTuple

import numpy as np

from ..dialect.diagnostics import abbreviated
from ..dialect.types import MOST_NUMPY_AXES, SCALAR_TYPES, Array, ScalarType
from .npy import Unreadable, read_bytes

START = 9  # bytes: the header's length, and its opening brace

_LONGEST_HEADER = 100_000_000  # the format's own limit
_TYPES = {
    **{f"{theirs}{bits}": f"{ours}{bits}" for theirs, ours in (("I", "i"), ("U", "ui")) for bits in (8, 16, 32, 64)},
    "BOOL": "i1",
    "BF16": "bf16",
    "F16": "f16",
    "F32": "f32",
    "F64": "f64",
    "C64": "complex<f32>",
    "F8_E4M3": "f8E4M3FN",
    "F8_E5M2": "f8E5M2",
    "F8_E8M0": "f8E8M0FNU",
    "F8_E4M3FNUZ": "f8E4M3FNUZ",
    "F8_E5M2FNUZ": "f8E5M2FNUZ",
}
_CORRUPT = "its header is corrupt"


class Entry(NamedTuple):
    start: int
    nbytes: int
    key: str
    type: ScalarType
    shape: tuple[int, ...]


def is_start(start: bytes) -> bool:
    return start[8:] == b"{" and 0 < int.from_bytes(start[:8], "little") <= _LONGEST_HEADER


def read_header(stream: IO[bytes], start: bytes) -> list[Entry]:
    """The entries in the order of their data. The stream stands just after `start`."""
    length = int.from_bytes(start[:8], "little") - 1
    if len(text := stream.read(length)) < length:
        raise Unreadable("it is truncated, in its header")
    try:
        header = json.loads(b"{" + text, object_pairs_hook=_without_repeats)
        entries = [_entry(key, fields) for key, fields in header.items() if key != "__metadata__"]
    except (ValueError, TypeError, KeyError, RecursionError):
        raise Unreadable(_CORRUPT) from None
    entries.sort(key=lambda entry: (entry.start, entry.nbytes))
    end = 0
    for entry in entries:
        if entry.start != end:
            raise Unreadable(f"{_CORRUPT}: the data of {abbreviated(entry.key)!r} does not follow that before it")
        end += entry.nbytes
    return entries


def read_data(stream: IO[bytes], entries: list[Entry]) -> dict[str, Array]:
    arrays = {}
    for entry in entries:
        raw = read_bytes(stream, entry.nbytes)
        if entry.type.kind == "boolean":
            np.minimum(raw, 1, out=raw)  # NumPy's arithmetic is wrong on any other byte
        if not np.little_endian:
            raw.view(f"u{entry.type.part.dtype.itemsize}").byteswap(inplace=True)
        arrays[entry.key] = raw.view(entry.type.dtype).reshape(entry.shape)
    if stream.read(1):
        raise Unreadable("more follows the arrays that its header declares")
    return arrays


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise Unreadable("two of its arrays have the same key")
    return fields


def _entry(key: str, fields: Any) -> Entry:
    name, shape, (start, end) = fields["dtype"], tuple(fields["shape"]), fields["data_offsets"]
    if name not in _TYPES:
        raise Unreadable(f"{abbreviated(key)!r} has the dtype {abbreviated(str(name))}, which qreduce does not read")
    type = SCALAR_TYPES[_TYPES[name]]
    if len(shape) > MOST_NUMPY_AXES or not all(isinstance(n, int) and n >= 0 for n in (*shape, start, end)):
        raise Unreadable(_CORRUPT)
    if end - start != type.dtype.itemsize * math.prod(shape):
        raise Unreadable(f"{_CORRUPT}: the data of {abbreviated(key)!r} does not have the size of its shape")
    return Entry(start, end - start, key, type, shape)
