"""`lint --fix` and `lint --diff`."""

import codecs
import io
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support import command, fold, region, scalar_constant

import qreduce
from qreduce.api.drafts import Checks, Draft
from qreduce.dialect.diagnostics import Edit, Fix
from qreduce.dialect.source import Source
from qreduce.files.programs import Translated

RIGHT = """// Größe
func.func @main(%x: tensor<5x8xf32>) -> tensor<5xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>  // init
  %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1]
    : (tensor<5x8xf32>, tensor<f32>) -> tensor<5xf32>
  return %r : tensor<5xf32>
}"""
NOT_MLIR = RIGHT.replace("dense<0.0>", "dense<0>")
WRONG_TYPE = RIGHT.replace("tensor<f32>) -> tensor<5xf32>", "tensor<f32>) -> tensor<8xf32>")
QUANTIZED = "!quant.uniform<i8:f32, 0.5:10>"


@pytest.fixture
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Path("t.mlir")


def draft(text):
    return Draft(Source(text, "t.mlir"), text, Checks())


def assert_mlir_reads(text):
    ir = pytest.importorskip("jaxlib.mlir.ir")
    from qreduce.files.translator import context

    with context():
        ir.Module.parse(text)


def remedied(text):
    fixed, applied = draft(text).fixed(changing_values=True)
    assert applied and all(fix.changes_values for _, fix in applied) and fixed.findings == []
    return fixed.saved


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    ("mark", "encoding"),
    [
        (b"", "utf-8"),
        (b"", "latin-1"),
        (b"", "utf-16-le"),
        (codecs.BOM_UTF8, "utf-8"),
        (codecs.BOM_UTF16_LE, "utf-16-le"),
        (codecs.BOM_UTF16_BE, "utf-16-be"),
        (codecs.BOM_UTF32_BE, "utf-32-be"),
    ],
)
def test_a_fix_changes_no_other_byte(file, mark, encoding, line_end):
    def saved(*programs):
        return mark + "\n// -----\r\n".join(text.replace("\n", line_end) for text in programs).encode(encoding)

    file.write_bytes(saved(NOT_MLIR, RIGHT, WRONG_TYPE))
    assert command("lint", file, "--fix", "--strict")[::2] == (0, "0 errors and 0 warnings in 1 file, after fixing 2\n")
    assert file.read_bytes() == saved(RIGHT, RIGHT, RIGHT)


def test_a_fix_keeps_the_mode_and_the_link_and_a_second_one_writes_nothing(file):
    file.write_text(NOT_MLIR, "utf-8")
    file.chmod(0o640)
    Path("link.mlir").symlink_to(file)
    assert "--fix can fix 1" in command("lint", file).err
    assert command("lint", "link.mlir", "--fix").status == 0
    first = file.stat()
    assert (file.read_text("utf-8"), first.st_mode & 0o777, Path("link.mlir").is_symlink()) == (RIGHT, 0o640, True)
    assert command("lint", ".", "--fix").status == 0
    assert (file.stat().st_ino, sorted(os.listdir())) == (first.st_ino, ["link.mlir", "t.mlir"])


@pytest.mark.parametrize(
    ("text", "flags"),
    [
        (fold(257, "i8", "i16", init="1"), []),
        (WRONG_TYPE.replace("return %r : tensor<5", "return %r : tensor<8"), []),
        (WRONG_TYPE.replace("  %r =", "  // expected-error@+1 {{shape}}\n  %r ="), []),
        (NOT_MLIR.replace("// init", "// expected-error {{float}}"), []),
        (NOT_MLIR.replace("// init", "// qreduce: ignore[not-mlir]"), []),
        (NOT_MLIR, ["--ignore", "not-mlir"]),
        (NOT_MLIR, ["--diff"]),
    ],
)
def test_what_is_left_alone(file, text, flags):
    file.write_text(text, "utf-8")
    assert qreduce.verify(text) or "ignore" in text
    command("lint", file, "--fix", *flags)
    assert file.read_text("utf-8") == text


def test_a_wrong_shape_is_fixed_without_respelling_the_element_type():
    right = f"!q = {QUANTIZED}\n{fold(2, '!q', op='maximum').replace('stablehlo.constant dense<0>', 'other.op')}"
    fixed, applied = draft(right.replace(") -> tensor<!q>\n", ") -> tensor<2x!q>\n")).fixed()
    assert (fixed.saved, len(applied)) == (right, 1)


def test_bytes_that_cannot_be_written_back_are_not_lost(file):
    data = codecs.BOM_UTF8 + NOT_MLIR.encode("latin-1")
    file.write_bytes(data)
    done = command("lint", file, "--fix")
    assert (done.status, file.read_bytes()) == (2, data) and "would be lost" in done.out


def test_a_failed_write_keeps_the_file_and_the_finding(file, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    file.write_text(NOT_MLIR, "utf-8")
    monkeypatch.setattr(os, "fsync", full)
    done = command("lint", file, "--fix")
    assert (done.status, file.read_text("utf-8"), os.listdir()) == (2, NOT_MLIR, ["t.mlir"])
    assert "No space left" in done.out and "[not-mlir]" in done.out


def test_translated_text_is_never_written_back(file, monkeypatch):
    monkeypatch.setattr("qreduce.files.programs._translated", lambda *_: Translated(NOT_MLIR, "t"))
    file.write_bytes(b"ML\xefR\x00\x00")
    done = command("lint", file, "--fix")
    assert "[not-mlir]" in done.out and file.read_bytes() == b"ML\xefR\x00\x00"
    assert command("lint", file, "--diff").out == ""


@pytest.mark.parametrize(("text", "out", "status"), [(NOT_MLIR, RIGHT, 0), ("func.func @", "func.func @", 1)])
def test_standard_input_comes_out_fixed(monkeypatch, text, out, status):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert command("lint", "-", "--fix")[:2] == (status, out)


@pytest.mark.parametrize(
    "op",
    [
        "stablehlo.constant dense<[1, // 1 and +2\n +2]> : tensor<2xf32>",
        "stablehlo.reshape %x : tensor<2x2xf32> // 1 and +2\n -> tensor<4xf32>",
        '"stablehlo.transpose"(%x) {permutation = [1, // 1 and +2\n 0]} : (tensor<2x2xf32>) -> tensor<2x2xf32>',
        '"stablehlo.reverse"(%x) {dimensions = // 1 and +2\n dense<0> : tensor<1xi64>} '
        ": (tensor<2x2xf32>) -> tensor<2x2xf32>",
        f"stablehlo.constant // 1 and +2\n dense<3> : tensor<{QUANTIZED}>",
        "stablehlo.abs %x : tensor<2x2xf32> loc(#loc7) // 1 and +2",
    ],
)
def test_mlir_reads_the_fixed_text_which_has_its_comments(op):
    text = f"func.func @main(%x: tensor<2x2xf32>) {{\n  %größe = {op}\n  return\n}}\n".replace("\n", "\r\n")
    fixed, applied = draft(text).fixed()
    assert len(applied) >= 2 and fixed.findings == [] and "// 1 and +2\r\n" in fixed.saved
    assert "\n" not in fixed.saved.replace("\r\n", "")
    assert_mlir_reads(fixed.saved)


def test_a_fix_that_does_harm_is_dropped_and_the_others_stay(monkeypatch):
    right_fix = Draft.right_fix

    def faulty(self, found):
        return Fix("", (Edit(*found._edits[0][:2], "]"),)) if found.line == 3 else right_fix(self, found)

    monkeypatch.setattr(Draft, "right_fix", faulty)
    assert draft(f"{NOT_MLIR}\n// -----\n{NOT_MLIR}").fixed()[0].saved == f"{NOT_MLIR}\n// -----\n{RIGHT}"


@pytest.mark.skipif(not shutil.which("patch"), reason="needs patch")
def test_patch_applies_the_diff(file):
    text = f"{fold(257, 'i8', 'i16')}// -----\n{NOT_MLIR}".replace("\n", "\r\n")
    Path("a b.mlir").write_bytes(text.encode())
    done = command("lint", "a b.mlir", "--diff")
    assert done.status == 1 and "this changes values: Accumulate in i32" in done.err
    subprocess.run(["patch", "-p0", "--binary", "--quiet"], input=done.out.encode(), check=True)
    assert command("lint", "a b.mlir", "--diff", "--strict")[:2] == (0, "")


@pytest.mark.parametrize(
    ("element", "accumulator", "term", "total"),
    [("i8", None, -128, -38400), ("i8", "i16", 127, 38100), ("ui8", None, 255, 76500), ("bf16", None, 1, 300)],
)
def test_a_wider_accumulator_gives_the_true_sum(element, accumulator, term, total):
    text = fold(300, element, accumulator)
    assert qreduce.run(text, [term] * 300) != [total] == qreduce.run(remedied(text), [term] * 300)
    assert_mlir_reads(remedied(text))


def test_a_quantized_accumulator_keeps_its_scale_and_gets_the_zero_point():
    fixed = remedied(fold(4, QUANTIZED))
    assert "-> tensor<!quant.uniform<i16:f32, 0.5:10>> {" in fixed and qreduce.run(fixed, [110] * 4) == [410]
    assert_mlir_reads(fixed)


def test_the_ops_after_a_sum_widen_with_it():
    mean = """%n = stablehlo.constant dense<100> : tensor<i8>
      %q = stablehlo.divide %r, %n : tensor<i8>
      %f = stablehlo.convert %q : (tensor<i8>) -> tensor<f32>
      return %f : tensor<f32>"""
    text = fold(100, "i8").replace("return %r : tensor<i8>", mean).replace("-> tensor<i8> {", "-> tensor<f32> {")
    assert qreduce.run(text, [90] * 100) != [90] == qreduce.run(remedied(text), [90] * 100)


def test_no_remedy_changes_what_a_caller_gets():
    caller = """func.func @caller(%x: tensor<300xi8>) {
      %r = call @main(%x) : (tensor<300xi8>) -> tensor<i8>
      return
    }"""
    assert draft(fold(300, "i8") + caller).fixed(changing_values=True)[1] == []


def test_select_and_scatter_is_widened_by_promotion():
    select = region("compare GE,", "i8").replace("%b : tensor<i8>", "%b : (tensor<i8>, tensor<i8>) -> tensor<i1>")
    text = f"""func.func @main(%x: tensor<3xi8>, %source: tensor<2xi8>) -> tensor<3xi8> {{
      %init = {scalar_constant(0, "i8")}
      %r = "stablehlo.select_and_scatter"(%x, %source, %init)
        ({select.replace("%c : tensor<i8>", "%c : tensor<i1>")}, {region("add", "i8")})
        {{window_dimensions = array<i64: 2>}} : (tensor<3xi8>, tensor<2xi8>, tensor<i8>) -> tensor<3xi8>
      return %r : tensor<3xi8>
    }}"""
    assert qreduce.run(remedied(text), [0, 1, 0], [100, 100])[0].tolist() == [0, 200, 0]


@pytest.mark.parametrize(
    ("element", "op", "init", "terms", "result"),
    [
        ("f32", "maximum", "0", [-3, -2], -2),
        ("f32", "multiply", "0", [3, 2], 6),
        ("i32", "minimum", "0", [3, 2], 2),
        ("ui8", "and", "1", [6, 7], 6),
        (QUANTIZED, "maximum", "10", [-3, -2], -2),
        ("!quant.uniform<u8:f32, 0.5:10>", "minimum", "10", [200, 201], 200),
    ],
)
def test_the_right_init_changes_nothing(element, op, init, terms, result):
    text = fold(2, element, op=op, init=init)
    fixed = remedied(text)
    assert fixed.count("\n") == text.count("\n") and qreduce.run(fixed, terms) == [result]
    assert_mlir_reads(fixed)


def test_an_init_with_another_use_keeps_its_value():
    text = fold(2, "f32", op="maximum", init="5").replace("-> tensor<f32> {", "-> (tensor<f32>, tensor<f32>) {")
    text = text.replace("return %r : tensor<f32>", "return %r, %init : tensor<f32>, tensor<f32>")
    fixed = remedied(text.replace("  %r =", "  // the peak\n  %r ="))
    assert "// the peak\n  %r =" in fixed and np.array(qreduce.run(fixed, [1, 2])).tolist() == [2, 5]
