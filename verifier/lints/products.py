"""accumulator-overflow for integer and quantized dots and convolutions."""

from collections.abc import Iterator

import numpy as np

from ...analysis.bounds.intervals import HUGE, Interval, finite, of_type, spanning, zero_points
from ...analysis.dataflow.abstract_interpreter import leaves_room
from ...analysis.dataflow.facts import Facts
from ...analysis.dataflow.graph import Node
from ...analysis.dataflow.products import ProductSums, product_sums
from ...dialect.diagnostics import counted
from ...dialect.types import I32, I64, Array, ElementType, QuantizedType, shape_text
from ...spec.companions.contraction import Contraction
from .hazard import OVERFLOW, Hazard
from .wording import beyond_text, many, narrowest_text, safe_text, wider_types


def product_hazards(facts: Facts) -> Iterator[tuple[Node, Hazard]]:
    for node in facts.graph.nodes:
        if issubclass(node.kind, Contraction) and node.tensor.size != 0:
            op = facts.graph.op(node)
            assert isinstance(op, Contraction)
            if hazard := _overflow(node, op, facts):
                yield node, hazard


def _overflow(node: Node, op: Contraction, facts: Facts) -> Hazard | None:
    lhs, rhs, result = op.lhs.element, op.rhs.element, op.result.element
    if result.kind in ("boolean", "complex") or {lhs.storage.kind, rhs.storage.kind} & {"float", "complex"}:
        return None
    if not _hazard(product_sums(op, of_type(lhs), of_type(rhs))):  # an ordinary layer's weights are never read
        return None
    ranges = [facts.ranges[input] for input in node.inputs[:2]]
    if any(type.bits >= 32 and not leaves_room(own.stored, type) for own, type in zip(ranges, (lhs, rhs), strict=True)):
        return None  # as ordinary as an i32 sum
    if min(lhs.bits, rhs.bits) >= 32 and not any(own.is_widened for own in ranges):
        return None
    return _hazard(facts.ranges.product_sums(node))


def _hazard(sums: ProductSums) -> Hazard | None:
    op, result = sums.op, sums.op.result.element
    low, high = (np.asarray(end, object) for end in sums.by_channel or sums.reach)
    if not isinstance(result, QuantizedType):
        return _beyond(sums, low, high, result)
    # A result that is narrow, or coarser than the sum, clips by design.
    ratio, bits = float(sums.ratios.min()), op.lhs.element.bits
    if result.bits > bits and (result.bits >= 32 or ratio > 0.999):
        stored = low, high
        if not np.allclose(sums.ratios, 1, rtol=1e-6, atol=0):
            least, most = (np.nan_to_num(np.rint(end)).clip(-float(HUGE), float(HUGE)) for end in sums.rescaled())
            stored = np.asarray(_WHOLE(least), object), np.asarray(_WHOLE(most), object)
        zeros = zero_points(result)
        if hazard := _beyond(sums, stored[0] + zeros.low, stored[1] + zeros.high, result):
            return hazard
    return _beyond(sums, low, high, I32 if bits <= 8 and result.bits <= 32 else I64)


_WHOLE = np.frompyfunc(int, 1, 1)


def _beyond(sums: ProductSums, low: Array, high: Array, type: ElementType) -> Hazard | None:
    """`low` and `high` are what `type` must store, for each channel or for all."""
    low, high = np.asarray(low, object), np.asarray(high, object)
    limits = _limits(type)
    excess = np.asarray(np.maximum(limits.low - low.reshape(-1), high.reshape(-1) - limits.high))
    worst = int(excess.argmax())
    if excess[worst] <= 0:
        return None
    needed, everywhere = spanning([low.flat[worst], high.flat[worst]]), spanning([low.min(), high.max()])
    is_quantized = sums.op.result.element.kind == "quantized"
    subject = f"{'counted from the zero points, ' * is_quantized}{many(sums.count, 'sum')}"
    stored = " as the result stores it" if type.kind == "quantized" else ""
    if sums.weights is None:
        subject += f", each a product of {sums.factors[0]} and {sums.factors[1]},"
        place, extent = "", safe_text(_safe_count(sums.count.terms, needed, type))
    else:
        subject += f", each a product of {sums.factors[1 - sums.weights]} and a constant weight,"
        index = [int(at) for at, size in zip(np.unravel_index(worst, low.shape), low.shape, strict=True) if size > 1]
        place = f" in channel {shape_text(tuple(index)) if len(index) > 1 else sum(index)}"
        extent = f"{np.count_nonzero(excess > 0)} of {counted(low.size, 'channel')} can overflow"
    holder = f"the {type} in which hardware sums it" if is_quantized and type.kind != "quantized" else None
    wider = next((each for each in wider_types(type, everywhere) if _limits(each).holds(everywhere)), None)
    message = (
        f"{subject} can reach {needed}{stored}{place}{beyond_text(needed, type, limits, holder)}; "
        f"{extent}, and {narrowest_text(wider)}"
    )
    remedy = "narrow the range of an operand" if is_quantized else "widen the result, narrow the range of an operand"
    advice = f"{remedy}, or split the summed axis and add the parts in a wider type"
    return Hazard(OVERFLOW, message, advice, None if holder else wider)


def _limits(type: ElementType) -> Interval:
    return finite(type.storage) if type.kind == "float" else of_type(type)


def _safe_count(count: int, needed: Interval, type: ElementType) -> int:
    zeros, limits = zero_points(type), _limits(type)
    sides = (zeros.low - limits.low, zeros.low - needed.low), (limits.high - zeros.high, needed.high - zeros.high)
    return max(int(min(room * count // used for room, used in sides if used > 0)), 0)
