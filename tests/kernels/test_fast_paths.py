"""Each fast path on both sides of its condition: the bits are the definition's, and the path is taken or left."""

from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from kernel_programs import (
    agree,
    arg_extreme,
    binary,
    block,
    collective_call,
    picking,
    predicate,
    quantized,
    reduce_call,
    row_scatter_call,
    select_call,
    storage_of,
    window_call,
)
from support import assert_same_bits, tensor

import qreduce
from qreduce.analysis.exactness import rounds_back
from qreduce.conformance.cases.tensors import element_type
from qreduce.interpreter.kernels import all_reduce, chains, tiling
from qreduce.spec.quantization import dequantize, quantize
from qreduce.spec.windows import WindowAxis

Q8, Q16, Q32 = quantized(zero=3), quantized("i16"), quantized("i32")
few = settings(max_examples=12)
seeds = given(seed=st.integers(0, 1 << 32))


def reduced(x, element, accumulator, body, init, axes=(0,), tile=None, **options):
    body = binary(body, accumulator) if body.isalpha() else body
    call = reduce_call(np.shape(x), axes, [element], [accumulator], body)
    return agree(call, [np.asarray(x, storage_of(element).dtype), init], tile, is_traced=True, **options)


def noise(seed, shape, dtype=np.int8):
    return np.random.default_rng(seed).integers(-121, 128, shape).astype(dtype)


@few
@seeds
@pytest.mark.parametrize("accumulator", [Q32, quantized("i32", 0.025, -7), quantized("u32", 0.03, 1 << 20), Q16])
@pytest.mark.parametrize("schedule", ["sequential", "blocked:4", "random:3"])
def test_a_short_quantized_sum_is_an_integer_sum_with_any_init(accumulator, schedule, seed):
    taken = reduced(noise(seed, (20, 2)), Q8, accumulator, "add", seed % 100, schedule=schedule)
    assert "_exact_sum" in taken and "fold" not in taken


@pytest.mark.parametrize(("count", "is_exact"), [(250, True), (251, False)])
def test_the_types_bound_a_sum_up_to_the_last_element_that_fits(count, is_exact):
    taken = reduced([-128] * count, Q8, Q16, "add", 3)  # 251 * -131 is below -32768
    assert ("_exact_sum" in taken) == is_exact
    assert ("saturating_sum" in taken) != is_exact


@few
@seeds
@pytest.mark.parametrize("schedule", ["sequential", "tree"])
def test_sums_of_chunks_bound_a_long_sum(schedule, seed):
    taken = reduced(noise(seed, (7, 67)), Q8, Q16, "add", 9, axes=(0, 1), schedule=schedule)
    assert "sum_by_chunks" in taken and "_exact_sum" not in taken


def test_a_sum_that_saturates_and_comes_back_is_not_an_integer_sum():
    taken = reduced([127] * 300 + [-121] * 300, Q8, Q16, "add", 3)
    assert "saturating_sum" in taken and not {"sum_by_chunks", "exact_prefix_sums"} & taken


@few
@seeds
def test_saturating_steps_are_joined(seed):
    assert "saturating_sum" in reduced(noise(seed, (101, 2)), Q8, Q8, "add", seed % 100, tile=64)


@few
@seeds
@pytest.mark.parametrize("zero", [0, 77])
@pytest.mark.parametrize("magnitude", [1 << 23, 1 << 30])
def test_a_sum_that_loses_bits_is_taken_step_by_step(zero, magnitude, seed):
    type, x = quantized("i32", 0.05, zero), np.random.default_rng(seed).integers(-magnitude, magnitude, 60)
    taken = reduced(x, type, type, "add", 0)
    assert "rounded_sum" in taken and not {"_exact_sum", "saturating_sum", "exact_prefix_sums"} & taken


@pytest.mark.parametrize(("scale", "is_exact"), [(0.25, True), (0.3, False)])
def test_a_power_of_two_scale_is_exact_for_longer(scale, is_exact):
    type = quantized("i32", scale)
    assert ("_exact_sum" in reduced([1_000_003] * 16, type, type, "add", 0)) == is_exact


@settings(max_examples=60)
@given(
    st.sampled_from(["f32", "f32", "f16", "bf16"]),
    st.floats(0.01, 20),
    st.sampled_from([0, 5, -100, 1 << 20]),
    st.booleans(),
)
def test_steps_round_back_up_to_the_very_bound(expressed, scale, zero, is_balanced):
    type, bound = element_type(quantized("i32", scale, zero, expressed)), 0
    for bit in reversed(range(26)):
        wider = bound | 1 << bit
        bound = wider if rounds_back(type, wider, wider if is_balanced else min(wider, 131)) else bound
    reach, rng = bound if is_balanced else min(bound, 131), np.random.default_rng(0)
    sums, addends = rng.integers(bound // 2, bound + 1, 20_000), rng.integers(-reach, reach + 1, 20_000)
    sums, addends = (x[abs(sums - addends) <= bound] for x in (sums, addends))
    assert bound or expressed != "f32"
    for sign in (1, -1) if bound else ():
        left, right = (dequantize((sign * x + zero).astype(np.int32), type) for x in (sums - addends, addends))
        np.testing.assert_array_equal(quantize(left + right, type), sign * sums + zero)


@pytest.mark.parametrize(("top", "holds"), [(1000, True), ((1 << 24) + 1, False)])
def test_a_quantized_maximum_must_survive_its_own_step(top, holds):
    taken = reduced([5, top, -7], Q32, Q32, "maximum", 0)
    assert "_integer_extreme" in taken and ("fold" in taken) != holds


def test_a_stored_value_outside_a_narrow_range_is_clamped_by_the_step():
    narrow = quantized(limits="<-127:127>")
    text = str(reduce_call([2], [0], [narrow], [narrow], binary("minimum", narrow)))
    cast = f"%x0 = stablehlo.bitcast_convert %raw : (tensor<2xi8>) -> tensor<2x{narrow}>\n%y:"
    text = text.replace(f"%x0: tensor<2x{narrow}>", "%raw: tensor<2xi8>").replace("%y:", cast)
    agree(text, [[-128, 5], 0])
    assert qreduce.run(text, [-128, 5], 0) == [-127]


@pytest.mark.parametrize("op", ["maximum", "minimum"])
@pytest.mark.parametrize("element", ["f32", "bf16"])
@pytest.mark.parametrize(
    ("x", "init", "is_in_doubt"),
    [
        ([1, np.nan, -1], 0.5, False),
        ([0.0, 0.0], 0.0, False),
        ([-0.0, 2, -2], 1, False),
        *[([[0.0, -0.0, 0.0, -0.0], [0.0, -0.0, -0.0, 0.0]], init, True) for init in (None, 0.0, -0.0)],
    ],
)
def test_float_extremes_settle_a_tie_of_zeros_by_its_bits(op, element, x, init, is_in_doubt):
    taken = reduced(x, element, element, op, float({"maximum": "-inf", "minimum": "inf"}[op] if init is None else init))
    assert "totals" in taken and "fold" not in taken
    if init is None or not is_in_doubt:  # otherwise NumPy may happen to keep the right zero
        assert ("zeros" in taken) == is_in_doubt


@pytest.mark.parametrize("lanes", [1, 2, 7, 8, 9, 33, 1500])
@pytest.mark.parametrize("element", ["f16", "f32"])
def test_numpy_adds_floats_row_after_row(lanes, element):
    x = np.random.default_rng(lanes).normal(size=(300, lanes)).astype(storage_of(element).dtype)
    x[:, 0] = -0.0 if lanes > 1 else x[:, 0]
    expected = np.full(lanes, -0.0, x.dtype)
    for row in x:
        expected = expected + row
    for axis, argument in enumerate([x, x.T.copy()]):
        call = reduce_call(argument.shape, [axis], [element], [element], binary("add", element))
        assert_same_bits(qreduce.run(str(call), argument, -0.0)[0], expected)


@pytest.mark.parametrize(
    "body",
    [
        binary("maximum", "i16", "%b0, %a0"),
        picking("LE", "i16"),
        block(["i16"], ["%unused = stablehlo.negate %a0 : T0", "%r0 = stablehlo.xor %a0, %b0 : T0"]),
        block(
            ["i16"],
            [f"%{x} = stablehlo.convert %{x}0 : (T0) -> tensor<i32>" for x in "ab"]
            + ["%c = stablehlo.add %b, %a : tensor<i32>", "%r0 = stablehlo.convert %c : (tensor<i32>) -> T0"],
        ),
    ],
)
def test_a_region_is_recognised_by_what_it_computes(body):
    assert "totals" in reduced(noise(0, 50), "i8", "i16", body, 7)


@pytest.mark.parametrize(
    "body", [binary("add", "i16", "%a0, %a0"), picking("NE", "i16"), binary("subtract", "i16", "%b0, %a0")]
)
def test_a_region_that_only_looks_alike_is_not(body):
    assert not {"totals", "_by_ufunc"} & reduced(noise(0, 50), "i8", "i16", body, 7)


@few
@seeds
@pytest.mark.parametrize("tie", ["LT", "GT", None])
@pytest.mark.parametrize("spoiler", [None, np.nan, -0.0])
def test_argmax_folds_only_the_lanes_in_doubt(tie, spoiler, seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(-2, 1, (3, 20)).astype(np.float32)
    indices = np.broadcast_to(np.arange(20), x.shape) if seed % 2 else rng.integers(0, 9, x.shape)
    if spoiler is not None:
        x[1, seed % 20], x[::2, 3] = spoiler, 1
    call = reduce_call(x.shape, [1], ["f32", "i32"], ["f32", "i32"], arg_extreme("f32", tie=tie))
    taken = agree(call, [x, indices, -np.inf, 0], is_traced=True)
    assert "winners" in taken and ("fold" in taken) == (spoiler is not None)


def horner(element, factor):
    constant = f"%k = stablehlo.constant dense<{factor}> : T0"
    return block([element], [constant, "%c = stablehlo.multiply %a0, %k : T0", "%r0 = stablehlo.add %c, %b0 : T0"])


@pytest.mark.parametrize(("factor", "is_guessed"), [(1, True), (2, True), (31, False)])
def test_guessed_states_count_only_if_they_are_confirmed(factor, is_guessed, monkeypatch):
    held, speculate = [], chains._speculate
    monkeypatch.setattr(chains, "_speculate", lambda *given: held.append(speculate(*given)) or held[-1])
    reduced(noise(1, 4096), "i8", "i32", horner("i32", factor), 5)
    assert [rows == 4096 for rows, _ in held] == [is_guessed]


@pytest.mark.parametrize(
    ("element", "init", "side", "is_scanned"),
    [
        ("f32", 0, "low", True),
        ("f32", 1, "low", False),
        ("f32", 0, "high", False),
        ("i32", 0, "high", True),
        (Q8, 3, "low", True),
        (Q8, 3, "high", False),
    ],
)
def test_a_cumsum_is_a_scan_if_padding_changes_nothing(element, init, side, is_scanned):
    x = noise(2, 24, storage_of(element).dtype)
    call = window_call([24], [WindowAxis(24, **{side: 23})], [element], [element], binary("add", element))
    taken = agree(call, [x / np.float32(7) if element == "f32" else x, init], 32, is_traced=True)
    assert ("scanned" in taken) == is_scanned


@pytest.mark.parametrize("size", [3, 21])
@pytest.mark.parametrize(("accumulator", "is_separable"), [(Q32, True), (Q8, False)])
def test_windows_are_summed_by_axes_unless_they_may_saturate(size, accumulator, is_separable):
    window = [WindowAxis(2, 1, 1, 0), WindowAxis(size, 1, 2, 2, 1, 2)]
    call = window_call([2, 50], window, [Q8], [accumulator], binary("add", accumulator))
    assert ("_separable" in agree(call, [noise(3, (2, 50)), 11], 64, is_traced=True)) == is_separable


@few
@seeds
@pytest.mark.parametrize(("table", "path"), [([3], "_one_by_one"), ([3, 6], "_summed")])
@pytest.mark.parametrize(("accumulator", "is_exact"), [(Q32, True), (Q8, False)])
def test_scatter_adds_integers_unless_they_may_saturate(table, path, accumulator, is_exact, seed):
    call = row_scatter_call(table, 16, Q8, accumulator, binary("add", accumulator))
    arguments = [noise(seed, table), noise(seed, (16, 1)) % 3, noise(seed + 1, (16, *table[1:]))]
    assert (path in agree(call, arguments, is_traced=True)) == is_exact


@few
@seeds
@pytest.mark.parametrize("has_nan", [False, True])
def test_select_keeps_an_extreme_unless_it_meets_nan(has_nan, seed):
    x = noise(seed, 21, np.float32) // 100
    x[seed % 21] = np.nan if has_nan else -0.0
    call = select_call([21], [WindowAxis(3, 2, 1, 1)], "f32", "f32", predicate("GE", "f32"), binary("add", "f32"))
    assert ("_kept_extreme" in agree(call, [x, noise(seed, 11), 0.5], is_traced=True)) != has_nan


@pytest.mark.parametrize(("accumulator", "is_exact"), [(Q32, True), (Q8, False)])
def test_a_grid_of_256_processes(accumulator, is_exact):
    call = collective_call([2], range(255, -1, -1), Q8, accumulator, binary("add", accumulator))
    assert ("_exact_sum" in agree(call, [noise(4, (256, 2))], is_traced=True, replicas=256)) == is_exact


def test_a_region_that_is_not_elementwise_runs_for_each_pair():
    lines = [
        "%p = stablehlo.compare GT, %a0, %b0 : (T0, T0) -> P",
        '%r0 = "stablehlo.if"(%p) ({ stablehlo.return %a0 : T0 }, { stablehlo.return %b0 : T0 }) : ( P) -> T0',
    ]
    assert not {"totals", "_speculate"} & reduced(noise(5, (40, 2)), "i8", "i32", block(["i32"], lines), 0, tile=64)


def test_a_captured_value_is_read_anew_in_each_run():
    body = block(["i32"], ["%c = stablehlo.add %a0, %x1 : T0", "%r0 = stablehlo.add %c, %b0 : T0"])
    module = qreduce.parse(str(reduce_call([10], [0], ["i32"], ["i32"], body)))
    assert [qreduce.run(module, [1] * 10, init)[0] for init in (1, 5)] == [21, 65]


def test_processes_share_one_evaluation_only_if_their_regions_compute_the_same():
    bodies = [binary("add", "i32"), binary("add", "i32", "%b0, %a0"), binary("subtract", "i32")]
    calls = [str(collective_call([], range(3), "i8", "i32", body)) for body in bodies]
    functions = "\n".join(call.replace("@main", f"@f{i}") for i, call in enumerate(calls))
    results = "tensor<i32>, tensor<i32>, tensor<i32>"
    text = f"""{functions}
    func.func @main(%x: tensor<i8>) -> ({results}) {{
      %r:3 = "interpreter.run_parallel"(%x, %x, %x) {{programs = [[@f0], [@f1], [@f2]]}}
        : (tensor<i8>, tensor<i8>, tensor<i8>) -> ({results})
      return %r#0, %r#1, %r#2 : {results}
    }}"""
    with mock.patch.object(all_reduce, "reduce_across", wraps=all_reduce.reduce_across) as evaluation:
        assert qreduce.run(text, 100) == [300, 300, -100]
    assert evaluation.call_count == 2


@pytest.mark.parametrize("dtype", [np.int8, np.float32, np.complex128])
def test_a_transposed_tile_whose_stride_is_a_power_of_two(dtype):
    x = noise(6, (3, 20, 256), dtype)[:, :, 7:200].transpose(0, 2, 1)
    assert tiling.contiguous(x).flags.c_contiguous
    np.testing.assert_array_equal(tiling.contiguous(x), x)


@few
@seeds
@pytest.mark.parametrize(
    "accumulator",
    [
        quantized("i32", 1e-4),
        quantized("u32", 1e-4, 1 << 30),
        quantized("i32", 1e-4, 5, "f64", "<-99999999:1073741825>"),
    ],
)
@pytest.mark.parametrize("drift", [-30, 0, 30])
def test_a_rounding_sum_starts_where_it_last_surely_saturated(accumulator, drift, seed):
    element = quantized("i8", 3000, drift, element_type(accumulator).expressed.name)
    taken = reduced(noise(seed, (150, 2)), element, accumulator, "add", drift)
    assert not drift or "saturating_sum" in taken or "_last_saturation" in taken


@pytest.mark.parametrize(
    ("element", "x", "is_selected"),
    [
        (quantized(limits="<-127:127>"), [-127, 5, 127, 127], True),
        (quantized(limits="<-127:127>"), [-128, -127, -128, -127], False),
        (quantized("u8", zero=9, limits="<9:200>"), [9, 200, 9, 200], True),
        (Q32, [-7, 100_000, 100_001, 3], True),
        (Q32, [-7, 1 << 30, (1 << 30) + 1, 3], False),
    ],
)
def test_argmax_works_on_stored_values_if_those_at_hand_survive_a_step(element, x, is_selected):
    storage, elements = storage_of(element), [element, "i32"]
    text = str(reduce_call([4], [0], elements, elements, arg_extreme(element)))
    plain, cast = tensor([4], storage.name), tensor([4], element)  # only a cast gives values outside a narrow range
    text = text.replace(f"%x0: {cast}", f"%raw: {plain}")
    text = text.replace("%y:2 =", f"%x0 = stablehlo.bitcast_convert %raw : ({plain}) -> {cast}\n%y:2 =")
    taken = agree(text, [x, np.arange(4), max(min(x), element_type(element).min), 0], 16, is_traced=True)
    assert ("winners" in taken) == is_selected


@few
@seeds
@pytest.mark.parametrize(("op", "accumulator"), [("add", Q32), ("maximum", Q32), ("minimum", quantized("i4"))])
def test_four_bit_storage_has_the_closed_forms_too(op, accumulator, seed):
    taken = reduced(noise(seed, (30, 2)) >> 4, quantized("i4"), accumulator, op, seed % 8)
    assert "totals" in taken and "fold" not in taken


@pytest.mark.parametrize("op", ["maximum", "minimum"])
@pytest.mark.parametrize(("init", "is_deferred"), [(0.0, True), (-0.0, False), (np.nan, True)])
def test_a_float_extreme_is_found_before_dequantizing(op, init, is_deferred):
    stored, real = tensor((3, 2), Q8), tensor((3, 2), "f32")
    text = str(reduce_call((3, 2), [1], ["f32"], ["f32"], binary(op, "f32"))).replace(f"%x0: {real}", f"%q: {stored}")
    text = text.replace("%y:1 =", f"%x0 = stablehlo.uniform_dequantize %q : ({stored}) -> {real}\n%y:1 =")
    taken = agree(text, [[[3, -9], [3, 9], [-128, 127]], init], 16, is_traced=True)
    assert ("_extreme_before_conversion" in taken) == is_deferred
