"""How much work a proof may take."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]  # is told what is being done, a few times a second


class Stopped(Exception):
    """What keeps a proof from going on."""


class OutOfTime(Stopped):
    pass


class Budget:
    """A step is about as much work as one scalar term takes. Steps, unlike seconds, are the same on every machine."""

    def __init__(self, seconds: float = math.inf, steps: float = math.inf, progress: Progress | None = None) -> None:
        self.seconds, self.steps, self.doing = seconds, steps, ""
        self._progress, self._told, self._deadline = progress, 0.0, seconds
        self._start, self._start_of_work = time.monotonic(), time.process_time()

    @property
    def _used(self) -> float:
        """Waiting for a core does not count, so that a busy machine gives the same verdict."""
        return min(time.monotonic() - self._start, time.process_time() - self._start_of_work)

    @property
    def is_over(self) -> bool:
        now = time.monotonic() - self._start
        if self._progress and now > self._told + 0.1:
            self._told = now
            self._progress(self.doing)
        return (now > self._deadline and self._used > self._deadline) or self.steps < 0

    def spend(self, steps: float = 1) -> None:
        self.steps -= steps
        if self.is_over:
            raise OutOfTime(f"the time of {self.seconds:g} s ran out while {self.doing}")

    @contextmanager
    def share(self, share: float, doing: str = "") -> Iterator[None]:
        """A block that may take only a part of the time that is left."""
        before, now = (self._deadline, self.doing), self._used
        self._deadline, self.doing = now + (self._deadline - now) * share, doing or self.doing
        try:
            yield
        finally:
            self._deadline, self.doing = before
