"""The loop that combines updates into the rows of a table, one after another."""

from .code import Register, State
from .folds import power_within
from .machine import host
from .nests import Nest
from .points import Points


class Updates(Points):
    """The nest has an axis for the table's rows and one for the columns, and the updates have their own number of rows.

    Its `init` are two arrays of i64: the number of updates, and the row for each. A unit is a range of the table's
    rows, and skips the updates for all others. So one for a row that does not exist is skipped by every unit.
    """

    def __init__(self, nest: Nest, units: int) -> None:
        super().__init__(nest)
        self.units, self.width, code = units, min(nest.sizes[1], host().vector_bytes // 4), self.code
        share = -(-nest.sizes[0] // units)
        low, high = (code.intrinsic("umin", code.op("mul", n, share), nest.sizes[0]) for n in (self.FIRST, self.LAST))

        def update(row: Register, _: State) -> None:
            target = self.load(nest.init[1], {0: row}, 0, 1)
            is_own = code.op("icmp ult", code.op("sub", target, low), code.op("sub", high, low))
            code.when(is_own, lambda: self._row(row, target))

        code.loop(0, self.load(nest.init[0], {}, 0, 1), update)

    def _row(self, row: Register, target: Register) -> None:
        """Vectors may not overlap here, so the last columns take ever narrower ones."""
        code, nest, done = self.code, self.nest, 0

        def columns(start: Register, width: int) -> None:
            place, tables = {0: target, 1: start}, range(len(nest.inputs), len(nest.operands))
            old = [self.load(table, place, 1, width) for table in tables]
            self.store(self.combined(old, self.values(nest.terms, {0: row, 1: start}, 1, width)), place, 1)

        while rest := nest.sizes[1] - done:
            width = power_within(min(rest, self.width))
            code.loop(0, rest // width, lambda i, _: columns(code.op("add", code.op("mul", i, width), done), width))  # noqa: B023
            done += rest - rest % width
