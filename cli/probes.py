"""What `run` does for interpreter.probe and interpreter.print. The folder is laid out as stablehlo-translate's."""

import csv
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from ..dialect.diagnostics import printable
from ..dialect.errors import InputError
from ..dialect.limits import Limits
from ..files.arrays import load_arrays, save_arrays
from ..files.reading import read_source
from ..files.writing import replacing
from ..interpreter.arguments import to_tensor
from ..interpreter.evaluator import Frame
from ..interpreter.executable import Executable
from ..interpreter.options import Observer
from ..interpreter.probes import Probes, Saved, refuse_unobserved
from ..spec.companions.probes import ExpectSerializedEq, Print, Probe
from ..spec.execution import Datum
from ..spec.op import Op
from .tensors import tensor_text


@contextmanager
def probe_observers(
    programs: Sequence[Executable], folder: str | None, output: TextIO, limits: Limits
) -> Iterator[tuple[Observer, ...]]:
    """None for programs without such ops, as an observer slows a run."""
    kinds = {type(op) for program in programs for op in program.plan.ops}
    printers = (_Printer(output),) if Print in kinds else ()
    for program in programs:
        refuse_unobserved(program.plan, (Print,) if folder is None else (Print, Probe))
    if folder is None or not kinds & {Probe, ExpectSerializedEq}:
        yield printers
        return
    probes = _Folder(folder, limits, is_written=Probe in kinds)
    try:
        yield (*printers, probes)
    finally:
        probes.write_index()


class _Printer(Observer):
    def __init__(self, output: TextIO) -> None:
        self._output = output

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Print):
            print(tensor_text(printable(op.operation.operands[0].name), operands[0], op.operand), file=self._output)


class _Folder(Probes):
    """A program with probes writes it anew. One that only checks compares with what is there."""

    def __init__(self, path: str, limits: Limits, *, is_written: bool) -> None:
        super().__init__()
        self._path, self._index, self._limits = path, os.path.join(path, "index.csv"), limits
        self._is_written = is_written
        self._rows: list[list[str]] = []
        if is_written:
            try:
                os.makedirs(path, exist_ok=True)
            except OSError as error:
                raise InputError(f"cannot make the folder {path!r}: {error.strerror}") from None
        else:
            self._rows = [row for row in csv.reader(read_source(self._index, limits).text.splitlines()) if len(row) > 2]

    def probed(self, probe_id: str, saved: Saved) -> None:
        path = os.path.join(self._path, f"probe{len(self._rows) + 1}.npy")
        save_arrays(path, {probe_id: saved.values})
        self._rows.append([probe_id, saved.type, path])

    def saved_earlier(self, op: ExpectSerializedEq) -> Saved | None:
        rows = [row for row in self._rows if row[0] == op.probe_id]
        if self._is_written or not 0 <= op.iteration < len(rows):
            return None
        _, *parts, listed = rows[op.iteration]
        type, path = ",".join(parts), os.path.join(self._path, os.path.basename(listed))  # the folder may have moved
        values = load_arrays(path, "result", self._limits)[0]
        is_as_expected = type == str(op.expected.with_shape(values.shape))
        return Saved(type, to_tensor(values, op.expected, path, self._limits) if is_as_expected else values)

    def write_index(self) -> None:
        if self._is_written:
            text = io.StringIO()
            csv.writer(text, lineterminator="\n").writerows(self._rows)
            with replacing(self._index) as file:
                file.write(text.getvalue().encode())
