"""A region on scalars as a function on whole arrays, which runs it once for each position."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.program import Program, Region, Value
from ..dialect.types import Array, TensorType
from .arithmetic import Elementwise
from .companions.control_flow import Caller, Identity
from .companions.layout import BitcastConvert, Rearrangement
from .companions.sources import Constant
from .conversion import from_bits, to_bits
from .execution import Computation
from .op import Op
from .pointwise import Pointwise
from .registry import op_class

_MOST_STEPS = 10_000  # calls are inlined, and a few functions can call each other a great many times
_DEEPEST_CALL = 16


class Step(NamedTuple):
    """One op of a lanewise region. It reads slots, and fills the next one."""

    op: Op
    function: Elementwise
    reads: tuple[int, ...]


class Lanewise(NamedTuple):
    """A region of elementwise ops. Its slots hold the arguments, the captured values and then the steps' results."""

    arguments: int
    captured: tuple[Value, ...]
    steps: list[Step]
    returned: tuple[int, ...]

    def bind(self, values: Mapping[Value, Array]) -> Computation:
        """The computation, given the values that the region uses from outside."""
        captured = [values[value] for value in self.captured]
        steps, returned = [(step.function, step.reads) for step in self.steps], self.returned

        def computation(*arguments: Array) -> Sequence[Array]:
            slots = [*arguments, *captured]
            for function, reads in steps:
                slots.append(function(*[slots[slot] for slot in reads]))
            shape = arguments[0].shape
            return [slots[i] if slots[i].shape == shape else np.broadcast_to(slots[i], shape) for i in returned]

        return computation


class _NotLanewise(Exception):
    pass


def lanewise(region: Region, program: Program) -> Lanewise | None:
    """None if the region, which must be valid, needs more than elementwise ops on scalars."""
    inputs = [*region.arguments, *region.captured]
    steps: list[Step] = []
    visits = itertools.count()

    def inline(region: Region, slots: dict[Value, int], depth: int) -> tuple[int, ...]:
        for operation in region.operations[:-1]:
            types, kind = operation.operand_types + operation.result_types, op_class(operation)
            is_scalar = all(isinstance(type, TensorType) and type.rank == 0 for type in types)
            if kind is None or not is_scalar or next(visits) > _MOST_STEPS:
                raise _NotLanewise
            op, reads = kind(operation, program), tuple(slots[operand] for operand in operation.operands)
            if isinstance(op, Caller) and op.function.body and depth < _DEEPEST_CALL:
                body = op.function.body
                results = inline(body, dict(zip(body.arguments, reads, strict=True)), depth + 1)
            elif isinstance(op, Identity):
                results = reads
            else:
                steps.append(Step(op, _function_of(op), reads))
                results = (len(inputs) + len(steps) - 1,)
            slots.update(zip(operation.results, results, strict=True))
        return tuple(slots[value] for value in region.returned)

    try:
        returned = inline(region, {value: slot for slot, value in enumerate(inputs)}, 0)
    except _NotLanewise:
        return None
    return Lanewise(len(region.arguments), region.captured, steps, returned)


def _function_of(op: Op) -> Callable[..., Array]:
    if op.why_unsupported():
        raise _NotLanewise
    if isinstance(op, Pointwise):
        return op.function
    if isinstance(op, Constant):
        value = op.stored_data.reshape(())
        return lambda: value
    if isinstance(op, BitcastConvert):
        source, target = op.operand.element.storage, op.result.element.storage
        return np.asarray if source.kind == "complex" else lambda x: from_bits(to_bits(x, source), target)
    if isinstance(op, Rearrangement):  # from one scalar to another
        return np.asarray
    raise _NotLanewise
