"""A region on scalars as a straight line of elementwise steps: calls are inlined, and what changes nothing is dropped.

`lowered` gives the same program in plain ops, for a reader that knows nothing of quantization.
"""

import itertools
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ...dialect.builder import Builder, program_of
from ...dialect.program import Program, Region, Value, tensor_of
from ...dialect.types import Array, ElementType, TensorType, scalar_tensor
from ...spec.arithmetic import Elementwise, float_info
from ...spec.companions.control_flow import Caller, Identity
from ...spec.companions.elementwise import ReducePrecision
from ...spec.companions.implicit_broadcasts import Broadcasting
from ...spec.companions.layout import BitcastConvert, Rearrangement
from ...spec.companions.sources import Constant
from ...spec.conversion import from_bits, to_bits
from ...spec.emitting import Emitting
from ...spec.execution import Computation
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ...spec.registry import op_class

_MOST_STEPS = 10_000  # calls are inlined, and a few functions can call each other a great many times
_DEEPEST_CALL = 16


class Step(NamedTuple):
    """A `Pointwise` op, a `Constant` or a `BitcastConvert`. It reads slots, and fills the next one."""

    op: Op
    function: Elementwise
    reads: tuple[int, ...]

    @property
    def element(self) -> ElementType:
        return tensor_of(self.op.operation.results[0]).element


class ScalarProgram(NamedTuple):
    """Its slots hold the arguments, the captured values and then the steps' results."""

    arguments: tuple[ElementType, ...]
    captured: tuple[Value, ...]
    steps: list[Step]
    returned: tuple[int, ...]

    @property
    def first_step(self) -> int:
        return len(self.arguments) + len(self.captured)

    @property
    def types(self) -> list[ElementType]:
        """Of each slot."""
        captured = [tensor_of(value).element for value in self.captured]
        return [*self.arguments, *captured, *(step.element for step in self.steps)]

    @property
    def key(self) -> Hashable:
        """Equal for programs that compute the same from the same arguments and captured values."""
        steps = [
            (op.name, reads, op.stored_data.tobytes() if isinstance(op, Constant) else repr(op.operation.attributes))
            for op, _, reads in self.steps
        ]
        return len(self.arguments), tuple(self.types), tuple(steps), self.returned

    def bind(self, values: Mapping[Value, Array]) -> Computation:
        """A function on arrays, which runs it once for each position. `values` has what it uses from outside."""
        captured = [values[value] for value in self.captured]
        steps, returned = [(step.function, step.reads) for step in self.steps], self.returned

        def computation(*arguments: Array) -> Sequence[Array]:
            slots = [*arguments, *captured]
            for function, reads in steps:
                slots.append(function(*[slots[slot] for slot in reads]))
            shape = arguments[0].shape
            return [slots[i] if slots[i].shape == shape else np.broadcast_to(slots[i], shape) for i in returned]

        return computation

    def needed_by(self, slots: Iterable[int]) -> set[int]:
        """These slots, and all that they are computed from."""
        needed = set(slots)
        for slot, step in reversed(list(enumerate(self.steps, self.first_step))):
            if slot in needed:
                needed.update(step.reads)
        return needed

    def restricted(self, arguments: Sequence[int], returned: Sequence[int]) -> "ScalarProgram":
        """Only what the slots `returned` need, which must be no other arguments than these."""
        needed = self.needed_by(returned)
        captured = {slot: value for slot, value in enumerate(self.captured, len(self.arguments)) if slot in needed}
        moved = {slot: new for new, slot in enumerate([*arguments, *captured])}
        steps = []
        for slot, step in enumerate(self.steps, self.first_step):
            if slot in needed:
                steps.append(step._replace(reads=tuple(moved[read] for read in step.reads)))
                moved[slot] = len(moved)
        types = tuple(self.arguments[slot] for slot in arguments)
        return ScalarProgram(types, tuple(captured.values()), steps, tuple(moved[slot] for slot in returned))


class _NotScalar(Exception):
    pass


def scalar_program(region: Region, program: Program, *, is_loop: bool = False) -> ScalarProgram | None:
    """None if the region, which must be valid, needs more than elementwise ops on scalars.

    A loop's region may also hand on tensors that no step can read.
    """
    captured = region.captured
    inputs = [*region.arguments, *captured]
    steps: list[Step] = []
    visits = itertools.count()

    def inline(region: Region, slots: dict[Value, int], depth: int) -> tuple[int, ...]:
        for operation in region.operations[:-1]:
            kind = op_class(operation)
            types = operation.operand_types + operation.result_types
            if kind is None or not all(map(_has_one_element, types)) or next(visits) > _MOST_STEPS:
                raise _NotScalar
            op, reads = kind(operation, program), tuple(slots[operand] for operand in operation.operands)
            if isinstance(op, Caller) and op.function.body and depth < _DEEPEST_CALL:
                body = op.function.body
                results = inline(body, dict(zip(body.arguments, reads, strict=True)), depth + 1)
            elif isinstance(op, Identity):
                results = reads
            elif _changes_nothing(op):
                results = reads[:1]
            elif reads and reads[0] >= len(inputs) and _undoes(op, before := steps[reads[0] - len(inputs)]):
                results = before.reads
            else:
                steps.append(_step_of(op.twin if isinstance(op, Broadcasting) else op, reads))
                results = (len(inputs) + len(steps) - 1,)
            slots.update(zip(operation.results, results, strict=True))
        return tuple(slots[value] for value in region.returned)

    types = [value.type for value in (*inputs, *region.returned)]
    if not all(isinstance(type, TensorType) and (not type.rank or (is_loop and type.size != 1)) for type in types):
        return None
    try:
        returned = inline(region, {value: slot for slot, value in enumerate(inputs)}, 0)
    except _NotScalar:
        return None
    return ScalarProgram(tuple(tensor_of(value).element for value in region.arguments), captured, steps, returned)


def _has_one_element(type: object) -> bool:
    return isinstance(type, TensorType) and type.size == 1


def _changes_nothing(op: Op) -> bool:
    """Whether it only reshapes one element, or converts it to the type or the precision that it has."""
    if not (op.traits.is_cast or isinstance(op, Rearrangement | ReducePrecision)):
        return False
    source, result = (tensor_of(values[0]).element for values in (op.operation.operands, op.operation.results))
    if isinstance(op, ReducePrecision):
        own = float_info(source.expressed)
        if source.kind != "float" or op.exponent_bits < own.nexp or op.mantissa_bits < max(own.nmant, 1):
            return False
    return source == result and not op.reads_operand_values


def _undoes(op: Op, before: Step) -> bool:
    are_bitcasts = isinstance(op, BitcastConvert) and isinstance(before.op, BitcastConvert)
    return are_bitcasts and op.result_types == before.op.operand_types


def _step_of(op: Op, reads: tuple[int, ...]) -> Step:
    is_scalar = all(isinstance(type, TensorType) and not type.rank for type in op.operand_types + op.result_types)
    if not is_scalar or op.why_unsupported():
        raise _NotScalar
    if isinstance(op, Pointwise):
        return Step(op, op.function, reads)
    if isinstance(op, Constant):
        value = op.stored_data.reshape(())
        return Step(op, lambda: value, reads)
    if isinstance(op, BitcastConvert) and "complex" not in (op.operand.element.kind, op.result.element.kind):
        source, target = op.operand.element.storage, op.result.element.storage
        return Step(op, lambda x: from_bits(to_bits(x, source), target), reads)
    raise _NotScalar


def program_of_op(name: str, operands: Sequence[ElementType], result: ElementType) -> ScalarProgram:
    """One elementwise op without attributes, such as the `add` of a sum that has no region."""
    builder = Builder()
    arguments = [builder.value(scalar_tensor(element)) for element in operands]
    found = scalar_program(builder.region(arguments, [builder.op(name, arguments, scalar_tensor(result))]), _BUILT)
    assert found is not None
    return found


def pointwise_op(name: str, operands: Sequence[ElementType], result: ElementType) -> Pointwise:
    op = program_of_op(name, operands, result).steps[0].op
    assert isinstance(op, Pointwise)
    return op


def lowered(body: ScalarProgram) -> ScalarProgram:
    """The same bits from plain ops. A quantized slot becomes one of its storage type. No type may be per axis."""
    builder = Builder()
    slots = [builder.value(scalar_tensor(type.storage)) for type in body.types[: body.first_step]]
    for step in body.steps:
        op, operands = step.op, [slots[read] for read in step.reads]
        if isinstance(op, Constant):
            slots.append(builder.constant(step.function()))
        elif isinstance(op, Pointwise) and op.is_quantized:
            slots.append(op.decomposition(Emitting(builder), *operands))
        else:
            slots += builder.emit(op.name, operands, [scalar_tensor(step.element.storage)], op.operation.attributes)
    plain = scalar_program(builder.region(slots[: body.first_step], [slots[slot] for slot in body.returned]), _BUILT)
    assert plain is not None
    return plain._replace(arguments=plain.arguments[: len(body.arguments)], captured=body.captured)


_BUILT = program_of([])
