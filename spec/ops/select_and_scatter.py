"""stablehlo.select_and_scatter."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from ...dialect.program import Region
from ...dialect.types import I1, Array, Shape, TensorType
from ..attribute_fields import Integers, PerAxis
from ..constraints import Findings
from ..execution import Execution
from ..predicates import are_positive, has_element, has_one_per_axis, has_scalar_type, has_shape, have_same_element
from ..reduction import Reduction, empty_results, execute_schedule, index_space, is_reducer, store
from ..signature import Body, Tensor
from ..windows import Padding, WindowAxis, is_padding, window_indices


class SelectAndScatter(Reduction, name="select_and_scatter"):
    """Sends each element of `source` to the place that `select` picks in its window of `operand`.

    This is the gradient of pooling. `select` is true where it keeps its first argument, and never sees padding; a
    window of only padding drops its source value. Each element of the result reduces the source values that reach
    it with `scatter`, from `init_value`. `scatter` may work in a wider type, and the result has that type.

    Along each axis, with the operand padded to size p and a window of size w, `num_windows` is
    `(p - w) // stride + 1`, or 0 if w is above p.
    """

    operand = Tensor("i1")
    source = Tensor("i2")
    init_value = Tensor("i3", rank=0)
    window_dimensions = Integers("i4", default=())  # MLIR lets it be left out
    window_strides = PerAxis("i5")
    padding = Padding("i6")
    select = Body("i7")
    scatter = Body("i8")
    result = Tensor(None)

    @property
    def reducer(self) -> Region:
        return self.scatter

    @property
    def reduced(self) -> Sequence[TensorType]:
        return [self.source]

    @property
    def window_rank(self) -> int:
        return self.operand.rank

    @cached_property
    def window(self) -> list[WindowAxis]:
        return list(map(WindowAxis, self.window_dimensions, self.window_strides, *self.padding.T.tolist()))

    def result_shapes(self) -> list[Shape]:
        return [self.operand.shape]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        operand, source, init_value = operands
        select, scatter = execution.computation(self.select), execution.computation(self.scatter)

        def selected(index0: tuple[int, ...], index1: tuple[int, ...]) -> tuple[int, ...]:
            return index0 if select(operand[index0], operand[index1])[0] else index1

        execution.admit_windows(math.prod(self.window_dimensions), source.size, operand.size)
        source_values = defaultdict(list)
        for source_index in index_space(source.shape):
            window = [index for index in window_indices(self.window, source_index, operand.shape) if index is not None]
            if window:
                selected_index = execution.schedule.fold(len(window), window.__getitem__, None, selected)
                source_values[selected_index].append(self.converted([source[source_index]]))

        results, init = empty_results(operand.shape, self.accumulators), self.converted([init_value])
        for result_index in index_space(operand.shape):
            store(
                results, result_index, execute_schedule(source_values[result_index], init, scatter, execution.schedule)
            )
        return results


@SelectAndScatter.constraint("c1", "element_type(operand) = element_type(source)", needs="i1 i2")
def source_matches_operand(op: SelectAndScatter) -> Findings:
    """The source has the operand's element type, even where the accumulator is wider."""
    yield from have_same_element({"operand": op.operand, "source": op.source})


@SelectAndScatter.constraint("c2", "shape(source) = num_windows", needs="c4 c5 c6 c7 c8")
def source_has_an_element_for_each_window(op: SelectAndScatter) -> Findings:
    """Along each axis, the source counts the positions at which the window fits the padded operand."""
    yield from has_shape("source", op.source, tuple(map(WindowAxis.num_windows, op.window, op.operand.shape)))


@SelectAndScatter.constraint("c3", "element_type(init_value) = element_type(operand)", needs="i1")
def init_value_matches_operand(op: SelectAndScatter) -> Findings:
    """The init value has the operand's element type, even where the accumulator is wider."""
    yield from have_same_element({"operand": op.operand, "init_value": op.init_value})


@SelectAndScatter.constraint("c4", "size(window_dimensions) = rank(operand)")
def window_has_every_axis(op: SelectAndScatter) -> Findings:
    """The window has a size along each axis: 1 where there is nothing to choose from."""
    yield from has_one_per_axis("window_dimensions", op.window_dimensions, "operand", op.operand.rank)


@SelectAndScatter.constraint("c5", "0 < window_dimensions")
def window_is_not_empty(op: SelectAndScatter) -> Findings:
    """A window holds at least one element."""
    yield from are_positive("window_dimensions", op.window_dimensions)


@SelectAndScatter.constraint("c6", "size(window_strides) = rank(operand)")
def strides_have_every_axis(op: SelectAndScatter) -> Findings:
    """The window has a stride along each axis."""
    yield from has_one_per_axis("window_strides", op.window_strides, "operand", op.operand.rank)


@SelectAndScatter.constraint("c7", "0 < window_strides")
def strides_are_positive(op: SelectAndScatter) -> Findings:
    """The window moves forward."""
    yield from are_positive("window_strides", op.window_strides)


@SelectAndScatter.constraint("c8", "shape(padding) = [rank(operand), 2]")
def padding_has_a_pair_for_every_axis(op: SelectAndScatter) -> Findings:
    """Each axis has a low and a high padding."""
    yield from is_padding(op.padding, op.operand.rank)


@SelectAndScatter.constraint(
    "c9", "select has type (tensor<E>, tensor<E>) -> tensor<i1> where E = element_type(operand)", needs="i1"
)
def select_is_a_predicate(op: SelectAndScatter) -> Findings:
    """`select` compares two of the operand's elements as they are. Only `scatter` may be wider."""
    yield from has_scalar_type("select", op.select, [op.operand.element] * 2, I1)


@SelectAndScatter.constraint(
    "c10",
    "scatter has type (tensor<E>, tensor<E>) -> tensor<E> where is_promotable(element_type(operand), E)",
    needs="i1",
)
def scatter_is_a_reducer(op: SelectAndScatter) -> Findings:
    """`scatter` combines two scalars into one, in the operand's type or a wider one of its kind."""
    yield from is_reducer("scatter", op.scatter, [op.operand.element])


@SelectAndScatter.constraint("c11", "shape(operand) = shape(result)")
def result_has_the_operands_shape(op: SelectAndScatter) -> Findings:
    """Each element of the operand has a place in the result."""
    yield from has_shape("result", op.result, op.operand.shape)


@SelectAndScatter.constraint("c12", "element_type(result) = E", needs="c10")
def result_has_the_accumulators_type(op: SelectAndScatter) -> Findings:
    """The result has the type in which it was accumulated, not that of the operand."""
    yield from has_element("result", op.result, op.accumulators[0], "the accumulator")
