"""What no conformance case may ask of a backend, but qreduce has decided (docs/decisions.md)."""

import numpy as np
import pytest
from support import errors

import qreduce
from qreduce.conformance.cases import (
    batch_norm_grad,
    batch_norm_inference,
    quantized_type,
    reduce_window,
    scatter,
    select_and_scatter,
)
from qreduce.conformance.cases.programs import program


def text(call, element="f32"):
    return program(call.with_elements(dict.fromkeys("TER", element)))


# Each constraint can hold for some size of the `?`, but no size satisfies them all.
@pytest.mark.parametrize(
    ("call", "shapes", "label"),
    [
        (batch_norm_grad.call(features="4x", scale="?xT"), [(4, 3), 4, 4, 4, (4, 3)], "batch_norm_grad_c5"),
        (batch_norm_inference.call(shape="4x?x", mean="4xT"), [(4, 3), 3, 3, 4, 3], "batch_norm_inference_c5"),
        (select_and_scatter.call(operand="2x?xT", results="2x9xT"), [(2, 4), (2, 3), ()], "select_and_scatter_c11"),
        (reduce_window.call(inputs="2x?xT", padding=[[0, 0], [3, 3]]), [(2, 0), ()], "reduce_window_c15"),
        (scatter.call(inputs="4x?xT", results="4x2xT"), [(4, 2), (2, 1), (2, 3)], "scatter_c4"),
        (quantized_type.call("i8", "{0.5, 0.25}", "f32:0", "?x"), [1], "quantized_type_c13"),
        (quantized_type.call("i8", "{0.5, 0.25}", "f32:0", "?x"), [3], "quantized_type_c13"),
    ],
)
def test_what_a_dynamic_size_leaves_open_is_checked_in_the_run(call, shapes, label):
    assert errors(text(call)) == []
    with pytest.raises(qreduce.Error, match=label):
        qreduce.run(text(call), *(np.zeros(shape, np.int8) for shape in shapes))


@pytest.mark.parametrize("engine", ["fast", "definition"])
class TestDecisions:
    def test_a_window_of_only_padding_drops_its_source_value(self, engine):
        call = select_and_scatter.call("1xT", "3xT", window_dimensions=[1], padding=[[1, 1]], results="1xT")
        assert qreduce.run(text(call), [5], [1, 10, 100], 0, engine=engine)[0].tolist() == [10]

    def test_a_false_promise_changes_nothing(self, engine):
        promises = {"unique_indices": True, "indices_are_sorted": True}
        call = scatter.call("2xT", "3xi32", "3xT", window=[], results="2xT", **promises)
        assert qreduce.run(text(call), [0, 0], [1, 0, 1], [1, 10, 100], engine=engine)[0].tolist() == [10, 101]

    def test_epsilon_is_an_f32_even_beside_f64(self, engine):
        call = batch_norm_inference.call("1x1x", "1x", epsilon="0.1 : f32")
        (result,) = qreduce.run(text(call, "f64"), [[1]], [1], [0], [0], [0], engine=engine)
        assert result.item() == 1 / np.sqrt(np.float64(np.float32(0.1)))
