"""Print programs with ops in generic form. Values are numbered afresh, so equal programs print alike."""

import re
from collections.abc import Iterator

import numpy as np

from .attributes import Attribute, Dense, DenseArray, Elided, Enum, Field, Number, Opaque, Record, Symbol
from .errors import Unsupported
from .program import Operation, Program, Region, Value
from .types import F64, Array, FunctionType, ScalarType, float_text

_LONGEST_DECIMAL_CONSTANT = 100
_BARE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]*(\.[A-Za-z0-9_]+)*")
_FUNCTION_KEYS = ("sym_name", "sym_visibility", "function_type", "arg_attrs", "res_attrs")


def print_program(program: Program) -> str:
    name = f" {attribute_text(Symbol(program.name))}" if program.name is not None else ""
    attributes = f" attributes {attribute_text(program.attributes)}" if program.attributes else ""
    outside = _Printer(program)
    printers = [_Printer(program) if op.name == "func.func" else outside for op in program.operations]
    lines = [line for op, own in zip(program.operations, printers, strict=True) for line in own.operation(op, "  ")]
    return "\n".join([f"module{name}{attributes} {{", *lines, "}\n"])


class _Printer:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.names: dict[Value, str] = {}

    def define(self, value: Value) -> str:
        return self.names.setdefault(value, f"%{len(self.names)}")

    def use(self, value: Value) -> str:
        return self.names.get(value) or "%undefined." + value.name[1:].removeprefix("undefined.")

    def arguments(self, region: Region) -> str:
        return ", ".join(f"{self.define(argument)}: {argument.type}" for argument in region.arguments)

    def operation(self, op: Operation, indent: str) -> Iterator[str]:
        if op.is_opaque:
            raise Unsupported(f"{self.program.place(op)}: cannot print {op.name}, whose custom syntax is unknown")
        function = self.program.functions.get(str(op.attributes.get("sym_name"))) if op.name == "func.func" else None
        if (
            function
            and function.operation is op
            and function.body
            and function.body.type.inputs == function.type.inputs
        ):
            yield from self.function(op, function.type, indent)
            return
        operands = ", ".join(map(self.use, op.operands))
        results = ", ".join(map(self.define, op.results))
        line = f"{indent}{results}{' = ' if results else ''}{attribute_text(op.name)}({operands})"
        for i, region in enumerate(op.regions):
            yield line + (", {" if i else " ({")
            if region.arguments:
                yield f"{indent}^bb0({self.arguments(region)}):"
            for inner in region.operations:
                yield from self.operation(inner, indent + "  ")
            line = indent + "}"
        line += ")" if op.regions else ""
        line += f" {attribute_text(op.attributes)}" if op.attributes else ""
        yield f"{line} : {FunctionType(op.operand_types, op.result_types)}"

    def function(self, op: Operation, type: FunctionType, indent: str) -> Iterator[str]:
        (body,) = op.regions
        private = "private " if op.attributes.get("sym_visibility") == "private" else ""
        name = attribute_text(Symbol(str(op.attributes["sym_name"])))
        outputs = f" -> ({', '.join(map(str, type.outputs))})" if type.outputs else ""
        rest = {key: value for key, value in op.attributes.items() if key not in _FUNCTION_KEYS}
        attributes = f" attributes {attribute_text(rest)}" if rest else ""
        yield f"{indent}func.func {private}{name}({self.arguments(body)}){outputs}{attributes} {{"
        for inner in body.operations:
            yield from self.operation(inner, indent + "  ")
        yield indent + "}"


def attribute_text(attribute: Attribute) -> str:
    match attribute:
        case bool():
            return str(attribute).lower()
        case str():
            raw = attribute.encode(errors="replace")
            return '"' + "".join(chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in raw) + '"'
        case Symbol(name):
            return "@" + _name_text(name)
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
        case Dense(type, data):
            return f"dense<{_dense_text(data, type.element.storage) if type.size else ''}> : {type}"
        case Elided(type, text):
            return f"{text} : {type}"
        case Enum(kind, value):
            return f"#stablehlo<{kind} {value}>"
        case Record(name, fields):
            listed = ", ".join(f"{key} = {_field_text(value)}" for key, value in fields.items() if value != ())
            return f"#{name}<{'raw ' if name == 'stablehlo.conv' else ''}{listed}>"
        case Opaque(text):
            return text
        case tuple():
            return f"[{', '.join(map(attribute_text, attribute))}]"
        case dict():
            entries = (_entry_text(key, attribute[key]) for key in sorted(attribute))
            return f"{{{', '.join(entries)}}}"
    return str(attribute)


def _entry_text(key: str, value: Attribute) -> str:
    if value is True and key == "use_global_device_ids":  # MLIR has it as a unit attribute
        return key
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
