"""The cases are real MLIR, so that a peer's verdict is about a constraint and not about our spelling."""

import json
import re
import subprocess
import sys

import pytest

from qreduce.conformance.suite import all_cases

VERDICTS = """
import json, sys
from qreduce.files.translator import context, ir
from qreduce.conformance.suite import all_cases

def verdict(text):
    try:
        ir.Module.parse(text)
    except ir.MLIRError as error:
        return str(error)
    return ""

with context():
    for case in list(all_cases())[int(sys.argv[1]) :]:
        print(json.dumps(verdict(case.text)), flush=True)
"""

# MLIR's parser itself enforces these: the quantized type, and the fields of scatter's dimension numbers.
PARSED = re.compile(r"quantized_type_.*|scatter_i[4-9]")
SYNTAX_ERROR = re.compile(r": expected |custom op|use of |undefined|redefinition")


def official_verdicts(count):
    """jaxlib 0.12's verifier crashes on a few invalid programs, so it is started again after each."""
    verdicts, crashes = [], 0
    while len(verdicts) < count:
        done = subprocess.run([sys.executable, "-c", VERDICTS, str(len(verdicts))], capture_output=True, timeout=300)
        verdicts += map(json.loads, done.stdout.splitlines())
        if done.returncode:
            crashes += 1
            assert done.returncode < 0 and crashes <= 10, done.stderr
            verdicts.append("the verifier crashed")
    return verdicts


def test_the_official_parser_reads_every_case():
    pytest.importorskip("jax")
    cases = list(all_cases())
    for case, verdict in zip(cases, official_verdicts(len(cases)), strict=True):
        if case.kind != "invalid":
            assert verdict == "", case.id
        elif not PARSED.fullmatch(case.label):
            # It names an op if its own rules refuse that, so any other op's name points to a fault of the builder.
            assert set(re.findall(r"'(\w+\.\w+)' op", verdict)) <= {f"stablehlo.{case.label.rpartition('_')[0]}"}
            assert not SYNTAX_ERROR.search(verdict.partition("note:")[0]), (case.id, verdict)
