"""What the fuzzer finds, and the files that keep it."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ..dialect.diagnostics import printable
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS
from ..dialect.types import Array
from ..files.arrays import numbered
from ..files.reading import read_source
from .backends.protocol import Request
from .folder import Folder, npz_bytes
from .literals import listed, read_literal

FORMAT = "qreduce-findings"

_HEADER = "// qreduce-finding 1"
_ARGUMENT = re.compile(r"^// arg([0-9]+) = (.*)$", re.MULTILINE)


@dataclass(frozen=True, kw_only=True, eq=False)
class Finding:
    """The smallest of `count` programs that look like one fault. `results` are the backend's, if it gave any."""

    op: str
    outcome: Literal["illegal", "crash"]
    reason: str
    features: tuple[str, ...]  # what is unusual about the program, and could not be shrunk away
    count: int
    text: str
    arguments: tuple[Array, ...]
    results: tuple[Array, ...]

    @property
    def name(self) -> str:
        """It follows from the whole content, so that runs can share a folder."""
        return f"{self.op}-{self.outcome}-{hashlib.sha256(_reproducer(self).encode()).hexdigest()[:8]}"


def _reproducer(finding: Finding) -> str:
    lines = [_HEADER, f"// {finding.outcome}: {printable(finding.reason)}", finding.text.rstrip()]
    return "\n".join([*lines, *listed("arg", finding.arguments), *listed("got", finding.results), ""])


def save(folder: Folder, findings: Sequence[Finding], run: Mapping[str, Any]) -> None:
    files, entries = {}, []
    for finding in findings:
        program, values = f"{finding.name}.mlir", f"{finding.name}.npz"
        files[program] = _reproducer(finding).encode()
        files[values] = npz_bytes(numbered("arg", list(finding.arguments)) | numbered("result", list(finding.results)))
        fields = {key: getattr(finding, key) for key in ("op", "outcome", "reason", "features", "count")}
        entries.append(fields | {"program": program, "values": values})
    folder.write(files, {**run, "findings": entries})


def read_reproducer(path: str) -> Request:
    source = read_source(path, DEFAULT_LIMITS)
    if source.text.partition("\n")[0].strip() != _HEADER:
        raise InputError(f"{source.name} is not a finding that this version reads: its first line is not {_HEADER!r}")
    found = _ARGUMENT.findall(source.text)
    if [number for number, _ in found] != [str(i) for i in range(len(found))]:
        raise InputError(f"{source.name} must list its arguments in order, as // arg0 = dense<...> : tensor<...>")
    try:
        return Request(source.text, tuple(read_literal(text.strip()) for _, text in found))
    except InputError as error:
        raise InputError(f"{source.name}: {error}") from None
