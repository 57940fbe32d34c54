"""Keeps the tensors of a run within the memory limit."""

import math
import weakref
from collections.abc import Sequence

import numpy as np

from ..dialect.limits import Limits
from ..dialect.types import Array, TensorType, Type
from ..spec.execution import Datum

MOST_AXES = 32  # NumPy broadcasts no more
SMALL = 1 << 12  # results below this many bytes are not worth the bookkeeping
TILES = 1 << 20  # bytes of working space that are not counted, as the tiles of any kernel take as many
OUT_OF_MEMORY = "the machine has no more memory; a lower --max-memory refuses such a job before it starts"


def bytes_of(type: Type) -> int:
    """A view counts in full, as the next op may copy it. An axis of size 0 counts as 1 where NumPy would refuse."""
    if not isinstance(type, TensorType):
        return 0
    extent = type.element.dtype.itemsize * math.prod(size or 1 for size in type.shape)
    return 0 if 0 in type.shape and extent < 1 << 62 else extent


def owner_of(array: Array) -> Array:
    """The array whose memory this one shows."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array


class Memory:
    def __init__(self, limits: Limits) -> None:
        self.limits, self.in_use = limits, 0
        self._held: dict[int, weakref.ref[Array]] = {}

    def has_room_for(self, size: int) -> bool:
        return self.in_use + size <= self.limits.memory

    def reserve(self, size: int, what: str = "its result") -> None:
        self.limits.require_memory(size, what, self.in_use)

    def reserve_working_space(self, size: int) -> None:
        """`size` includes the results that the op has yet to make."""
        if size > TILES:
            self.reserve(size, "its result, with its working space,")

    def hold(self, values: Sequence[Datum]) -> None:
        """Count the values' memory for as long as anything refers to it."""
        for value in values:
            if isinstance(value, np.ndarray) and id(owner := owner_of(value)) not in self._held and owner.flags.owndata:
                self._count(owner)

    def _count(self, owner: Array) -> None:
        key, size = id(owner), owner.nbytes

        def release(_: object) -> None:
            del self._held[key]
            self.in_use -= size

        self._held[key] = weakref.ref(owner, release)
        self.in_use += size
