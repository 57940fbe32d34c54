"""Runs the manual: `console` blocks must print what they show, `python` blocks run, and `mlir` blocks parse."""

import contextlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

import qreduce
from qreduce.cli.main import main

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_NO_SHELL = re.compile(r"qreduce (?:[\w./:=,@%+ -]|'[^']*')*")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```$", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def shows(expected, output):
    """A line of `...` stands for any lines."""
    lines = [r"(?:.*\n)*" if line.strip() == "..." else re.escape(line.rstrip()) + r" *\n" for line in expected]
    return re.fullmatch("".join(lines), output) is not None


def run_here(line):
    """A new process would spend most of its time on imports."""
    stream = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    with contextlib.redirect_stdout(stream), contextlib.redirect_stderr(stream):
        try:
            status = main(shlex.split(line)[1:])
        except SystemExit as exit:
            status = exit.code
    return stream.buffer.getvalue().decode(), status


def run_console(block, *, always_in_a_shell):
    status = 0
    for entry in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        line, *expected = entry.replace("\\\n", "").splitlines()
        if line == "echo $?":
            output = f"{status}\n"
        elif NEEDS_NO_SHELL.fullmatch(line) and not always_in_a_shell:
            output, status = run_here(line)
        else:
            pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "encoding": "utf-8"}
            done = subprocess.run(["bash", "-c", line], env=os.environ | {"PYTHONUNBUFFERED": "1"}, **pipes)
            output, status = done.stdout, done.returncode
        assert "Traceback" not in output and shows(expected, output), f"$ {line}\n{output}"


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if {"console", "python", "mlir"} & dict(blocks(page)).keys()],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if any(
        re.search(r"import jax|on_devices|--backend (reference|xla)", b) for kind, b in blocks(page) if kind != "sh"
    ):
        pytest.importorskip("jax")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for kind, block in blocks(page):
        if kind == "console":
            run_console(block, always_in_a_shell=page == ROOT / "README.md")
        elif kind == "python":
            exec(compile(block, str(page), "exec"), names)
        elif kind == "mlir":
            assert qreduce.parse(block).functions


@each_page
def test_the_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", h.lower()).replace(" ", "-") for h in headings], anchor


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"docs/{page.name}" not in readme] == []
