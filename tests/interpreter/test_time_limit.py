"""The time limit stops a job that would take hours, wherever it is."""

import inspect
import signal
import threading
import time

import numpy as np
import pytest
from kernel_programs import HAS_NATIVE, block, reduce_call

import qreduce
from qreduce.cli.main import main

ENDLESS = """func.func @main(%x: tensor<i32>) -> tensor<i32> {
  %r = stablehlo.while(%i = %x) : tensor<i32>
    cond { %go = stablehlo.compare EQ, %i, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
           stablehlo.return %go : tensor<i1> }
    do { %j = stablehlo.multiply %i, %i : tensor<i32>
         stablehlo.return %j : tensor<i32> }
  return %r : tensor<i32>
}"""
SIZE = 1 << 40
HORNER = block(["i8"], ["%c = stablehlo.multiply %a0, %a0 : T0", "%r0 = stablehlo.add %c, %b0 : T0"])
LONG_FOLD = str(reduce_call([1 << 20, 1 << 20], [0, 1], ["i8"], ["i8"], HORNER))
ONES = np.broadcast_to(np.int8(1), (1 << 20, 1 << 20))
ENGINES = ["fast", "numpy", "definition", *["native"] * HAS_NATIVE]


def limits(seconds=0.2):
    return qreduce.Limits(seconds=seconds, loop_steps=SIZE << 20, memory=2 * SIZE)


def assert_nothing_runs_on():
    time.sleep(0.1)
    before = time.process_time()
    time.sleep(0.1)
    assert time.process_time() - before < 0.02


@pytest.mark.parametrize("engine", ENGINES)
def test_a_loop_is_stopped(engine):
    with pytest.raises(qreduce.LimitExceeded, match=r"time limit of 0\.2 s; raise it with --max-seconds"):
        qreduce.run(ENDLESS, 3, engine=engine, limits=limits())
    assert_nothing_runs_on()


@pytest.mark.parametrize("engine", ["numpy", *["native"] * HAS_NATIVE])
def test_a_kernel_is_stopped_and_named(engine):
    module = qreduce.parse(LONG_FOLD)
    with pytest.raises(qreduce.LimitExceeded, match=r":2:\d+: stablehlo\.reduce: the job goes on"):
        qreduce.run(module, ONES, 0, engine=engine, limits=limits(0.5))
    assert_nothing_runs_on()


@pytest.mark.skipif(not HAS_NATIVE, reason="needs llvmlite")
def test_ctrl_c_reaches_compiled_code(request):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    threading.Timer(0.5, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        qreduce.run(LONG_FOLD, ONES, 0, engine="native", limits=limits(None))
    assert_nothing_runs_on()


@pytest.mark.parametrize("name", ["trace", "stats", "orders", "judge", "diff"])
def test_every_question_is_stopped(name):
    function = getattr(qreduce, name)
    keywords = {"claim": [1]} if "claim" in inspect.signature(function).parameters else {}
    with pytest.raises(qreduce.LimitExceeded, match="--max-seconds"):
        function(ENDLESS, ENDLESS.replace("multiply", "add") if name == "diff" else 3, limits=limits(), **keywords)


def test_a_job_that_ends_in_time_is_left_alone():
    text = ENDLESS.replace("EQ", "NE")
    assert qreduce.run(text, 3, limits=limits(30)) == [3]
    for seconds in np.linspace(1e-5, 3e-3, 40):  # about as long as it takes, so that the two race
        try:
            assert qreduce.run(text, 3, limits=limits(seconds)) == [3]
        except qreduce.LimitExceeded:
            continue


def test_the_flag(tmp_path, capsys):
    (path := tmp_path / "endless.mlir").write_text(ENDLESS)
    assert main(["run", str(path), "-i", "3", "--max-loop-steps", str(SIZE), "--max-seconds", "0.2"]) == 2
    assert "past the time limit of 0.2 s" in capsys.readouterr().err


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), float("inf"), "3"])
def test_a_limit_that_is_no_time_is_refused(seconds):
    with pytest.raises(qreduce.InputError, match="seconds must be a positive number"):
        qreduce.Limits(seconds=seconds)
