"""The shapes of generated arguments, and how long and large a run on them may get."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from ...dialect.errors import Error, InputError
from ...dialect.limits import DEFAULT_LIMITS, Limits
from ...dialect.types import F64, TensorType
from ...interpreter.memory import bytes_of
from .pair import Pair, Undefined
from .samples import Sampler, Shapes

_SIZINGS = 8
_LOOP_STEPS = 10_000  # an edge input can keep a sound loop going for ever
_MEMORY = 1 << 29  # and one that is a size can ask for any amount


def limits_for_generated(pair: Pair) -> Limits:
    """A limit that the user has set stays."""
    limits = pair.limits
    if limits.loop_steps == DEFAULT_LIMITS.loop_steps:
        limits = replace(limits, loop_steps=_LOOP_STEPS)
    if limits.memory == DEFAULT_LIMITS.memory and any(op.reads_operand_values for i in (0, 1) for op in pair.ops(i)):
        known = sum(bytes_of(type) for type in pair.argument_types if type.is_static)
        limits = replace(limits, memory=min(limits.memory, _MEMORY + 64 * known))
    return limits


def sizings(pair: Pair, sampler: Sampler) -> list[Shapes]:
    """Where sizes are open, some that the first program can run."""

    def checked(shapes: Shapes) -> Shapes:
        size = sum(bytes_of(TensorType(shape, F64)) for shape in shapes)
        pair.limits.require_memory(4 * size, "generating the arguments")
        return shapes

    if all(type.is_static for type in sampler.types):
        return [checked([type.static_shape for type in sampler.types])]
    refusals: list[Error] = []

    def accepted() -> Iterator[Shapes]:
        for shapes in map(list, dict.fromkeys(map(tuple, sampler.shapes()))):
            try:
                pair.results(sampler.sample(0, checked(shapes)).arguments)
            except Error as error:
                if not (isinstance(error, Undefined) and error.is_promise):
                    refusals.append(error)
                    continue
            yield shapes

    if found := list(itertools.islice(accepted(), _SIZINGS)):
        return found
    cause = str(refusals[0]).splitlines()[0]
    raise InputError(f"found no sizes for `?` that both programs take; give an input of the right shapes ({cause})")
