"""A region as a backend may run it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds.accuracy import allowed_results, has_subnormal, is_open, is_subnormal, rounds
from ...analysis.regions.laws import compares_in_order, is_associative
from ...analysis.regions.reducers import Reducer
from ...analysis.regions.scalar_programs import ScalarProgram
from ...dialect.types import I64, Array
from ...spec.companions.layout import BitcastConvert
from ...spec.pointwise import Pointwise
from ...spec.registry import traits_of


class BackendRegion(Reducer):
    """A region with the values that it captures. Its arithmetic is IEEE's, step by step."""

    def __init__(self, body: ScalarProgram, captured: Sequence[Array] = (), *, fuses_all: bool = False) -> None:
        """`fuses_all` is for a companion's region, whose steps have the freedom of any other op."""
        super().__init__(body)
        self.captured, self._fuses_all = captured, fuses_all

    def __call__(self, *arguments: Array) -> tuple[list[Array], Any]:
        """The results, and where a backend's may be others."""
        slots = [*arguments, *self.captured]
        doubt: Any = False
        for slot, (op, function, reads) in enumerate(self.body.steps, self.body.first_step):
            operands = [slots[read] for read in reads]
            slots.append(result := np.asarray(function(*operands)))
            if isinstance(op, BitcastConvert):
                doubt = doubt | (operands[0] != operands[0])
            elif isinstance(op, Pointwise) and (self._fuses_all or slot in self._fusable):
                allowed = allowed_results(op, operands, result)
                doubt = doubt | allowed.nan | ~same(allowed.low, allowed.high) | has_subnormal(op, operands)
            elif isinstance(op, Pointwise):
                doubt = doubt | is_open(op, operands, result) | is_subnormal(result, op.result.element.storage)
        shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
        return [np.broadcast_to(slots[slot], shape) for slot in self.body.returned], doubt

    @cached_property
    def _fusable(self) -> set[int]:
        """The steps whose rounding a backend may skip or approximate."""
        steps = dict(enumerate(self.body.steps, self.body.first_step))
        rounding = {slot for slot, step in steps.items() if rounds(step.op)}
        approximated = {
            slot for slot in rounding if not (steps[slot].op.traits.may_wrap or steps[slot].op.traits.is_cast)
        }
        return approximated | {read for slot in rounding for read in steps[slot].reads if read in rounding}

    @property
    def rounds(self) -> bool:
        """Whether it is a float or complex sum or product."""
        return self.elements[0].kind in ("float", "complex") and traits_of(self.commutative_operation).may_wrap

    @cached_property
    def independent(self) -> list[tuple[list[int], "BackendRegion"]]:
        """Its `parts`, with what they capture."""
        captured = dict(zip(self.body.captured, self.captured, strict=True))
        return [
            (lanes, BackendRegion(part.body, [captured[value] for value in part.body.captured]))
            for lanes, part in self.parts
        ]

    def is_associative(self, leaves: Sequence[Array]) -> bool:
        """On whatever any backend makes of such leaves."""
        doubts = []

        def combine(*arguments: Array) -> list[Array]:
            results, doubt = self(*arguments)
            doubts.append(np.any(doubt))
            return results

        with_nan = [bool(np.any(leaf != leaf)) for leaf in leaves]
        return compares_in_order(self) and is_associative(self, combine, with_nan=with_nan) and not any(doubts)


class Selector(BackendRegion):
    """select_and_scatter's `select`, as a reducer of a value and its position."""

    def __init__(self, body: ScalarProgram, captured: Sequence[Array] = ()) -> None:
        super().__init__(body, captured)
        self.elements, self.operation, self.independent = (*self.elements, I64), None, []

    def __call__(self, *arguments: Array) -> tuple[list[Array], Any]:
        (keeps_left,), doubt = super().__call__(*arguments[::2])
        return [np.where(keeps_left, arguments[i], arguments[i + 2]) for i in range(2)], doubt
