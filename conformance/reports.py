"""A run of the suite as text, JSON or JUnit XML."""

import json
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from xml.etree import ElementTree

from tabulate import tabulate

from ..dialect.diagnostics import counted, printable
from .literals import listed
from .runner import OUTCOMES, Result, Run

_JSON_FIELDS = ("label", "name", "kind", "backend", "outcome", "reason")


def grouped(results: Iterable[Result], key: Callable[[Result], str]) -> dict[str, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def tally(results: Iterable[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in OUTCOMES if counts[outcome])


def title(run: Run, backend: str) -> str:
    return printable(f"{backend} ({run.versions[backend]})" if run.versions[backend] else backend)


def reproduction(result: Result) -> str:
    return printable(
        shlex.join(["qreduce", "conform", result._case.id, "--backend", result.backend, *result._case.flags])
    )


def listing(result: Result) -> str:
    """The case's program, with its values and the backend's in comments."""
    case = result._case
    lines = [f"// {case.id}: {case.kind}", *(f"// {line}" for line in case.note.splitlines())]
    lines += [case.text.strip("\n"), *listed("arg", case.arguments), *listed("expected", case.expected)]
    return "\n".join(lines + (listed("got", result._given) if result.outcome == "fail" else []))


def text_report(run: Run) -> str:
    """A run of one case shows its program too."""
    is_one_case = len(run.results) == len(run.versions)
    parts = []
    for result in run.results:
        if result.outcome != "pass" and (is_one_case or not result._is_listed):
            head = printable(f"{result.outcome}: {result._case.id} on {result.backend}: {result.reason}")
            parts.append(f"{head}\n{listing(result)}\n" if is_one_case else f"{head}\n  {reproduction(result)}")
    if is_one_case and not parts:
        parts.append(listing(run.results[0]) + "\n")
    elif parts and not is_one_case:
        parts.append("")
    rows = [
        [label, *map(tally, grouped(own, lambda result: result.backend).values())]
        for label, own in grouped(run.results, lambda result: result.label).items()
    ]
    parts += [tabulate(rows, ["label", *map(printable, run.versions)]), ""]
    for backend, own in grouped(run.results, lambda result: result.backend).items():
        parts.append(f"{title(run, backend)}: {counted(len(own), 'case')}: {tally(own)}")
    return "\n".join([*parts, *against_baseline(run)]) + "\n"


def against_baseline(run: Run) -> list[str]:
    if run.baseline is None:
        return []
    new = [result for result in run.results if result.outcome != "pass" and not result._is_listed]
    mended = [result for result in run.results if result.outcome == "pass" and result._is_listed]
    known = sum(result._is_listed for result in run.results) - len(mended)
    lines = [f"now passes: {result._case.id} on {result.backend}" for result in mended]
    summary = f"{run.baseline}: {counted(len(new), 'new failure')}, {known} known, {len(mended)} now passing"
    return list(map(printable, [*lines, summary + ("; drop those with --update-baseline" if mended else "")]))


def json_report(run: Run) -> str:
    rows = [
        {key: getattr(result, key) for key in _JSON_FIELDS} | ({"listed": result._is_listed} if run.baseline else {})
        for result in run.results
    ]
    return json.dumps(rows, indent=2) + "\n"


def junit_report(run: Run) -> str:
    """`unsupported` is a failure, not a skip: a backend that refuses everything must not come out green.

    Only what the baseline lists is skipped.
    """
    root = ElementTree.Element("testsuites", _counts("qreduce conform", run.results))
    for backend, own in grouped(run.results, lambda result: result.backend).items():
        suite = ElementTree.SubElement(root, "testsuite", _counts(printable(backend), own))
        for result in own:
            classname = printable(f"{backend}.{result.label}")
            test = ElementTree.SubElement(suite, "testcase", classname=classname, name=result._case.id)
            if result.outcome != "pass":
                tag = "skipped" if result._is_listed else "error" if result.outcome == "crash" else "failure"
                fault = ElementTree.SubElement(test, tag, type=result.outcome, message=printable(result.reason))
                fault.text = f"{reproduction(result)}\n\n{listing(result)}\n"
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "us-ascii", xml_declaration=True)
    return document.decode() + "\n"


def _counts(name: str, results: Sequence[Result]) -> dict[str, str]:
    counts = Counter(result.outcome for result in results if not result._is_listed)
    skipped = sum(result._is_listed and result.outcome != "pass" for result in results)
    failures = counts["fail"] + counts["unsupported"]
    found = {"name": name, "tests": str(len(results)), "failures": str(failures), "errors": str(counts["crash"])}
    return found | ({"skipped": str(skipped)} if skipped else {})
