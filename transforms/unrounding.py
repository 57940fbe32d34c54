"""The program in which quantizing clamps but does not round. Each quantized value becomes a float."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..analysis.folds import fold_of
from ..dialect.builder import Builder, program_of, with_elements
from ..dialect.program import Operation, Program, Region, Value
from ..dialect.types import ElementType, QuantizedType, TensorType, Type
from ..spec.batch_norm import BatchNorm
from ..spec.companions.checks import Check
from ..spec.companions.contraction import Contraction
from ..spec.companions.layout import BitcastConvert
from ..spec.companions.sources import Constant, Iota
from ..spec.emitting import Emitting
from ..spec.op import Op
from ..spec.pointwise import Pointwise
from ..spec.quantization import dequantize, from_expressed, to_expressed
from ..spec.reduction import Reduction
from ..spec.registry import op_class


def unrounded(program: Program, within_limits: Collection[Operation] = ()) -> tuple[Program, dict[Value, Value]]:
    """Also gives the new value for each old one. Checks are dropped, as the values are others.

    The steps of a reduction that is `within_limits` are not clamped, so that it stays a plain sum.
    """
    rewriting = _Unrounding(program, within_limits)
    return program_of(rewriting.region(Region([], program.operations)).operations, program), rewriting.values


def _expressed(element: ElementType) -> ElementType:
    return element.expressed


def _element(type: Type) -> ElementType | None:
    return type.element if isinstance(type, TensorType) else None


def _clamped(x: Value, type: ElementType | None, ops: Emitting) -> Value:
    if not isinstance(type, QuantizedType):
        return x
    per_tensor = type.dimension is None
    own = type if per_tensor else replace(type, dimension=0)
    shape = () if per_tensor else len(type.scales)
    low, high = (np.asarray(dequantize(np.full(shape, limit, type.dtype), own)) for limit in (type.min, type.max))
    return ops.clamp(ops.constant(low, x, type.dimension), x, ops.constant(high, x, type.dimension))


class _Unrounding:
    def __init__(self, program: Program, within_limits: Collection[Operation]) -> None:
        self.program, self.within_limits, self.values = program, within_limits, dict[Value, Value]()

    def region(self, region: Region, *, clamps: bool = True) -> Region:
        builder = Builder()
        self.values.update({old: replace(old, type=with_elements(old.type, _expressed)) for old in region.arguments})
        for operation in region.operations:
            builder.origin, kind = operation, op_class(operation)
            if kind and issubclass(kind, Check) and not operation.results:
                continue
            regions = [self.region(inner, clamps=operation not in self.within_limits) for inner in operation.regions]
            types = map(_element, operation.operand_types + operation.result_types)
            if kind and any(isinstance(type, QuantizedType) for type in types):
                results = self._results(kind(operation, self.program), regions, Emitting(builder), clamps)
                self.values.update(zip(operation.results, results, strict=True))
            else:
                builder.copy(operation, self.values, _expressed, regions)
        return replace(region, arguments=[self.values[old] for old in region.arguments], operations=builder.operations)

    def _results(self, op: Op, regions: list[Region], ops: Emitting, clamps: bool) -> list[Value]:
        operation, builder = op.operation, ops.builder
        operands = [self.values.get(operand, operand) for operand in operation.operands]
        types = [with_elements(type, _expressed) for type in op.result_types]
        if isinstance(op, Constant | Iota):
            return builder.emit(
                "uniform_dequantize",
                builder.copy(operation, dict(zip(operation.operands, operands, strict=True))),
                types,
            )
        if isinstance(op, BitcastConvert):  # it needs stored integers
            stored = from_expressed(operands[0], op.operand.element, ops)
            cast = builder.op(op.name, [stored], with_elements(op.result, lambda element: element.storage))
            return [to_expressed(cast, op.result.element, ops)]
        if isinstance(op, Reduction) and (fold := fold_of(op)) and fold.starts:
            for lane, accumulator in enumerate(op.accumulators):
                for i in (fold.terms[lane], fold.starts[lane]):
                    operands[i] = _clamped(operands[i], accumulator, ops)
        name = "convert" if op.traits.is_cast else operation.name
        results = builder.emit(name, operands, types, op.expressed_attributes, regions)
        computes = isinstance(op, Pointwise | Contraction | Reduction | BatchNorm)
        if not (computes and clamps):
            return results
        return [_clamped(x, _element(type), ops) for x, type in zip(results, op.result_types, strict=True)]
