"""Gives the text of a program in any format. jaxlib may abort on a bad file, so it reads in a worker process."""

import json
import os
import sys

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import ParseError
from ..dialect.limits import Limits, byte_count
from ..dialect.source import Source
from .extras import is_installed, missing
from .formats import Bytes, Format, binary_format, bytecode_of_export, is_hlo
from .reading import decoded

REFUSED = 3  # the worker's status when it has written a reason in place of the text
_BOOT = f"import json, sys; sys.path[:] = json.loads(sys.argv[1]); from {__package__}.translator import serve; serve()"
_DAMAGED = "it is cut short or corrupt"
_ENOUGH_TO_TELL = 1024


class Translated(Source):
    """Text that stands for a file in another format. Its lines are not the file's, and it must not be written back."""


def source_of(content: str | Bytes, name: str, limits: Limits) -> Source:
    """Raises `ParseError` for a file that is in one of jaxlib's formats, but cannot be read."""
    if not isinstance(content, str) and (format := binary_format(content)):
        bytecode = content if format == "MLIR bytecode" else bytecode_of_export(content)
        if bytecode is None:
            raise _refusal(name, f"cannot read this as {format}: {_DAMAGED}")
        return _translated(bytecode, format, name, limits)
    source = Source(content if isinstance(content, str) else decoded(content), name)
    if is_hlo(source.text):
        return _translated(source.text.encode(errors="replace"), "HLO text", name, limits)
    return source


def is_program(path: str) -> bool:
    """Whether a search of a folder should take this file."""
    name = os.path.basename(path).lower()
    if name.startswith("."):  # editors and macOS leave hidden twins
        return False
    if name.endswith(".mlir"):
        return True
    if not is_installed("jaxlib") or not os.path.isfile(path):
        return False
    if name.endswith((".mlirbc", ".hlo")):
        return True
    try:
        with open(path, "rb") as file:
            start = file.read(_ENOUGH_TO_TELL)
    except OSError:
        return False
    return binary_format(start) is not None or is_hlo(decoded(start), whole_module=True)


def _translated(data: Bytes, format: Format, name: str, limits: Limits) -> Source:
    import subprocess  # only here, as it is slow to load

    if not is_installed("jaxlib"):
        raise _refusal(name, str(missing("jax", f"this is {format}, which")))
    seconds = 60 + len(data) // 200_000  # of CPU time, far more than a sound file takes
    settings = [json.dumps(list(map(str, sys.path))), format, str(limits.memory), str(seconds)]
    done = subprocess.run([sys.executable, "-P", "-c", _BOOT, *settings], input=data, capture_output=True, check=False)
    if done.returncode == 0:
        limits.require("file_size", len(done.stdout), f"{name} has {byte_count(len(done.stdout))} as StableHLO text")
        return Translated(decoded(done.stdout), name)
    if done.returncode == REFUSED:
        reason = decoded(done.stdout)
    else:
        last_words = "".join(decoded(done.stderr).strip().splitlines()[-1:]) if done.returncode == 1 else ""
        reason = f"jaxlib's reader stopped with status {done.returncode}"
        reason += f": {last_words}" if last_words else f"; {_DAMAGED}, or needs more than --max-memory"
    raise _refusal(name, f"cannot read this as {format}: {abbreviated(reason, 500)}")


def _refusal(name: str, message: str) -> ParseError:
    return ParseError([Source("", name).diagnose(0, 1, "foreign-format", message)])
