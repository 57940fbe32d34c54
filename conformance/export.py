"""Writes the suite as plain .mlir and .npz files, for harnesses with no Python."""

import os
from collections.abc import Sequence
from typing import Any

from ..files.arrays import numbered
from .case import Case
from .folder import Folder, npz_bytes
from .literals import type_text
from .runner import controls_of


def export(cases: Sequence[Case], path: str | os.PathLike[str]) -> None:
    folder = Folder(path, "qreduce-suite")
    files: dict[str, bytes] = {}
    entries = []
    exported = {case.id for case in cases}
    for case in cases:
        stem = f"{case.label}/{case.name}"
        entry: dict[str, Any] = {"id": case.id, "label": case.label, "name": case.name, "kind": case.kind}
        entry |= {"note": case.note, "program": f"{stem}.mlir"}
        files[f"{stem}.mlir"] = case.text.encode()
        if case.kind == "invalid":
            entry["also_breaks"] = case.also_breaks
            entry["controls"] = [control.id for control in controls_of(case) if control.id in exported]
        if case.kind == "value":
            arrays = numbered("arg", list(case.arguments)) | numbered("result", list(case.expected))
            files[f"{stem}.npz"] = npz_bytes(arrays)
            entry["values"] = f"{stem}.npz"
            entry["types"] = {key: type_text(array) for key, array in arrays.items()}
            entry["tolerances"] = list(map(float, case.tolerances)) or [0.0] * len(case.expected)
        entries.append(entry)
    folder.write(files, {"cases": entries})
