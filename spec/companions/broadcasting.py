"""Advice for operands whose shapes differ: the broadcasts that NumPy would have made without being asked."""

from collections.abc import Mapping

from ...dialect.types import Shape, TensorType
from ..constraints import Finding
from ..predicates import merged, sizes_differ


def with_broadcasts(message: str, operands: Mapping[str, TensorType], shape: Shape) -> Finding:
    """A finding that spells out how each of the named operands can get the shape, where it can."""
    op = "dynamic_broadcast_in_dim" if None in shape else "broadcast_in_dim"
    lines = []
    for name, type in operands.items():
        dims = _axes_for(type.shape, shape)
        if dims is not None and merged([type.shape, shape]) is None:
            values, types = (name, str(type))
            if None in shape:
                values, types = f"{name}, %shape", f"{type}, tensor<{len(shape)}xi32>"
            message += f"; {name} needs a {op} with dims = {dims}"
            wide = "%wide_" + name.removeprefix("%").replace("#", "_")
            lines.append(f"`{wide} = stablehlo.{op} {values}, dims = {dims} : ({types}) -> {type.with_shape(shape)}`")
    return Finding(message, f"StableHLO never broadcasts by itself; insert {' and '.join(lines)}" if lines else None)


def _axes_for(shape: Shape, target: Shape) -> list[int] | None:
    """The last axes if they fit, as in NumPy; otherwise the latest run of axes that does."""
    for start in range(len(target) - len(shape), -1, -1):
        if not any(size != 1 and sizes_differ(size, to) for size, to in zip(shape, target[start:], strict=False)):
            return list(range(start, start + len(shape)))
    return None
