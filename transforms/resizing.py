"""The same few ops on tensors of other sizes."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from ..dialect.attributes import Dense
from ..dialect.builder import Builder, program_of
from ..dialect.program import Operation, Program, Value
from ..dialect.types import Shape, TensorType, Type
from ..spec.registry import op_class
from ..verifier.verify import verify_program
from .cutting import MAIN


def resized(program: Program, shapes: Sequence[Shape], old: int, new: int) -> Program | None:
    """@main takes these shapes, in which axes of size `old` have become `new`. None if its ops allow no such thing."""
    main = program.functions[MAIN]
    assert main.body is not None
    builder = Builder()
    arguments = [builder.value(_shaped(type, shape)) for type, shape in zip(main.type.inputs, shapes, strict=True)]
    values = dict(zip(main.body.arguments, arguments, strict=True))
    for operation in main.body.operations[:-1]:
        builder.copy(operation, values)
        copy = builder.operations[-1]
        copy.operand_types = tuple(operand.type for operand in copy.operands)
        if copy.operand_types != operation.operand_types and not _fit_results(copy, program, old, new):
            return None
        if isinstance(splat := copy.attributes.get("value"), Dense) and splat.data.size == 1 and not copy.operands:
            (result,) = copy.results
            result.type = type = splat.type.with_shape(_replaced(splat.type.shape, old, new))
            copy.attributes["value"] = Dense(type, splat.data.reshape(()))
    function = builder.function(MAIN, arguments, [values[value] for value in main.body.returned])
    smaller = program_of([function if op is main.operation else op for op in program.operations], program)
    return None if any(found.severity == "error" for found in verify_program(smaller)) else smaller


def _fit_results(operation: Operation, program: Program, old: int, new: int) -> bool:
    """Gives the results the first shapes that the op's constraints allow."""
    if (kind := op_class(operation)) is None:
        return False
    for shapes in list(_guesses(operation, program, old, new)):
        for result, shape in zip(operation.results, shapes, strict=False):
            result.type = _shaped(result.type, shape)
        if not any(finding.severity == "error" for _, finding in kind(operation, program).violations()):
            return True
    return False


def _guesses(operation: Operation, program: Program, old: int, new: int) -> Iterator[list[Shape]]:
    stated = list(map(_shape_of, operation.results))
    yield [_replaced(shape, old, new) for shape in stated]
    yield stated
    yield [_shape_of(operation.operands[0])] * len(stated)
    if kind := op_class(operation):
        with suppress(Exception):  # it is written for operands that fit each other, which these may not
            yield kind(operation, program).result_shapes()


def _replaced(shape: Shape, old: int, new: int) -> Shape:
    return tuple(new if size == old else size for size in shape)


def _shape_of(value: Value) -> Shape:
    return value.type.shape if isinstance(value.type, TensorType) else ()


def _shaped(type: Type, shape: Shape) -> Type:
    return type.with_shape(shape) if isinstance(type, TensorType) else type
