import io
import sys
import tracemalloc

import numpy as np
import pytest
from support import command, errors, fold

import qreduce

N = "tensor<i32>"
HUGE = "tensor<1000000x1000000xi32>"
ENDLESS = f"""func.func @main(%x: {N}) {{
  %yes = stablehlo.constant dense<true> : tensor<i1>
  %r = stablehlo.while(%i = %x) : {N} cond {{ stablehlo.return %yes : tensor<i1> }} do {{ stablehlo.return %i : {N} }}
  return
}}"""
# flag: (a program that takes one i32, more arguments)
PAST_A_LIMIT = [
    ("--max-file-size", ENDLESS, ["--max-file-size", "100"]),
    ("--max-nesting", "module {" * 20_000, []),
    ("--max-nesting", f"func.func @main(%x: {'tuple<' * 20_000}", []),
    ("--max-nesting", "!t0 = i8\n" + "".join(f"!t{i + 1} = tuple<!t{i}>\n" for i in range(300)), []),
    ("--max-nesting", ENDLESS, ["--input", f"dense<1> : {'tuple<' * 2000}{'>' * 2000}"]),
    ("--max-call-depth", f"func.func @main(%x: {N}) {{ call @main(%x) : ({N}) -> ()\n return }}", []),
    ("--max-loop-steps", ENDLESS, ["--max-loop-steps", "100"]),
    ("--max-processes", ENDLESS, ["--replicas", "100000", "--partitions", "100000"]),
    ("--max-memory", ENDLESS, ["--input", f"dense<1> : {HUGE}"]),
    ("--max-memory", f"func.func @main(%x: {N}) {{ %i = stablehlo.iota dim = 0 : {HUGE}\n return }}", []),
]


@pytest.mark.parametrize(("flag", "text", "more"), PAST_A_LIMIT, ids=[row[0] for row in PAST_A_LIMIT])
def test_a_refusal_names_its_flag(tmp_path, flag, text, more):
    (tmp_path / "p.mlir").write_text(text)
    done = command("run", tmp_path / "p.mlir", "--input", "1", *more)
    assert done.status == 2
    assert f"raise it with {flag}" in done.err


def test_standard_input_has_the_file_size_limit(monkeypatch):
    for size, status in ((len(ENDLESS), 0), (len(ENDLESS) - 1, 2)):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(ENDLESS.encode())))
        done = command("lint", "-", "--max-file-size", size)
        assert (done.status, "--max-file-size" in done.out) == (status, status == 2)


def test_memory_counts_all_arguments_and_all_results(tmp_path):
    type = "tensor<600xi8>"
    two_arguments = f"func.func @main(%x: {type}, %y: {type}) {{ return }}"
    two_results = f"func.func @main(%x: {type}) -> ({type}, {type}) {{ return %x, %x : {type}, {type} }}"
    x = np.zeros(600, np.int8)
    for text, arguments in ((two_arguments, [x, x]), (two_results, [x]), (fold(600, "i16"), [x])):
        qreduce.run(text, *arguments, limits=qreduce.Limits(memory=1300))
        with pytest.raises(qreduce.LimitExceeded, match="--max-memory"):
            qreduce.run(text, *arguments, limits=qreduce.Limits(memory=1000))
    np.save(tmp_path / "x.npy", x)
    (tmp_path / "p.mlir").write_text(two_arguments)
    done = command("run", tmp_path / "p.mlir", *["--input", tmp_path / "x.npy"] * 2, "--max-memory", 1000)
    assert "x.npy declares needs 600 bytes beside the 600 bytes in use" in done.err


def nested_branches(depth):
    body = f"stablehlo.return %x : {N}"
    for i in range(depth):
        body = f"""%r{i} = stablehlo.while(%i{i} = %x) : {N}
        cond {{ stablehlo.return %no : tensor<i1> }} do {{ {body} }}
        stablehlo.return %r{i} : {N}"""
    return f"func.func @main(%x: {N}) -> {N} {{ %no = stablehlo.constant dense<false> : tensor<i1>\n{body} }}"


def test_nesting_works_up_to_its_limit_and_beyond_with_the_flag(tmp_path):
    assert qreduce.run(nested_branches(199), 7) == [7]
    (tmp_path / "p.mlir").write_text(nested_branches(600))
    before = sys.getrecursionlimit()
    try:
        assert command("run", tmp_path / "p.mlir", "--input", 7, "--max-nesting", 601).status == 0
    finally:
        sys.setrecursionlimit(before)


def test_nesting_beyond_pythons_stack_is_a_limit_too():
    limits = qreduce.Limits(nesting=10**6)
    assert errors("module {" * 5000 + "}" * 5000, limits=limits) == ["limit-exceeded"]
    with pytest.raises(qreduce.Error, match="Python's stack"):
        qreduce.run(nested_branches(1200), 7, limits=limits)


@pytest.mark.parametrize("bound", [0, -1, 1.5, "1G", None])
def test_a_limit_is_a_positive_integer(bound):
    with pytest.raises(qreduce.InputError, match="memory must be a positive integer"):
        qreduce.Limits(memory=bound)


def test_lint_allocates_nothing_from_a_declared_shape():
    size = 30_000_000
    texts = [
        fold(size, "i8", "i32"),
        fold(4, "i8").replace("array<i64: 0>", "dense<0> : tensor<1000000xi64>"),
        f"func.func @main() {{ %c = stablehlo.constant dense<1> : tensor<{size}xi64>\n return }}",
        f'func.func @main() {{ %c = stablehlo.constant dense<"0x01"> : tensor<{size}xi1>\n return }}',
        f"""func.func @main() {{ %c = stablehlo.constant dense<1> : tensor<{size}xi64>
        %i = stablehlo.dynamic_iota %c, dim = 0 : (tensor<{size}xi64>) -> tensor<?xi8>\n return }}""",
    ]
    errors(fold(4, "i8"))  # loads the modules, which are not the subject
    tracemalloc.start()
    found = list(map(errors, texts))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(map(bool, found)) == [False, True, False, False, True]
    assert peak < 4 << 20  # the smallest of these tensors takes 8 MB
