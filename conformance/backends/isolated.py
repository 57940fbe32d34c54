"""A backend that may abort or hang, as seen from outside the worker process that runs it."""

import json
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Sequence
from typing import Any

from ...dialect.errors import Error, Unsupported
from .protocol import Answer, Backend, Request, Tick, ending
from .worker import serve

# A fresh interpreter, because multiprocessing would run the caller's script again, or fork its threads.
_BOOT = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); from {serve.__module__} import serve; serve()"


class Isolated(Backend):
    """The worker ends, with all that it started, once its connection closes: also if this process is killed."""

    def __init__(self, name: str, jobs: int, timeout: float) -> None:
        if not hasattr(os, "fork"):
            raise Unsupported(f"the {name} backend needs Linux or macOS; on Windows, use WSL")
        self.name, self._settings = name, (name, jobs, timeout)
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, json.dumps(list(map(str, sys.path))), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C must not stop it before it has cleaned up
            )

    def start(self) -> None:
        self._send(self._settings)
        self.version = self._receive()

    def ask(self, requests: Sequence[Request], tick: Tick = lambda: None) -> list[Answer]:
        self._send(list(requests))
        answers: dict[int, Answer] = {}
        while len(answers) < len(requests):
            position, answers[position] = self._receive()
            tick()
        return [answers[position] for position in range(len(requests))]

    def close(self) -> None:
        self._connection.close()
        try:
            self._process.wait(5)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()

    def _send(self, message: object) -> None:
        try:
            self._connection.send(message)
        except OSError:
            raise self._lost() from None

    def _receive(self) -> Any:
        try:
            message = self._connection.recv()
        except (EOFError, OSError):
            raise self._lost() from None
        if isinstance(message, Error):
            raise message
        return message

    def _lost(self) -> Error:
        return Error(f"the worker process of the {self.name} backend {ending(self._process.wait())}")
