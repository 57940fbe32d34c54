"""accumulator-overflow and accumulator-precision."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np

from ...analysis.abstract_interpreter import leaves_room
from ...analysis.facts import Facts
from ...analysis.fold_sites import FoldSite
from ...analysis.growth import Growth, growth_of
from ...analysis.intervals import HUGE, Interval, digits, finite, of_type, point, scale_of, spanning
from ...dialect.diagnostics import counted
from ...dialect.types import F32, F64, SCALAR_TYPES, ElementType, QuantizedType, ScalarType
from ...spec.conversion import widen
from ...spec.ops.reduce import Reduce
from ...spec.quantization import to_destination_type, zero_point_of
from .hazard import OVERFLOW, PRECISION, Hazard
from .wrapping import wrapping_hazard

_NOUNS = {"add": "sum", "subtract": "difference", "multiply": "product"}
_WIDTHS = (2, 4, 8, 16, 32, 64)


def accumulator_hazards(fold: FoldSite, facts: Facts) -> Iterator[Hazard]:
    for lane, operator in enumerate(fold.reducer.operators):
        types = operator.types if operator else (fold.reducer.types[lane],)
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
    safe_counts = {type: _safe_count(growth, partial(_holds, type, growth=growth)) for type in exceeded}
    type = min(exceeded, key=safe_counts.__getitem__)
    needed, limits = _stored(reach, growth, type), _limits(type)
    with_rounding = "" if reach == growth.exact(growth.count) else ", with rounding,"
    subject = _subject(fold, growth, type)
    bits = "" if type.kind == "float" else f", which needs {_bits_text(needed, type)}"
    outcome = "saturates" if type.kind == "quantized" else "overflows" if type.kind == "float" else "wraps"
    wider = _narrowest(type, reach, growth)
    message = (
        f"{subject} can{with_rounding} reach {needed}{bits}, but {type} holds {limits} and then {outcome}; "
        f"{_safe_text(safe_counts[type])}, and {f'the narrowest safe type is {wider}' if wider else 'no type is safe'}"
    )
    remedy = "use a coarser scale" if type.kind == "quantized" else "clamp the terms"
    return Hazard(OVERFLOW, message, f"widen the accumulator, {remedy}, or combine fewer terms at a time")


def _precision(fold: FoldSite, growth: Growth) -> Hazard | None:
    floats = [type for type in growth.types if type.expressed.kind == "float"]
    count = growth.count + (growth.start not in (None, point(0)) and fold.node.name == "scatter")
    if not growth.is_sum or not floats or count < 2 or growth.term == point(0):
        return None
    coarsest, accumulator = min((type.expressed for type in floats), key=digits), growth.accumulator
    exact = 1 << digits(coarsest)
    if isinstance(accumulator, QuantizedType):

        def largest(steps: Interval) -> int:
            """Both the stored integer and its distance from the zero point pass through the expressed type."""
            stored = _stored(steps, growth, accumulator).clipped(of_type(accumulator))
            return int(max(stored.magnitude, stored.plus(point(-zero_point_of(accumulator))).magnitude))

        if (most := largest(growth.exact(growth.count))) <= exact:
            return None
        safe = _safe_count(growth, lambda steps: largest(steps) <= exact, exactly=True)
        message = (
            f"{_subject(fold, growth, accumulator)} can reach a magnitude of {most}, but each step computes in "
            f"{coarsest}, which holds every integer only up to {exact}; {_safe_text(safe)}"
        )
        wider = F32 if most <= 1 << digits(F32) else F64
        return Hazard(PRECISION, message, f"express the type in {wider}, or sum the stored values as plain integers")
    if coarsest.bits > 16 or count <= exact:
        return None
    message = (
        f"{_many(fold, count, 'sum')} can stall in {coarsest}: once it is {exact} times the size of a term, "
        f"adding that term changes nothing; {_safe_text(exact)}"
    )
    return Hazard(PRECISION, message, "accumulate in f32, and convert the result afterwards")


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


def _safe_count(growth: Growth, is_safe: Callable[[Interval], bool], *, exactly: bool = False) -> int:
    """The most terms that are safe, given that `growth.count` are not."""
    safe, unsafe = 0, growth.count
    while unsafe - safe > 1:
        middle = min((safe + unsafe) // 2, 2 * safe + 1)
        safe, unsafe = (
            (middle, unsafe) if is_safe((growth.exact if exactly else growth.reach)(middle)) else (safe, middle)
        )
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
    reach = replace(growth, term=Interval(int(low.min()), int(high.max()))).exact(1)
    is_exact = reach.magnitude + abs(zero_point_of(accumulator)) < 2.0 ** ((growth.digits or digits(F64)) - 3)
    return is_exact and all(_holds(type, reach, growth) for type in types)


def _narrowest(type: ElementType, reach: Interval, growth: Growth) -> ElementType | None:
    """Of the type's own kind. It stays signed, and stays unsigned unless a value is negative."""
    candidates: list[ElementType]
    if type.kind == "float":
        candidates = [F32, F64]
    else:
        prefix = "i" if _is_signed(_stored(reach, growth, type), type) else "ui"
        storages: list[ScalarType] = [SCALAR_TYPES[f"{prefix}{bits}"] for bits in _WIDTHS if bits >= type.bits]
        candidates = list(storages)
        if isinstance(type, QuantizedType):  # MLIR stores these in 32 bits at most
            candidates = [replace(type, storage=s, min=s.min, max=s.max) for s in storages if s.bits <= 32]
    return next((each for each in candidates if reach.magnitude < HUGE and _holds(each, reach, growth)), None)


def _is_signed(stored: Interval, type: ElementType) -> bool:
    return type.storage.kind == "signed" or stored.low < 0


def _bits_text(stored: Interval, type: ElementType) -> str:
    if stored.magnitude >= HUGE // 2:
        return "over 64 bits"
    return counted(int(max(stored.high, -stored.low - 1, 0)).bit_length() + _is_signed(stored, type), "bit")


def _many(fold: FoldSite, count: int, noun: str) -> str:
    terms = "an unknown number of terms" if fold.count.is_assumed else counted(count, "term")
    return f"a {noun} of {terms}" + (f" (taken as {count})" if fold.count.is_assumed else "")


def _subject(fold: FoldSite, growth: Growth, type: ElementType) -> str:
    if growth.operator not in _NOUNS:
        return "once converted, the values"
    subject = f"{_many(fold, growth.count, _NOUNS[growth.operator])}, each {_stored(growth.term, growth, type)},"
    if growth.start is not None and growth.start != point(growth.identity):
        start = "an input" if fold.node.name == "scatter" else "an init value"
        subject += f" and {start} of {_stored(growth.start, growth, type)},"
    return f"as the accumulator stores them, {subject}" if type.kind == "quantized" else subject


def _safe_text(count: int) -> str:
    return (
        "not even 1 term is safe"
        if count == 0
        else f"at most {counted(count, 'term')} {'is' if count == 1 else 'are'} safe"
    )
