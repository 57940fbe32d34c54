"""Which results does a program allow on one input? Only its reductions have a choice, which is that of their trees."""

import itertools
from collections.abc import Sequence
from functools import partial

import numpy as np

from ....analysis.bits import same
from ....analysis.exactness import grain_of, sums_exactly
from ....analysis.trees import pairwise
from ....dialect.limits import Limits
from ....dialect.rounding import round_to_float
from ....dialect.types import I64, Array, QuantizedType, ScalarType
from ....interpreter.executable import Executable
from ....spec.arithmetic import float_info
from ....spec.conversion import widen
from .budget import Budget
from .enumeration import Question
from .execution import Execution
from .folding import FoldBody, Folding
from .graph import Graph
from .heads import IEEE, Head
from .reading import Reading, cone_of
from .tensors import Tensors, is_symbolic

_MOST_OUTCOMES, _MOST_JOINS, _MOST_ROWS, _LONGEST = 16, 150_000, 256, 400
_MOST_ELEMENTS = 64


def not_allowed(
    program: Executable, arguments: Sequence[Array], claim: Sequence[Array], limits: Limits, budget: Budget
) -> tuple[int, int] | None:
    """A result, and the flat position in it, at which no choice of trees gives the claim."""
    ops = Tensors(Graph(budget, limits.memory))
    results = Execution(program, _Choosing(ops), limits, {}).run(arguments).results
    open_places = []
    for i, (result, claimed) in enumerate(zip(results, claim, strict=True)):
        is_known, values = _numbers(ops, result, claimed)
        if np.any(is_wrong := is_known & ~same(values, claimed)):
            return i, int(np.argmax(is_wrong))
        open_places += [(i, int(place)) for place in np.flatnonzero(~is_known)[:_MOST_ELEMENTS]]
    for i, place in open_places[:_MOST_ELEMENTS]:
        term, reading = int(ops.terms(results[i]).flat[place]), Reading(ops.graph)
        own = reading.read(cone_of(ops.graph, lambda terms: terms, [[term]], cuts=False))[term]
        question = Question(own, own)
        if question.is_small and question.points <= 1 << 16:
            outcomes = (question.values(point, budget)[own] for point in question.every_point())
            if not any(same(*np.broadcast_arrays(x, claim[i].flat[place])).any() for x in outcomes):
                return i, place
    return None


def _numbers(ops: Tensors, x: Array, like: Array) -> tuple[Array, Array]:
    """Which elements are constants, and their values."""
    if not is_symbolic(x):
        return np.ones(x.shape, bool), x
    terms, type = ops.terms(x), ops.type_of(like)
    is_known, values = (
        np.asarray(ops.graph.kinds[terms] == ops.graph.kind(Head("constant", type, 2))),
        np.zeros_like(like),
    )
    if type.kind != "complex":
        values[is_known] = ops.graph.values(terms[is_known], type)
    return is_known, values


class _Choosing(Folding):
    """A fold of numbers gives a number, or one of a few as a variable says. Where more may come of it, anything may."""

    takes_any_order = True

    def fold(
        self, body: FoldBody, leaves: Sequence[Array], init: Sequence[Array] | None, *, in_order: bool = True
    ) -> list[Array]:
        ops, (count, length) = self.ops, leaves[0].shape
        starts = None if init is None else list(map(ops.settled, init, body.types))
        if length <= 2 and init is None:
            lanes = [[x[:, i] for x in leaves] for i in range(length)]
            return body.run(ops.node, *lanes[0], *lanes[1]) if length == 2 else lanes[0]
        found = [_numbers(ops, x, np.zeros(x.shape, type.dtype)) for x, type in zip(leaves, body.types, strict=True)]
        is_known = np.all([known.all(1) for known, _ in found], axis=0) & (not is_symbolic(starts))
        rows, results = [values for _, values in found], [ops.variables([count], type) for type in body.types]
        if is_known.any() and length and len(rows) == 1:
            is_sure, totals = _only_outcome(body, rows[0], starts[0] if starts else None)
            if np.all(is_sure & is_known):
                return [totals]
            results[0] = np.where(is_sure & is_known, ops.lifted(totals), results[0])
            is_known &= ~is_sure
        search = _Search(body, starts, ops) if is_known.any() else None
        for row in np.flatnonzero(is_known)[:_MOST_ROWS]:
            assert search is not None
            if outcomes := search.outcomes([x[row] for x in rows], in_order=in_order):
                choice = self.graph.variables(Head("input", I64, 0, detail=(0, len(outcomes) - 1)), 1)[0]
                for result, own, type in zip(results, zip(*outcomes, strict=True), body.types, strict=True):
                    options = np.array(own, type.dtype)
                    picked = ops.made(Head("pick", type, 2), [choice, ops.rows(options, type)])
                    result[row] = picked if len(outcomes) > 1 else ops.lifted(options[0])
        return results

    def left_open(self, results: list[Array]) -> list[Array]:
        return [self.ops.variables(x.shape, self.ops.type_of(x)) for x in results]

    def is_sure_of(self, select: FoldBody, operand: Array) -> bool:
        """To keep the greater or the lesser is associative, unless there is a NaN."""
        if is_symbolic(operand) or np.any(operand != operand):
            return False
        values = np.unique(widen(operand, select.arguments[0])).astype(operand.dtype)
        values = values[np.linspace(0, len(values) - 1, min(len(values), 4)).astype(int)] if select.operator else values
        if len(values) > 256 or (select.operator and select.operator.name != "compare"):
            return False

        def kept(a: Array, b: Array) -> Array:
            return np.broadcast_to(select.run(self.ops.node, a, b)[0], np.broadcast_shapes(a.shape, b.shape))

        keeps = kept(values[:, None], values)
        ranks = keeps.sum(1)
        return any(np.array_equal(keeps, order(ranks[:, None], ranks)) for order in (np.greater, np.greater_equal))


def _only_outcome(body: FoldBody, rows: Array, init: Array | None) -> tuple[Array, Array]:
    """The rows for which every order is known to give one result, and that result."""
    operator, type = body.operator, body.types[0]
    if operator and operator.function and body.ignores_order:
        combine = operator.function
        (totals,) = pairwise([rows.T], lambda a, b: [combine(a[0], b[0])])
        return np.ones(len(rows), bool) if init is None else same(np.asarray(combine(init, totals)), totals), totals
    if operator and operator.name == "add" and type.name in IEEE and (init is None or init == 0):
        is_sure, totals = _exact_float_sums(rows, type)
        return is_sure & ~((rows == 0) & np.signbit(rows)).all(1), totals
    if body.sum_type and type.bits <= 32 and (init is None or int(init) == body.sum_type.zero_points[0]):
        return _exact_quantized_sums(rows, body.sum_type)
    return np.zeros(len(rows), bool), rows[:, 0]


def _exact_float_sums(rows: Array, type: ScalarType) -> tuple[Array, Array]:
    """No sum rounds if all terms are multiples of one power of two, and together not too many of those."""
    values, info = rows.astype(np.float64), float_info(type)
    sizes = np.abs(np.where(np.isfinite(values), values, 0))
    is_exact = (sizes.sum(1) < np.ldexp(grain_of(sizes.T), info.nmant + 1)) & (sizes.sum(1) <= float(info.max))
    return is_exact | np.isnan(values).any(1), round_to_float(values.sum(1), type.dtype)


def _exact_quantized_sums(rows: Array, type: QuantizedType) -> tuple[Array, Array]:
    steps = widen(rows, type.storage).astype(np.int64) - type.zero_points[0]
    ends = zip(np.minimum(steps, 0).sum(1).tolist(), np.maximum(steps, 0).sum(1).tolist(), strict=True)
    is_exact = [sums_exactly(type, low, high, max(-low, high)) for low, high in ends]
    return np.array(is_exact), (steps.sum(1) + type.zero_points[0]).astype(type.dtype)


class _TooMany(Exception):
    pass


class _Search:
    """Lists the results of every tree over a row. A value is a number here, and equal spans are searched once."""

    def __init__(self, body: FoldBody, init: Sequence[Array] | None, ops: Tensors) -> None:
        self.run, self.budget = partial(body.run, ops.node), ops.graph.budget
        self.is_sum = body.operator is not None and body.operator.name == "add"
        self.values: list[Sequence[Array]] = []
        self.numbers: dict[tuple[bytes, ...], int] = {}
        self.joins: dict[tuple[int, int], int] = {}
        self.spans: dict[tuple[int, ...], frozenset[int]] = {}
        self.init, self.work = None if init is None else self._number(init), 0

    def outcomes(self, lanes: Sequence[Array], *, in_order: bool) -> list[Sequence[Array]] | None:
        """A leaf that equals init is left out, which can only add to the trees."""
        if self.init is not None:
            starts = (np.broadcast_to(x, lanes[0].shape) for x in self.values[self.init])
            is_init = np.all(list(map(same, lanes, starts)), axis=0)
            lanes = [lane[~is_init] for lane in lanes]
        if len(lanes[0]) > _LONGEST:
            return None
        leaves = tuple(map(self._number, zip(*lanes, strict=True)))
        try:
            return [self.values[x] for x in sorted(self._trees(leaves) if in_order else self._orders(leaves))]
        except _TooMany:
            return None

    def _number(self, value: Sequence[Array]) -> int:
        arrays = list(map(np.asarray, value))
        key = tuple(b"NaN" if x != x and x.dtype.kind != "c" else x.tobytes() for x in arrays)
        if key not in self.numbers:
            self.numbers[key] = len(self.values)
            self.values.append(arrays)
        return self.numbers[key]

    def _joined(self, left: frozenset[int], right: frozenset[int]) -> frozenset[int]:
        self.work += len(left) * len(right)
        if self.work > _MOST_JOINS or max(len(left), len(right)) > _MOST_OUTCOMES:
            raise _TooMany
        for pair in itertools.product(left, right):
            if pair not in self.joins:
                self.budget.spend(2)
                self.work += 10
                self.joins[pair] = self._number(self.run(*self.values[pair[0]], *self.values[pair[1]]))
        return frozenset(map(self.joins.__getitem__, itertools.product(left, right)))

    def _trees(self, leaves: tuple[int, ...]) -> frozenset[int]:
        inits = frozenset([] if self.init is None else [self.init])
        while not (more := self._joined(inits, inits)) <= inits:
            inits |= more
        for length in range(1, 1 + len(leaves) * (leaves not in self.spans)):
            for span in {
                leaves[start : start + length] for start in range(len(leaves) - length + 1)
            } - self.spans.keys():
                splits = (self._joined(self.spans[span[:k]], self.spans[span[k:]]) for k in range(1, length))
                found = frozenset(span if length == 1 else ()).union(*splits)
                while not (more := self._joined(inits, found) | self._joined(found, inits)) <= found:
                    found |= more
                self.spans[span] = found
        return self.spans[leaves] if leaves else inits

    def _orders(self, leaves: tuple[int, ...]) -> frozenset[int]:
        """The first is scatter's input, and the others come one by one. In a sum, one zero does what many do."""
        zeros = {leaf for leaf in leaves[1:] if self.is_sum and self.values[leaf][0] == 0}
        states = {tuple(sorted([*zeros, *(leaf for leaf in leaves[1:] if leaf not in zeros)])): frozenset(leaves[:1])}
        while () not in states:
            following: dict[tuple[int, ...], frozenset[int]] = {}
            for left, values in states.items():
                for i in map(left.index, set(left)):
                    rest, joined = left[:i] + left[i + 1 :], self._joined(values, frozenset([left[i]]))
                    following[rest] = following.get(rest, frozenset()) | joined
            states = following
        return states[()]
