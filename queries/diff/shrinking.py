"""Makes the arguments of a witness simple: as many zeros, ones and whole numbers as the difference allows."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...analysis.bits import same
from ...dialect.types import Array, ElementType, QuantizedType, TensorType
from ...spec.conversion import constant, widen

_MOST_TRIES = 120  # to clear parts of the arguments


def simplifications(
    arguments: Sequence[Array], types: Sequence[TensorType], still_shows: Callable[[list[Array]], bool]
) -> Iterator[list[Array]]:
    """Ever simpler arguments for which `still_shows` holds."""
    current = list(arguments)

    def attempt(i: int, candidate: Array) -> bool:
        changed = [*current[:i], np.asarray(candidate), *current[i + 1 :]]
        if is_kept := not same(candidate, current[i]).all() and still_shows(changed):
            current[:] = changed
        return is_kept

    plain = set()
    for i, type in enumerate(types):
        fills = [np.full(current[i].shape, value, current[i].dtype) for value in _plain_values(type.element)]
        if any(same(fill, current[i]).all() or attempt(i, fill) for fill in fills):
            plain.add(i)
        elif type.element.kind in ("float", "complex"):
            wide = widen(current[i], type.element.storage)
            any(attempt(i, (np.round(wide * parts) / parts + 0.0).astype(current[i].dtype)) for parts in (1, 4, 64))
        yield list(current)
    for i in sorted(set(range(len(types))) - plain):
        runs = [range(current[i].size)]
        for run in runs:  # it grows: what cannot be cleared is halved
            if len(runs) > _MOST_TRIES // (len(types) - len(plain)):
                break
            candidate = current[i].copy()
            candidate.flat[run.start : run.stop] = _plain_values(types[i].element)[0]
            if attempt(i, candidate):
                yield list(current)
            elif len(run) > 1 and not same(candidate, current[i]).all():
                runs += [run[len(run) // 2 :], run[: len(run) // 2]]


def _plain_values(element: ElementType) -> list[Array]:
    if isinstance(element, QuantizedType):
        return [constant(element.zero_points[0], element.storage)]
    return [value for value in (constant(0, element), constant(1, element)) if value == value]
