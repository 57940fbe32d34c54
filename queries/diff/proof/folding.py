"""Folds of terms, in qreduce's own order. `trees` and `outcomes` take the other orders that the standard allows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import TypeVar

import numpy as np

from ....analysis.exactness import compares_as_stored
from ....analysis.regions.reducers import Reducer
from ....analysis.regions.scalar_programs import ScalarProgram, lowered, program_of_op
from ....dialect.program import Value
from ....dialect.types import Array, ElementType, QuantizedType, ScalarType
from ....spec.pointwise import Pointwise
from ....spec.registry import traits_of
from .heads import Head, applying, bitcasting, head_of, literal, neutral, plain, selecting
from .tensors import Tensors, symbolic

T = TypeVar("T")
_MOST_GROWTH = 16  # when folds within a fold are taken apart


@dataclass(frozen=True)
class FoldBody:
    """A scalar program of plain ops that captures nothing. Equal ones compute the same."""

    arguments: tuple[ScalarType, ...]
    steps: tuple[tuple[Head, tuple[int, ...]], ...]
    returned: tuple[int, ...]
    sum_type: QuantizedType | None = field(default=None, compare=False)  # if it is a quantized `add`

    @property
    def types(self) -> tuple[ScalarType, ...]:
        return self.arguments[: len(self.returned)]

    @cached_property
    def operator(self) -> Head | None:
        """The one op that it is."""
        is_one_op = len(self.steps) == 1 and self.steps[0][1] == (0, 1) and self.returned == (2,)
        return self.steps[0][0] if is_one_op else None

    @property
    def ignores_order(self) -> bool:
        return self.operator is not None and self.operator.ignores_order

    def head(self, count: int) -> Head:
        """Of a left fold over so many terms."""
        if count == 2 and self.operator:
            return self.operator
        return Head("fold", self.types[0] if len(self.types) == 1 else None, count, detail=self)

    def joins(self, head: Head) -> bool:
        return head == self.operator or (head.name == "fold" and head.detail == self)

    def run(self, apply: Callable[[Head, Sequence[T]], T], *arguments: T) -> list[T]:
        slots = list(arguments)
        for head, reads in self.steps:
            slots.append(apply(head, [slots[read] for read in reads]))
        return [slots[slot] for slot in self.returned]


def body_of(program: ScalarProgram, captured: Mapping[Value, Array]) -> FoldBody:
    """Any region on scalars, with numbers for what it captures."""
    program = lowered(program)
    types = list(map(plain, program.types))
    steps = [(literal(np.asarray(captured[value])), tuple[int, ...]()) for value in program.captured]
    for slot, (op, function, reads) in enumerate(program.steps, program.first_step):
        if isinstance(op, Pointwise):
            head = head_of(op, function, [types[read] for read in reads])
        else:
            head = bitcasting(types[reads[0]], types[slot]) if reads else literal(np.asarray(function()))
        steps.append((head, tuple(sorted(reads)) if head.is_commutative else reads))
    return FoldBody(tuple(types[: len(program.arguments)]), tuple(steps), program.returned)


def reducer_body(reducer: Reducer, captured: Mapping[Value, Array]) -> FoldBody:
    name, element = reducer.operation, reducer.elements[0]
    traits = traits_of(name or "")
    is_plain = not isinstance(element, QuantizedType) or (traits.picks and compares_as_stored(element))
    has_ties = traits.picks and element.kind == "complex"  # of two equal numbers it keeps one side, with its zeros
    if name and traits.is_commutative and is_plain and not has_ties:
        return FoldBody((plain(element),) * 2, ((applying(name, plain(element)), (0, 1)),), (2,))
    body = body_of(reducer.body, captured)
    return replace(body, sum_type=element) if name == "add" and isinstance(element, QuantizedType) else body


@lru_cache(maxsize=64)
def op_body(name: str, element: ElementType) -> FoldBody:
    return reducer_body(Reducer(program_of_op(name, [element] * 2, element)), {})


class Folding:
    def __init__(self, ops: Tensors) -> None:
        self.ops, self.graph = ops, ops.graph
        self.arrivals: list[Sequence[Array]] = []
        self.orders: list[Array] = []  # that the op at hand has taken from another program; equal for equal orders
        self.has_mixed_orders = False  # the inputs of one op have taken different ones, which none may

    takes_any_order = False  # if not, a reduction of numbers is simply run

    def fold(
        self, body: FoldBody, leaves: Sequence[Array], init: Sequence[Array] | None, *, in_order: bool = True
    ) -> list[Array]:
        """Each lane has a row of leaves for each result. Unless `in_order`, the first is scatter's input."""
        if body.returned == tuple(range(len(leaves), 2 * len(leaves))) and leaves[0].size:  # the last one wins
            return [lane[:, -1] for lane in leaves]
        rows = self.ops.packed(leaves) if leaves[0].size else np.empty(leaves[0].shape, np.int32)
        start = None if init is None else int(self.ops.packed(init))
        return self.ops.unpacked(self.fold_terms(body, rows, start, in_order=in_order), body.types)

    def dots(self, sums: Array, type: ScalarType) -> Array:
        """The terms of a float dot or convolution."""
        return sums

    def arriving(self, columns: Sequence[Array]) -> Sequence[Array]:
        """The terms of scatter's updates and their targets, each with a row for the updates that can meet."""
        self.arrivals.append(columns)
        return columns

    def left_open(self, results: list[Array]) -> list[Array]:
        """Results that have been computed in one of the orders that the standard allows."""
        return results

    def is_sure_of(self, select: FoldBody, operand: Array) -> bool:
        """Whether select_and_scatter may be taken to go through a window from left to right."""
        return True

    def fold_terms(self, body: FoldBody, rows: Array, init: int | None, *, in_order: bool = True) -> Array:
        if init is not None:
            rows = np.concatenate([np.full((len(rows), 1), init, np.int32), rows], 1)
        if body.operator and body.ignores_order:
            return self._unordered(body, body.operator, rows)
        if rows.shape[1] == 2 and body.operator and body.operator.is_commutative:
            rows = np.sort(rows, 1)
        return rows[:, 0] if rows.shape[1] == 1 else self.graph.terms(body.head(rows.shape[1]), rows)

    def joined(self, body: FoldBody, lhs: Array, rhs: Array) -> Array | None:
        """The op of a fold on two tensors, where that goes on with a fold."""
        rows = np.stack(np.broadcast_arrays(self.ops.terms(lhs), self.ops.terms(rhs)), -1)
        heads = [self.graph.head(term) for term in rows.reshape(-1, 2)[0]]
        if not any(head.name == "fold" and body.joins(head) for head in heads):
            return None
        return symbolic(self.fold_terms(body, rows.reshape(-1, 2), None).reshape(rows.shape[:-1]))

    def _unordered(self, body: FoldBody, operator: Head, rows: Array) -> Array:
        """Each row becomes a sorted list of terms that are no such folds themselves."""
        count, terms = len(rows), rows.reshape(-1)
        keys = np.repeat(np.arange(count, dtype=np.int64) << 32, rows.shape[1])
        most = 0
        while nested := [(head, mask) for head, mask in self.graph.by_head(terms) if body.joins(head)]:
            # A fold that many rows share stays whole, or a row's sum less its mean would take quadratic room.
            most = max(most, len(terms) + sum(head.arity * _distinct(terms[mask]) for head, mask in nested))
            size = len(terms) + sum(head.arity * int(mask.sum()) for head, mask in nested)
            if size > _MOST_GROWTH * most or size > _MOST_GROWTH * self.graph.size:
                break
            self.graph.admit(0, size)
            kept = ~np.any([mask for _, mask in nested], axis=0)
            keys = np.concatenate([keys[kept], *(np.repeat(keys[mask], head.arity) for head, mask in nested)])
            inner = [self.graph.operands(terms[mask], head.arity).reshape(-1) for head, mask in nested]
            terms = np.concatenate([terms[kept], *inner])
        identity = neutral(operator)
        assert identity is not None
        results = np.full(count, self.ops.terms(identity), np.int32)
        keys = np.sort((keys | terms)[terms != results[0]])
        if len(keys) and traits_of(operator.name).picks:
            keys = keys[np.append(True, keys[1:] != keys[:-1])]
        lengths, terms = np.bincount(keys >> 32, minlength=count), keys.astype(np.int32)
        starts = np.cumsum(lengths) - lengths
        for length in np.unique(lengths[lengths > 0]).tolist():
            own = terms[starts[lengths == length, None] + np.arange(length)]
            results[lengths == length] = own[:, 0] if length == 1 else self.graph.terms(body.head(length), own)
        return results


def _distinct(terms: Array) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(terms))))


def guarded(
    body: FoldBody, apply: Callable[[Head, Sequence[T]], T], pred: T, states: Sequence[T], values: Sequence[T]
) -> list[T]:
    """One step of a fold where `pred` holds, and none elsewhere."""
    if body.operator and (identity := neutral(body.operator)) is not None:
        value = apply(selecting(body.types[0]), [pred, values[0], apply(literal(identity), [])])
        return [apply(body.operator, [states[0], value])]
    stepped = zip(body.types, body.run(apply, *states, *values), states, strict=True)
    return [apply(selecting(type), [pred, new, old]) for type, new, old in stepped]
