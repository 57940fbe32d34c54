"""Say whether the specification allows a backend's results: legal, illegal or undecided."""

import argparse
from pathlib import Path
from typing import Any

from ..api.questions import judge
from ..dialect.diagnostics import printable
from . import flags
from .inputs import read_call, read_inputs
from .status import DONE, FOUND

EXAMPLE = "qreduce judge model.mlir --input inputs.npz --claim results.npz"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=flags.PROGRAM)
    help = "the backend's results: a .npz, or a .npy or a literal for each result"
    parser.add_argument("--claim", action="append", required=True, metavar="RESULTS", help=help)
    help = "exit with 1 unless the claim is legal, or each of its elements lies inside a finite bound"
    parser.add_argument("--strict", action="store_true", help=help)
    flags.add_call(parser)
    add_assumptions(parser)


def add_assumptions(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("loosening what is assumed of the backend")
    group.add_argument("--ulp", type=float, metavar="N", help="a function such as exponential may be N ULP off")
    help = "a float dot may round its operands to N bits of significand, whatever its precision"
    group.add_argument("--operand-bits", type=flags.positive, metavar="N", help=help)
    help = "a float dot may round its partial sums to N bits of significand: 8 for bf16, 11 for f16"
    group.add_argument("--accumulator-bits", type=flags.positive, metavar="N", help=help)


def assumptions_of(options: argparse.Namespace) -> dict[str, Any]:
    """Those that are given, as the API's keyword arguments."""
    given = {name: getattr(options, name) for name in ("ulp", "operand_bits", "accumulator_bits")}
    return {name: value for name, value in given.items() if value is not None}


def execute(options: argparse.Namespace) -> int:
    (module,), arguments = read_call(options, options.file)
    claim = read_inputs(options.claim, flags.limits_of(options), "result")
    judgement = judge(module, *arguments, claim=claim, **flags.call_of(options), **assumptions_of(options))
    print(printable(str(judgement)))
    return FOUND if judgement.verdict == "illegal" or (options.strict and not judgement.bounded) else DONE
