"""Windows over a padded and dilated tensor, as reduce_window, select_and_scatter and convolution have them."""

import math
from collections.abc import Iterable, Sequence
from types import EllipsisType
from typing import NamedTuple

import numpy as np

from ..dialect.types import Array, Size, shape_text
from .attribute_fields import Matrix
from .constraints import Finding, Findings
from .op import Op


class WindowAxis(NamedTuple):
    size: int
    stride: int = 1
    low: int = 0
    high: int = 0
    base_dilation: int = 1
    window_dilation: int = 1

    def num_windows(self, input_size: Size) -> Size:
        if input_size is None:
            return None
        padded_input_size = self.low + dilated(input_size, self.base_dilation) + self.high
        dilated_window_size = dilated(self.size, self.window_dilation)
        is_empty_window = padded_input_size == 0 or dilated_window_size > padded_input_size
        return 0 if is_empty_window else (padded_input_size - dilated_window_size) // self.stride + 1

    def input_position(self, window: int, offset: int, input_size: int) -> int | None:
        """Where in the input an element of a window comes from. None if it is padding, or a hole of the dilation."""
        padded_position = window * self.stride + offset * self.window_dilation
        position, in_hole = divmod(padded_position - self.low, self.base_dilation)
        return position if not in_hole and 0 <= position < input_size else None

    def reach(self, offset: int, input_size: int, num_windows: int) -> tuple[slice, slice]:
        """The windows whose element at `offset` comes from the input, and the input's elements that those are."""
        shift = offset * self.window_dilation - self.low
        common = math.gcd(self.stride, self.base_dilation)
        window_step, input_step = self.base_dilation // common, self.stride // common
        # Solve window * stride + shift = position * base_dilation for the first window that is past the low padding.
        phase = -shift // common * pow(input_step, -1, window_step)
        earliest = max(-(shift // self.stride), 0)
        window = earliest + (phase - earliest) % window_step
        position = (window * self.stride + shift) // self.base_dilation
        count = min(-((window - num_windows) // window_step), -((position - input_size) // input_step))
        if shift % common or count <= 0:
            return slice(0, 0), slice(0, 0)
        return evenly(window, count, window_step), evenly(position, count, input_step)


def evenly(start: int, count: int, step: int) -> slice:
    """`count` positions from `start` on. A step that is never taken is left out, as it may be too large for NumPy."""
    return slice(start, start + dilated(count, step), step if count > 1 else 1)


def sliced(tensor: Array, slices: Iterable[slice]) -> Array:
    """A view, also of a rank-0 tensor."""
    index: tuple[slice | EllipsisType, ...] = (*slices, ...)
    return tensor[index]


def dilated(size: int, dilation: int) -> int:
    return 0 if size == 0 else (size - 1) * dilation + 1


def window_indices(
    window: Sequence[WindowAxis], window_index: Sequence[int], input_shape: Sequence[int]
) -> list[tuple[int, ...] | None]:
    """The input's index for each element of one window, in ascending order. None stands for padding."""
    indices: list[tuple[int, ...] | None] = []
    for offsets in np.ndindex(*[axis.size for axis in window]):
        positions = map(WindowAxis.input_position, window, window_index, offsets, input_shape)
        index = tuple(position for position in positions if position is not None)
        indices.append(index if len(index) == len(window) else None)
    return indices


class Padding(Matrix):
    def fallback(self, op: Op) -> Array:
        return np.zeros((op.window_rank, 2), np.int64)


def is_padding(padding: Array, rank: int) -> Findings:
    if padding.shape != (rank, 2):
        message = f"padding has shape {shape_text(padding.shape)}, but must have shape [{rank}, 2]"
        yield Finding(message, "give one [low, high] pair for each axis of the window")


def pad(operand: Array, value: Array, low: Sequence[int], high: Sequence[int], interior: Sequence[int]) -> Array:
    """The standard's `pad`. Negative padding removes elements, after the interior padding is in."""
    shape, sources, targets = [], [], []
    for size, before, after, gap in zip(operand.shape, low, high, interior, strict=True):
        step = gap + 1
        padded = max(before + dilated(size, step) + after, 0)
        start = min(max(-(before // step), 0), size)
        stop = max(min(-((before - padded) // step), size), start)
        shape.append(padded)
        sources.append(slice(start, stop))
        targets.append(evenly(before + start * step if stop > start else 0, stop - start, step))
    kept = sliced(operand, sources)
    if kept.shape == tuple(shape):
        return kept
    result = np.full(shape, value, operand.dtype)
    result[tuple(targets)] = kept
    return result
