"""Every op that the specification defines, by name. A new file in ops/ or companions/ needs no entry here."""

import importlib
import pkgutil

from ..dialect.program import Operation
from . import companions, ops
from .op import OPS, Op
from .traits import OPAQUE, Traits

for _package in (ops, companions):
    for _module in pkgutil.iter_modules(_package.__path__):
        importlib.import_module(f"{_package.__name__}.{_module.name}")

_TRAITS = {op.label: op.traits for op in OPS.values()}
CORE_OPS = {op.label: op for op in OPS.values() if op.is_core}

OUT_OF_SCOPE = frozenset(["stablehlo.custom_call", "stablehlo.cross-replica-sum"])


def full_name(operation: Operation) -> str:
    """The op's name, with the target if it is a custom call."""
    target = operation.attributes.get("call_target_name") if operation.name == "stablehlo.custom_call" else None
    return f"{operation.name}@{target}" if isinstance(target, str) else operation.name


def traits_of(name: str) -> Traits:
    """Of an op that is named without its dialect. What is no op has none."""
    return _TRAITS.get(name, OPAQUE)


def op_class(operation: Operation) -> type[Op] | None:
    return None if operation.is_opaque else OPS.get(full_name(operation))


__all__ = ["CORE_OPS", "OPS", "OUT_OF_SCOPE", "full_name", "op_class", "traits_of"]
