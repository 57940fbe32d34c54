"""No valid program makes a lint raise, however odd its types and constants are."""

from hypothesis import assume, given
from hypothesis import strategies as st
from lint_programs import OPS, body, program, quant

import qreduce
from qreduce.dialect.types import SCALAR_TYPES

PLAIN = [name for name in SCALAR_TYPES if name != "index"]
FLOATS = [name for name in PLAIN if SCALAR_TYPES[name].kind == "float"]
BINARY = ["add", "add", "multiply", "subtract", "maximum", "minimum", "divide", "remainder"]
UNARY = ["negate", "abs", "sign"]


@st.composite
def types(draw, expressed):
    """Of one kind: quantized with this expressed type, or plain if there is none."""
    if expressed is None:
        return draw(st.sampled_from(PLAIN))
    storage = SCALAR_TYPES[draw(st.sampled_from(["i2", "ui4", "i8", "ui8", "i16", "i32", "ui32"]))]
    scales = {"f64": ["1.0e-320", "1.0e300"], "f32": ["1.0e-44", "1.0e38"], "f16": ["1.0e-7", "60000.0"]}
    scale = draw(st.sampled_from(["0.5", "1.5", *scales.get(expressed, [])]))
    return quant(storage, draw(st.sampled_from([0, 1, storage.min, storage.max])), scale, expressed)


def constants(element):
    type = SCALAR_TYPES.get(element)
    if type is None:
        return st.sampled_from([0, 1])
    if type.kind == "float":
        patterns = [0, 1, 3 << type.bits - 3, (1 << type.bits - 1) - 1, (1 << type.bits) - 1, 0x7F << type.bits >> 8]
        return st.sampled_from(["1.0", "1.5", *(f"0x{bits:X}" for bits in patterns)])
    if type.kind == "complex":
        return st.sampled_from(["(0.0, 0.0)", "(1.0, -2.0)"])
    return st.sampled_from(["true", "false"] if type.kind == "boolean" else [0, 1, type.min, type.max])


@st.composite
def programs(draw):
    expressed = draw(st.none() | st.sampled_from(["f32", "f64", "f16"]) | st.sampled_from(FLOATS))
    source, element, other = (draw(types(expressed)) for _ in range(3))
    converting = "uniform_quantize" if expressed else "convert"
    before = [
        f"%v = stablehlo.{converting} %in : (IN) -> X",
        f"%k = stablehlo.constant dense<{draw(constants(element))}> : X",
        draw(
            st.sampled_from([f"%x = stablehlo.{name} %v, %k : X" for name in BINARY])
            | st.sampled_from([f"%x = stablehlo.{name} %{operand} : X" for name in UNARY for operand in "vk"])
            | st.just("%x = stablehlo.iota dim = 0 : X")
        ),
    ]
    accumulator, reducer = draw(st.sampled_from([element, element, other])), draw(st.sampled_from(BINARY))
    if draw(st.booleans()):
        inner = f"tensor<{draw(types(expressed))}>"
        reducer = body(
            accumulator,
            *(f"%{name}2 = stablehlo.{converting} %{name} : (T) -> {inner}" for name in "ab"),
            f"%s = stablehlo.{reducer} %a2, %b2 : {inner}",
            f"%c = stablehlo.{converting} %s : ({inner}) -> T",
        )
    op = draw(st.sampled_from(OPS))
    count = draw(st.sampled_from([1, 3, 300, *([10**18] if op in OPS[:4] else [])]))
    if op == "scatter" and draw(st.booleans()):
        before.append(f"%at = stablehlo.constant dense<0> : tensor<{count}xi32>")
    init = draw(constants(element))
    return program(op, count, element, accumulator, reducer=reducer, init=init, source=source, before=before)


@given(programs())
def test_a_lint_never_raises_and_says_the_same_each_time(text):
    first = qreduce.verify(text)
    assume(all(found.severity != "error" for found in first))
    assert first == qreduce.verify(qreduce.parse(text))
