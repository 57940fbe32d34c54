"""The models in qreduce and on XLA's CPU backend, which gets what `qreduce.lower` makes of them."""

import jax
import models
from jaxlib import xla_client
from jobs import least_times, require_close

import qreduce

# XLA sums floats in another order, and in int8 a step that rounds the other way spreads through the later layers.
VARIANTS = [("f32", "standard", 1e-3), ("int8", "standard", 8), ("int8", "fixed-double", 8)]


def times_on_xla(text, arguments):
    """The first call, which compiles; a later one; and the results."""
    device, executables = jax.devices("cpu")[0], []
    on_device = jax.device_put(arguments, device)

    def run():
        if not executables:
            executables.append(device.client.compile_and_load(text, [device], xla_client.CompileOptions()))
        return jax.block_until_ready(executables[0].execute(on_device))

    return *least_times(run, turns=1), *least_times(run, seconds=1), run()


def table():
    rows = []
    for name, model in (("ResNet-18", models.resnet18), ("transformer", models.transformer)):
        for type, arithmetic, tolerance in VARIANTS:
            job, label = model(type == "int8"), f"{name}, {type if arithmetic == 'standard' else arithmetic}"
            run, by_numpy = (job.runner(arithmetic=arithmetic, engine=engine) for engine in ("fast", "numpy"))
            ours = *least_times(run, turns=1), *least_times(run, turns=6, seconds=4), *least_times(by_numpy, turns=3)
            first, warm, expected = times_on_xla(str(qreduce.lower(job.text, arithmetic=arithmetic)), job.arguments)
            require_close(label, results := run(), expected, tolerance)
            require_close(label, by_numpy(), results)
            rows.append([label, *[f"{seconds * 1000:,.0f}" for seconds in (ours[1], ours[0], ours[2], warm, first)]])
    return ["Model (ms)", "qreduce", "first", "no extra", "XLA", "first"], rows
