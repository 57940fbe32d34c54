"""The possible results of the ops that are neither elementwise nor reductions."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from ...analysis.arrays import compact
from ...analysis.bits import same
from ...analysis.bounds.accuracy import is_subnormal
from ...analysis.bounds.assumptions import Assumptions
from ...analysis.bounds.bounds import Bounds, anything, point
from ...analysis.bounds.product_bounds import contraction_bounds, is_on_integers
from ...analysis.bounds.value_sets import FIXED, TANGLED, Possible, Undecidable, exactly, first_why, joined, known
from ...dialect.program import Region, Value
from ...dialect.types import F64, I1, TYPE_OF_DTYPE, Array, ScalarType, TensorType
from ...interpreter.evaluator import Frame
from ...spec.companions.contraction import Contraction
from ...spec.companions.gather import Gather
from ...spec.companions.layout import BitcastConvert
from ...spec.companions.ragged_dot import RaggedDot
from ...spec.companions.shorthands import spelt_out
from ...spec.companions.sorting import Map, Sort, TopK
from ...spec.companions.sources import GetDimensionSize, Iota
from ...spec.conversion import constant
from ...spec.fixed_point import is_fixed_point
from ...spec.op import Op
from ..wording import named
from .promises import require_sorted
from .ranking import among, top_k
from .regions import BackendRegion

_MOST_COMPARISONS = 1 << 24


def companion(
    op: Op, operands: Sequence[Possible], frame: Frame, values: dict[Value, Possible], assumptions: Assumptions
) -> list[Possible]:
    arrays = [operand.value for operand in operands]
    if isinstance(op, Gather) and op.indices_are_sorted:
        if operands[1].why:
            raise Undecidable(f"the indices of {named(op)} depend on {operands[1].why}")
        require_sorted(op, op.index_map.positions(arrays[1], op.start_indices, op.static_result_shape, arrays[0].ndim))
    moved = 0 if op.traits.moves_apart else len(op.moved_operands())
    if op.reads_operand_values and (why := first_why(operands[2 if isinstance(op, Contraction) else moved :])):
        raise Undecidable(f"the shape of {named(op)} depends on {why}")
    if first_why(operands[:moved]) and not first_why(operands[moved:]):
        if moved == 1 and operands[0].low.size:
            return [operands[0].map(lambda field: op.evaluate([field, *arrays[1:]], frame)[0])]
        (positions,) = op.evaluate([*numbered(operands[:moved]), *arrays[moved:]], frame)
        return [joined(operands[:moved]).take(positions)]
    if isinstance(op, BitcastConvert) and op.operand.element.bits == op.result.element.bits:
        return [_bitcast(op, operands[0], frame)]

    results = [np.asarray(result) for result in frame.evaluate(op, arrays)]
    inputs = [*operands, *(values[value] for region in op.operation.regions for value in region.captured)]
    why = "" if isinstance(op, GetDimensionSize) else first_why(inputs)
    if isinstance(dot := spelt_out(op), Contraction) and _is_defined(op, operands):
        is_exact = not why and (is_on_integers(dot) or is_fixed_point(dot.result.element))
        if is_exact or not results[0].size:
            return [exactly(results[0])]
        factors = [*operands[:2], exactly(constant(1, dot.rhs.element.storage))]  # unary_einsum has one operand
        lhs, rhs = (Bounds(x.low, x.high if x.why else x.low, x.bounds.nan) for x in factors[:2])
        contracted = None if dot is op else partial(_in_f64, op, arrays[2:], frame)
        return _within(op, results, [contraction_bounds(dot, lhs, rhs, assumptions, contracted)], inputs)
    is_open = True if why else _is_open(op, arrays, results, frame)
    if np.any(is_open) and op.traits.moves and all(x.size for x in (*arrays, *results)):
        picks = [point(x).unless(is_open, bounds) for x, bounds in zip(results, _picked(op, operands), strict=True)]
        return _within(op, results, picks, inputs)
    return left_open(op, results, is_open, inputs)


def _is_defined(op: Op, operands: Sequence[Possible]) -> bool:
    """Whether an op that sums products has one meaning."""
    if not isinstance(op, RaggedDot):
        return True
    # Backends multiply the other groups by zero, and may leave out what lies after the last.
    lhs, rhs, sizes = operands
    counts, length = sizes.value.astype(np.int64), lhs.low.shape[op.grouped_axes[-1]]
    is_finite = all(np.isfinite(end).all() and not x.nan.any() for x in (lhs, rhs) for end in (x.low, x.high))
    return is_finite and not sizes.why and bool(np.all(counts >= 0) and np.all(counts.sum(-1) == length))


def _in_f64(op: Op, others: Sequence[Array], frame: Frame, *factors: Array) -> Array:
    count = len(op.operand_types) - len(others)
    wide = op.with_types([*[F64] * count, *(TYPE_OF_DTYPE[other.dtype] for other in others)], F64)
    return np.asarray(wide.evaluate([*factors[:count], *others], frame)[0])


def _picked(op: Op, operands: Sequence[Possible]) -> list[Bounds]:
    """The op only picks elements, but which ones is open."""
    types = _storage_types(op)
    if isinstance(op, TopK):
        operand = operands[0]
        is_ordered = not np.any(operand.nan | (operand.low != operand.low))
        return top_k(operand, types[0], op.k) if is_ordered else list(map(anything, types))
    pools = [joined([operands[at] for at in op.moved_operands(i)]) for i in range(len(types))]
    return [anything(type) if type.kind == "complex" else among(x, type) for x, type in zip(pools, types, strict=True)]


def left_open(op: Op, results: Sequence[Array], is_open: Any, inputs: Sequence[Possible]) -> list[Possible]:
    """Results that may be anything where `is_open` holds, and are exact elsewhere."""
    if not np.any(is_open):
        return list(map(exactly, results))
    pairs = zip(results, _storage_types(op), strict=True)
    return _within(op, results, [point(result).unless(is_open, anything(type)) for result, type in pairs], inputs)


def _within(op: Op, results: Sequence[Array], bounds: Sequence[Bounds], inputs: Sequence[Possible]) -> list[Possible]:
    choice = FIXED if all(np.all(compact(input.choice) == FIXED) for input in inputs) else TANGLED
    why = first_why(inputs) if any(compact(input.nan).any() for input in inputs) else named(op)
    rows = zip(results, bounds, _storage_types(op), strict=True)
    return [known(type, result[None], own, choice, False, why) for result, own, type in rows]


def _storage_types(op: Op) -> list[ScalarType]:
    return [type.element.storage for type in op.result_types if isinstance(type, TensorType)]


def numbered(tensors: Sequence[Possible]) -> list[Array]:
    """For each element, its position once the tensors are `joined`. An op that only moves elements can move these."""
    starts = np.cumsum([0, *(tensor.low.size for tensor in tensors)])
    return [np.arange(a, b).reshape(x.low.shape) for a, b, x in zip(starts, starts[1:], tensors, strict=False)]


def _bitcast(op: BitcastConvert, operand: Possible, frame: Frame) -> Possible:
    type = op.result.element.storage
    if op.operand.element.storage is type:
        return operand
    worlds = np.stack([op.evaluate([operand.worlds[k, ...]], frame)[0] for k in range(len(operand.worlds))])
    complete = operand.complete & (operand.worlds == operand.worlds).all(0)  # a NaN's bits are open
    return known(type, worlds, anything(type), operand.choice, complete, operand.why or named(op))


def _is_open(op: Op, operands: Sequence[Array], results: Sequence[Array], frame: Frame) -> Any:
    """Where the implementation defines the results for exact operands."""
    if op.traits.accuracy != "exact":
        return True
    if isinstance(op, BitcastConvert):
        return np.any(operands[0] != operands[0])
    if isinstance(op, Gather):
        return operands[0].size == 0
    if isinstance(op, Iota) and op.result_types[0].element.kind != "quantized":  # type: ignore[union-attr]
        counts: Array = np.indices(results[0].shape, sparse=True)[op.iota_dimension]
        return results[0].real.astype(np.float64) != counts
    if isinstance(op, TopK) and op.operand.element.kind == "float":
        x = operands[0]
        is_odd = (x != x) | ((x == 0) & np.signbit(x)) | is_subnormal(x, op.operand.element.storage)
        return np.any(is_odd, -1, keepdims=True)
    if isinstance(op, Map):
        return _run(op.computation, operands, frame)[1]
    if isinstance(op, Sort) and results[0].size:
        return _is_sort_open(op, results, frame)
    return False


def _run(region: Region, arguments: Sequence[Array], frame: Frame) -> tuple[Array, Any]:
    """The region's result, and where that is in doubt."""
    if (body := frame.plan.scalar_program(region)) is None:
        return np.zeros(np.broadcast_shapes(*(argument.shape for argument in arguments)), I1.dtype), True
    (result,), doubt = BackendRegion(body, [frame.values[value] for value in body.captured], fuses_all=True)(*arguments)
    return result, doubt


def _is_sort_open(op: Sort, results: Sequence[Array], frame: Frame) -> Any:
    """A row has one order if the comparator ranks its elements, and ties are either kept in order or identical."""
    rows = [np.moveaxis(result, op.dimension, -1) for result in results]
    if rows[0].size * rows[0].shape[-1] > _MOST_COMPARISONS:
        return True
    precedes, doubt = _run(op.comparator, [x for row in rows for x in (row[..., :, None], row[..., None, :])], frame)
    ranks = precedes.sum(-2)
    is_ranked = precedes == (ranks[..., :, None] < ranks[..., None, :])
    is_open = np.any(~is_ranked | doubt, axis=(-2, -1))
    if not op.is_stable:
        differ = ~np.all([same(row[..., 1:], row[..., :-1]) for row in rows], axis=0)
        is_open |= np.any(differ & (ranks[..., 1:] == ranks[..., :-1]), axis=-1)
    return np.expand_dims(is_open, op.dimension)
