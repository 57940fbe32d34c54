"""What a verdict assumes of functions, dots and arithmetics, and how the user loosens it."""

import re
from pathlib import Path

import numpy as np
import one_op
import pytest
from support import command

import qreduce
from qreduce.analysis.bounds.assumptions import FUNCTIONS, OPERAND_BITS

EXP = one_op.program('"stablehlo.exponential"(%0)', "f32 -> f32")
E = np.exp(np.float32(1))
X, W = np.float32([[1 + 2**-8 + 2**-12, 0]]), np.float32([[1], [1]])
INT8 = "!quant.uniform<i8:f32,0.3:7>"


def dot(options="", signature="1x2xf32 2x1xf32 -> 1x1xf32"):
    return one_op.program(f"stablehlo.dot_general %0, %1, contracting_dims = [1] x [0]{options}", signature)


def is_illegal(text, *arguments, claim, **options):
    return qreduce.judge(text, *arguments, claim=[claim], **options).verdict == "illegal"


def test_the_manual_has_the_table():
    page = (Path(__file__).parents[2] / "docs/judge.md").read_text()
    rows = re.findall(r"^\| (`[^|]+) \| (\d+) \| (\d+) \|", page, re.MULTILINE)
    listed = {label: (int(ulp), int(narrow)) for labels, ulp, narrow in rows for label in re.findall(r"\w+", labels)}
    assert listed == {label: (row.ulp, row.narrow_ulp) for label, row in FUNCTIONS.items()}
    assert all(f"{OPERAND_BITS[word]} bits under `{word}`" in page for word in ("DEFAULT", "HIGH"))


def test_a_reason_names_the_assumption_and_the_user_can_loosen_it():
    far = E * np.float32(1 + 2**-15)
    judgement = qreduce.judge(EXP, 1, claim=[far])
    assert judgement.verdict == "illegal"
    assert judgement.reason.endswith("assuming that exponential is within about 16 ULP")
    assert "within about 300 ULP" in qreduce.judge(EXP, 1, claim=[far], ulp=300).reason
    assert not is_illegal(EXP, 1, claim=far, ulp=300)
    assert "keeps 8 bits of its operands" in qreduce.judge(dot(), X, W, claim=[[[2]]]).reason


def test_result_accuracy_overrides_the_table():
    mode = "mode = #stablehlo.result_accuracy_mode<TOLERANCE>"
    asked = f"{{result_accuracy = #stablehlo.result_accuracy<ulps = 1, {mode}>}}"
    text, near = EXP.replace("(%0) ", f"(%0) {asked} "), E * np.float32(1 + 2**-20)
    assert is_illegal(text, 1, claim=near)
    assert not is_illegal(EXP, 1, claim=near)


ALGORITHM = """, algorithm = <lhs_precision_type = {0}, rhs_precision_type = {0}, accumulation_type = f32,
  lhs_component_count = 1, rhs_component_count = 1, num_primitive_operations = 1,
  allow_imprecise_accumulation = false>"""


@pytest.mark.parametrize(
    ("options", "keywords", "bits"),
    [
        ("", {}, 8),
        (", precision = [HIGH, HIGH]", {}, 11),
        (", precision = [HIGHEST, HIGHEST]", {}, 24),
        (", precision = [HIGHEST, HIGHEST]", {"operand_bits": 8}, 8),
        (ALGORITHM.format("f32"), {}, 24),
        (ALGORITHM.format("tf32"), {}, 11),
        (ALGORITHM.format("bf16"), {}, 8),
    ],
)
def test_how_far_a_dot_may_round_its_operands(options, keywords, bits):
    for kept, rounded in ((8, 1 + 2**-7), (11, 1 + 2**-8)):
        assert is_illegal(dot(options), X, W, claim=[[rounded]], **keywords) == (kept < bits)


def test_a_dot_may_start_from_its_bias():
    text = """func.func @main(%x: tensor<64xf32>, %b: tensor<f32>) -> tensor<f32> {
      %d = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (tensor<64xf32>, tensor<64xf32>) -> tensor<f32>
      %r = stablehlo.add %d, %b : tensor<f32>
      return %r : tensor<f32> }"""
    assert not is_illegal(text, [1] * 64, 2**24, claim=2**24)
    assert is_illegal(text, [1] * 64, 2**20, claim=2**20)


def test_a_narrow_accumulator_must_be_asked_for():
    text, ones = dot("", "1x4096xf32 4096x1xf32 -> 1x1xf32"), np.ones((1, 4096), np.float32)
    assert is_illegal(text, ones, ones.T, claim=[[2048]])
    assert not is_illegal(text, ones, ones.T, claim=[[2048]], accumulator_bits=11)


def test_strict_needs_a_bound(tmp_path):
    (path := tmp_path / "sine.mlir").write_text(EXP.replace("exponential", "sine"))
    for x, claim, status in ((1, 0.8414711, 0), (1e30, 0.5, 1)):
        assert qreduce.judge(path, x, claim=[claim]).bounded == (status == 0)
        assert command("judge", path, "-i", x, "--claim", claim).status == 0
        assert command("judge", path, "-i", x, "--claim", claim, "--strict").status == status


def test_any_arithmetic_is_allowed_unless_one_is_named():
    rng = np.random.default_rng(0)
    text = dot("", f"64x9x{INT8} 9x64x!weight -> 64x64x!quant.uniform<i8:f32,0.3:-5>")
    x, w = rng.integers(-9, 9, (64, 9), np.int8), rng.integers(-9, 9, (9, 64), np.int8)
    runs = {name: qreduce.run(text, x, w, arithmetic=name)[0] for name in ("standard", "fixed-double", "fixed-single")}
    for name, result in runs.items():
        judgement = qreduce.judge(text, x, w, claim=[result])
        assert (judgement.verdict, judgement.arithmetic) == ("legal", name)
        assert name in judgement.reason
    assert is_illegal(text, x, w, claim=runs["fixed-double"], arithmetic="fixed-single")
    assert is_illegal(text, x, w, claim=qreduce.run(text, x + 7, w)[0])  # the zero point is forgotten


def test_a_quantized_maximum_of_bounded_values_is_bounded():
    real, row, one = "tensor<40xf32>", f"tensor<40x{INT8}>", f"tensor<{INT8}>"
    text = f"""func.func @main(%x: {real}, %least: {one}) -> {one} {{
      %e = stablehlo.exponential %x : {real}
      %q = stablehlo.uniform_quantize %e : ({real}) -> {row}
      %r = stablehlo.reduce(%q init: %least) applies stablehlo.maximum across dimensions = [0] : ({row}, {one}) -> {one}
      return %r : {one} }}"""
    x = np.log(np.float32([0.3 * 9.5] * 40))
    assert [is_illegal(text, x, -128, claim=claim) for claim in (15, 16, 17, 18)] == [True, False, False, True]


def test_a_subnormal_operand_of_a_dot_may_be_flushed():
    text = dot(", precision = [HIGHEST, HIGHEST]", "1x1xf64 1x1xf64 -> 1x1xf64")
    assert not is_illegal(text, [[3 * 5e-324]], [[1e300]], claim=[[0]])


def test_what_overflows_a_type_without_infinity_may_be_kept_wider():
    text = """func.func @main(%x: T, %y: T) -> T {
      %square = stablehlo.multiply %x, %x : T
      %r = stablehlo.multiply %square, %y : T
      return %r : T }""".replace("T", "tensor<f8E4M3FN>")
    assert not is_illegal(text, 32, 0.125, claim=128)
    assert is_illegal(text, 16, 0.125, claim=128)
