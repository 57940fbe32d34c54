"""Filters, lowering, baselines and several reports from one run."""

import json
import shlex
import sys
from xml.etree import ElementTree

import pytest
from support import command

import qreduce

LENIENT = f"command:{shlex.quote(sys.executable)} -S -c pass"
FEW = "reduce_c5", "--kind", "invalid"


def texts(*selectors, **options):
    return [result._case.text for result in qreduce.conform(*selectors, **options)]


def test_kinds_keep_only_such_cases():
    assert {result.kind for result in qreduce.conform("reduce_c6", kinds=["valid", "value"])} == {"valid", "value"}


@pytest.mark.parametrize(
    ("feature", "spelling"), [("quantized", "!quant"), ("complex", "complex<"), ("bf16", "bf16"), ("dynamic", "?")]
)
def test_a_feature_is_left_out_and_nothing_else(feature, spelling):
    everything = texts("reduce", kinds="valid")
    assert texts("reduce", kinds="valid", without=[feature]) == [text for text in everything if spelling not in text]
    assert any(spelling in text for text in everything)


def test_promotion_and_collectives_are_features():
    names = {result.name for result in qreduce.conform("reduce_c6", kinds="value", without="promoted")}
    assert names and "add_i8_in_i32" not in names
    with pytest.raises(qreduce.InputError, match="no case is left"):
        qreduce.conform("all_reduce", without="collective")


@pytest.mark.parametrize(
    ("options", "message"),
    [({"without": ["quantised"]}, "did you mean quantized"), ({"kinds": ["values"]}, "not a kind of case")],
)
def test_a_misspelt_filter_is_named(options, message):
    with pytest.raises(qreduce.InputError, match=message):
        qreduce.conform("reduce", **options)


@pytest.mark.parametrize("arithmetic", ["standard", "fixed-single"])
@pytest.mark.parametrize("lower", [False, True])
def test_the_suite_passes_lowered_and_under_an_arithmetic(lower, arithmetic):
    results = qreduce.conform("uniform_quantize", lower=lower, arithmetic=arithmetic)
    assert {result.outcome for result in results} == {"pass"}
    assert {result.kind for result in results} == ({"value"} if lower else {"valid", "invalid", "value"})
    assert all(("!quant" in result._case.text) != lower for result in results if result.kind == "value")


@pytest.mark.parametrize("options", [{"lower": True}, {"arithmetic": "fixed-double"}, {"without": ["f32", "i32"]}])
def test_the_fuzzer_finds_nothing_in_qreduce_itself(options):
    found = qreduce.fuzz("reduce", "dot_general", backend="qreduce", cases=12, **options)
    assert found.counts["legal"] == 12


def test_the_fuzzer_says_when_nothing_is_left():
    with pytest.raises(qreduce.InputError, match="no program without quantized"):
        qreduce.fuzz("uniform_dequantize", backend="qreduce", without="quantized")


def test_a_baseline_excuses_what_it_lists_and_says_what_now_passes(tmp_path):
    known, junit = tmp_path / "known.txt", tmp_path / "r.xml"
    assert command("conform", *FEW, "--backend", LENIENT, "--baseline", known, "--update-baseline").status == 0
    header, first, *rest = known.read_text().splitlines()
    assert header == "# qreduce-baseline 1" and first.endswith("  # fail") and rest

    known.write_bytes("\r\n".join([header, "# ours", "scatter_c1-elsewhere", *rest, ""]).encode("utf-8-sig"))
    done = command("conform", *FEW, "--backend", LENIENT, "--baseline", known, "--report", junit)
    assert done.status == 1 and f"1 new failure, {len(rest)} known" in done.out and done.out.count("fail: ") == 1
    counts = ElementTree.parse(junit).getroot().attrib
    assert (counts["failures"], counts["skipped"]) == ("1", str(len(rest)))

    done = command("conform", *FEW, "--baseline", known)
    assert done.status == 0 and f"now passes: {rest[0].split()[0]} on qreduce" in done.out
    assert command("conform", *FEW, "--baseline", known, "--update-baseline").status == 0
    assert known.read_text().splitlines() == [header, "# ours", "scatter_c1-elsewhere"]


def test_a_baseline_for_several_backends_excuses_only_the_one_that_it_names(tmp_path):
    known, other = tmp_path / "known.txt", f"{LENIENT} #other"
    backends = "--backend", "qreduce", "--backend", LENIENT
    assert command("conform", *FEW, *backends, "--baseline", known, "--update-baseline").status == 0
    assert command("conform", *FEW, *backends, "--baseline", known).status == 0
    assert command("conform", *FEW, "--backend", other, "--baseline", known).status == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [("func.func @main() {\n", "known.txt:1: expected a case's id"), ("# qreduce-baseline 2\n", "version 2")],
)
def test_a_file_that_is_no_baseline_is_left_alone(tmp_path, content, message):
    (known := tmp_path / "known.txt").write_text(content)
    done = command("conform", *FEW, "--baseline", known, "--update-baseline")
    assert done.status == 2 and message in done.err and known.read_text() == content


def test_a_missing_baseline_says_how_to_write_it(tmp_path):
    assert "--update-baseline" in command("conform", *FEW, "--baseline", tmp_path / "none.txt").err


def test_one_run_writes_several_reports(tmp_path):
    done = command("conform", *FEW, "--report", tmp_path / "r.json", "--report", tmp_path / "r.html")
    assert done.status == 0 and " pass" in done.out
    assert {row["outcome"] for row in json.loads((tmp_path / "r.json").read_text())} == {"pass"}
    assert "is_unique(dimensions)" in (tmp_path / "r.html").read_text()
    assert "cannot tell a format" in command("conform", *FEW, "--report", tmp_path / "r.pdf").err
