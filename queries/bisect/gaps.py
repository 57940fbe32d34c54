"""How far apart two runs of a backend are. It says where to look, and never decides a verdict."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import TYPE_OF_DTYPE, Array, ElementType, QuantizedType
from ...spec.arithmetic import float_info
from ..comparing import distance, numbers

FAR = 0.01  # a gap that is worth a word, even with no verdict


def gap(ones: Sequence[Array], others: Sequence[Array]) -> float:
    """The greatest difference as a share of its tensor's greatest magnitude, or 0 if rounding may explain it."""
    return max(map(_gap, ones, others), default=0.0)


def _gap(one: Array, other: Array) -> float:
    if one.shape != other.shape:
        return 1.0
    type = TYPE_OF_DTYPE[one.dtype]
    with np.errstate(all="ignore"):
        difference = float(distance(one, other, type).max(initial=0))
        if not difference:
            return 0.0
        magnitudes = np.abs(numbers(other, type))
    share = difference / max(float(magnitudes.max(initial=0, where=np.isfinite(magnitudes))), difference)
    return 1.0 if difference == np.inf else share * (share > noise_of(type))


def noise_of(type: ElementType) -> float:
    if isinstance(type, QuantizedType) or type.kind not in ("float", "complex"):
        return 0.0
    epsilon = float(float_info(type.part).eps)
    return epsilon if type.bits <= 16 else float(epsilon**0.75)  # a narrow type has no bits to spare
