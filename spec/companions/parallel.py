"""Ops that start a process grid: interpreter.run_parallel, and Shardy's manual_computation with its hints."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.attributes import Attribute, Opaque, Symbol
from ...dialect.errors import Unsupported
from ...dialect.program import Function
from ...dialect.shardings import Mesh, Sharding, parse_axis_names, parse_mesh, parse_shardings
from ...dialect.types import Array, TensorType, Type
from ..attribute_fields import AttributeField
from ..constraints import Finding, Findings
from ..execution import Datum, Execution, Invoke, Launch, Share, Steps
from ..op import Control, Op
from ..predicates import are_compatible
from ..process_grid import Grid
from ..signature import ANY, AnyValues, Body, Tensor, Tensors
from ..traits import OPAQUE
from ..windows import sliced
from .control_flow import KEEPS_ITS_TYPES, Identity, are_defined
from .rules import Rule, require, same_types

Coordinates = dict[str, int]


class _Programs(AttributeField[list[list[str]]]):
    description = "a list for each replica, with a function for each partition, such as [[@f], [@f]]"

    def decode(self, attribute: Attribute) -> list[list[str]] | None:
        rows = attribute if isinstance(attribute, tuple) else ()
        names = [[e.name for e in row if isinstance(e, Symbol)] for row in rows if isinstance(row, tuple)]
        is_table = names and all(isinstance(row, tuple) and 0 < len(row) == len(names[0]) for row in rows)
        return names if is_table and all(len(row) == len(names[0]) for row in names) else None


class RunParallel(Control, name="interpreter.run_parallel"):
    """Runs `programs[replica][partition]` on each process. Operands and results are listed process by process."""

    ignored_attributes = ("infeed",)

    inputs = AnyValues("i1")
    programs = _Programs("i2")
    results = AnyValues(None)

    def callees(self) -> list[str]:
        return [name for row in self.programs for name in row]

    @property
    def functions(self) -> list[Function]:
        return [self.program.functions[name] for name in self.callees()]

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        remaining = iter(operands)
        invocations = [Invoke(f, list(itertools.islice(remaining, len(f.type.inputs)))) for f in self.functions]
        results = yield Launch(Grid(len(self.programs), len(self.programs[0])), invocations)
        return [result for own in results for result in own]


require(
    RunParallel,
    undefined_function=Rule("each program is a function of the same module", are_defined),
    call_signature=(
        same_types(
            "the operands are the programs' inputs",
            ("the operands are", lambda op: op.inputs),
            ("the programs take", lambda op: [type for f in op.functions for type in f.type.inputs]),
        )
        & same_types(
            "the results are their outputs",
            ("the results are", lambda op: op.results),
            ("the programs return", lambda op: [type for f in op.functions for type in f.type.outputs]),
        )
    ).after("undefined_function"),
)


class _Shardings(AttributeField[list[Sharding]]):
    description = 'a list of shardings, such as [<@mesh, [{"x"}, {}]>]'

    def decode(self, attribute: Attribute) -> list[Sharding] | None:
        return parse_shardings(attribute.text) if isinstance(attribute, Opaque) else None


class _AxisNames(AttributeField[list[str]]):
    description = 'a set of mesh axes, such as {"x"}'

    def decode(self, attribute: Attribute) -> list[str] | None:
        return parse_axis_names(attribute.text) if isinstance(attribute, Opaque) else None


class ManualComputation(Control, name="sdy.manual_computation"):
    """Splits global tensors over the manual axes of a mesh, runs `body` on each device, and joins the results.

    Each device is a partition of one replica. Of the devices that hold the same part of a result, the first counts.
    """

    terminator = "sdy.return"

    tensors = Tensors("i1", ANY)
    in_shardings = _Shardings("i2")
    out_shardings = _Shardings("i3")
    manual_axes = _AxisNames("i4")
    body = Body("i5")
    results = Tensors(None, ANY)

    @cached_property
    def meshes(self) -> dict[str, Mesh | None]:
        """Each mesh that the shardings name, or None where there is no such mesh."""
        declared = {
            f"@{op.attributes.get('sym_name')}": mesh.text
            for op in self.program.operations
            if op.name == "sdy.mesh" and isinstance(mesh := op.attributes.get("mesh"), Opaque)
        }
        names = [sharding.mesh for sharding in self.in_shardings + self.out_shardings] or list(declared)[:1]
        return {name: parse_mesh(declared.get(name, name)) for name in names}

    @property
    def mesh(self) -> Mesh:
        meshes = [mesh for mesh in self.meshes.values() if mesh and mesh.axes]
        return meshes[0] if meshes else Mesh({}, ())

    def parts(self, axes: Sequence[str]) -> int:
        return math.prod(self.mesh.axes[axis] for axis in axes if axis in self.manual_axes)

    def why_unsupported(self) -> str | None:
        is_unreduced = any(sharding.is_unreduced for sharding in self.in_shardings + self.out_shardings)
        return "a sharding has unreduced axes" if is_unreduced else None

    @cached_property
    def devices(self) -> dict[int, Coordinates]:
        """Where each device lies in the mesh, in the mesh's order."""
        axes = self.mesh.axes
        places = [dict(zip(axes, place, strict=True)) for place in np.ndindex(*axes.values())]
        return dict(zip(self.mesh.device_ids or range(len(places)), places, strict=True))

    def steps(self, operands: Sequence[Array], execution: Execution) -> Steps:
        grid = Grid(1, self.mesh.size)
        execution.limits.require("processes", grid.size, f"the mesh has {grid.size:,} devices")
        if execution.grid.size == 1:
            invocations = [Invoke(self.body, self._shards(operands, device)) for device in range(grid.size)]
            shards = dict(enumerate((yield Launch(grid, invocations))))
        elif execution.grid == grid:  # inside another one, which made other axes manual
            own = execution.process[1]
            others = [axis for axis in self.mesh.axes if axis not in self.manual_axes]
            peers = [d for d, place in self.devices.items() if all(place[a] == self.devices[own][a] for a in others)]
            results = yield Invoke(self.body, self._shards(operands, own))
            shards = dict(zip(peers, (yield Share(tuple((0, peer) for peer in peers), results)), strict=True))
        else:
            raise Unsupported(
                f"a mesh of {grid.size} devices cannot run inside a grid of {execution.grid.size} processes"
            )
        return [self._joined({d: own[i] for d, own in shards.items()}, s) for i, s in enumerate(self.out_shardings)]

    def _place(self, sharding: Sharding, device: int, local_shape: Sequence[int]) -> tuple[slice, ...]:
        slices = []
        for axes, size in zip(sharding.dimensions, local_shape, strict=True):
            part = 0
            for axis in (axis for axis in axes if axis in self.manual_axes):
                part = part * self.mesh.axes[axis] + self.devices[device][axis]
            slices.append(slice(part * size, (part + 1) * size))
        return tuple(slices)

    def _shards(self, operands: Sequence[Array], device: int) -> list[Array]:
        shards = []
        for operand, sharding in zip(operands, self.in_shardings, strict=True):
            shape = [size // self.parts(axes) for size, axes in zip(operand.shape, sharding.dimensions, strict=True)]
            shards.append(sliced(operand, self._place(sharding, device, shape)))
        return shards

    def _joined(self, shards: dict[int, Array], sharding: Sharding) -> Array:
        first = next(iter(shards.values()))
        shape = [size * self.parts(axes) for size, axes in zip(first.shape, sharding.dimensions, strict=True)]
        whole = np.empty(shape, first.dtype)
        for device in reversed([device for device in self.devices if device in shards]):
            whole[self._place(sharding, device, first.shape)] = shards[device]
        return whole


def _has_one_mesh(op: ManualComputation) -> Findings:
    for name, mesh in op.meshes.items():
        if mesh is None:
            yield Finding(f"{name} is not a mesh of this module", 'declare it as in sdy.mesh @mesh = <["x"=4]>')
        elif mesh.axes and mesh != op.mesh:
            yield "the shardings are over different meshes"
    used = [axis for s in op.in_shardings + op.out_shardings for axes in s.dimensions for axis in axes]
    if all(op.meshes.values()) and (unknown := [axis for axis in op.manual_axes + used if axis not in op.mesh.axes]):
        yield f'the mesh has no axis "{unknown[0]}"'


def _splits(
    op: ManualComputation, noun: str, wholes: Sequence[TensorType], shardings: Sequence[Sharding], parts: Sequence[Type]
) -> Findings:
    if not len(wholes) == len(shardings) == len(parts):
        yield f"the op has {len(wholes)} {noun}s, its shardings list {len(shardings)}, and its body has {len(parts)}"
        return
    for i, (whole, sharding, part) in enumerate(zip(wholes, shardings, parts, strict=True)):
        manual = [axis for axes in sharding.dimensions for axis in axes if axis in op.manual_axes]
        pairs = list(zip(whole.shape, map(op.parts, sharding.dimensions), strict=False))
        wanted = whole.with_shape(tuple(None if size is None else size // count for size, count in pairs))
        if len(sharding.dimensions) != whole.rank or len(set(manual)) != len(manual):
            yield f"the sharding of {noun} {i} must list each axis of {whole}, and no mesh axis twice"
        elif any((size or 0) % count for size, count in pairs):
            yield f"{noun} {i} is {whole}, which does not split evenly into {[count for _, count in pairs]} parts"
        elif not are_compatible(wanted, part):
            yield f"a device's part of {noun} {i} is {wanted}, but the body has {part}"


def _shardings_fit(op: ManualComputation) -> Findings:
    if faults := list(_has_one_mesh(op)):
        yield from faults
        return
    yield from _splits(op, "operand", op.tensors, op.in_shardings, op.body.type.inputs)
    yield from _splits(op, "result", op.results, op.out_shardings, op.body.type.outputs)


require(
    ManualComputation,
    invalid_sharding=Rule("the body's types are the op's, split as the shardings say", _shardings_fit),
)


class ShardingConstraint(Identity, name="sdy.sharding_constraint"):
    """Gives its operand back. The sharding changes no value."""

    ignored_attributes = ("sharding",)


class Reshard(ShardingConstraint, name="sdy.reshard"):
    """Gives its operand back. The sharding changes no value."""


class ShardingGroup(Op, name="sdy.sharding_group"):
    """Asks that tensors be sharded alike, which changes no value."""

    traits = OPAQUE
    ignored_attributes = ("group_id",)

    input = Tensor("i1", ANY)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return []


require(ShardingConstraint, result_type=KEEPS_ITS_TYPES)
require(Reshard, result_type=KEEPS_ITS_TYPES)
