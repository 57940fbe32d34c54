import re

import pytest
from support import command

import qreduce
from qreduce.cli.main import COMMANDS
from qreduce.spec.registry import CORE_OPS, OPS
from qreduce.verifier.labels import all_labels


def test_every_label_and_op_has_a_page():
    for label in all_labels():
        assert qreduce.explain(label).startswith(f"{label}: ")
    for name in OPS:
        assert qreduce.explain(name).startswith(f"{name}\n\n")


@pytest.mark.parametrize("op", CORE_OPS.values(), ids=CORE_OPS)
def test_a_core_constraint_has_its_reason_and_both_examples(op):
    for key, constraint in op.constraints.items():
        assert constraint.label in qreduce.explain(op.label)
        if key.startswith("c"):
            page = " ".join(qreduce.explain(constraint.label).split())
            assert constraint.reason and constraint.reason in page
            assert "Valid: " in page and "Invalid: " in page and f"[{constraint.label}]" in page


def test_scatters_old_number_is_given():
    assert "C15" in command("explain", "scatter_c23").out


def test_an_unknown_topic_gets_the_nearest():
    done = command("explain", "reduce_windw")
    assert done.status == 2 and "did you mean reduce_window?" in done.err


def test_without_a_topic_it_lists_them():
    assert {"scatter,", "accumulator-overflow,"} <= set(command("explain").out.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    done = command(name, "--help")
    assert done.status == 0 and re.search(rf"example:\n  qreduce {name}\s", done.out)


def test_version():
    assert command("--version").out == f"qreduce {qreduce.__version__}\n"
