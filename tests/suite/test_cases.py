"""Each case on qreduce itself. An id starts with its label, so `pytest -k reduce_c6` runs that label's cases."""

import pytest
from support import errors

import qreduce
from qreduce.conformance.comparing import mismatch
from qreduce.conformance.suite import all_cases

SCHEDULES = ("sequential", "tree", "blocked:2", "blocked:3", "random:0", "random:1", "random:2")


@pytest.mark.parametrize("case", all_cases(), ids=lambda case: case.id)
def test_case(case):
    if case.kind != "value":
        assert set(errors(case.text)) == ({case.label, *case.also_breaks} if case.kind == "invalid" else set())
        return
    module = qreduce.parse(case.text)
    is_long = any(argument.size > 1000 for argument in case.arguments)  # the definition takes a step at a time
    for engine, schedules in (("fast", SCHEDULES), ("definition", SCHEDULES[: 2 if is_long else None])):
        for schedule in schedules:
            results = qreduce.run(module, *case.arguments, schedule=schedule, engine=engine)
            assert mismatch(case, results) == "", (engine, schedule)
