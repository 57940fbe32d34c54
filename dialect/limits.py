"""Bounds on the size of a job. Each but that on time is checked before the work that it bounds."""

import math
from dataclasses import dataclass
from numbers import Integral, Real

from .errors import InputError, LimitExceeded

GIB = 1 << 30
TOO_DEEP = "the text nests deeper than Python's stack allows, whatever --max-nesting says"


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each field has a command-line flag: `call_depth` is `--max-call-depth`."""

    file_size: int = 2 * GIB
    nesting: int = 200
    call_depth: int = 1000
    loop_steps: int = 200_000
    processes: int = 4096
    memory: int = 16 * GIB
    seconds: float | None = None

    def __post_init__(self) -> None:
        for field, bound in vars(self).items():
            if field == "seconds":
                continue
            if not isinstance(bound, Integral) or bound < 1:
                raise InputError(f"the limit {field} must be a positive integer, not {bound!r}")
            object.__setattr__(self, field, int(bound))
        if self.seconds is not None:
            if not isinstance(self.seconds, Real) or not 0 < self.seconds < math.inf:
                raise InputError(f"the limit seconds must be a positive number or None, not {self.seconds!r}")
            object.__setattr__(self, "seconds", float(self.seconds))

    def refusal(self, field: str, what: str) -> str:
        """Say that `what` is past a limit, and how to raise that limit."""
        bound = getattr(self, field)
        shown = byte_count(bound) if field in ("file_size", "memory") else f"{bound:,}"
        flag = "--max-" + field.replace("_", "-")
        if field == "seconds":
            return f"{what}, past the time limit of {bound:g} s; raise it with {flag}"
        return f"{what}, past the {field.replace('_', ' ')} limit of {shown}; raise it with {flag}"

    def require(self, field: str, amount: int, what: str) -> None:
        if amount > getattr(self, field):
            raise LimitExceeded(self.refusal(field, what))

    def require_memory(self, size: int, what: str, in_use: int = 0) -> None:
        if in_use + size > self.memory:
            beside = f" beside the {byte_count(in_use)} in use" if size <= self.memory else ""
            raise LimitExceeded(self.refusal("memory", f"{what} needs {byte_count(size)}{beside}"))


DEFAULT_LIMITS = Limits()


def byte_count(size: int) -> str:
    if size >= 1 << 70:
        return f"over 2^{size.bit_length() - 1} bytes"
    for power, unit in ((60, "EiB"), (50, "PiB"), (40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):.4g} {unit}"
    return f"{size} bytes"
