"""Bounds on the bytes that an op's definition holds beside its operands and results. A kernel reserves its own."""

from collections.abc import Callable
from typing import cast

from ..dialect.types import TensorType
from ..spec.companions.gather import Gather
from ..spec.companions.layout import BitcastConvert
from ..spec.companions.linear_algebra import Cholesky, Fft, TriangularSolve
from ..spec.companions.random_numbers import RngBitGenerator
from ..spec.companions.sorting import Map, Sort, TopK
from ..spec.companions.sources import Iota
from ..spec.op import Op

_INDEX = 8  # bytes


def working_bytes(op: Op) -> int:
    """Of an op whose sizes are all known."""
    bound = next((_BOUNDS[base] for base in type(op).__mro__ if base in _BOUNDS), None)
    if bound is None:
        return 0
    results = list(map(TensorType.with_shape, cast(list[TensorType], op.result_types), op.result_shapes()))
    return bound(op, *op.operand_types, *results) if _size(results[-1]) else 0


def _size(type: TensorType) -> int:
    return type.size or 0


def _width(type: TensorType) -> int:
    return type.element.dtype.itemsize


def _sort(op: Sort, *types: TensorType) -> int:
    return _size(types[0]) * (6 * _INDEX + 2 * sum(map(_width, types)))


def _gather(op: Gather, operand: TensorType, indices: TensorType, *others: TensorType) -> int:
    """A window that an index moves has a position for each of its elements."""
    moved = sum(op.slice_sizes[axis] > 1 for axis in op.start_index_map)
    return 4 * _INDEX * _size(indices) + _size(others[-1]) * (moved * _INDEX + _width(operand))


def _in_f64(op: Op, *types: TensorType) -> int:
    return sum(2 * _size(type) * (16 if type.element.kind == "complex" else 8) for type in types)


def _bitcast(op: BitcastConvert, operand: TensorType, result: TensorType) -> int:
    is_view = operand.element.bits == result.element.bits
    return 0 if is_view else 2 * max(map(_size, (operand, result))) * max(map(_width, (operand, result)))


def _iota(op: Iota, *types: TensorType) -> int:
    """One line is computed, and repeated as a view."""
    return 0 if types[-1].element.is_integer else 5 * _INDEX * (types[-1].shape[op.iota_dimension] or 0)


_BOUNDS: dict[type[Op], Callable[..., int]] = {
    BitcastConvert: _bitcast,
    Cholesky: _in_f64,
    Fft: _in_f64,
    Gather: _gather,
    Iota: _iota,
    Map: _in_f64,
    RngBitGenerator: lambda op, state, next_state, bits: _size(bits) * (2 * _INDEX + 2 * _width(bits)),
    Sort: _sort,
    TopK: lambda op, operand, *results: _size(operand) * (_INDEX + 3 * _width(operand)),
    TriangularSolve: _in_f64,
}
