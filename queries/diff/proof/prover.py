"""Shows that terms of two programs are equal: by their operands, or else one element of each form at a time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ....dialect.types import Array
from . import solver
from .budget import OutOfTime
from .distributing import distributed, is_unordered_fold
from .enumeration import Point, Question, shared, with_sum_as_variable
from .folding import FoldBody
from .graph import Graph
from .heads import Head
from .instances import instances
from .linear import Linear
from .reading import Cone, Reading, TooLarge, cone_of
from .scalars import Scalars
from .stairs import by_stairs
from .stretches import by_stretches
from .terms import Term

_DEEPEST = 150
LARGE = 1 << 12  # terms
_FEW_POINTS = 1 << 16
_MOST_HINTS = 24
_MOST_GIVENS = 4096


class Hint(NamedTuple):
    """Values for some inputs, by their terms, at which two terms differ."""

    values: dict[int, Array]
    is_wild: bool  # it has floats of any size, picked to break the rewrite


class Prover:
    """What it has proved it remembers, so it can be asked again with more time, or with the solver."""

    def __init__(self, graph: Graph, inputs: int, givens: Array) -> None:
        """The first `inputs` terms are the arguments. The `givens` are true."""
        self.graph, self.budget, self.inputs, self.givens = graph, graph.budget, inputs, givens
        self.uses_solver = False
        self.methods: Counter[str] = Counter()
        self.enumerated = 0
        self.hints: list[Hint] = []
        self.obstacle = ""  # of the last elements that were not shown equal
        self._equal_to = np.arange(graph.size, dtype=np.int32)
        self._failures: dict[tuple[int, int, bool], str] = {}
        self._bodies: dict[tuple[FoldBody, FoldBody, bool], bool] = {}

    def merged(self, terms: Array) -> Array:
        """The first terms that are known to equal these."""
        if len(self._equal_to) < self.graph.size:
            self._equal_to = np.append(self._equal_to, np.arange(len(self._equal_to), self.graph.size, dtype=np.int32))
        while not np.array_equal(lower := self._equal_to[terms], terms):
            terms = lower
        return terms

    def equal(self, one: Array, other: Array, depth: int = 0) -> bool:
        one, other = self._open(one, other)
        self.budget.spend(5 + len(one) / 100)
        keys = self.graph.kinds[one].astype(np.int64) << 32 | self.graph.kinds[other]
        for key in np.unique(keys):
            a, b = self._open(one[keys == key], other[keys == key])
            if not len(a):
                continue
            if depth < _DEEPEST and (self._congruent(a, b, depth) or self._as_tensors(a, b, depth)):
                self._merge(a, b)
            elif self.graph.head(a[0]).type is None or not self._one_by_one(a, b, depth):
                return False
        return True

    def _open(self, one: Array, other: Array) -> tuple[Array, Array]:
        """The distinct pairs that are not known to be equal."""
        one, other = self.merged(one.reshape(-1)), self.merged(other.reshape(-1))
        pairs = np.sort((one.astype(np.int64) << 32 | other)[one != other])
        pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])] if len(pairs) else pairs
        return (pairs >> 32).astype(np.int32), pairs.astype(np.int32)

    def _merge(self, one: Array, other: Array) -> None:
        one, other = self.merged(one), self.merged(other)
        self._equal_to[np.maximum(one, other)] = np.minimum(one, other)

    def _congruent(self, one: Array, other: Array, depth: int) -> bool:
        graph = self.graph
        head, theirs = graph.head(one[0]), graph.head(other[0])
        if head.name in ("input", "constant") or not (head == theirs or self._fold_alike(head, theirs)):
            return False
        a, b = (self.merged(graph.operands(terms, head.arity)) for terms in (one, other))
        if head.is_commutative or (head.name == "dot" and head.type.kind != "complex"):
            straight, crossed = ((4 * (a == x) + (graph.kinds[a] == graph.kinds[x])).sum(1) for x in (b, b[:, ::-1]))
            b = np.where((crossed > straight)[:, None], b[:, ::-1], b)
        elif head.name == "fold" and head.detail.ignores_order:
            a, b = np.sort(a, 1), np.sort(b, 1)
        return self.equal(a, b, depth + 1)

    def _as_tensors(self, one: Array, other: Array, depth: int) -> bool:
        """What would take too long for a long fold, were it read term by term."""
        graph = self.graph
        heads = graph.head(one[0]), graph.head(other[0])
        if graph.size < LARGE or heads[0].type is None:
            return False
        if heads[0].type.is_integer and (linear := Linear(graph, self.merged)).cancel(one, other):
            self.methods.update({"sums": len(one), "lemma": linear.has_used_lemma})
            return True
        for terms, folds, head in ((one, other, heads[1]), (other, one, heads[0])):
            if is_unordered_fold(head):
                found = distributed(graph, self.merged, terms, head.detail, lambda a, b: self._decide(a, b, None, 0.2))
                if found is not None and self.equal(found, folds, depth + _DEEPEST // 4):
                    self.methods["induction"] += 1
                    return True
        return False

    def _fold_alike(self, one: Head, other: Head) -> bool:
        """Whether two folds have regions that are written otherwise, but compute the same."""
        if one.name not in ("fold", "scatter") or (one.name, one.arity) != (other.name, other.arity):
            return False
        key = one.detail, other.detail, self.uses_solver
        if key not in self._bodies and one.detail.arguments == other.detail.arguments:
            scalars = Scalars(self.budget)
            arguments = [scalars.variable(self.inputs + i, type) for i, type in enumerate(one.detail.arguments)]
            pairs = zip(*(body.run(scalars.apply, *arguments) for body in key[:2]), strict=True)
            self._bodies[key] = all(self._decide(a, b, None, 0.3) for a, b in pairs)
        return self._bodies.get(key, False)

    def _one_by_one(self, one: Array, other: Array, depth: int) -> bool:
        while len(one):
            a, b = int(one[0]), int(other[0])
            key, cone = (a, b, self.uses_solver), None
            if key not in self._failures:
                cone = self._proof(a, b, 0.2 if depth else 0.6, is_result=not depth)
            if cone is None:
                self.obstacle = self._failures.setdefault(key, self.obstacle)
                return False
            alike = instances(self.graph, self.merged, cone, (a, b), (one, other)) if cone and len(one) > 1 else [0]
            self._merge(one[alike], other[alike])
            one, other = self._open(np.delete(one, alike), np.delete(other, alike))
        return True

    def _proof(self, a: int, b: int, share: float, *, is_result: bool) -> Cone | None:
        """The terms that a proof has read, if there is one. There are none if it holds only for these two."""
        attempts: list[tuple[Cone, Term, Term]] = []
        try:
            for attempt in self._readings(a, b):
                attempts.append(attempt)
                if self._decide(*attempt[1:], None, 0):
                    return attempt[0]
        except TooLarge as error:
            self.obstacle = str(error)
        if is_result and 0 < len(self.givens) <= _MOST_GIVENS and self._given_proof(a, b, share / 2):
            return {}
        for number, (cone, one, other) in enumerate(attempts if self.uses_solver else ()):
            if self._decide(one, other, None, share if number == len(attempts) - 1 else share / 2):
                return cone
        return None

    def _readings(self, a: int, b: int) -> Iterator[tuple[Cone, Term, Term]]:
        """With what both share as variables, then with the ranges of those, and then whole."""
        cut, seen = cone_of(self.graph, self.merged, [[a], [b]], cuts=True), set()
        has_cuts = any(own is None and self.graph.head(x).name not in ("input", "element") for x, own in cut.items())
        for uses_lemma in (True, False):
            reading = Reading(self.graph, uses_lemma=uses_lemma)
            read = reading.read(cut)
            self.methods["lemma"] += reading.has_used_lemma
            yield cut, read[a], read[b]
            if has_cuts:
                whole = cone_of(self.graph, self.merged, [[a], [b]], cuts=False)
                seen.add((read[a], read[b]))
                known = reading.read(whole)
                for read in (reading.read(cut, known), known):
                    if (read[a], read[b]) not in seen:
                        yield whole, read[a], read[b]
            if not reading.has_used_lemma:
                return

    def _given_proof(self, a: int, b: int, share: float) -> bool:
        givens, reading = self.merged(self.givens).tolist(), Reading(self.graph)
        try:
            read = reading.read(cone_of(self.graph, self.merged, [[a, b, *givens]], cuts=False))
        except TooLarge:
            return False
        given = reduce(lambda x, y: reading.named("and", x, y), (read[term] for term in givens))
        is_proved = self._decide(read[a], read[b], given, share)
        self.methods["givens"] += is_proved
        return is_proved

    def _decide(self, one: Term, other: Term, given: Term | None, share: float) -> bool:
        """The solver may have a `share` of the time that is left."""
        if one is other:
            self.methods["normal form"] += 1
            return True
        whole = Question(one, other, given)
        near = whole if given else Question(one, other, None, shared(one, other))
        questions = [near, whole] if near.variables != whole.variables else [whole]
        if not given and not near.is_small and (pair := with_sum_as_variable(one, other)):
            questions.insert(0, Question(*pair, None, shared(*pair)))
        for question in questions:
            found = self._counterexamples(question)
            if found == []:
                return True
            if found and question is whole:
                return self._refuted(found, is_wild=not (whole.is_small and len(whole.variables) == 1))
            if found:
                questions = [each for each in questions if each is not question]
        bits = sum((term.count - 1).bit_length() for term in whole.variables)
        self.obstacle = f"an element depends on {bits:,} bits, which are too many to enumerate"
        return self.uses_solver and share > 0 and self._solve(questions, share)

    def _counterexamples(self, question: Question) -> list[Point] | None:
        """None if it is not found out whether there are any."""
        if question.points > _FEW_POINTS and (found := question.sampled(self.budget)):
            return found
        if question.points > _FEW_POINTS and len(question.variables) == 1 and not question.given:
            pieces = (by_stairs if question.variables[0].is_whole else by_stretches)(question, self.budget)
            if pieces is not None:
                self.methods["pieces"] += not pieces
                return pieces
        if not question.is_small:
            return None
        if not (found := question.enumerated(self.budget)):
            self.methods["enumeration"] += 1
            self.enumerated += int(question.points)
        return found

    def _solve(self, questions: Sequence[Question], share: float) -> bool:
        for question in questions:
            if solver.cost_of(question) > solver.MOST_COST:
                self.obstacle = f"an element takes {len(question.steps):,} ops, which are too many for the solver"
                continue
            found: Any = None
            try:
                with self.budget.share(share / (1 if question is questions[-1] else 2), "asking the solver"):
                    found = solver.solved(question, self.budget)
            except OutOfTime:
                self.budget.spend(0)
            if found == []:
                self.methods["solver"] += 1
                return True
            if found is None:
                self.obstacle = f"the solver found no answer in its share of {self.budget.seconds:g} s"
            elif question is questions[-1]:
                return self._refuted(found, is_wild=True)
        return False

    def _refuted(self, points: Sequence[Point], *, is_wild: bool) -> bool:
        for point in points:
            values = {term.data: value for term, value in point.items() if term.data < self.inputs}
            floats = [value for term, value in point.items() if not term.is_whole]
            is_tame = not floats or (len(point) == 1 and 2.0**-10 < abs(complex(floats[0])) < 2.0**10)
            self.hints = [Hint(values, is_wild and not is_tame), *self.hints[: _MOST_HINTS - 1]]
        self.obstacle = "the terms of an element differ, but on no input that was run"
        return False
