"""Which pointwise ops wait for their readers, so that their results never exist in full.

A chain then makes one pass over memory. JAX has no promotion, and prints `convert` and then `reduce` in its place.
"""

from collections.abc import Sequence

from ..dialect.program import Value
from ..dialect.types import is_static
from ..spec.companions.layout import BroadcastInDim
from ..spec.companions.sources import Constant
from ..spec.op import Op
from ..spec.ops.reduce import Reduce
from ..spec.ops.reduce_window import ReduceWindow
from ..spec.pointwise import Pointwise
from .instructions import Instruction

_FEWEST_FUSED = 1 << 12  # elements
_MOST_REPEATS = 3


def postponable(instructions: Sequence[Instruction], returned: Sequence[Value]) -> set[Instruction]:
    repeated = {step.results[0] for step in instructions if isinstance(step.op, BroadcastInDim | Constant)}
    needed_whole = set(returned)
    passes: dict[Value, set[Instruction]] = {}  # the instructions that would compute a value as they read it
    found = set()
    for step in reversed(instructions):
        op, own = step.op, {step}
        if _is_large_pointwise(op) and step.results[0] not in needed_whole:
            readers = passes.get(step.results[0], set())
            is_cheap = _is_cheap(op) and len(set(step.operands) - repeated) <= 1
            if 0 < len(readers) <= (_MOST_REPEATS if is_cheap else 1):
                found.add(step)
                own = readers
        count = _operands_read_as_formulas(op)
        for operand in step.operands[:count]:
            passes.setdefault(operand, set()).update(own)
        needed_whole.update(step.operands[count:], step.captured)
    return found


def _is_large_pointwise(op: Op) -> bool:
    return isinstance(op, Pointwise) and _has_sizes(op) and (op.result.size or 0) >= _FEWEST_FUSED


def _is_cheap(op: Op) -> bool:
    """Whether to compute it again takes less time than to store it."""
    is_slow = op.traits.accuracy == "approximate" or op.traits.divides
    return isinstance(op, Pointwise) and not is_slow and not op.is_quantized


def _operands_read_as_formulas(op: Op) -> int:
    """They come first. A window's padding would have to be a value from before the pointwise ops."""
    if not isinstance(op, Pointwise | Reduce | ReduceWindow) or not _has_sizes(op):
        return 0
    if isinstance(op, ReduceWindow) and op.is_padded:
        return 0
    return len(op.operand_types) if isinstance(op, Pointwise) else len(op.inputs)


def _has_sizes(op: Op) -> bool:
    return all(map(is_static, op.operand_types + op.result_types))
