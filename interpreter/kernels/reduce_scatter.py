"""stablehlo.reduce_scatter."""

from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array
from ...spec.ops.reduce_scatter import ReduceScatter
from ..context import Context
from .all_reduce import reduce_across


def reduce_scatter(op: ReduceScatter, operands: Sequence[Sequence[Array]], frame: Context) -> list[list[Array]]:
    reduced = reduce_across([operand for (operand,) in operands], op.operand.element, op, frame)
    return [[part] for part in np.split(reduced, len(operands), op.scatter_dimension)]
