"""rng_bit_generator, with the bits of XLA's CPU backend, and rng.

Threefry and Philox are from Salmon et al., "Parallel random numbers: as easy as 1, 2, 3" (SC 2011).
"""

import math
from collections.abc import Sequence

import numpy as np

from ...dialect.types import Array, Shape
from ..attribute_fields import Choice
from ..conversion import from_bits
from ..execution import Execution
from ..op import Op
from ..signature import BOOLEAN, FLOAT, INTEGER, Tensor
from ..traits import LEFT_OPEN
from .rules import SizesOperand, holds, not_negative, require, result_shape, same_element, same_type

_WORD, _LONG = 1 << 32, 1 << 64


def _words(longs: Array) -> tuple[Array, Array]:
    return longs.astype(np.uint32), (longs >> 32).astype(np.uint32)


def _threefry(key: int, counters: Array) -> Array:
    """Threefry-2x32 of 20 rounds. It adds an axis for the two words of each counter."""
    keys = [key % _WORD, key // _WORD, key % _WORD ^ key // _WORD ^ 0x1BD11BDA]
    x, y = (word + np.uint32(own) for word, own in zip(_words(counters), keys, strict=False))
    for step in range(1, 6):
        for distance in (13, 15, 26, 6) if step % 2 else (17, 29, 16, 24):
            x = x + y
            y = (y << np.uint32(distance) | y >> np.uint32(32 - distance)) ^ x
        x, y = x + np.uint32(keys[step % 3]), y + np.uint32((keys[(step + 1) % 3] + step) % _WORD)
    return np.stack([x, y], -1)


def _philox(key: int, low: Array, high: Array) -> Array:
    """Philox-4x32 of 10 rounds. It adds an axis for the four words of each counter."""
    a, b, c, d = *_words(low), *_words(high)
    for step in range(10):
        first, second = ((key + step * 0x9E3779B9) % _WORD, (key // _WORD + step * 0xBB67AE85) % _WORD)
        (a_low, a_high), (c_low, c_high) = _words(a * np.uint64(0xD2511F53)), _words(c * np.uint64(0xCD9E8D57))
        a, b, c, d = c_high ^ b ^ np.uint32(first), c_low, a_high ^ d ^ np.uint32(second), a_low
    return np.stack([a, b, c, d], -1)


def _by_threefry(state: list[int], shape: tuple[int, ...], is_long: bool) -> tuple[list[int], Array]:
    """Short elements come in pairs: neighbours along the first even axis, or else along the longest."""
    (key, counter), halved = state, list(shape or (1,))
    axis = next((d for d, size in enumerate(halved) if size % 2 == 0), int(np.argmax(halved)))
    size = halved[axis]
    halved[axis] = size if is_long else -(-size // 2)
    count = math.prod(halved)
    words = _threefry(key, np.arange(count, dtype=np.uint64).reshape(halved) + np.uint64(counter))
    if not is_long:
        halved[axis] *= 2
        words = np.moveaxis(words, -1, axis + 1).reshape(halved).take(np.arange(size), axis)
    return [key, (counter + count) % _LONG], words.view(np.uint64) if is_long else words


def _by_philox(state: list[int], shape: tuple[int, ...], is_long: bool) -> tuple[list[int], Array]:
    """A state of two takes the key as the upper half of the counter."""
    key, low, high = [*state, state[0]][:3]
    count = -(-math.prod(shape) // (2 if is_long else 4))
    lows = np.arange(count, dtype=np.uint64) + np.uint64(low)
    words = _philox(key, lows, (lows < np.uint64(low)) + np.uint64(high)).reshape(-1)
    carry, low = divmod(low + count, _LONG)
    elements = words.view(np.uint64) if is_long else words
    return [key, low, (high + carry) % _LONG][: len(state)], elements[: math.prod(shape)]


class RngBitGenerator(Op, name="rng_bit_generator"):
    """Random bits, and the next state. The algorithm DEFAULT is PHILOX."""

    traits = LEFT_OPEN
    rng_algorithm = Choice("i1", "DEFAULT THREE_FRY PHILOX")
    initial_state = Tensor("i2", INTEGER, rank=1)  # of ui64 in the standard; other projects' tests have i64 and i32
    output_state = Tensor(None)
    output = Tensor(None, INTEGER | FLOAT)

    @property
    def has_a_known_state(self) -> bool:
        size, bits = self.initial_state.size, self.initial_state.element.bits
        return size is None or size * bits in ((128,) if self.rng_algorithm == "THREE_FRY" else (128, 192))

    def why_unsupported(self) -> str | None:
        is_known = self.has_a_known_state and self.initial_state.is_static and self.initial_state.element.bits >= 8
        return None if is_known else f"its state must be 2 or 3 of ui64, but is {self.initial_state}"

    def evaluate(self, operands: Sequence[Array], execution: Execution) -> list[Array]:
        shape, element = self.output.static_shape, self.output.element.storage
        generate = _by_threefry if self.rng_algorithm == "THREE_FRY" else _by_philox
        state, bits = generate(np.ascontiguousarray(operands[0]).view(np.uint64).tolist(), shape, element.bits == 64)
        return [np.array(state, np.uint64).view(operands[0].dtype), from_bits(bits.reshape(shape), element)]


require(
    RngBitGenerator,
    c1=same_type("initial_state output_state"),
    c2=holds(
        "initial_state is 2 of ui64 for THREE_FRY, and 2 or 3 for PHILOX",
        lambda op: op.rng_algorithm == "DEFAULT" or op.has_a_known_state,
        *("rng_algorithm", "initial_state"),
    ),
    result_type=holds("the output's shape has no `?`", lambda op: op.output.is_static, "output"),
)


class Rng(Op, name="rng"):
    """Random numbers: uniform from `a` up to `b`, or normal with the mean `a` and the deviation `b`."""

    traits = LEFT_OPEN
    a = Tensor("i1", BOOLEAN | INTEGER | FLOAT, rank=0)
    b = Tensor("i2", BOOLEAN | INTEGER | FLOAT, rank=0)
    shape = SizesOperand("i3")
    rng_distribution = Choice("i4", "UNIFORM NORMAL")
    result = Tensor(None)

    def result_shapes(self) -> list[Shape]:
        return [self.shape]

    def why_unsupported(self) -> str | None:
        return "its numbers come from a backend's hidden state; rng_bit_generator, which is given a state, runs"


require(
    Rng,
    c1=same_element("a b result"),
    c2=holds(
        "is_float(a), if rng_distribution = NORMAL",
        lambda op: op.rng_distribution != "NORMAL" or op.a.element.kind == "float",
        "a",
    ),
    c3=not_negative("shape") & result_shape("shape"),
)
