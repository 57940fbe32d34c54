"""A correct backend must never fail, so an exact case is run under every tree that the standard allows."""

from dataclasses import dataclass, replace
from itertools import permutations, product

import numpy as np
import pytest

from qreduce.api.running import only_executable
from qreduce.conformance.comparing import mismatch
from qreduce.conformance.suite import all_cases, cases_for
from qreduce.dialect.limits import DEFAULT_LIMITS
from qreduce.interpreter.options import Options
from qreduce.spec.schedules import Random, Schedule


class OrderMatters(Exception):
    pass


@dataclass(frozen=True)
class EveryTree(Schedule):
    """Finds all that each run of leaves can give, with init anywhere. Scatter's updates apply in thirds."""

    thirds: tuple[int, ...] = (0, 1, 2)

    def fold(self, count, leaf, init, combine):
        def joined(lefts, rights):
            return distinct(combine(left, right) for left, right in product(lefts.values(), rights.values()))

        def with_inits(found):
            while len(more := found | joined(found, inits) | joined(inits, found)) > len(found):
                if len(found := more) > 20:
                    raise OrderMatters
            return found

        inits = distinct([] if init is None else [init])
        inits, runs = with_inits(inits), {}
        for length in range(1, count + 1):
            for start in range(count - length + 1):
                found, stop = distinct([leaf(start)] if length == 1 else []), start + length
                for middle in range(start + 1, stop):
                    found |= joined(runs[start, middle], runs[middle, stop])
                runs[start, stop] = with_inits(found)
        result, *others = runs.get((0, count), inits).values()
        if others:
            raise OrderMatters
        return result

    def permutation(self, count):
        parts = np.array_split(np.arange(count), 3)
        return np.concatenate([parts[third] for third in self.thirds])


def distinct(values):
    """Adding 0 makes one value of the two zeros, and the text one of all NaNs."""
    return {repr([part.item() + 0 for part in map(np.asarray, parts(value))]): value for value in values}


def parts(value):
    return value if isinstance(value, list | tuple) else [value]


def run(case, schedule):
    executable = only_executable(case.text, None, None, None, DEFAULT_LIMITS)
    return executable.run(case.arguments, Options(schedule=schedule, engine="definition"))


def is_exact_and_short(case):
    return case.kind == "value" and "rounded" not in case.name and "1000" not in case.name


@pytest.mark.parametrize("case", [*filter(is_exact_and_short, all_cases())], ids=lambda case: case.id)
def test_no_order_changes_the_result(case):
    for thirds in permutations(range(3)) if case.label.startswith("scatter") else [(0, 1, 2)]:
        assert mismatch(case, run(case, EveryTree(thirds))) == ""


@pytest.mark.parametrize("case", [c for c in all_cases() if "rounded" in c.name and c.expected], ids=lambda c: c.id)
def test_a_tolerance_has_room_to_spare(case):
    halved = replace(case, tolerances=tuple(tolerance / 2 for tolerance in case.tolerances))
    executable = only_executable(case.text, None, None, None, DEFAULT_LIMITS)
    for seed in range(30):
        options = Options(schedule=Random(seed))
        assert mismatch(halved, executable.run(case.arguments, options)) == ""


def test_a_sum_that_saturates_on_the_way_is_seen_to_depend_on_the_order():
    (case,) = cases_for(["reduce_c6-add_quantized"])
    with pytest.raises(OrderMatters):
        run(replace(case, arguments=(np.array([[100, 100, -100, -3]] * 2, np.int8),)), EveryTree())


def test_an_init_that_is_not_neutral_is_seen_to_depend_on_the_order():
    (case,) = cases_for(["reduce_c6-add_i32"])
    with pytest.raises(OrderMatters):
        run(replace(case, text=case.text.replace("dense<0>", "dense<1>")), EveryTree())
