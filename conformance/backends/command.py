"""The `command:CMD` backend: anyone's tool, by the file protocol of docs/backends.md."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path

from ...dialect.errors import Error, InputError
from ...dialect.limits import DEFAULT_LIMITS
from ...files.arrays import load_arrays, numbered, save_arrays
from .protocol import Answer, Request, ending

PROTOCOL = 1
# Not 1 or 2: runtimes and argument parsers exit with those when the tool itself is broken.
REJECTED, UNSUPPORTED = 3, 4
# What a shell or an interpreter exits with when it cannot find or run its script.
CANNOT_START = tuple(ending(status) for status in (2, 126, 127))


class Command:
    def __init__(self, line: str) -> None:
        try:
            self.words = [os.path.expanduser(word) for word in shlex.split(line)]
        except ValueError as error:
            raise InputError(f"cannot read the command {line!r}: {error}") from None
        if not self.words:
            raise InputError("command: needs a command after it, as in 'command:python my_backend.py'")
        if not shutil.which(self.words[0]):
            problem = (
                "is not executable" if os.sep in self.words[0] and os.path.exists(self.words[0]) else "is not found"
            )
            raise InputError(f"cannot start command:{line}: {self.words[0]} {problem}")

    def answer(self, request: Request, folder: Path) -> Answer:
        program, arguments, results = (folder / name for name in ("program.mlir", "arguments.npz", "results.npz"))
        program.write_text(request.text, "utf-8")
        job: list[str | Path] = ["verify", program]
        if request.arguments is not None:
            save_arrays(arguments, numbered("arg", list(request.arguments)))
            job = ["run", program, arguments, results]
        try:
            status = subprocess.call([*self.words, *job], env={**os.environ, "QREDUCE_PROTOCOL": str(PROTOCOL)})
        except OSError as error:
            return Answer("crash", f"{ending(126)}: {error.strerror}")  # as a shell would
        if status in (REJECTED, UNSUPPORTED):
            return Answer("rejected" if status == REJECTED else "unsupported")
        if status != 0:
            return Answer("crash", ending(status))
        if request.arguments is None:
            return Answer("done")
        try:
            return Answer("done", results=tuple(load_arrays(str(results), "result", DEFAULT_LIMITS)))
        except Error as error:
            return Answer("crash", f"{ending(0)}, but left no results: {error}")
