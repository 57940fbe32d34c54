"""Search for an input on which two programs differ by more than the first one's noise, or prove that none does."""

import argparse
import time
from pathlib import Path

from ..api.questions import diff
from ..dialect.diagnostics import printable, printable_lines
from ..files.arrays import numbered, save_arrays
from ..queries.diff.exact import TIMEOUT
from ..queries.diff.search import CASES
from . import flags
from .inputs import check_array_output, read_call
from .orders import add_tolerance
from .progress import progress
from .status import DONE, FOUND

EXAMPLE = "qreduce diff before.mlir after.mlir --exact --witness witness.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("first", metavar="A", type=Path, help=flags.PROGRAM)
    parser.add_argument("second", metavar="B", type=Path, help="a program with the same signature")
    help = "prove that B gives only bits that A allows: proved, differs or undecided"
    parser.add_argument("--exact", action="store_true", help=help)
    help = f"how long --exact may compute (default: {TIMEOUT:g})"
    parser.add_argument("--timeout", type=float, default=TIMEOUT, metavar="SECONDS", help=help)
    parser.add_argument("--strict", action="store_true", help="as --exact, but exit with 1 unless it is proved")
    parser.add_argument("--witness", metavar="W.npz", help="save an input on which they differ, for `run --input`")
    help = f"how many inputs to generate, after any --input (default: {CASES})"
    parser.add_argument("--cases", type=int, default=CASES, metavar="N", help=help)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="for the generated inputs (default: 0)")
    add_tolerance(parser)
    flags.add_call(parser)


def execute(options: argparse.Namespace) -> int:
    check_array_output(options.witness, options.first, options.second)
    (first, second), arguments = read_call(options, options.first, options.second)
    search = {name: getattr(options, name) for name in ("cases", "seed", "rtol", "atol", "timeout")}
    search |= flags.call_of(options) | {"exact": options.exact or options.strict}
    with progress("proving", unit="s") as bar:
        bar.bar_format, start = f"{{desc}}: {{n}} of {options.timeout:g} s{{postfix}}", time.process_time()

        def tell(doing: str) -> None:
            bar.set_postfix_str(doing, refresh=False)
            bar.update(int(min(time.process_time() - start, options.timeout)) - bar.n)

        difference = diff(first, second, *arguments, progress=tell, **search)
    print(printable_lines(difference.reason))
    if difference.witness is not None and options.witness:
        save_arrays(options.witness, numbered("arg", difference.witness))
        print(printable(f"saved the input as {options.witness}"))
    elif difference.witness:
        print("to save the input, add --witness W.npz")
    return FOUND if difference.differs or (options.strict and difference.verdict != "proved") else DONE
