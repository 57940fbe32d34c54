"""Memory, limits and threads."""

import os
import threading
import time
import tracemalloc

import numpy as np
import pytest
from kernel_programs import (
    Call,
    agree,
    binary,
    paths_of,
    predicate,
    quantized,
    reduce_call,
    row_scatter_call,
    scatter_call,
    select_call,
    storage_of,
    window_call,
)
from support import tensor

import qreduce
from qreduce.dialect.errors import LimitExceeded
from qreduce.dialect.limits import Limits
from qreduce.interpreter.cores import hand_off
from qreduce.interpreter.kernels import tiling
from qreduce.interpreter.kernels.update_orders import permutation_in_parts
from qreduce.spec.schedules import parse_schedule
from qreduce.spec.windows import WindowAxis

Q8, Q32 = quantized(zero=3), quantized("i32")
IMAGE, POOL = (16, 56, 56, 32), [WindowAxis(1), WindowAxis(3, 2, 1, 1), WindowAxis(3, 2, 1, 1), WindowAxis(1)]
LONG, HUGE = 1 << 20, 1 << 60
FEATURES = [([32], Q8)] * 2


def allocated(job):
    job()
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    "call",
    [
        reduce_call(IMAGE, [0, 2], [Q8], [Q32], binary("add", Q32)),
        reduce_call(IMAGE, [1, 3], [Q8], [Q32], binary("multiply", Q32)),
        reduce_call([LONG], [0], [Q8], [Q8], binary("add", Q8)),
        window_call(IMAGE, POOL, [Q8], [Q8], binary("maximum", Q8)),
        window_call(IMAGE, POOL, [Q8], [Q8], binary("add", Q8)),
        window_call([LONG], [WindowAxis(LONG, low=LONG - 1)], ["f32"], ["f32"], binary("add", "f32")),
        window_call([LONG], [WindowAxis(LONG, high=LONG - 1)], ["i8"], ["i8"], binary("add", "i8")),
        select_call(IMAGE, POOL, Q8, Q8, predicate("GE", Q8), binary("add", Q8)),
        select_call([LONG], [WindowAxis(2)], Q8, Q8, predicate("GE", Q8), binary("maximum", Q8)),
        row_scatter_call([100, 32], LONG // 32, Q8, Q32, binary("add", Q32)),
        row_scatter_call([100], LONG, "f32", "f32", binary("add", "f32")),
        Call(
            "batch_norm_training",
            [(IMAGE, Q8), *FEATURES],
            [],
            "epsilon = 1.0 : f32, feature_index = 3 : i64",
            [(IMAGE, Q8), *FEATURES],
        ),
        Call("uniform_quantize", [(IMAGE, Q32)], [], "", [(IMAGE, Q8)]),
    ],
    ids=lambda call: call.name,
)
def test_peak_memory_is_within_three_times_inputs_and_results(call, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 1 << 13)  # as much smaller as these tensors are than real ones
    rng, module = np.random.default_rng(0), qreduce.parse(str(call))
    arguments = [rng.integers(0, 100, shape).astype(storage_of(e).dtype) * bool(shape) for shape, e in call.operands]
    results, peak = allocated(lambda: qreduce.run(module, *arguments))
    inputs = sum(x.nbytes for x in arguments)
    assert inputs + peak <= 3 * (inputs + sum(x.nbytes for x in results))


@pytest.mark.parametrize("schedule", ["sequential", "tree", "blocked:7", "blocked:100000", "random:1"])
@pytest.mark.parametrize(
    ("index", "count", "width"), [("i8", LONG // 4, 1), ("ui16", LONG // 128, 32), ("i8", 1, LONG // 4)]
)
def test_scatter_holds_neither_wide_indices_nor_its_whole_order(schedule, index, count, width, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 1 << 11)
    shape, axes = ([1, width], [0, 1]) if count == 1 else ([100, width], [0])
    numbers = {"update_window_dims": [1], "inserted_window_dims": [0], "scatter_dims_to_operand_dims": axes}
    indices, body = ((count, len(axes)), index), binary("maximum", Q8)
    call = scatter_call(shape, indices, (count, width), [Q8], [Q8], body, **numbers, index_vector_dim=1)
    module, arguments = qreduce.parse(str(call)), [np.zeros(shape, storage_of(e).dtype) for shape, e in call.operands]
    (result,), peak = allocated(lambda: qreduce.run(module, *arguments, schedule=schedule))
    inputs = sum(x.nbytes for x in arguments)
    assert inputs + peak <= 3 * (inputs + result.nbytes)


@pytest.mark.parametrize(
    "schedule", ["blocked:1", "blocked:7", "blocked:50", "blocked:5000", "random:0", f"random:{HUGE}"]
)
@pytest.mark.parametrize("count", [1, 49, 1000])
def test_the_order_in_parts_is_the_schedules(schedule, count, monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 16)
    parts = list(permutation_in_parts(parse_schedule(schedule), count))
    assert all(0 < len(part) <= 16 for part in parts)
    assert np.concatenate(parts).tolist() == parse_schedule(schedule).permutation(count).tolist()


def test_scatter_copies_transposed_updates_a_few_at_a_time(monkeypatch):
    monkeypatch.setattr(tiling, "TILE", 1 << 11)
    module = qreduce.parse(str(row_scatter_call([10, 64], LONG // 64, "i8", "i8", binary("add", "i8"))))
    rows, updates = np.arange(LONG // 64, dtype=np.int32)[:, None] % 11, np.ones((64, LONG // 64), np.int8).T
    _, peak = allocated(lambda: qreduce.run(module, np.zeros((10, 64), np.int8), rows, updates))
    assert peak < updates.nbytes


def test_broadcasts_and_what_feeds_a_reduction_are_never_stored():
    narrow, wide = tensor((2048, 2048), "i8"), tensor((2048, 2048), "i32")
    module = qreduce.parse(f"""func.func @main(%x: {narrow}, %row: tensor<2048xi32>) -> (tensor<i32>, tensor<i32>) {{
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %three = stablehlo.constant dense<3> : {wide}
      %rows = stablehlo.broadcast_in_dim %row, dims = [1] : (tensor<2048xi32>) -> {wide}
      %squares = stablehlo.multiply %rows, %rows : {wide}
      %more = stablehlo.add %squares, %rows : {wide}
      %converted = stablehlo.convert %x : ({narrow}) -> {wide}
      %centered = stablehlo.subtract %converted, %three : {wide}
      %a = stablehlo.reduce(%more init: %zero) applies stablehlo.add across dimensions = [0, 1]
        : ({wide}, tensor<i32>) -> tensor<i32>
      %b = stablehlo.reduce(%centered init: %zero) applies stablehlo.add across dimensions = [0, 1]
        : ({wide}, tensor<i32>) -> tensor<i32>
      return %a, %b : tensor<i32>, tensor<i32>
    }}""")
    x, row = np.ones((2048, 2048), np.int8), np.full(2048, 2, np.int32)
    results, peak = allocated(lambda: qreduce.run(module, x, row))
    assert results == [6 * x.size, -2 * x.size]
    assert peak < x.size // 4


def test_a_value_is_freed_after_its_last_use():
    type = tensor([LONG], "i32")
    chain = "".join(f"%{i + 1} = stablehlo.add %{i}, %0 : {type}\n" for i in range(20))
    module = qreduce.parse(f"func.func @main(%0: {type}) -> {type} {{\n{chain}return %20 : {type}\n}}")
    x = np.ones(LONG, np.int32)
    (result,), peak = allocated(lambda: qreduce.run(module, x))
    assert (result == 21).all() and peak < 2.5 * x.nbytes


@pytest.mark.parametrize(
    "axis",
    [
        WindowAxis(2, HUGE, HUGE, HUGE),
        WindowAxis(2, HUGE, 0, 0, HUGE, HUGE),
        WindowAxis(3, 1, HUGE, HUGE, 1, HUGE),
        WindowAxis(2, 1, -HUGE, HUGE),
        WindowAxis(2, 4 * HUGE),
    ],
)
@pytest.mark.parametrize("element", ["i32", "f32"])
def test_enormous_padding_strides_and_dilations_cost_nothing(axis, element):
    call = window_call([4], [axis], [element], [element], binary("add", element))
    agree(call, [[1, 2, 4, 8], 16], limits=Limits(memory=1 << 16))


@pytest.mark.parametrize("axis", [WindowAxis(HUGE, low=HUGE), WindowAxis(500_000, low=500_000, high=500_000)])
@pytest.mark.parametrize("engine", ["fast", "definition"])
def test_an_enormous_window_is_refused_before_it_is_folded(axis, engine):
    call = window_call([4], [axis], ["f32"], ["f32"], binary("add", "f32"))
    with pytest.raises(LimitExceeded, match=r"reduce_window: folding windows of .* --max-loop-steps"):
        qreduce.run(str(call), [1, 2, 4, 8], 1, engine=engine)


def test_select_never_visits_padding():
    axis = WindowAxis(HUGE, 1, HUGE - 2, 0)
    call = select_call([4], [axis], "i32", "i32", predicate("GE", "i32"), binary("add", "i32"))
    assert qreduce.run(str(call), [1, 5, 2, 7], [10, 20, 40], 0)[0].tolist() == [0, 30, 0, 40]
    with pytest.raises(LimitExceeded, match="--max-loop-steps"):  # the definition does
        qreduce.run(str(call), [1, 5, 2, 7], [10, 20, 40], 0, engine="definition")


def test_selecting_from_enormous_overlapping_windows_is_refused():
    axis = WindowAxis(LONG, low=LONG - 1)
    call = select_call([LONG], [axis], "i8", "i8", predicate("GE", "i8"), binary("add", "i8"))
    with pytest.raises(LimitExceeded, match="--max-loop-steps"):
        qreduce.run(str(call), np.ones(LONG, np.int8), np.ones(LONG, np.int8), 0)


@pytest.mark.parametrize("schedule", ["sequential", "blocked:2"])
@pytest.mark.parametrize("element", ["i32", "f32"])
def test_the_greatest_rank(element, schedule):
    shape, body = [2, *[1] * 30, 3], binary("add", element)
    window = [WindowAxis(2, 1, 1, 0), *[WindowAxis(1)] * 30, WindowAxis(2, HUGE, 0, HUGE)]
    for call in (
        reduce_call(shape, range(1, 32), [element], [element], body),
        window_call(shape, window, [element], [element], body),
        select_call(shape, window, element, element, predicate("GE", element), body),
        row_scatter_call(shape, 3, element, element, body),
    ):
        agree(call, [np.ones(shape, int) for shape, _ in call.operands], schedule=schedule)


def test_padding_that_does_not_fit_the_memory_limit_is_not_stored():
    call = window_call([200_000], [WindowAxis(2, 2, 1, 1)], ["i32"], ["i32"], binary("add", "i32"))
    x = np.arange(200_000, dtype=np.int32)
    for memory, is_stored in ((1 << 30, True), (1_500_000, False)):
        (sums,), taken = paths_of(lambda: qreduce.run(str(call), x, 0, limits=Limits(memory=memory)))  # noqa: B023
        assert ("_padded" in taken) == is_stored
        np.testing.assert_array_equal(sums, np.pad(x, 1).reshape(-1, 2).sum(1))


def test_an_error_on_any_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        tiling.each(lambda n: 1 // n, [3, 2, 1, 0], 1 << 40)


def test_threads_keep_the_order_and_numpys_error_state():
    with np.errstate(all="ignore"):
        assert tiling.each(lambda n: n / np.float32(0), [1, -1] * 500, 1 << 40) == [np.inf, -np.inf] * 500


SQUARE = 512, 512
GATHERED = "collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 2"
COLUMNS = {"update_window_dims": [0], "inserted_window_dims": [1], "scatter_dims_to_operand_dims": [1]}


@pytest.mark.parametrize(
    "call",
    [
        Call("sort", [(SQUARE, "f32")], [predicate("LT", "f32")], "", [(SQUARE, "f32")]),
        Call("cholesky", [(SQUARE, "f32")], [], "", [(SQUARE, "f32")]),
        Call("bitcast_convert", [((*SQUARE, 4), "i8")], [], "", [(SQUARE, "i32")]),
        Call("iota", [], [], "iota_dimension = 0 : i64", [((1 << 18,), "bf16")]),
        Call(
            "gather",
            [((100,), "i8"), (SQUARE, "i8")],
            [],
            f"dimension_numbers = #stablehlo.gather<{GATHERED}>, slice_sizes = array<i64: 1>",
            [(SQUARE, "i8")],
        ),
        scatter_call(
            SQUARE, ((4, 1), "i32"), (512, 4), ["f32"], ["f32"], binary("add", "f32"), **COLUMNS, index_vector_dim=1
        ),
    ],
    ids=lambda call: call.name,
)
def test_working_space_counts_against_the_memory_limit(call):
    module, arguments = qreduce.parse(str(call)), [np.ones(shape, storage_of(e).dtype) for shape, e in call.operands]
    _, peak = allocated(lambda: qreduce.run(module, *arguments))
    peak += sum(x.nbytes for x in arguments)
    with pytest.raises(LimitExceeded, match=f"{call.name}: its result, with its working space, needs .* --max-memory"):
        qreduce.run(module, *arguments, limits=Limits(memory=int(0.9 * peak)))
    qreduce.run(module, *arguments, limits=Limits(memory=5 * peak))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="the system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_starts_threads_of_its_own():
    def is_served():
        done = threading.Event()
        return hand_off(done.set) and done.wait(10)

    assert is_served()
    time.sleep(0.005)  # the thread now waits for its next job
    if not (child := os.fork()):
        os._exit(not is_served())
    assert os.waitpid(child, 0)[1] == 0
