import numpy as np
import pytest
from support import fold

import qreduce

ADD = """func.func @main(%x: tensor<?xi32>, %y: tensor<?xi32>) -> tensor<?xi32> {
  %z = stablehlo.add %x, %y : tensor<?xi32>
  return %z : tensor<?xi32> }"""


def test_results_share_memory_with_nothing():
    text = """func.func @main(%x: tensor<2xi8>) -> (tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8>) {
      %c = stablehlo.constant dense<[1, 2]> : tensor<2xi8>
      %y = stablehlo.add %x, %c : tensor<2xi8>
      return %x, %c, %y, %y : tensor<2xi8>, tensor<2xi8>, tensor<2xi8>, tensor<2xi8> }"""
    module, x = qreduce.parse(text), np.int8([5, 6])
    for _ in range(2):
        results = qreduce.run(module, x)
        for result in results:
            result += 1
        assert [result.tolist() for result in results] == [[6, 7], [2, 3], [7, 9], [7, 9]]
    assert x.tolist() == [5, 6] and x.flags.writeable


def test_open_sizes_are_checked_in_each_run():
    module = qreduce.parse(ADD)
    assert qreduce.run(module, [1, 2], [3, 4])[0].tolist() == [4, 6]
    assert qreduce.run(module, [1], [3])[0].tolist() == [4]
    with pytest.raises(qreduce.InvalidProgram) as refused:
        qreduce.run(module, [1, 2], [3])
    assert [(found.label, found.line) for found in refused.value.diagnostics] == [("add_c1", 2)]


def test_an_invalid_program_never_runs():
    with pytest.raises(qreduce.InvalidProgram, match="reduce_c6"):
        qreduce.run(fold(2, "f32", "f16", init="0.0"), [1, 2])


def test_a_region_may_use_outer_values_and_control_flow():
    text = """func.func @main(%x: tensor<2x3xi32>, %cap: tensor<i32>) -> tensor<2xi32> {
      %zero = stablehlo.constant dense<0> : tensor<i32>
      %r = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x3xi32>, tensor<i32>) -> tensor<2xi32>
        reducer(%a: tensor<i32>, %b: tensor<i32>) {
          %is_small = stablehlo.compare LT, %b, %cap : (tensor<i32>, tensor<i32>) -> tensor<i1>
          %c = "stablehlo.if"(%is_small) ({
            %sum = stablehlo.add %a, %b : tensor<i32>
            stablehlo.return %sum : tensor<i32>
          }, { stablehlo.return %a : tensor<i32> }) : (tensor<i1>) -> tensor<i32>
          stablehlo.return %c : tensor<i32> }
      return %r : tensor<2xi32> }"""
    for engine in ("fast", "definition"):
        assert qreduce.run(text, [[1, 50, 2], [9, 10, 11]], 10, engine=engine)[0].tolist() == [3, 9]


def test_the_function_is_main_the_only_one_or_the_one_named():
    total, product = fold(2, "i32").replace("@main", "@total"), fold(2, "i32", op="multiply", init="1")
    assert qreduce.run(total, [3, 4]) == [7]
    assert qreduce.run(total + product, [3, 4]) == [12]
    assert qreduce.run(total + product, [3, 4], function="@total") == [7]
    with pytest.raises(qreduce.InputError, match="@total, @product"):
        qreduce.run(total + product.replace("@main", "@product"), [3, 4])
    with pytest.raises(qreduce.InputError, match="no function @sum"):
        qreduce.run(total, [3, 4], function="sum")


def test_each_program_of_a_text_runs():
    assert qreduce.run(fold(2, "i32") + "// -----\n" + fold(2, "i32", op="maximum"), [3, 4]) == [7, 4]


def test_a_false_check_names_its_place_and_the_element():
    text = "func.func @main(%x: tensor<2xi8>) {\n check.expect_eq_const %x, dense<[1, 2]> : tensor<2xi8>\n return }"
    with pytest.raises(qreduce.CheckFailed, match=r"<text>:2:2: .* at \[1\]: got 3, expected 2"):
        qreduce.run(text, [1, 3])


def test_an_op_out_of_scope_stops_only_the_functions_that_reach_it():
    other = 'func.func @other() {\n "vendor.beep"() : () -> ()\n return }\n'
    assert qreduce.run(other + fold(2, "i32"), [3, 4]) == [7]
    with pytest.raises(qreduce.Unsupported, match=r":2:2: cannot run vendor\.beep"):
        qreduce.run(other + fold(2, "i32"), function="other")


@pytest.mark.parametrize("option", [{"engine": "quick"}, {"schedule": "blocked:0"}, {"replicas": 0}, {"function": 3}])
def test_a_bad_option_is_an_input_error(option):
    with pytest.raises(qreduce.InputError):
        qreduce.run(fold(2, "i32"), [3, 4], **option)
