"""The flags that several commands share."""

import argparse
import dataclasses
import math
import re
from contextlib import suppress
from typing import Any

from ..dialect.limits import DEFAULT_LIMITS, Limits, byte_count
from ..spec.fixed_point import ARITHMETICS

PROGRAM = "StableHLO or HLO text, bytecode or a jax.export; - is standard input"

_LIMITS = {
    "file_size": "the size of a file that is read",
    "nesting": "how deep brackets and regions nest in the text",
    "call_depth": "how deep calls nest",
    "loop_steps": "the turns of one while loop",
    "processes": "the processes of a grid",
    "memory": "the memory for tensors",
}
_READING_LIMITS = ("file_size", "nesting")
_SIZE = re.compile(r"([0-9]{1,20}(?:\.[0-9]{1,9})?) ?(?:([KMGT])i?)?B?", re.IGNORECASE)


def positive(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,30}", text) or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive integer")
    return int(text)


def seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < math.inf:
            return float(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a positive number of seconds, such as 30 or 0.5")


def _size(text: str) -> int:
    match = _SIZE.fullmatch(text)
    size = int(float(match[1]) * 1024 ** " KMGT".index((match[2] or " ").upper())) if match else 0
    if not size:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size; write bytes, or a size such as 512M or 32G")
    return size


def add_limits(parser: argparse.ArgumentParser, *, reading_only: bool = False, timed: bool = True) -> None:
    group = parser.add_argument_group("limits")
    for field in _READING_LIMITS if reading_only else _LIMITS:
        default, is_size = getattr(DEFAULT_LIMITS, field), field in ("file_size", "memory")
        group.add_argument(
            f"--max-{field.replace('_', '-')}",
            type=_size if is_size else positive,
            default=default,
            metavar="SIZE" if is_size else "N",
            help=f"{_LIMITS[field]} (default: {byte_count(default) if is_size else default})",
        )
    if timed:
        add_time_limit(group)


def add_time_limit(parser: "argparse._ActionsContainer") -> None:
    """cli/main.py holds the command to it."""
    parser.add_argument("--max-seconds", type=seconds, metavar="S", help="the time for the command (default: no limit)")


def limits_of(options: argparse.Namespace) -> Limits:
    given = {
        field: getattr(options, f"max_{field}") for field in (*_LIMITS, "seconds") if hasattr(options, f"max_{field}")
    }
    return dataclasses.replace(DEFAULT_LIMITS, **given)


def add_grid(parser: argparse.ArgumentParser) -> None:
    for name in ("replicas", "partitions"):
        help = f"the grid's {name} (default: the module's mhlo.num_{name})"
        parser.add_argument(f"--{name}", type=positive, metavar="N", help=help)


def add_arithmetic(parser: argparse.ArgumentParser) -> None:
    help = "how quantized ops compute: the standard's float formulas, or integer sums with a fixed-point rescale"
    parser.add_argument("--arithmetic", choices=ARITHMETICS, help=help)


def arithmetic_of(options: argparse.Namespace) -> dict[str, Any]:
    """As a keyword argument, if it is given: each command has a default of its own."""
    return {"arithmetic": options.arithmetic} if options.arithmetic else {}


def _seed(text: str) -> int:
    if not re.fullmatch(r"[0-9]{1,30}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a seed; write a whole number, such as 0")
    return int(text)


def _dense_list(text: str) -> list[str]:
    listed = re.fullmatch(r"\s*\[\s*(dense\s*<.*)?\]\s*", text, re.DOTALL)
    if not listed:
        raise argparse.ArgumentTypeError("write a list such as '[dense<1> : tensor<2xi32>, dense<0.5> : tensor<f32>]'")
    return re.split(r",\s*(?=dense\s*<)", listed[1]) if listed[1] else []


def add_inputs(parser: argparse.ArgumentParser) -> None:
    """The flags that `inputs.read_call` reads."""
    help = "the next argument: a .npy, or a literal such as '[1, 2]' or '2xi8=1 2'; a .npz of the next several; "
    help += "or a .safetensors of arguments by name. Repeat it for more"
    parser.add_argument("--input", "-i", action="append", default=[], metavar="X", help=help)
    help = "the next arguments, as stablehlo-translate takes them: '[dense<1> : tensor<2xi32>, ...]'"
    parser.add_argument("--args", dest="input", action="extend", type=_dense_list, metavar="LIST", help=help)
    help = "make up the arguments that are not given, and the constants whose data is left out"
    parser.add_argument("--random-inputs", type=_seed, metavar="SEED", help=help)


def add_call(parser: argparse.ArgumentParser) -> None:
    """What to run, on which arguments, on which grid and within which limits."""
    add_inputs(parser)
    parser.add_argument("--function", metavar="F", help="the function to run (default: @main, or the only one)")
    add_arithmetic(parser)
    add_grid(parser)
    add_limits(parser)


def call_of(options: argparse.Namespace) -> dict[str, Any]:
    """The flags of `add_call` but those of `add_inputs`, as the API's keyword arguments."""
    return {name: getattr(options, name) for name in ("function", "replicas", "partitions")} | {
        "limits": limits_of(options),
        **arithmetic_of(options),
    }
