"""stablehlo.uniform_quantize."""

from math import inf

from .programs import Call
from .tables import Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Q32, Tensors, data, quantized


def call(operand: Tensors = "2x3xT", results: Tensors = f"2x3x{Q32}") -> Call:
    return Call("uniform_quantize", {"operand": operand}, results, is_pretty=True)


_COLUMNS = quantized("i8", "{0.5:-3, 2.0:10, 0.25}", "f32:1")
_TIES = [-1.25, -0.75, -0.25, 0.25, 0.75, 1.25]

# fmt: off
_VALUES = [
    value("nearest", "Each value is divided by the scale, shifted by the zero point and rounded.",
          data(Q8, [-3, -1, -8, 4, 3]), operand=data("f32", [0.0, 1.0, -2.4, 3.3, 3.2])),
    value("ties", "A tie goes to the even stored value.", data(Q32, [-2, -2, 0, 0, 2, 2]), operand=data("f32", _TIES)),
    value("ties_with_an_odd_zero_point", "The zero point is added before the rounding, not after it.",
          data(Q8, [-6, -4, -4, -2, -2, 0]), operand=data("f32", _TIES)),
    value("saturates", "A value beyond the stored range gives its limit.", data(Q8, [127, 127, 127, -128, -128, -128]),
          operand=data("f32", [65.0, 65.5, inf, -62.5, -1e30, -inf])),
    value("narrow_range", "The type's own limits count, not those of its storage.",
          data(quantized("i8<-127:100>", "1.0"), [-127, -127, 100, 100]), operand=data("f32", [-128, -127, 100, 101])),
    value("unsigned", "The stored values are unsigned.", data(quantized("u8", "0.25:128"), [0, 127, 128, 208, 255]),
          operand=data("f32", [-40.0, -0.25, 0.0, 20.0, 40.0])),
    value("i4", "The limits are those of 4 bits.", data(quantized("i4", "1.0:1"), [-8, -1, 7]),
          operand=data("f32", [-20.0, -2.0, 7.0])),
    value("decimal_scale", "The scale is not exact in f32, but no value is near a tie.",
          data(quantized("i16", "0.01:-7"), [93, -321, 12339]), operand=data("f32", [1.0, -3.14159, 123.457])),
    value("f16", "Every step is exact in f16.", data(quantized("i8", "0.25:1", "f16"), [7, -11, 127]),
          operand=data("f16", [1.5, -3.0, 100.0])),
    value("f64", "In f32 the first value would be a tie.", data(quantized("i32", "1.0", "f64"), [1, 2**24 + 1]),
          operand=data("f64", [0.5 + 2.0**-40, 2.0**24 + 1])),
    value("per_axis", "Each column has its own scale and zero point.", data(_COLUMNS, [[5, 12, 16], [-19, 6, -32]]),
          operand=data("f32", [[4.0] * 3, [-8.0] * 3])),
    value("requantize_wider", "The values keep their meaning.", data(quantized("i32", "0.125:1000"), [500, 1000, 1520]),
          operand=data(Q8, [-128, -3, 127])),
    value("requantize_narrower", "The values are rounded with ties to even, and saturate.",
          data(quantized("i8", "1.0"), [0, 2, -2, 127, -128]), operand=data(Q32, [1, 3, -5, 1000, -1000])),
    value("requantize_per_axis", "Each column is read with its own scale and zero point.", data(Q8, [[5, -39, -2]]),
          operand=data(_COLUMNS, [[5, 1, 2]])),
]

TABLE: Table = {
    "c1": [
        valid("same_shape"),
        invalid("transposed", results=f"3x2x{Q32}"),
        valid("dynamic_size", operand="?x3xT"),
        invalid("flattened", results=f"6x{Q32}"),
    ],
    "c2": [
        valid("same_expressed_type"),
        invalid("wider_expressed_type", results=f"2x3x{quantized('i32', '0.5', 'f64')}"),
        valid("bf16", T="bf16", results=f"2x3x{quantized('i8', '0.5', 'bf16')}"),
        invalid("narrower_expressed_type", results=f"2x3x{quantized('i8', '0.5', 'f16')}"),
        invalid("result_is_not_quantized", results="2x3xf32"),
        *_VALUES,
    ],
    "i1": [
        valid("float", T="f32"),
        invalid("integer", T="i32"),
        valid("per_axis", T=PER_AXIS),
        invalid("complex", T="complex<f32>"),
    ],
}
# fmt: on
