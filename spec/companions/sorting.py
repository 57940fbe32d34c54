"""sort and top_k, and map, which also runs a region on single elements."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import I1, I32, Array, Shape
from ..attribute_fields import Flag, Integer, Integers
from ..constraints import Findings
from ..conversion import total_order_key, widen
from ..execution import Computation, Execution
from ..op import Op, first
from ..predicates import has_element, has_scalar_type, has_shape
from ..signature import BOOLEAN, FLOAT, INTEGER, PER_TENSOR, Body, Tensor, Tensors
from ..traits import MOVES_APART, OPAQUE
from .rules import Rule, holds, require, same_shape, same_types


class Map(Op, name="map"):
    """Runs `computation` on the elements at each position of `inputs`."""

    traits = OPAQUE
    inputs = Tensors("i1")
    dimensions = Integers("i2")
    computation = Body("i3")
    result = Tensor(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return list(execution.computation(self.computation)(*operands))


require(
    Map,
    c1=same_shape("inputs result"),
    c2=holds("0 < size(inputs)", lambda op: op.inputs, "inputs"),
    c3=holds(
        "dimensions = range(rank(inputs[0]))",
        lambda op: op.dimensions == tuple(range(first(op.inputs).rank)),
        "dimensions",
        "inputs",
    ),
    c4=Rule(
        "computation has type (tensor<element_type(inputs...)>) -> tensor<element_type(result)>",
        lambda op: has_scalar_type("computation", op.computation, [x.element for x in op.inputs], op.result.element),
        "c2",
    ),
)


class Sort(Op, name="sort"):
    """Sorts `inputs` together along `dimension`. `comparator` is true where its left goes first. Ties keep order."""

    traits = MOVES_APART
    inputs = Tensors("i1")
    dimension = Integer("i2", default=-1)
    is_stable = Flag("i3")
    comparator = Body("i4")
    results = Tensors(None)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        if operands[0].size == 0:
            return list(operands)
        rows = [np.moveaxis(operand, self.dimension, -1) for operand in operands]
        comparator, width = execution.computation(self.comparator), 1
        # Most comparators sort by the first input, and NumPy is quick at that.
        order = np.argsort(widen(rows[0], self.inputs[0].element.storage), axis=-1, kind="stable")
        guess = [np.take_along_axis(row, order, -1) for row in rows]
        if _is_stably_sorted(guess, order, comparator):
            rows, width = guess, order.shape[-1]
        while width < rows[0].shape[-1]:
            order = _merge_order(rows, width, comparator)
            rows, width = [np.take_along_axis(row, order, -1) for row in rows], 2 * width
        return [np.moveaxis(row, -1, self.dimension) for row in rows]


def _goes_first(comparator: Computation, some: Sequence[Array], others: Sequence[Array]) -> Array:
    return comparator(*(side for pair in zip(some, others, strict=True) for side in pair))[0]


def _is_stably_sorted(rows: Sequence[Array], order: Array, comparator: Computation) -> bool:
    earlier, later = [row[..., :-1] for row in rows], [row[..., 1:] for row in rows]
    is_kept = order[..., :-1] < order[..., 1:]
    return bool(np.all(~_goes_first(comparator, later, earlier) & (is_kept | _goes_first(comparator, earlier, later))))


def _merge_order(rows: Sequence[Array], width: int, comparator: Computation) -> Array:
    """Merge neighbouring sorted runs: all elements of the right runs search the left ones at once."""
    positions = np.arange(rows[0].shape[-1])
    right = positions[positions & width != 0]
    left_end = right - right % width
    movers = [row[..., right] for row in rows]
    place = np.broadcast_to(left_end - width, movers[0].shape)
    for step in [width >> power for power in range(1, width.bit_length())] + [1]:
        others = [np.take_along_axis(row, place + (step - 1), -1) for row in rows]
        place = np.where(_goes_first(comparator, movers, others), place, place + step)
    # Sorting by place gives a permutation even if the comparator is no order, as with NaN.
    keys = np.array(np.broadcast_to(2 * positions + 1, rows[0].shape))
    keys[..., right] = 2 * place
    return np.argsort(keys, axis=-1, kind="stable")


require(
    Sort,
    c1=holds("0 < size(inputs)", lambda op: op.inputs, "inputs"),
    c2=same_types(
        "type(inputs...) = type(results...)",
        ("the inputs are", lambda op: op.inputs),
        ("the results are", lambda op: op.results),
    ),
    c3=same_shape("inputs results").after("c2"),
    c4=holds(
        "-rank(inputs[0]) <= dimension < rank(inputs[0])",
        lambda op: -first(op.inputs).rank <= op.dimension < first(op.inputs).rank,
        *("dimension", "inputs"),
    ),
    c5=Rule(
        "comparator takes two tensor<element_type(inputs[i])> for each input, and returns tensor<i1>",
        lambda op: has_scalar_type("comparator", op.comparator, [x.element for x in op.inputs for _ in "lr"], I1),
        "c1",
    ),
)


class TopK(Op, name="chlo.top_k"):
    """The `k` largest elements along the last axis, and their indices. Of equal elements the first comes first."""

    traits = MOVES_APART
    ignored_attributes = ("largest", "is_stable")

    operand = Tensor("i1", BOOLEAN | INTEGER | FLOAT | PER_TENSOR)
    k = Integer("i2")
    values = Tensor(None)
    indices = Tensor(None)

    def result_shapes(self) -> list[Shape]:
        return [(*self.operand.shape[:-1], self.k)] * 2

    def why_unsupported(self) -> str | None:
        return "it asks for the smallest elements" if self.operation.attributes.get("largest") is False else None

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        (operand,), type = operands, self.operand.element.storage
        keys = total_order_key(operand, type) if type.kind == "float" else widen(operand, type)
        order = np.argsort(~keys, axis=-1, kind="stable")[..., : self.k]
        return [np.take_along_axis(operand, order, -1), order.astype(np.int32)]


def _top_k_results(op: TopK) -> Findings:
    for name, element in (("values", op.operand.element), ("indices", I32)):
        yield from has_shape(name, getattr(op, name), op.result_shapes()[0])
        yield from has_element(name, getattr(op, name), element, "its element type")


require(
    TopK,
    c1=holds(
        "0 <= k <= dim(operand, -1)",
        lambda op: op.operand.rank and op.k >= 0 and (op.operand.shape[-1] is None or op.k <= op.operand.shape[-1]),
        *("k", "operand"),
    ),
    c2=Rule("values and indices have shape(operand), with k as the last size", _top_k_results, "c1"),
)
