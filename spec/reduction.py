"""What the six ops that fold a region have in common."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ..dialect.diagnostics import counted
from ..dialect.program import Region
from ..dialect.types import Array, ElementType, FunctionType, Shape, TensorType, scalar_tensor, types_text
from .constraints import Finding, Findings, Unevaluable
from .execution import Computation
from .op import Op
from .predicates import has_element, has_shape, merged
from .promotion import is_promotable, refused_promotion
from .quantization import to_destination_type
from .schedules import Schedule
from .signature import Tensors
from .traits import ACCUMULATES


class Reduction(Op):
    """An op that converts values to the types of a region, and combines them with it."""

    traits = ACCUMULATES
    is_core = True

    @property
    def reducer(self) -> Region:
        """The region that combines two values."""
        raise NotImplementedError

    @property
    def reduced(self) -> Sequence[TensorType]:
        """The operands whose elements are combined: one for each result."""
        raise NotImplementedError

    @cached_property
    def accumulators(self) -> tuple[ElementType, ...]:
        """The standard's E0, ..., EN-1, given that the reducer has the right type."""
        return tuple(type.element for type in self.reducer.type.outputs if isinstance(type, TensorType))

    def converted(self, values: Sequence[Array]) -> list[Array]:
        """One value for each result, each in the type of its accumulator."""
        sources = [tensor.element for tensor in self.reduced]
        return list(map(to_destination_type, values, sources, self.accumulators))


class ReductionWithInit(Reduction):
    """reduce and reduce_window, whose operands are N inputs and then N init values."""

    inputs = Tensors("i1")
    init_values = Tensors("i2", rank=0)
    results = Tensors(None)

    @property
    def reduced(self) -> Sequence[TensorType]:
        return self.inputs

    def variadic_count(self) -> int:
        return agreed_count(self, len(self.operand_types))


def agreed_count(op: Op, paired_operands: int) -> int:
    """N, where two variadic rows share the operands. The text does not say where the first ends."""
    count, is_odd = divmod(paired_operands, 2)
    arguments = len(op.operation.regions[0].arguments) if op.operation.regions else 0
    if is_odd or count == 0 or (count != len(op.result_types) and 2 * count != arguments):
        raise Unevaluable
    return count


def have_one_count(op: ReductionWithInit) -> Findings:
    operands, results = len(op.operand_types), len(op.result_types)
    if operands == 0:
        yield "there is no input, but there must be at least one"
    elif operands != 2 * results:
        message = f"there are {counted(operands, 'operand')} and {counted(results, 'result')}"
        yield Finding(message, "list N inputs and then N init values, for N results")


def have_same_elements(name: str, tensors: Sequence[TensorType], inputs: Sequence[TensorType]) -> Findings:
    for i, (tensor, input) in enumerate(zip(tensors, inputs, strict=True)):
        if tensor.element != input.element:
            message = f"{name}[{i}] has elements of {tensor.element}, but inputs[{i}] has {input.element}"
            yield Finding(message, f"give {name}[{i}] the input's element type; the op converts both for its region")


def is_reducer(name: str, region: Region, elements: Sequence[ElementType]) -> Findings:
    """`(E0, ..., EN-1, E0, ..., EN-1) -> (E0, ..., EN-1)`, on scalars, where `elements[i]` promotes to Ei."""
    type, count = region.type, len(elements)
    scalars = tuple(map(scalar_tensor, elements))
    example = f"give it the type {FunctionType(scalars * 2, scalars)}, or that of a wider accumulator"
    if (len(type.inputs), len(type.outputs)) != (2 * count, count):
        found = f"takes {counted(len(type.inputs), 'argument')} and returns {counted(len(type.outputs), 'value')}"
        yield Finding(f"{name} {found}, but must take {2 * count} and return {count}", example)
        return
    for i, element in enumerate(elements):
        left, right, result = types = type.inputs[i], type.inputs[count + i], type.outputs[i]
        if not isinstance(left, TensorType) or not all(isinstance(t, TensorType) and t.rank == 0 for t in types):
            yield Finding(f"{name} must work on rank-0 tensors, but has {types_text(types[:2])} -> {result}", example)
        elif not left == right == result:
            places = f"arguments {i} and {count + i} and result {i}"
            yield Finding(f"{places} of {name} must have one type, but have {left}, {right} and {result}", example)
        elif not is_promotable(element, left.element):
            yield refused_promotion(element, left.element)


def results_have_shape(results: Sequence[TensorType], shape: Shape) -> Findings:
    for i, result in enumerate(results):
        yield from has_shape(f"results[{i}]", result, shape)
        shape = merged([shape, result.shape]) or shape


def results_have_elements(results: Sequence[TensorType], accumulators: Sequence[ElementType]) -> Findings:
    for i, (result, accumulator) in enumerate(zip(results, accumulators, strict=True)):
        yield from has_element(f"results[{i}]", result, accumulator, "the accumulator")


def execute_schedule(
    leaves: Sequence[Sequence[Array]], init_values: Sequence[Array] | None, body: Computation, schedule: Schedule
) -> Sequence[Array]:
    """The standard's `exec(schedule)`. Each leaf holds one scalar for each result."""
    return schedule.fold(len(leaves), leaves.__getitem__, init_values, lambda left, right: body(*left, *right))


def index_space(shape: Sequence[int]) -> Iterator[tuple[int, ...]]:
    """In ascending order. NumPy lists each axis first, even where another is empty."""
    return iter(()) if 0 in shape else np.ndindex(*shape)


def empty_results(shape: Sequence[int], elements: Sequence[ElementType]) -> list[Array]:
    return [np.empty(shape, element.dtype) for element in elements]


def elements_at(tensors: Sequence[Array], index: Sequence[int]) -> list[Array]:
    """`tensors...[index]`."""
    return [tensor[tuple(index)] for tensor in tensors]


def store(tensors: Sequence[Array], index: Sequence[int], elements: Sequence[Array]) -> None:
    """`tensors...[index] = elements...`."""
    for tensor, element in zip(tensors, elements, strict=True):
        tensor[tuple(index)] = element
