"""accumulator-overflow and accumulator-precision."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ...analysis.bounds.intervals import HUGE, Interval, digits, finite, of_type, point, scale_of, spanning
from ...analysis.dataflow.abstract_interpreter import leaves_room
from ...analysis.dataflow.facts import Facts
from ...analysis.dataflow.fold_sites import FoldSite
from ...analysis.dataflow.growth import Growth, drift_of, growth_of
from ...dialect.types import F32, F64, I1, ElementType, QuantizedType, ScalarType
from ...spec.conversion import widen
from ...spec.ops.reduce import Reduce
from ...spec.quantization import to_destination_type, zero_point_of
from ...spec.registry import traits_of
from .hazard import OVERFLOW, PRECISION, Hazard
from .wording import beyond_text, many, narrowest_text, safe_text, wider_types
from .wrapping import wrapping_hazard


def accumulator_hazards(fold: FoldSite, facts: Facts) -> Iterator[Hazard]:
    for lane, operator in enumerate(fold.reducer.operators):
        types = operator.types if operator else (fold.reducer.types[lane],)
        if operator and operator.written == "add" and I1 in types:
            if hazard := _count_in_booleans(fold, lane, facts):
                yield hazard._replace(message=fold.place(lane) + hazard.message)
            continue
        if all(type.kind == "float" and type.bits >= 32 for type in types) or not (operator or types[0].is_integer):
            continue
        term = facts.ranges[fold.terms[lane]]
        start = facts.ranges[fold.starts[lane]].stored if fold.starts else None
        source = fold.terms[lane].element
        if source == types[0] and all(type.kind != "quantized" and type.bits >= 32 for type in types):
            if not term.is_widened:
                continue
            if start and not leaves_room(start, source):  # adding to any i32 is as ordinary as an i32 sum
                start = None
        growth = growth_of(fold, lane, term.stored, start)
        found = []
        if growth and (fold.count.terms or fold.node.name == "scatter"):
            found = [_overflow(fold, lane, growth, facts), _precision(fold, growth)]
        elif not growth and fold.reducer.lanes == 1 and (captured := facts.captured(fold, fold.reducer)) is not None:
            found = [wrapping_hazard(fold, captured, term.stored, start)]
        yield from (hazard._replace(message=fold.place(lane) + hazard.message) for hazard in found if hazard)


def _overflow(fold: FoldSite, lane: int, growth: Growth, facts: Facts) -> Hazard | None:
    accumulator = growth.accumulator
    if accumulator.kind == "float" and growth.exact(1).magnitude >= HUGE:
        return None  # nothing bounds the terms
    if growth.operator == "choice" and accumulator.is_integer:
        return None  # only a change of sign can wrap, and that keeps the bits
    # A round trip through integers of the accumulator's width or more keeps its bits too.
    types = [
        t for t in growth.types[1:] if not (accumulator.is_integer and t.is_integer and t.bits >= accumulator.bits)
    ]
    reach = growth.reach(growth.count)
    exceeded = [type for type in (accumulator, *types) if not _holds(type, reach, growth)]
    if not exceeded or _constant_sum_fits(fold, lane, growth, exceeded, facts):
        return None
    safe_counts = {type: _safe_count(growth, partial(_fits, type, growth)) for type in exceeded}
    type = min(exceeded, key=safe_counts.__getitem__)
    needed, limits = _stored(reach, growth, type), _limits(type)
    with_rounding = "" if reach == growth.exact(growth.count) else ", with rounding,"
    wider = next((each for each in wider_types(type, needed) if _holds(each, reach, growth)), None)
    message = (
        f"{_subject(fold, growth, type)} can{with_rounding} reach {needed}{beyond_text(needed, type, limits)}; "
        f"{safe_text(safe_counts[type])}, and {narrowest_text(wider if reach.magnitude < HUGE else None)}"
    )
    remedy = "use a coarser scale" if type.kind == "quantized" else "clamp the terms"
    advice = f"widen the accumulator, {remedy}, or combine fewer terms at a time"
    if fold.count.listed is not None:
        advice += "; if there are few partitions, say so with mhlo.num_partitions or --partitions"
    return Hazard(OVERFLOW, message, advice, wider if type == accumulator and reach.magnitude < HUGE else None)


def _count_in_booleans(fold: FoldSite, lane: int, facts: Facts) -> Hazard | None:
    most = facts.ranges[fold.terms[lane]].stored.magnitude * fold.count.terms
    values = facts.constants[fold.terms[lane]] if isinstance(fold.op, Reduce) else None
    if (
        isinstance(fold.op, Reduce)
        and values is not None
        and values.dtype == bool
        and facts.constants.afford(values.size)
    ):
        most = int(values.sum(tuple(fold.op.dimensions)).max())
    if fold.starts:
        most += facts.ranges[fold.starts[lane]].stored.low if fold.count.terms < 2 else 0
    if most < 2:
        return None
    message = f"{many(fold.count, 'sum')} is kept in i1, where add is or, so any count above 0 comes out as true"
    return Hazard(OVERFLOW, message, "convert the terms to an integer type to count them, or write or if that is meant")


def _precision(fold: FoldSite, growth: Growth) -> Hazard | None:
    floats = [type for type in growth.types if type.expressed.kind == "float"]
    count = growth.count + (growth.start not in (None, point(0)) and fold.node.name == "scatter")
    if not growth.is_sum or not floats or count < 2:
        return None
    coarsest = min((type.expressed for type in floats), key=digits)
    if isinstance(growth.accumulator, QuantizedType):
        return _lost_steps(fold, growth, growth.accumulator, coarsest) if growth.loses_steps(growth.count) else None
    exact = 1 << digits(coarsest)
    if coarsest.bits > 16 or count <= exact or growth.term == point(0):
        return None
    message = (
        f"{many(fold.count._replace(terms=count), 'sum')} can stall in {coarsest}: once it is {exact} times the size "
        f"of a term, adding that term changes nothing; {safe_text(exact)}"
    )
    wider = F32 if coarsest == growth.accumulator else None
    return Hazard(PRECISION, message, "accumulate in f32, and convert the result afterwards", wider)


def _lost_steps(fold: FoldSite, growth: Growth, type: QuantizedType, coarsest: ScalarType) -> Hazard:
    # Both the stored integer and its distance from the zero point pass through the expressed type.
    stored, zero = _stored(growth.exact(growth.count), growth, type).clipped(of_type(type)), zero_point_of(type)
    most, exact = int(max(stored.magnitude, stored.plus(point(-zero)).magnitude)), 1 << digits(coarsest)
    if drift := drift_of(type):
        fault = f"rounds the zero point {zero} to {zero + drift}"
    elif most > exact:
        fault = f"holds every integer only up to {exact}"
    else:
        fault = f"can lose steps at a scale of {scale_of(type):.7g}"
    safe = _safe_count(growth, lambda count: not growth.loses_steps(count))
    if growth.detours and not replace(growth, types=(type,)).loses_steps(safe + 1):
        message = (
            f"{_subject(fold, growth, type)} can lose steps, as each partial sum passes through a scale of "
            f"{scale_of(growth.detours[0]):.7g}; {safe_text(safe)}"
        )
        return Hazard(PRECISION, message, "keep the accumulator's scale throughout the region")
    message = (
        f"{_subject(fold, growth, type)} can reach a magnitude of {most}, but each step computes in {coarsest}, "
        f"which {fault}; {safe_text(safe)}"
    )
    wider = F64 if replace(growth, types=(replace(type, expressed=F32),)).loses_steps(growth.count) else F32
    return Hazard(PRECISION, message, f"express the type in {wider}, or sum the stored values as plain integers")


@lru_cache(maxsize=256)
def _limits(type: ElementType) -> Interval:
    """The stored values that a type can compute with. A narrow expressed type ends before the storage does."""
    if not isinstance(type, QuantizedType):
        return finite(type) if type.kind == "float" else of_type(type)
    most = finite(type.expressed).high
    steps = math.floor(most / max(scale_of(type), 1))
    around_zero = Interval(-steps, steps).plus(point(zero_point_of(type)))
    return of_type(type).clipped(around_zero).clipped(Interval(-int(most), int(most)))


def _stored(steps: Interval, growth: Growth, type: ElementType) -> Interval:
    """Steps of the accumulator, as stored values of a type."""
    if scale_of(type) != scale_of(growth.accumulator):
        steps = steps.times(point(scale_of(growth.accumulator) / scale_of(type)))
    return (steps if type.kind == "float" else spanning(map(round, steps))).plus(point(zero_point_of(type)))


def _holds(type: ElementType, steps: Interval, growth: Growth) -> bool:
    return _limits(type).holds(_stored(steps, growth, type))


def _fits(type: ElementType, growth: Growth, count: int) -> bool:
    return _holds(type, growth.reach(count), growth)


def _safe_count(growth: Growth, is_safe: Callable[[int], bool]) -> int:
    """The most terms that are safe, given that `growth.count` are not."""
    safe, unsafe = 0, growth.count
    while unsafe - safe > 1:
        middle = min((safe + unsafe) // 2, 2 * safe + 1)
        safe, unsafe = (middle, unsafe) if is_safe(middle) else (safe, middle)
    return safe


def _constant_sum_fits(fold: FoldSite, lane: int, growth: Growth, types: list[ElementType], facts: Facts) -> bool:
    """The terms of a constant are known one by one: no partial sum passes that of all with one sign."""
    node, accumulator = fold.terms[lane], growth.accumulator
    if not isinstance(fold.op, Reduce) or growth.operator != "add" or accumulator.kind == "float":
        return False
    values = facts.constants[node] if _holds(accumulator, growth.term, growth) else None
    if values is None or not facts.constants.afford(values.size):
        return False
    stored = widen(to_destination_type(values, node.element, accumulator), accumulator.storage)
    steps = stored.astype(np.float64) - zero_point_of(accumulator)
    low, high = (side(steps, 0).sum(axis=tuple(fold.op.dimensions)) for side in (np.minimum, np.maximum))
    whole = replace(growth, term=Interval(int(low.min()), int(high.max())))
    reach = whole.exact(1)
    is_exact = whole.is_exact(1) and reach.magnitude < 2.0**50  # the sums here are in f64
    return is_exact and all(_holds(type, reach, growth) for type in types)


def _subject(fold: FoldSite, growth: Growth, type: ElementType) -> str:
    if not traits_of(growth.operator).may_wrap:
        return "once converted, the values"
    noun = "product" if not growth.is_sum else "sum" if traits_of(growth.operator).is_commutative else "difference"
    count = fold.count._replace(terms=growth.count)
    subject = f"{many(count, noun)}, each {_stored(growth.term, growth, type)},"
    if growth.start is not None and growth.start != point(growth.identity):
        start = "an input" if fold.node.name == "scatter" else "an init value"
        subject += f" and {start} of {_stored(growth.start, growth, type)},"
    return f"as the accumulator stores them, {subject}" if type.kind == "quantized" else subject
