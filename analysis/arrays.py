"""Views of arrays that repeat their elements."""

from typing import Any

import numpy as np

from ..dialect.types import Array


def compact(array: Array) -> Array:
    """A broadcast without its repeats: each axis that only repeats has size 1."""
    if 0 not in array.strides or not array.size:
        return array
    return array[tuple(slice(None if stride else 1) for stride in array.strides)]


def broadcast(array: Any, shape: tuple[int, ...]) -> Array:
    """`np.broadcast_to`, which is slow, where that changes anything."""
    return array if isinstance(array, np.ndarray) and array.shape == shape else np.broadcast_to(array, shape)
