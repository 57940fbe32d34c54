"""What `run` shows beside its results: the trace, the statistics and its progress."""

import dataclasses
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from ..dialect.diagnostics import abbreviated, counted, printable
from ..interpreter.evaluator import Frame
from ..interpreter.executable import Executable
from ..interpreter.options import Observer
from ..queries.stats.stalls import Stalls
from ..queries.stats.statistics import Statistic, Statistics, loses_most
from ..queries.trace import Trace
from ..spec.execution import Datum
from ..spec.op import Op

_SECONDS_BETWEEN_UPDATES = 0.2


class Watch:
    def __init__(self, programs: Sequence[Executable], *, trace: bool, stats: bool) -> None:
        self.programs = programs
        self.trace = Trace(programs) if trace else None
        self.statistics = Statistics(programs) if stats else None

    @contextmanager
    def observers(self) -> Iterator[tuple[Observer, ...]]:
        stalls = Stalls([program.program for program in self.programs])
        with ExitStack() as stack:
            is_terminal = sys.stderr is not None and sys.stderr.isatty()
            counter = stack.enter_context(_showing_progress(self.programs)) if is_terminal else None
            watching = self.trace, self.statistics, stalls if stalls.suspects else None, counter
            yield tuple(observer for observer in watching if observer)
        for note in stalls.notes if sys.stderr else ():
            print(f"note: {printable(note)}", file=sys.stderr)

    def stats_json(self) -> list[dict[str, Any]]:
        """JSON has no infinity, so it is spelt as in the results."""
        rows = map(dataclasses.asdict, self.statistics.report() if self.statistics else [])
        return [{key: str(x) if x in (math.inf, -math.inf) else x for key, x in row.items()} for row in rows]

    def stats_text(self) -> str:
        from tabulate import tabulate  # only here, as it is slow to load

        report = self.statistics.report() if self.statistics else []
        rows = [
            (
                row.line,
                printable(row.name),
                row.op,
                abbreviated(row.type.removeprefix("!quant.uniform"), 28),
                "-" if row.minimum is None else f"{_number(row.minimum)} to {_number(row.maximum)}",
                "-" if row.headroom is None else f"{row.headroom:.2f}",
                *(row.elements, row.saturated_low, row.saturated_high, row.wrapped),
                "-" if row.sqnr is None else f"{row.sqnr:.1f}",
            )
            for row in report
        ]
        if not rows:
            return "no reduction or quantization ran"
        headers = ["line", "value", "op", "type", "range", "headroom (bits)", "elements"]
        headers += ["saturated low", "high", "wrapped", "SQNR (dB)"]
        sides = "right", *["left"] * 4, *["right"] * 6
        return "\n".join([tabulate(rows, headers, "plain", disable_numparse=True, colalign=sides), *_findings(report)])


def _findings(report: Sequence[Statistic]) -> Iterator[str]:
    def place(row: Statistic) -> str:
        return f"{printable(row.name)} ({row.op}, line {row.line})"

    def clipped(row: Statistic) -> int:
        """What a fused ReLU cuts off does not count."""
        return row.saturated_high if row.has_fused_relu else row.saturated

    if worst := loses_most(report):
        before = "" if worst.input_sqnr == math.inf else f", from {worst.input_sqnr:.1f} dB in its inputs"
        yield f"{place(worst)} loses most to rounding: its SQNR is {worst.sqnr:.1f} dB{before}"
    if clipping := [row for row in report if clipped(row)]:
        worst = max(clipping, key=lambda row: clipped(row) / row.elements)
        beside = ", beside what its fused ReLU cuts off" * (worst.has_fused_relu and worst.saturated_low > 0)
        yield f"{place(worst)} clips most: {clipped(worst)} of {counted(worst.elements, 'element')}{beside}"


def _number(value: float | None) -> str:
    return str(value) if isinstance(value, int) and abs(value) < 1 << 70 else f"{value:.5g}"


class _OpCounter(Observer):
    needs_every_op = False  # so that a run is as fast on a terminal as in a pipe

    def __init__(self, programs: Sequence[Executable]) -> None:
        bodies = [program.function.body for program in programs if program.function.body]
        self.places = {op: i for i, op in enumerate((op for body in bodies for op in body.operations[:-1]), 1)}
        self.done = self.in_all = 0

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        self.in_all += 1
        self.done = max(self.done, self.places.get(op.operation, 0))


@contextmanager
def _showing_progress(programs: Sequence[Executable]) -> Iterator[Observer]:
    """The bar counts the entry function's ops. A thread draws it, so that its clock runs during one long op too."""
    from .progress import progress  # only here, as it is slow to load

    counter, finished = _OpCounter(programs), threading.Event()
    with progress("running", len(counter.places), "op") as bar:

        def draw() -> None:
            while not finished.wait(_SECONDS_BETWEEN_UPDATES):
                bar.set_postfix_str(f"{counter.in_all:,} with those in calls and loops", refresh=False)
                bar.miniters = 0  # or tqdm learns to skip updates that add nothing
                bar.update(counter.done - bar.n)

        drawer = threading.Thread(target=draw, daemon=True)
        drawer.start()
        try:
            yield counter
        finally:
            finished.set()
            drawer.join()
