"""The worker process. It loads a backend once, then forks for each request.

So a crash costs no restart, and memory that one program corrupts cannot change the answer to the next.
"""

import importlib
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeAlias

from ...dialect.diagnostics import abbreviated
from ...dialect.errors import Error
from ...files.extras import missing
from .causes import cause_in
from .command import Command
from .protocol import HANG, Answer, Request, ending

PEERS = {"reference": "jax", "xla": "jax", "iree": "iree"}  # with the extra that each needs
COMMAND = "command:"

Engine: TypeAlias = Callable[[Request, Path], Answer]  # it may keep files in the folder


def serve() -> None:
    import resource  # Windows has none, and imports this module

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for stop in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(stop, lambda number, _: sys.exit(128 + number))
    with Connection(int(sys.argv[2])) as connection, suppress(EOFError, ConnectionError):
        name, jobs, timeout = connection.recv()
        try:
            engine, version = _load(name)
            connection.send(version)
            while True:
                _answer_all(connection, engine, connection.recv(), jobs, timeout)
        except Error as error:
            connection.send(error)
        except ConnectionError:
            raise
        except OSError as error:
            connection.send(Error(f"cannot run the {name} backend: {error}"))


def _load(name: str) -> tuple[Engine, str]:
    if name.startswith(COMMAND):
        return Command(name.removeprefix(COMMAND)).answer, ""
    try:
        peer = importlib.import_module(f"{__package__}.{name}")
        return peer.answer, peer.VERSION
    except Exception as error:  # jax raises other errors than ImportError when it does not fit its jaxlib
        raise missing(PEERS[name], f"the {name} backend cannot be loaded ({error}), and") from None


def _answer_all(connection: Connection, engine: Engine, requests: Sequence[Request], jobs: int, timeout: float) -> None:
    pending = deque(enumerate(requests))
    running: dict[int, _Job] = {}
    try:
        while pending or running:
            while pending and len(running) < jobs:
                position, request = pending.popleft()
                running[position] = _Job(engine, request, connection)
                running[position].process.start()
            patience = min(job.started for job in running.values()) + timeout - time.monotonic()
            ready = wait([connection, *(job.process.sentinel for job in running.values())], min(patience, 3600))
            if connection in ready:
                raise EOFError
            for position, job in list(running.items()):
                has_ended = job.process.sentinel in ready
                if has_ended or time.monotonic() > job.started + timeout:
                    answer = job.answer() if has_ended else Answer("crash", f"{HANG} in {timeout:g} s")
                    running.pop(position).close()
                    connection.send((position, answer))
    finally:
        for job in running.values():
            job.close()


class _Job:
    """One request, in a process group and a folder of its own."""

    def __init__(self, engine: Engine, request: Request, connection: Connection) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="qreduce-"))
        self.started = time.monotonic()
        self.process = multiprocessing.get_context("fork").Process(
            target=self._work, args=(engine, request, connection)
        )

    def _work(self, engine: Engine, request: Request, connection: Connection) -> None:
        os.setpgid(0, 0)
        connection.close()
        with open(self.folder / "log", "ab") as log:
            for stream in (1, 2):
                os.dup2(log.fileno(), stream)
        (self.folder / "answer").write_bytes(pickle.dumps(engine(request, self.folder)))
        os._exit(0)

    def answer(self) -> Answer:
        self.process.join()
        if self.process.exitcode == 0 and (self.folder / "answer").exists():
            answer: Answer = pickle.loads((self.folder / "answer").read_bytes())
        else:
            answer = Answer("crash", ending(self.process.exitcode or 0))
        if answer.status == "done":
            return answer
        reason = ": ".join(filter(None, [answer.reason, cause_in(self.folder / "log")]))
        return answer._replace(reason=abbreviated(reason.replace(f"{self.folder}{os.sep}", ""), 400))

    def close(self) -> None:
        if self.process.pid is not None:
            self.process.kill()
            with suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.join()
            self.process.close()
        shutil.rmtree(self.folder, ignore_errors=True)
