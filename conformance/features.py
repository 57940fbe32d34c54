"""What a program needs of a backend, so that a run can leave out what a backend does not claim to have."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

from ..dialect.diagnostics import abbreviated, nearest
from ..dialect.errors import InputError
from ..dialect.limits import DEFAULT_LIMITS
from ..dialect.parser import parse_source
from ..dialect.program import Operation
from ..dialect.source import Source
from ..dialect.types import SCALAR_TYPES, ElementType, TensorType, Type
from ..spec.collective import Collective
from ..spec.op import Op
from ..spec.reduction import Reduction
from ..spec.registry import op_class

FEATURES = ("quantized", "promoted", "collective", "dynamic", "complex")


def checked_features(names: str | Sequence[str]) -> frozenset[str]:
    known = frozenset([*FEATURES, *SCALAR_TYPES])
    listed = [names] if isinstance(names, str) or not isinstance(names, Sequence) else names
    for name in listed:
        if not isinstance(name, str) or name not in known:
            meant = nearest(str(name), known)
            hint = f"did you mean {meant}?" if meant else f"use {', '.join(FEATURES)}, or an element type such as bf16"
            raise InputError(f"{abbreviated(str(name))!r} is not a feature; {hint}")
    return frozenset(listed)


@lru_cache(maxsize=4096)
def features_of(text: str) -> frozenset[str]:
    """The program need not be valid. A quantized or complex type has the types that it is made of as well."""
    programs, _ = parse_source(Source(text, "<case>"), DEFAULT_LIMITS)
    operations = (op for program in programs for op in program.walk())
    return frozenset(name for op in operations for name in _features(op))


def _features(operation: Operation) -> Iterator[str]:
    kind = op_class(operation) or Op
    arguments = [[argument.type for argument in region.arguments] for region in operation.regions]
    if issubclass(kind, Collective):
        yield "collective"
    if issubclass(kind, Reduction) and arguments and _elements(arguments[-1]) - _inputs(operation):
        yield "promoted"
    types = [*operation.operand_types, *operation.result_types, *(type for own in arguments for type in own)]
    if any(isinstance(type, TensorType) and not type.is_static for type in types):
        yield "dynamic"
    for element in _elements(types):
        yield from (element.storage.name, element.expressed.name, element.expressed.part.name)
        if element.kind in FEATURES:
            yield element.kind


def _inputs(operation: Operation) -> set[ElementType]:
    """A reduction's first operands have the types of what it combines, where later ones may be indices."""
    return _elements(operation.operand_types[: len(operation.results)])


def _elements(types: Sequence[Type]) -> set[ElementType]:
    return {type.element for type in types if isinstance(type, TensorType)}
