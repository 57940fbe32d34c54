"""accumulator-overflow for an integer region that is no plain sum or product, shown by running it on extreme terms."""

import itertools
from collections.abc import Mapping

from ...analysis.bounds.intervals import Interval, of_type, spanning
from ...analysis.dataflow.fold_sites import FoldSite
from ...dialect.diagnostics import counted
from ...dialect.program import Value
from ...dialect.types import Array
from ...spec.companions.sources import Constant
from ...spec.op import Op
from ...spec.ops.scatter import Scatter
from .hazard import OVERFLOW, Hazard
from .wording import terms_text

_MOST_UPDATES = 1024


class _Wraps(Exception):
    """How."""


def _is_followed(op: Op) -> bool:
    """A shift drops bits on purpose, and a quotient has a pole."""
    traits = op.traits
    return isinstance(op, Constant) or (traits.on_integers is not None and not (traits.shifts or traits.divides))


def wrapping_hazard(
    fold: FoldSite, captured: Mapping[Value, Array], term: Interval, start: Interval | None
) -> Hazard | None:
    """Every value here is one that some order gives, so a warning is never made up."""
    region, types = fold.reducer.body, fold.reducer.types
    is_followed = all(_is_followed(step.op) for step in region.steps)
    if not is_followed or not all(type.is_integer for type in types) or not of_type(types[0]).holds(term):
        return None
    outer = [int(captured[value].item()) for value in region.captured]

    def run(left: int, right: int) -> int:
        slots = [left, right, *outer]
        for (op, function, reads), type in zip(region.steps, types[len(slots) :], strict=True):
            exact = (
                op.traits.on_integers(*(slots[i] for i in reads)) if op.traits.on_integers else int(function().item())
            )
            if not type.min <= exact <= type.max:
                raise _Wraps(f"in f({left}, {right}), {op.label} gives {exact}, but {type} holds {of_type(type)}")
            slots.append(exact)
        return slots[region.returned[0]]

    def join(left: Interval, right: Interval) -> Interval:
        return spanning(run(int(a), int(b)) for a, b in itertools.product(left, right))

    count, reached = 1, term
    try:
        if isinstance(fold.op, Scatter) and start:
            reached = start
            for count in range(1, min(fold.count.terms, _MOST_UPDATES) + 1):  # noqa: B007
                if reached == (reached := join(reached, term)):
                    break
        elif not isinstance(fold.op, Scatter):
            for bit in f"{fold.count.terms:b}"[1:]:  # a tree that doubles, and takes one more term where it must
                count *= 2
                reached = join(reached, reached)
                if bit == "1":
                    count += 1
                    reached = join(reached, term)
    except _Wraps as wraps:
        message = f"{counted(count, 'term')}, each {term}, can make the region f wrap: {wraps}"
        if fold.count.is_assumed:
            message += f"; the op has {terms_text(fold.count)}"
        return Hazard(OVERFLOW, message, "widen the accumulator, clamp the terms, or combine fewer terms at a time")
    return None
