"""Print programs as MLIR reads them, with ops in generic form. Values are numbered afresh."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from .assembly import function_of
from .attributes import UNIT, Attribute, Dense, DenseArray, Elided, Enum, Field, Number, Opaque, Record, Symbol
from .errors import Unsupported
from .program import Function, Operation, Program, Value
from .spellings import UNIT_FLAGS, mlir_attributes
from .strings import STRING, quoted
from .types import F64, Array, FunctionType, ScalarType, TensorType, float_text

_LONGEST_DECIMAL_CONSTANT = 100
_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*")
_FUNCTION_KEYS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")
_ALIAS_USE = re.compile(rf"{STRING}|([#!][\w$\-]++)(?![.<])")


def print_programs(programs: Sequence[Program]) -> str:
    """No two share the name of an alias, so MLIR reads the text whether or not it splits it."""
    return "// -----\n".join(print_program(program, suffix=f"_{i}" if i else "") for i, program in enumerate(programs))


def print_program(program: Program, *, locations: bool = True, suffix: str = "") -> str:
    name = f" {attribute_text(Symbol(program.name))}" if program.name is not None else ""
    attributes = f" attributes {attribute_text(program.attributes)}" if program.attributes else ""
    outside = _Printer(program, locations)
    printers = [_Printer(program, locations) if op.name == "func.func" else outside for op in program.operations]
    lines = [line for op, own in zip(program.operations, printers, strict=True) for line in own.operation(op, "  ")]
    return "\n".join(_with_aliases([f"module{name}{attributes} {{", *lines, "}\n"], program, suffix))


def _with_aliases(lines: list[str], program: Program, suffix: str) -> list[str]:
    """Locations and other dialects' text still name aliases. Each is defined above all that use it."""

    def used_by(text: str) -> list[str]:
        return [name for name in _ALIAS_USE.findall(text) if name in program.aliases or name.startswith("#loc")]

    definitions: list[str] = []
    seen: set[str] = set()
    pending = [("", iter([name for line in lines for name in used_by(line)]))]
    while pending:  # no recursion, as a call stack is a chain of aliases
        name = next(pending[-1][1], None)
        if name is None:
            definitions.append(pending.pop()[0])
        elif name not in seen:
            seen.add(name)
            meaning = attribute_text(program.aliases.get(name, Opaque("loc(unknown)")))
            pending.append((f"{name} = {meaning}", iter(used_by(meaning))))
    lines = definitions[:-1] + lines
    if not all(name.endswith(suffix) for name in seen):  # as they do if this is printed text
        return [_ALIAS_USE.sub(lambda use: use[0] + suffix * (use[0] in seen), line) for line in lines]
    return lines


class _Printer:
    def __init__(self, program: Program, has_locations: bool) -> None:
        self.program, self.has_locations = program, has_locations
        self.names: dict[Value, str] = {}

    def define(self, value: Value) -> str:
        return self.names.setdefault(value, f"%{len(self.names)}")

    def use(self, value: Value) -> str:
        return self.names.get(value) or "%undefined." + value.name[1:].removeprefix("undefined.")

    def location(self, owner: Operation | Value) -> str:
        return f" {owner.location}" if owner.location and self.has_locations else ""

    def argument(self, value: Value, attributes: dict[str, Attribute] | None = None) -> str:
        return f"{self.define(value)}: {value.type}{_dictionary(attributes)}{self.location(value)}"

    def operation(self, op: Operation, indent: str) -> Iterator[str]:
        if op.is_opaque:
            raise Unsupported(f"{self.program.place(op)}: cannot print {op.name}, whose custom syntax is unknown")
        function = function_of(op)
        if function and (function.body is None or function.body.type.inputs == function.type.inputs):
            yield from self.function(function, indent)
            return
        operands = ", ".join(map(self.use, op.operands))
        results = ", ".join(map(self.define, op.results))
        line = f"{indent}{results}{' = ' if results else ''}{quoted(_mlir_name(op))}({operands})"
        for i, region in enumerate(op.regions):
            yield line + (", {" if i else " ({")
            if region.arguments:
                yield f"{indent}^bb0({', '.join(map(self.argument, region.arguments))}):"
            for inner in region.operations:
                yield from self.operation(inner, indent + "  ")
            line = indent + "}"
        line += (")" if op.regions else "") + _dictionary(mlir_attributes(op))
        yield f"{line} : {FunctionType(op.operand_types, op.result_types)}{self.location(op)}"

    def function(self, function: Function, indent: str) -> Iterator[str]:
        op, type, body = function.operation, function.type, function.body
        visibility = "" if function.is_public else f"{op.attributes['sym_visibility']} "
        if body is None:
            inputs = [f"{t}{_dictionary(a)}" for t, a in zip(type.inputs, function.argument_attributes, strict=True)]
        else:
            inputs = list(map(self.argument, body.arguments, function.argument_attributes))
        outputs = [f"{t}{_dictionary(a)}" for t, a in zip(type.outputs, function.result_attributes, strict=True)]
        rest = {key: value for key, value in op.attributes.items() if key not in _FUNCTION_KEYS}
        line = f"{indent}func.func {visibility}@{_name_text(function.name)}({', '.join(inputs)})"
        line += f" -> ({', '.join(outputs)})" if outputs else ""
        line += f" attributes{_dictionary(rest)}" if rest else ""
        if body is not None:
            yield line + " {"
            for inner in body.operations:
                yield from self.operation(inner, indent + "  ")
            line = indent + "}"
        yield line + self.location(op)


def _mlir_name(op: Operation) -> str:
    """MLIR's StableHLO has no constant of `index` elements."""
    type = op.results[0].type if op.name == "stablehlo.constant" and op.results else None
    return "arith.constant" if isinstance(type, TensorType) and str(type.element) == "index" else op.name


def _dictionary(attributes: dict[str, Attribute] | None) -> str:
    return f" {attribute_text(attributes)}" if attributes else ""


def attribute_text(attribute: Attribute) -> str:
    match attribute:
        case bool():
            return str(attribute).lower()
        case str():
            return quoted(attribute)
        case Symbol(name):
            return "@" + (name if "::@" in name else _name_text(name))
        case Number(value, None):
            return float_text(value) if isinstance(value, float) else str(value)
        case Number(value, ScalarType(is_integer=True) as type):
            return f"{value} : {type}"
        case Number(value, ScalarType() as type):
            return f"{_elements_text(np.array(value).astype(type.dtype), type)} : {type}"
        case DenseArray(element, values):
            listed = (
                str(list(values)) if element.is_integer else _elements_text(np.array(values, element.dtype), element)
            )
            return f"array<{element}: {listed[1:-1]}>" if values else f"array<{element}>"
        case Dense(type, data) if type.element.kind == "quantized":  # MLIR takes no numbers for such elements
            return f'dense<"0x{data.tobytes().hex().upper()}"> : {type}'
        case Dense(type, data):
            return f"dense<{_dense_text(data, type.element.storage) if type.size else ''}> : {type}"
        case Elided(type, text):
            return f"{text} : {type}"
        case Enum(kind, value, dialect):
            return f"#{dialect}<{kind} {value}>"
        case Record(name, fields):
            shown = {key: value for key, value in fields.items() if value != () or name.startswith("chlo.")}
            listed = ", ".join(f"{key} = {_field_text(value)}" for key, value in shown.items())
            return f"#{name}<{'raw ' if name == 'stablehlo.conv' else ''}{listed}>"
        case Opaque(text):
            return text
        case tuple():
            return f"[{', '.join(map(attribute_text, attribute))}]"
        case dict():
            entries = (entry_text(key, attribute[key]) for key in sorted(attribute))
            return f"{{{', '.join(entries)}}}"
    return str(attribute)


def entry_text(key: str, value: Attribute) -> str:
    if value is UNIT or (value is True and key in UNIT_FLAGS):
        return _name_text(key)
    return f"{_name_text(key)} = {attribute_text(value)}"


def _name_text(name: str) -> str:
    return name if _BARE_NAME.fullmatch(name) else attribute_text(name)


def _field_text(value: Field) -> str:
    return str(list(value) if isinstance(value, tuple) else value)


def _dense_text(data: Array, type: ScalarType) -> str:
    raw = data.tobytes()
    if raw == raw[: data.itemsize] * data.size:
        return _elements_text(data.reshape(-1)[0, ...], type)
    if data.size > _LONGEST_DECIMAL_CONSTANT and type.bits >= 8:
        return f'"0x{raw.hex().upper()}"'
    return _elements_text(data, type)


def _elements_text(data: Array, type: ScalarType) -> str:
    if data.ndim:
        return f"[{', '.join(_elements_text(np.asarray(row), type) for row in data)}]"
    if type.kind == "complex":
        return f"({_elements_text(data.real, type.part)}, {_elements_text(data.imag, type.part)})"
    if type.kind != "float":
        return str(bool(data)).lower() if type.kind == "boolean" else str(int(data))
    value = float(data)
    if not np.isfinite(value):
        return f"0x{int(data.view(f'u{data.itemsize}')):0{2 * data.itemsize}X}"
    # f32 holds every narrower float, so its shortest spelling serves them all.
    shortest = float(str(np.float32(value))) if type is not F64 else value
    return float_text(shortest if type is F64 or np.float32(shortest) == value else value)
