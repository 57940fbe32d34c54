"""Compares a backend's results with the expected ones."""

from collections.abc import Sequence

from ..dialect.diagnostics import counted
from ..dialect.types import Array, index_of
from ..files.npy import restored
from .case import Case
from .literals import type_text


def as_given(results: Sequence[Array], expected: Sequence[Array]) -> tuple[Array, ...]:
    """The results before a .npy held them."""
    return (*map(restored, results, (wanted.dtype for wanted in expected)), *results[len(expected) :])


def type_mismatch(results: Sequence[Array], expected: Sequence[Array]) -> str:
    if len(results) != len(expected):
        return f"gave {counted(len(results), 'result')}, expected {len(expected)}"
    for i, (result, wanted) in enumerate(zip(results, expected, strict=True)):
        if (result.dtype, result.shape) != (wanted.dtype, wanted.shape):
            return f"result {i} is {type_text(result)}, expected {type_text(wanted)}"
    return ""


def mismatch(case: Case, results: Sequence[Array]) -> str:
    """Why `results` do not pass a value case. It is empty if they do."""
    if reason := type_mismatch(results, case.expected):
        return reason
    tolerances = case.tolerances or (0,) * len(results)
    for i, (result, wanted, tolerance) in enumerate(zip(results, case.expected, tolerances, strict=True)):
        # Python's numbers, as they hold every value of every type, and subtract integers exactly.
        pairs = zip(result.ravel().tolist(), wanted.ravel().tolist(), strict=True)
        if wrong := [position for position, pair in enumerate(pairs) if not _agree(*pair, tolerance)]:
            index = index_of(wrong[0], result.shape)
            place = f"result {i}" + (f" at {list(index)}" if index else "")
            within = f" within {tolerance:g}" if tolerance else ""
            count = f" ({len(wrong)} of {result.size} elements differ)" if result.size > 1 else ""
            return f"{place} is {result[index]!s}, expected {wanted[index]!s}{within}{count}"
    return ""


def _agree(one: complex, other: complex, tolerance: float) -> bool:
    parts = (one.real, other.real), (one.imag, other.imag)
    return all(x == y or (x != x and y != y) or abs(x - y) <= tolerance for x, y in parts)
