"""Unless one arithmetic is named, each quantized op may take any: LiteRT's kernels mix two in one network."""

from functools import partial

from ...dialect.types import TensorType
from ...interpreter.executable import Executable
from ...spec.fixed_point import ARITHMETICS, STANDARD, checked_arithmetic
from ...spec.op import Control, Op
from ...spec.pointwise import Pointwise
from ...transforms.arithmetic import with_arithmetic


def under_arithmetics(executable: Executable, arithmetic: str | None) -> dict[str, Executable]:
    """A function of the standard arithmetic under the named one, or else under each that can make a difference."""

    def under(name: str) -> Executable:
        program, grid = with_arithmetic(executable.program, name), executable.grid
        declared = executable.declared
        return Executable(program, program.functions[executable.function.name], declared, on_grid=bool(grid))

    plan, names = executable.plan, ARITHMETICS if arithmetic is None else [checked_arithmetic(arithmetic)]
    if not any(map(depends_on_arithmetic, plan.ops)):
        return {STANDARD: executable}
    return {
        name: executable if name == STANDARD else plan.remembered((under_arithmetics, name), partial(under, name))
        for name in names
    }


def depends_on_arithmetic(op: Op) -> bool:
    if isinstance(op, Control) or (op.traits.moves and not isinstance(op, Pointwise)):
        return False
    inner = [type for region in op.operation.regions for own in region.walk() for type in own.operand_types]
    return any(isinstance(t, TensorType) and t.element.kind == "quantized" for t in (*op.operand_types, *inner))


def is_new(op: Op, has_other: bool) -> bool:
    """Whether an op in a fixed-point arithmetic may differ from the standard's, and from one in the other.

    The two differ only in how they rescale.
    """
    return not isinstance(op, Pointwise) or (op.is_fixed_point and (op.traits.is_cast or not has_other))
