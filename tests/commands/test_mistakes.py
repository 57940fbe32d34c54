"""Slips on the command line lose nothing, and blame no backend."""

import shlex
import shutil
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file
from support import ROOT, command, fold

import qreduce
from qreduce.files import extras

RANDOM = "--random-inputs", "0"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sum.mlir").write_text(fold(4, "i8", "i32"))
    Path("max.mlir").write_text(fold(4, "i8", "i32", "maximum"))


WRITERS = [
    ("run", "sum.mlir", *RANDOM, "-o"),
    ("run", "sum.mlir", *RANDOM, "--trace"),
    ("diff", "max.mlir", "sum.mlir", "--witness"),
    ("lower", "sum.mlir", "-o"),
]


@pytest.mark.parametrize("words", WRITERS)
def test_an_output_does_not_replace_the_program(words):
    done = command(*words, "./sum.mlir")
    assert done.status == 2 and "it is also an input" in done.err
    assert Path("sum.mlir").read_text() == fold(4, "i8", "i32")


@pytest.mark.parametrize("words", WRITERS)
def test_a_missing_folder_is_met_before_the_program_is_read(words):
    Path("sum.mlir").write_text("func.func @main(")
    assert command(*words, "no/out") == (2, "", "qreduce: error: cannot write no/out: its folder does not exist\n")


def test_weights_are_not_replaced_by_a_npz_of_their_name():
    Path("w.safetensors").write_bytes(b"weights")
    done = command("run", "sum.mlir", *RANDOM, "-o", "w.safetensors")
    assert done.status == 2 and "name a .npz" in done.err
    assert Path("w.safetensors").read_bytes() == b"weights"


def test_an_empty_export_is_not_lowered_to_an_empty_file():
    Path("sum.mlir").write_text("")
    assert command("lower", "sum.mlir") == (2, "", "qreduce: error: sum.mlir has no function to lower\n")


@pytest.mark.parametrize("attributes", ["", "attributes {mhlo.num_replicas = 2 : i32}"])
def test_bisect_does_not_blame_a_backend_for_a_grid_that_it_never_got(attributes):
    text = f"module {attributes} {{\n{(ROOT / 'examples/all_reduce.mlir').read_text()}}}"
    with pytest.raises(qreduce.Unsupported, match="runs on several processes"):
        qreduce.bisect(text, [1, 2], backend="qreduce")


def test_bisect_takes_a_program_that_starts_its_own_grid():
    shutil.copy(ROOT / "examples/reduce_scatter.mlir", "grid.mlir")
    assert command("bisect", "grid.mlir", *RANDOM, "--backend", "qreduce").status == 0


@pytest.mark.parametrize("words", ["lint long.mlir", "lower long.mlir", "conform", "fuzz --backend qreduce"])
def test_every_job_has_a_time_limit(words):
    command(words.split()[0], "--help")  # imports are not what is to be cut short
    Path("long.mlir").write_text("// -----\n".join([fold(4, "i8")] * 2000))
    done = command(*words.split(), "--max-seconds", "0.05")
    assert done.status == 2 and "--max-seconds" in done.err and "time limit" in done.err


def test_bisect_keeps_to_the_time_limit_from_python():
    def backend(text, arguments):
        for _ in range(1000):
            time.sleep(0.01)

    with pytest.raises(qreduce.LimitExceeded, match="time limit"):
        qreduce.bisect(Path("sum.mlir"), [1, 2, 3, 4], backend=backend, limits=qreduce.Limits(seconds=0.05))


@pytest.mark.parametrize("has_pip", [True, False])
def test_an_extra_is_installed_for_the_python_that_lacks_it(has_pip, monkeypatch):
    monkeypatch.setattr(extras, "is_installed", lambda module: has_pip)
    words = shlex.split(str(extras.missing("lsp", "this")).partition("install it with: ")[2])
    install = ["pip", "install", "qreduce[lsp]"]
    assert words == ([sys.executable, "-m", *install] if has_pip else ["uv", *install, "--python", sys.executable])


def test_bisect_does_not_blame_a_backend_for_an_elided_constant():
    Path("p.mlir").write_text("%w = stablehlo.constant dense_resource<__elided__> : tensor<2xf32>")
    done = command("bisect", "p.mlir", "--backend", "qreduce")
    assert done.status == 2 and "not in the text" in done.err and "--random-inputs" in done.err
    assert command("bisect", "p.mlir", "--backend", "qreduce", *RANDOM).status == 0


def test_bisect_does_not_call_a_gspmd_program_invalid():
    text = """module attributes {mhlo.num_partitions = 2 : i32} { func.func @main(%x: tensor<2xi8>) -> tensor<2xi8> {
      %0 = stablehlo.custom_call @Sharding(%x) {mhlo.sharding = "{devices=[2]<=[2]}"} : (tensor<2xi8>) -> tensor<2xi8>
      %1 = stablehlo.custom_call @SPMDFullToShardShape(%0) {mhlo.sharding = "{manual}"} : (tensor<2xi8>) -> tensor<1xi8>
      %2 = stablehlo.custom_call @SPMDShardToFullShape(%1) {mhlo.sharding = "{devices=[2]<=[2]}"}
        : (tensor<1xi8>) -> tensor<2xi8>
      return %2 : tensor<2xi8> } }"""
    assert qreduce.run(text, [1, 2])[0].tolist() == [1, 2]
    with pytest.raises(qreduce.Unsupported, match="runs on several processes"):
        qreduce.bisect(text, [1, 2], backend="qreduce")


def test_the_same_weights_fit_a_lowered_program():
    Path("p.mlir").write_text(
        """func.func @main(%dense.bias: tensor<i8>, %arg1: tensor<i8>) -> tensor<i8> {
          %0 = stablehlo.subtract %dense.bias, %arg1 : tensor<i8>
          return %0 : tensor<i8> }"""
    )
    save_file({"dense.bias": np.array(7, np.int8)}, "w.safetensors")
    command("lower", "p.mlir", "-o", "plain.mlir")
    assert command("run", "plain.mlir", "-i", "2", "-i", "w.safetensors").out.split()[-1] == "5"
