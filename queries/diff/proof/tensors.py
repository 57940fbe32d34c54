"""The primitives on tensors of terms. A tensor that depends on no input stays an array of numbers."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from ....dialect.types import I1, SCALAR_TYPES, TYPE_OF_DTYPE, Array, ElementType, ScalarType
from ....spec.arithmetic import Elementwise, make_complex
from ....spec.conversion import constant
from ....spec.op import Op
from ....spec.pointwise import Pointwise
from ....spec.primitives import Computing
from .graph import Graph
from .heads import Head, applying, bitcasting, clamping, comparing, converting, head_of, plain, selecting

# NumPy moves such elements like any others, so the definition of an op that only moves elements works on terms.
TERM = np.dtype([("term", np.int32)])


def is_symbolic(datum: object) -> bool:
    if isinstance(datum, tuple | list):
        return any(map(is_symbolic, datum))
    return isinstance(datum, np.ndarray | np.void) and datum.dtype == TERM


def symbolic(terms: Array) -> Array:
    return np.asarray(terms, np.int32).view(TERM)


class Tensors(Computing):
    def __init__(self, graph: Graph) -> None:
        self.graph = graph

    def variables(self, shape: Sequence[int], element: ElementType) -> Array:
        type = plain(element)
        if 0 in shape:
            return np.empty(shape, type.dtype)
        head = Head("input", type, 0, detail=() if type.kind in ("float", "complex") else (element.min, element.max))
        return symbolic(self.graph.variables(head, int(np.prod(shape, dtype=object)))).reshape(shape)

    def terms(self, x: Array) -> Array:
        x = np.asarray(x)
        if x.dtype == TERM:
            return x["term"]
        distinct = x[(*(slice(None if stride else 1) for stride in x.strides), ...)]
        if x.dtype.kind != "c":
            return np.broadcast_to(self.graph.constants(distinct), x.shape)
        type = TYPE_OF_DTYPE[x.dtype]
        parts = [self.graph.constants(np.array(part)) for part in (distinct.real, distinct.imag)]
        head = Head("complex", type, 2, (type.part,) * 2, function=make_complex)
        return np.broadcast_to(self.graph.terms(head, np.stack(parts, -1)), x.shape)

    def lifted(self, x: Array) -> Array:
        return symbolic(self.terms(x))

    def settled(self, x: Any, type: ScalarType) -> Array:
        """As numbers, if no element depends on an input."""
        x = np.asarray(x)
        if x.dtype != TERM:
            return np.asarray(x)
        if x.size == 0:
            return np.empty(x.shape, type.dtype)
        terms, kind = x["term"], self.graph.kind(Head("constant", type, 2))
        is_constant = self.graph.kinds[terms.flat[0]] == kind and np.all(self.graph.kinds[terms] == kind)
        return self.graph.values(terms, type) if is_constant else np.asarray(x)

    def type_of(self, x: Array) -> ScalarType:
        type: ScalarType = self.graph.head(x["term"].flat[0]).type if x.dtype == TERM else TYPE_OF_DTYPE[x.dtype]
        return type

    def node(self, head: Head, operands: Sequence[Array]) -> Array:
        """An elementwise op. The operands broadcast."""
        assert head.function is not None
        if not is_symbolic(operands):
            return np.asarray(head.function(*operands))
        if head.name == "convert" and head.operands[0] is head.type:
            return operands[0]
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        if 0 in shape:
            return np.empty(shape, head.type.dtype)
        self.graph.admit(int(np.prod(shape, dtype=object)))
        terms = list(map(self.terms, operands))
        if head.name == "select" and not is_symbolic(operands[0]):
            return self.settled(symbolic(np.where(operands[0], terms[1], terms[2])), head.type)
        if head.is_commutative:
            terms = [np.minimum(*terms), np.maximum(*terms)]
        return self.made(head, terms)

    def made(self, head: Head, operands: Sequence[Array]) -> Array:
        return symbolic(self.graph.terms(head, np.stack(np.broadcast_arrays(*operands), -1)))

    def rows(self, x: Array, type: ScalarType | None) -> Array:
        """A term for each row along the last axis."""
        return self.graph.terms(Head("row", None, x.shape[-1], detail=type), self.terms(x))

    def packed(self, lanes: Sequence[Array]) -> Array:
        """One term for the values that a reducer takes together."""
        terms = np.broadcast_arrays(*map(self.terms, lanes))
        if len(terms) == 1:
            return terms[0]
        types = tuple(map(self.type_of, lanes))
        kinds = [self.graph.kind(Head("lane", type, 1, detail=i)) for i, type in enumerate(types)]
        packed = self.graph.terms(Head("tuple", None, len(terms), detail=types), np.stack(terms, -1))
        is_whole = np.all([self.graph.kinds[own] == kind for own, kind in zip(terms, kinds, strict=True)], axis=0)
        if np.any(is_whole):  # the results of an earlier fold, which a later one goes on with
            wholes = np.array([self.graph.operand(own[is_whole], 0) for own in terms])
            fits = [len(_lane_types(self.graph.head(whole))) == len(types) for whole in np.unique(wholes[0])]
            packed[is_whole] = np.where((wholes == wholes[0]).all(0) & all(fits), wholes[0], packed[is_whole])
        return packed

    def unpacked(self, terms: Array, types: Sequence[ScalarType]) -> list[Array]:
        if len(types) == 1:
            return [symbolic(terms)]
        return [self.made(Head("lane", type, 1, detail=i), [terms]) for i, type in enumerate(types)]

    def called(self, key: Hashable, operands: Sequence[Array]) -> Array:
        """A term for an op of which nothing is known but that it is a function."""
        terms = np.concatenate([np.empty(0, np.int32), *(self.terms(operand).reshape(-1) for operand in operands)])
        shapes = tuple(operand.shape for operand in operands)
        return self.graph.terms(Head("call", None, len(terms), detail=(key, shapes)), terms)

    def elements(self, call: Array, result: int, shape: Sequence[int], type: ScalarType) -> Array:
        positions = self.terms(np.arange(int(np.prod(shape))).reshape(shape))
        return self.settled(self.made(Head("element", type, 2, detail=result), [call, positions]), type)

    def apply(self, name: str, *operands: Array) -> Array:
        return self.node(applying(name, self.type_of(operands[0]), len(operands)), operands)

    def compare(self, direction: str, lhs: Array, rhs: Array) -> Array:
        return self.node(comparing(direction, self.type_of(lhs)), [lhs, rhs])

    def select(self, pred: Array, on_true: Array, on_false: Array) -> Array:
        return self.node(selecting(self.type_of(on_true)), [pred, on_true, on_false])

    def clamp(self, min: Array, operand: Array, max: Array) -> Array:
        return self.node(clamping(self.type_of(operand)), [min, operand, max])

    def convert(self, operand: Array, type: ScalarType) -> Array:
        return self.node(converting(self.type_of(operand), plain(type)), [operand])

    def expressed(self, op: Op, function: Elementwise, operands: Sequence[Array]) -> Array:
        assert isinstance(op, Pointwise)
        return self.node(head_of(op, function, list(map(self.type_of, operands))), operands)

    def bitcast(self, x: Array, target: ScalarType) -> Array:
        """Between real types. Where the widths differ, the last axis holds the parts, lowest first."""
        source = self.type_of(x)
        if source.bits == target.bits:
            return x if source is target else self.node(bitcasting(source, target), [x])
        wide, narrow = (_unsigned(pick(source.bits, target.bits)) for pick in (max, min))
        shifts, x = np.arange(0, wide.bits, narrow.bits).astype(wide.dtype), self.bitcast(x, _unsigned(source.bits))
        if target.bits < source.bits:
            parts = self.apply("shift_right_logical", x[..., None], shifts)
            return self.bitcast(self.convert(self.apply("and", parts, constant(narrow.max, wide)), narrow), target)
        parts, whole = self.apply("shift_left", self.convert(x, wide), shifts), constant(0, wide)
        for i in range(len(shifts)):
            whole = self.apply("or", whole, parts[..., i])
        return self.bitcast(whole, target)


def _lane_types(head: Head) -> Sequence[ScalarType]:
    types: Sequence[ScalarType] = head.detail if head.name == "tuple" else head.detail.types
    return types


def _unsigned(bits: int) -> ScalarType:
    return I1 if bits == 1 else SCALAR_TYPES[f"ui{bits}"]
