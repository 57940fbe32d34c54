"""Diagnostics as a SARIF 2.1.0 log, which code hosts and editors show beside the source."""

import os
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote

from .. import __version__
from ..dialect.diagnostics import Diagnostic
from ..verifier.labels import rule_of
from .status import NOT_CHECKED

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"


def sarif_log(found: Sequence[Diagnostic]) -> dict[str, object]:
    indices = {label: index for index, label in enumerate(sorted({each.label for each in found}))}
    run = {
        "tool": {"driver": {"name": "qreduce", "version": __version__, "rules": list(map(_rule, indices))}},
        "invocations": [{"executionSuccessful": not any(label in NOT_CHECKED for label in indices)}],
        "columnKind": "unicodeCodePoints",
        "results": [_result(each, indices[each.label]) for each in found],
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _rule(label: str) -> dict[str, object]:
    rule, reason = rule_of(label)
    return {
        "id": label,
        "shortDescription": _message(rule),
        "fullDescription": _message(reason or rule),
        "help": _message(f"Run `qreduce explain {label}` for the rule and examples."),
    }


def _result(diagnostic: Diagnostic, rule_index: int) -> dict[str, object]:
    notes = [f"{name}: {text}" for name, text in (("from", diagnostic.origin), ("help", diagnostic.help)) if text]
    region = {"startLine": diagnostic.line, "startColumn": diagnostic.column}
    region |= {"endLine": diagnostic.end_line, "endColumn": diagnostic.end_column}
    return {
        "ruleId": diagnostic.label,
        "ruleIndex": rule_index,
        "level": diagnostic.severity,
        "message": _message("\n".join([diagnostic.message, *notes])),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": _uri(diagnostic.file)}, "region": region}}],
    }


def _message(text: str) -> dict[str, str]:
    """In SARIF, braces mark a placeholder and `[text](target)` a link. Text from a program must be neither."""
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}


def _uri(file: str) -> str:
    path = Path(file)
    return path.as_uri() if path.is_absolute() else quote(os.fsencode(path.as_posix()))
