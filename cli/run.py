"""Verify a program, then interpret it and print its results."""

import argparse
import json
from pathlib import Path

from ..api.module import parse
from ..api.running import executables
from ..files.arrays import numbered, save_arrays
from ..interpreter.options import ENGINES, Options
from ..spec.schedules import parse_schedule
from . import flags
from .inputs import read_inputs
from .status import DONE
from .tensors import tensor_json, tensor_text

EXAMPLE = "qreduce run examples/reduce.mlir --input '[[100, 100, 100, 100], [1, 2, 3, 4]]'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="StableHLO text; - is standard input")
    parser.add_argument("--output", "-o", metavar="OUT.npz", help="save the results as result0, result1, ...")
    help = "the order of every reduction: sequential (default), tree, blocked:N or random:SEED"
    parser.add_argument("--schedule", metavar="S", default="sequential", help=help)
    help = "fast (default), or the specification's literal definitions; both give the same bits"
    parser.add_argument("--engine", choices=ENGINES, default="fast", help=help)
    parser.add_argument("--format", choices=("text", "json"), default="text", help="how to print the results")
    flags.add_call(parser)


def execute(options: argparse.Namespace) -> int:
    limits = flags.limits_of(options)
    how = Options(schedule=parse_schedule(options.schedule), engine=options.engine, limits=limits)
    programs = executables(parse(options.file, limits=limits), **flags.call_of(options))
    arguments = read_inputs(options.input, limits)
    results = numbered("result", [result for program in programs for result in program.run(arguments, how)])
    types = [type for program in programs for type in program.result_types]
    if options.output:
        save_arrays(options.output, results)
    if options.format == "json":
        print(json.dumps({"results": list(map(tensor_json, results, results.values(), types))}))
    else:
        print("\n".join(map(tensor_text, results, results.values(), types)) or "no results")
    return DONE
