"""Report every violation in programs, or in the folders that hold them."""

import argparse
import json
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..api.module import verify
from ..dialect.diagnostics import Diagnostic, abbreviated, counted, nearest
from ..dialect.errors import InputError, LimitExceeded
from ..files.programs import is_program
from ..files.reading import display_name
from . import flags
from .status import NOT_CHECKED, status_of

EXAMPLE = "qreduce lint examples/reduce.mlir --strict"

_FORMATS = ("text", "json", "sarif")
_JSON_FIELDS = ("file", "line", "column", "severity", "label", "message", "help", "origin")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder of programs, or - for stdin")
    parser.add_argument("--format", choices=_FORMATS, default="text", help="how to print the findings")
    parser.add_argument("--strict", action="store_true", help="fail on warnings too")
    help = "leave out the findings with this label. Repeat it for more"
    parser.add_argument("--ignore", action="extend", type=_labels, default=[], metavar="LABEL", help=help)
    flags.add_grid(parser)
    flags.add_limits(parser, reading_only=True)


def _labels(text: str) -> list[str]:
    from ..verifier.labels import all_labels

    labels, known = [label.strip() for label in text.split(",")], all_labels()
    for label in labels:
        if label in NOT_CHECKED:
            raise argparse.ArgumentTypeError(f"{label} cannot be ignored: a file that was not checked would look clean")
        if label not in known:
            meant = nearest(label.lower(), frozenset(known), 0.5)
            advice = f"did you mean {meant}?" if meant else "each finding ends with its label, in brackets"
            raise argparse.ArgumentTypeError(f"there is no label {abbreviated(label)!r}; {advice}")
    return labels


def execute(options: argparse.Namespace) -> int:
    found: list[Diagnostic] = []
    files = 0
    for entry in _files(options.paths):
        files += isinstance(entry, str)
        own = _lint(entry, options) if isinstance(entry, str) else [entry]
        own = [diagnostic for diagnostic in own if diagnostic.label not in options.ignore]
        found += own
        if options.format == "text" and own:
            print("\n".join(map(str, own)))
    if options.format == "json":
        print(json.dumps([{field: getattr(entry, field) for field in _JSON_FIELDS} for entry in found], indent=2))
    elif options.format == "sarif":
        from .sarif import sarif_log

        print(json.dumps(sarif_log(found), indent=2))
    else:
        errors = sum(diagnostic.severity == "error" for diagnostic in found)
        counts = counted(errors, "error"), counted(len(found) - errors, "warning"), counted(files, "file")
        print("{} and {} in {}".format(*counts), file=sys.stderr)
    return status_of(found, strict=options.strict)


def _files(paths: Sequence[str]) -> Iterator[str | Diagnostic]:
    """Each file to check, and a diagnostic for each folder that cannot be listed or holds no program."""
    for path in dict.fromkeys(paths):
        if not os.path.isdir(path):
            yield path
            continue
        errors: list[OSError] = []
        files: list[str] = []
        for folder, subfolders, names in os.walk(path, onerror=errors.append):
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            files += filter(is_program, (os.path.join(folder, name) for name in sorted(names)))
        yield from files
        for error in errors:
            yield _not_checked(error.filename, "unreadable-file", f"cannot list {error.filename}: {error.strerror}")
        if not files and not errors:
            yield _not_checked(path, "unreadable-file", f"{path} holds no .mlir file")


def _lint(path: str, options: argparse.Namespace) -> list[Diagnostic]:
    try:
        grid = {"replicas": options.replicas, "partitions": options.partitions}
        return verify(Path(path), **grid, limits=flags.limits_of(options))
    except (InputError, LimitExceeded) as error:
        return [
            _not_checked(path, "unreadable-file" if isinstance(error, InputError) else "limit-exceeded", str(error))
        ]


def _not_checked(path: str, label: str, message: str) -> Diagnostic:
    return Diagnostic(label=label, severity="error", message=message, file=display_name(path), line=1, column=1)
