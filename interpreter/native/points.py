"""The code for one point of a nest, or for a vector of neighbouring points."""

from collections.abc import Mapping, Sequence
from typing import TypeAlias

from . import elements
from .code import Code, Index, Register, State
from .nests import Nest
from .primitives import calls_out, emit

Point: TypeAlias = Mapping[int, Index]  # by axis; 0 along the others


class Points:
    """A function with a pointer for each operand of the nest, which takes the units from `%first` up to `%last`."""

    FIRST, LAST = Register("%first", "i64"), Register("%last", "i64")

    def __init__(self, nest: Nest) -> None:
        self.nest, self.code = nest, Code()
        self.calls_out = any(calls_out(recipe.plain) for recipe in nest.recipes)

    def function(self, name: str) -> str:
        """Nothing that a nest writes is reached through another of its operands."""
        pointers = [f"ptr noalias %p{i}" for i in range(len(self.nest.operands))]
        return self.code.function(name, [str(self.FIRST), str(self.LAST), *pointers])

    def pointer(self, operand: int, point: Point) -> Register:
        pointer, strides = Register(f"%p{operand}", "ptr"), self.nest.operands[operand].strides
        for axis, index in point.items():
            pointer = self.code.offset(pointer, index, strides[axis])
        return pointer

    def load(self, operand: int, point: Point, axis: int, width: int) -> Register:
        type, strides = self.nest.operands[operand]
        return elements.load(self.code, self.pointer(operand, point), type, width, strides[axis])

    def values(self, slots: Sequence[int], point: Point, axis: int, width: int) -> list[Register]:
        """At `width` points along `axis`."""
        first, known = len(self.nest.inputs), dict[int, Register]()

        def value(slot: int) -> Register:
            if slot not in known and slot < first:
                known[slot] = self.load(slot, point, axis, width)
            elif slot not in known:
                recipe, reads = self.nest.steps[slot - first]
                (known[slot],) = emit(self.code, recipe.plain, [value(read) for read in reads])
            return known[slot]

        return [value(slot) for slot in slots]

    def scalars(self, slots: Sequence[int], width: int) -> list[Register]:
        return [self.code.splat(x, width) for x in self.values(slots, {}, 0, 1)]

    def combined(self, left: State, right: State) -> list[Register]:
        assert self.nest.combine is not None
        captured = self.scalars(self.nest.captured, left[0].width)
        return emit(self.code, self.nest.combine.plain, [*left, *right, *captured])

    def store(self, values: State, point: Point, axis: int) -> None:
        for operand, x in enumerate(values, len(self.nest.inputs)):
            elements.store(self.code, x, self.pointer(operand, point), self.nest.operands[operand].strides[axis])
