"""Run the conformance suite on a backend, and say label by label what it gets wrong."""

import argparse
import sys
from contextlib import ExitStack

from ..conformance.export import export
from ..conformance.page import html_report
from ..conformance.reports import json_report, junit_report, text_report
from ..conformance.runner import run_cases
from ..conformance.suite import cases_for
from ..dialect.diagnostics import counted, printable
from ..files.writing import replacing
from .backend_flags import BACKENDS, add_workers
from .progress import progress
from .status import DONE, FOUND

EXAMPLE = "qreduce conform reduce_c6 scatter --backend reference --backend xla"

_REPORTS = {"text": text_report, "json": json_report, "junit": junit_report, "html": html_report}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    help = "a label, an op, or one case as LABEL-NAME (default: the whole suite)"
    parser.add_argument("selectors", nargs="*", metavar="LABEL|OP", help=help)
    help = f"{BACKENDS} (default: qreduce). Repeat it to compare backends"
    parser.add_argument("--backend", action="append", default=[], metavar="B", help=help)
    parser.add_argument("--format", choices=_REPORTS, default="text", help="how to write the report")
    parser.add_argument("--output", "-o", metavar="FILE", help="write the report there, not to standard output")
    help = "write the cases as .mlir and .npz files with a manifest. Alone, it runs nothing"
    parser.add_argument("--export", metavar="DIR", help=help)
    add_workers(parser)


def execute(options: argparse.Namespace) -> int:
    cases = cases_for(options.selectors)
    if options.export is not None:
        export(cases, options.export)
        print(printable(f"wrote {counted(len(cases), 'case')} to {options.export}"), file=sys.stderr)
        if not (options.backend or options.output or options.format != "text"):
            return DONE
    names = list(dict.fromkeys(options.backend or ["qreduce"]))
    with ExitStack() as stack:
        # Opened first, so that a long run does not end in a file that cannot be written.
        file = stack.enter_context(replacing(options.output)) if options.output not in (None, "-") else None
        with progress("conform", len(cases) * len(names), "case") as bar:
            run = run_cases(cases, names, options.jobs, options.timeout, bar.update)
        report = _REPORTS[options.format](run)
        if file:
            file.write(report.encode())
        else:
            print(report, end="")
    return DONE if all(result.outcome == "pass" for result in run.results) else FOUND
