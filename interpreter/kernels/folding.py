"""Folds many lanes at once: the region runs on whole arrays, and only the fold itself is a loop."""

from collections.abc import Callable, Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.execution import Computation
from ...spec.schedules import Schedule


def fold_lanes(
    count: int,
    leaf: Callable[[int], Sequence[Array]],
    init: Sequence[Array] | None,
    body: Computation,
    schedule: Schedule,
    shape: tuple[int, ...],
) -> list[Array]:
    start: Sequence[Array] | None = None if init is None else [np.broadcast_to(value, shape) for value in init]
    return list(schedule.fold(count, leaf, start, lambda left, right: body(*left, *right)))
