"""Runs the processes of a grid as coroutines that meet at collectives. The order is deterministic."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..dialect.diagnostics import some_of
from ..dialect.errors import Deadlock
from ..spec.execution import Datum, Transfer
from ..spec.op import Op
from ..spec.process_grid import Grid, ProcessId

_MOST_NAMED = 8


@dataclass(slots=True)
class Arrival:
    """A process waits at `op` for its group. Once all are there, `conclude` gives each member's answer."""

    op: Op
    group: tuple[ProcessId, ...]
    channel: Hashable
    offer: Any
    conclude: Callable[[Sequence["Arrival"]], Sequence[list[Datum]]]


@dataclass(slots=True)
class Post:
    """A process sends or receives at `op`."""

    op: Op
    transfer: Transfer


# A coroutine waits, or yields another coroutine whose results it needs: calls then use none of Python's stack.
Coroutine: TypeAlias = Generator["Arrival | Post | Coroutine", Any, list[Datum]]


def advance(stack: list[Coroutine], answer: Any = None) -> Arrival | Post | list[Datum]:
    """Run a process until it waits or has its results."""
    while stack:
        try:
            request = stack[-1].send(answer)
        except StopIteration as stop:
            stack.pop()
            answer = stop.value
            continue
        if isinstance(request, Arrival | Post):
            return request
        stack.append(request)
        answer = None
    results: list[Datum] = answer
    return results


def run_grid(grid: Grid, coroutines: Sequence[Coroutine]) -> list[list[Datum]]:
    """The results of each process, in the order of their flattened ids."""
    stacks = {process: [coroutine] for process, coroutine in zip(grid.processes, coroutines, strict=True)}
    ready: deque[tuple[ProcessId, Any]] = deque((process, None) for process in stacks)
    meetings: dict[Hashable, dict[ProcessId, Arrival]] = {}
    results: dict[ProcessId, list[Datum]] = {}
    messages: dict[Hashable, deque[list[Datum]]] = defaultdict(deque)
    receivers: dict[Hashable, deque[tuple[ProcessId, Op]]] = defaultdict(deque)
    while ready:
        process, answer = ready.popleft()
        outcome = advance(stacks[process], answer)
        if isinstance(outcome, Post):
            channel, message = outcome.transfer.channel, outcome.transfer.message
            if message is None:
                receivers[channel].append((process, outcome.op))
            else:
                messages[channel].append(message)
                ready.append((process, []))
            if messages[channel] and receivers[channel]:
                ready.append((receivers[channel].popleft()[0], messages[channel].popleft()))
            continue
        if not isinstance(outcome, Arrival):
            results[process] = outcome
            continue
        key = outcome.group, outcome.channel
        present = meetings.setdefault(key, {})
        present[process] = outcome
        if len(present) == len(outcome.group):
            del meetings[key]
            ready.extend(zip(outcome.group, outcome.conclude([present[p] for p in outcome.group]), strict=True))
    if waiting := next((queue[0] for queue in receivers.values() if queue), None):
        process, op = waiting
        raise Deadlock(
            f"{op.program.place(op.operation)}: deadlock: {process_names([process])} waits at {op.label}, "
            "but no process sends to it, and there is no host"
        )
    if meetings:
        raise Deadlock(_who_waits(list(meetings.values()), set(results)))
    return [results[process] for process in stacks]


def process_names(processes: Sequence[ProcessId]) -> str:
    names = some_of([f"({replica}, {partition})" for replica, partition in processes], _MOST_NAMED)
    return f"process{'es' if len(processes) > 1 else ''} {names}"


def _who_waits(meetings: list[dict[ProcessId, Arrival]], finished: set[ProcessId]) -> str:
    lines = ["deadlock: no collective can complete. A process is named (replica, partition)."]
    for present in meetings[:_MOST_NAMED]:
        arrival = next(iter(present.values()))
        absent = [process for process in arrival.group if process not in present]
        kinds = {"already finished": [p for p in absent if p in finished]}
        kinds["waiting at another collective"] = [p for p in absent if p not in finished]
        awaited = " and for ".join(f"{process_names(some)}, {state}" for state, some in kinds.items() if some)
        place = arrival.op.program.place(arrival.op.operation)
        waits = "waits" if len(present) == 1 else "wait"
        lines.append(f"  {place}: {process_names(list(present))} {waits} at {arrival.op.label} for {awaited}")
    return "\n".join(lines)
