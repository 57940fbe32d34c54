"""einsum and unary_einsum, which the dialect has though the standard does not."""

import re
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.attributes import Record
from ...dialect.types import Array, Shape, Size, TensorType
from ..attribute_fields import Text
from ..constraints import Findings
from ..conversion import constant
from ..execution import Execution
from ..op import Op
from ..signature import PLAIN, Tensor
from ..traits import LEFT_OPEN
from . import dot  # noqa: F401 (it defines the twin)
from .rules import Rule, require, result_shape
from .shorthands import Shorthand, twin_is_valid

_TERM = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"


def _labels(term: str, rank: int) -> list[str]:
    """A letter for each axis. Those of `...` count from its end, as they broadcast."""
    before, dots, after = term.partition("...")
    hidden = range(rank - len(before + after) if dots else 0, 0, -1)
    return [*before, *(f"...{i}" for i in hidden), *after]


class _Einsum(Shorthand):
    traits = LEFT_OPEN
    einsum_config: Text
    result = Tensor(None)

    @cached_property
    def tensors(self) -> list[TensorType]:
        """The two factors."""
        return [getattr(self, row.name) for row in self.operand_fields]

    @cached_property
    def labels(self) -> tuple[list[str], list[str], list[str]]:
        """Of lhs, rhs and the result. Without `->`, the result has the letters that appear once, in order."""
        inputs, arrow, output = self.einsum_config.replace(" ", "").partition("->")
        lhs, rhs = map(_labels, f"{inputs},".split(","), [tensor.rank for tensor in self.tensors])
        once = sorted(letter for letter in inputs if letter.isalpha() and inputs.count(letter) == 1)
        output = output if arrow else "..." + "".join(once)
        hidden = sum(len(label) > 1 for label in {*lhs, *rhs})
        return lhs, rhs, _labels(output, hidden + len(output.replace(".", "")))

    def sizes_of(self, label: str) -> set[Size]:
        """But for 1, which broadcasts."""
        axes = zip(self.labels[0] + self.labels[1], self.tensors[0].shape + self.tensors[1].shape, strict=True)
        return {size for own, size in axes if own == label} - {1}

    def shape_of(self, labels: Sequence[str]) -> Shape:
        return tuple(next(iter(some - {None}), None) if some else 1 for some in map(self.sizes_of, labels))

    def result_shapes(self) -> list[Shape]:
        return [self.shape_of(self.labels[2])]

    @cached_property
    def roles(self) -> tuple[list[str], list[str], list[str], list[str]]:
        """The labels of a dot's batch, rows, columns and sums."""
        lhs, rhs, output = self.labels
        batch = [label for label in output if label in lhs and label in rhs]
        rows, columns = ([label for label in output if label not in other] for other in (rhs, lhs))
        return batch, rows, columns, [label for label in dict.fromkeys(lhs + rhs) if label not in output]

    @cached_property
    def twin(self) -> Op:
        batch, rows, columns, summed = self.roles
        axes = {"batching": tuple(range(len(batch))), "contracting": tuple(range(len(batch), len(batch + summed)))}
        numbers = Record(
            "stablehlo.dot", {f"{s}_{role}_dimensions": axes[role] for s in ("lhs", "rhs") for role in axes}
        )
        pairs = zip(self.tensors, (rows, columns), strict=True)
        factors = [tensor.with_shape(self.shape_of(batch + summed + free)) for tensor, free in pairs]
        result = self.result.with_shape(self.shape_of(batch + rows + columns))
        return self.as_op("stablehlo.dot_general", factors, result, {"dot_dimension_numbers": numbers})

    def twin_axes(self, position: int) -> Sequence[int] | None:
        (batch, *free, summed), own = self.roles, self.labels[position]
        return [(batch + summed + free[position]).index(label) for label in own] if len({*own}) == len(own) else None

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        batch, rows, columns, summed = self.roles
        factors = list(map(self._laid_out, operands, self.labels, (batch + summed + rows, batch + summed + columns)))
        (product,) = self.twin.evaluate(factors, execution)
        return [np.transpose(product, [(batch + rows + columns).index(label) for label in self.labels[2]])]

    def _laid_out(self, operand: Array, labels: list[str], wanted: list[str]) -> Array:
        """A view that steps along each axis with a label: a diagonal if there are two, and a broadcast if none."""
        axes = list(zip(labels, operand.shape, operand.strides, strict=True))
        strides = [sum(stride for own, size, stride in axes if own == label and size != 1) for label in wanted]
        shape = [size or 0 for size in self.shape_of(wanted)]
        bits = operand.view(f"V{operand.itemsize}")  # as_strided does not know the dtypes of ml_dtypes
        return np.lib.stride_tricks.as_strided(bits, shape, strides, writeable=False).view(operand.dtype)


class Einsum(_Einsum, name="einsum"):
    """The sums of products that `einsum_config` describes, such as "ab,bc->ac"."""

    lhs = Tensor("i1")
    rhs = Tensor("i2")
    einsum_config = Text("i3")


class UnaryEinsum(_Einsum, name="unary_einsum"):
    """`einsum` with one operand, such as "ab->a"."""

    operand = Tensor("i1", PLAIN)
    einsum_config = Text("i2")

    @cached_property
    def tensors(self) -> list[TensorType]:
        return [self.operand, self.operand.with_shape(())]

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return super().evaluate([operands[0], constant(1, self.operand.element.storage)], execution)


def _config_fits(op: _Einsum) -> Findings:
    config, terms = op.einsum_config, ",".join([_TERM] * len(op.operand_fields))
    if not re.fullmatch(f"{terms}(->{_TERM})?", config.replace(" ", "")):
        yield f'"{config}" must have letters for each operand, and then `->` and letters for the result'
        return
    lhs, rhs, output = op.labels
    if (len(lhs), len(rhs)) != (op.tensors[0].rank, op.tensors[1].rank):
        yield f'"{config}" must have a letter for each axis of {" and ".join(map(str, op.operand_types))}'
    elif len(set(output)) != len(output) or not {*output} <= {*lhs, *rhs}:
        yield f'each letter of the result in "{config}" must be of an operand, and stand once'
    elif clash := next((label for label in lhs + rhs if len(op.sizes_of(label) - {None}) > 1), None):
        yield f'the axes that are {clash[:3]} in "{config}" differ in size'


for _op in (Einsum, UnaryEinsum):
    require(
        _op,
        c1=Rule("einsum_config has a letter for each axis, and the axes of a letter have one size", _config_fits),
        c2=result_shape("the sizes of its letters", "c1"),
        c3=twin_is_valid("dot_general", "c2"),
    )
