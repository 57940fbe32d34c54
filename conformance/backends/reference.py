"""The `reference` backend: the official verifier and interpreter in jaxlib."""

from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from jaxlib.mlir.dialects import stablehlo
from jaxlib.version import __version__

from ...dialect.type_parser import parse_type
from ...dialect.types import SCALAR_TYPES, Array, ElementType, QuantizedType, ScalarType, TensorType
from ...files.translator import context
from ...interpreter.kernels.tiling import cores
from ...spec.arithmetic import make_complex
from ..literals import literal, read_literal
from .official import functions, launches, rejection
from .protocol import Answer, Request

VERSION = f"jaxlib {__version__}"

read_literal("dense<0> : tensor<i8>")  # builds the parser here, and not again in every fork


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
        reals, imaginaries = [], []
        for array, type in zip(request.arguments, inputs, strict=True):
            is_complex = type.kind == "complex"
            reals.append(array.real if is_complex else _recast(array, type.storage, _carrier(type, request.text)))
            imaginaries += [array.imag] if is_complex else []
        try:
            attributes = stablehlo.eval_module(module, [ir.Attribute.parse(literal(a)) for a in reals + imaginaries])
        except ValueError:
            return Answer("unsupported")  # it has printed why
        arrays = (read_literal(str(attribute)) for attribute in attributes)
        results = [
            np.asarray(make_complex(next(arrays), next(arrays)))
            if type.kind == "complex"
            else _recast(next(arrays), _carrier(type, request.text), type.storage)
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


def _carrier(type: ElementType, text: str) -> ScalarType:
    """The interpreter lowers `ui8` storage to ui8, but `u8` storage to i8 with the same bits."""
    is_signless = isinstance(type, QuantizedType) and f"uniform<u{type.bits}" in text
    return SCALAR_TYPES[f"i{type.bits}"] if is_signless else type.storage


def _recast(array: Array, source: ScalarType, destination: ScalarType) -> Array:
    """An array that is not of the source type stays as it is, so that a wrong type shows."""
    is_recast = array.dtype == source.dtype != destination.dtype
    return array.astype(np.int64).astype(destination.dtype) if is_recast else array
