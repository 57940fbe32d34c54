"""The `reference` backend: the official verifier and interpreter in jaxlib."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ...dialect.type_parser import parse_type
from ...dialect.types import SCALAR_TYPES, Array, ElementType, QuantizedType, ScalarType, TensorType
from ...spec.arithmetic import make_complex
from ..literals import literal, read_literal
from .official import context, functions, launches, rejection
from .protocol import Answer, Request, cores


def answer(request: Request, folder: Path) -> Answer:
    with context(), ir.Location.unknown():
        try:
            module = ir.Module.parse(request.text)
        except ir.MLIRError as error:
            return rejection(error)
        if request.arguments is None:
            return Answer("done")
        processes = max((sum(map(len, op.attributes["programs"])) for op in launches(module)), default=1)
        if processes > cores():  # those that run would wait for the rest until the interpreter aborts
            return Answer("unsupported", f"it needs a core for each of {processes} processes, but has {cores()}")
        main = functions(module)["main"]
        inputs, outputs = ([_element(type) for type in types] for types in (main.type.inputs, main.type.results))
        _cross_complex_as_parts(main)
        given = list(zip(request.arguments, inputs, strict=True))
        parts = [
            (np.real(array), type.storage.part) if type.kind == "complex" else (array, type) for array, type in given
        ]
        parts += [(np.imag(array), type.storage.part) for array, type in given if type.kind == "complex"]
        try:
            attributes = stablehlo.eval_module(module, [_attribute(*part) for part in parts])
        except ValueError:
            return Answer("unsupported")  # it has printed why
        arrays = (read_literal(str(attribute)) for attribute in attributes)
        results = [
            np.asarray(make_complex(next(arrays), next(arrays)))
            if type.kind == "complex"
            else _stored(next(arrays), type)
            for type in outputs
        ]
        return Answer("done", results=tuple(results))


def _element(type: Any) -> ElementType:
    parsed = parse_type(str(type), {})
    assert isinstance(parsed, TensorType)
    return parsed.element


def _cross_complex_as_parts(main: Any) -> None:
    """The Python binding cannot pass a complex tensor. The imaginary parts of the arguments come last."""
    block = main.entry_block
    with ir.InsertionPoint.at_block_begin(block):
        for argument in [each for each in block.arguments if _element(each.type).kind == "complex"]:
            part = ir.RankedTensorType.get(argument.type.shape, argument.type.element_type.element_type)
            argument.set_type(part)
            whole = stablehlo.complex(argument, block.add_argument(part, ir.Location.unknown()))
            argument.replace_all_uses_except(whole, whole.owner.operation)
    terminator = list(block.operations)[-1]
    with ir.InsertionPoint(terminator):
        returned = []
        for value in terminator.operands:
            is_complex = _element(value.type).kind == "complex"
            returned += [stablehlo.real(value), stablehlo.imag(value)] if is_complex else [value]
        ir.Operation.create("func.return", operands=returned)
    terminator.erase()
    type = ir.FunctionType.get([value.type for value in block.arguments], [value.type for value in returned])
    main.attributes["function_type"] = ir.TypeAttr.get(type)


def _carrier(type: ElementType) -> ScalarType:
    """The interpreter lowers a quantized type to a signless integer, whatever the sign of its storage."""
    return SCALAR_TYPES[f"i{type.bits}"] if isinstance(type, QuantizedType) else type


def _attribute(array: Array, type: ElementType) -> Any:
    return ir.Attribute.parse(literal(array.view(_carrier(type).dtype)))


def _stored(array: Array, type: ElementType) -> Array:
    return array.astype(np.int64).astype(type.dtype) if array.dtype == _carrier(type).dtype != type.dtype else array
