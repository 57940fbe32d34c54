"""Keeps the values of a whole run within the memory limit."""

import pickle
import tempfile
from collections.abc import Sequence
from typing import IO

from ...dialect.program import Value
from ...interpreter.executable import flattened
from ...spec.execution import Datum


class Store:
    """Past `room` bytes, the oldest values move to a temporary file."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._held: dict[Value, Datum] = {}
        self._offsets: dict[Value, int] = {}
        self._file: IO[bytes] | None = None

    def __contains__(self, value: Value) -> bool:
        return value in self._held or value in self._offsets

    def __getitem__(self, value: Value) -> Datum:
        if value in self._held:
            return self._held[value]
        assert self._file is not None
        self._file.seek(self._offsets[value])
        return pickle.load(self._file)  # the file has no name, so it holds only what was written below

    def __setitem__(self, value: Value, datum: Datum) -> None:
        self._room += size_of([self._held.pop(value, ())]) - size_of([datum])
        self._held[value] = datum
        while self._room < 0:
            oldest = next(iter(self._held))
            self._file = self._file or tempfile.TemporaryFile(prefix="qreduce-")  # noqa: SIM115
            self._offsets[oldest] = self._file.seek(0, 2)
            pickle.dump(self._held[oldest], self._file)
            self._room += size_of([self._held.pop(oldest)])

    def close(self) -> None:
        if self._file:
            self._file.close()


def size_of(data: Sequence[Datum]) -> int:
    return sum(array.nbytes for array in flattened(data))
