"""Makes ops, regions and programs without text, and copies those that exist."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeAlias, TypeVar, cast

import numpy as np

from .assembly import function_of
from .attributes import Attribute, Dense, DenseArray, Elided
from .program import Function, Operation, Program, Region, Value
from .source import Source
from .types import I64, TYPE_OF_DTYPE, Array, ElementType, FunctionType, Shape, TensorType, TupleType, Type

T = TypeVar("T")
Change: TypeAlias = Callable[[ElementType], ElementType]

_numbers = itertools.count()


class Builder:
    """Appends ops to one region. Each takes the place and the location of `origin`, the op that it stands for."""

    def __init__(self, origin: Operation | None = None) -> None:
        self.origin = origin
        self.operations: list[Operation] = []

    def value(self, type: Type) -> Value:
        """A value that no op makes yet, such as a region's argument."""
        return Value(f"%built.{next(_numbers)}", type, self.origin.offset if self.origin else 0)

    def emit(
        self,
        name: str,
        operands: Sequence[Value],
        result_types: Sequence[Type],
        attributes: Mapping[str, Attribute] | None = None,
        regions: Sequence[Region] = (),
    ) -> list[Value]:
        """A name without a dialect is StableHLO's."""
        operation = Operation(name if "." in name else f"stablehlo.{name}")
        if self.origin:
            operation.offset, operation.length = self.origin.offset, self.origin.length
            operation.location = self.origin.location
        operation.operands, operation.operand_types = list(operands), tuple(value.type for value in operands)
        operation.operand_offsets = (operation.offset,) * len(operands)
        operation.results = list(map(self.value, result_types))
        operation.attributes, operation.regions = dict(attributes or {}), list(regions)
        for result in operation.results:
            result.producer = operation
        self.operations.append(operation)
        return operation.results

    def op(self, name: str, operands: Sequence[Value], result_type: Type, **attributes: Attribute) -> Value:
        """An op with one result and no region."""
        return self.emit(name, operands, [result_type], attributes)[0]

    def constant(self, data: Array, shape: Shape | None = None) -> Value:
        """`data` has the `shape`, or one element that fills it."""
        data = np.asarray(data)
        type = TensorType(data.shape if shape is None else shape, TYPE_OF_DTYPE[data.dtype])
        return self.op("constant", [], type, value=Dense(type, data))

    def copy(
        self,
        operation: Operation,
        values: dict[Value, Value],
        change: Change | None = None,
        regions: list[Region] | None = None,
    ) -> list[Value]:
        """The op again, with copies of its regions or with these. `values` maps old values to new ones, and grows."""
        copy = replace(
            operation,
            operands=[values.get(operand, operand) for operand in operation.operands],
            operand_types=tuple(with_elements(type, change) for type in operation.operand_types),
            attributes={key: with_elements(value, change) for key, value in operation.attributes.items()},
            regions=[copied(region, values, change) for region in operation.regions] if regions is None else regions,
        )
        copy.results = [replace(old, type=with_elements(old.type, change), producer=copy) for old in operation.results]
        values.update(zip(operation.results, copy.results, strict=True))
        self.operations.append(copy)
        return copy.results

    def region(self, arguments: Sequence[Value], returned: Sequence[Value], end: str = "stablehlo.return") -> Region:
        self.emit(end, returned, [])
        return Region(list(arguments), self.operations)

    def function(self, name: str, arguments: Sequence[Value], returned: Sequence[Value]) -> Operation:
        body = self.region(arguments, returned, "func.return")
        return Operation("func.func", attributes={"sym_name": name, "function_type": body.type}, regions=[body])


def copied(region: Region, values: dict[Value, Value], change: Change | None = None) -> Region:
    builder = Builder()
    values.update({old: replace(old, type=with_elements(old.type, change)) for old in region.arguments})
    for operation in region.operations:
        builder.copy(operation, values, change)
    return replace(region, arguments=[values[argument] for argument in region.arguments], operations=builder.operations)


def retyped(program: Program, change: Change) -> Program:
    """A copy in which each element type is changed."""
    return program_of(copied(Region([], program.operations), {}, change).operations, program)


def with_elements(typed: T, change: Change | None) -> T:
    """A type, or an attribute that has types, with each element type changed."""
    found: Any = typed
    if change and isinstance(typed, TensorType):
        found = replace(typed, element=change(typed.element))
    elif change and isinstance(typed, TupleType):
        found = replace(typed, elements=tuple(with_elements(type, change) for type in typed.elements))
    elif change and isinstance(typed, FunctionType):
        found = FunctionType(*(tuple(with_elements(t, change) for t in own) for own in (typed.inputs, typed.outputs)))
    elif change and isinstance(typed, Dense | Elided):
        found = replace(typed, type=with_elements(typed.type, change))
    elif change and type(typed) is tuple:
        found = tuple(with_elements(each, change) for each in found)
    elif change and isinstance(typed, dict):
        found = {key: with_elements(value, change) for key, value in typed.items()}
    return cast(T, found)


def program_of(operations: Sequence[Operation], like: Program | None = None) -> Program:
    """A module of these top-level ops. It has the text, the name and the attributes of `like`."""
    functions: dict[str, Function] = {found.name: found for found in map(function_of, operations) if found}
    like = like or Program(Source("", "<built>"), None, {}, [], {}, {})
    return replace(like, operations=list(operations), functions=functions)


def integers(values: Sequence[int]) -> DenseArray:
    """`array<i64: ...>`."""
    return DenseArray(I64, tuple(map(int, values)))
