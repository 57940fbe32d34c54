"""Tokens, send and recv, and collectives with a root."""

import pytest
from one_op import evaluate, program

import qreduce

TOKEN, PAIR = "!stablehlo.token", "tensor<2xi8>"


def exchange(pairs, handle=0, received=PAIR):
    """Each process sends its argument and then twice that, before it receives both."""
    attributes = f"""{{source_target_pairs = dense<{pairs}> : tensor<{len(pairs)}x2xi64>,
      channel_handle = #stablehlo.channel_handle<handle = {handle}, type = 1>}}"""
    return f"""func.func @main(%start: {TOKEN}, %x: {PAIR}) -> ({received}, {TOKEN}, {received}) {{
      %twice = stablehlo.add %x, %x : {PAIR}
      %t0 = "stablehlo.send"(%x, %start) {attributes} : ({PAIR}, {TOKEN}) -> {TOKEN}
      %t1 = "stablehlo.send"(%twice, %t0) {attributes} : ({PAIR}, {TOKEN}) -> {TOKEN}
      %a, %t2 = "stablehlo.recv"(%t1) {attributes} : ({TOKEN}) -> ({received}, {TOKEN})
      %b, %t3 = "stablehlo.recv"(%t2) {attributes} : ({TOKEN}) -> ({received}, {TOKEN})
      %end = stablehlo.after_all %t2, %t3 : {TOKEN}
      return %a, %end, %b : {received}, {TOKEN}, {received} }}"""


def firsts(results):
    return [result[:, 0].tolist() for result in results]


def test_a_ring_keeps_the_order_of_its_messages():
    results = qreduce.run(exchange([[0, 1], [1, 2], [2, 0]]), [[1, 1], [2, 2], [3, 3]], replicas=3)
    assert firsts(results) == [[3, 1, 2], [6, 2, 4]]


@pytest.mark.parametrize(("handle", "expected"), [(0, [0, 0, 1, 2]), (1, [0, 1, 0, 3])])
def test_a_channel_makes_the_pairs_partitions(handle, expected):
    results = qreduce.run(exchange([[0, 1]], handle), [[i, i] for i in (1, 2, 3, 4)], replicas=2, partitions=2)
    assert firsts(results)[0] == expected


def test_a_recv_that_cannot_complete_says_why():
    with pytest.raises(qreduce.Deadlock, match=r"takes \(tensor<2xi4>\), but \(tensor<2xi8>\) was sent"):
        qreduce.run(exchange([[0, 1]], received="tensor<2xi4>"), [[1, 1], [2, 2]], replicas=2)
    from_host = "{channel_handle = #stablehlo.channel_handle<handle = 1, type = 3>, is_host_transfer = true}"
    with pytest.raises(qreduce.Deadlock, match="no process sends to it"):
        evaluate(f'"stablehlo.recv"(%0) {from_host}', f"{TOKEN} -> i8 {TOKEN}")


@pytest.mark.parametrize(
    ("op", "signature", "reason"),
    [
        ('"stablehlo.infeed"(%0)', f"{TOKEN} -> i8 {TOKEN}", "no host"),
        ('"stablehlo.outfeed"(%0, %1)', f"i8 {TOKEN} -> {TOKEN}", "no host"),
        ("stablehlo.rng %0, %1, %2, distribution = UNIFORM", "i8 i8 0xi64 -> i8", "hidden state"),
    ],
)
def test_what_needs_a_backend_is_checked_but_not_run(op, signature, reason):
    assert qreduce.verify(program(op, signature)) == []
    with pytest.raises(qreduce.Unsupported, match=reason):
        evaluate(op, signature)


GROUPS = "replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>"
BROADCAST = f'"stablehlo.collective_broadcast"(%0, %1, %2) {{has_dynamic_root, {GROUPS}}}'
REDUCE = f""""stablehlo.collective_reduce"(%0, %1, %2) ({{ ^bb0(%a: tensor<i16>, %b: tensor<i16>):
  %c = stablehlo.add %a, %b : tensor<i16>
  stablehlo.return %c : tensor<i16> }}) {{has_dynamic_root, {GROUPS}}}"""


def with_roots(op, element, roots):
    text = program(op, f"i8 i8 2xi32 -> {element} {element}")
    return [result.tolist() for result in qreduce.run(text, [100, 101, 102], [4, 5, 6], roots, replicas=3)]


def test_a_root_is_a_position_in_its_group():
    assert with_roots(BROADCAST, "i8", [[0, 2]] * 3) == [[102] * 3, [5] * 3]
    assert with_roots(REDUCE, "i16", [[0, 2]] * 3) == [[0, 0, 303], [0, 15, 0]]


@pytest.mark.parametrize("roots", [[[0, 3]] * 3, [[-1, 0]] * 3, [[0, 0], [0, 0], [0, 1]]])
def test_the_members_must_name_one_root_among_them(roots):
    with pytest.raises(qreduce.InputError, match="same roots, from 0 to 2"):
        with_roots(BROADCAST, "i8", roots)


def on_a_mesh(axes):
    mesh = ", ".join(f'#stablehlo.mesh_axis<name = "{name}", size = 2>' for name in "xy")
    names = ", ".join(f'#stablehlo.axis_ref<name = "{name}">' for name in axes)
    groups = f"#stablehlo.replica_group_mesh_axes<mesh = #stablehlo.mesh<axes = [{mesh}]>, axes = [{names}]>"
    gathered, future = "tensor<?xi8>", "!stablehlo.future<tensor<?xi8>>"
    return f"""func.func @main(%x: tensor<1xi8>) -> {gathered} {{
      %future = "stablehlo.async_start"(%x) ({{ ^bb0(%own: tensor<1xi8>):
        %all = "stablehlo.all_gather"(%own) {{all_gather_dim = 0, replica_groups = {groups}}}
          : (tensor<1xi8>) -> {gathered}
        stablehlo.return %all : {gathered} }}) : (tensor<1xi8>) -> {future}
      %done = "stablehlo.async_done"(%future) : ({future}) -> {gathered}
      return %done : {gathered} }}"""


@pytest.mark.parametrize(("axes", "group"), [("x", [1, 3]), ("y", [0, 1]), ("yx", [0, 2, 1, 3])])
def test_an_asynchronous_collective_over_the_axes_of_a_mesh(axes, group):
    assert qreduce.run(on_a_mesh(axes), [[0], [1], [2], [3]], replicas=4)[0][1].tolist() == group


def test_groups_over_an_axis_that_the_mesh_lacks():
    (found,) = qreduce.verify(on_a_mesh("z"))
    assert found.label == "all_gather_i3" and '"z"' in found.message
