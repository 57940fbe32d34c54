"""Searches for an input on which two programs differ."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ...dialect.diagnostics import counted
from ...dialect.errors import CheckFailed, Deadlock, Error, InputError, InvalidProgram
from ...dialect.limits import DEFAULT_LIMITS, Limits
from ...dialect.types import F64, Array, TensorType, shape_text, types_text
from ...interpreter.executable import Executable
from ...interpreter.memory import bytes_of
from ...interpreter.options import Options
from ...spec.predicates import merged
from ..comparing import Tolerance, distance, element_name, index_of, named, value_text
from .accumulating import narrows_an_accumulator
from .landmarks import Landmarks
from .noise import noisy_run
from .samples import Sample, Sampler, Shapes
from .shrinking import simplifications

CASES = 100
_NOISY_RUNS, _SIZINGS, _MOST_REFUSALS = 24, 8, 20
_LOOP_STEPS = 10_000  # an edge input can keep a sound loop going for ever


@dataclass(frozen=True)
class Difference:
    """The fields after `cases` are None unless the programs differ."""

    differs: bool
    reason: str
    cases: int  # the inputs on which the programs were compared
    witness: list[Array] | None = field(default=None, repr=False)
    result: int | None = None
    index: tuple[int, ...] | None = None

    def __str__(self) -> str:
        return self.reason


@dataclass(frozen=True)
class _Clash:
    text: str
    result: int | None = None
    index: tuple[int, ...] | None = None
    is_plain: bool = True  # between finite numbers, on an input of no extreme size, which is the most telling kind


class _Pair:
    def __init__(self, first: Executable, second: Executable, tolerance: Tolerance, limits: Limits) -> None:
        self.programs, self.tolerance, self.limits = (first, second), tolerance, limits
        self.names = "the first program", "the second program"
        self.types = [type.element for type in first.result_types]
        self.reorders = [
            not narrows_an_accumulator(a.program, b.program) for a, b in itertools.permutations(self.programs)
        ]
        self.compared = self.tolerated = 0
        self.refusals: list[Error] = []

    def clash(self, sample: Sample, *, noisy_runs: int = _NOISY_RUNS, only_plain: bool = False) -> _Clash | None:
        """Raises the error of an input that cannot be compared."""
        watchers = [(Landmarks(),) if sample.is_extreme else () for _ in self.programs]
        outcomes: list[list[Array] | Error] = []
        for program, observers in zip(self.programs, watchers, strict=True):
            try:
                outcomes.append(program.run(sample.arguments, Options(limits=self.limits, observers=observers)))
            except (CheckFailed, Deadlock, InvalidProgram) as error:
                outcomes.append(error)
        one, other = outcomes
        if isinstance(one, Error) and isinstance(other, Error):
            raise one
        if (only_plain and sample.is_extreme) or any(watcher.overflows for own in watchers for watcher in own):
            return None
        if isinstance(one, Error) or isinstance(other, Error):
            failing = int(isinstance(other, Error))
            return _Clash(f"only {self.names[failing]} fails: {outcomes[failing]}", is_plain=False)
        for i, (a, b) in enumerate(zip(one, other, strict=True)):
            if a.shape != b.shape:
                return _Clash(f"result{i} has shape {shape_text(a.shape)} and {shape_text(b.shape)}", i)
        return self._beyond_noise(sample, one, other, noisy_runs, only_plain)

    def _beyond_noise(
        self, sample: Sample, one: list[Array], other: list[Array], noisy_runs: int, only_plain: bool
    ) -> _Clash | None:
        """A gap counts if it is over twice what other orders and roundings do to the two results together."""
        gaps = list(map(distance, one, other, self.types))
        differing = list(map(self.tolerance.exceeded, one, other, self.types))
        if only_plain:
            differing = [mask & np.isfinite(gap) for mask, gap in zip(differing, gaps, strict=True)]
        if not any(map(np.any, differing)):
            return None
        noise = [[np.zeros(result.shape) for result in one] for _ in self.programs]
        for seed in range(noisy_runs):
            for program, reorders, results, spreads in zip(
                self.programs, self.reorders, (one, other), noise, strict=True
            ):
                try:
                    noisy = noisy_run(program, sample.arguments, seed, self.limits, reorders=reorders)
                except Error:
                    continue
                for i, (a, b) in enumerate(zip(results, noisy, strict=True)):
                    if a.shape == b.shape:
                        spreads[i] = np.maximum(spreads[i], distance(a, b, self.types[i]))
            differing = [d & (gap > 2 * (a + b)) for d, gap, a, b in zip(differing, gaps, *noise, strict=True)]
            if not any(map(np.any, differing)):
                self.tolerated += 1
                return None
        i = next(i for i, mask in enumerate(differing) if np.any(mask))
        plain = differing[i] & np.isfinite(gaps[i])
        index = index_of(np.argmax(np.where(plain if plain.any() else differing[i], gaps[i], -1)), one[i].shape)
        first, second = (value_text(results[i][index], self.types[i]) for results in (one, other))
        text = f"{element_name(f'result{i}', index)} is {first} in {self.names[0]} and {second} in the second"
        share = f" ({np.count_nonzero(differing[i])} of its {one[i].size} elements differ)" if one[i].size > 1 else ""
        return _Clash(text + share, i, index, bool(plain.any()) and not sample.is_extreme)

    def simplest(self, sample: Sample, clash: _Clash) -> tuple[Sample, _Clash]:
        """The steps are tested quickly, and so the last ones may have drifted into mere noise."""

        def shows(candidate: Sample, noisy_runs: int) -> _Clash | None:
            try:
                found = self.clash(candidate, noisy_runs=noisy_runs)
            except Error:
                return None
            return found if found and (found.result, found.is_plain) == (clash.result, clash.is_plain) else None

        def still_shows(arguments: list[Array]) -> bool:
            return bool(shows(sample._replace(arguments=arguments), 1))

        steps = list(simplifications(sample.arguments, self.programs[0].argument_types, still_shows))
        while steps:
            if found := shows(simpler := sample._replace(arguments=steps[-1]), _NOISY_RUNS):
                return simpler, found
            del steps[len(steps) // 2 :]
        return sample, clash

    def partings(self, arguments: Sequence[Array]) -> list[str]:
        marks = Landmarks(), Landmarks()
        for program, own in zip(self.programs, marks, strict=True):
            program.run(arguments, Options(limits=self.limits, observers=(own,)))
        ops = [own.first_unknown_to(other, self.tolerance) for own, other in (marks, marks[::-1])]
        return [
            f"  the first value that only {n} has is from {named(op)}"
            for n, op in zip(self.names, ops, strict=True)
            if op
        ]


def diff(
    first: Executable,
    second: Executable,
    given: Sequence[object],
    cases: int,
    seed: int,
    tolerance: Tolerance,
    limits: Limits,
) -> Difference:
    types, pair = _common_arguments(first, second), _Pair(first, second, tolerance, limits)
    with np.errstate(all="ignore"):
        shapes = None
        if given or not types:
            own = Sample(second.accepted(first.accepted(given, limits), limits), [])
            pair.compared, shapes = 1, [argument.shape for argument in own.arguments]
            if clash := pair.clash(own):
                return _report(pair, own, clash, "the given input")
        if limits.loop_steps == DEFAULT_LIMITS.loop_steps:
            pair.limits = replace(limits, loop_steps=_LOOP_STEPS)
        if types and cases:
            sampler = Sampler(types, [first.program, second.program], seed)
            if found := _search(pair, sampler, [shapes] if shapes else _sizings(pair, sampler), cases):
                return _report(pair, *pair.simplest(*found), "a generated input")
    if not pair.compared:
        raise pair.refusals[0] if pair.refusals else InputError("there is nothing to compare: give an input or cases")
    lines = [f"no difference found on {counted(pair.compared, 'input')} ({tolerance}); that is not a proof"]
    if pair.tolerated:
        lines.append(f"  on {pair.tolerated} of them, a gap was within what another order or rounding explains")
    if pair.refusals:
        lines.append(f"  {len(pair.refusals)} more could not be run: {str(pair.refusals[0]).splitlines()[0]}")
    return Difference(False, "\n".join(lines), pair.compared)


def _search(pair: _Pair, sampler: Sampler, sizings: Sequence[Shapes], cases: int) -> tuple[Sample, _Clash] | None:
    """After a clash that is not plain, it goes on for one that is."""
    found = None
    for number in range(cases):
        sample = sampler.sample(number, sizings[number % len(sizings)])
        try:
            clash = pair.clash(sample, only_plain=found is not None)
        except Error as error:
            pair.refusals.append(error)
            if not pair.compared and len(pair.refusals) == _MOST_REFUSALS:
                break
            continue
        pair.compared += 1
        if clash and clash.is_plain:
            return sample, clash
        if clash and not found:
            found = sample, clash
    return found


def _report(pair: _Pair, sample: Sample, clash: _Clash, which: str) -> Difference:
    lines = [f"the programs differ on {which}: {clash.text}"]
    lines += pair.partings(sample.arguments) if clash.result is not None else []
    witness = [np.array(argument) for argument in sample.arguments]
    return Difference(True, "\n".join(lines), pair.compared, witness, clash.result, clash.index)


def _common_arguments(first: Executable, second: Executable) -> list[TensorType]:
    """A size that one program leaves open takes the other's."""
    for role in ("result", "argument"):
        ours, theirs = (getattr(program, f"{role}_types") for program in (first, second))
        pairs = list(zip(ours, theirs, strict=False))
        shapes = [merged([a.shape, b.shape]) if a.element == b.element else None for a, b in pairs]
        if len(ours) != len(theirs) or None in shapes:
            listed = types_text(tuple(ours)), types_text(tuple(theirs))
            raise InputError(f"the programs must have one signature, but their {role}s are {listed[0]} and {listed[1]}")
    return [type.with_shape(shape or ()) for type, shape in zip(ours, shapes, strict=True)]


def _sizings(pair: _Pair, sampler: Sampler) -> list[Shapes]:
    """Shapes for the arguments. Where sizes are open, some that at least one program can run."""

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
                pair.clash(sampler.sample(0, checked(shapes)), noisy_runs=0)
                yield shapes
            except Error as error:
                refusals.append(error)

    if sizings := list(itertools.islice(accepted(), _SIZINGS)):
        return sizings
    cause = str(refusals[0]).splitlines()[0]
    raise InputError(f"found no sizes for `?` that both programs take; give an input of the right shapes ({cause})")
