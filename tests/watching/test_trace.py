import io
import sys
import time

import numpy as np
import pytest
from support import command, fold

import qreduce
from qreduce.cli.main import main
from qreduce.interpreter.executable import Executable

LOOP = """func.func @main(%n: tensor<i32>) -> tensor<i32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:2 = stablehlo.while(%i = %one, %sum = %one) : tensor<i32>, tensor<i32>
    cond { %go = stablehlo.compare LE, %i, %n : (tensor<i32>, tensor<i32>) -> tensor<i1>
           stablehlo.return %go : tensor<i1> }
    do { %next = func.call @add(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
         %more = func.call @add(%sum, %sum) : (tensor<i32>, tensor<i32>) -> tensor<i32>
         stablehlo.return %next, %more : tensor<i32>, tensor<i32> }
  return %r#1 : tensor<i32>
}
func.func private @add(%a: tensor<i32>, %b: tensor<i32>) -> tensor<i32> {
  %0 = stablehlo.add %a, %b : tensor<i32>
  return %0 : tensor<i32>
}"""


def listed(trace):
    return {name: value.tolist() for name, value in trace.items()}


def test_names_tell_turns_and_calls_apart():
    trace = listed(qreduce.trace(LOOP, 2))
    assert {name: value for name, value in trace.items() if "/" not in name} == {
        "%n": 2,
        "%one": 1,
        "%r#0": 3,
        "%r#1": 4,
    }
    assert [trace[f"%r/cond[{turn}]/%go"] for turn in range(3)] == [True, True, False]
    assert (trace["%r/body[1]/%next/@add/%0"], trace["%r/body[1]/%more/@add/%0"]) == (3, 4)
    assert (trace["%r/body[0]/%sum"], trace["%r/body[0]/%more/@add/%a"]) == (1, 1)
    assert len(trace) == 4 + 3 * 3 + 2 * 10


def test_branches_tuples_and_ops_without_names():
    text = """func.func @main(%i: tensor<i32>, %p: tensor<i1>) {
  %c = "stablehlo.case"(%i) ({ stablehlo.return %i : tensor<i32> }, {
    %f = "stablehlo.if"(%p) ({ stablehlo.return %i : tensor<i32> }, {
      %n = stablehlo.negate %i : tensor<i32>
      stablehlo.return %n : tensor<i32> }) : (tensor<i1>) -> tensor<i32>
    stablehlo.return %f : tensor<i32> }) : (tensor<i32>) -> tensor<i32>
  %t = stablehlo.tuple %c, %p : tuple<tensor<i32>, tensor<i1>>
  func.call @"../odd name"(%c) : (tensor<i32>) -> ()
  "stablehlo.abs"(%c) : (tensor<i32>) -> tensor<i32>
  return }
func.func private @"../odd name"(%x: tensor<i32>) { return }"""
    assert listed(qreduce.trace(text, 7, False)) == {
        "%i": 7,
        "%p": False,
        "%c/branches[1]/%f/false_branch/%n": -7,
        "%c/branches[1]/%f": -7,
        "%c": -7,
        "%t[0]": -7,
        "%t[1]": False,
        "8:3/@.._odd_name/%x": -7,
        "9:3#0": 7,
    }


def test_each_process_has_its_own_names():
    gather = """"stablehlo.all_gather"(%y) {all_gather_dim = 0, replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>%s}
      : (tensor<1xi8>) -> tensor<2xi8>"""
    replicated = f"func.func @main(%y: tensor<1xi8>) {{ %all = {gather.replace('%s', '')}\n return }}"
    expected = {"process[0]/%y": [1], "process[1]/%y": [2], "process[0]/%all": [1, 2], "process[1]/%all": [1, 2]}
    assert listed(qreduce.trace(replicated, [[1], [2]], replicas=2)) == expected
    channel = ", channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, use_global_device_ids"
    sharded = f"""sdy.mesh @mesh = <["x"=2]>
    func.func @main(%x: tensor<2xi8>) {{
      %r = sdy.manual_computation(%x) in_shardings=[<@mesh, [{{"x"}}]>] out_shardings=[<@mesh, [{{}}]>]
        manual_axes={{"x"}} (%y: tensor<1xi8>) {{ %all = {gather.replace("%s", channel)}
        sdy.return %all : tensor<2xi8> }} : (tensor<2xi8>) -> tensor<2xi8>
      return }}"""
    inside = {f"%r/{name}": value for name, value in expected.items()}
    assert listed(qreduce.trace(sharded, [1, 2])) == {"%x": [1, 2], **inside, "%r": [1, 2]}


def test_the_programs_of_one_file_have_their_own_names():
    trace = listed(qreduce.trace(fold(2, "i8") + "// -----\n" + fold(2, "i8", op="maximum"), [1, 2]))
    assert (trace["program[0]/%r"], trace["program[1]/%r"]) == (3, 2)


def test_the_trace_shares_no_memory_with_an_argument():
    x = np.array([1, 2], np.int8)
    assert not np.shares_memory(qreduce.trace(fold(2, "i8"), x)["%x"], x)


def test_the_file_holds_what_the_api_gives(tmp_path):
    (path := tmp_path / "loop.mlir").write_text(LOOP)
    assert command("run", path, "-i", "2", "--trace", tmp_path / "t.npz").status == 0
    with np.load(tmp_path / "t.npz") as saved:
        assert list(listed(saved).items()) == list(listed(qreduce.trace(LOOP, 2)).items())


def test_a_false_check_leaves_the_trace_up_to_it(tmp_path):
    text = fold(2, "i8").replace("  return", "  check.expect_eq_const %r, dense<0> : tensor<i8>\n  return")
    with pytest.raises(qreduce.CheckFailed) as failure:
        qreduce.trace(text, [1, 2])
    assert failure.value.trace["%r"] == 3
    (path := tmp_path / "sum.mlir").write_text(text)
    assert command("run", path, "-i", "[1, 2]", "--trace", tmp_path / "t.npz").status == 1
    assert command("run", path, "-i", "[1]", "--trace", tmp_path / "t.npz").status == 2  # no run, so it stays
    with np.load(tmp_path / "t.npz") as saved:
        assert saved["%r"] == 3


def test_a_trace_counts_toward_the_memory_limit():
    with pytest.raises(qreduce.LimitExceeded, match=r"the trace needs .* --max-memory"):
        qreduce.trace(LOOP, 1000, limits=qreduce.Limits(memory=100_000))


def test_the_trace_cannot_replace_the_output(tmp_path):
    finished = command("run", "-", "--trace", tmp_path / "x.npz", "--output", tmp_path / "x.npz")
    assert (finished.status, "both name" in finished.err) == (2, True)


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_long_run_shows_progress_on_a_terminal(tmp_path, monkeypatch):
    terminal, run = Terminal(), Executable.run

    def slow_run(*arguments):
        results, deadline = run(*arguments), time.monotonic() + 30
        while "2/2" not in terminal.getvalue() and time.monotonic() < deadline:
            time.sleep(0.05)
        return results

    monkeypatch.setattr(Executable, "run", slow_run)
    monkeypatch.setattr(sys, "stderr", terminal)
    (path := tmp_path / "loop.mlir").write_text(LOOP)
    assert main(["run", str(path), "-i", "2"]) == 0
    assert "2/2" in terminal.getvalue()
    assert "13 with those in calls and loops" in terminal.getvalue()
