"""MLIR text for a program that applies one op. It writes what it is given, valid or not."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from textwrap import indent
from typing import NamedTuple

import numpy as np

from ...dialect.types import Array, float_text
from .tensors import Tensor, Tensors, element_type, listed, tensors

_QUANTIZED = re.compile(r"!quant\.uniform<(\w+)(?:<[^>]*>)?[^>]*>")
_COMPARISONS = ("GE", "GT", "LE")


class Region(NamedTuple):
    """`types` is a signature such as "f32 f32 -> i1", or just the accumulators of a reducer. "" is an empty region.

    `combiner` is a binary op, a comparison's direction, or lines of text that return what the region returns.
    """

    types: str
    combiner: str = "add"

    @property
    def signature(self) -> tuple[list[Tensor], list[Tensor]]:
        arguments, arrow, results = self.types.partition(" -> ")
        return (tensors(arguments), tensors(results)) if arrow else (tensors(arguments) * 2, tensors(arguments))


@dataclass(frozen=True)
class Call:
    """An attribute is text, an integer, a flag, a list, or a list of rows. None leaves it out."""

    op: str
    operands: Mapping[str, Tensors]
    results: Tensors
    attributes: Mapping[str, object] = field(default_factory=dict)
    regions: Sequence[Region] = ()
    grid: tuple[int, int] | None = None  # replicas and partitions
    is_pretty: bool = False
    returns_parameters: bool = False  # after the results, which shows whether the op wrote to one

    @property
    def named_operands(self) -> dict[str, Tensor]:
        return {name: t for key, given in self.operands.items() for name, t in _named(key, tensors(given)).items()}

    @property
    def parameters(self) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in self.named_operands.items() if not _is_constant(name, tensor)}

    @property
    def returned(self) -> dict[str, Tensor]:
        return _named("result", tensors(self.results)) | (self.parameters if self.returns_parameters else {})

    def with_elements(self, elements: Mapping[str, str]) -> "Call":
        """Fill in the capital letters that stand for element types."""

        def filled(text: str) -> str:
            return re.sub(r"(?<![^x ])[A-Z]\b", lambda letter: filled(elements[letter[0]]), text)

        def all_filled(given: Tensors) -> list[Tensor]:
            return [tensor._replace(element=filled(tensor.element)) for tensor in tensors(given)]

        return replace(
            self,
            operands={name: all_filled(given) for name, given in self.operands.items()},
            results=all_filled(self.results),
            regions=[region._replace(types=filled(region.types)) for region in self.regions],
        )


def _is_constant(name: str, operand: Tensor) -> bool:
    """A known init value is one, as frameworks have it. MLIR and the standard disagree on how to write a u8 one."""
    return name.startswith("%init") and bool(operand.arrays) and not operand.element.startswith("!quant.uniform<u")


def program(call: Call) -> str:
    parameters, results = call.parameters, tensors(call.results)
    lines = [_constant(name, t, t.arrays[0]) for name, t in call.named_operands.items() if name not in parameters]
    lines.append(_assignment(_named("result", results), _pretty(call) if call.is_pretty else _generic(call)))
    if call.grid is None:
        return _with_aliases(_function("main", parameters, lines, call.returned))
    replicas, partitions = call.grid
    if any(result.arrays for result in results):
        return _with_aliases(f"{_function('process', parameters, lines, call.returned)}\n\n{_launch(call, *call.grid)}")
    grid = f"mhlo.num_replicas = {replicas} : i32, mhlo.num_partitions = {partitions} : i32"
    main = _function("main", parameters, lines, call.returned)
    return _with_aliases(f"module attributes {{{grid}}} {_braced([main])}")


def _launch(call: Call, replicas: int, partitions: int) -> str:
    count = replicas * partitions
    parameters = {f"{name}_{process}": t for process in range(count) for name, t in call.parameters.items()}
    results = _named("result", [*call.returned.values()] * count)
    programs = listed([f"[{listed(['@process'] * partitions)}]"] * replicas)
    launch = f'"interpreter.run_parallel"({listed([*parameters])}) {{programs = [{programs}]}}'
    launch += f"\n  : {_function_type([*parameters.values()], [*results.values()])}"
    return _function("main", parameters, [_assignment(results, launch)], results)


def _function(name: str, parameters: Mapping[str, Tensor], lines: list[str], results: Mapping[str, Tensor]) -> str:
    arrow = f" -> {_result_types([*results.values()])}" if results else ""
    body = [*lines, _return("return", results)]
    return f"func.func @{name}({_declared(parameters)}){arrow} {_braced(body)}"


def _generic(call: Call) -> str:
    operands = call.named_operands
    text = f'"stablehlo.{call.op}"({listed([*operands])})'
    if call.regions:
        text += f" ({listed([_region(region) for region in call.regions])})"
    if attributes := [_attribute(name, value) for name, value in call.attributes.items() if value is not None]:
        text += " " + _braced([",\n".join(attributes)])
    return f"{text} : {_function_type([*operands.values()], tensors(call.results))}"


def _pretty(call: Call) -> str:
    """Of the core ops, only reduce and the two conversions have such a form."""
    operands = call.named_operands
    names, type = [*operands], _function_type([*operands.values()], tensors(call.results))
    if call.op != "reduce":
        return f"stablehlo.{call.op} {listed(names)} : {type}"
    (body,), count = call.regions, len(names) // 2
    head = "stablehlo.reduce" + listed([f"({names[i]} init: {names[count + i]})" for i in range(count)])
    tail = f"across dimensions = {call.attributes['dimensions']}\n  : {type}"
    if count == 1 and body.types == operands[names[0]].element and body.combiner.isalpha():
        return f"{head} applies stablehlo.{body.combiner} {tail}"
    arguments = [f"{name}: {tensor}" for name, tensor in _arguments(body).items()]
    pairs = " ".join(f"({listed(arguments[i :: len(arguments) // 2])})" for i in range(len(arguments) // 2))
    return f"{head} {tail}\n" + indent(f"reducer{pairs} {_braced(_statements(body))}", "  ")


def _region(region: Region) -> str:
    if not region.types:
        return "{}"
    return f"{{\n^bb0({_declared(_arguments(region))}):" + _braced(_statements(region)).removeprefix("{")


def _arguments(region: Region) -> dict[str, Tensor]:
    types = region.signature[0]
    half = (len(types) + 1) // 2
    return _named("a", types[:half]) | _named("b", types[half:])


def _statements(region: Region) -> list[str]:
    if "\n" in region.combiner:
        return [region.combiner]
    arguments, results = _arguments(region), _named("c", region.signature[1])
    names, lines = [*arguments], []
    for i, (name, type) in enumerate(results.items()):
        a, b = names[i % len(names)], names[(len(names) + 1) // 2 + i - len(names)]
        if region.combiner in _COMPARISONS and arguments[a] == arguments[b] and str(type) == "tensor<i1>":
            compare = f"stablehlo.compare {region.combiner}, {a}, {b}"
            lines.append(f"{name} = {compare} : {_function_type([arguments[a]] * 2, [type])}")
        elif region.combiner not in _COMPARISONS and arguments[a] == arguments[b] == type:
            lines.append(f"{name} = stablehlo.{region.combiner} {a}, {b} : {type}")
        else:  # the signature is what such a case is about, so any valid op will do
            lines.append(_constant(name, type, np.zeros((), element_type(type.element).dtype)))
    return [*lines, _return("stablehlo.return", results)]


def _attribute(name: str, value: object) -> str:
    if isinstance(value, bool):
        return f"{name} = {str(value).lower()}"
    if isinstance(value, int):
        return f"{name} = {value} : i64"
    if isinstance(value, list) and value and isinstance(value[0], list):
        return f"{name} = dense<{value}> : tensor<{len(value)}x{len(value[0])}xi64>"
    if isinstance(value, list):
        return f"{name} = array<i64: {listed(value)}>" if value else f"{name} = array<i64>"
    return f"{name} = {value}" if value else name


def _constant(name: str, type: Tensor, scalar: Array) -> str:
    element = element_type(type.element)
    if element.kind == "quantized":
        stored = Tensor(type.sizes, element.storage.name)
        return f'{name} = "stablehlo.constant"() {{value = dense<{scalar}> : {stored}}} : () -> {type}'
    literal = str(scalar).lower()
    if element.kind == "complex":
        literal = f"({float_text(float(scalar.real))}, {float_text(float(scalar.imag))})"
    elif element.kind == "float":
        is_finite = np.isfinite(float(scalar))
        literal = float_text(float(scalar)) if is_finite else f"0x{int(scalar.view(f'u{scalar.itemsize}')):X}"
    return f"{name} = stablehlo.constant dense<{literal}> : {type}"


def _with_aliases(text: str) -> str:
    """Quantized types are long, so each is written once, at the top."""
    aliases: dict[str, str] = {}

    def alias(type: re.Match[str]) -> str:
        if type[0] not in aliases:
            twins = sum(name.partition("_")[0] == f"!q{type[1]}" for name in aliases.values())
            aliases[type[0]] = f"!q{type[1]}_{twins + 1}" if twins else f"!q{type[1]}"
        return aliases[type[0]]

    body = _QUANTIZED.sub(alias, text)
    return "".join(f"{name} = {type}\n" for type, name in aliases.items()) + body + "\n"


def _named(stem: str, types: Sequence[Tensor]) -> dict[str, Tensor]:
    return {f"%{stem}{i if len(types) > 1 else ''}": type for i, type in enumerate(types)}


def _declared(values: Mapping[str, Tensor]) -> str:
    return listed([f"{name}: {type}" for name, type in values.items()])


def _assignment(values: Mapping[str, Tensor], op: str) -> str:
    return f"{listed([*values])} = {op}" if values else op


def _return(op: str, values: Mapping[str, Tensor]) -> str:
    return f"{op} {listed([*values])} : {listed([*values.values()])}" if values else op


def _result_types(types: Sequence[Tensor]) -> str:
    return str(types[0]) if len(types) == 1 else f"({listed(types)})"


def _function_type(operands: Sequence[Tensor], results: Sequence[Tensor]) -> str:
    return f"({listed(operands)}) -> {_result_types(results)}"


def _braced(lines: Sequence[str]) -> str:
    return "{\n" + indent("\n".join(lines), "  ") + "\n}"
