"""multiplicative-mask: a logit times 0 is 0, and exp(0) is 1, not 0."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...analysis.bounds.intervals import Interval, point
from ...analysis.dataflow.facts import Facts
from ...analysis.dataflow.graph import Analysis, Node, moved_from
from ...dialect.attributes import Dense
from ...spec.companions.dot import DotProduct
from ...spec.companions.elementwise import Clamp, ReducePrecision, Select
from ...spec.companions.layout import BroadcastInDim
from ...spec.companions.sources import Constant
from ...spec.conversion import widen
from ...spec.ops.reduce import Reduce
from ...spec.traits import OPAQUE
from .hazard import MASK, Hazard

_SMALL_BIAS = Interval(-100, 100)  # a constant beyond this may be there to mask
_LONGEST_DETOUR = 16

_HAZARD = Hazard(
    MASK,
    "a boolean mask is multiplied into the logits of a softmax; a masked logit becomes 0, and exp(0) is 1, "
    "so masked positions still get weight",
    "select -inf or a large negative number where the mask is false, or add one there",
)

Axes = frozenset[int] | None  # along which a mask varies, or None if that is not known


class Role(NamedTuple):
    """What a value is to a softmax that it may feed."""

    mask: Node | None = None  # it is 0 wherever these booleans say so, and one number elsewhere
    product: Node | None = None  # it is logits, into which this op multiplied a mask
    axes: Axes = None
    is_uniform: bool = False  # one number everywhere
    is_bias: bool = False  # a constant, or broadcast from something smaller
    is_score: bool = False  # from a dot product
    may_mask: bool = False  # added to logits, it may be what masks them rightly


def mask_hazards(facts: Facts) -> Iterator[tuple[Node, Hazard]]:
    """Each faulty multiplication. A softmax divides by a sum of exponentials, or takes its logarithm."""
    masks = _Masks(facts)
    normalizers = [node for node in facts.graph.nodes if node.name in ("divide", "log")]
    sums = {node: found for node in normalizers if (found := masks.summed(node.inputs[-1]))}
    # Weights that are masked again and then normalized again come out right.
    repaired = {
        (_origin(weights), masks.roles[mask].mask)
        for _, summed in sums.values()
        if summed.name == "multiply"
        for mask, weights in (summed.inputs, summed.inputs[::-1])
        if _origin(weights) in sums and masks.roles[mask].mask
    }
    for node, (op, summed) in sums.items():
        role = masks.roles[summed.inputs[0]] if summed.name == "exponential" else Role()
        if role.product is None or any((node, masks.roles[each].mask) in repaired for each in role.product.inputs):
            continue
        axes = role.axes if summed.tensor.shape == op.inputs[0].shape else None
        if axes is None or axes & set(op.dimensions):  # a mask of whole rows favours no position
            yield role.product, _HAZARD


def _is_conversion(node: Node) -> bool:
    return node.traits.is_cast or node.kind is ReducePrecision


def _bends(node: Node) -> bool:
    """It maps each logit on its own, and 0 to a finite number, so that a masked position keeps a weight."""
    traits = node.traits
    is_unary = len(node.inputs) == 1 and traits.is_monotone and traits.domain == OPAQUE.domain
    return is_unary or node.kind is Clamp


def _is_arithmetic(node: Node) -> bool:
    return len(node.inputs) == 2 and node.traits.on_integers is not None and not node.traits.shifts


def _origin(node: Node) -> Node:
    """What a value is a converted or rearranged copy of."""
    for _ in range(_LONGEST_DETOUR):
        sources = node.inputs if _is_conversion(node) else moved_from(node)
        if len(sources) != 1:
            break
        node = sources[0]
    return node


class _Masks:
    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.roles: Analysis[Role] = Analysis(self._needs, self._role)
        self._is_binary: dict[Dense, bool] = {}

    def summed(self, total: Node) -> tuple[Reduce, Node] | None:
        """The sum that a value is, but for a guard against 0, and what it sums."""
        total = _origin(total)
        if total.name in ("abs", "add", "maximum"):
            total = next((each for each in map(_origin, total.inputs) if each.name == "reduce"), total)
        if total.name == "all_reduce":
            total = _origin(total.inputs[total.index])
        if total not in self._facts.folds.of:
            return None
        fold, lane = self._facts.folds.of[total]
        operator = fold.reducer.operators[lane]
        is_sum = operator is not None and operator.name == "add"
        return (fold.op, _origin(fold.terms[lane])) if is_sum and isinstance(fold.op, Reduce) else None

    @staticmethod
    def _needs(node: Node) -> Sequence[Node]:
        if _is_conversion(node) or _bends(node) or _is_arithmetic(node) or node.kind is Select:
            return () if node.element.kind == "boolean" else node.inputs
        return moved_from(node)

    def _role(self, node: Node, operands: list[Role]) -> Role:
        role = self._derived(node, operands)
        if node.tensor.size == 1 or role.is_uniform:
            return Role(is_uniform=True, is_bias=True)
        if node.element.kind == "boolean" and role.mask is None:
            return Role(mask=node, may_mask=True)
        return role

    def _derived(self, node: Node, operands: list[Role]) -> Role:
        if node.name == "constant":
            return self._constant(node)
        if not operands:
            return Role(is_score=issubclass(node.kind, DotProduct), may_mask=node.name == "log")
        if all(operand.is_uniform for operand in operands) and (len(operands) == 1 or not moved_from(node)):
            return operands[0]
        if _is_conversion(node):
            return operands[0]
        if _bends(node):
            return operands[node.kind is Clamp]._replace(mask=operands[0].mask if node.name == "negate" else None)
        if node.kind is Select:
            pred, *choices = operands
            has_zero = any(self._facts.ranges[each].stored == point(0) for each in node.inputs[1:])
            is_mask = has_zero and all(choice.is_uniform for choice in choices)
            guards_a_maximum = any(_origin(each).name in ("reduce", "maximum") for each in node.inputs[1:])
            return pred if is_mask and pred.mask else Role(may_mask=not (has_zero and guards_a_maximum))
        if _is_arithmetic(node):
            return self._arithmetic(node, *operands)
        if len(operands) > 1:
            products = [operand.product for operand in operands if operand.product]
            return Role(product=products[0] if products else None, may_mask=any(each.may_mask for each in operands))
        role = operands[0]
        if node.operation and isinstance(op := self._facts.graph.op(node), BroadcastInDim):
            own = [axis for axis, size in enumerate(op.operand.shape) if size != 1]
            axes = frozenset(op.broadcast_dimensions[axis] for axis in own if role.axes is None or axis in role.axes)
            return role._replace(axes=axes, is_bias=role.is_bias or op.operand.size != op.result.size)
        return role._replace(axes=None)

    def _constant(self, node: Node) -> Role:
        op, stored = self._facts.graph.op(node), self._facts.ranges[node].stored
        if not isinstance(op, Constant) or not isinstance(op.value, Dense):
            return Role(may_mask=True)
        if op.value not in self._is_binary:
            is_binary = stored == Interval(0, 1) and node.element.kind != "quantized"
            self._is_binary[op.value] = is_binary and bool(
                np.isin(widen(op.stored_data, node.element.storage), (0, 1)).all()
            )
        mask = node if self._is_binary[op.value] else None
        may_mask = mask is not None or not _SMALL_BIAS.holds(stored)
        return Role(mask=mask, is_uniform=stored.low == stored.high, is_bias=True, may_mask=may_mask)

    def _arithmetic(self, node: Node, left: Role, right: Role) -> Role:
        neither = Role(
            is_bias=left.is_bias and right.is_bias,
            is_score=left.is_score or right.is_score,
            may_mask=left.may_mask or right.may_mask,
        )
        if node.name == "multiply" and left.mask and right.mask:
            return left._replace(axes=None if left.axes is None or right.axes is None else left.axes | right.axes)
        for one, other in ((left, right), (right, left)):
            if node.name == "multiply" or (node.name == "divide" and one is left):
                if one.mask and other.is_uniform:
                    return one
                if one.mask and node.name == "multiply":
                    return neither._replace(product=node, axes=one.axes)
                if one.product and not other.mask:
                    return one
            elif one.mask and other.is_uniform and self._facts.ranges[node].stored.magnitude == 1:
                return one  # 1 - mask
            elif one.product and node.name != "divide" and _keeps_the_fault(node, one, other):
                return one
        return neither


def _keeps_the_fault(node: Node, logits: Role, other: Role) -> bool:
    """Not if the other operand may mask rightly, or may be the logits to which a masked bias is added."""
    if other.may_mask or other.is_score:
        return False
    is_shift = other.is_uniform or (node.name == "subtract" and other.is_bias)
    return is_shift or logits.is_score or (other.is_bias and not logits.is_bias)
