"""stablehlo.batch_norm_inference."""

from collections.abc import Sequence

from ..attribute_fields import Float32, Integer
from ..batch_norm import (
    REAL,
    BatchNorm,
    Decomposing,
    feature_index_is_an_axis,
    has_one_per_feature,
    has_the_operands_baseline_type,
    have_one_baseline,
)
from ..constraints import Findings
from ..primitives import V
from ..signature import Tensor


class BatchNormInference(BatchNorm, name="batch_norm_inference"):
    """Normalizes each feature of `operand` with a given `mean` and `variance`, then scales and shifts it.

    The result is `scale * ((operand - mean) / sqrt(variance + epsilon)) + offset`, with every step rounded to the
    element type. Quantized operands are dequantized first, and the result is quantized with its own type.
    """

    offset = Tensor("i3", REAL, rank=1)
    mean = Tensor("i4", REAL, rank=1)
    variance = Tensor("i5", REAL, rank=1)
    epsilon = Float32("i6")
    feature_index = Integer("i7")
    result = Tensor(None, REAL)

    def decomposition(self, ops: Decomposing[V], *operands: V) -> Sequence[V]:
        operand, scale, offset, mean, variance = operands
        return [batch_norm_inference(ops, operand, scale, offset, mean, variance, self.epsilon)]


def batch_norm_inference(
    ops: Decomposing[V], operand: V, scale: V, offset: V, mean: V, variance: V, epsilon: float
) -> V:
    centered_operand = ops.subtract(operand, ops.broadcast(mean))
    stddev = ops.sqrt(ops.add(ops.broadcast(variance), ops.constant(epsilon)))
    normalized_operand = ops.divide(centered_operand, stddev)
    result: V = ops.add(ops.multiply(ops.broadcast(scale), normalized_operand), ops.broadcast(offset))
    return result


@BatchNormInference.constraint("c1", "0 <= feature_index < rank(operand)")
def features_lie_along_an_axis(op: BatchNormInference) -> Findings:
    """The features lie along an axis of the operand."""
    yield from feature_index_is_an_axis(op)


@BatchNormInference.constraint(
    "c2", "operand, scale, offset, mean, variance and result have the same baseline_element_type"
)
def elements_have_one_baseline(op: BatchNormInference) -> Findings:
    """Everything is computed in one float type. Quantized tensors may differ only in scale and zero point."""
    yield from have_one_baseline(op, "operand scale offset mean variance result")


@BatchNormInference.constraint("c3", "size(scale) = dim(operand, feature_index)", needs="i2")
def each_feature_has_a_scale(op: BatchNormInference) -> Findings:
    """Each feature has its own scale."""
    yield from has_one_per_feature(op, "scale")


@BatchNormInference.constraint("c4", "size(offset) = dim(operand, feature_index)", needs="i3")
def each_feature_has_an_offset(op: BatchNormInference) -> Findings:
    """Each feature has its own offset."""
    yield from has_one_per_feature(op, "offset")


@BatchNormInference.constraint("c5", "size(mean) = dim(operand, feature_index)", needs="i4")
def each_feature_has_a_mean(op: BatchNormInference) -> Findings:
    """Each feature has its own mean."""
    yield from has_one_per_feature(op, "mean")


@BatchNormInference.constraint("c6", "size(variance) = dim(operand, feature_index)", needs="i5")
def each_feature_has_a_variance(op: BatchNormInference) -> Findings:
    """Each feature has its own variance."""
    yield from has_one_per_feature(op, "variance")


@BatchNormInference.constraint("c7", "baseline_type(operand) = baseline_type(result)", needs="i1")
def result_is_like_the_operand(op: BatchNormInference) -> Findings:
    """The result has the operand's shape and type, but may have a scale and zero point of its own."""
    yield from has_the_operands_baseline_type(op, "result")
