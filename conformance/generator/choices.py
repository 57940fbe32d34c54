"""The decisions that make a program. Each has a name, and is a number of which 0 is the simplest.

Any numbers give a valid program, so the shrinker only has to lower them, and knows nothing of ops.
"""

import random
from collections.abc import Mapping, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Place: TypeAlias = tuple[str, int]  # a tensor's name, and a flat position in it


class Choices:
    def __init__(
        self, seed: str, structure: Mapping[str, int] | None = None, elements: Mapping[Place, int] | None = None
    ) -> None:
        """What is None is drawn from the seed. Otherwise it is replayed, and a decision that it lacks is 0."""
        self._draw = random.Random(seed).random  # the one method whose stream Python promises to keep
        self._given_structure, self._given_elements = structure, elements
        self.structure: dict[str, int] = {}  # types, shapes and attributes
        self.elements: dict[Place, int] = {}  # the arguments' values
        self.features: set[str] = set()  # what is unusual about the program, in words

    def pick(self, name: str, options: Sequence[T], plain: float = 0.0) -> T:
        """With the chance `plain` it is the first option. Otherwise all are as likely."""
        self.structure[name] = self._number(self._given_structure, name, len(options), plain)
        return options[self.structure[name]]

    def element(self, place: Place, options: Sequence[T]) -> T:
        self.elements[place] = self._number(self._given_elements, place, len(options), 0.0)
        return options[self.elements[place]]

    def flag(self, name: str, chance: float) -> bool:
        return self.pick(name, (False, True), 1 - 2 * chance)

    def feature(self, name: str, chance: float) -> bool:
        return self.note(name, self.flag(name, chance))

    def note(self, feature: str, is_present: object) -> bool:
        if is_present:
            self.features.add(feature)
        return bool(is_present)

    def shuffled(self, name: str, items: Sequence[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.pick(f"{name} {i}", range(len(left)))) for i in range(len(items))]

    def _number(self, given: Mapping[T, int] | None, name: T, count: int, plain: float) -> int:
        if given is not None:
            return min(given.get(name, 0), count - 1)
        return 0 if self._draw() < plain else int(self._draw() * count)
