"""Manual sharding, in Shardy's form and in GSPMD's."""

import numpy as np
import pytest
from support import errors, region

import qreduce

X = np.arange(8, dtype=np.int32)
# Each device adds 100 times its id to its part, so the result shows who held what.
MARK = """%id = stablehlo.partition_id : tensor<ui32>
  %n = stablehlo.convert %id : (tensor<ui32>) -> tensor<i32>
  %hundred = stablehlo.constant dense<100> : tensor<i32>
  %mark = stablehlo.multiply %n, %hundred : tensor<i32>
  %marks = stablehlo.broadcast_in_dim %mark, dims = [] : (tensor<i32>) -> !part
  %own = stablehlo.add %part, %marks : !part"""


def shardy(axes, size, mesh='["x"=2, "y"=2]', manual='"x", "y"', body=MARK):
    return f"""!part = tensor<{size}xi32>
sdy.mesh @mesh = <{mesh}>
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {{
  %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{{axes}}}]>] out_shardings=[<@mesh, [{{{axes}}}]>]
    manual_axes={{{manual}}} (%part: !part) {{ {body}
    sdy.return %own : !part }} : (tensor<8xi32>) -> tensor<8xi32>
  return %r : tensor<8xi32> }}"""


def gspmd(sharding, size, body=MARK):
    sharded, manual = f'{{mhlo.sharding = "{sharding}"}}', '{mhlo.sharding = "{manual}"}'
    return f"""!part = tensor<{size}xi32>
module attributes {{mhlo.num_partitions = 4 : i32}} {{
func.func @main(%x: tensor<8xi32>) -> tensor<8xi32> {{
  %split = stablehlo.custom_call @Sharding(%x) {sharded} : (tensor<8xi32>) -> tensor<8xi32>
  %part = stablehlo.custom_call @SPMDFullToShardShape(%split) {manual} : (tensor<8xi32>) -> !part
  {body}
  %r = stablehlo.custom_call @SPMDShardToFullShape(%own) {sharded} : (!part) -> tensor<8xi32>
  return %r : tensor<8xi32> }} }}"""


def annotated(argument='[{"x"}]', op="<@mesh, [{?}]>"):
    return f"""sdy.mesh @mesh = <["x"=2]>
func.func @main(%x: tensor<8xi32> {{sdy.sharding = #sdy.sharding<@mesh, {argument}>}}) {{
  %y = stablehlo.abs %x {{sdy.sharding = #sdy.sharding_per_value<[{op}]>}} : tensor<8xi32>
  return }}"""


@pytest.mark.parametrize("text", [annotated(), annotated(op="<@mesh, [{}], of_a_later_release=1>")])
def test_a_sharding_that_fits_or_is_unknown_is_no_news(text):
    assert qreduce.verify(text) == []


@pytest.mark.parametrize(
    ("text", "holders"),
    [
        (shardy('"x", "y"', 2), [0, 1, 2, 3]),
        (shardy('"y", "x"', 2), [0, 2, 1, 3]),
        (shardy('"x"', 4), [0, 2]),
        (shardy('"x":(1)2', 4, '["x"=4]', '"x"'), [0, 2]),
        (shardy('"x":(2)2', 4, '["x"=4]', '"x"'), [0, 1]),
        (shardy('"x"', 2, '["x"=4], device_ids=[3, 1, 0, 2]', '"x"'), [3, 1, 0, 2]),
        (gspmd("{devices=[4]<=[4]}", 2), [0, 1, 2, 3]),
        (gspmd("{devices=[4]<=[2,2]T(1,0)}", 2), [0, 2, 1, 3]),
        (gspmd("{devices=[4]3,1,0,2}", 2), [3, 1, 0, 2]),
        (gspmd("{devices=[2,2]<=[4] last_tile_dim_replicate}", 4), [0, 2]),
    ],
    ids=lambda value: "" if isinstance(value, str) else str(value),
)
def test_each_device_has_its_part(text, holders):
    assert qreduce.verify(text) == []
    (result,) = qreduce.run(text, X)
    assert (result == X + 100 * np.repeat(holders, 8 // len(holders))).all()


@pytest.mark.parametrize(
    "groups",
    [
        "dense<[[0, 2], [1, 3]]> : tensor<2x2xi64>",
        '#stablehlo.replica_group_mesh_axes<mesh = @mesh, axes = [#stablehlo.axis_ref<name = "x">]>',
    ],
)
def test_a_sum_along_an_axis_of_the_mesh(groups):
    body = f"""%own = "stablehlo.all_reduce"(%part) ({region("add", "i32")}) {{replica_groups = {groups},
      channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids}} : (!part) -> !part"""
    assert qreduce.run(shardy('"x", "y"', 2, body=body), X)[0].tolist() == [4, 6, 8, 10] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (shardy('"z"', 4), 'no axis "z"'),
        (shardy('"x", "x"', 2), "used twice"),
        (shardy('"x":(1)3', 4), "no factor"),
        (shardy('"x"', 2), "but the body has"),
        (shardy('"y", "x"', 4, manual='"x"'), "before the free ones"),
        (shardy('"x"', 4, body='%own = sdy.sharding_constraint %part <@mesh, [{"x"}]> : !part'), "already made manual"),
        (shardy('"x"', 4, body="%own = stablehlo.slice %x [0:4] : (tensor<8xi32>) -> !part"), "defined outside"),
        (annotated(argument='[{"z"}]'), 'argument 0, the mesh has no axis "z"'),
        (annotated(argument="[{}, {}]"), "must list each axis"),
        (annotated(op="<@other, [{}]>"), "not a mesh"),
        (annotated(op="<@mesh, [{}]>, <@mesh, [{}]>"), "has 2 for 1"),
        (gspmd("{devices=[4]<=[4]}", 4), "has shape [2]"),
        (gspmd("{devices=[2,2]<=[4]}", 4), "splits 2 axes"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_faults(text, words):
    assert errors(text)
    assert all(words in found.message for found in qreduce.verify(text))


@pytest.mark.parametrize("text", [shardy('"x", "y"', 2), gspmd("{devices=[4]<=[4]}", 2)], ids=["shardy", "gspmd"])
def test_the_questions_take_whole_tensors_too(text):
    (result,) = qreduce.run(text, X)
    assert qreduce.judge(text, X, claim=[result]).verdict == "legal"
    assert qreduce.judge(text, X, claim=[X]).verdict != "legal"
    other = text.replace("dense<100>", "dense<101>")
    assert qreduce.diff(text, other).witness is not None
    assert qreduce.diff(text, other, exact=True).verdict == "differs"


@pytest.mark.parametrize("body", [MARK, "%own = stablehlo.negate %part : !part"], ids=["marked", "negated"])
def test_another_split_is_another_program(body):
    text = gspmd("{devices=[4]<=[4]}", 2, body)
    other = text.replace("<=[4]", "3,1,0,2", 1)
    assert qreduce.diff(text, text.replace("<=[4]", "0,1,2,3", 1), exact=True).verdict == "proved"
    assert qreduce.diff(text, other, exact=True).verdict == "differs"


def test_a_sharding_over_other_devices_than_the_grids_is_refused():
    with pytest.raises(qreduce.Unsupported, match="over 2 devices"):
        qreduce.run(gspmd("{devices=[2]<=[2]}", 4), X)
