"""Removes the ops of a region that repeat an earlier one, and those whose results nothing reads."""

from collections.abc import Hashable

from ..dialect.attributes import Attribute, Dense
from ..dialect.printer import attribute_text
from ..dialect.program import TERMINATORS, Operation, Region, Value, values_used_by
from ..dialect.types import TensorType
from ..spec.collective import Collective
from ..spec.companions.control_flow import Identity
from ..spec.companions.probes import Probe
from ..spec.companions.sources import GetDimensionSize
from ..spec.op import Control
from ..spec.pointwise import Pointwise
from ..spec.registry import op_class


def clean(region: Region) -> None:
    """In place, so the region must be a new one. No op moves between regions: a backend's reducer can capture none."""
    _share(region, {})
    _prune(region)


def _share(region: Region, replaced: dict[Value, Value]) -> None:
    seen: dict[Hashable, Operation] = {}
    for operation in region.operations:
        operation.operands = [replaced.get(operand, operand) for operand in operation.operands]
        for inner in operation.regions:
            _share(inner, replaced)
        if not operation.regions and _is_pure(operation):
            attributes = tuple((name, _key(value)) for name, value in operation.attributes.items())
            types = tuple((type, getattr(type, "encoding", "")) for type in operation.result_types)
            first = seen.setdefault((operation.name, *operation.operands, types, attributes), operation)
            replaced.update(zip(operation.results, first.results, strict=True))


def _key(attribute: Attribute) -> Hashable:
    if isinstance(attribute, Dense):
        return attribute.type, attribute.data.tobytes()
    return attribute_text(attribute)


def _prune(region: Region) -> None:
    needed: set[Value] = set()
    kept = []
    for operation in reversed(region.operations):
        if needed.intersection(operation.results) or not _is_pure(operation):
            for inner in operation.regions:
                _prune(inner)
            needed.update(values_used_by(operation))
            kept.append(operation)
    region.operations = kept[::-1]


def _is_pure(operation: Operation) -> bool:
    """Whether it gives tensors, the same each time, and does nothing else. In doubt it does more."""
    kind = op_class(operation)
    if kind is None or issubclass(kind, Control | Collective | Identity) or not operation.results:
        return False
    traits, types = kind.traits, operation.operand_types + operation.result_types
    is_known = traits.is_foldable or traits.moves or traits.accuracy == "rounded"
    if not (is_known or issubclass(kind, Pointwise | GetDimensionSize)) or issubclass(kind, Probe):
        return False
    inner = [each for region in operation.regions for each in region.operations if each.name not in TERMINATORS]
    return all(isinstance(type, TensorType) for type in types) and all(map(_is_pure, inner))
