"""stablehlo.batch_norm_grad."""

import numpy as np

from ...dialect.types import Array
from .batch_norm import EPSILON_FORM, FEATURE_INDEX, FEATURE_INDEX_FORM, Signature
from .batch_norm_values import values
from .tables import Table, invalid, valid

_OP = Signature(
    "batch_norm_grad",
    ["operand", "scale", "mean", "variance", "grad_output"],
    ["grad_operand", "grad_scale", "grad_offset"],
    ["operand", "grad_output", "grad_operand"],
)
call = _OP.call


def _gradients(x: Array, scale: Array, mean: Array, variance: Array, grad: Array, epsilon: float) -> list[Array]:
    deviation = np.sqrt(variance + epsilon)
    z = (x - mean) / deviation
    grad_x = scale / deviation * (grad - grad.mean(1, keepdims=True) - z * (grad * z).mean(1, keepdims=True))
    return [grad_x, (grad * z).sum(1), grad.sum(1)]


TABLE: Table = {
    "c1": FEATURE_INDEX,
    "c2": [*_OP.one_baseline(), *values(_OP, _gradients)],
    "c3": [
        valid("same_shape"),
        invalid("grad_output_differs", grad_output="5x3xT"),
        valid("dynamic_size", grad_output="?x3xT"),
        invalid("grad_operand_differs", grad_operand="5x3xT"),
        invalid("ranks_differ", grad_output="4x3x1xT"),
        invalid("sizes_differ_behind_a_dynamic_one", "No size is both 4 and 5.", operand="?x3xT", grad_output="5x3xT"),
    ],
    "c4": [
        valid("same_shape"),
        *(invalid(f"{name}_differs", **{name: "4xT"}) for name in ("mean", "variance", *_OP.outputs[1:])),
        valid("dynamic_size", mean="?xT"),
    ],
    "c5": [
        valid("one_for_each_feature"),
        invalid("size_of_another_axis", features="4x"),
        valid("dynamic_features", shape="4x?x"),
        invalid("size_1_does_not_broadcast", features="1x"),
    ],
    **{f"i{number}": _OP.real_elements(name) for number, name in enumerate(_OP.operands, 1)},
    "i6": EPSILON_FORM,
    "i7": FEATURE_INDEX_FORM,
}
