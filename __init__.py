"""The executable specification, verifier and reference interpreter for StableHLO's quantized reductions.

Only the names in `__all__` are public. The packages inside are private, and may change in any release.
"""

import importlib
from typing import TYPE_CHECKING

from .dialect.diagnostics import Diagnostic
from .dialect.errors import (
    CheckFailed,
    Deadlock,
    Error,
    InputError,
    InvalidProgram,
    LimitExceeded,
    ParseError,
    Unsupported,
)
from .dialect.limits import Limits

if TYPE_CHECKING:
    from .api.lowering import lower
    from .api.module import Module, parse, verify
    from .api.questions import diff, judge, orders
    from .api.running import run
    from .api.watching import stats, trace
    from .conformance.bisecting import bisect
    from .conformance.explaining import explain
    from .conformance.fuzzing import fuzz
    from .conformance.runner import conform

__version__ = "0.1.0"

# These load on first use, so that a command pays only for what it needs.
_LAZY = {
    **dict.fromkeys(("Module", "parse", "verify"), "api.module"),
    "run": "api.running",
    "lower": "api.lowering",
    **dict.fromkeys(("trace", "stats"), "api.watching"),
    **dict.fromkeys(("orders", "judge", "diff"), "api.questions"),
    "bisect": "conformance.bisecting",
    "explain": "conformance.explaining",
    "conform": "conformance.runner",
    "fuzz": "conformance.fuzzing",
}

__all__ = [
    "CheckFailed",
    "Deadlock",
    "Diagnostic",
    "Error",
    "InputError",
    "InvalidProgram",
    "LimitExceeded",
    "Limits",
    "Module",
    "ParseError",
    "Unsupported",
    "bisect",
    "conform",
    "diff",
    "explain",
    "fuzz",
    "judge",
    "lower",
    "orders",
    "parse",
    "run",
    "stats",
    "trace",
    "verify",
]


def __getattr__(name: str) -> object:
    if name not in _LAZY:
        raise AttributeError(f"module 'qreduce' has no attribute {name!r}")
    function = globals()[name] = getattr(importlib.import_module(f"{__name__}.{_LAZY[name]}"), name)
    return function


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
