"""The `xla` backend: XLA's CPU compiler and runtime in jaxlib. A program is valid to it if it compiles."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jaxlib import xla_client
from jaxlib.mlir import ir
from jaxlib.version import __version__

from ...dialect.types import Array
from ...files.translator import context
from ...spec.process_grid import Grid
from .official import functions, launches, operations, rejection
from .protocol import Answer, Request

VERSION = f"jaxlib {__version__}"


def answer(request: Request, folder: Path) -> Answer:
    with context():
        try:
            module = ir.Module.parse(request.text)
        except ir.MLIRError as error:
            return rejection(error)
        launch = next(iter(launches(module)), None)
        grid = _grid_of(module) if launch is None else _hoist(launch, module)
        if grid is not None and grid.partitions > 1:
            _mark_as_partitioned(functions(module)["main"])
        text = str(module)
    if grid is None:
        return Answer("unsupported", "XLA runs a grid only if @main is one run_parallel of one function")
    if launch is None and grid.size > 1 and request.arguments is not None:
        return Answer("unsupported", "a grid runs only through interpreter.run_parallel")
    for option, value in {"jax_platforms": "cpu", "jax_enable_x64": True, "jax_num_cpu_devices": grid.size}.items():
        jax.config.update(option, value)
    devices = jax.devices()
    options = xla_client.CompileOptions()
    options.num_replicas, options.num_partitions = grid
    options.executable_build_options.use_spmd_partitioning = grid.partitions > 1
    options.device_assignment = xla_client.DeviceAssignment.create(np.arange(grid.size).reshape(grid))
    try:
        executable = devices[0].client.compile_and_load(text, devices, options)
    except jax.errors.JaxRuntimeError as error:
        return rejection(error)
    if request.arguments is None:
        return Answer("done")
    try:
        return Answer("done", results=_execute(executable, devices, request.arguments))
    except jax.errors.JaxRuntimeError as error:
        return Answer("crash", f"compiled, but failed to run: {rejection(error).reason}")


def _execute(executable: Any, devices: Sequence[Any], arguments: Sequence[Array]) -> tuple[Array, ...]:
    """Arguments and results are listed process by process."""
    count = len(arguments) // len(devices)
    everywhere = jax.sharding.NamedSharding(jax.sharding.Mesh(devices, "process"), jax.sharding.PartitionSpec())
    inputs = [
        jax.make_array_from_single_device_arrays(
            arguments[i].shape, everywhere, list(map(jax.device_put, arguments[i::count], devices))
        )
        for i in range(count)
    ]
    outputs = executable.execute_sharded(inputs).disassemble_into_single_device_arrays()
    return tuple(np.array(output[process]) for process in range(len(devices)) for output in outputs)


def _hoist(launch: Any, module: Any) -> Grid | None:
    """XLA has no run_parallel, so the function that each process runs takes the place of @main."""
    rows = [[ir.FlatSymbolRefAttr(name).value for name in row] for row in launch.attributes["programs"]]
    known = functions(module)
    main = launch.operation.parent.opview
    steps = list(main.regions[0].blocks[0].operations)
    if (
        len({name for row in rows for name in row}) != 1
        or main != known.get("main")
        or len(steps) != 2
        or steps[0] != launch
        or list(launch.operands) != list(main.arguments)
        or list(launch.results) != list(steps[1].operands)
    ):
        return None
    main.erase()
    known[rows[0][0]].attributes["sym_name"] = ir.StringAttr.get("main")
    known[rows[0][0]].attributes["sym_visibility"] = ir.StringAttr.get("public")
    return Grid(len(rows), len(rows[0]))


def _mark_as_partitioned(main: Any) -> None:
    """With several partitions XLA insists on its partitioner, which leaves alone what is marked as manual."""
    manual = ir.StringAttr.get("{manual}")
    for key, types in (("arg_attrs", main.type.inputs), ("res_attrs", main.type.results)):
        main.attributes[key] = ir.ArrayAttr.get([ir.DictAttr.get({"mhlo.sharding": manual})] * len(types))
    for op in list(main.entry_block.operations)[:-1]:
        op.attributes["mhlo.sharding"] = manual


def _grid_of(module: Any) -> Grid:
    """XLA needs a grid even to compile. What the module leaves open is made to fit its replica groups."""
    attributes = module.operation.attributes
    replicas, partitions = (
        attributes[key].value if key in attributes else None for key in ("mhlo.num_replicas", "mhlo.num_partitions")
    )
    for op in operations(module.operation):
        if "replica_groups" in op.attributes:
            listed = sum(id >= 0 for id in op.attributes["replica_groups"])
            if "use_global_device_ids" not in op.attributes:
                replicas = replicas or listed
            elif replicas:
                partitions = partitions or math.ceil(listed / replicas)
            else:
                replicas = math.ceil(listed / (partitions or 1))
    return Grid(replicas or 1, partitions or 1)
