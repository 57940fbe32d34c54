"""stablehlo.select_and_scatter."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...analysis.exactness import keeps_order
from ...analysis.regions.scalar_programs import ScalarProgram, program_of_op
from ...dialect.types import F32, F64, I1, SCALAR_TYPES, Array, QuantizedType
from ...spec.companions.elementwise import Compare
from ...spec.execution import Computation
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.reduction import empty_results, execute_schedule
from ...spec.schedules import Schedule, Sequential
from ...spec.windows import WindowAxis, sliced
from ..context import Context
from ..formulas import Recipe
from . import tiling
from .chains import Arrays
from .combiners import Combiner, Runner, combiners_of, recipe_of, runner_of, sources_of
from .compiled import compiled_fold
from .conversions import Source, map_tiles, promotion
from .folding import Leaves, fold, leaves_of
from .primitives import choose
from .tiling import Box, boxes, sliding
from .updating import Group, groups_of, update_rows


def select_and_scatter(op: SelectAndScatter, operands: Sequence[Array], frame: Context) -> list[Array]:
    operand, source, init_value = operands
    if not operand.size:
        return empty_results(operand.shape, op.accumulators)
    (combiner,), ((_, conversion),) = combiners_of(op.scatter, frame), sources_of(op, [source])
    each = 6 if type(frame.schedule) is Sequential else 48  # bytes for a selected place, and to sort the places
    frame.memory.reserve_working_space(each * source.size + operand.size * op.accumulators[0].dtype.itemsize)
    size = math.prod(map(min, op.window_dimensions, operand.shape))  # padding is never visited
    frame.admit_windows(size, source.size, operand.size)
    targets, init = _selected(op, operand, source.shape, frame), conversion(init_value)
    if type(frame.schedule) is not Sequential:
        result = _scattered_by_trees(combiner, targets, Source(source, conversion), init, operand.size, frame.schedule)
        return [result.reshape(operand.shape)]
    result = np.full(operand.shape, init)
    for box in boxes(source.shape, tiling.TILE) if source.size else ():
        places, values = sliced(targets, box).reshape(-1), sliced(source, box).reshape(-1, 1)
        if places.min() < 0:
            places, values = places[places >= 0], values[places >= 0]
        update_rows(combiner, [result.reshape(-1, 1)], places, [Source(values, conversion)], frame)
    return [result]


def _selected(op: SelectAndScatter, operand: Array, shape: tuple[int, ...], frame: Context) -> Array:
    """For each window, the flat position of the element that it selects, or -1 if it holds only padding."""
    targets = np.full(shape, -1, np.int32 if operand.size < 1 << 31 else np.int64)
    if not targets.size:
        return targets
    runner, element = _selector(op, operand, frame), op.operand.element
    steps = [math.prod(operand.shape[axis + 1 :]) for axis in range(operand.ndim)]
    runs = [list(_clipped_alike(*axis)) for axis in zip(op.window, operand.shape, shape, strict=True)]
    for block in itertools.product(*runs):
        out, window = sliced(targets, [windows for windows, _, _ in block]), [axis for _, _, axis in block]
        # Windows that are clipped to the same elements select the same one.
        lanes = [count if axis.stride else 1 for count, axis in zip(out.shape, window, strict=True)]
        values = sliding(sliced(operand, [slice(start, None) for _, start, _ in block]), window, lanes)
        rank = values.ndim - len(lanes)
        size = math.prod(values.shape[:rank])
        places = np.arange(size, dtype=np.min_scalar_type(size)).reshape(values.shape[:rank] + (1,) * len(lanes))
        place_type = SCALAR_TYPES[f"ui{8 * places.itemsize}"]
        sources = [Source(values, promotion(element, element))]
        sources.append(Source(np.broadcast_to(places, values.shape), promotion(place_type, place_type)))
        combiner = _with_recipe(Combiner((element, place_type), runner), op, frame)
        compiled = compiled_fold(frame, combiner, [values, places], rank, None)
        winners = (compiled or fold(combiner, leaves_of(sources, rank), None, frame.schedule))[1]

        offsets = _flat([np.arange(axis.size) for axis in window], steps, targets.dtype).reshape(-1)
        for box in boxes(out.shape, tiling.TILE):
            parts = zip(block, box, strict=True)
            corners = [start + axis.stride * np.arange(part.start, part.stop) for (_, start, axis), part in parts]
            chosen = offsets.take(sliced(np.broadcast_to(winners, out.shape), box), mode="wrap")
            np.add(_flat(corners, steps, targets.dtype), chosen, out=sliced(out, box))
    return targets


def _flat(positions: Sequence[Array], steps: Sequence[int], dtype: np.dtype[Any]) -> Array:
    """The flat position of each combination of positions along the axes."""
    total = np.zeros(1, dtype)
    for along_axis, step in zip(positions[::-1], steps[::-1], strict=True):
        total = np.add.outer((along_axis * step).astype(dtype), total).reshape(-1)
    return total.reshape([len(along_axis) for along_axis in positions])


def _clipped_alike(axis: WindowAxis, size: int, count: int) -> Iterator[tuple[slice, int, WindowAxis]]:
    """Runs of windows that keep as many elements: the windows, where the first starts, and what is left of them."""
    window = max((axis.low - axis.size) // axis.stride + 1, 0)
    while window < count and (start := window * axis.stride - axis.low) < size:
        stop, last, stride = start + axis.size, window, 0
        if start >= 0 and stop <= size:
            last = window + (size - stop) // axis.stride
            stride = axis.stride if last > window else 0
        elif start <= 0 and stop >= size:
            last = axis.low // axis.stride
        yield slice(window, min(last + 1, count)), max(start, 0), WindowAxis(min(stop, size) - max(start, 0), stride)
        window = last + 1


def _selector(op: SelectAndScatter, operand: Array, frame: Context) -> Runner:
    """`select` as a combiner of values and their places in the window."""
    select, extreme = runner_of(op.select, frame), _kept_extreme(op, operand, frame)

    def on_arrays(value: Array, place: Array, other: Array, other_place: Array) -> Arrays:
        (keeps,) = select.on_arrays(value, other)
        return extreme(value, other) if extreme else choose(keeps, value, other), choose(keeps, place, other_place)

    def on_scalars() -> Computation:
        assert select.on_scalars is not None
        keeps = select.on_scalars()
        return lambda value, place, *other: (value, place) if keeps(value, other[0])[0] else other

    return Runner(on_arrays, select.on_scalars and on_scalars)


def _with_recipe(combiner: Combiner, op: SelectAndScatter, frame: Context) -> Combiner:
    """The same as a scalar program: the steps of `select`, and then a choice of the value and one of the place."""
    if (body := frame.plan.scalar_program(op.select)) is None:
        return combiner

    def make(body: ScalarProgram = body) -> Recipe | None:
        moved = [0, 2, *range(4, len(body.types) + 2)]
        steps = [step._replace(reads=tuple(moved[read] for read in step.reads)) for step in body.steps]
        for i, element in enumerate(combiner.elements):
            (choice,) = program_of_op("select", [I1, element.storage, element.storage], element.storage).steps
            steps.append(choice._replace(reads=(moved[body.returned[0]], i, i + 2)))
        returned = len(body.types) + 2, len(body.types) + 3
        return recipe_of(ScalarProgram(combiner.elements * 2, body.captured, steps, returned))

    recipe = frame.plan.remembered((op.select, combiner.elements), make)
    return replace(combiner, recipe=recipe, captured=[frame.values[value] for value in body.captured])


def _kept_extreme(op: SelectAndScatter, operand: Array, frame: Context) -> np.ufunc | None:
    """The ufunc whose result compares as the selected value does, if `select` is a comparison and meets no NaN."""
    body, element = frame.plan.scalar_program(op.select), op.operand.element
    if body is None or body.captured or len(body.steps) != 1 or sorted(body.steps[0].reads) != [0, 1]:
        return None
    compare, reads = body.steps[0].op, body.steps[0].reads
    if not isinstance(compare, Compare) or body.returned != (2,) or compare.compare_type == "TOTALORDER":
        return None
    if isinstance(element, QuantizedType):
        is_ordered = element.bits >= 8 and keeps_order(element)
    elif element in (F32, F64):
        is_ordered = not any(map_tiles(lambda tile: np.isnan(tile.min()), [operand]))
    else:
        is_ordered = operand.dtype.kind in "iu"
    if not is_ordered or compare.comparison_direction in ("EQ", "NE"):
        return None
    return np.maximum if (compare.comparison_direction[0] == "G") == (reads == (0, 1)) else np.minimum


def _scattered_by_trees(
    combiner: Combiner, targets: Array, source: Source, init: Array, size: int, schedule: Schedule
) -> Array:
    """Elements that get as many source values have the same tree, and are folded together."""

    def folded(group: Group) -> Array:
        def read(steps: Box, lanes: Box) -> Arrays:
            return [source.conversion(values.take(group.updates(steps[0].start, steps[0].stop, lanes[0])))]

        return fold(combiner, Leaves((group.size,), group.places.shape, read), [init], schedule)[0]

    is_kept = targets.reshape(-1) >= 0
    values = source.array.reshape(-1)[is_kept]
    result = np.full(size, execute_schedule([], [init], combiner.runner.on_arrays, schedule)[0])
    for group in groups_of(targets.reshape(-1)[is_kept], len(values)) if len(values) else ():
        result[group.places] = folded(group)
    return result
