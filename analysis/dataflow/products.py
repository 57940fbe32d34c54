"""How far the sums of a dot or a convolution can get, in any order. Quantized factors count from their zero points."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...dialect.types import Array, ElementType, QuantizedType, Size
from ...spec.companions.contraction import Contraction
from ...spec.companions.convolution import Convolution
from ...spec.companions.dot import DotProduct
from ...spec.conversion import widen
from ...spec.quantization import parameters, quantized_dimension
from ...spec.windows import WindowAxis
from ..bounds.assumptions import OPERAND_BITS
from ..bounds.intervals import HUGE, Interval, digits, finite, point, rounded_to, spanning, zero_points
from ..folds import Count, fold_of, most_in_a_window, taps_within
from .constants import HIGHEST_RANK

_OPERAND_ROUNDING = 4 * 2.0 ** -OPERAND_BITS["DEFAULT"]  # a backend may round both factors
_MOST_TAP_SETS = 64  # beyond which all taps count as meeting


@dataclass(frozen=True)
class ProductSums:
    """A channel is one position along the axes of the weights that are not summed."""

    op: Contraction
    factors: tuple[Interval, Interval]
    count: Count
    weights: int | None = None  # which operand is taken element by element
    by_channel: tuple[Array, Array] | None = None  # the least and the greatest sum; the summed axes have size 1

    @cached_property
    def term(self) -> Interval:
        return self.factors[0].times(self.factors[1]).hull(point(0))

    @cached_property
    def reach(self) -> Interval:
        """Of every partial sum."""
        if self.by_channel is None:
            return self.term.times(point(self.count.terms))
        return Interval(self.by_channel[0].min(), self.by_channel[1].max())

    @cached_property
    def ratios(self) -> Array:
        """What one step of a sum is in steps of the result, for each channel or at most."""
        op = self.op
        lhs, rhs, result = (_scales(tensor.element) for tensor in (op.lhs, op.rhs, op.result))
        axis = quantized_dimension(op.rhs.element)
        is_paired = axis is not None and quantized_dimension(op.result.element) == op.result_axis(axis)
        ratios = lhs * rhs / (result if is_paired else result.min())
        if axis is None or self.weights != 1:
            return np.asarray(ratios.max())
        return np.asarray(ratios).reshape([-1 if each == axis else 1 for each in range(op.rhs.rank)])

    def rescaled(self) -> tuple[Array, Array]:
        """The ends of the sums in steps of the result, before they are rounded."""
        low, high = (np.asarray(end, np.float64) * self.ratios for end in self.by_channel or self.reach)
        return low, high

    def result(self) -> Interval | None:
        """The stored values of the result, where integers do not wrap."""
        op, element = self.op, self.op.result.element
        if self.count.is_assumed or self.reach.magnitude >= HUGE:
            return None
        if not any(tensor.element.expressed.kind == "float" for tensor in (op.lhs, op.rhs)):
            if element.kind != "float":
                return self.reach
            return rounded_to(self.reach, element) if self.reach.magnitude < 1 << 63 else None
        if op.accumulation_type or element.expressed.kind != "float" or element.expressed.bits < 16:
            return None
        low, high = self.rescaled()
        real = Interval(float(low.min()), float(high.max()))
        if not real.magnitude * max(_scales(element).max(), 1) < min(finite(element.expressed).high / 4, 1e37):
            return None
        # The sum is in f32 or wider. The factors and the result may each be rounded a few times in a narrower type.
        error = math.exp(min(self.count.terms * 2.0**-23, 100)) * (1 + _OPERAND_ROUNDING)
        error *= 1 + 8 * 2.0 ** -digits(element.expressed)
        underflow = (self.count.terms + 1) * 2.0**-120
        real = Interval(real.low * error - underflow * (real.low < 0), real.high * error + underflow * (real.high > 0))
        if not isinstance(element, QuantizedType):
            return rounded_to(real, element)
        if element.expressed.bits < 32 or zero_points(element).magnitude > 1 << 20:
            return None
        return Interval(math.floor(real.low) - 1, math.ceil(real.high) + 1).plus(zero_points(element))

    def with_weights(self, side: int, stored: Array) -> "ProductSums":
        """The worst case of a channel has each other factor at the end of its range that its weight favours."""
        op = self.op
        tensor = (op.lhs, op.rhs)[side]
        axes = tuple(op.summed_axes if side or not isinstance(op, DotProduct) else op.lhs_contracting_dimensions)
        element, other = tensor.element, self.factors[1 - side].hull(point(0))
        weights, wide = widen(stored, element.storage), np.int64 if element.bits <= 32 else object
        if isinstance(element, QuantizedType) and any(element.zero_points):
            weights = weights.astype(wide) - parameters(element, tensor.rank).zero_points.astype(wide)
        lows, highs = [], []
        for meeting in _meeting_weights(op, weights):
            negative, positive = (
                np.asarray(part(meeting, 0).sum(axes, wide, keepdims=True)).astype(object)
                for part in (np.minimum, np.maximum)
            )
            lows.append(positive * other.low + negative * other.high)
            highs.append(positive * other.high + negative * other.low)
        ends = np.array(lows, object).min(0), np.array(highs, object).max(0)
        low, high = (np.asarray(np.clip(end, *self.reach), object) for end in ends)
        return replace(self, weights=side, by_channel=(low, high))


def _meeting_weights(op: Contraction, weights: Array) -> Iterator[Array]:
    """Padding and holes keep some taps of a kernel from ever meeting the input together. Each set that does."""
    if type(op) is not Convolution:
        yield weights
        return
    sizes = [op.lhs.shape[axis] for axis in op.input_spatial_dimensions]
    choices = list(map(_meeting_taps, op.window, sizes, op.window_reversal))
    for taps in itertools.product(*choices) if math.prod(map(len, choices)) <= _MOST_TAP_SETS else [()]:
        own = dict(zip(op.kernel_spatial_dimensions, taps, strict=False))
        yield weights[tuple(own.get(axis, slice(None)) for axis in range(weights.ndim))]


def _meeting_taps(axis: WindowAxis, size: Size, is_reversed: int) -> list[slice]:
    if size is None or not (count := axis.num_windows(size)) or axis.size * axis.base_dilation > _MOST_TAP_SETS**2:
        return [slice(None)]
    # Past the low padding, a window has no taps that the one a period before it lacks.
    period = axis.base_dilation
    inside = min(max(-(-axis.low // axis.stride), 0), count - 1) + period
    windows = range(min(inside, count))
    if len(windows) > _MOST_TAP_SETS**2:
        return [slice(None)]
    found = {range(axis.size)[:: -1 if is_reversed else 1][taps_within(axis, w, size)] for w in windows}
    ascending = [taps[:: 1 if taps.step > 0 else -1] for taps in found]
    if range(axis.size) in ascending:
        return [slice(None)]
    return [slice(taps.start, taps.stop, taps.step) if taps else slice(0) for taps in ascending]


def product_sums(op: Contraction, lhs: Interval, rhs: Interval) -> ProductSums:
    """From the stored ranges of the operands."""
    fold = fold_of(op)
    assert fold is not None
    count = fold.count
    if type(op) is Convolution and not count.is_assumed and op.rhs.is_static:
        sizes = [op.lhs.bounds[axis] for axis in op.input_spatial_dimensions]
        taps = math.prod(map(most_in_a_window, op.window, sizes)) if count.terms else 0
        count = Count(taps * op.rhs.static_shape[op.kernel_input_feature_dimension])
    left, right = (
        stored.plus(spanning(-zero for zero in zero_points(tensor.element)))
        for stored, tensor in ((lhs, op.lhs), (rhs, op.rhs))
    )
    return ProductSums(op, (left, right), count._replace(terms=min(count.terms, HUGE)))


def weight_sides(op: Contraction) -> list[int]:
    """The operands that may serve as weights, if they are constant."""
    tensors = op.lhs, op.rhs
    if any(tensor.element.storage.kind == "float" or tensor.rank > HIGHEST_RANK for tensor in tensors):
        return []
    return [1, 0] if isinstance(op, DotProduct) else [1]


def _scales(element: ElementType) -> Array:
    return element.expressed_scales.astype(np.float64) if isinstance(element, QuantizedType) else np.ones(1)
