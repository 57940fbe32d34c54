"""A quick round of the mutant testers: no verdict is false, and most are decided."""

from collections import Counter

import mutant_formulas
import mutant_rewrites
import numpy as np
import pytest

from qreduce.queries.diff.proof import solver, trees


@pytest.fixture(autouse=True)
def _quiet_floats():
    with np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("seed", range(len(mutant_rewrites.KINDS)))
def test_mutants_of_right_rewrites(seed, without_solver):
    trials = list(mutant_rewrites.trials(seed, mutants=2))
    assert trials[0][1:3] == (True, "proved"), trials[0][3]
    for _, is_right, verdict, pair in trials:
        assert not mutant_rewrites.is_false(is_right, verdict), pair


def test_the_mutants_show_a_planted_fault(monkeypatch, without_solver):
    monkeypatch.setattr(trees, "_in_one_order", lambda columns: 0)  # any updates pass for the same in another order
    seed = mutant_rewrites.KINDS.index(mutant_rewrites.reversed_scatter)
    assert any(mutant_rewrites.is_false(*trial[1:3]) for trial in mutant_rewrites.trials(seed))


def tally(seeds, solved=None):
    trials = [(seed, *trial) for seed in seeds for trial in mutant_formulas.trials(seed, solved)]
    assert [trial for trial in trials if trial[3] not in (None, trial[2])] == []
    return Counter((way, answer) for _, way, _, answer in trials)


def test_the_normal_form_and_the_pieces_on_random_formulas():
    found = tally(range(15))
    assert found["normal form", True] and found["stairs", False] and found["stretches", False]


def test_the_solver_on_random_formulas(with_solver):
    assert tally(range(15, 21), solver.solved)["solver", False]
