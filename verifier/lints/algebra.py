"""init-not-identity and order-dependent. Each warning rests on a counterexample from the operands' ranges."""

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ...analysis.bounds.intervals import of_type, point
from ...analysis.dataflow.collisions import collisions
from ...analysis.dataflow.facts import Facts
from ...analysis.dataflow.fold_sites import FoldSite
from ...analysis.dataflow.graph import Node
from ...analysis.dataflow.growth import growth_of
from ...analysis.regions.laws import Lanes, broken_triples
from ...analysis.regions.reducers import identity_of, is_identity
from ...dialect.program import Value
from ...dialect.types import Array, QuantizedType, shape_text
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.quantization import to_destination_type, to_expressed, zero_point_of
from ...spec.registry import traits_of
from .hazard import INIT, ORDER, Hazard
from .trials import Outcome, Trial, combinations, every_pair, samples, telling_values, value_text

_MOST_PAIRS = 256


def algebra_hazards(fold: FoldSite, facts: Facts) -> Iterator[Hazard]:
    if fold.count.terms == 0:
        return
    found = []
    if isinstance(fold.op, SelectAndScatter):
        found.append(_selection_order(fold, fold.op, facts))
    if (captured := facts.captured(fold, fold.reducer)) is not None:
        if isinstance(fold.op, Scatter):
            found.append(_update_order(fold, fold.op, captured, facts))
        else:
            search = _Search(fold, captured, facts)
            if search.inits and not _has_identities(fold, search.inits):
                found.append(search.once(search.init))
            if not _is_associative(fold, facts):
                found.append(search.once(search.order))
    yield from filter(None, found)


def _is_associative(fold: FoldSite, facts: Facts) -> bool:
    """Known without a search, rounding of floats apart."""
    names, leaves = fold.reducer.basic, fold.count.terms + isinstance(fold.op, Scatter)
    return names is not None and all(
        (type.kind != "quantized" and traits_of(name).is_associative)
        or traits_of(name).picks
        or leaves < 3
        or (name == "add" and _cannot_saturate(fold, lane, facts))
        for lane, (name, type) in enumerate(zip(names, fold.reducer.types, strict=False))
    )


def _cannot_saturate(fold: FoldSite, lane: int, facts: Facts) -> bool:
    start = facts.ranges[fold.starts[lane]].stored if isinstance(fold.op, Scatter) else None
    growth = growth_of(fold, lane, facts.ranges[fold.terms[lane]].stored, start)
    assert growth is not None
    return of_type(growth.accumulator).holds(growth.exact(3).plus(point(zero_point_of(growth.accumulator))))


def _has_identities(fold: FoldSite, inits: Lanes) -> bool:
    return fold.reducer.basic is not None and all(
        is_identity(name, node.element, init)
        for name, init, node in zip(fold.reducer.basic, inits, fold.terms, strict=True)
    )


def _samples(fold: FoldSite, nodes: Sequence[Node], facts: Facts, *, with_limits: bool = False) -> Lanes:
    """Values that the nodes can have, in the types of the accumulators."""
    return _converted(fold, [samples(facts.ranges[n].stored, n.element, with_limits=with_limits) for n in nodes])


def _converted(fold: FoldSite, values: Lanes) -> Lanes:
    return list(map(to_destination_type, values, [node.element for node in fold.terms], fold.reducer.types))


def _first(found: Array) -> int | None:
    return int(found.argmax()) if found.any() else None


def _in_stored_values(trial: Trial) -> str:
    return "in stored values, " if any(type.kind == "quantized" for type in trial.types) else ""


class _Search:
    """For an op that leaves its tree to the backend."""

    def __init__(self, fold: FoldSite, captured: dict[Value, Array], facts: Facts) -> None:
        self.fold, self.captured, self.facts = fold, captured, facts
        inits = [value for node in fold.starts if (value := facts.constants[node]) is not None]
        self.inits = inits if len(inits) == len(fold.starts) else []
        # An element of select_and_scatter's result may get a single term, however many it can get.
        self.fewest = 1 if isinstance(fold.op, SelectAndScatter) else min(fold.count.terms, 2)
        # A counterexample may not rest on partitions that the program may not have.
        self.most = min(fold.count.listed or fold.count.terms, 3)

    def once(self, search: Callable[[Trial], Hazard | None]) -> Hazard | None:
        fold, facts = self.fold, self.facts
        ranges = tuple((node.element, facts.ranges[node].stored) for node in (*fold.terms, *fold.starts))
        values = tuple(value.tobytes() for value in (*self.inits, *self.captured.values()))
        key = search.__name__, fold.reducer.body.key, ranges, values, self.fewest, self.most
        if key not in facts.searches:
            facts.searches[key] = search(Trial(fold.reducer, self.captured))
        found: Hazard | None = facts.searches[key]
        return found

    def init(self, f: Trial) -> Hazard | None:
        """Init is tried among two terms where there are two: beside a third value, `max(|a|, |b|)` hides a sign."""
        fold, names = self.fold, self.fold.reducer.basic
        only_picks = names is not None and all(traits_of(name).picks for name in names)
        terms = _samples(fold, fold.terms, self.facts, with_limits=only_picks)
        inits = _converted(fold, [init.reshape(1) for init in self.inits])
        found = self._init(f, *map(Outcome, combinations([inits, *[terms] * self.fewest])))
        for values in () if found or names else self._telling(inits):
            leaves = every_pair(values, terms)[: self.fewest]
            init = Outcome([np.broadcast_to(x, leaves[0][0].shape) for x in inits])
            if found := self._init(f, init, *map(Outcome, leaves)):
                break
        return found

    def _telling(self, inits: Lanes = ()) -> Iterator[Lanes]:
        """The samples come first only as they give the simplest counterexample."""
        fold, facts = self.fold, self.facts
        ranges = [(facts.ranges[node].stored, node.element) for node in fold.terms]
        for values in telling_values(fold.reducer, ranges, [*self.captured.values(), *inits], 2 if inits else 3):
            if facts.afford_trials(math.prod(map(len, values)) ** (2 if inits else 3)):
                yield _converted(fold, values)

    def _init(self, f: Trial, init: Outcome, *leaves: Outcome) -> Hazard | None:
        reducer = self.fold.reducer
        a, b = leaves[0], leaves[-1]
        without = f(a, b) if len(leaves) == 2 else a
        is_fair = f.is_ordinary(without) & ~np.asarray(f(a, a).met_nan | f(b, b).met_nan)
        # An argmax may start from index 0 with the least value. That wins only ties, which index 0 would win too.
        for key in {k for lane, slot in enumerate(reducer.body.returned) for k in reducer.sources[slot] - {lane}}:
            is_fair &= (a.lanes[key] != init.lanes[key]) & (b.lanes[key] != init.lanes[key])
        forms: dict[str, Callable[[], Outcome]] = {
            "f(init, {0})": lambda: f(init, without),
            "f({0}, init)": lambda: f(without, init),
        }
        if len(leaves) == 2:
            forms |= {
                "f(f(init, {1}), {2})": lambda: f(f(init, a), b),
                "f({1}, f({2}, init))": lambda: f(a, f(b, init)),
            }
        for form, compute in forms.items():
            outcome = compute()
            if (i := _first(is_fair & f.differ(without, outcome, 0 if reducer.basic else f.tolerance))) is not None:
                texts = [f.text(each, i) for each in (without, a, b)]
                example = f"{form.format(*texts)} = {f.text(outcome, i)}"
                if "{0}" not in form:
                    example += f", but f({texts[1]}, {texts[2]}) = {texts[0]}"
                message = (
                    "init is not the identity of the region f, so the result depends on how often a backend uses it: "
                    f"{_in_stored_values(f)}init is {f.text(init, i)} and {example}"
                )
                return Hazard(INIT, message, self._init_advice())
        return None

    def _init_advice(self) -> str:
        for operator, init, node in zip(self.fold.reducer.operators, self.inits, self.fold.terms, strict=True):
            element = node.element
            identity = operator and identity_of(operator.name, element)
            if operator and identity is not None and not is_identity(operator.name, element, init):
                if not isinstance(element, QuantizedType):
                    return f"start {operator.name} from {value_text(identity)}, and apply any other value afterwards"
                meaning = f"stored {value_text(init)} stands for {value_text(to_expressed(init, element))} in {element}"
                zero_point = ", the zero point" if operator.name == "add" else ""
                return f"{meaning}; start {operator.name} from stored {value_text(identity)}{zero_point}"
        return "start from a value that changes nothing, and apply any other value afterwards"

    def order(self, f: Trial) -> Hazard | None:
        fold = self.fold
        leaves = [_samples(fold, fold.terms, self.facts)] * self.most
        if len(leaves) < 3 and not fold.starts:
            return None  # two members of a group make only one tree
        leaves = [_samples(fold, fold.starts, self.facts) for _ in range(3 - len(leaves))] + leaves
        found = self._order(f, *map(Outcome, combinations(leaves)))
        for values in () if found or self.most < 3 else self._telling():
            triples = broken_triples(fold.reducer, fold.reducer.body.bind(self.captured), values)
            if found := self._order(f, *map(Outcome, triples)):
                break
        return found

    def _order(self, f: Trial, a: Outcome, b: Outcome, c: Outcome) -> Hazard | None:
        left, right = f(f(a, b), c), f(a, f(b, c))
        i = _first(f.is_ordinary(left) & f.is_ordinary(right) & f.differ(left, right, f.tolerance))
        if i is None:
            return None
        x, y, z, one, other = (f.text(each, i) for each in (a, b, c, left, right))
        message = (
            "the region f is not associative, so the result depends on the tree that a backend picks: "
            f"{_in_stored_values(f)}f(f({x}, {y}), {z}) = {one}, but f({x}, f({y}, {z})) = {other}"
        )
        if self.fold.reducer.basic:
            return Hazard(
                ORDER, message, "each step is quantized; accumulate in a type that neither saturates nor rounds"
            )
        return Hazard(ORDER, message, "do the work on each element before the op, and combine with an associative op")


def _selection_order(fold: FoldSite, op: SelectAndScatter, facts: Facts) -> Hazard | None:
    """`select` is folded over a window too, and must pick the same element in every tree."""
    reducer, operand = facts.folds.reducer(op.select), fold.node.inputs[0]
    if reducer is None or math.prod(op.window_dimensions) < 3 or (captured := facts.captured(fold, reducer)) is None:
        return None
    stored = facts.ranges[operand].stored
    key = "select", reducer.body.key, stored, tuple(value.tobytes() for value in captured.values())
    if key not in facts.searches:
        select = reducer.body.bind(captured)
        (a,), (b,), (c,) = combinations([[samples(stored, operand.element)]] * 3)
        keeps_a_over_b, keeps_a_over_c, keeps_b = select(a, b)[0], select(a, c)[0], select(b, c)[0]
        of_a_and_c, of_b_and_c = np.where(keeps_a_over_c, 0, 2), np.where(keeps_b, 1, 2)
        left = np.where(keeps_a_over_b, of_a_and_c, of_b_and_c)
        right = np.where(keeps_b, np.where(keeps_a_over_b, 0, 1), of_a_and_c)
        facts.searches[key] = None
        if (i := _first(left != right)) is not None:
            window = ", ".join(value_text(values[i]) for values in (a, b, c))
            message = (
                f"select is not associative, so the result depends on the tree that a backend picks: of [{window}] "
                f"it picks element {left[i]} from the left, but element {right[i]} from the right"
            )
            facts.searches[key] = Hazard(ORDER, message, "select by an order, such as compare GE")
    found: Hazard | None = facts.searches[key]
    return found


def _update_order(fold: FoldSite, op: Scatter, captured: dict[Value, Array], facts: Facts) -> Hazard | None:
    """Scatter has no tree. What matters is whether two updates to one element can change places."""
    if fold.count.terms < 2 or _is_associative(fold, facts):  # the basic operators commute as well
        return None
    indices = facts.constants[fold.node.inputs[len(fold.starts)]] if op.scatter_indices.is_static else None
    if indices is None:
        return None
    updates = [value for node in fold.terms if (value := facts.constants[node]) is not None]
    are_constant = len(updates) == len(fold.terms)
    found = collisions(op, indices, facts.constants, whole_windows=are_constant)
    if not found or not len(found.earlier):
        return None
    starts = _samples(fold, fold.starts, facts)
    if are_constant:
        pairs = [[np.ravel(values)[side] for values in updates] for side in (found.earlier, found.later)]
        unequal = np.flatnonzero(np.any([one != other for one, other in zip(*pairs, strict=True)], axis=0))
        if not unequal.size:
            return None
        start, (pair,) = combinations([starts, [unequal[:_MOST_PAIRS]]])
        x, a, b = map(Outcome, (start, *(_converted(fold, [values[pair] for values in side]) for side in pairs)))
    else:
        x, a, b = map(Outcome, combinations([starts, *[_samples(fold, fold.terms, facts)] * 2]))
        pair = np.zeros(len(x.lanes[0]), np.intp)
    f = Trial(fold.reducer, captured)
    one, other = f(f(x, a), b), f(f(x, b), a)
    if (i := _first(f.is_ordinary(one) & f.is_ordinary(other) & f.differ(one, other, f.tolerance))) is None:
        return None
    place = tuple(int(axis[pair[i]]) for axis in found.places)
    message = (
        f"several updates go to element {shape_text(place)}, and a backend picks their "
        f"order: {_in_stored_values(f)}{f.text(a, i)} and then {f.text(b, i)} turn {f.text(x, i)} into "
        f"{f.text(one, i)}, but the other order gives {f.text(other, i)}"
    )
    return Hazard(ORDER, message, "make the indices distinct, or combine the updates so that their order is no matter")
