"""Reads a file or standard input, within the file size limit."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

import numpy as np

from ..dialect.errors import InputError, LimitExceeded
from ..dialect.limits import Limits, byte_count
from ..dialect.source import Source

STANDARD_INPUT = "-"
_CHUNK = 1 << 20
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",  # before UTF-16's, with which it starts
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}


def display_name(path: str) -> str:
    return "<stdin>" if path == STANDARD_INPUT else path


def read_source(path: str, limits: Limits) -> Source:
    return Source(decoded(read_whole(path, limits)), display_name(path))


def read_whole(path: str, limits: Limits) -> bytes | memoryview:
    with opened(path, limits) as file:
        if path == STANDARD_INPUT or (size := os.fstat(file.fileno()).st_size) < _CHUNK:
            return read_rest(file, display_name(path), limits)
        data = np.empty(size, np.uint8).data  # NumPy asks for large pages, which fill far sooner
        return data[: cast(io.BufferedReader, file).readinto(data)]


@contextmanager
def opened(path: str, limits: Limits) -> Iterator[BinaryIO]:
    """A file that is not known to be too large. What goes wrong in reading it becomes an error that names it."""
    name = display_name(path)
    try:
        if path == STANDARD_INPUT:
            if sys.stdin is None:
                raise InputError("standard input is closed")
            yield sys.stdin.buffer
            return
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            limits.require("file_size", size, f"{name} has {byte_count(size)}")
            yield file
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None
    except MemoryError:
        raise LimitExceeded(f"cannot read {name}: the machine has no more memory") from None


def read_rest(file: BinaryIO, name: str, limits: Limits, start: bytes = b"") -> bytes:
    """`start`, which was read before, and all that follows. A pipe tells its size only by ending."""
    data = io.BytesIO(start)
    data.seek(0, io.SEEK_END)
    while True:
        chunk = file.read(_CHUNK)
        if data.tell() + len(chunk) > limits.file_size:
            raise LimitExceeded(limits.refusal("file_size", f"{name} goes on"))
        data.write(chunk)
        if len(chunk) < _CHUNK:  # the end; a terminal would wait for another
            return data.getvalue()


def decoded(data: bytes | memoryview) -> str:
    """Text in any common encoding. What is not Unicode is read as Latin-1, which keeps every byte."""
    start = bytes(data[:8])
    encoding = next((encoding for mark, encoding in _MARKS.items() if start.startswith(mark)), None)
    if encoding is None and len(start) == 8 and start.count(0) == 4:  # ASCII in UTF-16 with no mark
        encoding = "utf-16-le" if not any(start[1::2]) else "utf-16-be" if not any(start[::2]) else None
    if encoding is not None:
        return str(data, encoding, "replace")
    try:
        return str(data, "utf-8")
    except UnicodeDecodeError:
        return str(data, "latin-1")
