"""The six reductions, with their operands converted first and their regions on plain types."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...analysis.exactness import integer_slope, keeps_order, round_trips, sums_exactly
from ...analysis.folds import Fold, fold_of
from ...analysis.regions.reducers import Reducer, is_identity
from ...analysis.regions.scalar_programs import scalar_program
from ...dialect.builder import Builder
from ...dialect.program import Region, Value, constant_of, tensor_of
from ...dialect.types import I32, Array, ElementType, QuantizedType, TensorType
from ...spec import fixed_point
from ...spec.collective import Collective
from ...spec.companions.collective_reduce import CollectiveReduce
from ...spec.conversion import constant
from ...spec.emitting import Emitting
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.quantization import to_destination_type
from ...spec.reduction import Reduction
from ...spec.registry import traits_of
from . import workarounds
from .elementwise import converted, steps
from .workarounds import Call

_SPARE_INITS = 3  # beside one for each term, which is the most that a schedule uses


class _Lane(NamedTuple):
    """One accumulator. Its term and its start go by their positions among the operands."""

    fold: Fold
    term: int
    start: int | None
    source: ElementType
    accumulator: ElementType
    operation: str | None
    init: Array | None  # converted, where it is a constant scalar

    @property
    def has_identity(self) -> bool:
        return is_identity(self.operation, self.accumulator, self.init)


def reduction(op: Reduction, operands: list[Value], regions: list[Region], ops: Emitting) -> list[Value]:
    """`operands` and `regions` are the op's own, already lowered."""
    lanes = _lanes(op, operands)
    exact = list(map(_is_integer_arithmetic, lanes))
    if isinstance(op, Collective) and not all(exact):  # its operands share one region
        exact = [False] * len(lanes)
    operands, centered = list(operands), []
    for lane, is_exact in zip(lanes, exact, strict=True):
        centered.append(is_exact and lane.operation == "add")
        operands[lane.term] = _converted(operands[lane.term], lane, ops, is_centered=centered[-1])
        if lane.start is not None:  # scatter's input keeps its zero point, and passes it on to the result
            is_centered = centered[-1] and lane.fold.in_order
            operands[lane.start] = _converted(operands[lane.start], lane, ops, is_centered=is_centered)
    names = [lane.operation if is_exact else None for lane, is_exact in zip(lanes, exact, strict=True)]
    regions = [*regions[:-1], _on_integers(regions[-1], names, Builder(op.operation))]
    types = [replace(type, element=type.element.storage) for type in map(tensor_of, op.operation.results)]
    call = Call(op.operation.name, operands, types, op.operation.attributes, regions)
    if isinstance(op, ReduceWindow) and not all(lane.has_identity for lane in lanes):
        results = workarounds.padded_explicitly(op, call, ops)
    elif isinstance(op, SelectAndScatter):
        results = workarounds.in_one_type(call, ops)
    elif isinstance(op, Scatter):
        results = workarounds.with_whole_windows(op, call, ops)
    elif isinstance(op, CollectiveReduce) and not any(centered):
        results = workarounds.with_zero_point_for_the_rest(op, call, ops)
    else:
        results = call.emit(ops)
    return [
        _with_zero_point(result, lane.accumulator, 1, ops) if is_centered and lane.fold.in_order else result
        for result, lane, is_centered in zip(results, lanes, centered, strict=True)
    ]


def _lanes(op: Reduction, operands: list[Value]) -> list[_Lane]:
    body = scalar_program(op.reducer, op.program)
    operations = {lanes[0]: part.operation for lanes, part in (Reducer(body).parts if body else ())}
    lanes = []
    for result, (tensor, accumulator) in enumerate(zip(op.reduced, op.accumulators, strict=True)):
        fold, lane = fold_of(op, result), 0 if isinstance(op, Collective) else result
        assert fold is not None
        start = fold.starts[lane] if fold.starts else None
        init = constant_of(operands[start]) if start is not None and fold.in_order else None
        init = None if init is None else np.asarray(to_destination_type(init, tensor.element, accumulator))
        lanes.append(_Lane(fold, fold.terms[lane], start, tensor.element, accumulator, operations.get(lane), init))
    return lanes


def _is_integer_arithmetic(lane: _Lane) -> bool:
    """Whether the types prove that no step of a quantized sum, maximum or minimum rounds or saturates."""
    source, type, fold = lane.source, lane.accumulator, lane.fold
    if not isinstance(source, QuantizedType) or not isinstance(type, QuantizedType):
        return False
    if source != type and not (keeps_order(source) and keeps_order(type)):
        return False
    ends = np.array([constant(limit, source.storage) for limit in (source.storage.min, source.storage.max)])
    low, high = map(int, to_destination_type(ends, source, type).tolist())
    if traits_of(lane.operation or "").picks:
        return round_trips(type, low, high)
    if lane.operation != "add" or fold.count.is_assumed or getattr(fold.op, "unique_indices", False):
        return False  # a broken promise of unique indices changes no result here
    count = fold.count.terms + (not fold.in_order)
    if fold.starts and fold.in_order and not lane.has_identity:
        count = (
            2 * (math.prod(fold.op.window_dimensions) if isinstance(fold.op, ReduceWindow) else count) + _SPARE_INITS
        )
    least, greatest = (max(count, 1) * side(end - type.zero_points[0], 0) for side, end in ((min, low), (max, high)))
    return sums_exactly(type, least, greatest, max(-least, greatest))


def _converted(x: Value, lane: _Lane, ops: Emitting, *, is_centered: bool) -> Value:
    """In the accumulator's storage type. If it is centered, it counts from the zero point, and may wrap on the way."""
    source, type = lane.source, lane.accumulator
    if tensor_of(x).rank == 0 and (value := constant_of(x)) is not None:
        value = np.asarray(to_destination_type(value, source, type))
        if is_centered and isinstance(type, QuantizedType):
            value = constant(int(value) - type.zero_points[0], type.storage)
        return ops.builder.constant(value)
    if is_centered and isinstance(source, QuantizedType) and isinstance(type, QuantizedType):
        slope = integer_slope(source, type)
        if slope is not None and _has_room(type, slope * fixed_point.reach_of(source)):
            return ops.convert(steps(x, source, slope, ops), type.storage)
    x = converted(x, source, type, ops)
    return _with_zero_point(x, type, -1, ops) if is_centered else x


def _has_room(type: QuantizedType, reach: int) -> bool:
    return reach <= min(type.zero_points[0] - type.min, type.max - type.zero_points[0], I32.max)


def _with_zero_point(x: Value, type: ElementType, sign: int, ops: Emitting) -> Value:
    assert isinstance(type, QuantizedType)
    if not type.zero_points[0]:
        return x
    return ops.apply("add" if sign > 0 else "subtract", x, ops.constant(constant(type.zero_points[0], type.storage), x))


def _on_integers(region: Region, names: list[str | None], builder: Builder) -> Region:
    """The region, with one integer op for each lane that has a name."""
    count = len(region.returned)
    builder.operations, returned = region.operations[:-1], list(region.returned)
    for lane, name in enumerate(names[:count]):
        if name:
            pair = region.arguments[lane], region.arguments[count + lane]
            returned[lane] = builder.op(name, pair, TensorType((), tensor_of(pair[0]).element))
    return builder.region(region.arguments, returned) if any(names) else region
