"""Backends that hang, and runs that are cut short, leave no process and no file behind."""

import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

import qreduce
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Request

CASE = "reduce_c6-add_i8_in_i32"


def hanging(pids):
    """A tool whose `run` starts a child that never ends."""
    script = f"test $1 = verify && exit 0; sleep 600 & echo $$ $PPID $! > {pids}.new; mv {pids}.new {pids}; wait"
    return "command:" + shlex.join(["sh", "-c", script, "sh"])


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


def eventually(condition):
    for _ in range(600):
        if condition():
            return True
        time.sleep(0.05)
    return False


def test_a_hang_is_a_crash_and_the_run_goes_on(tmp_path):
    pids = tmp_path / "pids"
    results = qreduce.conform(CASE, "reduce_c7-empty_axes", backends=hanging(pids), timeout=2, jobs=1)
    assert [(result.outcome, result.reason) for result in results] == [("crash", "gave no answer in 2 s"), ("pass", "")]
    assert eventually(lambda: not any(map(is_running, pids.read_text().split())))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_run_that_is_cut_short_leaves_nothing(tmp_path, stop):
    pids, scratch, report = tmp_path / "pids", tmp_path / "scratch", tmp_path / "report"
    scratch.mkdir()
    report.write_text("old")
    with subprocess.Popen(
        [sys.executable, "-m", "qreduce", "conform", CASE, "--backend", hanging(pids), "--output", report],
        env={**os.environ, "TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        assert eventually(pids.exists)
        assert all(map(is_running, pids.read_text().split()))
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()  # this waits for the worker too, which shares the pipe
    assert eventually(lambda: not any(map(is_running, pids.read_text().split())))
    assert (list(scratch.iterdir()), report.read_text()) == ([], "old")


def test_a_script_needs_no_main_guard(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import qreduce\nprint(qreduce.conform('reduce_c6-same_type', backends='command:true')[0].outcome)"
    )
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("pass\n", "")


@pytest.mark.parametrize("backend", ["reference", "xla", "iree"])
def test_without_its_extra_the_error_gives_the_install_command(tmp_path, monkeypatch, backend):
    for name in ("jax", "jaxlib", "iree"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(qreduce.Unsupported, match=f"the {backend} backend .* needs the extra .* pip install"):
        qreduce.conform(CASE, backends=backend)


@pytest.fixture(scope="module")
def parrot():
    """A tool that prints the program, and crashes."""
    with opened("command:" + shlex.join(["sh", "-c", 'cat "$1"; exit 1'])) as backend:
        yield backend


@pytest.mark.parametrize(
    ("output", "reason"),
    [
        ("LLVM ERROR: no lanes\nStack dump:\n0.\tProgram arguments: opt\n #0 0x7f in f\n", "LLVM ERROR: no lanes"),
        ("error: no lanes\n" + "%0 = a dump of the program\n" * 9000, "error: no lanes"),
        ("working\n" * 20000 + "error: no lanes\ndone\n", "error: no lanes"),
        ("no lanes\nStack dump without symbol names:\n0  libIREE.so 0x00007f\n1  libc.so.6 0x00007e\n", "no lanes"),
        ("no lanes\n*** Check failure stack trace: ***\n    @     0x7f  f()\n", "no lanes"),
        ('Traceback (most):\n  File "a.py", line 1\n    if error: f()\nKeyError: 3\n-----\nsee more\n', "KeyError: 3"),
        (
            "'main' panicked at a.rs:2:5:\nno lanes\nstack backtrace:\n  0: a::f\n",
            "'main' panicked at a.rs:2:5: no lanes",
        ),
        ("terminate called after throwing\n  what():  no lanes\nAborted\n", "what():  no lanes"),
    ],
    ids=range(8),
)
def test_a_crashs_reason_is_its_error_line(parrot, output, reason):
    (answer,) = parrot.ask([Request(output)])
    assert (answer.status, answer.reason) == ("crash", f"exited with status 1: {reason}")
