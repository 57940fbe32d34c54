"""Cuts work into tiles that stay in cache, and shares the tiles among the cores."""

import _thread
import contextvars
import itertools
import math
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias, TypeVar

import numpy as np

from ...dialect.types import Array
from ...spec.windows import WindowAxis, dilated, sliced
from ..cores import cores as cores
from ..cores import hand_off, wait_for

T = TypeVar("T")
R = TypeVar("R")
Box: TypeAlias = tuple[slice, ...]

TILE = 1 << 17  # elements; read it as `tiling.TILE`, so that tests can reach every path with small tensors

_MOST_THREADS = 4  # more only wait for Python's lock
_in_worker = contextvars.ContextVar("in_worker", default=False)


def boxes(shape: Sequence[int], most: int) -> list[Box]:
    """The index space in ascending order, as boxes of at most `most` elements."""
    axis, inner = len(shape), 1
    while axis and inner * shape[axis - 1] <= max(most, 1):
        axis -= 1
        inner *= shape[axis]
    whole = tuple(slice(0, size) for size in shape[axis:])
    if not axis:
        return [whole]
    size = shape[axis - 1]
    pieces = -(-size // max(most // inner, 1))
    cuts = [slice(size * i // pieces, size * (i + 1) // pieces) for i in range(pieces)]
    outer = [[slice(i, i + 1) for i in range(size)] for size in shape[: axis - 1]]
    return [(*box, *whole) for box in itertools.product(*outer, cuts)]


def boxes_between(shape: Sequence[int], start: int, stop: int) -> list[Box]:
    """The fewest boxes that hold the flat positions from `start` to `stop`, in ascending order."""
    if not shape:
        return [()]
    inner, found = math.prod(shape[1:]), []
    while start < stop:
        row, offset = divmod(start, inner)
        if not offset and (rows := (stop - start) // inner):
            found.append((slice(row, row + rows), *[slice(0, size) for size in shape[1:]]))
            start += rows * inner
        else:
            end = min(stop - row * inner, inner)
            found += [(slice(row, row + 1), *box) for box in boxes_between(shape[1:], offset, end)]
            start += end - offset
    return found


def shape_of(box: Box) -> tuple[int, ...]:
    return tuple([part.stop - part.start for part in box])


def along(x: Array, axis: int, part: slice | int) -> Array:
    return x[(*[slice(None)] * axis, part, ...)]


def broadcast_tile(x: Array, box: Box) -> Array:
    """A box of an operand whose axes of size 1 are broadcast."""
    return sliced(x, [part if size > 1 else slice(None) for part, size in zip(box, x.shape, strict=False)])


def extremes(x: Array) -> tuple[int, int]:
    """The least and the greatest of some integers."""
    x = x if x.dtype.kind in "biu" else x.astype(np.int8)  # NumPy is slow on narrower ones
    return int(x.min()), int(x.max())


def strided(x: Array, shape: Sequence[int], strides: Sequence[int]) -> Array:
    """`as_strided`, for ml_dtypes' types too. A stride that is never taken is left out, as it may be too large."""
    strides = [stride if size > 1 else 0 for size, stride in zip(shape, strides, strict=True)]
    return np.lib.stride_tricks.as_strided(x.view(f"V{x.itemsize}"), shape, strides, writeable=False).view(x.dtype)


def extent(axis: WindowAxis, windows: int) -> int:
    """How much of the padded input some neighbouring windows span."""
    return (windows - 1) * axis.stride + dilated(axis.size, axis.window_dilation)


def padding_for(window: Sequence[WindowAxis], extents: Sequence[int], shape: Sequence[int]) -> list[list[int]]:
    """The low, high and interior padding that give an input of this shape the extents."""
    high = [e - a.low - dilated(n, a.base_dilation) for e, a, n in zip(extents, window, shape, strict=True)]
    return [[axis.low for axis in window], high, [axis.base_dilation - 1 for axis in window]]


def sliding(x: Array, window: Sequence[WindowAxis], shape: Sequence[int]) -> Array:
    """A view with the axes of one window, but for those of size 1, and then the axes that count the windows."""
    pairs = list(zip(window, x.strides, strict=True))
    within = [(axis.size, axis.window_dilation * stride) for axis, stride in pairs if axis.size > 1]
    strides = [stride for _, stride in within] + [axis.stride * stride for axis, stride in pairs]
    return strided(x, [*[size for size, _ in within], *shape], strides)


def contiguous(x: Array) -> Array:
    """`x` in row-major order."""
    if x.flags.c_contiguous:
        return x
    if x.size >= 4096 and x.strides[-1] and x.strides[-1] % 256 == 0 and x.itemsize in x.strides[:-1]:
        # At such a stride a column's elements evict each other from the cache. Copy them to an odd stride first.
        axis = x.strides.index(x.itemsize)
        rows = np.moveaxis(x, axis, -1)
        if rows.shape[-1] >= 16:
            x = np.moveaxis(_with_gaps(rows), -1, axis)
    return x.copy()


def spaced(x: Array) -> Array:
    """`x` in row-major order, but with gaps between rows that would evict each other from the cache."""
    return contiguous(x) if x.shape[-1] * x.itemsize % 512 else _with_gaps(contiguous(x))


def _with_gaps(rows: Array) -> Array:
    copy = np.empty((*rows.shape[:-1], rows.shape[-1] + 64 // rows.itemsize), rows.dtype)[..., : rows.shape[-1]]
    copy[...] = rows
    return copy


def each(function: Callable[[T], R], items: Sequence[T], work: int, most: int = 0) -> list[R]:
    """`map`, on several threads if `work` elements are worth it. Each item must be independent of the others."""
    threads = 1 if work < 8 * TILE or _in_worker.get() else min(len(items), cores(), most or _MOST_THREADS)
    if threads < 2:
        return [function(item) for item in items]
    pending = deque((turn, partial(function, item)) for turn, item in enumerate(items))
    results: dict[int, R] = {}
    failures: list[BaseException] = []

    def work_through() -> None:
        _in_worker.set(True)
        while True:
            try:
                turn, task = pending.popleft()
            except IndexError:
                return
            try:
                results[turn] = task()
            except BaseException as failure:
                failures.append(failure)
                pending.clear()

    def help_out(lock: _thread.LockType) -> None:
        with lock:
            work_through()

    # Nobody waits for a thread that has yet to start, which refers to no array. The context carries `np.errstate`.
    locks = [_thread.allocate_lock() for _ in range(threads - 1)]
    for lock in locks:
        hand_off(partial(contextvars.copy_context().run, help_out, lock))
    contextvars.copy_context().run(work_through)
    if all(isinstance(failure, Exception) for failure in failures):  # Ctrl-C and the time limit wait for no tile
        wait_for(locks)
    if failures:
        raise failures[0]
    return [results.pop(turn) for turn in range(len(items))]
