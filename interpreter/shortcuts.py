"""A region as it runs when nobody watches: calls are inlined, chains are fused, and operands are handed over."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from ..dialect.program import Region, Value
from ..dialect.types import Array, is_static
from ..spec.companions.control_flow import Caller
from ..spec.companions.layout import BitcastConvert, Rearrangement
from ..spec.companions.sources import Constant
from ..spec.op import Op
from .fusion import postponable
from .instructions import Instruction, with_lifetimes
from .kernels.pointwise import postponed
from .memory import SMALL

DEEPEST_INLINED = 8
_MOST_INLINED = 256  # instructions for one call


class Shortcut(NamedTuple):
    constants: dict[Value, Array]  # small ones, which need no instruction
    instructions: list[Instruction]


def shortcut(region: Region, planned: Mapping[Region, Sequence[Instruction]]) -> Shortcut:
    constants: dict[Value, Array] = {}
    flat = _without_relabelling(_inlined(planned[region], planned, DEEPEST_INLINED), region.returned)
    waiting = postponable(flat, region.returned)
    kept: list[Instruction] = []
    skipped: list[Op] = []
    for step in flat:
        if _is_folded(step, constants):
            skipped += [step.op, *step.skipped]
        else:
            step = replace(step, kernel=postponed, is_postponed=True, size=0) if step in waiting else step
            kept.append(replace(step, skipped=[*skipped, *step.skipped]) if skipped else step)
            skipped = []
    instructions = with_lifetimes(kept, region.returned)
    for step in instructions:
        step.handed_over = [value for value in step.last_uses if value not in (*step.captured, *step.results)]
        step.last_uses = [value for value in step.last_uses if value not in step.handed_over]
    return Shortcut(constants, instructions)


def _without_relabelling(instructions: Sequence[Instruction], returned: Sequence[Value]) -> list[Instruction]:
    """A bitcast that only puts a quantized type on integers, or takes it off, leaves its readers the operand."""
    named = {*returned, *(value for step in instructions for value in step.captured)}
    names: dict[Value, Value] = {}
    kept, skipped = [], list[Op]()
    for step in instructions:
        op, operands = step.op, [names.get(value, value) for value in step.operands]
        is_idle = (
            isinstance(op, BitcastConvert)
            and not step.is_deferred
            and op.operand.element.storage is op.result.element.storage
        )
        if is_idle and step.results[0] not in named:
            names[step.results[0]] = operands[0]
            skipped += [op, *step.skipped]
        else:
            step = replace(step, operands=operands, skipped=[*skipped, *step.skipped]) if names else step
            kept.append(replace(step, kernel=pass_on, size=0) if is_idle else step)
            skipped = []
    return kept


def _is_folded(step: Instruction, constants: dict[Value, Array]) -> bool:
    if not isinstance(step.op, Constant | Rearrangement) or step.is_deferred or step.size > SMALL:
        return False
    if not all(operand in constants for operand in step.operands):
        return False
    execution: Any = None  # these ask nothing of it
    (constant,) = step.op.evaluate([constants[operand] for operand in step.operands], execution)
    constant.flags.writeable = False
    constants[step.results[0]] = constant
    return True


def _inlined(
    instructions: Sequence[Instruction], planned: Mapping[Region, Sequence[Instruction]], depth: int
) -> list[Instruction]:
    flat = []
    for step in instructions:
        body = step.op.function.body if isinstance(step.op, Caller) and depth else None
        if body and len(planned[body]) <= _MOST_INLINED and all(map(is_static, body.type.inputs + body.type.outputs)):
            inner = _inlined(planned[body], planned, depth - 1)
            if len(inner) <= _MOST_INLINED and all(each.is_simple and not each.captured for each in inner):
                flat += _renamed(step, body, inner)
                continue
        flat.append(step)
        if depth < DEEPEST_INLINED and (not step.is_simple or len(flat) > _MOST_INLINED):
            return flat  # enough to show the caller that it cannot be inlined
    return flat


def _renamed(call: Instruction, body: Region, instructions: Sequence[Instruction]) -> list[Instruction]:
    """The callee's instructions on the caller's values, and on new ones."""
    names = dict(zip(body.arguments, call.operands, strict=True))
    passed_on = {}  # the results that are an argument, or another result again
    for value, result in zip(body.returned, call.results, strict=True):
        if names.setdefault(value, result) is not result:
            passed_on[result] = names[value]
    renamed = []
    for step in instructions:
        results = [names.setdefault(value, Value(value.name, value.type)) for value in step.results]
        renamed.append(replace(step, operands=[names[value] for value in step.operands], results=results))
    if passed_on:
        values = {"operands": list(passed_on.values()), "results": list(passed_on), "captured": []}
        renamed.append(replace(call, kernel=pass_on, is_simple=True, is_deferred=False, size=0, **values))  # type: ignore[arg-type]
    elif renamed:
        renamed[-1].skipped = [*renamed[-1].skipped, call.op]
    return renamed


def pass_on(op: Op, operands: Sequence[Array], frame: object) -> list[Array]:
    return list(operands)
