"""Lit tests, settings, folding and colour."""

import io
import json
import re
from pathlib import Path

import pytest
from support import command, fold

from qreduce.cli.findings import wants_colour

WARNS, INVALID = fold(257, "i8", "i16"), fold(4, "i16", "i8")
OVERFLOW = "accumulator-overflow"
HEAD = "func.func @f(%x: tensor<i8>) {"
BAD, GOOD = "%y = stablehlo.abs %no : tensor<i8>", "%z = stablehlo.abs %x : tensor<i8>"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("NO_COLOR", "FORCE_COLOR", "TERM"):
        monkeypatch.delenv(name, raising=False)


def write(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, "utf-8")


def findings(*arguments):
    return json.loads(command("lint", *arguments, "--format", "json").out)


def files_with_findings(*arguments):
    return sorted({Path(found["file"]).as_posix() for found in findings(*arguments)})


@pytest.mark.parametrize(
    ("lines", "left"),
    [
        ([f"{BAD} // expected-error {{{{any}}}}"], []),
        (["// expected-error@+2 {{any}}", GOOD, BAD], []),
        ([BAD, "// expected-error-re @-1 {{a{{.*}}}}"], []),
        (["// expected-error @below {{a}}", "// expected-note@+2 {{b}}", "// expected-error@below {{c}}", BAD], []),
        ([BAD, "// expected-note@above {{a}}", "// expected-error@above {{b}}"], []),
        (["// expected-error@+1", BAD], []),
        (["// expected-error@unknown {{a}}", GOOD, BAD], []),
        (["// expected-warning@+1 {{of a pass}}", GOOD, "// this is no expected-error"], []),
        (["// expected-error@+1 {{a}}", GOOD, BAD], [("missing-error", 2), ("undefined-value", 4)]),
        (["// expected-error@below {{a}}", "", BAD], [("missing-error", 2), ("undefined-value", 4)]),
        (["// expected-warning@+1 {{a}}", BAD], [("undefined-value", 3)]),
        (["// expected-error@-9 {{a}}", "// expected-error@unknown {{a}}"], [("missing-error", n) for n in (2, 3)]),
        (["// expected-error@+1 {{a}}", '"other.op"() : () -> ()'], [("missing-error", 2), ("unchecked-op", 3)]),
    ],
)
def test_expected_errors(lines, left):
    write({"t.mlir": "\r\n".join([HEAD, *lines, "return }"])})
    assert [(found["label"], found["line"]) for found in findings("t.mlir", "--verify-diagnostics")] == left
    assert command("lint", "t.mlir", "--verify-diagnostics").status == bool(left)


def test_each_program_of_a_lit_test_has_its_own_errors():
    marked = f"{HEAD}\n// expected-error@+1 {{{{a}}}}\n{BAD.replace('%no', '%x,,')}\nreturn }}\n"
    warned = WARNS.replace("  %r =", "  // expected-warning@below {{wraps}}\n  %r =")
    write({"t.mlir": "// -----\n".join([marked, warned, marked])})
    assert command("lint", "t.mlir", "--verify-diagnostics", "--strict", "--ignore", "syntax")[:2] == (0, "")
    assert command("lint", "t.mlir").status == 1


def test_the_nearest_settings_hold_and_flags_win():
    write({f"{folder}/t.mlir": WARNS for folder in ("top", "other", "own")})
    write({"pyproject.toml": "\ufeff[tool.qreduce]\r\nstrict = true", "other/pyproject.toml": "[tool.ruff]"})
    write({"own/qreduce.toml": "strict = false", "own/pyproject.toml": "[tool.qreduce]\nstrict = true"})
    assert [command("lint", folder).status for folder in ("top", "other", "own", ".")] == [1, 1, 0, 1]
    assert command("lint", "own/t.mlir", "--strict").status == 1
    assert [command("lint", "top", flag).status for flag in ("--no-strict", "--isolated")] == [0, 0]
    write({"own/qreduce.toml": f'ignore = ["{OVERFLOW}"]'})
    assert files_with_findings(".") == ["other/t.mlir", "top/t.mlir"]


@pytest.mark.parametrize(
    ("pattern", "left"),
    [
        ("old", "a/gen.mlir"),
        ("old/", "a/gen.mlir"),
        ("./old", "a/gen.mlir a/old/t.mlir"),
        ("a/old", "a/gen.mlir old/t.mlir"),
        ("**/old/*", "a/gen.mlir"),
        ("gen*.mlir", "a/old/t.mlir old/t.mlir"),
        ("*.mlir", ""),
    ],
)
def test_exclude(pattern, left):
    names = ["a/gen.mlir", "a/old/t.mlir", "old/t.mlir"]
    write(dict.fromkeys(names, INVALID) | {"qreduce.toml": f'exclude = ["{pattern}"]'})
    assert files_with_findings(".") == files_with_findings(*names, "--force-exclude") == left.split()
    assert files_with_findings(*names) == files_with_findings(".", "--exclude", "none") == names


def test_patterns_start_at_the_settings_file(monkeypatch):
    write({"a/old/t.mlir": INVALID, "qreduce.toml": 'exclude = ["a/old"]'})
    monkeypatch.chdir("a")
    assert command("lint", ".").status == 0


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("stritc = true", "unknown key 'stritc'; did you mean strict?"),
        ("zzz = 1", "the keys are exclude, ignore, strict, verify-diagnostics"),
        ('strict = "yes"', "strict must be true or false, not 'yes'"),
        ('exclude = "old"', "exclude must be a list of strings"),
        ('ignore = ["not_mlir"]', "did you mean not-mlir?"),
        ('ignore = ["unreadable-file"]', "cannot be ignored"),
        ("strict = tru", "not valid TOML: Invalid value (at line 2"),
    ],
)
def test_a_wrong_setting_is_named(setting, words):
    write({"t.mlir": WARNS, "pyproject.toml": f"[tool.qreduce]\n{setting}"})
    done = command("lint", "t.mlir")
    assert (done.status, done.out) == (2, "") and "pyproject.toml" in done.err and words in done.err


def test_another_tools_broken_settings_do_not_matter():
    write({"t.mlir": WARNS, "pyproject.toml": "[tool.other"})
    assert command("lint", "t.mlir").status == 0


def test_findings_of_one_source_line_fold_in_text_alone():
    places = ['"m.py":7:1', '"m.py":8:1', '"m.py":7:20', '"m.py":7:1', "unknown", "unknown"]
    ops = [f'"other.op"() : () -> () loc({place})' for place in places]
    write({"t.mlir": "\n".join([HEAD, *ops, f'{BAD} loc("m.py":7:1)', "return }"])})
    done = command("lint", "t.mlir")
    assert re.findall(r"^t.mlir:(\d+)", done.out, re.MULTILINE) == ["2", "3", "6", "7", "8"]
    assert "  also: 2 more warnings from m.py:7, on lines 4, 5\n" in done.out and "6 warnings" in done.err
    assert command("lint", "t.mlir", "--no-fold").out.count("t.mlir:") == len(findings("t.mlir")) == 7


def test_json_has_the_end():
    write({"t.mlir": f"{HEAD}\n{BAD}\nreturn }}"})
    (found,) = findings("t.mlir")
    assert [found[key] for key in ("line", "column", "end_line", "end_column")] == [2, 20, 2, 23]


def test_colour_adds_nothing_else():
    write({"t.mlir": INVALID})
    plain, coloured = command("lint", "t.mlir").out, command("lint", "t.mlir", "--color", "always").out
    assert "\x1b[1;31merror:" in coloured and re.sub(r"\x1b\[[0-9;]*m", "", coloured) == plain


@pytest.mark.parametrize(
    ("is_terminal", "environment", "wanted"),
    [
        (True, {}, True),
        (True, {"NO_COLOR": ""}, True),
        (True, {"NO_COLOR": "1", "FORCE_COLOR": "1"}, False),
        (True, {"TERM": "dumb"}, False),
        (False, {}, False),
        (False, {"FORCE_COLOR": "1"}, True),
    ],
)
def test_when_there_is_colour(monkeypatch, is_terminal, environment, wanted):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    assert wants_colour(stream) == wanted
