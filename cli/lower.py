"""Write a program as plain StableHLO with the same bits: no quantized types, no promotion, no batch_norm ops."""

import argparse
from pathlib import Path

from ..api.lowering import lower
from ..files.writing import check_output, replacing
from . import flags
from .status import DONE

EXAMPLE = "qreduce lower examples/worked/network_int8.mlir --arithmetic fixed-double -o plain.mlir"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=flags.PROGRAM)
    parser.add_argument("--output", "-o", metavar="OUT", help="write the program there, not to standard output")
    flags.add_arithmetic(parser)
    flags.add_grid(parser)
    flags.add_limits(parser, reading_only=True)


def execute(options: argparse.Namespace) -> int:
    check_output(options.output, [options.file])
    grid = {"replicas": options.replicas, "partitions": options.partitions}
    text = str(lower(options.file, limits=flags.limits_of(options), **grid, **flags.arithmetic_of(options)))
    if options.output in (None, "-"):
        print(text, end="")
    else:
        with replacing(options.output) as file:
            file.write(text.encode())
    return DONE
