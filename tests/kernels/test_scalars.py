"""The pointwise ops have a second implementation, on single scalars. It must give the definition's bits."""

import numpy as np
import pytest
from kernel_programs import Call, agree, quantized, values
from support import assert_same_bits, errors

import qreduce
from qreduce.analysis.regions.scalar_programs import scalar_program
from qreduce.interpreter.kernels.scalars import on_scalars
from qreduce.spec.companions.elementwise import Arithmetic
from qreduce.spec.op import OPS

PLAIN = ["i1", "i4", "i8", "ui8", "i32", "ui64", "f8E4M3FN", "bf16", "f16", "f32", "f64", "complex<f32>"]
QUANTIZED = [quantized("u8", 0.1, 100), quantized("i32", 0.3, -9), quantized("i16", 0.3, 1, "bf16"), quantized("i4", 1)]


def calls(element):
    def call(name, operands, result=element, attributes=""):
        return Call(name, [((), e) for e in operands], [], attributes, [((), result)])

    for name, op in list(OPS.items()):
        if issubclass(op, Arithmetic):
            yield call(name, [element] * len(op.operand_fields))
    for direction in ("EQ", "NE", "GE", "LT"):
        attribute = f"comparison_direction = #stablehlo<comparison_direction {direction}>"
        yield call("stablehlo.compare", [element] * 2, "i1", attribute)
    yield call("stablehlo.select", ["i1", element, element])
    yield call("stablehlo.clamp", [element] * 3)
    for result in ("f32", "f64", "i8", *QUANTIZED[:2]):
        for name in ("convert", "uniform_quantize", "uniform_dequantize"):
            yield call(f"stablehlo.{name}", [element], result)


@pytest.mark.parametrize("element", PLAIN + QUANTIZED)
def test_each_op_on_scalars(element):
    rng, checked = np.random.default_rng(0), 0
    for call in calls(element):
        text = str(call).replace('"stablehlo.', '"', 1)
        (program,) = (module := qreduce.parse(text))._programs
        if errors(module) or not (body := scalar_program(program.functions["main"].body, program)):
            continue
        operands = [np.concatenate([values(rng, [12], e) for _ in range(4)]) for _, e in call.operands]
        with np.errstate(all="ignore"):
            computation, (expected,) = on_scalars(body, {}), body.bind({})(*operands)
            results = [computation(*scalars)[0] for scalars in zip(*operands, strict=True)]
        assert {type(result) for result in results} == {expected.dtype.type}, text
        assert_same_bits(np.array(results), expected)
        checked += 1
    assert checked > 10


def test_a_loop_on_scalars_carries_tensors_along():
    text = """func.func @main(%x: tensor<3xf32>, %n: tensor<i32>) -> (tensor<f32>, tensor<3xf32>) {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %one = stablehlo.constant dense<1.0> : tensor<f32>
      %r:3 = stablehlo.while(%i = %zero, %product = %one, %y = %x) : tensor<i32>, tensor<f32>, tensor<3xf32> cond {
        %more = stablehlo.compare LT, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %step = stablehlo.constant dense<1> : tensor<i32>
        %next = stablehlo.add %i, %step : tensor<i32>
        %factor = stablehlo.convert %next : (tensor<i32>) -> tensor<f32>
        %larger = stablehlo.multiply %product, %factor : tensor<f32>
        stablehlo.return %next, %larger, %y : tensor<i32>, tensor<f32>, tensor<3xf32>
      }
      return %r#1, %r#2 : tensor<f32>, tensor<3xf32>
    }"""
    assert "on_scalars" in agree(text, [[1, 2, 3], 20], is_traced=True)
    assert qreduce.run(text, [1, 2, 3], 5)[0] == 120
