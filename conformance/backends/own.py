"""The `qreduce` backend: this package's verifier and interpreter, in this process."""

from collections.abc import Sequence

from ... import __version__
from ...api.module import verify
from ...api.running import run
from ...dialect.errors import Error
from .protocol import Answer, Backend, Request, Tick


class Own(Backend):
    name = "qreduce"
    version = __version__

    def ask(self, requests: Sequence[Request], tick: Tick = lambda: None) -> list[Answer]:
        answers = []
        for request in requests:
            answers.append(_answer(request))
            tick()
        return answers


def _answer(request: Request) -> Answer:
    try:
        if request.arguments is not None:
            return Answer("done", results=tuple(run(request.text, *request.arguments, arithmetic=request.arithmetic)))
        if errors := [found for found in verify(request.text) if found.severity == "error"]:
            reason = f"{errors[0].message} [{errors[0].label}]"
            return Answer("rejected", reason, labels=tuple(error.label for error in errors))
        return Answer("done")
    except Error as error:
        return Answer("unsupported", str(error).partition("\n")[0])
    except Exception as error:  # a fault of qreduce's own is recorded as a peer's would be
        return Answer("crash", f"{type(error).__name__}: {error}")
