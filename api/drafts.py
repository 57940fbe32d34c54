"""A text that is being linted and fixed, for the `lint` command and the language server. It is not public."""

from bisect import bisect_right, insort
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..dialect.diagnostics import Diagnostic, Edit, Fix, abbreviated
from ..dialect.limits import DEFAULT_LIMITS, Limits
from ..dialect.parser import parse_source
from ..dialect.program import Program
from ..dialect.source import Source
from ..files.editing import edited
from ..verifier.expectations import expectations, unexpected
from .module import Module, given_grid, verify, violations

if TYPE_CHECKING:
    from ..transforms.remedies import Remedies

_MOST_ROUNDS = 20  # fixes that touch each other take a round each
_LONGEST_SHOWN = 40
_NOT_READ = ("foreign-format", "limit-exceeded")


@dataclass(frozen=True, kw_only=True)
class Checks:
    ignore: Collection[str] = ()
    verify_diagnostics: bool = False
    replicas: int | None = None
    partitions: int | None = None
    limits: Limits = DEFAULT_LIMITS


class Applied(NamedTuple):
    finding: Diagnostic
    fix: Fix


class Draft:
    """`saved` is the text with its own line ends. Without it, the source stands for a file that cannot be edited."""

    def __init__(self, source: Source, saved: str | None, checks: Checks) -> None:
        self.source, self.saved, self.checks = source, saved, checks
        self.programs, remarks = parse_source(source, checks.limits)
        self._module = Module(source, self.programs, remarks)
        self.grid = given_grid(checks.replicas, checks.partitions)
        self._errors = [each for each in remarks + violations(self._module, self.grid) if each.severity == "error"]

    @cached_property
    def findings(self) -> list[Diagnostic]:
        checks = self.checks
        found = verify(self._module, replicas=checks.replicas, partitions=checks.partitions)
        if checks.verify_diagnostics and not any(each.label in _NOT_READ for each in found):
            found = unexpected(found, self.source)
        return [each for each in found if each.label not in checks.ignore]

    def is_valid(self, program: Program) -> bool:
        own = self._module._violations[self.grid][self.programs.index(program)]
        return not program.is_partial and all(each.severity != "error" for each in own)

    def right_fix(self, found: Diagnostic) -> Fix | None:
        """The fix that has one right answer. A fault that a lit test expects is there on purpose."""
        if self.saved is None or not found._edits or self._touches_a_test(found):
            return None
        (start, end, text), *others = found._edits
        old = self.source.text[start:end]
        if found.label != "not-mlir":
            title = "Correct the result types" if others else f"Change the result type to {abbreviated(text)}"
        elif old and text and not others and max(len(old), len(text)) <= _LONGEST_SHOWN and "\n" not in old:
            title = f"Replace {old} with {text}"
        else:
            title = "Spell it as MLIR does"
        return Fix(title, found._edits)

    def remedy(self, found: Diagnostic) -> Fix | None:
        """A fix that changes values."""
        if self.saved is None or found.severity == "error" or found.label in ("not-mlir", "unchecked-op"):
            return None
        return next(filter(None, (remedies.of(found) for remedies in self._remedies)), None)

    def after(self, fixes: Iterable[Fix]) -> "Draft | None":
        """The edited text, unless the fixes do it harm."""
        assert self.saved is not None
        saved = edited(self.saved, [edit for fix in fixes for edit in fix.edits])
        draft = Draft(Source(saved, self.source.name), saved, self.checks)
        is_sound = all(draft._count(label) <= self._count(label) for label in (None, "syntax"))
        return draft if is_sound and saved != self.saved else None

    def fixed(self, *, changing_values: bool = False) -> tuple["Draft", list[Applied]]:
        """With every fix applied, and those that the fixes bring to light."""
        draft, done = self, list[Applied]()
        for _ in range(_MOST_ROUNDS):
            step = draft._round(Draft.right_fix) or (draft._round(Draft.remedy) if changing_values else None)
            if step is None:
                break
            draft = step[0]
            done += step[1]
        return draft, done

    def _round(self, fix_of: Callable[["Draft", Diagnostic], Fix | None]) -> tuple["Draft", list[Applied]] | None:
        offers = [Applied(found, fix) for found in self.findings if (fix := fix_of(self, found))]
        while chosen := list(_apart(offers)):
            if draft := self.after(fix for _, fix in chosen):
                return draft, chosen
            harmful = {id(offer) for offer in self._harmful(chosen)} or {id(chosen[-1])}
            offers = [offer for offer in offers if id(offer) not in harmful]
        return None

    def _harmful(self, offers: Sequence[Applied]) -> Iterator[Applied]:
        """Of fixes that do harm together, those that do so alone."""
        if len(offers) == 1:
            yield offers[0]
            return
        for half in (offers[: len(offers) // 2], offers[len(offers) // 2 :]):
            if self.after(fix for _, fix in half) is None:
                yield from self._harmful(half)

    def _count(self, label: str | None) -> int:
        return sum(label in (None, each.label) for each in self._errors)

    def _touches_a_test(self, found: Diagnostic) -> bool:
        edited_lines = (self.source.place(edit.start)[0] for edit in found._edits)
        expected = self._lines_of_expected_errors
        return found.line in expected or (bool(expected) and not expected.isdisjoint(edited_lines))

    @cached_property
    def _lines_of_expected_errors(self) -> set[int | None]:
        return {each.line for each in expectations(self.source) if each.kind == "error"}

    @cached_property
    def _remedies(self) -> list["Remedies"]:
        from ..transforms.remedies import Remedies  # a plain lint does not load it

        return list(map(Remedies, self.programs))


def _apart(offers: Iterable[Applied]) -> Iterator[Applied]:
    """Those whose edits touch none of an earlier one."""
    taken: list[Edit] = []
    for offer in offers:
        if not any(_touches(edit, taken) for edit in offer.fix.edits):
            for edit in offer.fix.edits:
                insort(taken, edit)
            yield offer


def _touches(edit: Edit, taken: Sequence[Edit]) -> bool:
    following = bisect_right(taken, edit.end, key=lambda other: other.start)
    return following > 0 and taken[following - 1].end >= edit.start
