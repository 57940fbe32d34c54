"""Random programs for each core op give the same bits in every engine. `--hypothesis-profile thorough` runs more."""

import math
import re

import numpy as np
from hypothesis import given, note, settings
from hypothesis import strategies as st
from kernel_programs import (
    Call,
    agree,
    arg_extreme,
    binary,
    block,
    collective_call,
    compare,
    picking,
    predicate,
    quantized,
    reduce_call,
    scatter_call,
    select_call,
    storage_of,
    values,
    window_call,
)
from support import tensor

from qreduce import Unsupported
from qreduce.spec.windows import WindowAxis

seeds = given(st.integers(0, 1 << 32))

INTEGERS = ["ui2", "i4", "ui4", "i8", "ui8", "i8", "i16", "ui16", "i32", "ui32", "i64", "ui64"]
FLOATS = ["f4E2M1FN", "f8E8M0FNU", "f8E4M3FNUZ", "f8E4M3FN", "f8E5M2", *["bf16", "f16", "f32", "f32", "f32", "f64"] * 2]
ON_NUMBERS = ["add", "add", "add", "maximum", "minimum", "multiply", "subtract", "divide"]
ON_INTEGERS = ["and", "or", "xor", "remainder", "shift_left", "shift_right_logical", "shift_right_arithmetic"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def any_quantized(rng, storage, expressed):
    type = storage_of(f"!quant.uniform<{storage}:")
    narrow = rng.random() < 0.15
    low, high = (max(type.min + 1, -100_000), min(type.max - 1, 100_000)) if narrow else (type.min, type.max)
    zero = pick(rng, [0, 3, low, high, (low + high) // 2])
    scale = pick(rng, [0.05, 0.05, 0.05, 0.025, 0.3, 1, 0.5, 7.3, 0.001])
    return quantized(storage, scale, min(max(zero, low), high), expressed, f"<{low}:{high}>" if narrow else "")


def any_promotion(rng):
    """An element type and its accumulator."""
    kind = rng.random()
    if kind < 0.45:
        expressed, storages = (
            pick(rng, ["f32"] * 5 + ["f64", "bf16", "f16", "f8E5M2"]),
            ["i4", "i8", "u8", "i8", "i16", "i32", "u32", "i64"],
        )
        first = pick(rng, storages)
        pair = [any_quantized(rng, first, expressed), any_quantized(rng, pick(rng, storages), expressed)]
    elif kind < 0.9:
        pair = [pick(rng, INTEGERS if kind < 0.65 else FLOATS) for _ in range(2)]
    else:
        pair = [pick(rng, ["i1", "i1", "complex<f32>"])] * 2
    return [pair[0]] * 2 if rng.random() < 0.35 else sorted(pair, key=lambda element: storage_of(element).bits)


def any_ops(element):
    if element == "i1":
        return ["add", "multiply", "maximum", "minimum", "and", "or", "xor"]
    return ON_NUMBERS + ON_INTEGERS * (element in INTEGERS) + ["atan2", "remainder"] * (element in FLOATS)


def any_body(rng, element):
    kind, ops = rng.random(), any_ops(element)
    if kind < 0.65:
        return binary(pick(rng, ops), element, pick(rng, ["%a0, %b0", "%b0, %a0"]))
    if kind < 0.75:
        return picking(pick(rng, ["GT", "GE", "LT", "LE", "NE"]), element)
    if kind < 0.8:
        return block([element], [], pick(rng, ["%a0", "%b0", "%b0"]))
    if kind < 0.85 and (wide := {"i8": "i32", "ui8": "i16", "bf16": "f32", "f16": "f32", "f32": "f64"}.get(element)):
        lines = [f"%{x} = stablehlo.convert %{x}0 : (T0) -> tensor<{wide}>" for x in "ab"]
        lines += [f"%c = stablehlo.{pick(rng, ops)} %b, %a : tensor<{wide}>"]
        return block([element], [*lines, f"%r0 = stablehlo.convert %c : (tensor<{wide}>) -> T0"])
    lines = [
        "%k = stablehlo.constant dense<1> : T0",
        f"%c = stablehlo.{pick(rng, ops)} %a0, {pick(rng, ['%k', '%b0'])} : T0",
    ]
    if element in FLOATS or element.startswith("complex"):
        lines[0] = f"%k = stablehlo.constant dense<{'0.5' if element in FLOATS else '(0.5, 1.0)'}> : T0"
    last = pick(rng, [f"stablehlo.{pick(rng, ops)} %c, %b0"] * 3 + ["stablehlo.clamp %k, %c, %b0"])
    return block([element], [*lines, f"%r0 = {last} : T0"])


def any_reducer(rng):
    """The inputs' element types, the accumulators and a region."""
    (element, accumulator), kind = any_promotion(rng), rng.random()
    if kind < 0.7:
        return [element], [accumulator], any_body(rng, accumulator)
    if kind < 0.8:
        other, wider = any_promotion(rng)
        lines = [
            f"%r{i} = stablehlo.{pick(rng, any_ops(e))} %a{i}, %b{i} : T{i}" for i, e in enumerate([accumulator, wider])
        ]
        return [element, other], [accumulator, wider], block([accumulator, wider], lines)
    index, order = pick(rng, ["i32", "ui8"]), pick(rng, [1, 1, -1])
    direction, tie = pick(rng, ["GT", "LT", "GE", "LE"]), pick(rng, ["LT", "LT", "GT", None])
    body = arg_extreme(accumulator, index, direction, tie, is_swapped=order < 0)
    return [element, index][::order], [accumulator, index][::order], body


def any_shape(rng, most, least_rank=0):
    while True:
        shape = [
            int(pick(rng, [0, *[1, 2, 3, 4, 5, 7, 9, 20, 45, 130] * 3])) for _ in range(rng.integers(least_rank, 5))
        ]
        if math.prod(size or 1 for size in shape) <= most and (math.prod(shape) > most // 16 or rng.random() < 0.1):
            return shape


def any_window(rng, shape, is_dilated):
    def axis(size):
        if rng.random() < 0.3:
            return WindowAxis(1)
        low, high = (pick(rng, [0, 0, 0, 1, 2, -1, 6]) for _ in range(2))
        dilations = [pick(rng, [1, 1, 1, 2, 3]) if is_dilated else 1 for _ in range(2)]
        return WindowAxis(pick(rng, [1, 2, 3, 3, 5, 11, size or 1]), pick(rng, [1, 1, 2, 3]), low, high, *dilations)

    while True:
        window = [axis(size) for size in shape]
        if shape and rng.random() < 0.15:
            i, side = rng.integers(len(shape)), pick(rng, ["low", "low", "high"])
            window = [
                WindowAxis(n or 1, **{side: (n or 1) - 1}) if j == i else WindowAxis(1) for j, n in enumerate(shape)
            ]
        if math.prod((a.num_windows(n) or 1) * a.size for a, n in zip(window, shape, strict=True)) <= 600:
            return window


def check(rng, call, processes=None, **given):
    lead = [processes] if processes else []
    arguments = [
        given.get(f"x{i}", values(rng, [*lead, *shape], element)) for i, (shape, element) in enumerate(call.operands)
    ]
    for i, (_, element) in enumerate(call.operands):
        if limits := re.search(r"<(-?\d+):(-?\d+)>", element):
            arguments[i] = np.clip(arguments[i].astype(np.int64), *map(int, limits.groups()))
    schedule = pick(rng, ["sequential"] * 5 + ["tree", "blocked:2", "blocked:7", f"random:{rng.integers(9)}"])
    tile = pick(rng, [None, 2, 8, 32, 256])
    note(f"{call}\n{arguments}\n{schedule} {tile}")
    arithmetic = pick(rng, ["standard", "standard", "fixed-double", "fixed-single"])
    note(arithmetic)
    try:
        agree(
            call, arguments, tile, compiles=compiles(rng), schedule=schedule, replicas=processes, arithmetic=arithmetic
        )
    except Unsupported as error:
        assert "over 64 bits" in str(error)


def compiles(rng):
    """Compiling takes longer than all the rest, so a quick run takes a sample."""
    return rng.random() < 0.25 or settings().max_examples > 100


@seeds
def test_reduce(seed):
    rng = np.random.default_rng(seed)
    shape, (elements, accumulators, body) = any_shape(rng, 300), any_reducer(rng)
    axes = [int(axis) for axis in rng.permutation(len(shape)) if rng.random() < 0.6]
    given = {}
    if len(elements) == 2 and elements[1] == "i32" and axes and rng.random() < 0.5:
        given["x1"] = np.broadcast_to(np.indices(shape, np.int32, sparse=True)[axes[0]], shape)
    check(rng, reduce_call(shape, axes, elements, accumulators, body), **given)


@seeds
def test_reduce_window(seed):
    rng = np.random.default_rng(seed)
    shape = any_shape(rng, 100)
    check(rng, window_call(shape, any_window(rng, shape, True), *any_reducer(rng)))


@seeds
def test_select_and_scatter(seed):
    rng = np.random.default_rng(seed)
    shape, (element, accumulator) = any_shape(rng, 100), any_promotion(rng)
    select = predicate(pick(rng, ["GE", "GT", "LE", "LT", "NE"]), element, pick(rng, ["%a0, %b0", "%b0, %a0"]))
    if rng.random() < 0.2:
        lines = ["%c = stablehlo.multiply %a0, %b0 : T0", compare("r0", "GT", "%c, %b0")]
        select = block([element], lines, results=" P")
    window = any_window(rng, shape, False)
    check(rng, select_call(shape, window, element, accumulator, select, any_body(rng, accumulator)))


@seeds
def test_scatter(seed):
    rng = np.random.default_rng(seed)
    shape = any_shape(rng, 60)
    roles = [pick(rng, ["window", "window", "inserted", "inserted", "batch"]) for _ in shape]
    window, inserted, batch = (
        [i for i, r in enumerate(roles) if r == role] for role in ("window", "inserted", "batch")
    )
    indexed = [
        int(i) for i in rng.permutation(len(shape)) if i not in batch and rng.random() < 0.4 + 0.5 * (i in inserted)
    ]
    window_sizes = [int(pick(rng, [shape[i], rng.integers(shape[i] + 1)])) for i in window]
    room = 300 // math.prod(size or 1 for size in [*window_sizes, *[shape[i] for i in batch]])
    sizes = [shape[i] for i in batch] + any_shape(rng, room)[:2]
    order = rng.permutation(len(sizes)).tolist()
    sizes, vector_dim = [sizes[i] for i in order], int(rng.integers(len(sizes) + 1))
    window_dims = sorted(rng.permutation(len(sizes) + len(window))[: len(window)].tolist())
    scattered, spanned = iter(sizes), iter(window_sizes)
    updates = [next(spanned if d in window_dims else scattered) for d in range(len(sizes) + len(window))]
    index_shape = [*sizes[:vector_dim], len(indexed), *sizes[vector_dim:]]
    elements, accumulators, body = any_reducer(rng)
    call = scatter_call(
        *(shape, (index_shape, "i64"), updates, elements, accumulators, body),
        update_window_dims=window_dims,
        inserted_window_dims=inserted,
        input_batching_dims=batch,
        scatter_indices_batching_dims=[order.index(i) + (order.index(i) >= vector_dim) for i in range(len(batch))],
        scatter_dims_to_operand_dims=indexed,
        index_vector_dim=vector_dim,
    )
    indices = rng.choice(pick(rng, [[0], [0, 0, 0, 1], [0, 1, 2, 3], [-1, 0, 1, 2, 4, 1 << 62, -1 << 63]]), index_shape)
    check(rng, call, **{f"x{len(elements)}": indices})


@seeds
def test_collectives(seed):
    rng = np.random.default_rng(seed)
    processes, (element, accumulator) = pick(rng, [1, 2, 3, 8, 40]), any_promotion(rng)
    shape, axis = any_shape(rng, 200 // processes), None
    if processes < 10 and rng.random() < 0.3:
        shape, axis = [2, processes * 2], 1
    group = rng.permutation(processes).tolist()
    check(rng, collective_call(shape, group, element, accumulator, any_body(rng, accumulator), axis), processes)


@seeds
def test_batch_norm(seed):
    rng = np.random.default_rng(seed)
    shape, plain = any_shape(rng, 300, least_rank=1), pick(rng, FLOATS)
    axis, is_quantized = int(rng.integers(len(shape))), plain in ("f32", "bf16", "f64") and rng.random() < 0.5
    name, operands, results = pick(
        rng, [("training", "xvv", "xvv"), ("inference", "xvvvv", "x"), ("grad", "xvvvx", "xvv")]
    )

    def types(kinds):
        elements = [
            quantized("i8", pick(rng, [0.05, 0.5]), rng.integers(5), plain) if is_quantized else plain for _ in kinds
        ]
        return [(shape if kind == "x" else [shape[axis]], e) for kind, e in zip(kinds, elements, strict=True)]

    attributes = f"epsilon = 1.0e-03 : f32, feature_index = {axis} : i64"
    check(rng, Call(f"batch_norm_{name}", types(operands), [], attributes, types(results)))


def per_axis(rng, shape, storage):
    axis = rng.integers(len(shape))
    parameters = ", ".join(f"{pick(rng, [0.05, 0.5, 3.0])}:{rng.integers(4)}" for _ in range(shape[axis]))
    return f"!quant.uniform<{storage}:f32:{axis}, {{{parameters}}}>"


@seeds
def test_pointwise(seed):
    rng = np.random.default_rng(seed)
    shape, (element, other), kind = any_shape(rng, 3000), any_promotion(rng), rng.random()
    if kind < 0.2 and shape and all(shape):
        element, other = per_axis(rng, shape, "i8"), per_axis(rng, shape, "i16")
        name, operands, result = pick(
            rng,
            [
                ("uniform_quantize", ["f32"], element),
                ("uniform_quantize", [element], other),
                ("uniform_dequantize", [element], "f32"),
                ("add", [element, quantized()], element),
            ],
        )
    elif kind < 0.5 and element.startswith("!"):
        plain = element.split(",")[0].rpartition(":")[2]
        casts = [("uniform_quantize", [plain], other), ("uniform_quantize", [element], other)]
        name, operands, result = pick(rng, [*casts, ("uniform_dequantize", [other], plain)])
    elif kind < 0.6:
        name, operands, result = "select", ["i1", element, element], element
    else:
        name, operands, result = pick(rng, any_ops(element)), [element] * 2, element
    call = Call(name, [(shape, e) for e in operands], [], "", [(shape, result)])
    splat = (
        {"x1": np.broadcast_to(values(rng, [], operands[1]), shape)} if len(operands) > 1 and rng.random() < 0.4 else {}
    )
    check(rng, call, **splat)


@seeds
def test_pointwise_ops_that_feed_a_reduction(seed):
    rng = np.random.default_rng(seed)
    shape, element, wide = any_shape(rng, 300, 1), pick(rng, [*INTEGERS, *FLOATS, "i1"]), pick(rng, INTEGERS + FLOATS)
    body = any_body(rng, wide)
    if rng.random() < 0.6:
        call = reduce_call(shape, [i for i in range(len(shape)) if rng.random() < 0.6], [wide], [wide], body)
    else:
        call = window_call(shape, any_window(rng, shape, True), [wide], [wide], body)
    narrow, type = tensor(shape, element), tensor(shape, wide)
    feed = f"""%wide = stablehlo.convert %narrow : ({narrow}) -> {type}
  %three = stablehlo.constant dense<{"3.0" if wide in FLOATS else 3}> : tensor<{wide}>
  %s = stablehlo.broadcast_in_dim %three, dims = [] : (tensor<{wide}>) -> {type}
  %x0 = stablehlo.{pick(rng, any_ops(wide))} {pick(rng, ["%wide, %s", "%s, %wide", "%wide, %wide"])} : {type}
  %y:"""
    text = str(call).replace(f"%x0: {type}", f"%narrow: {narrow}").replace("%y:", feed)
    schedule, tile = pick(rng, ["sequential", "tree", "random:1"]), pick(rng, [4, 32, 256])
    note(text)
    agree(text, [values(rng, shape, element), values(rng, [], wide)], tile, compiles=compiles(rng), schedule=schedule)
