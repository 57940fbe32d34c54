import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, tensor

import qreduce
from qreduce.dialect.types import SCALAR_TYPES


def program(literal, type):
    return f"func.func @main() -> {type} {{\n%c = stablehlo.constant {literal} : {type}\nreturn %c : {type}\n}}"


@pytest.mark.parametrize(
    ("literal", "type", "expected"),
    [
        ("[[1, -2], [0x10, 255]]", "2x2xi8", np.int8([[1, -2], [16, -1]])),
        ("7", "3xsi32", np.int32([7, 7, 7])),
        ("18446744073709551615", "ui64", np.uint64(2**64 - 1)),
        ("[true, false]", "2xi1", np.array([True, False])),
        ("[1, -0.0, 2.5e-1, 0xFF800000]", "4xf32", np.float32([1, -0.0, 0.25, -np.inf])),
        ("[(1.0, -2.0)]", "1xcomplex<f32>", np.complex64([1 - 2j])),
        ("", "0x3xf32", np.zeros((0, 3), np.float32)),
        ("[[], []]", "2x0xi8", np.zeros((2, 0), np.int8)),
        ('"0x01000001"', "2xi16", np.int16([1, 256])),
        ('"0x0000803F"', "3xf32", np.float32([1, 1, 1])),
        ('"0x010001"', "3xi1", np.array([True, False, True])),
        ('"0x0501"', "9xi1", np.array([1, 0, 1, 0, 0, 0, 0, 0, 1], bool)),
        ("[-128, 5]", "2x!quant.uniform<i8:f32, 0.5:3>", np.int8([-128, 5])),
        ("[1, // one\n 2]", "2xi8", np.int8([1, 2])),
        # Just above the tie between 2^24 and 2^24 + 2^17; rounding through f32 would give the lower one.
        ("16842753.0", "bf16", np.uint16(0x4B81).view(SCALAR_TYPES["bf16"].dtype)),
        ("[6.0e-39, 8.0e-39, 9.0e-39]", "3xf8E8M0FNU", np.uint8([0, 0, 1]).view(SCALAR_TYPES["f8E8M0FNU"].dtype)),
        ("[0.0, 1.0]", "2xf8E8M0FNU", np.uint8([0, 127]).view(SCALAR_TYPES["f8E8M0FNU"].dtype)),
    ],
)
def test_values(literal, type, expected):
    assert_same_bits(qreduce.run(program(f"dense<{literal}>", f"tensor<{type}>"))[0], expected)


@pytest.mark.parametrize(
    ("literal", "type", "words"),
    [
        ("300", "i8", "300 is out of range for i8"),
        ("-1", "ui8", "-1 is out of range for ui8"),
        ("128", "!quant.uniform<i8:f32, 1.0>", "128 is out of range"),
        ("1.5", "i32", "expected an integer"),
        ("2", "i1", "write true or false"),
        ("70000.0", "f16", "out of range for f16"),
        ("-1.0", "f8E8M0FNU", "out of range"),
        ("nan", "f32", "bits in hex"),
        ("0x1FFFF", "f16", "more bits than f16"),
        ("[1, 2, 3]", "2xi8", "has 3 elements"),
        ("[[1, 2, 3], [4]]", "2x2xi8", "do not give the shape [2, 2]"),
        ("[1 2]", "2xi8", "do not give the shape"),
        ("1.0", "complex<f32>", "(real, imaginary)"),
        ('"0x010"', "2xi8", "even number of hex digits"),
        ('"0x01zz"', "2xi8", "hex digits"),
        ('"0x010203"', "2xi8", "has 3 bytes"),
        ('"0x01"', "4xi1", "ambiguous"),
        ("1", "?xi8", "no ? size"),
    ],
)
def test_faults(literal, type, words):
    (found,) = qreduce.verify(program(f"dense<{literal}>", f"tensor<{type}>"))
    assert (found.severity, found.line) == ("error", 2)
    assert words in found.message


def test_a_long_hex_constant_is_decoded_across_pieces():
    values = np.arange(100_003, dtype="<i4")
    text = program(f'dense<"0x{values.tobytes().hex()}">', tensor(values.shape, "i32"))
    assert_same_bits(qreduce.run(text)[0], values)


def test_a_resource_is_read_from_the_end_of_the_program():
    text = program("dense_resource<w>", "tensor<2xi8>")
    blob = '\n{-# dialect_resources: { builtin: { w: "0x0100000005FB" } } #-}'
    assert qreduce.run(text + blob)[0].tolist() == [5, -5]
    with pytest.raises(qreduce.Unsupported):
        qreduce.run(f"{text}\n// -----{blob}")


@given(st.sampled_from(list(SCALAR_TYPES.values())), st.sampled_from([(), (3,), (2, 2), (0, 2), (101,)]), st.data())
def test_printing_keeps_every_bit(type, shape, data):
    size = type.dtype.itemsize * int(np.prod(shape))
    raw = np.frombuffer(data.draw(st.binary(min_size=size, max_size=size)), np.uint8) & (1 << min(type.bits, 8)) - 1
    text = program(f'dense<"0x{raw.tobytes().hex()}">', tensor(shape, type))
    for form in (text, str(qreduce.parse(text))):
        (result,) = qreduce.run(form)
        assert (result.shape, result.tobytes()) == (shape, raw.tobytes())
