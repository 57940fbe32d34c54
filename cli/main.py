"""The `qreduce` command: picks a subcommand, and turns every outcome into a message and an exit status."""

import argparse
import gc
import importlib
import io
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType

from .. import __version__
from ..dialect.deadline import within
from ..dialect.diagnostics import printable_lines
from ..dialect.errors import CheckFailed, Deadlock, Error, InvalidProgram
from ..dialect.garbage import no_garbage_collection
from ..dialect.limits import DEFAULT_LIMITS, Limits
from .findings import findings_text, wants_colour
from .status import COULD_NOT, FOUND, status_of

# A command's module has a docstring, `EXAMPLE`, `add_arguments(parser)` and `execute(options) -> int`.
COMMANDS = {
    "run": "verify a program, then interpret it",
    "lint": "report every violation in files or folders",
    "lsp": "serve findings, fixes and hover to an editor",
    "explain": "show a rule, its reason, and a valid and an invalid example",
    "lower": "write a program as plain StableHLO with the same bits",
    "conform": "run the conformance suite on a backend",
    "fuzz": "compare a backend on generated programs",
    "orders": "show whether a result depends on the reduction order",
    "judge": "say whether the specification allows a backend's results",
    "bisect": "find the op of a model that a backend gets wrong",
    "diff": "find an input on which two programs differ, or prove that there is none",
}
_EPILOG = """example:
  qreduce run model.mlir --input x.npy

exit status:
  0  done, nothing found
  1  found something, such as an invalid program or a false check
  2  could not do the job"""
_LITERAL_FLAGS = ("--input", "-i", "--claim")
_NEGATIVE = re.compile(r"-(?:\.?[0-9]|(?:inf|infinity|nan)$)", re.IGNORECASE)
_DEEPEST_STACK = 10_000  # frames; many more could overflow the C stack


class _Terminated(KeyboardInterrupt):
    """A signal other than Ctrl-C's, which must clean up in the same way. Its argument is the signal's number."""


def main(arguments: Sequence[str] | None = None) -> int:
    _prepare_streams()
    try:
        with _unwinding_on_signals():
            try:
                return _execute(list(sys.argv[1:] if arguments is None else arguments), owns_process=arguments is None)
            finally:
                sys.stdout.flush()
    except KeyboardInterrupt as interrupt:
        _complain("interrupted")
        return 128 + int(interrupt.args[0] if isinstance(interrupt, _Terminated) else signal.SIGINT)
    except BrokenPipeError:
        return COULD_NOT
    except OSError as error:
        _complain(f"{error.filename or 'input or output failed'}: {error.strerror or error}")
        return COULD_NOT
    except Exception as error:  # Python's own status, 1, would say that the program is at fault
        if sys.flags.dev_mode:
            raise
        _complain(f"internal error: {error!r}. Please report it; PYTHONDEVMODE=1 shows where it happened")
        return COULD_NOT
    finally:
        _drop_unwritable_output()


def _execute(arguments: list[str], *, owns_process: bool) -> int:
    with no_garbage_collection():
        parser = _parser(next((word for word in arguments if word in COMMANDS), None))
        if owns_process:
            gc.freeze()  # to search the modules for garbage, now and at exit, would take a fifth of a small job
    options = parser.parse_args(_with_literals_attached(arguments))
    if getattr(options, "max_nesting", 0) > DEFAULT_LIMITS.nesting:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _DEEPEST_STACK))
    try:
        status: int = within(Limits(seconds=getattr(options, "max_seconds", None)), lambda: options.execute(options))
        return status
    except InvalidProgram as error:
        print(findings_text(error.diagnostics, colour=wants_colour(sys.stderr)), file=sys.stderr)
        return status_of(error.diagnostics)
    except Error as error:
        _complain(str(error))
        return FOUND if isinstance(error, CheckFailed | Deadlock) else COULD_NOT
    except MemoryError:
        _complain("the machine has no more memory")
        return COULD_NOT


def _with_literals_attached(arguments: list[str]) -> list[str]:
    """argparse would take the value in `--input -1e3` or `--input -inf` for a flag."""
    words: list[str] = []
    for word in arguments:
        if words and words[-1] in _LITERAL_FLAGS and _NEGATIVE.match(word):
            words[-1] += f"={word}"
        else:
            words.append(word)
    return words


@contextmanager
def _unwinding_on_signals() -> Iterator[None]:
    def unwind(number: int, frame: FrameType | None) -> None:
        raise _Terminated(number)

    # A signal that the caller ignores, as nohup does, stays ignored.
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    numbers = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, unwind)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def _prepare_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # it is closed, and print() would send stderr's text to stdout
            setattr(sys, name, io.StringIO())
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _drop_unwritable_output() -> None:
    """Otherwise Python tries again as it exits, prints an exception and changes the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def _complain(message: str) -> None:
    with suppress(OSError):
        print(f"qreduce: error: {printable_lines(message)}", file=sys.stderr)


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is imported, which keeps start-up short."""
    plain = argparse.RawDescriptionHelpFormatter
    description = "Verify and interpret StableHLO's quantized reductions."
    parser = argparse.ArgumentParser("qreduce", description=description, epilog=_EPILOG, formatter_class=plain)
    parser.add_argument("--version", action="version", version=f"qreduce {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, formatter_class=plain, allow_abbrev=False)
        if name == chosen:
            module = importlib.import_module(f"{__package__}.{name}")
            command.description, command.epilog = module.__doc__, f"example:\n  {module.EXAMPLE}"
            module.add_arguments(command)
            command.set_defaults(execute=module.execute)
    return parser
