"""Checks each quantized type of a function once, where it first appears."""

from collections.abc import Hashable, Iterator

from ..dialect.diagnostics import Diagnostic, abbreviated
from ..dialect.program import Function, Operation, Program
from ..dialect.types import QuantizedType, Shape, TensorType, TupleType, Type
from ..spec.constraints import Finding
from ..spec.quantized_type import quantized_type_violations


class QuantizedTypes:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._violations: dict[Hashable, list[tuple[str, Finding]]] = {}

    def faults(self, function: Function) -> Iterator[Diagnostic]:
        seen: set[int] = set()
        reported: set[tuple[str, str]] = set()
        for operation, type in _stated_types(function):
            if id(type) in seen:
                continue
            seen.add(id(type))
            for element, shape in _quantized_parts(type):
                for label, finding in self._violations_of(element, shape):
                    message = f"{finding.message}, in {abbreviated(str(element), 100)}"
                    if (label, message) not in reported:
                        reported.add((label, message))
                        yield self.program.diagnose(operation, label, message, help=finding.help)

    def _violations_of(self, element: QuantizedType, shape: Shape) -> list[tuple[str, Finding]]:
        # By identity: equal types can differ in a scale that the expressed type cannot hold.
        key = id(element), None if element.dimension is None else shape
        if key not in self._violations:
            self._violations[key] = quantized_type_violations(element, shape)
        return self._violations[key]


def _stated_types(function: Function) -> Iterator[tuple[Operation, Type]]:
    for type in function.type.inputs:
        yield function.operation, type
    for operation in function.body.walk() if function.body else ():
        for result in operation.results:
            yield operation, result.type
        for region in operation.regions:
            for argument in region.arguments:
                yield operation, argument.type
    for type in function.type.outputs:
        yield function.operation, type


def _quantized_parts(type: Type) -> Iterator[tuple[QuantizedType, Shape]]:
    if isinstance(type, TupleType):
        for element in type.elements:
            yield from _quantized_parts(element)
    elif isinstance(type, TensorType) and isinstance(type.element, QuantizedType):
        yield type.element, type.shape
    elif isinstance(type, QuantizedType):
        yield type, ()
