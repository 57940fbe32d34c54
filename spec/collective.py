"""What the collective ops have in common: the groups of processes that meet at them."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..dialect.diagnostics import counted
from ..dialect.types import Size
from .attribute_fields import Flag, Integer, Matrix, Numbers
from .constraints import Finding, Findings, Unevaluable
from .execution import Datum
from .op import Op
from .predicates import is_unique
from .process_grid import (
    Grid,
    Groups,
    ProcessId,
    cross_partition,
    cross_replica,
    cross_replica_and_partition,
    flattened_ids,
)

_STRATEGIES = {
    strategy.__name__: strategy
    for strategy in (cross_replica, cross_partition, cross_replica_and_partition, flattened_ids)
}


def channel(label: str) -> tuple[Numbers, Integer]:
    """The rows `channel_handle` and `channel_id`."""
    handle = Numbers(label, "stablehlo.channel_handle", optional=True, unused=("type",))
    return handle, Integer(label, default=0, within=handle, key="handle")


class Collective(Op):
    """`evaluate` runs once for a group. It takes a list of operands for each member, and gives one of results."""

    replica_groups: Matrix
    channel_id: Integer

    @property
    def strategy(self) -> str:
        return "cross_partition" if self.channel_id > 0 else "cross_replica"

    @cached_property
    def listed_groups(self) -> Groups:
        return np.atleast_2d(self.replica_groups).tolist() if self.replica_groups.size else []

    @cached_property
    def ids(self) -> list[int]:
        return [id for group in self.listed_groups for id in group]

    @property
    def id_kind(self) -> str:
        return {"cross_partition": "partition", "flattened_ids": "device"}.get(self.strategy, "replica")

    @property
    def id_count(self) -> int | None:
        """How many ids of the kind that the groups list are in the grid."""
        return {"replica": self.grid.replicas, "partition": self.grid.partitions, "device": self.grid.size}[
            self.id_kind
        ]

    @property
    def listed_group_size(self) -> Size:
        return len(self.listed_groups[0]) if self.ids else self.id_count

    @property
    def group_size(self) -> Size:
        """`dim(process_groups, 1)`."""
        size = self.listed_group_size
        factor = self.grid.partitions if self.strategy == "cross_replica_and_partition" else 1
        return None if size is None or factor is None else size * factor

    @cached_property
    def group_of(self) -> dict[ProcessId, tuple[ProcessId, ...]]:
        """The group of each process that is in one, while the op is running."""
        groups = self.listed_groups if self.ids else [range(self.id_count or 1)]
        grid = Grid(self.grid.replicas or 1, self.grid.partitions or 1)
        return {process: group for group in _STRATEGIES[self.strategy](groups, grid) for process in group}

    def outside_every_group(self, operands: Sequence[Datum]) -> list[Datum]:
        """The results of a process that no group lists, where the op allows one."""
        raise NotImplementedError


class GlobalCollective(Collective):
    """A collective whose groups may span replicas and partitions."""

    use_global_device_ids: Flag

    @property
    def strategy(self) -> str:
        if self.channel_id > 0:
            return "flattened_ids" if self.use_global_device_ids else "cross_replica_and_partition"
        if self.use_global_device_ids:
            raise Unevaluable
        return "cross_replica"


def unpadded(padded: Groups) -> Groups:
    """Where groups may differ in size, -1 pads the shorter ones."""
    groups = [list(group) for group in padded]
    for group in groups:
        while group and group[-1] == -1 and max(group) >= 0:
            group.pop()
    return groups


def ids_are_unique(op: Collective) -> Findings:
    yield from is_unique("replica_groups", op.ids)


def groups_cover_the_grid(op: Collective) -> Findings:
    if not op.ids:
        yield Finding("replica_groups is empty, which is read as one group of everyone", "list the groups", "warning")
    elif op.id_count is not None and len(op.ids) != op.id_count:
        yield Finding(
            f"replica_groups lists {counted(len(op.ids), 'id')}, but the grid has {counted(op.id_count, op.id_kind)}",
            "the grid's size comes from mhlo.num_replicas and mhlo.num_partitions, or --replicas and --partitions",
        )


def ids_are_below(name: str, ids: Sequence[int], count: int | None) -> Findings:
    if faulty := [id for id in ids if id < 0 or (count is not None and id >= count)]:
        allowed = "cannot be negative" if count is None else f"must run from 0 to {count - 1}"
        yield f"{name} holds {faulty[0]}, but the ids {allowed}"


def global_ids_have_a_channel(op: GlobalCollective) -> Findings:
    if op.use_global_device_ids and op.channel_id <= 0:
        yield Finding(
            f"use_global_device_ids is set, but channel_id is {op.channel_id}",
            "add channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>",
        )
