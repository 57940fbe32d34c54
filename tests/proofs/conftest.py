import pytest

from qreduce.queries.diff import exact


@pytest.fixture
def without_solver(monkeypatch):
    monkeypatch.setattr(exact, "is_installed", lambda name: False)


@pytest.fixture
def with_solver():
    pytest.importorskip("bitwuzla")
