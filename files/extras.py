"""Importing what only an extra installs."""

import importlib
import shlex
import sys
from importlib.util import find_spec
from typing import Any

from ..dialect.errors import Unsupported


def is_installed(module: str) -> bool:
    """Without importing it."""
    try:
        return find_spec(module) is not None
    except (ImportError, ValueError):
        return False


def missing(extra: str, what: str) -> Unsupported:
    """The command names this Python, as the `pip` on the path may belong to another, which lacks qreduce."""
    python, install = shlex.quote(sys.executable), f"pip install 'qreduce[{extra}]'"
    command = f"{python} -m {install}" if is_installed("pip") else f"uv {install} --python {python}"
    return Unsupported(f"{what} needs the extra `{extra}`; install it with: {command}")


def require(module: str, extra: str, what: str) -> Any:
    """The module, or an error that gives the command that installs it."""
    if not is_installed(module):
        raise missing(extra, what)
    return importlib.import_module(module)
