"""Moves a function into a long fold, as a conversion moves into a maximum. What holds for two terms holds for all."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np

from ....dialect.types import Array
from .folding import FoldBody, Folding
from .graph import Graph
from .heads import Head, literal, neutral
from .instances import images
from .reading import Cone, elementwise_cone
from .scalars import Scalars
from .tensors import Tensors, symbolic
from .terms import Term

T = TypeVar("T")


def is_unordered_fold(head: Head) -> bool:
    return head.name == "fold" and head.detail.ignores_order


def distributed(
    graph: Graph,
    merged: Callable[[Array], Array],
    terms: Array,
    outer: FoldBody,
    are_equal: Callable[[Term, Term], bool],
) -> Array | None:
    """The terms as folds under `outer`, if each is one function of one fold."""
    root, ops = int(terms[0]), Tensors(graph)
    cone = elementwise_cone(graph, merged, root, 64)
    leaves = [term for term, operands in cone.items() if operands is None]
    if len(leaves) != 1 or leaves == [root] or not is_unordered_fold(head := graph.head(leaves[0])):
        return None
    alike, found = images(graph, merged, cone, [root], [terms])
    if len(alike) < len(terms) or np.any(graph.kinds[found[leaves[0]]] != graph.kind(head)):
        return None
    scalars = Scalars(graph.budget)
    pair = [scalars.variable(graph.size + i, head.type) for i in range(2)]
    whole = _applied(graph, cone, scalars.apply, head.detail.run(scalars.apply, *pair)[0])
    if not are_equal(whole, outer.run(scalars.apply, *(_applied(graph, cone, scalars.apply, x) for x in pair))[0]):
        return None
    identity = neutral(head.detail.operator)
    assert identity is not None
    rows = merged(graph.operands(found[leaves[0]], head.arity))
    rows = np.hstack([rows, np.full((len(rows), 1), ops.terms(identity))])
    is_fixed = graph.kinds[rows] == graph.kind(Head("constant", head.type, 2))
    for mask, values in ((is_fixed, graph.values(rows[is_fixed], head.type)), (~is_fixed, symbolic(rows[~is_fixed]))):
        rows[mask] = ops.terms(_applied(graph, cone, ops.node, values))
    return Folding(ops).fold_terms(outer, rows, None)


def _applied(graph: Graph, cone: Cone, apply: Callable[[Head, Sequence[T]], T], leaf: T) -> T:
    values: dict[int, T] = {}
    for term, operands in reversed(cone.items()):
        head = graph.head(term)
        head = literal(graph.values(np.array(term), head.type)) if head.name == "constant" else head
        values[term] = leaf if operands is None else apply(head, [values[operand] for operand in operands])
    return values[next(iter(cone))]
