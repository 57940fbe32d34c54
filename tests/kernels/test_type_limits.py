"""Values at the ends of their types, where a shortcut would wrap or miss a clamp."""

import numpy as np
import pytest
from kernel_programs import (
    agree,
    binary,
    quantized,
    reduce_call,
    scatter_call,
    storage_of,
    window_call,
)
from support import tensor

import qreduce
from qreduce.spec.windows import WindowAxis

Q8, Q16 = quantized(zero=3), quantized("i16")


def test_a_cumsum_from_the_end_adds_its_saturated_padding():
    call = window_call([4], [WindowAxis(4, high=3)], [Q16], [Q16], binary("add", Q16))
    agree(call, [[-1, -2, -3, -4], 32767])
    assert qreduce.run(str(call), [-1, -2, -3, -4], 32767)[0].tolist() == [32757, 32767, 32767, 32767]


@pytest.mark.parametrize("element", ["i8", "ui8", "i32", "ui64", "i4", "f32", Q8])
@pytest.mark.parametrize("size", [0, 127, 300])
def test_iota_counts_in_its_own_type_where_that_holds_the_counts(element, size):
    type = tensor((size, 2), element)
    agree(f"func.func @main() -> {type} {{ %0 = stablehlo.iota dim = 0 : {type}\nreturn %0 : {type} }}", [])


@pytest.mark.parametrize("index", ["i4", "ui8", "i64", "ui64"])
def test_a_window_at_an_extreme_index_does_not_wrap_into_bounds(index):
    numbers = {"update_window_dims": [1], "scatter_dims_to_operand_dims": [0], "index_vector_dim": 1}
    call = scatter_call([5], ((3, 1), index), (3, 4), ["i32"], ["i32"], binary("add", "i32"), **numbers)
    type = storage_of(index)
    agree(call, [[0] * 5, np.array([[type.min], [type.max], [3]], type.dtype), np.arange(1, 13).reshape(3, 4)])


@pytest.mark.parametrize("element", ["f32", "bf16", "complex<f32>", "complex<f64>"])
def test_a_sum_that_rounds_keeps_its_order(element):
    call = reduce_call([40], [0], [element], [element], binary("add", element))
    x = np.array([2.0**60, *[1] * 38, -(2.0**60)]).astype(storage_of(element).dtype)
    assert "totals" not in agree(call, [x, 0], is_traced=True)
    assert qreduce.run(str(call), x, 0)[0] == 0
