"""Every pointwise op, uniform_quantize and uniform_dequantize among them."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...analysis.arrays import compact
from ...dialect.types import Array
from ...spec.arithmetic import Elementwise
from ...spec.op import Op
from ...spec.pointwise import Pointwise
from ..context import Context
from ..formulas import Formula, Graph, Term, transposed
from ..native import engine as native
from . import tiling
from .conversions import as_source
from .functions import mapping_of
from .primitives import Deferring
from .tiling import Box, boxes, broadcast_tile, each

_HEAVIEST = 100  # a formula of more mappings takes long to compile
_MOST_HELD = 6  # tensors of its own size that a formula may keep from being freed


def pointwise(op: Pointwise, operands: Sequence[Term], frame: Context) -> list[Term]:
    whole = operands[len(operands) > 2]  # the first operand of `select` and `clamp` may be a scalar
    is_small = whole.size <= tiling.TILE >> 9 and not native.may_compile(frame, whole.size)
    if is_small and Formula not in map(type, operands):
        return [op.function(*operands)]
    result = computed(formula_of(op, operands, frame), frame)
    return [result if result.shape == whole.shape else np.broadcast_to(result, whole.shape)]


def postponed(op: Pointwise, operands: Sequence[Term], frame: Context) -> list[Term]:
    """The kernel of an op whose readers all take a formula."""
    term, shape = formula_of(op, operands, frame), op.result.static_shape
    is_kept = isinstance(term, Formula) and term.shape == shape and _is_light(term)
    return [term if is_kept else np.broadcast_to(computed(term, frame), shape)]


def _is_light(formula: Formula) -> bool:
    if formula.weight < _MOST_HELD or formula.weight > _HEAVIEST:
        return formula.weight < _MOST_HELD
    return sum(x.size == formula.size for x in Graph([formula]).arrays) <= _MOST_HELD


def formula_of(op: Pointwise, operands: Sequence[Term], frame: Context) -> Term:
    operands = [x if isinstance(x, Formula) else compact(x) for x in operands]
    if not op.quantized_axes:
        return frame.plan.remembered(op.operation, lambda: mapping_of(op))(*operands)

    def expressed(plain: Op, function: Elementwise, reals: Sequence[Term]) -> Term:
        assert isinstance(plain, Pointwise)
        return frame.plan.remembered(op.operation, lambda: mapping_of(plain, function))(*reals)

    def decomposed() -> Callable[..., Term]:
        """Constants for each slice take long to work out, and depend only on the operands' ranks."""
        samples = [np.zeros((1,) * x.ndim, x.dtype) for x in operands]
        graph = Graph([op.decomposition(Deferring(expressed), *samples)])
        places = [next((i for i, sample in enumerate(samples) if sample is x), x) for x in graph.arrays]
        return lambda *own: graph.applied([own[x] if isinstance(x, int) else x for x in places])[0]

    return frame.plan.remembered((op.operation, *[x.ndim for x in operands]), decomposed)(*operands)


def computed(term: Term, frame: Context) -> Array:
    """As NumPy's own results do, it lies in memory as its largest operand does."""
    if not isinstance(term, Formula):
        return term
    graph = Graph([term])
    largest = max(graph.arrays, key=lambda x: x.size)
    if largest.shape != term.shape or largest.flags.c_contiguous:
        return _in_row_major_order(term, graph, frame)
    order = sorted(range(term.ndim), key=lambda axis: -abs(largest.strides[axis]))
    turned = transposed(term, order)
    return _in_row_major_order(turned, Graph([turned]), frame).transpose(np.argsort(order))


def _in_row_major_order(term: Term, graph: Graph, frame: Context) -> Array:
    """NumPy takes it tile by tile, so that its temporaries stay in cache."""
    shape, size = term.shape, math.prod(term.shape)
    frame.memory.reserve(size * term.dtype.itemsize, "an operand that is computed for it")
    result = np.empty(shape, term.dtype)
    if not size or native.compute(frame, shape, [term], [result]):
        return result
    source = as_source(term) if graph.is_costly and size >= tiling.TILE >> 6 else None
    is_looked_up = source is not None and size >= 8 << source.conversion.source.bits

    def fill(box: Box) -> None:
        if source and is_looked_up:
            result[box] = source.conversion(broadcast_tile(source.array, box))
        else:
            graph.compute(*[broadcast_tile(x, box) for x in graph.arrays], out=broadcast_tile(result, box))

    is_one_call = len(graph.steps) == 1 and isinstance(graph.steps[0][0].function, np.ufunc)
    quarters = 16 if is_one_call else 3 if len(graph.steps) > 4 else 4  # a long chain has more temporaries
    each(fill, boxes(shape, quarters * tiling.TILE // 4), size * len(graph.steps))
    return result
