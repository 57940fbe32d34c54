"""Seeded arguments for a signature: ordinary ones, and the edges at which rewrites tend to break."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...dialect.attributes import Dense
from ...dialect.program import Program
from ...dialect.rounding import round_to_float
from ...dialect.types import Array, ElementType, QuantizedType, ScalarType, TensorType
from ...spec.arithmetic import float_info, make_complex
from ...spec.companions.sources import Constant
from ...spec.conversion import constant, from_bits, saturate
from ...spec.quantization import zero_point_of

Shapes = list[tuple[int, ...]]

_FLOATS = "normal ties positive large tiny negative halves constants sparse scales equal offset zeros extremes"
_ODD_FLOATS = "far nan infinite masked signs"  # among the first samples, only one argument at a time is like this
_INTEGERS = "indices ties outside uniform sorted distinct extremes constants sparse equal highest lowest zeros"
_BOOLEANS = {"half": 0.5, "sparse": 0.1, "dense": 0.9, "empty": 0.0, "full": 1.0}
# One element stands out, where a rewrite is most likely to lose one: its flat position, and whether it is the greatest.
_SPIKES = {"last high": (-1, True), "first low": (0, False), "first high": (0, True), "last low": (-1, False)}
AIMED = "aimed"  # the style of values that are not drawn, and may be any of their type
_SIZES = (3, 4, 8, 5, 2, 6, 1, 16, 12, 7, 32, 64, 128)


class Sample(NamedTuple):
    arguments: list[Array]
    styles: list[str]  # how each was drawn; empty for the user's own

    @property
    def is_extreme(self) -> bool:
        """Whether it holds floats so large that any rearrangement may overflow."""
        return self.is_huge or AIMED in self.styles

    @property
    def is_huge(self) -> bool:
        return "float extremes" in self.styles

    @property
    def is_finite(self) -> bool:
        return all(np.isfinite(x).all() for x in self.arguments)

    @property
    def has_infinity(self) -> bool:
        """If it is generated. The user's own counts in full."""
        return bool(self.styles) and any(np.isinf(x).any() for x in self.arguments)


class Sampler:
    def __init__(self, types: Sequence[TensorType], programs: Sequence[Program], seed: int) -> None:
        self.types, self.random = types, np.random.default_rng(seed)
        operations = [op for program in programs for op in program.walk()]
        values = [op.attributes.get("value") for op in operations if op.name == Constant.name]
        arrays = [value.array for value in values if isinstance(value, Dense) and value.array.size]
        numbers = {float(array.flat[0].real.astype(np.float64)) for array in arrays}
        # A threshold, or the size of what is indexed, is where an off-by-one shows.
        self.constants = sorted({0.0, *(number for number in numbers if abs(number) < 1e6)})
        tensors = [*types, *(result.type for op in operations for result in op.results)]
        self.extents = sorted({size for t in tensors if isinstance(t, TensorType) for size in t.shape if size} or {2})
        self.static_shapes = list(
            dict.fromkeys(t.shape for t in tensors[::-1] if isinstance(t, TensorType) and t.is_static)
        )

    def shapes(self) -> Iterator[Shapes]:
        """Guesses at the `?` sizes, which a program may refuse. Few different sizes make its equalities likely."""
        for attempt in range(400):
            sizes = [*_SIZES, *(size for size in self.extents if size <= 256)]
            if attempt % 2 == 0 and attempt // 2 < len(sizes):
                pool = [sizes[attempt // 2]]
            else:
                pool = list(self.random.choice(sizes[: 8 + attempt // 16], 2 + attempt % 3 // 2))
            yield [tuple(self._size(type, axis, pool) for axis in range(type.rank)) for type in self.types]

    def _size(self, type: TensorType, axis: int, pool: Sequence[int]) -> int:
        if isinstance(type.element, QuantizedType) and type.element.dimension == axis:
            return len(type.element.scales)
        size = type.shape[axis]
        return int(self.random.choice(pool)) if size is None else size

    def sample(self, number: int, shapes: Shapes) -> Sample:
        """The first samples go through each style for all arguments at once. Later ones mix the styles."""
        arguments, styles, odd = [], [], _ODD_FLOATS.split()
        floats = [i for i, type in enumerate(self.types) if type.element.kind in ("float", "complex")]
        turn, odd_style = divmod(number // 4, len(odd))
        is_odd = number % 4 == 3 and bool(floats)
        number -= number // 4 if floats else 0
        for i, (type, shape) in enumerate(zip(self.types, shapes, strict=True)):
            element = type.element
            names = list(_BOOLEANS) if element.kind == "boolean" else _INTEGERS.split()
            names = _FLOATS.split() if element.kind in ("float", "complex") else names
            names += _SPIKES
            is_mixed = number >= 2 * (len(_FLOATS.split()) + len(_SPIKES))
            style = names[number % len(names)] if not is_mixed else self.random.choice([*names, *names[:3] * 3])
            if is_odd and i in floats:
                style = odd[odd_style] if i == floats[turn % len(floats)] else ("normal", "positive")[turn % 2]
            arguments.append(np.asarray(self._drawn(element, shape, style, [*self.extents, *shape])))
            styles.append(f"float {style}" if element.kind in ("float", "complex") else str(style))
        return Sample(arguments, styles)

    def remedies(self, sample: Sample) -> Iterator[Sample]:
        """The sample with integers that keep a promise: in one argument at a time, and then in all."""
        integers = [i for i, type in enumerate(self.types) if type.element.is_integer]
        groups = [*([i] for i in integers[:8]), *[integers] * (len(integers) > 1)]
        for style, group in itertools.product(("distinct", "ascending", "shape", "zeros"), groups):
            arguments = list(sample.arguments)
            for i in group:
                arguments[i] = np.asarray(self._drawn(self.types[i].element, arguments[i].shape, style, self.extents))
            yield sample._replace(arguments=arguments)

    def every_input(self, most: int) -> Iterator[Sample] | None:
        """None if there are over `most`."""
        sizes = [type.size for type in self.types]
        if None in sizes or sum(filter(None, sizes)) > most.bit_length():
            return None
        elements = [type.element for type in self.types for _ in range(type.size or 0)]
        ranges = [range(1 << e.bits) if e.kind in ("float", "complex") else range(e.min, e.max + 1) for e in elements]
        if math.prod(each.stop - each.start for each in ranges) > most:
            return None

        def sample(numbers: Sequence[int]) -> Sample:
            bits = np.split(np.array([n % (1 << 64) for n in numbers], np.uint64), np.cumsum([s or 0 for s in sizes]))
            arguments = [
                from_bits(x, type.element.storage) if x.size else x.astype(type.element.dtype)
                for x, type in zip(bits, self.types, strict=False)
            ]
            return Sample([x.reshape(t.static_shape) for x, t in zip(arguments, self.types, strict=True)], [AIMED])

        return map(sample, itertools.product(*ranges))

    def _drawn(self, element: ElementType, shape: tuple[int, ...], style: str, extents: Sequence[int]) -> Array:
        if style in _SPIKES:
            return _spike(element, shape, *_SPIKES[style])
        if element.kind == "boolean":
            return np.asarray(self.random.random(shape) < _BOOLEANS[style])
        if element.kind == "complex":
            return make_complex(*(self._floats(element.storage.part, shape, style) for _ in range(2)))
        if element.kind == "float":
            return self._floats(element.storage, shape, style)
        return self._integers(element, shape, style, max(int(self.random.choice(extents)), 1))

    def _floats(self, type: ScalarType, shape: tuple[int, ...], style: str) -> Array:
        random, info = self.random, float_info(type)
        normal, top = random.standard_normal(shape), float(info.max)
        large = min(max(top ** (1 / 16), 8), 1000)  # exp overflows, but a product of a few does not
        if style in ("nan", "infinite", "masked"):
            odd = {"nan": np.nan, "infinite": random.choice([np.inf, -np.inf]), "masked": -np.inf}[style]
            is_odd = np.asarray(random.random(shape) < random.choice([0.3, 1] if style == "masked" else [0, 0.1]))
            is_odd.flat[random.integers(max(is_odd.size, 1), size=min(is_odd.size, 1))] = True
            return round_to_float(np.where(is_odd, odd, np.clip(normal, float(info.min), top)), type.dtype)
        recipes: dict[str, Callable[[], Any]] = {
            "normal": lambda: normal,
            "ties": lambda: random.integers(-2, 3, shape),
            "positive": lambda: random.uniform(0.1, 2, shape),
            "large": lambda: normal * large,
            "tiny": lambda: normal / large ** random.uniform(0.5, 2),
            "negative": lambda: -np.abs(normal) * random.choice([1, large]),
            "halves": lambda: random.integers(-16, 17, shape) / random.choice([2, 2, 4, 8, 16]),
            "constants": lambda: random.choice(self.constants, shape) * random.choice([1, 1, -1, 0.5], shape),
            "sparse": lambda: np.where(random.random(shape) < 0.15, normal, 0),
            "scales": lambda: normal * large ** random.uniform(-1, 1, shape),
            "equal": lambda: np.full(shape, random.choice([1, -1, 2, 0.5, 3])),
            "offset": lambda: normal + random.choice([-4, 4]),
            "far": lambda: normal + min(0.3 / float(info.eps) ** 0.5, 1e6),  # squares lose most of the spread
            "signs": lambda: random.choice([-0.0, 0.0, -0.0, 1, -1][: random.integers(1, 6)], shape),
            "zeros": lambda: np.zeros(shape),
            "extremes": lambda: (
                random.choice([top, top**0.3], 1)[0] * random.choice([-1, -0.5, 1][: random.integers(2, 4)], shape)
            ),
        }
        return round_to_float(np.clip(np.asarray(recipes[style](), np.float64), float(info.min), top), type.dtype)

    def _integers(self, element: ElementType, shape: tuple[int, ...], style: str, extent: int) -> Array:
        random, low, high, size = self.random, element.min, element.max, int(np.prod(shape))
        wide = np.uint64 if element.storage.kind == "unsigned" else np.int64
        ends = {"extremes": [low, high, low + 1, high - 1, max(low, min(0, high))], "highest": [high], "lowest": [low]}
        if style in ends:
            return np.asarray(random.choice(np.array(ends[style], wide), shape)).astype(element.dtype)
        if style == "uniform":
            return np.asarray(random.integers(low, high, shape, wide, endpoint=True)).astype(element.dtype)
        recipes: dict[str, Callable[[], Any]] = {
            "indices": lambda: random.integers(0, extent, shape),
            "ties": lambda: random.integers(0, 3, shape),
            "outside": lambda: random.integers(-extent - 2, extent + 3, shape),
            "sorted": lambda: np.sort(random.integers(0, extent + 1, size)).reshape(shape),
            "distinct": lambda: random.permutation(size).reshape(shape),
            "constants": lambda: np.rint(random.choice(self.constants, shape)) + random.integers(-1, 2, shape),
            "ascending": lambda: np.arange(size).reshape(shape),
            "shape": lambda: np.reshape(self._static_shape(size), shape),
            "sparse": lambda: random.integers(-extent, extent + 1, shape) * (random.random(shape) < 0.15),
            "equal": lambda: np.full(shape, random.integers(1, extent + 1)),
            "zeros": lambda: np.zeros(shape),
        }
        zero = zero_point_of(element)
        return saturate(np.asarray(recipes[style]() + float(zero), np.float64), low, high, element.storage)

    def _static_shape(self, rank: int) -> Any:
        """Of some tensor in the programs, for an argument that gives sizes."""
        fitting = [shape for shape in self.static_shapes if len(shape) == rank] or [(1,) * rank]
        return fitting[min(self.random.geometric(0.7), len(fitting)) - 1]


def _spike(element: ElementType, shape: tuple[int, ...], position: int, is_high: bool) -> Array:
    """Zeros and a one, or ones and a zero."""
    zero = min(element.zero_points[0], element.max - 1) if isinstance(element, QuantizedType) else 0
    values = np.full(shape, constant(zero + (not is_high), element.storage))
    if values.size:
        values.flat[position] = constant(zero + is_high, element.storage)
    return values
