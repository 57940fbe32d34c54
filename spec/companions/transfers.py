"""Tokens, and the ops that they order: transfers between processes, and to and from the host."""

from collections.abc import Hashable, Sequence
from typing import ClassVar

import numpy as np

from ...dialect.errors import Deadlock, Unsupported
from ...dialect.types import TOKEN, TensorType, Type, is_static, types_text
from ..attribute_fields import Flag, Integer, Matrix, Numbers, Text
from ..constraints import Findings
from ..execution import Datum, Execution, Steps, Transfer
from ..op import Control, Op
from ..predicates import all_compatible
from ..quantization import zero_of
from ..signature import ANY, AnyValue, AnyValues, Tensors
from ..traits import OPAQUE
from .collectives import PAIR_RULES
from .rules import holds, require

_DEVICE_TO_DEVICE, _DEVICE_TO_HOST, _HOST_TO_DEVICE = 1, 2, 3
_NO_HOST = "a run has no host to exchange data with; make the data an argument or a result"


class Token(AnyValue):
    description = "a token"

    def faults(self, op: Op) -> Findings:
        yield from (f"{self.name} must be {self.description}, but has {t}" for t in op.types_in(self) if t != TOKEN)


class Tokens(Token):
    is_variadic = True
    description = "any number of tokens"


class CreateToken(Op, name="create_token"):
    """A token that waits for nothing. It is not in the standard."""

    traits = OPAQUE
    result = Token(None)

    def evaluate(self, operands: Sequence[Datum], execution: Execution) -> list[Datum]:
        return [()]


class AfterAll(CreateToken, name="after_all"):
    """A token that waits for those in `inputs`. qreduce runs ops in the order of the text, which respects that."""

    inputs = Tokens("i1")


class _Channelled(Control):
    reads_the_grid = True
    host_channel_type: ClassVar[int]
    channel_id: Integer
    channel_type: Integer
    is_host_transfer: Flag
    source_target_pairs: Matrix

    @property
    def ids(self) -> list[int]:
        return list(map(int, self.source_target_pairs.flat))

    @property
    def id_count(self) -> int | None:
        return self.grid.partitions if self.channel_id > 0 else self.grid.replicas

    def channel(self, execution: Execution, column: int) -> Hashable | None:
        """None if that column of the pairs does not list the process. Without pairs, all share one queue."""
        if self.is_host_transfer or not self.ids:
            if "_xla_send_recv_source_target_pairs" in str(self.operation.attributes.get("mhlo.frontend_attributes")):
                raise Unsupported("its pairs are only in a frontend attribute; write them as source_target_pairs")
            return self.channel_id
        replica, partition = execution.process
        own, other = (partition, replica) if self.channel_id > 0 else (replica, partition)
        pairs = self.source_target_pairs.tolist()
        return next(((self.channel_id, other, *pair) for pair in pairs if pair[column] == own), None)


def _channel_rows(first: int) -> tuple[Numbers, Integer, Integer, Flag, Matrix]:
    id, type, is_host, pairs = (f"i{first + i}" for i in range(4))
    handle = Numbers(id, "stablehlo.channel_handle")
    fields = Integer(id, within=handle, key="handle"), Integer(type, within=handle, key="type")
    return handle, *fields, Flag(is_host), Matrix(pairs, default=np.empty((0, 2), np.int64))


class Send(_Channelled, name="send"):
    """Puts `inputs` on a channel, for the target that the pairs give this process. It does not wait."""

    host_channel_type = _DEVICE_TO_HOST
    inputs = Tensors("i1", ANY)
    token = Token("i2")
    channel_handle, channel_id, channel_type, is_host_transfer, source_target_pairs = _channel_rows(3)
    result = Token(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        if (channel := self.channel(execution, 0)) is not None:
            yield Transfer(channel, [self.inputs, *operands])
        return [()]


class Recv(_Channelled, name="recv"):
    """Waits for the oldest message on a channel, and gives it and a token. A process that is no target gets zeros."""

    host_channel_type = _HOST_TO_DEVICE
    token = Token("i1")
    channel_handle, channel_id, channel_type, is_host_transfer, source_target_pairs = _channel_rows(2)
    results = AnyValues(None)

    def steps(self, operands: Sequence[Datum], execution: Execution) -> Steps:
        wanted = tuple(type for type in self.results if isinstance(type, TensorType))
        if (channel := self.channel(execution, 1)) is None:
            return [*(_zeros(type) for type in wanted), ()]
        sent, *results = yield Transfer(channel)
        if not all_compatible(sent, wanted):
            mismatch = f"it takes {types_text(wanted)}, but {types_text(sent)} was sent"
            raise Deadlock(f"{self.program.place(self.operation)}: the recv cannot complete: {mismatch}")
        return results


def _zeros(type: TensorType) -> Datum:
    if getattr(type.element, "dimension", None) is not None:
        raise Unsupported("a process that is no target cannot take zeros that are quantized per axis")
    return np.broadcast_to(zero_of(type.element), type.static_shape)


def _are_static_tensors(types: Sequence[Type]) -> bool:
    return all(isinstance(type, TensorType) and is_static(type) for type in types)


for _op in (Send, Recv):
    require(
        _op,
        **PAIR_RULES,
        c5=holds(
            f"channel_type = is_host_transfer ? {_op.host_channel_type} : {_DEVICE_TO_DEVICE}",
            lambda op: op.channel_type == (op.host_channel_type if op.is_host_transfer else _DEVICE_TO_DEVICE),
            *("channel_type", "is_host_transfer"),
        ),
    )

_HAS_RESULTS = holds("0 < size(results)", lambda op: op.results)
_STARTS_WITH_TENSORS = holds(
    "results[:-1] are tensors of static shape", lambda op: _are_static_tensors(op.results[:-1]), "results"
)
_ENDS_WITH_A_TOKEN = holds("is_token(results[-1])", lambda op: op.results[-1:] == (TOKEN,), "results")
require(Recv, c6=_STARTS_WITH_TENSORS & _ENDS_WITH_A_TOKEN)


class Infeed(Op, name="infeed"):
    """Reads tensors from the host, and gives them and a token."""

    traits = OPAQUE
    ignored_attributes = ("layout",)
    token = Token("i1")
    infeed_config = Text("i2", default="")
    results = AnyValues(None)

    def why_unsupported(self) -> str | None:
        return _NO_HOST


require(Infeed, c1=_HAS_RESULTS, c2=_STARTS_WITH_TENSORS, c3=_ENDS_WITH_A_TOKEN.after("c1"))


class Outfeed(Op, name="outfeed"):
    """Writes `inputs` to the host."""

    traits = OPAQUE
    inputs = Tensors("i1", ANY)
    token = Token("i2")
    outfeed_config = Text("i3", default="")
    result = Token(None)

    def why_unsupported(self) -> str | None:
        return _NO_HOST
