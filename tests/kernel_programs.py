"""Small programs for the kernels' tests, random values for them, and the comparison of the engines."""

import contextlib
import functools
import math
import sys
from typing import NamedTuple
from unittest import mock

import numpy as np
from support import assert_same_bits, tensor

import qreduce
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.files.extras import is_installed
from qreduce.interpreter import fusion
from qreduce.interpreter.kernels import chains, functions, primitives, reduce, tiling, totals
from qreduce.interpreter.native import machine

HAS_NATIVE = is_installed("llvmlite")


def quantized(storage="i8", scale=0.05, zero=0, expressed="f32", limits=""):
    return f"!quant.uniform<{storage}{limits}:{expressed}, {float(scale)!r}:{zero}>"


def storage_of(element):
    name = element.removeprefix("!quant.uniform<").split(":")[0]
    name = name.split("<")[0] if element.startswith("!") else name
    return SCALAR_TYPES[name.replace("u", "ui") if element.startswith("!") else name]


def block(elements, lines, returned=None, results=None):
    """A region whose arguments are %a0, %a1, ... and %b0, %b1, ... In `lines`, T0, T1, ... and P stand for types."""
    types = [tensor((), element) for element in elements]
    arguments = ", ".join(f"%{side}{i}: {type}" for side in "ab" for i, type in enumerate(types))
    returned = returned or ", ".join(f"%r{i}" for i in range(len(types)))
    text = "\n".join([*lines, f"stablehlo.return {returned} : {results or ', '.join(types)}"])
    for i, type in enumerate(types):
        text = text.replace(f"T{i}", type)
    return f"{{ ^bb0({arguments}):\n{text.replace(' P', ' tensor<i1>')}\n}}"


def binary(op, element, operands="%a0, %b0"):
    return block([element], [f"%r0 = stablehlo.{op} {operands} : T0"])


def compare(name, direction, operands, type="T0"):
    return f"%{name} = stablehlo.compare {direction}, {operands} : ({type}, {type}) -> P"


def predicate(direction, element, operands="%a0, %b0"):
    return block([element], [compare("r0", direction, operands)], results=" P")


def picking(direction, element):
    return block([element], [compare("p", direction, "%a0, %b0"), "%r0 = stablehlo.select %p, %a0, %b0 : P, T0"])


def arg_extreme(value, index="i32", direction="GT", tie="LT", is_swapped=False):
    """JAX's argmax. Without `tie`, the index goes with the value."""
    v, i = (1, 0) if is_swapped else (0, 1)
    lines = [
        compare("wins", direction, f"%a{v}, %b{v}", f"T{v}"),
        compare("nan", "NE", f"%a{v}, %a{v}", f"T{v}"),
        "%keep = stablehlo.or %wins, %nan : P",
        compare("equal", "EQ", f"%a{v}, %b{v}", f"T{v}"),
        compare("first", tie or "LT", f"%a{i}, %b{i}", f"T{i}"),
        "%wins_tie = stablehlo.and %equal, %first : P",
        f"%keep_index = stablehlo.or %keep, {'%wins_tie' if tie else '%keep'} : P",
        f"%r{v} = stablehlo.select %keep, %a{v}, %b{v} : P, T{v}",
        f"%r{i} = stablehlo.select %keep_index, %a{i}, %b{i} : P, T{i}",
    ]
    return block([index, value] if is_swapped else [value, index], lines)


class Call(NamedTuple):
    """One op on the arguments of @main. `operands` and `results` are pairs of a shape and an element type."""

    name: str
    operands: list
    regions: list
    attributes: str
    results: list

    def __str__(self):
        inputs, outputs = ([tensor(*pair) for pair in pairs] for pairs in (self.operands, self.results))
        names, regions = [f"%x{i}" for i in range(len(inputs))], f"({', '.join(self.regions)})" if self.regions else ""
        return f"""func.func @main({", ".join(map("{}: {}".format, names, inputs))}) -> ({", ".join(outputs)}) {{
  %y:{len(outputs)} = "stablehlo.{self.name}"({", ".join(names)}) {regions} {{{self.attributes}}}
    : ({", ".join(inputs)}) -> ({", ".join(outputs)})
  return {", ".join(f"%y#{i}" for i in range(len(outputs)))} : {", ".join(outputs)}
}}"""


def integers(name, values):
    return f"{name} = array<i64{': ' if len(values) else ''}{', '.join(map(str, values))}>"


def reduce_call(shape, axes, elements, accumulators, body):
    kept = [size for axis, size in enumerate(shape) if axis not in axes]
    operands = [(shape, e) for e in elements] + [((), e) for e in elements]
    return Call("reduce", operands, [body], integers("dimensions", axes), [(kept, e) for e in accumulators])


def _window_attributes(shape, window, names):
    pairs = f"[{', '.join(f'[{axis.low}, {axis.high}]' for axis in window)}]" if window else ""
    columns = (
        [getattr(axis, field) for axis in window] for field in ("size", "stride", "base_dilation", "window_dilation")
    )
    attributes = [*map(integers, names, columns), f"padding = dense<{pairs}> : tensor<{len(window)}x2xi64>"]
    return ", ".join(attributes), [axis.num_windows(size) for axis, size in zip(window, shape, strict=True)]


def window_call(shape, window, elements, accumulators, body):
    names = "window_dimensions", "window_strides", "base_dilations", "window_dilations"
    attributes, result = _window_attributes(shape, window, names)
    operands = [(shape, e) for e in elements] + [((), e) for e in elements]
    return Call("reduce_window", operands, [body], attributes, [(result, e) for e in accumulators])


def select_call(shape, window, element, accumulator, select, body):
    attributes, source = _window_attributes(shape, window, ("window_dimensions", "window_strides"))
    operands = [(shape, element), (source, element), ((), element)]
    return Call("select_and_scatter", operands, [select, body], attributes, [(shape, accumulator)])


def scatter_call(shape, indices, updates, elements, accumulators, body, **numbers):
    operands = [*[(shape, e) for e in elements], indices, *[(updates, e) for e in elements]]
    fields = ", ".join(f"{name} = {value}" for name, value in numbers.items())
    attributes = f"scatter_dimension_numbers = #stablehlo.scatter<{fields}>"
    return Call("scatter", operands, [body], attributes, [(shape, e) for e in accumulators])


def row_scatter_call(table, count, element, accumulator, body):
    numbers = {"inserted_window_dims": [0], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}
    numbers["update_window_dims"] = list(range(1, len(table)))
    return scatter_call(table, ((count, 1), "i32"), (count, *table[1:]), [element], [accumulator], body, **numbers)


def collective_call(shape, group, element, accumulator, body, axis=None):
    attributes = f"replica_groups = dense<[{list(group)}]> : tensor<1x{len(group)}xi64>"
    if axis is None:
        return Call("all_reduce", [(shape, element)], [body], attributes, [(shape, accumulator)])
    part = [size // len(group) if i == axis else size for i, size in enumerate(shape)]
    attributes += f", scatter_dimension = {axis} : i64"
    return Call("reduce_scatter", [(shape, element)], [body], attributes, [(part, accumulator)])


def convolution_call(axes, groups, depth, own, types):
    """On two images of 9 by 8. Each group takes `depth` features to `own` features."""
    operands = [((2, groups * depth, 9, 8), types[0]), ((groups * own, depth, *[a.size for a in axes]), types[1])]
    lists = {"window_strides": "stride", "lhs_dilation": "base_dilation", "rhs_dilation": "window_dilation"}
    attributes = [f"{key} = array<i64: {getattr(axes[0], f)}, {getattr(axes[1], f)}>" for key, f in lists.items()]
    attributes += [
        f"padding = dense<{[[a.low, a.high] for a in axes]}> : tensor<2x2xi64>",
        "window_reversal = array<i1: true, false>",
        "dimension_numbers = #stablehlo.conv<[b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1]>",
        f"feature_group_count = {groups} : i64, batch_group_count = 1 : i64",
    ]
    shape = 2, groups * own, axes[0].num_windows(9), axes[1].num_windows(8)
    return Call("convolution", operands, [], ", ".join(attributes), [(shape, types[2])])


def values(rng, shape, element):
    """Few distinct values, small ones or any, with the awkward floats or without, in some layout in memory."""
    type, size, style = storage_of(element), math.prod(shape), rng.integers(4)
    if type.kind == "complex":
        flat = np.empty(size, type.dtype)
        flat.real, flat.imag = (values(rng, [size], type.part.name) for _ in range(2))
    elif type.kind == "float":
        flat = rng.integers(-1, 2, size) * rng.choice([1.0, -1.0], size) if style == 0 else rng.normal(0, 3, size)
        if style == 1:
            flat = np.where(rng.random(size) < 0.1, rng.choice([np.nan, np.inf, -np.inf, -0.0, 0.0], size), flat)
    else:
        reach = (1, 20, 1 << 22, 1 << 64)[style]
        wide = np.uint64 if type.min == 0 else np.int64
        flat = rng.integers(max(type.min, -reach), min(type.max, reach), size, wide, endpoint=True)
    with np.errstate(all="ignore"):
        flat = flat.astype(type.dtype)
    layout = rng.integers(8)
    if layout == 0 and size and shape:
        axis = rng.integers(len(shape))
        return np.broadcast_to(flat.reshape(shape).take([0], axis), shape)
    if layout == 1 and shape:
        return flat.reshape(shape)[::-1]
    return flat.reshape(shape[::-1]).T if layout == 2 else flat.reshape(shape)


@contextlib.contextmanager
def tiles_of(size):
    """Make small tensors large: they are then cut into tiles, shared among threads, and speculated on."""
    with contextlib.ExitStack() as patches:
        if size:
            for module, name, value in (
                (tiling, "TILE", size),
                (chains, "CHUNK", 2),
                (functions, "LARGE", 2),
                (primitives, "LARGE", 2),
                (fusion, "_FEWEST_FUSED", 1),
                (reduce, "_FEWEST_SELECTED", 2),
                (totals, "_SHORT", 3),
                (totals, "_CHUNKS", (16, 4, 2)),
            ):
                patches.enter_context(mock.patch.object(module, name, value))
        yield


@contextlib.contextmanager
def compiling():
    """A list that gains an item whenever compiled code is run."""
    launches, launch = [], machine.Compiled.launch
    with mock.patch.object(machine.Compiled, "launch", lambda *given: launches.append(launch(*given))):
        yield launches


def paths_of(job):
    """The job's result, and the kernels' functions that gave something other than None or False."""
    taken = set()

    def note(frame, event, value):
        if event == "return" and value is not None and value is not False and "kernels" in frame.f_code.co_filename:
            taken.add(frame.f_code.co_name)

    previous = sys.getprofile()
    sys.setprofile(note)
    try:
        with mock.patch.object(tiling, "_MOST_THREADS", 1):
            return job(), taken
    finally:
        sys.setprofile(previous)


def agree(program, arguments, tile=None, *, is_traced=False, compiles=False, **options):
    """Assert that the engines give the same bits, `native` too if it `compiles`. If asked, give NumPy's paths."""
    run = functools.partial(qreduce.run, qreduce.parse(str(program)), *arguments, **options)
    with tiles_of(tile):
        by_numpy = functools.partial(run, engine="numpy")
        results, taken = paths_of(by_numpy) if is_traced else (by_numpy(), None)
        outcomes = [results, run(engine="native")] if compiles and HAS_NATIVE else [results]
    expected = run(engine="definition")
    for results in outcomes:
        for result, wanted in zip(results, expected, strict=True):
            assert_same_bits(result, wanted)
    return taken
