"""Checks of one op: its name, its attributes' names and its constraints."""

from collections.abc import Iterator
from functools import cache

from ..dialect.diagnostics import Diagnostic, abbreviated, nearest
from ..dialect.program import Operation, Program
from ..spec.op import Op
from ..spec.registry import OPS, OUT_OF_SCOPE, full_name

_KNOWN = frozenset(
    [
        *(name for name in OPS if "@" not in name),
        *OUT_OF_SCOPE,
        *("stablehlo.return", "func.return", "func.call_indirect", "func.constant"),
        *("builtin.module", "builtin.unrealized_conversion_cast"),
    ]
)
_CLOSED_DIALECTS = ("stablehlo", "func", "check", "builtin")  # qreduce knows every name in these


def operation_faults(op: Op) -> list[Diagnostic]:
    found = [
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
    if _is_misspelt(name):
        meant = nearest(name if "." in name else f"stablehlo.{name}", _KNOWN, 0.6)
        help = meant and f"did you mean {meant}?"
        return program.diagnose(operation, "unknown-op", f"there is no op {abbreviated(name)}", help=help)
    message = f"{abbreviated(full_name(operation))} is out of qreduce's scope, so it is not checked and cannot be run"
    return program.diagnose(operation, "unchecked-op", message, severity="warning")


def _is_misspelt(name: str) -> bool:
    dialect, dot, _ = name.partition(".")
    if name in _KNOWN:
        return False
    return not dot or dialect in _CLOSED_DIALECTS or nearest(dialect, frozenset(["stablehlo"]), 0.8) is not None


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
        if key in known or "." in key or key.startswith("_"):  # another dialect's or a framework's note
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
