"""Run generated programs on a backend, judge its results, and shrink each illegal result or crash to a small file."""

import argparse
import os
import shlex

from ..api.module import parse
from ..api.running import run
from ..conformance.backends.opening import opened
from ..conformance.backends.protocol import Backend
from ..conformance.findings import read_reproducer
from ..conformance.fuzzing import DEFAULT_CASES, DEFAULT_SHRINK, Campaign, assess, campaign
from ..dialect.diagnostics import counted, printable
from ..dialect.errors import InputError, Unsupported
from .backend_flags import BACKENDS, add_workers
from .conform import add_preparation, preparation_of
from .flags import positive
from .progress import progress
from .status import COULD_NOT, DONE, FOUND

EXAMPLE = "qreduce fuzz scatter reduce_window --backend xla --seed 1 --cases 200"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "ops", nargs="*", metavar="OP", help="a core op, dot_general or convolution (default: all of them, in turn)"
    )
    parser.add_argument("--backend", required=True, action="append", metavar="B", help=BACKENDS)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="picks the programs (default: 0)")
    help = f"how many programs to generate (default: {DEFAULT_CASES})"
    parser.add_argument("--cases", type=positive, default=DEFAULT_CASES, metavar="N", help=help)
    help = f"how many more runs may go into shrinking each finding (default: {DEFAULT_SHRINK})"
    parser.add_argument("--shrink", type=int, default=DEFAULT_SHRINK, metavar="N", help=help)
    help = "the folder for the findings, made only if there is one (default: findings)"
    parser.add_argument("--output", "-o", default="findings", metavar="DIR", help=help)
    help = "generate nothing, but run and judge these findings' .mlir files again"
    parser.add_argument("--replay", nargs="+", metavar="FILE", help=help)
    add_preparation(parser)
    add_workers(parser)


def execute(options: argparse.Namespace) -> int:
    if len(set(options.backend)) > 1:
        raise InputError("fuzz runs one backend at a time; give --backend once")
    if options.replay and options.ops:
        raise InputError("--replay runs files, so it takes no OP")
    preparation = preparation_of(options)
    if options.replay and (options.lower or options.without):
        raise InputError("--replay runs files as they are, so it takes neither --lower nor --without")
    with opened(options.backend[0], options.jobs, options.timeout) as backend:
        if options.replay:
            return _replay(options.replay, backend, preparation.arithmetic)
        with progress("fuzz", options.cases, "program") as bar:
            found = campaign(
                options.ops,
                backend,
                options.seed,
                options.cases,
                options.output,
                bar.update,
                preparation,
                options.shrink,
            )
    _report(found, backend.name, options.output, () if options.lower else preparation.flags)
    if found.counts["unsupported"] == options.cases:
        raise Unsupported(f"{backend.name} refused every program, so nothing was compared; `qreduce conform` says why")
    return FOUND if found.findings else DONE


def _report(found: Campaign, backend: str, folder: str, flags: tuple[str, ...]) -> None:
    for finding in found.findings:
        features = f" with {', '.join(finding.features)}" if finding.features else ""
        path = os.path.join(folder, f"{finding.name}.mlir")
        again = shlex.join(["qreduce", "fuzz", "--backend", backend, *flags, "--replay", path])
        head = f"{finding.outcome}: {finding.op}{features} ({counted(finding.count, 'program')})"
        print("\n  ".join(map(printable, [head, finding.reason, again])))
    counts = ", ".join(f"{count} {outcome}" for outcome, count in found.counts.items() if count)
    total, findings = counted(sum(found.counts.values()), "program"), counted(len(found.findings), "finding")
    print(printable(f"{backend}: {total}: {counts}; {findings}"))


def _replay(paths: list[str], backend: Backend, arithmetic: str) -> int:
    requests = [read_reproducer(path)._replace(arithmetic=arithmetic) for path in paths]
    for path, request in zip(paths, requests, strict=True):  # a backend is not to blame for a file that cannot run
        run(parse(request.text, name=path), *request.arguments or (), arithmetic=arithmetic)
    trials = list(map(assess, requests, backend.ask(requests)))
    for path, trial in zip(paths, trials, strict=True):
        print(printable(": ".join(filter(None, [path, trial.outcome, trial.reason]))))
    if any(trial.symptom for trial in trials):
        return FOUND
    return COULD_NOT if any(trial.outcome == "unsupported" for trial in trials) else DONE
