"""Times the workloads along other axes and in other layouts and types, beside NumPy, and checks the results."""

import itertools
import statistics
from functools import partial

import jobs
import numpy as np
from jobs import Q8, Q32, ZERO_POINT, quantized
from tabulate import tabulate
from workloads import accumulated

U8, U32 = quantized("u8", "0.02:128"), quantized("i32", "0.02")
SYMMETRIC = quantized("i8<-127:127>", "0.05")
# The input's type, the accumulator, the region's op, init, and the zero point that a sum takes away.
FOLDS = {
    "sum, i8 in i32": (Q8, Q32, "add", ZERO_POINT, ZERO_POINT),
    "sum, u8 in i32": (U8, U32, "add", 128, 128),
    "min, u8": (U8, U8, "minimum", 255, 0),
    "max, i8 from -127": (SYMMETRIC, SYMMETRIC, "maximum", -127, 0),
    "max, f32": ("f32", "f32", "maximum", -100, 0),
}
AXES = {
    "columns": ((4096, 4096), [0]),
    "short rows": ((1 << 18, 16), [1]),
    "global pool, NHWC": ((64, 28, 28, 256), [1, 2]),
    "channels, NCHW": ((64, 64, 56, 56), [0, 2, 3]),
}
WINDOWS = {
    "2x2 pool, NCHW": ((16, 32, 112, 112), (1, 1, 2, 2), (1, 1, 2, 2)),
    "3x3 pool, stride 1, RGB": ((32, 224, 224, 3), (1, 3, 3, 1), (1, 1, 1, 1)),
}


def reduced(op, zero, axes, x):
    if op == "add":
        total = x.sum(tuple(axes), np.int32)
        return [total - zero * (x.size // total.size)]
    return [getattr(np, op).reduce(x, tuple(axes))]


def pooled(op, zero, init, window, strides, x):
    windows = np.lib.stride_tricks.sliding_window_view(x, window)[tuple(slice(None, None, s) for s in strides)]
    elements = [windows[(..., *offsets)] for offsets in np.ndindex(window)]
    start, dtype = (-zero * len(elements), np.int32) if op == "add" else (init, x.dtype)
    return accumulated(getattr(np, op), elements, start, dtype)


def variations():
    """A name, a job and the same by hand."""
    for (fold, (*types, op, init, zero)), place in itertools.product(FOLDS.items(), [*AXES, *WINDOWS]):
        if place in AXES:
            job, by_hand = jobs.reduce(*AXES[place], *types, op, init), partial(reduced, op, zero, AXES[place][1])
        else:
            shape, *window = WINDOWS[place]
            job, by_hand = jobs.pool(shape, *types, op, init, *window), partial(pooled, op, zero, init, *window)
        yield f"{place}: {fold}", job, by_hand


def main():
    rows = []
    for name, job, by_hand in variations():
        ours, numpys = job.runner(), partial(by_hand, job.arguments[0])
        jobs.require_close(name, ours(), numpys())
        times = jobs.least_times(ours, numpys, seconds=0.3)
        rows.append([name, *[1000 * time for time in times], times[0] / times[1]])
    rows.append(["geometric mean", None, None, statistics.geometric_mean(row[-1] for row in rows)])
    print(tabulate(rows, ["Variation (ms)", "qreduce", "NumPy", "ratio"], "pipe", floatfmt=".2f"))


if __name__ == "__main__":
    main()
