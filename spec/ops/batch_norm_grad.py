"""stablehlo.batch_norm_grad."""

from collections.abc import Sequence

from ..attribute_fields import Float32, Integer
from ..batch_norm import REAL, BatchNorm, Decomposing, feature_index_is_an_axis, has_one_per_feature, have_one_baseline
from ..constraints import Findings
from ..predicates import have_same_shape
from ..primitives import V
from ..signature import Tensor


class BatchNormGrad(BatchNorm, name="batch_norm_grad"):
    """Carries `grad_output` back through batch_norm_training, to its operand, scale and offset.

    The standard fixes the steps, and each is rounded to the element type. Each sum is a `reduce` in that type, so a
    backend picks its order. Quantized operands are dequantized first, and each of the three results is quantized
    with its own type.

    With `stddev = sqrt(variance + epsilon)` and `z = (operand - mean) / stddev`, `grad_offset` is each feature's sum
    of `grad_output`, and `grad_scale` its sum of `grad_output * z`. But for rounding, `grad_operand` is
    `scale / stddev * (grad_output - (grad_offset + z * grad_scale) / n)`, for n elements in a feature.
    """

    mean = Tensor("i3", REAL, rank=1)
    variance = Tensor("i4", REAL, rank=1)
    grad_output = Tensor("i5", REAL)
    epsilon = Float32("i6")
    feature_index = Integer("i7")
    grad_operand = Tensor(None, REAL)
    grad_scale = Tensor(None, REAL, rank=1)
    grad_offset = Tensor(None, REAL, rank=1)

    def decomposition(self, ops: Decomposing[V], *operands: V) -> Sequence[V]:
        operand, scale, mean, variance, grad_output = operands
        shifted_variance = ops.add(ops.broadcast(variance), ops.constant(self.epsilon))
        centered_operand = ops.subtract(operand, ops.broadcast(mean))
        stddev = ops.sqrt(shifted_variance)

        grad_offset = ops.compute_sum(grad_output)
        grad_scale = ops.compute_sum(ops.multiply(grad_output, ops.divide(centered_operand, stddev)))

        # i1 to i6 are the standard's names.
        i1 = ops.multiply(grad_output, ops.elements_per_feature)
        i2 = ops.broadcast(grad_offset)
        i3 = ops.broadcast(ops.compute_sum(ops.multiply(grad_output, centered_operand)))
        i4 = ops.multiply(i3, centered_operand)
        i5 = ops.divide(i4, shifted_variance)
        i6 = ops.subtract(ops.subtract(i1, i2), i5)
        grad_operand = ops.multiply(ops.divide(ops.divide(ops.broadcast(scale), stddev), ops.elements_per_feature), i6)
        return grad_operand, grad_scale, grad_offset


@BatchNormGrad.constraint("c1", "0 <= feature_index < rank(operand)")
def features_lie_along_an_axis(op: BatchNormGrad) -> Findings:
    """The features lie along an axis of the operand."""
    yield from feature_index_is_an_axis(op)


@BatchNormGrad.constraint(
    "c2",
    "operand, scale, mean, variance, grad_output, grad_operand, grad_scale and grad_offset "
    "have the same baseline_element_type",
)
def elements_have_one_baseline(op: BatchNormGrad) -> Findings:
    """Everything is computed in one float type. Quantized tensors may differ only in scale and zero point."""
    yield from have_one_baseline(op, "operand scale mean variance grad_output grad_operand grad_scale grad_offset")


@BatchNormGrad.constraint("c3", "operand, grad_output and grad_operand have the same shape")
def gradients_have_the_operands_shape(op: BatchNormGrad) -> Findings:
    """Each element of the operand has one incoming and one outgoing gradient."""
    yield from have_same_shape(op.tensors("operand grad_output grad_operand"))


@BatchNormGrad.constraint(
    "c4", "scale, mean, variance, grad_scale and grad_offset have the same shape", needs="i2 i3 i4"
)
def per_feature_tensors_have_one_shape(op: BatchNormGrad) -> Findings:
    """These five all have one element for each feature."""
    yield from have_same_shape(op.tensors("scale mean variance grad_scale grad_offset"))


@BatchNormGrad.constraint("c5", "size(scale) = dim(operand, feature_index)", needs="i2")
def each_feature_has_a_scale(op: BatchNormGrad) -> Findings:
    """Each feature has its own scale."""
    yield from has_one_per_feature(op, "scale")
