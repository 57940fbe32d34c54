"""stablehlo.batch_norm_training."""

from ...dialect.types import Array
from .batch_norm import EPSILON_FORM, FEATURE_INDEX, FEATURE_INDEX_FORM, Signature, like_the_operand, one_per_feature
from .batch_norm_inference import normalized
from .batch_norm_values import values
from .tables import Table

_OP = Signature(
    "batch_norm_training", ["operand", "scale", "offset"], ["output", "batch_mean", "batch_var"], ["operand", "output"]
)
call = _OP.call


def _trained(x: Array, scale: Array, offset: Array, epsilon: float) -> list[Array]:
    mean, variance = x.mean(1, keepdims=True), x.var(1, keepdims=True)
    return [*normalized(x, scale, offset, mean, variance, epsilon), mean, variance]


TABLE: Table = {
    "c1": FEATURE_INDEX,
    "c2": _OP.one_baseline(also_for_result="c7"),
    "c3": one_per_feature("scale"),
    "c4": one_per_feature("offset"),
    "c5": one_per_feature("batch_mean"),
    "c6": one_per_feature("batch_var"),
    "c7": [*like_the_operand("output"), *values(_OP, _trained)],
    **{f"i{number}": _OP.real_elements(name) for number, name in enumerate(_OP.operands, 1)},
    "i4": EPSILON_FORM,
    "i5": FEATURE_INDEX_FORM,
}
