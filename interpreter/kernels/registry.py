"""The kernel of each op that has one. A new file in this folder needs no entry here."""

import importlib
import pkgutil
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

from ...spec.op import OPS, Op

Kernel: TypeAlias = Callable[[Any, Any, Any], list[Any]]  # (op, operands, frame), as the op's `evaluate`
K = TypeVar("K", bound=Kernel)

_KERNELS: dict[type[Op], Kernel] = {}


def kernel(kind: type[Op]) -> Callable[[K], K]:
    """Register the fast engine's version of `kind.evaluate`, for that class and its subclasses."""

    def register(function: K) -> K:
        _KERNELS[kind] = function
        return function

    return register


def kernel_of(op: Op) -> Kernel:
    return _kernel_named(op.name)


@cache
def _kernel_named(name: str) -> Kernel:
    kind = OPS[name]
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        importlib.import_module(f"{__package__}.{module.name}")
    return next((_KERNELS[base] for base in kind.__mro__ if base in _KERNELS), kind.evaluate)
