"""The suite notices the faults that real backends have. Each is planted in the definitions, for each op it can hit."""

import functools
import inspect
from types import SimpleNamespace

import numpy as np
import pytest

import qreduce
from qreduce.conformance.comparing import mismatch
from qreduce.conformance.suite import cases_for
from qreduce.spec import quantization, reduction
from qreduce.spec.ops import all_reduce, batch_norm_training, reduce_window, select_and_scatter, uniform_quantize
from qreduce.spec.ops.scatter import Scatter
from qreduce.spec.registry import CORE_OPS

REDUCTIONS = ("reduce", "reduce_window", "select_and_scatter", "scatter", "all_reduce", "reduce_scatter")
BATCH_NORMS = ("batch_norm_training", "batch_norm_grad", "batch_norm_inference")
FAULTS = []


def fault(*ops):
    def register(plant):
        FAULTS.extend(pytest.param(plant, op, id=f"{plant.__name__}-{op}") for op in ops)
        return plant

    return register


def around(patch, owner, name, wrapper):
    """Replace a function by one that gets the original as its first argument."""
    original = getattr(owner, name)
    patch.setattr(owner, name, lambda *arguments: wrapper(original, *arguments))


def round_with(patch, rounded):
    def quantize(x, type, *ops):
        whole = rounded(quantization.scale_and_shift(x, type).astype(np.float64), type)
        return np.clip(whole, type.min, type.max).astype(np.int64).astype(type.dtype)

    patch.setattr(quantization, "quantize", quantize)


def convert_with(patch, wrapper):
    for module in (reduction, all_reduce, uniform_quantize):
        around(patch, module, "to_destination_type", wrapper)


@fault(*REDUCTIONS, *BATCH_NORMS, "uniform_quantize")
def wraps_instead_of_saturating(patch, op):
    round_with(patch, lambda x, type: (np.rint(x) - type.storage.min) % 2.0**type.bits + type.storage.min)


@fault(*REDUCTIONS, "uniform_quantize")
def rounds_ties_away(patch, op):
    round_with(patch, lambda x, type: np.trunc(x + np.copysign(0.5, x)))


@fault(*REDUCTIONS, "uniform_quantize")
def rounds_before_adding_the_zero_point(patch, op):
    round_with(patch, lambda x, t: np.rint(x) if t.dimension else np.rint(x - t.zero_points[0]) + t.zero_points[0])


@fault(*REDUCTIONS, "uniform_quantize")
def skips_the_rescale(patch, op):
    def only_shifts(convert, x, source, target, *ops):
        if source.kind != "quantized" or source.dimension is not None:
            return convert(x, source, target)
        shifted = x.astype(np.int64) - source.zero_points[0] + target.zero_points[0]
        return np.clip(shifted, target.min, target.max).astype(target.dtype)

    convert_with(patch, only_shifts)


@fault(*REDUCTIONS)
def extends_unsigned_values_with_their_top_bit(patch, op):
    def as_signed(convert, x, source, target):
        is_widened = source.kind == "unsigned" and source.bits < target.bits
        return x.view(f"i{x.itemsize}").astype(target.dtype) if is_widened else convert(x, source, target)

    convert_with(patch, as_signed)


@fault("uniform_dequantize", *REDUCTIONS)
def subtracts_the_zero_point_in_the_storage_type(patch, op):
    def wrapping(dequantize, x, type, ops):
        constants = quantization.parameters(type, x.ndim)
        difference = (x.astype(np.int64) - constants.zero_points).astype(type.dtype)
        return difference.astype(np.int64).astype(type.expressed.dtype) * constants.scales

    around(patch, quantization, "dequantize", wrapping)


def narrow_accumulator(patch, op, kind):
    def evaluate(original, self, operands, execution):
        element, accumulator = self.reduced[0].element, self.accumulators[0]

        def narrowed(x):
            return quantization.to_destination_type(
                quantization.to_destination_type(x, accumulator, element), element, accumulator
            )

        def computation(region):
            exact = execution.computation(region)
            is_hit = region is self.reducer and element.kind == kind and len(self.reduced) == 1
            return (lambda *values: [narrowed(exact(*values)[0])]) if is_hit else exact

        narrow = SimpleNamespace(
            computation=computation, schedule=execution.schedule, admit_windows=execution.admit_windows
        )
        return original(self, operands, narrow)

    around(patch, CORE_OPS[op], "evaluate", evaluate)


@fault(*REDUCTIONS)
def accumulates_integers_in_the_narrow_type(patch, op):
    narrow_accumulator(patch, op, "signed")


@fault(*REDUCTIONS)
def accumulates_floats_in_the_narrow_type(patch, op):
    narrow_accumulator(patch, op, "float")


@fault(*REDUCTIONS)
def accumulates_complex_numbers_in_the_narrow_type(patch, op):
    narrow_accumulator(patch, op, "complex")


@fault(*REDUCTIONS)
def accumulates_quantized_values_in_the_narrow_type(patch, op):
    narrow_accumulator(patch, op, "quantized")


@fault("reduce_window")
def pads_with_stored_0(patch, op):
    def elements_at(original, inputs, index):
        return [np.zeros((), input.dtype) for input in inputs] if index == "padding" else original(inputs, index)

    around(patch, reduce_window, "window_indices", lambda indices, *place: [i or "padding" for i in indices(*place)])
    around(patch, reduce_window, "elements_at", elements_at)


@fault("select_and_scatter")
def lets_padding_swallow_a_source_value(patch, op):
    def window_indices(original, *place):
        return [] if None in original(*place) else original(*place)

    around(patch, select_and_scatter, "window_indices", window_indices)


@fault("scatter")
def drops_a_whole_window(patch, op):
    def result_index(original, self, update_index, indices):
        last = [size - 1 for size in self.updates[0].shape]
        for corner in ([0] * len(last), last):
            index = tuple(corner[d] if d in self.update_window_dims else i for d, i in enumerate(update_index))
            place = original(self, index, indices)
            if not all(0 <= i < size for i, size in zip(place, self.inputs[0].shape, strict=True)):
                return place
        return original(self, update_index, indices)

    around(patch, Scatter, "result_index", result_index)


@fault("scatter")
def clamps_an_index(patch, op):
    def result_index(original, self, *place):
        return np.clip(original(self, *place), 0, np.array(self.inputs[0].shape) - 1).tolist()

    around(patch, Scatter, "result_index", result_index)


@fault("scatter")
def reads_an_unsigned_index_as_signed(patch, op):
    around(patch, Scatter, "result_index", lambda find, op, at, index: find(op, at, index.view(f"i{index.itemsize}")))


@fault("reduce", "reduce_window", "select_and_scatter", "all_reduce", "reduce_scatter")
def takes_the_region_to_be_commutative(patch, op):
    module = all_reduce if op == "reduce_scatter" else inspect.getmodule(CORE_OPS[op])
    around(patch, module, "execute_schedule", lambda execute, leaves, *others: execute(leaves[::-1], *others))


@fault("batch_norm_training")
def subtracts_the_squared_mean_from_the_mean_square(patch, op):
    patch.setattr(batch_norm_training, "compute_variance", lambda ops, x, mean: ops.compute_mean(x * x) - mean * mean)


parsed = functools.cache(qreduce.parse)


@pytest.mark.parametrize(("plant", "op"), FAULTS)
def test_a_value_case_fails(plant, op, monkeypatch):
    plant(monkeypatch, op)
    cases = [case for case in cases_for([op]) if case.kind == "value" and "1000" not in case.name]

    def fails(case):
        module = parsed(case.text)
        module._executables.clear()  # they hold the functions of the last plant
        return bool(mismatch(case, qreduce.run(module, *case.arguments, engine="definition")))

    assert any(map(fails, cases))
    assert not all(map(fails, cases))  # a plant that broke every case would show nothing
