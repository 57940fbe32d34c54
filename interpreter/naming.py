"""The names that a program gives its arguments, and the argument that a checkpoint's key means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..dialect.attributes import Attribute
from ..dialect.diagnostics import abbreviated, counted, nearest
from ..dialect.errors import InputError
from ..dialect.locations import name_in
from ..dialect.program import Program, Value

_SEPARATOR = re.compile(r"""[./\[\]'"\\]+|__+""")  # HLO spells params['w'] as params__w__
_ADDED = re.compile(r"\.(?:raw_)?value$|(?<=__)\.[0-9]+$")  # by Flax's variables, and by HLO


class Parameter(NamedTuple):
    value: Value  # which the tensors of a tuple share
    names: tuple[str, ...]  # the most telling one first
    is_hoisted: bool  # it is a constant of the user's function, which JAX has made an argument


def parameter_of(argument: Value, attributes: dict[str, Attribute], program: Program) -> Parameter:
    stated = [name for key, name in attributes.items() if key.rpartition(".")[2] in ("name", "global_constant")]
    names = [name_in(argument.location, program.aliases), *stated, argument.name.removeprefix("%")]
    is_hoisted = attributes.get("jax.const") is True
    return Parameter(argument, tuple(name for name in names if isinstance(name, str)), is_hoisted)


def positions_of(keys: Iterable[str], parameters: Sequence[Parameter], function: str) -> dict[str, int]:
    """`dense.kernel` fits `params['dense']['kernel']`. A name with more before it fits only if no other does."""
    fits: dict[tuple[str, ...], list[tuple[int, int]]] = defaultdict(list)
    for position, parameter in enumerate(parameters):
        for path in {_path(spelt) for name in parameter.names for spelt in (name, _ADDED.sub("", name))}:
            for skipped in range(len(path)):
                fits[path[skipped:]].append((min(skipped, 2), position))
    positions, strays = {}, []
    for key in keys:
        if not (found := fits.get(_path(key))):
            strays.append(key)
            continue
        closest = sorted({position for skipped, position in found if skipped == min(found)[0]})
        if len(closest) > 1:
            names = " and ".join(f"argument {i} ({abbreviated(parameters[i].names[0])})" for i in closest[:2])
            raise InputError(f"the key {abbreviated(key)!r} fits both {names} of {function}; give it a longer name")
        positions[key] = closest[0]
    if strays:
        taken = set(positions.values())
        free = [parameter for i, parameter in enumerate(parameters) if i not in taken]
        others = f" (nor do {counted(len(strays) - 1, 'other')})" if len(strays) > 1 else ""
        advice = _advice(strays[0], free)
        raise InputError(f"the key {abbreviated(strays[0], 120)!r} fits no argument of {function}{others}; {advice}")
    return positions


def _path(name: str) -> tuple[str, ...]:
    return tuple(filter(None, _SEPARATOR.split(name)))


def _advice(key: str, free: Sequence[Parameter]) -> str:
    names = {".".join(_path(parameter.names[0])): parameter.names[0] for parameter in free}
    if free and all(re.fullmatch(r"arg[0-9]+", name) for name in names):
        return "the text does not name the arguments, so print it with locations: in JAX, as_text(debug_info=True)"
    if meant := nearest(".".join(_path(key)), frozenset(names)):
        return f"did you mean {abbreviated(names[meant], 120)}?"
    left = f"those without a value are {abbreviated(', '.join(names.values()), 200)}. " if free else ""
    return f"{left}JAX leaves out an argument that the function does not use, unless jit has keep_unused=True"
