"""Compiled code has the definition's bits, stays inside its arrays, and is used where it pays."""

import ctypes
import mmap
import subprocess
import sys
from unittest import mock

import numpy as np
import pytest
from kernel_programs import (
    Call,
    agree,
    arg_extreme,
    binary,
    block,
    collective_call,
    compiling,
    convolution_call,
    predicate,
    quantized,
    reduce_call,
    row_scatter_call,
    select_call,
    storage_of,
    values,
    window_call,
)
from support import assert_same_bits, tensor

import qreduce
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.interpreter.native import machine
from qreduce.spec.conversion import from_bits
from qreduce.spec.windows import WindowAxis

pytest.importorskip("llvmlite")

ON_INTEGERS = """add subtract multiply divide remainder maximum minimum and or xor shift_left shift_right_logical
    shift_right_arithmetic negate:1 not:1 popcnt:1 count_leading_zeros:1"""
ON_FLOATS = """add subtract multiply divide remainder maximum minimum clamp:3 negate:1 abs:1 sign:1 sqrt:1 ceil:1
    floor:1 round_nearest_even:1 round_nearest_afz:1"""
FUNCTIONS = "exponential:1 log:1 tanh:1 logistic:1 rsqrt:1 sine:1 cbrt:1 log_plus_one:1 power atan2 chlo.erf:1"


def edges(element, count=40):
    """The values at which ops go wrong, and some random bits."""
    type, rng = SCALAR_TYPES[element], np.random.default_rng(0)
    if type.kind == "float":
        numbers = [0, 1, 0.5, 1.5, 2.5, 0.49999997, 127.5, 2**24 + 2**16 + 1, 2**31, 2**63, 720, 1e-40, np.inf, np.nan]
        with np.errstate(all="ignore"):
            known = np.array([*numbers, *(-np.array(numbers, float))]).astype(type.dtype)
    else:
        numbers = [0, 1, -1, 2, type.bits - 1, type.bits, type.min, type.max, type.min + 1, 2**24 + 2**16 + 1]
        known = from_bits(np.array([n % (1 << 64) for n in numbers], np.uint64), type)
    return np.concatenate([known, from_bits(rng.integers(0, 1 << 64, count, np.uint64), type)])[:count]


def every_op(element, lines):
    """Hold each op, with its attributes and its result type, on each pair of edge values. It counts the launches."""
    x = edges(element)
    pairs, type = [np.repeat(x, len(x)), np.tile(x, len(x))], tensor([len(x) ** 2], element)
    results = [tensor([len(x) ** 2], result) for _, _, result in lines]
    ops = [
        f'%r{i} = "{name if "." in name else f"stablehlo.{name}"}"({", ".join(["%x", "%y", "%x"][:count])})'
        f" {attributes} : ({', '.join([type] * count)}) -> {results[i]}"
        for i, ((name, count), attributes, _) in enumerate(lines)
    ]
    returned = ", ".join(f"%r{i}" for i in range(len(ops)))
    text = f"""func.func @main(%x: {type}, %y: {type}) -> ({", ".join(results)}) {{
      {chr(10).join(ops)}
      return {returned} : {", ".join(results)} }}"""
    with compiling() as launches:
        agree(text, pairs, compiles=True)
    return len(launches)


def named(words, element):
    return [((name, int(count or 2)), "", element) for name, _, count in (w.partition(":") for w in words.split())]


def comparisons(kind):
    attributes = (
        "{{comparison_direction = #stablehlo<comparison_direction {}>, compare_type = #stablehlo<comparison_type {}>}}"
    )
    return [(("compare", 2), attributes.format(direction, kind), "i1") for direction in ("NE", "GE", "LT")]


@pytest.mark.parametrize("element", ["i4", "ui8", "i32", "ui64"])
def test_each_op_on_integers(element):
    is_signed = element[0] == "i"
    lines = named(ON_INTEGERS + " abs:1 sign:1" * is_signed, element) + comparisons(
        "SIGNED" if is_signed else "UNSIGNED"
    )
    assert every_op(element, lines) == len(lines)


@pytest.mark.parametrize("element", ["f8E4M3FN", "bf16", "f32", "f64"])
def test_each_op_on_floats(element):
    is_wide = element in ("f32", "f64")
    lines = named(ON_FLOATS + f" {FUNCTIONS}" * is_wide, element) + comparisons("FLOAT")
    lines += comparisons("TOTALORDER") * (element == "f32") + [(("is_finite", 1), "", "i1")]
    assert every_op(element, lines) == len(lines)


@pytest.mark.parametrize("source", ["i1", "i4", "ui32", "f8E5M2FNUZ", "f16", "f32", "f64"])
def test_each_conversion(source):
    targets = [
        target
        for target in ["i1", "ui4", "i16", "i32", "ui64", "f4E2M1FN", "f8E8M0FNU", "bf16", "f16", "f32"]
        if target != source
    ]
    assert every_op(source, [(("convert", 1), "", target) for target in targets]) >= len(targets) - 1


@pytest.mark.parametrize("element", ["f32", "f16", "bf16"])
def test_an_estimate_of_a_function_never_changes_its_bits(element):
    """Of f32, enough values that some lie next to a rounding boundary. Of the others, all."""
    type, rng = SCALAR_TYPES[element], np.random.default_rng(0)
    x = from_bits(np.arange(1 << 16, dtype=np.uint64) * (1 if type.bits == 16 else 65537), type)
    x = np.concatenate([x, (rng.standard_normal(1 << 18) * 8).astype(type.dtype)]) if element == "f32" else x
    for name in ("exponential", "exponential_minus_one", "log", "log_plus_one", "logistic", "tanh"):
        agree(Call(name, [(x.shape, element)], [], "", [(x.shape, element)]), [x], compiles=True)


def test_what_cannot_be_compiled_runs_all_the_same():
    assert every_op("f32", [*named("chlo.lgamma:1 chlo.next_after", "f32"), (("convert", 1), "", "complex<f32>")]) == 0


def fenced(x, is_at_the_end):
    """A copy that ends or starts where the memory does, so that a step beyond it stops the process."""
    pages = -(-x.nbytes // mmap.PAGESIZE)
    memory = np.frombuffer(mmap.mmap(-1, (pages + 2) * mmap.PAGESIZE), np.uint8)
    for page in (0, pages + 1):
        assert not ctypes.CDLL(None).mprotect(
            ctypes.c_void_p(memory.ctypes.data + page * mmap.PAGESIZE), mmap.PAGESIZE, 0
        )
    start = (pages + 1) * mmap.PAGESIZE - x.nbytes if is_at_the_end else mmap.PAGESIZE
    copy = memory[start : start + x.nbytes].view(x.dtype).reshape(x.shape)
    copy[...] = x
    return copy


Q8, Q32 = quantized(zero=3), quantized("i32", 0.03)
HORNER = block(["i32"], ["%c = stablehlo.multiply %a0, %a0 : T0", "%r0 = stablehlo.subtract %c, %b0 : T0"])
FOLDS = {
    "rows": reduce_call([19, 37], [1], ["f32"], ["f32"], binary("add", "f32")),
    "columns": reduce_call([35, 203], [0], ["bf16"], ["f32"], binary("add", "f32")),
    "one lane": reduce_call([3, 67], [0, 1], ["i8"], ["i32"], HORNER),
    "any order": reduce_call([3, 2, 77], [0, 2], ["f32"], ["f32"], binary("maximum", "f32")),
    "argmax": reduce_call([9, 21], [1], ["f32", "i32"], ["f32", "i32"], arg_extreme("f32")),
    "requantized": reduce_call([17, 19], [1], [Q8], [Q32], binary("add", Q32)),
    "strided": window_call([2, 39], [WindowAxis(1), WindowAxis(3, 2)], ["i16"], ["i16"], binary("subtract", "i16")),
    "cumulative": window_call(
        [34, 35], [WindowAxis(34, low=33), WindowAxis(1)], ["i32"], ["i32"], binary("add", "i32")
    ),
}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no mprotect")
@pytest.mark.parametrize("call", FOLDS.values(), ids=FOLDS)
def test_vectors_that_do_not_divide_an_axis_stay_inside_it(call):
    rng, module = np.random.default_rng(1), qreduce.parse(str(call))
    arguments = [
        values(rng, *operand) if operand[0] else np.zeros((), storage_of(operand[1]).dtype) for operand in call.operands
    ]
    expected = qreduce.run(module, *arguments, engine="numpy")
    for is_at_the_end in (False, True):
        with compiling() as launches:
            results = qreduce.run(module, *[fenced(x, is_at_the_end) for x in arguments], engine="native")
        assert launches
        list(map(assert_same_bits, results, expected))


def test_updates_for_rows_that_do_not_exist_are_skipped():
    call, rng = row_scatter_call((5, 83), 8, Q8, Q32, binary("add", Q32)), np.random.default_rng(0)
    indices = np.array([4, 5, -1, 2**31 - 1, -(2**31), 0, 4, 1 << 20])[:, None]
    with compiling() as launches:
        agree(call, [values(rng, (5, 83), Q8), indices, values(rng, (8, 83), Q8)], compiles=True)
    assert launches


@pytest.mark.parametrize(
    ("element", "result", "rows", "depth", "columns"),
    [("f32", "f32", 7, 64, 70), ("bf16", "bf16", 33, 20, 1), ("f64", "f64", 1, 70, 9), ("i8", "i32", 5, 9, 17)],
)
def test_a_short_dot_is_a_left_fold(element, result, rows, depth, columns):
    numbers = "lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1]"
    operands, rng = [((rows, depth), element), ((columns, depth), element)], np.random.default_rng(2)
    call = Call(
        "dot_general", operands, [], f"dot_dimension_numbers = #stablehlo.dot<{numbers}>", [((rows, columns), result)]
    )
    with compiling() as launches:
        agree(call, [values(rng, *operand) for operand in operands], compiles=True)
    assert launches


@pytest.mark.parametrize("seed", range(6))
def test_a_short_convolution_is_a_left_fold(seed):
    rng = np.random.default_rng(seed)
    groups, depth, own = (int(rng.choice(sizes)) for sizes in ([1, 3, 17], [1, 2], [1, 4]))
    axes = [WindowAxis(*map(int, rng.integers([1, 1, -1, 0, 1, 1], [4, 3, 3, 2, 3, 3]))) for _ in range(2)]
    scales = ", ".join(f"0.0{i + 1}" for i in range(groups * own))
    types = (Q8, f"!quant.uniform<i8:f32:0, {{{scales}}}>", quantized(scale=0.7)) if seed % 2 else ["f32"] * 3
    call = convolution_call(axes, groups, depth, own, types)
    operands = call.operands
    with compiling() as launches:
        arithmetic = ("standard", "fixed-double", "fixed-single")[seed % 3]
        agree(call, [values(rng, *operand) for operand in operands], compiles=True, arithmetic=arithmetic)
    assert launches


def test_the_default_engine_compiles_only_what_pays_and_only_once():
    body = block(["i32"], ["%c = stablehlo.multiply %a0, %b0 : T0", "%r0 = stablehlo.xor %c, %b0 : T0"])
    with mock.patch.object(machine, "Compiled", wraps=machine.Compiled) as compiled:
        for size, total in ((100, 0), (1_000_001, 1), (1_000_001, 1)):
            qreduce.run(str(reduce_call([size], [0], ["i32"], ["i32"], body)), np.ones(size, np.int32), 1)
            assert compiled.call_count == total


def test_a_small_program_does_not_load_llvmlite():
    text = str(reduce_call([100, 100], [0], [Q8], [Q32], binary("add", Q32)))
    script = f"import sys, qreduce; qreduce.run({text!r}, [[1] * 100] * 100, 0); sys.exit('llvmlite' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_an_llvmlite_that_does_not_work_is_done_without():
    call = reduce_call([7, 11, 3], [1], ["f32"], ["f32"], binary("divide", "f32"))
    with mock.patch.object(machine, "Compiled", side_effect=OSError("no executable memory")) as compiled:
        agree(call, [np.ones((7, 11, 3), np.float32), 3.0], compiles=True)
    assert compiled.called


def test_a_kept_layout_serves_only_arrays_that_lie_alike():
    module = qreduce.parse(str(collective_call([9, 70], list(range(8)), Q8, Q32, binary("add", Q32), None)))
    x = np.random.default_rng(0).integers(-128, 128, (8, 9, 140), np.int8)
    for given in (x[:, :, :70], x[:, :, 70:], x[:, ::-1, ::2], np.broadcast_to(x[0, 0, :70], (8, 9, 70))):
        with compiling() as launches:
            (sums,) = qreduce.run(module, given, replicas=8, engine="native")
        assert launches
        assert_same_bits(sums, qreduce.run(module, given, replicas=8, engine="numpy")[0])


FEATURES, POOL = [((5,), Q8)] * 2, [WindowAxis(2, 2), WindowAxis(3, 1, 1, 1)]
ATTRIBUTES = "epsilon = 1.0 : f32, feature_index = 1 : i64"


@pytest.mark.parametrize(
    "call",
    [
        select_call([6, 9], POOL, "f32", "f32", predicate("GE", "f32"), binary("add", "f32")),
        Call("batch_norm_training", [((9, 5), Q8), *FEATURES], [], ATTRIBUTES, [((9, 5), Q8), *FEATURES]),
        collective_call([2, 6], [0, 1, 2], "f32", "f32", binary("subtract", "f32"), 1),
    ],
    ids=lambda call: call.name,
)
def test_the_other_reductions_are_compiled_and_keep_their_arguments(call):
    rng, replicas = np.random.default_rng(3), 3 if call.name == "reduce_scatter" else None
    arguments = [values(rng, [*[3] * bool(replicas), *shape], element) for shape, element in call.operands]
    before = [x.tobytes() for x in arguments]
    with compiling() as launches:
        agree(call, arguments, compiles=True, replicas=replicas)
    assert launches
    assert [x.tobytes() for x in arguments] == before
