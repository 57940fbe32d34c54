"""The possible results of an elementwise op, from those of its operands."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any

import numpy as np

from ...analysis.arrays import compact
from ...analysis.bits import same
from ...analysis.bounds.accuracy import BF16, allowed_results, allowed_within, flushable
from ...analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ...analysis.bounds.bounds import Bounds, anything
from ...analysis.bounds.value_sets import FIXED, MOST_WORLD_ELEMENTS, TANGLED, Possible, first_why, known, padded
from ...dialect.types import Array, ElementType
from ...spec.arithmetic import has_infinity
from ...spec.pointwise import Pointwise


def elementwise(
    op: Pointwise, operands: Sequence[Possible], why: str, assumptions: Assumptions = DEFAULT_ASSUMPTIONS
) -> Possible:
    """`why` names the op."""
    shape, type = np.broadcast_shapes(*(operand.low.shape for operand in operands)), op.result.element.storage
    count = max(len(operand.worlds) for operand in operands)
    is_tracked = count * np.prod(shape, dtype=np.int64) <= MOST_WORLD_ELEMENTS
    distinct = {}  # so that `x * x` is seen to be a square
    for operand, element in zip(operands, op.elements, strict=True):
        own = flushed(operand if is_tracked else operand.untracked(), element, why)
        distinct[id(operand)] = own if own.low.shape == shape else own.map(partial(np.broadcast_to, shape=shape))
    keys = list(map(id, operands))
    operands, count = [distinct[key] for key in keys], count if is_tracked else 1

    inputs = [padded(operand.worlds, count) for operand in operands]
    if op.quantized_axes:
        worlds = np.stack([op.function(*world) for world in zip(*inputs, strict=True)])
    else:
        worlds = np.asarray(op.function(*inputs))
    if not (why_before := first_why(operands)):
        bounds = allowed_results(op, [compact(x.value) for x in operands], worlds[0, ...], assumptions)
        return known(type, worlds, bounds, FIXED, False, why)

    ranges = {key: operand.bounds for key, operand in distinct.items()}
    bounds = allowed_within(op, [ranges[key] for key in keys], assumptions)
    for key, element in zip(keys, op.elements, strict=True):
        if element.kind == "float" and not has_infinity(element.storage) and not op.traits.moves:
            # What has overflowed may be kept in a wider type, beyond the ends of its bounds.
            is_beyond = ranges[key].nan & (ranges[key].magnitude == anything(element.storage).high)
            bounds = bounds.unless(is_beyond, anything(type))
    choice = reduce(_joint_choice, (compact(operand.choice) for operand in operands))
    # A bf16 value that has options may have been kept in f32, between them.
    listed = [
        x.is_exact if t is BF16 and not op.traits.picks else x.complete
        for x, t in zip(operands, op.elements, strict=True)
    ]
    complete = np.array(reduce(np.logical_and, listed) & (choice != TANGLED))
    if complete.any():
        own_worlds = worlds[:, complete]
        allowed = allowed_results(op, [x[:, complete] for x in inputs], own_worlds, assumptions)
        is_strict = np.broadcast_to(same(allowed.low, allowed.high) & ~allowed.nan, own_worlds.shape)
        complete[complete] = is_strict.all(0)
    is_worse = np.any(bounds.nan) and not any(compact(operand.nan).any() for operand in operands)
    return known(type, worlds, bounds, choice, complete, why if is_worse else why_before)


def _joint_choice(one: Array, other: Array) -> Array:
    return np.where((one == FIXED) | (one == other), other, np.where(other == FIXED, one, TANGLED))


def flushed(tensor: Possible, type: ElementType, why: str) -> Possible:
    """An operand as an op that takes subnormal numbers for zero may see it."""
    if type.kind != "float" or (bounds := flushable(own := tensor.bounds, type.storage)) is own:
        return tensor
    return loosened(tensor, bounds, type, why)


def loosened(tensor: Possible, bounds: Bounds, type: ElementType, why: str) -> Possible:
    """With wider bounds, within which its worlds are no longer all that it can be."""
    is_kept: Any = same(bounds.low, tensor.low) & same(bounds.high, tensor.high) & (bounds.nan == tensor.nan)
    complete = tensor.complete & is_kept
    return known(type.storage, tensor.worlds, bounds, tensor.choice, complete, tensor.why or why, tensor.fixed_bits)
