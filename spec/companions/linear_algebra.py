"""fft, cholesky and triangular_solve. Each is computed in f64 and rounded once."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...dialect.types import F64, SCALAR_TYPES, Array, Shape, TensorType
from ..arithmetic import complex_of
from ..attribute_fields import Choice, Flag, Integers
from ..conversion import convert
from ..execution import Execution
from ..op import Op
from ..predicates import dim, merged, sizes_differ
from ..quantization import dequantize_op_quantize
from ..reduction import index_space
from ..signature import COMPLEX, FLOAT, PER_TENSOR, Tensor
from ..traits import LEFT_OPEN
from .rules import holds, not_negative, require, result_shape, same_baseline_element, same_baseline_type

_INEXACT = FLOAT | COMPLEX | PER_TENSOR


class _InF64(Op):
    traits = LEFT_OPEN
    result = Tensor(None, _INEXACT)

    def compute(self, *operands: Array) -> Array:
        """On f64 or complex<f64>, if the result has elements."""
        raise NotImplementedError

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        elements = [type.element for type in self.operand_types if isinstance(type, TensorType)]
        source, target = elements[0].expressed, self.result.element.expressed
        wide = {"float": F64, "complex": SCALAR_TYPES["complex<f64>"]}
        if 0 in self.static_result_shape:
            return [np.empty(self.static_result_shape, self.result.element.dtype)]

        def on_reals(*reals: Array) -> Array:
            exact = self.compute(*[convert(real, source, wide[source.kind]) for real in reals])
            return convert(exact, wide[target.kind], target)

        return [dequantize_op_quantize(on_reals, operands, elements, self.result.element)]


class Fft(_InF64, name="fft"):
    """The discrete Fourier transform over the last axes. That of real numbers has only the first half of the last."""

    operand = Tensor("i1", FLOAT | COMPLEX)
    fft_type = Choice("i2", "FFT IFFT RFFT IRFFT")
    fft_length = Integers("i3")

    def result_shapes(self) -> list[Shape]:
        *leading, last = self.operand.shape
        length = self.fft_length[-1]
        return [(*leading, {"RFFT": _half(length), "IRFFT": length}.get(self.fft_type, last))]

    def compute(self, *operands: Array) -> Array:
        transforms: dict[str, Any] = {"FFT": np.fft.fftn, "IFFT": np.fft.ifftn, "RFFT": np.fft.rfftn}
        axes = range(-len(self.fft_length), 0)
        if self.fft_type == "IRFFT":
            return np.fft.irfftn(operands[0], self.fft_length, axes)
        return np.asarray(transforms[self.fft_type](operands[0], axes=axes))


def _half(size: int) -> int:
    return size and size // 2 + 1


def _fft_elements_fit(op: Fft) -> bool:
    one, other = op.operand.element.expressed, op.result.element.expressed
    if op.fft_type in ("FFT", "IFFT"):
        return one.kind == "complex" and one is op.result.element
    return op.result.element is complex_of(one) if op.fft_type == "RFFT" else one is complex_of(other)


def _real_side_has_the_length(op: Fft) -> bool:
    reals = [tensor for tensor in (op.operand, op.result) if tensor.element.kind == "float"]
    return all(merged([real.shape[-len(op.fft_length) :], op.fft_length]) is not None for real in reals)


def _complex_side_has_half(op: Fft) -> bool:
    halved = *op.fft_length[:-1], _half(op.fft_length[-1])
    return op.fft_type != "IRFFT" or merged([op.operand.shape[-len(halved) :], halved]) is not None


require(
    Fft,
    c1=holds(
        "size(fft_length) <= rank(operand)", lambda op: len(op.fft_length) <= op.operand.rank, "fft_length", "operand"
    ),
    c2=holds(
        "the elements go from complex<E> to complex<E>, but for E as RFFT's operand and IRFFT's result",
        _fft_elements_fit,
        *("fft_type", "operand", "result"),
    ),
    c3=holds("1 <= size(fft_length) <= 3", lambda op: 1 <= len(op.fft_length) <= 3, "fft_length"),
    c4=not_negative("fft_length").after("c1 c2 c3")
    & holds("a real tensor's shape ends with fft_length", _real_side_has_the_length, "fft_length", "operand", "result"),
    c5=result_shape("shape(operand), but for the last axis of a real transform", "c4")
    & holds(
        "IRFFT's operand ends with fft_length, whose last size n becomes n / 2 + 1",
        _complex_side_has_half,
        *("fft_length", "operand"),
    ),
)


class Cholesky(_InF64, name="cholesky"):
    """The triangular factor of each matrix, with zeros in the other triangle: NaN if it is not positive definite."""

    a = Tensor("i1", _INEXACT)
    lower = Flag("i2")

    def result_shapes(self) -> list[Shape]:
        return [self.a.shape]

    def compute(self, *operands: Array) -> Array:
        (a,) = operands
        factors = np.full(a.shape, np.nan, a.dtype)
        for index in index_space(a.shape[:-2]):
            with suppress(np.linalg.LinAlgError):
                factors[index] = np.linalg.cholesky(a[index], upper=not self.lower)
        return factors


require(
    Cholesky,
    c1=same_baseline_type("a result"),
    c2=holds("2 <= rank(a)", lambda op: op.a.rank >= 2, "a"),
    c3=holds("dim(a, -2) = dim(a, -1)", lambda op: not sizes_differ(*op.a.shape[-2:]), "a").after("c2"),
)


class TriangularSolve(_InF64, name="triangular_solve"):
    """Solves `op(a) x = b`, or `x op(a) = b`, for each matrix. It reads one triangle of `a`."""

    a = Tensor("i1", _INEXACT)
    b = Tensor("i2", _INEXACT)
    left_side = Flag("i3")
    lower = Flag("i4")
    unit_diagonal = Flag("i5")
    transpose_a = Choice("i6", "NO_TRANSPOSE TRANSPOSE ADJOINT")

    def result_shapes(self) -> list[Shape]:
        return [self.b.shape]

    def compute(self, *operands: Array) -> Array:
        a, b = operands
        a = a.conj() if self.transpose_a == "ADJOINT" else a
        is_transposed = (self.transpose_a != "NO_TRANSPOSE") == self.left_side  # x a = b is a^T x^T = b^T
        a, x = a.mT if is_transposed else a, (b if self.left_side else b.mT).copy()
        size, is_lower = a.shape[-1], self.lower != is_transposed
        for row in range(size) if is_lower else reversed(range(size)):
            solved = slice(row) if is_lower else slice(row + 1, size)
            x[..., row, :] -= (a[..., row, None, solved] @ x[..., solved, :])[..., 0, :]
            if not self.unit_diagonal:
                x[..., row, :] /= a[..., row, row, None]
        return x if self.left_side else x.mT


def _systems_fit(op: TriangularSolve) -> bool:
    sizes = *op.a.shape[-2:], dim(op.b, op.b.rank - 1 - op.left_side)
    return merged([op.a.shape[:-2], op.b.shape[:-2]]) is not None and len(set(sizes) - {None}) <= 1


require(
    TriangularSolve,
    c1=same_baseline_element("a b"),
    c2=holds("2 <= rank(a) = rank(b)", lambda op: 2 <= op.a.rank == op.b.rank, "a", "b"),
    c3=holds(
        "shape(a)[:-2] = shape(b)[:-2] and dim(a, -2) = dim(a, -1) = dim(b, left_side ? -2 : -1)",
        _systems_fit,
        *("a", "b", "left_side"),
    ).after("c2"),
    c4=same_baseline_type("b result"),
)
