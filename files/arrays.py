"""Arrays in .npy, .npz and safetensors files. A pickle is never loaded."""

import io
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import IO, BinaryIO

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError
from ..dialect.limits import Limits, byte_count
from ..dialect.types import Array
from . import npy, safetensors
from .reading import STANDARD_INPUT, display_name, opened, read_rest
from .writing import replacing

_NUMBERED = re.compile(r"(arg|result)(0|[1-9][0-9]*)")
_ZIP_MAGICS = (b"PK\x03\x04", b"PK\x05\x06")
_OTHER_FORMATS = {
    rb"\Z": "it is empty",
    rb"\x80[\x02-\x05]": "it is a pickle, which is never loaded; save the arrays with numpy.save or numpy.savez",
    rb"\x1f\x8b": "it is compressed with gzip; decompress it first",
    rb"versio": "it looks like a Git LFS pointer; fetch the data with `git lfs pull`",
    rb"": "it is neither a .npy nor a .npz, nor safetensors; save the arrays with numpy.save or numpy.savez",
}


def load_arrays(path: str, role: str, limits: Limits, in_use: int = 0) -> list[Array]:
    """As `load_file`, for where only an order makes sense."""
    arrays = load_file(path, role, limits, in_use)
    if isinstance(arrays, list) or len(arrays) == 1:
        return arrays if isinstance(arrays, list) else list(arrays.values())
    wanted = [f"{role}{i}" for i in range(len(arrays))]
    if set(wanted) != set(arrays):
        advice = f"name them {role}0, {role}1, ..."
        raise InputError(f"cannot read {display_name(path)}: the order of its arrays is unclear; {advice}")
    return [arrays[key] for key in wanted]


def load_file(path: str, role: str, limits: Limits, in_use: int = 0) -> list[Array] | dict[str, Array]:
    """The array of a .npy, those of a .npz that have the `role`, "arg" or "result", or safetensors by their keys.

    `in_use` is the memory that other tensors already take.
    """
    name = display_name(path)
    with opened(path, limits) as file, _reading(name):
        contents = _contents(file, name, limits, in_use)
        if not isinstance(contents, zipfile.ZipFile):
            return contents
        with contents as archive:
            return _read_members(archive, _members_for(role, archive), name, limits, in_use)


@contextmanager
def named_arrays(path: str, limits: Limits) -> Iterator[Mapping[str, Array]]:
    """The arrays of a .npz or of safetensors, by their whole keys. Those of a .npz are read when they are asked for."""
    name = display_name(path)
    with ExitStack() as stack:
        with opened(path, limits) as file, _reading(name):
            # A file of its own, as `opened` would take an error of the caller's for one in reading.
            own = stack.enter_context(open(path, "rb")) if path != STANDARD_INPUT and file.seekable() else file
            contents = _contents(own, name, limits, 0)
            if isinstance(contents, list):
                raise npy.Unreadable("it is a .npy, whose array has no name; save the arrays with numpy.savez")
        yield contents if isinstance(contents, dict) else _Archive(stack.enter_context(contents), name, limits)


class _Archive(Mapping[str, Array]):
    def __init__(self, archive: zipfile.ZipFile, name: str, limits: Limits) -> None:
        self._archive, self._name, self._limits = archive, name, limits
        self._members = {m.filename.removesuffix(".npy"): m for m in archive.infolist() if m.filename.endswith(".npy")}

    def __getitem__(self, key: str) -> Array:
        return _read_members(self._archive, [self._members[key]], self._name, self._limits, 0)[0]

    def __contains__(self, key: object) -> bool:
        return key in self._members

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)


def _contents(
    file: BinaryIO, name: str, limits: Limits, in_use: int
) -> list[Array] | dict[str, Array] | zipfile.ZipFile:
    """Of a .npy, of safetensors or of a .npz."""
    start = file.read(len(npy.MAGIC))
    if start == npy.MAGIC:
        header = npy.read_header(file)
        limits.require_memory(header.nbytes, f"the array that {name} declares", in_use)
        limits.require("file_size", header.nbytes, f"{name} declares {byte_count(header.nbytes)}")
        return [npy.read_data(file, header)]
    start += file.read(safetensors.START - len(start))
    if safetensors.is_start(start):
        entries = safetensors.read_header(file, start)
        limits.require_memory(size := sum(entry.nbytes for entry in entries), f"what {name} declares", in_use)
        limits.require("file_size", size, f"{name} declares {byte_count(size)}")
        return safetensors.read_data(file, entries)
    if not start.startswith(_ZIP_MAGICS):
        raise npy.Unreadable(next(why for magic, why in _OTHER_FORMATS.items() if re.match(magic, start)))
    return zipfile.ZipFile(file if file.seekable() else io.BytesIO(read_rest(file, name, limits, start)))


def _read_members(
    archive: zipfile.ZipFile, members: list[zipfile.ZipInfo], name: str, limits: Limits, in_use: int
) -> list[Array]:
    size = 0
    for member in members:
        with _array_in(archive, member, name) as (_, header):
            size += header.nbytes
    limits.require_memory(size, f"what {name} declares, once decompressed,", in_use)
    arrays = []
    for member in members:
        with _array_in(archive, member, name) as (stream, header):
            arrays.append(npy.read_data(stream, header))
    return arrays


@contextmanager
def _reading(name: str) -> Iterator[None]:
    try:
        yield
    except npy.Unreadable as error:
        raise InputError(f"cannot read {name}: {error}") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError) as error:
        detail = f" ({abbreviated(str(error), 100)})" if str(error) else ""
        raise InputError(f"cannot read {name}: it is truncated or corrupt{detail}") from None


@contextmanager
def _array_in(archive: zipfile.ZipFile, member: zipfile.ZipInfo, name: str) -> Iterator[tuple[IO[bytes], npy.Header]]:
    with _reading(f"{abbreviated(_key(member))} in {name}"):
        if member.flag_bits & 1:
            raise npy.Unreadable("it is encrypted; unpack it, and save the arrays with numpy.savez")
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile cannot bound the others
            raise npy.Unreadable("it is not compressed as NumPy does it; save the arrays with numpy.savez_compressed")
        with archive.open(member) as stream:
            if stream.read(len(npy.MAGIC)) != npy.MAGIC:
                raise npy.Unreadable("it is not a .npy")
            yield stream, npy.read_header(stream)


def _key(member: zipfile.ZipInfo) -> str:
    """Without the folder, which people zip along with the arrays."""
    return member.filename.rpartition("/")[2].removesuffix(".npy")


def _members_for(role: str, archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    # macOS adds a hidden twin of each file that it zips.
    files = [each for each in archive.infolist() if not (each.filename.endswith("/") or _key(each).startswith("._"))]
    members = [member for member in files if member.filename.endswith(".npy")]
    if files and not members:
        is_pickle = any(member.filename.endswith(".pkl") for member in files)
        raise npy.Unreadable("it holds a pickle, which is never loaded" if is_pickle else "it holds no .npy array")
    keys = list(map(_key, members))
    strays = [key for key in keys if not _NUMBERED.fullmatch(key)]
    if len(strays) == len(keys):
        return members
    if strays:
        usual = next(filter(_NUMBERED.fullmatch, keys))
        raise npy.Unreadable(
            f"it has the key {abbreviated(strays[0])!r} beside {usual}, so the order of its arrays is unclear; "
            f"name them all {role}0, {role}1, ..., or none of them"
        )
    by_key = dict(zip(keys, members, strict=True))
    if len(by_key) < len(keys):
        raise npy.Unreadable("two of its arrays have the same key")
    own = [key for key in keys if key.startswith(role)]
    wanted = [f"{role}{i}" for i in range(len(own))]
    if missing := [key for key in wanted if key not in by_key]:
        raise npy.Unreadable(f"it has no {missing[0]}, though it has {abbreviated(', '.join(own))}")
    return [by_key[key] for key in wanted]


def numbered(role: str, arrays: list[Array]) -> dict[str, Array]:
    return {f"{role}{i}": array for i, array in enumerate(arrays)}


def save_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write a .npz, or a .npy if the path is named so, whole or not at all."""
    if os.fspath(path).lower().endswith(".npy"):
        if len(arrays) != 1:
            raise InputError(f"{os.fspath(path)} can hold one array, but there are {len(arrays)}; name a .npz")
        with replacing(path) as file:
            npy.write_array(file, *arrays.values())
        return
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                npy.write_array(member, array)
