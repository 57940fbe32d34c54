"""stablehlo.uniform_quantize."""

from ..constraints import Finding, Findings
from ..pointwise import Pointwise
from ..predicates import has_shape
from ..primitives import Primitives, V
from ..quantization import to_destination_type
from ..signature import FLOAT, PER_AXIS, PER_TENSOR, Tensor
from ..traits import CAST


class UniformQuantize(Pointwise, name="uniform_quantize"):
    """Turns floats into the stored integers of the result's type, or requantizes a quantized operand.

    It divides by the scale, adds the zero point, clamps, and rounds ties to even, each step in the expressed type.
    NaN becomes stored 0, clamped to the stored range. A quantized operand is dequantized first, unless it already
    has the result's type.
    """

    traits = CAST
    is_core = True

    operand = Tensor("i1", FLOAT | PER_TENSOR | PER_AXIS)
    result = Tensor(None, PER_TENSOR | PER_AXIS)

    def decomposition(self, ops: Primitives[V], *operands: V) -> V:
        return to_destination_type(operands[0], self.operand.element, self.result.element, ops)


@UniformQuantize.constraint("c1", "shape(operand) = shape(result)")
def result_has_the_operands_shape(op: UniformQuantize) -> Findings:
    """Each element is quantized where it is."""
    yield from has_shape("result", op.result, op.operand.shape)


@UniformQuantize.constraint(
    "c2", "expressed_type(result) = is_float(operand) ? element_type(operand) : expressed_type(operand)", needs="i1"
)
def expressed_type_is_kept(op: UniformQuantize) -> Findings:
    """Quantizing changes how numbers are stored, not the float type that they stand for."""
    result, expressed = op.result.element, op.operand.element.expressed
    if result.kind != "quantized":
        yield f"the result must be quantized and expressed in {expressed}, but has elements of {result}"
    elif result.expressed is not expressed:
        message = f"the result is expressed in {result.expressed}, but the operand in {expressed}"
        yield Finding(message, f"express the result in {expressed}, or convert the operand first")
