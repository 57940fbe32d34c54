"""The suite's value cases against their lowered forms. Run this file for all of them, and the share that is proved."""

from collections import Counter

import qreduce
from qreduce.conformance.suite import all_cases


def verdicts(stride, **options):
    found = Counter()
    for case in [case for case in all_cases() if case.kind == "value"][::stride]:
        module, arithmetic = qreduce.parse(case.text), case.arithmetic
        lowered = qreduce.lower(module, arithmetic=arithmetic)
        difference = qreduce.diff(module, lowered, *case.arguments, exact=True, arithmetic=arithmetic, **options)
        assert not difference.differs, f"{case.id}: {difference}"
        found[difference.verdict] += 1
    return found


def test_no_lowered_case_differs_and_most_are_proved(without_solver, record_property):
    found = verdicts(9, cases=2)
    record_property("proved", f"{found['proved']} of {found.total()}")
    assert found["proved"] >= 0.9 * found.total() > 0


if __name__ == "__main__":
    found = verdicts(1, cases=2, timeout=2)
    print(f"{found['proved']} of {found.total()} are proved, and none differs")
