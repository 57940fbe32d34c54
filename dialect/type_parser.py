"""Decode a type with the rules of types.lark. The lexer hands it over in one piece, as a program repeats a few."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias

import lark
from lark import Token

from .attributes import Attribute, Opaque
from .diagnostics import Edit, abbreviated, nearest
from .errors import TextError
from .numbers import read_f64, read_integer
from .records import parse_bounds
from .remarks import Remark, number_remarks
from .subgrammars import read
from .types import (
    F64,
    I64,
    SCALAR_TYPES,
    TOKEN,
    FunctionType,
    FutureType,
    OpaqueType,
    QuantizedType,
    ScalarType,
    SizeBounds,
    TensorType,
    TupleType,
    Type,
)

BUILTIN_NAME = r"[su]?i[0-9]+|b?f16|t?f32|f64|f80|f128|f[468]E[0-9]M[0-9][A-Z0-9]*|index|token|none"
STANDARD_NAMES = "MLIR's StableHLO ops take i32 and !stablehlo.token, not the standard's si32 and token"

Aliases: TypeAlias = Mapping[str, Attribute]
Reading: TypeAlias = tuple[Type, tuple[Remark, ...]]

_MOST_AXES = 128
_LONGEST_REMEMBERED = 200
_PRINTED_TENSOR = re.compile(r"tensor<((?:[0-9]++x|\?x)*+)(!?\w++|!quant\.uniform<(?:[^<>]++|<[^<>]*+>)*+>)>")
_OTHER_ELEMENT = re.compile(r"[su]?i[0-9]+|tf32|f80|f128")  # MLIR has these too
_FLOAT_STORAGE = ("f8E4M3FN", "f8E5M2", "f4E2M1FN")


def parse_type(text: str, aliases: Aliases) -> Type:
    return read_type(text, aliases)[0]


def read_type(text: str, aliases: Aliases) -> Reading:
    """The offsets of the remarks count from the start of `text`."""
    is_plain = len(text) <= _LONGEST_REMEMBERED and not (
        aliases and ("#" in text or "!" in text.replace("!quant.", ""))
    )
    return _remembered(text) if is_plain else _read(text, aliases)


@lru_cache(maxsize=4096)
def _remembered(text: str) -> Reading:
    return _read(text, {})


def _read(text: str, aliases: Aliases) -> Reading:
    if found := SCALAR_TYPES.get(text) or aliases.get(text):
        return _as_type(found), ()
    if printed := _PRINTED_TENSOR.fullmatch(text):  # many shapes share an element type, so that is read only once
        element, remarks = read_type(printed[2], aliases)
        return _tensor(printed[1].split("x")[:-1], element), tuple(r.shifted(printed.start(2)) for r in remarks)
    builder = _Builder(text, aliases)
    form = "!quant.uniform<storage:expressed, scale:zero_point>" if "!quant.uniform" in text else "a type"
    return read("types", "start", text, builder, form, "invalid-type"), tuple(builder.remarks)


def function_as_type(type: FunctionType) -> OpaqueType:
    """A function can be a value, but not of StableHLO."""
    return OpaqueType(str(type), "function")


def _as_type(meaning: Attribute) -> Type:
    assert isinstance(meaning, Type)
    return meaning


class _Parameter(NamedTuple):
    scale: Token
    zero_point: Token | None


class _Builder(lark.visitors.Transformer_NonRecursive):  # type: ignore[type-arg]
    """One method for each rule of the grammar."""

    def __init__(self, text: str, aliases: Aliases) -> None:
        super().__init__(visit_tokens=False)
        self.text, self.aliases = text, aliases
        self.remarks: list[Remark] = []

    def start(self, children: list[Any]) -> Any:
        return children[0]

    encoding = start

    def sizes(self, children: list[Token]) -> list[str]:
        return [size[:-1].strip() for size in children]

    def body(self, children: list[Token]) -> str:
        return self.text[children[0].start_pos : children[-1].end_pos]

    def named(self, children: list[Any]) -> Type:
        name, body = children
        if body and name in ("!quant", "!stablehlo") and not body.startswith('<"'):
            return parse_type(f"{name}.{body[1:-1].strip()}", self.aliases)
        if name in ("!stablehlo.token", "!mhlo.token") and not body:
            return TOKEN
        if name.startswith("!") and "." not in name and not body:
            if name not in self.aliases:
                raise _invalid(f"the type alias {name} is not defined")
            return _as_type(self.aliases[name])
        if name.startswith("!") or name in ("memref", "vector", "none"):
            return OpaqueType(name + (body or ""), str(name))
        plain = TOKEN if name == "token" else SCALAR_TYPES.get(name[1:]) if name.startswith("si") else None
        if plain and name != "si1" and not body:
            self.remarks.append(Remark(STANDARD_NAMES, (Edit(name.start_pos, name.end_pos, str(plain)),)))
            return plain
        return _element(name + (body or ""))

    def complex(self, children: list[Type]) -> Type:
        name = f"complex<{children[0]}>"
        return SCALAR_TYPES.get(name) or OpaqueType(name, lack=_lack(name))

    def tensor(self, children: list[Any]) -> Type:
        sizes, element, comma, end = children
        encoding = "" if comma is None else self.text[comma.end_pos : end.start_pos].strip()
        aliased = self.aliases.get(encoding)
        bounds = parse_bounds(aliased.text if isinstance(aliased, Opaque) else encoding)
        return _tensor(sizes, element, encoding if bounds is None else bounds)

    def types(self, children: list[Type]) -> tuple[Type, ...]:
        return tuple(children)

    def tuple_type(self, children: list[Type]) -> Type:
        return TupleType(tuple(children))

    def future(self, children: list[Type]) -> Type:
        return FutureType(tuple(children))

    def function(self, children: list[Any]) -> Type:
        inputs, outputs = children
        return function_as_type(FunctionType(inputs, outputs if isinstance(outputs, tuple) else (outputs,)))

    def storage(self, children: list[Any]) -> list[Any]:
        return children

    def parameter(self, children: list[Any]) -> _Parameter:
        return _Parameter(*children)

    def quantized(self, children: list[Any]) -> Type:
        first, (name, *limits), expressed, dimension, parameters, last = children
        storage = self.named([name, *limits]) if name.startswith("!") else self._storage(name)
        is_by_block = not isinstance(dimension, Token | None)
        others = [part for part in (storage, expressed) if isinstance(part, OpaqueType)]
        if others or is_by_block or str(storage) in _FLOAT_STORAGE:
            text, lack = f"!quant.uniform{self.body([first, last])}", next((part.lack for part in others), "")
            return OpaqueType(text, "!quant.uniform", lack, is_unchecked=not (lack or is_by_block))
        if not isinstance(storage, ScalarType) or not storage.is_integer or storage.name == "index":
            raise _invalid(f"the storage type must be an integer type, not {storage}")
        if not isinstance(expressed, ScalarType) or expressed.kind != "float":
            raise _invalid(f"the expressed type must be a float type, not {expressed}")
        low, high = (storage.min, storage.max) if limits[0] is None else map(self._integer, limits)
        scales, zero_points = self._parameters(parameters, is_per_axis=dimension is not None)
        axis = None if dimension is None else self._integer(dimension)
        return QuantizedType(storage, expressed, scales, zero_points, low, high, axis, is_spelt_ui=name[:2] == "ui")

    def _storage(self, name: Token) -> Type:
        if re.fullmatch(r"u[0-9]+", name):
            return _element(f"ui{name[1:]}")
        return self.named([name, None])

    def _integer(self, token: Token) -> int:
        self.remarks += number_remarks(token, token.start_pos or 0, I64)
        return read_integer(token)

    def _parameters(self, found: Any, *, is_per_axis: bool) -> tuple[tuple[float, ...], tuple[int, ...]]:
        if isinstance(found, _Parameter):
            pairs, start, end = [found], found.scale.start_pos, (found.zero_point or found.scale).end_pos
        elif isinstance(found, Token):
            pairs, start, end = [], found.start_pos, found.end_pos
        else:
            opening, *pairs, closing = found.children
            start, end = opening.start_pos, closing.end_pos
        if not all(isinstance(pair, _Parameter) for pair in pairs):
            raise _invalid("only a type that is quantized by blocks has lists within its list of scales")
        assert start is not None and end is not None
        if is_per_axis and isinstance(found, _Parameter):
            edits = Edit(start, start, "{"), Edit(end, end, "}")
            self.remarks.append(Remark("MLIR wants braces around the scales of a per-axis type", edits))
        elif not is_per_axis and not isinstance(found, _Parameter) and "," not in self.text[start:end]:
            edits = Edit(start, start + 1, ""), Edit(end - 1, end, "")
            self.remarks.append(Remark("MLIR wants no braces around the scale of a per-tensor type", edits))
        if isinstance(found, Token):
            parts = [pair.partition(":") for pair in found[1:-1].split(",")]
            return tuple([float(part[0]) for part in parts]), tuple([int(part[2] or 0) for part in parts])
        for pair in pairs:
            self.remarks += number_remarks(pair.scale, pair.scale.start_pos or 0, F64)
        zero_points = [0 if pair.zero_point is None else self._integer(pair.zero_point) for pair in pairs]
        return tuple([read_f64(pair.scale) for pair in pairs]), tuple(zero_points)


def _element(name: str) -> Type:
    if name not in SCALAR_TYPES and not _OTHER_ELEMENT.fullmatch(name):
        raise _invalid(_lack(name))
    return SCALAR_TYPES.get(name) or OpaqueType(name, lack=_lack(name))


def _lack(name: str) -> str:
    meant = nearest(name, frozenset(SCALAR_TYPES))
    return f"'{abbreviated(name)}' is not an element type of StableHLO" + (f"; did you mean {meant}?" if meant else "")


def _tensor(sizes: Sequence[str], element: Type, encoding: SizeBounds | str = "") -> Type:
    if len(sizes) > _MOST_AXES:  # products of more sizes are too long to print
        raise TextError(f"a tensor type can have {_MOST_AXES} axes at most, not {len(sizes)}", label="limit-exceeded")
    shape = tuple([None if size in "?*" else read_integer(size) for size in sizes])
    if "*" in sizes or not isinstance(element, ScalarType | QuantizedType):
        head = "tensor<" + "".join(f"{size}x" for size in sizes)
        other = element if isinstance(element, OpaqueType) else OpaqueType(str(element))
        text = f"{head}{element}{', ' if encoding else ''}{encoding}>"
        return OpaqueType(text, head + other.key, other.lack, other.is_unchecked)
    if any(size is not None and size >= 1 << 63 for size in shape):
        raise _invalid(f"a size of tensor<{abbreviated('x'.join(sizes))}x...> does not fit in 63 bits")
    if isinstance(encoding, SizeBounds):
        if len(encoding.sizes) != len(shape):
            raise _invalid(f"{encoding} must list each of the tensor's {len(shape)} axes")
        if any(None not in pair for pair in zip(shape, encoding.sizes, strict=True)):
            raise _invalid(f"{encoding} must have a ? for each axis whose size is known")
    return TensorType(shape, element, encoding)


def _invalid(message: str) -> TextError:
    return TextError(message, label="invalid-type")
