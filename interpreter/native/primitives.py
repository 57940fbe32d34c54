"""The table that reads a plain scalar program as LLVM instructions. Each entry has the bits of spec/arithmetic.py."""

import ctypes
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

from ...analysis.regions.scalar_programs import ScalarProgram, Step
from ...dialect.types import F32, F64, ScalarType
from ...spec.arithmetic import ON_BOOLEANS
from ...spec.companions.elementwise import Clamp, Compare, Convert, IsFinite, Select
from ...spec.companions.layout import BitcastConvert
from ...spec.companions.sources import Constant
from ...spec.real_functions import REAL_FUNCTIONS
from .code import Code, Register, Uncompilable, address, literal
from .elements import constant, converted, held_as, rounded, widened
from .estimates import estimated, has_estimate

Primitive: TypeAlias = Callable[..., Register]  # of the code and the operands


def emit(code: Code, body: ScalarProgram, arguments: Sequence[Register]) -> list[Register]:
    """`arguments` are followed by the captured values, and have one width."""
    slots, types = list(arguments), [type.storage for type in body.types]
    needed = body.needed_by(body.returned)
    for slot, step in enumerate(body.steps, body.first_step):
        operands, source = [slots[read] for read in step.reads], types[step.reads[-1] if step.reads else slot]
        slots.append(_step(code, step, operands, source, arguments[0].width) if slot in needed else slots[0])
    return [slots[slot] for slot in body.returned]


def calls_out(body: ScalarProgram) -> bool:
    """Whether it calls NumPy for each vector, which takes a while to start."""
    functions = [step for step in body.steps if step.op.traits.accuracy == "approximate"]
    return any(step.op.label != "rsqrt" and not has_estimate(step.op.label, step.element.storage) for step in functions)


def _step(code: Code, step: Step, operands: Sequence[Register], source: ScalarType, width: int) -> Register:
    op, type = step.op, step.element.storage
    element = held_as(type)
    if isinstance(op, Constant):
        return constant(code, step.function(), type, width)
    if isinstance(op, BitcastConvert):
        return code.cast("bitcast", operands[0], element)
    if isinstance(op, Convert):
        return converted(code, operands[0], source, type)
    if isinstance(op, Select):
        return code.select(*operands)
    if isinstance(op, Compare):
        return _compare(code, op, source, *operands)
    if isinstance(op, IsFinite):
        return code.op("fcmp one", code.intrinsic("fabs", widened(code, operands[0], source)), np.inf)
    if isinstance(op, Clamp):
        low, x, high = operands
        return _arithmetic(code, "minimum", type, _arithmetic(code, "maximum", type, x, low), high)
    return _arithmetic(code, op.label, type, *operands)


def _arithmetic(code: Code, name: str, type: ScalarType, *operands: Register) -> Register:
    if type.kind != "float":
        table = _SIGNED if type.kind == "signed" else _UNSIGNED
        return _entry(table, ON_BOOLEANS.get(name, name) if type.kind == "boolean" else name)(code, *operands)
    if name == "fma" and type in (F32, F64):  # the op, which rounds once
        return code.intrinsic("fma", *operands)
    reals = [widened(code, x, type) for x in operands]
    if name in _FLOAT:
        return rounded(code, _FLOAT[name](code, *reals), type)
    function = REAL_FUNCTIONS.get(name)
    primitive = partial(_numpy, function) if isinstance(function, np.ufunc) else _entry(_FUNCTIONS, name)
    wide = [rounded(code, x, F64) for x in reals]

    def exact() -> Register:
        return rounded(code, primitive(code, *wide), type)

    return estimated(code, name, wide[0], type, exact) if has_estimate(name, type) else exact()


def _entry(table: dict[str, Primitive], name: str) -> Primitive:
    if name not in table:
        raise Uncompilable
    return table[name]


def _compare(code: Code, op: Compare, type: ScalarType, lhs: Register, rhs: Register) -> Register:
    direction = op.comparison_direction.lower()
    if type.kind == "float" and op.compare_type != "TOTALORDER":
        name = "fcmp une" if direction == "ne" else f"fcmp o{direction}"
        return code.op(name, widened(code, lhs, type), widened(code, rhs, type))
    if type.kind == "float":
        if type.bits < 16:  # some have no sign, or NaN in the place of -0
            raise Uncompilable
        bits = [code.cast("bitcast", x, f"i{type.bits}") for x in (lhs, rhs)]
        lhs, rhs = (code.op("xor", x, code.op("lshr", code.op("ashr", x, type.bits - 1), 1)) for x in bits)
    sign = "" if direction in ("eq", "ne") else "s" if type.kind in ("signed", "float") else "u"
    return code.op(f"icmp {sign}{direction}", lhs, rhs)


def _instruction(name: str) -> Primitive:
    return lambda code, lhs, rhs: code.op(name, lhs, rhs)


def _intrinsic(name: str) -> Primitive:
    return lambda code, *operands: code.intrinsic(name, *operands)


def _negate(code: Code, x: Register) -> Register:
    return code.op("sub", literal(0, *x[1:]), x)


def _division(name: str, code: Code, lhs: Register, rhs: Register) -> Register:
    """The processor traps on a divisor of 0, and on the least value over -1, so it never sees those."""
    is_zero, is_quotient = code.op("icmp eq", rhs, 0), name.endswith("div")
    is_minus_one = code.op("icmp eq", rhs, -1) if name[0] == "s" else literal(0, "i1", rhs.width)
    result = code.op(name, lhs, code.select(code.op("or", is_zero, is_minus_one), 1, rhs))
    if not is_quotient:
        return code.select(is_zero, lhs, result)
    return code.select(is_zero, -1, code.select(is_minus_one, _negate(code, lhs), result))


def _shift(name: str, code: Code, x: Register, amount: Register) -> Register:
    """LLVM leaves a shift by the width or more undefined."""
    shifted = code.op(name, x, code.intrinsic("umin", amount, x.bits - 1))
    return shifted if name == "ashr" else code.select(code.op("icmp uge", amount, x.bits), 0, shifted)


def _count_leading_zeros(code: Code, x: Register) -> Register:
    return code.intrinsic("ctlz", x, literal(0, "i1"))


_UNSIGNED: dict[str, Primitive] = {
    **{name: _instruction(name) for name in ("add", "and", "or", "xor")},
    "subtract": _instruction("sub"),
    "multiply": _instruction("mul"),
    "divide": partial(_division, "udiv"),
    "remainder": partial(_division, "urem"),
    "maximum": _intrinsic("umax"),
    "minimum": _intrinsic("umin"),
    "negate": _negate,
    "not": lambda code, x: code.op("xor", x, -1),
    "square": lambda code, x: code.op("mul", x, x),
    "popcnt": _intrinsic("ctpop"),
    "count_leading_zeros": _count_leading_zeros,
    "shift_left": partial(_shift, "shl"),
    "shift_right_logical": partial(_shift, "lshr"),
    "shift_right_arithmetic": partial(_shift, "ashr"),
}
_SIGNED: dict[str, Primitive] = {
    **_UNSIGNED,
    "divide": partial(_division, "sdiv"),
    "remainder": partial(_division, "srem"),
    "maximum": _intrinsic("smax"),
    "minimum": _intrinsic("smin"),
    "abs": lambda code, x: code.intrinsic("abs", x, literal(0, "i1")),
    "sign": lambda code, x: code.intrinsic("smax", code.intrinsic("smin", x, 1), -1),
}
_FLOAT: dict[str, Primitive] = {
    **{name: _intrinsic(name) for name in ("ceil", "floor", "maximum", "minimum", "sqrt")},
    "add": _instruction("fadd"),
    "subtract": _instruction("fsub"),
    "multiply": _instruction("fmul"),
    "divide": _instruction("fdiv"),
    "remainder": _instruction("frem"),
    "abs": _intrinsic("fabs"),
    "negate": lambda code, x: code.emit(f"fneg {x}", *x[1:]),
    "square": lambda code, x: code.op("fmul", x, x),
    "round_nearest_afz": _intrinsic("round"),
    "round_nearest_even": _intrinsic("rint"),
    "sign": lambda code, x: code.select(
        code.op("fcmp one", x, 0), code.intrinsic("copysign", literal(1, *x[1:]), x), x
    ),
}


def _numpy(ufunc: np.ufunc, code: Code, *operands: Register) -> Register:
    """Calls the very loop with which NumPy computes a function on f64, so that the last bit is the same."""
    (loop, context, data), _ = _loop_of(ufunc)
    width = operands[0].width
    # NumPy takes another routine for arrays that touch, so each has room behind it.
    buffers = [code.buffer(8 * width + 64) for _ in range(len(operands) + 1)]
    pointers, count, strides = (code.buffer(8 * len(buffers)) for _ in range(3))
    code.store(literal(width, "i64"), count)
    code.store(literal(8, "i64", len(buffers)), strides)
    for i, buffer in enumerate(buffers):
        code.store(buffer, code.offset(pointers, i, 8))
    for x, buffer in zip(operands, buffers, strict=False):
        code.store(x, buffer)
    code.emit(f"call i32 {address(loop).name}({address(context)}, {pointers}, {count}, {strides}, {address(data)})", "")
    return code.load(buffers[-1], "double", width)


class _CallInfo(ctypes.Structure):
    _fields_ = (*[(name, ctypes.c_size_t) for name in ("loop", "context", "data")], ("needs_python", ctypes.c_bool))


@cache
def _loop_of(ufunc: Any) -> tuple[tuple[int, int, int], object]:
    """From NumPy's interface for compilers, whose name changes with its layout. The capsule keeps the rest alive."""
    signature = ctypes.PYFUNCTYPE(ctypes.POINTER(_CallInfo), ctypes.py_object, ctypes.c_char_p)
    try:
        _, capsule = ufunc._resolve_dtypes_and_context((F64.dtype,) * ufunc.nargs)
        ufunc._get_strided_loop(capsule, fixed_strides=(8,) * ufunc.nargs)
        info = signature(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"numpy_1.24_ufunc_call_info").contents
    except (AttributeError, TypeError, ValueError):
        raise Uncompilable from None
    if info.needs_python:
        raise Uncompilable
    return (info.loop, info.context, info.data), capsule


def _c_library(name: str, code: Code, x: Register) -> Register:
    """The function that Python's `math` calls."""
    try:
        function = address(ctypes.cast(getattr(ctypes.CDLL(None), name), ctypes.c_void_p).value or 0)
    except (AttributeError, OSError, TypeError):
        raise Uncompilable from None
    buffer = code.buffer(8 * x.width)

    def one(lane: Register, _: object) -> None:
        place = code.offset(buffer, lane, 8)
        code.store(code.emit(f"call double {function.name}({code.load(place, 'double')})", "double"), place)

    code.store(x, buffer)
    code.loop(0, x.width, one)
    return code.load(buffer, "double", x.width)


def _reciprocal(code: Code, x: Register) -> Register:
    return code.op("fdiv", literal(1, *x[1:]), x)


def _logistic(code: Code, x: Register) -> Register:
    is_tiny = code.op("fcmp olt", x, -700)
    power = _numpy(np.exp, code, code.select(is_tiny, x, _FLOAT["negate"](code, x)))
    return code.select(is_tiny, power, _reciprocal(code, code.op("fadd", power, 1)))


# On f64: those that are more than one of NumPy's.
_FUNCTIONS: dict[str, Primitive] = {
    "erf": partial(_c_library, "erf"),
    "erfc": partial(_c_library, "erfc"),
    "logistic": _logistic,
    "rsqrt": lambda code, x: _reciprocal(code, code.intrinsic("sqrt", x)),
}
