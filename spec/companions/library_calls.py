"""Custom calls that stand for a chlo op: JAX's for its libraries, and those in which older exports keep chlo."""

from typing import Any

from ..op import OPS, Op
from . import elementwise  # noqa: F401 (it defines the twins)

CUSTOM_CALL_ATTRIBUTES = (
    *("call_target_name", "has_side_effect", "backend_config", "api_version", "called_computations"),
    *("operand_layouts", "result_layouts", "output_operand_aliases"),
)


def _define(target: str, twin: type[Op]) -> None:
    members = {"ignored_attributes": CUSTOM_CALL_ATTRIBUTES, "__doc__": f"`{twin.name}`, as a custom call."}
    kind: Any = type(target, (twin,), members, name=f"stablehlo.custom_call@{target}")
    kind.label, kind.constraints = twin.label, twin.constraints


for _name in ("digamma", "lgamma"):
    for _platform in ("cpu", "cu", "hip"):
        _define(f"{_platform}_{_name}_ffi", OPS[f"chlo.{_name}"])
for _name in ("erf", "tan"):
    _define(f"mhlo.{_name}", OPS[f"chlo.{_name}"])
