"""Runs the first program with other orders and other roundings, to see how far those alone move its results."""

import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from ...analysis.bounds.accuracy import is_open, rounding_bounds, rounds
from ...analysis.folds import fold_of, has_an_order
from ...analysis.regions.reducers import Reducer
from ...dialect.rounding import round_to_float
from ...dialect.types import Array, ScalarType, TensorType
from ...interpreter.evaluator import Frame
from ...interpreter.options import Observer, Options
from ...spec.arithmetic import float_info, make_complex
from ...spec.batch_norm import BatchNorm
from ...spec.companions.contraction import Contraction
from ...spec.companions.dot import DotProduct
from ...spec.companions.shorthands import spelt_out
from ...spec.conversion import to_bits
from ...spec.execution import Datum
from ...spec.op import Op
from ...spec.ops.reduce import Reduce
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.pointwise import Pointwise
from ...spec.reduction import Reduction
from ...spec.registry import traits_of
from ...spec.schedules import SEQUENTIAL, Random, Schedule, Tree
from .pair import Pair
from .samples import Sample

T = TypeVar("T")
_MOST_SHUFFLED = 256


class Noise:
    """A step such as `floor` makes a unit of the least noise, so it sees none in a value that both programs have."""

    def __init__(self, pair: Pair, sample: Sample, *, reorders: bool) -> None:
        self.pair, self.sample, self.reorders = pair, sample, reorders
        self.pinned: dict[Hashable, Sequence[Datum]] = {}
        if any(map(_is_step, pair.ops(0))):
            ours, theirs = _Values(), _Values()
            pair.results(sample.arguments, [[ours], [theirs]])
            self.pinned = {visit: results for visit, (read, results) in ours.steps.items() if read <= theirs.seen}

    def run(self, seed: int) -> list[Array]:
        """Init is used just once, as a wrong init is a difference and not a change of order."""
        schedule = Tree() if self.reorders and seed % 2 == 0 else SEQUENTIAL
        observers = (_Noise(seed, self.reorders, self.pinned),)
        options = Options(schedule=schedule, product_schedule=schedule, limits=self.pair.limits, observers=observers)
        arguments, random = list(self.sample.arguments), np.random.default_rng(seed)
        for i, type in enumerate(self.pair.argument_types):
            if self.sample.is_huge and type.element.kind == "float":  # its last digit alone can decide a result
                smaller = np.nextafter(arguments[i], np.zeros_like(arguments[i]))
                arguments[i] = np.where(random.random(smaller.shape) < 0.5, smaller, arguments[i])
        return self.pair.programs[0].run(arguments, options)


def _is_step(op: Op) -> bool:
    if not isinstance(op, Pointwise) or op.traits.picks or op.elements[0].kind not in ("float", "quantized"):
        return False
    return op.result.element.kind != "float" or (op.traits.accuracy == "exact" and op.traits.on_integers is None)


def _visit(visits: Counter[Hashable], frame: Frame, op: Op) -> Hashable:
    """The same in each run that takes the same path."""
    visits[key := (op.operation, frame.process)] += 1
    return key, visits[key]


class _Values(Observer):
    """A value is known by a hash of its distinct elements, whatever their layout."""

    def __init__(self) -> None:
        self.seen: set[int] = set()
        self.steps: dict[Hashable, tuple[set[int], Sequence[Datum]]] = {}
        self.visits: Counter[Hashable] = Counter()

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        visit = _visit(self.visits, frame, op)
        if isinstance(op, Pointwise):
            distinct = [np.unique(np.asarray(x).real.astype(np.float64)) for x in operands]
            hashes = [zlib.crc32(x.tobytes()) for x in distinct]
            self.seen.update(hashes)
            if _is_step(op):
                self.steps[visit] = set(hashes), [np.array(x) for x in results]


@dataclass(frozen=True)
class _Shuffled(Schedule):
    """A left fold from init over the terms in any order, where they cannot be moved in an operand."""

    seed: int

    def fold(self, count: int, leaf: Callable[[int], T], init: T | None, combine: Callable[[T, T], T]) -> T:
        order = self.permutation(count).tolist()
        return SEQUENTIAL.fold(count, lambda position: leaf(order[position]), init, combine)

    def permutation(self, count: int) -> Array:
        return np.random.default_rng(self.seed).permutation(count)


def _shuffling_option(op: Op, name: str) -> str | None:
    """The option that orders a short fold. In a long one, two trees differ in enough roundings."""
    if not has_an_order(op) or not (fold := fold_of(spelt_out(op))) or fold.count.terms > _MOST_SHUFFLED:
        return None
    if isinstance(fold.op, Contraction):
        return "product_schedule"
    return "schedule" if isinstance(op, BatchNorm) or (name and isinstance(op, ReduceWindow)) else None


class _Noise(Observer):
    """It gives later ops other results to read, and leaves the arrays themselves alone."""

    def __init__(self, seed: int, reorders: bool, pinned: dict[Hashable, Sequence[Datum]]) -> None:
        self.random, self.reorders, self.pinned = np.random.default_rng(seed), reorders, pinned
        self.visits: Counter[Hashable] = Counter()

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        name, pinned = _reducer_name(op, frame), self.pinned.get(_visit(self.visits, frame, op))
        if pinned and pinned[0].shape == results[0].shape:
            frame.values[op.operation.results[0]] = pinned[0]
            return
        if isinstance(op, Scatter) and (self.reorders or not name):
            results = frame.under(schedule=Random(int(self.random.integers(1 << 30)))).evaluate(op, operands)
        elif isinstance(op, Reduce) and name and self.reorders:
            results = frame.evaluate(op, [self._shuffled(operands[0], op.dimensions), operands[1]])
        elif isinstance(op, DotProduct) and op.result.element.kind == "float" and self.reorders:
            lhs, rhs = operands
            for left, right in zip(op.lhs_contracting_dimensions, op.rhs_contracting_dimensions, strict=True):
                order = self.random.permutation(lhs.shape[left])
                lhs, rhs = np.take(lhs, order, left), np.take(rhs, order, right)
            results = frame.evaluate(op, [lhs, rhs])
        elif self.reorders and (option := _shuffling_option(op, name)):
            results = frame.under(**{option: _Shuffled(int(self.random.integers(1 << 30)))}).evaluate(op, operands)
        for value, result in zip(op.operation.results, results, strict=True):
            if isinstance(value.type, TensorType):
                result, type = np.asarray(result), value.type.element
                if isinstance(type, ScalarType) and type.kind in ("float", "complex"):
                    result = self._rounded_otherwise(op, name, operands, result, type)
                frame.values[value] = result

    def _shuffled(self, operand: Array, axes: Sequence[int]) -> Array:
        ends = range(-len(axes), 0)
        moved = np.moveaxis(operand, axes, ends)
        rows = moved.reshape(
            *moved.shape[: operand.ndim - len(axes)], np.prod(moved.shape[operand.ndim - len(axes) :], dtype=int)
        )
        return np.moveaxis(rows[..., self.random.permutation(rows.shape[-1])].reshape(moved.shape), ends, axes)

    def _rounded_otherwise(
        self, op: Op, name: str, operands: Sequence[Array], result: Array, type: ScalarType
    ) -> Array:
        """A conversion is meant to round as it does."""
        is_arithmetic = rounds(op) and not op.traits.is_cast
        if isinstance(op, Pointwise) and is_arithmetic and type.kind == "float":
            low, high = rounding_bounds(op, operands, result)
            return self._nudged(result, type, (low != high) | (type.bits < 32))
        is_inexact = is_arithmetic or isinstance(op, Contraction | BatchNorm) or traits_of(name).accuracy == "rounded"
        if not is_inexact and not (
            isinstance(op, Pointwise) and not op.traits.is_cast and np.any(is_open(op, operands, result))
        ):
            return result
        if type.kind == "complex":
            return make_complex(
                *(self._nudged(np.asarray(part), type.part, True) for part in (result.real, result.imag))
            )
        # A value that needs under half of a wide type's digits is very likely exact.
        is_long = type.bits < 32 or to_bits(result, type) & (1 << type.bits // 2 - 4) - 1 != 0
        return self._nudged(result, type, is_long)

    def _nudged(self, values: Array, type: ScalarType, where: Any) -> Array:
        """Equal values move alike, so that ties stay ties."""
        salt = self.random.integers(1 << 62, 1 << 63, dtype=np.uint64) | np.uint64(1)
        share = (to_bits(values, type).astype(np.uint64) * salt >> np.uint64(48)) / 2.0**15 - 1
        reach = float(float_info(type).eps) * (2 if type.bits >= 32 else 1)
        moved = round_to_float(np.asarray(values.astype(np.float64) * (1 + share * reach)), type.dtype)
        return np.where(where & np.isfinite(moved), moved, values)


def _reducer_name(op: Op, frame: Frame) -> str:
    if not isinstance(op, Reduction):
        return ""
    body = frame.plan.scalar_program(op.reducer)
    return Reducer(body).commutative_operation if body and not body.captured else ""
