"""Layers of real size, each as a program, by hand in NumPy, and in JAX on plain integers."""

from collections.abc import Callable
from typing import NamedTuple

import jobs
import numpy as np
from jobs import Q8, Q32, STRIDES, WINDOW, ZERO_POINT


class Workload(NamedTuple):
    name: str
    size: int  # of the leading axis
    job: Callable[[int], jobs.Job]
    in_numpy: Callable  # (*arguments) -> results
    in_jax: Callable  # (jax, *arguments) -> results
    tolerance: float = 0  # where the others sum floats in another order


def centered(x):
    return x.astype("int32") - ZERO_POINT


def window_elements(x):
    _, height, width, _ = jobs.pooled(x.shape)
    return [x[:, i : i + 2 * height - 1 : 2, j : j + 2 * width - 1 : 2] for i in range(3) for j in range(3)]


def accumulated(ufunc, arrays, start, dtype):
    total = np.full(arrays[0].shape, start, dtype)
    for array in arrays:
        ufunc(total, array, out=total)
    return [total]


def routed_to_maxima(x, gradient):
    chosen, result = np.argmax(window_elements(x), 0), np.zeros_like(x)
    for number, elements in reversed(list(enumerate(window_elements(result)))):
        elements += gradient * (chosen == number)
    return [result]


def max_pool(jax, x, lowest):
    return jax.lax.reduce_window(x, lowest, jax.lax.max, WINDOW, STRIDES, "VALID")


def added_at(table, rows, updates):
    result = centered(table)
    places = rows.astype(np.intp) * table.shape[1] + np.arange(table.shape[1])
    np.add.at(result.ravel(), places.ravel(), centered(updates).ravel())
    return [result]


def normalized(library, *stored):
    step = np.float32(0.05)
    x, scale, offset = ((values.astype("float32") - ZERO_POINT) * step for values in stored)
    mean = x.mean((0, 1, 2))
    deviations = x - mean
    variance = (deviations * deviations).mean((0, 1, 2))
    output = scale * (deviations / library.sqrt(variance + np.float32(1e-3))) + offset
    return [
        library.rint(library.clip(y / step + ZERO_POINT, -128, 127)).astype("int8") for y in (output, mean, variance)
    ]


WORKLOADS = [
    Workload(
        "row sums, i8 in i32",
        4096,
        lambda n: jobs.reduce((n, 4096), [1], Q8, Q32, init=ZERO_POINT),
        lambda x: [x.sum(1, np.int32) - ZERO_POINT * x.shape[1]],
        lambda jax, x: [centered(x).sum(1)],
    ),
    Workload(
        "total sum, i8 in i32",
        4096,
        lambda n: jobs.reduce((n, 4096), [0, 1], Q8, Q32, init=ZERO_POINT),
        lambda x: [x.sum(None, np.int32) - ZERO_POINT * x.size],
        lambda jax, x: [centered(x).sum()],
    ),
    Workload(
        "row sums, f32",
        4096,
        lambda n: jobs.reduce((n, 4096), [1], "f32", "f32"),
        lambda x: [x.cumsum(1)[:, -1]],  # `sum` is pairwise, and gives other bits
        lambda jax, x: [x.sum(1)],
        2e-3,
    ),
    Workload(
        "argmax, f32", 256, lambda n: jobs.argmax((n, 32000)), lambda x: [x.argmax(1)], lambda jax, x: [x.argmax(1)]
    ),
    Workload(
        "max pool, i8",
        16,
        lambda n: jobs.pool((n, 113, 113, 64), Q8, Q8, "maximum", -128),
        lambda x: accumulated(np.maximum, window_elements(x), -128, np.int8),
        lambda jax, x: [max_pool(jax, x, np.int8(-128))],
    ),
    Workload(
        "sum pool, i8 in i32",
        16,
        lambda n: jobs.pool((n, 113, 113, 64), Q8, Q32, "add", ZERO_POINT),
        lambda x: accumulated(np.add, window_elements(x), -9 * ZERO_POINT, np.int32),
        lambda jax, x: [jax.lax.reduce_window(centered(x), 0, jax.lax.add, WINDOW, STRIDES, "VALID")],
    ),
    Workload(
        "max pool gradient, f32",
        16,
        lambda n: jobs.max_pool_gradient((n, 57, 57, 64)),
        routed_to_maxima,
        lambda jax, x, gradient: jax.vjp(lambda x: max_pool(jax, x, -np.inf), x)[1](gradient),
        1e-5,
    ),
    Workload(
        "scatter of rows, i8 in i32",
        65536,
        lambda n: jobs.scatter_rows((n // 8, 64), n, Q8, Q32),
        added_at,
        lambda jax, table, rows, updates: [centered(table).at[rows[:, 0]].add(centered(updates))],
    ),
    Workload(
        "all_reduce of 8, i8 in i32",
        2048,
        lambda n: jobs.all_reduce((n, 1024), 8, Q8, Q32),
        lambda *parts: accumulated(np.add, parts, -len(parts) * ZERO_POINT, np.int32),
        lambda jax, *parts: [sum(map(centered, parts))],
    ),
    Workload(
        "batch norm, i8",
        64,
        lambda n: jobs.batch_norm((n, 28, 28, 64)),
        lambda *stored: normalized(np, *stored),
        lambda jax, *stored: normalized(jax.numpy, *stored),
        1,
    ),
]
