"""The real `reference`, `xla` and `iree` backends, on a few cases and on the faults that docs/peers.md lists."""

from importlib.metadata import version

import pytest
from support import ROOT, command

import qreduce
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Request
from qreduce.conformance.findings import read_reproducer
from qreduce.conformance.fuzzing import assess
from qreduce.conformance.literals import read_literal

REPRODUCERS = sorted((ROOT / "docs/reproducers").glob("*/*.mlir"))
# Each way that values cross to a peer and back, and each way that it answers.
PASS_ON_BOTH = [
    *("reduce_c6-same_type", "reduce_c6-i16_to_i8", "reduce_c6-add_f16", "reduce_c6-add_complex"),
    *("reduce_c6-or_i1", "reduce_c7-argmax", "all_reduce_c5-add_f16", "all_reduce_c6-partitions_stay_apart"),
]


def require_jax(version=None):
    jaxlib = pytest.importorskip("jaxlib")
    pytest.importorskip("jax")
    if version not in (None, jaxlib.__version__):
        pytest.skip(f"the faults are those of jaxlib {version}")


@pytest.mark.parametrize("backend", ["reference", "xla"])
def test_a_peer_passes_what_it_gets_right(backend):
    require_jax()
    results = qreduce.conform(*PASS_ON_BOTH, backends=backend)
    assert [(result.name, result.reason) for result in results if result.outcome != "pass"] == []


def test_a_peers_faults_are_recorded_and_the_run_goes_on():
    require_jax("0.10.2")
    names = ["f32_to_f16", "quantized_i32_to_i8", "add_i8_in_i32", "add_quantized", "add_f16"]
    results = qreduce.conform(*(f"reduce_c6-{name}" for name in names), backends=["reference", "xla"])
    outcomes = {(result.backend, result.name): result.outcome for result in results}
    assert [outcomes["reference", name] for name in names] == ["fail", "pass", "crash", "unsupported", "pass"]
    assert [outcomes["xla", name] for name in names] == ["pass", "unsupported", "unsupported", "unsupported", "pass"]


def test_stored_integers_cross_to_the_official_interpreter_unchanged():
    require_jax()
    stored = {"i8": "-100", "u8": "200", "ui8": "200", "i4": "-7", "u4": "15"}
    requests = []
    for storage, value in stored.items():
        type = f"tensor<!quant.uniform<{storage}:f32, 0.5>>"
        array = read_literal(f"dense<{value}> : tensor<{storage.replace('ui', 'u').replace('u', 'ui')}>")
        requests.append(Request(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}", (array,)))
    with opened("reference") as backend:
        assert [trial.outcome for trial in map(assess, requests, backend.ask(requests))] == ["legal"] * len(stored)


@pytest.mark.parametrize("name", ["reference", "xla", "iree"])
def test_each_listed_fault_reproduces(name):
    if name != "iree":
        require_jax("0.10.2")
    elif not (pytest.importorskip("iree.compiler") and version("iree-base-compiler").startswith("3.14.")):
        pytest.skip("the faults are those of IREE 3.14")
    requests = [read_reproducer(str(path)) for path in REPRODUCERS if path.parent.name == name]
    with opened(name) as backend:
        trials = map(assess, requests, backend.ask(requests))
        assert [trial.outcome for trial in trials] == [request.text.split()[4].strip(":") for request in requests]


def test_each_reproducer_is_listed_and_legal_on_qreduce():
    page = (ROOT / "docs/peers.md").read_text(encoding="utf-8")
    assert [path.name for path in REPRODUCERS if f"(reproducers/{path.parent.name}/{path.name})" not in page] == []
    replayed = command("fuzz", "--backend", "qreduce", "--replay", *REPRODUCERS)
    assert replayed.out.count(".mlir: legal") == len(REPRODUCERS) > 0


def test_the_fuzzer_finds_known_faults_unprompted():
    require_jax("0.10.2")
    findings = qreduce.fuzz("scatter", backend="reference", cases=12).findings
    found = {(finding.outcome, finding.features) for finding in findings}
    assert found >= {("crash", ("promotion",)), ("illegal", ("arguments that are used again",))}


def test_each_kind_of_value_crosses_to_iree_and_back():
    pytest.importorskip("iree.compiler")
    literals = ["[true, false]> : tensor<2xi1>", "[200, 1]> : tensor<2xui8>", "[-3, 1]> : tensor<2xi64>"]
    literals += ["[[1.5, -2.0]]> : tensor<1x2xbf16>", "0.1> : tensor<f64>", "[(1.0, 2.0)]> : tensor<1xcomplex<f32>>"]
    types = [literal.partition(" : ")[2] for literal in literals]
    sums = "".join(f"%y{i} = stablehlo.add %x{i}, %x{i} : {type}\n" for i, type in enumerate(types))
    text = (
        f"func.func @main({', '.join(f'%x{i}: {type}' for i, type in enumerate(types))}) -> ({', '.join(types)}) {{\n"
        f"{sums}return {', '.join(f'%y{i}' for i in range(len(types)))} : {', '.join(types)}\n}}"
    ).replace("add %x0", "or %x0")
    request = Request(text, tuple(read_literal(f"dense<{literal}") for literal in literals))
    with opened("iree") as backend:
        ran, refused = backend.ask([request, Request(text.replace("%x1, %x1", "%x1, %x9"))])
    assert (assess(request, ran).outcome, backend.version[:5]) == ("legal", "IREE ")
    assert (refused.status, refused.reason) == ("rejected", "use of undeclared SSA value name")
