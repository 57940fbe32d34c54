import numpy as np
import pytest
from support import errors, region

import qreduce

pytestmark = pytest.mark.parametrize("engine", ["fast", "definition"])

CHANNEL = ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>"
POWERS = [[1], [10], [100], [1000]]  # the processes (0, 0), (0, 1), (1, 0) and (1, 1)


def all_reduce(groups, more="", op="add", name="main", size=1):
    type, shape = f"tensor<{size}xi32>", "x".join(map(str, np.shape(groups)))
    return f"""func.func @{name}(%x: {type}) -> {type} {{
      %y = "stablehlo.all_reduce"(%x) ({region(op, "i32")})
        {{replica_groups = dense<{groups}> : tensor<{shape}xi64>{more}}} : ({type}) -> {type}
      return %y : {type} }}"""


def in_parallel(first, second, size=1):
    types = f"tensor<1xi32>, tensor<{size}xi32>"
    return f"""{first}\n{second}
    func.func @main(%x: tensor<1xi32>, %y: tensor<{size}xi32>) -> ({types}) {{
      %r:2 = "interpreter.run_parallel"(%x, %y) {{programs = [[@first], [@second]]}} : ({types}) -> ({types})
      return %r#0, %r#1 : {types} }}"""


@pytest.mark.parametrize(
    ("groups", "more", "expected"),
    [
        ([[0, 1]], "", [101, 1010, 101, 1010]),
        ([[0], [1]], CHANNEL, [11, 11, 1100, 1100]),
        ([[0, 3], [2, 1]], CHANNEL + ", use_global_device_ids", [1001, 110, 110, 1001]),
        ([[0, 1, 3], [2, -1, -1]], CHANNEL + ", use_global_device_ids", [1011, 1011, 100, 1011]),
    ],
)
def test_each_way_to_group(engine, groups, more, expected):
    (result,) = qreduce.run(all_reduce(groups, more), POWERS, replicas=2, partitions=2, engine=engine)
    assert result[:, 0].tolist() == expected


def test_the_fold_follows_the_groups_list(engine):
    (result,) = qreduce.run(all_reduce([[2, 0, 1]], op="subtract"), POWERS[:3], replicas=3, engine=engine)
    assert result.tolist() == [[89]] * 3


def test_the_module_can_declare_the_grid(engine):
    text = f"module attributes {{mhlo.num_replicas = 2 : i32}} {{ {all_reduce([[0, 1]])} }}"
    assert qreduce.run(text, POWERS[:2], engine=engine)[0].tolist() == [[11], [11]]
    assert errors(text, replicas=3) == ["all_reduce_c2"]


def test_an_undeclared_grid_is_checked_when_the_program_runs(engine):
    assert errors(all_reduce([[0, 1]])) == []
    with pytest.raises(qreduce.InvalidProgram, match=r"(?s)all_reduce_c2.*--replicas"):
        qreduce.run(all_reduce([[0, 1]]), [1], engine=engine)


def test_a_missing_process_axis_is_named(engine):
    with pytest.raises(qreduce.InputError, match="leading axis"):
        qreduce.run(all_reduce([[0, 1]]), [1], replicas=2, engine=engine)


def test_a_deadlock_says_who_waits_for_whom(engine):
    idle = "func.func @second(%x: tensor<1xi32>) -> tensor<1xi32> { return %x : tensor<1xi32> }"
    with pytest.raises(qreduce.Deadlock, match=r"\(0, 0\) waits at all_reduce for process \(1, 0\), already finished"):
        qreduce.run(in_parallel(all_reduce([[0, 1]], name="first"), idle), [1], [2], engine=engine)


def test_different_channels_never_meet(engine):
    text = in_parallel(all_reduce([[0, 1]], name="first"), all_reduce([[0, 1]], CHANNEL, name="second"))
    with pytest.raises(qreduce.Deadlock, match="another collective"):
        qreduce.run(text, [1], [2], engine=engine)


def test_members_with_different_shapes_are_refused_not_broadcast(engine):
    text = in_parallel(all_reduce([[0, 1]], name="first"), all_reduce([[0, 1]], name="second", size=2), size=2)
    with pytest.raises(qreduce.Deadlock, match="tensor<2xi32>"):
        qreduce.run(text, [1], [2, 3], engine=engine)


def test_each_process_reduces_with_its_own_region(engine):
    text = in_parallel(all_reduce([[0, 1]], name="first"), all_reduce([[0, 1]], op="multiply", name="second"))
    assert [result.item() for result in qreduce.run(text, [3], [5], engine=engine)] == [8, 15]
