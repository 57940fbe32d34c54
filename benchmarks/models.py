"""Whole models with random weights, in f32 and in int8. Each is a `Job` whose first argument is the model's input."""

import math
from typing import NamedTuple

import numpy as np
from jobs import WINDOW, Job, typed

STEP = 0.0625  # of an int8 activation, whose reals have a deviation of about 1


class Value(NamedTuple):
    name: str
    shape: tuple[int, ...]
    element: str

    @property
    def type(self):
        return str(typed(self.shape, self.element))


def uniform(storage, scales, zero=0, axis=None):
    if axis is None:
        return f"!quant.uniform<{storage}:f32, {scales:.9e}:{zero}>"
    return f"!quant.uniform<{storage}:f32:{axis}, {{{', '.join(f'{scale:.9e}' for scale in scales)}}}>"


def array(numbers):
    return f"array<i64: {', '.join(map(str, numbers))}>"


class Network:
    """In int8, layers are as converters print them: weights per channel, sums and biases in i32, and a rescale."""

    def __init__(self, is_int8):
        self.is_int8, self.rng = is_int8, np.random.default_rng(0)
        self.activation = uniform("i8", STEP, 3) if is_int8 else "f32"
        self.parameters, self.arguments, self.lines = [], [], []

    def job(self, result):
        head = f"func.func @main({', '.join(f'{x.name}: {x.type}' for x in self.parameters)}) -> {result.type} {{"
        return Job("\n  ".join([head, *self.lines, f"return {result.name} : {result.type}"]) + "\n}\n", self.arguments)

    def argument(self, shape, element, deviation, dtype=np.int8):
        """The deviation is that of the stored values."""
        x = self.rng.standard_normal(shape, np.float32) * np.float32(deviation)
        self.arguments.append(x if element == "f32" else np.rint(x).clip(-127, 127).astype(dtype))
        self.parameters.append(Value(f"%arg{len(self.parameters)}", tuple(shape), element))
        return self.parameters[-1]

    def input(self, shape):
        return self.argument(shape, self.activation, 1 / STEP if self.is_int8 else 1)

    def op(self, name, operands, shape=None, element=None, attributes="", region=""):
        """By default, the result is like the first operand."""
        shape = operands[0].shape if shape is None else tuple(shape)
        result = Value(f"%{len(self.lines)}", shape, element or operands[0].element)
        names, types = ", ".join(x.name for x in operands), ", ".join(x.type for x in operands)
        self.lines.append(
            f'{result.name} = "stablehlo.{name}"({names}){region} {{{attributes}}} : ({types}) -> {result.type}'
        )
        return result

    def constant(self, number, element, shape=()):
        stored = typed(shape, "f32" if element == "f32" else "i8")
        return self.op("constant", [], shape, element, f"value = dense<{number}> : {stored}")

    def broadcast(self, x, shape, axes, element=None):
        return self.op("broadcast_in_dim", [x], shape, element, f"broadcast_dimensions = {array(axes)}")

    def fold(self, name, combiner, x, init, shape, attributes, element=None):
        t = typed((), element or x.element)
        region = (
            f" ({{ ^bb0(%a: {t}, %b: {t}): %c = stablehlo.{combiner} %a, %b : {t}\n    stablehlo.return %c : {t} }})"
        )
        return self.op(name, [x, self.constant(init, x.element)], shape, element, attributes, region)

    def along_rows(self, combiner, x, init):
        """A fold of the last axis, broadcast back."""
        last = len(x.shape) - 1
        folded = self.fold("reduce", combiner, x, init, x.shape[:-1], f"dimensions = {array([last])}")
        return self.broadcast(folded, x.shape, range(last))

    def real(self, x):
        return self.op("uniform_dequantize", [x], element="f32") if self.is_int8 else x

    def stored(self, x, element=None):
        return self.op("uniform_quantize", [x], element=element or self.activation) if self.is_int8 else x

    def layer(self, name, x, weights, shape, attributes, gain):
        """The output features are the last axis of the weights and of the result."""
        deviation, features, last = gain / math.sqrt(math.prod(weights[:-1])), weights[-1], len(shape) - 1
        if self.is_int8:
            scales = (deviation / 32 * self.rng.uniform(0.8, 1.2, features)).astype(np.float32)
            w = self.argument(weights, uniform("i8", scales, axis=len(weights) - 1), 32)
            bias = self.argument([features], uniform("i32", scales * STEP, axis=0), 40, np.int32)
            sums = uniform("i32", scales * STEP, axis=last)
        else:
            w, bias, sums = self.argument(weights, "f32", deviation), self.argument([features], "f32", 0.01), "f32"
        products = self.op(name, [x, w], shape, sums, attributes)
        return self.stored(self.op("add", [products, self.broadcast(bias, shape, [last], sums)]))

    def dense(self, x, features, gain=1):
        numbers = f"lhs_contracting_dimensions = [{len(x.shape) - 1}], rhs_contracting_dimensions = [0]"
        attributes = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
        return self.layer("dot_general", x, (x.shape[-1], features), (*x.shape[:-1], features), attributes, gain)

    def convolution(self, x, features, size, stride, gain=1):
        batch, side, _, depth = x.shape
        attributes = (
            "dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>, "
            f"window_strides = {array([stride] * 2)}, padding = dense<{size // 2}> : tensor<2x2xi64>, "
            "feature_group_count = 1 : i64, batch_group_count = 1 : i64"
        )
        shape = batch, *[-(-side // stride)] * 2, features
        return self.layer("convolution", x, (size, size, depth, features), shape, attributes, gain)

    def relu(self, x):
        return self.op("maximum", [x, self.constant(3 if self.is_int8 else 0.0, x.element, x.shape)])

    def scaled(self, x, factor):
        return self.op("multiply", [x, self.constant(f"{factor:.9e}", "f32", x.shape)])

    def layer_norm(self, x):
        x, share = self.real(x), 1 / x.shape[-1]
        x = self.op("subtract", [x, self.scaled(self.along_rows("add", x, 0.0), share)])
        variance = self.scaled(self.along_rows("add", self.op("multiply", [x, x]), 0.0), share)
        inverse = self.op("rsqrt", [self.op("add", [variance, self.constant("1.0e-5", "f32", x.shape)])])
        return self.stored(self.op("multiply", [x, inverse]))

    def softmax(self, x, factor):
        x = self.scaled(self.real(x), factor)
        powers = self.op("exponential", [self.op("subtract", [x, self.along_rows("maximum", x, "0xFF800000")])])
        return self.stored(
            self.op("divide", [powers, self.along_rows("add", powers, 0.0)]), uniform("i8", 1 / 256, -128)
        )

    def silu(self, x):
        x = self.real(x)
        return self.stored(self.op("multiply", [x, self.op("logistic", [x])]))

    def attention(self, x, heads):
        (tokens, width), element = x.shape, uniform("i8", STEP) if self.is_int8 else "f32"

        def by_head(x):
            return self.op("reshape", [self.stored(x, element)], (tokens, heads, width // heads))

        def product(lhs, rhs, axes, shape, element):
            names = [f"{side}_{kind}_dimensions" for kind in ("batching", "contracting") for side in ("lhs", "rhs")]
            numbers = ", ".join(f"{name} = [{axis}]" for name, axis in zip(names, axes, strict=True))
            return self.op(
                "dot_general", [lhs, rhs], shape, element, f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
            )

        q, k, v = (by_head(self.dense(x, width)) for _ in range(3))
        scores = product(q, k, (1, 1, 2, 2), (heads, tokens, tokens), uniform("i8", 0.25) if self.is_int8 else "f32")
        weights = self.softmax(scores, (width // heads) ** -0.5)
        mixed = product(weights, v, (0, 1, 2, 0), (heads, tokens, width // heads), self.activation)
        mixed = self.op("transpose", [mixed], q.shape, attributes=f"permutation = {array([1, 0, 2])}")
        return self.dense(self.op("reshape", [mixed], x.shape), width)


def resnet18(is_int8=False, batch=1, side=224):
    """Its batch norms are folded into the convolutions."""
    net = Network(is_int8)
    x = net.relu(net.convolution(net.input((batch, side, side, 3)), 64, 7, 2))
    window = f"window_dimensions = {array(WINDOW)}, window_strides = {array([1, 2, 2, 1])}, "
    window += "padding = dense<[[0, 0], [1, 1], [1, 1], [0, 0]]> : tensor<4x2xi64>"
    shape = batch, *[-(-x.shape[1] // 2)] * 2, 64
    x = net.fold("reduce_window", "maximum", x, -128 if is_int8 else "0xFF800000", shape, window)
    for features in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = features // x.shape[-1]
        y = net.convolution(net.relu(net.convolution(x, features, 3, stride)), features, 3, 1)
        x = net.relu(net.op("add", [y, net.convolution(x, features, 1, stride) if stride > 1 else x]))
    sums = uniform("i32", STEP) if is_int8 else "f32"
    total = net.fold("reduce", "add", x, 3 if is_int8 else 0.0, (batch, 512), f"dimensions = {array([1, 2])}", sums)
    return net.job(net.dense(net.stored(net.scaled(net.real(total), 1 / x.shape[1] ** 2)), 1000))


def transformer(is_int8=False, layers=4, tokens=256, width=256, heads=4):
    """An encoder. In int8, its norms, softmax and SiLU compute in f32."""
    net = Network(is_int8)
    x = net.input((tokens, width))
    for _ in range(layers):
        x = net.op("add", [x, net.attention(net.layer_norm(x), heads)])
        x = net.op("add", [x, net.dense(net.silu(net.dense(net.layer_norm(x), 4 * width)), width)])
    return net.job(net.layer_norm(x))
