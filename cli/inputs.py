"""The program and the arguments of a call, from the flags of `flags.add_inputs`."""

import argparse
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ..api.module import Module, given_grid, parse, violations
from ..api.running import executables
from ..dialect.diagnostics import abbreviated, counted, printable
from ..dialect.errors import InputError
from ..dialect.limits import Limits
from ..dialect.types import Array
from ..files.arrays import load_arrays, load_file
from ..files.reading import STANDARD_INPUT, display_name
from ..files.writing import check_output
from ..interpreter.arguments import to_tensor
from ..interpreter.executable import Executable
from ..interpreter.naming import positions_of
from ..interpreter.random_values import ConstantKey, RandomValues
from . import flags
from .literals import FORMS, read_literal


def read_call(
    options: argparse.Namespace, *paths: Path, signature_of: Callable[[Module, str | None], Executable] | None = None
) -> tuple[list[Module], list[object]]:
    """The module in each file, and the arguments for the first one's function.

    `signature_of` is for a function that qreduce itself need not be able to run.
    """
    inputs = Inputs(options)
    modules = list(map(inputs.module, paths))
    if not inputs.by_name and inputs.seed is None:
        return modules, inputs.in_order
    if signature_of:
        return modules, inputs.arguments(signature_of(modules[0], options.function))
    first, *_ = executables(modules[0], options.function, options.replicas, options.partitions, inputs.limits)
    return modules, inputs.arguments(first)


def check_array_output(path: str | None, *programs: Path) -> None:
    """It may replace an earlier file of arrays, as a state does that is run again and again."""
    check_output(path, programs)
    if path and path.lower().endswith(".safetensors"):
        raise InputError(f"cannot write {path}: safetensors are only read; name a .npz")


def read_inputs(inputs: Sequence[str], limits: Limits, role: str = "arg") -> list[object]:
    """The values in order. A .npz gives those of its arrays that have the `role`."""
    values: list[object] = []
    for text in inputs:
        literal = read_literal(text, limits)
        values += load_arrays(_path(text), role, limits, _size(values)) if literal is None else [literal]
    return values


class Inputs:
    def __init__(self, options: argparse.Namespace) -> None:
        self._options, self.limits = options, flags.limits_of(options)
        self.seed: int | None = options.random_inputs
        self._constants: dict[ConstantKey, Array] = {}
        self._has_read = False

    @property
    def in_order(self) -> list[object]:
        return self._given[0]

    @property
    def by_name(self) -> dict[str, dict[str, Array]]:
        """For each file."""
        return self._given[1]

    def module(self, path: Path) -> Module:
        """With random data in its elided constants, if there is a seed. A second module shares the first one's."""
        module = parse(path, limits=self.limits)
        if self.seed is None:
            return module
        grid = given_grid(self._options.replicas, self._options.partitions)
        if any(found.severity == "error" for found in violations(module, grid)):
            return module  # whoever runs it reports them
        name, earlier = display_name(str(path)), set(self._constants)
        makers = [RandomValues(program, self.seed, self.limits) for program in module._programs]
        keys = {key for maker in makers for key in maker.fill_constants(self._constants)}
        if self._has_read and (unpaired := sorted(keys - earlier)):
            raise InputError(f"{name} has an elided {unpaired[0][0]} that the other lacks, so no data can stand for it")
        if keys:
            _note(f"{name} gets random data for {counted(len(keys), 'elided constant')}")
        self._has_read = True
        return module

    def arguments(self, executable: Executable) -> list[object]:
        """Those with names take their places, the others fill the rest in order, and a seed makes what is left."""
        if not self.by_name and self.seed is None:
            return self.in_order
        name, parameters, types = f"@{executable.function.name}", executable.parameters, executable.argument_types
        values: dict[int, object] = dict(self._named(executable))
        free = [i for i in range(len(types)) if i not in values]
        if len(self.in_order) > len(free):
            left = f"{counted(len(free), 'argument')}{' left after those given by name' if values else ''}"
            raise InputError(f"{name} has {left}, but got {len(self.in_order)}")
        values.update(zip(free, self.in_order, strict=False))
        if missing := free[len(self.in_order) :]:
            is_hoisted = any(parameters[i].is_hoisted for i in missing)
            if self.seed is None:
                names = abbreviated(", ".join(parameters[i].names[0] for i in free), 300)
                left = f"{counted(len(free), 'argument')} left after those given by name ({names})"
                note = executable.hoisting_note() if any(parameters[i].is_hoisted for i in free) else ""
                raise InputError(f"{name} has {left}, but got {len(self.in_order)}{note}")
            if is_hoisted or (self.in_order and any(parameters[i].is_hoisted for i in free)):
                _note(f"the inputs, given or random, also stand for constants{executable.hoisting_note()}")
            random = RandomValues(executable.program, self.seed, self.limits)
            values.update({i: random.argument(i, parameters[i].value, types[i]) for i in missing})
        return [values[i] for i in range(len(types))]

    def _named(self, executable: Executable) -> Iterator[tuple[int, Array]]:
        function, parameters = f"@{executable.function.name}", executable.parameters
        taken: dict[int, str] = {}
        for file, arrays in self.by_name.items():
            try:
                positions = positions_of(arrays, parameters, function)
            except InputError as error:
                raise InputError(f"{file}: {error}") from None
            for key, i in positions.items():
                name = f"{abbreviated(key, 120)!r} in {file}"
                if taken.setdefault(i, name) != name:
                    raise InputError(f"{taken[i]} and {name} both fit {parameters[i].names[0]} of {function}")
                yield i, to_tensor(arrays[key], executable.argument_types[i], name, self.limits)

    @cached_property
    def _given(self) -> tuple[list[object], dict[str, dict[str, Array]]]:
        in_order: list[object] = []
        by_name: dict[str, dict[str, Array]] = {}
        for text in self._options.input:
            if (literal := read_literal(text, self.limits)) is not None:
                in_order.append(literal)
                continue
            in_use = _size(in_order) + sum(_size(list(arrays.values())) for arrays in by_name.values())
            loaded = load_file(_path(text), "arg", self.limits, in_use)
            if isinstance(loaded, dict):
                by_name[display_name(text)] = loaded
            else:
                in_order += loaded
        return in_order, by_name


def _path(text: str) -> str:
    if text.startswith("@") and not os.path.lexists(text):  # as IREE's tools mark a file
        return text[1:]
    if text == STANDARD_INPUT or os.path.lexists(text) or text.lower().endswith((".npy", ".npz", ".safetensors")):
        return text
    raise InputError(f"{abbreviated(text)!r} is neither a file nor a literal such as {FORMS}")


def _size(values: Sequence[object]) -> int:
    return sum(value.nbytes for value in values if isinstance(value, np.ndarray))


def _note(message: str) -> None:
    print(f"qreduce: note: {printable(message)}", file=sys.stderr)
