"""Read Shardy's meshes and shardings from the text of their attributes."""

import math
import re
from typing import NamedTuple

from .type_parser import split_at_commas

_NAME = re.compile(r'"([^"]*)"')
_MESH = re.compile(r"(?:#sdy\.)?mesh<\s*\[([^\]]*)\]\s*(?:,\s*device_ids\s*=\s*\[([0-9,\s]*)\]\s*)?>")
_MESH_AXIS = re.compile(r'"([^"]*)"\s*=\s*([0-9]{1,9})')
_PER_VALUE = re.compile(r"#sdy\.sharding_per_value<\s*\[(.*)\]\s*>", re.DOTALL)
_SHARDING = re.compile(r'<\s*(@"[^"]*"|@[\w$.\-]+|mesh<[^>]*>)\s*,\s*\[([^\]]*)\]([^<>]*)>')
_DIMENSION = re.compile(r"\{([^}]*)\}")


class Mesh(NamedTuple):
    axes: dict[str, int]
    device_ids: tuple[int, ...]  # empty for the usual order

    @property
    def size(self) -> int:
        return math.prod(self.axes.values())


class Sharding(NamedTuple):
    mesh: str  # `@name`, or a mesh written in place
    dimensions: list[list[str]]  # the mesh axes along which each axis of the tensor is split, major first
    is_unreduced: bool


def parse_mesh(text: str) -> Mesh | None:
    mesh = _MESH.fullmatch(text.strip())
    axes = [_MESH_AXIS.fullmatch(axis) for axis in split_at_commas(mesh[1])] if mesh else []
    sizes = {axis[1]: int(axis[2]) for axis in axes if axis}
    if not mesh or len(sizes) != len(axes) or 0 in sizes.values():
        return None
    device_ids = tuple(int(id[:18]) for id in re.findall(r"[0-9]+", mesh[2] or ""))
    if sizes and device_ids and sorted(device_ids) != list(range(min(math.prod(sizes.values()), len(device_ids) + 1))):
        return None
    return Mesh(sizes, device_ids if sizes else ())


def parse_shardings(text: str) -> list[Sharding] | None:
    listed = _PER_VALUE.fullmatch(text)
    if not listed or _SHARDING.sub("", listed[1]).replace(",", "").strip():
        return None
    return [
        Sharding(
            mesh.replace('"', "") if mesh[0] == "@" else mesh,
            [_NAME.findall(d) for d in _DIMENSION.findall(dimensions)],
            "unreduced" in rest,
        )
        for mesh, dimensions, rest in _SHARDING.findall(listed[1])
    ]


def parse_axis_names(text: str) -> list[str]:
    return _NAME.findall(text)
