"""stablehlo.batch_norm_inference."""

import numpy as np

from ...dialect.types import Array
from .batch_norm import EPSILON_FORM, FEATURE_INDEX, FEATURE_INDEX_FORM, Signature, like_the_operand, one_per_feature
from .batch_norm_values import values
from .tables import Table

_OP = Signature(
    "batch_norm_inference", ["operand", "scale", "offset", "mean", "variance"], ["result"], ["operand", "result"]
)
call = _OP.call


def normalized(x: Array, scale: Array, offset: Array, mean: Array, variance: Array, epsilon: float) -> list[Array]:
    return [(x - mean) * scale / np.sqrt(variance + epsilon) + offset]


TABLE: Table = {
    "c1": FEATURE_INDEX,
    "c2": _OP.one_baseline(also_for_result="c7"),
    "c3": one_per_feature("scale"),
    "c4": one_per_feature("offset"),
    "c5": one_per_feature("mean"),
    "c6": one_per_feature("variance"),
    "c7": [*like_the_operand("result"), *values(_OP, normalized)],
    **{f"i{number}": _OP.real_elements(name) for number, name in enumerate(_OP.operands, 1)},
    "i6": EPSILON_FORM,
    "i7": FEATURE_INDEX_FORM,
}
