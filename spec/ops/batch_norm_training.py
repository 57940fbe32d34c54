"""stablehlo.batch_norm_training."""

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
from .batch_norm_inference import batch_norm_inference


class BatchNormTraining(BatchNorm, name="batch_norm_training"):
    """Computes the mean and variance of each feature of `operand`, and normalizes it with them.

    The variance is the mean of the squared distances from the mean. Each sum is a `reduce` in the element type, so
    a backend picks its order. Quantized operands are dequantized first, and each of the three results is quantized
    with its own type.
    """

    offset = Tensor("i3", REAL, rank=1)
    epsilon = Float32("i4")
    feature_index = Integer("i5")
    output = Tensor(None, REAL)
    batch_mean = Tensor(None, REAL, rank=1)
    batch_var = Tensor(None, REAL, rank=1)

    def decomposition(self, ops: Decomposing[V], *operands: V) -> Sequence[V]:
        operand, scale, offset = operands
        mean = ops.compute_mean(operand)
        variance = compute_variance(ops, operand, mean)
        return batch_norm_inference(ops, operand, scale, offset, mean, variance, self.epsilon), mean, variance


def compute_variance(ops: Decomposing[V], operand: V, mean: V) -> V:
    centered_operand = ops.subtract(operand, ops.broadcast(mean))
    return ops.compute_mean(ops.multiply(centered_operand, centered_operand))


@BatchNormTraining.constraint("c1", "0 <= feature_index < rank(operand)")
def features_lie_along_an_axis(op: BatchNormTraining) -> Findings:
    """The features lie along an axis of the operand."""
    yield from feature_index_is_an_axis(op)


@BatchNormTraining.constraint(
    "c2", "operand, scale, offset, batch_mean, batch_var and output have the same baseline_element_type"
)
def elements_have_one_baseline(op: BatchNormTraining) -> Findings:
    """Everything is computed in one float type. Quantized tensors may differ only in scale and zero point."""
    yield from have_one_baseline(op, "operand scale offset batch_mean batch_var output")


@BatchNormTraining.constraint("c3", "size(scale) = dim(operand, feature_index)", needs="i2")
def each_feature_has_a_scale(op: BatchNormTraining) -> Findings:
    """Each feature has its own scale."""
    yield from has_one_per_feature(op, "scale")


@BatchNormTraining.constraint("c4", "size(offset) = dim(operand, feature_index)", needs="i3")
def each_feature_has_an_offset(op: BatchNormTraining) -> Findings:
    """Each feature has its own offset."""
    yield from has_one_per_feature(op, "offset")


@BatchNormTraining.constraint("c5", "size(batch_mean) = dim(operand, feature_index)")
def each_feature_gives_a_mean(op: BatchNormTraining) -> Findings:
    """Each feature gives one mean."""
    yield from has_one_per_feature(op, "batch_mean")


@BatchNormTraining.constraint("c6", "size(batch_var) = dim(operand, feature_index)")
def each_feature_gives_a_variance(op: BatchNormTraining) -> Findings:
    """Each feature gives one variance."""
    yield from has_one_per_feature(op, "batch_var")


@BatchNormTraining.constraint("c7", "baseline_type(output) = baseline_type(operand)", needs="i1")
def output_is_like_the_operand(op: BatchNormTraining) -> Findings:
    """The output has the operand's shape and type, but may have a scale and zero point of its own."""
    yield from has_the_operands_baseline_type(op, "output")
