"""Arrays in .npy and .npz files. A pickle is never loaded."""

import io
import os
import re
import zipfile
from collections.abc import Mapping

import numpy as np

from ..dialect.errors import InputError
from ..dialect.limits import Limits
from ..dialect.types import Array
from .reading import display_name, read_bytes
from .writing import replacing

_NUMBERED = re.compile(r"(arg|result)(0|[1-9][0-9]*)")


def load_arrays(path: str, role: str, limits: Limits) -> list[Array]:
    """The array of a .npy, or those of a .npz that have the `role`: "arg" or "result"."""
    name = display_name(path)
    try:
        loaded = np.load(io.BytesIO(read_bytes(path, limits)), allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return [loaded]
        return [loaded[key] for key in _keys_for(role, list(loaded), name)]
    except (ValueError, OSError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"cannot read {name} as .npy or .npz: {error}") from None


def _keys_for(role: str, keys: list[str], name: str) -> list[str]:
    if not any(map(_NUMBERED.fullmatch, keys)):
        return keys
    own = [key for key in keys if (match := _NUMBERED.fullmatch(key)) and match[1] == role]
    wanted = [f"{role}{i}" for i in range(len(own))]
    if missing := [key for key in wanted if key not in own]:
        raise InputError(f"{name} has no {missing[0]}, though it has {', '.join(own)}")
    return wanted


def numbered(role: str, arrays: list[Array]) -> dict[str, Array]:
    return {f"{role}{i}": array for i, array in enumerate(arrays)}


def save_arrays(path: str | os.PathLike[str], arrays: Mapping[str, Array]) -> None:
    """Write a .npz, whole or not at all."""
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        for key, array in arrays.items():
            with archive.open(f"{key}.npy", "w", force_zip64=True) as member:
                is_numpys_own = array.dtype.type.__module__ == "numpy"
                np.save(member, array if is_numpys_own else array.view(f"V{array.itemsize}"), allow_pickle=False)
