"""What can be proved of a region that combines two values."""

import itertools
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ..dialect.types import Array, ElementType, QuantizedType
from ..interpreter.kernels.quantized import compares_as_stored
from ..interpreter.kernels.recognition import independent_parts, operation_of
from ..spec.companions.layout import BitcastConvert
from ..spec.pointwise import Pointwise
from ..spec.regions import Lanewise
from .latitude import ROUNDING, is_open, latitude
from .possible import same

_MOST_TRIPLES = 1 << 20


class Reducer:
    """A lanewise region, with the values that it captures. Its arithmetic is IEEE's, step by step."""

    def __init__(
        self, body: Lanewise, captured: Sequence[Array], types: Sequence[ElementType], *, fuses_all: bool = False
    ) -> None:
        """`fuses_all` is for a companion's region, whose steps have the latitude of any other op."""
        self.body, self.captured, self.types, self._fuses_all = body, captured, types, fuses_all
        self._first_step = body.arguments + len(captured)

    def __call__(self, *arguments: Array) -> tuple[list[Array], Any]:
        """The results, and where a backend's may be others."""
        slots = [*arguments, *self.captured]
        doubt: Any = False
        for slot, (op, function, reads) in enumerate(self.body.steps, self._first_step):
            operands = [slots[read] for read in reads]
            slots.append(result := np.asarray(function(*operands)))
            if isinstance(op, BitcastConvert):
                doubt = doubt | (operands[0] != operands[0])
            elif isinstance(op, Pointwise) and (self._fuses_all or slot in self._fusable):
                allowed = latitude(op, operands, result)
                doubt = doubt | allowed.nan | ~same(allowed.low, allowed.high)
            elif isinstance(op, Pointwise):
                doubt = doubt | is_open(op, operands, result)
        shape = np.broadcast_shapes(*(argument.shape for argument in arguments))
        return [np.broadcast_to(slots[slot], shape) for slot in self.body.returned], doubt

    @cached_property
    def _fusable(self) -> set[int]:
        """The steps whose rounding a backend may skip or approximate."""
        steps = dict(enumerate(self.body.steps, self._first_step))
        rounding = {slot for slot, step in steps.items() if step.op.label in ROUNDING}
        approximated = {slot for slot in rounding if steps[slot].op.label in ("divide", "sqrt")}
        return approximated | {read for slot in rounding for read in steps[slot].reads if read in rounding}

    @cached_property
    def operation(self) -> str | None:
        """The one op that the region amounts to, on its own type."""
        return operation_of(self.parts[0][1].body, self.types[0]) if len(self.types) == 1 else None

    @property
    def name(self) -> str:
        """Its operation if that is commutative, and else empty."""
        return "" if self.operation in (None, "subtract", "replace") else str(self.operation)

    @cached_property
    def parts(self) -> list[tuple[list[int], "Reducer"]]:
        """Smaller reducers that do not read each other's values, each with the positions of its inputs."""
        captured = dict(zip(self.body.captured, self.captured, strict=True))
        return [
            (inputs, Reducer(body, [captured[value] for value in body.captured], [self.types[i] for i in inputs]))
            for inputs, body in independent_parts(self.body)
        ]

    @property
    def overwrites(self) -> bool:
        return self.body.returned == tuple(range(self.body.arguments // 2, self.body.arguments))

    @property
    def keeps(self) -> bool:
        return self.body.returned == tuple(range(self.body.arguments // 2))

    def only_compares(self) -> bool:
        """Whether it does nothing but compare values of one input, and select among them."""
        count = self.body.arguments // 2
        inputs: list[int | None] = [*range(count), *range(count), *[None] * len(self.captured)]  # None is a truth
        for op, _, reads in self.body.steps:
            read = [inputs[slot] for slot in reads]
            if any(self.body.arguments <= slot < self._first_step for slot in reads):
                return False
            is_logic = op.label in ("and", "or", "xor", "not", "select") and set(read) == {None}
            if is_logic or (op.label == "compare" and read[0] == read[1]):
                inputs.append(None)
            elif op.label in ("select", "maximum", "minimum") and read[-1] == read[-2] and read[:-2] in ([], [None]):
                inputs.append(read[-1])
            else:
                return False
        is_ordered = all(
            compares_as_stored(type) if isinstance(type, QuantizedType) else type.kind != "complex" and type.bits >= 8
            for type in self.types
        )
        return is_ordered and all(inputs[slot] in (i, None) for i, slot in enumerate(self.body.returned))

    def is_associative(self, leaves: Sequence[Array]) -> bool:
        """A region that only compares sees only the order of its values, so a few values stand for all."""
        if not self.only_compares():
            return False
        samples = [_every_order(leaf) for leaf in leaves]
        if np.prod([float(len(sample)) for sample in samples]) ** 3 > _MOST_TRIPLES:
            return False
        points = np.array(list(itertools.product(*(range(len(sample)) for sample in samples)))).T
        a, b, c = (
            [sample[at].reshape(shape) for sample, at in zip(samples, points, strict=True)]
            for shape in ((-1, 1, 1), (1, -1, 1), (1, 1, -1))
        )
        (ab, doubt), (bc, _) = self(*a, *b), self(*b, *c)
        pairs = zip(self(*ab, *c)[0], self(*a, *bc)[0], strict=True)
        return not np.any(doubt) and all(same(left, right).all() for left, right in pairs)


class Selector(Reducer):
    """select_and_scatter's `select`, as a reducer of a value and its position."""

    def __call__(self, *arguments: Array) -> tuple[list[Array], Any]:
        (keeps_left,), doubt = super().__call__(*arguments[::2])
        return [np.where(keeps_left, arguments[i], arguments[i + 2]) for i in range(2)], doubt

    @cached_property
    def parts(self) -> list[tuple[list[int], Reducer]]:
        return [([0, 1], self)]


def _every_order(leaves: Array) -> Array:
    """Values among which any three have every order that three of the leaves can have."""
    if leaves.dtype.kind in "iu":
        return np.arange(3, dtype=leaves.dtype)
    numbers = [-2.0, -1.0, -0.0, 0.0, 1.0, 2.0, 3.0, *([np.nan] if np.any(leaves != leaves) else [])]
    return np.array(numbers, np.float32).astype(leaves.dtype)
