"""The spelling of single numbers."""

import re

import numpy as np

from .diagnostics import abbreviated
from .errors import TextError

INTEGER = r"[-+]?(?:0x[0-9a-fA-F]+|[0-9]+)"
DECIMAL = r"[-+]?[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?"
NUMBER = rf"(?:[-+]?0x[0-9a-fA-F]+|{DECIMAL})"

is_integer = re.compile(INTEGER).fullmatch
is_decimal = re.compile(DECIMAL).fullmatch


def read_integer(text: str) -> int:
    if not is_integer(text):
        raise TextError(f"expected an integer, found '{abbreviated(text)}'")
    if len(text) > 100:
        raise TextError(f"the integer {abbreviated(text)} is too large")
    return int(text, 16 if "x" in text else 10)


def read_i64(text: str) -> int:
    if not -(1 << 63) <= (value := read_integer(text)) < 1 << 63:
        raise TextError(f"the integer {abbreviated(text)} does not fit in 64 bits")
    return value


def read_f64(text: str) -> float:
    """A decimal number, or the bits of an f64 in hex."""
    if is_decimal(text):
        return float(text)
    bits = read_integer(text)
    if not 0 <= bits < 1 << 64:
        raise TextError(f"{abbreviated(text)} is not the bits of an f64")
    return float(np.uint64(bits).view(np.float64))
