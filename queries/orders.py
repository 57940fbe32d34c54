"""Does a result depend on the order of a reduction?"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..analysis.bits import same
from ..analysis.folds import Fold, fold_of, has_an_order
from ..analysis.trees import spread
from ..dialect.diagnostics import counted, some_of
from ..dialect.errors import CheckFailed
from ..dialect.limits import Limits
from ..dialect.types import Array, ElementType, TensorType, index_of, shape_text
from ..interpreter.evaluator import Frame
from ..interpreter.executable import Executable
from ..interpreter.options import Observer, Options
from ..interpreter.plan import may_hide_a_fold
from ..spec.collective import Collective
from ..spec.companions.contraction import Contraction
from ..spec.companions.shorthands import Shorthand, spelt_out
from ..spec.execution import Datum
from ..spec.op import Control, Op
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.ops.select_and_scatter import SelectAndScatter
from ..spec.pointwise import Pointwise
from ..spec.reduction import Reduction
from ..spec.schedules import SEQUENTIAL, Blocked, Random, Schedule, Tree
from .comparing import Tolerance, distance, numbers
from .wording import element_name, named, value_text

_AS_RUN = "run"  # in place of a schedule: `run` sums a long float dot in f64
_MANY_PRODUCTS, _MANY_UPDATES = 1 << 24, 1 << 20
_FEW_TERMS = 8  # so few that the trees below may be the left fold
_FOR_MANY_PRODUCTS = (Tree(), Blocked(32), Random(0))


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


def _require_agreement(op: Op, runs: Mapping[str, Sequence[Datum]], tolerance: Tolerance, process: str = "") -> None:
    """The first of the runs is the reference."""
    for i, type in enumerate(op.result_types):
        if not isinstance(type, TensorType):
            continue
        results, element = {schedule: np.asarray(run[i]) for schedule, run in runs.items()}, type.element
        reference, name = next(iter(results.values())), op.operation.results[i].name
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
                by_value.setdefault(value_text(result[index], element), []).append(schedule)
            width = max(map(len, by_value))
            rows = [f"  {value:>{width}}  {some_of(names, 4)}" for value, names in by_value.items()]
            share = f"{np.count_nonzero(exceeded)} of {counted(reference.size, 'element')}{process}"
            head = f"{share} beyond the tolerance ({tolerance}); {element_name(name, index)} is"
            raise _Found(op, "\n".join([head, *rows]), index, {s: r[index].item() for s, r in results.items()})


def _schedules(fold: Fold, operands: Sequence[Array], results: Sequence[Array]) -> list[Schedule]:
    """By the fold's own length: a short axis gets every kind of tree, however large the tensor is."""
    if isinstance(fold.op, Contraction):
        is_large = fold.count.terms > _FEW_TERMS and fold.count.terms * results[0].size > _MANY_PRODUCTS
        return [SEQUENTIAL, *(_FOR_MANY_PRODUCTS if is_large else spread(fold.count.terms))]
    if isinstance(fold.op, SelectAndScatter):  # `select` is folded too
        return spread(max(fold.count.terms, math.prod(fold.op.window_dimensions)))
    if isinstance(fold.op, ReduceWindow):  # padding is among the leaves
        return spread(math.prod(fold.op.window_dimensions))
    if not fold.in_order:  # a schedule orders all the updates at once, and few may meet in any one element
        updates = operands[fold.terms[0]].size
        seeds = range(16 if updates <= _MANY_UPDATES >> 4 else 4 if updates <= _MANY_UPDATES else 1)
        return list(dict.fromkeys([*spread(updates), *map(Random, seeds)]))
    return spread(fold.count.terms)


def _is_dot(op: Op) -> bool:
    return isinstance(spelt_out(op), Contraction)


class _EachOp(Observer):
    """Runs each fold again under other schedules, on the operands of the sequential run."""

    def __init__(self, tolerance: Tolerance) -> None:
        self.tolerance, self.has_exact_dots, self.longest = tolerance, False, 0
        self.left_open: Op | None = None  # the first that a backend may compute in an order of its own
        self.tried: dict[Schedule, None] = {}
        self.changing: set[Schedule] = set()  # those that change a bit somewhere
        self.changing_products: set[Schedule] = set()

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        fold = None if isinstance(op, Collective) else fold_of(spelt_out(op))
        if fold is None:
            is_open = op.traits.accuracy == "approximate" and not isinstance(op, Pointwise | Shorthand)
            if is_open or may_hide_a_fold(op, frame.plan):
                self.left_open = self.left_open or op
        elif not has_an_order(fold.op):
            self.has_exact_dots = True
            if isinstance(fold.op, Contraction) and fold.op.result.element.kind in ("float", "complex"):
                self.left_open = self.left_open or op  # a backend may sum the integers in that type
        else:
            self.longest = max(self.longest, 0 if _is_dot(op) else fold.count.terms)
            self._compare(op, results, self._reruns(frame, op, operands, _schedules(fold, operands, results)))

    def met(self, frame: Frame, op: Collective, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Reduction):
            runs = self._reruns(frame, op, operands, spread(len(operands)))
            for member, process in enumerate(op.group_of[frame.process]):
                own = {schedule: run[member] for schedule, run in runs.items()}
                self._compare(op, results[member], own, f" on process {process}")

    def _reruns(
        self, frame: Frame, op: Op, operands: Sequence[Datum], schedules: Sequence[Schedule]
    ) -> dict[Schedule, Sequence[Datum]]:
        self.tried.update(dict.fromkeys(schedules))
        option = "product_schedule" if _is_dot(op) else "schedule"
        return {s: frame.under(**{option: s}, observers=()).evaluate(op, operands) for s in schedules}

    def _compare(
        self, op: Op, results: Sequence[Datum], runs: dict[Schedule, Sequence[Datum]], process: str = ""
    ) -> None:
        changing = {
            s for s, run in runs.items() if not all(same(*pair).all() for pair in zip(run, results, strict=True))
        }
        if changing:
            is_dot = _is_dot(op)
            (self.changing_products if is_dot else self.changing).update(changing)
            by_name = {_AS_RUN if is_dot else str(SEQUENTIAL): results} | {str(s): run for s, run in runs.items()}
            _require_agreement(op, by_name, self.tolerance, process)

    def worth_a_run(self) -> list[Schedule]:
        """A random tree is slow on a long fold, so a whole run gets as many as its longest fold does."""
        changing = [s for s in self.tried if s in self.changing | self.changing_products]
        most = sum(isinstance(s, Random) for s in spread(self.longest))
        return [s for s in changing if not isinstance(s, Random)] + [s for s in changing if isinstance(s, Random)][
            :most
        ]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(map(str, dict.fromkeys([SEQUENTIAL, *sorted(self.tried, key=lambda s: isinstance(s, Random))])))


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
            reference = _AS_RUN if frame.options.product_schedule else str(SEQUENTIAL)
            _require_agreement(op, {reference: next(self.steps)[1], str(frame.schedule): results}, self.tolerance)


def orders(executable: Executable, arguments: Sequence[object], tolerance: Tolerance, limits: Limits) -> OrderReport:
    def run(schedule: Schedule | None, *observers: Observer) -> list[Array]:
        """None is the order of `qreduce run`."""
        products = schedule if schedule in each.changing_products else None
        options = Options(
            schedule=schedule or SEQUENTIAL, product_schedule=products, limits=limits, observers=observers
        )
        return executable.run(arguments, options)

    each, types, largest_gap = _EachOp(tolerance), [type.element for type in executable.result_types], 0.0
    try:
        with np.errstate(all="ignore"):
            sequential = run(None, each)
            # Each reduction is within the tolerance, but later ops may magnify what rounding changed.
            for schedule in each.worth_a_run():
                try:
                    pairs = list(zip(sequential, run(schedule), types, strict=True))
                    agree = all(a.shape == b.shape and not _exceeded(a, b, t, tolerance).any() for a, b, t in pairs)
                except CheckFailed as failure:
                    return OrderReport(True, f"the order matters: under {schedule}, {failure}", each.names)
                if not agree:
                    run(None, recorder := _Recorder())
                    run(schedule, _Follower(recorder, tolerance))
                    return OrderReport(True, f"the order matters: the results differ under {schedule}", each.names)
                largest_gap = max([largest_gap, *(float(distance(*pair).max(initial=0)) for pair in pairs)])
    except _Found as found:
        line, _ = found.op.program.source.place(found.op.operation.offset)
        reason = f"the order matters: {named(found.op)} has {found.text}"
        return OrderReport(True, reason, each.names, found.op.label, line, found.index, found.values)
    names = each.names
    caveat = f"; no schedule says how {named(each.left_open)} is computed" if each.left_open else ""
    if not each.tried:
        why = "its only sums are dots of integers, which are exact or wrap alike in any order" * each.has_exact_dots
        head = "there is no order to try" if caveat else f"the order cannot matter: {why or 'no reduction runs'}"
        return OrderReport(False, head + caveat, names)
    outcome = f"results at most {largest_gap:.3g} apart" if largest_gap else "the same results"
    reason = f"no op differs beyond the tolerance ({tolerance}): {len(names)} schedules give {outcome}{caveat}"
    return OrderReport(False, reason, names)
