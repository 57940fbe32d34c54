"""Reads a file or standard input, within the file size limit."""

import codecs
import os
import sys
from typing import BinaryIO

from ..dialect.errors import InputError, LimitExceeded
from ..dialect.limits import Limits, byte_count
from ..dialect.source import Source

STANDARD_INPUT = "-"
_CHUNK = 1 << 24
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
    return Source(decoded(read_bytes(path, limits)), display_name(path))


def read_bytes(path: str, limits: Limits) -> bytes:
    name = display_name(path)
    try:
        if path != STANDARD_INPUT:
            with open(path, "rb") as file:
                size = os.fstat(file.fileno()).st_size
                limits.require("file_size", size, f"{name} has {byte_count(size)}")
                return file.read() if size else _read_stream(file, name, limits)
        if sys.stdin is None:
            raise InputError("standard input is closed")
        return _read_stream(sys.stdin.buffer, name, limits)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {name}: {getattr(error, 'strerror', None) or error}") from None


def _read_stream(stream: BinaryIO, name: str, limits: Limits) -> bytes:
    chunks, size = [], 0
    while chunk := stream.read(_CHUNK):
        chunks.append(chunk)
        size += len(chunk)
        if size > limits.file_size:
            raise LimitExceeded(limits.refusal("file_size", f"{name} goes on"))
    return b"".join(chunks)


def decoded(data: bytes) -> str:
    """Text in any common encoding. What is not Unicode is read as Latin-1, which keeps every byte."""
    encoding = next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)
    start = data[:8]
    if encoding is None and len(start) == 8 and start.count(0) == 4:  # ASCII in UTF-16 with no mark
        encoding = "utf-16-le" if not any(start[1::2]) else "utf-16-be" if not any(start[::2]) else None
    if encoding is not None:
        return data.decode(encoding, "replace")
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")
