"""qreduce beside hand-written NumPy, XLA's CPU backend and the official interpreter. Every result is checked."""

import statistics
from functools import partial

import jax
import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jobs import Job, least_times, require_close
from workloads import WORKLOADS

from qreduce.files.translator import context

TOOLS = ("qreduce", "first", "no extra", "NumPy", "XLA", "first", "official")
_SLICE = 256  # the official interpreter gets this many times fewer elements


def time_officially(name, job, expected, tolerance=0):
    with context(), ir.Location.unknown():
        module = ir.Module.parse(job.text)
        arguments = [ir.DenseElementsAttr.get(np.ascontiguousarray(x)) for x in job.arguments]
        results = []
        (seconds,) = least_times(lambda: results.append(stablehlo.eval_module(module, arguments)), turns=2, seconds=1)
        require_close(f"{name}, official interpreter", [_array(result) for result in results[0]], expected, tolerance)
    return seconds


def _array(attribute):
    attribute = ir.DenseElementsAttr(attribute)
    return np.broadcast_to(np.asarray(attribute), ir.ShapedType(attribute.type).shape)


def measure(workload):
    """Seconds for each of `TOOLS`."""
    job, jitted = workload.job(workload.size), jax.jit(partial(workload.in_jax, jax))
    on_device, run = jax.device_put(job.arguments), job.runner()

    def on_xla():
        return jax.block_until_ready(jitted(*on_device))

    first, compiling = (least_times(action, turns=1)[0] for action in (run, on_xla))
    expected = workload.in_numpy(*job.arguments)
    require_close(f"{workload.name}, qreduce", run(), expected, workload.tolerance)
    require_close(f"{workload.name}, XLA", on_xla(), expected, workload.tolerance)
    # Each has a stretch of its own, as XLA's threads keep a core busy for a while after a run.
    actions = run, job.runner(engine="numpy"), lambda: workload.in_numpy(*job.arguments), on_xla
    ours, *others = (least_times(action, turns=15, seconds=0.5)[0] for action in actions)

    size = max(workload.size // _SLICE, 1)
    arguments = workload.job(size).arguments
    plain = Job(jitted.lower(*arguments).as_text(), arguments)
    official = time_officially(workload.name, plain, workload.in_numpy(*arguments), workload.tolerance)
    return [ours, first, *others, compiling, official * workload.size / size]


def table():
    times = {workload.name: measure(workload) for workload in WORKLOADS}
    rows = [[name, *[f"{seconds * 1000:,.{int(seconds < 0.1)}f}" for seconds in own]] for name, own in times.items()]
    xla = TOOLS.index("XLA")
    means = [statistics.geometric_mean(own[i] / own[xla] for own in times.values()) for i in range(len(TOOLS))]
    rows.append(["**geometric mean, XLA = 1**", *[f"**{mean:,.{2 if mean < 100 else 0}f}**" for mean in means]])
    return ["Workload (ms)", *TOOLS], rows
