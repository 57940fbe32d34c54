"""Random element types, shapes, values and reducers."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialect.types import SCALAR_TYPES, ElementType, QuantizedType
from ...spec.arithmetic import float_info
from ...spec.promotion import is_promotable
from ...spec.quantization import from_expressed
from ..cases.programs import Region
from ..cases.tensors import Tensor, data, element_type, listed, quantized
from .choices import Choices

_PLAIN = {
    "signed": ("i32", "i8", "i16", "i64", "i4"),
    "float": ("f32", "f64", "f16", "bf16", "f8E4M3FN", "f8E5M2"),
    "unsigned": ("ui32", "ui8", "ui16", "ui64", "ui4"),
    "complex": ("complex<f32>", "complex<f64>"),
    "boolean": ("i1",),
}
_KINDS = ("signed", "signed", "float", "float", "unsigned", "quantized", "quantized", "complex", "boolean")
_STORAGES = ("i8", "u8", "i16", "i32", "i4")
_SCALES = (1.0, 0.5, 2.0, 0.25, 0.1)
_SMALL = (0, 1, 2, -1, 3, -2, 4, 5, -3, 7)
_LONG = (2, 3, 5, 9, 40, 40, 200, 200)  # the short ones are steps for the shrinker


def element(choices: Choices, name: str, kinds: Sequence[str] = _KINDS) -> str:
    kind = choices.pick(f"{name} kind", kinds)
    choices.note(kind, kind != kinds[0])
    if kind == "quantized":
        return quantized_element(choices, name, choices.pick(f"{name} expressed", ("f32", "f16", "bf16"), 0.7))
    chosen = choices.pick(name, _PLAIN[kind], 0.3)
    choices.note("a type under 32 bits", 1 < SCALAR_TYPES[chosen].bits < 32)
    return chosen


def quantized_element(choices: Choices, name: str, expressed: str, bits: int = 0, channels: int = 0) -> str:
    """With `channels`, it has so many scales along axis 0."""
    storage = choices.pick(f"{name} storage", [each for each in _STORAGES if int(each[1:]) >= bits], 0.3)
    choices.note("unsigned storage", storage == "u8")
    choices.note("a 16-bit expressed type", expressed != "f32")
    zero_points = (0, 3, 128) if storage == "u8" else (0, 3, -5)
    pairs = [
        f"{choices.pick(f'{name} scale {i}', _SCALES)}:{choices.pick(f'{name} zero point {i}', zero_points)}"
        for i in range(channels or 1)
    ]
    if storage == "i8" and choices.note("a narrowed range", choices.flag(f"{name} range", 0.15)):
        storage += "<-127:127>"
    return (
        quantized(storage, f"{{{listed(pairs)}}}", f"{expressed}:0")
        if channels
        else quantized(storage, pairs[0], expressed)
    )


def accumulator(choices: Choices, input: str) -> str:
    type = element_type(input)
    if not choices.flag("promotes", 0.25):
        return input
    if isinstance(type, QuantizedType):
        chosen = quantized_element(choices, "accumulator", type.expressed.name, type.bits)
    else:
        wider = [name for names in _PLAIN.values() for name in names if is_promotable(type, SCALAR_TYPES[name])]
        chosen = choices.pick("accumulator", [name for name in wider if name != input] or [input])
    choices.note("promotion", element_type(chosen) != type)
    return chosen


def shape(choices: Choices, ranks: Sequence[int] = (1, 2, 2, 3), may_be_long: bool = True) -> list[int]:
    rank = choices.pick("rank", ranks)
    is_long = may_be_long and rank > 0 and choices.flag("is long", 0.18)
    sizes = [choices.pick(f"size {axis}", (1, 2) if is_long else (1, 2, 3, 4, 5)) for axis in range(rank)]
    if is_long:
        sizes[choices.pick("long axis", range(rank))] = choices.pick("long size", _LONG)
        choices.note("a long axis", max(sizes) > 5)
    elif rank and choices.feature("an empty axis", 0.04):
        sizes[choices.pick("empty axis", range(rank))] = 0
    return sizes


def typed(element: str, sizes: Sequence[int], processes: int = 1) -> Tensor:
    """A result. Only its type counts."""
    return data(element, *[np.zeros(sizes, np.int8)] * processes)


def tensor(
    choices: Choices, name: str, element: str, sizes: Sequence[int], processes: int = 1, is_positive: bool = False
) -> Tensor:
    """Its values are small, so that most sums are exact and the judge can decide, or else at the type's limits."""
    type = element_type(element)
    pool = _ordinary(type, is_positive)
    if not is_positive and (extremes := _extremes(type)) and choices.flag(f"extreme {name}", 0.1):
        choices.note("extreme values", True)
        pool += extremes
    values = [choices.element((name, i), pool) for i in range(processes * math.prod(sizes))]
    return data(element, *_array(values, type).reshape(processes, *sizes))


def _array(values: Sequence[Any], type: ElementType) -> Any:
    return np.array(values, np.float64 if type.kind == "float" else type.dtype).astype(type.dtype)


def _ordinary(type: ElementType, is_positive: bool) -> list[Any]:
    small = [number for number in _SMALL if number > 0 or not is_positive]
    if type.kind == "complex":
        return [*small[:4], 1j, 1 - 2j, -2 + 0.5j]
    if type.kind == "float":
        return [*small, 0.5, 1.5]
    zero = max(type.zero_points) if isinstance(type, QuantizedType) else 0
    return [zero + number for number in small if type.min <= zero + number <= type.max]


def _extremes(type: ElementType) -> list[Any]:
    if type.kind == "float":
        largest = float(float_info(type.storage).max)
        return [-0.0, 0.1, largest, -largest, math.inf, -math.inf, math.nan]
    return [] if type.kind in ("complex", "boolean") else [type.max, type.min, type.max - 1, type.max // 2 + 1]


class Combination(NamedTuple):
    inputs: list[str]
    accumulators: list[str]
    combiner: str

    @property
    def region(self) -> Region:
        types = " ".join(self.accumulators)
        if self.combiner != "later":
            return Region(types, self.combiner)
        names = ["%b"] if len(self.inputs) == 1 else [f"%b{i}" for i in range(len(self.inputs))]
        returned = f"{listed(names)} : {listed([f'tensor<{type}>' for type in self.accumulators])}"
        return Region(types, f"// Keeps the later value.\nstablehlo.return {returned}")


def reducer(choices: Choices, may_be_variadic: bool = False) -> Combination:
    input = element(choices, "element")
    type = element_type(input)
    combiners = ["add", "maximum", "multiply", "minimum"]
    combiners += ["and", "or", "xor"] if type.is_integer or type.kind == "boolean" else []
    if choices.feature("a region that does not commute", 0.25):
        combiners = ["later"] if type.kind == "boolean" else ["later", "subtract"]
    others = ["i32"] if may_be_variadic and choices.feature("two inputs", 0.15) else []
    return Combination(
        [input, *others], [accumulator(choices, input), *others], choices.pick("combiner", combiners, 0.2)
    )


def init_values(choices: Choices, reducer: Combination) -> dict[str, list[Tensor]]:
    """Backends match on constant init values, so both ways to pass one are tried. The name tells which."""
    inits = []
    is_any = choices.feature("an init that is no identity", 0.3)
    for i, input in enumerate(reducer.inputs):
        type = element_type(input)
        identity = _identity(reducer.combiner, type)
        others = [value for value in _ordinary(type, is_positive=False) if value != identity]
        inits.append(data(input, _array([choices.pick(f"init {i}", others) if is_any else identity], type)[0]))
    # The official verifier refuses some quantized constants, which would hide the op from the backend.
    is_argument = "quant" in reducer.inputs[0] or choices.feature("init as an argument", 0.3)
    return {"start" if is_argument else "init": inits}


def _identity(combiner: str, type: ElementType) -> Any:
    if combiner in ("maximum", "minimum"):
        limits = {"float": (-math.inf, math.inf), "complex": (-100, 100)}.get(type.kind, (type.min, type.max))
        limit = limits[combiner == "minimum"]
        if type.kind == "float" and not np.isinf(_array([limit], type)[0]):
            return math.copysign(float(float_info(type.storage).max), limit)
        return limit
    if combiner == "and":
        return -1 if type.kind == "signed" else type.max
    return from_expressed(_array([int(combiner == "multiply")], type.expressed), type)[0].item()
