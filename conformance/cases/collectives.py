"""The rows that all_reduce and reduce_scatter share. Both calls have one group of two replicas."""

from collections.abc import Mapping
from typing import Any

from .folds import Fold
from .tables import invalid, valid
from .tensors import Tensor, data


def channel(id: int) -> str:
    return f"#stablehlo.channel_handle<handle = {id}, type = 1>"


def columns(fold: Fold) -> tuple[Tensor, list[Any]]:
    """An operand for two processes from the first two values of each row, and what they reduce to."""
    operand = data(fold.element, *([row[process] for row in fold.rows] for process in (0, 1)))
    return operand, [fold.of(row[:2]) for row in fold.rows]


ACROSS_PARTITIONS: Mapping[str, Any] = {"channel_handle": channel(1)}
GLOBAL_IDS: Mapping[str, Any] = {"channel_handle": channel(1), "use_global_device_ids": ""}

UNIQUE_IDS = [
    valid("each_id_once"),
    invalid("twice_in_a_group", replica_groups=[[0, 0]]),
    valid("two_groups", replica_groups=[[3, 0], [1, 2]], grid=(4, 1)),
    invalid("in_two_groups", replica_groups=[[0, 1], [1, 2]], grid=(4, 1)),
]

ID_COUNT = [
    valid("every_replica"),
    invalid("replica_is_left_out", grid=(3, 1)),
    valid("replicas_of_each_partition", grid=(2, 2)),
    valid("replicas_across_partitions", replica_groups=[[0], [1]], grid=(2, 2), **ACROSS_PARTITIONS),
    valid("every_process", replica_groups=[[0, 1], [2, 3]], grid=(2, 2), **GLOBAL_IDS),
    invalid("more_ids_than_replicas", replica_groups=[[0, 1], [2, 3]]),
    invalid("processes_for_replicas", replica_groups=[[0], [1], [2], [3]], grid=(2, 2), **ACROSS_PARTITIONS),
    invalid("replicas_for_processes", grid=(2, 2), **GLOBAL_IDS),
]

ID_RANGE = [
    valid("from_0_to_the_last"),
    invalid("past_the_last", replica_groups=[[0, 2]]),
    valid("descending", replica_groups=[[1, 0]]),
    invalid("negative", replica_groups=[[-2, 0]]),
]

GLOBAL_IDS_NEED_A_CHANNEL = [
    valid("channel_1", **GLOBAL_IDS),
    invalid("channel_0", channel_handle=channel(0), use_global_device_ids=""),
    valid("channel_0_without_global_ids", channel_handle=channel(0)),
    invalid("no_channel", use_global_device_ids=""),
]

GROUPS_FORM = [
    valid("matrix"),
    invalid("rank_3", replica_groups="dense<[[[0, 1]]]> : tensor<1x1x2xi64>"),
    invalid("floats", replica_groups="dense<[[0.0, 1.0]]> : tensor<1x2xf32>", T="f32"),
    invalid("missing", replica_groups=None, T="f32"),
]

CHANNEL_FORM = [valid("handle", channel_handle=channel(1)), invalid("text", channel_handle='"first"', T="f32")]

FLAG_FORM = [
    valid("set", **GLOBAL_IDS),
    invalid("text", channel_handle=channel(1), use_global_device_ids='"yes"', T="f32"),
]
