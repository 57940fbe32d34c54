"""Random programs, values and allowed schedules, for testing that verdicts are sound."""

import numpy as np
from support import region, tensor

from qreduce.dialect.type_parser import parse_type
from qreduce.spec.schedules import Schedule


class AnySchedule(Schedule):
    """The definitions ask for a fold for each element, and get a new tree and new places for init each time."""

    def __init__(self, rng):
        self.rng = rng

    def fold(self, count, leaf, init, combine):
        row = [leaf(i) for i in range(count)]
        for _ in range(0 if init is None else max(self.rng.choice([0, 0, 1, 1, 2, 5, 12]), not row)):
            row.insert(self.rng.randint(0, len(row)), init)
        bias = self.rng.choice([0.02, 1, 1, 50])
        while len(row) > 1:
            at = min(int(self.rng.random() ** bias * (len(row) - 1)), len(row) - 2)
            row[at : at + 2] = [combine(row[at], row[at + 1])]
        return row[0]

    def permutation(self, count):
        return np.array(self.rng.sample(range(count), count), int)


def quant(storage, scale, zero=0, expressed="f32"):
    return f"!quant.uniform<{storage}:{expressed}, {scale}:{zero}>"


PROMOTIONS = [
    *[(type, type) for type in ("i1", "i4", "i8", "ui8", "i32", "i64", "f16", "bf16", "f32", "f32", "f64")],
    *[(type, type) for type in ("f8E4M3FN", "f8E5M2", "f8E4M3FNUZ", "f4E2M1FN", "complex<f32>")],
    *[("i8", "i32"), ("i8", "ui16"), ("f16", "f32"), ("bf16", "f16"), ("f32", "f64")],
    *[(quant("i8", 0.5),) * 2, (quant("u8", 0.3, 100),) * 2, (quant("i8<-100:90>", 0.1, -20, "f16"),) * 2],
    (quant("i8", 0.3, -20), quant("i32", 0.3)),
    (quant("i8", 0.5, 3), quant("i16", 0.007, 11)),
    (quant("i16", 1.0), quant("i32", 2.0**-10)),
    (quant("i8", 0.5, 0, "bf16"), quant("i32", 0.25, 0, "bf16")),
    (quant("i8", 0.7, 5, "bf16"), quant("i16", 0.7, -9, "bf16")),
]


def element_of(name):
    return parse_type(f"tensor<{name}>", {}).element


def values(rng, name, shape):
    element, draw = element_of(name), np.random.default_rng(rng.getrandbits(32))
    if element.kind == "complex":
        return np.asarray(values(rng, "f32", shape) + np.complex64(1j) * values(rng, "f32", shape))
    if element.kind != "float":
        low, high = rng.choice([(element.min, element.max)] * 2 + [(0, element.max), (-3, 3)])
        numbers = draw.integers(max(low, element.min), min(high, element.max), shape, endpoint=True)
        return np.asarray(numbers).astype(element.dtype)
    normal = draw.standard_normal(shape)
    edges = [0.0, -0.0, 1.0, -1.0, 3.0, 1e-7, 6e4, -6e4, 3e38, -3e38, np.inf, -np.inf, np.nan]
    styles = [normal, normal, np.abs(normal), np.rint(4 * normal), normal * 10 ** draw.uniform(-4, 4, shape)]
    styles += [1 + normal / 16, np.where(draw.random(shape) < 0.2, draw.choice(edges, shape), normal)]
    return np.asarray(rng.choice(styles)).astype(element.dtype)


def identity(name, op):
    element = element_of(name)
    if element.kind == "quantized":
        return np.array({"maximum": element.min, "minimum": element.max}.get(op, element.zero_points[0]), element.dtype)
    return np.array(op == "multiply").astype(element.dtype)


def two_step_region(name):
    type = tensor((), name)
    steps = f"%p = stablehlo.multiply %b, %b : {type}\n %c = stablehlo.add %a, %p : {type}"
    return f"{{ ^bb0(%a: {type}, %b: {type}):\n {steps}\n stablehlo.return %c : {type} }}"


def picking_region(name, which):
    return f"{{ ^bb0(%a: tensor<{name}>, %b: tensor<{name}>):\n stablehlo.return {which} : tensor<{name}> }}"


class Builder:
    """A random program of core ops and companions, in which every value is a matrix."""

    def __init__(self, rng):
        self.rng, self.parameters, self.arguments, self.lines = rng, [], [], []
        self.replicas = rng.choice([None] * 5 + [2, 5])

    def argument(self, name, shape, value=None):
        lead = (self.replicas,) if self.replicas else ()
        value = values(self.rng, name, lead + shape) if value is None else np.broadcast_to(value, lead + shape)
        self.arguments.append(value)
        self.parameters.append((f"%arg{len(self.parameters)}", shape, name))
        return self.parameters[-1]

    def op(self, op, operands, shape, name, regions=(), attributes=""):
        bodies = f"({', '.join(regions)})" if regions else ""
        types = ", ".join(tensor(*operand[1:]) for operand in operands)
        head = f'%v{len(self.lines)} = "stablehlo.{op}"({", ".join(operand[0] for operand in operands)})'
        self.lines.append(f"{head} {bodies} {{{attributes}}} : ({types}) -> {tensor(shape, name)}")
        return f"%v{len(self.lines) - 1}", shape, name

    def reduction(self, x, wide):
        rng, (_, (rows, columns), name) = self.rng, x
        ops = ["add", "add", "add", "maximum", "minimum", "multiply"]
        op = rng.choice(ops + (["xor"] if name == "i1" else ["subtract"]))
        body = rng.choice(
            [region(op, wide)] * 12 + [two_step_region(wide), *(picking_region(wide, v) for v in ("%a", "%b"))]
        )
        init = self.argument(name, (), identity(name, op) if rng.random() < 0.7 else None)
        kind, size = rng.choice(["reduce", "reduce", "reduce_window", "select", "scatter"]), rng.randint(1, 3)
        window = (
            f"window_dimensions = array<i64: 1, {size}>, padding = dense<[[0, 0], [{size - 1}, 0]]> : tensor<2x2xi64>"
        )
        if self.replicas and rng.random() < 0.7:
            group = rng.sample(range(self.replicas), self.replicas)
            groups = f"replica_groups = dense<[{group}]> : tensor<1x{self.replicas}xi64>"
            return self.op("all_reduce", [x], x[1], wide, [body], groups)
        if kind == "reduce":
            reduced = self.op("reduce", [x, init], (rows,), wide, [body], "dimensions = array<i64: 1>")
            return self.op("reshape", [reduced], (1, rows), wide)
        if kind == "reduce_window":
            return self.op(kind, [x, init], x[1], wide, [body], window)
        if kind == "select":
            type, direction = tensor((), name), rng.choice(["GE", "GE", "LT", "NE"])
            compare = f"%c = stablehlo.compare {direction}, %a, %b : ({type}, {type}) -> tensor<i1>"
            select = f"{{ ^bb0(%a: {type}, %b: {type}):\n {compare}\n stablehlo.return %c : tensor<i1> }}"
            operands = [rng.choice([x, self.argument(name, x[1])]), x, init]
            return self.op("select_and_scatter", operands, x[1], wide, [select, body], window)
        indices = self.argument(
            "i32", x[1], np.int32([rng.randint(-1, 3) for _ in range(rows * columns)]).reshape(x[1])
        )
        numbers = "inserted_window_dims = [0, 1], scatter_dims_to_operand_dims = [1], index_vector_dim = 2"
        attribute = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
        return self.op("scatter", [self.argument(name, (1, 3)), indices, x], (1, 3), wide, [body], attribute)

    def companion(self, x):
        rng, (_, shape, name) = self.rng, x
        kind, other = element_of(name).kind, self.argument(name, shape)
        ops = ["add", "multiply", "maximum", "transpose", "concatenate", "compare"]
        ops += [] if kind == "boolean" else ["subtract", "divide", "negate"]
        ops += {"quantized": ["uniform_quantize", "uniform_dequantize", "abs"], "signed": ["abs"]}.get(kind, [])
        ops += ["sqrt", "floor", "abs", "exponential", "sign"] * (kind == "float") + ["convert"] * 3 * (
            kind != "quantized"
        )
        op = rng.choice(ops)
        if op == "transpose":
            return self.op(op, [x], shape[::-1], name, attributes="permutation = array<i64: 1, 0>")
        if op == "concatenate":
            return self.op(op, [x, other], (shape[0], 2 * shape[1]), name, attributes="dimension = 1 : i64")
        if op == "compare":
            direction = (
                f"comparison_direction = #stablehlo<comparison_direction {rng.choice(['EQ', 'NE', 'LT', 'GE'])}>"
            )
            mask = self.op(op, [x, rng.choice([x, other])], shape, "i1", attributes=direction)
            return self.op("select", [mask, x, other], shape, name)
        if op == "convert":
            return self.op(op, [x], shape, rng.choice(["i1", "i8", "ui32", "bf16", "f16", "f32", "f8E4M3FN"]))
        if op.startswith("uniform"):
            expressed = str(element_of(name).expressed)
            return self.op(op, [x], shape, quant("i8", 1.7, 4, expressed) if op == "uniform_quantize" else expressed)
        is_binary = op in ("add", "multiply", "maximum", "subtract", "divide")
        return self.op(op, rng.choice([[x, other], [other, x], [x, x]]) if is_binary else [x], shape, name)

    def text(self, results):
        parameters = ", ".join(f"{name}: {tensor(*type)}" for name, *type in self.parameters)
        types = ", ".join(tensor(*result[1:]) for result in results)
        lines = [*self.lines, f"return {', '.join(result[0] for result in results)} : {types}"]
        return f"func.func @main({parameters}) -> ({types}) {{\n" + "\n".join(lines) + "\n}"
