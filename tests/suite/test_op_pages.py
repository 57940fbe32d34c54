"""The op pages say what spec/ says today. tests/project runs their examples."""

import runpy
from dataclasses import replace

from support import ROOT

from qreduce.spec.registry import CORE_OPS

pages = runpy.run_path(str(ROOT / "docs" / "generate_ops.py"))["pages"]


def stale_pages():
    written = {path.name: path.read_text(encoding="utf-8") for path in (ROOT / "docs" / "ops").iterdir()}
    wanted = pages()
    return sorted(name for name in {*written, *wanted} if written.get(name) != wanted.get(name))


def test_no_page_is_stale():
    assert stale_pages() == [], "run: python docs/generate_ops.py"


def test_a_changed_constraint_makes_its_page_stale(monkeypatch):
    constraints = CORE_OPS["scatter"].constraints
    monkeypatch.setitem(constraints, "c7", replace(constraints["c7"], reason="Another reason."))
    assert "scatter.md" in stale_pages()


def test_every_label_is_on_its_page():
    written = pages()
    for name, op in CORE_OPS.items():
        assert [rule.label for rule in op.constraints.values() if f"`{rule.label}`" not in written[f"{name}.md"]] == []
