"""Makes a failing program smaller, by lowering the decisions that generated it."""

from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from .generator.choices import Choices, Place
from .generator.ops import Sample, generate

T = TypeVar("T")

_REDRAWS = 2


def shrink(sample: Sample, failure: T, attempt: Callable[[Sample], T | None], attempts: int) -> tuple[Sample, T]:
    """`attempt` gives a sample's failure, or None if it lacks the fault. It is called at most `attempts` times."""
    shrinker = _Shrinker(sample, failure, attempt, attempts)
    while shrinker.lower_structure(_REDRAWS):
        pass
    while shrinker.lower_elements() | shrinker.shift_elements() | shrinker.lower_structure(0):
        pass
    return shrinker.best, shrinker.failure


class _Shrinker(Generic[T]):
    def __init__(self, sample: Sample, failure: T, attempt: Callable[[Sample], T | None], attempts: int) -> None:
        self.best, self.failure, self.attempt, self.attempts = sample, failure, attempt, attempts
        self.tried: dict[object, T | None] = {_content(sample): failure}

    def lower_structure(self, redraws: int) -> bool:
        """A smaller shape can lose the values that showed the fault, so it is tried with new ones as well."""
        before = self.best
        for name in before.choices.structure:
            for lower in range(self.best.choices.structure.get(name, 0)):
                structure = self.best.choices.structure | {name: lower}
                if self.adopts(structure, self.best.choices.elements) or any(
                    self.adopts(structure, None, str(seed)) for seed in range(redraws)
                ):
                    break
        return self.best is not before

    def lower_elements(self) -> bool:
        """Ever shorter runs of values become the simplest one, and what is left becomes the next simplest."""
        before, length = self.best, len(self.best.choices.elements)
        while length:
            names = [name for name, number in self.best.choices.elements.items() if number]
            for start in range(0, len(names), length):
                zeros = dict.fromkeys(names[start : start + length], 0)
                self.adopts(self.best.choices.structure, self.best.choices.elements | zeros)
            length = min(length, len(names)) // 2
        for name in [name for name, number in self.best.choices.elements.items() if number > 1]:
            self.adopts(self.best.choices.structure, self.best.choices.elements | {name: 1})
        return self.best is not before

    def shift_elements(self) -> bool:
        """The values that are left move to the front of their tensors, so that the rest can be cut off."""
        left = {place: number for place, number in self.best.choices.elements.items() if number}
        first = min((position for _, position in left), default=0)
        return any(
            self.adopts(self.best.choices.structure, {(name, i - by): number for (name, i), number in left.items()})
            for by in (first, first - 1, first // 2)
            if by > 0
        )

    def adopts(self, structure: Mapping[str, int], elements: Mapping[Place, int] | None, seed: str = "") -> bool:
        if self.attempts == 0:
            return False
        candidate = generate(self.best.op, Choices(seed, structure, elements))
        if (content := _content(candidate)) not in self.tried:
            self.attempts -= 1
            self.tried[content] = self.attempt(candidate)
        if (failure := self.tried[content]) is not None:
            self.best, self.failure = candidate, failure
        return failure is not None


def _content(sample: Sample) -> tuple[str | bytes, ...]:
    return (sample.text, *(array.tobytes() for array in sample.arguments))
