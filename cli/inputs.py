"""The values of --input: files and literals."""

import ast
import math
import os
import re
import warnings
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError, TextError
from ..dialect.limits import Limits
from ..dialect.literals import parse_dense, parse_hex
from ..dialect.type_parser import parse_type
from ..files.arrays import load_arrays
from ..files.reading import STANDARD_INPUT
from ..interpreter.memory import bytes_of

_DENSE = re.compile(r"\s*dense\s*<([^>]*)>\s*:(.*)", re.DOTALL)
_WORDS = {"true": True, "false": False, "nan": math.nan, "inf": math.inf, "infinity": math.inf}


def read_inputs(inputs: Sequence[str], limits: Limits, role: str = "arg") -> list[object]:
    """The values in order. A .npz gives those of its arrays that have the `role`."""
    values: list[object] = []
    for text in inputs:
        if dense := _DENSE.fullmatch(text):
            values.append(_dense(dense[1].strip(), dense[2], limits))
        elif (literal := _literal(text)) is not None:
            values.append(literal)
        elif text == STANDARD_INPUT or os.path.lexists(text) or text.lower().endswith((".npy", ".npz")):
            in_use = sum(value.nbytes for value in values if isinstance(value, np.ndarray))
            values += load_arrays(text, role, limits, in_use)
        else:
            forms = "[1, 2], 0.5, true or dense<1> : tensor<2xi8>"
            raise InputError(f"{abbreviated(text)!r} is neither a file nor a literal such as {forms}")
    return values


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
