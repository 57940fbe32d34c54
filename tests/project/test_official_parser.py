"""What the project writes, MLIR reads: its examples, the manual's programs, and whatever the printer gives."""

import ast
import re

import pytest
from official import refusal, reprinted
from support import ROOT, errors

import qreduce
from qreduce.conformance.suite import all_cases

pytest.importorskip("jaxlib")


def programs_in(page):
    """Its `mlir` blocks, and the strings of its Python that are whole programs."""
    for kind, block in re.findall(r"^```(mlir|python)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL):
        if kind == "mlir":
            yield block
            continue
        nodes = list(ast.walk(ast.parse(block)))
        parts = [part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values]
        strings = [str(node.value) for node in nodes if isinstance(node, ast.Constant) and node not in parts]
        yield from (text for text in strings if re.fullmatch(r"(?s).*func\.func .*\}\s*", text))


PROGRAMS = {
    **{
        path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
        for folder in ("examples", "docs")
        for path in sorted((ROOT / folder).rglob("*.mlir"))
    },
    **{
        f"{page.relative_to(ROOT).as_posix()}:{i}": text
        for page in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
        for i, text in enumerate(programs_in(page))
    },
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_mlir_reads_a_program_of_the_project(name):
    text = PROGRAMS[name]
    assert "not-mlir" not in [found.label for found in qreduce.verify(text)]
    if not errors(text):  # some show a broken constraint
        assert refusal(text) == refusal(str(qreduce.parse(text))) == ""


def test_the_manual_and_the_examples_are_found():
    assert {name.partition(":")[0].rpartition(".")[2] for name in PROGRAMS} == {"md", "mlir"}


def test_a_printed_case_is_the_same_program_to_mlir():
    """tests/suite/test_official_syntax.py holds every case's own text, which is what an export writes, to MLIR."""
    for case in [case for case in all_cases() if case.kind != "invalid"][::10]:
        assert reprinted(str(qreduce.parse(case.text))) == reprinted(case.text), case.id


def test_the_printer_keeps_locations_and_the_attributes_of_arguments_and_results():
    text = """#file = loc("model.py":3:4)
    module @m attributes {mhlo.num_replicas = 1 : i32} {
      func.func @main(%x: tensor<f32> {jax.donor = true} loc("x")) -> (tensor<f32> {jax.result_info = "y"}) {
        %y = stablehlo.abs %x : tensor<f32> loc(#named)
        return %y : tensor<f32> loc(#file)
      } loc(#file)
    }
    #named = loc("jit(abs)"(#file))"""
    ours = reprinted(str(qreduce.parse(text)), enable_debug_info=True, use_local_scope=True)
    theirs = reprinted(text, enable_debug_info=True, use_local_scope=True)
    assert ours.splitlines()[:-1] == theirs.splitlines()[:-1]  # the last line has the module's own place in the text
