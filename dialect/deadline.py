"""The time limit. It interrupts a thread as Ctrl-C does, so it holds in any code, and costs nothing until it is met."""

import _thread
import contextvars
import ctypes
import functools
import threading
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from .errors import LimitExceeded
from .limits import Limits

P = ParamSpec("P")
T = TypeVar("T")

_SECONDS_TO_CLEAN_UP = 2  # after them it interrupts again, as Python drops what is raised in a finalizer
_is_timed = contextvars.ContextVar("is_timed", default=False)


class TimeUp(BaseException):
    """It is no `Error`, as a search that skips the inputs which meet a limit must not skip this one."""

    place = ""  # of the op that was running


def within(limits: Limits, job: Callable[[], T]) -> T:
    """The job's result, unless it takes longer than `limits.seconds`. Of nested limits, the outermost holds."""
    if limits.seconds is None or _is_timed.get():
        return job()
    alarm = _Alarm()
    try:
        try:
            _thread.start_new_thread(alarm.ring_after, (min(limits.seconds, threading.TIMEOUT_MAX),))
            context = contextvars.copy_context()
            context.run(_is_timed.set, True)
            return context.run(job)
        finally:
            alarm.cancel()
    except TimeUp as stop:
        alarm.cancel()  # it may have rung during the first try
        raise LimitExceeded(limits.refusal("seconds", f"{stop.place}the job goes on")) from None


def timed(function: Callable[P, T]) -> Callable[P, T]:
    """The whole call keeps to the time of its keyword argument `limits`."""

    @functools.wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        job = functools.partial(function, *arguments, **keywords)
        return within(limits, job) if isinstance(limits := keywords.get("limits"), Limits) else job()

    return call


class _Alarm:
    """It uses bare locks, as an interrupt in the Python code of `threading` could leave one of those held."""

    def __init__(self) -> None:
        self.thread, self.is_cancelled = ctypes.c_ulong(_thread.get_ident()), False
        self.guard, self.asleep = _thread.allocate_lock(), _thread.allocate_lock()
        self.asleep.acquire()

    def ring_after(self, seconds: float) -> None:
        while not self.asleep.acquire(timeout=seconds):
            with self.guard:
                if self.is_cancelled:
                    return
                ctypes.pythonapi.PyThreadState_SetAsyncExc(self.thread, ctypes.py_object(TimeUp))
            seconds = _SECONDS_TO_CLEAN_UP

    def cancel(self) -> None:
        with self.guard:
            was_cancelled, self.is_cancelled = self.is_cancelled, True
        self._wake(was_cancelled)  # a call, at whose start an interrupt that is on its way arrives

    def _wake(self, is_awake: bool) -> None:
        if not is_awake:
            self.asleep.release()
