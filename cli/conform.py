"""Run the conformance suite on a backend, and say label by label what it gets wrong."""

import argparse
import os
import sys
from contextlib import ExitStack

from ..conformance.baseline import Baseline
from ..conformance.export import export
from ..conformance.features import FEATURES
from ..conformance.preparing import KINDS, Preparation
from ..conformance.reports import json_report, junit_report, text_report
from ..conformance.runner import run_cases
from ..conformance.suite import cases_for
from ..conformance.suite_page import html_report
from ..dialect.diagnostics import counted, printable
from ..dialect.errors import InputError
from ..files.writing import replacing
from ..spec.fixed_point import STANDARD
from . import flags
from .backend_flags import BACKENDS, add_workers
from .progress import progress
from .status import DONE, FOUND

EXAMPLE = "qreduce conform reduce_c6 scatter --backend reference --backend xla"
_REPORTS = {"text": text_report, "json": json_report, "junit": junit_report, "html": html_report}
_SUFFIXES = {".txt": "text", ".json": "json", ".xml": "junit", ".html": "html"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    help = "a label, an op, or one case as LABEL-NAME (default: the whole suite)"
    parser.add_argument("selectors", nargs="*", metavar="LABEL|OP", help=help)
    help = f"{BACKENDS} (default: qreduce). Repeat it to compare backends"
    parser.add_argument("--backend", action="append", default=[], metavar="B", help=help)
    parser.add_argument("--kind", action="append", default=[], choices=KINDS, help="only such cases. It repeats")
    add_preparation(parser)
    parser.add_argument("--baseline", metavar="FILE", help="exit 1 only for a case that is not listed in this file")
    parser.add_argument("--update-baseline", action="store_true", help="list there the cases that do not pass")
    parser.add_argument("--format", choices=_REPORTS, default="text", help="how to write the report")
    parser.add_argument("--output", "-o", metavar="FILE", help="write the report there, not to standard output")
    help = f"write one more report, in the format of its suffix: {', '.join(_SUFFIXES)}. It repeats"
    parser.add_argument("--report", action="append", default=[], metavar="FILE", help=help)
    help = "write the cases as .mlir and .npz files with a manifest. Alone, it runs nothing"
    parser.add_argument("--export", metavar="DIR", help=help)
    add_workers(parser)


def add_preparation(parser: argparse.ArgumentParser) -> None:
    help = f"leave out the programs with a feature: {', '.join(FEATURES)}, or an element type. It repeats"
    parser.add_argument("--without", action="append", default=[], metavar="F", help=help)
    help = "lower each program to plain StableHLO before the backend gets it"
    parser.add_argument("--lower", action="store_true", help=help)
    flags.add_arithmetic(parser)


def preparation_of(options: argparse.Namespace) -> Preparation:
    without = [name.strip() for listed in options.without for name in listed.split(",")]
    return Preparation.checked(options.lower, options.arithmetic or STANDARD, without)


def execute(options: argparse.Namespace) -> int:
    formats, baseline = _formats(options), _baseline(options)
    cases = preparation_of(options).cases(cases_for(options.selectors), options.kind)
    if options.export is not None:
        export(cases, options.export)
        print(printable(f"wrote {counted(len(cases), 'case')} to {options.export}"), file=sys.stderr)
        if not (options.backend or options.output or formats or baseline or options.format != "text"):
            return DONE
    names = list(dict.fromkeys(options.backend or ["qreduce"]))
    with ExitStack() as stack:
        # Opened first, so that a long run does not end in a file that cannot be written.
        files = {path: stack.enter_context(replacing(path)) for path in formats}
        with progress("conform", len(cases) * len(names), "case") as bar:
            run = run_cases(cases, names, options.jobs, options.timeout, bar.update)
        if baseline and options.update_baseline:
            baseline.update(run.results)
        if baseline:
            run = run._replace(results=baseline.marked(run.results), baseline=options.baseline)
        for path, file in files.items():
            file.write(_REPORTS[formats[path]](run).encode())
        if options.output in (None, "-"):
            print(_REPORTS[options.format](run), end="")
    return DONE if all(result.outcome == "pass" or result._is_listed for result in run.results) else FOUND


def _formats(options: argparse.Namespace) -> dict[str, str]:
    """The format of each file that gets a report."""
    formats = {} if options.output in (None, "-") else {options.output: options.format}
    paths = [os.path.realpath(path) for path in (*formats, *options.report, options.baseline) if path]
    if twice := [path for path in paths if paths.count(path) > 1]:
        raise InputError(f"{twice[0]} is named twice; give each report and the baseline a file of its own")
    for path in options.report:
        if (suffix := os.path.splitext(path)[1].lower()) not in _SUFFIXES:
            raise InputError(f"cannot tell a format from the name {path}; end it in one of {', '.join(_SUFFIXES)}")
        formats[path] = _SUFFIXES[suffix]
    return formats


def _baseline(options: argparse.Namespace) -> Baseline | None:
    if options.baseline is None:
        if options.update_baseline:
            raise InputError("--update-baseline needs --baseline FILE")
        return None
    if options.update_baseline and not os.access(os.path.dirname(options.baseline) or ".", os.W_OK):
        raise InputError(f"cannot write {options.baseline}: its folder does not exist, or cannot be written")
    return Baseline(options.baseline, may_be_missing=options.update_baseline)
