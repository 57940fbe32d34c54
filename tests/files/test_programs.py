"""Programs that are not StableHLO text. A worker takes a second to start, so most cases translate in this process."""

import struct
import sys

import numpy as np
import pytest
from support import command

import qreduce

jax = pytest.importorskip("jax")

from qreduce.files.formats import bytecode_of_export  # noqa: E402
from qreduce.files.translator import translated  # noqa: E402

X = np.arange(6, dtype=np.float32).reshape(2, 3)
JOB = jax.jit(lambda x: (x * x).sum(1))
HLO = "HloModule m\nENTRY main {\n x = f32[2,3]{1,0} parameter(0)\n %s\n}"


@pytest.fixture(scope="module")
def export():
    pytest.importorskip("flatbuffers")
    return jax.export.export(JOB)(X).serialize()


def from_hlo(text):
    return translated(text.encode(), is_hlo=True)


def test_an_export_runs(export):
    assert qreduce.run(export, X)[0].tolist() == [5, 50]


def test_an_export_that_is_cut_anywhere_is_refused(export):
    for end in range(80, len(export) - 4, 7):
        (found,) = qreduce.verify(export[:end])
        assert found.label == "foreign-format" and "cut short" in found.message


def test_bytecode_keeps_the_names_of_arguments(export):
    assert 'loc("x")' in translated(bytes(bytecode_of_export(export)), is_hlo=False)


def test_a_folder_is_searched_by_content(export, tmp_path):
    (tmp_path / "dump.txt").write_text(
        "// saved\r\n" + HLO % "y = f32[2] parameter(1)\r\n ROOT r = f32[2,3] add(x, y)", "utf-16"
    )
    (tmp_path / "cut").write_bytes(bytecode_of_export(export)[:200])
    (tmp_path / "notes.txt").write_text("x = f32[2] is what it printed")
    (tmp_path / "model.tflite").write_bytes(struct.pack("<I", 28) + b"TFL3" + bytes(100))
    done = command("lint", tmp_path)
    assert done.status == 2 and "in 2 files" in done.err
    assert "[add_c1]" in done.out and "cannot read this as MLIR bytecode" in done.out


def test_the_size_limit_holds_for_the_text_too():
    with pytest.raises(qreduce.LimitExceeded, match="as StableHLO text"):
        qreduce.parse(HLO % "ROOT r = f32[2,3] negate(x)", limits=qreduce.Limits(file_size=150))


@pytest.mark.parametrize(
    ("ending", "words"), [("import os; os.abort()", "stopped with status"), ("1 / 0", "ZeroDivisionError")]
)
def test_a_worker_that_dies_is_reported(ending, words, tmp_path, monkeypatch):
    (tmp_path / "jaxlib.py").write_text(ending)
    monkeypatch.syspath_prepend(tmp_path)
    (found,) = qreduce.verify(b"ML\xefR\0")
    assert found.label == "foreign-format" and words in found.message


def test_without_the_extra_the_message_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "jaxlib", None)
    (found,) = qreduce.verify("HloModule m")
    assert "HLO text" in found.message and "qreduce[jax]" in found.message


def test_optimized_hlo_gives_what_xla_gives():
    job = jax.jit(lambda x: (jax.lax.top_k(jax.lax.erf(x.T / 9), 1)[0], (x.T @ x).reshape(-1)[::2].sum()))
    results = qreduce.run(from_hlo(job.lower(X).compile().as_text()), X)
    for result, expected in zip(results, job(X), strict=True):
        np.testing.assert_allclose(result, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("ops", "expected"),
    [
        ("ROOT r = f32[3,2]{1,0} bitcast(x)", X.reshape(3, 2)),
        ("ROOT r = f32[3,2]{0,1} bitcast(x)", X.T),
        ("ROOT r = s32[6]{0} bitcast(x)", X.view(np.int32).ravel()),
        ("y = f32[2,3]{0,1} copy(x)\n ROOT r = f32[6]{0} bitcast(y)", X.T.ravel()),
        ("ROOT r = f32[3,1,2]{1,0,2} bitcast(x)", X.T[:, None]),
        ("y = f32[1] slice(f32[6] reshape(x)), slice={[4:5]}\n ROOT r = f32[] bitcast(y)", X[1, 1]),
    ],
)
def test_a_bitcast_follows_the_layouts(ops, expected):
    np.testing.assert_array_equal(qreduce.run(from_hlo(HLO % ops), X)[0], expected, strict=True)


def test_a_bitcast_between_tiles_is_not_guessed():
    with pytest.raises(qreduce.Unsupported, match="bitcast"):
        qreduce.run(from_hlo(HLO % "ROOT r = f32[3,2]{1,0:T(2,128)} bitcast(x)"), X)


def test_a_constant_that_hlo_leaves_out_gets_no_data():
    text = from_hlo(HLO % 'c = f32[2,3] constant({...})\n ROOT r = f32[2,3] add(x, c), metadata={op_name="a[...]"}')
    with pytest.raises(qreduce.Unsupported, match="not in the text"):
        qreduce.run(text, X)
    with pytest.raises(qreduce.InputError, match=r"line 4: .* left out"):
        from_hlo(HLO % "ROOT c = (f32[20], f32[]) constant(({...}, 1))")


def test_bare_instructions_and_the_grid():
    assert qreduce.run(from_hlo("p = s8[2] parameter(0)\nROOT n = s8[2] negate(p)"), [1, 2])[0].tolist() == [-1, -2]
    text = from_hlo("HloModule m, replica_count=3\nENTRY e { ROOT r = u32[] replica-id() }")
    assert qreduce.run(text)[0].tolist() == [0, 1, 2]


def test_pasted_computations_need_no_header():
    text = """%twice (a: s8[]) -> s8[] {\n %a = s8[] parameter(0)\n ROOT %b = s8[] add(s8[] %a, s8[] %a)\n}
    ENTRY %main (p: s8[]) -> s8[] {\n %p = s8[] parameter(0)\n ROOT %r = s8[] call(%p), to_apply=%twice\n}"""
    assert qreduce.run(from_hlo(text), 4)[0] == 8


def test_a_lit_test_holds_several_modules():
    first = f"// RUN: tool %s\n// -----\n{HLO % 'ROOT r = f32[2,3] negate(x)'}\n// -----\n"
    assert qreduce.parse(from_hlo(first + HLO % "ROOT r = f32[2,3] abs(x)")).functions == ["main", "main"]
    with pytest.raises(qreduce.InputError, match="line 12,"):
        from_hlo(first + HLO % "ROOT r = f32[2,3] abs(nope)")


def test_a_dot_keeps_its_algorithm():
    dot = "dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0}, algorithm=dot_bf16_bf16_f32"
    text = from_hlo(HLO % f"y = f32[3] constant({{0, 1.001, 0}})\n ROOT r = f32[2] {dot}")
    assert qreduce.run(text, X)[0].tolist() == [1, 4]


def test_started_work_is_done():
    text = from_hlo(HLO % "s = (f32[2,3], f32[2,3], u32[]) copy-start(x)\n ROOT r = f32[2,3] copy-done(s)")
    np.testing.assert_array_equal(qreduce.run(text, X)[0], X)


def test_an_all_to_all_of_whole_operands():
    text = """HloModule m, replica_count=2\nENTRY e { a = s8[1] parameter(0)\n b = s8[1] parameter(1)
      ROOT r = (s8[1], s8[1]) all-to-all(a, b), replica_groups={{0,1}} }"""
    first, second = qreduce.run(from_hlo(text), [[1], [2]], [[10], [20]])
    assert (first.tolist(), second.tolist()) == ([[1], [10]], [[2], [20]])


def test_an_all_to_all_along_a_mesh_as_xla_compiles_it():
    text = """HloModule m, num_partitions=2\nENTRY e { a = s8[1] parameter(0)\n b = s8[1] parameter(1)
      ROOT r = (s8[1], s8[1]) all-to-all(a, b), channel_id=1, replica_groups=mesh['x'=2] {'x'} }"""
    assert qreduce.run(from_hlo(text), [[1], [2]], [[10], [20]])[0].tolist() == [[1], [10]]


def test_a_fault_in_hlo_has_its_place():
    with pytest.raises(qreduce.InputError, match=r"line 4, column \d+: .*nope"):
        from_hlo(HLO % "ROOT r = f32[2,3] negate(nope)")
