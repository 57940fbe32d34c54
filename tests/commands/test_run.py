import json

import numpy as np
import pytest
from support import ROOT, command, fold

from qreduce.spec.registry import CORE_OPS

# The stored results of each example, worked out on paper.
EXAMPLES = {
    "reduce": [[400, 10]],
    "reduce_window": [[260, 261, 135, -5]],
    "select_and_scatter": [[0, 200, 0, 7]],
    "scatter": [[200, 0, 5]],
    "all_reduce": [[[200, 3], [200, 3]]],
    "reduce_scatter": [[257, 2], [3, 4]],
    "batch_norm_training": [[[-8, -8], [8, 8]], [6, 20], [-126, -78]],
    "batch_norm_inference": [[[0], [2], [6]]],
    "batch_norm_grad": [[[8], [-8], [0], [0]], [-16], [16]],
    "uniform_quantize": [[10, 12, 8, 127]],
    "uniform_dequantize": [[[0, 127.5], [-2, 6]]],
}
FLAGS = {
    "reduce": ["--input", "[[100, 100, 100, 100], [1, 2, 3, 4]]"],
    "all_reduce": ["--replicas", "2", "--input", "[[100, 1], [100, 2]]"],
}


@pytest.fixture
def program(tmp_path):
    def saved(text):
        (tmp_path / "p.mlir").write_text(text)
        return tmp_path / "p.mlir"

    return saved


@pytest.mark.parametrize("engine", ["fast", "definition"])
@pytest.mark.parametrize("op", CORE_OPS)
def test_each_core_op_has_an_example(op, engine):
    done = command("run", ROOT / f"examples/{op}.mlir", *FLAGS.get(op, []), "--engine", engine, "--format", "json")
    assert [result["values"] for result in json.loads(done.out)["results"]] == EXAMPLES[op]


def test_a_quantized_result_is_printed_as_stored_and_real_values():
    done = command("run", ROOT / "examples/uniform_quantize.mlir")
    assert "stored: [ 10,  12,   8, 127]" in done.out and "58.5]" in done.out


def test_a_large_result_is_abbreviated_on_screen_and_whole_in_the_file(program, tmp_path):
    type = "tensor<100000xi32>"
    path = program(f"func.func @main() -> {type} {{ %i = stablehlo.iota dim = 0 : {type}\n return %i : {type} }}")
    done = command("run", path, "--output", tmp_path / "out.npz")
    assert "..." in done.out and "99999" in done.out and len(done.out) < 500
    assert np.array_equal(np.load(tmp_path / "out.npz")["result0"], np.arange(100000))


def test_an_output_named_npy_is_one(tmp_path):
    path = tmp_path / "out.npy"
    command("run", ROOT / "examples/scatter.mlir", "--output", path)
    done = command("run", ROOT / "examples/reduce_scatter.mlir", "--output", path)
    assert done.status == 2 and "name a .npz" in done.err
    assert np.load(path).tolist() == [200, 0, 5]


@pytest.mark.parametrize("literal", ["[7, 7]", "dense<7> : tensor<2xi8>", 'dense<"0x0707"> : tensor<2xi8>'])
def test_literals(program, literal):
    assert command("run", program(fold(2, "i8", "i32")), "--input", literal).out.split()[-1] == "14"


@pytest.mark.parametrize(
    ("text", "flags", "status", "words"),
    [
        (fold(2, "i16", "i8"), ["--input", "[1, 2]"], 1, "reduce_c6"),
        ("func.func @main( {", [], 1, "syntax"),
        (fold(2, "i8"), [], 2, "takes 1 argument"),
        (fold(2, "i8"), ["--input", "[1, 2.5]"], 2, "2.5"),
        (fold(2, "i8"), ["--input", "[1, 2"], 2, "literal"),
        (fold(2, "i8"), ["--input", "absent.npy"], 2, "absent.npy"),
        (fold(2, "i8"), ["--input", "[1, 2]", "--schedule", "fastest"], 2, "sequential"),
    ],
)
def test_a_mistake_gets_a_message_and_its_status(program, text, flags, status, words):
    done = command("run", program(text), *flags)
    assert (done.status, done.out) == (status, "") and words in done.err
