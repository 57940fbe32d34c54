"""Say whether the specification allows a backend's results: legal, illegal or undecided."""

import argparse
from pathlib import Path

from ..api.questions import judge
from ..dialect.diagnostics import printable
from . import flags
from .inputs import read_inputs
from .status import DONE, FOUND

EXAMPLE = "qreduce judge model.mlir --input inputs.npz --claim results.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="StableHLO text; - is standard input")
    help = "the backend's results: a .npz, or a .npy or a literal for each result"
    parser.add_argument("--claim", action="append", required=True, metavar="RESULTS", help=help)
    flags.add_call(parser)


def execute(options: argparse.Namespace) -> int:
    limits = flags.limits_of(options)
    arguments, claim = read_inputs(options.input, limits), read_inputs(options.claim, limits, "result")
    judgement = judge(options.file, *arguments, claim=claim, **flags.call_of(options))
    print(printable(str(judgement)))
    return FOUND if judgement.verdict == "illegal" else DONE
