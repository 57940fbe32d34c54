"""Explanations, the silencing comment, and the lint command's flags."""

import json
import re
import subprocess
import sys

import pytest
from lint_programs import INIT, MASK, ORDER, OVERFLOW, PRECISION, labels
from support import ROOT, command, fold

from qreduce.verifier.lints.explanations import EXPLANATIONS

WRAPS = fold(257, "i8", "i16")
IGNORE = f"// qreduce: ignore[{OVERFLOW}]"


@pytest.fixture
def wraps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a sum.mlir").write_text(WRAPS)
    return "a sum.mlir"


def above(comment, text=WRAPS):
    return text.replace("  %r =", f"{comment}\n  %r =")


@pytest.mark.parametrize("label", [OVERFLOW, PRECISION, INIT, ORDER, MASK])
def test_an_explanations_examples_are_what_they_claim(label):
    assert labels(EXPLANATIONS[label].valid) == []
    assert labels(EXPLANATIONS[label].invalid) == [label]


@pytest.mark.parametrize(
    "text",
    [
        above(IGNORE),
        above(f"  {IGNORE} the counter is meant to wrap\n  // and has been for years"),
        above(f"//qreduce:ignore[{INIT}, {OVERFLOW}]"),
        WRAPS.replace("%b: tensor<i16>):", f"%b: tensor<i16>): {IGNORE}"),
        above(IGNORE).replace("\n", "\r\n"),
    ],
)
def test_a_comment_silences_a_warning(text):
    assert labels(text) == []


@pytest.mark.parametrize(
    "text",
    [
        above(f"// qreduce: ignore[{INIT}]"),
        above("// qreduce: ignore"),
        above(IGNORE + "\n"),
        f"{IGNORE}\n{WRAPS}",
        WRAPS.replace("tensor<i8>\n", f"tensor<i8> {IGNORE}\n", 1),
        WRAPS.replace("(%x, %init) (", f'(%x, %init) <{{my.note = "{IGNORE}"}}> ('),
        above(IGNORE) + "// -----\n" + WRAPS,
    ],
)
def test_a_comment_reaches_no_other_label_or_op(text):
    assert labels(text) == [OVERFLOW]


def test_an_error_cannot_be_silenced():
    assert labels(above("// qreduce: ignore[reduce_c6]", fold(4, "i16", "i8"))) == ["reduce_c6"]


def test_strict_fails_on_a_warning_that_is_not_ignored(wraps):
    assert command("lint", wraps).status == 0
    assert command("lint", wraps, "--strict").status == 1
    assert command("lint", wraps, "--strict", "--ignore", INIT).status == 1
    assert command("lint", wraps, "--strict", "--ignore", f"reduce_c6,{OVERFLOW}", "--ignore", INIT)[:2] == (0, "")


@pytest.mark.parametrize(
    ("label", "advice"),
    [("accumulator-overflw", f"did you mean {OVERFLOW}?"), ("", "no label"), ("unreadable-file", "cannot be ignored")],
)
def test_ignoring_what_cannot_be_ignored_is_a_usage_error(wraps, label, advice):
    done = command("lint", wraps, "--ignore", label)
    assert done.status == 2 and advice in done.err


def test_sarif_gives_each_finding_its_rule_and_place(wraps, tmp_path):
    (tmp_path / "bad.mlir").write_text(fold(4, "i16", "i8"))
    done = command("lint", wraps, tmp_path / "bad.mlir", "--format", "sarif")
    log = json.loads(done.out)
    (run,) = log["runs"]
    assert (done.status, log["version"], run["invocations"]) == (1, "2.1.0", [{"executionSuccessful": True}])
    rules = [run["tool"]["driver"]["rules"][result["ruleIndex"]] for result in run["results"]]
    assert [rule["id"] for rule in rules] == [result["ruleId"] for result in run["results"]] == [OVERFLOW, "reduce_c6"]
    assert "is_promotable" in rules[1]["shortDescription"]["text"]
    assert [result["level"] for result in run["results"]] == ["warning", "error"]
    first, second = (result["locations"][0]["physicalLocation"] for result in run["results"])
    region = {"startLine": 3, "startColumn": 8, "endLine": 3, "endColumn": 26}
    assert first == {"artifactLocation": {"uri": "a%20sum.mlir"}, "region": region}
    assert second["artifactLocation"]["uri"] == (tmp_path / "bad.mlir").as_uri()


def test_sarif_tells_a_clean_file_from_one_that_was_not_checked(wraps):
    assert json.loads(command("lint", wraps, "--ignore", OVERFLOW, "--format", "sarif").out)["runs"][0]["results"] == []
    done = command("lint", "absent.mlir", "--format", "sarif")
    assert (done.status, json.loads(done.out)["runs"][0]["invocations"]) == (2, [{"executionSuccessful": False}])


def test_the_hook_runs_lint_on_mlir_files(wraps):
    hook = dict(re.findall(r"(\w+): (.*)", (ROOT / ".pre-commit-hooks.yaml").read_text()))
    assert re.search(hook["files"], wraps) and not re.search(hook["files"], "a.mlirbc")
    assert OVERFLOW in command(*hook["entry"].split()[1:], wraps).out


def test_a_run_does_not_load_the_lints():
    script = (
        f"import sys, qreduce; qreduce.run({WRAPS!r}, [1] * 257); print('qreduce.verifier.lints.lint' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"
