"""stablehlo.reduce."""

import numpy as np

from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import ARGMAX, LAST_NONZERO, PROMOTION, REGION, RESULT_ELEMENTS, counts, same_elements
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Q32, Tensors, data, scalars_like, tensors


def call(
    inputs: Tensors = "2x3xT",
    inits: Tensors | None = None,
    dimensions: object = [1],
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "2xR",
    is_generic: bool = False,
) -> Call:
    inits = scalars_like(inputs) if inits is None else inits
    is_paired = 0 < len(tensors(inputs)) == len(tensors(inits)) and body != "" and "->" not in body
    is_pretty = is_paired and isinstance(dimensions, list) and not is_generic
    operands, regions = {"input": inputs, "init": inits}, [Region(body, combiner)]
    return Call("reduce", operands, results, {"dimensions": dimensions}, regions, is_pretty=is_pretty)


def _folded(fold: Fold) -> Row:
    results = data(fold.accumulator, [fold.of(row) for row in fold.rows])
    return fold.row(results, inputs=data(fold.element, fold.rows), inits=data(fold.element, fold.init))


_CUBE = {"inputs": data("i32", np.arange(12).reshape(2, 3, 2)), "inits": data("i32", 0)}

# fmt: off
_LONG_FOLDS = [
    value("add_1000_bf16_in_f32", "A running sum in bf16 would stop at 256.", data("f32", [1000.0, 3000.0]),
          inputs=data("bf16", [[1.0] * 1000, [3.0] * 1000]), inits=data("bf16", 0.0)),
    value("add_1000_quantized_i8_in_i32", "The sums do not fit in 16 bits.", data(Q32, [130000, -125000]),
          inputs=data(Q8, [[127] * 1000, [-128] * 1000]), inits=data(Q8, -3)),
    value("two_accumulators", "Each input is promoted to its own type.", [data("i32", [300]), data(Q32, [309])],
          inputs=[data("i8", [[100] * 3]), data(Q8, [[100] * 3])], inits=[data("i8", 0), data(Q8, -3)],
          body=f"i32 {Q32}"),
]

_LAYOUTS = [
    value("middle_axis", "The other axes keep their order.", data("i32", [[6, 9], [24, 27]]), **_CUBE),
    value("outer_axes", "The axes may be listed in any order.", data("i32", [14, 22, 30]), **_CUBE, dimensions=[2, 0]),
    value("every_axis", "The result is a scalar.", data("i32", 66), **_CUBE, dimensions=[0, 1, 2]),
    value("no_axis", "Each value is only converted.", data(Q32, [4, -125]),
          inputs=data(Q8, [1, -128]), inits=data(Q8, -3), dimensions=[]),
    value("no_elements", "With nothing to combine, the result is the converted init value.", data(Q32, [-125, -125]),
          inputs=data(Q8, [[], []]), inits=data(Q8, -128), combiner="maximum"),
    value("index_order", "The tree is free, but the elements keep their index order, however the axes are listed.",
          data("i32", 3), inputs=data("i32", [[1, 5, 2], [4, 3, 0]]), inits=data("i32", 0), dimensions=[1, 0],
          combiner=LAST_NONZERO),
    value("argmax", "Two inputs are reduced in step.", [data("f32", [7.0, -1.0]), data("i32", [1, 0])],
          inputs=[data("f32", [[2.0, 7.0, 7.0], [-1.0, -4.0, -2.0]]), data("i32", [[0, 1, 2]] * 2)],
          inits=[data("f32", -np.inf), data("i32", 0)], body="f32 i32", combiner=ARGMAX),
]

TABLE: Table = {
    "c1": [
        valid("same_shape", inputs="2x3xT 2x3xT", body="T T", results="2xT 2xT"),
        invalid("sizes_differ", inputs="2x3xT 2x4xT", body="T T", results="2xT 2xT"),
        valid("dynamic_size", inputs="2x?xT 2x3xU", body="T U", results="2xT 2xU"),
        invalid("ranks_differ", inputs="2x3xT 2x3x1xT", body="T T", results="2xT 2xT"),
        invalid("sizes_differ_behind_a_dynamic_one", "No size is both 3 and 4.",
                inputs="2x?xT 2x3xT 2x4xT", body="T T T", results="2xT 2xT 2xT"),
    ],
    "c2": [
        *same_elements("inits"),
        invalid("swapped", inputs="2x3xT 2x3xU", inits="U T", body="T U", results="2xT 2xU"),
    ],
    "c3": counts("2x3x", "2x"),
    "c4": [
        valid("last_axis"),
        invalid("past_the_last_axis", dimensions=[2], results="2x3xT"),
        valid("first_axis", dimensions=[0], results="3xT"),
        valid("scalar_without_axes", inputs="T", dimensions=[], results="T"),
        invalid("negative", "Axes do not count from the end.", dimensions=[-1]),
        invalid("axis_of_a_scalar", inputs="T", dimensions=[0], results="T"),
    ],
    "c5": [
        valid("each_axis_once", dimensions=[0, 1], results="T"),
        invalid("repeated", dimensions=[1, 1]),
        valid("descending", dimensions=[1, 0], results="T"),
        invalid("repeated_apart", dimensions=[1, 0, 1], results="T"),
    ],
    "c6": [
        *PROMOTION,
        valid("only_the_second_is_promoted", inputs="2x3xT 2x3xT", body="T W", results="2xT 2xW"),
        invalid("only_the_second_is_demoted", inputs="2x3xT 2x3xW", body="T T", results="2xT 2xT"),
        invalid("arguments_in_pairs", "All left arguments come before all right ones.",
                inputs="2x3xT 2x3xW", body="T T W W -> T W", results="2xT 2xW"),
        *map(_folded, FOLDS),
        *_LONG_FOLDS,
    ],
    "c7": [
        valid("axis_is_dropped"),
        invalid("axis_is_kept_with_size_1", results="2x1xT"),
        valid("empty_axes", inputs="0x0xT", results="0xT"),
        valid("dynamic_input", inputs="?x?xT"),
        valid("dynamic_result", results="?xT"),
        invalid("wrong_axis_is_dropped", results="3xT"),
        invalid("second_result", inputs="2x3xT 2x3xT", body="T T", results="2xT 3xT"),
        invalid("size_is_known_from_the_second_input", inputs="?x3xT 2x3xT", body="T T", results="4xT 4xT"),
        *_LAYOUTS,
    ],
    "c8": [*RESULT_ELEMENTS, invalid("swapped", inputs="2x3xT 2x3xU", body="T U", results="2xU 2xT")],
    "i1": [valid("per_tensor", T=Q8), invalid("per_axis", inputs=f"2x3x{PER_AXIS}", inits=Q8, T=Q8)],
    "i2": [valid("scalar"), invalid("vector", inits="1xT")],
    "i3": [
        valid("list", is_generic=True),
        invalid("one_integer", dimensions=1),
        invalid("missing", dimensions=None),
    ],
    "i4": REGION,
}
# fmt: on
