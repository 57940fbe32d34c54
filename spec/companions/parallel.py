"""Ops that start a process grid: interpreter.run_parallel, and Shardy's manual_computation with its hints."""

import itertools
import math
from collections.abc import Sequence
from functools import cached_property
from typing import TypeVar

import numpy as np

from ...dialect.attributes import Attribute, Symbol
from ...dialect.errors import InputError, TextError, Unsupported
from ...dialect.program import Function, Program
from ...dialect.shardings import Axis, Mesh, Sharding, declared_meshes, parse_sharding
from ...dialect.types import TOKEN, Array, TensorType, Type
from ..attribute_fields import AttributeField
from ..constraints import Finding, Findings
from ..execution import Datum, Execution, Invoke, Launch, Share, Steps
from ..op import Control, Op
from ..predicates import are_compatible
from ..process_grid import Grid
from ..signature import ANY, AnyValues, Body, Malformed, Tensor
from ..traits import OPAQUE
from ..windows import sliced
from .control_flow import KEEPS_ITS_TYPES, Identity, are_defined
from .rules import Rule, require, same_types

T = TypeVar("T")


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

    @cached_property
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


class _Shardy(AttributeField[T]):
    kind: str

    def decode(self, attribute: Attribute) -> T:
        if isinstance(found := parse_sharding(self.kind, attribute), TextError):
            raise Malformed(f"{self.key}: {found.message}")
        parsed: T = found
        return parsed


class _Shardings(_Shardy[list[Sharding]]):
    kind, description = "shardings", 'a list of shardings, such as [<@mesh, [{"x"}, {}]>]'


class _AxisNames(_Shardy[list[Axis]]):
    kind, description = "manual_axes", 'a set of mesh axes, such as {"x"}'


def _mesh_of(sharding: Sharding, program: Program) -> Mesh | None:
    return sharding.mesh if isinstance(sharding.mesh, Mesh) else declared_meshes(program).get(sharding.mesh)


class ManualComputation(Control, name="sdy.manual_computation"):
    """Splits global tensors over the manual axes of a mesh, runs `body` on each device, and joins the results.

    Each device is a partition of one replica. Of the devices that hold the same part of a result, the first counts.
    """

    terminator = "sdy.return"

    tensors = AnyValues("i1")
    in_shardings = _Shardings("i2")
    out_shardings = _Shardings("i3")
    manual_axes = _AxisNames("i4")
    body = Body("i5")
    results = AnyValues(None)

    @cached_property
    def meshes(self) -> list[Mesh | None]:
        """That of each sharding, or None where there is no such mesh."""
        return [_mesh_of(sharding, self.program) for sharding in self.in_shardings + self.out_shardings]

    @cached_property
    def mesh(self) -> Mesh:
        """With no sharding to name it, it is the first of the module's that has the manual axes."""
        meshes = self.meshes or [m for m in declared_meshes(self.program).values() if not m.fault(self.manual_axes)]
        return next((mesh for mesh in meshes if mesh and mesh.axes), Mesh({}, ()))

    def manual(self, axes: Sequence[Axis]) -> list[Axis]:
        return [axis for axis in axes if Axis(axis.name) in self.manual_axes]

    def parts(self, axes: Sequence[Axis]) -> int:
        return math.prod(map(self.mesh.size_of, self.manual(axes)))

    def why_unsupported(self) -> str | None:
        is_unreduced = any(sharding.unreduced for sharding in self.in_shardings + self.out_shardings)
        return "a sharding has unreduced axes" if is_unreduced else None

    @cached_property
    def devices(self) -> dict[int, dict[str, int]]:
        return self.mesh.coordinates()

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        grid = Grid(1, self.mesh.size)
        execution.limits.require("processes", grid.size, f"the mesh has {grid.size:,} devices")
        if execution.grid.size == 1:
            invocations = [Invoke(self.body, self._shards(operands, device)) for device in range(grid.size)]
            shards = dict(enumerate((yield Launch(grid, invocations))))
        elif execution.grid == grid:  # inside another one, which made other axes manual
            own = execution.process[1]
            others = [name for name in self.mesh.axes if Axis(name) not in self.manual_axes]
            peers = [d for d, place in self.devices.items() if all(place[a] == self.devices[own][a] for a in others)]
            results = yield Invoke(self.body, self._shards(operands, own))
            shards = dict(zip(peers, (yield Share(tuple((0, peer) for peer in peers), results)), strict=True))
        else:
            raise Unsupported(
                f"a mesh of {grid.size} devices cannot run inside a grid of {execution.grid.size} processes"
            )
        return [self._joined({d: own[i] for d, own in shards.items()}, s) for i, s in enumerate(self.out_shardings)]

    def _place(self, sharding: Sharding, device: int, local_shape: Sequence[int]) -> tuple[slice, ...]:
        parts = [self.mesh.part(self.devices[device], self.manual(axes)) for axes in sharding.dimensions]
        return tuple(slice(part * size, (part + 1) * size) for part, size in zip(parts, local_shape, strict=True))

    def _shards(self, operands: Sequence[Datum], device: int) -> list[Datum]:
        shards = list(operands)
        for i, (operand, sharding) in enumerate(zip(operands, self.in_shardings, strict=True)):
            if sharding.dimensions:  # a scalar or a token goes to each device as it is
                pairs = list(zip(operand.shape, map(self.parts, sharding.dimensions), strict=True))
                if any(size % count for size, count in pairs):
                    raise InputError(f"operand {i} has shape {list(operand.shape)}, which does not split evenly")
                shards[i] = sliced(operand, self._place(sharding, device, [size // count for size, count in pairs]))
        return shards

    def _joined(self, shards: dict[int, Datum], sharding: Sharding) -> Datum:
        holders = [device for device in self.devices if device in shards]
        first = shards[holders[0]]
        if not sharding.dimensions:
            return first
        shape = [size * self.parts(axes) for size, axes in zip(first.shape, sharding.dimensions, strict=True)]
        whole: Array = np.empty(shape, first.dtype)
        for device in reversed(holders):
            whole[self._place(sharding, device, first.shape)] = shards[device]
        return whole


def sharding_fits(sharding: Sharding, type: Type, noun: str, program: Program) -> Findings:
    mesh, rank = _mesh_of(sharding, program), type.rank if isinstance(type, TensorType) else 0
    if mesh is None:
        yield Finding(f"@{sharding.mesh} is not a mesh of this module", 'declare it as in sdy.mesh @mesh = <["x"=4]>')
    elif fault := mesh.fault(sharding.axes):
        yield f"in the sharding of {noun}, {fault}"
    elif not isinstance(type, TensorType) and type != TOKEN:
        yield f"{noun} must be a tensor or a token, but is {type}"
    elif len(sharding.dimensions) != rank and (mesh.axes or sharding.dimensions):
        yield f"the sharding of {noun} must list each axis of {type}"


def _splits(op: ManualComputation, noun: str, whole: Type, sharding: Sharding, part: Type) -> Findings:
    wanted, counts = whole, list(map(op.parts, sharding.dimensions))
    if any(axes[: len(op.manual(axes))] != op.manual(axes) for axes in sharding.dimensions):
        yield f"in the sharding of {noun}, each manual axis must come before the free ones"
        return
    if isinstance(whole, TensorType) and counts:
        pairs = list(zip(whole.shape, counts, strict=True))
        if any((size or 0) % count for size, count in pairs):
            yield f"{noun} is {whole}, which does not split evenly into {counts} parts"
            return
        wanted = whole.with_shape(tuple(None if size is None else size // count for size, count in pairs))
    if not are_compatible(wanted, part):
        yield f"a device's part of {noun} is {wanted}, but the body has {part}"


def _shardings_fit(op: ManualComputation) -> Findings:
    rows = []
    for noun, wholes, shardings, parts in (
        ("operand", op.tensors, op.in_shardings, op.body.type.inputs),
        ("result", op.results, op.out_shardings, op.body.type.outputs),
    ):
        if not len(wholes) == len(shardings) == len(parts):
            yield f"the op has {len(wholes)} {noun}s, its shardings list {len(shardings)}, and its body {len(parts)}"
            return
        rows += [(f"{noun} {i}", *row) for i, row in enumerate(zip(wholes, shardings, parts, strict=True))]
    if faults := [
        fault for noun, whole, sharding, _ in rows for fault in sharding_fits(sharding, whole, noun, op.program)
    ]:
        yield from faults
    elif any(mesh and mesh.axes and list(mesh.axes.items()) != list(op.mesh.axes.items()) for mesh in op.meshes):
        yield "the shardings are over different meshes"
    elif any(mesh and mesh.axes and mesh != op.mesh for mesh in op.meshes):
        yield "the shardings' meshes list their devices in different orders"
    elif fault := op.mesh.fault(op.manual_axes):
        yield f"in manual_axes, {fault}"
    else:
        for row in rows:
            yield from _splits(op, *row)


def _takes_its_axes_once(op: ManualComputation) -> Findings:
    for inner in op.body.walk():
        if not inner.name.startswith("sdy.") and "sdy.sharding" not in inner.attributes:
            continue
        keys = ("sdy.sharding", "sharding", "in_shardings", "out_shardings")
        found = [parse_sharding("shardings", inner.attributes.get(key)) for key in keys]
        axes = [axis for listed in found if isinstance(listed, list) for each in listed for axis in each.axes]
        if isinstance(names := parse_sharding("manual_axes", inner.attributes.get("manual_axes")), list):
            axes += names
        if taken := op.manual(axes):
            line, _ = op.program.source.place(inner.offset)
            yield f"the {inner.name} on line {line} uses the axis {taken[0]}, which this op has already made manual"


require(
    ManualComputation,
    invalid_sharding=Rule("the body's types are the op's, split as the shardings say", _shardings_fit)
    & Rule("no op inside uses a manual axis", _takes_its_axes_once),
)


class ShardingConstraint(Identity, name="sdy.sharding_constraint"):
    """Gives its operand back. The sharding changes no value."""

    sharding = _Shardings("i2")


class Reshard(ShardingConstraint, name="sdy.reshard"):
    """Gives its operand back. The sharding changes no value."""


class ShardingGroup(Op, name="sdy.sharding_group"):
    """Asks that tensors be sharded alike, which changes no value."""

    traits = OPAQUE
    ignored_attributes = ("group_id",)

    input = Tensor("i1", ANY)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return []


def _hint_fits(op: ShardingConstraint) -> Findings:
    is_whole = not (op.program.is_fragment or op.program.is_partial)
    for sharding, type in zip(op.sharding, op.operand_types, strict=False):
        if is_whole or _mesh_of(sharding, op.program):
            yield from sharding_fits(sharding, type, "the operand", op.program)


for _hint in (ShardingConstraint, Reshard):
    require(_hint, result_type=KEEPS_ITS_TYPES, invalid_sharding=Rule("the sharding fits its tensor", _hint_fits))
