"""A random call of each core op, and of the contractions."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ...dialect.types import SCALAR_TYPES, Array
from ...spec.windows import WindowAxis
from ..cases.programs import Call, Region, program
from ..cases.tensors import Tensor, Tensors, data
from .choices import Choices
from .contractions import convolution, dot_general
from .operands import element, init_values, quantized_element, reducer, shape, tensor, typed

_INDEX_TYPES = ("i32", "i64", "i8", "ui32", "ui8", "ui64", "ui16")
# An op with more attributes to vary gets more of the programs.
_TURNS = {"scatter": 5, "reduce_window": 3, "select_and_scatter": 3, "reduce": 2, "all_reduce": 2, "reduce_scatter": 2}
_GRIDS = ((2, 1), (1, 2), (2, 1), (3, 1), (2, 2), (4, 1))


class Sample(NamedTuple):
    op: str
    text: str
    arguments: tuple[Array, ...]
    choices: Choices


def samples_of(ops: Sequence[str], seed: int) -> Iterator[Sample]:
    """Without end. An op's programs do not depend on which other ops are chosen."""
    numbers = {op: itertools.count() for op in ops}
    turns = [op for turn in range(max(_TURNS.values())) for op in ops if turn < _TURNS.get(op, 1)]
    for op in itertools.cycle(turns):
        yield generate(op, Choices(f"{seed} {op} {next(numbers[op])}"))


def generate(op: str, choices: Choices) -> Sample:
    with np.errstate(all="ignore"):
        call = GENERATORS[op](choices)
    if call.grid is None and choices.feature("arguments that are used again", 0.15):
        call = replace(call, returns_parameters=True)
    by_process = zip(*(parameter.arrays for parameter in call.parameters.values()), strict=True)
    return Sample(op, program(call), tuple(array for own in by_process for array in own), choices)


def _tensors(choices: Choices, name: str, elements: Sequence[str], sizes: Sequence[int]) -> list[Tensor]:
    return [tensor(choices, f"second {name}" if i else name, each, sizes) for i, each in enumerate(elements)]


def _reduce(choices: Choices) -> Call:
    fold, sizes = reducer(choices, may_be_variadic=True), shape(choices)
    kept = [axis for axis in range(len(sizes)) if choices.flag(f"keeps {axis}", 0.35)]
    dimensions = choices.shuffled("dimension", [axis for axis in range(len(sizes)) if axis not in kept])
    choices.note("unsorted dimensions", dimensions != sorted(dimensions))
    choices.note("no dimensions", not dimensions)
    operands = {"input": _tensors(choices, "input", fold.inputs, sizes), **init_values(choices, fold)}
    results = [typed(each, [sizes[axis] for axis in kept]) for each in fold.accumulators]
    return Call("reduce", operands, results, {"dimensions": dimensions}, [fold.region])


def _window(choices: Choices, sizes: Sequence[int], may_dilate: bool) -> tuple[list[int], dict[str, object]]:
    """The number of windows along each axis, and the attributes."""
    is_padded, is_dilated = choices.flag("pads", 0.5), may_dilate and choices.flag("dilates", 0.3)
    axes = []
    for axis, size in enumerate(sizes):
        low, high = (choices.pick(f"{side} {axis}", (0, 1, 2, -1)) if is_padded else 0 for side in ("low", "high"))
        base, spread = (choices.pick(f"{what} {axis}", (1, 2)) if is_dilated else 1 for what in ("base", "spread"))
        if size + low + high < 0:
            low = high = 0
        extent = choices.pick(f"window {axis}", range(1, min(max(size + low + high, 1), 3) + 1))
        axes.append(WindowAxis(extent, choices.pick(f"stride {axis}", (1, 2, 3), 0.4), low, high, base, spread))
    extents, strides, lows, highs, bases, spreads = map(list, zip(*axes, strict=True))
    attributes: dict[str, object] = {"window_dimensions": extents}
    if choices.note("strides", max(strides) > 1):
        attributes["window_strides"] = strides
    if choices.note("base dilation", max(bases) > 1):
        attributes["base_dilations"] = bases
    if choices.note("window dilation", max(spreads) > 1):
        attributes["window_dilations"] = spreads
    if choices.note("padding", max(lows + highs) > 0) | choices.note("negative padding", min(lows + highs) < 0):
        attributes["padding"] = [[low, high] for low, high in zip(lows, highs, strict=True)]
    counts = [axis.num_windows(size) or 0 for axis, size in zip(axes, sizes, strict=True)]
    choices.note("no windows", 0 in counts)
    return counts, attributes


def _reduce_window(choices: Choices) -> Call:
    fold, sizes = reducer(choices, may_be_variadic=True), shape(choices, (1, 2))
    counts, attributes = _window(choices, sizes, may_dilate=True)
    operands = {"input": _tensors(choices, "input", fold.inputs, sizes), **init_values(choices, fold)}
    return Call(
        "reduce_window", operands, [typed(each, counts) for each in fold.accumulators], attributes, [fold.region]
    )


def _select_and_scatter(choices: Choices) -> Call:
    fold, sizes = reducer(choices), shape(choices, (1, 2))
    counts, attributes = _window(choices, sizes, may_dilate=False)
    (input,) = fold.inputs
    operands: dict[str, Tensors] = {
        "operand": tensor(choices, "operand", input, sizes),
        "source": tensor(choices, "source", input, counts),
        **init_values(choices, fold),
    }
    select = Region(f"{input} {input} -> i1", choices.pick("select", ("GE", "LE", "GT")))
    return Call("select_and_scatter", operands, typed(fold.accumulators[0], sizes), attributes, [select, fold.region])


def _scatter(choices: Choices) -> Call:
    fold, sizes = reducer(choices, may_be_variadic=True), shape(choices)
    axes = range(len(sizes))
    roles = [choices.pick(f"role {axis}", ("inserted", "window", "window", "inserted", "batch")) for axis in axes]
    inserted, spanned, batch = (
        [axis for axis in axes if roles[axis] == role] for role in ("inserted", "window", "batch")
    )
    extents = {
        axis: choices.pick(f"window {axis}", range(min(sizes[axis], 1), min(sizes[axis], 3) + 1)) for axis in spanned
    }
    indexed = [axis for axis in axes if axis not in batch and not choices.flag(f"fixed {axis}", 0.2)]
    indexed = choices.shuffled("indexed", indexed)
    choices.note("a window", spanned)
    choices.note("batching", batch)
    choices.note("an empty index vector", not indexed)

    # The index vectors lie on a lattice: some axes of its own, and one for each batching axis.
    own = [choices.pick(f"count {i}", (1, 2, 3)) for i in range(choices.pick("counts", (1, 0, 2), 0.4))]
    order = choices.shuffled("lattice", range(len(own) + len(batch)))
    lattice = [[*own, *(sizes[axis] for axis in batch)][i] for i in order]
    vector_dim = choices.pick("index vector", range(len(lattice), -1, -1), 0.5)
    batch_positions = [order.index(len(own) + i) for i in range(len(batch))]
    index_type = choices.pick("index type", _INDEX_TYPES)
    indices = _indices(choices, index_type, lattice, [(sizes[axis], extents.get(axis, 1)) for axis in indexed])
    indices = np.moveaxis(indices, -1, vector_dim)
    if len(indexed) == 1 and vector_dim == len(lattice) and choices.flag("implicit vector", 0.3):
        indices = indices[..., 0]

    rank = len(lattice) + len(spanned)
    window_dims = sorted(choices.shuffled("window dim", range(rank)[::-1])[: len(spanned)])
    update_sizes = list(lattice)
    for position, axis in zip(window_dims, spanned, strict=True):
        update_sizes.insert(position, extents[axis])
    numbers = {
        "update_window_dims": window_dims,
        "inserted_window_dims": inserted,
        "input_batching_dims": batch,
        "scatter_indices_batching_dims": [position + (position >= vector_dim) for position in batch_positions],
        "scatter_dims_to_operand_dims": indexed,
    }
    fields = [*(f"{key} = {value}" for key, value in numbers.items() if value), f"index_vector_dim = {vector_dim}"]
    operands: dict[str, Tensors] = {
        "input": _tensors(choices, "input", fold.inputs, sizes),
        "indices": data(index_type, indices),
        "updates": _tensors(choices, "updates", fold.inputs, update_sizes),
    }
    attributes = {"scatter_dimension_numbers": f"#stablehlo.scatter<{', '.join(fields)}>"}
    return Call("scatter", operands, [typed(each, sizes) for each in fold.accumulators], attributes, [fold.region])


def _indices(choices: Choices, name: str, lattice: Sequence[int], axes: Sequence[tuple[int, int]]) -> Array:
    """`axes` holds the size and the window's extent for each component of an index."""
    type, may_leave = SCALAR_TYPES[name], choices.flag("leaves", 0.5)
    choices.note("unsigned indices", type.kind == "unsigned")
    choices.note("narrow indices", type.bits < 32)
    indices = np.empty((*lattice, len(axes)), type.dtype)
    for number, place in enumerate(np.ndindex(indices.shape)):
        size, extent = axes[place[-1]]
        last = size - extent
        inside = [index for index in (0, last, 1, last - 1, last // 2) if 0 <= index <= last] or [0]
        outside = [last + 1, -1, size, type.max, type.min] if may_leave else []
        pool = [index for index in dict.fromkeys(inside + outside) if type.min <= index <= type.max]
        indices[place] = index = choices.element(("indices", number), pool)
        choices.note("an index out of bounds", not 0 <= index <= last)
    return indices


def _collective(op: str, choices: Choices) -> Call:
    fold = reducer(choices)
    replicas, partitions = grid = choices.pick("grid", _GRIDS, 0.4)
    choices.note("partitions", partitions > 1)
    choices.note("more than two processes", replicas * partitions > 2)
    has_channel = choices.feature("a channel", 0.4)
    is_global = has_channel and choices.feature("global ids", 0.5)
    count = replicas * partitions if is_global else replicas
    ids, width = (
        choices.shuffled("id", range(count)),
        choices.pick("group", [n for n in (count, 2, 1) if count % n == 0], 0.6),
    )
    groups = [ids[start : start + width] for start in range(0, count, width)]
    choices.note("permuted groups", ids != sorted(ids))
    attributes: dict[str, object] = {
        "replica_groups": groups,
        "channel_handle": "#stablehlo.channel_handle<handle = 1, type = 1>" if has_channel else None,
        "use_global_device_ids": "" if is_global else None,
    }
    result_sizes = shape(choices, (1, 2), may_be_long=False)
    sizes = list(result_sizes)
    if op == "reduce_scatter":
        attributes["scatter_dimension"] = axis = choices.pick("scatter dimension", range(len(sizes)))
        sizes[axis] *= width * (partitions if has_channel and not is_global else 1)
    operand = tensor(choices, "operand", fold.inputs[0], sizes, replicas * partitions)
    return Call(op, {"operand": operand}, typed(fold.accumulators[0], result_sizes), attributes, [fold.region], grid)


def _batch_norm(op: str, names: Sequence[str], statistics: int, choices: Choices) -> Call:
    type, sizes = element(choices, "element", ("float", "float", "quantized")), shape(choices)
    axis = choices.pick("feature index", range(len(sizes)))
    whole, features = sizes, [sizes[axis]]
    operands = {
        name: tensor(
            choices,
            name,
            type,
            whole if name in ("operand", "grad_output") else features,
            is_positive=name == "variance",
        )
        for name in names
    }
    epsilon = choices.pick("epsilon", ("1.0", "0.125", "1.0e-03"))
    results = [typed(type, whole), *[typed(type, features)] * statistics]
    return Call(op, operands, results, {"epsilon": f"{epsilon} : f32", "feature_index": axis})


def _conversion(op: str, choices: Choices) -> Call:
    sizes, expressed = shape(choices, (1, 2), may_be_long=False), choices.pick("expressed", ("f32", "f16", "bf16"), 0.6)
    channels = sizes[0] if sizes[0] and choices.feature("per-axis scales", 0.3) else 0
    source, destination = expressed, quantized_element(choices, "stored", expressed, channels=channels)
    if op == "uniform_dequantize":
        source, destination = destination, source
    elif choices.feature("requantization", 0.4):
        source = quantized_element(choices, "source", expressed, channels=channels)
    return Call(op, {"operand": tensor(choices, "operand", source, sizes)}, typed(destination, sizes), is_pretty=True)


GENERATORS: dict[str, Callable[[Choices], Call]] = {
    "reduce": _reduce,
    "reduce_window": _reduce_window,
    "select_and_scatter": _select_and_scatter,
    "scatter": _scatter,
    **{op: partial(_collective, op) for op in ("all_reduce", "reduce_scatter")},
    **{
        op: partial(_batch_norm, op, names.split(), statistics)
        for op, names, statistics in (
            ("batch_norm_training", "operand scale offset", 2),
            ("batch_norm_grad", "operand scale mean variance grad_output", 2),
            ("batch_norm_inference", "operand scale offset mean variance", 0),
        )
    },
    **{op: partial(_conversion, op) for op in ("uniform_quantize", "uniform_dequantize")},
    "dot_general": dot_general,
    "convolution": convolution,
}
