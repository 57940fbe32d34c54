"""A program that breaks its promise of sorted indices has undefined behaviour."""

from collections.abc import Sequence

from ...analysis.bounds.value_sets import Undecidable
from ...analysis.positions import are_sorted
from ...dialect.types import Array
from ...spec.op import Op
from ..wording import named


def require_sorted(op: Op, positions: Sequence[tuple[Array, Array]]) -> None:
    """`positions` are the starts and offsets of an index map."""
    if not are_sorted(positions):
        raise Undecidable(f"{named(op)} promises sorted indices, but they are not, so its behaviour is undefined")
