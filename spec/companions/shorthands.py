"""What the ops outside the standard have in common that stand for a standard op on rearranged operands."""

from collections.abc import Sequence
from dataclasses import replace

from ...dialect.attributes import Attribute
from ...dialect.program import Value
from ...dialect.types import QuantizedType, TensorType
from ..constraints import Findings
from ..op import OPS, Op
from .rules import Rule


class Shorthand(Op):
    @property
    def twin(self) -> Op:
        """The op that does the work."""
        raise NotImplementedError

    def twin_axes(self, position: int) -> Sequence[int] | None:
        """Where each axis of an operand lies in the twin's operand. None if that is no mere broadcast of it."""
        return None

    def as_op(
        self, name: str, operands: Sequence[TensorType], result: TensorType, attributes: dict[str, Attribute]
    ) -> Op:
        values = self.operation.operands[: len(operands)]
        operation = replace(self.operation, name=name, operands=values, operand_types=tuple(map(_standard, operands)))
        operation.results, operation.attributes = [Value("%result", _standard(result))], attributes
        return OPS[name](operation, self.program, self.grid)


def spelt_out(op: Op) -> Op:
    return op.twin if isinstance(op, Shorthand) else op


def _standard(type: TensorType) -> TensorType:
    """A fixed-point arithmetic changes only the standard's own ops."""
    if not isinstance(type.element, QuantizedType):
        return type
    return replace(type, element=replace(type.element, arithmetic="standard"))


def twin_is_valid(name: str, needs: str) -> Rule:
    def check(op: Shorthand) -> Findings:
        yield from (finding for _, finding in op.twin.violations() if finding.severity == "error")

    return Rule(f"the element types and attributes meet the constraints of {name}", check, needs)
