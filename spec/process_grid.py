"""The process grid, and the standard's four ways to split it into groups."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

ProcessId: TypeAlias = tuple[int, int]  # (replica_id, partition_id)
Groups: TypeAlias = Sequence[Sequence[int]]
ProcessGroups: TypeAlias = list[tuple[ProcessId, ...]]


class DeclaredGrid(NamedTuple):
    """What is known of the grid before a run."""

    replicas: int | None = None
    partitions: int | None = None

    @property
    def size(self) -> int | None:
        return None if self.replicas is None or self.partitions is None else self.replicas * self.partitions


UNKNOWN_GRID = DeclaredGrid()


class Grid(NamedTuple):
    replicas: int = 1
    partitions: int = 1

    @property
    def size(self) -> int:
        return self.replicas * self.partitions

    @property
    def processes(self) -> list[ProcessId]:
        """In the order of their flattened ids."""
        return [(replica, partition) for replica in range(self.replicas) for partition in range(self.partitions)]


def cross_replica(replica_groups: Groups, grid: Grid) -> ProcessGroups:
    return [
        tuple((replica_id, partition_id) for replica_id in replica_group)
        for replica_group in replica_groups
        for partition_id in range(grid.partitions)
    ]


def cross_partition(partition_groups: Groups, grid: Grid) -> ProcessGroups:
    return [
        tuple((replica_id, partition_id) for partition_id in partition_group)
        for partition_group in partition_groups
        for replica_id in range(grid.replicas)
    ]


def cross_replica_and_partition(replica_groups: Groups, grid: Grid) -> ProcessGroups:
    return [
        tuple((replica_id, partition_id) for partition_id in range(grid.partitions) for replica_id in replica_group)
        for replica_group in replica_groups
    ]


def flattened_ids(flattened_id_groups: Groups, grid: Grid) -> ProcessGroups:
    return [tuple(divmod(flattened_id, grid.partitions) for flattened_id in group) for group in flattened_id_groups]
