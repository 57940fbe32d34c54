"""A region that combines values, in each of the forms in which the kernels run it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np

from ...analysis.exactness import adds_exactly, round_trips
from ...analysis.regions.reducers import Reducer, Selection
from ...analysis.regions.scalar_programs import ScalarProgram
from ...dialect.program import Region
from ...dialect.types import I64, Array, ElementType, QuantizedType, TensorType
from ...spec.arithmetic import arithmetic
from ...spec.execution import Computation
from ...spec.pointwise import Pointwise
from ...spec.reduction import Reduction
from ...spec.registry import traits_of
from ...spec.traits import Traits
from ..context import Context
from ..formulas import Formula, Mapping, Recipe, Term
from .conversions import Conversion, Source, as_source, promotion
from .functions import array_function, has_negative_zero
from .pointwise import computed
from .scalars import on_scalars
from .tiling import extremes

T = TypeVar("T")

_MOST_COMPILED = 200  # steps of a region


class Runner(NamedTuple):
    """`on_scalars` makes the version for scalars. It is None if the region has ops that can fail or take long."""

    on_arrays: Computation
    on_scalars: Callable[[], Computation] | None


@dataclass(frozen=True)
class Combiner:
    elements: tuple[ElementType, ...]
    runner: Runner
    positions: Sequence[int] = (0,)  # of its inputs among the op's
    operation: str | None = None
    selection: Selection | None = None
    recipe: Recipe | None = None  # for the native engine
    captured: Sequence[Array] = ()

    @property
    def mapping(self) -> Mapping:
        """Of one with a recipe and a single input."""
        assert self.recipe is not None
        return Mapping(lambda a, b, *_: self.combine([a], [b])[0], self.recipe, self.elements[0].dtype)

    def combine(self, left: Sequence[Array], right: Sequence[Array]) -> Sequence[Array]:
        return self.runner.on_arrays(*left, *right)

    def own(self, values: Sequence[T]) -> list[T]:
        return [values[position] for position in self.positions]

    @property
    def traits(self) -> Traits:
        return traits_of(self.operation or "")

    @property
    def ufunc(self) -> np.ufunc | None:
        """NumPy's name for the operation, which need not give the same bits."""
        found = arithmetic(self.operation or "", I64) if self.traits.is_associative or self.traits.is_sum else None
        return found if isinstance(found, np.ufunc) else None

    @property
    def is_ufunc(self) -> bool:
        """Whether `ufunc` gives the region's bits, whatever the values."""
        element = self.elements[0]
        if element.kind == "float":
            return element.bits >= 16 and self.traits.may_wrap
        if element.kind == "complex":
            return self.traits.is_sum
        return self.ufunc is not None and element.kind != "quantized" and element.dtype.kind in "biu"

    def as_ufunc(self, start: Array, values: Array, most: int) -> tuple[np.ufunc, Array] | None:
        """A ufunc and its right operands, with the region's bits if at most `most` values join each of `start`."""
        ufunc, element = self.ufunc, self.elements[0]
        if ufunc is None or self.is_ufunc:
            return ufunc and (ufunc, values)
        if self.traits.picks and element.dtype.kind == "f" and element.bits >= 16:
            return None if has_negative_zero(start) or has_negative_zero(values) else (ufunc, values)
        if not isinstance(element, QuantizedType) or element.bits < 8:
            return None
        starts, addends, zero = extremes(start), extremes(values), element.zero_points[0]
        if self.traits.picks and round_trips(element, min(starts + addends), max(starts + addends)):
            return ufunc, values
        if self.operation == "add" and adds_exactly(element, starts, addends, most):
            return ufunc, values - element.dtype.type(zero) if zero else values
        return None


def runner_of(region: Region, frame: Context) -> Runner:
    body = frame.plan.scalar_program(region)
    return Runner(frame.computation(region), None) if body is None else _bound(_quickened(body), frame)


def combiners_of(region: Region, frame: Context) -> list[Combiner]:
    """The independent parts of a region."""
    elements = tuple(type.element for type in region.type.outputs if isinstance(type, TensorType))
    if (body := frame.plan.scalar_program(region)) is None:
        return [Combiner(elements, runner_of(region, frame), range(len(elements)))]

    def recognised(positions: list[int], part: Reducer) -> tuple[Combiner, ScalarProgram]:
        quick, recipe = _quickened(part.body), recipe_of(part.body)
        return Combiner(part.elements, _bound(quick, frame), positions, part.operation, part.selection, recipe), quick

    def bound(combiner: Combiner, part: ScalarProgram) -> Combiner:
        return replace(combiner, runner=_bound(part, frame), captured=[frame.values[x] for x in part.captured])

    parts = frame.plan.remembered(region, lambda: [recognised(*part) for part in Reducer(body).parts])
    return [bound(combiner, part) if part.captured else combiner for combiner, part in parts]


def recipe_of(body: ScalarProgram) -> Recipe | None:
    return Recipe(lambda: body) if len(body.steps) <= _MOST_COMPILED else None


def _quickened(body: ScalarProgram) -> ScalarProgram:
    steps = [s._replace(function=array_function(s.op)) if isinstance(s.op, Pointwise) else s for s in body.steps]
    return body._replace(steps=steps)


def _bound(body: ScalarProgram, frame: Context) -> Runner:
    captured = {value: frame.values[value] for value in body.captured}
    return Runner(body.bind(captured), cache(lambda: on_scalars(body, captured)))


def sources_of(op: Reduction, operands: Sequence[Array]) -> list[Source]:
    """One operand for each result, on its way to that result's accumulator."""
    return list(map(Source, operands, promotions_of(op)))


def promotions_of(op: Reduction) -> list[Conversion]:
    return [promotion(type.element, accumulator) for type, accumulator in zip(op.reduced, op.accumulators, strict=True)]


def source_of(operand: Term, conversion: Conversion, frame: Context) -> Source:
    """A formula of several tensors is computed first."""
    source = as_source(conversion.deferred(operand)) if isinstance(operand, Formula) else None
    return source or Source(computed(operand, frame), conversion)


def converted(op: Reduction, values: Sequence[Array]) -> list[Array]:
    return [conversion(value) for value, conversion in sources_of(op, values)]


def by_parts(op: Reduction, frame: Context, run: Callable[[Combiner], Sequence[Array]]) -> list[Array]:
    """The op's results, from `run` on each independent part of its region."""
    results: dict[int, Array] = {}
    for combiner in combiners_of(op.reducer, frame):
        results.update(zip(combiner.positions, run(combiner), strict=True))
    return [results[position] for position in range(len(results))]
