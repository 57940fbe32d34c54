"""Mutated programs, and the promises that must hold for any text."""

import contextlib
import re

import numpy as np
from support import assert_same_bits

import qreduce
from qreduce.api.running import executables
from qreduce.dialect.types import SCALAR_TYPES
from qreduce.spec.registry import OPS

SMALL = qreduce.Limits(memory=1 << 17, loop_steps=50, call_depth=20, processes=16)

_MOST_ELEMENTS = 5000
_MOST_LITERAL_ELEMENTS = 64  # the definition engine takes microseconds for each
_TOKEN = re.compile(r'[%@^#!]?[\w$.]+|"[^"\n]{0,60}"|->|\S')
_NUMBERS = [0, 0, 1, 1, 2, 2, 3, 4, -1, -2, 7, 64, 128, 256, 2**31, 2**32, 2**62, 2**63 - 1, -(2**63), 2**64, 10**30]
_FLOATS = ["0.0", "-0.0", "1.0e-45", "1.0e+38", "1.0e+400", "0x7FC00000", "0x7FF0000000000000", "-1.5", "0.5"]
_ELEMENTS = [
    *SCALAR_TYPES,
    "!quant.uniform<i8:f32, 0.5:-3>",
    "!quant.uniform<i32:f32, 0.25>",
    "!quant.uniform<u4<1:9>:bf16, 2.0:3>",
    "!quant.uniform<i8:f32:0, {0.5, 2.0:1}>",
    "!quant.uniform<i64:f8E4M3FN, 1.0>",
]
_TYPES = ["tensor<*xf32>", "tuple<>", "tuple<tensor<f32>>", "!stablehlo.token", "i32", "tensor<i1>", "tensor<?xi32>"]
_TYPES += ["tensor<?xf32, #stablehlo.bounds<2>>", "tensor<2xf32, #other.layout<[1]>>", "memref<2xf32>", "!other.t<a>"]
_TYPES += ["!stablehlo.future<tensor<f32>>", "tensor<2xcomplex<i8>>", "tensor<2xi3>", "(i32) -> i32"]
_ATTRIBUTES = [
    *("array<i64>", "array<i64: 0, 0>", "array<i1: true>", "[]", "{}", "unit", '"x"', "@main", "1 : i32", "1.5"),
    *("dense<> : tensor<0x2xi64>", "dense<1> : tensor<99999999999x2xi64>", "dense_resource<x> : tensor<2xi64>"),
    *("sparse<[[1]], [2]> : tensor<2xi64>", "#other.a<{b}>", "affine_map<(d0) -> (d0)>", "distinct[0]<1>"),
]
_FRAGMENTS = [*'(){}[]<>,:=?"%@^#!\\\0é٣²', "->", "\n// -----\n", "loc(", "{-#", "#-}", "module {", "dense<", "0x"]
_PARTS = [  # a pattern, and what may take its place beside the other matches in the text
    (r"(?<![\w.%#])-?\d+(?![\w.])", _NUMBERS),
    (r"(?<=[<x])\d+(?=x)", [*_NUMBERS[:12], 2**31, 2**62, "?", "?", "?", "1x1", "0x0"]),
    (r"-?\d+\.\d*(?:[eE][-+]?\d+)?", _FLOATS),
    (r"(?<=[<x])(?:u?i\d+|b?f\d\w*|complex<f\d+>|!quant\.uniform<[^,]*,[^>]*>)(?=>)", _ELEMENTS),
    (r"tensor<(?:[^<>]|<[^<>]*>)*>", _TYPES),
    (r"%[\w#]+", []),
    (r"(?<![#!])\b(?:stablehlo|chlo|check|func)\.\w+", sorted(name for name in OPS if "@" not in name)),
    (r"(?<== )(?:array<[^>]*>|dense<[^>]*> : tensor<[^>]*>|#stablehlo[^>]*>|-?\d+ : \w+)", _ATTRIBUTES),
    (r"\[[-\d, ]*\]", ["[]", "[0]", "[1, 0]", "[0, 0]", "[-1]", "[0, 1, 2]"]),
    (r'\{(?:"\w+"[^{}]*|\??)\}', ["{}", "{?}", '{"x"}', '{"x", "x"}', '{"x":(1)2}', '{"x":(0)0}', '{"y", ?}p1']),
    (r'"[^"\n]*"(?!\()', ['""', '"x"', '"{manual}"', '"{replicated}"', '"{devices=[2,1]<=[2]}"', '"0x"', '"ab,b->a"']),
    (r"\b(?:stablehlo|mhlo|chlo|arith|func|other)(?=\.)", ["stablehlo", "mhlo", "chlo", "other"]),
]


def mutated(text, other, random):
    """`text` after a few changes, some of which borrow from `other`."""
    for _ in range(random.choice((1, 1, 1, 2, 2, 4))):
        text = random.choice([_change_part] * 6 + [_change_token, _change_line])(text, other, random)
    return text


def _change_part(text, other, random):
    pattern, stock = random.choice(_PARTS)
    matches = list(re.finditer(pattern, text))
    if not matches:
        return text
    old = random.choice(matches)
    new = str(random.choice(stock) if stock and random.random() < 0.7 else random.choice(matches)[0])
    if random.random() < 0.5:  # a change made throughout often leaves the program valid
        return re.sub(pattern, lambda match: new if match[0] == old[0] else match[0], text)
    return text[: old.start()] + new + text[old.end() :]


def _change_token(text, other, random):
    start, end = random.choice([match.span() for match in _TOKEN.finditer(text)] or [(0, 0)])
    borrowed = random.choice(_TOKEN.findall(other) or [""])
    new = random.choice(["", text[start:end] * 2, borrowed, random.choice(_FRAGMENTS)])
    return text[:start] + new + text[random.choice((start, end)) :]


def _change_line(text, other, random):
    lines = text.split("\n")
    i = random.randrange(len(lines))
    lines[i : i + random.randrange(2)] = random.choice([[], [random.choice(lines)], [random.choice(other.split("\n"))]])
    return "\n".join(lines)


def exercise(text):
    """Raise if a promise is broken. Otherwise say how far the text got: "refused", "verified" or "ran"."""
    diagnostics = qreduce.verify(text, limits=SMALL)
    for diagnostic in diagnostics:
        assert diagnostic.line >= 1 and diagnostic.column >= 1
        assert all(line.isprintable() for line in diagnostic.render().split("\n"))
    if any(diagnostic.severity == "error" for diagnostic in diagnostics):
        return "refused"
    module = qreduce.parse(text)
    with contextlib.suppress(qreduce.Unsupported):
        printed = str(module)
        assert str(qreduce.parse(printed)) == printed, "the printed program reads back as another"
    ran = False
    for function in module.functions[:3]:
        with contextlib.suppress(qreduce.Error):
            ran |= _run(module, function)
    return "ran" if ran else "verified"


def _run(module, function):
    types = executables(module, function, None, None, SMALL)[0].argument_types
    shapes = [[2 if size is None else size for size in type.shape] for type in types]
    if any(np.prod([size or 1 for size in shape], dtype=float) > _MOST_ELEMENTS for shape in shapes):
        return False
    arguments = list(map(_argument, shapes, (type.element for type in types)))
    results = qreduce.run(module, *arguments, function=function, limits=SMALL)
    if all(array.size <= _MOST_LITERAL_ELEMENTS for array in arguments + results):
        literal = qreduce.run(module, *arguments, function=function, limits=SMALL, engine="definition")
        for fast, expected in zip(results, literal, strict=True):
            assert_same_bits(fast, expected)
    return True


def _argument(shape, element):
    values = np.random.default_rng(0).integers(-3, 6, shape)
    if element.kind not in ("float", "complex"):
        values = np.clip(values, max(element.min, -3), min(element.max, 5))
    with np.errstate(all="ignore"):
        return np.asarray(values).astype(element.dtype)
