"""stablehlo.scatter."""

from textwrap import indent
from typing import Any

from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import PROMOTION, REGION, RESULT_ELEMENTS, same_elements
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Q32, Tensors, data


def call(
    inputs: Tensors = "4x3xT",
    indices: Tensors = "2x1xi32",
    updates: Tensors = "2x3xT",
    window: object = [1],
    inserted: object = [0],
    batching: object = [],
    indices_batching: object = [],
    addressed: object = [0],
    vector_dim: object = 1,
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "4x3xR",
    returns_parameters: bool = False,
    **attributes: object,
) -> Call:
    """By default, two rows are added to a matrix."""
    numbers = {
        "update_window_dims": window,
        "inserted_window_dims": inserted,
        "input_batching_dims": batching,
        "scatter_indices_batching_dims": indices_batching,
        "scatter_dims_to_operand_dims": addressed,
        "index_vector_dim": vector_dim,
    }
    fields = ",\n".join(f"{name} = {number}" for name, number in numbers.items() if number != [])
    attributes = {"scatter_dimension_numbers": f"#stablehlo.scatter<\n{indent(fields, '  ')}>", **attributes}
    operands = {"input": inputs, "indices": indices, "update": updates}
    return Call(
        "scatter", operands, results, attributes, [Region(body, combiner)], returns_parameters=returns_parameters
    )


def _folded(fold: Fold) -> Row:
    """A row's first value is in the input, and the others are sent there. The input's last element gets nothing."""
    rows = [*fold.rows, fold.rows[0][:1]]
    return fold.row(
        data(fold.accumulator, [fold.of(row) for row in rows]),
        inputs=data(fold.element, [row[0] for row in rows]),
        indices=data("i32", [*range(len(fold.rows))] * 3),
        updates=data(fold.element, [row[column] for column in (1, 2, 3) for row in fold.rows]),
        window=[],
    )


def _placed(name: str, note: str, indices: object, updates: object, result: object, **changes: Any) -> Row:
    """The input is all zeros, so the result shows where each update went."""
    results = data("i32", result)
    return value(
        name,
        note,
        results,
        inputs=data("i32", 0 * results.arrays[0]),
        indices=data(changes.pop("index_type", "i32"), indices),
        updates=data("i32", updates),
        **changes,
    )


def _batched(**changes: object) -> dict[str, Any]:
    """Each of two batches has three scalar updates for a row of its own."""
    types = {"inputs": "2x4xT", "indices": "2x3x1xi32", "updates": "2x3xT", "results": "2x4xT"}
    numbers = {"window": [], "inserted": [1], "batching": [0], "indices_batching": [0], "addressed": [1]}
    return {**types, **numbers, "vector_dim": 2, **changes}


def _batched_twice(**changes: object) -> dict[str, Any]:
    types = {"inputs": "2x2x4xT", "indices": "2x2x1xi32", "updates": "2x2xT", "results": "2x2x4xT"}
    numbers = {"inserted": [2], "batching": [0, 1], "indices_batching": [0, 1], "addressed": [2]}
    return _batched(**types | numbers | changes)


def _two_inputs(**changes: object) -> dict[str, Any]:
    return {"inputs": "4x3xT 4x3xT", "updates": "2x3xT 2x3xT", "body": "T T", "results": "4x3xT 4x3xT", **changes}


def _form(name: str, wrong: object, **changes: Any) -> list[Row]:
    return [valid("well_formed", **changes), invalid("malformed", **{**changes, name: wrong}, T="f32")]


_POINTS: dict[str, Any] = {"indices": "2x2xi32", "updates": "2xT", "window": [], "addressed": [0, 1]}
_BLOCKS: dict[str, Any] = {"updates": "2x2x2xT", "inserted": []}

# fmt: off
_LAYOUTS = [
    _placed("rows", "Updates with the same index all count.", [[2], [0], [2]], [[1, 2], [10, 20], [100, 200]],
            [[10, 20], [0, 0], [101, 202]]),
    _placed("columns", "The window's axis comes first in the updates.", [[2], [0]], [[1, 10], [2, 20]],
            [[10, 0, 1], [20, 0, 2]], window=[0], inserted=[1], addressed=[1]),
    _placed("swapped_components", "The first component of each index addresses axis 1.", [[2, 0], [0, 1]], [1, 10],
            [[0, 0, 1], [10, 0, 0]], window=[], inserted=[0, 1], addressed=[1, 0]),
    _placed("leading_index_vector_dim", "Each column of the indices is one index.", [[0, 1, 1], [2, 0, 1]],
            [1, 10, 100], [[0, 0, 1], [10, 100, 0]], window=[], inserted=[0, 1], addressed=[0, 1], vector_dim=0),
    _placed("overlapping_windows", "A window may be smaller than the input.", [[0], [1]], [[1, 2], [10, 20]],
            [1, 12, 20, 0], inserted=[]),
    _placed("batches", "Each batch has its own indices.", [[2, 0], [1, 1]], [[1, 10], [100, 1000]],
            [[10, 0, 1], [0, 1100, 0]], window=[], inserted=[1], batching=[0], indices_batching=[0], addressed=[1],
            vector_dim=2),
    _placed("batches_after_the_index_vector_dim", "The batching axis of the indices is one less in the updates.",
            [[[2, 1], [0, 1]]], [[1, 10], [100, 1000]], [[100, 0, 1], [0, 1010, 0]],
            window=[], inserted=[1], batching=[0], indices_batching=[2], addressed=[1], vector_dim=0),
    _placed("index_out_of_bounds", "Such an update is skipped: its index is neither clamped nor counted from the end.",
            [-1, 3, 1], [1, 10, 100], [0, 100, 0], window=[]),
    _placed("window_partly_out_of_bounds", "Only the elements that are out of bounds are skipped.", [[-1], [3]],
            [[1, 2], [10, 20]], [2, 0, 0, 10], inserted=[]),
    _placed("out_of_bounds_on_one_axis", "An index past the end of a row does not reach the next row.",
            [[0, 2], [1, -1], [1, 1]], [1, 10, 100], [[0, 0], [0, 100]], window=[], inserted=[0, 1], addressed=[0, 1]),
    _placed("unsigned_index", "The ui8 index 129 is not -127.", [129], [7], [0] * 129 + [7], window=[],
            index_type="ui8"),
    _placed("wide_index", "The i64 index 2^32 is not 0.", [2**32, 1], [1, 10], [0, 10], window=[], index_type="i64"),
    _placed("sorted_and_unique", "The promises hold, and change nothing.", [0, 2], [1, 10], [1, 0, 10], window=[],
            indices_are_sorted=True, unique_indices=True),
    _placed("input_is_kept", "The result is a copy: the operands, returned after it, are unchanged.", [1], [7], [0, 7],
            window=[], returns_parameters=True),
    value("operand_order", "The current value is the first argument of the region.", data("i32", [90, 197]),
          inputs=data("i32", [100, 200]), indices=data("i32", [1, 0, 1]), updates=data("i32", [1, 10, 2]), window=[],
          combiner="subtract"),
    value("no_updates", "The input is still converted.", data(Q32, [4, -125]),
          inputs=data(Q8, [1, -128]), indices=data("i32", []), updates=data(Q8, []), window=[]),
    value("two_inputs", "Each input is promoted to its own type.", [data("i32", [5, 300]), data("f32", [0.5, 258.0])],
          inputs=[data("i8", [5, 100]), data("bf16", [0.5, 256.0])], indices=data("i32", [1, 1]),
          updates=[data("i8", [100, 100]), data("bf16", [1.0, 1.0])], window=[], body="i32 f32"),
]

TABLE: Table = {
    "c1": [
        valid("same_shape", **_two_inputs()),
        invalid("sizes_differ", **_two_inputs(inputs="4x3xT 5x3xT", results="4x3xT 5x3xT")),
        valid("dynamic_size", **_two_inputs(inputs="?x3xT 4x3xT")),
        invalid("sizes_differ_behind_a_dynamic_one", "No size is both 4 and 5.", inputs="?x3xT 4x3xT 5x3xT",
                updates="2x3xT 2x3xT 2x3xT", body="T T T", results="?x3xT ?x3xT ?x3xT"),
    ],
    "c2": [
        valid("every_axis_has_a_role"),
        invalid("axis_without_a_role", inputs="4x3x2xT", results="4x3x2xT"),
        valid("batching_axis_counts", **_batched()),
        invalid("too_many_roles", inserted=[0, 1]),
    ],
    "c3": [
        valid("same_shape", **_two_inputs()),
        invalid("sizes_differ", **_two_inputs(updates="2x3xT 2x2xT")),
        valid("dynamic_size", **_two_inputs(updates="2x3xT ?x3xT")),
        invalid("sizes_differ_behind_a_dynamic_one", "No size is both 3 and 2.", inputs="4x3xT 4x3xT 4x3xT",
                updates="2x?xT 2x3xT 2x2xT", body="T T T", results="4x3xT 4x3xT 4x3xT"),
    ],
    "c4": [
        valid("window_as_large_as_the_input"),
        invalid("window_larger_than_the_input", updates="2x4xT"),
        valid("smaller_window", updates="2x1xT"),
        valid("no_indices", indices="0x1xi32", updates="0x3xT"),
        valid("dynamic_updates", updates="?x?xT"),
        invalid("more_windows_than_indices", updates="3x3xT"),
        invalid("extra_axis", updates="2x3x1xT"),
        invalid("window_larger_than_its_own_axis", "The inserted axis is large enough, but is not the window's.",
                inputs="3x4xT", updates="2x4xT", inserted=[1], addressed=[1], results="3x4xT"),
    ],
    "c5": [
        valid("one_of_each"),
        invalid("two_updates", updates="2x3xT 2x3xT"),
        valid("two_of_each", **_two_inputs()),
        invalid("two_inputs", **_two_inputs(updates="2x3xT")),
        invalid("no_input", inputs="", updates="", results="", body="f32"),
    ],
    "c6": [
        *same_elements("updates", "2x3x"),
        invalid("swapped", inputs="4x3xT 4x3xU", updates="2x3xU 2x3xT", body="T U", results="4x3xT 4x3xU"),
    ],
    "c7": [
        valid("ascending", **_BLOCKS, window=[1, 2]),
        invalid("descending", **_BLOCKS, window=[2, 1]),
        invalid("repeated", inserted=[], window=[1, 1]),
    ],
    "c8": [
        valid("last_axis"),
        invalid("past_the_last_axis", window=[2]),
        valid("first_axis", updates="3x2xT", window=[0]),
        invalid("negative", window=[-1]),
    ],
    "c9": [
        valid("each_axis_once", **_POINTS, inserted=[0, 1]),
        invalid("inserted_twice", **_POINTS, inserted=[0, 0]),
        valid("inserted_and_batching", **_batched()),
        invalid("both_inserted_and_batching", **_batched(inserted=[0])),
        invalid("batching_twice", also="c20", **_batched_twice(batching=[0, 0])),
    ],
    "c10": [valid("ascending", **_POINTS, inserted=[0, 1]), invalid("descending", **_POINTS, inserted=[1, 0])],
    "c11": [
        valid("last_axis", inserted=[1]),
        invalid("past_the_last_axis", inserted=[2]),
        valid("first_axis"),
        invalid("negative", inserted=[-1]),
    ],
    "c12": [
        valid("ascending", **_batched_twice()),
        invalid("descending", **_batched_twice(batching=[1, 0])),
        valid("partners_descend", **_batched_twice(indices_batching=[1, 0])),
    ],
    "c13": [
        valid("first_axis", **_batched()),
        invalid("past_the_last_axis", **_batched(batching=[2])),
        valid("last_axis", **_batched(inputs="4x2xT", results="4x2xT", batching=[1], inserted=[0], addressed=[0])),
        invalid("negative", **_batched(batching=[-2])),
    ],
    "c14": [
        valid("each_axis_once", **_batched_twice()),
        invalid("repeated", **_batched_twice(indices_batching=[0, 0])),
    ],
    "c15": [
        valid("first_axis", **_batched()),
        invalid("past_the_last_axis", **_batched(indices_batching=[3])),
        valid("last_axis", **_batched(indices="3x2xi32", updates="3x2xT", indices_batching=[1])),
        invalid("negative", **_batched(indices_batching=[-3])),
    ],
    "c16": [
        valid("another_axis", **_batched(inputs="1x4xT", indices="1x1xi32", updates="1xT", results="1x4xT",
                                         vector_dim=1)),
        invalid("the_same_axis", **_batched(inputs="1x4xT", indices="1x1xi32", updates="1xT", results="1x4xT",
                                            vector_dim=0)),
    ],
    "c17": [
        valid("one_pair", **_batched()),
        invalid("no_partner_in_the_indices", **_batched(indices_batching=[])),
        valid("two_pairs", **_batched_twice()),
        invalid("no_partner_in_the_input", indices_batching=[0]),
    ],
    "c18": [
        valid("same_size", **_batched()),
        invalid("sizes_differ", **_batched(indices_batching=[1])),
        valid("dynamic_size", **_batched(inputs="?x4xT", results="?x4xT")),
        invalid("size_1_does_not_broadcast", **_batched(indices="1x3x1xi32", updates="1x3xT")),
        invalid("second_pair", **_batched_twice(indices="2x3x1xi32", updates="2x3xT")),
    ],
    "c19": [
        valid("one_for_each_component"),
        invalid("too_many", addressed=[0, 1]),
        valid("implicit_component", indices="2xi32"),
        valid("no_component", indices="2x0xi32", addressed=[]),
        invalid("too_few", indices="2x2xi32"),
        invalid("too_many_for_an_implicit_component", indices="2xi32", addressed=[0, 1]),
    ],
    "c20": [
        valid("each_axis_once", indices="2x2xi32", addressed=[1, 0]),
        invalid("addressed_twice", indices="2x2xi32", addressed=[0, 0]),
        valid("addressed_and_batching", **_batched()),
        invalid("both_addressed_and_batching", **_batched(addressed=[0])),
    ],
    "c21": [
        valid("last_axis", addressed=[1]),
        invalid("past_the_last_axis", addressed=[2]),
        valid("first_axis"),
        invalid("negative", addressed=[-1]),
    ],
    "c22": [
        valid("one_past_the_last_axis", indices="2xi32"),
        invalid("two_past_the_last_axis", indices="2xi32", vector_dim=2),
        valid("first_axis", indices="1x2xi32", vector_dim=0),
        valid("scalar_index", indices="i32", updates="3xT", window=[0], vector_dim=0),
        invalid("negative", vector_dim=-1),
    ],
    "c23": [
        *PROMOTION,
        valid("only_the_second_is_promoted", **_two_inputs(body="T W", results="4x3xT 4x3xW")),
        invalid("only_the_second_is_demoted", **_two_inputs(inputs="4x3xT 4x3xW", updates="2x3xT 2x3xW")),
        *map(_folded, FOLDS),
    ],
    "c24": [
        valid("input_shape"),
        invalid("updates_shape", results="2x3xT"),
        valid("dynamic_result", results="?x?xT"),
        invalid("flattened", results="12xT"),
        invalid("second_result", **_two_inputs(results="4x3xT 3x4xT")),
        invalid("two_results", results="4x3xT 4x3xT"),
        *_LAYOUTS,
    ],
    "c25": [
        *RESULT_ELEMENTS,
        invalid("swapped", inputs="4x3xT 4x3xU", updates="2x3xT 2x3xU", body="T U", results="4x3xU 4x3xT"),
    ],
    "i1": [
        valid("per_tensor", T=Q8),
        invalid("per_axis", inputs=f"2x3x{PER_AXIS}", results="2x3xT", T=Q8),
        invalid("per_axis_like_the_updates", also="i3", inputs="2x3xT", results="2x3xE", T=PER_AXIS, E=Q8),
    ],
    "i2": [
        valid("signed"),
        invalid("float", indices="2x1xf32"),
        valid("unsigned", indices="2x1xui8"),
        invalid("boolean", indices="2x1xi1", T="f32"),
        invalid("quantized", indices=f"2x1x{Q8}", T=Q8),
    ],
    "i3": [valid("per_tensor", T=Q8), invalid("per_axis", updates=f"2x3x{PER_AXIS}", T=Q8)],
    "i4": [*_form("window", 1), invalid("missing", scatter_dimension_numbers=None)],
    "i5": _form("inserted", 0),
    "i6": _form("batching", 0, **_batched()),
    "i7": _form("indices_batching", 0, **_batched()),
    "i8": _form("addressed", 0),
    "i9": _form("vector_dim", [1]),
    "i10": _form("indices_are_sorted", 1, indices_are_sorted=True),
    "i11": _form("unique_indices", 1, unique_indices=True),
    "i12": REGION,
}
# fmt: on
