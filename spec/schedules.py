"""The orders in which a reduction may run.

The standard allows any binary tree over the elements in index order, with any number of init values between
them, and any order of scatter's updates. A schedule picks one tree and one order for each number of elements.
"""

import random
import re
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..dialect.errors import InputError
from ..dialect.types import Array

T = TypeVar("T")


class Schedule(ABC):
    @abstractmethod
    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        """Combine `leaf(0)` to `leaf(count - 1)`. No elements give `init`; an op without one has an element."""

    @abstractmethod
    def permutation(self, count: int) -> Array:
        """The order of scatter's updates, as positions in their index space."""


def _left_fold(positions: range, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
    if init is None:
        init, positions = leaf(positions[0]), positions[1:]
    for position in positions:
        init = combine(init, leaf(position))
    return init


@dataclass(frozen=True)
class Sequential(Schedule):
    """A left fold from init. Updates apply by ascending index."""

    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        return _left_fold(range(count), leaf, init, combine)

    def permutation(self, count: int) -> Array:
        return np.arange(count)

    def __str__(self) -> str:
        return "sequential"


@dataclass(frozen=True)
class Tree(Schedule):
    """Neighbours are paired level by level, and init joins once at the root. Updates apply by descending index."""

    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        subtrees = [] if init is None else [init]
        for position in range(count):
            subtrees.append(leaf(position))
            # As in counting in binary, each carry joins two subtrees of one size.
            for _ in range((position ^ (position + 1)).bit_length() - 1):
                _join_last_two(subtrees, combine)
        while len(subtrees) > 1:
            _join_last_two(subtrees, combine)
        return subtrees[0]

    def permutation(self, count: int) -> Array:
        return np.arange(count)[::-1]

    def __str__(self) -> str:
        return "tree"


@dataclass(frozen=True)
class Blocked(Schedule):
    """Each block is folded from its own init, and then the blocks are. The blocks of updates take turns."""

    size: int

    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        def block(number: int) -> T:
            return _left_fold(range(count)[number * self.size : (number + 1) * self.size], leaf, init, combine)

        return _left_fold(range(max(-(-count // self.size), 1)), block, None, combine)

    def permutation(self, count: int) -> Array:
        return np.argsort(np.arange(count) % self.size, kind="stable")

    def __str__(self) -> str:
        return f"blocked:{self.size}"


@dataclass(frozen=True)
class Random(Schedule):
    """A random tree with init at none or a few random places. Updates apply in a random order."""

    seed: int

    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        draw = self.generator(count).random
        inits = 0 if init is None else max(int(4 * draw()), count == 0)
        init_places = [int((count + 1) * draw()) for _ in range(inits)]
        eagerness = 0.5 + 0.45 * draw()  # from half on, few subtrees wait at a time
        subtrees: list[T] = []

        def push(value: T) -> None:
            subtrees.append(value)
            while len(subtrees) > 1 and draw() < eagerness:
                _join_last_two(subtrees, combine)

        for position in range(count + 1):
            if init is not None:
                for _ in range(init_places.count(position)):
                    push(init)
            if position < count:
                push(leaf(position))
        while len(subtrees) > 1:
            _join_last_two(subtrees, combine)
        return subtrees[0]

    def permutation(self, count: int) -> Array:
        draw = self.generator(count).random
        return np.argsort(np.fromiter((draw() for _ in range(count)), np.float64, count), kind="stable")

    def generator(self, count: int) -> random.Random:
        """Only `random()` may be drawn: Python promises to keep its stream, so a seed means the same everywhere."""
        return random.Random(self.seed << 64 | count)

    def __str__(self) -> str:
        return f"random:{self.seed}"


def _join_last_two(subtrees: list[T], combine: Callable[[T, T], T]) -> None:
    right = subtrees.pop()
    subtrees[-1] = combine(subtrees[-1], right)


SEQUENTIAL = Sequential()


def parse_schedule(text: str) -> Schedule:
    if text in ("sequential", "tree"):
        return SEQUENTIAL if text == "sequential" else Tree()
    if isinstance(text, str) and (match := re.fullmatch(r"blocked:(0*[1-9][0-9]{0,17})|random:([0-9]{1,40})", text)):
        return Blocked(int(match[1])) if match[1] else Random(int(match[2]))
    raise InputError(f"{text!r} is not a schedule; use sequential, tree, blocked:N with N above 0, or random:SEED")
