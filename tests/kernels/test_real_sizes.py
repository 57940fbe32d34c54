"""The kernels with their real tiles and thresholds, against a plain fold of spec/'s functions over whole rows."""

import math
from unittest import mock

import numpy as np
import pytest
from kernel_programs import (
    Call,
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
    values,
    window_call,
)
from support import assert_same_bits, tensor

import qreduce
from qreduce.analysis.regions.scalar_programs import scalar_program
from qreduce.conformance.cases.tensors import element_type
from qreduce.dialect.types import QuantizedType
from qreduce.spec.batch_norm import Features
from qreduce.spec.quantization import to_destination_type
from qreduce.spec.schedules import parse_schedule
from qreduce.spec.windows import WindowAxis, pad

PLAIN = [("f32", "f32"), ("f32", "f32"), ("f16", "f32"), ("bf16", "bf16"), ("f16", "f16"), ("f32", "f64")]
PLAIN += [("i8", "i32"), ("ui8", "i16"), ("i8", "ui8"), ("i32", "i64"), ("ui64", "ui64"), ("i4", "i8"), ("i1", "i1")]
STORAGE = [("i8", "i32"), ("u8", "i32"), ("i8", "i16"), ("i8", "i8"), ("u8", "u16"), ("i16", "i32"), ("i32", "i32")]
STORAGE += [("i8", "i64"), ("i4", "i32"), ("u8", "u32"), ("i4", "i4"), ("i8", "i32"), ("i16", "i16")]
SCHEDULES = ["sequential"] * 5 + ["tree", "blocked:7", "blocked:128", "random:1"]


def pick(rng, options):
    return options[rng.integers(len(options))]


def some_types(rng):
    if rng.random() < 0.35:
        return pick(rng, PLAIN)
    names, expressed = pick(rng, STORAGE), pick(rng, ["f32"] * 5 + ["f64", "f16", "bf16"])
    scale = pick(rng, [0.05, 0.25, 0.0137, 3.0])
    scales = scale, scale * pick(rng, [1, 1, 1, 0.5, 0.37, 1 / 256, 1e-4, 3])
    zeros = [pick(rng, [0, 3]) + 125 * (name[0] == "u") for name in names]
    limits = ["<-100:120>" if name == "i8" and rng.random() < 0.3 else "" for name in names]
    element, accumulator = map(quantized, names, scales, zeros, [expressed] * 2, limits)
    return (element, element) if rng.random() < 0.15 else (element, accumulator)


def some_values(rng, shape, element):
    """Half the time, quantized values lie about the zero point, so that long sums stay near the edge of exactness."""
    x, type = values(rng, shape, element), element_type(element)
    if not isinstance(type, QuantizedType):
        return x
    if rng.random() < 0.5:
        reach, drift = pick(rng, [1, 7, 124, 30_000]), pick(rng, [0, 0, 1, -1])
        x = rng.integers(-reach, reach + 1, shape[::-1]).T + type.zero_points[0] + drift
        x = x if rng.random() < 0.2 else x.copy()
    return np.asarray(np.clip(x.astype(np.int64), type.min, type.max)).astype(type.dtype)


def some_init(rng, element):
    type = element_type(element)
    neutral = type.zero_points[0] if isinstance(type, QuantizedType) else 0
    return some_values(rng, (), element) if rng.random() < 0.4 else np.array(neutral).astype(type.dtype)


def some_body(rng, element):
    name = pick(rng, ["add"] * 6 + ["maximum", "minimum", "multiply", "subtract", "picking", "forgetful"])
    if name == "picking" or (element == "i1" and name == "subtract"):
        return picking(pick(rng, ["GT", "LE"]), element)
    if name == "forgetful":
        return block([element], ["%m = stablehlo.minimum %a0, %b0 : T0", "%r0 = stablehlo.add %m, %b0 : T0"])
    return binary(name, element, pick(rng, ["%a0, %b0", "%b0, %a0"]))


def some_window(rng, has_dilations):
    rank, window = rng.integers(1, 5), []
    side = pick(rng, [30_000, 300_000, 1_200_000]) ** (1 / rank)
    shape = [int(side * rng.uniform(0.6, 1.6)) for _ in range(rank)]
    for axis in range(rank):
        size, padding = pick(rng, [2, 3, 3, 5, 9]), rng.integers(-1, 3, 2) * rng.integers(2)
        dilations = [pick(rng, [1, 1, 1, 2]) if has_dilations and size < 5 else 1 for _ in range(2)]
        is_pooled = axis == rank // 2 or (axis == rank // 2 - 1) or (axis == 3 and rng.random() < 0.3)
        stride = pick(rng, [1, 2, 2, 3, size])
        window.append(WindowAxis(size, stride, *padding.tolist(), *dilations) if is_pooled else WindowAxis(1))
    return shape, window


def taps(x, value, window):
    """For each offset in the window, that element of every window."""
    counts = [axis.num_windows(size) for axis, size in zip(window, x.shape, strict=True)]
    low, high, gaps = zip(*[(axis.low, axis.high, axis.base_dilation - 1) for axis in window], strict=True)
    padded = pad(x, value, low, high, gaps)
    for offsets in np.ndindex(*[axis.size for axis in window]):
        starts = [slice(o * axis.window_dilation, None, axis.stride) for o, axis in zip(offsets, window, strict=True)]
        yield padded[tuple(starts)][tuple(map(slice, counts))]


class Trial:
    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.element, self.accumulator = some_types(rng)
        self.body, self.init = some_body(rng, self.accumulator), some_init(rng, self.element)
        self.schedule = pick(rng, SCHEDULES)

    def run(self, call, *arguments, **options):
        module = qreduce.parse(str(call))
        (program,) = module._programs
        self.regions = [
            scalar_program(r, program).bind({}) for r in program.functions["main"].body.operations[0].regions
        ]
        return qreduce.run(module, *arguments, schedule=self.schedule, **options)

    def values(self, shape):
        return some_values(self.rng, tuple(shape), self.element)

    def converted(self, x):
        return to_destination_type(x, element_type(self.element), element_type(self.accumulator))

    def fold(self, leaves, init):
        """`leaves` has a list of rows for each input."""
        init = init and [np.broadcast_to(value, np.shape(leaves[0][0])) for value in init]
        return parse_schedule(self.schedule).fold(
            len(leaves[0]), lambda i: [np.asarray(x[i]) for x in leaves], init, lambda a, b: self.regions[-1](*a, *b)
        )

    def update(self, table, targets, updates):
        """In round n, each row takes its nth update."""
        order = np.argsort(targets, kind="stable")
        rounds = np.arange(len(order)) - np.searchsorted(targets[order], targets[order])
        for own in np.split(order[np.argsort(rounds, kind="stable")], np.bincount(rounds).cumsum()[:-1]):
            (table[targets[own]],) = self.regions[-1](table[targets[own]], updates[own])
        return table

    def some_reduction(self):
        """A shape, the axes to reduce, and a function that gives a tensor's rows."""
        rng = self.rng
        count = pick(rng, [2, 15, 16, 31, 33, 64, 130, 256, 513, 1024, 4097, 9000])
        lanes = max(pick(rng, [4096, 1 << 15, 1 << 17, 1 << 19, 1 << 20, 1 << 21]) // count + rng.integers(-1, 2), 1)
        steps, kept = ([(d := math.gcd(n, pick(rng, [1, 4, 6, 64]))), n // d] for n in (count, lanes))
        order = rng.permutation(4).tolist()
        axes = sorted([order.index(0), order.index(1)])
        return [(steps + kept)[i] for i in order], axes, lambda x: self.rows(x, axes)

    @staticmethod
    def rows(x, axes):
        x = np.moveaxis(x, axes, [0, 1])
        return x.reshape(-1, *x.shape[2:])

    def reduce(self):
        shape, axes, rows = self.some_reduction()
        x = self.values(shape)
        results = self.run(reduce_call(shape, axes, [self.element], [self.accumulator], self.body), x, self.init)
        return results, self.fold([self.converted(rows(x))], [self.converted(self.init)])

    def argmax(self):
        (shape, axes, rows), rng, elements = self.some_reduction(), self.rng, [self.element, "i32"]
        iota = np.arange(shape[axes[0]] * shape[axes[1]], dtype=np.int32)
        iota = np.broadcast_to(iota.reshape([n if i in axes else 1 for i, n in enumerate(shape)]), shape)
        x, indices = self.values(shape), iota if rng.random() < 0.7 else values(rng, shape, "i32")
        body = arg_extreme(self.element, "i32", pick(rng, ["GT", "LT", "GE"]), pick(rng, ["LT", "LT", "GT", None]))
        results = self.run(reduce_call(shape, axes, elements, elements, body), x, indices, self.init, 5)
        return results, self.fold([rows(x), rows(indices)], [self.init, np.int32(5)])

    def reduce_window(self):
        shape, window = some_window(self.rng, True)
        x, init = self.values(shape), self.converted(self.init)
        results = self.run(window_call(shape, window, [self.element], [self.accumulator], self.body), x, self.init)
        return results, self.fold([list(taps(self.converted(x), init, window))], [init])

    def scan(self):
        size, axis = pick(self.rng, [17, 70]), self.rng.integers(2)
        shape, window = [pick(self.rng, [3, 200, 2100])] * 2, [WindowAxis(1)] * 2
        shape[axis], window[axis] = size, WindowAxis(size, **{pick(self.rng, ["low", "high"]): size - 1})
        x, init = self.values(shape), self.converted(self.init)
        results = self.run(window_call(shape, window, [self.element], [self.accumulator], self.body), x, self.init)
        return results, self.fold([list(taps(self.converted(x), init, window))], [init])

    def all_reduce(self):
        count, shape = pick(self.rng, [2, 3, 8]), [pick(self.rng, [5, 129, 300]), 1000]
        group, x = self.rng.permutation(count).tolist(), self.values([count, *shape])
        (result,) = self.run(
            collective_call(shape, group, self.element, self.accumulator, self.body), x, replicas=count
        )
        return [result[-1]], self.fold([self.converted(x[group])], None)

    def scatter(self):
        rng, width = self.rng, pick(self.rng, [1, 3, 4, 5, 16, 64, 300])
        count = pick(rng, [5000, 140_000, 1_100_000]) // width
        size = max(count // pick(rng, [1, 8, 300, 1500]), 1) * pick(rng, [1, 1, 6])
        table, updates = self.values([size, width]), self.values([count, width])
        rows = rng.integers(-1, size + 1, count).astype(np.int32)
        call = row_scatter_call(table.shape, count, self.element, self.accumulator, self.body)
        results = self.run(call, table, rows[:, None], updates)
        order = parse_schedule(self.schedule).permutation(updates.size)
        targets = (rows[:, None] * width + np.arange(width)).reshape(-1)[order]
        is_inside, updates = (targets >= 0) & (targets < table.size), self.converted(updates).reshape(-1)[order]
        expected = self.update(self.converted(table).flatten(), targets[is_inside], updates[is_inside])
        return results, [expected.reshape(table.shape)]

    def select_and_scatter(self):
        (shape, window), self.schedule = some_window(self.rng, False), "sequential"
        select = predicate(pick(self.rng, ["GE", "GT", "LE", "LT", "NE"]), self.element)
        call = select_call(shape, window, self.element, self.accumulator, select, self.body)
        x, source = self.values(shape), self.values(call.operands[1][0])
        results, flat = self.run(call, x, source, self.init), x.reshape(-1)
        best, *others = taps(np.arange(x.size).reshape(shape), -1, window)
        for other in others:
            best = np.where((other < 0) | ((best >= 0) & self.regions[0](flat[best], flat[other])[0]), best, other)
        table = np.full(x.size, self.converted(self.init))
        return results, [self.update(table, best[best >= 0], self.converted(source)[best >= 0]).reshape(shape)]

    def batch_norm(self):
        rng, element = self.rng, self.element if self.element[0] in "!fb" else "f32"
        shape = [pick(rng, [1, 9]), pick(rng, [2, 3, 7, 8, 70]), pick(rng, [1, 15, 300]), pick(rng, [1, 9])]
        name, axis = pick(rng, ["training", "inference", "grad"]), pick(rng, [0, 1, 1, 2, 3])
        whole, each = (shape, element), ([shape[axis]], element)
        operands = [whole, each, each] + {"training": [], "inference": [each, each], "grad": [each, whole]}[name]
        attributes = f"epsilon = 1.0e-03 : f32, feature_index = {axis} : i64"
        call = Call(f"batch_norm_{name}", operands, [], attributes, [whole] + [each, each] * (name != "inference"))
        arguments = [some_values(rng, tuple(own), element) for own, _ in operands]

        def compute_sum(ops, x):
            rows = np.moveaxis(x, axis, -1).reshape(-1, shape[axis])
            return ops.schedule.fold(len(rows), rows.__getitem__, np.zeros_like(rows[0]), ops.add)

        results = self.run(call, *arguments)
        with mock.patch.object(Features, "compute_sum", compute_sum):
            return results, self.run(call, *arguments, engine="definition")

    def fed(self):
        """A cast and maybe a square feed the reduction. Their result may have another user."""
        (shape, axes, rows), rng = self.some_reduction(), self.rng
        is_quantized, is_squared, is_shared = self.element[0] == "!", rng.random() < 0.3, rng.random() < 0.2
        middle = pick(rng, [self.accumulator, "f32"] if is_quantized else [self.accumulator, "f32", "i16", "ui8"])
        middle = element_type(self.element).expressed.name if is_quantized and middle == "f32" else middle
        cast = "convert" if not is_quantized else "uniform_quantize" if middle[0] == "!" else "uniform_dequantize"
        call = reduce_call(shape, axes, [middle], [middle], some_body(rng, middle))
        raw, fed = tensor(shape, self.element), tensor(shape, middle)
        feeding = f"func.func @fed(%raw: {raw}) -> {fed} {{\n%cast = stablehlo.{cast} %raw : ({raw}) -> {fed}\n"
        feeding += f"%x0 = stablehlo.{'multiply' if is_squared else 'maximum'} %cast, %cast : {fed}\n"
        x, init = self.values(shape), some_init(rng, middle)
        (y,) = qreduce.run(f"{feeding}return %x0 : {fed} }}", x, engine="definition")
        self.run(call, y, init)
        steps = feeding.split("\n", 1)[1] + f"%other = stablehlo.reshape %cast : ({fed}) -> {fed}\n" * is_shared
        text = str(call).replace(f"%x0: {fed}", f"%raw: {raw}").replace("%y:1 =", steps + "%y:1 =")
        return qreduce.run(text, x, init, schedule=self.schedule), self.fold([rows(y)], [init])

    def long_sum(self):
        """One step at a time, as the standard's formulas have it in f32."""
        rng, self.schedule = self.rng, "sequential"
        storage, zero = pick(rng, [("i32", 0), ("i32", 0), ("i32", -77), ("u32", 1 << 20), ("i16", 5), ("i8", 3)])
        scale, drift = pick(rng, [0.05, 0.25, 0.0137]), pick(rng, [0, 0, 1, -1, 20, -30, 60])
        self.element = quantized("i8", scale * pick(rng, [1, 1, 1, 1 / 3, 100, 30_000, 3e6]), -drift)
        self.accumulator = quantized(storage, scale, zero)
        x = rng.integers(-127, 128, pick(rng, [5000, 70_000, 140_000, 270_000])).astype(np.int8)
        x[len(x) // 2 :] *= pick(rng, [1, 0, -1])
        call = reduce_call(x.shape, [0], [self.element], [self.accumulator], binary("add", self.accumulator))
        results, type, step = self.run(call, x, 0), element_type(self.accumulator), np.float32(scale)
        total, shift = int(self.converted(np.int8(0))), np.float32(zero)
        for addend in (self.converted(x).astype(np.int64) - zero).astype(np.float32) * step:
            exact = round(float((step * float(total - zero) + addend) / step + shift))
            total = min(max(exact, type.min), type.max)
        return results, [np.array(total, type.dtype)]


KINDS = ["reduce", "argmax", "reduce_window", "scan", "all_reduce", "scatter", "select_and_scatter"]
KINDS += ["batch_norm", "fed", "long_sum"]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_large_tensors_give_the_bits_of_a_plain_fold(kind, seed):
    with np.errstate(all="ignore"):
        results, expected = getattr(Trial([seed, KINDS.index(kind)]), kind)()
    for result, wanted in zip(results, expected, strict=True):
        assert_same_bits(result, wanted)
