"""Meshes of devices, and how tensors are split over them, with the rules of shardings.lark.

A sharding stays text until an op needs its meaning, as most are hints on arguments.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import lark
import numpy as np
from lark import Token

from .attributes import Opaque, Symbol
from .errors import TextError
from .program import Program
from .strings import quoted, unquoted
from .subgrammars import read
from .types import Array

_MOST_TILES = 1 << 20


class Axis(NamedTuple):
    """An axis of a mesh, or with a `size` the middle of the three factors `pre_size`, `size` and the rest."""

    name: str
    pre_size: int = 1
    size: int | None = None

    def overlaps(self, other: "Axis") -> bool:
        if self.name != other.name or self.size is None or other.size is None:
            return self.name == other.name
        return self.pre_size < other.pre_size * other.size and other.pre_size < self.pre_size * self.size

    def __str__(self) -> str:
        return quoted(self.name) + ("" if self.size is None else f":({self.pre_size}){self.size}")


class Mesh(NamedTuple):
    axes: dict[str, int]
    device_ids: tuple[int, ...]  # empty for the usual order

    @property
    def size(self) -> int:
        return math.prod(self.axes.values())

    def size_of(self, axis: Axis) -> int:
        return axis.size or self.axes[axis.name]

    def coordinates(self) -> dict[int, dict[str, int]]:
        """Where each device lies, in the mesh's order."""
        places: list[dict[str, int]] = [{}]
        for name, size in self.axes.items():
            places = [{**place, name: i} for place in places for i in range(size)]
        return dict(zip(self.device_ids or range(len(places)), places, strict=True))

    def part(self, place: dict[str, int], axes: Sequence[Axis]) -> int:
        """Which part the device at `place` has of something that is split along these axes, major first."""
        index = 0
        for axis in axes:
            size = self.size_of(axis)
            index = index * size + place[axis.name] // (self.axes[axis.name] // (axis.pre_size * size)) % size
        return index

    def fault(self, axes: Sequence[Axis]) -> str | None:
        """Why these cannot be used together."""
        earlier: dict[str, list[Axis]] = {}
        for axis in axes:
            if axis.name not in self.axes:
                return f"the mesh has no axis {quoted(axis.name)}"
            whole = self.axes[axis.name]
            if axis.size is not None and (min(axis.pre_size, axis.size) < 1 or whole % (axis.pre_size * axis.size)):
                return f"{axis} is no factor of an axis of size {whole}"
            if any(map(axis.overlaps, earlier.setdefault(axis.name, []))):
                return f"the mesh axis {axis} is used twice"
            earlier[axis.name].append(axis)
        return None


def mesh_with(axes: Sequence[tuple[str, int]], device_ids: Sequence[int]) -> Mesh:
    mesh = Mesh(dict(axes), tuple(device_ids) if axes else ())
    if len(mesh.axes) != len(axes) or min(mesh.axes.values(), default=1) < 1:
        raise TextError("each axis of a mesh needs a name of its own, and a size above 0", label="invalid-sharding")
    if mesh.device_ids and (len(device_ids) != mesh.size or sorted(device_ids) != list(range(len(device_ids)))):
        raise TextError("device_ids must list each device of the mesh once", label="invalid-sharding")
    return mesh


def declared_meshes(program: Program) -> dict[str, Mesh]:
    """By name. The verifier reports those that do not read."""
    return {
        str(op.attributes.get("sym_name")): mesh
        for op in program.operations
        if op.name == "sdy.mesh" and isinstance(mesh := parse_sharding("mesh", op.attributes.get("mesh")), Mesh)
    }


@dataclass(frozen=True, eq=False)
class NamedMesh(Opaque):
    """`#stablehlo.mesh<...>`, which an alias can name."""

    mesh: Mesh


@dataclass(frozen=True, eq=False)
class MeshAxes(Opaque):
    """`#stablehlo.replica_group_mesh_axes<...>`: a group is the devices that differ only along `axes`."""

    mesh: Mesh | Symbol | str  # a string is an alias
    axes: tuple[Axis, ...]

    def groups(self, program: Program, most: int) -> list[list[int]]:
        """Raises `ValueError` if there are none, or more than `most` devices."""
        mesh = self._mesh_in(program)
        if fault := mesh.fault(self.axes):
            raise ValueError(fault)
        if mesh.size > most:
            raise ValueError(f"the mesh has more than {most:,} devices")
        groups: dict[tuple[int, ...], dict[int, int]] = {}
        for device, place in mesh.coordinates().items():
            first = dict(place)  # the member that is at 0 on each of the axes
            for axis in self.axes:
                stride = mesh.axes[axis.name] // (axis.pre_size * mesh.size_of(axis))
                first[axis.name] -= mesh.part(place, [axis]) * stride
            groups.setdefault(tuple(first.values()), {})[mesh.part(place, self.axes)] = device
        return [[group[i] for i in sorted(group)] for group in groups.values()]

    def _mesh_in(self, program: Program) -> Mesh:
        if isinstance(self.mesh, Mesh):
            return self.mesh
        if isinstance(self.mesh, Symbol):
            if (mesh := declared_meshes(program).get(self.mesh.name)) is None:
                raise ValueError(f"@{self.mesh.name} is not a mesh of this module")
            return mesh
        if not isinstance(aliased := program.aliases.get(self.mesh), NamedMesh):
            raise ValueError(f"{self.mesh} is not a mesh")
        return aliased.mesh


class Sharding(NamedTuple):
    mesh: Mesh | str  # or its name
    dimensions: list[list[Axis]]  # the mesh axes along which each axis of the tensor is split, major first
    replicated: list[Axis]
    unreduced: list[Axis]

    @property
    def axes(self) -> list[Axis]:
        return [*(axis for axes in self.dimensions for axis in axes), *self.replicated, *self.unreduced]


class Tiling(NamedTuple):
    """XLA's `{devices=[2,1]<=[2]}`. Without `devices`, each has the whole tensor."""

    devices: Array | None  # by tile, and then along `last_axes`
    last_axes: tuple[str, ...] = ()  # "replicated" or "manual"


def parse_sharding(kind: str, attribute: object) -> Any:
    """A `mesh`, `shardings`, `manual_axes` or `tiling`, or else the `TextError` that says why it is none."""
    text = attribute.text if isinstance(attribute, Opaque) else attribute
    return _parsed(kind, text) if isinstance(text, str) else TextError(f"expected {_FORMS[kind]}")


_FORMS = {
    "mesh": 'a mesh, such as <["x"=4]>',
    "shardings": 'a sharding, such as <@mesh, [{"x"}, {}]>',
    "manual_axes": 'a set of mesh axes, such as {"x"}',
    "tiling": "a sharding, such as {devices=[2,1]<=[2]}",
}


@lru_cache(maxsize=256)
def _parsed(kind: str, text: str) -> Any:
    try:
        return read("shardings", kind, text, _Builder(visit_tokens=False), _FORMS[kind])
    except TextError as error:
        return error


class _Builder(lark.Transformer[Token, Any]):
    """One method for each rule of the grammar."""

    def shardings(self, children: list[Any]) -> list[Any]:
        return children

    mesh_axes = dimensions = axes = shardings

    def manual_axes(self, children: list[Any]) -> Any:
        return children[0]

    tiling = manual_axes

    def numbers(self, children: list[Token]) -> list[int]:
        return list(map(int, children))

    listed = numbers

    def mesh(self, children: list[Any]) -> Mesh:
        return mesh_with(children[0], children[1] or ())

    def mesh_axis(self, children: list[Token]) -> tuple[str, int]:
        return unquoted(children[0]), int(children[1])

    def axis(self, children: list[Any]) -> Axis:
        name, pre_size, size = children
        return Axis(unquoted(name)) if size is None else Axis(unquoted(name), int(pre_size), int(size))

    def other_axes(self, children: list[Any]) -> tuple[str, list[Axis]]:
        return str(children[0]), children[-1]

    def sharding(self, children: list[Any]) -> Sharding:
        mesh, dimensions, others = children[0], children[1], dict(children[2:])
        if isinstance(mesh, Token):
            mesh = unquoted(mesh[1:]) if mesh.endswith('"') else mesh[1:]
        if unknown := others.keys() - {"replicated", "unreduced"}:
            raise TextError(f"a sharding has replicated and unreduced axes, but no {min(unknown)} ones")
        return Sharding(mesh, dimensions, others.get("replicated", []), others.get("unreduced", []))

    def whole(self, children: list[Token]) -> Tiling:
        if children[0] not in ("replicated", "maximal"):
            raise TextError(f"{{{children[0]}}} does not say how to split a tensor")
        return Tiling(None)

    def counted(self, children: list[Any]) -> Array:
        shape, order = children[0], children[1] or list(range(len(children[0])))
        if not _is_small(shape) or sorted(order) != list(range(len(shape))):
            raise TextError(f"<={shape} with the order {order} lists no devices")
        return np.arange(math.prod(shape)).reshape(shape).transpose(order)

    def last_axes(self, children: list[Token]) -> tuple[str, ...]:
        return tuple(map(str, children)) or ("replicated",)

    def tiled(self, children: list[Any]) -> Tiling:
        shape, devices, last_axes = children[0], np.ravel(children[1]), children[2] or ()
        if not _is_small(shape) or not np.array_equal(np.sort(devices), np.arange(math.prod(shape))):
            raise TextError(f"devices={shape} must be followed by each of its devices once")
        return Tiling(devices.reshape(shape), last_axes)


def _is_small(shape: list[int]) -> bool:
    return 0 < len(shape) <= 32 and min(shape) > 0 and math.prod(shape) <= _MOST_TILES
