"""The official interpreter's ops for looking into a run. What they save, show and compare is up to an observer."""

from collections.abc import Sequence

from ...dialect.types import Array
from ..attribute_fields import AnyInteger, Text
from ..execution import Execution
from ..op import Op
from ..signature import ANY, Tensor
from ..traits import OPAQUE, Traits
from .rules import require, same_type


class Probe(Op, name="interpreter.probe"):
    """Gives its operand back, and saves it under `probe_id`."""

    traits = Traits(moves=slice(1))
    operand = Tensor("i1", ANY)
    probe_id = Text("i2")
    result = Tensor(None, ANY)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return list(operands)


require(Probe, result_type=same_type("operand result"))


class Print(Op, name="interpreter.print"):
    """Shows its operand."""

    traits = OPAQUE
    operand = Tensor("i1", ANY)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return []


class ExpectSerializedEq(Op, name="check.expect_serialized_eq"):
    """Stops the run unless `expected` is what the probe saved in its turn number `iteration`, counted from 0."""

    traits = OPAQUE
    expected = Tensor("i1", ANY)
    probe_id = Text("i2")
    iteration = AnyInteger("i3", default=0)

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return []
