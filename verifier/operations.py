"""Checks of one op: its name, its attributes' names and its constraints."""

from collections.abc import Iterator
from functools import cache, lru_cache

from ..dialect.diagnostics import Diagnostic, abbreviated, nearest
from ..dialect.op_names import SHORT_NAMES
from ..dialect.program import Operation, Program
from ..dialect.types import OpaqueType
from ..spec.op import Op
from ..spec.registry import OPS, OUT_OF_SCOPE, full_name

_KNOWN = frozenset(
    [
        *(name for name in OPS if "@" not in name),
        *OUT_OF_SCOPE,
        *("stablehlo.return", "func.return", "func.call_indirect", "func.constant"),
        *("builtin.module", "builtin.unrealized_conversion_cast"),
        *("check.expect_true", "check.expect_false"),
    ]
)
_CLOSED_DIALECTS = ("func", "check", "builtin")  # qreduce knows every name in these
_OWN_NAMES = [name.removeprefix("stablehlo.") for name in _KNOWN if name.startswith("stablehlo.")]
# XLA, TensorFlow and MHLO write these on any op, and they change no value.
_EXPORTERS_NOTES = [
    "xla_shape",
    "result_layout",
    "source_layout",
    "layout",
    "minor_to_major",
    "constrain_layout",
    "name",
    "op_name",
    "metadata",
    "frontend_attributes",
    "sharding",
    "device",
    "execution_thread",
    "custom_call_schedule",
    "original_value",
]


def operation_faults(op: Op) -> list[Diagnostic]:
    found = list(_type_faults(op.operation, op.program)) or [
        op.program.diagnose(op.operation, label, finding.message, severity=finding.severity, help=finding.help)
        for label, finding in op.violations()
    ]
    if op.operation.attributes:
        found += _attribute_faults(op)
    return found


def unknown_op_fault(operation: Operation, program: Program) -> Diagnostic:
    """An error for a name that cannot be right, and a warning for an op that is out of scope."""
    name = operation.name
    if name == "func.func":
        return program.diagnose(operation, "misplaced-op", "a function cannot stand inside another one")
    if _is_misspelt(name) or (operation.is_opaque and "." not in name):
        meant = nearest(name if "." in name else f"stablehlo.{name}", _KNOWN, 0.6)
        help = meant and f"did you mean {meant}?"
        return program.diagnose(operation, "unknown-op", f"there is no op {abbreviated(name)}", help=help)
    if name.startswith("stablehlo.") and name not in _KNOWN:
        message = f"qreduce knows no op {abbreviated(name)}, so it is not checked and cannot be run"
        meant = nearest(name.removeprefix("stablehlo."), frozenset(_OWN_NAMES), 0.7)
        help = "it may be of a later release" + (f"; or did you mean stablehlo.{meant}?" if meant else "")
        return program.diagnose(operation, "unchecked-op", message, severity="warning", help=help)
    if operation.is_opaque and name in OPS:
        message = f"this form of {name} is out of qreduce's scope, so it is not checked and cannot be run"
        return program.diagnose(operation, "unchecked-op", message, severity="warning")
    message = f"{abbreviated(full_name(operation))} is out of qreduce's scope, so it is not checked and cannot be run"
    return program.diagnose(operation, "unchecked-op", message, severity="warning")


def _type_faults(operation: Operation, program: Program) -> Iterator[Diagnostic]:
    """MLIR has more element types than StableHLO, which other dialects' ops are free to use."""
    if operation.name.startswith(("stablehlo.", "chlo.")):
        for type in operation.operand_types + operation.result_types:
            if isinstance(type, OpaqueType) and type.lack:
                yield program.diagnose(operation, "invalid-type", type.lack)


@lru_cache(maxsize=1024)
def _is_misspelt(name: str) -> bool:
    dialect, dot, own = name.partition(".")
    if name in _KNOWN:
        return False
    if dialect == "stablehlo":  # the standard grows
        is_near = any(known.startswith(own) or _is_near(own.lower(), known) for known in _OWN_NAMES)
        return is_near or not own.isidentifier()
    if not dot:  # MLIR's tests make such names up, in generic form
        return not name or any(_is_near(name.lower(), known) for known in (*_OWN_NAMES, *SHORT_NAMES, "func"))
    return dialect in _CLOSED_DIALECTS or _is_near(dialect.lower(), "stablehlo")


def _is_near(name: str, known: str) -> bool:
    """Whether a slip of the hand, or two in a long name, make one of the other."""
    name, known = name.replace("_", ""), known.replace("_", "")
    return _are_within(1 + (len(known) >= 8), name, known)


def _are_within(slips: int, one: str, other: str) -> bool:
    if one == other or not slips or abs(len(one) - len(other)) > slips:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    rests += [(one[2:], other[2:])] if one[:2] == other[1::-1] else []
    return any(_are_within(slips - 1, *pair) for pair in rests)


@cache
def _attribute_names(name: str) -> frozenset[str]:
    kind = OPS[name]
    return frozenset(
        [*(field.key for field in kind.attribute_fields if field.within is None), *kind.ignored_attributes]
    )


def _attribute_faults(op: Op) -> Iterator[Diagnostic]:
    """A misspelt optional attribute would silently get its default, so a near miss is an error."""
    known, attributes = _attribute_names(op.name), op.operation.attributes
    for key in attributes:
        if (
            key in known or "." in key or key.startswith("_") or key in _EXPORTERS_NOTES
        ):  # another dialect's or a framework's note
            continue
        message = f"{op.operation.name} has no attribute {abbreviated(key)}"
        absent = known.difference(attributes)
        meant = nearest(key, absent, 0.75) or next((name for name in sorted(absent) if name.endswith(f"_{key}")), None)
        if meant is None:
            yield op.program.diagnose(
                op.operation, "unknown-attribute", f"{message}; it is ignored", severity="warning"
            )
        else:
            yield op.program.diagnose(op.operation, "unknown-attribute", message, help=f"did you mean {meant}?")
