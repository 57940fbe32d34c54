"""StableHLO's types."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from .rounding import round_to_float

Array: TypeAlias = NDArray[Any]
Size: TypeAlias = int | None  # None is `?`
Shape: TypeAlias = tuple[Size, ...]
Kind: TypeAlias = Literal["boolean", "signed", "unsigned", "float", "complex", "quantized"]

MOST_NUMPY_AXES = 64


@dataclass(frozen=True, eq=False, repr=False)
class ScalarType:
    """An element type that is not quantized. There is one instance of each, in `SCALAR_TYPES`."""

    name: str
    kind: Kind
    bits: int
    dtype: np.dtype[Any]

    @cached_property
    def is_integer(self) -> bool:
        return self.kind in ("signed", "unsigned")

    @property
    def storage(self) -> "ScalarType":
        """The type of the array that holds the values."""
        return self

    @property
    def expressed(self) -> "ScalarType":
        """The type in which ops compute on the values."""
        return self

    @cached_property
    def min(self) -> int:
        """The least value of an integer or boolean type."""
        return -(1 << self.bits - 1) if self.kind == "signed" else 0

    @cached_property
    def max(self) -> int:
        """The greatest value of an integer or boolean type."""
        return self.min + (1 << self.bits) - 1

    @property
    def part(self) -> "ScalarType":
        """The type of the real part."""
        return SCALAR_TYPES[f"f{self.bits // 2}"] if self.kind == "complex" else self

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[Any, ...]:
        return _scalar_type, (self.name,)  # a copy must be the same instance


def _scalar_type(name: str) -> ScalarType:
    return SCALAR_TYPES[name]


def _scalar_types() -> dict[str, ScalarType]:
    rows: list[tuple[str, Kind, int, Any]] = [("i1", "boolean", 1, np.bool_), ("index", "signed", 64, np.int64)]
    for bits in (2, 4, 8, 16, 32, 64):
        library = np if bits >= 8 else ml_dtypes
        rows.append((f"i{bits}", "signed", bits, getattr(library, f"int{bits}")))
        rows.append((f"ui{bits}", "unsigned", bits, getattr(library, f"uint{bits}")))
    tiny_floats = (
        "f4E2M1FN f6E2M3FN f6E3M2FN f8E3M4 f8E4M3 f8E4M3FN f8E4M3FNUZ f8E4M3B11FNUZ f8E5M2 f8E5M2FNUZ f8E8M0FNU"
    )
    for name in tiny_floats.split():
        rows.append((name, "float", int(name[1]), getattr(ml_dtypes, f"float{name[1]}_{name[2:].lower()}")))
    rows.append(("bf16", "float", 16, ml_dtypes.bfloat16))
    rows += [(f"f{bits}", "float", bits, f"float{bits}") for bits in (16, 32, 64)]
    rows += [(f"complex<f{bits}>", "complex", 2 * bits, f"complex{2 * bits}") for bits in (32, 64)]
    return {name: ScalarType(name, kind, bits, np.dtype(dtype)) for name, kind, bits, dtype in rows}


SCALAR_TYPES = _scalar_types()
TYPE_OF_DTYPE = {type.dtype: type for type in SCALAR_TYPES.values()}  # int64 gives i64, which comes after index
I1, I32, I64, UI32, UI64, F32, F64 = map(SCALAR_TYPES.__getitem__, ("i1", "i32", "i64", "ui32", "ui64", "f32", "f64"))


@dataclass(frozen=True, eq=False, repr=False)
class QuantizedType:
    """`!quant.uniform`, as written: the verifier, not the parser, says whether it is valid."""

    storage: ScalarType
    expressed: ScalarType
    scales: tuple[float, ...]
    zero_points: tuple[int, ...]
    min: int
    max: int
    dimension: int | None = None
    arithmetic: str = "standard"  # in which ops compute on it. The text never says: a run chooses
    is_spelt_ui: bool = False  # MLIR tells `ui8` storage from `u8`, and wants its constants in another type
    kind: Kind = field(default="quantized", init=False)
    is_integer: bool = field(default=False, init=False)

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.storage.dtype

    @property
    def bits(self) -> int:
        return self.storage.bits

    @cached_property
    def expressed_scales(self) -> Array:
        """The scales as the standard has them: constants of the expressed type."""
        scales = round_to_float(np.array(self.scales, np.float64), self.expressed.dtype)
        scales.flags.writeable = False
        return scales

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        scales = self.expressed_scales.tobytes()
        return (
            self.storage,
            self.expressed,
            self.min,
            self.max,
            self.dimension,
            self.arithmetic,
            self.zero_points,
            scales,
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, QuantizedType) and self._identity == other._identity)

    def __hash__(self) -> int:
        return hash((self.storage.bits, self.zero_points[:1], self._identity[-1]))  # bytes remember their hash

    def __repr__(self) -> str:
        return self._text

    @cached_property
    def _text(self) -> str:
        storage = self.storage.name.replace("ui", "u")
        if (self.min, self.max) != (self.storage.min, self.storage.max):
            storage += f"<{self.min}:{self.max}>"
        pairs = zip(self.scales, self.zero_points, strict=True)
        parameters = ", ".join(float_text(scale) + (f":{zero}" if zero else "") for scale, zero in pairs)
        if self.dimension is not None or len(self.scales) != 1:
            parameters = f"{{{parameters}}}"
        axis = "" if self.dimension is None else f":{self.dimension}"
        return f"!quant.uniform<{storage}:{self.expressed}{axis}, {parameters}>"


ElementType: TypeAlias = ScalarType | QuantizedType


@dataclass(frozen=True, repr=False)
class SizeBounds:
    """`#stablehlo.bounds<?, 4>`: the greatest size of each `?` that has one."""

    sizes: Shape

    def __repr__(self) -> str:
        return f"#stablehlo.bounds<{shape_text(self.sizes)[1:-1]}>"


@dataclass(frozen=True, repr=False)
class TensorType:
    shape: Shape
    element: ElementType
    encoding: SizeBounds | str = field(default="", compare=False)  # it changes no value

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def bounds(self) -> Shape:
        """The greatest size that each axis can have, or None where nothing limits a `?`."""
        if not isinstance(self.encoding, SizeBounds) or len(self.encoding.sizes) != self.rank:
            return self.shape
        pairs = zip(self.shape, self.encoding.sizes, strict=True)
        return tuple([bound if size is None else size for size, bound in pairs])

    @property
    def is_static(self) -> bool:
        return None not in self.shape

    @property
    def static_shape(self) -> tuple[int, ...]:
        """The shape of a type that is known to have no `?`."""
        assert self.is_static, self
        return self.shape  # type: ignore[return-value]

    @property
    def size(self) -> Size:
        if None in self.shape:
            return 0 if 0 in self.shape else None
        return math.prod(self.static_shape)

    def with_shape(self, shape: Shape) -> "TensorType":
        return TensorType(tuple(shape), self.element)

    def __repr__(self) -> str:
        sizes = "".join(f"{size_text(size)}x" for size in self.shape)
        return f"tensor<{sizes}{self.element}{', ' if self.encoding else ''}{self.encoding}>"


@dataclass(frozen=True, repr=False)
class TupleType:
    elements: tuple["Type", ...]

    def __repr__(self) -> str:
        return f"tuple<{', '.join(map(str, self.elements))}>"


@dataclass(frozen=True, repr=False)
class FutureType(TupleType):
    """What an asynchronous op will give. It equals no tuple, but runs as one."""

    def __repr__(self) -> str:
        return f"!stablehlo.future<{', '.join(map(str, self.elements))}>"


@dataclass(frozen=True, repr=False)
class OpaqueType:
    """A type that holds no tensor that qreduce can compute on: a token, a buffer, another dialect's type.

    Only its dialect knows which spellings are one type, so two are equal if their `key`, such as `memref`, is.
    """

    text: str = field(compare=False)
    key: str = ""
    lack: str = field(default="", compare=False)  # why no StableHLO op takes this builtin type
    is_unchecked: bool = field(default=False, compare=False)  # MLIR's StableHLO ops take it, but the standard's do not

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.key or self.text)

    def __repr__(self) -> str:
        return self.text


@dataclass(frozen=True, repr=False)
class FunctionType:
    inputs: tuple["Type", ...]
    outputs: tuple["Type", ...]

    def __repr__(self) -> str:
        outputs = types_text(self.outputs)
        is_bare = len(self.outputs) == 1 and not outputs.startswith("((")
        return f"{types_text(self.inputs)} -> {outputs[1:-1] if is_bare else outputs}"


Type: TypeAlias = TensorType | TupleType | OpaqueType | ScalarType | QuantizedType

TOKEN = OpaqueType("!stablehlo.token")
UNKNOWN = OpaqueType("!qreduce.unknown")  # hidden in the custom syntax of an op that is out of scope


def scalar_tensor(element: ElementType) -> TensorType:
    return TensorType((), element)


def is_static(type: Type) -> bool:
    if isinstance(type, TupleType):
        return all(map(is_static, type.elements))
    return not isinstance(type, TensorType) or type.is_static


def size_text(size: Size) -> str:
    return "?" if size is None else str(size)


def shape_text(shape: Shape) -> str:
    return f"[{', '.join(map(size_text, shape))}]"


def types_text(types: tuple[Type, ...]) -> str:
    return f"({', '.join(map(str, types))})"


def float_text(value: float) -> str:
    """An f64 as MLIR reads it back: always with a point, and in hex if it is not finite."""
    if not math.isfinite(value):
        return f"0x{int(np.float64(value).view(np.uint64)):016X}"
    text = repr(float(value))
    return text if "." in text else text.replace("e", ".0e")


def tensors_among(types: Sequence[Type]) -> Iterator[TensorType]:
    """Tuples are opened, and tokens left out."""
    for type in types:
        if isinstance(type, TupleType):
            yield from tensors_among(type.elements)
        elif isinstance(type, TensorType):
            yield type


def index_of(position: Any, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(int(i) for i in np.unravel_index(position, shape))
