"""Finds out what a region does with each of its accumulators, however it is written."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from ...dialect.program import tensor_of
from ...dialect.types import F32, F64, I1, SCALAR_TYPES, Array, ElementType, QuantizedType
from ...spec.arithmetic import ON_BOOLEANS
from ...spec.companions.elementwise import Compare, ReducePrecision, Select
from ...spec.companions.layout import BitcastConvert
from ...spec.conversion import constant, widen
from ...spec.op import Op
from ...spec.quantization import from_expressed, to_expressed
from ...spec.registry import traits_of
from ...spec.traits import Traits
from ..bounds.bounds import anything
from ..exactness import compares_as_stored, round_trips
from .scalar_programs import ScalarProgram, Step

_TRUTH = -1  # in place of a lane: the slot holds the outcome of comparisons
_FORMATS = {(8, 7): SCALAR_TYPES["bf16"], (5, 10): SCALAR_TYPES["f16"]}  # by the bits of exponent and mantissa


class Operator(NamedTuple):
    """One op on an accumulator's two arguments, with nothing but conversions around it.

    Its name is `choice` where the region returns one of the two, whatever decides which.
    """

    name: str
    types: tuple[ElementType, ...]  # that the value passes through, the accumulator's first
    written: str = ""  # the op in the text: `add` on booleans has the name `or`

    @property
    def traits(self) -> Traits:
        return traits_of(self.name)


class Selection(NamedTuple):
    """A region that keeps the greater or the lesser value, with its index if it has one.

    It says nothing of NaN, nor of stored values that change when they are dequantized and quantized.
    """

    value: int  # the position among the inputs; the other one is the index
    extreme: str  # "maximum" or "minimum"
    tie: str  # which index equal values keep: "least", "greatest", "first" or "last"


class Reducer:
    """A scalar program that takes two values for each of its lanes. `types` has the type of each slot."""

    def __init__(self, body: ScalarProgram) -> None:
        self.body, self.types, self.lanes = body, body.types, len(body.arguments) // 2
        self.elements = body.arguments[: self.lanes]

    @cached_property
    def sources(self) -> list[frozenset[int]]:
        """For each slot, the lanes whose arguments it is computed from."""
        found = [frozenset([slot % self.lanes]) for slot in range(2 * self.lanes)]
        found += [frozenset()] * len(self.body.captured)
        for step in self.body.steps:
            found.append(frozenset().union(*(found[slot] for slot in step.reads)))
        return found

    @cached_property
    def parts(self) -> list[tuple[list[int], "Reducer"]]:
        """Smaller reducers that do not read each other's values, each with the positions of its lanes."""
        groups: list[set[int]] = []
        for lane, slot in enumerate(self.body.returned):
            group = {lane, *self.sources[slot]}
            groups = [g for g in groups if not g & group] + [group.union(*[g for g in groups if g & group])]
        return [(lanes, self._part(lanes)) for lanes in map(sorted, groups)]

    def _part(self, lanes: Sequence[int]) -> "Reducer":
        arguments = [*lanes, *(self.lanes + lane for lane in lanes)]
        return Reducer(self.body.restricted(arguments, [self.body.returned[lane] for lane in lanes]))

    @property
    def overwrites(self) -> bool:
        return self.body.returned == tuple(range(self.lanes, 2 * self.lanes))

    @property
    def keeps(self) -> bool:
        return self.body.returned == tuple(range(self.lanes))

    @cached_property
    def operators(self) -> list[Operator | None]:
        return [self._operator(lane, slot) for lane, slot in enumerate(self.body.returned)]

    @cached_property
    def basic(self) -> list[str] | None:
        """The operators' names, if each accumulator has one commutative op to itself and keeps its type."""
        found = [each.name for each in self.operators if each and len(each.types) == 1 and each.traits.is_commutative]
        return found if len(found) == self.lanes else None

    @cached_property
    def operation(self) -> str | None:
        """The one op, on the accumulator's own type, that has the bits of a reducer with one lane.

        "replace" keeps the right operand.
        """
        if self.lanes != 1:
            return None
        part = self.parts[0][1]
        (operator,), (element,) = part.operators, part.elements
        if part.overwrites:
            return "replace"
        if operator and operator.name != "choice" and (len(part.body.steps) == 1 or part._widens_in_vain(operator)):
            return operator.name
        picks_as_stored = compares_as_stored(element) if isinstance(element, QuantizedType) else element.kind != "float"
        return part.selection.extreme if picks_as_stored and part.selection else None

    @property
    def commutative_operation(self) -> str:
        """`operation` if that is commutative, and else empty."""
        return self.operation if self.operation and traits_of(self.operation).is_commutative else ""

    def _step(self, slot: int) -> Step | None:
        return self.body.steps[slot - self.body.first_step] if slot >= self.body.first_step else None

    def _unconverted(self, slot: int, types: list[ElementType]) -> int:
        """The slot that this one is a conversion of. The types on the way are added to `types`."""
        types.append(self.types[slot])
        while (step := self._step(slot)) and (passed := _passed_types(step.op)):
            slot = step.reads[0]
            types += passed
        return slot

    def _operator(self, lane: int, returned: int) -> Operator | None:
        own, types = [lane, self.lanes + lane], [self.types[lane]]
        slot = self._unconverted(returned, types)
        step = self._step(slot)
        if step is None or isinstance(step.op, Select):
            chosen = step.reads[1:] if step else [slot]
            return Operator("choice", (types[0],)) if set(chosen) <= set(own) and len(set(types)) == 1 else None
        name, reads = step.op.label, [self._unconverted(read, types) for read in step.reads]
        if (sorted(reads) if step.op.traits.is_commutative else reads if name == "subtract" else None) != own:
            return None
        if self.types[slot] is I1:
            name = ON_BOOLEANS.get(name, name)
        return Operator(name, tuple(dict.fromkeys(types)), step.op.label)

    def _widens_in_vain(self, operator: Operator) -> bool:
        """It converts both operands, combines them and converts back, where that is the op itself."""
        if len(self.body.steps) != 4 or len(operator.types) != 2 or not operator.traits.is_associative:
            return False
        element, wide = operator.types
        if self.types[2:] != [wide, wide, wide, element] or sorted(self.body.steps[2].reads) != [2, 3]:
            return False
        if isinstance(element, QuantizedType):
            return wide is element.expressed and element.arithmetic == "standard"
        # With over twice the digits, rounding twice changes nothing.
        return wide.kind == element.kind and wide.bits >= 2 * element.bits and (wide.is_integer or wide in (F32, F64))

    @cached_property
    def only_compares(self) -> bool:
        """Whether it does nothing but compare the two values of a lane and pick among them, in the lane's own type."""
        sorts: list[int | None] = [*range(self.lanes)] * 2 + [None] * len(self.body.captured)
        for step in self.body.steps:
            op, read = step.op, [sorts[slot] for slot in step.reads]
            if None in read or len(set(read[isinstance(op, Select) :])) != 1:
                return False
            sort = _TRUTH if isinstance(op, Compare) else read[-1]
            assert sort is not None
            is_fit = isinstance(op, Compare) or op.traits.picks or (sort == _TRUTH and op.traits.is_bitwise)
            if not is_fit or step.element != (I1 if sort == _TRUTH else self.elements[sort]):
                return False
            sorts.append(sort)
        return all(sorts[slot] in (lane, _TRUTH) for lane, slot in enumerate(self.body.returned))

    @cached_property
    def selection(self) -> Selection | None:
        """A region that only compares and picks acts on the order of its arguments alone, so nine trials tell all."""
        elements, body = self.elements, self.body
        is_total = any(isinstance(op, Compare) and op.compare_type == "TOTALORDER" for op, _, _ in body.steps)
        if self.lanes > 2 or is_total or body.captured or not all(map(_is_ordered, elements)):
            return None
        if not self.only_compares or tuple(self.types[slot] for slot in body.returned) != elements:
            return None
        left, right = np.array([0, 1, 1]), np.array([1, 0, 1])  # less, greater and equal
        for value in range(self.lanes):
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
                if self.lanes == 1:
                    return Selection(value, extreme, "first")
                *decided, tied = results[1 - value]
                if decided == [side.tolist() for side in indices] and elements[1 - value].is_integer:
                    return Selection(value, extreme, ("least", "first", "last", "greatest")[2 * tied[0] + tied[1]])
        return None


def _passed_types(op: Op) -> list[ElementType]:
    """Those from which an op converts. A change of sign or of precision is a conversion too."""
    if isinstance(op, BitcastConvert):
        return [op.operand.element] * (op.operand.element.is_integer and op.result.element.is_integer)
    if isinstance(op, ReducePrecision) and op.operand.element.kind == "float":
        like = _FORMATS.get((op.exponent_bits, op.mantissa_bits))
        return [like, op.operand.element] if like else []
    return [tensor_of(op.operation.operands[0]).element] if op.traits.is_cast else []


@lru_cache(maxsize=256)
def identity_of(name: str, element: ElementType) -> Array | None:
    """The stored value with which an op leaves every other as it is, if the type has one."""
    identity = traits_of(name).identity
    if identity in ("zero", "one"):
        number = int(identity == "one")
        stored = np.asarray(from_expressed(constant(number, element.expressed), element))
        return stored if widen(to_expressed(stored, element), element.expressed) == number else None
    if identity is None or element.kind == "complex":
        return None
    if identity == "all ones":
        return constant(-1, element.storage)
    if isinstance(element, QuantizedType):
        return constant(element.min if identity == "least" else element.max, element.storage)
    return anything(element).low if identity == "least" else anything(element).high


def is_identity(name: str | None, element: ElementType, init: Array | None) -> bool:
    identity = identity_of(name, element) if name else None
    return identity is not None and init is not None and bool(identity.item() == init.item())


def ignores_order(name: str, element: ElementType) -> bool:
    """Whether every tree of an op on a plain type gives the same bits, in any order of its operands."""
    traits = traits_of(name)
    is_exact = element.kind not in ("quantized", "complex") and (element.kind != "float" or traits.picks)
    return is_exact and traits.is_associative and traits.is_commutative


def _trial_base(element: ElementType) -> int:
    """The trials use this stored value and the next."""
    return max(min(element.max - 1, 0), element.min) if isinstance(element, QuantizedType) else 0


def _is_ordered(element: ElementType) -> bool:
    if isinstance(element, QuantizedType):
        base = _trial_base(element)
        return element.bits >= 8 and abs(base) < 1 << 62 and round_trips(element, base, base + 1)
    return element.bits >= (16 if element.kind == "float" else 8) and element.kind != "complex"
