"""What happens when a group of processes meets at a collective."""

from collections.abc import Hashable, Sequence

from ..dialect.errors import Deadlock
from ..dialect.printer import attribute_text
from ..dialect.types import types_text
from ..spec.collective import Collective
from ..spec.execution import Datum, Share
from ..spec.op import Op
from ..spec.reduction import Reduction
from .context import Context
from .kernels.combiners import combiners_of
from .processes import Arrival, process_names


def arrival_at(op: Collective, operands: Sequence[Datum], frame: Context) -> Arrival | None:
    """None for a process that is in no group."""
    group = op.group_of.get(frame.process)
    return None if group is None else Arrival(op, group, op.channel_id, (operands, frame), _conclude)


def sharing(op: Op, share: Share) -> Arrival:
    return Arrival(
        op, share.group, op.operation, share.offer, lambda members: [[m.offer for m in members]] * len(members)
    )


def _conclude(members: Sequence[Arrival]) -> Sequence[list[Datum]]:
    _require_agreement(members)
    operands = [member.offer[0] for member in members]
    # Each process reduces with its own region, so one evaluation serves only those whose regions must agree.
    evaluated: dict[Hashable, list[Datum]] = {}
    keys: dict[Hashable, Hashable | None] = {}
    answers = []
    for position, member in enumerate(members):
        op, frame = member.op, member.offer[1]
        assert isinstance(op, Collective)
        if op.operation not in keys:
            keys[op.operation] = _what_it_computes(op, frame)
        key = keys[op.operation] or position
        if key not in evaluated:
            evaluated[key] = frame.evaluate(op, operands)
            for observer in frame.options.observers:
                observer.met(frame, op, operands, evaluated[key])
        answers.append(list(evaluated[key][position]))
    return answers


def _what_it_computes(op: Collective, frame: Context) -> Hashable | None:
    """A key that is equal for ops that must give the same results, or None if a region reads the process's values."""
    if not all((body := frame.plan.scalar_program(region)) and not body.captured for region in op.operation.regions):
        return None
    if isinstance(op, Reduction) and frame.options.uses_kernels and not frame.options.observers:
        (reducer,) = combiners_of(op.reducer, frame)
        if reducer.operation:
            return reducer.operation, reducer.elements
    return op.operation


def _require_agreement(members: Sequence[Arrival]) -> None:
    first = members[0].op
    for process, member in zip(members[0].group, members, strict=True):
        if member.op is not first and (difference := _difference(first, member.op)):
            ours, theirs = (process_names([p]) for p in (members[0].group[0], process))
            raise Deadlock(
                f"{first.program.place(first.operation)}: the collective cannot complete: {ours} brings "
                f"{difference[0]}, but {theirs} brings {difference[1]} at {first.program.place(member.op.operation)}"
            )


def _difference(one: Op, other: Op) -> tuple[str, str] | None:
    return next((pair for pair in zip(_terms(one), _terms(other), strict=False) if pair[0] != pair[1]), None)


def _terms(op: Op) -> list[str]:
    """What the members of a group must agree on. They have already found the same group and channel."""
    grouping = ("replica_groups", "channel_handle", "use_global_device_ids")
    keys = [field.key for field in op.attribute_fields if field.within is None and field.key not in grouping]
    attributes = op.operation.attributes
    settings = [f"{key} = {attribute_text(attributes[key])}" if key in attributes else f"no {key}" for key in keys]
    return [op.name, types_text(op.operand_types), *settings]
