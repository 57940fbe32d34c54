"""Does the order matter, is this result legal, is this rewrite right?"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ..analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ..dialect.deadline import timed
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..queries import orders as ordering
from ..queries.comparing import ATOL, RTOL, Tolerance
from ..queries.diff import exact as proving
from ..queries.diff import search as diffing
from ..queries.diff.pair import Difference, Pair
from ..queries.judge import verdicts as judging
from ..spec.fixed_point import STANDARD
from .module import Module, Text
from .running import only_executable


@timed
def orders(
    module: Module | Text,
    *arguments: object,
    rtol: float = RTOL,
    atol: float = ATOL,
    function: str | None = None,
    arithmetic: str = STANDARD,
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> ordering.OrderReport:
    """Run a spread of schedules, and name the first op whose result differs by more than the tolerance."""
    executable = only_executable(module, function, replicas, partitions, limits, arithmetic)
    return ordering.orders(executable, arguments, Tolerance(rtol, atol), limits)


@timed
def judge(
    module: Module | Text,
    *arguments: object,
    claim: Sequence[object],
    function: str | None = None,
    arithmetic: str | None = None,
    ulp: float = DEFAULT_ASSUMPTIONS.ulp,
    operand_bits: int = DEFAULT_ASSUMPTIONS.operand_bits,
    accumulator_bits: int = DEFAULT_ASSUMPTIONS.accumulator_bits,
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> judging.Judgement:
    """Say whether the standard allows `claim`, a list with an array for each result: legal, illegal or undecided.

    Unless an arithmetic is named, any is allowed. `ulp`, `operand_bits` and `accumulator_bits` loosen what is assumed
    of functions and of float dots.
    """
    if not isinstance(claim, list | tuple):
        raise InputError(f"claim must be a list with an array for each result, not {type(claim).__name__}")
    executable = only_executable(module, function, replicas, partitions, limits)
    assumptions = Assumptions(ulp, operand_bits, accumulator_bits)
    return judging.judge(executable, arguments, claim, limits, assumptions, arithmetic)


@timed
def diff(
    first: Module | Text,
    second: Module | Text,
    *arguments: object,
    exact: bool = False,
    timeout: float = proving.TIMEOUT,
    progress: Callable[[str], None] | None = None,
    cases: int = diffing.CASES,
    seed: int = 0,
    rtol: float = RTOL,
    atol: float = ATOL,
    function: str | None = None,
    arithmetic: str = STANDARD,
    replicas: int | None = None,
    partitions: int | None = None,
    limits: Limits = DEFAULT_LIMITS,
) -> Difference:
    """Search for an input on which two programs differ by more than a change of order or rounding explains.

    It tries `arguments` first, if there are any, and then `cases` generated inputs of the same shapes.
    With `exact`, bits count, and it tries for `timeout` seconds to prove the rewrite; `progress` hears what it does.
    """
    for name, number in (("cases", cases), ("seed", seed)):
        if not isinstance(number, int | np.integer) or number < 0:
            raise InputError(f"{name} must be a whole number that is not negative, not {number!r}")
    if not isinstance(timeout, int | float | np.integer | np.floating) or not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}")
    tolerance = Tolerance(rtol, atol)
    if exact and tolerance != Tolerance():
        raise InputError("an exact comparison takes no rtol or atol, as every bit counts")
    one, other = (
        only_executable(module, function, replicas, partitions, limits, arithmetic) for module in (first, second)
    )
    if exact:
        return proving.prove(Pair(one, other, limits), arguments, cases, seed, timeout, progress)
    return diffing.diff(Pair(one, other, limits), arguments, cases, seed, tolerance)
