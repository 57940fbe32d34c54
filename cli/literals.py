"""Tensors that are spelt out on the command line: as in Python, as in MLIR or as in IREE's tools."""

import ast
import math
import os
import re
import warnings
from itertools import accumulate

import numpy as np

from ..dialect.diagnostics import abbreviated, counted
from ..dialect.errors import InputError, TextError
from ..dialect.limits import Limits
from ..dialect.literals import parse_dense, parse_hex
from ..dialect.type_parser import parse_type
from ..dialect.types import SCALAR_TYPES, Array, TensorType
from ..files.reading import read_whole
from ..interpreter.arguments import to_tensor
from ..interpreter.memory import MOST_AXES, bytes_of

FORMS = "[1, 2], 0.5, true, 2xi8=1 2 or dense<1> : tensor<2xi8>"

_DENSE = re.compile(r"\s*dense\s*<([^>]*)>\s*:(.*)", re.DOTALL)
_IREE = re.compile(r"\s*((?:[0-9]{1,18}x)*)([a-z][\w<>]*)\s*(?:=(.*))?", re.DOTALL)
_WORDS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf, "infinity": math.inf}


def read_literal(text: str, limits: Limits) -> object:
    """None if the text is no literal."""
    if dense := _DENSE.fullmatch(text):
        return _dense(dense[1].strip(), dense[2], limits)
    if (iree := _IREE.fullmatch(text)) and not os.path.lexists(text):
        name = iree[2].removeprefix("s")
        if name in SCALAR_TYPES:
            type = TensorType(tuple(map(int, iree[1].split("x")[:-1])), SCALAR_TYPES[name])
            return _as_iree_has_it("0" if iree[3] is None else iree[3].strip(), type, abbreviated(text), limits)
    return _literal(text)


def _as_iree_has_it(body: str, type: TensorType, name: str, limits: Limits) -> Array:
    """The elements in order, where brackets and commas mean nothing. Or one for all, or `@FILE` of raw bytes."""
    if type.rank > MOST_AXES:
        raise InputError(f"{name} has {type.rank} axes, but a tensor can have {MOST_AXES} at most")
    limits.require_memory(size := bytes_of(type), name)
    shape, element = type.static_shape, type.element.storage
    if body.startswith("@"):
        if len(data := read_whole(body[1:], limits)) != size:
            raise InputError(f"{body[1:]} has {len(data):,} bytes, but {type} takes {size:,}")
        raw = np.frombuffer(data, np.uint8)
        return (raw != 0 if element.kind == "boolean" else raw.view(element.dtype)).reshape(shape)
    words = re.findall(r"[^\s,\[\]]+", body)
    numbers = list(map(_literal, words))
    if None in numbers:
        raise InputError(f"{name} holds {abbreviated(words[numbers.index(None)])!r}, which is no number")
    if len(numbers) not in (1, math.prod(shape)):
        wanted = f"{math.prod(shape):,}, or one for all"
        raise InputError(f"{name} lists {counted(len(numbers), 'value')}, but {type} takes {wanted}")
    if element.kind == "float":
        numbers = [-0.0 if word == "-0" else number for word, number in zip(words, numbers, strict=True)]
    values = to_tensor(numbers, TensorType((len(numbers),), element), name, limits)
    return np.full(shape, values[0], values.dtype) if len(numbers) == 1 else values.reshape(shape)


def _dense(body: str, type_text: str, limits: Limits) -> object:
    name = f"dense<{abbreviated(body)}>"
    depth = max(accumulate((char == "<") - (char == ">") for char in type_text), default=0)
    limits.require("nesting", depth, f"the type of {name} nests {depth:,} deep")
    try:
        type = parse_type(type_text, {})
        constant = parse_hex(body[3:-1], type) if re.fullmatch(r'"0x.*"', body) else parse_dense(body, type)
    except TextError as error:
        raise InputError(f"cannot read {name}: {error.message}") from None
    limits.require_memory(bytes_of(type), f"{name} : {type}")
    return constant.array


def _literal(text: str) -> object:
    """None if the text is not a number or nested lists of numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):  # a file's name may look like doubtful Python
            return _value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, RecursionError, MemoryError):
        return None
    except OverflowError:
        raise InputError(f"a number in {abbreviated(text)!r} is out of range for f64; write infinity as inf") from None


def _value(node: ast.expr) -> object:
    return [_value(element) for element in node.elts] if isinstance(node, ast.List) else _number(node)


def _number(node: ast.expr) -> complex:
    match node:
        case ast.Constant(value=int() | float() | complex() as number):
            if abs(number) == math.inf:
                raise OverflowError
            return number
        case ast.Name(id=word):
            return _WORDS[word.lower()]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
            return -_number(operand) if isinstance(sign, ast.USub) else _number(operand)
        case ast.BinOp(left=real, op=ast.Add() | ast.Sub() as sign, right=ast.Constant(value=complex() as imaginary)):
            return complex(_number(real).real, imaginary.imag if isinstance(sign, ast.Add) else -imaginary.imag)
    raise ValueError(node)
