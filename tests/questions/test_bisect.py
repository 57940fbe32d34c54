"""bisect, on backends that are qreduce's interpreter with one planted fault."""

import json
import re
import shlex
import sys

import numpy as np
import pytest
from support import ROOT, command

import qreduce

V, S = "tensor<8x16xf32>", "tensor<i32>"
MODEL = f"""func.func @main(%x: {V}, %w: tensor<16x16xf32>, %n: {S}) -> tensor<8xf32> {{
  %zero = stablehlo.constant dense<0> : {S}
  %one = stablehlo.constant dense<1> : {S}
  %h = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : ({V}, tensor<16x16xf32>) -> {V}
  %r:2 = stablehlo.while(%i = %zero, %s = %h) : {S}, {V} cond {{
    %go = stablehlo.compare LT, %i, %n : ({S}, {S}) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %next = stablehlo.add %i, %one : {S}
    %t = func.call @layer(%s, %x) : ({V}, {V}) -> {V}
    stablehlo.return %next, %t : {S}, {V}
  }}
  %b = "stablehlo.case"(%one) ({{
    %never = stablehlo.ceil %r#1 : {V}
    stablehlo.return %never : {V}
  }}, {{
    %taken = stablehlo.negate %r#1 : {V}
    stablehlo.return %taken : {V}
  }}) : ({S}) -> {V}
  %pair = stablehlo.tuple %b, %n : tuple<{V}, {S}>
  %first = stablehlo.get_tuple_element %pair[0] : (tuple<{V}, {S}>) -> {V}
  %init = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%first init: %init) applies stablehlo.add across dimensions = [1]
    : ({V}, tensor<f32>) -> tensor<8xf32>
  return %sum : tensor<8xf32>
}}
func.func private @layer(%a: {V}, %x: {V}) -> {V} {{
  %p = stablehlo.multiply %a, %x : {V}
  %q = stablehlo.subtract %p, %a : {V}
  %m = stablehlo.abs %q : {V} loc("net.py":12:4)
  %y = stablehlo.sqrt %m : {V}
  return %y : {V}
}}
"""
RANDOM = np.random.default_rng(0)
ARGUMENTS = [RANDOM.standard_normal((8, 16), np.float32), RANDOM.standard_normal((16, 16), np.float32), np.int32(5)]
DEFINITION = r'(%\d+) = "stablehlo\.{}"\(([^)]*)\)'


def line_of(word):
    return next(i + 1 for i, line in enumerate(MODEL.splitlines()) if word in line)


def rewriting(change):
    return lambda text, arguments: qreduce.run(change(text), *arguments)


def swapping(old, new):
    return rewriting(lambda text: text.replace(f'"stablehlo.{old}"', f'"stablehlo.{new}"'))


def failing_on(*words, error=RuntimeError):
    def backend(text, arguments):
        if all(word in text for word in words):
            raise error("no lanes")
        return qreduce.run(text, *arguments)

    return backend


def after_subtract(text, *, if_hidden):
    """`abs` of a difference is wrong. If the fault is hidden, it goes once anything else uses the difference."""
    for function in text.split("func.func"):
        for name, _ in re.findall(DEFINITION.format("subtract"), function):
            if not if_hidden or len(re.findall(rf"{name}\b", function)) == 2:
                wrong = function.replace(f'"stablehlo.abs"({name})', f'"stablehlo.cosine"({name})')
                wrong = re.sub(
                    r'"stablehlo.cosine"\((%\d+)\) : \((.*?)\)', r'"stablehlo.multiply"(\1, \1) : (\2, \2)', wrong
                )
                text, function = text.replace(function, wrong), wrong
    return text


def assert_reproduces(report, backend):
    claim = backend(report.reproducer, report.arguments)
    assert qreduce.judge(report.reproducer, *report.arguments, claim=claim).verdict == "illegal"


def test_a_correct_backend_gets_no_blame_in_two_runs():
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend="qreduce")
    assert (report.op, report.line, report.reproducer, report.runs, report.open) == (None, None, None, 2, 0)
    assert {op.name for op in report.ops} <= {name.partition("[0]")[0] if "pair" in name else name for name in trace()}
    assert report.bounded == 4 + 6 + 5 * 5 + 4


def test_another_order_of_summation_gets_no_blame():
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=lambda text, given: qreduce.run(text, *given, schedule="tree"))
    assert report.op is None and 0 < report.ops[-1].error < 1


def test_a_wrong_op_is_found_inside_a_call_in_a_loop():
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=(backend := swapping("abs", "negate")))
    assert (report.op, report.outcome, report.line) == ("stablehlo.abs", "illegal", line_of("abs"))
    assert (report.name, report.origin) == ("%r/body[0]/%t/@layer/%m", "net.py:12:4")
    assert report.reason.startswith(f"{report.name}{list(report.index)} is -")
    assert [argument.tolist() for argument in report.arguments] == [[[1.0]]]
    assert_reproduces(report, backend)


@pytest.mark.parametrize(
    ("old", "new", "op"),
    [
        ("negate", "abs", "negate"),
        ("add", "subtract", "reduce"),
        ("sqrt", "abs", "sqrt"),
    ],
)
def test_the_reproducer_is_small_and_still_fails(old, new, op):
    backend = rewriting(lambda text: re.sub(rf'"stablehlo.{old}"(.*f32>)$', rf'"stablehlo.{new}"\1', text, flags=re.M))
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert report.op == f"stablehlo.{op}" and sum(argument.size for argument in report.arguments) <= 2
    assert_reproduces(report, backend)


def test_a_fault_of_one_element_far_along_an_axis_keeps_the_size_that_it_needs():
    def backend(text, arguments):
        results = qreduce.run(text, *arguments)
        results[0][..., 32:] = 0
        return results

    text = "func.func @main(%x: tensor<9x40xi32>) -> tensor<9x40xi32> { %y = stablehlo.not %x : tensor<9x40xi32>\n"
    report = qreduce.bisect(text + "return %y : tensor<9x40xi32> }", np.full((9, 40), 7, np.int32), backend=backend)
    assert report.arguments[0].shape == (1, 33)


def test_windows_shrink_together_with_the_axis_that_they_slide_over():
    x, source, f = "tensor<16x8xf32>", "tensor<8x4xf32>", "tensor<f32>"
    text = f"""func.func @main(%x: {x}, %s: {source}, %z: {f}) -> {x} {{
      %r = "stablehlo.select_and_scatter"(%x, %s, %z) ({{ ^bb0(%a: {f}, %b: {f}):
        %c = stablehlo.compare GE, %a, %b : ({f}, {f}) -> tensor<i1>
        stablehlo.return %c : tensor<i1> }}, {{ ^bb0(%a: {f}, %b: {f}): stablehlo.return %b : {f} }})
        {{window_dimensions = array<i64: 2, 2>, window_strides = array<i64: 2, 2>}} : ({x}, {source}, {f}) -> {x}
      return %r : {x} }}"""
    backend = rewriting(lambda text: text.replace("direction GE", "direction GT"))
    report = qreduce.bisect(text, np.ones((16, 8)), np.ones((8, 4)), 0, backend=backend)
    assert [argument.shape for argument in report.arguments] == [(2, 2), (1, 1), ()]
    assert_reproduces(report, backend)


@pytest.mark.parametrize("if_hidden", [True, False])
def test_a_fault_of_two_ops_together_is_found(if_hidden):
    backend = rewriting(lambda text: after_subtract(text, if_hidden=if_hidden))
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert report.op == "stablehlo.abs" and f"stablehlo.subtract at line {line_of('subtract')}" in report.reason
    assert report.reproducer.count("stablehlo.") == 2
    assert_reproduces(report, backend)


def test_a_loop_that_takes_a_turn_too_many_is_blamed():
    backend = rewriting(lambda text: re.sub(r"direction LT(?=.*\n.*stablehlo.return)", "direction LE", text))
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert (report.op, report.line) == ("stablehlo.while", line_of("while"))
    assert_reproduces(report, backend)


@pytest.mark.parametrize("op", ["dot_general", "sqrt", "ceil", "while", "reduce"])
@pytest.mark.parametrize(("error", "outcome"), [(RuntimeError, "crash"), (NotImplementedError, "refusal")])
def test_a_crash_or_a_refusal_is_bisected_even_to_a_branch_not_taken(op, error, outcome):
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=failing_on(f"stablehlo.{op}", error=error))
    assert (report.op, report.outcome, report.line) == (f"stablehlo.{op}", outcome, line_of(f"stablehlo.{op}"))
    assert "no lanes" in report.reason and report.op in report.reproducer and report.runs < 25
    qreduce.run(report.reproducer, *report.arguments)


def test_an_op_that_is_wrong_or_crashes_only_inside_a_loop_is_blamed():
    wrong = rewriting(lambda text: text.replace(".sqrt", ".abs") if "while" in text else text)
    for backend in (failing_on("while", "sqrt"), wrong):
        report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
        assert report.op == "stablehlo.sqrt" and report.reason.endswith("only inside a loop")
    assert_reproduces(report, wrong)


def test_a_crash_that_needs_two_ops_names_both():
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=failing_on("dot_general", "sqrt"))
    assert report.op == "stablehlo.sqrt" and f"dot_general at line {line_of('dot_general')}" in report.reason


def test_a_hang_is_named_and_costs_few_timeouts():
    def backend(text, arguments):
        hangs.append("dot_general" in text)
        return failing_on("dot_general", error=TimeoutError)(text, arguments)

    hangs = []
    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert report.op == "stablehlo.dot_general" and "hangs on this op" in report.reason and sum(hangs) <= 9


def test_a_fault_that_an_attribute_of_the_model_causes_is_blamed():
    text = MODEL.replace(f"@main(%x: {V}", f"@main(%x: {V} {{jax.buffer_donor = true}}")

    def backend(text, arguments):
        return [result - 1000 if "donor" in text else result for result in qreduce.run(text, *arguments)]

    report = qreduce.bisect(text, *ARGUMENTS[:2], 0, backend=backend)
    assert report.op == "stablehlo.reduce" and report.reason.endswith("only in the whole model")
    assert_reproduces(report, backend)


def test_a_wrong_value_that_no_smaller_run_repeats_is_mentioned():
    def backend(text, arguments):
        results = qreduce.run(text, *arguments)
        return [result + 9 if i == 2 and len(results) > 30 else result for i, result in enumerate(results)]

    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert report.op is None and f"the first being stablehlo.dot_general at line {line_of('dot_')}" in report.reason


def test_a_difference_that_no_bound_excludes_is_narrowed_down():
    text = MODEL.replace(f"stablehlo.negate %r#1 : {V}", f"stablehlo.custom_call @mine(%r#1) : ({V}) -> {V}")
    call = r'custom_call("\(%\d+\)) \{.*\}'
    backend = rewriting(lambda text: re.sub(call, r"negate\1" if "stablehlo.case" in text else r"abs\1", text))
    report = qreduce.bisect(text, *ARGUMENTS, backend=backend)
    assert report.op is None and f"has 1 op, from line {line_of('negate')} to" in report.reason


def test_a_backend_that_runs_nothing_is_an_error_not_a_blame():
    with pytest.raises(qreduce.Error, match=r"even a program with no op: .*no lanes"):
        qreduce.bisect(MODEL, *ARGUMENTS, backend=failing_on("main"))


def test_a_value_that_the_backend_cannot_return_is_left_open():
    def backend(text, arguments):
        results = swapping("negate", "abs")(text, arguments)
        return [result.astype(np.int8) if result.dtype == bool else result for result in results]

    report = qreduce.bisect(MODEL, *ARGUMENTS, backend=backend)
    assert (report.op, report.open) == ("stablehlo.negate", 6)


def test_an_op_that_only_the_backend_knows_is_left_open():
    text = MODEL.replace(f"stablehlo.negate %r#1 : {V}", f"stablehlo.custom_call @mine(%r#1) : ({V}) -> {V}")
    backend = rewriting(lambda text: re.sub(r'custom_call("\(%\d+\)) \{.*\}', r"floor\1", text))
    report = qreduce.bisect(text, *ARGUMENTS, backend=backend)
    assert (report.op, report.open) == (None, 1) and "1 left open (1 custom_call)" in str(report)


def test_each_run_keeps_within_the_memory_limit():
    sizes, limit = [], 16_000

    def backend(text, arguments):
        results = swapping("negate", "abs")(text, arguments)
        sizes.append(sum(array.nbytes for array in [*arguments, *results]))
        return results

    report = qreduce.bisect(MODEL, *ARGUMENTS[:2], 20, backend=backend, limits=qreduce.Limits(memory=limit))
    assert report.op == "stablehlo.negate" and max(sizes) <= limit / 4 and sum(sizes) > 2 * limit


def test_a_function_that_calls_main_can_be_bisected():
    text = MODEL.replace("@main", "@top").replace("@layer", "@main")
    assert qreduce.bisect(text, *ARGUMENTS, function="top", backend=swapping("abs", "negate")).op == "stablehlo.abs"


def test_a_quantized_model_is_offered_lower():
    text, backend = (ROOT / "examples/saturating_sum.mlir").read_text(), failing_on("!quant", error=NotImplementedError)
    x = [100, 100, -100, -100]
    assert "--lower" in qreduce.bisect(text, x, backend=backend).reason
    assert qreduce.bisect(text, x, backend=backend, lower=True).op is None


def trace():
    return qreduce.trace(MODEL, *ARGUMENTS)


def spoilt(name, keep=lambda name: True):
    values = {key: value for key, value in trace().items() if keep(key)}
    values[name][3, 4] += 0.5
    return values


@pytest.mark.parametrize("keep", [lambda name: True, lambda name: "/" not in name, lambda name: name.endswith("%y")])
def test_a_right_dump_gets_no_blame(keep):
    report = qreduce.bisect(MODEL, *ARGUMENTS, values={key: value for key, value in trace().items() if keep(key)})
    assert (report.op, report.runs) == (None, 0) and report.bounded >= 8


@pytest.mark.parametrize(
    ("name", "op"),
    [("%r/body[3]/%t/@layer/%q", "subtract"), ("%b/branches[1]/%taken", "negate"), ("%r#1", "while")],
)
def test_a_wrong_value_of_a_dump_is_named(name, op):
    report = qreduce.bisect(MODEL, *ARGUMENTS, values=spoilt(name))
    assert (report.op, report.index) == (f"stablehlo.{op}", (3, 4)) and report.reason.startswith(f"{name}[3, 4] is")


def test_a_dump_may_hold_flat_buffers_under_names_with_no_percent_sign():
    values = {name.replace("%", ""): value.ravel() for name, value in spoilt("%r/body[3]/%t/@layer/%q").items()}
    report = qreduce.bisect(MODEL, *ARGUMENTS, values=values)
    assert (report.name, report.index) == ("%r/body[3]/%t/@layer/%q", (3, 4))


@pytest.mark.parametrize(("bits", "op"), [(0x3F80, None), (0xBF80, "stablehlo.abs")])
def test_a_dump_may_hold_bf16_as_its_bits(bits, op):
    text = "func.func @main(%x: tensor<bf16>) -> tensor<bf16> { %y = stablehlo.abs %x : tensor<bf16>\n"
    assert qreduce.bisect(text + "return %y : tensor<bf16> }", -1, values={"%y": np.uint16([bits])}).op == op


def test_a_dump_with_gaps_names_the_ops_that_it_lacks():
    values = spoilt("%r/body[2]/%t/@layer/%y", lambda name: name.endswith(("%y", "%h")))
    report = qreduce.bisect(MODEL, *ARGUMENTS, values=values)
    assert report.op == "stablehlo.sqrt" and "may also lie in stablehlo.multiply" in report.reason
    assert qreduce.judge(report.reproducer, *report.arguments, claim=report.results).verdict == "illegal"


def test_a_dump_of_a_device_that_fuses_gets_no_blame():
    values, layer = trace(), "%r/body[4]/%t/@layer/"
    a = values[layer + "%a"].astype(np.float64)
    fused = (a * values["%x"] - a).astype(np.float32)
    assert (fused != values[layer + "%q"]).any()
    values = {name: values[name] for name in list(values)[: list(values).index(layer + "%q")]} | {layer + "%q": fused}
    assert qreduce.bisect(MODEL, *ARGUMENTS, values=values).op is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a backend or"),
        ({"values": {"fc": np.zeros(3)}}, "no value is named as in a trace, such as %zero; the names are: fc"),
        ({"values": {"%h": np.zeros(3, np.float32)}}, "%h of the values"),
        ({"values": {"%n": 4}}, "another input: %n is 4"),
        ({"values": {}, "lower": True}, "lowered"),
        ({"backend": "tpu"}, "not a backend"),
        ({"backend": lambda text, arguments: None}, "must return a list"),
    ],
)
def test_unfit_options_are_refused(options, message):
    with pytest.raises(qreduce.InputError, match=message):
        qreduce.bisect(MODEL, *ARGUMENTS, **options)


@pytest.fixture
def call(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "<b>.mlir").write_text(MODEL)
    np.savez("in.npz", *ARGUMENTS)
    np.savez("dump.npz", **spoilt("%b/branches[1]/%taken"))
    return "bisect", "<b>.mlir", "-i", "in.npz"


def test_the_command_writes_a_reproducer_that_judge_reads(call):
    done = command(*call, "--values", "dump.npz", "-o", "bug")
    assert (done.status, done.out.splitlines()[0]) == (1, f"<b>.mlir:{line_of('negate')}: illegal: stablehlo.negate")
    judged = command("judge", "bug/reproducer.mlir", "-i", "bug/reproducer.npz", "--claim", "bug/reproducer.npz")
    assert judged.out.startswith("illegal: result0[3, 4]")


def test_the_command_reports_as_json_and_as_a_page(call):
    report = json.loads(command(*call, "--values", "dump.npz", "--format", "json").out)
    assert (report["op"], report["index"], report["ops"][-1]["status"]) == ("stablehlo.negate", [3, 4], "illegal")
    page = command(*call, "--values", "dump.npz", "--format", "html").out
    assert (page.count("<circle"), page.count("<circle class=illegal")) == (len(report["ops"]), 1)
    assert "<b>" not in page and "http" not in page.replace("http-equiv", "")


def test_a_command_is_a_backend(call):
    backend = "command:" + shlex.join([sys.executable, str(ROOT / "examples/backend/backend.py")])
    done = command(*call, "--backend", backend)
    assert (done.status, done.out.splitlines()[0]) == (0, "no op is to blame")


@pytest.mark.parametrize(("backend", "needs"), [("xla", "jax"), ("iree", "iree.compiler")])
def test_a_real_compiler_gets_no_blame(backend, needs):
    pytest.importorskip(needs)
    text = MODEL.replace("%first init", "%b init")
    report = qreduce.bisect(re.sub(r".*tuple.*\n", "", text), *ARGUMENTS, backend=backend)
    assert (report.op, report.open) == (None, 0), str(report)
