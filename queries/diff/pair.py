"""Two programs of one signature, and what running both on an input gives."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from ...dialect.errors import CheckFailed, Deadlock, Error, InputError, InvalidProgram
from ...dialect.limits import Limits
from ...dialect.types import Array, ElementType, QuantizedType, TensorType, shape_text, types_text
from ...interpreter.executable import Executable
from ...interpreter.options import Observer, Options
from ...spec.op import Op
from ...spec.predicates import merged
from ..wording import element_name, value_text
from .promises import Promises, makes_promises

NAMES = "the first program", "the second program"


@dataclass(frozen=True)
class Difference:
    """`witness`, `result` and `index` are None unless the programs differ."""

    differs: bool
    reason: str
    cases: int  # the inputs on which the programs were compared
    witness: list[Array] | None = field(default=None, repr=False)
    result: int | None = None
    index: tuple[int, ...] | None = None
    verdict: Literal["proved", "differs", "undecided"] = "undecided"

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class Clash:
    text: str
    result: int | None = None
    index: tuple[int, ...] | None = None
    is_plain: bool = True  # between finite numbers, on an input of no extreme size, which is the most telling kind


class Undefined(InputError):
    """The first program is undefined on an input, so the second may do anything."""

    def __init__(self, reason: str, *, is_promise: bool) -> None:
        super().__init__(f"the first program is undefined on the input: {reason}")
        self.is_promise = is_promise


class Pair:
    def __init__(self, first: Executable, second: Executable, limits: Limits) -> None:
        self.programs, self.limits = (first, second), limits
        self.result_types = [type.element for type in _common(first.result_types, second.result_types, "result")]
        self.argument_types = _common(first.argument_types, second.argument_types, "argument")
        self._promising = [any(map(makes_promises, self.ops(i))) for i in (0, 1)]

    def ops(self, program: int) -> list[Op]:
        """All that the first or the second can reach."""
        return self.programs[program].plan.ops

    def accepted(self, given: Sequence[object]) -> list[Array]:
        return self.programs[1].accepted(self.programs[0].accepted(given, self.limits), self.limits)

    def results(
        self, arguments: Sequence[Array], observers: Sequence[Sequence[Observer]] = ((), ())
    ) -> tuple[list[Array], list[Array]] | Clash:
        """A clash if only one has results, or their shapes differ. Raises the error of an input that does not count."""
        outcomes: list[list[Array] | Error] = []
        for program, own, is_promising in zip(self.programs, observers, self._promising, strict=True):
            promises = Promises()
            options = Options(limits=self.limits, observers=(*own, *[promises] * is_promising))
            try:
                outcomes.append(program.run(arguments, options))
            except (CheckFailed, Deadlock, InvalidProgram) as error:
                outcomes.append(error)
            if promises.broken and len(outcomes) == 1:
                raise Undefined(promises.broken, is_promise=True)
        one, other = outcomes
        if isinstance(one, Error) and isinstance(other, Error):
            raise one
        if isinstance(one, InvalidProgram):
            raise Undefined(str(one), is_promise=False)
        if isinstance(one, Error) or isinstance(other, Error):
            failing = int(isinstance(other, Error))
            return Clash(f"only {NAMES[failing]} fails: {outcomes[failing]}", is_plain=False)
        if promises.broken:
            return Clash(f"only {NAMES[1]} is undefined: {promises.broken}", is_plain=False)
        for i, (a, b) in enumerate(zip(one, other, strict=True)):
            if a.shape != b.shape:
                return Clash(f"result{i} has shape {shape_text(a.shape)} and {shape_text(b.shape)}", i)
        return one, other

    @staticmethod
    def does_not_count(error: Error) -> bool:
        """Whether `results` refused an input because of what the programs do on it, and not because of a limit."""
        return isinstance(error, Undefined | InvalidProgram | CheckFailed | Deadlock)

    def element_text(self, results: Sequence[Sequence[Array]], i: int, index: tuple[int, ...], differing: Array) -> str:
        first, second = (value_text(own[i][index], self.result_types[i]) for own in results)
        text, size = f"{element_name(f'result{i}', index)} is {first} in {NAMES[0]}", results[0][i].size
        return f"{text} and {second} in the second" + f" ({differing.sum()} of its {size} elements differ)" * (size > 1)


def _common(ours: Sequence[TensorType], theirs: Sequence[TensorType], role: str) -> list[TensorType]:
    """A size that one program leaves open takes the other's, and a storage type the quantized type that it faces."""
    found = []
    for a, b in zip(ours, theirs, strict=False):
        shape, element = merged([a.shape, b.shape]), _facing(a.element, b.element)
        found += [TensorType(shape, element)] if shape is not None and element else []
    if not len(ours) == len(theirs) == len(found):
        listed = types_text(tuple(ours)), types_text(tuple(theirs))
        raise InputError(f"the programs must have one signature, but their {role}s are {listed[0]} and {listed[1]}")
    return found


def _facing(one: ElementType, other: ElementType) -> ElementType | None:
    if one == other or (isinstance(one, QuantizedType) and one.storage is other):
        return one
    return other if isinstance(other, QuantizedType) and other.storage is one else None
