"""Finds out what a region computes, however it is written."""

from typing import NamedTuple

import numpy as np

from ...dialect.types import F32, F64, I1, ElementType, QuantizedType
from ...spec.arithmetic import ON_BOOLEANS
from ...spec.companions.elementwise import Arithmetic, Compare, Convert, Select
from ...spec.pointwise import Pointwise
from ...spec.regions import Lanewise, Step
from .quantized import compares_as_stored, round_trips

_COMMUTATIVE = ("add", "multiply", "maximum", "minimum", "and", "or", "xor")


class Selection(NamedTuple):
    """A region that keeps the greater or the lesser value, with its index if it has one.

    It says nothing of NaN, nor of stored values that change when they are dequantized and quantized.
    """

    value: int  # the position among the inputs; the other one is the index
    extreme: str  # "maximum" or "minimum"
    tie: str  # which index equal values keep: "least", "greatest", "first" or "last"


def independent_parts(body: Lanewise) -> list[tuple[list[int], Lanewise]]:
    """A reducer as smaller ones that do not read each other's values, each with the positions of its inputs."""
    count = len(body.returned)
    groups: list[set[int]] = []
    for position in range(count):
        group = {position} | {slot % count for slot in _needed(body, [position]) if slot < body.arguments}
        groups = [g for g in groups if not g & group] + [group.union(*[g for g in groups if g & group])]
    return [(positions, _restricted(body, positions)) for positions in map(sorted, groups)]


def _needed(body: Lanewise, positions: list[int]) -> set[int]:
    needed, first = {body.returned[position] for position in positions}, body.arguments + len(body.captured)
    for slot, step in reversed(list(enumerate(body.steps, first))):
        if slot in needed:
            needed.update(step.reads)
    return needed


def _restricted(body: Lanewise, positions: list[int]) -> Lanewise:
    """Only what the results at `positions` need, and no step that changes nothing."""
    needed, first = _needed(body, positions), body.arguments + len(body.captured)
    captured = {slot: value for slot, value in enumerate(body.captured, body.arguments) if slot in needed}
    inputs = [*positions, *[len(body.returned) + position for position in positions], *captured]
    moved = {slot: new for new, slot in enumerate(inputs)}
    steps: list[Step] = []
    for slot, step in enumerate(body.steps, first):
        if slot in needed and len(step.reads) == 1 and _changes_nothing(step):
            moved[slot] = moved[step.reads[0]]
        elif slot in needed:
            moved[slot] = len(inputs) + len(steps)
            steps.append(step._replace(reads=tuple(moved[read] for read in step.reads)))
    returned = tuple(moved[body.returned[position]] for position in positions)
    return Lanewise(2 * len(positions), tuple(captured.values()), steps, returned)


def _changes_nothing(step: Step) -> bool:
    is_cast = step.function is np.asarray or step.op.label in ("convert", "bitcast_convert", "uniform_quantize")
    return is_cast and step.op.operand_types == step.op.result_types


def operation_of(body: Lanewise, element: ElementType) -> str | None:
    """The one op that a part with one input amounts to, if there is one. "replace" keeps the right operand."""
    if body.arguments != 2 or body.captured:
        return None
    steps = body.steps
    if not steps:
        return "replace" if body.returned == (1,) else None
    if len(steps) == 1 and isinstance(op := steps[0].op, Arithmetic):
        if op.label == "subtract" and steps[0].reads == (0, 1):
            return op.label
        if op.label in _COMMUTATIVE and sorted(steps[0].reads) == [0, 1]:
            return ON_BOOLEANS.get(op.label, op.label) if element is I1 else op.label
    picks_as_stored = compares_as_stored(element) if isinstance(element, QuantizedType) else element.kind != "float"
    if picks_as_stored and (selection := selection_of(body, (element,))):
        return selection.extreme
    return _through_a_wider_type(steps, element) if len(steps) == 4 else None


def _through_a_wider_type(steps: list[Step], element: ElementType) -> str | None:
    """Convert both operands, combine them and convert back, where that is the op itself."""
    left, right, middle, back = steps
    op = middle.op
    wiring = sorted(left.reads + right.reads), sorted(middle.reads), back.reads
    if wiring != ([0, 1], [2, 3], (4,)) or not isinstance(op, Arithmetic) or op.label not in _COMMUTATIVE:
        return None
    casts, wide = [step.op.label for step in (left, right, back)], op.result.element
    if casts == ["uniform_dequantize", "uniform_dequantize", "uniform_quantize"]:
        return op.label
    # With over twice the digits, rounding twice changes nothing.
    is_wider = wide.kind == element.kind and wide.bits >= 2 * element.bits and (wide.is_integer or wide in (F32, F64))
    return op.label if is_wider and all(isinstance(step.op, Convert) for step in (left, right, back)) else None


def selection_of(body: Lanewise, elements: tuple[ElementType, ...]) -> Selection | None:
    """A region that only compares and picks acts on the order of its arguments alone, so nine trials tell all."""
    if len(elements) > 2 or not all(map(_is_ordered, elements)) or not _only_compares(body, elements):
        return None
    left, right = np.array([0, 1, 1]), np.array([1, 0, 1])  # less, greater and equal
    for value in range(len(elements)):
        sides = [
            ((np.repeat if position == value else np.tile)(side, 3) + _trial_base(element)).astype(element.dtype)
            for side in (left, right)
            for position, element in enumerate(elements)
        ]
        outcomes = zip(body.bind({})(*sides), elements, strict=True)
        results = [(x.astype(int) - _trial_base(element)).reshape(3, 3).tolist() for x, element in outcomes]
        for extreme, winner, indices in (("maximum", 1, (right, left)), ("minimum", 0, (left, right))):
            if results[value] != [[winner] * 3, [winner] * 3, [1] * 3]:
                continue
            if len(elements) == 1:
                return Selection(value, extreme, "first")
            *decided, tied = results[1 - value]
            if decided == [side.tolist() for side in indices] and elements[1 - value].is_integer:
                return Selection(value, extreme, ("least", "first", "last", "greatest")[2 * tied[0] + tied[1]])
    return None


def _trial_base(element: ElementType) -> int:
    """The trials use this stored value and the next."""
    return max(min(element.max - 1, 0), element.min) if isinstance(element, QuantizedType) else 0


def _is_ordered(element: ElementType) -> bool:
    if isinstance(element, QuantizedType):
        base = _trial_base(element)
        return element.bits >= 8 and abs(base) < 1 << 62 and round_trips(element, base, base + 1)
    return element.bits >= (16 if element.kind == "float" else 8) and element.kind != "complex"


def _only_compares(body: Lanewise, elements: tuple[ElementType, ...]) -> bool:
    """Each slot must be a predicate (-1), or one of the two arguments of an input (that input's position)."""
    sorts = [*range(len(elements))] * 2
    for step in body.steps:
        op = step.op
        if body.captured or not isinstance(op, Pointwise):
            return False
        sort, *others = {sorts[slot] for slot in step.reads[isinstance(op, Select) :]}
        if isinstance(op, Compare):
            is_fit, sort = op.compare_type != "TOTALORDER", -1
        else:
            is_fit = op.label in ("select", "maximum", "minimum") or (
                sort < 0 and op.label in ("and", "or", "xor", "not")
            )
        if others or not is_fit or op.result.element != (I1 if sort < 0 else elements[sort]):
            return False
        sorts.append(sort)
    return not body.captured and [sorts[slot] for slot in body.returned] == sorts[: len(elements)]
