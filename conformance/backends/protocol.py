"""What a backend is asked, and what it can answer."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from ...dialect.types import Array

Tick: TypeAlias = Callable[[], object]

HANG = "gave no answer"  # how the reason starts when the time limit ends a request


class Request(NamedTuple):
    """Run @main on `arguments`. Without them, only say whether the program is valid."""

    text: str
    arguments: tuple[Array, ...] | None = None
    arithmetic: str = "standard"  # for qreduce's own backend; any other has the arithmetic that it has


class Answer(NamedTuple):
    """`rejected` calls the program invalid. `unsupported` does not say whether it is."""

    status: Literal["done", "rejected", "unsupported", "crash"]
    reason: str = ""
    results: tuple[Array, ...] = ()
    labels: tuple[str, ...] | None = None  # of the broken constraints, from a backend that names them


class Backend(ABC):
    name: str
    version: str

    @abstractmethod
    def ask(self, requests: Sequence[Request], tick: Tick = lambda: None) -> list[Answer]:
        """An answer for each request, whatever goes wrong. `tick` is called as each one arrives."""


def ending(status: int) -> str:
    """How a process ended, from its return code."""
    if status >= 0:
        return f"exited with status {status}"
    return f"was ended by {next((known.name for known in signal.Signals if known == -status), f'signal {-status}')}"
