"""Seeded values for arguments and elided constants, of sizes that keep a model's results finite."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from ..dialect.attributes import Dense, Elided
from ..dialect.limits import Limits
from ..dialect.program import Program, Region, Value
from ..dialect.rounding import round_to_float
from ..dialect.types import Array, ElementType, QuantizedType, TensorType, is_static
from ..spec.arithmetic import float_info, make_complex
from ..spec.companions.contraction import Contraction
from ..spec.companions.control_flow import Caller
from ..spec.companions.sources import Constant
from ..spec.op import Op
from ..spec.registry import op_class
from .memory import bytes_of

ConstantKey: TypeAlias = tuple[str, int]  # a resource's name and type, or a type and a place among those of that type

_OPEN_SIZE = 4  # for each `?`
_INDICES = 16  # a wide integer is mostly an index or a count
_BLOCK = 1 << 20


class _Use(NamedTuple):
    """What the ops that read a float need of it."""

    is_positive: bool = False  # as a variance must be
    terms: int = 1  # of the sums in which it is a weight

    def joined(self, other: "_Use") -> "_Use":
        return _Use(self.is_positive or other.is_positive, max(self.terms, other.terms))


class RandomValues:
    """For a verified program. A value depends on the seed, its position, its type and its uses, not on the others."""

    def __init__(self, program: Program, seed: int, limits: Limits) -> None:
        self._program, self._seed, self._limits = program, seed, limits
        self._uses: dict[Value, _Use] = {}
        self._visited: set[Region] = set()
        self._in_use = 0
        for function in program.functions.values():
            self._visit(function.body)

    def argument(self, position: int, value: Value, type: TensorType) -> Array:
        """`type` is that of one tensor in `value`, with any axis for processes."""
        return self._drawn([0, position], value, type)

    def fill_constants(self, drawn: dict[ConstantKey, Array]) -> list[ConstantKey]:
        """Gives data to the elided ones. It comes from `drawn`, where another program has had the same key."""
        seen: Counter[str] = Counter()
        keys = []
        for operation in self._program.walk():
            written = operation.attributes.get("value")
            if isinstance(written, Elided) and op_class(operation) is Constant:
                (result,) = operation.results
                assert isinstance(result.type, TensorType)
                type = result.type.with_shape(written.type.shape)
                is_named = "__elided" not in written.text and "resource" in written.text
                name = f"{written.text} : {type}" if is_named else str(type)
                seen[name] += 1
                keys.append(key := (name, 0 if is_named else seen[name]))
                if key not in drawn:
                    drawn[key] = self._drawn([1, zlib.crc32(name.encode()), key[1]], result, type)
                    drawn[key].flags.writeable = False
                operation.attributes["value"] = Dense(written.type, drawn[key].view(written.type.element.dtype))
        return keys

    def _drawn(self, stream: Sequence[int], value: Value, type: TensorType) -> Array:
        element, random = type.element, np.random.default_rng([self._seed, *stream])
        greatest = [_OPEN_SIZE if bound is None else min(bound, _OPEN_SIZE) for bound in type.bounds]
        shape = [most if size is None else size for size, most in zip(type.shape, greatest, strict=True)]
        if isinstance(element, QuantizedType) and element.dimension is not None:
            shape[element.dimension] = len(element.scales)
        size = bytes_of(type.with_shape(tuple(shape)))
        self._limits.require_memory(size, f"a random {type}", self._in_use)
        self._in_use += size
        if element.kind not in ("float", "complex"):
            return _integers(random, element, tuple(shape))
        values = np.empty(math.prod(shape), element.dtype)
        for start in range(0, values.size, _BLOCK):
            block = values[start : start + _BLOCK]
            block[:] = _floats(random, element, block.size, self._uses.get(value, _Use()))
        return values.reshape(shape)

    def _visit(self, region: Region | None) -> None:
        """Passes each need back from an op to the values that it is made of."""
        if region is None or region in self._visited:
            return
        self._visited.add(region)
        for operation in reversed(region.operations):
            for inner in operation.regions:
                self._visit(inner)
            if kind := op_class(operation):
                for position, use in self._needs(kind(operation, self._program)).items():
                    operand = operation.operands[position]
                    self._uses[operand] = use.joined(self._uses.get(operand, _Use()))

    def _needs(self, op: Op) -> dict[int, _Use]:
        operation, traits = op.operation, op.traits
        if isinstance(op, Caller) and (body := op.function.body):
            self._visit(body)
            return {i: self._uses[argument] for i, argument in enumerate(body.arguments) if argument in self._uses}
        if isinstance(op, Contraction):
            return {1: _Use(terms=max(op.terms, 1))} if is_static(op.rhs) else {}
        if math.isfinite(traits.domain[0]) and math.isinf(traits.domain[1]):
            return {0: _Use(is_positive=True)}
        if variances := [i for i, field in enumerate(op.operand_fields) if field.name == "variance"]:
            return dict.fromkeys(variances, _Use(is_positive=True))
        if len(operation.results) != 1 or (use := self._uses.get(operation.results[0])) is None:
            return {}
        if traits.identity == "zero":  # a variance plus an epsilon
            return dict.fromkeys(range(len(operation.operands)), _Use(use.is_positive))
        return dict.fromkeys([0] if traits.is_cast else op.moved_operands(), use)


def _integers(random: np.random.Generator, element: ElementType, shape: tuple[int, ...]) -> Array:
    if element.bits <= 8:
        wide = np.int8 if element.min < 0 or element.storage.kind == "signed" else np.uint8
        return np.asarray(random.integers(element.min, element.max, shape, wide, endpoint=True)).astype(element.dtype)
    if isinstance(element, QuantizedType):
        along_axis = [-1 if axis == element.dimension else 1 for axis in range(len(shape))]
        around_zero = random.integers(-128, 128, shape) + np.reshape(element.zero_points, along_axis)
        return np.asarray(np.clip(around_zero, element.min, element.max)).astype(element.dtype)
    return np.asarray(random.integers(0, _INDICES, shape, np.uint8)).astype(element.dtype)


def _floats(random: np.random.Generator, element: ElementType, count: int, use: _Use) -> Array:
    if element.kind == "complex":
        return make_complex(*(_floats(random, element.storage.part, count, use) for _ in range(2)))
    info = float_info(element.storage)
    if use.is_positive or info.min > 0:
        return round_to_float(random.uniform(0.5, 1.5, count), element.dtype)
    spread = max(use.terms**-0.5, float(info.smallest_normal))
    return round_to_float(np.clip(random.normal(0, spread, count), float(info.min), float(info.max)), element.dtype)
