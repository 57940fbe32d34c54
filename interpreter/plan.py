"""What can be worked out about a region before it runs: its ops, and when each value is last used."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from ..dialect.errors import Unsupported
from ..dialect.program import Function, Operation, Program, Region, Value
from ..dialect.types import TOKEN, TensorType, TupleType, Type
from ..spec.op import Control, Op
from ..spec.registry import full_name, op_class
from .context import Memo
from .instructions import Instruction as Instruction
from .instructions import instruction_of, with_lifetimes
from .memory import MOST_AXES
from .shortcuts import Shortcut, shortcut


class Plan(Memo):
    """The instructions of every region that a function can reach. Making it refuses what cannot be run."""

    def __init__(self, program: Program, entry: Function) -> None:
        super().__init__(program)
        self.instructions: dict[Region, list[Instruction]] = {}
        self.captured: dict[Region, tuple[Value, ...]] = {}
        pending = [self._body(entry, entry.operation)]
        while pending:
            region = pending.pop()
            if region not in self.instructions:
                ops = [self._runnable(operation) for operation in region.operations[:-1]]
                self.captured[region] = region.captured
                self.instructions[region] = with_lifetimes(list(map(instruction_of, ops)), region.returned)
                for instruction in reversed(self.instructions[region]):
                    pending += self.regions_run_by(instruction.op)

    @cached_property
    def all_instructions(self) -> list[Instruction]:
        return [instruction for own in self.instructions.values() for instruction in own]

    @cached_property
    def ops(self) -> list[Op]:
        return [instruction.op for instruction in self.all_instructions]

    def ops_within(self, regions: Sequence[Region], enters: Callable[[Op], bool] = lambda op: True) -> Iterator[Op]:
        """Those of the regions, and of all that the ops which it `enters` may run."""
        pending, seen = list(regions), set(regions)
        while pending:
            for instruction in self.instructions[pending.pop()]:
                yield instruction.op
                if enters(instruction.op):
                    fresh = [region for region in self.regions_run_by(instruction.op) if region not in seen]
                    seen.update(fresh)
                    pending += fresh

    def shortcut(self, region: Region) -> Shortcut:
        return self.remembered((region, Shortcut), lambda: shortcut(region, self.instructions))

    def regions_run_by(self, op: Op) -> list[Region]:
        callees = op.callees() if isinstance(op, Control) else []
        own = [region for region in op.operation.regions if region.operations]
        return own + [self._body(self.program.functions[name], op.operation) for name in callees]

    def _body(self, function: Function, caller: Operation) -> Region:
        if function.body is None:
            raise Unsupported(f"{self.program.place(caller)}: cannot run @{function.name}, which has no body")
        return function.body

    def _runnable(self, operation: Operation) -> Op:
        kind = op_class(operation)
        reason: str | None = "it is out of qreduce's scope"
        if kind is not None:
            op = kind(operation, self.program)
            reason = op.why_unsupported() or next(filter(None, map(why_unrunnable, op.result_types)), None)
            if reason is None:
                return op
        raise Unsupported(f"{self.program.place(operation)}: cannot run {full_name(operation)}: {reason}")


def why_unrunnable(type: Type) -> str | None:
    if isinstance(type, TupleType):
        return next(filter(None, map(why_unrunnable, type.elements)), None)
    if not isinstance(type, TensorType):
        return None if type == TOKEN else f"{type} is not a ranked tensor, a token or a tuple"
    return f"a tensor can have {MOST_AXES} axes at most, not {type.rank}" if type.rank > MOST_AXES else None


def may_hide_a_fold(op: Op, plan: Plan) -> bool:
    """Whether it runs a region by itself that is more than elementwise. No observer sees the ops in there."""
    return not isinstance(op, Control) and not all(map(plan.scalar_program, op.operation.regions))
