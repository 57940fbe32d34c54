"""One op on terms, by the part of the specification that defines it."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from ....dialect.types import Array, QuantizedType, TensorType
from ....interpreter.evaluator import Frame
from ....spec.batch_norm import BatchNorm
from ....spec.companions.contraction import Contraction
from ....spec.companions.control_flow import GetTupleElement, Identity, Tuple
from ....spec.companions.gather import Gather
from ....spec.companions.layout import BitcastConvert, Rearrangement
from ....spec.companions.parallel import ShardingGroup
from ....spec.companions.probes import Print, Probe
from ....spec.companions.rules import SizesOperand
from ....spec.companions.slicing import DynamicSlice, DynamicUpdateSlice, SetDimensionSize
from ....spec.companions.sorting import Map
from ....spec.companions.sources import GetDimensionSize, Iota
from ....spec.execution import Datum
from ....spec.op import Op
from ....spec.ops.scatter import Scatter
from ....spec.pointwise import Pointwise
from ....spec.reduction import Reduction
from ...wording import named
from ..promises import broken_promise
from . import indexing
from .budget import Stopped
from .contractions import Contracting, is_plain_sum
from .folding import Folding, body_of, op_body
from .heads import plain
from .reductions import Reductions, batch_norm
from .tensors import Tensors, is_symbolic


def modelled(folding: Folding, op: Op, operands: list[Datum], frame: Frame) -> list[Datum] | None:
    """None for an op of which a proof knows only that it is a function."""
    ops = folding.ops
    if isinstance(op, Identity | Tuple | GetTupleElement | GetDimensionSize):
        return op.evaluate(operands, frame)
    if isinstance(op, ShardingGroup | Probe | Print):
        return operands[: len(op.result_types)]
    types = [type for type in op.result_types if isinstance(type, TensorType)]
    shapes = op.result_shapes()
    if types and len(types) == len(shapes) == len(op.result_types) and all(0 in shape for shape in shapes):
        return [
            np.empty([size or 0 for size in shape], t.element.dtype) for shape, t in zip(shapes, types, strict=True)
        ]
    if isinstance(op, Pointwise):
        return [_pointwise(folding, op, operands)]
    if isinstance(op, Reduction):
        return found.results(operands) if (found := reductions_of(folding, op, frame)) else None
    if isinstance(op, BatchNorm):
        return batch_norm(folding, op, operands) if operands[0].size else None
    if isinstance(op, Contraction):
        return [op.decomposition(Contracting(folding), frame, *operands)] if is_plain_sum(op) else None
    if isinstance(op, BitcastConvert):
        is_complex = "complex" in (op.operand.element.kind, op.result.element.kind)
        return None if is_complex else [ops.bitcast(operands[0], plain(op.result.element))]
    if isinstance(op, Map):
        program = frame.plan.scalar_program(op.computation)
        if program is None or is_symbolic([frame.values[value] for value in program.captured]):
            return None
        return [np.broadcast_to(body_of(program, frame.values).run(ops.node, *operands)[0], operands[0].shape)]
    return _moved(ops, op, operands, frame) if op.traits.moves and not op.traits.moves_apart else None


def _pointwise(folding: Folding, op: Pointwise, operands: Sequence[Array]) -> Array:
    element, traits = op.result.element, op.traits
    if traits.is_associative and op.elements == [element] * 2 and element.kind != "complex" and not op.quantized_axes:
        body = op_body(op.label, element)
        if isinstance(element, QuantizedType) and (body.ignores_order or body.sum_type):  # a step of a quantized fold
            rows = np.stack([folding.ops.lifted(x).reshape(-1) for x in operands], 1)
            return Folding(folding.ops).fold(body, [rows], None)[0].reshape(operands[0].shape)
        if body.ignores_order and (found := folding.joined(body, *operands)) is not None:
            return found
    if op.is_quantized:
        return op.decomposition(folding.ops, *operands)
    return folding.ops.expressed(op, op.function, operands)


def reductions_of(folding: Folding, op: Op, frame: Frame) -> Reductions | None:
    assert isinstance(op, Reduction)
    programs = {region: found for region in op.operation.regions if (found := frame.plan.scalar_program(region))}
    captured = [frame.values[value] for program in programs.values() for value in program.captured]
    if len(programs) < len(op.operation.regions) or is_symbolic(captured):
        return None
    return Reductions(folding, op, programs, frame.values)


def _moved(ops: Tensors, op: Op, operands: list[Array], frame: Frame) -> list[Array] | None:
    moved = op.moved_operands()
    if not is_symbolic([x for i, x in enumerate(operands) if i not in moved]):
        ops.graph.admit(0, sum(math.prod(size or 0 for size in shape) for shape in op.result_shapes()))
        return op.evaluate([ops.lifted(x) if i in moved else x for i, x in enumerate(operands)], frame)
    if isinstance(op, Gather) and operands[0].size:
        return [indexing.gather(ops, op, operands[0], operands[1])]
    if isinstance(op, DynamicSlice):
        return [indexing.dynamic_slice(ops, operands[0], operands[1:], op.slice_sizes)]
    if isinstance(op, DynamicUpdateSlice):
        return [indexing.dynamic_update_slice(ops, operands[0], operands[1], operands[2:])]
    return None


def promises_of(ops: Tensors, op: Op, operands: Sequence[Array]) -> Iterator[Array]:
    if isinstance(op, Gather | Scatter):
        if is_symbolic(operands[len(op.result_types)]):
            yield from indexing.promises(ops, op, operands)
        elif broken_promise(op, operands):
            yield np.array(False)


def sizes_implied(op: Op, operands: Sequence[Datum]) -> Iterator[tuple[int, Array]]:
    """Each operand of sizes that depends on the inputs, with the one value for which the op is defined."""
    for position, row in enumerate(op.operand_fields):
        if isinstance(row, SizesOperand) or position > (0 if isinstance(op, SetDimensionSize) else 1):
            if not is_symbolic(operands[position]):
                continue
            result, type = op.result_types[0], op.operand_types[position]
            assert isinstance(type, TensorType)
            if not (isinstance(op, Rearrangement | Iota) and isinstance(result, TensorType) and result.is_static):
                raise Stopped(f"the sizes of {named(op)} depend on the inputs")
            if max(result.static_shape, default=0) > type.element.max:
                raise Stopped(f"{named(op)} is undefined for every input")
            yield position, np.array(result.shape, np.int64).astype(type.element.dtype)
