"""The .npy format, read in two steps so that the caller can refuse an array before it is allocated.

`numpy.load` allocates whatever a header declares, and refuses the header that ml_dtypes writes for f8E5M2.
"""

import ast
import math
import re
import warnings
from typing import IO, Any, NamedTuple

import ml_dtypes
import numpy as np

from ..dialect.diagnostics import abbreviated
from ..dialect.limits import byte_count
from ..dialect.types import MOST_NUMPY_AXES, Array

MAGIC = b"\x93NUMPY"

_LONGEST_HEADER = 1 << 16
_CHUNK = 1 << 20
_NUMBERS = re.compile(r"[<>|=]?(?:b1|[iu][1248]|f[1248]|c8|c16|V[12])")  # V is how ml_dtypes' types are saved


class Unreadable(Exception):
    """Why the bytes are not an array of numbers."""


class Header(NamedTuple):
    descr: str
    is_fortran: bool
    shape: tuple[int, ...]

    @property
    def itemsize(self) -> int:
        return int(self.descr.lstrip("<>|=")[1:])

    @property
    def nbytes(self) -> int:
        return self.itemsize * math.prod(self.shape)


def read_header(stream: IO[bytes]) -> Header:
    """The stream stands just after `MAGIC`."""
    major, minor = _exactly(stream, 2)
    if major not in (1, 2, 3):
        raise Unreadable(f"its format version {major}.{minor} is unknown")
    length = int.from_bytes(_exactly(stream, 2 if major == 1 else 4), "little")
    if length > _LONGEST_HEADER:
        raise Unreadable("its header is corrupt")
    try:
        with warnings.catch_warnings(action="ignore"):  # about bad escapes in a corrupt header
            fields = ast.literal_eval(_exactly(stream, length).decode("latin-1").strip())
        descr, is_fortran, shape = fields["descr"], fields["fortran_order"], fields["shape"]
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        raise Unreadable("its header is corrupt") from None
    is_shape = isinstance(shape, tuple) and all(type(size) is int and size >= 0 for size in shape)
    if not is_shape or len(shape) > MOST_NUMPY_AXES or not isinstance(is_fortran, bool):
        raise Unreadable("its header is corrupt")
    if descr in ("|O", "O"):
        raise Unreadable("it holds pickled Python objects, which are never loaded; save an array of numbers")
    if not isinstance(descr, str) or not _NUMBERS.fullmatch(descr):
        raise Unreadable(f"its dtype {abbreviated(repr(descr))} is not an element type of StableHLO")
    return Header(descr, is_fortran, shape)


def read_data(stream: IO[bytes], header: Header) -> Array:
    """The array, in native byte order. It is read in place, so it is in memory once."""
    raw = read_bytes(stream, header.nbytes)
    if stream.read(1):
        raise Unreadable("more follows the array that its header declares; save several arrays with numpy.savez")
    code = header.descr.lstrip("<>|=")
    if header.descr[0] in "<>" and not np.dtype(header.descr[0] + "u2").isnative:
        raw.view(f"u{header.itemsize // 2 if code[0] == 'c' else header.itemsize}").byteswap(inplace=True)
    if code == "b1":
        np.minimum(raw, 1, out=raw)  # NumPy's arithmetic is wrong on any other byte
    values = raw.view(ml_dtypes.float8_e5m2 if code == "f1" else code)
    return values.reshape(header.shape, order="F" if header.is_fortran else "C")


def read_bytes(stream: IO[bytes], count: int) -> Array:
    raw = np.empty(count, np.uint8)
    filled = 0
    while filled < raw.size and (chunk := stream.read(min(_CHUNK, raw.size - filled))):
        raw[filled : filled + len(chunk)] = np.frombuffer(chunk, np.uint8)
        filled += len(chunk)
    if filled < raw.size:
        raise Unreadable(f"it is truncated: its header declares {byte_count(raw.size)}, but {filled:,} bytes follow")
    return raw


def write_array(stream: IO[bytes], array: Array) -> None:
    """ml_dtypes' types are written as bare bytes, which `numpy.load` can read."""
    is_numpys_own = array.dtype.type.__module__ == "numpy"
    np.save(stream, array if is_numpys_own else array.view(f"V{array.itemsize}"), allow_pickle=False)


def _exactly(stream: IO[bytes], count: int) -> bytes:
    if len(data := stream.read(count)) < count:
        raise Unreadable("it is truncated, in its header")
    return data


def restored(array: Array, dtype: np.dtype[Any]) -> Array:
    """Undoes what a .npy does to this dtype: it keeps a byte order, and has only bare bytes for bf16, f8 and i4."""
    is_bare = array.dtype.type is np.void and not array.dtype.names and array.itemsize == dtype.itemsize
    if is_bare and dtype.type.__module__ == "ml_dtypes":
        return array.view(dtype)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
