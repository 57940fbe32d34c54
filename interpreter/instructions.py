"""An op in its place in a region: what it reads and fills, how it runs, and what is freed after it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..dialect.program import Value, values_used_by
from ..dialect.types import is_static
from ..spec.collective import Collective
from ..spec.op import Control, Op
from .kernels.registry import Kernel, kernel_of
from .memory import bytes_of
from .working_space import working_bytes


@dataclass(slots=True, eq=False)
class Instruction:
    op: Op
    kernel: Kernel
    operands: list[Value]  # the op's own, unless it is inlined
    results: list[Value]
    captured: list[Value]  # by its regions
    is_deferred: bool  # some of its constraints can be checked only when it runs
    is_simple: bool  # it neither runs other ops on whole tensors nor waits for other processes
    size: int  # the bytes of its results, unless it is deferred
    working: int  # and those of its working space
    checked: dict[Any, tuple[Op, int, int]] = field(default_factory=dict)  # those at run time, by shapes and grid
    last_uses: Sequence[Value] = ()  # the values that nothing reads after this op
    handed_over: Sequence[Value] = ()  # such operands, if the frame lets go of them before the op starts
    skipped: Sequence[Op] = ()  # constants and calls that have no instruction, and are done when this one is
    is_postponed: bool = False  # it may give a formula


def instruction_of(op: Op) -> Instruction:
    operation = op.operation
    inner = [type for region in operation.regions for type in region.type.inputs + region.type.outputs]
    has_sizes = all(map(is_static, (*op.operand_types, *op.result_types, *inner)))
    is_deferred = not has_sizes or op.reads_operand_values or op.reads_the_grid or isinstance(op, Collective)
    size = 0 if is_deferred else sum(map(bytes_of, op.result_types))
    values = operation.operands, operation.results, values_used_by(operation)[len(operation.operands) :]
    is_simple, working = not isinstance(op, Control | Collective), 0 if is_deferred else working_bytes(op)
    return Instruction(op, kernel_of(op), *values, is_deferred, is_simple, size, working)


def with_lifetimes(instructions: Sequence[Instruction], returned: Sequence[Value]) -> list[Instruction]:
    needed, timed = set(returned), []
    for step in reversed(instructions):
        touched = dict.fromkeys([*step.operands, *step.captured, *step.results])
        timed.append(replace(step, last_uses=[value for value in touched if value not in needed]))
        needed.update(touched)
    return timed[::-1]
