"""Makes the tensors of a failing case small, and their values plain."""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from ...dialect.program import Program
from ...dialect.types import TYPE_OF_DTYPE, Array, QuantizedType, TensorType
from ...transforms.cutting import MAIN
from ...transforms.resizing import resized
from .trials import Case, Fault

Axes: TypeAlias = tuple[tuple[int, int], ...]  # of arguments: each is a position and an axis

_MOST_RUNS, _RUNS_PER_HANG = 60, 20
_MOST_GROUPS = 64  # of axes that are tried for one size
_MOST_PLAIN = 4096  # elements; nobody reads more


def shrunk(fault: Fault, test: Callable[[Case], Fault | None]) -> Fault:
    shrinker = _Shrinker(fault, test)
    for lengths in (_much_shorter, _a_little_shorter):
        while shrinker.shorten_an_axis(lengths):
            pass
    while shrinker.halve_windows():
        pass
    shrinker.simplify_values()
    return shrinker.best


class _Shrinker:
    def __init__(self, fault: Fault, test: Callable[[Case], Fault | None]) -> None:
        self.best, self._test, self._runs_left = fault, test, _MOST_RUNS
        self._too_short: dict[Axes, int] = {}  # the greatest length at which the fault went away

    def shorten_an_axis(self, lengths: Callable[[int], list[int]]) -> bool:
        for axes, size in _linked_axes(self.best.case) if self._runs_left > 0 else ():
            for length in lengths(size):
                if self._too_short.get(axes, 0) < length < size:
                    if any(map(self._adopts, self._slices(axes, size, length))):
                        return True
                    self._too_short[axes] = length
        return False

    def halve_windows(self) -> bool:
        """An axis of windows and the axis that they slide over differ in size, and can be shortened only together."""
        case = self.best.case
        shapes = [argument.shape for argument in case.arguments]
        for axis in range(max(map(len, shapes), default=0) if self._runs_left > 0 else 0):
            sizes = {i: shape[axis] for i, shape in enumerate(shapes) if len(shape) > axis and shape[axis] > 1}
            if len(set(sizes.values())) < 2:
                continue
            for half in (0, 1):
                arguments = [
                    np.array_split(argument, 2, axis)[half].copy() if i in sizes else argument
                    for i, argument in enumerate(case.arguments)
                ]
                i = max(sizes, key=sizes.__getitem__)
                program = resized(case.program, [a.shape for a in arguments], sizes[i], arguments[i].shape[axis])
                if program and self._adopts(case._replace(program=program, arguments=arguments)):
                    return True
        return False

    def simplify_values(self) -> None:
        for i, type in enumerate(self.best.case.program.functions[MAIN].type.inputs):
            arguments = self.best.case.arguments
            assert isinstance(type, TensorType)
            if arguments[i].size > _MOST_PLAIN or (not type.rank and any(array.ndim for array in arguments)):
                continue  # a scalar among tensors is such as an init value, and another would mislead
            for plain in _plainer(arguments[i], type):
                case = self.best.case._replace(arguments=[*arguments[:i], plain, *arguments[i + 1 :]])
                if plain.tobytes() == arguments[i].tobytes() or self._adopts(case):
                    break

    def _slices(self, axes: Axes, size: int, length: int) -> Iterator[Case]:
        if program := _with_length(self.best.case, axes, size, length):
            for start in self._starts(program, size, length):
                arguments = list(self.best.case.arguments)
                for i, axis in axes:
                    arguments[i] = arguments[i].take(range(start, start + length), axis)
                yield self.best.case._replace(program=program, arguments=arguments)

    def _starts(self, program: Program, size: int, length: int) -> list[int]:
        """Around the illegal element if the axis reaches it, or else at either end."""
        fault = self.best
        if fault.verdict is None:
            return [0] if fault.outcome == "refusal" else [0, size - length]
        if fault.verdict.index is not None:
            type, old = program.functions[MAIN].type.outputs[fault.result], fault.results[fault.result].shape
            assert isinstance(type, TensorType)
            for index, before, after in zip(fault.verdict.index, old, type.shape, strict=True):
                if after is not None and after < before:
                    stride = max(round((size - length) / (before - after)), 1)
                    return [min(max(index - after // 2, 0) * stride, size - length)]
        return [0, size - length]

    def _adopts(self, case: Case) -> bool:
        self._runs_left -= 1
        fault = self._test(case) if self._runs_left >= 0 else None
        self._runs_left -= _RUNS_PER_HANG * bool(fault and fault.is_hang)
        self.best = fault or self.best
        return fault is not None


def _much_shorter(size: int) -> list[int]:
    return sorted({1, 2, size // 8, (size + 1) // 2})


def _a_little_shorter(size: int) -> list[int]:
    return [size - (1 << power) for power in reversed(range(size.bit_length()))]


def _linked_axes(case: Case) -> Iterator[tuple[Axes, int]]:
    """The least groups of axes that can be shortened together, the long ones first."""
    by_size: dict[int, list[tuple[int, int]]] = {}
    for i, argument in enumerate(case.arguments):
        for axis, size in enumerate(argument.shape):
            by_size.setdefault(size, []).append((i, axis))
    for size in sorted(by_size.keys() - {0, 1}, reverse=True):
        axes, taken = by_size[size], set[tuple[int, int]]()
        groups = (group for count in range(1, len(axes)) for group in itertools.combinations(axes, count))
        for group in [*itertools.islice(groups, _MOST_GROUPS), tuple(axes)]:
            if taken.isdisjoint(group) and any(_with_length(case, group, size, n) for n in {size // 2, size - 1}):
                taken.update(group)
                yield group, size


def _with_length(case: Case, axes: Axes, size: int, length: int) -> Program | None:
    types = case.program.functions[MAIN].type.inputs
    shapes = [list(type.shape) for type in types if isinstance(type, TensorType)]
    for i, axis in axes:
        shapes[i][axis] = shapes[i][axis] and length
    return resized(case.program, list(map(tuple, shapes)), size, length)


def _plainer(array: Array, type: TensorType) -> Iterator[Array]:
    """Floats do not become zeros, as a fault that shows on those is likely another one."""
    if isinstance(type.element, QuantizedType) and not type.element.min <= 0 < type.element.max:
        return
    yield np.ones_like(array)
    if TYPE_OF_DTYPE[array.dtype].kind != "float":
        yield np.zeros_like(array)
        return
    with np.errstate(all="ignore"):
        for digits in (0, 2):
            yield np.asarray(array.astype(np.float64).round(digits) + 0.0).astype(array.dtype)
