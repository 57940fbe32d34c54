"""A folder of files with a manifest. Only files that qreduce wrote, and nobody has changed, are ever replaced."""

import hashlib
import json
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from .. import __version__
from ..dialect.errors import InputError
from ..dialect.types import Array
from ..files.arrays import save_arrays
from ..files.writing import replacing

MANIFEST = "manifest.json"
VERSION = 1


def npz_bytes(arrays: Mapping[str, Array]) -> bytes:
    with tempfile.TemporaryDirectory(prefix="qreduce-") as scratch:
        save_arrays(path := Path(scratch, "arrays.npz"), arrays)
        return path.read_bytes()


class Folder:
    def __init__(self, path: str | os.PathLike[str], format: str) -> None:
        """Refuses a folder that cannot take the files, before any work is spent on them."""
        if not isinstance(path, str | os.PathLike) or not os.fspath(path):
            raise InputError(f"{path!r} is not the name of a folder")
        self.path, self.format = Path(path), format
        nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if os.path.lexists(folder))
        if not os.path.isdir(nearest) or not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"cannot write to {self.path}: {nearest} is not a folder that can be written")
        self._digests = self._earlier_digests()

    def write(self, files: Mapping[str, bytes], fields: Mapping[str, Any]) -> None:
        """The manifest comes last. It keeps the digests of earlier files, which stay where they are."""
        digests = {name: hashlib.sha256(data).hexdigest() for name, data in files.items()}
        present = {name: self._digest(name) for name in files if os.path.lexists(self.path / name)}
        if foreign := [name for name, own in present.items() if own not in (digests[name], self._digests.get(name))]:
            raise self._refusal(foreign[0], "has been changed, or was not written by qreduce")
        for name, data in files.items():
            if present.get(name) != digests[name]:
                self._write(name, data)
        self._digests |= digests
        manifest = {"format": self.format, "version": VERSION, "qreduce": __version__, **fields}
        self._write(MANIFEST, json.dumps(manifest | {"sha256": self._digests}, indent=2).encode() + b"\n")

    def _write(self, name: str, data: bytes) -> None:
        try:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {error.filename}: {error.strerror}") from None
        with replacing(self.path / name) as file:
            file.write(data)

    def _digest(self, name: str) -> str:
        try:
            path = self.path / name
            return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else "not a file"
        except OSError:
            return "unreadable"

    def _earlier_digests(self) -> dict[str, str]:
        path = self.path / MANIFEST
        if not os.path.lexists(path):
            return {}
        try:
            manifest = json.loads(path.read_bytes()) if path.is_file() else {}
            if (manifest["format"], manifest["version"]) == (self.format, VERSION):
                return dict(manifest["sha256"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            pass
        raise self._refusal(MANIFEST, f"is not version {VERSION} of a {self.format} manifest")

    def _refusal(self, name: str, why: str) -> InputError:
        return InputError(f"{self.path / name} {why}, so it is left alone; move it, or choose another folder")
