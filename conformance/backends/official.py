"""Reading the modules and the errors of the official parser, from which both peers in jaxlib start."""

from collections.abc import Iterator
from typing import Any

from ...files.formats import jaxlib_message
from .protocol import Answer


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
    return Answer("rejected", jaxlib_message(error))
