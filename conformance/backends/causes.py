"""Finds the cause of a failure in what a backend printed."""

import os
import re
from pathlib import Path

_LOG_BYTES = 1 << 16
# The lines with which compilers, C++, Python, Rust, Go and Java announce a failure.
_CAUSE = re.compile(
    r"error:|check failed|assertion.*failed|^F[0-9]{4} |^UNREACHABLE|^what\(\):|panicked at|^panic:|Exception(:| in )",
    re.IGNORECASE,
)
_BACKTRACE = re.compile(
    r"^(#?[0-9]+:? +(0x|\S+ +0x|\S+::)|@ +0x|at \S+$|[0-9]+\.\t|\[\w+\] (@|bytecode|native)|Stack dump|stack backtrace"
    r"|Traceback|\*\*\* .*stack trace|PLEASE (submit|ATTACH)|Please report|note: run with|For simplicity, JAX|-+$)"
)
_PYTHON_FRAME = re.compile(r'^  File ".*", line [0-9]+.*\n(    .*\n)*', re.MULTILINE)  # its code may hold `error:`
# Times, places and whole ops.
_NOISE = re.compile(r'^[IWEF][0-9]{4} [0-9:. ]+ \S+\] |^(loc\(.*?\)|<\w+>:[0-9:]+): error: |: %\S+ = ".*')


def cause_in(log: Path) -> str:
    """The first line that announces a failure, or else the last that is no part of a backtrace."""
    text = re.sub(r"\x1b\[[0-9;]*m", "", _PYTHON_FRAME.sub("", _ends_of(log)))
    lines = [line for line in map(str.strip, text.splitlines()) if line and not _BACKTRACE.match(line)]
    for line, following in zip(lines, [*lines[1:], ""], strict=False):
        if _CAUSE.search(line):
            return _NOISE.sub("", f"{line} {following}".strip() if line.endswith(":") else line)
    return _NOISE.sub("", lines[-1]) if lines else ""


def _ends_of(log: Path) -> str:
    """A dump of the program may follow the error, and a long log may come before it."""
    try:
        with open(log, "rb") as file:
            start = file.read(_LOG_BYTES)
            skipped = max(file.seek(0, os.SEEK_END) - _LOG_BYTES - len(start), 0)
            file.seek(len(start) + skipped)
            return (start + b"\n" * bool(skipped) + file.read()).decode(errors="replace")
    except OSError:
        return ""
