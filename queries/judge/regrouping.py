"""Regroupings that change only the rounding.

Backends fold the constants of `(x + a) + b` and `(x * a) * b` into one, which they round. And they start the sum of a
dot or a scatter from what is added to it afterwards, such as a bias.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...analysis.bounds.assumptions import Assumptions
from ...analysis.bounds.bounds import Bounds, rounded_outward
from ...analysis.bounds.intervals import digits
from ...analysis.bounds.value_sets import Form, Possible
from ...analysis.folds import fold_of
from ...dialect.program import Operation, Value
from ...dialect.types import Array
from ...spec.arithmetic import float_info
from ...spec.companions.contraction import Contraction
from ...spec.op import Op
from ...spec.ops.scatter import Scatter
from ...spec.pointwise import Pointwise
from ...spec.registry import op_class
from ..wording import named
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


def as_sum(op: Op, result: Possible, assumptions: Assumptions) -> Possible:
    """A float result of a dot or a scatter remembers how many roundings a start would meet."""
    if isinstance(op, Contraction) and op.result.element.kind == "float":
        precision = assumptions.dot_precision(op)
        finer = digits(op.result.element.storage) - (precision.accumulator_bits if precision else 0)
        return replace(result, forms=[Form(op.label, roundings=op.terms * 2.0**finer)])
    if isinstance(op, Scatter) and op.accumulators[0].kind == "float" and (fold := fold_of(op)):
        return replace(result, forms=[Form(op.label, roundings=fold.count.terms)])
    return result


def with_regrouping(op: Pointwise, operands: Sequence[Possible], result: Possible, constant: int | None) -> Possible:
    """`constant` is the position of one that may be folded. That rounds no more than each of its parts twice."""
    if constant is not None:
        result = _widened(op, result, operands[constant] if op.traits.is_sum else result, 2)
    for total, start in (operands, operands[::-1]) if op.traits.is_sum else ():
        if roundings := sum(form.roundings for form in total.forms):
            result = _widened(op, result, start, roundings)
    return result


def _widened(op: Pointwise, result: Possible, rounded: Possible, roundings: float) -> Possible:
    type = op.result.element.storage
    bounds, scale = result.bounds.map(_wide), rounded.bounds.map(_wide).magnitude
    slack = np.where(np.isfinite(scale), scale * (roundings * float(float_info(type).eps) / 2), 0)
    low, high = rounded_outward(bounds.low - slack, type, -1), rounded_outward(bounds.high + slack, type, 1)
    wider = Bounds(low, high, bounds.nan).unless((slack == 0) | (low != low) | (high != high), result.bounds)
    return loosened(result, wider, type, named(op))


def _wide(values: Array) -> Array:
    return values.astype(np.float64)
