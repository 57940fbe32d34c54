"""Decode the attributes that dialects define, such as `#stablehlo.scatter<...>`."""

import re

from .attributes import Attribute, Enum, Field, Opaque, Record
from .diagnostics import abbreviated
from .errors import TextError
from .numbers import is_integer, read_integer
from .type_parser import split_at_commas

_RECORDS = {f"stablehlo.{name}" for name in ("scatter", "gather", "dot", "dot_algorithm", "channel_handle", "conv")}
_ENUM = re.compile(r"#stablehlo<\s*(\w+)\s+(\w+)\s*>")
_FIELD = re.compile(r"(\w+)\s*=\s*(\[[^\[\]]*\]|[-+\w]+)")
_LAYOUTS = re.compile(r"\s*\[([^\]]*)\]\s*x\s*\[([^\]]*)\]\s*->\s*\[([^\]]*)\]\s*")
_LAYOUT_LETTERS = {
    "input": {"b": "batch", "f": "feature"},
    "kernel": {"i": "input_feature", "o": "output_feature"},
    "output": {"b": "batch", "f": "feature"},
}


def parse_dialect_attribute(text: str) -> Attribute:
    if enum := _ENUM.fullmatch(text):
        return Enum(enum[1], enum[2])
    name, _, body = text[1:-1].partition("<")
    if name not in _RECORDS:
        return Opaque(text)
    if name != "stablehlo.conv":
        return parse_record(name, body)
    if body.lstrip().startswith("raw"):
        return parse_record(name, body.lstrip().removeprefix("raw"))
    layouts = _LAYOUTS.fullmatch(body)
    if not layouts:
        raise TextError("expected dimension numbers like [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]")
    return convolution_record([split_at_commas(layout) for layout in layouts.groups()])


def parse_record(name: str, body: str) -> Record:
    fields: dict[str, Field] = {}
    for part in split_at_commas(body.rstrip().removesuffix(",")):
        field = _FIELD.fullmatch(part)
        if not field:
            raise TextError(f"expected name = value in #{name}, found '{abbreviated(part)}'")
        key, value = field.groups()
        if key in fields:
            raise TextError(f"#{name} gives {key} twice")
        if value.startswith("["):
            fields[key] = tuple(map(read_integer, split_at_commas(value[1:-1])))
        else:
            fields[key] = read_integer(value) if is_integer(value) else value
    return Record(name, fields)


def convolution_record(layouts: list[list[str]]) -> Record:
    """From the input's, kernel's and output's layouts, such as ["b", "0", "f"]."""
    fields: dict[str, Field] = {}
    for (tensor, letters), layout in zip(_LAYOUT_LETTERS.items(), layouts, strict=True):
        spatial = [str(number) for number in range(len(layout) - 2)]
        if sorted(layout) != sorted([*letters, *spatial]):
            names = " and ".join(letters)
            raise TextError(f"the {tensor} layout [{', '.join(layout)}] must hold {names}, and 0, 1, ... once each")
        for letter, role in letters.items():
            fields[f"{tensor}_{role}_dimension"] = layout.index(letter)
        fields[f"{tensor}_spatial_dimensions"] = tuple(map(layout.index, spatial))
    return Record("stablehlo.conv", fields)
