"""What can be worked out about a region before it runs: its ops, and when each value is last used."""

from dataclasses import dataclass, field
from typing import Any

from ..dialect.errors import Unsupported
from ..dialect.program import Function, Operation, Program, Region, Value, values_used_by
from ..dialect.types import TOKEN, TensorType, TupleType, Type, is_static
from ..spec.collective import Collective
from ..spec.op import Control, Op
from ..spec.registry import full_name, op_class
from .context import Memo
from .fusion import Feed, feeds
from .kernels.registry import Kernel, kernel_of
from .memory import MOST_AXES, bytes_of


@dataclass(slots=True)
class Instruction:
    op: Op
    kernel: Kernel
    operands: list[Value]  # the op's own, or in place of one the value that feeds it
    feeds: dict[int, Feed]
    last_uses: list[Value]  # the values that nothing reads after this op
    is_deferred: bool  # some of its constraints can be checked only when it runs
    is_simple: bool  # it neither runs other ops on whole tensors nor waits for other processes
    size: int  # the bytes of its results, unless it is deferred
    checked: dict[Any, Op] = field(default_factory=dict)  # the op at run time, by operand shapes and grid


class Plan(Memo):
    """The instructions of every region that a function can reach. Making it refuses what cannot be run."""

    def __init__(self, program: Program, entry: Function) -> None:
        super().__init__(program)
        self.instructions: dict[Region, list[Instruction]] = {}
        self.fused: dict[Region, list[Instruction]] = {}  # for the fast engine, when nobody watches
        self.captured: dict[Region, tuple[Value, ...]] = {}
        pending = [self._body(entry, entry.operation)]
        while pending:
            region = pending.pop()
            if region not in self.instructions:
                ops = [self._runnable(operation) for operation in region.operations[:-1]]
                self.captured[region] = region.captured
                self.instructions[region], fed = _planned(region, ops, {}), feeds(region, ops)
                self.fused[region] = _planned(region, ops, fed) if fed else self.instructions[region]
                for instruction in reversed(self.instructions[region]):
                    pending += self.regions_run_by(instruction.op)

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


def _planned(region: Region, ops: list[Op], fed: dict[Operation, dict[int, Feed]]) -> list[Instruction]:
    absorbed = {operation for own in fed.values() for feed in own.values() for operation in feed.operations}
    needed = set(region.returned)
    instructions = []
    for op in reversed(ops):
        if (operation := op.operation) in absorbed:
            continue
        own = fed.get(operation, {})
        operands = [own[i].value if i in own else operand for i, operand in enumerate(operation.operands)]
        touched = dict.fromkeys([*operands, *values_used_by(operation)[len(operands) :], *operation.results])
        last_uses = [value for value in touched if value not in needed]
        needed.update(touched)
        inner = [type for r in operation.regions for type in r.type.inputs + r.type.outputs]
        has_sizes = all(map(is_static, (*op.operand_types, *op.result_types, *inner)))
        is_deferred = not has_sizes or op.reads_operand_values or op.reads_the_grid or isinstance(op, Collective)
        size = 0 if is_deferred else sum(map(bytes_of, op.result_types))
        is_simple = not isinstance(op, Control | Collective)
        instructions.append(Instruction(op, kernel_of(op), operands, own, last_uses, is_deferred, is_simple, size))
    return instructions[::-1]


def why_unrunnable(type: Type) -> str | None:
    if isinstance(type, TupleType):
        return next(filter(None, map(why_unrunnable, type.elements)), None)
    if not isinstance(type, TensorType):
        return None if type == TOKEN else f"{type} is not a ranked tensor, a token or a tuple"
    return f"a tensor can have {MOST_AXES} axes at most, not {type.rank}" if type.rank > MOST_AXES else None
