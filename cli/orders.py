"""Run a spread of schedules, and name the first op whose result depends on the order."""

import argparse
from pathlib import Path

from ..api.questions import orders
from ..dialect.diagnostics import printable_lines
from ..queries.comparing import ATOL, RTOL
from . import flags
from .inputs import read_call
from .status import DONE, FOUND

EXAMPLE = "qreduce orders model.mlir --input inputs.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=flags.PROGRAM)
    add_tolerance(parser)
    flags.add_call(parser)


def add_tolerance(parser: argparse.ArgumentParser) -> None:
    for name, kind, default in (("rtol", "relative", RTOL), ("atol", "absolute", ATOL)):
        help = f"the {kind} tolerance for floats (default: {default:g})"
        parser.add_argument(f"--{name}", type=float, default=default, metavar="T", help=help)


def execute(options: argparse.Namespace) -> int:
    (module,), arguments = read_call(options, options.file)
    report = orders(module, *arguments, rtol=options.rtol, atol=options.atol, **flags.call_of(options))
    print(printable_lines(report.reason))
    return FOUND if report.differs else DONE
