"""The rows that reduce_window and select_and_scatter share. Both calls slide a 1x2 window over a 2x4 tensor."""

from .tables import Row, invalid, valid


def one_per_axis(attribute: str, **changes: object) -> list[Row]:
    return [
        valid("one_per_axis", **{attribute: [1, 1]}, **changes),
        invalid("too_many", **{attribute: [1, 1, 1]}, **changes),
        invalid("too_few", **{attribute: [1]}, **changes),
        invalid("empty", "An empty list is not an omitted one.", **{attribute: []}, **changes),
    ]


def positive(attribute: str, **changes: object) -> list[Row]:
    """`changes` makes the number of windows a `?`, so that no shape can be blamed."""
    return [
        valid("one", **{attribute: [1, 1]}, **changes),
        invalid("zero", **{attribute: [1, 0]}, **changes),
        invalid("negative", **{attribute: [-1, 1]}, **changes),
    ]


def list_of_integers(attribute: str, **changes: object) -> list[Row]:
    return [
        valid("list", **{attribute: [1, 1]}, **changes),
        invalid("matrix", **{attribute: [[1, 1]]}, **changes, T="f32"),
    ]


PADDING_SHAPE = [
    valid("pair_for_each_axis", padding=[[0, 0], [0, 0]]),
    invalid("too_many_pairs", padding=[[0, 0], [0, 0], [0, 0]]),
    valid("negative", "Padding may remove elements.", padding=[[0, 0], [-1, 1]]),
    invalid("too_few_pairs", padding=[[0, 0]]),
    invalid("triples", padding=[[0, 0, 0], [0, 0, 0]]),
]

PADDING_FORM = [
    valid("matrix", padding=[[0, 0], [0, 0]]),
    invalid("flat", padding="dense<0> : tensor<4xi64>"),
    invalid("floats", padding="dense<0.0> : tensor<2x2xf32>", T="f32"),
]
