"""Running a region on sample values, in search of a counterexample."""

import itertools
import math
import random
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from typing import NamedTuple

import numpy as np

from ...analysis.bounds.intervals import Interval, as_array, digits, finite, number_text
from ...analysis.regions.laws import Lanes, Ranges, compares_in_order, deciding_values
from ...analysis.regions.reducers import Reducer
from ...dialect.program import Value
from ...dialect.types import Array, ElementType
from ...spec.companions.sources import Constant
from ...spec.conversion import widen
from ...spec.quantization import to_expressed, zero_point_of

_TRIALS = 2048
_MOST_PAIRS = 1 << 16
_INTEGERS = (1, 2, 3, 0, -1, -2, 7, -5, 100)
_FLOATS = (*_INTEGERS, 0.5, -100)
_COMPLEX = (1, 2, 1j, 0, -1, 3 - 2j)
_ROUNDINGS = 8
_LEAST_TOLERANCE = 2.0**-7  # a function can magnify rounding; a region that is wrong is wrong by far more


def samples(stored: Interval, element: ElementType, *, with_limits: bool = False) -> Array:
    """Values within a range, the simplest first. `with_limits` adds the ends of a float type."""
    if element.kind == "complex":
        return np.array(_COMPLEX, element.dtype)
    if element.kind == "float":
        limits = finite(element.storage)
        ends = [*stored.clipped(limits)] if with_limits else [end for end in stored if math.isfinite(end)]
        candidates, stored = [*_FLOATS, *ends], stored.clipped(limits)
    else:
        low, high = stored
        candidates = [*(zero_point_of(element) + step for step in _INTEGERS), high, low, (low + high) // 2]
    inside = [number for number in dict.fromkeys(candidates) if stored.low <= number <= stored.high]
    return as_array(inside or [stored.low], element)


def telling_values(reducer: Reducer, ranges: Ranges, known: Sequence[Array], leaves: int) -> Iterator[Lanes]:
    """What is worth a try beyond the samples: the values that decide the matter, if there are few such.

    Then the neighbours of the `known` values and of the region's constants, at which it may behave otherwise.
    """
    steps = reducer.body.steps
    # At the ends of a float type, overflow and underflow would pass for faults of the region.
    rounds = any(type.kind in ("float", "complex") for type in reducer.elements) and any(
        step.element.kind in ("float", "complex") and step.op.traits.accuracy != "exact" for step in steps
    )
    if deciding := None if rounds else deciding_values(reducer, ranges, leaves=leaves):
        yield deciding
    constants = [*known, *(step.function() for step in steps if isinstance(step.op, Constant))]
    if constants and (not deciding or (known and compares_in_order(reducer))):
        values = [_near(constants, *each, 3 if reducer.lanes > 1 else 5, rounds=rounds) for each in ranges]
        if math.prod(map(len, values)) ** leaves <= 4 * _MOST_PAIRS:
            yield values


def _near(constants: Sequence[Array], stored: Interval, element: ElementType, few: int, *, rounds: bool) -> Array:
    """A few samples, and what the range has of the constants, their neighbours and their opposites."""
    simple = samples(stored, element)[:few]
    if element.kind == "complex":
        return simple
    is_float, limits = element.kind == "float", stored
    centers = [x.item() for x in constants if x.size == 1 and x.dtype.kind != "c" and math.isfinite(x.item())]
    if is_float:
        limits = stored.clipped(finite(element.storage))
        most = finite(element.storage).high ** (1 / 3)  # so that a product of three leaves stays in the type
        centers = [x for x in centers if not rounds or 1 / most <= abs(x) <= most]
    numbers = [y if is_float else int(y) for x in centers for y in (x, x + 1, x - 1, -x)]
    inside = [number for number in dict.fromkeys(numbers) if limits.low <= number <= limits.high]
    return np.concatenate([simple, as_array(inside, element)])


def every_pair(values: Lanes, simple: Lanes) -> list[Lanes]:
    """Two leaves. Where all pairs are too many, each value meets itself and the simplest sample, on either side."""
    points = [grid.reshape(-1) for grid in np.meshgrid(*values, indexing="ij")]
    if (count := len(points[0])) ** 2 <= _MOST_PAIRS:
        return [[np.repeat(x, count) for x in points], [np.tile(x, count) for x in points]]
    pairs = [(x, np.broadcast_to(own[:1], count)) for x, own in zip(points, simple, strict=True)]
    return [[np.concatenate([x, x, y]) for x, y in pairs], [np.concatenate([x, y, x]) for x, y in pairs]]


def combinations(leaves: Sequence[Lanes]) -> list[Lanes]:
    """Trials that pick one sample for each lane of each leaf: every combination, or a fixed part of them."""
    picks = iter(_picks(tuple(len(values) for leaf in leaves for values in leaf)))
    return [[values[next(picks)] for values in leaf] for leaf in leaves]


@lru_cache(maxsize=64)
def _picks(sizes: tuple[int, ...]) -> Array:
    if math.prod(sizes) <= _TRIALS:
        picks = np.array(list(itertools.product(*map(range, sizes))))
    else:
        draws = np.frombuffer(random.Random(0).randbytes(_TRIALS * len(sizes)), np.uint8)
        picks = draws.reshape(_TRIALS, -1) % np.array(sizes)
    return picks[np.argsort(picks.sum(axis=1), kind="stable")].T


class Outcome(NamedTuple):
    lanes: Lanes
    size: Array | float = 0.0  # of the largest float on the way, by which rounding is measured
    met_nan: Array | bool = False


class Trial:
    def __init__(self, reducer: Reducer, captured: Mapping[Value, Array]) -> None:
        self.types, self._lanes = reducer.types[: reducer.lanes], len(reducer.body.returned)
        inexact = [type.expressed.kind in ("float", "complex") for type in reducer.types]
        floats = [slot for slot, lanes in enumerate(reducer.sources) if lanes and inexact[slot]]
        self._float_types = [reducer.types[slot] for slot in floats]
        self._computation = reducer.body._replace(returned=(*reducer.body.returned, *floats)).bind(captured)
        errors = [_ROUNDINGS * 2.0 ** -digits(type.expressed.part) for type in self._float_types]
        errors += [_LEAST_TOLERANCE for type in self._float_types if type.kind != "quantized"]
        self.tolerance = min(max(errors, default=0), 1)

    def __call__(self, left: Outcome, right: Outcome) -> Outcome:
        results = self._computation(*left.lanes, *right.lanes)
        size, met_nan = np.maximum(left.size, right.size), left.met_nan | right.met_nan
        for values, type in zip(results[self._lanes :], self._float_types, strict=True):
            magnitude = np.abs(_real(values, type))
            size, met_nan = np.fmax(size, np.where(np.isinf(magnitude), 0, magnitude)), met_nan | np.isnan(magnitude)
        return Outcome(results[: self._lanes], size, met_nan)

    def is_ordinary(self, outcome: Outcome) -> Array:
        """Whether the results are finite, and no NaN arose. What does not is not held against a region."""
        finite_lanes = (np.isfinite(_real(*pair)) for pair in zip(outcome.lanes, self.types, strict=True))
        ordinary: Array = reduce(np.logical_and, finite_lanes, np.logical_not(outcome.met_nan))
        return ordinary

    def differ(self, one: Outcome, other: Outcome, tolerance: float) -> Array:
        allowed, found = tolerance * np.maximum(one.size, other.size), []
        for first, second, type in zip(one.lanes, other.lanes, self.types, strict=True):
            is_near = np.abs(_real(first, type) - _real(second, type)) < allowed
            found.append((widen(first, type.storage) != widen(second, type.storage)) & ~is_near)
        different: Array = reduce(np.logical_or, found)
        return different

    def text(self, outcome: Outcome, trial: int) -> str:
        texts = [value_text(values[trial]) for values in outcome.lanes]
        return texts[0] if len(texts) == 1 else f"({', '.join(texts)})"


def _real(values: Array, type: ElementType) -> Array:
    return to_expressed(values, type).astype(np.complex128 if type.kind == "complex" else np.float64)


def value_text(value: Array) -> str:
    number = value.item()
    if isinstance(number, bool):
        return str(number).lower()
    return f"{number:g}" if isinstance(number, complex) else number_text(number)
