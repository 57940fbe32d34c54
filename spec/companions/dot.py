"""dot_general, and the legacy dot."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from ...dialect.attributes import Attribute, Opaque
from ...dialect.types import F32, SCALAR_TYPES, Array, ScalarType, Shape, TensorType
from .. import indexing
from ..arithmetic import reduce_precision
from ..attribute_fields import AttributeField, Integer, Integers, Numbers, Precisions
from ..constraints import Finding, Findings
from ..conversion import convert
from ..execution import Execution
from ..predicates import merged
from ..quantization import quantized_dimension
from . import contraction
from .contraction import Contraction, on_elements
from .rules import Rule, axes, holds, positive, require, result_shape, unique


class DotProduct(Contraction):
    lhs_batching_dimensions: Any
    rhs_batching_dimensions: Any
    lhs_contracting_dimensions: Any
    rhs_contracting_dimensions: Any

    def roles(self, side: str) -> tuple[list[int], list[int], list[int]]:
        """The batching, free and contracting axes of `lhs` or `rhs`."""
        batching, contracting = (
            list(getattr(self, f"{side}_{role}_dimensions")) for role in ("batching", "contracting")
        )
        return batching, [d for d in range(getattr(self, side).rank) if d not in batching + contracting], contracting

    def result_shapes(self) -> list[Shape]:
        (lhs_batch, lhs_free, _), (rhs_batch, rhs_free, _) = self.roles("lhs"), self.roles("rhs")
        batch = merged([_sizes(self.lhs, lhs_batch), _sizes(self.rhs, rhs_batch)]) or ()
        return [batch + _sizes(self.lhs, lhs_free) + _sizes(self.rhs, rhs_free)]

    @property
    def summed_axes(self) -> tuple[int, ...]:
        return tuple(self.rhs_contracting_dimensions)

    def result_axis(self, rhs_axis: int) -> int:
        batching, free, _ = self.roles("rhs")
        return batching.index(rhs_axis) if rhs_axis in batching else self.result.rank - len(free) + free.index(rhs_axis)

    def factors(self, lhs: Array, rhs: Array) -> Iterator[tuple[Array, Array]]:
        yield _as_matrices(lhs, self.roles("lhs")), _as_matrices(rhs, self.roles("rhs")).swapaxes(1, 2)

    @cached_property
    def sums_shape(self) -> tuple[int, int, int]:
        batch, rows, _ = (math.prod(self.lhs.static_shape[d] for d in role) for role in self.roles("lhs"))
        return batch, rows, math.prod(self.rhs.static_shape[d] for d in self.roles("rhs")[1])


def _sizes(tensor: TensorType, axes: list[int]) -> Shape:
    return tuple(tensor.shape[d] for d in axes)


def _as_matrices(operand: Array, roles: tuple[list[int], list[int], list[int]]) -> Array:
    sizes = [math.prod(operand.shape[d] for d in role) for role in roles]
    return operand.transpose([d for role in roles for d in role]).reshape(sizes)


_FLOAT_NAMES = ("tf32", *(name for name, type in SCALAR_TYPES.items() if type.kind == "float"))


class _Word(AttributeField[str]):
    """A field of an algorithm. It is empty if there is no algorithm."""

    def __init__(self, label: str, within: Numbers, words: tuple[str, ...], description: str, key: str = "") -> None:
        super().__init__(label, default="", within=within, key=key)
        self.words, self.description = words, description

    def decode(self, attribute: Attribute) -> str | None:
        return attribute.text if isinstance(attribute, Opaque) and attribute.text in self.words else None


_A_FLOAT = _FLOAT_NAMES, "a float type or tf32"


class DotGeneral(DotProduct, name="dot_general"):
    """Sums the products of `lhs` and `rhs` along the contracting axes, for each position of the batching axes."""

    dot_dimension_numbers = Numbers("i3", "stablehlo.dot")
    lhs_batching_dimensions = Integers("i3", default=(), within=dot_dimension_numbers)
    rhs_batching_dimensions = Integers("i4", default=(), within=dot_dimension_numbers)
    lhs_contracting_dimensions = Integers("i5", default=(), within=dot_dimension_numbers)
    rhs_contracting_dimensions = Integers("i6", default=(), within=dot_dimension_numbers)
    precision_config = Precisions("i7", default=("DEFAULT", "DEFAULT"))
    algorithm = Numbers("i8", "stablehlo.dot_algorithm", optional=True)
    lhs_precision_type = _Word("i8", algorithm, *_A_FLOAT)
    rhs_precision_type = _Word("i9", algorithm, *_A_FLOAT)
    accumulation = _Word("i10", algorithm, *_A_FLOAT, key="accumulation_type")
    lhs_component_count = Integer("i11", default=1, within=algorithm)
    rhs_component_count = Integer("i12", default=1, within=algorithm)
    num_primitive_operations = Integer("i13", default=1, within=algorithm)
    allow_imprecise_accumulation = _Word("i14", algorithm, ("true", "false"), "true or false")

    @property
    def accumulation_type(self) -> ScalarType | None:
        return SCALAR_TYPES.get(self.accumulation)

    @property
    def rounds_operands(self) -> bool:
        """An algorithm of one product rounds the operands first. One of several products is there to undo that."""
        return bool(self.algorithm.fields) and self.num_primitive_operations == 1

    @property
    def factor_type(self) -> ScalarType:
        """A rounded operand may leave the range of its own type."""
        type = super().factor_type
        return F32 if self.rounds_operands and type.kind == "float" and type.bits < 32 else type

    def contract(self, execution: Execution, lhs: Array, rhs: Array) -> Array:
        return execution.sum_of_products(self, self._factor(lhs, "lhs"), self._factor(rhs, "rhs"))

    def _factor(self, operand: Array, side: str) -> Array:
        name, type = getattr(self, f"{side}_precision_type"), getattr(self, side).element.expressed
        if not self.rounds_operands or self.factor_type.kind != "float":
            return convert(operand, type, self.factor_type)
        if name == "tf32":
            return convert(reduce_precision(convert(operand, type, F32), F32, 8, 10), F32, self.factor_type)
        precision: ScalarType = SCALAR_TYPES.get(name, type)
        return convert(convert(operand, type, precision), precision, self.factor_type)


class Dot(DotProduct, name="dot"):
    """The product of vectors or matrices. It is not in the standard, and takes the numbers of dot_general's rules."""

    precision_config = Precisions("i7", default=("DEFAULT", "DEFAULT"))

    lhs_batching_dimensions = rhs_batching_dimensions = ()
    rhs_contracting_dimensions = (0,)

    @property
    def lhs_contracting_dimensions(self) -> tuple[int, ...]:
        return (self.lhs.rank - 1,)


def _paired(role: str) -> tuple[Rule, Rule]:
    left, right = f"lhs_{role}_dimensions", f"rhs_{role}_dimensions"

    def sizes_agree(op: DotProduct) -> Findings:
        yield from indexing.paired_sizes_agree("lhs", op.lhs, getattr(op, left), "rhs", op.rhs, getattr(op, right))

    return (
        Rule(
            f"size({left}) = size({right})",
            lambda op: indexing.have_same_length(**{name: getattr(op, name) for name in (left, right)}),
        ),
        Rule(f"dim(lhs, {left}...) = dim(rhs, {right}...)", sizes_agree),
    )


def _plain_operands_are_alike(op: DotProduct) -> Findings:
    """JAX mixes integers and floats of any width, and the official verifier takes any two types."""
    kinds = {op.lhs.element.kind, op.rhs.element.kind}
    if op.lhs.element != op.rhs.element and "quantized" not in kinds and kinds & {"boolean", "complex"}:
        message = f"lhs has elements of {op.lhs.element}, but rhs has {op.rhs.element}; each keeps its value"
        yield Finding(message, "convert them to one type, as a backend may refuse these", "warning")


_SHAPE = "dim(lhs, lhs_batching_dimensions) + dim(lhs, lhs_result_dimensions) + dim(rhs, rhs_result_dimensions)"
_SHARED_RULES = {
    "c10": _paired("contracting")[1],
    "c11": contraction.TWO_PRECISIONS,
    "c13": Rule("element_type(lhs) = element_type(rhs), if nothing is quantized", _plain_operands_are_alike),
    "c14": contraction.QUANTIZED_TOGETHER,
    "c16": holds(
        "quantization_dimension(rhs) not in rhs_contracting_dimensions",
        lambda op: quantized_dimension(op.rhs.element) not in op.rhs_contracting_dimensions,
        *("rhs", "rhs_contracting_dimensions"),
    ),
    "c17": contraction.SAME_STORAGE.after("c14"),
    "c18": contraction.SAME_EXPRESSED.after("c14"),
    "c19": contraction.PER_TENSOR_STAYS.after("c14"),
    "c20": contraction.WEIGHT_ONLY.after("c14"),
}
require(
    DotGeneral,
    c1=_paired("batching")[0],
    c2=_paired("contracting")[0],
    c3=unique("lhs_batching_dimensions lhs_contracting_dimensions"),
    c4=unique("rhs_batching_dimensions rhs_contracting_dimensions"),
    c5=axes("lhs_batching_dimensions", of="lhs"),
    c6=axes("lhs_contracting_dimensions", of="lhs"),
    c7=axes("rhs_batching_dimensions", of="rhs"),
    c8=axes("rhs_contracting_dimensions", of="rhs"),
    c9=_paired("batching")[1],
    c12=result_shape(_SHAPE, "c3 c4 c9 c10"),
    **_SHARED_RULES,
    c15=on_elements(
        "zero_points(rhs) = 0", lambda lhs, rhs, result: rhs.kind != "quantized" or not any(rhs.zero_points)
    ),
    c21=holds(
        "precision_config... = DEFAULT, if there is an algorithm",
        lambda op: not op.algorithm.fields or set(op.precision_config) <= {"DEFAULT"},
        "precision_config",
    ),
    c22=positive("lhs_component_count"),
    c23=positive("rhs_component_count"),
    c24=positive("num_primitive_operations"),
)
require(
    Dot,
    c6=holds("rank(lhs) in [1, 2]", lambda op: op.lhs.rank in (1, 2), "lhs"),
    c8=holds("rank(rhs) in [1, 2]", lambda op: op.rhs.rank in (1, 2), "rhs"),
    c12=result_shape(_SHAPE, "c6 c8 c10"),
    **_SHARED_RULES,
)
