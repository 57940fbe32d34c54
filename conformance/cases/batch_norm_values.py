"""The value cases of the batch_norm ops. The expected values come from the textbook formulas, in f64."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ...dialect.types import Array, QuantizedType
from .batch_norm import Signature
from .folds import stored
from .tables import Row, value
from .tensors import data, element_type, epsilon, quantized

Sample: TypeAlias = Mapping[str, Array]  # a feature's values lie in a row, also where it has only one
Formula: TypeAlias = Callable[..., Sequence[Array]]

# The means and variances are the operand's own. With an epsilon of 0.25, the standard deviations are 2 and 4.
_EXACT: Sample = {
    "operand": np.array([[2, 0, 5, -2, 1, 0, 2, 0], [-9, 3, 1, -4, 0, -7, 1, -1]], float),
    "scale": np.array([[2.0], [-0.5]]),
    "offset": np.array([[0.5], [-1.0]]),
    "mean": np.array([[1.0], [-2.0]]),
    "variance": np.array([[3.75], [15.75]]),
    "grad_output": np.array([[1, -2, 0, 1, 3, 0, -1, 2], [0, 1, -1, 2, -3, 1, 0, 2]], float),
}
_ROUNDED: Sample = {name: (0.7 * array + 0.1).astype(np.float32).astype(float) for name, array in _EXACT.items()}
_FAR: Sample = {**_EXACT, "operand": _EXACT["operand"] + 8192, "mean": _EXACT["mean"] + 8192}

_INPUT_PARAMETERS = {
    "operand": "0.5:-3",
    "scale": "0.25:1",
    "offset": "0.125:-20",
    "mean": "1.0:7",
    "variance": "0.25:-60",
    "grad_output": "0.0625:2",
}

_EXACT_NOTE = "Each sum is exact in any order. The tolerance is 4 epsilon of the largest result, for sqrt and divide."
_ROUNDED_NOTE = (
    "In any order, fewer than 32 roundings lead to a result, on terms at most 8 times as large as the largest one. "
    "The tolerance is 128 epsilon of that result."
)
_QUANTIZED_NOTE = "Each tensor has its own scale and zero point. A step of tolerance is given only near a tie."


def values(signature: Signature, formula: Formula) -> Iterator[Row]:
    def row(name: str, note: str, elements: Sequence[str], sample: Sample, axis: int = 1, epsilons: int = 4) -> Row:
        reals = [sample[operand] for operand in signature.operands]
        reals += formula(*reals, epsilon=0.25)
        made = {}
        for key, element, array in zip(signature.names, elements, reals, strict=True):
            laid_out = np.moveaxis(array.reshape(2, 2, 4), 0, axis) if key in signature.whole else array.ravel()
            made[key] = data(element, np.vectorize(stored)(laid_out, element))
        count = len(signature.operands)
        tolerances = tuple(_tolerance(*result, epsilons) for result in [*zip(reals, elements, strict=True)][count:])
        results = [made.pop(output) for output in signature.outputs]
        return value(name, note, results, tolerances, epsilon="0.25 : f32", feature_index=axis, **made)

    def plain(element: str) -> list[str]:
        return [element] * len(signature.names)

    def quantized_to(storage: str, *outputs: str) -> list[str]:
        inputs = [_INPUT_PARAMETERS[operand] for operand in signature.operands]
        return [quantized(storage, parameters) for parameters in [*inputs, *outputs[: len(signature.outputs)]]]

    for element in ("f32", "f64", "f16", "bf16"):
        yield row(element, _EXACT_NOTE, plain(element), _EXACT)
    yield row("features_first", _EXACT_NOTE, plain("f32"), _EXACT, axis=0)
    yield row("features_last", _EXACT_NOTE, plain("f32"), _EXACT, axis=2)
    yield row("large_mean", f"The mean is subtracted first, so it costs no digits. {_EXACT_NOTE}", plain("f32"), _FAR)
    yield row("rounded", _ROUNDED_NOTE, plain("f32"), _ROUNDED, epsilons=128)
    yield row("quantized", _QUANTIZED_NOTE, quantized_to("i8", "0.07:5", "0.11:-9", "0.13:-100"), _EXACT)
    yield row("quantized_i16", _QUANTIZED_NOTE, quantized_to("i16", "0.0007:5", "0.0011:-9", "0.0013:-100"), _EXACT)
    note = f"The results are too large for their types. {_QUANTIZED_NOTE}"
    yield row("quantized_saturates", note, quantized_to("i8", "0.007:5", "0.011:-9", "0.013:-100"), _EXACT)


def _tolerance(result: Array, element: str, epsilons: int) -> float:
    type = element_type(element)
    if isinstance(type, QuantizedType):
        steps = np.clip(result / type.scales[0] + type.zero_points[0], type.min, type.max)
        return float(np.any(abs(steps % 1 - 0.5) < 0.01))
    return epsilons * epsilon(element) * float(abs(result).max())
