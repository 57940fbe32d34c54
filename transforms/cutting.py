"""Cuts ops out of a model, as a program of their own."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..dialect.attributes import Attribute, Enum, Number, Symbol
from ..dialect.builder import Builder, program_of
from ..dialect.program import Operation, Program, Value, values_used_by
from ..dialect.types import I1, I32, TOKEN, TensorType, TupleType, Type, scalar_tensor

MAIN = "main"


class Cut(NamedTuple):
    """@main takes the tensors of `inputs` and returns those of `outputs`: no tuple or token crosses its boundary."""

    program: Program
    inputs: list[Value]
    outputs: list[Value]


def cut(
    model: Program,
    operations: Sequence[Operation],
    outputs: Sequence[Value],
    aliases: Mapping[Value, Value],
    *,
    apart: bool = False,
) -> Cut:
    """What the ops use and do not make becomes an argument. If they are `apart`, so does all that they use.

    A value that none of them makes stands for the one that `aliases` gives.
    """
    builder = Builder()
    made: dict[Value, Value] = {}
    inputs: dict[Value, Value] = {}
    arguments: list[Value] = []

    def found(value: Value, among: Mapping[Value, Value]) -> Value:
        while value not in among and value in aliases:
            value = aliases[value]
        if value not in among and value not in inputs:
            inputs[value] = _packed(builder, value.type, arguments)
        return among.get(value) or inputs[value]

    for operation in operations:
        used = {value: found(value, {} if apart else made) for value in values_used_by(operation)}
        made.update(zip(operation.results, builder.copy(operation, used), strict=True))
    returned = [tensor for value in outputs for tensor in _unpacked(builder, found(value, made))]
    return Cut(module_around(builder.function(MAIN, arguments, returned), model), list(inputs), list(outputs))


def in_a_loop(program: Program) -> Program | None:
    """The ops of @main as the body of a loop, whose turns a new last argument counts. None if no zeros can start it."""
    main = program.functions[MAIN]
    assert main.body is not None
    types = [type for type in main.type.outputs if isinstance(type, TensorType) and type.is_static]
    if len(types) < len(main.type.outputs) or any(type.element.kind == "quantized" for type in types):
        return None
    outer, cond, body, count = Builder(), Builder(), Builder(), scalar_tensor(I32)
    arguments, state = list(map(outer.value, (*main.type.inputs, count))), [count, *types]
    zeros = [outer.constant(np.zeros((), type.element.dtype), type.shape) for type in state]
    tested, carried = list(map(cond.value, state)), list(map(body.value, state))
    less = Enum("comparison_direction", "LT")
    goes_on = cond.op("compare", [tested[0], arguments[-1]], scalar_tensor(I1), comparison_direction=less)
    values = dict(zip(main.body.arguments, arguments, strict=False))
    for operation in main.body.operations[:-1]:
        body.copy(operation, values)
    turn = body.op("add", [carried[0], body.constant(np.ones((), np.int32))], count)
    regions = cond.region(tested, [goes_on]), body.region(carried, [turn, *map(values.__getitem__, main.body.returned)])
    function = outer.function(MAIN, arguments, outer.emit("while", zeros, state, regions=regions)[1:])
    return program_of([function if op is main.operation else op for op in program.operations], program)


def module_around(main: Operation, model: Program) -> Program:
    """`main`, with the functions of the model that it reaches, and with the model's meshes if it may need them."""
    reached: dict[str, Operation] = {}
    pending, is_sharded = [main], False
    while pending:
        for operation in _inside(pending.pop()):
            is_sharded |= any(word.startswith("sdy.") for word in (operation.name, *operation.attributes))
            for name in _symbols(tuple(operation.attributes.values())):
                if name in model.functions and name not in reached:
                    reached[name] = model.functions[name].operation
                    pending.append(reached[name])
    functions = [main, *reached.values()]
    if MAIN in reached:
        functions = _with_callee_renamed(functions, MAIN + "_" * max(map(len, reached)))
    meshes = [operation for operation in model.operations if is_sharded and operation.name == "sdy.mesh"]
    return program_of(meshes + functions, replace(model, name=None, attributes=model.attributes if meshes else {}))


def _packed(builder: Builder, type: Type, arguments: list[Value]) -> Value:
    if isinstance(type, TupleType):
        return builder.op("tuple", [_packed(builder, element, arguments) for element in type.elements], type)
    if type == TOKEN:
        return builder.op("after_all", [], type)
    arguments.append(builder.value(type))
    return arguments[-1]


def _unpacked(builder: Builder, value: Value) -> Iterator[Value]:
    if isinstance(value.type, TupleType):
        for i, type in enumerate(value.type.elements):
            yield from _unpacked(builder, builder.op("get_tuple_element", [value], type, index=Number(i, I32)))
    elif value.type != TOKEN:
        yield value


def _inside(function: Operation) -> Iterator[Operation]:
    return (operation for region in function.regions for operation in region.walk())


def _symbols(attribute: Attribute) -> Iterator[str]:
    if isinstance(attribute, Symbol):
        yield attribute.name
    elif isinstance(attribute, tuple):
        for element in attribute:
            yield from _symbols(element)


def _with_callee_renamed(functions: Sequence[Operation], name: str) -> list[Operation]:
    """The model's own @main makes way for the first function."""

    def renamed(attribute: Attribute) -> Attribute:
        if isinstance(attribute, tuple):
            return tuple(map(renamed, attribute))
        return Symbol(name) if isinstance(attribute, Symbol) and attribute.name == MAIN else attribute

    builder = Builder()
    for function in functions:
        builder.copy(function, {})
        for operation in _inside(copy := builder.operations[-1]):
            operation.attributes = {key: renamed(attribute) for key, attribute in operation.attributes.items()}
        if function is not functions[0] and copy.attributes["sym_name"] == MAIN:
            copy.attributes["sym_name"] = name
    return builder.operations
