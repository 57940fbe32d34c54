"""What reduce_window and select_and_scatter have in common."""

from collections.abc import Sequence

from ...dialect.types import Array
from ...spec.windows import WindowAxis
from .tiling import strided


def sliding(x: Array, window: Sequence[WindowAxis], shape: Sequence[int]) -> Array:
    """A view with the axes of one window, but for those of size 1, and then the axes that count the windows."""
    pairs = list(zip(window, x.strides, strict=True))
    within = [(axis.size, axis.window_dilation * stride) for axis, stride in pairs if axis.size > 1]
    strides = [stride for _, stride in within] + [axis.stride * stride for axis, stride in pairs]
    return strided(x, [*[size for size, _ in within], *shape], strides)
