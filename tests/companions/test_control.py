"""Control flow, processes, meshes, checks and source locations."""

import math

import numpy as np
import pytest
from one_op import evaluate, program
from support import command, errors

import qreduce

BRANCHES = ", ".join(
    f"{{ %c = stablehlo.constant dense<{i}> : tensor<i8>\n stablehlo.return %c : tensor<i8> }}" for i in (5, 6)
)


def test_branches():
    assert [evaluate(f'"stablehlo.case"(%0) ({BRANCHES})', "i32 -> i8", i) for i in (0, 1, 2, -1)] == [5, 6, 6, 6]
    assert [evaluate(f'"stablehlo.if"(%0) ({BRANCHES})', "i1 -> i8", pred) for pred in (True, False)] == [5, 6]


def test_a_loop_grows_an_open_size_in_a_tuple_through_a_composite():
    text = """!v = tensor<?xi8>
    func.func @main(%x: !v, %n: tensor<i32>) -> !v {
      %t = stablehlo.tuple %x : tuple<!v>
      %r = stablehlo.while(%s = %t) : tuple<!v> cond {
        %v = stablehlo.get_tuple_element %s[0] : (tuple<!v>) -> !v
        %size = stablehlo.get_dimension_size %v, dim = 0 : (!v) -> tensor<i32>
        %go = stablehlo.compare LT, %size, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
        stablehlo.return %go : tensor<i1>
      } do {
        %v = stablehlo.get_tuple_element %s[0] : (tuple<!v>) -> !v
        %w = stablehlo.composite "my.twice" %v {decomposition = @twice} : (!v) -> !v
        %u = stablehlo.tuple %w : tuple<!v>
        stablehlo.return %u : tuple<!v>
      }
      %y = stablehlo.get_tuple_element %r[0] : (tuple<!v>) -> !v
      return %y : !v
    }
    func.func private @twice(%v: !v) -> !v {
      %w = stablehlo.concatenate %v, %v, dim = 0 : (!v, !v) -> !v
      return %w : !v
    }"""
    assert qreduce.run(text, [1, 2], 5)[0].tolist() == [1, 2] * 4
    assert qreduce.run(text, [1, 2], 0)[0].tolist() == [1, 2]


GROUP = "replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>"


@pytest.mark.parametrize(
    ("name", "attributes", "size", "expected"),
    [
        ("all_gather", f"all_gather_dim = 0, {GROUP}", 9, [[7, 8, 9, 1, 2, 3, 4, 5, 6]] * 3),
        (
            "all_to_all",
            f"split_dimension = 0, concat_dimension = 0, split_count = 3, {GROUP}",
            3,
            [[8, 2, 5], [9, 3, 6], [7, 1, 4]],
        ),
        # A process that gets nothing has real 0, which !q stores as 1.
        (
            "collective_broadcast",
            "replica_groups = dense<[[2, 0]]> : tensor<1x2xi64>",
            3,
            [[7, 8, 9], [1, 1, 1], [7, 8, 9]],
        ),
        (
            "collective_permute",
            "source_target_pairs = dense<[[0, 1], [1, 2]]> : tensor<2x2xi64>",
            3,
            [[1, 1, 1], [1, 2, 3], [4, 5, 6]],
        ),
    ],
)
def test_collectives_follow_the_order_of_the_group(name, attributes, size, expected):
    text = program(f'"stablehlo.{name}"(%0) {{{attributes}}}', f"3x!q -> {size}x!q")
    assert qreduce.run(text, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], replicas=3)[0].tolist() == expected


def sharded(mesh='["x"=2, "y"=3]', into='{"y", "x"}', out_of='{"x", "y"}', size=6):
    """Each device returns 10 times its part, plus its id."""
    return f"""sdy.mesh @mesh = <{mesh}>
    func.func @main(%x: tensor<{size}xui32>) -> tensor<6xui32> {{
      %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{into}]>] out_shardings=[<@mesh, [{out_of}]>]
        manual_axes={{"x", "y"}} (%part: tensor<1xui32>) {{
        %ten = stablehlo.constant dense<10> : tensor<1xui32>
        %tens = stablehlo.multiply %part, %ten : tensor<1xui32>
        %id = stablehlo.partition_id : tensor<ui32>
        %ids = stablehlo.reshape %id : (tensor<ui32>) -> tensor<1xui32>
        %sum = stablehlo.add %tens, %ids : tensor<1xui32>
        sdy.return %sum : tensor<1xui32>
      }} : (tensor<{size}xui32>) -> tensor<6xui32>
      sdy.sharding_group %r group_id=0 : tensor<6xui32>
      %y = sdy.sharding_constraint %r <@mesh, [{{"x"}}]> : tensor<6xui32>
      return %y : tensor<6xui32>
    }}"""


def test_a_mesh_of_two_axes():
    assert qreduce.run(sharded(), np.arange(6))[0].tolist() == [0, 21, 42, 13, 34, 55]
    reversed_devices = sharded('["x"=2, "y"=3], device_ids=[5, 4, 3, 2, 1, 0]')
    assert qreduce.run(reversed_devices, np.arange(6))[0].tolist() == [5, 24, 43, 12, 31, 50]


@pytest.mark.parametrize("change", [{"size": 7}, {"into": '{"z"}'}, {"into": '{"x"}'}, {"out_of": '{"x", "x"}'}])
def test_shardings_must_fit(change):
    assert errors(sharded(**change)) == ["invalid-sharding"]


@pytest.mark.parametrize(
    ("op", "holds", "fails"),
    [
        ('"check.expect_eq"(%0, %1)', [(0.0, -0.0)], [(1, 1 + 2**-23), (math.nan, math.nan)]),
        ('"check.expect_almost_eq"(%0, %1)', [(1, 1.00009), (math.nan, math.nan)], [(1, 1.0002), (1, math.nan)]),
        ('"check.expect_almost_eq"(%0, %1) {tolerance = 0.5}', [(1, 1.5), (math.inf, math.inf)], [(1, 1.75)]),
        ("stablehlo.custom_call @check.expect_almost_eq(%0, %1)", [(1, 1.0009)], [(1, 1.002)]),
        ('"check.expect_close"(%0, %1) {min_ulp_difference = 1}', [(1, 1 + 2**-23)], [(1, 1), (1, 1 + 2**-22)]),
        (
            "stablehlo.custom_call @check.expect_close(%0, %1)",
            [(1, 1 + 3 * 2**-23), (-(2.0**-149), 2.0**-149), (math.inf, math.inf), (math.nan, math.nan)],
            [(1, 1 + 2**-21), (np.finfo(np.float32).max, math.inf), (math.nan, math.inf)],
        ),
    ],
)
def test_checks(op, holds, fails):
    for pair in holds:
        assert evaluate(op, "f32 f32 ->", *pair) == []
    for pair in fails:
        with pytest.raises(qreduce.CheckFailed):
            evaluate(op, "f32 f32 ->", *pair)


def test_a_shape_assertion_shows_the_sizes():
    op = 'stablehlo.custom_call @shape_assertion(%0, %1) {error_message = "b is {0}"}'
    with pytest.raises(qreduce.InputError, match="b is 7"):
        evaluate(op, "i1 i32 ->", False, 7)


def test_an_op_out_of_scope_does_not_hide_the_rest(tmp_path):
    (path := tmp_path / "custom.mlir").write_text("""func.func @main(%x: tensor<4xcomplex<f32>>) {
      %y = stablehlo.custom_call @mine(%x) : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
      return }""")
    finished = command("run", path, "-i", "[1, 2, 3, 4]")
    assert (finished.status, "cannot run stablehlo.custom_call@mine" in finished.err) == (2, True)
    broken = "%z = stablehlo.reshape %x : (tensor<4xcomplex<f32>>) -> tensor<3xcomplex<f32>>\n return"
    assert [d.label for d in qreduce.verify(path.read_text().replace("return", broken))] == [
        "unchecked-op",
        "reshape_c2",
    ]


@pytest.mark.parametrize(
    ("location", "origin"),
    [
        ('"model.py":3:7', "model.py:3:7"),
        ('"jit(f)/sum"(callsite(#library at callsite(#own at "main.py":1:1)))', "model.py:12:4"),
        ("#library", "/lib/site-packages/flax.py:5:1"),
        ("fused[#own]", "model.py:12:4"),
        ("unknown", None),
    ],
)
def test_a_diagnostic_names_the_users_own_line(location, origin):
    (found,) = qreduce.verify(f"""func.func @main(%x: tensor<2xf32>, %z: tensor<f32>) {{
      %r = stablehlo.reduce(%x init: %z) applies stablehlo.xor across dimensions = [0]
        : (tensor<2xf32>, tensor<f32>) -> tensor<f32> loc({location})
      return }}
    #library = loc("/lib/site-packages/flax.py":5:1)
    #own = loc("f"("model.py":12:4 to :30))""")[:1]
    assert found.origin == origin
