"""A failed or interrupted run leaves the old file and nothing else, and no output stream gives a traceback."""

import io
import os
import resource
import signal
import stat
import subprocess
import sys

import numpy as np
import pytest
from support import command, fold

import qreduce
from qreduce.files import npy
from qreduce.files.writing import replacing

TYPE = "tensor<100000xi32>"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = f"func.func @main() -> {TYPE} {{ %i = stablehlo.iota dim = 0 : {TYPE}\n return %i : {TYPE} }}"
    (tmp_path / "p.mlir").write_text(text)
    (tmp_path / "out.npz").write_bytes(b"old")
    return tmp_path


def assert_untouched(folder):
    assert sorted(os.listdir(folder)) == ["out.npz", "p.mlir"]
    assert (folder / "out.npz").read_bytes() == b"old"


def process(*arguments, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "env": environment, **options}
    return subprocess.run([sys.executable, "-m", "qreduce", *arguments], text=True, timeout=120, **options)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_while_writing(folder, monkeypatch, number):
    def interrupted(stream, array):
        stream.write(b"half")
        assert signal.getsignal(number) != signal.SIG_DFL  # or it would end the tests
        signal.raise_signal(number)

    monkeypatch.setattr(npy, "write_array", interrupted)
    usual = signal.default_int_handler if number == signal.SIGINT else signal.SIG_DFL
    before = signal.signal(number, usual)
    try:
        assert command("run", "p.mlir", "--output", "out.npz") == (128 + number, "", "qreduce: error: interrupted\n")
        assert signal.getsignal(number) == usual
    finally:
        signal.signal(number, before)
    assert_untouched(folder)


# jax warns of any fork once another test has started its threads.
forks = pytest.mark.filterwarnings("ignore:os.fork:RuntimeWarning")


@forks
def test_no_room_for_the_file(folder):
    def leave_little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 17, 1 << 17))

    done = process("run", "p.mlir", "--output", "out.npz", preexec_fn=leave_little_room)
    assert (done.returncode, done.stderr) == (2, "qreduce: error: cannot write out.npz: File too large\n")
    assert_untouched(folder)


def test_a_failed_run(folder):
    assert command("run", "p.mlir", "--output", "out.npz", "--max-memory", "1K").status == 2
    assert_untouched(folder)


@pytest.mark.parametrize("path", ["missing/out.npz", "new/", ".", "-", "p.mlir/out.npz"])
def test_a_path_that_cannot_be_written(folder, path):
    done = command("run", "p.mlir", "--output", path)
    assert done.status == 2
    assert "cannot write" in done.err
    assert_untouched(folder)


def test_a_read_only_file_is_kept(folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: False)  # root may write to any file
    with pytest.raises(qreduce.InputError, match="Permission denied"), replacing("out.npz"):
        pass
    assert_untouched(folder)


def test_the_null_device(folder, monkeypatch):
    monkeypatch.delattr(os, "replace")  # the device must be written, and never replaced
    (folder / "p.mlir").write_text(fold(1, "i8"))
    assert command("run", "p.mlir", "--input", "[1]", "--output", os.devnull).status == 0


def test_a_pipe_gets_a_whole_archive(folder):
    (folder / "p.mlir").write_text(fold(2, "i8"))
    read, write = os.pipe()
    assert command("run", "p.mlir", "--input", "[1, 2]", "--output", f"/dev/fd/{write}").status == 0
    os.close(write)
    with open(read, "rb") as pipe:
        assert np.load(io.BytesIO(pipe.read()))["result0"] == 3


def test_links_and_modes_survive(folder):
    (folder / "out.npz").chmod(0o600)
    (folder / "link.npz").symlink_to("out.npz")
    assert command("run", "p.mlir", "--output", "link.npz").status == 0
    assert (folder / "link.npz").is_symlink()
    assert stat.S_IMODE((folder / "out.npz").stat().st_mode) == 0o600
    with np.load("out.npz") as results:
        assert results["result0"][-1] == 99_999


@pytest.mark.parametrize("arguments", [["run", "p.mlir", "--format", "json"], ["--help"]])
def test_a_closed_pipe(folder, arguments):
    read, write = os.pipe()
    os.close(read)
    done = process(*arguments, stdout=write)
    os.close(write)
    assert (done.returncode, done.stderr) == (2, "")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_full_output_streams(folder):
    with open("/dev/full", "w") as full:
        done = process("run", "p.mlir", stdout=full)
        assert done.returncode == 2
        assert done.stderr == "qreduce: error: input or output failed: No space left on device\n"
        assert process("run", "missing.mlir", stderr=full).returncode == 2


@forks
def test_messages_stay_out_of_the_output_when_stderr_is_closed(folder):
    done = process("lint", "p.mlir", preexec_fn=lambda: os.close(2))
    assert (done.returncode, done.stdout) == (0, "")
