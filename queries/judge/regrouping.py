"""Backends fold the constants of `(x + a) + b` and `(x * a) * b` into one, which they round."""

from collections.abc import Sequence

import numpy as np

from ...analysis.bounds.bounds import Bounds, rounded_outward
from ...analysis.bounds.value_sets import Possible
from ...dialect.program import Operation, Value
from ...dialect.types import Array
from ...spec.arithmetic import float_info
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ...spec.registry import op_class
from ..comparing import named
from .elementwise import loosened

_DEEPEST = 4  # ops between a constant and its use


def regrouped(ops: Sequence[Op]) -> dict[Operation, int]:
    """The ops of such chains, each with the position of its constant."""
    links: dict[Operation | None, tuple[bool, int]] = {}
    found = {}
    for op in ops:
        traits, operands = op.traits, op.operation.operands
        is_product = traits.identity == "one" or (traits.divides and traits.accuracy == "rounded")
        if not (isinstance(op, Pointwise) and op.result.element.kind == "float" and (traits.is_sum or is_product)):
            continue
        if sum(are_constant := list(map(_is_constant, operands))) == 1:
            position = are_constant.index(True)
            links[op.operation], before = (is_product, position), operands[1 - position].producer
            if before is not None and before in links and links[before][0] == is_product:
                found.update({op.operation: position, before: links[before][1]})
    return found


def _is_constant(value: Value, depth: int = 0) -> bool:
    kind = op_class(value.producer) if value.producer and depth <= _DEEPEST else None
    if kind is None or value.producer is None or not (kind.traits.is_foldable or issubclass(kind, Pointwise)):
        return False
    return all(_is_constant(operand, depth + 1) for operand in value.producer.operands)


def with_regrouping(op: Pointwise, result: Possible, constant: Possible) -> Possible:
    """The rounding of the folded constant is no more than one of each of its parts."""
    type = op.result.element.storage
    bounds, scale = result.bounds.map(_wide), (constant if op.traits.is_sum else result).bounds.map(_wide).magnitude
    slack = np.where(np.isfinite(scale), scale * float(float_info(type).eps), 0)
    low, high = rounded_outward(bounds.low - slack, type, -1), rounded_outward(bounds.high + slack, type, 1)
    wider = Bounds(low, high, bounds.nan).unless((slack == 0) | (low != low) | (high != high), result.bounds)
    return loosened(result, wider, type, named(op))


def _wide(values: Array) -> Array:
    return values.astype(np.float64)
