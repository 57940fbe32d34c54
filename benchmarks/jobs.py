"""Programs of one core op each, with random arguments."""

import time
from typing import NamedTuple

import numpy as np

import qreduce
from qreduce.conformance.cases.programs import Call, Region, program
from qreduce.conformance.cases.tensors import Tensor, data, element_type, quantized

ZERO_POINT = 3
Q8, Q16, Q32 = quantized("i8", f"0.05:{ZERO_POINT}"), quantized("i16", "0.05"), quantized("i32", "0.05")
WINDOW, STRIDES = (1, 3, 3, 1), (1, 2, 2, 1)


class Job(NamedTuple):
    text: str
    arguments: list[np.ndarray]

    def runner(self, **options):
        """A call that runs the program, which is parsed only once."""
        module = qreduce.parse(self.text)
        return lambda: qreduce.run(module, *self.arguments, **options)


def least_times(*actions, turns=9, seconds=3, clock=time.perf_counter):
    """The actions take turns, so that a busy machine slows them alike. Slow ones get fewer turns."""
    times, deadline = [[] for _ in actions], time.perf_counter() + seconds
    while not times[0] or (len(times[0]) < turns and time.perf_counter() < deadline):
        for own, action in zip(times, actions, strict=True):
            start = clock()
            action()
            own.append(clock() - start)
    return list(map(min, times))


def require_close(name, results, expected, tolerance=0):
    for result, wanted in zip(results, expected, strict=True):
        result, wanted = np.asarray(result, float), np.asarray(wanted, float)
        if result.shape != wanted.shape or not np.allclose(result, wanted, rtol=0, atol=tolerance):
            raise SystemExit(f"{name}: the results differ")


def typed(shape, element):
    return Tensor("".join(f"{size}x" for size in shape), element)


def random(shape, element, seed=0):
    """Standard normal floats, or integers whose mean is the zero point: 128, if they are unsigned."""
    rng, dtype = np.random.default_rng(seed), element_type(element).dtype
    if dtype.kind == "f":
        return rng.standard_normal(shape, dtype)
    if dtype.kind == "u":
        return rng.integers(1, 255, shape, dtype, endpoint=True)
    return rng.integers(2 * ZERO_POINT - 127, 127, shape, dtype, endpoint=True)


def _fold_job(call, shape, element):
    """An init that cannot be written as a constant is an argument."""
    return Job(program(call), [random(shape, element), *[t.arrays[0] for t in call.parameters.values() if t.arrays]])


def reduce(shape, axes, element, accumulator, combiner="add", init=0):
    operands = {"input": typed(shape, element), "init": data(element, init)}
    result = typed([size for axis, size in enumerate(shape) if axis not in axes], accumulator)
    call = Call("reduce", operands, result, {"dimensions": axes}, [Region(accumulator, combiner)])
    return _fold_job(call, shape, element)


def argmax(shape):
    """With the region that JAX prints."""
    f, i, p = "tensor<f32>", "tensor<i32>", "tensor<i1>"
    values, indices = typed(shape, "f32"), typed(shape, "i32")
    tops, places = typed(shape[:1], "f32"), typed(shape[:1], "i32")
    text = f"""func.func @main(%values: {values}) -> {places} {{
  %indices = stablehlo.iota dim = 1 : {indices}
  %lowest = stablehlo.constant dense<0xFF800000> : {f}
  %first = stablehlo.constant dense<0> : {i}
  %top, %place = "stablehlo.reduce"(%values, %indices, %lowest, %first) ({{
  ^bb0(%value: {f}, %index: {i}, %other: {f}, %other_index: {i}):
    %is_greater = stablehlo.compare GT, %value, %other : ({f}, {f}) -> {p}
    %is_nan = stablehlo.compare NE, %value, %value : ({f}, {f}) -> {p}
    %is_equal = stablehlo.compare EQ, %value, %other : ({f}, {f}) -> {p}
    %is_earlier = stablehlo.compare LT, %index, %other_index : ({i}, {i}) -> {p}
    %wins = stablehlo.or %is_greater, %is_nan : {p}
    %wins_a_tie = stablehlo.and %is_equal, %is_earlier : {p}
    %index_wins = stablehlo.or %wins, %wins_a_tie : {p}
    %kept = stablehlo.select %wins, %value, %other : {p}, {f}
    %kept_index = stablehlo.select %index_wins, %index, %other_index : {p}, {i}
    stablehlo.return %kept, %kept_index : {f}, {i}
  }}) {{dimensions = array<i64: 1>}} : ({values}, {indices}, {f}, {i}) -> ({tops}, {places})
  return %place : {places}
}}"""
    return Job(text, [random(shape, "f32")])


def pooled(shape, window=WINDOW, strides=STRIDES):
    return tuple((n - size) // stride + 1 for n, size, stride in zip(shape, window, strides, strict=True))


def pool(shape, element, accumulator, combiner, init, window=WINDOW, strides=STRIDES):
    operands = {"input": typed(shape, element), "init": data(element, init)}
    attributes = {"window_dimensions": list(window), "window_strides": list(strides)}
    result = typed(pooled(shape, window, strides), accumulator)
    call = Call("reduce_window", operands, result, attributes, [Region(accumulator, combiner)])
    return _fold_job(call, shape, element)


def cumsum(size, element, accumulator, init=0):
    operands = {"input": typed([size], element), "init": data(element, init)}
    attributes = {"window_dimensions": [size], "padding": [[size - 1, 0]]}
    call = Call("reduce_window", operands, typed([size], accumulator), attributes, [Region(accumulator)])
    return Job(program(call), [random(size, element)])


def max_pool_gradient(shape):
    operands = {"operand": typed(shape, "f32"), "source": typed(pooled(shape), "f32"), "init": data("f32", 0)}
    regions = [Region("f32 f32 -> i1", "GE"), Region("f32")]
    attributes = {"window_dimensions": list(WINDOW), "window_strides": list(STRIDES)}
    call = Call("select_and_scatter", operands, typed(shape, "f32"), attributes, regions)
    return Job(program(call), [random(shape, "f32"), random(pooled(shape), "f32", 1)])


def scatter_rows(table, count, element, accumulator, targets=None):
    """`count` updates go to the first `targets` rows of the table."""
    updates = (count, *table[1:])
    numbers = f"update_window_dims = {list(range(1, len(table)))}, inserted_window_dims = [0], "
    numbers = f"#stablehlo.scatter<{numbers}scatter_dims_to_operand_dims = [0], index_vector_dim = 1>"
    operands = {"input": typed(table, element), "rows": typed((count, 1), "i32"), "updates": typed(updates, element)}
    attributes = {"scatter_dimension_numbers": numbers}
    call = Call("scatter", operands, typed(table, accumulator), attributes, [Region(accumulator)])
    rows = np.random.default_rng(2).integers(0, targets or table[0], (count, 1), np.int32)
    return Job(program(call), [random(table, element), rows, random(updates, element, 1)])


def all_reduce(shape, replicas, element, accumulator):
    """Only the first replica's result is returned, as the other tools compute only one."""
    operand, result = typed(shape, element), typed(shape, accumulator)
    call = Call(
        "all_reduce", {"x": operand}, result, {"replica_groups": [list(range(replicas))]}, [Region(accumulator)]
    )
    names = [f"%x{replica}" for replica in range(replicas)]
    main = f"""func.func @main({", ".join(f"{name}: {operand}" for name in names)}) -> {result} {{
  %sums:{replicas} = "interpreter.run_parallel"({", ".join(names)}) {{programs = [{", ".join(["[@one]"] * replicas)}]}}
    : ({", ".join([str(operand)] * replicas)}) -> ({", ".join([str(result)] * replicas)})
  return %sums#0 : {result}
}}"""
    return Job(program(call).replace("@main", "@one") + main, list(random((replicas, *shape), element)))


def batch_norm(shape):
    whole, features = typed(shape, Q8), typed(shape[-1:], Q8)
    attributes = {"epsilon": "1.0e-03 : f32", "feature_index": len(shape) - 1}
    operands = {"operand": whole, "scale": features, "offset": features}
    call = Call("batch_norm_training", operands, [whole, features, features], attributes)
    return Job(program(call), [random(shape, Q8), *random((2, shape[-1]), Q8, 1) // 4])
