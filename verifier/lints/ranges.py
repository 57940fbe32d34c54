"""The range of each value: what its type allows, narrowed by the ops that made it. No float is taken to be NaN."""

import itertools
import math
import operator
from collections.abc import Callable, Hashable, Sequence
from functools import reduce
from typing import NamedTuple

from ...dialect.attributes import Dense
from ...dialect.types import ElementType, QuantizedType
from ...spec.arithmetic import has_infinity
from ...spec.companions.sources import Constant, Iota
from ...spec.conversion import constant
from ...spec.pointwise import Pointwise
from ...spec.quantization import from_expressed, zero_point_of
from .constants import HIGHEST_RANK, Constants
from .folds import Fold, Folds
from .graph import Analysis, Graph, Node, moved_from
from .growth import growth_of
from .intervals import (
    HUGE,
    UNBOUNDED,
    Interval,
    Number,
    as_array,
    of_array,
    of_type,
    point,
    spanning,
)

# Each of these has its extremes where every operand is at an end of its range, or at zero.
ON_INTEGERS: dict[str, Callable[..., int]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": lambda x, y: abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1),
    "negate": operator.neg,
    "abs": abs,
    "square": lambda x: x * x,
    "sign": lambda x: (x > 0) - (x < 0),
    "maximum": max,
    "minimum": min,
    "clamp": lambda low, x, high: min(max(x, low), high),
    "convert": int,
    "shift_left": operator.lshift,
    "shift_right_arithmetic": operator.rshift,
    "shift_right_logical": operator.rshift,
}
_ON_REALS = {
    *ON_INTEGERS,
    *("uniform_quantize", "uniform_dequantize", "floor", "ceil", "round_nearest_even", "round_nearest_afz"),
    *("reduce_precision", "exponential", "exponential_minus_one", "logistic", "tanh", "erf", "erfc", "sqrt", "cbrt"),
}
_ON_BITS = ("and", "or", "xor", "remainder", "popcnt", "count_leading_zeros", "bitcast_convert")


class Range(NamedTuple):
    stored: Interval
    is_widened: bool = False  # it comes from a widening convert, and has not filled the wider type since


class Ranges:
    def __init__(self, graph: Graph, constants: Constants, folds: Folds) -> None:
        self._graph, self._constants, self._folds = graph, constants, folds
        self._ranges: Analysis[Range] = Analysis(self._needs, self._derive)
        self._written: dict[Dense, Interval] = {}
        self._corners: dict[Hashable, Interval | None] = {}

    def __getitem__(self, node: Node) -> Range:
        return self._ranges[node]

    def _needs(self, node: Node) -> Sequence[Node]:
        if node in self._folds.of:
            fold, lane = self._folds.of[node]
            return [fold.terms[lane], *fold.starts[lane : lane + 1]]
        return node.inputs if node.name in _ON_REALS or node.name in _ON_BITS else moved_from(node)

    def _derive(self, node: Node, operands: list[Range]) -> Range:
        element, inputs = node.element, self._needs(node)
        found = None
        if all(each.element.kind != "complex" for each in (node, *inputs)):
            found = self._interval(node, inputs, [operand.stored for operand in operands])
        if found is None or not of_type(element.storage).holds(found):  # it may wrap
            return Range(of_type(element))
        widens = node.name == "convert" or node in self._folds.of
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
        if node.tensor.size == 1 and (value := self._constants[node]) is not None:
            return of_array(value, node.element)
        if isinstance(op, Iota):
            return _counted(node.tensor.shape[op.iota_dimension], node.element)
        if node.name in ("sine", "cosine") and node.element.kind == "float":
            return Interval(-1.0, 1.0)
        if not operands or node.element.kind == "boolean":
            return None
        if node.name in _ON_BITS:
            return _on_bits(node, *operands)
        assert isinstance(op, Pointwise)
        repeats = tuple(map(inputs.index, inputs))
        key = node.name, *op.elements, node.element, *operands, repeats, repr(op.operation.attributes)
        if key not in self._corners:
            self._corners[key] = _at_corners(op, node, operands)
        return self._corners[key]


def leaves_room(stored: Interval, element: ElementType) -> bool:
    """Whether the values stop short of their type's limits."""
    limits = of_type(element)
    return stored.high < limits.high and (stored.low > limits.low or limits.low == 0)


def _counted(size: int | None, element: ElementType) -> Interval | None:
    if not size or element.is_integer:
        return Interval(0, size - 1) if size else None
    if not has_infinity(element.expressed):
        return None
    first, last = (of_array(from_expressed(constant(n, element.expressed), element), element) for n in (0, size - 1))
    return first.hull(last)


def _at_corners(op: Pointwise, node: Node, operands: list[Interval]) -> Interval | None:
    elements = [*op.elements, node.element]
    rank = 1 + max(op.quantized_axes, default=-1)
    if rank > HIGHEST_RANK or (rank and node.name in ("divide", "abs", "square", "multiply")):
        return None
    ends: dict[Node, set[Number]] = {}  # by node, so that x * x is seen to be a square
    for input, stored in zip(node.inputs, operands, strict=True):
        zero = point(zero_point_of(input.element))
        ends[input] = {*stored, *zero.clipped(stored)}
    if node.name == "divide" and operands[1].holds(point(zero_point_of(elements[1]))):
        return None
    if node.name.startswith("shift"):
        is_negative = operands[0].low < 0 and node.name == "shift_right_logical"
        fills_with_ones = node.name == "shift_right_arithmetic" and operands[0].high >= 1 << node.element.bits - 1
        if is_negative or fills_with_ones or not Interval(0, node.element.bits - 1).holds(operands[1]):
            return None
    if len(ends) < len(operands) and node.name not in ("add", "multiply"):
        corners = list(itertools.product(*(ends[input] for input in node.inputs)))
    else:
        choices = [dict(zip(ends, choice, strict=True)) for choice in itertools.product(*ends.values())]
        corners = [tuple(choice[input] for input in node.inputs) for choice in choices]
    if all(element.is_integer or element.kind == "boolean" for element in elements):
        return spanning(itertools.starmap(ON_INTEGERS[node.name], corners))
    if not all(element.expressed.kind != "float" or has_infinity(element.expressed) for element in elements):
        return None  # what overflows becomes NaN, which hides an end
    columns = map(as_array, zip(*corners, strict=True), elements)
    return of_array(op.function(*(column.reshape((1,) * rank + (-1,)) for column in columns)), node.element)


def _on_bits(node: Node, *operands: Interval) -> Interval | None:
    source, result = node.inputs[0].element, node.element
    if node.name == "bitcast_convert":
        if source != result and (source.bits != result.bits or "float" in (source.kind, result.kind)):
            return None
        return operands[0] if of_type(result.storage).holds(operands[0]) else of_type(result.storage)
    if not result.is_integer:
        return None
    if node.name in ("popcnt", "count_leading_zeros"):
        return Interval(0, result.bits)
    if node.name == "remainder":
        most = math.inf if operands[1].holds(point(0)) else operands[1].magnitude - 1
        return operands[0].hull(point(0)).clipped(Interval(-most, most))
    highs = [operand.high for operand in operands if operand.low >= 0]
    if node.name == "and":
        return Interval(0, min(highs)) if highs else None
    return Interval(0, (1 << int(max(highs)).bit_length()) - 1) if len(highs) == 2 else None


def _folded(fold: Fold, lane: int, term: Interval, start: Interval | None = None) -> Interval | None:
    growth = None if term == UNBOUNDED else growth_of(fold, lane, term, start)
    if growth is None or len(growth.types) > 1 or growth.operator == "multiply":
        return None
    may_repeat_start = fold.node.name != "scatter" and growth.start not in (None, point(0))
    if growth.is_sum and (fold.count.is_assumed or may_repeat_start):
        return None
    element = growth.accumulator
    reach = growth.reach(growth.count)
    if element.kind == "float":  # the ends are rounded as the results are
        ends = [end if abs(end) < HUGE else math.copysign(math.inf, end) for end in reach]
        return of_array(as_array(ends, element), element) if has_infinity(element.expressed) else None
    stored = reach.plus(point(zero_point_of(element)))
    if isinstance(element, QuantizedType):
        is_exact = growth.digits is not None and max(reach.magnitude, stored.magnitude) < 2.0 ** (growth.digits - 3)
        return stored.clipped(of_type(element)) if is_exact else None
    return stored
