"""What the suite covers, and how its cases are chosen."""

import re
import subprocess
import sys
from collections import defaultdict

import pytest

import qreduce
from qreduce.conformance.suite import SUBJECTS, all_cases, cases_for
from qreduce.spec import quantized_type
from qreduce.spec.reduction import Reduction
from qreduce.spec.registry import CORE_OPS


def test_every_label_has_valid_and_invalid_cases():
    tables = [*(op.constraints for op in CORE_OPS.values()), quantized_type.CONSTRAINTS]
    labels = {rule.label for table in tables for rule in table.values()} - {"quantized_type_c9"}
    for kind in ("valid", "invalid"):
        assert {case.label for case in all_cases() if case.kind == kind} == labels


def test_each_of_the_96_core_constraints_is_tried_with_plain_and_quantized_types():
    found = defaultdict(set)
    for case in all_cases():
        if re.fullmatch(r"(?!uniform|quantized).*_c\d+", case.label) and case.kind != "value":
            found[case.label].add((case.kind, "!quant" in case.text))
    assert len(found) == 96
    assert [label for label, kinds in found.items() if len(kinds) < 4] == []


@pytest.mark.parametrize("op", [name for name, op in CORE_OPS.items() if issubclass(op, Reduction)])
def test_a_reduction_has_values_of_each_kind_both_promoted_and_not(op):
    found = set()
    for case in cases_for([op]):
        if case.kind == "value":
            kind = "quantized" if "!quant" in case.text else case.expected[0].dtype.kind
            found.add((kind, case.arguments[0].dtype != case.expected[0].dtype))
    assert found >= {(kind, is_promoted) for kind in (*"iufc", "quantized") for is_promoted in (False, True)}


def test_ids_are_unique_and_plain():
    ids = [case.id for case in all_cases()]
    assert len(set(ids)) == len(ids)
    assert [id for id in ids if not re.fullmatch(r"[a-z_]+_[ci]\d+-[a-z0-9_]+", id)] == []


def test_no_label_holds_a_program_twice():
    programs = [(case.label, case.text) for case in all_cases() if case.kind != "value"]
    assert len(set(programs)) == len(programs)


def test_a_tolerance_comes_with_its_reason():
    for case in all_cases():
        assert not case.tolerances or (case.note and len(case.tolerances) == len(case.expected)), case.id


def test_a_case_cannot_be_changed_by_its_reader():
    assert not any(array.flags.writeable for case in all_cases() for array in case.arguments + case.expected)


def test_selectors():
    assert cases_for([]) == all_cases() == cases_for(SUBJECTS[::-1])
    assert {case.label for case in cases_for(["reduce_c1"])} == {"reduce_c1"}
    assert {case.label.rpartition("_")[0] for case in cases_for(["stablehlo.reduce"])} == {"reduce"}
    assert cases_for(["scatter_c23", "scatter", "scatter_c23-i8_to_i32"]) == cases_for(["scatter"])
    assert [case.id for case in cases_for(["scatter_c23-i8_to_i32"])] == ["scatter_c23-i8_to_i32"]


@pytest.mark.parametrize(
    ("selector", "hint"),
    [
        ("reduce_windows", "did you mean reduce_window?"),
        ("Reduce_C6", "did you mean reduce_c6?"),
        ("reduce_c6-f32_to_f61", "did you mean reduce_c6-f32_to_f16?"),
        ("scatter_c26", "did you mean scatter_c"),
        ("dot_general", "the suite covers reduce, "),
        ("", "the suite covers reduce, "),
        ("..tables_c1", "the suite covers reduce, "),
    ],
)
def test_an_unknown_selector_gets_the_nearest_name(selector, hint):
    with pytest.raises(qreduce.InputError, match=re.escape(hint)):
        cases_for([selector])


def test_only_the_op_that_is_asked_for_is_built():
    code = "import sys, qreduce.conformance.suite as s; s.cases_for(['reduce_c6']); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert [name for name in SUBJECTS if f"qreduce.conformance.cases.{name}" in modules] == ["reduce"]
