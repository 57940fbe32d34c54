"""What `explain` says about each lint."""

from ..explanation import Explanation
from .hazard import INIT, MASK, ORDER, OVERFLOW, PRECISION

_MASKED = """func.func @main(%logits: tensor<8xf32>, %mask: tensor<8xi1>) -> tensor<8xf32> {{
{masking}
  %weights = stablehlo.exponential %masked : tensor<8xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %sum = stablehlo.reduce(%weights init: %zero) applies stablehlo.add across dimensions = [0]
    : (tensor<8xf32>, tensor<f32>) -> tensor<f32>
  %sums = stablehlo.broadcast_in_dim %sum, dims = [] : (tensor<f32>) -> tensor<8xf32>
  %softmax = stablehlo.divide %weights, %sums : tensor<8xf32>
  return %softmax : tensor<8xf32>
}}"""
_BY_SELECTING = """  %never = stablehlo.constant dense<-1.0e9> : tensor<8xf32>
  %masked = stablehlo.select %mask, %logits, %never : tensor<8xi1>, tensor<8xf32>"""
_BY_MULTIPLYING = """  %keep = stablehlo.convert %mask : (tensor<8xi1>) -> tensor<8xf32>
  %masked = stablehlo.multiply %logits, %keep : tensor<8xf32>"""
_ACROSS_THREE = """func.func @main(%x: tensor<8xf32>) -> tensor<8xf32> {
  %result = "stablehlo.all_reduce"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %c = stablehlo.add %a, %b : tensor<f32>
    stablehlo.return %c : tensor<f32>
  }) {replica_groups = dense<[[0, 1, 2]]> : tensor<1x3xi64>} : (tensor<8xf32>) -> tensor<8xf32>
  return %result : tensor<8xf32>
}"""
_QUANTIZED = "!in = !quant.uniform<i8:f32, 0.5:-20>\n!sum = !quant.uniform<i32:f32, 0.5>\n"


def _reduce(count: int, element: str, accumulator: str, init: str = "0", op: str = "add") -> str:
    stored = f"() {{value = dense<{init}> : tensor<i8>}} : () ->" if element.startswith("!") else f" dense<{init}> :"
    return f"""func.func @main(%x: tensor<{count}x{element}>) -> tensor<{accumulator}> {{
  %init = stablehlo.constant{stored} tensor<{element}>
  %result = "stablehlo.reduce"(%x, %init) ({{
  ^bb0(%a: tensor<{accumulator}>, %b: tensor<{accumulator}>):
    %c = stablehlo.{op} %a, %b : tensor<{accumulator}>
    stablehlo.return %c : tensor<{accumulator}>
  }}) {{dimensions = array<i64: 0>}} : (tensor<{count}x{element}>, tensor<{element}>) -> tensor<{accumulator}>
  return %result : tensor<{accumulator}>
}}"""


def _warning(label: str, rule: str, reason: str, valid: str, invalid: str) -> Explanation:
    silencing = f"Where it is meant, write `// qreduce: ignore[{label}]` above the op."
    return Explanation(
        label=label, rule=f"{rule} This is a warning.", reason=f"{reason} {silencing}", valid=valid, invalid=invalid
    )


_LINTS = [
    _warning(
        OVERFLOW,
        "The worst case of a sum or a product stays within the accumulator's range.",
        "Beyond it an integer wraps, a quantized value saturates and a float becomes infinite, all without a sign. "
        "The worst case comes from the operands' ranges, which follow types, constants, converts, clamps and "
        "requantization. Only an accumulator that is quantized, promoted, fed by a widening convert or under 32 bits "
        "is checked. An integer or quantized dot or convolution is such a sum.",
        valid=_reduce(256, "i8", "i16"),
        invalid=_reduce(257, "i8", "i16"),
    ),
    _warning(
        PRECISION,
        "A quantized sum stays among the integers that its expressed type holds exactly, "
        "and a sum in a float of 16 bits or fewer is too short to stall.",
        "Each step of a quantized sum computes in the expressed type, so i32 storage is exact only up to 2^24 in f32, "
        "and less far at a scale that is no power of two. "
        "In bf16, 256 + 1 is 256, so a sum of ones stops there in one order and goes on in another.",
        valid=_reduce(4096, "bf16", "f32", "0.0"),
        invalid=_reduce(4096, "bf16", "bf16", "0.0"),
    ),
    _warning(
        INIT,
        "Combining a value with init leaves it as it is.",
        "A backend may use init any number of times, or not at all, so any other init gives different results on "
        "different backends. In a quantized type, zero is stored as the zero point, not as 0.",
        valid=_QUANTIZED + _reduce(8, "!in", "!sum", "-20"),
        invalid=_QUANTIZED + _reduce(8, "!in", "!sum", "0"),
    ),
    _warning(
        ORDER,
        "A region is associative, apart from float rounding. "
        "Where a scatter's constant indices collide, the order of the updates changes nothing.",
        "A backend picks the tree of a reduction and the order of a scatter's updates. "
        "The warning gives values, from the operands' ranges, on which two choices differ.",
        valid=_ACROSS_THREE,
        invalid=_ACROSS_THREE.replace("stablehlo.add", "stablehlo.subtract"),
    ),
    _warning(
        MASK,
        "A boolean mask is not multiplied into the logits of a softmax.",
        "A masked logit becomes 0, and exp(0) is 1, so the position still gets weight: more than any whose logit is "
        "negative. A test with a mask of all ones does not show it.",
        valid=_MASKED.format(masking=_BY_SELECTING),
        invalid=_MASKED.format(masking=_BY_MULTIPLYING),
    ),
]

EXPLANATIONS: dict[str, Explanation] = {entry.label: entry for entry in _LINTS}
