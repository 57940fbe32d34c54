"""Writes a file whole or not at all."""

import errno
import io
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO

from ..dialect.errors import InputError


class _Stream(io.BufferedWriter):
    """/dev/null accepts a seek and stays where it was, which would mislead zipfile."""

    def tell(self) -> int:
        raise io.UnsupportedOperation("a stream has no position")


def check_output(path: str | None, sources: Iterable[str | os.PathLike[str]]) -> None:
    """Before the work is done: its folder is there, and it is none of the files that the work comes from."""
    if path is None:
        return
    if not os.path.exists(path) and not os.path.isdir(os.path.dirname(os.path.realpath(path))):
        raise InputError(f"cannot write {path}: its folder does not exist")
    if os.path.isfile(path) and any(os.path.isfile(each) and os.path.samefile(each, path) for each in sources):
        raise InputError(f"cannot write {path}: it is also an input, which would be lost; name another file")


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends without an error."""
    target = os.path.realpath(path)
    partial = os.path.join(os.path.dirname(target), f".qreduce-{os.urandom(8).hex()}.partial")
    try:
        if os.fspath(path) in ("", "-") or os.fspath(path).endswith(os.sep):
            raise InputError(f"cannot write {os.fspath(path)!r}: give the name of a file")
        if os.path.exists(path) and not os.path.isfile(path):  # a pipe or a device must not be replaced
            with _Stream(io.FileIO(path, "w")) as stream:
                yield stream
            return
        if os.path.exists(target) and not os.access(target, os.W_OK):  # renaming would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        with open(partial, "xb") as file:
            with suppress(OSError):  # there is no old file, or the file system has no modes
                os.chmod(partial, stat.S_IMODE(os.stat(target).st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(partial, target)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot write {os.fspath(path)}: {error.strerror or error}") from None
    finally:
        with suppress(OSError):
            os.unlink(partial)
