"""stablehlo.reduce_window."""

import numpy as np

from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import ARGMAX, LAST_NONZERO, PROMOTION, REGION, RESULT_ELEMENTS, counts, same_elements
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Q32, Tensors, data, scalars_like
from .windows import PADDING_FORM, PADDING_SHAPE, list_of_integers, one_per_axis, positive


def call(
    inputs: Tensors = "2x4xT",
    inits: Tensors | None = None,
    window_dimensions: object = [1, 2],
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "2x3xR",
    **attributes: object,
) -> Call:
    operands = {"input": inputs, "init": scalars_like(inputs) if inits is None else inits}
    attributes = {"window_dimensions": window_dimensions, **attributes}
    return Call("reduce_window", operands, results, attributes, [Region(body, combiner)])


def _folded(fold: Fold) -> Row:
    return fold.row(
        data(fold.accumulator, [fold.of(row) for row in fold.rows]),
        inputs=data(fold.element, [element for row in fold.rows for element in row]),
        inits=data(fold.element, fold.init),
        window_dimensions=[4],
        window_strides=[4],
    )


# Each input element is one digit of a sum, so a result shows which elements its window held.
_DIGITS = {"inputs": data("i32", [1, 10, 100, 1000, 10000]), "inits": data("i32", 0), "window_dimensions": [2]}
_QUANTIZED = {"inputs": data(Q8, [7, 17, 27]), "inits": data(Q8, -3), "window_dimensions": [2]}

# fmt: off
_LAYOUTS = [
    value("overlapping", "Windows overlap where the stride is smaller than they are.",
          data("i32", [11, 110, 1100, 11000]), **_DIGITS),
    value("strided", "A last window that does not fit is left out.", data("i32", [11, 1100]),
          **_DIGITS, window_strides=[2]),
    value("padded", "A window of only padding gives init.", data("i32", [0, 1, 11, 110, 1100, 11000, 10000]),
          **_DIGITS, padding=[[2, 1]]),
    value("cropped", "Negative padding removes elements.", data("i32", [110]), **_DIGITS, padding=[[-1, -2]]),
    value("window_dilation", "The window skips elements.", data("i32", [1001, 10010]), **_DIGITS, window_dilations=[3]),
    value("base_dilation", "Holes of init lie between the elements.", data("i32", [1, 10, 0, 100, 1000, 0]),
          **_DIGITS, base_dilations=[3], window_strides=[2]),
    value("everything_at_once", "The input is dilated first and padded after that.", data("i32", [110, 0, 10000]),
          **_DIGITS, base_dilations=[2], window_dilations=[2], window_strides=[3], padding=[[-2, 2]]),
    value("no_window", "The window does not fit, so the result is empty.", data("i32", []),
          **_DIGITS, window_dilations=[5]),
    value("max_pool", "Padding holds init, not 0.", data("f32", [[-1.0, -3.0], [-7.0, -9.0]]),
          inputs=data("f32", -np.arange(1, 10).reshape(3, 3)), inits=data("f32", -np.inf), combiner="maximum",
          window_dimensions=[2, 2], window_strides=[2, 2], padding=[[0, 1], [0, 1]]),
    value("quantized_padding", "Padding holds init, which is the zero point and not the stored value 0.",
          data(Q32, [10, 30, 50, 30]), **_QUANTIZED, padding=[[1, 1]]),
    value("quantized_holes", "Holes hold init, which is the zero point and not the stored value 0.",
          data(Q8, [7, 17, 17, 27]), **_QUANTIZED, base_dilations=[2]),
    value("padding_takes_part", "Init is not neutral, but only in the window that holds padding can it win.",
          data("i32", [5, 9, 9]), inputs=data("i32", [1, 9, 2]), inits=data("i32", 5), combiner="maximum",
          window_dimensions=[2], padding=[[1, 0]]),
    value("index_order", "The tree is free, but a window's elements keep their index order.", data("i32", [[4, 3]]),
          inputs=data("i32", [[1, 2, 3], [4, 0, 0]]), inits=data("i32", 0), window_dimensions=[2, 2],
          combiner=LAST_NONZERO),
    value("argmax", "Two inputs are reduced in step.", [data("f32", [7.0, 7.0, 7.0]), data("i32", [1, 1, 2])],
          inputs=[data("f32", [2.0, 7.0, 7.0, -1.0]), data("i32", [0, 1, 2, 3])],
          inits=[data("f32", -np.inf), data("i32", 0)], window_dimensions=[2], body="f32 i32", combiner=ARGMAX),
]

TABLE: Table = {
    "c1": counts("2x4x", "2x3x"),
    "c2": [
        valid("same_shape", inputs="2x4xT 2x4xT", body="T T", results="2x3xT 2x3xT"),
        invalid("sizes_differ", inputs="2x4xT 2x5xT", body="T T", results="2x3xT 2x3xT"),
        valid("dynamic_size", inputs="2x4xT ?x4xU", body="T U", results="2x3xT 2x3xU"),
        invalid("ranks_differ", inputs="2x4xT 2x4x1xT", body="T T", results="2x3xT 2x3xT"),
        invalid("sizes_differ_behind_a_dynamic_one", "No size is both 2 and 3.",
                inputs="?x4xT 2x4xT 3x4xT", body="T T T", results="?x3xT ?x3xT ?x3xT"),
    ],
    "c3": [
        *same_elements("inits"),
        invalid("swapped", inputs="2x4xT 2x4xU", inits="U T", body="T U", results="2x3xT 2x3xU"),
    ],
    "c4": [
        *one_per_axis("window_dimensions", results="2x4xT"),
        valid("scalar", inputs="T", window_dimensions=[], results="T"),
    ],
    "c5": positive("window_dimensions", results="?x?xT"),
    "c6": one_per_axis("window_strides"),
    "c7": [
        *positive("window_strides", results="?x?xT"),
        valid("beyond_the_input", window_strides=[9, 9], results="1x1xT"),
    ],
    "c8": one_per_axis("base_dilations"),
    "c9": positive("base_dilations", results="?x?xT"),
    "c10": one_per_axis("window_dilations"),
    "c11": positive("window_dilations", results="?x?xT"),
    "c12": PADDING_SHAPE,
    "c13": [
        *PROMOTION,
        valid("only_the_second_is_promoted", inputs="2x4xT 2x4xT", body="T W", results="2x3xT 2x3xW"),
        invalid("only_the_second_is_demoted", inputs="2x4xT 2x4xW", body="T T", results="2x3xT 2x3xT"),
        *map(_folded, FOLDS),
    ],
    "c14": [
        valid("same_shape", inputs="2x4xT 2x4xT", body="T T", results="2x3xT 2x3xT"),
        invalid("sizes_differ", inputs="2x4xT 2x4xT", body="T T", results="2x3xT 2x2xT"),
        valid("dynamic_size", inputs="2x4xT 2x4xT", body="T T", results="2x3xT 2x?xT"),
        invalid("sizes_differ_for_dynamic_inputs", inputs="2x?xT 2x?xT", body="T T", results="2x3xT 2x2xT"),
    ],
    "c15": [
        valid("one_for_each_window"),
        invalid("input_shape", results="2x4xT"),
        valid("window_just_fits", window_dimensions=[2, 4], results="1x1xT"),
        valid("window_does_not_fit", window_dimensions=[1, 5], results="2x0xT"),
        valid("empty_input_is_not_dilated", inputs="2x0xT", base_dilations=[1, 3], padding=[[0, 0], [1, 1]],
              results="2x1xT"),
        valid("dynamic_input", inputs="2x?xT"),
        invalid("rounded_up", window_strides=[1, 3], results="2x2xT"),
        invalid("window_that_does_not_fit", window_dimensions=[1, 5], results="2x1xT"),
        invalid("padding_ignored", padding=[[0, 0], [1, 0]]),
        invalid("base_dilation_ignored", base_dilations=[1, 2]),
        invalid("window_dilation_ignored", window_dilations=[1, 2]),
        invalid("axis_is_dropped", window_dimensions=[1, 4], results="2xT"),
        *_LAYOUTS,
    ],
    "c16": [*RESULT_ELEMENTS, invalid("swapped", inputs="2x4xT 2x4xU", body="T U", results="2x3xU 2x3xT")],
    "i1": [valid("per_tensor", T=Q8), invalid("per_axis", inputs=f"2x4x{PER_AXIS}", inits=Q8, T=Q8)],
    "i2": [valid("scalar"), invalid("vector", inits="1xT")],
    "i3": [*list_of_integers("window_dimensions", results="2x4xT"), invalid("missing", window_dimensions=None)],
    "i4": list_of_integers("window_strides"),
    "i5": list_of_integers("base_dilations"),
    "i6": list_of_integers("window_dilations"),
    "i7": PADDING_FORM,
    "i8": REGION,
}
# fmt: on
