"""Decode StableHLO's own attributes, such as `#stablehlo.scatter<...>`, with the rules of records.lark."""

from functools import lru_cache
from typing import Any

import lark
from lark import Token

from .attributes import Attribute, Enum, Field, Opaque, Record, ResultAccuracy, Symbol
from .diagnostics import abbreviated
from .errors import TextError
from .numbers import is_integer, read_f64, read_integer
from .shardings import Axis, Mesh, MeshAxes, NamedMesh, mesh_with
from .strings import unquoted
from .subgrammars import read
from .types import SizeBounds

_RECORDS = {f"stablehlo.{name}" for name in ("scatter", "gather", "dot", "dot_algorithm", "channel_handle")}
_FORMS = {
    "fields": "a list of name = value",
    "enum": "a kind and a value, such as `precision HIGH`",
    "sizes": "a list of sizes, such as `?, 4`",
    "layouts": "dimension numbers like [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f]",
}
_LAYOUT_LETTERS = {
    "input": {"b": "batch", "f": "feature"},
    "kernel": {"i": "input_feature", "o": "output_feature"},
    "output": {"b": "batch", "f": "feature"},
}


@lru_cache(maxsize=1024)
def parse_dialect_attribute(text: str) -> Attribute:
    """`text` is `#name<body>`."""
    name, _, body = text[1:-1].partition("<")
    match name:
        case "stablehlo" | "chlo" if "<" in body:  # `#a<b<...>>` is the long way to write `#a.b<...>`
            return parse_dialect_attribute(f"#{name}.{body.strip()}") if body.rstrip()[-1] == ">" else Opaque(text)
        case "stablehlo" | "chlo" if len(body.split()) == 2:
            kind, value = _read("enum", body.strip().strip('"'))
            return Enum(kind, value, name)
        case "stablehlo.conv" if body.lstrip().startswith("raw"):
            return parse_record(name, body.lstrip().removeprefix("raw"))
        case "stablehlo.conv":
            return convolution_record(_read("layouts", body))
        case "stablehlo.result_accuracy":
            return _result_accuracy(text, _read("fields", body))
        case "stablehlo.mesh":
            return NamedMesh(text, _mesh(_read("fields", body)))
        case "stablehlo.replica_group_mesh_axes":
            return _mesh_axes(text, _read("fields", body))
    return parse_record(name, body) if name in _RECORDS or name == "chlo.ragged_dot" else Opaque(text)


def parse_record(name: str, body: str) -> Record:
    fields: dict[str, Field] = _read("fields", body)
    for key, value in fields.items():
        if not (isinstance(value, int | str) or _are_integers(value)):
            raise TextError(f"{key} in #{name} must be an integer, a word or a list of integers")
    return Record(name, fields)


def parse_bounds(encoding: str) -> SizeBounds | None:
    """None for a tensor's encoding of any other kind."""
    name, _, body = encoding[:-1].partition("<")
    if name in ("#stablehlo.type_extensions", "#mhlo.type_extensions"):
        listed = _read("fields", body).get("bounds")
        sizes = [None if size in ("?", -1) else size for size in listed] if isinstance(listed, tuple) else [""]
    elif name == "#stablehlo.bounds":
        sizes = _read("sizes", body)
    else:
        return None
    if not all(size is None or (isinstance(size, int) and 0 <= size < 1 << 63) for size in sizes):
        raise TextError(f"each bound in {abbreviated(encoding)} must be a size or ?", label="invalid-type")
    return SizeBounds(tuple(sizes))  # type: ignore[arg-type]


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


def _result_accuracy(text: str, fields: dict[str, Any]) -> ResultAccuracy:
    match {"mode": "DEFAULT", "atol": 0.0, "rtol": 0.0, "ulps": 0} | fields:
        case {"mode": str(mode), "atol": float() | int() as atol, "rtol": float() | int() as rtol, "ulps": int(ulps)}:
            return ResultAccuracy(text, mode, float(atol), float(rtol), ulps)
    raise TextError("a result_accuracy has the numbers atol, rtol and ulps, and a mode")


def _mesh_axes(text: str, fields: dict[str, Any]) -> MeshAxes:
    mesh, axes = fields.get("mesh"), fields.get("axes")
    if not isinstance(axes, tuple) or not isinstance(mesh, Symbol | str | dict):
        raise TextError("a replica_group_mesh_axes has a mesh, and a list of its axes")
    return MeshAxes(text, _mesh(mesh) if isinstance(mesh, dict) else mesh, tuple(map(_axis, axes)))


def _mesh(fields: dict[str, Any]) -> Mesh:
    axes, device_ids = fields.get("axes", ()), fields.get("device_ids", ())
    entries = [axis if isinstance(axis, dict) else {} for axis in axes] if isinstance(axes, tuple) else [{}]
    sizes = [(entry.get("name"), entry.get("size")) for entry in entries]
    device_ids = (device_ids,) if isinstance(device_ids, int) else device_ids
    if not _are_integers(device_ids) or not all(isinstance(name, str) and isinstance(n, int) for name, n in sizes):
        raise TextError("each axis of a mesh has a name and a size, and its device_ids are a list of integers")
    return mesh_with(sizes, device_ids)  # type: ignore[arg-type]


def _axis(fields: object) -> Axis:
    match fields:
        case {"name": str(name), "sub_axis_info": (int(pre_size), int(size))}:
            return Axis(name, pre_size, size)
        case {"name": str(name), **rest} if not rest:
            return Axis(name)
    raise TextError('expected an axis of a mesh, such as #stablehlo.axis_ref<name = "x">')


def _are_integers(value: object) -> bool:
    return isinstance(value, tuple) and all(isinstance(entry, int) for entry in value)


def _read(start: str, body: str) -> Any:
    return read("records", start, body, _Builder(visit_tokens=False), _FORMS[start])


class _Builder(lark.visitors.Transformer_NonRecursive):  # type: ignore[type-arg]
    """One method for each rule of the grammar. A record within a record is a dictionary."""

    def fields(self, children: list[Any]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in (child for child in children if isinstance(child, tuple)):
            if key in found:
                raise TextError(f"the field {key} is given twice")
            found[key] = value
        return found

    nested = fields

    def field(self, children: list[Any]) -> tuple[str, Any]:
        return str(children[0]), children[1]

    def number(self, children: list[Token]) -> int | float:
        return read_integer(children[0]) if is_integer(children[0]) else read_f64(children[0])

    def string(self, children: list[Token]) -> str:
        return unquoted(children[0])

    def word(self, children: list[Token]) -> str:
        return str(children[-1])

    def symbol(self, children: list[Token]) -> Symbol:
        return Symbol(self.string(children) if children[0].type == "STRING" else str(children[0]))

    def sub_axis(self, children: list[Token]) -> tuple[int, ...]:
        return tuple(map(read_integer, children))

    def dense(self, children: list[Any]) -> Any:
        return children[0]

    def unknown(self, children: list[Any]) -> None:
        return None

    def layout(self, children: list[Token]) -> list[str]:
        return list(map(str, children))

    enum = layout

    def layouts(self, children: list[Any]) -> list[Any]:
        return children

    sizes = layouts

    def sequence(self, children: list[Any]) -> tuple[Any, ...]:
        return tuple(children)
