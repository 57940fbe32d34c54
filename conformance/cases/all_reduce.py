"""stablehlo.all_reduce."""

from . import collectives
from .collectives import ACROSS_PARTITIONS, GLOBAL_IDS
from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import LAST_NONZERO, PROMOTION, REGION, RESULT_ELEMENTS
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Tensors, data


def call(
    operands: Tensors = "4xT",
    replica_groups: object = [[0, 1]],
    grid: tuple[int, int] = (2, 1),
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "4xR",
    **attributes: object,
) -> Call:
    attributes = {"replica_groups": replica_groups, **attributes}
    return Call("all_reduce", {"operand": operands}, results, attributes, [Region(body, combiner)], grid)


def _folded(fold: Fold) -> Row:
    operand, reduced = collectives.columns(fold)
    return fold.row(data(fold.accumulator, reduced, reduced), operands=operand)


def _grouped(name: str, note: str, results: list[int], **changes: object) -> Row:
    """Each process holds one digit of a sum, so a result shows who was in the group."""
    operand = data("i32", *(10**process for process in range(len(results))))
    return value(name, note, data("i32", *results), operands=operand, **changes)


# fmt: off
_LAYOUTS = [
    _grouped("groups_of_one", "A process that is alone keeps its value.", [1, 10], replica_groups=[[0], [1]]),
    _grouped("group_order", "The values keep the order in which the group lists its members.", [1, 1],
             replica_groups=[[1, 0]], combiner=LAST_NONZERO),
    _grouped("partitions_stay_apart", "Without a channel, each partition has its own groups.", [1, 10],
             replica_groups=[[0]], grid=(1, 2)),
    _grouped("partitions_meet", "With a channel, a group holds every partition of its replicas.", [11, 11],
             replica_groups=[[0]], grid=(1, 2), **ACROSS_PARTITIONS),
    _grouped("global_ids", "The id of a process is replica * partitions + partition.", [101, 1010, 101, 1010],
             replica_groups=[[0, 2], [1, 3]], grid=(2, 2), **GLOBAL_IDS),
    _grouped("groups_of_two_sizes", "A trailing -1 pads the shorter group.", [101, 10, 101],
             replica_groups=[[2, 0], [1, -1]], grid=(3, 1)),
    value("alone_and_promoted", "A value is converted even if the region never runs.", data("i32", [-128], [127]),
          operands=data("i8", [-128], [127]), replica_groups=[[0], [1]]),
    value("two_operands", "Each operand is reduced on its own.", [data("i32", 200, 200), data("i32", [4, 6], [4, 6])],
          operands=[data("i8", 100, 100), data("i8", [1, 2], [3, 4])]),
]

TABLE: Table = {
    "c1": collectives.UNIQUE_IDS,
    "c2": collectives.ID_COUNT,
    "c3": [
        *collectives.ID_RANGE,
        valid("groups_of_two_sizes", "A trailing -1 is how MLIR writes a shorter group.",
              replica_groups=[[0, 2], [1, -1]], grid=(3, 1)),
    ],
    "c4": collectives.GLOBAL_IDS_NEED_A_CHANNEL,
    "c5": [
        *PROMOTION,
        valid("operands_of_two_types", operands="4xT 2xW", E="W", results="4xW 2xW"),
        invalid("only_the_second_is_demoted", operands="4xT 2xW", results="4xT 2xT"),
        *map(_folded, FOLDS),
    ],
    "c6": [
        valid("operand_shape"),
        invalid("scattered_shape", results="2xT"),
        valid("operands_of_two_shapes", operands="4xT T", results="4xT T"),
        valid("dynamic_result", results="?xT"),
        invalid("scalar", results="T"),
        invalid("swapped", operands="4xT 2xT", results="2xT 4xT"),
        invalid("two_results", results="4xT 4xT"),
        *_LAYOUTS,
    ],
    "c7": [*RESULT_ELEMENTS, invalid("second_result", operands="4xT 4xT", E="W", results="4xW 4xT")],
    "i1": [valid("per_tensor", T=Q8), invalid("per_axis", operands=f"2x{PER_AXIS}", results="2xT", T=Q8)],
    "i2": collectives.GROUPS_FORM,
    "i3": collectives.CHANNEL_FORM,
    "i4": collectives.FLAG_FORM,
    "i5": REGION,
}
# fmt: on
