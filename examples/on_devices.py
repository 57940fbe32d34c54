"""Runs a lowered program on XLA, with a CPU device for each replica: python on_devices.py PLAIN.mlir X.npy ...

Each argument has a row for each replica. With `jax.distributed.initialize()`, the devices span machines.
"""

import sys
from pathlib import Path

import jax
import numpy as np
from jaxlib import xla_client

text, arguments = Path(sys.argv[1]).read_text(encoding="utf-8"), [np.load(path) for path in sys.argv[2:]]
jax.config.update("jax_enable_x64", True)
jax.config.update("jax_num_cpu_devices", len(arguments[0]))
devices = jax.devices("cpu")

options = xla_client.CompileOptions()
options.num_replicas = len(devices)
executable = devices[0].client.compile_and_load(text, devices, options)

everywhere = jax.sharding.NamedSharding(jax.sharding.Mesh(devices, "replica"), jax.sharding.PartitionSpec())
inputs = [
    jax.make_array_from_single_device_arrays(rows.shape[1:], everywhere, list(map(jax.device_put, rows, devices)))
    for rows in arguments
]
for result in executable.execute_sharded(inputs).disassemble_into_single_device_arrays():
    print(np.stack(result).tolist())
