"""Reading the modules and the errors of the official parser, from which both peers in jaxlib start."""

import re
from collections.abc import Iterator
from typing import Any

from .protocol import Answer

_LOCATION = re.compile(r'^.*?error: (?:(?:"-"|-):[0-9]+:[0-9]+: |unknown: )?')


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
