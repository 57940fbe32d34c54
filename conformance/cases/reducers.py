"""The rows that the six ops with a reducer share, and their less usual regions."""

from .tables import Row, invalid, valid
from .tensors import Q8, Q32, quantized

ARGMAX = """\
%greater = stablehlo.compare GT, %a0, %b0 : (tensor<f32>, tensor<f32>) -> tensor<i1>
%equal = stablehlo.compare EQ, %a0, %b0 : (tensor<f32>, tensor<f32>) -> tensor<i1>
%earlier = stablehlo.compare LT, %a1, %b1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
%wins_tie = stablehlo.and %equal, %earlier : tensor<i1>
%wins = stablehlo.or %greater, %wins_tie : tensor<i1>
%c0 = stablehlo.select %wins, %a0, %b0 : tensor<i1>, tensor<f32>
%c1 = stablehlo.select %wins, %a1, %b1 : tensor<i1>, tensor<i32>
stablehlo.return %c0, %c1 : tensor<f32>, tensor<i32>"""

# This is associative and 0 is neutral, but it is not commutative.
LAST_NONZERO = """\
%zero = stablehlo.constant dense<0> : tensor<i32>
%is_zero = stablehlo.compare EQ, %b, %zero : (tensor<i32>, tensor<i32>) -> tensor<i1>
%c = stablehlo.select %is_zero, %a, %b : tensor<i1>, tensor<i32>
stablehlo.return %c : tensor<i32>"""

PROMOTION = [
    valid("f16_to_f32", T="f16", E="f32"),
    invalid("f32_to_f16", "An accumulator may not be narrower than its input.", T="f32", E="f16"),
    valid("same_type"),
    valid("i1_to_i1", T="i1"),
    valid("i8_to_i32", T="i8", E="i32"),
    valid("i8_to_ui8", "Only the width counts, not the sign.", T="i8", E="ui8"),
    valid("bf16_to_f16", "Only the width counts, not the range or the precision.", T="bf16", E="f16"),
    valid("f8_to_bf16", T="f8E4M3FN", E="bf16"),
    valid("complex_f32_to_f64", T="complex<f32>", E="complex<f64>"),
    valid("quantized_i8_to_i32", T=Q8, E=Q32),
    valid("quantized_i8_to_u8", "The scale and the zero point may change too.", T=Q8, E=quantized("u8", "2.0:128")),
    invalid("i16_to_i8", T="i16", E="i8"),
    invalid("i1_to_i8", "Booleans are not integers.", T="i1", E="i8"),
    invalid("i8_to_f32", T="i8", E="f32"),
    invalid("f32_to_complex", T="f32", E="complex<f32>"),
    invalid("complex_f64_to_f32", T="complex<f64>", E="complex<f32>"),
    invalid("quantized_i32_to_i8", T=Q32, E=Q8),
    invalid("quantized_to_another_expressed_type", T=Q8, E=quantized("i32", "0.5", "f64")),
    invalid("quantized_to_its_expressed_type", T=Q8, E="f32"),
    invalid("quantized_to_integer", T=Q8, E="i32"),
    invalid("float_to_quantized", T="f32", E=Q32),
    invalid("three_arguments", body="T T T -> T"),
    invalid("two_results", body="T T -> T T"),
    invalid("only_the_accumulator_is_wide", "Both arguments have the accumulator's type.", body="W T -> W", R="W"),
    invalid("only_the_result_is_wide", body="T T -> W", R="W"),
    invalid("vector_arguments", body="1xT 1xT -> 1xT"),
]

RESULT_ELEMENTS = [
    valid("accumulator_type", E="W"),
    invalid("input_type", "The op does not convert back to its input's type.", E="W", R="T"),
    invalid("wider_than_the_accumulator", R="W"),
    invalid("another_type", R="U"),
    invalid("another_sign", T="i32", R="ui32"),
    invalid("another_zero_point", T=Q8, R=quantized("i8", "0.5:4")),
]

REGION = [valid("one_block"), invalid("no_block", body="")]


def same_elements(operand: str, sizes: str = "") -> list[Row]:
    """For an operand that must have the element type T."""
    rows = [
        valid("input_type", E="W"),
        invalid("accumulator_type", "The op converts this operand itself.", E="W", X="W"),
        invalid("another_type", X="U"),
        invalid("narrower", T="f32", X="f16"),
        invalid("another_zero_point", T=Q8, X=quantized("i8", "0.5:4")),
        invalid("another_range", T=Q8, X=quantized("i8<-127:127>", "0.5:-3")),
    ]
    return [row._replace(changes={"X": "T", operand: f"{sizes}X", **row.changes}) for row in rows]


def counts(input: str, result: str) -> list[Row]:
    """For N inputs, N init values and N results, of these sizes."""
    inputs, results = (" ".join(sizes + element for element in "TUW") for sizes in (input, result))
    return [
        valid("one_of_each"),
        invalid("two_results", results=f"{result}T {result}T"),
        valid("three_of_each", inputs=inputs, body="T U W", results=results),
        invalid("no_result", results=""),
        invalid("no_init_value", inits=""),
        invalid("two_init_values", inits="T T"),
        invalid("no_input", inputs="", results="", body="f32"),
    ]
