"""convolution."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, TypeVar, cast

import numpy as np

from ...dialect.types import Array, Shape, Size
from ..attribute_fields import AttributeField, Integer, Integers, Numbers, PerAxis, PerAxisFlags, Precisions
from ..constraints import Findings, Unevaluable
from ..op import Op
from ..predicates import are_axes, dim, is_unique, merged, sizes_differ
from ..quantization import quantized_dimension
from ..signature import INTEGER, Slot
from ..windows import Padding, WindowAxis, is_padding
from . import contraction
from .contraction import Contraction
from .rules import Rule, holds, positive, require, result_shape

T = TypeVar("T")


class _OrEmpty(AttributeField[T]):
    """As in the official verifier, an empty list stands for an omitted one."""

    def read(self, op: Op) -> T:
        value: Any = super().read(op)
        return cast(T, value if len(value) else self.fallback(op))


class _Window(PerAxis, _OrEmpty[tuple[int, ...]]): ...


class _WindowFlags(PerAxisFlags, _OrEmpty[tuple[int, ...]]): ...


class _WindowPadding(Padding, _OrEmpty[Array]): ...


class Convolution(Contraction, name="convolution"):
    """Slides `rhs` over the padded and dilated `lhs`, and sums the products over the window and the input features."""

    window_strides = _Window("i3")
    padding: Any = _WindowPadding("i4")
    lhs_dilation = _Window("i5")
    rhs_dilation = _Window("i6")
    window_reversal = _WindowFlags("i7")
    dimension_numbers = Numbers("i8", "stablehlo.conv")
    input_batch_dimension = Integer("i8", default=0, within=dimension_numbers)
    input_feature_dimension = Integer("i9", default=0, within=dimension_numbers)
    input_spatial_dimensions = Integers("i10", default=(), within=dimension_numbers)
    kernel_input_feature_dimension = Integer("i11", default=0, within=dimension_numbers)
    kernel_output_feature_dimension = Integer("i12", default=0, within=dimension_numbers)
    kernel_spatial_dimensions = Integers("i13", default=(), within=dimension_numbers)
    output_batch_dimension = Integer("i14", default=0, within=dimension_numbers)
    output_feature_dimension = Integer("i15", default=0, within=dimension_numbers)
    output_spatial_dimensions = Integers("i16", default=(), within=dimension_numbers)
    feature_group_count = Integer("i17")
    batch_group_count = Integer("i18")
    precision_config = Precisions("i19", default=("DEFAULT", "DEFAULT"))

    @property
    def window_rank(self) -> int:
        if not 2 <= self.lhs.rank == self.rhs.rank:
            raise Unevaluable
        return self.lhs.rank - 2

    @property
    def input_dimensions(self) -> tuple[int, ...]:
        return self.input_batch_dimension, *self.input_spatial_dimensions, self.input_feature_dimension

    @property
    def kernel_dimensions(self) -> tuple[int, ...]:
        return (
            *self.kernel_spatial_dimensions,
            self.kernel_input_feature_dimension,
            self.kernel_output_feature_dimension,
        )

    @property
    def output_dimensions(self) -> tuple[int, ...]:
        return self.output_batch_dimension, *self.output_spatial_dimensions, self.output_feature_dimension

    @cached_property
    def window(self) -> list[WindowAxis]:
        sizes = [dim(self.rhs, d) or 0 for d in self.kernel_spatial_dimensions]
        low, high = self.padding.T.tolist()
        return list(map(WindowAxis, sizes, self.window_strides, low, high, self.lhs_dilation, self.rhs_dilation))

    @property
    def window_counts(self) -> list[Size]:
        axes = zip(self.window, self.input_spatial_dimensions, self.kernel_spatial_dimensions, strict=True)
        return [None if dim(self.rhs, k) is None else axis.num_windows(dim(self.lhs, d)) for axis, d, k in axes]

    def result_shapes(self) -> list[Shape]:
        batch = dim(self.lhs, self.input_batch_dimension)
        sizes: list[Size] = [None if batch is None else batch // self.batch_group_count, *self.window_counts]
        sizes.append(dim(self.rhs, self.kernel_output_feature_dimension))
        return [tuple(sizes[self.output_dimensions.index(d)] for d in range(len(sizes)))]

    @property
    def summed_axes(self) -> tuple[int, ...]:
        return self.kernel_dimensions[:-1]

    def result_axis(self, rhs_axis: int) -> int:
        return self.output_feature_dimension

    def factors(self, lhs: Array, rhs: Array) -> Iterator[tuple[Array, Array]]:
        batch, *spatial, features = (self.static_result_shape[d] for d in self.output_dimensions)
        groups = self.feature_group_count * self.batch_group_count
        lhs, rhs = lhs.transpose(self.input_dimensions), rhs.transpose(self.kernel_dimensions)
        depth, rows = rhs.shape[-2], batch * math.prod(spatial)
        if self.batch_group_count > 1:
            lhs = lhs.reshape(groups, batch, *lhs.shape[1:])
        else:
            lhs = np.moveaxis(lhs.reshape(*lhs.shape[:-1], groups, depth), -2, 0)
        # Each element of the kernel meets one element of the window, in every position of the window.
        for tap in np.ndindex(rhs.shape[:-2]) if depth else ():
            flips = zip(tap, self.window, self.window_reversal, strict=True)
            offsets = [axis.size - 1 - offset if is_reversed else offset for offset, axis, is_reversed in flips]
            reaches = list(map(WindowAxis.reach, self.window, offsets, lhs.shape[2:-1], spatial))
            met = np.zeros((groups, batch, *spatial, depth), lhs.dtype)
            met[:, :, *(windows for windows, _ in reaches)] = lhs[:, :, *(inputs for _, inputs in reaches)]
            weights = rhs[tap].reshape(depth, groups, features // groups)
            yield met.reshape(groups, rows, depth), weights.swapaxes(0, 1)

    @cached_property
    def sums_shape(self) -> tuple[int, int, int]:
        *positions, features = (self.static_result_shape[d] for d in self.output_dimensions)
        groups = self.feature_group_count * self.batch_group_count
        return groups, math.prod(positions), features // groups

    def arranged(self, sums: Array) -> Array:
        shape = [self.static_result_shape[d] for d in self.output_dimensions]
        return sums.swapaxes(0, 1).reshape(shape).transpose(np.argsort(self.output_dimensions))


class _PaddingOperand(Slot[Array]):
    def read(self, op: Op) -> Array:
        if (value := op.known_value(2)) is None:
            raise Unevaluable
        return value


class DynamicConv(Convolution, name="dynamic_conv"):
    """`convolution`, with the padding as an operand."""

    reads_operand_values = True

    padding = _PaddingOperand("i3", INTEGER, rank=2)
    window_strides = _Window("i4")

    @property
    def window_counts(self) -> list[Size]:
        return [None] * self.window_rank if self.known_value(2) is None else super().window_counts


def _padding_has_pairs(op: DynamicConv) -> Findings:
    for type in DynamicConv.padding.tensors(op):
        if merged([type.shape, (op.window_rank, 2)]) is None:
            yield f"padding is {type}, but must have shape [{op.window_rank}, 2]"


def _spatial(name: str) -> Rule:
    return holds(f"size({name}) = rank(lhs) - 2", lambda op: len(getattr(op, name)) == op.window_rank, name, "lhs")


def _layout(name: str) -> Rule:
    def check(op: Convolution) -> Findings:
        yield from is_unique(name, getattr(op, name))
        yield from are_axes(name, getattr(op, name), "lhs", op.window_rank + 2)

    return Rule(f"is_unique({name}) and 0 <= {name} < rank(lhs)", check)


def _divisible(tensor: str, axis: str, count: str, needs: str) -> Rule:
    def test(op: Convolution) -> bool:
        return not (dim(getattr(op, tensor), getattr(op, axis)) or 0) % getattr(op, count)

    return holds(f"dim({tensor}, {axis}) % {count} = 0", test, tensor, axis, count).after(needs)


def _kernel_fits_a_group(op: Convolution) -> Findings:
    features, depth = dim(op.lhs, op.input_feature_dimension), dim(op.rhs, op.kernel_input_feature_dimension)
    if features is not None and sizes_differ(features // op.feature_group_count, depth):
        groups = f"{features} input features in {op.feature_group_count} groups"
        yield f"rhs takes {depth} input features, but lhs has {groups if op.feature_group_count > 1 else features}"


def _quantized_along(tensor: str, axis: str) -> Rule:
    def test(op: Convolution) -> bool:
        return quantized_dimension(getattr(op, tensor).element) in (None, getattr(op, axis))

    return holds(f"quantization_dimension({tensor}) in [None, {axis}]", test, tensor, axis)


_RULES = dict(  # noqa: C408
    c1=holds("2 <= rank(lhs) = rank(rhs)", lambda op: 2 <= op.lhs.rank == op.rhs.rank, "lhs", "rhs"),
    c2=_spatial("window_strides"),
    c3=positive("window_strides"),
    c4=Rule("shape(padding) = [rank(lhs) - 2, 2]", lambda op: is_padding(op.padding, op.window_rank)),
    c5=_spatial("lhs_dilation"),
    c6=positive("lhs_dilation"),
    c7=_spatial("rhs_dilation"),
    c8=positive("rhs_dilation"),
    c9=_spatial("window_reversal"),
    c10=_divisible("lhs", "input_batch_dimension", "batch_group_count", "c13 c22"),
    c11=_divisible("lhs", "input_feature_dimension", "feature_group_count", "c13 c21"),
    c12=_spatial("input_spatial_dimensions"),
    c13=_layout("input_dimensions"),
    c14=Rule(
        "dim(rhs, kernel_input_feature_dimension) = dim(lhs, input_feature_dimension) / feature_group_count",
        _kernel_fits_a_group,
        "c11 c18",
    ),
    c15=_divisible("rhs", "kernel_output_feature_dimension", "batch_group_count", "c18 c22"),
    c16=_divisible("rhs", "kernel_output_feature_dimension", "feature_group_count", "c18 c21"),
    c17=_spatial("kernel_spatial_dimensions"),
    c18=_layout("kernel_dimensions"),
    c19=_spatial("output_spatial_dimensions"),
    c20=_layout("output_dimensions"),
    c21=positive("feature_group_count"),
    c22=positive("batch_group_count"),
    c23=holds(
        "feature_group_count = 1 or batch_group_count = 1",
        lambda op: 1 in (op.feature_group_count, op.batch_group_count),
        *("feature_group_count", "batch_group_count"),
    ).after("c21 c22"),
    c24=contraction.TWO_PRECISIONS,
    c25=result_shape(
        "the batch of a group, the number of windows along each spatial axis, and the output features",
        "c2 c3 c4 c5 c6 c7 c8 c10 c12 c17 c18 c19 c20 c26",
    ),
    c26=holds("rank(result) = rank(lhs)", lambda op: op.result.rank == op.window_rank + 2, "result", "lhs"),
    # The standard gives the result the operands' type too, but JAX's preferred_element_type widens it.
    c27=contraction.PLAIN_OPERANDS_MATCH,
    c28=contraction.QUANTIZED_TOGETHER,
    c29=_quantized_along("rhs", "kernel_output_feature_dimension"),
    c30=_quantized_along("result", "output_feature_dimension"),
    c31=contraction.SAME_STORAGE.after("c28"),
    c32=contraction.SAME_EXPRESSED.after("c28"),
    c33=contraction.PER_TENSOR_STAYS.after("c28"),
    c34=contraction.WEIGHT_ONLY.after("c28"),
)
require(Convolution, **_RULES)
require(DynamicConv, **{**_RULES, "c4": _RULES["c4"]._replace(check=_padding_has_pairs, needs="i3")})
