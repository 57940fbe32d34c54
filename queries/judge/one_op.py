"""Judges one op on the operands that a backend had, so that the depth of a model costs nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ...analysis.bits import same
from ...analysis.bounds.assumptions import DEFAULT_ASSUMPTIONS, Assumptions
from ...analysis.bounds.bounds import Bounds, next_float
from ...analysis.bounds.value_sets import FIXED, Possible, Undecidable, exactly, known
from ...dialect.builder import Builder, program_of
from ...dialect.limits import DEFAULT_LIMITS, Limits
from ...dialect.program import Value, values_used_by
from ...dialect.types import Array, ElementType, index_of, shape_text
from ...interpreter.executable import Executable, flattened
from ...spec.execution import Datum
from ...spec.op import Control, Op
from ...spec.process_grid import DeclaredGrid
from ...spec.registry import op_class
from ..comparing import distance
from ..wording import value_text
from .abstract_run import AbstractRun
from .arithmetics import under_arithmetics
from .refuting import allowed_text, assuming, impossible

_ALONE = "one op alone"  # the name of the function that is built around it


@dataclass(frozen=True)
class ResultVerdict:
    """`index` is an illegal element, or else the one with the largest `share`."""

    wrong: int  # how many elements are illegal
    is_bounded: bool
    share: float  # of the way from qreduce's value to the end of the bound; above 1 only if an element is illegal
    index: tuple[int, ...] | None = None
    claimed: str = ""  # the illegal element's value
    allowed: str = ""  # what it may be, as a clause that follows "but"

    @property
    def is_illegal(self) -> bool:
        return self.wrong > 0


def judge_op(
    op: Op,
    operands: Sequence[Datum],
    results: Sequence[Datum],
    captured: Mapping[Value, Datum] | None = None,
    *,
    may_be_fused: bool = True,
    arithmetic: str | None = None,
    assumptions: Assumptions = DEFAULT_ASSUMPTIONS,
    limits: Limits = DEFAULT_LIMITS,
) -> list[ResultVerdict]:
    """A verdict for each tensor among the results. `captured` has the outer values that the op's regions use.

    If the op `may_be_fused` with those before it, it may have seen its float operands before they were rounded.
    """
    given = {**(captured or {}), **dict(zip(op.operation.operands, operands, strict=True))}
    used, claims = list(dict.fromkeys(values_used_by(op.operation))), list(map(np.asarray, flattened(results)))
    executable = _alone(op, used)
    arrays = [np.asarray(array) for array in flattened([given[value] for value in used])]
    left_open = [ResultVerdict(0, False, 0.0)] * len(claims)
    if executable.grid or executable.processes.size > 1:  # it needs the values of other processes
        return left_open
    executables = list(under_arithmetics(executable, arithmetic).values())

    def verdicts(arguments: Sequence[Possible]) -> list[ResultVerdict]:
        abstract = AbstractRun(executables, limits, assumptions, is_thorough=False)
        try:
            possible = abstract.results(arguments)
        except Undecidable:
            return left_open
        rows = zip(possible, claims, executable.result_types, strict=True)
        return [
            _verdict(result, claim, type.element, bool(abstract.bounds(result).all())) for result, claim, type in rows
        ]

    with np.errstate(all="ignore"):
        found = verdicts(list(map(exactly, arrays)))
        if not may_be_fused or op.traits.moves or not any(verdict.is_illegal for verdict in found):
            return found
        types = [type.element for type in executable.argument_types]
        is_narrow = any(type.kind == "float" and type.bits < 32 for type in types)
        pairs = zip(found, verdicts(list(map(_unrounded, arrays, types))), strict=True)
        return [fused if fused.is_bounded or fused.is_illegal or is_narrow else own for own, fused in pairs]


def _alone(op: Op, used: Sequence[Value]) -> Executable:
    """It has a grid only if the op asks for one."""
    builder = Builder(op.operation)
    values = {value: builder.value(value.type) for value in used}
    function = builder.function(_ALONE, list(values.values()), builder.copy(op.operation, dict(values)))
    kinds = map(op_class, function.regions[0].walk())
    may_call = any(kind is not None and issubclass(kind, Control) for kind in kinds)
    program = program_of([*(op.program.operations if may_call else ()), function], op.program)
    return Executable(program, program.functions[_ALONE], DeclaredGrid(replicas=2, partitions=1), on_grid=False)


def _unrounded(values: Array, type: ElementType) -> Possible:
    if type.kind != "float":
        return exactly(values)
    bounds = Bounds(next_float(values, type.storage, -1), next_float(values, type.storage, 1), np.array(False))
    return known(type.storage, values[None], bounds, FIXED, False, "an operand that may not have been rounded")


def _verdict(result: Possible, claim: Array, type: ElementType, is_bounded: bool) -> ResultVerdict:
    if claim.shape != result.low.shape:
        allowed = f"it must have shape {shape_text(result.low.shape)}"
        return ResultVerdict(max(claim.size, 1), True, np.inf, None, f"of shape {shape_text(claim.shape)}", allowed)
    if same(result.value, claim).all():
        return ResultVerdict(0, is_bounded, 0.0)
    is_wrong, shares = impossible(result, claim, type), _shares(result, claim, type)
    shares = np.where(is_wrong, np.maximum(shares, np.nextafter(1, 2)), np.minimum(shares, 1))
    worst = np.argmax(shares)
    index, share = index_of(worst, claim.shape), float(shares.flat[worst])
    if not is_wrong.any():
        return ResultVerdict(0, is_bounded, share, index)
    allowed = allowed_text(result.take(worst), claim[index], type)
    allowed += assuming(result)
    return ResultVerdict(int(is_wrong.sum()), is_bounded, share, index, value_text(claim[index], type), allowed)


def _shares(result: Possible, claim: Array, type: ElementType) -> Array:
    if type.kind == "complex":
        return np.where(result.nan, 0, np.inf)
    end = np.where(claim > result.value, result.high, result.low)
    error, room = distance(claim, result.value, type), distance(end, result.value, type)
    return np.where((error == 0) | (room == np.inf), 0, error / room)
