"""The generator, the shrinker and the grouping, on backends with planted faults."""

import json
import random
import shlex

import numpy as np
import pytest
from support import command

import qreduce
from qreduce.conformance.backends.protocol import Answer, Backend, Request
from qreduce.conformance.findings import read_reproducer
from qreduce.conformance.fuzzing import assess, campaign
from qreduce.conformance.generator.choices import Choices
from qreduce.conformance.generator.ops import GENERATORS, generate, samples_of
from qreduce.spec.registry import CORE_OPS


class Planted(Backend):
    name, version = "planted", ""

    def __init__(self, answer):
        self.answer = answer

    def ask(self, requests, tick=None):
        return [self.answer(request.text, request.arguments) for request in requests]


def done(text, arguments, **options):
    return Answer("done", results=tuple(qreduce.run(text, *arguments, **options)))


def test_every_core_op_has_a_generator():
    assert set(GENERATORS) == {*CORE_OPS, "dot_general", "convolution"}


@pytest.mark.parametrize("op", GENERATORS)
def test_any_decisions_give_a_valid_program_that_runs(op):
    lowered = random.Random(0)
    for _, sample in zip(range(40), samples_of([op], 0), strict=False):
        structure = {name: lowered.randint(0, number) for name, number in sample.choices.structure.items()}
        for each in sample, generate(op, Choices("", structure, sample.choices.elements)):
            assert qreduce.run(each.text, *each.arguments)
        again = generate(op, Choices("", sample.choices.structure, sample.choices.elements))
        assert again.text == sample.text
        assert [a.tobytes() for a in again.arguments] == [a.tobytes() for a in sample.arguments]


def test_the_programs_are_varied():
    samples = [sample for _, sample in zip(range(400), samples_of(list(GENERATORS), 0), strict=False)]
    assert len({sample.text for sample in samples}) > 380
    assert {feature for sample in samples for feature in sample.choices.features} >= {
        *("promotion", "quantized", "complex", "boolean", "unsigned indices", "an index out of bounds", "batching"),
        *("an init that is no identity", "permuted groups", "global ids", "negative padding", "per-axis scales"),
    }


def test_the_seed_picks_the_programs():
    first, same, other = (next(samples_of(["scatter"], seed)).text for seed in (1, 1, 2))
    assert first == same != other


def test_a_correct_backend_with_another_order_has_no_finding(tmp_path):
    backend = Planted(lambda text, arguments: done(text, arguments, schedule="random:1"))
    found = campaign([], backend, 0, 100, tmp_path / "findings")
    assert found.findings == [] and found.counts["legal"] > 60
    assert not (tmp_path / "findings").exists()


def clamps_indices(text, arguments):
    position = len(arguments) // 2
    return done(text, [*arguments[:position], np.maximum(arguments[position], 0), *arguments[position + 1 :]])


def test_a_wrong_value_is_found_shrunk_and_saved(tmp_path):
    found = campaign(["scatter"], Planted(clamps_indices), 0, 60, tmp_path)
    (finding,) = found.findings
    assert (finding.outcome, finding.features) == ("illegal", ("an index out of bounds",))
    assert finding.count == found.counts["illegal"] > 1
    assert [array.ravel().tolist() for array in finding.arguments] == [[0], [-1], [1]]

    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"], manifest["counts"]) == ("qreduce-findings", 1, found.counts)
    program, values = (tmp_path / manifest["findings"][0][key] for key in ("program", "values"))
    assert command("judge", program, "--input", values, "--claim", values).out.startswith("illegal")
    assert [array.tolist() for array in read_reproducer(str(program)).arguments] == [
        array.tolist() for array in finding.arguments
    ]
    assert command("fuzz", "--backend", "qreduce", "--replay", program).out.startswith(f"{program}: legal")


def aborts_on_quantized_and_ignores_promotion(text, arguments):
    if "quant" in text:
        return Answer("crash", f"null at {hex(len(text))}")
    first, *others = done(text, arguments).results
    if first.dtype != arguments[0].dtype:
        first = np.zeros(first.shape, arguments[0].dtype)
    return Answer("done", results=(first, *others))


def test_shrinking_takes_no_more_runs_than_it_is_given():
    runs = []
    backend = Planted(lambda text, arguments: runs.append(text) or Answer("crash", "no lanes"))
    assert len(campaign(["scatter"], backend, 0, 1, None, attempts=3).findings) == 1 and len(runs) == 1 + 3


def test_two_faults_of_one_op_are_two_findings():
    found = campaign(["reduce"], Planted(aborts_on_quantized_and_ignores_promotion), 0, 60, None)
    assert {(finding.outcome, finding.features): finding.count for finding in found.findings} == {
        ("crash", ("quantized",)): found.counts["crash"],
        ("illegal", ("promotion",)): found.counts["illegal"],
    }


def test_the_command_reports_a_crash_and_replays_it(tmp_path):
    backend = "command:sh -c 'test $1 = verify || kill -ABRT $$' sh"
    ran = command("fuzz", "uniform_dequantize", "--backend", backend, "--cases", 3, "--output", tmp_path)
    head, reason, again, total = ran.out.splitlines()
    assert (ran.status, head, reason) == (1, "crash: uniform_dequantize (3 programs)", "  was ended by SIGABRT")
    assert total.endswith("3 programs: 3 crash; 1 finding")
    replayed = command(*shlex.split(again)[1:])
    assert replayed.status == 1 and replayed.out.endswith("crash: was ended by SIGABRT\n")


def test_a_backend_that_refuses_everything_is_not_clean(tmp_path):
    ran = command("fuzz", "--backend", "command:sh -c 'exit 3'", "--cases", 3, "--output", tmp_path)
    assert ran.status == 2 and "refused every program" in ran.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("// qreduce-finding 2\n", "not a finding that this version reads"),
        ("// qreduce-finding 1\n// arg1 = dense<1> : tensor<i8>", "must list its arguments in order"),
        ("// qreduce-finding 1\n// arg0 = [1]", "cannot read [1]"),
        ("// qreduce-finding 1\nfunc.func @main(%x: tensor<i8>) { return }", "takes 1 argument"),
    ],
)
def test_an_unfit_finding_is_exit_2(tmp_path, text, message):
    (tmp_path / "a.mlir").write_text(text)
    ran = command("fuzz", "--backend", "qreduce", "--replay", tmp_path / "a.mlir")
    assert ran.status == 2 and message in ran.err


@pytest.mark.parametrize(
    ("ops", "options"), [(["add"], {}), ([], {"seed": -1}), ([], {"cases": 0}), ([], {"output": __file__})]
)
def test_unfit_options_are_errors(ops, options):
    with pytest.raises(qreduce.InputError):
        qreduce.fuzz(*ops, backend="qreduce", **options)


def test_a_stored_integer_outside_its_range_is_an_illegal_value():
    narrow = "tensor<1x!quant.uniform<i8<-127:127>:f32, 1.0>>"
    text = f"""func.func @main(%x: tensor<1xf32>) -> {narrow} {{
      %q = stablehlo.uniform_quantize %x : (tensor<1xf32>) -> {narrow}
      return %q : {narrow}
    }}"""
    trial = assess(Request(text, (np.float32([-500]),)), Answer("done", results=(np.int8([-128]),)))
    assert (trial.outcome, trial.symptom) == ("illegal", "value")
    assert trial.reason == "result0[0] is stored -128, but only stored -127 is allowed"
