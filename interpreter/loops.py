"""stablehlo.while when nobody watches. Its state is handed from turn to turn, and a loop that goes on is compiled."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..analysis.regions.scalar_programs import ScalarProgram, scalar_program
from ..dialect.program import Region
from ..dialect.types import Array, TensorType
from ..spec.companions.control_flow import While
from ..spec.execution import Datum, Invoke
from .context import Context
from .formulas import Graph
from .kernels.scalars import on_scalars
from .kernels.slicing import is_unshared
from .loop_layout import LoopLayout
from .memory import owner_of
from .native import engine as native
from .native.code import Uncompilable
from .native.loops import loop_kernel, run_loop
from .plan import Plan
from .processes import Coroutine

_FIRST_TRY = 64  # turns; laying a loop out takes about as long as half of them
_SECONDS_AN_OP = 1.5e-5  # twice its time, as a loop that has come so far is taken to go as far again


def loop(op: While, state: list[Datum], frame: Context, plan: Plan, invoke: Callable[[Invoke], Coroutine]) -> Coroutine:
    """It empties `state`, as each turn does, so that the body can update its arguments in place."""
    has_tensors = all(isinstance(type, TensorType) for type in op.operand_types)
    is_counted = bool(frame.options.observers) or not has_tensors
    programs = [None if is_counted else _scalar_program(region, plan) for region in (op.cond, op.body)]
    cond, body = (program and on_scalars(program, frame.values) for program in programs)
    limit, turns, counted = frame.limits.loop_steps, 0, 0
    next_try = 0 if frame.options.engine == "native" else _FIRST_TRY
    while True:
        if turns == next_try and has_tensors and native.may_compile(frame, native.FEWEST_POINTS):
            turns += _compiled_turns(op, state, frame, plan, turns - counted, limit - turns)
            counted, next_try = turns, 2 * next_try or -1
        if not (cond(*[x[()] for x in state]) if cond else (yield invoke(Invoke(op.cond, state))))[0]:
            return state
        turns += 1
        if turns > limit:
            frame.limits.require("loop_steps", turns, "the loop goes on")
        if body:
            state = list(map(np.asarray, body(*[x[()] for x in state])))
        else:
            turn = invoke(Invoke(op.body, state))
            state.clear()
            state = yield turn


def _scalar_program(region: Region, plan: Plan) -> ScalarProgram | None:
    return plan.remembered((region, loop), lambda: scalar_program(region, plan.program, is_loop=True))


def _compiled_turns(op: While, state: list[Array], frame: Context, plan: Plan, taken: int, most: int) -> int:
    """Advance the state natively, if that can be done and pays after `taken` more turns. It gives the turns."""
    refused: set[Any] = plan.remembered((op.operation, Uncompilable), set)
    how = frame.schedule, frame.options.product_schedule
    if how in refused:
        return 0
    changed = [i for i, value in enumerate(op.body.returned) if value is not op.body.arguments[i]]
    fresh = [i for i in changed if not (is_unshared(state, i) and state[i].flags.c_contiguous)]
    if not frame.memory.has_room_for(sum(state[i].nbytes for i in fresh)):
        return 0
    arrays = [np.empty(x.shape, x.dtype) if i in fresh else x for i, x in enumerate(state)]
    cond, body = LoopLayout(frame, []), LoopLayout(frame, [arrays[i] for i in changed])
    try:
        pred = cond.stored(cond.results(op.cond, plan.shortcut(op.cond), arrays)[0])
        _carry(body, body.results(op.body, plan.shortcut(op.body), arrays), arrays)
    except Uncompilable:
        refused.add(how)
        return 0
    ops = sum(len(plan.shortcut(region).instructions) + 1 for region in (op.cond, op.body))
    if (kernel := loop_kernel(frame, cond.line, body.line, taken * ops * _SECONDS_AN_OP)) is None:
        return 0
    for i in fresh:
        arrays[i][...] = state[i]
    state[:] = arrays
    frame.memory.hold(arrays)
    return run_loop(kernel, cond.line, pred, body.line, most)


def _carry(layout: LoopLayout, results: list[Any], state: list[Array]) -> None:
    """Write the results over the state. One that reads any of what is written is first set aside."""
    pairs = [(result, x) for result, x in zip(results, state, strict=True) if result is not x]
    if not all(x.size for _, x in pairs):
        raise Uncompilable
    written = {id(owner_of(x)) for _, x in pairs}

    def is_safe(result: Any) -> bool:
        return not any(id(owner_of(x)) in written for x in Graph([result]).arrays)

    for result, x in [(result if is_safe(result) else layout.copied(result), x) for result, x in pairs]:
        layout.add(x.shape, [result], [x])
