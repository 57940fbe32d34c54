"""Keeps what probes see, for the checks that compare with it."""

import dataclasses
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..dialect.errors import CheckFailed, Unsupported
from ..dialect.program import Program
from ..dialect.types import Array, index_of
from ..spec.companions.probes import ExpectSerializedEq, Probe
from ..spec.conversion import widen
from ..spec.execution import Datum
from ..spec.op import Control, Op
from .evaluator import Frame
from .options import Observer, Options
from .plan import Plan


class Saved(NamedTuple):
    type: str
    values: Array


class Probes(Observer):
    def __init__(self) -> None:
        self._turns: Counter[tuple[Program, str]] = Counter()
        self._saved: dict[tuple[Program, str, int], Saved] = {}

    def evaluated(self, frame: Frame, op: Op, operands: Sequence[Datum], results: Sequence[Datum]) -> None:
        if isinstance(op, Probe):
            turn = self._turns[op.program, op.probe_id]
            self._turns[op.program, op.probe_id] += 1
            saved = Saved(str(op.operand.with_shape(operands[0].shape)), operands[0])
            self.probed(op.probe_id, saved)
            if (op.probe_id, turn) in _compared(frame.plan):
                self._saved[op.program, op.probe_id, turn] = saved._replace(values=saved.values.copy())
        elif isinstance(op, ExpectSerializedEq):
            found = self._saved.get((op.program, op.probe_id, op.iteration)) or self.saved_earlier(op)
            if fault := _fault(op, found, operands[0]):
                probe = f"probe {op.probe_id!r}, in turn {op.iteration},"
                raise CheckFailed(f"{op.program.place(op.operation)}: {op.name}: {probe} {fault}")

    def probed(self, probe_id: str, saved: Saved) -> None:
        """A probe has run."""

    def saved_earlier(self, op: ExpectSerializedEq) -> Saved | None:
        """By another run."""
        return None


def with_probes(options: Options, plan: Plan) -> Options:
    """No run may pass a check for want of an observer."""
    if not _compared(plan) or any(isinstance(observer, Probes) for observer in options.observers):
        return options
    return dataclasses.replace(options, observers=(*options.observers, Probes()))


def refuse_unobserved(plan: Plan, kinds: tuple[type[Op], ...]) -> None:
    """An observer does not see the steps of a reduction."""
    on_scalars = [region for op in plan.ops if not isinstance(op, Control) for region in plan.regions_run_by(op)]
    for op in plan.ops_within(on_scalars):
        if isinstance(op, kinds):
            place = op.program.place(op.operation)
            raise Unsupported(f"{place}: cannot run {op.name} inside a region that works on scalars")


def _compared(plan: Plan) -> set[tuple[str, int]]:
    def work_out() -> set[tuple[str, int]]:
        if turns := {(op.probe_id, op.iteration) for op in plan.ops if isinstance(op, ExpectSerializedEq)}:
            refuse_unobserved(plan, (Probe, ExpectSerializedEq))
        return turns

    return plan.remembered(_compared, work_out)


def _fault(op: ExpectSerializedEq, saved: Saved | None, expected: Array) -> str | None:
    if saved is None:
        return "has saved nothing"
    if saved.type != str(type := op.expected.with_shape(expected.shape)):
        return f"saved a {saved.type}, not a {type}"
    one, other = (widen(values, type.element.storage) for values in (saved.values, expected))
    if not (differs := np.asarray(one != other)).any():
        return None
    index = index_of(np.argmax(differs), differs.shape)
    return f"saved {one[index]} at {list(index)}, not {other[index]}"
