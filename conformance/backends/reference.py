"""The `reference` backend: the official verifier and interpreter in jaxlib."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo

from ...dialect.attributes import Dense
from ...dialect.printer import attribute_text
from ...dialect.type_parser import parse_type
from ...dialect.types import SCALAR_TYPES, Array, ElementType, QuantizedType, ScalarType, TensorType
from ...spec.arithmetic import make_complex
from ..literals import read_literal
from .official import context, functions, rejection
from .protocol import Answer, Request


def answer(request: Request, folder: Path) -> Answer:
    with context(), ir.Location.unknown():
        try:
            module = ir.Module.parse(request.text)
        except ir.MLIRError as error:
            return rejection(error)
        if request.arguments is None:
            return Answer("done")
        main = functions(module)["main"]
        inputs, outputs = ([_element(type) for type in types] for types in (main.type.inputs, main.type.results))
        _return_complex_as_parts(main, outputs)
        try:
            attributes = stablehlo.eval_module(module, list(map(_attribute, request.arguments, inputs)))
        except ValueError as error:
            return Answer("unsupported", str(error))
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


def _return_complex_as_parts(main: Any, outputs: list[ElementType]) -> None:
    """The Python binding cannot hand back a complex tensor."""
    terminator = list(main.entry_block.operations)[-1]
    with ir.InsertionPoint(terminator):
        values = []
        for value, type in zip(terminator.operands, outputs, strict=True):
            values += [stablehlo.real(value), stablehlo.imag(value)] if type.kind == "complex" else [value]
        ir.Operation.create("func.return", operands=values)
    terminator.erase()
    returned = [value.type for value in values]
    main.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(main.type.inputs, returned))
    if "res_attrs" in main.attributes:
        del main.attributes["res_attrs"]


def _carrier(type: ElementType) -> ScalarType:
    """The interpreter lowers a quantized type to a signless integer, whatever the sign of its storage."""
    return SCALAR_TYPES[f"i{type.bits}"] if isinstance(type, QuantizedType) else type


def _attribute(array: Array, type: ElementType) -> Any:
    carrier = _carrier(type)
    return ir.Attribute.parse(attribute_text(Dense(TensorType(array.shape, carrier), array.view(carrier.dtype))))


def _stored(array: Array, type: ElementType) -> Array:
    return array.astype(np.int64).astype(type.dtype) if array.dtype == _carrier(type).dtype != type.dtype else array
