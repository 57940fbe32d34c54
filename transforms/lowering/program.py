"""The walk over a program, and the ops that need little more than their storage types."""

from dataclasses import replace
from typing import cast

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.builder import Builder, program_of, with_elements
from ...dialect.errors import Unsupported
from ...dialect.program import TERMINATORS, Operation, Program, Region, Value
from ...dialect.types import I64, ElementType, QuantizedType, TensorType, Type
from ...spec.batch_norm import BatchNorm
from ...spec.collective import Collective
from ...spec.companions.checks import Check
from ...spec.companions.contraction import Contraction
from ...spec.companions.parallel import ManualComputation, RunParallel
from ...spec.companions.sources import Constant, Iota
from ...spec.emitting import Emitting, tensor_of
from ...spec.execution import Execution
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ...spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ...spec.quantization import from_expressed, to_expressed, zero_of
from ...spec.reduction import Reduction
from ...spec.registry import full_name, op_class
from ..cleanup import clean
from .batch_norm import batch_norm
from .elementwise import pointwise
from .reductions import reduction


def lower(program: Program, grid: DeclaredGrid = UNKNOWN_GRID) -> Program:
    """The program must be valid. Its types say which arithmetic it has."""
    with np.errstate(all="ignore"):
        lowered = _Lowering(program, grid).region(Region([], program.operations))
    clean(lowered)
    return program_of(lowered.operations, program)


def _storage(element: ElementType) -> ElementType:
    return element.storage


def _is_quantized(type: Type) -> bool:
    return with_elements(type, _storage) != type


class _Lowering:
    def __init__(self, program: Program, grid: DeclaredGrid) -> None:
        self.program, self.values = program, dict[Value, Value]()
        # The grid tells how many values a collective sums, but a launch has a grid of its own.
        launches = any(op_class(op) in (ManualComputation, RunParallel) for op in Region([], program.operations).walk())
        self.grid = UNKNOWN_GRID if launches else grid

    def region(self, region: Region) -> Region:
        builder = Builder()
        self.values.update({old: replace(old, type=with_elements(old.type, _storage)) for old in region.arguments})
        for operation in region.operations:
            builder.origin = operation
            regions = list(map(self.region, operation.regions))
            try:
                results = self._results(operation, regions, Emitting(builder))
            except Unsupported as error:
                place = self.program.place(operation)
                raise Unsupported(f"{place}: cannot lower {full_name(operation)}: {error}") from None
            for old, new in zip(operation.results, results, strict=True):
                type = with_elements(old.type, _storage)  # it may know a size that its operands leave open
                self.values[old] = new if new.type == type else builder.op("convert", [new], type)
        return replace(region, arguments=[self.values[old] for old in region.arguments], operations=builder.operations)

    def _results(self, operation: Operation, regions: list[Region], ops: Emitting) -> list[Value]:
        kind, operands = op_class(operation), [self.values.get(operand, operand) for operand in operation.operands]
        op = kind(operation, self.program, self.grid) if kind else None
        is_quantized = any(map(_is_quantized, operation.operand_types + operation.result_types))
        if isinstance(op, Reduction):
            return reduction(op, operands, regions, ops)
        if isinstance(op, BatchNorm):
            return batch_norm(op, operands, ops)
        if is_quantized and op and (results := _computed(op, operands, ops)) is not None:
            return results
        if is_quantized and op is None and operation.name not in TERMINATORS:
            raise Unsupported("it takes quantized values, and qreduce does not know what it computes")
        return ops.builder.copy(operation, self.values, _storage, regions)


def _computed(op: Op, operands: list[Value], ops: Emitting) -> list[Value] | None:
    """None for an op that only moves the stored integers, or passes them to a region."""
    if isinstance(op, Pointwise):
        return [pointwise(op, operands, ops)]
    if isinstance(op, Contraction):
        return [op.decomposition(ops, cast(Execution, None), *operands)]
    if isinstance(op, Constant) and isinstance(op.value, Dense):
        return [ops.builder.constant(op.stored_data, op.value.type.shape)]
    if isinstance(op, Iota):
        element = op.result.element
        counts = ops.builder.emit(op.name, operands, [replace(op.result, element=I64)], op.operation.attributes)[0]
        return [from_expressed(ops.convert(counts, element.expressed), element, ops)]
    if isinstance(op, Check):
        return _check(op, operands, ops)
    if isinstance(op, Collective) and op.traits.moves is None:
        return _with_zeros_for_the_rest(op, operands, ops)
    if op.traits.accuracy != "exact":
        raise Unsupported("it computes on quantized values in a way that has no lowering")
    return None


def _check(op: Check, operands: list[Value], ops: Emitting) -> list[Value]:
    """One that has a tolerance compares real values. Any other compares the stored integers."""
    element, attributes = op.actual.element, dict(op.operation.attributes)
    is_on_reals = op.demand != "equal"
    if isinstance(expected := attributes.get("value"), Dense):
        data = to_expressed(expected.array, element) if is_on_reals else expected.data
        type = TensorType(expected.type.shape, element.expressed if is_on_reals else element.storage)
        attributes["value"] = Dense(type, np.asarray(data))
    operands = [to_expressed(operand, element, ops) for operand in operands] if is_on_reals else operands
    return ops.builder.emit(op.operation.name, operands, op.result_types, attributes)


def _with_zeros_for_the_rest(op: Collective, operands: list[Value], ops: Emitting) -> list[Value]:
    """A process that receives nothing gets zeros, which a quantized type stores as its zero point."""

    def flipped(x: Value, original: Value) -> Value:
        element = tensor_of(original).element
        if not isinstance(element, QuantizedType) or not zero_of(element):
            return x
        return ops.apply("xor", x, ops.constant(zero_of(element), x))

    types, operation = [with_elements(type, _storage) for type in op.result_types], op.operation
    results = ops.builder.emit(op.name, list(map(flipped, operands, operation.operands)), types, operation.attributes)
    return list(map(flipped, results, operation.results))
