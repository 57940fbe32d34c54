"""Writes programs as Python expressions. Each constant, op, axis and init is a site that a mutant may change."""

import math
import re

import numpy as np
from support import tensor

import qreduce
from qreduce.dialect.types import SCALAR_TYPES

_KIN = [
    ["add", "subtract", "multiply", "maximum", "minimum", "divide", "remainder"],
    ["and", "or", "xor", "add"],
    ["shift_left", "shift_right_logical", "shift_right_arithmetic"],
    ["floor", "ceil", "round_nearest_even", "round_nearest_afz"],
    ["negate", "abs", "sign"],
    ["LT", "LE", "GT", "GE", "EQ", "NE"],
]
_writers = []


def quantized(storage, scale, zero=0, expressed="f32"):
    return f"!quant.uniform<{storage}:{expressed}, {scale}:{zero}>"


def storage_of(element):
    return SCALAR_TYPES[found[1] if (found := re.match(r"!quant.uniform<(\w+)", element)) else element]


def types_of(signature):
    """From text such as `4x8xi32 i1`, or a list of such words."""
    words = signature.split() if isinstance(signature, str) else signature
    matches = [re.fullmatch(r"((?:\d+x)*)(.*)", word) for word in words]
    return [(tuple(map(int, match[1].split("x")[:-1])), match[2]) for match in matches]


class Writer:
    """`change` is the number of a site, and of the alternative that it takes. `sites` counts each one's."""

    def __init__(self, function, types, change=None):
        self.lines, self.sites, self.change, self.count = [], [], change, 0
        _writers.append(self)
        try:
            arguments = [Value(*type) for type in types]
            results = function(*arguments)
        finally:
            _writers.pop()
        results = results if isinstance(results, tuple) else (results,)
        head = f"func.func @main({_declared(arguments)}) -> ({_types(results)}) {{"
        self.text = "\n".join([head, *self.lines, f"return {_names(results)} : {_types(results)}", "}\n"])


def site(value, alternatives):
    writer, others = _writers[-1], [other for other in alternatives if repr(other) != repr(value)]
    writer.sites.append(len(others))
    is_changed = writer.change and writer.change[0] == len(writer.sites) - 1
    return others[writer.change[1]] if is_changed else value


def _named(name):
    return site(name, next((kin for kin in _KIN if name in kin), []))


def _names(values):
    return ", ".join(value.name for value in values)


def _types(values):
    return ", ".join(value.type for value in values)


def _declared(values):
    return ", ".join(f"{value.name}: {value.type}" for value in values)


def _array(numbers):
    return f"array<i64: {', '.join(map(str, numbers))}>" if len(numbers) else "array<i64>"


def _padding(pairs):
    return f"dense<{[list(pair) for pair in pairs]}> : tensor<{len(pairs)}x2xi64>"


def emit(name, operands, types, attributes="", regions=()):
    results = [Value(*type) for type in types]
    inner = f" ({', '.join(regions)})" if regions else ""
    signature = f"({_types(operands)}) -> ({_types(results)})"
    _writers[-1].lines.append(
        f'{_names(results)} = "stablehlo.{name}"({_names(operands)}){inner} {{{attributes}}} : {signature}'
    )
    return results[0] if len(results) == 1 else tuple(results)


def region(body, *elements):
    """`body` is the name of an op, or a function of the left values and then the right ones."""
    writer, arguments = _writers[-1], [Value((), element) for element in elements * 2]
    outer, writer.lines = writer.lines, []
    results = op(body, *arguments) if isinstance(body, str) else body(*arguments)
    results = results if isinstance(results, tuple) else (results,)
    lines, writer.lines = "\n".join(writer.lines), outer
    return f"{{ ^bb0({_declared(arguments)}):\n{lines}\nstablehlo.return {_names(results)} : {_types(results)} }}"


def constant(value, element, shape=()):
    """A number or an array. A quantized one is stored."""
    type = storage_of(element)
    if np.ndim(value):
        shape = np.shape(value)
    elif type.kind == "float":
        value = site(value, [-value, value + 1, value * 2, value / 2, 0.0, -0.0, math.inf, -math.inf, math.nan])
    else:
        near = [value + 1, value - 1, -value, 2 * value, 0, type.min, type.max]
        value = site(value, sorted({number for number in near if type.min <= number <= type.max}))
    data = np.asarray(value, np.float64 if type.kind == "float" else object)
    if type.kind == "float":
        bits = data.astype(type.dtype).view(f"u{type.dtype.itemsize}")
        words = np.vectorize(lambda number: f"0x{number:X}")(bits)
    else:
        words = np.vectorize(lambda number: str(bool(number)).lower() if element == "i1" else str(number))(data)
    literal = str(words.tolist()).replace("'", "")
    return emit("constant", [], [(shape, element)], f"value = dense<{literal}> : {tensor(shape, type.name)}")


def _alike(*operands):
    """Numbers become constants, and shapes broadcast as in NumPy."""
    like, shape = next(x for x in operands if isinstance(x, Value)), np.broadcast_shapes(*map(_shape, operands))
    return [(x if isinstance(x, Value) else constant(x, like.element, shape)).broadcast(shape) for x in operands]


def _shape(x):
    return x.shape if isinstance(x, Value) else np.shape(x)


def op(name, *operands, element=None):
    operands = _alike(*operands)
    return emit(_named(name), operands, [(operands[0].shape, element or operands[0].element)])


def maximum(x, y):
    return op("maximum", x, y)


def minimum(x, y):
    return op("minimum", x, y)


def clamp(low, x, high):
    return op("clamp", low, x, high)


def compare(direction, x, y):
    x, y = _alike(x, y)
    attribute = f"comparison_direction = #stablehlo<comparison_direction {_named(direction)}>"
    return emit("compare", [x, y], [(x.shape, "i1")], attribute)


def select(pred, x, y):
    x, y = site(sides := _alike(x, y), [sides[::-1]])
    shape = np.broadcast_shapes(pred.shape, x.shape)
    return emit("select", [each.broadcast(shape) for each in (pred, x, y)], [(shape, x.element)])


def iota(shape, axis, element="i32"):
    return emit("iota", [], [(shape, element)], f"iota_dimension = {axis} : i64")


def concatenate(parts, axis):
    shape = list(parts[0].shape)
    shape[axis] = sum(part.shape[axis] for part in parts)
    return emit("concatenate", site(parts, [parts[::-1]]), [(shape, parts[0].element)], f"dimension = {axis} : i64")


def reduce(inputs, inits, body, axes, element=None):
    elements = [element or x.element for x in inputs]
    inits = [constant(init, x.element) for init, x in zip(inits, inputs, strict=True)]
    shape = [size for axis, size in enumerate(inputs[0].shape) if axis not in axes]
    types = [(shape, each) for each in elements]
    return emit("reduce", [*inputs, *inits], types, f"dimensions = {_array(axes)}", [region(body, *elements)])


def dot(x, y, left=None, right=0, element=None, batch=0):
    """The first `batch` axes pair up."""
    left, batches = len(x.shape) - 1 if left is None else left, list(range(batch))
    shape = [n for d, n in enumerate(x.shape) if d != left] + [n for d, n in enumerate(y.shape) if batch <= d != right]
    numbers = f"lhs_batching_dimensions = {batches}, rhs_batching_dimensions = {batches}, "
    numbers += f"lhs_contracting_dimensions = [{left}], rhs_contracting_dimensions = [{right}]"
    attribute = f"dot_dimension_numbers = #stablehlo.dot<{numbers}>"
    return emit("dot_general", [x, y], [(shape, element or x.element)], attribute)


def convolve(x, w, padding=((0, 0), (0, 0)), stride=1, dilation=1, groups=1, element=None):
    """NHWC by HWIO."""
    rows = zip(x.shape[1:3], w.shape[:2], padding, strict=True)
    sizes = [(size + sum(pair) - (taps - 1) * dilation - 1) // stride + 1 for size, taps, pair in rows]
    attributes = f"""dimension_numbers = #stablehlo.conv<[b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]>,
      window_strides = {_array([stride] * 2)}, rhs_dilation = {_array([dilation] * 2)}, padding = {_padding(padding)},
      feature_group_count = {groups} : i64, batch_group_count = 1 : i64"""
    return emit("convolution", [x, w], [((x.shape[0], *sizes, w.shape[3]), element or x.element)], attributes)


def scatter(x, indices, updates, body, flags="", batched=False):
    """Along the first axis, or along the second for each position of the first."""
    axis, window = int(batched), list(range(len(indices.shape), len(updates.shape)))
    numbers = f"update_window_dims = {window}, inserted_window_dims = [{axis}], "
    numbers += "input_batching_dims = [0], scatter_indices_batching_dims = [0], " * batched
    numbers += f"scatter_dims_to_operand_dims = [{axis}], index_vector_dim = {len(indices.shape)}"
    attributes = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>" + f", {flags} = true" * bool(flags)
    return emit("scatter", [x, indices, updates], [(x.shape, x.element)], attributes, [region(body, x.element)])


def gather(x, indices, batched=False):
    axis, rank = int(batched), len(indices.shape)
    rest = x.shape[axis + 1 :]
    numbers = f"offset_dims = {list(range(rank, rank + len(rest)))}, collapsed_slice_dims = [{axis}], "
    numbers += "operand_batching_dims = [0], start_indices_batching_dims = [0], " * batched
    numbers += f"start_index_map = [{axis}], index_vector_dim = {rank}"
    attributes = f"dimension_numbers = #stablehlo.gather<{numbers}>, slice_sizes = {_array([1] * (axis + 1) + [*rest])}"
    return emit("gather", [x, indices], [((*indices.shape, *rest), x.element)], attributes)


def _operator(name):
    return lambda x, y: op(name, x, y), lambda x, y: op(name, y, x)


class Value:
    __array_ufunc__ = None  # so that `array * value` is ours
    (__add__, __radd__), (__sub__, __rsub__) = _operator("add"), _operator("subtract")
    (__mul__, __rmul__), (__truediv__, __rtruediv__) = _operator("multiply"), _operator("divide")
    __mod__, __and__, __or__, __xor__ = (_operator(name)[0] for name in ("remainder", "and", "or", "xor"))
    __lshift__, __rshift__ = _operator("shift_left")[0], _operator("shift_right_arithmetic")[0]

    def __init__(self, shape, element):
        _writers[-1].count += 1
        self.name, self.shape, self.element = f"%v{_writers[-1].count}", tuple(shape), element
        self.type = tensor(shape, element)

    def __repr__(self):
        return self.name

    def __neg__(self):
        return op("negate", self)

    def __invert__(self):
        return op("not", self)

    def __lt__(self, other):
        return compare("LT", self, other)

    def __gt__(self, other):
        return compare("GT", self, other)

    def __getitem__(self, key):
        key = key if isinstance(key, tuple) else (key,)
        key += (slice(None),) * (len(self.shape) - len(key))
        rows = list(zip(key, self.shape, strict=True))
        key = [site(k, range(min(size, 4))) if isinstance(k, int) else k for k, size in rows]
        rows = zip(key, self.shape, strict=True)
        ranges = [range(k, k + 1) if isinstance(k, int) else range(size)[k] for k, size in rows]
        fields = {"start_indices": "start", "limit_indices": "stop", "strides": "step"}
        attributes = ", ".join(f"{name} = {_array([getattr(r, end) for r in ranges])}" for name, end in fields.items())
        sliced = emit("slice", [self], [(list(map(len, ranges)), self.element)], attributes)
        return sliced.reshape(*(len(r) for r, k in zip(ranges, key, strict=True) if not isinstance(k, int)))

    def to(self, element):
        """It converts, quantizes or dequantizes."""
        name = "uniform_quantize" if "!" in element else "uniform_dequantize" if "!" in self.element else "convert"
        return self if element == self.element else emit(name, [self], [(self.shape, element)])

    def bitcast(self, element):
        return emit("bitcast_convert", [self], [(self.shape, element)])

    def reshape(self, *shape):
        shape = [math.prod(self.shape) // -math.prod(shape) if size == -1 else size for size in shape]
        return self if tuple(shape) == self.shape else emit("reshape", [self], [(shape, self.element)])

    def transpose(self, *axes):
        axes = axes or range(len(self.shape))[::-1]
        shape = [self.shape[axis] for axis in axes]
        return emit("transpose", [self], [(shape, self.element)], f"permutation = {_array(axes)}")

    def reverse(self, axis):
        return emit("reverse", [self], [(self.shape, self.element)], f"dimensions = {_array([self._axis(axis)])}")

    def broadcast(self, shape, axes=None):
        if tuple(shape) == self.shape and axes is None:
            return self
        axes = range(len(shape) - len(self.shape), len(shape)) if axes is None else axes
        return emit("broadcast_in_dim", [self], [(shape, self.element)], f"broadcast_dimensions = {_array(axes)}")

    def pad(self, value, pairs, interior=None):
        interior, pairs = interior or [0] * len(pairs), site(list(pairs), [[pair[::-1] for pair in pairs]])
        shape = [n + sum(pair) + (n - 1) * holes for n, pair, holes in zip(self.shape, pairs, interior, strict=True)]
        low, high = map(_array, zip(*pairs, strict=True))
        attributes = f"edge_padding_low = {low}, edge_padding_high = {high}, interior_padding = {_array(interior)}"
        return emit("pad", [self, constant(value, self.element)], [(shape, self.element)], attributes)

    def _axis(self, axis):
        """A mutant leaves the first axis alone, along which brute force lists the inputs."""
        return site(axis, [d for d, size in enumerate(self.shape) if d and size == self.shape[axis]])

    def reduce(self, body, init, *axes, element=None):
        axes = [self._axis(axes[0])] if len(axes) == 1 else axes or range(len(self.shape))
        return reduce([self], [init], body, axes, element)

    def sum(self, *axes):
        return self.reduce("add", 0, *axes)

    def max(self, *axes):
        type = storage_of(self.element)
        return self.reduce("maximum", -math.inf if type.kind == "float" else type.min, *axes)

    def window(self, body, init, sizes, strides=None, padding=None, dilations=None, element=None):
        ones, element = [1] * len(sizes), element or self.element
        strides, padding, dilations = strides or ones, padding or [(0, 0)] * len(sizes), dilations or ones
        rows = zip(self.shape, sizes, strides, padding, dilations, strict=True)
        shape = [(n + sum(pair) - (size - 1) * gap - 1) // stride + 1 for n, size, stride, pair, gap in rows]
        attributes = f"""window_dimensions = {_array(sizes)}, window_strides = {_array(strides)},
          window_dilations = {_array(dilations)}, padding = {_padding(padding)}"""
        operands = [self, constant(init, self.element)]
        return emit("reduce_window", operands, [(shape, element)], attributes, [region(body, element)])


def texts(signature, first, second):
    """The second program takes the storage types where it asks for them, with `on_storage`."""
    return [Writer(function, argument_types(function, signature)).text for function in (first, second)]


def on_storage(function):
    function.on_storage = True
    return function


def argument_types(function, signature):
    is_stored = hasattr(function, "on_storage")
    return [(shape, storage_of(element).name if is_stored else element) for shape, element in types_of(signature)]


def exact(signature, first, second, **options):
    return qreduce.diff(*texts(signature, first, second), exact=True, **options)
