"""Backends that hang, and runs that are cut short, leave no process and no file behind."""

import os
import shlex
import signal
import subprocess
import sys
import time

import pytest

import qreduce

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


@pytest.mark.parametrize("backend", ["reference", "xla"])
def test_without_jax_the_error_gives_the_install_command(tmp_path, monkeypatch, backend):
    for name in ("jax", "jaxlib"):
        (tmp_path / f"{name}.py").write_text(f"raise ModuleNotFoundError('No module named {name}')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(qreduce.Unsupported, match=f"the {backend} backend needs jax .* pip install"):
        qreduce.conform(CASE, backends=backend)
