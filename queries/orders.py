"""Does a result depend on the order of a reduction?"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..analysis.bounds import same
from ..dialect.diagnostics import counted
from ..dialect.errors import CheckFailed
from ..dialect.limits import Limits
from ..dialect.types import Array, ElementType, TensorType, shape_text
from ..interpreter.evaluator import Frame
from ..interpreter.executable import Executable
from ..interpreter.options import Observer, Options
from ..spec.batch_norm import BatchNorm
from ..spec.collective import Collective
from ..spec.execution import Datum
from ..spec.op import Control, Op
from ..spec.reduction import Reduction
from ..spec.schedules import SEQUENTIAL, Schedule, spread
from .comparing import Tolerance, distance, element_name, index_of, named, numbers, value_text


@dataclass(frozen=True)
class OrderReport:
    """The fields after `schedules` are None or empty unless the order matters."""

    differs: bool
    reason: str
    schedules: tuple[str, ...]  # all that were tried
    op: str | None = None
    line: int | None = None
    index: tuple[int, ...] | None = None
    values: dict[str, complex] = field(default_factory=dict)  # of that element, by schedule

    def __str__(self) -> str:
        return self.reason


class Workload(Observer):
    """`largest` is about the most elements that one op with a schedule has, or 0 if no such op runs."""

    largest = 0

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Reduction | BatchNorm):
            members = frame.grid.size if isinstance(op, Collective) else 1
            self.largest = max(self.largest, members, *(operand.size for operand in operands))


class _Found(Exception):
    def __init__(self, op: Op, text: str, index: tuple[int, ...] | None, values: dict[str, complex]) -> None:
        self.op, self.text, self.index, self.values = op, text, index, values


def _exceeded(reference: Array, other: Array, type: ElementType, tolerance: Tolerance) -> Array:
    """A sum that happens to cancel is measured against the typical element beside it."""
    if same(reference, other).all():
        return np.zeros(reference.shape, bool)
    magnitudes = np.abs(numbers(reference, type))
    finite = magnitudes[np.isfinite(magnitudes)]
    return tolerance.exceeded(reference, other, type, float(np.median(finite)) if finite.size else 0.0)


def _require_agreement(op: Op, runs: dict[Schedule, Sequence[Datum]], tolerance: Tolerance, process: str = "") -> None:
    for i, type in enumerate(op.result_types):
        if not isinstance(type, TensorType):
            continue
        results, element = {schedule: np.asarray(run[i]) for schedule, run in runs.items()}, type.element
        reference, name = results[SEQUENTIAL], op.operation.results[i].name
        if others := [(s, result.shape) for s, result in results.items() if result.shape != reference.shape]:
            text = (
                f"{name} has shape {shape_text(reference.shape)}, but {shape_text(others[0][1])} under {others[0][0]}"
            )
            raise _Found(op, text, None, {})
        exceeded = np.any([_exceeded(reference, result, element, tolerance) for result in results.values()], axis=0)
        if np.any(exceeded):
            gaps = np.max([distance(reference, result, element) for result in results.values()], axis=0)
            index = index_of(np.argmax(np.where(exceeded, gaps, -1)), reference.shape)
            by_value: dict[str, list[str]] = {}
            for schedule, result in results.items():
                by_value.setdefault(value_text(result[index], element), []).append(str(schedule))
            width = max(map(len, by_value))
            rows = [f"  {value:>{width}}  {_some(names)}" for value, names in by_value.items()]
            share = f"{np.count_nonzero(exceeded)} of {counted(reference.size, 'element')}{process}"
            head = f"{share} beyond the tolerance ({tolerance}); {element_name(name, index)} is"
            raise _Found(op, "\n".join([head, *rows]), index, {str(s): r[index].item() for s, r in results.items()})


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4} more" if len(names) > 4 else "")


class _EachOp(Observer):
    """Runs each reduction again under the other schedules, on the operands of the sequential run."""

    def __init__(self, schedules: Sequence[Schedule], tolerance: Tolerance) -> None:
        self.schedules, self.tolerance = schedules, tolerance
        self.changing: set[Schedule] = set()  # those that change a bit somewhere

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Reduction | BatchNorm) and not isinstance(op, Collective):
            self._compare(op, {SEQUENTIAL: results} | dict(self._reruns(frame, op, operands)))

    def met(self, frame: Frame, op: Collective, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Reduction):
            runs = {SEQUENTIAL: results} | dict(self._reruns(frame, op, operands))
            for member, process in enumerate(op.group_of[frame.process]):
                self._compare(op, {schedule: run[member] for schedule, run in runs.items()}, f" on process {process}")

    def _reruns(self, frame: Frame, op: Op, operands: Sequence[Datum]) -> Iterator[tuple[Schedule, Sequence[Datum]]]:
        return ((s, frame.under(schedule=s, observers=()).evaluate(op, operands)) for s in self.schedules)

    def _compare(self, op: Op, runs: dict[Schedule, Sequence[Datum]], process: str = "") -> None:
        changing = {
            s
            for s, run in runs.items()
            if not all(same(*pair).all() for pair in zip(run, runs[SEQUENTIAL], strict=True))
        }
        if changing:
            self.changing |= changing
            _require_agreement(op, runs, self.tolerance, process)


class _Recorder(Observer):
    def __init__(self) -> None:
        self.steps: list[tuple[Op, Sequence[Datum]]] = []

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if not isinstance(op, Control):
            self.steps.append((op, list(results)))


class _Follower(Observer):
    """Compares a run with the sequential one. Before they can take different ways, some condition differs."""

    def __init__(self, recorder: _Recorder, tolerance: Tolerance) -> None:
        self.steps, self.tolerance = iter(recorder.steps), tolerance

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if not isinstance(op, Control):
            _require_agreement(op, {SEQUENTIAL: next(self.steps)[1], frame.schedule: results}, self.tolerance)


def orders(executable: Executable, arguments: Sequence[object], tolerance: Tolerance, limits: Limits) -> OrderReport:
    def run(schedule: Schedule, *observers: Observer) -> list[Array]:
        return executable.run(arguments, Options(schedule=schedule, limits=limits, observers=observers))

    sequential = run(SEQUENTIAL, workload := Workload())
    if not workload.largest:
        return OrderReport(False, "the order cannot matter: no reduction runs", (str(SEQUENTIAL),))
    schedules = spread(workload.largest)
    names, types = tuple(map(str, [SEQUENTIAL, *schedules])), [type.element for type in executable.result_types]
    largest_gap = 0.0
    try:
        with np.errstate(all="ignore"):
            run(SEQUENTIAL, each := _EachOp(schedules, tolerance))
            # Each reduction is within the tolerance, but later ops may magnify what rounding changed.
            for schedule in (schedule for schedule in schedules if schedule in each.changing):
                try:
                    pairs = list(zip(sequential, run(schedule), types, strict=True))
                    agree = all(a.shape == b.shape and not _exceeded(a, b, t, tolerance).any() for a, b, t in pairs)
                except CheckFailed as failure:
                    return OrderReport(True, f"the order matters: under {schedule}, {failure}", names)
                if not agree:
                    run(SEQUENTIAL, recorder := _Recorder())
                    run(schedule, _Follower(recorder, tolerance))
                    return OrderReport(True, f"the order matters: the results differ under {schedule}", names)
                largest_gap = max([largest_gap, *(float(distance(*pair).max(initial=0)) for pair in pairs)])
    except _Found as found:
        line, _ = found.op.program.source.place(found.op.operation.offset)
        reason = f"the order matters: {named(found.op)} has {found.text}"
        return OrderReport(True, reason, names, found.op.label, line, found.index, found.values)
    outcome = f"results at most {largest_gap:.3g} apart" if largest_gap else "the same results"
    return OrderReport(
        False, f"no op differs beyond the tolerance ({tolerance}): {len(names)} schedules give {outcome}", names
    )
