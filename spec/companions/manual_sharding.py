"""The two custom calls between which, without Shardy, a program speaks of one device's part of its tensors.

Every partition runs the whole function, and holds all of each tensor outside these calls.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ...dialect.errors import TextError, Unsupported
from ...dialect.program import Operation
from ...dialect.shardings import Tiling, parse_sharding
from ...dialect.types import Array, TensorType, shape_text
from ..constraints import Findings
from ..execution import Execution, Share, Steps
from ..op import Control, Op
from ..signature import ANY, Tensor
from ..traits import OPAQUE
from ..windows import sliced
from .library_calls import CUSTOM_CALL_ATTRIBUTES
from .rules import Rule, require


class ManualBorder(Op):
    """A whole tensor is on one side of it, and a device's part on the other."""

    traits = OPAQUE
    ignored_attributes = CUSTOM_CALL_ATTRIBUTES

    operand = Tensor("i1", ANY)
    result = Tensor(None, ANY)

    @property
    def sides(self) -> tuple[Operation | None, TensorType, TensorType]:
        """The op that says how the whole is split, the whole and the part."""
        raise NotImplementedError

    @cached_property
    def tiling(self) -> Tiling | TextError:
        sharded = self.sides[0]
        found: Tiling | TextError = parse_sharding("tiling", sharded and sharded.attributes.get("mhlo.sharding"))
        return found

    def why_unsupported(self) -> str | None:
        _, whole, part = self.sides
        if isinstance(self.tiling, TextError):
            return f"its whole tensor has no mhlo.sharding that says how it is split: {self.tiling.message}"
        if not (whole.is_static and part.is_static):
            return "a size is ?"
        is_even = whole.shape == tuple(np.multiply(part.static_shape, self.counts))
        return None if is_even else f"{whole} does not split evenly into {self.counts} parts"

    @property
    def counts(self) -> list[int]:
        """Into how many parts each axis is split."""
        assert isinstance(self.tiling, Tiling)
        devices, last_axes = self.tiling
        return [1] * self.operand.rank if devices is None else list(devices.shape[: devices.ndim - len(last_axes)])

    def places(self, execution: Execution) -> dict[int, tuple[slice, ...]]:
        """Where the part of each partition lies, for those that share one whole tensor with this one."""
        assert isinstance(self.tiling, Tiling)
        (devices, last_axes), sizes, own = self.tiling, self.sides[2].static_shape, execution.process[1]
        if devices is None:
            return {own: (slice(None),) * len(sizes)}
        if devices.size != execution.grid.partitions:
            raise Unsupported(
                f"the sharding is over {devices.size} devices, but the grid has {execution.grid.partitions} "
                "partitions; set mhlo.num_partitions, or pass --partitions"
            )
        tiles = {int(device): tile for tile, device in np.ndenumerate(devices)}
        manual = [len(sizes) + i for i, kind in enumerate(last_axes) if kind == "manual"]
        return {
            device: tuple(slice(i * size, (i + 1) * size) for i, size in zip(tile, sizes, strict=False))
            for device, tile in tiles.items()
            if all(tile[axis] == tiles[own][axis] for axis in manual)
        }


class FullToShard(ManualBorder, name="stablehlo.custom_call@SPMDFullToShardShape"):
    """This partition's part of `operand`, by the sharding of the op that made it."""

    @property
    def sides(self) -> tuple[Operation | None, TensorType, TensorType]:
        return self.operation.operands[0].producer, self.operand, self.result

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        return [sliced(operands[0], self.places(execution)[execution.process[1]])]


class ShardToFull(ManualBorder, Control, name="stablehlo.custom_call@SPMDShardToFullShape"):
    """Joins the partitions' parts. Of those that hold the same part, the first counts."""

    @property
    def sides(self) -> tuple[Operation | None, TensorType, TensorType]:
        return self.operation, self.result, self.operand

    def steps(self, operands: Sequence[Array], execution: Execution) -> Steps:
        places = self.places(execution)
        offers = yield Share(tuple((execution.process[0], device) for device in places), operands)
        whole = np.empty(self.result.static_shape, operands[0].dtype)
        for place, (part,) in reversed(list(zip(places.values(), offers, strict=True))):
            whole[place] = part
        return [whole]


def _part_fits(op: ManualBorder) -> Findings:
    _, whole, part = op.sides
    if whole.element != part.element or whole.rank != part.rank:
        yield f"{part} cannot be a part of {whole}"
    elif isinstance(op.tiling, Tiling):
        if len(op.counts) != whole.rank:
            yield f"the sharding splits {len(op.counts)} axes, but {whole} has {whole.rank}"
            return
        wanted = tuple(size and -(-size // count) for size, count in zip(whole.shape, op.counts, strict=True))
        if whole.is_static and part.is_static and wanted != part.shape:
            yield f"a device's part of {whole} has shape {shape_text(wanted)}, but the op has {part}"


for _border in (FullToShard, ShardToFull):
    require(_border, invalid_sharding=Rule("the part is the whole, split as mhlo.sharding says", _part_fits))
