"""A region on single NumPy scalars, for a fold with too few lanes to pay for a call on arrays."""

import operator
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

import numpy as np

from ...analysis.regions.scalar_programs import ScalarProgram, Step, lowered
from ...dialect.program import Value
from ...dialect.types import F32, F64, Array, ScalarType
from ...spec.arithmetic import Elementwise, arithmetic
from ...spec.companions.elementwise import Arithmetic, Clamp, Compare, Convert, Select
from ...spec.execution import Computation
from ...spec.pointwise import Pointwise

_ORDER = {
    "EQ": operator.eq,
    "NE": operator.ne,
    "GE": operator.ge,
    "GT": operator.gt,
    "LE": operator.le,
    "LT": operator.lt,
}
_RING: dict[str, Elementwise] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "negate": operator.neg,
    "abs": abs,
}
_LOGIC: dict[str, Elementwise] = {"and": operator.and_, "or": operator.or_, "xor": operator.xor, "not": operator.invert}
_remembering = lru_cache(maxsize=1 << 16)


def on_scalars(body: ScalarProgram, values: Mapping[Value, Array]) -> Computation:
    rest: list[Any] = [values[value][()] for value in body.captured]
    steps = []
    for slot, step in enumerate(body.steps, body.first_step):
        rest.append(None if step.reads else step.function()[()])
        if step.reads:
            steps.append((slot, _function_of(step), _getter(step.reads)))
    returned = _getter(body.returned)

    def computation(*arguments: Any) -> Sequence[Any]:
        slots = [*arguments, *rest]
        for slot, function, reads in steps:
            slots[slot] = function(*reads(slots))
        return returned(slots)

    return computation


def _getter(slots: Sequence[int]) -> Callable[[list[Any]], Sequence[Any]]:
    if len(slots) > 1:
        return operator.itemgetter(*slots)
    return operator.itemgetter(slice(slots[0], slots[0] + 1) if slots else slice(0))


def _function_of(step: Step) -> Elementwise:
    def as_on_arrays(*operands: Any) -> Any:
        return step.function(*operands)[()]

    if not isinstance(op := step.op, Pointwise):
        return as_on_arrays
    if not op.is_quantized:
        return _on_plain_values(op) or as_on_arrays
    alone = ScalarProgram(
        tuple(op.elements), (), [step._replace(reads=tuple(range(len(step.reads))))], (len(step.reads),)
    )
    computation = cache(lambda: on_scalars(lowered(alone), {}))

    def function(*operands: Any) -> Any:
        return computation()(*operands)[0]

    # Equal integers have equal bits, and there are few pairs of bytes.
    is_narrow = all(element.bits <= 8 and element.kind != "float" for element in op.elements)
    return _remembering(function) if is_narrow else function


def _on_plain_values(op: Pointwise) -> Elementwise | None:
    type, result = op.elements[-1].storage, op.result.element.storage
    if isinstance(op, Select):
        return lambda pred, on_true, on_false: on_true if pred else on_false
    if type.kind == "complex" or 1 < type.bits < (16 if type.kind == "float" else 8):
        return None
    if isinstance(op, Compare):
        return None if op.compare_type == "TOTALORDER" else _ORDER[op.comparison_direction]
    if isinstance(op, Convert):
        if result.dtype.kind in "iu" and type.dtype.kind in "iuf":
            narrow, least, greatest, in_doubt = result.dtype.type, result.min, result.max, op.function
            return lambda x: narrow(int(x)) if least <= x.item() <= greatest else in_doubt(x)[()]
        return result.dtype.type if result in (F32, F64) and type.bits <= 32 else None
    if isinstance(op, Clamp):
        maximum, minimum = _arithmetic("maximum", type), _arithmetic("minimum", type)
        return maximum and minimum and (lambda low, operand, high: minimum(maximum(operand, low), high))
    return _arithmetic(op.label, type) if isinstance(op, Arithmetic) else None


def _arithmetic(name: str, type: ScalarType) -> Elementwise | None:
    if type.kind == "boolean":
        return _LOGIC.get(name)
    if type.is_integer:
        operators: dict[str, Elementwise] = {**_RING, **_LOGIC, "maximum": max, "minimum": min}
        return operators.get(name) or _on_integers(name, type)
    if name in ("maximum", "minimum"):
        beats, in_doubt = operator.gt if name == "maximum" else operator.lt, arithmetic(name, type)
        return lambda a, b: a if beats(a, b) or (a and a == b) else b if beats(b, a) else in_doubt(a, b)[()]
    if name in _RING or name == "divide":
        return _RING.get(name, operator.truediv)
    function = arithmetic(name, type)
    return function if isinstance(function, np.ufunc) else None


def _on_integers(name: str, type: ScalarType) -> Elementwise | None:
    bits, mask, least, narrow = type.bits, (1 << type.bits) - 1, type.min, type.dtype.type
    sign = 1 << bits - 1

    def quotient(a: int, b: int) -> int:
        return -1 if b == 0 else a // b if (a < 0) == (b < 0) else -(-a // b)

    functions: dict[str, Callable[[int, int], int]] = {
        "divide": quotient,
        "remainder": lambda a, b: a - b * quotient(a, b),
        "shift_left": lambda a, b: a << min(b & mask, bits),
        "shift_right_arithmetic": lambda a, b: (((a & mask) ^ sign) - sign) >> (b & mask),
        "shift_right_logical": lambda a, b: (a & mask) >> (b & mask),
    }
    function = functions.get(name)
    return function and (lambda a, b: narrow(((function(int(a), int(b)) - least) & mask) + least))
