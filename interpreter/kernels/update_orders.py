"""The order of scatter's updates, some at a time. Whole, it would take several times the memory of the updates."""

from collections.abc import Iterator

import numpy as np

from ...dialect.types import Array
from ...spec.schedules import Blocked, Random, Schedule
from . import tiling

_MOST_PASSES = 32  # an update that is being sorted takes nearly this many bytes


def permutation_in_parts(schedule: Schedule, count: int) -> Iterator[Array]:
    """`schedule.permutation(count)`, in parts of at most a tile."""
    if type(schedule) is Blocked:
        orders = _taking_turns(min(schedule.size, count), count)
    else:
        orders = _by_draws(schedule, count) if type(schedule) is Random else iter([schedule.permutation(count)])
    for order in orders:
        yield from (order[start : start + tiling.TILE] for start in range(0, len(order), tiling.TILE))


def _taking_turns(size: int, count: int) -> Iterator[Array]:
    """The first update of each block, then the second of each, and so on. The last block drops out early."""
    blocks, rest = divmod(count, size)
    for turns, height in ((range(rest), blocks + 1), (range(rest, size), blocks)):
        for turn, block in tiling.boxes([len(turns), height], tiling.TILE):
            starts = np.arange(block.start, block.stop) * size + turns.start
            yield np.add.outer(np.arange(turn.start, turn.stop), starts).reshape(-1)


def _by_draws(schedule: Random, count: int) -> Iterator[Array]:
    """Each pass draws all numbers anew, and sorts those of one range. NumPy's frozen generator has Python's stream."""
    *key, position = schedule.generator(count).getstate()[1]
    generator, passes = np.random.RandomState(0), min(-(-count // tiling.TILE), _MOST_PASSES)

    def drawn_between(low: float, high: float) -> tuple[Array, Array]:
        generator.set_state(("MT19937", np.array(key, np.uint32), position, 0, 0.0))
        places, kept = [], []
        for start in range(0, count, tiling.TILE):
            draws = generator.random_sample(min(tiling.TILE, count - start))
            own = np.flatnonzero((low <= draws) & (draws < high))
            places.append((own + start).astype(np.int32 if count < 1 << 31 else np.int64))
            kept.append(draws[own])
        return np.concatenate(places), np.concatenate(kept)

    def ordered(places: Array, draws: Array) -> Array:
        return places[np.argsort(draws, kind="stable")]

    for number in range(passes):
        yield ordered(*drawn_between(number / passes, (number + 1) / passes))
