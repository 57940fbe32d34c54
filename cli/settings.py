"""The linter's settings: qreduce.toml, or `[tool.qreduce]` in pyproject.toml."""

import os
import tomllib
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from ..dialect.diagnostics import abbreviated, nearest
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS
from ..files.reading import decoded, read_whole
from .status import NOT_CHECKED

_FLAGS = ("strict", "verify-diagnostics")
_LISTS = ("ignore", "exclude")


@dataclass(frozen=True)
class Settings:
    root: Path  # where the patterns of `exclude` start
    strict: bool = False
    verify_diagnostics: bool = False
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()

    def excludes(self, path: str | Path) -> bool:
        """A pattern fits the name alone, or the whole path from `root`."""
        whole = Path(os.path.abspath(path))
        for pattern in self.exclude:
            from_root = Path(os.path.normpath(pattern)).as_posix()
            spelt = whole.as_posix() if os.path.isabs(pattern) else Path(os.path.relpath(whole, self.root)).as_posix()
            if any(fnmatchcase(spelt, each) for each in (from_root, from_root.replace("**/", ""))):
                return True
            if fnmatchcase(whole.name, pattern.rstrip("/")):
                return True
        return False

    def excludes_with_folders(self, path: str | Path) -> bool:
        whole = Path(os.path.abspath(path))
        return any(map(self.excludes, [whole, *(folder for folder in whole.parents if self.root in folder.parents)]))


class SettingsFinder:
    """Reads each folder's settings once."""

    def __init__(self) -> None:
        self._own: dict[Path, Settings | None] = {}

    def nearest(self, folder: str | Path) -> Settings | None:
        start = Path(os.path.abspath(folder))
        for each in (start, *start.parents):
            if each not in self._own:
                self._own[each] = _read(each / "qreduce.toml") or _read(each / "pyproject.toml")
            if found := self._own[each]:
                return found
        return None


def label_fault(label: str) -> str | None:
    """Why this label cannot be ignored."""
    from ..verifier.labels import all_labels

    if label in NOT_CHECKED:
        return f"{label} cannot be ignored: a file that was not checked would look clean"
    if label in (known := all_labels()):
        return None
    meant = nearest(label.lower(), frozenset(known), 0.5)
    advice = f"did you mean {meant}?" if meant else "each finding ends with its label, in brackets"
    return f"there is no label {abbreviated(label)!r}; {advice}"


def _read(path: Path) -> Settings | None:
    is_shared = path.name == "pyproject.toml"
    if not os.path.isfile(path) or (is_shared and not os.access(path, os.R_OK)):
        return None
    text = decoded(read_whole(str(path), DEFAULT_LIMITS))
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        if is_shared and "tool.qreduce" not in text:  # another tool's trouble
            return None
        raise InputError(f"{path} is not valid TOML: {error}") from None
    tools = table.get("tool")
    if isinstance(tools, dict) and "qreduce" in tools and (is_shared or len(table) == len(tools) == 1):
        return _checked(tools["qreduce"], f"{path}: [tool.qreduce]", path.parent)
    return None if is_shared else _checked(table, str(path), path.parent)


def _checked(table: object, place: str, root: Path) -> Settings:
    if not isinstance(table, dict):
        raise InputError(f"{place} must be a table")
    fields: dict[str, Any] = {}
    for key, value in table.items():
        given = abbreviated(repr(value))
        if key in _FLAGS:
            if not isinstance(value, bool):
                raise InputError(f"{place}: {key} must be true or false, not {given}")
        elif key in _LISTS:
            if not isinstance(value, list) or not all(isinstance(entry, str) for entry in value):
                raise InputError(f"{place}: {key} must be a list of strings, not {given}")
        else:
            meant = nearest(key.lower(), frozenset(_FLAGS + _LISTS))
            advice = f"did you mean {meant}?" if meant else f"the keys are {', '.join(sorted(_FLAGS + _LISTS))}"
            raise InputError(f"{place} has an unknown key {abbreviated(key)!r}; {advice}")
        fields[key.replace("-", "_")] = tuple(value) if key in _LISTS else value
    if fault := next(filter(None, map(label_fault, fields.get("ignore", ()))), None):
        raise InputError(f"{place}: in ignore, {fault}")
    return Settings(root, **fields)
