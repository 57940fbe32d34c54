"""The official parser and verifier, as jaxlib ships them. Both peers start from here."""

import re
from collections.abc import Iterator
from typing import Any

from jaxlib.mlir import ir, passmanager
from jaxlib.mlir._mlir_libs import _jax_mlir_ext
from jaxlib.mlir.dialects import chlo, stablehlo

from .protocol import Answer

_LOCATION = re.compile(r'^.*?error: (?:(?:"-"|-):[0-9]+:[0-9]+: |unknown: )?')


def context() -> Any:
    made, registry = ir.Context(), ir.DialectRegistry()
    _jax_mlir_ext.register_dialects(registry)
    made.append_dialect_registry(registry)
    made.load_all_available_dialects()
    chlo.register_dialect(made)
    stablehlo.register_dialect(made)
    stablehlo.register_interpreter_dialect(made)
    stablehlo.register_stablehlo_passes()
    with made:  # jaxlib has no call that loads the quant dialect, but this pass depends on it
        passmanager.PassManager.parse("builtin.module(vhlo-legalize-to-stablehlo)").run(ir.Module.parse("").operation)
    return made


def functions(module: Any) -> dict[str, Any]:
    return {op.name.value: op for op in module.body.operations if op.operation.name == "func.func"}


def operations(op: Any) -> Iterator[Any]:
    """Every op inside `op`, at any depth."""
    for inner in (inner for region in op.regions for block in region for inner in block.operations):
        yield inner
        yield from operations(inner)


def launches(module: Any) -> list[Any]:
    return [op for op in operations(module.operation) if op.operation.name == "interpreter.run_parallel"]


def rejection(error: Exception) -> Answer:
    lines = str(error).splitlines() or [type(error).__name__]
    return Answer("rejected", _LOCATION.sub("", next((line for line in lines if "error: " in line), lines[0])))
