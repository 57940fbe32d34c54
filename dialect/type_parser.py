"""Decode a type. The lexer hands it over as one terminal, which is several times faster than a rule for each part."""

import re
from collections.abc import Mapping
from functools import lru_cache

from .diagnostics import abbreviated, nearest
from .errors import TextError
from .numbers import INTEGER, NUMBER, read_f64, read_integer
from .types import SCALAR_TYPES, TOKEN, OpaqueType, QuantizedType, ScalarType, TensorType, TupleType, Type

_MOST_AXES = 128
_LONGEST_REMEMBERED = 200
_SIZE = re.compile(r"\s*([0-9]+|\?)\s*x")
_BRACKET_OR_COMMA = re.compile(r'"(?:[^"\\]|\\.)*"|->|[<>()\[\]{},]')
_QUANTIZED = re.compile(
    rf"!quant\.uniform<\s*(?P<storage>\w+)\s*(?:<\s*(?P<min>{INTEGER})\s*:\s*(?P<max>{INTEGER})\s*>\s*)?"
    rf":\s*(?P<expressed>\w+)\s*(?::\s*(?P<dimension>{INTEGER})\s*)?,(?P<parameters>[^<>]*)>"
)
_PARAMETER = re.compile(rf"\s*({NUMBER})\s*(?::\s*({INTEGER})\s*)?")
_SUB_CHANNEL = re.compile(r"!quant\.uniform<[^,]*:\s*\{")


def parse_type(text: str, aliases: Mapping[str, Type]) -> Type:
    is_plain = len(text) <= _LONGEST_REMEMBERED and (not aliases or "!" not in text)
    return _remembered(text) if is_plain else _parsed(text, aliases)


@lru_cache(maxsize=4096)
def _remembered(text: str) -> Type:
    return _parsed(text, {})


def _parsed(text: str, aliases: Mapping[str, Type]) -> Type:
    text = text.strip()
    head, _, body = text.partition("<")
    head = head.rstrip()
    if body and not body.endswith(">"):
        raise _invalid(f"'{abbreviated(text)}' is not a type")
    if head == "tensor" and body:
        return _tensor(body[:-1], aliases)
    if head == "tuple" and body:
        return TupleType(tuple([_parsed(part, aliases) for part in split_at_commas(body[:-1])]))
    if head == "!quant.uniform" and not _SUB_CHANNEL.match(text):
        return _quantized(head + text[text.find("<") :])
    if text in aliases:
        return aliases[text]
    if head.startswith("!") and "." not in head and not body:
        raise _invalid(f"the type alias {text} is not defined")
    if text == "token":
        return TOKEN
    if head.startswith("!") or head in ("memref", "vector", "tf32", "none"):
        return OpaqueType(text)
    return _scalar("".join(text.split()) if body else text)


def split_at_commas(text: str) -> list[str]:
    """Split at the commas that are outside all brackets."""
    parts, depth, start = [], 0, 0
    for mark in _BRACKET_OR_COMMA.finditer(text):
        depth += (mark[0] in ("<", "(", "[", "{")) - (mark[0] in (">", ")", "]", "}"))
        if mark[0] == "," and depth == 0:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*parts, text[start:].strip()] if text.strip() else []


def _scalar(name: str) -> ScalarType:
    if found := SCALAR_TYPES.get(name.removeprefix("s") if name.startswith("si") and name != "si1" else name):
        return found
    meant = nearest(name, frozenset(SCALAR_TYPES))
    hint = f"; did you mean {meant}?" if meant else ""
    raise _invalid(f"'{abbreviated(name)}' is not an element type of StableHLO{hint}")


def _tensor(body: str, aliases: Mapping[str, Type]) -> Type:
    if body.lstrip().startswith("*"):
        return OpaqueType(f"tensor<{body}>")
    shape, position = [], 0
    while size := _SIZE.match(body, position):
        shape.append(None if size[1] == "?" else read_integer(size[1]))
        position = size.end()
    if len(shape) > _MOST_AXES:  # products of more sizes are too long to print
        raise TextError(f"a tensor type can have {_MOST_AXES} axes at most, not {len(shape)}", label="limit-exceeded")
    if any(size is not None and size >= 1 << 63 for size in shape):
        raise _invalid(f"a size of tensor<{abbreviated(body)}> does not fit in 63 bits")
    element_text, *encoding = split_at_commas(body[position:]) or [""]
    if len(encoding) > 1 or "" in encoding:
        raise _invalid(f"tensor<{abbreviated(body)}> has a comma too many")
    element = parse_type(element_text, aliases)
    if isinstance(element, ScalarType | QuantizedType):
        return TensorType(tuple(shape), element, "".join(encoding))
    return OpaqueType(f"tensor<{body[:position]}{element}>")


def _quantized(text: str) -> QuantizedType:
    parts = _QUANTIZED.fullmatch(text)
    if not parts:
        raise _invalid(f"'{abbreviated(text)}' does not read as !quant.uniform<storage:expressed, scale:zero_point>")
    storage = _scalar(re.sub(r"^u(?=\d)", "ui", parts["storage"]))
    expressed = _scalar(parts["expressed"])
    if not storage.is_integer or storage.name == "index":
        raise _invalid(f"the storage type must be an integer type, not {storage}")
    if expressed.kind != "float":
        raise _invalid(f"the expressed type must be a float type, not {expressed}")
    parameters = parts["parameters"].strip()
    listed = parameters[1:-1].split(",") if parameters.startswith("{") and parameters.endswith("}") else [parameters]
    scales, zero_points = [], []
    for parameter in listed:
        pair = _PARAMETER.fullmatch(parameter)
        if not pair:
            raise _invalid(f"expected scale or scale:zero_point, found '{abbreviated(parameter.strip())}'")
        scales.append(read_f64(pair[1]))
        zero_points.append(read_integer(pair[2] or "0"))
    return QuantizedType(
        storage,
        expressed,
        tuple(scales),
        tuple(zero_points),
        read_integer(parts["min"]) if parts["min"] else storage.min,
        read_integer(parts["max"]) if parts["max"] else storage.max,
        read_integer(parts["dimension"]) if parts["dimension"] else None,
    )


def _invalid(message: str) -> TextError:
    return TextError(message, label="invalid-type")
