"""What has been released. A release may add to these tables, and may not take anything out."""

import inspect
import re

import numpy as np
import pytest
from support import command, fold

import qreduce
from qreduce.verifier.labels import all_labels

CALL = "function replicas partitions limits"
FUNCTIONS = {
    "parse": "text name limits",
    "verify": "module replicas partitions limits",
    **dict.fromkeys(("run", "trace", "stats"), f"module arguments schedule engine {CALL}"),
    "orders": f"module arguments rtol atol {CALL}",
    "judge": f"module arguments claim {CALL}",
    "diff": f"first second arguments cases seed rtol atol {CALL}",
    "explain": "topic",
    "conform": "selectors backends jobs timeout",
    "fuzz": "ops backend seed cases output jobs timeout",
    "Limits": "file_size nesting call_depth loop_steps processes memory",
    "Diagnostic": "label severity message file line column help origin",
}
CLASSES = "Module Error InvalidProgram ParseError CheckFailed Deadlock InputError Unsupported LimitExceeded"

READING = "--replicas --partitions --max-file-size --max-nesting"
RUNNING = f"--input -i --function {READING} --max-call-depth --max-loop-steps --max-processes --max-memory"
FLAGS = {
    "run": f"--output -o --schedule --engine --trace --stats --format {RUNNING}",
    "lint": f"--format --strict --ignore {READING}",
    "conform": "--backend --format --output -o --export --jobs -j --timeout",
    "fuzz": "--backend --seed --cases --output -o --replay --jobs -j --timeout",
    "orders": f"--rtol --atol {RUNNING}",
    "judge": f"--claim {RUNNING}",
    "diff": f"--witness --cases --seed --rtol --atol {RUNNING}",
}
CONSTRAINT_COUNTS = {
    "reduce": 8,
    "reduce_window": 16,
    "select_and_scatter": 12,
    "scatter": 25,
    "all_reduce": 7,
    "reduce_scatter": 9,
    "batch_norm_grad": 5,
    "batch_norm_training": 7,
    "batch_norm_inference": 7,
    "uniform_quantize": 2,
    "uniform_dequantize": 2,
    "quantized_type": 13,
}
LABELS = """accumulator-overflow accumulator-precision call-signature check-types foreign-format function-signature
init-not-identity invalid-constant invalid-grid invalid-return invalid-sharding invalid-type limit-exceeded misplaced-op
multiplicative-mask operand-count order-dependent redefinition region-count result-count result-type syntax
type-mismatch unchecked-op undefined-function undefined-value unknown-attribute unknown-op unreadable-file"""


@pytest.mark.parametrize("name", FUNCTIONS)
def test_parameters(name):
    assert set(FUNCTIONS[name].split()) <= set(inspect.signature(getattr(qreduce, name)).parameters)


def test_names():
    assert {*FUNCTIONS, *CLASSES.split()} <= set(qreduce.__all__)


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    assert set(FLAGS[name].split()) <= set(re.findall(r"-[a-z-]+", command(name, "--help").out))


def test_labels():
    numbered = {f"{op}_c{number + 1}" for op, count in CONSTRAINT_COUNTS.items() for number in range(count)}
    assert numbered | set(LABELS.split()) <= all_labels()


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [("sequential", -29522), ("tree", 23524), ("blocked:4", 29282), ("random:0", 24644), ("random:7", -29500)],
)
def test_a_schedule_keeps_its_tree(schedule, expected):
    """Each power of 3 shows with its sign, so the difference spells out how the terms were grouped."""
    assert qreduce.run(fold(9, "i32", op="subtract", init="1"), 3 ** np.arange(1, 10), schedule=schedule) == [expected]
