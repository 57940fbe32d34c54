"""The three batch_norm ops."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.batch_norm import BatchNorm, Features
from ...spec.conversion import constant
from ...spec.execution import Execution
from .registry import kernel


class _AllFeaturesAtOnce(Features):
    def compute_sum(self, operand: Array) -> Array:
        features = self.shape[self.feature_index]
        rows = np.moveaxis(operand, self.feature_index, -1).reshape(self.count, features)
        return self.schedule.fold(self.count, rows.__getitem__, np.full(features, constant(0, self.type)), self.add)


@kernel(BatchNorm)
def batch_norm(op: BatchNorm, operands: Sequence[Array], frame: Execution) -> list[Array]:
    return op.evaluate(operands, frame, _AllFeaturesAtOnce)
