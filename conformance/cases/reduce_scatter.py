"""stablehlo.reduce_scatter."""

from . import collectives
from .collectives import ACROSS_PARTITIONS, GLOBAL_IDS
from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import LAST_NONZERO, PROMOTION, REGION, RESULT_ELEMENTS
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Tensors, data


def call(
    operand: Tensors = "2x4xT",
    scatter_dimension: object = 1,
    replica_groups: object = [[0, 1]],
    grid: tuple[int, int] = (2, 1),
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "2x2xR",
    **attributes: object,
) -> Call:
    attributes = {"scatter_dimension": scatter_dimension, "replica_groups": replica_groups, **attributes}
    return Call("reduce_scatter", {"operand": operand}, results, attributes, [Region(body, combiner)], grid)


def _folded(fold: Fold) -> Row:
    operand, reduced = collectives.columns(fold)
    half = len(reduced) // 2
    return fold.row(data(fold.accumulator, reduced[:half], reduced[half:]), operand=operand, scatter_dimension=0)


def _grouped(name: str, note: str, results: list[list[int]], **changes: object) -> Row:
    """Process p holds [1, 2, 3, 4] * 10^p, so a result shows who was in the group and which part it is."""
    operand = data("i32", *([part * 10**process for part in (1, 2, 3, 4)] for process in range(len(results))))
    return value(name, note, data("i32", *results), operand=operand, scatter_dimension=0, **changes)


# fmt: off
_LAYOUTS = [
    _grouped("halves", "Each part is one block of neighbouring elements.", [[11, 22], [33, 44]]),
    _grouped("part_order", "The member that is listed first gets the first part.", [[33, 44], [11, 22]],
             replica_groups=[[1, 0]]),
    _grouped("group_order", "The values keep the order in which the group lists its members.", [[3, 4], [1, 2]],
             replica_groups=[[1, 0]], combiner=LAST_NONZERO),
    _grouped("groups_of_one", "A process that is alone keeps its whole value.", [[1, 2, 3, 4], [10, 20, 30, 40]],
             replica_groups=[[0], [1]]),
    _grouped("partitions_meet", "With a channel, a group lists its replicas for one partition after another.",
             [[1111], [3333], [2222], [4444]], grid=(2, 2), **ACROSS_PARTITIONS),
    _grouped("global_ids", "The ids count processes, not replicas.", [[33, 44], [11, 22]],
             replica_groups=[[1, 0]], grid=(1, 2), **GLOBAL_IDS),
    value("last_axis", "The parts are columns.", data("i32", [[11], [33]], [[22], [44]]),
          operand=data("i32", [[1, 2], [3, 4]], [[10, 20], [30, 40]])),
]

TABLE: Table = {
    "c1": [
        valid("divisible", results="2x?xT"),
        invalid("not_divisible", operand="2x5xT", results="2x?xT"),
        valid("one_element_each", operand="2x2xT", results="2x1xT"),
        valid("dynamic_size", operand="2x?xT", results="2x?xT"),
        invalid("rounded_down", operand="2x5xT"),
        invalid("partitions_count", "The group has four members.", operand="2x6xT", results="2x?xT", grid=(2, 2),
                **ACROSS_PARTITIONS),
    ],
    "c2": [
        valid("last_axis"),
        invalid("past_the_last_axis", scatter_dimension=2),
        valid("first_axis", scatter_dimension=0, results="1x4xT"),
        invalid("negative", scatter_dimension=-1),
        invalid("axis_of_a_scalar", operand="T", scatter_dimension=0, results="T"),
    ],
    "c3": collectives.UNIQUE_IDS,
    "c4": collectives.ID_COUNT,
    "c5": [
        *collectives.ID_RANGE,
        invalid("padded_group", "All groups have one size here.", replica_groups=[[0, 1], [2, -1]], grid=(4, 1)),
    ],
    "c6": collectives.GLOBAL_IDS_NEED_A_CHANNEL,
    "c7": [*PROMOTION, *map(_folded, FOLDS)],
    "c8": [
        valid("one_part"),
        invalid("not_split", results="2x4xT"),
        valid("group_of_one", replica_groups=[[0], [1]], results="2x4xT"),
        valid("partitions_count", grid=(2, 2), results="2x1xT", **ACROSS_PARTITIONS),
        invalid("too_many_parts", results="2x1xT"),
        invalid("split_by_the_grid", "The size of a group counts, not that of the grid.",
                replica_groups=[[0, 1], [2, 3]], grid=(4, 1), results="2x1xT"),
        invalid("partitions_ignored", grid=(2, 2), **ACROSS_PARTITIONS),
        invalid("other_axis_changes", results="1x2xT"),
        invalid("axis_is_dropped", operand="2x2xT", results="2xT"),
        *_LAYOUTS,
    ],
    "c9": RESULT_ELEMENTS,
    "i1": [valid("per_tensor", T=Q8), invalid("per_axis", operand=f"2x4x{PER_AXIS}", T=Q8)],
    "i2": [valid("integer"), invalid("list", scatter_dimension=[1]), invalid("missing", scatter_dimension=None)],
    "i3": [*collectives.GROUPS_FORM, invalid("rank_1", replica_groups="dense<[0, 1]> : tensor<2xi64>")],
    "i4": collectives.CHANNEL_FORM,
    "i5": collectives.FLAG_FORM,
    "i6": REGION,
}
# fmt: on
