"""Turns the folds of one op into possible results, and remembers which choice belongs to which op."""

import bisect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds.bounds import Bounds
from ...analysis.bounds.value_sets import (
    FIXED,
    MOST_WORLD_ELEMENTS,
    TANGLED,
    Possible,
    exactly,
    first_why,
    known,
    padded,
)
from ...analysis.trees import spread
from ...dialect.types import Array, ElementType, index_of
from ...spec.op import Op
from ...spec.schedules import SEQUENTIAL, Random, Schedule
from ..wording import named
from .ranking import Candidates
from .trees import Found, Trees

Evaluate = Callable[[Schedule], Sequence[Array]]
Group = tuple[Array, Trees]  # flat positions in the results, and the fold that has a lane for each

_MOST_WORK = 1 << 26
_LONGEST_RANDOM_TREE = 1 << 14  # it takes a step at a time, and no backend has it


class _Record(NamedTuple):
    op: Op
    shape: tuple[int, ...]
    legal: int  # how many of the options are legal; any others are only tolerated
    schedules: Sequence[Schedule]  # the first options
    searches: Sequence[tuple[Array, Found]]  # the others


@dataclass
class Choices:
    is_thorough: bool
    has_more: Any = False  # a thorough search may find other values illegal
    _work: int = 0
    _starts: list[int] = field(default_factory=lambda: [0])
    _records: list[_Record] = field(default_factory=list)

    def folded(
        self, op: Op, types: Sequence[ElementType], groups: Sequence[Group], evaluate: Evaluate
    ) -> list[Possible]:
        """An element that is in no group has only its sequential value."""
        reference = [np.asarray(result) for result in evaluate(SEQUENTIAL)]
        shape, size = reference[0].shape, reference[0].size
        if not groups:
            return list(map(exactly, reference))
        is_thorough = self.is_thorough and self._work < _MOST_WORK
        is_fixed, complete, fixed_bits = np.ones(size, bool), np.ones(size, bool), np.zeros(size, np.uint8)
        bounds = [Bounds(result.flatten(), result.flatten(), np.zeros(size, bool)) for result in reference]
        searches = []
        for places, fold in groups:
            is_decided = all(np.all(same(each.low, each.high) & ~each.nan) for each in fold.bounds)
            is_of_use = not is_decided and (fold.is_fixed.any() if is_thorough else fold.is_exact.all())
            found = fold.search(is_thorough=is_thorough) if is_of_use else None
            is_fixed[places], complete[places] = fold.is_fixed, found is not None and found.complete & fold.is_exact
            complete[places] |= is_decided
            self.has_more |= np.any(fold.is_exact & ~complete[places]) and not np.all(fold.is_order_free)
            fixed_bits[places] = fold.is_exact * fold.fixed_bits
            for whole, part in zip(bounds, fold.bounds, strict=True):
                whole.low[places], whole.high[places], whole.nan[places] = part.low, part.high, part.nan
            if found is not None:
                searches.append((places, found))
                self._work += found.work

        schedules: list[Schedule] = [SEQUENTIAL]
        if is_thorough and np.any(is_fixed & ~complete):
            longest = max(fold.count for _, fold in groups)
            quick = [s for s in spread(longest) if longest <= _LONGEST_RANDOM_TREE or not isinstance(s, Random)]
            schedules += quick[: MOST_WORLD_ELEMENTS // (2 * size)]
        runs = [reference, *map(evaluate, schedules[1:])]
        legal = len(runs) + max((len(found.options[0]) for _, found in searches), default=0)
        count = legal + max((len(found.tolerated) for _, found in searches if found.tolerated is not None), default=0)
        choice = np.where(is_fixed, self._add(_Record(op, shape, legal, schedules, searches)).reshape(-1), TANGLED)
        why = first_why([leaves for _, fold in groups for leaves in fold.leaves]) or named(op)
        results = []
        for i, type in enumerate(types):
            worlds = padded(np.stack([np.reshape(run[i], -1) for run in runs]), count)
            for places, found in searches:
                worlds[len(runs) : len(runs) + len(found.options[i]), places] = found.options[i]
                if found.tolerated is not None:
                    worlds[legal : legal + len(found.tolerated), places] = found.tolerated
            result = known(type.storage, worlds, bounds[i], choice, complete, why, fixed_bits)
            if (candidates := groups[0][1].candidates) and candidates.input == i and len(groups[0][0]) == size:
                result = self._one_of(op, result, candidates, type)
            results.append(result.map(lambda part: part.reshape(shape)))
        return results

    def _one_of(self, op: Op, result: Possible, candidates: Candidates, type: ElementType) -> Possible:
        """No option is known to be legal: that depends on the choices before it."""
        if np.all(result.complete):
            return result
        worlds = np.concatenate([result.worlds[:1], candidates.indices])
        choice = np.where(result.is_exact, FIXED, self.of_schedules(op, result.low.size, []))
        return known(type.storage, worlds, result.bounds, choice, candidates.is_complete, result.why)

    def _add(self, record: _Record) -> Array:
        """The numbers of new choices, one for each element."""
        numbers = self._starts[-1] + np.arange(np.prod(record.shape, dtype=np.int64))
        self._records.append(record)
        self._starts.append(self._starts[-1] + len(numbers))
        return numbers.reshape(record.shape)

    def of_schedules(self, op: Op, count: int, schedules: Sequence[Schedule]) -> Array:
        return self._add(_Record(op, (count,), len(schedules), schedules, ()))

    def repeated(self, choice: Array) -> Array:
        """New choices with the same options, as another process has them."""
        if not np.any(choice >= 0):
            return choice
        at = self._record_of(int(choice.max()))
        shift = self._starts[-1] - self._starts[at]
        self._add(self._records[at])
        return np.where(choice >= 0, choice + shift, choice)

    def legal_options(self, choices: Array) -> Array:
        return np.array([record.legal for record in self._records])[np.searchsorted(self._starts, choices, "right") - 1]

    def describe(self, choice: int, option: int) -> str:
        at = self._record_of(choice)
        record, place = self._records[at], choice - self._starts[at]
        index = list(index_of(place, record.shape))
        how = f"the schedule {record.schedules[option if option < len(record.schedules) else 0]}"
        for places, found in record.searches:
            if place in places and 0 <= option - len(record.schedules) < len(found.options[0]):
                how = f"the order {found.describe(option - len(record.schedules), int(np.argmax(places == place)))}"
        return f"{f'element {index} of ' if index else ''}{named(record.op)} takes {how}"

    def _record_of(self, choice: int) -> int:
        return bisect.bisect_right(self._starts, choice) - 1
