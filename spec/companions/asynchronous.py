"""async_start and async_done. qreduce runs the op at once, and a future holds its result."""

from collections.abc import Sequence

from ...dialect.types import FutureType
from ..collective import Collective
from ..execution import Datum, Execution, Invoke, Steps
from ..op import OPS, Control, Op
from ..signature import ANY, AnyValue, Body, Tensor, Tensors
from ..traits import OPAQUE
from .rules import holds, require, same_types
from .slicing import DynamicSlice, DynamicUpdateSlice, Slice


class AsyncStart(Control, name="async_start"):
    """Starts the one op in `body`, and gives a future of its result."""

    operands = Tensors("i1", ANY)
    body = Body("i2")
    result = AnyValue(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        return [tuple((yield Invoke(self.body, operands)))]


def _holds_one_op(op: AsyncStart) -> bool:
    kind = OPS.get(op.body.operations[0].name, Op)
    is_allowed = issubclass(kind, Collective | Slice | DynamicSlice | DynamicUpdateSlice)
    return is_allowed and len(op.body.operations) == 2 and len(op.body.returned) == 1


require(
    AsyncStart,
    c1=holds("body is one collective or slice op, and a return of one value", _holds_one_op),
    c2=same_types(
        "input_types(body) = type(operands...)",
        ("body takes", lambda op: op.body.type.inputs),
        ("the operands are", lambda op: op.operands),
    )
    & holds("body uses no value from outside", lambda op: not op.body.captured),
    c3=same_types(
        "type(result) = future<output_types(body)>",
        ("the result is", lambda op: op.result_types),
        ("body makes", lambda op: [FutureType(op.body.type.outputs)]),
    ),
)


class AsyncDone(Op, name="async_done"):
    """Waits for a future, and gives what it holds."""

    traits = OPAQUE
    operand = AnyValue("i1")
    result = Tensor(None, ANY)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return list(operands[0])


require(
    AsyncDone,
    c1=same_types(
        "type(operand) = future<type(result)>",
        ("the operand is", lambda op: op.operand_types),
        ("the result comes from", lambda op: [FutureType(op.result_types)]),
    ),
)
