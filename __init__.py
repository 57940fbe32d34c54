"""The executable specification, verifier and reference interpreter for StableHLO's quantized reductions.

Only the names in `__all__` are public. The packages inside are private, and may change in any release.
"""

from .api.module import Module, parse, verify
from .api.running import run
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

__version__ = "0.1.0"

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
    "parse",
    "run",
    "verify",
]
