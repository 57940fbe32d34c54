"""stablehlo.uniform_dequantize."""

from ..constraints import Findings
from ..pointwise import Pointwise
from ..predicates import has_element, has_shape
from ..primitives import Primitives, V
from ..quantization import to_expressed
from ..signature import FLOAT, PER_AXIS, PER_TENSOR, Tensor
from ..traits import CAST


class UniformDequantize(Pointwise, name="uniform_dequantize"):
    """Turns stored integers into the floats that they stand for.

    It subtracts the zero point exactly, converts to the expressed type, and multiplies by the scale in that type.
    """

    traits = CAST
    is_core = True

    operand = Tensor("i1", PER_TENSOR | PER_AXIS)
    result = Tensor(None, FLOAT)

    def decomposition(self, ops: Primitives[V], *operands: V) -> V:
        return to_expressed(operands[0], self.operand.element, ops)


@UniformDequantize.constraint("c1", "shape(operand) = shape(result)")
def result_has_the_operands_shape(op: UniformDequantize) -> Findings:
    """Each element is dequantized where it is."""
    yield from has_shape("result", op.result, op.operand.shape)


@UniformDequantize.constraint("c2", "element_type(result) = expressed_type(operand)", needs="i1")
def result_has_the_expressed_type(op: UniformDequantize) -> Findings:
    """The operand's type already says which float type its values stand for."""
    yield from has_element("result", op.result, op.operand.element.expressed, "the operand's expressed type")
