"""Lowering a module."""

from ..dialect.deadline import timed
from ..dialect.errors import InputError, LimitExceeded
from ..dialect.limits import DEFAULT_LIMITS, TOO_DEEP, Limits
from ..spec.fixed_point import STANDARD, checked_arithmetic
from ..transforms.arithmetic import with_arithmetic
from ..transforms.lowering import program as lowering
from ..verifier.verify import declared_grid
from .module import Module, Text, given_grid, parsed, require_valid


@timed
def lower(
    module: Module | Text,
    *,
    arithmetic: str = STANDARD,
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Module:
    """Plain StableHLO with the same bits: it has no quantized type, no promotion and no batch_norm op.

    Its arguments and results are the stored integers. `str` of it is text that MLIR reads.
    """
    checked_arithmetic(arithmetic)
    module, grid = parsed(module, limits), given_grid(replicas, partitions)
    require_valid(module, grid)
    if not module.functions:
        raise InputError(f"{module._source.name} has no function to lower")
    try:
        programs = [
            lowering.lower(with_arithmetic(own, arithmetic), declared_grid(own, grid)) for own in module._programs
        ]
    except RecursionError:
        raise LimitExceeded(f"{module._source.name}: {TOO_DEEP}") from None
    return Module(module._source, programs)
