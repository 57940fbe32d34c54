"""The `qreduce` command: picks a subcommand, and turns every outcome into a message and an exit status."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from .. import __version__
from ..dialect.diagnostics import printable
from ..dialect.errors import CheckFailed, Deadlock, Error, InvalidProgram
from .status import COULD_NOT, FOUND, status_of

# A command's module has a docstring, `EXAMPLE`, `add_arguments(parser)` and `execute(options) -> int`.
COMMANDS = {
    "run": "verify a program, then interpret it",
    "lint": "report every violation in files or folders",
    "explain": "show a rule, its reason, and a valid and an invalid example",
    "conform": "run the conformance suite on a backend",
    "fuzz": "compare a backend on generated programs",
    "orders": "show whether a result depends on the reduction order",
    "judge": "say whether the specification allows a backend's results",
    "diff": "search for an input on which two programs differ",
}
_EPILOG = """example:
  qreduce run model.mlir --input x.npy

exit status:
  0  done, nothing found
  1  found something, such as an invalid program or a false check
  2  could not do the job"""


def main(arguments: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _execute(list(sys.argv[1:] if arguments is None else arguments))
        if sys.stdout is not None:
            sys.stdout.flush()
        return status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python complains when it flushes at exit
        return COULD_NOT
    except KeyboardInterrupt:
        _complain("interrupted")
        return 128 + signal.SIGINT


def _execute(arguments: list[str]) -> int:
    options = _parser(next((word for word in arguments if word in COMMANDS), None)).parse_args(arguments)
    try:
        status: int = options.execute(options)
        return status
    except InvalidProgram as error:
        print(error, file=sys.stderr)
        return status_of(error.diagnostics)
    except Error as error:
        _complain(str(error))
        return FOUND if isinstance(error, CheckFailed | Deadlock) else COULD_NOT
    except MemoryError:
        _complain("the machine has no more memory")
        return COULD_NOT


def _complain(message: str) -> None:
    print("qreduce: error: " + "\n".join(map(printable, message.split("\n"))), file=sys.stderr)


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
