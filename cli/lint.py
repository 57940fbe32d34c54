"""Report every violation in programs, or in the folders that hold them, and fix what has one right answer."""

import argparse
import json
import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ..api.drafts import Applied, Checks, Draft
from ..dialect.diagnostics import Diagnostic, counted, printable
from ..dialect.errors import InputError, LimitExceeded, ParseError
from ..dialect.garbage import no_garbage_collection
from ..files.editing import encoded_like
from ..files.programs import Translated, is_program, source_of
from ..files.reading import STANDARD_INPUT, decoded, display_name, read_whole
from ..files.writing import replacing
from . import flags
from .findings import findings_text, wants_colour
from .settings import Settings, SettingsFinder, label_fault
from .status import DONE, FOUND, status_of

EXAMPLE = "qreduce lint examples/reduce.mlir --strict"

_FORMATS = ("text", "json", "sarif")
_JSON_FIELDS = ("file", "line", "column", "end_line", "end_column", "severity", "label", "message", "help", "origin")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="a file, a folder of programs, or - for stdin")
    parser.add_argument("--fix", action="store_true", help="apply the fixes that have one right answer")
    help = "write nothing, and print every fix as a diff, those that change values too"
    parser.add_argument("--diff", action="store_true", help=help)
    parser.add_argument("--format", choices=_FORMATS, default="text", help="how to print the findings")
    help = "by default on a terminal, unless NO_COLOR is set"
    parser.add_argument("--color", choices=("auto", "always", "never"), default="auto", help=help)
    help = "print each finding, also where several share a label and a line of your source"
    parser.add_argument("--no-fold", action="store_true", help=help)
    flags.add_grid(parser)
    group = parser.add_argument_group("settings", "These win over qreduce.toml, and [tool.qreduce] in pyproject.toml.")
    group.add_argument("--strict", action=argparse.BooleanOptionalAction, help="fail on warnings too")
    help = "require an error for each expected-error comment, and fail on every other error"
    group.add_argument("--verify-diagnostics", action=argparse.BooleanOptionalAction, help=help)
    help = "leave out the findings with this label too. Repeat it for more"
    group.add_argument("--ignore", action="extend", type=_labels, default=[], metavar="LABEL", help=help)
    help = "skip these files or folders in a search. Repeat it for more"
    group.add_argument("--exclude", action="append", metavar="PATTERN", help=help)
    group.add_argument("--force-exclude", action="store_true", help="skip an excluded path even if it is named")
    group.add_argument("--isolated", action="store_true", help="read no settings file")
    flags.add_limits(parser, reading_only=True)


def _labels(text: str) -> list[str]:
    labels = [label.strip() for label in text.split(",")]
    if fault := next(filter(None, map(label_fault, labels)), None):
        raise argparse.ArgumentTypeError(fault)
    return labels


def execute(options: argparse.Namespace) -> int:
    if options.diff and options.format != "text":
        raise InputError(f"--diff prints a diff, so it cannot go with --format {options.format}")
    search, linter = _Search(options), _Linter(options)
    entries = list(search.entries())  # so that a wrong setting is met before any file is changed
    has_other_output = options.diff or (options.fix and STANDARD_INPUT in options.paths)
    stream = sys.stderr if has_other_output else sys.stdout
    colour = wants_colour(stream, options.color)
    found: list[Diagnostic] = []
    status = DONE
    for entry, settings in entries:
        own = linter.lint(entry, settings) if isinstance(entry, str) else [entry]
        found += own
        status = max(status, status_of(own, strict=settings.strict))
        if options.format == "text" and own:
            print(findings_text(own, colour=colour, folds=not options.no_fold), file=stream)
    if options.format == "json":
        rows = [{field: getattr(entry, field) for field in _JSON_FIELDS} for entry in found]
        print(json.dumps(rows, indent=2), file=stream)
    elif options.format == "sarif":
        from .sarif import sarif_log

        print(json.dumps(sarif_log(found), indent=2), file=stream)
    else:
        errors = sum(diagnostic.severity == "error" for diagnostic in found)
        files = sum(isinstance(entry, str) for entry, _ in entries)
        counts = counted(errors, "error"), counted(len(found) - errors, "warning"), counted(files, "file")
        sys.stdout.flush()
        print("{} and {} in {}".format(*counts) + linter.account(), file=sys.stderr)
    return max(status, FOUND if options.diff and linter.applied else DONE)


class _Search:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self._finder = options, SettingsFinder()

    def entries(self) -> Iterator[tuple[str | Diagnostic, Settings]]:
        """Each file to check, and a diagnostic for each folder that cannot be listed or holds no program."""
        for path in dict.fromkeys(self.options.paths):
            settings = self._settings(os.path.dirname(os.path.abspath(path)) if os.path.isfile(path) else path)
            if self.options.force_exclude and settings.excludes_with_folders(path):
                continue
            yield from self._inside(path) if os.path.isdir(path) else [(path, settings)]

    def _inside(self, path: str) -> Iterator[tuple[str | Diagnostic, Settings]]:
        errors: list[OSError] = []
        is_empty = True
        for folder, subfolders, names in os.walk(path, onerror=errors.append):
            settings = self._settings(folder)
            inner = [os.path.join(folder, name) for name in sorted(subfolders) if not name.startswith(".")]
            files = list(filter(is_program, (os.path.join(folder, name) for name in sorted(names))))
            subfolders[:] = [os.path.basename(each) for each in inner if not settings.excludes(each)]
            is_empty &= not files and len(subfolders) == len(inner)
            yield from ((file, settings) for file in files if not settings.excludes(file))
        faults = [_not_checked(each.filename, f"cannot list {each.filename}: {each.strerror}") for each in errors]
        if is_empty and not errors:
            faults.append(_not_checked(path, f"{path} holds no .mlir file"))
        yield from ((fault, self._settings(path)) for fault in faults)

    def _settings(self, folder: str) -> Settings:
        """The nearest to the folder, or else to the working one, with the flags on top."""
        options, here = self.options, Path.cwd()
        found = None if options.isolated else self._finder.nearest(folder) or self._finder.nearest(here)
        settings = found or Settings(here)
        if options.exclude:
            settings = replace(settings, root=here, exclude=tuple(options.exclude))
        given = {key: flag for key in ("strict", "verify_diagnostics") if (flag := getattr(options, key)) is not None}
        return replace(settings, ignore=(*settings.ignore, *options.ignore), **given)


class _Linter:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.limits = options, flags.limits_of(options)
        self.applied: list[Applied] = []
        self.fixable = 0

    @no_garbage_collection()
    def lint(self, path: str, settings: Settings) -> list[Diagnostic]:
        """The findings that are left in the file."""
        options, limits = self.options, self.limits
        checks = Checks(
            ignore=settings.ignore,
            verify_diagnostics=settings.verify_diagnostics,
            replicas=options.replicas,
            partitions=options.partitions,
            limits=limits,
        )
        try:
            data = read_whole(path, limits)
            try:
                source = source_of(data, display_name(path), limits)
            except ParseError as error:
                self._pass_on(path, data)
                return error.diagnostics
        except (InputError, LimitExceeded) as error:
            label = "unreadable-file" if isinstance(error, InputError) else "limit-exceeded"
            return [_not_checked(path, str(error), label)]
        if isinstance(source, Translated):
            self._pass_on(path, data)
            return Draft(source, None, checks).findings
        if not (options.fix or options.diff):
            del data
            draft = Draft(source, source.text, checks)
            self.fixable += sum(draft.right_fix(found) is not None for found in draft.findings)
            return draft.findings
        draft = Draft(source, decoded(data), checks)
        try:
            return self._show_fixes(draft, bytes(data)) if options.diff else self._fix(draft, bytes(data), path)
        except InputError as error:
            self._pass_on(path, data)
            return [_not_checked(path, str(error)), *draft.findings]

    def account(self) -> str:
        """What the count of findings goes on to say of fixes."""
        if self.options.diff and self.applied:
            right = sum(not fix.changes_values for _, fix in self.applied)
            return f"; the diff fixes {len(self.applied)}, of which --fix would fix {right}"
        if self.applied:
            return f", after fixing {len(self.applied)}"
        return f"; --fix can fix {self.fixable}" * bool(self.fixable)

    def _fix(self, draft: Draft, data: bytes, path: str) -> list[Diagnostic]:
        fixed, applied = draft.fixed()
        if applied:
            data = encoded_like(data, fixed.saved or "", display_name(path))
        if applied and path != STANDARD_INPUT:
            if not os.path.isfile(path):
                raise InputError(f"cannot fix {path}, which is not a regular file; give - to fix standard input")
            with replacing(path) as file:
                file.write(data)
        self._pass_on(path, data)
        self.applied += applied
        return fixed.findings

    def _show_fixes(self, draft: Draft, data: bytes) -> list[Diagnostic]:
        from .unified_diffs import for_a_terminal, unified_diff

        fixed, applied = draft.fixed(changing_values=True)
        if not applied:
            return draft.findings
        name, old, new = draft.source.name, draft.saved or "", fixed.saved or ""
        colour = wants_colour(sys.stdout, self.options.color)
        is_shown = colour or sys.stdout.isatty()
        if is_shown or b"\0" in data[:8]:  # patch cannot read UTF-16 in any case
            diff = unified_diff(old.encode(), new.encode(), os.fsencode(name))
        else:
            diff = unified_diff(data, encoded_like(data, new, name), os.fsencode(name))
        _write(f"{for_a_terminal(diff.decode(errors='replace'), colour=colour)}\n".encode() if is_shown else diff)
        for found, fix in applied:
            if fix.changes_values:
                print(printable(f"{name}: this changes values: {fix.title} [{found.label}]"), file=sys.stderr)
        self.applied += applied
        return draft.findings

    def _pass_on(self, path: str, data: bytes | memoryview) -> None:
        """With --fix, standard input comes out again, fixed or not, as an editor puts that in its place."""
        if path == STANDARD_INPUT and self.options.fix and not self.options.diff:
            _write(bytes(data))


def _write(data: bytes) -> None:
    sys.stdout.flush()
    if hasattr(sys.stdout, "buffer"):
        sys.stdout.buffer.write(data)
    else:
        sys.stdout.write(data.decode(errors="replace"))
    sys.stdout.flush()


def _not_checked(path: str, message: str, label: str = "unreadable-file") -> Diagnostic:
    return Diagnostic(label=label, severity="error", message=message, file=display_name(path), line=1, column=1)
