"""The kernel of each op that has one."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ...spec.batch_norm import BatchNorm
from ...spec.companions.contraction import Contraction
from ...spec.companions.slicing import DynamicSlice, DynamicUpdateSlice, Slice
from ...spec.companions.sources import Constant, Iota
from ...spec.op import Op
from ...spec.ops.all_reduce import AllReduce
from ...spec.ops.reduce import Reduce
from ...spec.ops.reduce_scatter import ReduceScatter
from ...spec.ops.reduce_window import ReduceWindow
from ...spec.ops.scatter import Scatter
from ...spec.ops.select_and_scatter import SelectAndScatter
from ...spec.pointwise import Pointwise
from .all_reduce import all_reduce
from .batch_norm import batch_norm
from .pointwise import pointwise
from .products import contraction
from .reduce import reduce
from .reduce_scatter import reduce_scatter
from .reduce_window import reduce_window
from .scatter import scatter
from .select_and_scatter import select_and_scatter
from .slicing import dynamic_update_slice, slice_of
from .sources import constant, iota

Kernel: TypeAlias = Callable[[Any, Any, Any], list[Any]]  # (op, operands, frame), as the op's `evaluate`

# A kernel stands in for the `evaluate` of a class and of its subclasses.
_KERNELS: dict[type[Op], Kernel] = {
    AllReduce: all_reduce,
    BatchNorm: batch_norm,
    Constant: constant,
    Contraction: contraction,
    DynamicSlice: slice_of,
    DynamicUpdateSlice: dynamic_update_slice,
    Iota: iota,
    Pointwise: pointwise,
    Reduce: reduce,
    ReduceScatter: reduce_scatter,
    ReduceWindow: reduce_window,
    Scatter: scatter,
    Slice: slice_of,
    SelectAndScatter: select_and_scatter,
}


def kernel_of(op: Op) -> Kernel:
    return next((_KERNELS[base] for base in type(op).__mro__ if base in _KERNELS), type(op).evaluate)
