import numpy as np
import pytest
from support import errors, fold

import qreduce


def quantized(text):
    return f"!quant.uniform<{text}>"


def summed(element, accumulator, count=2):
    init = "(0.0, 0.0)" if "complex" in element else "0.0" if element[0] in "fb" else "0"
    return fold(count, element, accumulator, init=init)


@pytest.mark.parametrize(
    ("element", "accumulator"),
    [
        *[("i1", "i1"), ("i4", "i8"), ("i8", "ui8"), ("ui8", "i64"), ("bf16", "f16"), ("f16", "bf16")],
        *[("f8E4M3FN", "f32"), ("complex<f32>", "complex<f64>")],
        (quantized("i8:f32, 0.5:3"), quantized("u8:f32, 2.0")),
    ],
)
def test_allowed(element, accumulator):
    assert errors(summed(element, accumulator)) == []


@pytest.mark.parametrize(
    ("element", "accumulator"),
    [
        *[("i1", "i8"), ("i16", "i8"), ("f32", "f16"), ("i8", "f32"), ("f32", "i64"), ("f32", "complex<f32>")],
        ("complex<f64>", "complex<f32>"),
        ("i8", quantized("i32:f32, 1.0")),
        (quantized("i8:f32, 1.0"), "f32"),
        (quantized("i8:f32, 1.0"), quantized("i32:f64, 1.0")),
        (quantized("i16:f32, 1.0"), quantized("i8:f32, 1.0")),
    ],
)
def test_refused(element, accumulator):
    assert errors(summed(element, accumulator)) == ["reduce_c6"]


def test_a_refusal_names_the_types_that_are_allowed():
    (found,) = qreduce.verify(summed("f32", "f16"))
    assert "f32 or f64" in found.help


@pytest.mark.parametrize("engine", ["fast", "definition"])
@pytest.mark.parametrize(
    ("element", "accumulator", "values", "total"),
    [
        ("i8", "i8", [100, 100], np.int8(-56)),
        ("i8", "i32", [100, 100], np.int32(200)),
        ("i8", "ui16", [-1, 0], np.uint16(65535)),
        ("ui8", "i16", [255, 255], np.int16(510)),
        ("f16", "f16", [2048, 1, 1], np.float16(2048)),
        ("f16", "f32", [2048, 1, 1], np.float32(2050)),
    ],
)
def test_the_result_is_accumulated_in_the_regions_type(engine, element, accumulator, values, total):
    (result,) = qreduce.run(summed(element, accumulator, len(values)), values, engine=engine)
    assert (result.dtype, result) == (total.dtype, total)
