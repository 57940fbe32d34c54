"""Lays out a loop's region as a line of nests for the native engine.

Every value is an array that all turns use, a view of one, or a formula of those. Until the loop runs they hold
nothing, so no element is looked at here.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np

from ..dialect.program import Region, Value
from ..dialect.types import I64, TYPE_OF_DTYPE, Array, TensorType
from ..spec.companions.control_flow import Caller, Identity
from ..spec.companions.dot import DotGeneral, DotProduct
from ..spec.companions.layout import BitcastConvert
from ..spec.companions.slicing import Concatenate, DynamicSlice, DynamicUpdateSlice
from ..spec.companions.sources import Constant, Iota
from ..spec.op import Op
from ..spec.ops.reduce import Reduce
from ..spec.ops.scatter import Scatter
from ..spec.pointwise import Pointwise
from ..spec.traits import REARRANGES
from .context import Context
from .formulas import Formula, Graph, Term, transposed
from .kernels.combiners import Combiner, combiners_of, promotions_of
from .kernels.compiled import plain_op
from .kernels.pointwise import formula_of
from .kernels.primitives import DEFERRING
from .kernels.products import add_matmul, float_summation
from .kernels.tiling import along
from .memory import owner_of
from .native.code import Uncompilable
from .native.loops import Line
from .native.nests import Combining
from .shortcuts import Shortcut

_HEAVIEST = 50
_MOST_POINTS = 1 << 18  # of one nest; more are better shared among the cores


class LoopLayout:
    """`owned` are the arrays that may be written to once nothing else shows them."""

    def __init__(self, frame: Context, owned: Sequence[Array]) -> None:
        self.frame, self.line, self.owned = frame, Line(), {id(x): x for x in owned}
        self.values: dict[Value, Term] = {}

    def results(self, region: Region, shortcut: Shortcut, arguments: Sequence[Array]) -> list[Term]:
        values = self.values
        if not all(isinstance(value.type, TensorType) for value in region.captured):
            raise Uncompilable
        values.update({value: self.frame.values[value] for value in region.captured})
        values.update([*shortcut.constants.items(), *zip(region.arguments, arguments, strict=True)])
        uses = Counter([*region.returned, *(value for step in shortcut.instructions for value in step.operands)])
        for step in shortcut.instructions:
            types = step.op.operand_types + step.op.result_types
            if step.is_deferred or not step.is_simple or not all(isinstance(t, TensorType) and t.size for t in types):
                raise Uncompilable
            operands = [values[value] for value in step.operands]
            for value in step.handed_over:
                del values[value]
            results = operands if isinstance(step.op, Caller | Identity) else self._op(step.op, operands)
            for value, term in zip(step.results, results, strict=True):
                is_stored = isinstance(term, Formula) and (uses[value] > 1 or term.weight > _HEAVIEST)
                values[value] = self.stored(term) if is_stored else term
            for value in step.last_uses:
                del values[value]
        return [values[value] for value in region.returned]

    def stored(self, term: Term) -> Array:
        return self.copied(term) if isinstance(term, Formula) else term

    def copied(self, term: Term) -> Array:
        self.add(term.shape, [term], [result := self._scratch(term.shape, term.dtype)])
        return result

    def add(
        self, shape: Sequence[int], terms: Sequence[Term], results: Sequence[Array], combining: Combining | None = None
    ) -> None:
        _require_few(shape)
        self.line.add(shape, terms, results, combining)

    def _scratch(self, shape: Sequence[int], dtype: np.dtype[Any]) -> Array:
        _require_few(shape)
        x = np.empty(shape, dtype)
        self.owned[id(x)] = x
        self.frame.memory.hold([x])
        return x

    def _op(self, op: Op, operands: list[Term]) -> Sequence[Term]:
        if isinstance(op, Pointwise):
            term = formula_of(op, operands, self.frame)
            shape = op.result.static_shape
            return [term if term.shape == shape else np.broadcast_to(self.stored(term), shape)]
        if isinstance(op, Constant | Iota):
            return self.frame.evaluate(op, [])
        if isinstance(op, Reduce):
            return self._reduce(op, operands)
        if isinstance(op, DynamicUpdateSlice):
            return [self._updated(operands[0], list(map(self.stored, operands[2:])), operands[1])]
        arrays = list(map(self.stored, operands))
        if isinstance(op, DynamicSlice):
            return [self._read(arrays[0], arrays[1:], op.slice_sizes)]
        if isinstance(op, Concatenate):
            result, start = self._scratch(op.static_result_shape, arrays[0].dtype), 0
            for x in arrays:
                self.add(
                    x.shape, [x], [along(result, op.dimension, slice(start, start := start + x.shape[op.dimension]))]
                )
            return [result]
        if isinstance(op, Scatter):
            return [self._scatter(op, *arrays)] if len(arrays) == 3 else _refused()
        if isinstance(op, DotProduct):
            return [self._dot(op, *arrays)]
        if (op.traits == REARRANGES or isinstance(op, BitcastConvert)) and len(arrays) == 1:
            return [self._view(op, arrays[0])]
        raise Uncompilable

    def _view(self, op: Op, x: Array) -> Array:
        """The definition gives a view, if not of this array then of one in row-major order."""
        view: Array = op.evaluate([x], self.frame)[0]
        if not np.may_share_memory(view, x):
            view = op.evaluate([x := self.copied(x)], self.frame)[0]
        return view if np.may_share_memory(view, x) else _refused()

    def _read(self, whole: Array, starts: Sequence[Array], shape: Sequence[int]) -> Array:
        self.line.read(whole, starts, result := self._scratch(shape, whole.dtype))
        return result

    def _updated(self, operand: Term, starts: Sequence[Array], update: Term) -> Array:
        others = Graph([update, *starts, *self.values.values()]).arrays
        if id(operand) not in self.owned or any(owner_of(x) is owner_of(self.owned[id(operand)]) for x in others):
            operand = self.copied(operand)
        _require_few(update.shape)
        self.line.write(whole := self.stored(operand), starts, update.shape, update)
        return whole

    def _combiners(self, op: Reduce | Scatter) -> list[Combiner]:
        if any(region.captured for region in op.operation.regions):
            raise Uncompilable
        combiners = combiners_of(op.reducer, self.frame)
        return combiners if all(combiner.recipe for combiner in combiners) else _refused()

    def _reduce(self, op: Reduce, operands: Sequence[Term]) -> list[Term]:
        shape, reduced, conversions = op.inputs[0].static_shape, sorted(op.dimensions), promotions_of(op)
        order, count = reduced + [axis for axis in range(len(shape)) if axis not in reduced], len(op.inputs)
        terms = [to.deferred(transposed(x, order)) for to, x in zip(conversions, operands, strict=False)]
        init = [to.deferred(x) for to, x in zip(conversions, operands[count:], strict=True)]
        results = [self._scratch(op.static_result_shape, element.dtype) for element in op.accumulators]
        for part in self._combiners(op):
            assert part.recipe is not None
            combining = Combining(part.recipe, len(reduced), part.own(init), schedule=self.frame.schedule)
            self.add([shape[axis] for axis in order], part.own(terms), part.own(results), combining)
        return list(results)

    def _scatter(self, op: Scatter, operand: Array, indices: Array, update: Array) -> Array:
        """One index vector, as `x.at[i]` gives. Its window lies inside the operand, or all outside."""
        (combiner,), indexed = self._combiners(op), list(op.scatter_dims_to_operand_dims)
        spanned = op.index_map.window_dim_of(operand.ndim)
        shape = [update.shape[spanned[axis]] if axis in spanned else 1 for axis in range(operand.ndim)]
        is_one = update.size == math.prod(shape) and all(shape[axis] == 1 for axis in indexed)
        if not is_one or not indexed or op.input_batching_dims or op.inputs[0].element != op.accumulators[0]:
            raise Uncompilable
        vector, starts, inside = self.copied(indices).reshape(-1), [np.zeros((), np.int64)] * operand.ndim, []
        for i, axis in enumerate(indexed):
            starts[axis] = vector[i, ...]
            start = DEFERRING.convert(starts[axis], I64)  # a ui64 that does not fit becomes negative
            bounds = [("GE", 0), ("LT", operand.shape[axis])]
            inside += [DEFERRING.compare(direction, start, np.array(n, np.int64)) for direction, n in bounds]
        old = self._read(operand, starts, shape)
        new: Term = combiner.mapping(old, self.copied(update).reshape(shape))
        for pred in inside:
            new = DEFERRING.select(pred, new, old)
        return self._updated(operand, starts, new)

    def _dot(self, op: DotProduct, lhs: Array, rhs: Array) -> Term:
        """Unless BLAS sums it."""
        element, result = op.lhs.element, op.result.element
        is_plain = element is op.rhs.element and not (isinstance(op, DotGeneral) and op.accumulation)
        if not is_plain or element.kind != result.kind or self.frame.options.product_schedule:
            raise Uncompilable
        summed, accumulate = result.storage, None
        if element.kind == "float":
            summed, accumulate = float_summation(element.storage, result.storage, None, op.terms)
        if accumulate is add_matmul or not (element.kind == "float" or element.is_integer):
            raise Uncompilable
        ((left, right),) = op.factors(lhs, rhs)
        if not (np.may_share_memory(left, lhs) and np.may_share_memory(right, rhs)):
            raise Uncompilable
        factors = np.moveaxis(left, 2, 0)[..., None], np.moveaxis(right, 1, 0)[:, :, None]
        products = DEFERRING.apply("multiply", *[DEFERRING.convert(x, summed) for x in factors])
        total = self._scratch(op.sums_shape, summed.dtype)
        self.add(
            products.shape, [products], [total], Combining(plain_op("add", summed), 1, [np.zeros((), total.dtype)])
        )
        return DEFERRING.convert(op.arranged(total), TYPE_OF_DTYPE[result.dtype])


def _require_few(shape: Sequence[int]) -> None:
    if math.prod(shape) > _MOST_POINTS:
        raise Uncompilable


def _refused() -> NoReturn:
    raise Uncompilable
