"""The comment `// qreduce: ignore[LABEL]`, on an op's first line or among the comments right above it."""

import re
from collections import defaultdict

from ...dialect.diagnostics import Diagnostic
from ...dialect.source import Source

_MARK = "qreduce:"
_CODE = re.compile(r'(?:"(?:[^"\\]|\\.)*+"|[^"/]|/(?!/))*+')
_IGNORE = re.compile(r"//\s*qreduce:\s*ignore\s*\[([\w\s,-]*)\]")


def without_silenced(found: list[Diagnostic], source: Source) -> list[Diagnostic]:
    """An error cannot be silenced."""
    if not found or _MARK not in source.text:
        return found
    silenced = _labels_by_line(source.text)
    return [each for each in found if each.severity == "error" or each.label not in silenced[each.line]]


def _labels_by_line(text: str) -> defaultdict[int, set[str]]:
    silenced: defaultdict[int, set[str]] = defaultdict(set)
    labels: set[str] = set()
    for number, line in enumerate(text.split("\n"), 1):
        if _MARK in line and (code := _CODE.match(line)):
            labels.update(label.strip() for listed in _IGNORE.findall(line, code.end()) for label in listed.split(","))
        if labels and not line.lstrip().startswith("//"):
            silenced[number], labels = labels, set()
    return silenced
