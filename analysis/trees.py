"""Some of the trees that the standard allows: those worth trying, and the one that NumPy folds quickest."""

from collections.abc import Callable, Sequence

import numpy as np

from ..dialect.types import Array
from ..spec.schedules import Blocked, Random, Schedule, Tree


def spread(count: int) -> list[Schedule]:
    """Schedules to try beside the sequential one, on up to `count` elements. Random ones are the slowest to run."""
    sizes = [size for size in (2, 4, 8, 16, 32, 64, 128, 256, 1024) if size < max(count, 5)]
    seeds = range(16 if count <= 1 << 8 else 4 if count <= 1 << 16 else 1)
    return [Tree(), *map(Blocked, sizes), *map(Random, seeds)]


def pairwise(
    tile: Sequence[Array], combine: Callable[[Sequence[Array], Sequence[Array]], Sequence[Array]]
) -> Sequence[Array]:
    """Join neighbouring rows level by level, until one is left. An odd row waits for the next level."""
    while (height := len(tile[0])) > 1:
        pairs = combine([x[: height - 1 : 2] for x in tile], [x[1::2] for x in tile])
        tile = [np.concatenate([pair, x[-1:]]) for pair, x in zip(pairs, tile, strict=True)] if height % 2 else pairs
    return [x[0] for x in tile]
