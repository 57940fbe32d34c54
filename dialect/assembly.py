"""Turn parsed ops into programs: find modules and functions, and tie each use of a value to its definition."""

from .attributes import Attribute
from .errors import TextError
from .program import Function, Operation, Program, Region, Value
from .source import Source
from .types import FunctionType


def assemble(operations: list[Operation], source: Source, aliases: dict[str, Attribute]) -> list[Program]:
    """Each module is a program, and so are the ops outside any module."""
    programs = []

    def add(operations: list[Operation], attributes: dict[str, Attribute], offset: int) -> None:
        own = [operation for operation in operations if operation.name != "builtin.module"]
        if own:
            name = attributes.get("sym_name")
            rest = {key: value for key, value in attributes.items() if key != "sym_name"}
            _bind(Region([], own), {})
            functions = {function.name: function for function in map(function_of, reversed(own)) if function}
            functions = dict(reversed(functions.items()))
            programs.append(
                Program(source, name if isinstance(name, str) else None, rest, own, functions, aliases, offset)
            )
        for operation in operations:
            if operation.name == "builtin.module":
                add(
                    [op for region in operation.regions for op in region.operations],
                    operation.attributes,
                    operation.offset,
                )

    add(operations, {}, operations[0].offset if operations else 0)
    return programs


def function_of(operation: Operation) -> Function | None:
    if operation.name != "func.func":
        return None
    name, type = operation.attributes.get("sym_name"), operation.attributes.get("function_type")
    if not isinstance(name, str) or not isinstance(type, FunctionType) or len(operation.regions) > 1:
        raise TextError("func.func needs a sym_name, a function_type and one region", operation.offset)
    body = operation.regions[0] if operation.regions else None
    is_declaration = body is None or (not body.operations and not body.arguments)
    return Function(name, type, None if is_declaration else body, operation)


def lookup_name(name: str) -> str:
    """`%r` and `%r#0` name the same value."""
    return name.removesuffix("#0")


def _bind(region: Region, visible: dict[str, Value]) -> None:
    """`visible` holds the values in scope, and is left as it was found."""
    hidden: list[tuple[str, Value | None]] = []

    def define(values: list[Value]) -> None:
        for value in values:
            name = lookup_name(value.name)
            hidden.append((name, visible.get(name)))
            visible[name] = value

    region.mentioned = [value for value in region.mentioned if lookup_name(value.name) not in visible]
    define(region.mentioned + region.arguments)
    for operation in region.operations:
        operation.operand_offsets = tuple([use.offset for use in operation.operands])
        operation.operands = [visible.get(lookup_name(use.name), use) for use in operation.operands]
        for inner in operation.regions:
            _bind(inner, {} if operation.name == "func.func" else visible)
        for result in operation.results:
            result.producer = operation
        define(operation.results)
    for name, outer in reversed(hidden):
        if outer is None:
            del visible[name]
        else:
            visible[name] = outer
