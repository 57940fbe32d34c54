"""The cases are real MLIR, so that a peer's verdict is about a constraint and not about our spelling."""

import json
import re
import subprocess
import sys

import pytest

from qreduce.conformance.suite import all_cases

VERDICTS = """
import json
from qreduce.conformance.backends.official import context, ir
from qreduce.conformance.suite import all_cases

def verdict(text):
    try:
        ir.Module.parse(text)
    except ir.MLIRError as error:
        return str(error)
    return ""

with context():
    print(json.dumps([verdict(case.text) for case in all_cases()]))
"""

# MLIR's parser itself enforces these: the quantized type, and the fields of scatter's dimension numbers.
PARSED = re.compile(r"quantized_type_.*|scatter_i[4-9]")
SYNTAX_ERROR = re.compile(r": expected |custom op|use of |undefined|redefinition")


def test_the_official_parser_reads_every_case():
    pytest.importorskip("jax")
    done = subprocess.run([sys.executable, "-c", VERDICTS], capture_output=True, text=True, check=True, timeout=300)
    for case, verdict in zip(all_cases(), json.loads(done.stdout), strict=True):
        if case.kind != "invalid":
            assert verdict == "", case.id
        elif not PARSED.fullmatch(case.label):
            # It names an op if its own rules refuse that, so any other op's name points to a fault of the builder.
            assert set(re.findall(r"'(\w+\.\w+)' op", verdict)) <= {f"stablehlo.{case.label.rpartition('_')[0]}"}
            assert not SYNTAX_ERROR.search(verdict.partition("note:")[0]), (case.id, verdict)
