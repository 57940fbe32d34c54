"""stablehlo.uniform_dequantize."""

from .programs import Call
from .tables import Table, invalid, valid, value
from .tensors import PER_AXIS, Q8, Tensors, data, quantized


def call(operand: Tensors = f"2x3x{Q8}", results: Tensors = "2x3xf32") -> Call:
    return Call("uniform_dequantize", {"operand": operand}, results, is_pretty=True)


# fmt: off
_VALUES = [
    value("scaled", "Each value loses the zero point, and is multiplied by the scale.", data("f32", [0.0, 1.5, -3.5]),
          operand=data(Q8, [-3, 0, -10])),
    value("far_from_the_zero_point", "The difference from the zero point does not fit in i8, and must not wrap.",
          data("f32", [0.0, 127.5]), operand=data(quantized("i8", "0.5:-128"), [-128, 127])),
    value("unsigned", "A value below the zero point is negative.", data("f32", [-32.0, -0.25, 31.75]),
          operand=data(quantized("u8", "0.25:128"), [0, 127, 255])),
    value("i4", "The stored values have a sign.", data("f32", [-18.0, -4.0, 12.0]),
          operand=data(quantized("i4", "2.0:1"), [-8, -1, 7])),
    value("large_zero_point", "The zero point is subtracted as an integer: f32 cannot tell these values apart.",
          data("f32", [0.5, -1.5]), operand=data(quantized("i32", f"0.5:{2**30}"), [2**30 + 1, 2**30 - 3])),
    value("decimal_scale", "The scale, the product and the expected value are each rounded once to f32.",
          data("f32", [0.3, -12.0]), (2 * 2.0**-23 * 12,), operand=data(quantized("i8", "0.1:-7"), [-4, -127])),
    value("bf16", "Every step is exact in bf16.", data("bf16", [-32.25, 31.5]),
          operand=data(quantized("i8", "0.25:1", "bf16"), [-128, 127])),
    value("f64", "f32 cannot hold the result.", data("f64", [2.0**29 + 0.5]),
          operand=data(quantized("i32", "0.5", "f64"), [2**30 + 1])),
    value("per_axis", "Each row has its own scale and zero point.", data("f32", [[2.0, 3.5], [-18.0, -12.0]]),
          operand=data(quantized("i8", "{0.5:-3, 2.0:10}", "f32:0"), [[1, 4], [1, 4]])),
]
# fmt: on

TABLE: Table = {
    "c1": [
        valid("same_shape"),
        invalid("transposed", results="3x2xf32"),
        valid("dynamic_size", results="?x3xf32"),
        invalid("flattened", results="6xf32"),
    ],
    "c2": [
        valid("expressed_type"),
        invalid("wider", results="2x3xf64"),
        valid("expressed_in_bf16", operand=f"2x3x{quantized('i8', '0.5', 'bf16')}", results="2x3xbf16"),
        invalid("narrower", results="2x3xf16"),
        invalid("storage_type", results="2x3xi8"),
        *_VALUES,
    ],
    "i1": [
        valid("per_tensor"),
        invalid("float", operand="2x3xf32"),
        valid("per_axis", operand=f"2x3x{PER_AXIS}"),
        invalid("integer", operand="2x3xi8"),
    ],
}
