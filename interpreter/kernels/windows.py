"""What reduce_window and select_and_scatter have in common."""

from collections.abc import Sequence

from ...dialect.limits import Limits
from ...dialect.types import Array
from ...spec.windows import WindowAxis
from .tiling import strided

_LANES_A_STEP = 1 << 14  # one element of this many windows takes about as long as a turn of a loop


def sliding(x: Array, window: Sequence[WindowAxis], shape: Sequence[int]) -> Array:
    """A view with the axes of one window, but for those of size 1, and then the axes that count the windows."""
    pairs = list(zip(window, x.strides, strict=True))
    within = [(axis.size, axis.window_dilation * stride) for axis, stride in pairs if axis.size > 1]
    strides = [stride for _, stride in within] + [axis.stride * stride for axis, stride in pairs]
    return strided(x, [*[size for size, _ in within], *shape], strides)


def require_bounded(size: int, windows: int, elements: int, limits: Limits) -> None:
    """Padding and overlap can make the work far larger than the tensors. What goes beyond them counts as a loop."""
    steps = size * -(-windows // _LANES_A_STEP) - elements
    limits.require("loop_steps", steps, f"folding windows of {size:,} elements takes {steps:,} steps")
