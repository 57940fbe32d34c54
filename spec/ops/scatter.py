"""stablehlo.scatter."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.diagnostics import counted
from ...dialect.program import Region
from ...dialect.types import Array, Shape, TensorType, shape_text
from ..attribute_fields import Flag, Integer, Integers, Numbers
from ..constraints import Finding, Findings, Unevaluable
from ..execution import Execution
from ..indexing import (
    IndexMap,
    account_for_axes,
    batch_sizes,
    excludes_index_vector_dim,
    have_same_length,
    is_index_vector_dim,
    maps_each_component,
    paired_sizes_agree,
)
from ..op import first
from ..predicates import are_axes, common_shape, have_same_shape, is_sorted, is_unique, numbered, sizes_differ
from ..reduction import (
    Reduction,
    agreed_count,
    elements_at,
    have_same_elements,
    index_space,
    is_reducer,
    results_have_elements,
    results_have_shape,
    store,
)
from ..signature import INTEGER, Body, Tensor, Tensors


class Scatter(Reduction, name="scatter"):
    """Combines each element of `updates` into a copy of `inputs`, at the place that `scatter_indices` gives.

    The inputs and updates are converted to the types of `update_computation`, which may be wider, and the results
    have those types. A backend may apply the updates in any order. An element whose place is out of bounds is
    skipped alone: the rest of its window still applies.

    The axes of the updates in `update_window_dims` span a window, and have the `update_window_dim_sizes`. The other
    axes, with the `update_scatter_dim_sizes`, pick an index vector, which lies along `index_vector_dim` of the
    indices. An element's place is the sum of three parts: that vector, at the axes `scatter_dims_to_operand_dims`;
    its position along `scatter_indices_batching_dims`, at `input_batching_dims`; and its position in the window, at
    the axes that are neither batching axes nor in `inserted_window_dims`.

    `indices_are_sorted` and `unique_indices` are promises to a backend. They change no result here.
    """

    inputs = Tensors("i1")
    scatter_indices = Tensor("i2", INTEGER)
    updates = Tensors("i3")
    scatter_dimension_numbers = Numbers("i4", "stablehlo.scatter")
    update_window_dims = Integers("i4", default=(), within=scatter_dimension_numbers)
    inserted_window_dims = Integers("i5", default=(), within=scatter_dimension_numbers)
    input_batching_dims = Integers("i6", default=(), within=scatter_dimension_numbers)
    scatter_indices_batching_dims = Integers("i7", default=(), within=scatter_dimension_numbers)
    scatter_dims_to_operand_dims = Integers("i8", default=(), within=scatter_dimension_numbers)
    index_vector_dim = Integer("i9", default=0, within=scatter_dimension_numbers)
    indices_are_sorted = Flag("i10")
    unique_indices = Flag("i11")
    update_computation = Body("i12")
    results = Tensors(None)

    @property
    def reducer(self) -> Region:
        return self.update_computation

    @property
    def reduced(self) -> Sequence[TensorType]:
        return self.inputs

    @cached_property
    def index_map(self) -> IndexMap:
        return IndexMap(
            self.update_window_dims,
            self.inserted_window_dims,
            self.input_batching_dims,
            self.scatter_indices_batching_dims,
            self.scatter_dims_to_operand_dims,
            self.index_vector_dim,
        )

    def variadic_count(self) -> int:
        return agreed_count(self, len(self.operand_types) - 1)

    def result_shapes(self) -> list[Shape]:
        return [input.shape for input in self.inputs]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        count = len(self.inputs)
        inputs, scatter_indices, updates = operands[:count], operands[count], operands[count + 1 :]
        update_computation = execution.computation(self.update_computation)
        results = [np.array(input) for input in self.converted(inputs)]
        update_indices = list(index_space(updates[0].shape))
        for position in execution.schedule.permutation(len(update_indices)):
            update_index = update_indices[position]
            result_index = self.result_index(update_index, scatter_indices)
            if all(0 <= i < size for i, size in zip(result_index, results[0].shape, strict=True)):
                updates_converted = self.converted(elements_at(updates, update_index))
                store(
                    results, result_index, update_computation(*elements_at(results, result_index), *updates_converted)
                )
        return results

    def result_index(self, update_index: tuple[int, ...], scatter_indices: Array) -> list[int]:
        axes, vector_dim = range(self.inputs[0].rank), self.index_vector_dim
        update_scatter_index = [i for d, i in enumerate(update_index) if d not in self.update_window_dims]
        if vector_dim < scatter_indices.ndim:
            vector: tuple[int | slice, ...] = (
                *update_scatter_index[:vector_dim],
                slice(None),
                *update_scatter_index[vector_dim:],
            )
            start_index = [int(component) for component in scatter_indices[vector]]
        else:
            start_index = [int(scatter_indices[tuple(update_scatter_index)])]

        full_start_index = [0 for _ in axes]
        for d_start, d_input in enumerate(self.scatter_dims_to_operand_dims):
            full_start_index[d_input] = start_index[d_start]

        full_batching_index = [0 for _ in axes]
        for d_input, d_start in zip(self.input_batching_dims, self.scatter_indices_batching_dims, strict=True):
            full_batching_index[d_input] = update_scatter_index[d_start - (0 if d_start < vector_dim else 1)]

        update_window_index = (update_index[d] for d in self.update_window_dims)
        inserted = self.inserted_window_dims + self.input_batching_dims
        full_window_index = [0 if d in inserted else next(update_window_index) for d in axes]

        return [full_start_index[d] + full_batching_index[d] + full_window_index[d] for d in axes]


@Scatter.constraint("c1", "same(shape(inputs...))")
def inputs_have_one_shape(op: Scatter) -> Findings:
    """One index addresses all inputs, so they have one shape."""
    yield from have_same_shape(numbered("inputs", op.inputs))


@Scatter.constraint(
    "c2", "rank(inputs[0]) = size(update_window_dims) + size(inserted_window_dims) + size(input_batching_dims)"
)
def every_input_axis_has_a_role(op: Scatter) -> Findings:
    """Each axis of the inputs is spanned by the window, inserted into it, or a batching axis."""
    yield from account_for_axes(
        "inputs[0]",
        first(op.inputs).rank,
        update_window_dims=op.update_window_dims,
        inserted_window_dims=op.inserted_window_dims,
        input_batching_dims=op.input_batching_dims,
    )


@Scatter.constraint("c3", "same(shape(updates...))")
def updates_have_one_shape(op: Scatter) -> Findings:
    """The updates are applied in step, so they have one shape."""
    yield from have_same_shape(numbered("updates", op.updates))


@Scatter.constraint(
    "c4",
    "shape(updates[0]) = combine(update_scatter_dim_sizes, update_window_dim_sizes)",
    needs="c2 c7 c8 c9 c11 c13 c22",
)
def updates_have_a_window_for_each_index(op: Scatter) -> Findings:
    """The updates have one window for each index vector, and a window is no larger than the inputs."""
    shape, input_shape = common_shape(op.updates), common_shape(op.inputs)
    scatter_sizes = batch_sizes(op.scatter_indices, op.index_vector_dim)
    update_scatter_sizes = tuple(size for d, size in enumerate(shape) if d not in op.update_window_dims)
    if len(update_scatter_sizes) != len(scatter_sizes) or any(map(sizes_differ, update_scatter_sizes, scatter_sizes)):
        found = (
            f"outside update_window_dims, updates[0] {shape_text(shape)} has sizes {shape_text(update_scatter_sizes)}"
        )
        yield f"{found}, but scatter_indices holds {shape_text(scatter_sizes)} index vectors"
        return
    for d_update, d_input in zip(op.update_window_dims, op.index_map.spanned_dims(len(input_shape)), strict=True):
        size, bound = shape[d_update], input_shape[d_input]
        if size is not None and bound is not None and size > bound:
            yield f"axis {d_update} of updates[0] is a window of size {size}, but input axis {d_input} has {bound}"


@Scatter.constraint("c5", "0 < size(inputs) = size(updates) = N")
def each_input_has_updates(op: Scatter) -> Findings:
    """There is at least one input, and each has one tensor of updates."""
    try:
        op.variadic_count()
    except Unevaluable:
        message = f"there are {counted(len(op.operand_types), 'operand')} for {counted(len(op.result_types), 'result')}"
        yield Finding(message, "list N inputs, the indices and then N updates, for N results")


@Scatter.constraint("c6", "element_type(updates...) = element_type(inputs...)", needs="i1 i3")
def updates_match_inputs(op: Scatter) -> Findings:
    """Updates have their input's element type, even where the accumulator is wider."""
    yield from have_same_elements("updates", op.updates, op.inputs)


@Scatter.constraint("c7", "is_unique(update_window_dims) and is_sorted(update_window_dims)")
def update_window_dims_ascend(op: Scatter) -> Findings:
    """The window's axes map to the inputs' in order, each once."""
    yield from is_unique("update_window_dims", op.update_window_dims)
    yield from is_sorted("update_window_dims", op.update_window_dims)


@Scatter.constraint("c8", "0 <= update_window_dims < rank(updates[0])")
def update_window_dims_are_axes(op: Scatter) -> Findings:
    """The window's axes are axes of the updates."""
    yield from are_axes("update_window_dims", op.update_window_dims, "updates", first(op.updates).rank)


@Scatter.constraint("c9", "is_unique(concatenate(inserted_window_dims, input_batching_dims))")
def unspanned_dims_are_unique(op: Scatter) -> Findings:
    """An axis that the window does not span is inserted or a batching axis, once."""
    yield from is_unique(
        "inserted_window_dims with input_batching_dims", op.inserted_window_dims + op.input_batching_dims
    )


@Scatter.constraint("c10", "is_sorted(inserted_window_dims)")
def inserted_window_dims_ascend(op: Scatter) -> Findings:
    """The inserted axes are a set, written in one way."""
    yield from is_sorted("inserted_window_dims", op.inserted_window_dims)


@Scatter.constraint("c11", "0 <= inserted_window_dims < rank(inputs[0])")
def inserted_window_dims_are_axes(op: Scatter) -> Findings:
    """The inserted axes are axes of the inputs."""
    yield from are_axes("inserted_window_dims", op.inserted_window_dims, "input", first(op.inputs).rank)


@Scatter.constraint("c12", "is_sorted(input_batching_dims)")
def input_batching_dims_ascend(op: Scatter) -> Findings:
    """The inputs' batching axes are listed in order. Their partners in the indices need not be."""
    yield from is_sorted("input_batching_dims", op.input_batching_dims)


@Scatter.constraint("c13", "0 <= input_batching_dims < rank(inputs[0])")
def input_batching_dims_are_axes(op: Scatter) -> Findings:
    """The inputs' batching axes are axes of the inputs."""
    yield from are_axes("input_batching_dims", op.input_batching_dims, "input", first(op.inputs).rank)


@Scatter.constraint("c14", "is_unique(scatter_indices_batching_dims)")
def indices_batching_dims_are_unique(op: Scatter) -> Findings:
    """An axis of the indices is the partner of at most one axis of the inputs."""
    yield from is_unique("scatter_indices_batching_dims", op.scatter_indices_batching_dims)


@Scatter.constraint("c15", "0 <= scatter_indices_batching_dims < rank(scatter_indices)")
def indices_batching_dims_are_axes(op: Scatter) -> Findings:
    """The indices' batching axes are axes of the indices."""
    axes = op.scatter_indices_batching_dims
    yield from are_axes("scatter_indices_batching_dims", axes, "scatter_indices", op.scatter_indices.rank)


@Scatter.constraint("c16", "index_vector_dim not in scatter_indices_batching_dims")
def index_vector_dim_is_not_batched(op: Scatter) -> Findings:
    """The axis that holds an index's components cannot also count batches."""
    axes = op.scatter_indices_batching_dims
    yield from excludes_index_vector_dim("scatter_indices_batching_dims", axes, op.index_vector_dim)


@Scatter.constraint("c17", "size(input_batching_dims) = size(scatter_indices_batching_dims)")
def batching_dims_come_in_pairs(op: Scatter) -> Findings:
    """Each batching axis of the inputs has a partner in the indices."""
    yield from have_same_length(
        input_batching_dims=op.input_batching_dims, scatter_indices_batching_dims=op.scatter_indices_batching_dims
    )


@Scatter.constraint(
    "c18",
    "dim(inputs[0], input_batching_dims...) = dim(scatter_indices, scatter_indices_batching_dims...)",
    needs="c9 c13 c14 c15 c16",
)
def batch_sizes_agree(op: Scatter) -> Findings:
    """Each batch of the inputs has its own indices, so paired axes have one size."""
    input = first(op.inputs).with_shape(common_shape(op.inputs))
    indices_dims = op.scatter_indices_batching_dims
    yield from paired_sizes_agree(
        "inputs[0]", input, op.input_batching_dims, "scatter_indices", op.scatter_indices, indices_dims
    )


@Scatter.constraint(
    "c19",
    "size(scatter_dims_to_operand_dims) = "
    "index_vector_dim < rank(scatter_indices) ? dim(scatter_indices, index_vector_dim) : 1",
    needs="c22",
)
def each_index_component_has_an_axis(op: Scatter) -> Findings:
    """Each component of an index vector addresses one axis of the inputs."""
    axes = op.scatter_dims_to_operand_dims
    yield from maps_each_component("scatter_dims_to_operand_dims", axes, op.scatter_indices, op.index_vector_dim)


@Scatter.constraint("c20", "is_unique(concatenate(scatter_dims_to_operand_dims, input_batching_dims))")
def addressed_dims_are_unique(op: Scatter) -> Findings:
    """An axis of the inputs is addressed by one index component or by the batch, not by two things."""
    axes = op.scatter_dims_to_operand_dims + op.input_batching_dims
    yield from is_unique("scatter_dims_to_operand_dims with input_batching_dims", axes)


@Scatter.constraint("c21", "0 <= scatter_dims_to_operand_dims < rank(inputs[0])")
def addressed_dims_are_axes(op: Scatter) -> Findings:
    """Index components address axes of the inputs."""
    yield from are_axes("scatter_dims_to_operand_dims", op.scatter_dims_to_operand_dims, "input", first(op.inputs).rank)


@Scatter.constraint("c22", "0 <= index_vector_dim <= rank(scatter_indices)")
def index_vector_dim_is_an_axis(op: Scatter) -> Findings:
    """The index vectors lie along an axis of the indices. One past the last axis makes each element a vector."""
    yield from is_index_vector_dim(op.index_vector_dim, "scatter_indices", op.scatter_indices)


@Scatter.constraint(
    "c23",
    "update_computation has type (tensor<E0>, ..., tensor<EN-1>, tensor<E0>, ..., tensor<EN-1>) -> "
    "(tensor<E0>, ..., tensor<EN-1>) where is_promotable(element_type(inputs[i]), Ei)",
    needs="i1",
)
def update_computation_is_a_reducer(op: Scatter) -> Findings:
    """The region combines a current value and an update for each input, in the input's type or a wider one."""
    yield from is_reducer("update_computation", op.update_computation, [input.element for input in op.inputs])


@Scatter.constraint("c24", "shape(inputs...) = shape(results...)")
def results_have_the_inputs_shape(op: Scatter) -> Findings:
    """Each result is an updated copy of its input."""
    if len(op.results) != len(op.inputs):
        yield f"there are {counted(len(op.inputs), 'input')}, but {counted(len(op.results), 'result')}"
    else:
        yield from results_have_shape(op.results, common_shape(op.inputs))


@Scatter.constraint("c25", "element_type(results[i]) = Ei for all i in [0, N)", needs="c23")
def results_have_the_accumulators_type(op: Scatter) -> Findings:
    """A result has the type in which it was accumulated, not that of its input."""
    if len(op.results) != len(op.inputs):
        raise Unevaluable
    yield from results_have_elements(op.results, op.accumulators)
