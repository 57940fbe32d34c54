"""Hands folds to the native engine. Where a quantized region is known to be integer arithmetic, that is handed over."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial, reduce

import numpy as np

from ...analysis.exactness import compares_as_stored
from ...analysis.regions.reducers import identity_of, ignores_order
from ...dialect.builder import Builder
from ...dialect.program import Value
from ...dialect.types import TYPE_OF_DTYPE, Array, QuantizedType, ScalarType
from ...spec.reduction import empty_results
from ...spec.schedules import SEQUENTIAL, Sequential, Tree
from ..context import Context
from ..formulas import Recipe, Term, common_shape, recorded
from ..native import engine as native
from ..native.folds import MOST_UNROLLED
from ..native.nests import Combining, nest_of
from .chains import Arrays
from .combiners import Combiner
from .conversions import Conversion
from .monoids import Monoid
from .primitives import DEFERRING

_CALL = 2000  # a call of NumPy takes as long as this many elements of a pass
_ACCUMULATED = 12  # and an element of `ufunc.accumulate` or `ufunc.at`


def compiled_fold(
    frame: Context,
    combiner: Combiner,
    terms: Sequence[Term],
    rank: int,
    init: Arrays | None,
    *,
    is_monoid: bool = False,
    states: Arrays | None = None,
) -> Arrays | None:
    """Fold the first `rank` axes, unless NumPy should. `states`, if given, takes the state after each step.

    `is_monoid` says that `monoid_of` has found the order of these very terms not to matter.
    """
    shape = common_shape(terms)
    count, lanes = math.prod(shape[:rank]), math.prod(shape[rank:])
    combiner, identity = _as_integers(combiner) if is_monoid else (combiner, None)
    identity = _identity(combiner) if identity is None else identity
    is_free = identity is not None and type(frame.schedule) in (Sequential, Tree)
    schedule = SEQUENTIAL if is_free or states else frame.schedule
    if combiner.recipe is None or (count > MOST_UNROLLED and (init is None or type(schedule) is not Sequential)):
        return None
    results = states or empty_results(shape[rank:], combiner.elements)
    neutral = [] if identity is None else [identity]
    combining = Combining(combiner.recipe, rank, init or (), combiner.captured, neutral, schedule, states is not None)

    def passes(cost: int) -> float:
        if is_monoid and not states:
            return max(cost / 4, 1)
        return cost + (4 + _ACCUMULATED / lanes if combiner.is_ufunc else _CALL * combining.recipe.cost / 2 / lanes)

    return results if native.compute(frame, shape, terms, results, combining, passes) else None


def compiled_across(
    frame: Context, combiner: Combiner, values: Arrays, conversion: Conversion, monoid: Monoid | None
) -> Array | None:
    """Fold tensors of one shape that lie apart, as those of several processes do."""
    if combiner.recipe is None or len(values) > MOST_UNROLLED or not native.may_compile(frame, values[0].size):
        return None
    result = np.empty(values[0].shape, conversion.destination.dtype)

    def total_of(leaves: Arrays) -> Term:
        if monoid and monoid.line:
            narrow = [DEFERRING.convert(x, TYPE_OF_DTYPE[monoid.dtype]) for x in leaves]
            total = DEFERRING.convert(reduce(partial(DEFERRING.apply, "add"), narrow), conversion.destination)
            factor, addend = monoid.line
            return DEFERRING.apply("add", total if factor == 1 else DEFERRING.apply("multiply", total, factor), addend)
        own, terms = _as_integers(combiner)[0] if monoid else combiner, list(map(conversion.term, leaves))
        return frame.schedule.fold(len(terms), terms.__getitem__, None, lambda a, b: own.mapping(a, b, *own.captured))

    def lay_out() -> native.Layout:
        leaves = [x.view() for x in values]
        return native.Layout(*nest_of(result.shape, [total_of(leaves)], [result]), [*leaves, result])

    # To lay out the formula takes as long as to run it on megabytes.
    key = combiner.recipe, conversion, frame.schedule, monoid is None, result.shape, *[x.strides for x in values]
    layout = lay_out() if combiner.captured else frame.plan.remembered(key, lay_out)
    is_done = layout.run(frame, [*values, result], lambda cost: len(values) if monoid else cost)
    return result if is_done else None


def compiled_updates(
    frame: Context, combiner: Combiner, tables: Arrays, targets: Array, terms: Sequence[Term], *, is_monoid: bool
) -> bool:
    combiner = _as_integers(combiner)[0] if is_monoid else combiner
    if combiner.recipe is None:
        return False
    combining = Combining(combiner.recipe, 0, captured=combiner.captured)
    return native.update(frame, tables, targets, terms, combining, lambda cost: cost + _ACCUMULATED)


def _as_integers(combiner: Combiner) -> tuple[Combiner, Array | None]:
    """A monoid on quantized values as one on their stored integers, and its identity."""
    element, name = combiner.elements[0], combiner.operation
    if not isinstance(element, QuantizedType) or (combiner.traits.picks and not compares_as_stored(element)):
        return combiner, None
    assert name is not None
    if combiner.traits.picks:
        return replace(combiner, recipe=plain_op(name, element.storage), captured=()), identity_of(
            name, element.storage
        )
    zero = np.array(element.zero_points[0], element.dtype)
    return replace(combiner, recipe=_sum_about_a_point(element.storage), captured=[zero]), zero


def _identity(combiner: Combiner) -> Array | None:
    """Of a plain op that gives the same bits in any order."""
    element, name = combiner.elements[0], combiner.operation
    return identity_of(name, element) if name and ignores_order(name, element) else None


@cache
def plain_op(name: str, type: ScalarType) -> Recipe:
    return recorded([type] * 2, lambda builder, a, b: [builder.op(name, [a, b], a.type)])


@cache
def _sum_about_a_point(type: ScalarType) -> Recipe:
    def build(builder: Builder, a: Value, b: Value, zero: Value) -> list[Value]:
        return [builder.op("add", [a, builder.op("subtract", [b, zero], b.type)], a.type)]

    return recorded([type] * 3, build)
