"""Find the first op of a model that a backend gets wrong, crashes on or refuses, and a small program that shows it."""

import argparse
import json
import os
import sys
from pathlib import Path

from ..conformance.bisecting import PROGRAM, TIMEOUT, VALUES, bisect, listing, signature_of
from ..conformance.bisection_page import html_report
from ..dialect.diagnostics import printable, printable_lines
from ..queries.bisect.report import Bisection
from . import flags
from .backend_flags import BACKENDS, add_timeout
from .inputs import read_call
from .judge import add_assumptions, assumptions_of
from .progress import progress
from .status import DONE, FOUND

EXAMPLE = "qreduce bisect model.mlir --input inputs.npz --backend iree --output bug"

_LONGEST_SHOWN = 4000  # characters of a reproducer


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help=flags.PROGRAM)
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--backend", metavar="B", help=BACKENDS)
    source.add_argument("--values", metavar="T.npz", help="what a device dumped, named as in a trace")
    parser.add_argument("--output", "-o", metavar="DIR", help="write the smallest program and input that fail there")
    parser.add_argument("--format", choices=("text", "json", "html"), default="text", help="how to print the report")
    parser.add_argument("--lower", action="store_true", help="give the backend the model on plain types")
    flags.add_inputs(parser)
    parser.add_argument("--function", metavar="F", help="the function to run (default: @main, or the only one)")
    flags.add_arithmetic(parser)
    add_assumptions(parser)
    add_timeout(parser, TIMEOUT)
    flags.add_limits(parser)
    parser.set_defaults(replicas=None, partitions=None)


def execute(options: argparse.Namespace) -> int:
    (module,), arguments = read_call(options, options.file, signature_of=signature_of)
    keywords = {name: getattr(options, name) for name in ("backend", "values", "output", "function", "arithmetic")}
    with progress("bisect", unit=" steps") as bar:

        def tell(doing: str) -> None:
            is_news = not bar.disable and bar.desc != doing and bar.n > 0
            bar.set_description_str(doing, refresh=is_news)
            bar.update()

        report = bisect(
            module,
            *arguments,
            lower=options.lower,
            timeout=options.timeout,
            limits=flags.limits_of(options),
            progress=tell,
            **keywords,
            **assumptions_of(options),
        )
    if options.format == "json":
        print(json.dumps(report.as_json(), indent=2))
    elif options.format == "html":
        print(html_report(report), end="")
    else:
        print(printable_lines(str(report)), flush=True)
    if report.reproducer and (options.output or options.format == "text"):
        _show_reproducer(report, options.output)
    return FOUND if report.op else DONE


def _show_reproducer(report: Bisection, folder: str | None) -> None:
    if folder:
        print(printable(f"wrote {os.path.join(folder, PROGRAM)} and {VALUES}"), file=sys.stderr)
    elif len(text := listing(report)) <= _LONGEST_SHOWN:
        print(f"\n{printable_lines(text)}")
    else:
        print("--output DIR writes the reproducer", file=sys.stderr)
