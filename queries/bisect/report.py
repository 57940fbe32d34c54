"""What a bisection finds."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeAlias

from ...dialect.diagnostics import counted
from ...dialect.types import Array

Outcome: TypeAlias = Literal["illegal", "crash", "refusal"]
Status: TypeAlias = Literal["bounded", "open", "illegal"]

_MOST_KINDS = 5


class JudgedOp(NamedTuple):
    """One evaluation of an op. `error` is that of its worst element, as a share of what the bound allows."""

    name: str  # as in a trace
    op: str
    line: int
    origin: str | None
    status: Status
    error: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Bisection:
    """`op` is None if no op is to blame, and then so are the fields that describe one."""

    reason: str
    op: str | None = None
    outcome: Outcome | None = None
    file: str
    line: int | None = None
    origin: str | None = None  # the user's own file and line, where the text has them
    name: str | None = None
    index: tuple[int, ...] | None = None
    reproducer: str | None = None
    arguments: tuple[Array, ...] = ()  # of the reproducer
    results: tuple[Array, ...] = ()  # that the backend gave for it
    ops: tuple[JudgedOp, ...] = ()
    runs: int = 0

    @property
    def bounded(self) -> int:
        """How many ops gave results inside a finite bound."""
        return sum(op.status == "bounded" for op in self.ops)

    @property
    def open(self) -> int:
        """How many ops could not be bounded."""
        return sum(op.status == "open" for op in self.ops)

    @property
    def headline(self) -> str:
        if self.op is None:
            return "no op is to blame"
        return f"{self.file}:{self.line}: {self.outcome}: {self.op}" + (f" (from {self.origin})" if self.origin else "")

    @property
    def summary(self) -> str:
        kinds = Counter(op.op.removeprefix("stablehlo.") for op in self.ops if op.status == "open").most_common()
        listed = ", ".join(
            [f"{count} {kind}" for kind, count in kinds[:_MOST_KINDS]] + ["..."][: len(kinds) > _MOST_KINDS]
        )
        counts = f"{counted(self.bounded, 'op')} bounded, {self.open:,} left open{f' ({listed})' if kinds else ''}"
        return "; ".join([counts] * bool(self.ops) + [f"{counted(self.runs, 'run')} of the backend"] * bool(self.runs))

    def as_json(self) -> dict[str, Any]:
        keys = ("op", "outcome", "file", "line", "origin", "name", "index", "reason", "reproducer", "bounded", "open")
        ops = [op._asdict() | {"error": op.error if op.error < float("inf") else None} for op in self.ops]
        return {key: getattr(self, key) for key in keys} | {"runs": self.runs, "ops": ops}

    def __str__(self) -> str:
        return "\n".join(filter(None, [self.headline, f"  {self.reason}", self.summary]))
