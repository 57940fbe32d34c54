"""How a backend's answers become outcomes. The backends here are scripts of a line or two."""

import json
import shlex
import sys

import ml_dtypes
import numpy as np
import pytest
from support import ROOT, command

import qreduce
from qreduce.conformance.backends import own
from qreduce.conformance.case import Case
from qreduce.conformance.comparing import as_given, mismatch
from qreduce.conformance.literals import literal, read_literal
from qreduce.conformance.runner import controls_of
from qreduce.conformance.suite import all_cases, cases_for
from qreduce.dialect.types import SCALAR_TYPES

VALUE = "reduce_c6-add_i8_in_i32"
EACH_KIND = ("reduce_c6-same_type", "reduce_c6-f32_to_f16", VALUE)


def shell(script):
    return "command:" + shlex.join(["sh", "-c", script, "sh"])


def outcomes(*selectors, **options):
    return {result.kind: result.outcome for result in qreduce.conform(*selectors, **options)}


@pytest.mark.parametrize(
    ("script", "valid", "invalid", "value"),
    [
        ("exit 0", "pass", "fail", "crash"),
        ("exit 1", "crash", "crash", "crash"),
        ("exit 3", "unsupported", "unsupported", "unsupported"),
        ("exit 4", "unsupported", "unsupported", "unsupported"),
        ("kill -SEGV $$", "crash", "crash", "crash"),
        ('grep -q "a: tensor<f16>" "$2" && exit 3; test $1 = verify || exit 4', "pass", "pass", "unsupported"),
        ('grep -q "a: tensor<f16>" "$2" && exit 4; echo junk > "${4:-/dev/null}"', "pass", "unsupported", "crash"),
    ],
)
def test_only_a_tool_that_tells_programs_apart_passes(script, valid, invalid, value):
    assert outcomes(*EACH_KIND, backends=shell(script)) == {"valid": valid, "invalid": invalid, "value": value}


def test_refusing_all_quantized_types_passes_no_quantized_case():
    results = qreduce.conform("reduce_c5", backends=shell('grep -q quant "$2" && exit 3; exit 0'))
    quantized = [result for result in results if result.name.endswith("quantized")]
    assert {result.kind for result in quantized} == {"valid", "invalid"}
    assert {result.outcome for result in quantized} == {"unsupported"}


def test_every_invalid_case_has_a_valid_one_to_compare_with():
    assert [case.id for case in all_cases() if case.kind == "invalid" and not controls_of(case)] == []


def test_the_reason_is_the_tools_own_error():
    (result,) = qreduce.conform(VALUE, backends=shell('echo starting; echo "$2: error: no i8" >&2; echo bye; exit 3'))
    assert result.reason == "refuses a valid program: program.mlir: error: no i8"


def test_the_example_backend_passes():
    backend = "command:" + shlex.join([sys.executable, str(ROOT / "examples/backend/backend.py")])
    results = qreduce.conform(
        "reduce_c5-each_axis_once", "reduce_c6-add_bf16_in_f32", "reduce_c6-add_i4_in_i8", backends=backend
    )
    assert [result.outcome for result in results] == ["pass"] * 3


def test_qreduce_must_reject_under_the_cases_label(monkeypatch):
    monkeypatch.setattr(own, "verify", lambda text: qreduce.verify("nonsense"))
    assert outcomes("reduce_c6-f32_to_f16") == {"invalid": "fail"}


def test_a_crash_of_qreduce_is_recorded_and_the_run_goes_on(monkeypatch):
    monkeypatch.setattr(own, "run", lambda *_: 1 / 0)
    assert outcomes(*EACH_KIND) == {"valid": "pass", "invalid": "pass", "value": "crash"}


@pytest.mark.parametrize(
    ("given", "expected", "tolerance", "reason"),
    [
        (np.int8([1]), np.int32([1]), 0, "result 0 is tensor<1xi8>, expected tensor<1xi32>"),
        (np.int32([1]), np.int32(1), 0, "result 0 is tensor<1xi32>, expected tensor<i32>"),
        (np.array(["a"]), np.int32([1]), 0, "result 0 is an array of <U1 with shape [1], expected tensor<1xi32>"),
        (np.int64(2**62 + 1), np.int64(2**62), 0, f"result 0 is {2**62 + 1}, expected {2**62}"),
        (np.uint8([0, 3]), np.uint8([1, 1]), 1, "result 0 at [1] is 3, expected 1 within 1 (1 of 2 elements differ)"),
        (np.float32("nan"), np.float32(1), 9, "result 0 is nan, expected 1.0 within 9"),
        (np.complex64(1 + 2j), np.complex64(1), 0, "result 0 is (1+2j), expected (1+0j)"),
        (np.float32([np.nan, np.inf, -0.0]), np.float32([np.nan, np.inf, 0.0]), 0, ""),
        (np.array([1], ">i4"), np.int32([1]), 0, ""),
        (np.ones(1, ml_dtypes.bfloat16).view("V2"), np.ones(1, ml_dtypes.bfloat16), 0, ""),
        (
            np.ones(1, np.float16),
            np.ones(1, ml_dtypes.bfloat16),
            0,
            "result 0 is tensor<1xf16>, expected tensor<1xbf16>",
        ),
    ],
)
def test_comparison(given, expected, tolerance, reason):
    case = Case(label="l", name="n", kind="value", text="", expected=(np.asarray(expected),), tolerances=(tolerance,))
    assert mismatch(case, as_given([np.asarray(given)], case.expected)) == reason


def test_a_missing_result_fails():
    assert mismatch(cases_for([VALUE])[0], []) == "gave 0 results, expected 1"


@pytest.mark.parametrize("name", ["i1", "i4", "ui64", "f8E4M3FN", "bf16", "f64", "complex<f32>"])
@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (2, 3), (150,)])
def test_a_literal_reads_back(name, shape):
    array = (np.arange(np.prod(shape, dtype=int)) % 7 / 2).reshape(shape).astype(SCALAR_TYPES[name].dtype)
    back = read_literal(literal(np.asarray(array)))
    assert (back.dtype, back.shape, back.tobytes()) == (array.dtype, array.shape, array.tobytes())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--backend", "tpu"], "'tpu' is not a backend"),
        (["--backend", "command:"], "needs a command"),
        (["--backend", "command:a 'b"], "No closing quotation"),
        (["--backend", "command:./no-such-tool"], "./no-such-tool is not found"),
        (["--backend", "command:sh no-such-script"], "cannot start command:sh no-such-script"),
        (["--timeout", "nan"], "not a positive number of seconds"),
        (["--output", "no-such-folder/report.txt"], "cannot write"),
        (["reduce_c66"], "reduce_c6"),
    ],
)
def test_what_cannot_be_run_is_exit_2(arguments, message):
    done = command("conform", "reduce_c5", *arguments)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


@pytest.mark.parametrize("options", [{"jobs": 0}, {"timeout": -1}, {"backends": []}, {"backends": [1]}])
def test_unfit_options_are_errors(options):
    with pytest.raises(qreduce.InputError):
        qreduce.conform("reduce_c5", **options)


def test_unsupported_is_exit_1():
    done = command("conform", VALUE, "--backend", shell("exit 4"), "--format", "json")
    assert (done.status, json.loads(done.out)[0]["outcome"]) == (1, "unsupported")
