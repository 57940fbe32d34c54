"""The cases that have no closed form, beside the official interpreter."""

from collections.abc import Callable
from typing import NamedTuple

import jobs
from jobs import Q8, Q16, Q32, ZERO_POINT, least_times, require_close
from peers import time_officially

from qreduce.conformance.cases.tensors import quantized

MILLION = 1_000_000
_CHECKED, _OFFICIAL = 2048, 1 << 16  # elements for the definition engine, and for the official interpreter


def horner(element, factor):
    """`a * factor + b`: no ufunc, not associative, and with this factor it never forgets an element."""
    type = f"tensor<{element}>"
    return f"""%factor = stablehlo.constant dense<{factor}> : {type}
%product = stablehlo.multiply %a, %factor : {type}
%sum = stablehlo.add %product, %b : {type}
stablehlo.return %sum : {type}"""


def plain_sum(n):
    return jobs.reduce([n], [0], "i32", "i32")


class Cliff(NamedTuple):
    name: str
    job: Callable[[int], jobs.Job]
    is_official: bool = False  # the official interpreter runs this very program, and not a plain sum
    schedule: str = "sequential"
    checked: int = _CHECKED


CLIFFS = [
    Cliff("sum that saturates i8, one axis", lambda n: jobs.reduce([n], [0], Q8, Q8, init=ZERO_POINT)),
    Cliff("sum that saturates i16, one axis", lambda n: jobs.reduce([n], [0], quantized("i8", "0.05"), Q16)),
    Cliff(
        "sum that rounds and saturates i32, one axis",
        lambda n: jobs.reduce([n], [0], quantized("i8", "30.0:2"), quantized("i32", "0.001"), init=2),
    ),
    Cliff("a * 31 + b in i32, one axis", lambda n: jobs.reduce([n], [0], "i32", "i32", horner("i32", 31)), True),
    Cliff(
        "a * 0.99999 + b in f32, one axis", lambda n: jobs.reduce([n], [0], "f32", "f32", horner("f32", 0.99999)), True
    ),
    Cliff(
        "a * 31 + b in i32, 1,000 lanes",
        lambda n: jobs.reduce([1000, n // 1000], [1], "i32", "i32", horner("i32", 31)),
        True,
    ),
    Cliff("scatter to one index, f32", lambda n: jobs.scatter_rows([8], n, "f32", "f32", targets=1), True),
    Cliff("scatter to one index, saturating i8", lambda n: jobs.scatter_rows([8], n, Q8, Q8, targets=1)),
    Cliff("cumsum as JAX prints it, f32", lambda n: jobs.cumsum(n, "f32", "f32"), checked=128),
    Cliff("cumsum as JAX prints it, i8 in i32", lambda n: jobs.cumsum(n, Q8, Q32, ZERO_POINT), checked=64),
    Cliff("all_reduce over 256 processes, i8 in i32", lambda n: jobs.all_reduce([n // 256], 256, Q8, Q32)),
    *[
        Cliff(f"f32 sum, one axis, `{schedule}`", lambda n: jobs.reduce([n], [0], "f32", "f32"), schedule=schedule)
        for schedule in ("tree", "blocked:128", "random:0")
    ],
]


def _official_seconds(name, make):
    job = make(_OFFICIAL)
    return time_officially(name, job, job.runner()()) * MILLION / _OFFICIAL


def table():
    rows, summing = [], _official_seconds("a plain sum", plain_sum)
    for cliff in CLIFFS:
        small = cliff.job(cliff.checked)
        results = [small.runner(schedule=cliff.schedule, engine=engine)() for engine in ("fast", "definition")]
        require_close(cliff.name, *results)
        (ours,) = least_times(cliff.job(MILLION).runner(schedule=cliff.schedule), turns=3)
        official = _official_seconds(cliff.name, cliff.job) if cliff.is_official else summing
        ran = "the same" if cliff.is_official else "a plain sum"
        rows.append([cliff.name, f"{ours * 1000:,.1f}", f"{official * 1000:,.0f}", ran, f"{official / ours:,.1f}"])
    return ["A million elements (ms)", "qreduce", "official interpreter", "which runs", "times faster"], rows
