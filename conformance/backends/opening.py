"""Starts a backend by its name."""

import math
from collections.abc import Iterator
from contextlib import closing, contextmanager

from ...dialect.errors import InputError
from ...interpreter.kernels.tiling import cores
from .command import CANNOT_START
from .isolated import Isolated
from .own import Own
from .protocol import Backend, Request
from .worker import COMMAND, PEERS

DEFAULT_TIMEOUT = 30.0
_MOST_JOBS = 100  # each holds two open files, and a system may allow as few as 256
_SIMPLEST = Request("func.func @main(%x: tensor<f32>) -> tensor<f32> {\n  return %x : tensor<f32>\n}\n")


@contextmanager
def opened(name: str, jobs: int | None = None, timeout: float = DEFAULT_TIMEOUT) -> Iterator[Backend]:
    """Raises a `qreduce.Error` if the backend cannot be started. No process of it outlives the block."""
    if jobs is not None and (not isinstance(jobs, int) or jobs < 1):
        raise InputError(f"jobs must be a positive integer, not {jobs!r}")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise InputError(f"timeout must be a positive number of seconds, not {timeout!r}")
    if name == Own.name:
        yield Own()
    elif isinstance(name, str) and (name in PEERS or name.startswith(COMMAND)):
        with closing(Isolated(name, min(jobs or cores(), _MOST_JOBS), timeout)) as backend:
            backend.start()
            if name.startswith(COMMAND):
                (answer,) = backend.ask([_SIMPLEST])
                if answer.status == "crash" and answer.reason.partition(":")[0] in CANNOT_START:
                    raise InputError(f"cannot start {name}: it {answer.reason}")
            yield backend
    else:
        raise InputError(f"{name!r} is not a backend; use qreduce, reference, xla, iree or command:CMD")
