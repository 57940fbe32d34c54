"""What many tests need: small programs, the command, and a comparison of bits."""

import contextlib
import io
import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

import qreduce
from qreduce.cli.main import main

ROOT = Path(__file__).parents[1]


def tensor(shape, element):
    return f"tensor<{''.join(f'{size}x' for size in shape)}{element}>"


def region(op, element):
    type = tensor((), element)
    return f"{{ ^bb0(%a: {type}, %b: {type}):\n %c = stablehlo.{op} %a, %b : {type}\n stablehlo.return %c : {type} }}"


def scalar_constant(value, element):
    """As MLIR spells it. A quantized `value` is the stored one."""
    if stored := re.match(r"!quant.uniform<u?i?(\d+)", element := str(element)):
        sign = "ui" if "<ui" in element else "i"
        return f"stablehlo.constant() {{value = dense<{value}> : tensor<{sign}{stored[1]}>}} : () -> tensor<{element}>"
    is_whole_float = re.match(r"b?f\d", element) and re.fullmatch(r"-?\d+", str(value))
    return f"stablehlo.constant dense<{value}{'.0' if is_whole_float else ''}> : tensor<{element}>"


def fold(count, element, accumulator=None, op="add", init="0"):
    """A program that reduces `count` elements. `init` is the stored value."""
    accumulator = accumulator or element
    return f"""func.func @main(%x: {tensor([count], element)}) -> tensor<{accumulator}> {{
  %init = {scalar_constant(init, element)}
  %r = "stablehlo.reduce"(%x, %init) ({region(op, accumulator)}) {{dimensions = array<i64: 0>}}
    : ({tensor([count], element)}, tensor<{element}>) -> tensor<{accumulator}>
  return %r : tensor<{accumulator}>
}}
"""


def errors(text, **options):
    return [found.label for found in qreduce.verify(text, **options) if found.severity == "error"]


class Finished(NamedTuple):
    status: int
    out: str
    err: str


def command(*arguments):
    """Run the qreduce command in this process."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        try:
            status = main([str(argument) for argument in arguments])
        except SystemExit as exit:
            status = exit.code
    return Finished(status, out.getvalue(), err.getvalue())


def assert_same_bits(actual, expected):
    """Every NaN counts as the same value, as the standard promises no payload."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    if actual.dtype.kind == "c":
        assert_same_bits(actual.real, expected.real)
        assert_same_bits(actual.imag, expected.imag)
        return
    bits = f"u{actual.itemsize}"
    with np.errstate(all="ignore"):
        same = (actual.view(bits) == expected.view(bits)) | ((actual != actual) & (expected != expected))
    assert same.all(), f"got {actual!r}, expected {expected!r}"
