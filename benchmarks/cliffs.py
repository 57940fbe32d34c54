"""The cases that have no closed form, with and without compiled loops."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jobs
from jobs import Q8, Q32, ZERO_POINT, least_times, require_close

MILLION = 1_000_000
ENGINES = "fast", "numpy"
_CHECKED = 2048  # elements for the definition engine


def horner(element, factor):
    """`a * factor + b`: no ufunc, not associative, and with this factor it never forgets an element."""
    type = f"tensor<{element}>"
    return f"""%factor = stablehlo.constant dense<{factor}> : {type}
%product = stablehlo.multiply %a, %factor : {type}
%sum = stablehlo.add %product, %b : {type}
stablehlo.return %sum : {type}"""


def moving_average(n):
    """A `scan` over rows of 64."""
    x = jobs.random((n // 64, 64), "f32")
    average = jax.jit(lambda x: jax.lax.scan(lambda mean, row: (0.9 * mean + 0.1 * row,) * 2, x[0], x)[1])
    return jobs.Job(average.lower(x).as_text(), [x])


class Cliff(NamedTuple):
    name: str
    job: Callable[[int], jobs.Job]
    schedule: str = "sequential"
    checked: int = _CHECKED


CLIFFS = [
    Cliff("sum that saturates i8", lambda n: jobs.reduce([n], [0], Q8, Q8, init=ZERO_POINT)),
    Cliff("`a*31+b` in i32", lambda n: jobs.reduce([n], [0], "i32", "i32", horner("i32", 31))),
    Cliff("scatter to one index", lambda n: jobs.scatter_rows([8], n, "f32", "f32", targets=1)),
    Cliff("f32 cumsum", lambda n: jobs.cumsum(n, "f32", "f32"), checked=128),
    Cliff("`scan` of 15,625 steps", moving_average),
    Cliff("all_reduce of 256", lambda n: jobs.all_reduce([n // 256], 256, Q8, Q32)),
    *[
        Cliff(f"f32 sum, `{schedule}`", lambda n: jobs.reduce([n], [0], "f32", "f32"), schedule=schedule)
        for schedule in ("tree", "random:0")
    ],
]


def table():
    rows = []
    for cliff in CLIFFS:
        small = cliff.job(cliff.checked)
        results = [small.runner(schedule=cliff.schedule, engine=engine)() for engine in (*ENGINES, "definition")]
        for own in results[:-1]:
            require_close(cliff.name, own, results[-1])
        runs = [cliff.job(MILLION).runner(schedule=cliff.schedule, engine=engine) for engine in ENGINES]
        rows.append([cliff.name, *[f"{least_times(run, seconds=1)[0] * 1000:,.1f}" for run in runs]])
    return ["A million elements (ms)", "qreduce", "no extra"], rows
