"""Bounds on the size of a job. Each is checked before the work that it bounds."""

from dataclasses import dataclass

from .errors import LimitExceeded

GIB = 1 << 30


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Each field has a command-line flag: `call_depth` is `--max-call-depth`."""

    file_size: int = 2 * GIB
    nesting: int = 200
    call_depth: int = 1000
    loop_steps: int = 1_000_000
    processes: int = 4096
    memory: int = 16 * GIB

    def refusal(self, field: str, what: str) -> str:
        """Say that `what` is past a limit, and how to raise that limit."""
        bound = getattr(self, field)
        shown = byte_count(bound) if field in ("file_size", "memory") else f"{bound:,}"
        flag = "--max-" + field.replace("_", "-")
        return f"{what}, past the {field.replace('_', ' ')} limit of {shown}; raise it with {flag}"

    def require(self, field: str, amount: int, what: str) -> None:
        if amount > getattr(self, field):
            raise LimitExceeded(self.refusal(field, what))

    def require_memory(self, size: int, what: str) -> None:
        if size > self.memory:
            raise LimitExceeded(self.refusal("memory", f"{what} needs {byte_count(size)}"))


DEFAULT_LIMITS = Limits()


def byte_count(size: int) -> str:
    if size >= 1 << 70:
        return f"over 2^{size.bit_length() - 1} bytes"
    for power, unit in ((60, "EiB"), (50, "PiB"), (40, "TiB"), (30, "GiB"), (20, "MiB"), (10, "KiB")):
        if size >= 1 << power:
            return f"{size / (1 << power):.4g} {unit}"
    return f"{size} bytes"
