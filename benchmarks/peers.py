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

TOOLS = ("qreduce", "NumPy", "XLA, warm", "XLA, compiling", "official interpreter")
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

    (compiling,) = least_times(on_xla, turns=1)
    expected = workload.in_numpy(*job.arguments)
    require_close(f"{workload.name}, qreduce", run(), expected, workload.tolerance)
    require_close(f"{workload.name}, XLA", on_xla(), expected, workload.tolerance)
    # Each has a stretch of its own, as XLA's threads keep a core busy for a while after a run.
    times = [least_times(action, turns=15)[0] for action in (run, lambda: workload.in_numpy(*job.arguments), on_xla)]

    size = max(workload.size // _SLICE, 1)
    arguments = workload.job(size).arguments
    plain = Job(jitted.lower(*arguments).as_text(), arguments)
    official = time_officially(workload.name, plain, workload.in_numpy(*arguments), workload.tolerance)
    return [*times, compiling, official * workload.size / size]


def measure_all():
    return {workload.name: measure(workload) for workload in WORKLOADS}


def table(times):
    rows = [
        [name, *[f"{seconds * 1000:,.{1 if seconds < 1 else 0}f}" for seconds in own]] for name, own in times.items()
    ]
    means = [statistics.geometric_mean(own[i] / own[1] for own in times.values()) for i in range(len(TOOLS))]
    rows.append(["**geometric mean, NumPy = 1**", *[f"**{mean:,.{2 if mean < 100 else 0}f}**" for mean in means]])
    return ["Workload (ms)", *TOOLS], rows


def losses(times):
    lines = []
    for i in (1, 2):
        lost = [f"{name} ({own[0] / own[i]:.1f} times)" for name, own in times.items() if own[0] > 1.05 * own[i]]
        lines.append(f"- Slower than {TOOLS[i]}: {'; '.join(lost) or 'none of these'}.")
    return "\n".join(lines)
