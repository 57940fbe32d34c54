"""The four reports, and the exported suite."""

import hashlib
import json
import shlex
from html.parser import HTMLParser
from xml.etree import ElementTree

import numpy as np
import pytest
from support import command, errors

import qreduce
from qreduce.conformance.folder import Folder
from qreduce.conformance.reports import json_report, junit_report, text_report
from qreduce.conformance.runner import run_cases
from qreduce.conformance.suite import cases_for
from qreduce.conformance.suite_page import html_report

CASES = ("reduce_c6-same_type", "reduce_c6-f32_to_f16", "reduce_c6-add_i8_in_i32")
MARKUP = '<script>"&]]>'
NOISY = "command:" + shlex.join(
    ["sh", "-c", f"test $1 = verify || {{ printf '{MARKUP}\\033[2J\\0\\377'; exit 1; }}", "sh"]
)


@pytest.fixture(scope="module")
def run():
    return run_cases(cases_for(CASES), ["qreduce", NOISY], None, 30)


def test_text_has_the_table_and_each_failure(run):
    text = text_report(run)
    assert "reduce_c6  3 pass     1 pass, 1 fail, 1 crash" in text
    assert "accepts a program that breaks reduce_c6" in text
    assert all(line.isprintable() for line in text.split("\n"))


def test_a_failures_command_shows_its_program(run):
    line = next(line for line in text_report(run).split("\n") if line.startswith("  qreduce conform"))
    done = command(*shlex.split(line)[1:])
    assert done.status == 1
    assert cases_for([CASES[1]])[0].text in done.out


def test_json(run):
    rows = json.loads(json_report(run))
    fields = {"label": "reduce_c6", "name": "same_type", "kind": "valid", "backend": "qreduce", "outcome": "pass"}
    assert fields | {"reason": ""} in rows
    assert len(rows) == 6


def test_junit(run):
    root = ElementTree.fromstring(junit_report(run))
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["6", "1", "1"]
    assert MARKUP in root.find("testsuite/testcase/error").get("message")
    assert "stablehlo.reduce" in root.find("testsuite/testcase/failure").text


def test_the_page_stands_alone_and_text_stays_text(run):
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, pairs: tags.append((tag, dict(pairs))), texts.append
    parser.feed(html_report(run))
    assert not [tag for tag, own in tags if tag in ("script", "link") or "src" in own or own.get("href", "#")[0] != "#"]
    assert [own["class"] for tag, own in tags if tag == "td"] == ["pass", "fail"]
    targets = [own["popovertarget"] for tag, own in tags if tag == "button"]
    assert len(set(targets)) == 2 and targets == [own["id"] for _, own in tags if "popover" in own]
    assert MARKUP in "".join(texts) and cases_for([CASES[1]])[0].text.strip() in "".join(texts)


def test_the_exported_files_are_enough_to_run_the_suite(tmp_path):
    assert command("conform", "reduce_c6", "--export", tmp_path / "new/suite").status == 0
    folder = tmp_path / "new/suite"
    manifest = json.loads((folder / "manifest.json").read_text())
    assert (manifest["format"], manifest["version"]) == ("qreduce-suite", 1)
    assert [entry["id"] for entry in manifest["cases"]] == [case.id for case in cases_for(["reduce_c6"])]
    for name, digest in manifest["sha256"].items():
        assert hashlib.sha256((folder / name).read_bytes()).hexdigest() == digest
    for entry in manifest["cases"]:
        text = (folder / entry["program"]).read_text()
        assert bool(errors(text)) == (entry["kind"] == "invalid")
        if entry["kind"] == "value" and not any(entry["tolerances"]):
            arrays = dict(np.load(folder / entry["values"]))
            assert list(arrays) == list(entry["types"])
            result = qreduce.run(text, *(array for key, array in arrays.items() if key.startswith("arg")))[0]
            np.testing.assert_array_equal(result.astype(complex), arrays["result0"].view(result.dtype).astype(complex))


def test_an_export_replaces_only_its_own_files(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    Folder(tmp_path, "qreduce-suite").write({"reduce_c6/same_type.mlir": b"from an earlier version"}, {})
    assert command("conform", CASES[2], "--export", tmp_path).status == 0
    assert command("conform", *CASES, "--export", tmp_path).status == 0
    assert (tmp_path / "reduce_c6/same_type.mlir").read_text() == cases_for(CASES[:1])[0].text
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("manifest.json", '{"name": "my extension"}'),
        ("manifest.json", '{"format": "qreduce-suite", "version": 2, "sha256": {}}'),
        ("manifest.json", "[1"),
        ("reduce_c6/same_type.mlir", "my edit"),
        ("reduce_c6", "a file where a folder goes"),
    ],
)
def test_an_export_leaves_other_files_alone(tmp_path, name, content):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text(content)
    done = command("conform", *CASES, "--export", tmp_path)
    assert done.status == 2 and name in done.err
    assert [(path, path.read_text()) for path in tmp_path.rglob("*") if path.is_file()] == [(tmp_path / name, content)]
