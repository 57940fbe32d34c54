"""Turn parsed ops into programs: find modules and functions, and tie each use of a value to its definition."""

from collections.abc import Iterator

from .attributes import Attribute, Symbol
from .errors import TextError
from .op_names import is_known_dialect
from .program import TERMINATORS, Function, Operation, Program, Region, Value
from .source import Source
from .types import UNKNOWN, FunctionType

ISOLATED = ("func.func", "sdy.manual_computation")  # their regions see no value from outside

_HOLDERS = ("builtin.module", "func.func")


def assemble(operations: list[Operation], source: Source, aliases: dict[str, Attribute]) -> list[Program]:
    """Each module is a program. So are the ops outside any module, and the functions inside another dialect's op."""
    programs = []

    def add(operations: list[Operation], attributes: dict[str, Attribute], offset: int) -> None:
        own = [operation for operation in operations if operation.name != "builtin.module"]
        held = [inner for operation in own for inner in _taken_out(operation)]
        if own:
            name = attributes.get("sym_name")
            rest = {key: value for key, value in attributes.items() if key != "sym_name"}
            program = Program(source, name if isinstance(name, str) else None, rest, own, {}, aliases, offset)
            programs.append(_linked(program, is_beside_a_module=len(own) < len(operations)))
        for operation in operations:
            if operation.name == "builtin.module":
                inner = [op for region in operation.regions for op in region.operations]
                add(inner, operation.attributes, operation.offset)
        for inner in held:
            add(inner, {}, inner[0].offset)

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


def _taken_out(operation: Operation) -> Iterator[list[Operation]]:
    """The modules and functions in each region of another dialect's op."""
    for region in [] if is_known_dialect(operation.name) else operation.regions:
        if held := [inner for inner in region.operations if inner.name in _HOLDERS]:
            meshes = [inner for inner in region.operations if inner.name == "sdy.mesh"]
            region.operations = [inner for inner in region.operations if inner.name not in (*_HOLDERS, "sdy.mesh")]
            yield meshes + held
        for inner in region.operations:
            yield from _taken_out(inner)


def _linked(program: Program, *, is_beside_a_module: bool) -> Program:
    operations = program.operations
    functions = [function for function in map(function_of, operations) if function]
    for function in functions:
        _set_branches_apart(function)
    program.is_fragment = not functions and not is_beside_a_module and any(map(_computes, operations))
    _bind(Region([], operations), {}, is_ordered=program.is_fragment)
    if program.is_fragment:
        program.operations = _in_a_function(operations)
        functions = [function for function in map(function_of, program.operations) if function]
    for function in functions:
        program.functions.setdefault(function.name, function)
    return program


def _computes(operation: Operation) -> bool:
    name = operation.name
    return is_known_dialect(name) and not name.startswith("builtin.") and name not in ("sdy.mesh", *TERMINATORS)


def _set_branches_apart(function: Function) -> None:
    """A body that ends a block with another dialect's op becomes the region of one op that is out of scope."""
    body = function.body
    if body is None or not body.operations:
        return
    first_block = [op for op in body.operations if op.offset < body.second_block] if body.second_block else None
    last = (first_block or body.operations)[-1]
    if body.second_block is None and (is_known_dialect(last.name) or last.results or "." not in last.name):
        return
    results = [Value(f"result.{i}", type, last.offset) for i, type in enumerate(function.type.outputs)]
    blocks = Region([], body.operations, body.mentioned, body.second_block)
    name = "cf.br" if is_known_dialect(last.name) else last.name
    whole = Operation(name, last.offset, last.length, results=results, regions=[blocks], is_opaque=True)
    whole.location = last.location
    end = Operation("func.return", last.offset, last.length, results, function.type.outputs)
    body.operations, body.mentioned, body.second_block = [whole, end], [], None


def _in_a_function(operations: list[Operation]) -> list[Operation]:
    """Bare ops become @main, which takes their free values and gives the last op's results."""
    meshes = [operation for operation in operations if operation.name == "sdy.mesh"]
    body = Region([], [operation for operation in operations if operation.name != "sdy.mesh"])
    first, last = body.operations[0], body.operations[-1]
    own = {lookup_name(value.name) for operation in body.operations for value in operation.results}
    free: dict[str, Value] = {}
    _take_free_values(body, set(), own, free)
    body.arguments = list(free.values())
    if body.terminator is None:
        end = Operation("func.return", last.offset, last.length, list(last.results), last.result_types)
        end.operand_offsets = (last.offset,) * len(last.results)
        body.operations.append(end)
    main = Operation("func.func", first.offset, first.length, regions=[body])
    main.attributes = {"sym_name": "main", "function_type": body.type}
    return [*meshes, main, *_declarations(body)]


def _take_free_values(region: Region, defined: set[Value], own: set[str], free: dict[str, Value]) -> None:
    defined.update(region.arguments, region.mentioned)
    for operation in region.operations:
        for i, (use, type) in enumerate(zip(operation.operands, operation.operand_types, strict=True)):
            if use not in defined and lookup_name(use.name) not in own:
                value = operation.operands[i] = free.setdefault(lookup_name(use.name), use)
                value.type = type if value.type is UNKNOWN else value.type
        for inner in [] if operation.name in ISOLATED else operation.regions:
            _take_free_values(inner, defined, own, free)
        defined.update(operation.results)


def _declarations(body: Region) -> Iterator[Operation]:
    """The functions that a fragment calls are taken to be as it calls them."""
    seen = {"main"}
    for op in body.walk():
        callee = op.attributes.get("callee") or op.attributes.get("decomposition")
        if isinstance(callee, Symbol) and callee.name not in seen:
            seen.add(callee.name)
            type = FunctionType(op.operand_types, op.result_types)
            attributes: dict[str, Attribute] = {"sym_name": callee.name, "sym_visibility": "private"}
            yield Operation("func.func", op.offset, op.length, attributes=attributes | {"function_type": type})


def _bind(region: Region, visible: dict[str, Value], *, is_ordered: bool) -> None:
    """`visible` holds the values in scope, and is left as it was found.

    Other dialects' regions are not ordered: a value may be used above its definition.
    """
    hidden: list[tuple[str, Value | None]] = []

    def define(values: list[Value]) -> None:
        for value in values:
            name = lookup_name(value.name)
            hidden.append((name, visible.get(name)))
            visible[name] = value

    if not is_ordered:
        later = [value for operation in region.operations for value in operation.results]
        region.mentioned = [Value(value.name, value.type, value.offset) for value in later] + region.mentioned
    define(region.mentioned + region.arguments)
    for operation in region.operations:
        if operation.is_opaque and operation.regions and UNKNOWN in operation.operand_types:
            operation.operands = [use for use in operation.operands if lookup_name(use.name) in visible]
            operation.operand_types = (UNKNOWN,) * len(operation.operands)
        operation.operand_offsets = tuple([use.offset for use in operation.operands])
        operands = operation.operands
        for i, use in enumerate(operands):
            value = operands[i] = visible.get(lookup_name(use.name), use)
            if value.type is UNKNOWN and value is not use:  # the first use that states its type tells it
                value.type = operation.operand_types[i]
        for inner in operation.regions:
            _bind(inner, {} if operation.name in ISOLATED else visible, is_ordered=is_known_dialect(operation.name))
        for result in operation.results:
            result.producer = operation
        define(operation.results)
    for name, outer in reversed(hidden):
        if outer is None:
            del visible[name]
        else:
            visible[name] = outer
