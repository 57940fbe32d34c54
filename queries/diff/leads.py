"""Inputs that a failed proof points to."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from ...dialect.types import Array, QuantizedType, TensorType
from ...spec.arithmetic import float_info
from ...spec.companions.elementwise import Compare
from ...spec.companions.layout import BitcastConvert
from ...spec.companions.sorting import TopK
from ...spec.conversion import constant
from ...spec.op import Op
from .proof.attempt import Attempt, Place
from .samples import AIMED, Sample, Sampler

_MOST_SPIKES = 3


def shows_sign_of_nan(op: Op) -> bool:
    """Whether a result that is no NaN may tell which NaN an operand was."""
    if isinstance(op, BitcastConvert | TopK):
        return op.operand.element.kind in ("float", "complex")
    if op.traits.is_cast:
        types = [type.element for type in op.result_types if isinstance(type, TensorType)]
        return any(type.kind == "float" and not np.isnan(constant(math.nan, type.storage)) for type in types)
    return isinstance(op, Compare) and op.compare_type == "TOTALORDER"


class Leads:
    def __init__(self, attempt: Attempt, sampler: Sampler, types: Sequence[TensorType]) -> None:
        self.attempt, self.sampler, self.types = attempt, sampler, types
        self.shapes = [type.static_shape for type in types]

    def hinted(self, *, only_tame: bool = False) -> Iterator[Sample]:
        """The values at which two terms were seen to differ. The other elements must let that reach a result."""
        hints = [hint for hint in self.attempt.hints() if not (only_tame and hint.is_wild)]
        for background in ("zeros", "ones", "first", "lowest"):
            for hint in hints:
                values = {self.attempt.place(term): value for term, value in hint.values.items()}
                yield self._sample(values, background, "zeros" if background == "zeros" else "ones", AIMED)

    def unreached(self) -> Iterator[Sample]:
        """An element that reaches a result in only one of the programs stands out alone."""
        for ours, theirs in self.attempt.suspects():
            lone = np.setxor1d(ours, theirs, assume_unique=True)
            for term in lone[np.linspace(0, len(lone) - 1, min(len(lone), _MOST_SPIKES)).astype(int)].tolist():
                place = self.attempt.place(term)
                for number, background in ((1, "zeros"), (0, "ones"), (100, "first"), (-100, "first")):
                    others = "first" if background == "first" else "ones"
                    yield self._sample({place: self._stored(place.argument, number)}, background, others)

    def nans(self) -> Iterator[Sample]:
        """A proof takes all NaNs as one. These have a NaN of either sign, or what often makes one."""
        for i, type in enumerate(self.types):
            if type.element.kind in ("float", "complex") and type.size:
                for number in (math.nan, -math.nan, -math.inf, 0.0):
                    value = constant(number, type.element.storage)
                    yield (sample := self._sample({Place(i, 0): value}, "first", "first", AIMED))
                    filled = np.full(self.shapes[i], value)
                    yield sample._replace(arguments=[filled if k == i else x for k, x in enumerate(sample.arguments)])

    def cancelling(self, count: int) -> Iterator[Sample]:
        """Three floats among zeros, whose sum tells which two were added first."""
        random = self.sampler.random
        has_floats = any(type.element.kind == "float" for type in self.types)
        suspects = self.attempt.suspects() if count and has_floats else ()
        pools = [ours for ours, _ in suspects if len(ours) >= 3][-3:]
        for number in range(count if pools else 0):
            pool = pools[number % len(pools)]
            argument, position = self.attempt.place(int(term := random.choice(pool)))
            own = pool[(pool >= term - position) & (pool < term - position + math.prod(self.shapes[argument]))]
            pool = own if len(own) >= 3 and number % 4 else pool  # the other factor of a dot stays all ones
            reach = min(len(pool), 3 << int(random.integers(0, len(pool).bit_length() + 2)))
            terms = pool[random.integers(0, len(pool) - reach + 1) + np.sort(random.choice(reach, 3, replace=False))]
            places = list(map(self.attempt.place, terms.tolist()))
            types = [self.types[place.argument].element for place in places]
            if all(type.kind == "float" for type in types):
                small = float(float_info(types[0].storage).eps) / 2
                large = min(4 / small, float(float_info(types[0].storage).max))
                pattern = ([large, 1, -large], [small, 1, small], [small**0.5, 1, small**0.5])[number // 2 % 3]
                numbers = pattern if number % 2 == 0 else random.permutation(pattern).tolist()
                values = {p: constant(float(x), t.storage) for p, x, t in zip(places, numbers, types, strict=True)}
                yield self._sample(values, "zeros", "ones")

    def _sample(self, values: Mapping[Place, Array], background: str, others: str, style: str = "") -> Sample:
        """`background` fills the arguments that have some of the values."""
        touched, ordinary = {place.argument for place in values}, self.sampler.sample(0, self.shapes).arguments
        arguments = []
        for i, (type, shape) in enumerate(zip(self.types, self.shapes, strict=True)):
            number = {"zeros": 0, "ones": 1, "lowest": -30000}.get(background if i in touched else others)
            arguments.append(
                ordinary[i] if number is None else np.full(shape, self._stored(i, number), type.element.dtype)
            )
        for (argument, position), value in values.items():
            arguments[argument].flat[position] = value
        return Sample(arguments, [style])

    def _stored(self, argument: int, number: int) -> Array:
        """So many steps from zero, or as near as the type allows."""
        element = self.types[argument].element
        if element.kind in ("float", "complex"):
            info = float_info(element.storage.part)
            return constant(min(max(float(number), float(info.min)), float(info.max)), element.storage)
        zero = min(element.zero_points[0], element.max - 1) if isinstance(element, QuantizedType) else 0
        return constant(min(max(zero + number, element.min), element.max), element.storage)
