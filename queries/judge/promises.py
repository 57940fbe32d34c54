"""A program that breaks its promise of sorted indices has undefined behaviour."""

from collections.abc import Sequence

import numpy as np

from ...analysis.bounds.value_sets import Undecidable
from ...dialect.types import Array
from ...spec.op import Op
from ..comparing import named


def require_sorted(op: Op, positions: Sequence[tuple[Array, Array]]) -> None:
    """`positions` are the starts and offsets of an index map."""
    starts = [start.reshape(-1) for start in np.broadcast_arrays(*(start for start, _ in positions))]
    if starts and np.any(np.diff(np.lexsort(starts[::-1])) < 0):
        raise Undecidable(f"{named(op)} promises sorted indices, but they are not, so its behaviour is undefined")
