"""Unless one arithmetic is named, each quantized op may take any: LiteRT's kernels mix two in one network."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...analysis.bounds.bounds import Bounds, hull, same
from ...analysis.bounds.value_sets import Possible, first_why, known
from ...dialect.types import Array, ScalarType, TensorType
from ...interpreter.executable import Executable
from ...spec.fixed_point import ARITHMETICS, STANDARD, checked_arithmetic
from ...spec.op import Control, Op
from ...spec.pointwise import Pointwise
from ...spec.process_grid import UNKNOWN_GRID, DeclaredGrid
from ...transforms.arithmetic import with_arithmetic


def under_arithmetics(executable: Executable, arithmetic: str | None) -> dict[str, Executable]:
    """A function of the standard arithmetic under the named one, or else under each that can make a difference."""

    def under(name: str) -> Executable:
        program, grid = with_arithmetic(executable.program, name), executable.grid
        declared = DeclaredGrid(*grid) if grid else UNKNOWN_GRID
        return Executable(program, program.functions[executable.function.name], declared, on_grid=bool(grid))

    plan, names = executable.plan, ARITHMETICS if arithmetic is None else [checked_arithmetic(arithmetic)]
    if not any(depends_on_arithmetic(each.op) for own in plan.instructions.values() for each in own):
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


def united(options: Sequence[Possible], type: ScalarType, why: str) -> Possible:
    """What any of them allows. The worlds are the first one's."""
    first = options[0]
    is_alike = np.all([_is_alike(first, other) for other in options[1:]], axis=0)
    if np.all(is_alike):
        return first
    ends = hull(np.stack([end for option in options for end in (option.low, option.high)]), type)
    bounds = Bounds(ends.low, ends.high, np.any([option.nan for option in options], axis=0) | ends.nan)
    return known(type, first.worlds, bounds, first.choice, first.complete & is_alike, first_why(options) or why)


def _is_alike(one: Possible, other: Possible) -> Array:
    has_same_worlds = len(one.worlds) == len(other.worlds) and same(one.worlds, other.worlds).all(0)
    is_alike = same(one.low, other.low) & same(one.high, other.high) & (one.nan == other.nan)
    return np.asarray(is_alike & (~one.complete | (other.complete & (has_same_worlds | one.is_exact))))
