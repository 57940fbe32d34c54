"""What a region does with each of its accumulators."""

from collections.abc import Hashable
from functools import cached_property
from typing import NamedTuple

from ...dialect.types import ElementType, TensorType
from ...spec.arithmetic import ON_BOOLEANS
from ...spec.companions.sources import Constant
from ...spec.regions import Lanewise, Step

_CONVERSIONS = ("convert", "uniform_quantize", "uniform_dequantize", "reshape", "broadcast_in_dim")
_OPERATORS = ("add", "subtract", "multiply", "maximum", "minimum", "and", "or", "xor")


class Operator(NamedTuple):
    """One op on an accumulator's two arguments, with nothing but conversions around it.

    Its name is `choice` where the region returns one of the two, whatever decides which.
    """

    name: str
    types: tuple[ElementType, ...]  # that the value passes through, the accumulator's first


class Reducer:
    def __init__(self, region: Lanewise, arguments: list[ElementType]) -> None:
        self.region, self.lanes = region, len(arguments) // 2
        captured = [value.type.element for value in region.captured if isinstance(value.type, TensorType)]
        results = [step.op.result_types[0] for step in region.steps]
        self.types = arguments + captured + [type.element for type in results if isinstance(type, TensorType)]
        self._first_step = len(arguments) + len(region.captured)

    @cached_property
    def operators(self) -> list[Operator | None]:
        return [self._operator(lane, slot) for lane, slot in enumerate(self.region.returned)]

    @cached_property
    def basic(self) -> list[str] | None:
        """The operators' names, if each accumulator has one op to itself and keeps its type."""
        found = [each.name for each in self.operators if each and len(each.types) == 1]
        return found if len(found) == self.lanes and not {"choice", "subtract"} & set(found) else None

    @cached_property
    def sources(self) -> list[frozenset[int]]:
        """For each slot, the lanes whose arguments it is computed from."""
        found = [frozenset([slot % self.lanes]) for slot in range(2 * self.lanes)]
        found += [frozenset()] * len(self.region.captured)
        for step in self.region.steps:
            found.append(frozenset().union(*(found[slot] for slot in step.reads)))
        return found

    @cached_property
    def key(self) -> Hashable:
        """Equal for regions that compute the same from the same captured values."""
        steps = [
            (
                step.op.name,
                step.reads,
                step.op.stored_data.tobytes() if isinstance(step.op, Constant) else repr(step.op.operation.attributes),
            )
            for step in self.region.steps
        ]
        return tuple(self.types), tuple(steps), self.region.returned

    def _step(self, slot: int) -> Step | None:
        return self.region.steps[slot - self._first_step] if slot >= self._first_step else None

    def _unconverted(self, slot: int, types: list[ElementType]) -> int:
        """The slot that this one is a conversion of. The types on the way are added to `types`."""
        types.append(self.types[slot])
        while (step := self._step(slot)) and step.op.label in _CONVERSIONS:
            slot = step.reads[0]
            types.append(self.types[slot])
        return slot

    def _operator(self, lane: int, returned: int) -> Operator | None:
        own, types = [lane, self.lanes + lane], [self.types[lane]]
        slot = self._unconverted(returned, types)
        step = self._step(slot)
        name = step.op.label if step else "choice"
        if step is None or name == "select":
            chosen = step.reads[1:] if step else [slot]
            return Operator("choice", (types[0],)) if set(chosen) <= set(own) and len(set(types)) == 1 else None
        reads = [self._unconverted(read, types) for read in step.reads]
        if name not in _OPERATORS or (reads if name == "subtract" else sorted(reads)) != own:
            return None
        if any(type.kind == "boolean" for type in types):
            name = ON_BOOLEANS.get(name, name)
        return Operator(name, tuple(dict.fromkeys(types)))
