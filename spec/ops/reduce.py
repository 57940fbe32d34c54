"""stablehlo.reduce."""

from collections.abc import Sequence

from ...dialect.program import Region
from ...dialect.types import Array, Shape
from ..attribute_fields import Integers
from ..constraints import Findings
from ..execution import Execution
from ..op import first
from ..predicates import are_axes, common_shape, have_same_shape, is_unique, numbered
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
    results_have_shape,
    store,
)
from ..signature import Body


class Reduce(ReductionWithInit, name="reduce"):
    """Combines the elements of `inputs` along `dimensions` with `body`, and drops those axes.

    The inputs and init values are first converted to the types of `body`, which may be wider, and the results have
    those types. The elements keep their index order, but a backend picks the tree and may use init any number of
    times. A result with no elements to combine is the converted init value.
    """

    dimensions = Integers("i3")
    body = Body("i4")

    @property
    def reducer(self) -> Region:
        return self.body

    def result_shapes(self) -> list[Shape]:
        shape = tuple(size for axis, size in enumerate(common_shape(self.inputs)) if axis not in self.dimensions)
        return [shape] * len(self.inputs)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        count = len(self.inputs)
        inputs, init_values_converted = operands[:count], self.converted(operands[count:])
        body = execution.computation(self.body)
        shape = inputs[0].shape
        kept = [axis for axis in range(len(shape)) if axis not in self.dimensions]
        results = empty_results([shape[axis] for axis in kept], self.accumulators)
        for result_index in index_space(results[0].shape):
            position = dict(zip(kept, result_index, strict=True))
            slice_index = [position.get(axis, slice(None)) for axis in range(len(shape))]
            input_slices = [input[(*slice_index, ...)] for input in inputs]
            leaves = [self.converted(elements_at(input_slices, index)) for index in index_space(input_slices[0].shape)]
            store(results, result_index, execute_schedule(leaves, init_values_converted, body, execution.schedule))
        return results


@Reduce.constraint("c1", "same(shape(inputs...))")
def inputs_have_one_shape(op: Reduce) -> Findings:
    """The inputs are reduced in step, so they have one shape."""
    yield from have_same_shape(numbered("inputs", op.inputs))


@Reduce.constraint("c2", "element_type(inputs...) = element_type(init_values...)", needs="i1")
def init_values_match_inputs(op: Reduce) -> Findings:
    """An init value has its input's element type, even where the accumulator is wider."""
    yield from have_same_elements("init_values", op.init_values, op.inputs)


@Reduce.constraint("c3", "0 < size(inputs) = size(init_values) = size(results) = N")
def counts_agree(op: Reduce) -> Findings:
    """There is at least one input, and each has one init value and one result."""
    yield from have_one_count(op)


@Reduce.constraint("c4", "0 <= dimensions < rank(inputs[0])")
def dimensions_are_axes(op: Reduce) -> Findings:
    """Each reduced dimension is an axis of the inputs. Axes do not count from the end."""
    yield from are_axes("dimensions", op.dimensions, "input", first(op.inputs).rank)


@Reduce.constraint("c5", "is_unique(dimensions)")
def dimensions_are_unique(op: Reduce) -> Findings:
    """An axis can be reduced only once."""
    yield from is_unique("dimensions", op.dimensions)


@Reduce.constraint(
    "c6",
    "body has type (tensor<E0>, ..., tensor<EN-1>, tensor<E0>, ..., tensor<EN-1>) -> (tensor<E0>, ..., tensor<EN-1>)"
    " where is_promotable(element_type(inputs[i]), Ei)",
    needs="i1",
)
def body_is_a_reducer(op: Reduce) -> Findings:
    """The body combines two scalars for each input into one, in the input's type or a wider one of its kind."""
    yield from is_reducer("body", op.body, [input.element for input in op.inputs])


@Reduce.constraint("c7", "shape(results...) = shape(inputs...) without the sizes at dimensions", needs="c3 c4 c5")
def results_drop_the_dimensions(op: Reduce) -> Findings:
    """The results keep the axes that are not reduced, in their order."""
    yield from results_have_shape(op.results, op.result_shapes()[0])


@Reduce.constraint("c8", "element_type(results[i]) = Ei for all i in [0, N)", needs="c3 c6")
def results_have_the_accumulators_type(op: Reduce) -> Findings:
    """A result has the type in which it was accumulated, not that of its input."""
    yield from results_have_elements(op.results, op.accumulators)
