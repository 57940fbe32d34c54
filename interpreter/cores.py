"""The processor's cores, and the threads on them."""

import _thread
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from queue import Empty, SimpleQueue

_SECONDS_A_WAIT = 0.02
_SECONDS_IDLE = 0.05  # a thread waits this long for its next job, as it wakes five times quicker than a new one starts

_idle: list[SimpleQueue[Callable[[], object]]] = []
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def hand_off(job: Callable[[], object]) -> bool:
    """Give a job to another thread, if the system allows one. Unlike `threading`, it does not wait for its start."""
    try:
        jobs = _idle.pop()
    except IndexError:
        try:
            _thread.start_new_thread(_serve, (jobs := SimpleQueue(),))
        except RuntimeError:
            return False
    jobs.put(job)
    return True


def _serve(jobs: SimpleQueue[Callable[[], object]]) -> None:
    while True:
        try:
            jobs.get(timeout=_SECONDS_IDLE)()
            _idle.append(jobs)
        except Empty:
            with suppress(ValueError):  # it has just been picked for a job
                _idle.remove(jobs)
                return


def wait_for(locks: Iterable[_thread.LockType]) -> None:
    """Until each has been free. The time limit reaches a thread only between its waits."""
    for lock in locks:
        while not lock.acquire(timeout=_SECONDS_A_WAIT):
            pass
        lock.release()
