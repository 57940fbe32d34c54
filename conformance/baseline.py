"""A text file of the cases that a backend is known not to pass.

A line is a case's id, then the backend if the file is for several, then any comment. An update keeps all other lines.
"""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS
from ..files.reading import read_source
from ..files.writing import replacing
from .runner import Result

_HEADER = "# qreduce-baseline 1"
_ANY_HEADER = re.compile(r"#\s*qreduce-baseline\s+(\S+)")
_ID = re.compile(r"[a-z_]+_[a-z][0-9]+-\w+")


class _Line(NamedTuple):
    text: str
    id: str | None = None
    backend: str | None = None  # None is any

    def lists(self, result: Result) -> bool:
        return self.backend in (None, result.backend)


class Baseline:
    def __init__(self, path: str, *, may_be_missing: bool = False) -> None:
        self.path = path
        if os.path.lexists(path):
            text = read_source(path, DEFAULT_LIMITS).text
        elif may_be_missing:
            text = ""
        else:
            raise InputError(f"the baseline {path} does not exist; write it with --update-baseline")
        if (header := _ANY_HEADER.match(text)) and header[1] != "1":
            raise InputError(f"{path} is version {header[1]} of a baseline, but this qreduce reads version 1")
        lines = [self._line(line, number) for number, line in enumerate(text.splitlines(), 1)]
        self._lines = lines if header else [_Line(_HEADER), *lines]

    def _line(self, text: str, number: int) -> _Line:
        try:
            words = shlex.split(text, comments=True)
        except ValueError:  # a quote is left open
            words = [text]
        if len(words) > 2 or (words and not _ID.fullmatch(words[0])):
            found = abbreviated(text.strip())
            raise InputError(
                f"{self.path}:{number}: expected a case's id, such as reduce_c5-twice, but found {found!r}"
            )
        return _Line(text, *words)

    def marked(self, results: Sequence[Result]) -> list[Result]:
        """Each result, which now knows whether it is listed."""
        listed = {(line.id, line.backend) for line in self._lines}
        return [
            replace(result, _is_listed=any((result._case.id, backend) in listed for backend in (None, result.backend)))
            for result in results
        ]

    def update(self, results: Sequence[Result]) -> None:
        """A case that did not run stays listed."""
        by_id: dict[str | None, list[Result]] = {}
        for result in results:
            by_id.setdefault(result._case.id, []).append(result)

        def is_stale(line: _Line) -> bool:
            return {result.outcome for result in by_id.get(line.id, ()) if line.lists(result)} == {"pass"}

        self._lines = [line for line in self._lines if not is_stale(line)]
        names_backends = len({result.backend for result in results}) > 1 or any(line.backend for line in self._lines)
        for result in self.marked(results):
            if result.outcome != "pass" and not result._is_listed:
                words = [result._case.id, result.backend][: 1 + names_backends]
                self._lines.append(_Line(f"{shlex.join(words)}  # {result.outcome}", *words))
        with replacing(self.path) as file:
            file.write("".join(f"{line.text}\n" for line in self._lines).encode())
