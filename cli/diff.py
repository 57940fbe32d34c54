"""Search for an input on which two programs differ by more than a change of order explains."""

import argparse
from pathlib import Path

from ..api.questions import diff
from ..dialect.diagnostics import printable, printable_lines
from ..files.arrays import numbered, save_arrays
from ..queries.diff.search import CASES
from . import flags
from .inputs import read_inputs
from .orders import add_tolerance
from .status import DONE, FOUND

EXAMPLE = "qreduce diff before.mlir after.mlir --witness witness.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", type=Path, help="StableHLO text; - is standard input")
    parser.add_argument("second", metavar="B", type=Path, help="a program with the same signature")
    parser.add_argument("--witness", metavar="W.npz", help="save an input on which they differ, for `run --input`")
    help = f"how many inputs to generate, after any --input (default: {CASES})"
    parser.add_argument("--cases", type=int, default=CASES, metavar="N", help=help)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the generated inputs (default: 0)")
    add_tolerance(parser)
    flags.add_call(parser)


def execute(options: argparse.Namespace) -> int:
    arguments = read_inputs(options.input, flags.limits_of(options))
    search = {name: getattr(options, name) for name in ("cases", "seed", "rtol", "atol")}
    difference = diff(options.first, options.second, *arguments, **search, **flags.call_of(options))
    print(printable_lines(difference.reason))
    if difference.witness is not None and options.witness:
        save_arrays(options.witness, numbered("arg", difference.witness))
        print(printable(f"saved the input as {options.witness}"))
    elif difference.witness:
        print("to save the input, add --witness W.npz")
    return FOUND if difference.differs else DONE
