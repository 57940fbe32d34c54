"""stablehlo.reduce_window."""

import math
from collections.abc import Sequence
from functools import cached_property

from ...dialect.program import Region
from ...dialect.types import Array, Shape
from ..attribute_fields import Integers, PerAxis
from ..constraints import Findings
from ..execution import Execution
from ..op import first
from ..predicates import are_positive, common_shape, has_one_per_axis, has_shape, have_same_shape, merged, numbered
from ..reduction import (
    ReductionWithInit,
    elements_at,
    empty_results,
    execute_schedule,
    have_one_count,
    have_same_elements,
    index_space,
    is_reducer,
    results_have_elements,
    store,
)
from ..signature import Body
from ..windows import Padding, WindowAxis, is_padding, window_indices


class ReduceWindow(ReductionWithInit, name="reduce_window"):
    """Slides a window over `inputs`, and reduces each position of it to one element of the results.

    The inputs are dilated and padded with their init values, so padding takes part in the reduction. Negative
    padding removes elements. Each window is then a `reduce` over all of its axes, with the same promotion.

    Along each axis, a dilation d turns a size n above 0 into `(n - 1) * d + 1`. With the input dilated and padded to
    size p, and the window dilated to size w, `num_windows` is `(p - w) // stride + 1`, or 0 if w is above p.
    """

    window_dimensions = Integers("i3")
    window_strides = PerAxis("i4")
    base_dilations = PerAxis("i5")
    window_dilations = PerAxis("i6")
    padding = Padding("i7")
    body = Body("i8")

    @property
    def reducer(self) -> Region:
        return self.body

    @property
    def window_rank(self) -> int:
        return first(self.inputs).rank

    @cached_property
    def window(self) -> list[WindowAxis]:
        low, high = self.padding.T.tolist()
        sizes, strides = self.window_dimensions, self.window_strides
        return list(map(WindowAxis, sizes, strides, low, high, self.base_dilations, self.window_dilations))

    @property
    def is_padded(self) -> bool:
        """Whether init values are put around or between the elements of the inputs."""
        return any(axis.low > 0 or axis.high > 0 or axis.base_dilation > 1 for axis in self.window)

    def result_shapes(self) -> list[Shape]:
        return [tuple(map(WindowAxis.num_windows, self.window, common_shape(self.inputs)))] * len(self.inputs)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        count = len(self.inputs)
        inputs, init_values = operands[:count], operands[count:]
        body = execution.computation(self.body)
        results = empty_results(self.static_result_shape, self.accumulators)
        execution.admit_windows(math.prod(self.window_dimensions), results[0].size, inputs[0].size)
        for result_index in index_space(results[0].shape):
            indices = window_indices(self.window, result_index, inputs[0].shape)
            leaves = [self.converted(init_values if index is None else elements_at(inputs, index)) for index in indices]
            store(
                results, result_index, execute_schedule(leaves, self.converted(init_values), body, execution.schedule)
            )
        return results


@ReduceWindow.constraint("c1", "0 < size(inputs) = size(init_values) = size(results) = N")
def counts_agree(op: ReduceWindow) -> Findings:
    """There is at least one input, and each has one init value and one result."""
    yield from have_one_count(op)


@ReduceWindow.constraint("c2", "same(shape(inputs...))")
def inputs_have_one_shape(op: ReduceWindow) -> Findings:
    """One window slides over all inputs, so they have one shape."""
    yield from have_same_shape(numbered("inputs", op.inputs))


@ReduceWindow.constraint("c3", "element_type(inputs...) = element_type(init_values...)", needs="i1")
def init_values_match_inputs(op: ReduceWindow) -> Findings:
    """An init value pads its input, so it has that input's element type."""
    yield from have_same_elements("init_values", op.init_values, op.inputs)


@ReduceWindow.constraint("c4", "size(window_dimensions) = rank(inputs[0])")
def window_has_every_axis(op: ReduceWindow) -> Findings:
    """The window has a size along each axis: 1 where nothing is reduced."""
    yield from has_one_per_axis("window_dimensions", op.window_dimensions, "input", op.window_rank)


@ReduceWindow.constraint("c5", "0 < window_dimensions")
def window_is_not_empty(op: ReduceWindow) -> Findings:
    """A window holds at least one element."""
    yield from are_positive("window_dimensions", op.window_dimensions)


@ReduceWindow.constraint("c6", "size(window_strides) = rank(inputs[0])")
def strides_have_every_axis(op: ReduceWindow) -> Findings:
    """The window has a stride along each axis."""
    yield from has_one_per_axis("window_strides", op.window_strides, "input", op.window_rank)


@ReduceWindow.constraint("c7", "0 < window_strides")
def strides_are_positive(op: ReduceWindow) -> Findings:
    """The window moves forward."""
    yield from are_positive("window_strides", op.window_strides)


@ReduceWindow.constraint("c8", "size(base_dilations) = rank(inputs[0])")
def base_dilations_have_every_axis(op: ReduceWindow) -> Findings:
    """The inputs have a dilation along each axis."""
    yield from has_one_per_axis("base_dilations", op.base_dilations, "input", op.window_rank)


@ReduceWindow.constraint("c9", "0 < base_dilations")
def base_dilations_are_positive(op: ReduceWindow) -> Findings:
    """A dilation is the distance between neighbouring elements: 1 leaves no hole."""
    yield from are_positive("base_dilations", op.base_dilations)


@ReduceWindow.constraint("c10", "size(window_dilations) = rank(inputs[0])")
def window_dilations_have_every_axis(op: ReduceWindow) -> Findings:
    """The window has a dilation along each axis."""
    yield from has_one_per_axis("window_dilations", op.window_dilations, "input", op.window_rank)


@ReduceWindow.constraint("c11", "0 < window_dilations")
def window_dilations_are_positive(op: ReduceWindow) -> Findings:
    """A dilation is the distance between a window's neighbouring elements: 1 skips none."""
    yield from are_positive("window_dilations", op.window_dilations)


@ReduceWindow.constraint("c12", "shape(padding) = [rank(inputs[0]), 2]")
def padding_has_a_pair_for_every_axis(op: ReduceWindow) -> Findings:
    """Each axis has a low and a high padding."""
    yield from is_padding(op.padding, op.window_rank)


@ReduceWindow.constraint(
    "c13",
    "body has type (tensor<E0>, ..., tensor<EN-1>, tensor<E0>, ..., tensor<EN-1>) -> (tensor<E0>, ..., tensor<EN-1>)"
    " where is_promotable(element_type(inputs[i]), Ei)",
    needs="i1",
)
def body_is_a_reducer(op: ReduceWindow) -> Findings:
    """The body combines two scalars for each input into one, in the input's type or a wider one of its kind."""
    yield from is_reducer("body", op.body, [input.element for input in op.inputs])


@ReduceWindow.constraint("c14", "same(shape(results...))")
def results_have_one_shape(op: ReduceWindow) -> Findings:
    """Each position of the window gives one element of every result."""
    yield from have_same_shape(numbered("results", op.results))


@ReduceWindow.constraint("c15", "shape(results[0]) = num_windows", needs="c1 c4 c5 c6 c7 c8 c9 c10 c11 c12")
def results_count_the_windows(op: ReduceWindow) -> Findings:
    """Along each axis, the result counts the positions at which the dilated window fits the padded input."""
    # Where the first result has a `?`, another may say what it is.
    shape = merged(result.shape for result in op.results) or op.results[0].shape
    yield from has_shape("results[0]", op.results[0].with_shape(shape), op.result_shapes()[0])


@ReduceWindow.constraint("c16", "element_type(results[i]) = Ei for all i in [0, N)", needs="c1 c13")
def results_have_the_accumulators_type(op: ReduceWindow) -> Findings:
    """A result has the type in which it was accumulated, not that of its input."""
    yield from results_have_elements(op.results, op.accumulators)
