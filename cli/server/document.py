"""One version of a file that is open in an editor, and all that can be asked about it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from ...api.drafts import Checks, Draft
from ...dialect.deadline import within
from ...dialect.diagnostics import Diagnostic, Edit, Fix
from ...dialect.errors import LimitExceeded
from ...dialect.limits import byte_count
from ...dialect.source import Source
from ...files.editing import as_saved
from .hovers import Hovers
from .lines import Lines
from .symbols import Symbols, Word, word_at

_MOST_SECONDS = 30
_GUESS = re.compile(r"did you mean ([\w.]+)\?")


class Document:
    def __init__(self, lines: Lines, checks: Checks) -> None:
        self.lines, self.checks = lines, checks
        self.source = Source(lines.text, "<editor>")
        self._remedies: dict[Diagnostic, Fix | None] = {}
        self.draft: Draft | None = None
        self.findings: list[Diagnostic]
        try:
            size = len(lines.text)
            checks.limits.require("file_size", size, f"the file has {byte_count(size)}")
            self.draft, self.findings = within(replace(checks.limits, seconds=_MOST_SECONDS), self._checked)
        except LimitExceeded as error:
            message = str(error).replace("raise it with --max-seconds", "`qreduce lint` has no such limit")
            self.findings = [self.source.diagnose(0, 1, "limit-exceeded", message)]
        except Exception as error:  # findings of an older text must not stay on the screen
            message = f"internal error: {error!r}. Please report it, with this text"
            self.findings = [self.source.diagnose(0, 1, "unreadable-file", message)]

    def _checked(self) -> tuple[Draft, list[Diagnostic]]:
        draft = Draft(self.source, self.lines.text, self.checks)
        return draft, draft.findings

    def hover(self, line: int, units: int) -> tuple[str, Word] | None:
        word = self._word(line, units)
        text = self._hovers.of(word) if word and self._hovers else None
        return (text, word) if text and word else None

    def definition(self, line: int, units: int) -> Word | None:
        word = self._word(line, units)
        return self._symbols.definition(word) if word else None

    def fixes(self, found: Diagnostic, *, may_change_values: bool) -> Iterator[tuple[Fix, bool]]:
        """Each with edits of the editor's own text, and whether it is the one right answer."""
        if self.draft is None:
            return
        right = self.draft.right_fix(found)
        remedy = self._remedy(self.draft, found) if may_change_values else None
        others = [] if right else [remedy, self._guess(found), self._silencing(found)]
        for fix in filter(None, [right, *others]):
            yield fix._replace(edits=tuple(as_saved(self.lines.text, fix.edits))), fix is right

    @cached_property
    def whole_fix(self) -> list[Edit]:
        """What `lint --fix` does, as an edit for each line where the lines still pair up."""
        old = self.lines.text
        new = (self.draft.fixed()[0].saved if self.draft else None) or old
        olds, news = old.splitlines(keepends=True), new.splitlines(keepends=True)
        if len(olds) != len(news):
            return [Edit(0, len(old), new)]
        edits, start = [], 0
        for before, after in zip(olds, news, strict=True):
            if before != after:
                edits.append(Edit(start, start + len(before), after))
            start += len(before)
        return edits

    def _remedy(self, draft: Draft, found: Diagnostic) -> Fix | None:
        if found not in self._remedies:
            fix = draft.remedy(found)
            is_sound = fix is not None and draft.after([fix]) is not None
            self._remedies[found] = fix._replace(title=f"{fix.title} (changes values)") if fix and is_sound else None
        return self._remedies[found]

    def _guess(self, found: Diagnostic) -> Fix | None:
        """The op that a misspelt name resembles."""
        meant = _GUESS.search(found.help or "") if found.label in ("unknown-op", "unchecked-op") else None
        start = self.source.offset(found.line, found.column)
        word = word_at(self.source, start + self.source.text.startswith('"', start))
        return Fix(f"Change to {meant[1]}", (Edit(word.start, word.end, meant[1]),)) if meant and word else None

    def _silencing(self, found: Diagnostic) -> Fix | None:
        if found.severity == "error":
            return None
        line, start = self.source.line(found.line), self.source.offset(found.line, 1)
        comment = f"{line[: len(line) - len(line.lstrip())]}// qreduce: ignore[{found.label}]\n"
        return Fix(f"Ignore {found.label} here", (Edit(start, start, comment),))

    def _word(self, line: int, units: int) -> Word | None:
        return word_at(self.source, self.source.offset(*self.lines.place(line, units)))

    @cached_property
    def _symbols(self) -> Symbols:
        return Symbols(self.source, self.draft.programs if self.draft else [])

    @cached_property
    def _hovers(self) -> Hovers | None:
        return Hovers(self.draft, self._symbols) if self.draft else None
