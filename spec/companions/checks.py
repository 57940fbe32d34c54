"""The ops with which a program tests itself, and the custom calls that qreduce knows."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.diagnostics import printable
from ...dialect.errors import CheckFailed, InputError
from ...dialect.types import Array, ElementType, TensorType, index_of
from ..attribute_fields import AnyInteger, AnyNumber, TensorConstant, Text
from ..conversion import ulp_distance, widen
from ..execution import Execution
from ..op import Op
from ..quantization import to_expressed
from ..signature import ANY, BOOLEAN, INTEGER, Tensor, Tensors
from ..traits import OPAQUE
from .control_flow import KEEPS_ITS_TYPES, Identity
from .library_calls import CUSTOM_CALL_ATTRIBUTES
from .rules import require, same_type


class Check(Op):
    """Compares `actual` with `expected`, and stops the run where they do not agree."""

    traits = OPAQUE
    actual = Tensor("i1", ANY)
    expected: Any = Tensor("i2", ANY)

    @property
    def demand(self) -> str:
        return "equal"

    def agree(self, actual: Array, expected: Array, element: ElementType) -> Any:
        """For real numbers."""
        return widen(actual, element.storage) == widen(expected, element.storage)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        actual, expected, element = operands[0], operands[1], self.actual.element
        if element.kind == "complex":
            part = element.storage.part
            agrees = self.agree(actual.real, expected.real, part) & self.agree(actual.imag, expected.imag, part)
        else:
            agrees = self.agree(actual, expected, element)
        if not np.all(agrees):
            index = index_of(np.argmin(agrees), actual.shape)
            count = f"{actual.size - np.count_nonzero(agrees)} of {actual.size} elements are not {self.demand}"
            raise CheckFailed(
                f"{count}; the first is at {list(index)}: got {actual[index]!s}, expected {expected[index]!s}"
            )
        return [np.array(True) for _ in self.result_types]


class _AlmostEqual(Check):
    tolerance: Any = AnyNumber("i3", default=1e-4)
    atol = AnyNumber("i4", default=0.0)  # IREE's two
    rtol = AnyNumber("i5", default=0.0)

    @property
    def least_margin(self) -> float:
        return float(self.atol if "atol" in self.operation.attributes else self.tolerance)

    @property
    def demand(self) -> str:
        return f"within {self.least_margin:g}" + (f" + {self.rtol:g} * |expected|" if self.rtol else "")

    def agree(self, actual: Array, expected: Array, element: ElementType) -> Any:
        if element.expressed.kind != "float":
            return super().agree(actual, expected, element)
        one, other = (to_expressed(values, element).astype(np.float64) for values in (actual, expected))
        is_near = np.isfinite(other) & (np.abs(one - other) <= self.least_margin + self.rtol * np.abs(other))
        return (one == other) | (np.isnan(one) & np.isnan(other)) | is_near


class _Close(Check):
    min_ulp_difference: Any = AnyInteger("i3", default=0)
    max_ulp_difference: Any = AnyInteger("i4", default=1)

    @property
    def demand(self) -> str:
        return f"{self.min_ulp_difference} to {self.max_ulp_difference} ULP apart"

    def agree(self, actual: Array, expected: Array, element: ElementType) -> Any:
        if element.expressed.kind != "float":
            return super().agree(actual, expected, element)
        one, other = (to_expressed(values, element) for values in (actual, expected))
        distance = ulp_distance(one, other, element.expressed)
        # An overflow is no rounding error: the greatest finite number is as far from infinity as any other.
        distance = np.where((np.isfinite(one) & np.isfinite(other)) | (one == other), distance, ~np.uint64(0))
        is_close = (distance >= self.min_ulp_difference) & (distance <= self.max_ulp_difference)
        return is_close | (np.isnan(one) & np.isnan(other))


class _AgainstConstant(Check):
    value = TensorConstant("i2")

    @property
    def expected(self) -> TensorType:
        return self.value.type

    def why_unsupported(self) -> str | None:
        return None if isinstance(self.value, Dense) else "its data is not in the text"

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        assert isinstance(self.value, Dense)
        return super().evaluate([operands[0], self.value.array], execution)


_CALLED = {"ignored_attributes": CUSTOM_CALL_ATTRIBUTES}
_CHECKS: dict[str, tuple[tuple[type[Check], ...], dict[str, Any]]] = {
    "check.expect_eq": ((Check,), {}),
    "check.expect_eq_const": ((_AgainstConstant,), {}),
    "check.expect_almost_eq": ((_AlmostEqual,), {}),
    "check.expect_almost_eq_const": ((_AgainstConstant, _AlmostEqual), {}),
    "check.expect_close": ((_Close,), {}),
    "stablehlo.custom_call@check.expect_eq": ((Check,), _CALLED),
    "stablehlo.custom_call@check.expect_almost_eq": ((_AlmostEqual,), {**_CALLED, "tolerance": 1e-3}),
    "stablehlo.custom_call@check.expect_close": (
        (_Close,),
        {**_CALLED, "min_ulp_difference": 0, "max_ulp_difference": 3},
    ),
    "stablehlo.custom_call@check.eq": (
        (_AlmostEqual,),
        {**_CALLED, "tolerance": 1e-4, "result": Tensor(None, BOOLEAN, 0)},
    ),
}
for _name, (_bases, _members) in _CHECKS.items():
    _check = type(_name, _bases, {**_members, "__doc__": Check.__doc__}, name=_name)
    require(_check, check_types=same_type("actual expected"))


class AllTrue(Op, name="check.expect_all_true"):
    """Stops the run if an element is zero."""

    traits = OPAQUE
    operand = Tensor("i1", BOOLEAN | INTEGER)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        if len(zeros := np.argwhere(widen(operands[0], self.operand.element.storage) == 0)):
            count = f"{len(zeros)} of {operands[0].size} elements are not true"
            raise CheckFailed(f"{count}; the first is at {zeros[0].tolist()}")
        return []


class ShapeAssertion(Op, name="stablehlo.custom_call@shape_assertion"):
    """Refuses arguments whose sizes break what an export assumed of its `?` sizes."""

    traits = OPAQUE
    ignored_attributes = CUSTOM_CALL_ATTRIBUTES

    condition = Tensor("i1", BOOLEAN, rank=0)
    sizes = Tensors("i2", INTEGER, rank=0)
    error_message = Text("i3", default="the sizes of the arguments break an assumption of the program")

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        if not operands[0]:
            sizes = {str(i): str(size) for i, size in enumerate(operands[1:])}
            raise InputError(printable(re.sub(r"\{([0-9]+)\}", lambda m: sizes.get(m[1], m[0]), self.error_message)))
        return []


for _hint in ("Sharding", "LayoutConstraint", "annotate_device_placement"):
    _members = {**_CALLED, "__doc__": "Gives its operand back. The hint changes no value."}
    require(type(_hint, (Identity,), _members, name=f"stablehlo.custom_call@{_hint}"), result_type=KEEPS_ITS_TYPES)
