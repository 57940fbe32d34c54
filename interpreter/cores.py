"""The processor's cores, and waiting for the threads on them."""

import _thread
import os
from collections.abc import Iterable

_SECONDS_A_WAIT = 0.02


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def wait_for(locks: Iterable[_thread.LockType]) -> None:
    """Until each has been free. The time limit reaches a thread only between its waits."""
    for lock in locks:
        while not lock.acquire(timeout=_SECONDS_A_WAIT):
            pass
        lock.release()
