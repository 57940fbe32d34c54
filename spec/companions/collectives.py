"""The collectives that move values between processes without combining them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from ...dialect.errors import InputError
from ...dialect.types import I32, Array, Shape, Size, TensorType
from ..attribute_fields import Flag, Integer, Matrix, Rows
from ..collective import (
    Collective,
    GlobalCollective,
    channel,
    global_ids_have_a_channel,
    groups_cover_the_grid,
    ids_are_below,
    ids_are_unique,
)
from ..constraints import Findings
from ..execution import Execution
from ..predicates import are_compatible, dim, has_element, has_shape, is_unique, listed
from ..process_grid import Groups
from ..quantization import zero_of
from ..signature import Tensor, Tensors
from ..traits import MOVES_APART, OPAQUE
from .rules import Rule, axes, holds, positive, require, same_type, same_types

Members = Sequence[Sequence[Array]]

UNIQUE_IDS = Rule("is_unique(replica_groups)", ids_are_unique)
IDS_COVER_THE_GRID = Rule("size(replica_groups) is the number of ids in the grid", groups_cover_the_grid)
IDS_FROM_ZERO = Rule(
    "0 <= replica_groups < size(replica_groups)", lambda op: ids_are_below("replica_groups", op.ids, len(op.ids))
)
GLOBAL_IDS_HAVE_A_CHANNEL = Rule("If use_global_device_ids = true, then channel_id > 0", global_ids_have_a_channel)


def _resized(shape: Shape, axis: int, times: Size, parts: int = 1) -> Shape:
    size = shape[axis]
    return (*shape[:axis], None if size is None or times is None else size * times // parts, *shape[axis + 1 :])


def _results_follow(op: Any) -> Findings:
    if len(op.results) != len(op.operands):
        yield f"the number of results is {len(op.results)}, but that of operands is {len(op.operands)}"
        return
    for i, (result, operand, shape) in enumerate(zip(op.results, op.operands, op.result_shapes(), strict=True)):
        yield from has_shape(f"results[{i}]", result, shape)
        yield from has_element(f"results[{i}]", result, operand.element, "its operand's element type")


class AllGather(GlobalCollective, name="all_gather"):
    """Gives every member of a group the operands of all members, joined along `all_gather_dim`."""

    traits = MOVES_APART
    operands = Tensors("i1")
    all_gather_dim = Integer("i2")
    replica_groups = Matrix("i3")
    channel_handle, channel_id = channel("i4")
    use_global_device_ids = Flag("i5")
    results = Tensors(None)

    def result_shapes(self) -> list[Shape]:
        return [_resized(operand.shape, self.all_gather_dim, self.group_size) for operand in self.operands]

    def evaluate(self, operands: Members, execution: Execution) -> list[list[Array]]:
        results = [np.concatenate(values, self.all_gather_dim) for values in zip(*operands, strict=True)]
        return [results for _ in operands]


def _gathers_whole_groups(op: AllGather) -> bool:
    """What can be said while the size of the grid is unknown."""
    for operand, result in zip(op.operands, op.results, strict=True):
        part, whole = dim(operand, op.all_gather_dim), dim(result, op.all_gather_dim)
        unit = None if part is None else part * (op.listed_group_size or 1)
        if unit is not None and whole is not None and (whole % unit or not whole if unit else whole):
            return False
    return True


require(
    AllGather,
    c1=axes("all_gather_dim", of="operands"),
    c2=UNIQUE_IDS,
    c3=IDS_COVER_THE_GRID,
    c4=IDS_FROM_ZERO,
    c5=GLOBAL_IDS_HAVE_A_CHANNEL,
    c6=Rule("type(results...) = type(operands...) outside all_gather_dim", _results_follow, "c1")
    & holds("that axis grows by the size of a group", _gathers_whole_groups, "operands", "results"),
)


class AllToAll(Collective, name="all_to_all"):
    """Splits each member's operands along `split_dimension`. Member i joins all i-th parts along `concat_dimension`."""

    traits = MOVES_APART
    operands = Tensors("i1")
    split_dimension = Integer("i2")
    concat_dimension = Integer("i3")
    split_count = Integer("i4")
    replica_groups = Matrix("i5")
    channel_handle, channel_id = channel("i6")
    results = Tensors(None)

    def result_shapes(self) -> list[Shape]:
        parts = [_resized(operand.shape, self.split_dimension, 1, self.split_count) for operand in self.operands]
        return [_resized(part, self.concat_dimension, self.split_count) for part in parts]

    def evaluate(self, operands: Members, execution: Execution) -> list[list[Array]]:
        parts = [[np.split(value, self.split_count, self.split_dimension) for value in member] for member in operands]
        return [
            [np.concatenate([sender[i][receiver] for sender in parts], self.concat_dimension) for i in range(len(own))]
            for receiver, own in enumerate(operands)
        ]


require(
    AllToAll,
    c1=axes("split_dimension", of="operands"),
    c2=holds(
        "dim(operands..., split_dimension) % split_count = 0",
        lambda op: not any((dim(operand, op.split_dimension) or 0) % op.split_count for operand in op.operands),
        *("operands", "split_dimension", "split_count"),
    ).after("c4"),
    c3=axes("concat_dimension", of="operands"),
    c4=positive("split_count"),
    c5=UNIQUE_IDS,
    c6=IDS_COVER_THE_GRID,
    c7=IDS_FROM_ZERO,
    c8=holds(
        "dim(replica_groups, 1) = split_count",
        lambda op: op.group_size in (None, op.split_count),
        "group_size",
        "split_count",
    ).after("c4"),
    c9=Rule("type(results...) = type(operands...), split and then joined", _results_follow, "c2 c3"),
)


def _zeros(operand: Array, type: TensorType) -> Array:
    return np.broadcast_to(zero_of(type.element), operand.shape)


class Rooted(Collective):
    """Each operand has a root in each group: the first member, unless a last operand lists the roots' positions."""

    operands = Tensors("i1")
    has_dynamic_root: Flag

    @property
    def data(self) -> tuple[TensorType, ...]:
        return self.operands[: -1 if self.has_dynamic_root else None]

    def result_shapes(self) -> list[Shape]:
        return [operand.shape for operand in self.data]

    def roots(self, operands: Members) -> list[int]:
        if not self.has_dynamic_root:
            return [0] * len(self.data)
        roots, *others = dict.fromkeys(tuple(member[-1].tolist()) for member in operands)
        if others or not all(0 <= root < len(operands) for root in roots):
            named = " and ".join(map(listed, [roots, *others[:1]]))
            rule = f"the members of a group must name the same roots, from 0 to {len(operands) - 1}"
            raise InputError(f"{self.program.place(self.operation)}: {self.label}: {rule}, but they name {named}")
        return list(roots)


class CollectiveBroadcast(Rooted, name="collective_broadcast"):
    """Gives every member of a group the operands of the root. A process in no group gets zeros."""

    traits = OPAQUE
    replica_groups = Rows("i2")
    channel_handle, channel_id = channel("i3")
    has_dynamic_root = Flag("i4")
    results = Tensors(None)

    def outside_every_group(self, operands: Sequence[Array]) -> list[Array]:
        return list(map(_zeros, operands, self.data))

    def evaluate(self, operands: Members, execution: Execution) -> list[list[Array]]:
        return [[operands[root][i] for i, root in enumerate(self.roots(operands))]] * len(operands)


def _lists_a_root_for_each(op: Rooted) -> bool:
    count = len(op.operands) - 1
    return count > 0 and are_compatible(op.operands[-1], TensorType((count,), I32))


ROOTS_ARE_LISTED = holds(
    "with has_dynamic_root, N > 0 operands are followed by their roots in a tensor<Nxi32>",
    lambda op: _lists_a_root_for_each(op) if op.has_dynamic_root else op.operands,
    "operands",
)
require(
    CollectiveBroadcast,
    c1=UNIQUE_IDS,
    c2=Rule("0 <= replica_groups < the number of ids", lambda op: ids_are_below("replica_groups", op.ids, op.id_count)),
    c3=same_types(
        "type(result) = type(operand)",
        ("the results are", lambda op: op.results),
        ("the operands are", lambda op: op.data),
    ),
    c4=ROOTS_ARE_LISTED,
)


class CollectivePermute(Collective, name="collective_permute"):
    """Sends `operand` from the source to the target of each pair. A process that is no target gets zeros."""

    traits = OPAQUE
    operand = Tensor("i1")
    source_target_pairs = Matrix("i2")
    channel_handle, channel_id = channel("i3")
    result = Tensor(None)

    @cached_property
    def listed_groups(self) -> Groups:
        """A process can be in two pairs, so all that are in any meet as one group."""
        return [sorted(set(self.source_target_pairs.ravel().tolist()))]

    def outside_every_group(self, operands: Sequence[Array]) -> list[Array]:
        return [_zeros(operands[0], self.operand)]

    def evaluate(self, operands: Members, execution: Execution) -> list[list[Array]]:
        offered = dict(zip(self.ids or range(len(operands)), operands, strict=True))
        sources = {target: source for source, target in self.source_target_pairs.tolist()}
        return [
            list(offered[sources[id]]) if id in sources else self.outside_every_group(own)
            for id, own in offered.items()
        ]


def _unique_column(column: int, name: str) -> Rule:
    formula = f"is_unique(source_target_pairs[:, {column}])"
    return Rule(formula, lambda op: is_unique(name, op.source_target_pairs[:, column].tolist()), "c1")


PAIR_RULES = {
    "c1": holds("dim(source_target_pairs, 1) = 2", lambda op: op.source_target_pairs.shape[1] == 2),
    "c2": _unique_column(0, "the list of sources"),
    "c3": _unique_column(1, "the list of targets"),
    "c4": Rule(
        "0 <= source_target_pairs < the number of ids",
        lambda op: ids_are_below("source_target_pairs", op.ids, op.id_count),
    ),
}
require(CollectivePermute, **PAIR_RULES, c5=same_type("operand result"))
