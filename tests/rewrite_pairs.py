"""Rewrites as the author of a compiler pass would try them. `n` scales those that are meant to be large.

python tests/rewrite_pairs.py 1024
"""

import math
import sys
import time

import numpy as np
from rewriting import (
    clamp,
    compare,
    concatenate,
    constant,
    convolve,
    dot,
    emit,
    exact,
    gather,
    iota,
    maximum,
    minimum,
    on_storage,
    op,
    quantized,
    reduce,
    region,
    scatter,
    select,
)

INF, NAN = math.inf, math.nan
SAME = ((1, 1), (1, 1))
POOL = {"sizes": [1, 3, 3, 1], "strides": [1, 2, 2, 1]}
EDGES = [(0, 0), *SAME, (0, 0)]
Q8, W8, Q32 = quantized("i8", 0.05, 3), quantized("i8", 0.02), quantized("i32", 0.001)
P8, V8, P32 = quantized("i8", 0.5, -7), quantized("i8", 0.25), quantized("i32", 0.125)
DOUBLE, SINGLE = {"arithmetic": "fixed-double"}, {"arithmetic": "fixed-single"}


def wide(x):
    return x.to("i32")


def weights(*shape):
    return np.random.default_rng(0).integers(-127, 128, shape)


def logical_shift(x, amount):
    return op("shift_right_logical", x, amount)


def high_half(x):
    return logical_shift(x.to("ui64") * 613566757, 32).to("ui32")


def rounded(x, ties="even"):
    return op(f"round_nearest_{ties}", x)


def multiplier(ratio):
    fraction, exponent = math.frexp(ratio)
    return math.floor(fraction * 2**31 + 0.5), -exponent


def rescaled_once(x, ratio, zero):
    m, shift = multiplier(ratio)
    return clamp(-128, ((x.to("i64") * m + (1 << 30 + shift)) >> 31 + shift) + zero, 127).to("i8")


def rescaled_twice(x, ratio, zero):
    """As int8 runtimes write it: a high product with a nudge away from zero, and a shift with a threshold."""
    m, shift = multiplier(ratio)
    product = x.to("i64") * m
    high = wide((product + select(product < 0, constant(1 - (1 << 30), "i64", x.shape), 1 << 30)) / (1 << 31))
    mask = (1 << shift) - 1
    result = (high >> shift) + wide((high & mask) > wide(high < 0) + (mask >> 1))
    return clamp(-128, result + zero, 127).to("i8")


RATIO = float(np.float32(0.05)) * float(np.float32(0.02)) / float(np.float32(0.3))
OUT = quantized("i8", 0.3, -5)


def hits(indices, size):
    shape = (size, *indices.shape)
    return compare("EQ", iota(shape, 0), indices.broadcast(shape))


def argmax(values, indices, axis, tie="LT"):
    def body(a, i, b, j):
        keeps = (a > b) | (compare("EQ", a, b) & compare(tie, i, j))
        return select(keeps, a, b), select(keeps, i, j)

    return reduce([values, indices], [-128, 2**31 - 1], body, [axis])


def softmax(x, axis):
    others = [d for d in range(len(x.shape)) if d != axis]
    powers = op("exponential", x - x.max(axis).broadcast(x.shape, others))
    return powers / powers.sum(axis).broadcast(x.shape, others)


def patches(x):
    return concatenate([x[:, i : x.shape[1] - 2 + i, j : x.shape[2] - 2 + j] for i in range(3) for j in range(3)], 3)


def doubled_scan(x):
    for step in (1, 2, 4, 8, 16, 32):
        x = x + x.pad(0, [(step, -step)])
    return x


def cumsum(x):
    return x.window("add", 0, x.shape, padding=[(x.shape[0] - 1, 0)])


def pool_gradient(x, source, direction="GE", padding=(0, 0)):
    regions = [region(lambda a, b: compare(direction, a, b), x.element), region("add", x.element)]
    attributes = "window_dimensions = array<i64: 2>, window_strides = array<i64: 2>, "
    attributes += f"padding = dense<[{list(padding)}]> : tensor<1x2xi64>"
    return emit("select_and_scatter", [x, source, constant(0, x.element)], [(x.shape, x.element)], attributes, regions)


def masked_gradient(x, source):
    keeps = compare("GE", x[::2], x[1::2])
    halves = [select(keeps, source, 0), select(keeps, 0, source)]
    return concatenate([half.reshape(-1, 1) for half in halves], 1).reshape(-1)


def right(n):
    """Each is a signature, two programs, and perhaps options."""
    big, image = f"{n}x{n}x", f"1x{n // 16 + 6}x{n // 16 + 6}x{min(n // 8, 16)}x"
    channels, k = min(n // 8, 16), n // 4
    rows, columns, kernel = f"{n // 8}x{k}x", f"{k}x{n // 8}x", f"3x3x{channels}x{channels}x"
    return {
        # Layout
        "transposed sum": (big + "f32", lambda x: x.sum(1), lambda x: x.transpose().sum(0)),
        "transposed softmax": (rows + "f32", lambda x: softmax(x, 1), lambda x: softmax(x.transpose(), 0).transpose()),
        "transposed dot": (f"{rows}f32 {columns}f32", dot, lambda x, y: dot(y, x, 0, 1).transpose()),
        "channels first": (
            image + "f32",
            lambda x: x.window("add", 0, padding=EDGES, **POOL),
            lambda x: (
                x.transpose(0, 3, 1, 2)
                .window("add", 0, [1, 1, 3, 3], [1, 1, 2, 2], [(0, 0), (0, 0), *SAME])
                .transpose(0, 2, 3, 1)
            ),
        ),
        "convolution as a dot of patches": (
            f"{image}i32 {kernel}i32",
            convolve,
            lambda x, w: dot(patches(x), w.reshape(-1, channels)),
        ),
        "float convolution as a dot of patches": (
            f"{image}f32 {kernel}f32",
            convolve,
            lambda x, w: dot(patches(x), w.reshape(-1, channels)),
        ),
        # Splits and merges
        "split float sum": (big + "f32", lambda x: x.sum(), lambda x: x.sum(1).sum(0)),
        "mirrored float sum": (f"{n}xf32", lambda x: x.sum(), lambda x: x.reverse(0).sum()),
        "merged integer sum": (big + "i32", lambda x: x.sum(0).sum(0), lambda x: x.sum()),
        "halved maximum": (big + "f32", lambda x: x.max(), lambda x: maximum(x[::2], x[1::2]).max(0).max(0)),
        "halves of an integer sum": (big + "i32", lambda x: x.sum(), lambda x: (x[::2] + x[1::2]).sum()),
        "padded split": (
            f"{n * n - 3}xf32",
            lambda x: x.sum(),
            lambda x: x.pad(0, [(0, 3)]).reshape(n, n).sum(1).sum(0),
        ),
        "sum of two sums": (f"{big}i32 {big}i32", lambda x, y: (x + y).sum(), lambda x, y: x.sum() + y.sum()),
        "sum of differences": (f"{big}i32 {big}i32", lambda x, y: (x - y).sum(), lambda x, y: x.sum() - y.sum()),
        "factor out of a sum": (big + "i32", lambda x: (x * 3).sum(), lambda x: x.sum() * 3),
        "zero point out of a sum": (big + "i8", lambda x: (wide(x) - 5).sum(), lambda x: wide(x).sum() - 5 * n * n),
        "narrow partial sums": (
            big + "i8",
            lambda x: wide(x).sum(),
            lambda x: wide(x.reshape(-1, 256).to("i16").sum(1)).sum(),
        ),
        "convert after a maximum": (big + "bf16", lambda x: x.to("f32").max(), lambda x: x.max().to("f32")),
        "negated minimum": (big + "f32", lambda x: x.max(), lambda x: -(-x).reduce("minimum", INF)),
        "relu after a maximum": (big + "f32", lambda x: maximum(x, 0).max(1), lambda x: maximum(x.max(1), 0)),
        "scale after a maximum": (rows + "f32", lambda x: (x / 3).max(1), lambda x: x.max(1) / 3),
        "any as not all": (big + "i1", lambda x: x.reduce("or", 0), lambda x: ~(~x).reduce("and", 1)),
        "any as a count": (rows + "i1", lambda x: x.reduce("or", 0, 1), lambda x: wide(x).sum(1) > 0),
        "any as a maximum": (rows + "i32", lambda x: (x > 7).reduce("or", 0, 1), lambda x: x.max(1) > 7),
        "parity": (rows + "i1", lambda x: wide(x.reduce("xor", 0, 1)), lambda x: wide(x).sum(1) & 1),
        "split argmax": (
            f"{k}xi8",
            lambda x: argmax(x, iota(x.shape, 0), 0),
            lambda x: argmax(*argmax(x.reshape(4, -1), iota(x.shape, 0).reshape(4, -1), 1), 0),
        ),
        "strided argmax": (
            f"{k}xi8",
            lambda x: argmax(x, iota(x.shape, 0), 0),
            lambda x: argmax(*argmax(x.reshape(4, -1), iota(x.shape, 0).reshape(4, -1), 0), 0),
        ),
        "sum as a dot with ones": (big + "i32", lambda x: x.sum(1), lambda x: dot(x, constant(1, "i32", [n]))),
        "sum of a broadcast": (f"{n}xi32", lambda x: x.broadcast([n, n]).sum(0), lambda x: x * n),
        "scan by doubling": ("64xi32", cumsum, doubled_scan),
        # Dots and convolutions
        "split float dot": (
            f"{rows}f32 {columns}f32",
            dot,
            lambda x, y: dot(x[:, : k // 2], y[: k // 2]) + dot(x[:, k // 2 :], y[k // 2 :]),
        ),
        "float dot as a sum": (
            f"{rows}f32 {k}xf32",
            dot,
            lambda x, y: (x * y).reshape(n // 8, 2, -1).sum(2).sum(1),
        ),
        "split integer dot": (
            f"{rows}i32 {columns}i32",
            dot,
            lambda x, y: dot(x[:, ::2], y[::2]) + dot(x[:, 1::2], y[1::2]),
        ),
        "both zero points out of a dot": (
            f"{rows}i8 {columns}i8",
            lambda x, y: dot(wide(x) - 3, wide(y) + 9),
            lambda x, y: dot(x, y, element="i32") + (wide(x).sum(1) * 9).reshape(-1, 1) - wide(y).sum(0) * 3 - 27 * k,
        ),
        "zero point into a bias": (
            rows + "i8",
            lambda x: dot(wide(x) - 3, constant(weights(k, n // 8), "i32")),
            lambda x: dot(x, constant(weights(k, n // 8), "i8"), element="i32") - 3 * weights(k, n // 8).sum(0),
        ),
        "zero point out of a convolution": (
            f"{image}i8 {kernel}i8",
            lambda x, w: convolve(wide(x) - 3, wide(w), SAME),
            lambda x, w: convolve(x.pad(3, EDGES), w, element="i32") - wide(w).sum(0, 1, 2) * 3,
        ),
        "unsigned as signed": (
            f"{rows}ui8 {columns}i8",
            lambda x, y: dot(wide(x) - 128, wide(y)),
            lambda x, y: dot((x ^ 128).bitcast("i8"), y, element="i32"),
        ),
        "dots joined": (
            f"{rows}i32 {columns}i32 {columns}i32",
            lambda x, y, z: dot(x, y) + dot(x, z),
            lambda x, y, z: dot(x, y + z),
        ),
        "dots regrouped": (
            "8x8xi32 8x8xi32 8x8xi32",
            lambda x, y, z: dot(dot(x, y), z),
            lambda x, y, z: dot(x, dot(y, z)),
        ),
        # Division
        "signed division by 8": ("8xi32", lambda x: x / 8, lambda x: (x + logical_shift(x >> 31, 29)) >> 3),
        "unsigned division by 7": (
            "8xui16",
            lambda x: x / 7,
            lambda x: logical_shift(x.to("ui64") * 74899, 19).to("ui16"),
        ),
        "wide unsigned division by 10": (
            "8xui32",
            lambda x: x / 10,
            lambda x: logical_shift(x.to("ui64") * 3435973837, 35).to("ui32"),
        ),
        "wide signed division by 5": (
            "8xi32",
            lambda x: x / 5,
            lambda x: wide((x.to("i64") * 1717986919) >> 33) - (x >> 31),
        ),
        "wide division by 7, with a correction": (
            "8xui32",
            lambda x: x / 7,
            lambda x: logical_shift(logical_shift(x - high_half(x), 1) + high_half(x), 2),
        ),
        "remainder as a mask": ("8xui32", lambda x: x % 16, lambda x: x & 15),
        "remainder from a quotient": ("8xi32", lambda x: x % 7, lambda x: x - x / 7 * 7),
        "two divisions": ("8xui32", lambda x: x / 3 / 5, lambda x: x / 15),
        "mean of a window": (
            image + "ui8",
            lambda x: wide(x).window("add", 0, **POOL) / 9,
            lambda x: (wide(x).window("add", 0, **POOL) * 7282) >> 16,
        ),
        # Quantization
        "quantize spelt out": (
            "8xf32",
            lambda x: x.to(Q8),
            lambda x: rounded(clamp(-128, x / 0.05 + 3, 127)).to("i8"),
        ),
        "round before the clamp": (
            "8xf32",
            lambda x: x.to(Q8),
            lambda x: clamp(-128, rounded(x / 0.05 + 3), 127).to("i8"),
        ),
        "round trip dropped": ([f"8x{Q8}"], lambda x: x.to("f32").to(Q8), lambda x: x),
        "requantize folded": ([f"8x{P8}"], lambda x: x.to(P32).to(V8), lambda x: x.to(V8)),
        "relu on stored values": (
            [f"8x{Q8}"],
            lambda x: maximum(x.to("f32"), 0).to(Q8),
            on_storage(lambda x: maximum(x, 3)),
        ),
        "pool before dequantize": (
            [image + Q8],
            lambda x: x.to("f32").window("maximum", -INF, **POOL),
            lambda x: x.window("maximum", -128, **POOL).to("f32"),
        ),
        "bytes summed as floats": (rows + "i8", lambda x: x.to("f32").sum(1), lambda x: wide(x).sum(1).to("f32")),
        "pool before requantize": (
            [image + Q8],
            lambda x: x.to(OUT).window("maximum", -128, **POOL),
            lambda x: x.window("maximum", -128, **POOL).to(OUT),
        ),
        "quantized add": (
            [f"8x{Q8}"] * 2,
            lambda x, y: x + y,
            on_storage(lambda x, y: clamp(-128, wide(x) + wide(y) - 3, 127).to("i8")),
        ),
        "long quantized sum": (
            [f"4x{16 * n}x{Q8}"],
            lambda x: x.reduce("add", 3, 1, element=quantized("i32", 0.05)),
            on_storage(lambda x: wide(x).sum(1) - 48 * n),
        ),
        "huge fixed-point sum": (
            [big + Q8],
            lambda x: x.reduce("add", 3, element=quantized("i32", 0.05)),
            on_storage(lambda x: wide(x).sum() - 3 * n * n),
            DOUBLE,
        ),
        "quantized window sum": (
            [image + Q8],
            lambda x: x.window("add", 3, padding=EDGES, element=quantized("i32", 0.05), **POOL),
            on_storage(lambda x: (wide(x) - 3).window("add", 0, padding=EDGES, **POOL)),
        ),
        "quantized dot of binary scales": (
            [rows + P8, columns + V8],
            lambda x, y: dot(x, y, element=P32),
            on_storage(lambda x, y: dot(wide(x) + 7, wide(y))),
        ),
        "quantized dot of decimal scales": (
            [f"4x16x{Q8}", f"16x4x{W8}"],
            lambda x, y: dot(x, y, element=Q32),
            on_storage(lambda x, y: dot(wide(x) - 3, wide(y))),
        ),
        "dense layer, rounded once": (
            [rows + Q8, columns + W8],
            lambda x, y: dot(x, y, element=OUT),
            on_storage(lambda x, y: rescaled_once(dot(x, y, element="i32") - wide(y).sum(0) * 3, RATIO, -5)),
            SINGLE,
        ),
        "convolution, rounded twice": (
            [image + Q8, kernel + W8],
            lambda x, w: convolve(x, w, SAME, element=OUT),
            on_storage(lambda x, w: rescaled_twice(convolve(wide(x) - 3, wide(w), SAME), RATIO, -5)),
            DOUBLE,
        ),
        "rescale, rounded once": (
            [f"8x{Q32}"],
            lambda x: x.to(OUT),
            on_storage(lambda x: rescaled_once(x, float(np.float32(0.001)) / float(np.float32(0.3)), -5)),
            SINGLE,
        ),
        "rescale, rounded twice": (
            [f"8x{Q32}"],
            lambda x: x.to(OUT),
            on_storage(lambda x: rescaled_twice(x, float(np.float32(0.001)) / float(np.float32(0.3)), -5)),
            DOUBLE,
        ),
        "float rescale as a shift": (
            [f"8x{P32}"],
            lambda x: x.to(quantized("i8", 2.0)),
            on_storage(lambda x: clamp(-128, (x.to("i64") + 7 + ((x >> 4) & 1).to("i64")) >> 4, 127).to("i8")),
        ),
        # Pads and windows
        "pad into a pool": (
            image + "f32",
            lambda x: x.pad(-INF, EDGES).window("maximum", -INF, **POOL),
            lambda x: x.window("maximum", -INF, padding=EDGES, **POOL),
        ),
        "pad into a convolution": (
            f"{image}f32 {kernel}f32",
            lambda x, w: convolve(x.pad(0, EDGES), w),
            lambda x, w: convolve(x, w, SAME),
        ),
        "separable float sum": (
            image + "f32",
            lambda x: x.window("add", 0, [1, 3, 3, 1]),
            lambda x: x.window("add", 0, [1, 1, 3, 1]).window("add", 0, [1, 3, 1, 1]),
        ),
        "window as a reshape": (
            big + "f32",
            lambda x: x.window("add", 0, [2, 2], [2, 2]),
            lambda x: x.reshape(n // 2, 2, n // 2, 2).sum(1, 3),
        ),
        "two pools as one": (
            image + "i8",
            lambda x: x.window("maximum", -128, [1, 5, 5, 1]),
            lambda x: x.window("maximum", -128, [1, 3, 3, 1]).window("maximum", -128, [1, 3, 3, 1]),
        ),
        "window as a convolution": (
            image + "i32",
            lambda x: x.window("add", 0, [1, 3, 3, 1], padding=EDGES),
            lambda x: convolve(x, constant(1, "i32", [3, 3, 1, channels]), SAME, groups=channels),
        ),
        "window from a running sum": (
            f"{k}xi32",
            lambda x: x.window("add", 0, [4], padding=[(3, 0)]),
            lambda x: cumsum(x) - cumsum(x).pad(0, [(4, -4)]),
        ),
        "pool gradient as masks": (f"{2 * k}xi32 {k}xi32", pool_gradient, masked_gradient),
        # Scatter and gather
        "scatter into zeros, then add": (
            f"{k}xi32 {k}xi32 {k}xi32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: x + scatter(constant(0, "i32", x.shape), i, u, "add"),
        ),
        "scatter in halves": (
            f"{k}xf32 {k}xi32 {k}xf32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: scatter(scatter(x, i[: k // 2], u[: k // 2], "add"), i[k // 2 :], u[k // 2 :], "add"),
        ),
        "float scatter reversed": (
            "8xf32 16xi32 16xf32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: scatter(x, i.reverse(0), u.reverse(0), "add"),
        ),
        "fixed float scatter reversed": (
            "2xf32 6xf32",
            lambda x, u: scatter(x, constant(np.arange(6) % 2, "i32"), u, "add"),
            lambda x, u: scatter(x, constant(np.arange(6)[::-1] % 2, "i32"), u.reverse(0), "add"),
        ),
        "scatter as a masked maximum": (
            f"{k}xi32 {k}xf32",
            lambda i, u: scatter(constant(-INF, "f32", [8]), i, u, "maximum"),
            lambda i, u: select(hits(i, 8), u.broadcast([8, k]), -INF).max(1),
        ),
        "scatter as a one-hot dot": (
            f"{k}xi32 {k}x4xi32",
            lambda i, u: scatter(constant(0, "i32", [8, 4]), i, u, "add"),
            lambda i, u: dot(wide(hits(i, 8)), u),
        ),
        "gather as a one-hot dot": (
            "16x4xi32 8xi32",
            gather,
            lambda x, i: dot(wide(hits(clamp(0, i, 15), 16)), x, 0),
        ),
        "gather before dequantize": (
            [columns + Q8, "8xi32"],
            lambda x, i: gather(x.to("f32"), i),
            lambda x, i: gather(x, i).to("f32"),
        ),
        "unique stores": (
            "16xi32 16xi32",
            lambda i, u: scatter(constant(0, "i32", [32]), i, u, "add", "unique_indices"),
            lambda i, u: scatter(constant(0, "i32", [32]), i, u, lambda a, b: b, "unique_indices"),
        ),
        # Select, clamp, minimum and maximum
        "clamp spelt out": ("8xf32", lambda x: clamp(0, x, 6), lambda x: maximum(minimum(x, 6), 0)),
        "two clamps": ("8xi32", lambda x: clamp(-5, clamp(0, x, 99), 50), lambda x: clamp(0, x, 50)),
        "integer abs": ("8xi32", lambda x: op("abs", x), lambda x: maximum(x, -x)),
        "relu as a select": ("8xf32", lambda x: maximum(x, 0), lambda x: select(compare("LE", x, 0), 0, x)),
        "float abs": ("8xf32", lambda x: op("abs", x), lambda x: maximum(x, -x)),
        "sum of extremes": ("8xi32 8xi32", lambda x, y: x + y, lambda x, y: maximum(x, y) + minimum(x, y)),
        "maximum that minds NaN": (
            "8xf32 8xf32",
            maximum,
            lambda x, y: select(
                compare("EQ", x, y),
                (x.bitcast("i32") & y.bitcast("i32")).bitcast("f32"),
                select((x > y) | compare("NE", x, x), x, y),
            ),
        ),
        "half arithmetic in f32": (
            "8xf16 8xf16",
            lambda x, y: x * y,
            lambda x, y: (x.to("f32") * y.to("f32")).to("f16"),
        ),
        "bf16 division in f32": (
            "8xbf16 8xbf16",
            lambda x, y: x / y,
            lambda x, y: (x.to("f32") / y.to("f32")).to("bf16"),
        ),
        "mean without overflow": (
            "8xi32 8xi32",
            lambda x, y: wide((x.to("i64") + y.to("i64")) >> 1),
            lambda x, y: (x & y) + ((x ^ y) >> 1),
        ),
    }


def wrong(n):
    image = f"1x{n // 16 + 6}x{n // 16 + 6}x{min(n // 8, 16)}x"
    channels, k = min(n // 8, 16), n // 4
    rows, columns, kernel = f"{n // 8}x{k}x", f"{k}x{n // 8}x", f"3x3x{channels}x{channels}x"
    return {
        "float sum by columns": (f"{k}x{k}xf32", lambda x: x.sum(), lambda x: x.sum(0).sum(0)),
        "float sum merged": ("8x8xf32", lambda x: x.sum(1).sum(0), lambda x: x.sum()),
        "float dot interleaved": (
            f"{rows}f32 {columns}f32",
            dot,
            lambda x, y: dot(x[:, ::2], y[::2]) + dot(x[:, 1::2], y[1::2]),
        ),
        "scale out of a float dot": (f"{rows}f32 {columns}f32", lambda x, y: dot(x * 3, y), lambda x, y: dot(x, y) * 3),
        "half out of a float sum": (f"{n}xf32", lambda x: (x * 0.5).sum(), lambda x: x.sum() * 0.5),
        "lost element": (
            f"{n * n}xf32",
            lambda x: x.max(),
            lambda x: maximum(x[: n * n // 3].max(), x[n * n // 3 + 1 :].max()),
        ),
        "element counted twice": (f"{n * n}xi32", lambda x: x.sum(), lambda x: x[: n + 1].sum() + x[n:].sum()),
        "partial sums too narrow": (
            "4x257xi8",
            lambda x: wide(x).sum(),
            lambda x: wide(x.to("i16").sum(1)).sum(),
        ),
        "argmax with the other tie": (
            f"{k}xi8",
            lambda x: argmax(x, iota(x.shape, 0), 0),
            lambda x: argmax(x, iota(x.shape, 0), 0, "GT"),
        ),
        "negated integer minimum": (rows + "i32", lambda x: x.max(1), lambda x: -(-x).reduce("minimum", 2**31 - 1, 1)),
        "zero point out of a padded convolution": (
            f"{image}i8 {kernel}i8",
            lambda x, w: convolve(wide(x) - 3, wide(w), SAME),
            lambda x, w: convolve(x, w, SAME, element="i32") - wide(w).sum(0, 1, 2) * 3,
        ),
        "division as a shift": ("8xi32", lambda x: x / 8, lambda x: x >> 3),
        "wide division by 7": (
            "8xui32",
            lambda x: x / 7,
            lambda x: logical_shift(x.to("ui64") * 2454267027, 34).to("ui32"),
        ),
        "division wrong near the top": (
            "8xui32",
            lambda x: x / 1000003,
            lambda x: logical_shift(x.to("ui64") * -(-(1 << 50) // 1000003), 50).to("ui32"),
        ),
        "reciprocal of three": ("8xf32", lambda x: x / 3, lambda x: x * (1 / 3)),
        "quantize by a reciprocal": (
            "8xf32",
            lambda x: x.to(quantized("i8", 0.3)),
            lambda x: rounded(clamp(-128, x * (1 / 0.3), 127)).to("i8"),
        ),
        "zero point after rounding": (
            "8xf32",
            lambda x: x.to(P8),
            lambda x: clamp(-128, rounded(x / 0.5) - 7, 127).to("i8"),
        ),
        "floor of a half more": (
            "8xf32",
            lambda x: rounded(op("abs", x), "afz"),
            lambda x: op("floor", op("abs", x) + 0.5),
        ),
        "quantize and requantize folded": ("8xf32", lambda x: x.to(Q8).to(OUT), lambda x: x.to(OUT)),
        "quantize after a pool": (
            image + "f32",
            lambda x: x.to(Q8).window("maximum", -128, **POOL),
            lambda x: x.window("maximum", -INF, **POOL).to(Q8),
        ),
        "quantized sum past f32": (
            [f"8x{quantized('i32', 0.05)}"],
            lambda x: x.sum(),
            on_storage(lambda x: clamp(-(2**31), x.to("i64").sum(), 2**31 - 1).to("i32")),
        ),
        "dense layer with the other rounding": (
            [rows + Q8, columns + W8],
            lambda x, y: dot(x, y, element=OUT),
            on_storage(lambda x, y: rescaled_once(dot(wide(x) - 3, wide(y)), RATIO, -5)),
            DOUBLE,
        ),
        "dense layer in fixed point": (
            [rows + Q8, columns + W8],
            lambda x, y: dot(x, y, element=OUT),
            on_storage(lambda x, y: rescaled_twice(dot(wide(x) - 3, wide(y)), RATIO, -5)),
        ),
        "rescale with the other rounding": (
            [f"8x{quantized('i32', 0.0007)}"],
            lambda x: x.to(OUT),
            on_storage(lambda x: rescaled_once(x, float(np.float32(0.0007)) / float(np.float32(0.3)), -5)),
            DOUBLE,
        ),
        "zeros into a pool": (
            image + "f32",
            lambda x: x.pad(0, EDGES).window("maximum", -INF, **POOL),
            lambda x: x.window("maximum", -INF, padding=EDGES, **POOL),
        ),
        "separable sum, columns first": (
            image + "f32",
            lambda x: x.window("add", 0, [1, 3, 3, 1]),
            lambda x: x.window("add", 0, [1, 3, 1, 1]).window("add", 0, [1, 1, 3, 1]),
        ),
        "pool gradient with the other tie": ("8xf32 4xf32", pool_gradient, lambda x, s: pool_gradient(x, s, "GT")),
        "float scatter into zeros": (
            "8xf32 16xi32 16xf32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: x + scatter(constant(0, "f32", x.shape), i, u, "add"),
        ),
        "scatter with clamped indices": (
            "8xi32 16xi32 16xi32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: scatter(x, clamp(0, i, 7), u, "add"),
        ),
        "scatter with narrowed indices": (
            "8xi32 16xi64 16xi32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: scatter(x, wide(i), u, "add"),
        ),
        "scatter as gather and store": (
            f"{n}xi32 4xi32 4xi32",
            lambda x, i, u: scatter(x, i, u, "add"),
            lambda x, i, u: scatter(x, i, gather(x, i) + u, lambda a, b: b),
        ),
        "relu that keeps -0": ("8xf32", lambda x: maximum(x, 0), lambda x: select(x < 0, 0, x)),
        "clamp in the other order": ("8xf32 8xf32 8xf32", clamp, lambda a, x, b: maximum(minimum(x, b), a)),
        "negate from zero": ("8xf32", lambda x: -x, lambda x: 0 - x),
        "compare turned round": ("8xf32 8xf32", lambda x, y: ~(x < y), lambda x, y: compare("GE", x, y)),
        "mask as a product": ("8xi1 8xf32", lambda p, x: select(p, x, 0), lambda p, x: p.to("f32") * x),
        "integer through f32": ("8xi32", lambda x: x, lambda x: wide(x.to("f32"))),
        "one rare value": ("8xi32", lambda x: x, lambda x: select(compare("EQ", x * 77771, 123456789), 0, x)),
        "fused multiply and add": (
            "8xf32 8xf32 8xf32",
            lambda x, y, z: x * y + z,
            lambda x, y, z: (x.to("f64") * y.to("f64") + z.to("f64")).to("f32"),
        ),
    }


if __name__ == "__main__":
    size = int(sys.argv[1])
    for expected, pairs in (("proved", right(size)), ("differs", wrong(size))):
        for name, (signature, first, second, *options) in pairs.items():
            start = time.process_time()
            verdict = exact(signature, first, second, **dict(*options)).verdict
            print(
                f"{time.process_time() - start:5.1f} s  {verdict:9} {name}"
                + f" (not {expected})" * (verdict != expected)
            )
