"""The range of each value of a program, for any arguments: what its type allows, narrowed by the ops that made it.

A range says nothing of NaN.
"""

import math
from collections.abc import Hashable, Sequence
from functools import reduce
from typing import NamedTuple, cast

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.types import ElementType, QuantizedType
from ...spec.arithmetic import has_infinity
from ...spec.companions.contraction import Contraction
from ...spec.companions.elementwise import Convert
from ...spec.companions.implicit_broadcasts import ConstantLike
from ...spec.companions.layout import BitcastConvert
from ...spec.companions.sources import Constant, Iota
from ...spec.conversion import constant
from ...spec.execution import Execution
from ...spec.pointwise import Pointwise
from ...spec.quantization import from_expressed, zero_point_of
from ..bits import same
from ..bounds.bounds import anything
from ..bounds.intervals import (
    UNBOUNDED,
    Interval,
    as_bounds,
    finite,
    of_array,
    of_type,
    point,
    rounded_to,
)
from ..bounds.transfer import pointwise_bounds
from .constants import HIGHEST_RANK, Constants
from .fold_sites import FoldSite, FoldSites
from .graph import Analysis, Graph, Node, moved_from
from .growth import growth_of
from .products import ProductSums, product_sums, weight_sides


class Range(NamedTuple):
    stored: Interval
    is_widened: bool = False  # it comes from a widening convert, and has not filled the wider type since


class Ranges:
    def __init__(self, graph: Graph, constants: Constants, folds: FoldSites) -> None:
        self._graph, self._constants, self._folds = graph, constants, folds
        self._ranges: Analysis[Range] = Analysis(self._needs, self._derive)
        self._sums: dict[Node, ProductSums] = {}
        self._written: dict[Dense, Interval] = {}
        self._corners: dict[Hashable, Interval | None] = {}

    def __getitem__(self, node: Node) -> Range:
        return self._ranges[node]

    def product_sums(self, node: Node) -> ProductSums:
        """Of a dot or a convolution. Constant weights are taken channel by channel."""
        if node not in self._sums:
            op = self._graph.op(node)
            assert isinstance(op, Contraction)
            sums = product_sums(op, self[node.inputs[0]].stored, self[node.inputs[1]].stored)
            weighted = [
                sums.with_weights(side, weights)
                for side in weight_sides(op)
                if (weights := self._constants[node.inputs[side]]) is not None and self._constants.afford(weights.size)
            ]
            self._sums[node] = min(weighted, key=lambda each: each.reach.magnitude, default=sums)
        return self._sums[node]

    def _needs(self, node: Node) -> Sequence[Node]:
        if issubclass(node.kind, Contraction):  # a model's float weights are not read in vain
            lhs = self._ranges.so_far(node.inputs[0])
            return node.inputs[: 2 if lhs and lhs.stored.magnitude < math.inf else 1]
        if node in self._folds.of:
            fold, lane = self._folds.of[node]
            return [fold.terms[lane], *fold.starts[lane : lane + 1]]
        is_followed = issubclass(node.kind, Pointwise | BitcastConvert) and node.element.kind != "boolean"
        return moved_from(node) or (node.inputs if is_followed else ())

    def _derive(self, node: Node, operands: list[Range]) -> Range:
        element, inputs = node.element, self._needs(node)
        found = None
        if all(each.element.kind != "complex" for each in (node, *inputs)):
            found = self._interval(node, inputs, [operand.stored for operand in operands])
        if found and issubclass(node.kind, Contraction) and element.kind == "quantized":
            found = found.clipped(of_type(element))
        if found is None or not of_type(element.storage).holds(found):  # it may wrap
            return Range(of_type(element))
        widens = node.kind is Convert or issubclass(node.kind, Contraction) or node in self._folds.of
        is_widened = any(operand.is_widened for operand in operands) or (
            widens and inputs[0].element.bits < element.bits
        )
        return Range(found, is_widened and leaves_room(found, element))

    def _interval(self, node: Node, inputs: Sequence[Node], operands: list[Interval]) -> Interval | None:
        if node in self._folds.of:
            return _folded(*self._folds.of[node], *operands)
        if moved_from(node):
            is_requantized = any(each.element != node.element for each in inputs)
            return None if is_requantized else reduce(Interval.hull, operands)
        if node.operation is None:
            return None
        op = self._graph.op(node)
        if isinstance(op, Constant) and isinstance(op.value, Dense):
            if op.value not in self._written:
                self._written[op.value] = of_array(op.stored_data, node.element)
            return self._written[op.value]
        if isinstance(op, ConstantLike):
            return of_array(op.evaluate([np.zeros(())], cast(Execution, None))[0], node.element)
        if node.tensor.size == 1 and (value := self._constants[node]) is not None:
            return of_array(value, node.element)
        if isinstance(op, Iota):
            return _counted(node.tensor.shape[op.iota_dimension], node.element)
        if not operands or node.element.kind == "boolean":
            return None
        if isinstance(op, Contraction):
            return self.product_sums(node).result() if len(operands) == 2 else None
        if (
            isinstance(op, BitcastConvert)
            or op.traits.is_bitwise
            or op.traits.counts_bits
            or op.traits.leaves_remainder
        ):
            return _on_bits(node, *operands)
        assert isinstance(op, Pointwise)
        repeats = tuple(map(inputs.index, inputs))
        key = node.name, *op.elements, node.element, *operands, repeats, repr(op.operation.attributes)
        if key not in self._corners:
            self._corners[key] = _through(op, node, operands)
        return self._corners[key]


def leaves_room(stored: Interval, element: ElementType) -> bool:
    """Whether the values stop short of their type's limits."""
    limits = of_type(element)
    return stored.high < limits.high and (stored.low > limits.low or limits.low == 0)


def _counted(size: int | None, element: ElementType) -> Interval | None:
    if not size or element.is_integer:
        return Interval(0, size - 1) if size else None
    if element.kind == "float":
        return rounded_to(Interval(0, size - 1), element)
    if element.kind == "complex" or size > finite(element.expressed).high:
        return None
    first, last = (of_array(from_expressed(constant(n, element.expressed), element), element) for n in (0, size - 1))
    return first.hull(last)


def _through(op: Pointwise, node: Node, operands: list[Interval]) -> Interval | None:
    rank = 1 + max(op.quantized_axes, default=-1)
    if rank > HIGHEST_RANK:
        return None
    # By node, so that x * x is seen to be a square.
    bounds = {
        input: as_bounds(stored, input.element, rank) for input, stored in zip(node.inputs, operands, strict=True)
    }
    found = pointwise_bounds(op, [bounds[input] for input in node.inputs])
    ends = np.array(np.broadcast_arrays(found.low, found.high))
    limits = anything(node.element.storage)
    is_lost = node.element.kind == "float" and same(ends.T, np.array([limits.low, limits.high])).all()
    # Without an infinity, what overflows is NaN or saturates. Bounded operands then really fill the type.
    is_filled = is_lost and not has_infinity(node.element.storage) and max(x.magnitude for x in operands) < math.inf
    return None if is_lost and not is_filled else of_array(ends, node.element)


def _on_bits(node: Node, *operands: Interval) -> Interval | None:
    source, result = node.inputs[0].element, node.element
    if node.kind is BitcastConvert:
        if source != result and (source.bits != result.bits or "float" in (source.kind, result.kind)):
            return None
        return operands[0] if of_type(result.storage).holds(operands[0]) else of_type(result.storage)
    if not result.is_integer:
        return None
    if node.traits.counts_bits:
        return Interval(0, result.bits)
    if node.traits.leaves_remainder:
        most = math.inf if operands[1].holds(point(0)) else operands[1].magnitude - 1
        return operands[0].hull(point(0)).clipped(Interval(-most, most))
    highs = [operand.high for operand in operands if operand.low >= 0]
    if len(operands) == 1:  # every bit is flipped
        return Interval(*(result.min + result.max - end for end in reversed(operands[0])))
    if node.traits.identity == "all ones":
        return Interval(0, min(highs)) if highs else None
    return Interval(0, (1 << int(max(highs)).bit_length()) - 1) if len(highs) == 2 else None


def _folded(fold: FoldSite, lane: int, term: Interval, start: Interval | None = None) -> Interval | None:
    if not fold.op.is_core:  # a process may get zeros in place of the result
        return None
    growth = None if term == UNBOUNDED else growth_of(fold, lane, term, start)
    if growth is None or len(growth.types) > 1 or growth.operator == "multiply":
        return None
    may_repeat_start = fold.node.name != "scatter" and growth.start not in (None, point(0))
    if growth.is_sum and (fold.count.is_assumed or may_repeat_start):
        return None
    element = growth.accumulator
    reach = growth.reach(growth.count)
    if element.kind == "float":
        return rounded_to(reach, element)
    stored = reach.plus(point(zero_point_of(element)))
    if isinstance(element, QuantizedType):
        return stored.clipped(of_type(element)) if growth.is_exact(growth.count) else None
    return stored
