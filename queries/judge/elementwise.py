"""The possible results of an elementwise op, from those of its operands."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...analysis.accuracy import allowed_results
from ...analysis.bounds import Bounds, same
from ...analysis.transfer import pointwise_bounds
from ...analysis.value_sets import FIXED, MOST_WORLD_ELEMENTS, TANGLED, Possible, first_why, known, padded
from ...spec.pointwise import Pointwise


def elementwise(op: Pointwise, operands: Sequence[Possible], why: str) -> Possible:
    """`why` names the op."""
    shape = np.broadcast_shapes(*(operand.low.shape for operand in operands))
    operands = [x if x.low.shape == shape else x.map(partial(np.broadcast_to, shape=shape)) for x in operands]
    type, count = op.result.element.storage, max(len(operand.worlds) for operand in operands)
    if count * operands[0].low.size > MOST_WORLD_ELEMENTS:
        operands, count = [operand.untracked() for operand in operands], 1

    inputs = [padded(operand.worlds, count) for operand in operands]
    if op.quantized_axes:
        worlds = np.stack([op.function(*world) for world in zip(*inputs, strict=True)])
    else:
        worlds = np.asarray(op.function(*inputs))
    allowed = allowed_results(op, inputs, worlds)
    is_strict = np.all(same(allowed.low, allowed.high) & ~allowed.nan, axis=0)

    choice = np.max([operand.choice for operand in operands], axis=0)
    for operand in operands:
        choice = np.where((operand.choice == FIXED) | (operand.choice == choice), choice, TANGLED)
    complete = np.all([operand.complete for operand in operands], axis=0) & is_strict & (choice != TANGLED)
    if why_before := first_why(operands):
        bounds = pointwise_bounds(op, [operand.bounds for operand in operands], allowed_results)
    else:
        bounds = Bounds(allowed.low[0], allowed.high[0], np.broadcast_to(allowed.nan, worlds.shape)[0])
    is_worse = np.any(allowed.nan) and not any(operand.nan.any() for operand in operands)
    return known(type, worlds, bounds, choice, complete, why if is_worse else why_before or why)
