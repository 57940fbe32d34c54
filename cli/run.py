"""Verify a program, then interpret it and print its results."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from ..api.running import executables
from ..dialect.errors import Error, InputError
from ..dialect.types import Array, TensorType
from ..files.arrays import numbered, save_arrays
from ..interpreter.options import ENGINES, Options
from ..spec.schedules import parse_schedule
from . import flags
from .inputs import Inputs, check_array_output
from .probes import probe_observers
from .status import DONE
from .tensors import tensor_json, tensor_text
from .watching import Watch

EXAMPLE = "qreduce run examples/reduce.mlir --input '[[100, 100, 100, 100], [1, 2, 3, 4]]'"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=flags.PROGRAM)
    parser.add_argument("--output", "-o", metavar="OUT.npz", help="save the results as result0, result1, ...")
    help = "the order of every reduction: sequential (default), tree, blocked:N or random:SEED"
    parser.add_argument("--schedule", metavar="S", default="sequential", help=help)
    help = "fast (default) compiles loops where the `native` extra is installed and they pay; numpy never does; "
    help += "native compiles all that it can; definition is the specification's literal text. All give the same bits"
    parser.add_argument("--engine", choices=ENGINES, default="fast", help=help)
    parser.add_argument("--trace", metavar="T.npz", help="save every value by its name, also if the run stops early")
    help = "print the range, headroom, saturation and wrapping of each reduction and quantization"
    parser.add_argument("--stats", action="store_true", help=help)
    help = "save what each interpreter.probe sees as probeN.npy, and list them in index.csv"
    parser.add_argument("--probe-output-dir", metavar="DIR", help=help)
    parser.add_argument("--format", choices=("text", "json"), default="text", help="how to print the results")
    flags.add_call(parser)


def execute(options: argparse.Namespace) -> int:
    if options.trace and options.output and os.path.realpath(options.trace) == os.path.realpath(options.output):
        raise InputError(f"--trace and --output both name {options.output}; give each a file of its own")
    for path in (options.output, options.trace):
        check_array_output(path, options.file)
    limits, schedule = flags.limits_of(options), parse_schedule(options.schedule)
    inputs = Inputs(options)
    programs = executables(inputs.module(options.file), **flags.call_of(options))
    calls = [(program, inputs.arguments(program)) for program in programs]
    prints = sys.stderr if options.format == "json" else sys.stdout
    probes = probe_observers(programs, options.probe_output_dir, prints, limits)
    watch = Watch(programs, trace=options.trace is not None, stats=options.stats)
    try:
        with watch.observers() as watchers, probes as probing:
            how = Options(schedule=schedule, engine=options.engine, limits=limits, observers=watchers + probing)
            results = numbered("result", [result for program, own in calls for result in program.run(own, how)])
    except Error:
        if watch.trace and watch.trace.values:
            save_arrays(options.trace, watch.trace.values)
        if watch.stats_json():
            _print(options.format, None, [], watch)
        raise
    if options.output:
        save_arrays(options.output, results)
    if watch.trace:
        save_arrays(options.trace, watch.trace.values)
    _print(options.format, results, [type for program in programs for type in program.result_types], watch)
    return DONE


def _print(format: str, results: dict[str, Array] | None, types: list[TensorType], watch: Watch) -> None:
    """A run that stopped early has no results."""
    if format == "json":
        report: dict[str, Any] = {}
        if results is not None:
            report["results"] = list(map(tensor_json, results, results.values(), types))
        if watch.statistics:
            report["stats"] = watch.stats_json()
        print(json.dumps(report))
        return
    parts = [] if results is None else ["\n".join(map(tensor_text, results, results.values(), types)) or "no results"]
    print("\n\n".join([*parts, watch.stats_text()] if watch.statistics else parts))
