"""stablehlo.select_and_scatter."""

from .folds import FOLDS, Fold
from .programs import Call, Region
from .reducers import LAST_NONZERO, PROMOTION, REGION, RESULT_ELEMENTS, same_elements
from .tables import Row, Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Q32, Tensors, data, quantized, scalars_like, tensors
from .windows import PADDING_FORM, PADDING_SHAPE, list_of_integers, one_per_axis, positive

_BY_REAL_PART = """\
%left = stablehlo.real %a : (tensor<complex<{0}>>) -> tensor<{0}>
%right = stablehlo.real %b : (tensor<complex<{0}>>) -> tensor<{0}>
%c = stablehlo.compare GE, %left, %right : (tensor<{0}>, tensor<{0}>) -> tensor<i1>
stablehlo.return %c : tensor<i1>"""


def call(
    operand: Tensors = "2x4xT",
    source: Tensors = "2x3xT",
    init: Tensors | None = None,
    window_dimensions: object = [1, 2],
    select: str | None = None,
    selector: str = "GE",
    body: str = "E",
    combiner: str = "add",
    results: Tensors = "2x4xR",
    **attributes: object,
) -> Call:
    element = tensors(operand)[0].element
    operands = {"operand": operand, "source": source, "init": init or scalars_like(operand)}
    regions = [Region(f"{element} {element} -> i1" if select is None else select, selector), Region(body, combiner)]
    return Call(
        "select_and_scatter", operands, results, {"window_dimensions": window_dimensions, **attributes}, regions
    )


def _folded(fold: Fold) -> Row:
    """All four windows of a row hold its peak, so all four source values meet there."""
    empty = [fold.of([])] * 3
    part = fold.element.removeprefix("complex<").removesuffix(">")
    return fold.row(
        data(fold.accumulator, [[*empty, fold.of(row), *empty] for row in fold.rows]),
        operand=data(fold.element, [[0, 0, 0, 1, 0, 0, 0]] * len(fold.rows)),
        source=data(fold.element, fold.rows),
        init=data(fold.element, fold.init),
        window_dimensions=[1, 4],
        selector=_BY_REAL_PART.format(part) if fold.element.startswith("complex") else "GE",
    )


def _routed(name: str, note: str, operand: list[int], count: int, result: list[int], **changes: object) -> Row:
    """Each of the `count` source values is one digit of a sum, so the result shows where each went."""
    source = data("i32", [10**digit for digit in range(count)])
    changes = {"init": data("i32", 0), "window_dimensions": [2], **changes}
    return value(name, note, data("i32", result), operand=data("i32", operand), source=source, **changes)


# fmt: off
_LAYOUTS = [
    _routed("overlapping", "Windows that pick the same element add up there.", [1, 5, 2, 3], 3, [0, 11, 0, 100]),
    _routed("strided", "An element in no window gets init.", [1, 2, 9, 4, 3, 9], 2, [0, 1, 0, 10, 0, 0],
            window_strides=[3]),
    _routed("tie_goes_to_the_first", "With GE, `select` keeps its first argument in a tie, under any tree.",
            [7, 7, 7, 7], 2, [1, 10, 0, 0], window_dimensions=[3]),
    _routed("tie_goes_to_the_last", "With GT, `select` keeps its second argument in a tie, under any tree.",
            [7, 7, 7, 7], 2, [0, 0, 1, 10], window_dimensions=[3], selector="GT"),
    _routed("minimum", "`select` decides what is picked.", [1, 5, 2, 3], 3, [1, 0, 110, 0], selector="LE"),
    _routed("padding_is_never_picked", "Every element is below init, which padding would hold.",
            [-5, -2, -9], 4, [1, 110, 1000], padding=[[1, 1]]),
    _routed("cropped", "Negative padding hides an element from every window.", [9, 1, 5, 2], 2, [0, 0, 11, 0],
            padding=[[-1, 0]]),
    _routed("source_order", "The tree is free, but the source values keep their index order.",
            [0, 0, 1, 0, 0], 3, [0, 0, 100, 0, 0], window_dimensions=[3], combiner=LAST_NONZERO),
    value("max_pool_gradient", "Each window of two axes sends its value to its greatest element.",
          data("f32", [[0.0, 0.0, 0.0, -2.0], [0.0, 0.5, 0.0, 0.0]]),
          operand=data("f32", [[1.0, 2.0, 3.0, 8.0], [4.0, 6.0, 7.0, 5.0]]), source=data("f32", [[0.5, -2.0]]),
          init=data("f32", 0.0), window_dimensions=[2, 2], window_strides=[2, 2]),
    value("quantized_padding", "Padding is never picked, and an element that gets nothing is the converted init.",
          data(Q32, [10, 0, 120]), operand=data(Q8, [-50, -90, -20]), source=data(Q8, [7, 117]), init=data(Q8, -3),
          window_dimensions=[3], window_strides=[2], padding=[[1, 1]]),
]

TABLE: Table = {
    "c1": same_elements("source", "2x3x"),
    "c2": [
        valid("one_for_each_window"),
        invalid("operand_shape", source="2x4xT"),
        valid("window_just_fits", window_dimensions=[2, 4], source="1x1xT"),
        valid("window_does_not_fit", window_dimensions=[1, 5], source="2x0xT"),
        valid("dynamic_source", source="?x?xT"),
        invalid("rounded_up", window_strides=[1, 3], source="2x2xT"),
        invalid("window_that_does_not_fit", window_dimensions=[1, 5], source="2x1xT"),
        invalid("padding_ignored", padding=[[0, 0], [1, 0]]),
        invalid("axis_is_dropped", window_dimensions=[1, 4], source="2xT"),
    ],
    "c3": same_elements("init"),
    "c4": one_per_axis("window_dimensions", source="2x4xT"),
    "c5": positive("window_dimensions", source="?x?xT"),
    "c6": one_per_axis("window_strides"),
    "c7": [
        *positive("window_strides", source="?x?xT"),
        valid("beyond_the_operand", window_strides=[9, 9], source="1x1xT"),
    ],
    "c8": PADDING_SHAPE,
    "c9": [
        valid("operand_type", E="W"),
        invalid("accumulator_type", "Only `scatter` may be wider than the operand.", E="W", select="W W -> i1"),
        invalid("another_type", select="U U -> i1"),
        invalid("another_zero_point", T=Q8, U=quantized("i8", "0.5:4"), select="U U -> i1"),
        invalid("one_argument", select="T -> i1"),
        invalid("returns_the_element", select="T T -> T"),
        invalid("returns_a_vector", select="T T -> 1xi1"),
        invalid("two_results", select="T T -> i1 i1"),
    ],
    "c10": [*PROMOTION, *map(_folded, FOLDS)],
    "c11": [
        valid("operand_shape"),
        invalid("source_shape", results="2x3xT"),
        valid("dynamic_result", results="?x?xT"),
        invalid("flattened", results="8xT"),
        invalid("padded_shape", padding=[[0, 0], [0, 1]], source="2x4xT", results="2x5xT"),
        *_LAYOUTS,
    ],
    "c12": RESULT_ELEMENTS,
    "i1": [
        valid("per_tensor", T=Q8),
        invalid("per_axis", operand=f"2x4x{PER_AXIS}", init=Q8, select="T T -> i1", T=Q8),
    ],
    "i2": [valid("per_tensor", T=Q8), invalid("per_axis", source=f"2x3x{PER_AXIS}", T=Q8)],
    "i3": [valid("scalar"), invalid("vector", init="1xT")],
    "i4": list_of_integers("window_dimensions", source="2x4xT"),
    "i5": list_of_integers("window_strides"),
    "i6": PADDING_FORM,
    "i7": [valid("one_block"), invalid("no_block", select="")],
    "i8": REGION,
}
# fmt: on
