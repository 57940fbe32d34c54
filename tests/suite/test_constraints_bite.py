"""The suite notices a verifier that lacks a constraint."""

from dataclasses import replace

import pytest

import qreduce
from qreduce.api.module import violations
from qreduce.conformance.suite import cases_for
from qreduce.spec import quantized_type
from qreduce.spec.process_grid import UNKNOWN_GRID
from qreduce.spec.registry import CORE_OPS

TABLES = [*(op.constraints for op in CORE_OPS.values()), quantized_type.CONSTRAINTS]
RULES = {rule.label: (table, key) for table in TABLES for key, rule in table.items()}
del RULES["quantized_type_c9"]  # text cannot break it

# Another constraint implies each of these, so no program breaks one alone.
IMPLIED = {"quantized_type_c1", "quantized_type_c2", "quantized_type_c8"}


def switch_off(label, patch):
    table, key = RULES[label]
    patch.setitem(table, key, replace(table[key], check=lambda subject: ()))
    return [case for case in cases_for([label]) if case.kind == "invalid"]


def stands_alone(label):
    """Whether it is a numbered constraint without which the others can still be evaluated."""
    table, key = RULES[label]
    return key.startswith("c") and not any(key in rule.needs for rule in table.values())


@pytest.mark.parametrize("label", RULES)
def test_every_invalid_case_fails_once_its_constraint_is_switched_off(label, monkeypatch):
    invalid = switch_off(label, monkeypatch)
    assert invalid and "pass" not in {result.outcome for result in qreduce.conform(*(case.id for case in invalid))}


@pytest.mark.parametrize("label", [label for label in RULES if stands_alone(label) and label not in IMPLIED])
def test_no_other_constraint_hides_a_missing_one(label, monkeypatch):
    """A peer names no labels, so its gap shows only if it accepts a whole program."""
    invalid = switch_off(label, monkeypatch)
    assert any(not violations(qreduce.parse(case.text), UNKNOWN_GRID) for case in invalid)
