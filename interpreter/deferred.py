"""The checks that must wait for a run: those on `?` sizes, on operands' values and on the grid."""

from collections.abc import Sequence

import numpy as np

from ..dialect.errors import InvalidProgram
from ..dialect.program import Value
from ..dialect.types import TOKEN, QuantizedType, Shape, TensorType, TupleType, Type, shape_text
from ..spec.constraints import Finding
from ..spec.execution import Datum
from ..spec.op import Op
from ..spec.predicates import merged
from ..spec.process_grid import DeclaredGrid, Grid
from ..spec.quantized_type import quantized_type_violations
from .instructions import Instruction
from .memory import bytes_of
from .working_space import working_bytes

_MOST_REMEMBERED = 16


def checked_op(instruction: Instruction, operands: Sequence[Datum], grid: Grid) -> Op:
    return checked_op_and_size(instruction, operands, grid)[0]


def checked_op_and_size(instruction: Instruction, operands: Sequence[Datum], grid: Grid) -> tuple[Op, int, int]:
    """The op with the sizes and the grid of this run, whose constraints all hold; its `size` and its `working`."""
    key = grid, *[getattr(operand, "shape", None) for operand in operands]
    if known := instruction.checked.get(key):
        return known
    op = instruction.op.at_run_time(operands, DeclaredGrid(*grid))
    if errors := [(label, finding) for label, finding in op.violations() if finding.severity == "error"]:
        raise refusal(op, errors)
    tensors = [type for type in op.result_types if isinstance(type, TensorType)]
    for type, shape in zip(tensors, op.result_shapes(), strict=False):
        _require_a_scale_for_each_slice(type, shape, op)
    known = op, sum(map(bytes_of, map(TensorType.with_shape, tensors, op.result_shapes()))), working_bytes(op)
    if not op.reads_operand_values and len(instruction.checked) < _MOST_REMEMBERED:
        instruction.checked[key] = known
    return known


def _require_a_scale_for_each_slice(type: Type, shape: Shape, op: Op) -> None:
    """The verifier cannot count the slices of a per-axis type along a `?`."""
    if isinstance(type, TensorType) and isinstance(type.element, QuantizedType) and not type.is_static:
        found = quantized_type_violations(type.element, shape)
        if errors := [(label, finding) for label, finding in found if finding.severity == "error"]:
            raise refusal(op, errors)


def refusal(op: Op, errors: Sequence[tuple[str, Finding]]) -> InvalidProgram:
    return InvalidProgram(
        [op.program.diagnose(op.operation, label, f"in this run, {f.message}", help=f.help) for label, f in errors]
    )


def typed(datum: Datum, value: Value, op: Op) -> Datum:
    """What `op` computed for a value, as an array, if it has the shape that the value's type states."""
    if not isinstance(datum, tuple):
        datum, type = np.asarray(datum), value.type
        if isinstance(type, TensorType) and datum.shape == type.shape and datum.dtype == type.element.dtype:
            return datum
    if mismatch := _mismatch(datum, value.type):
        raise refusal(op, [("type-mismatch", Finding(f"{value.name} {mismatch}"))])
    if not isinstance(datum, tuple):
        _require_a_scale_for_each_slice(value.type, datum.shape, op)
    return datum


def _mismatch(datum: Datum, type: Type) -> str | None:
    if isinstance(type, TupleType):
        return next(filter(None, map(_mismatch, datum, type.elements)), None)
    if type == TOKEN:
        return None
    assert isinstance(type, TensorType)
    assert datum.dtype == type.element.dtype, f"computed {datum.dtype} for {type}"
    if merged([type.shape, datum.shape]) is not None:
        return None
    return f"has shape {shape_text(datum.shape)}, but its type is {type}"
