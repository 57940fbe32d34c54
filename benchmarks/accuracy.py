"""Sweeps each function on real backends, and holds the results against the table of assumptions.

    python benchmarks/accuracy.py [--backend xla] [--type f32] [--seed 0]

A cell is the largest share of the allowed error that a result takes, then how many results are illegal, if any.
"""

import argparse
from collections.abc import Iterator, Sequence

import numpy as np

import qreduce
from qreduce.analysis.bounds.accuracy import allowed_results, is_subnormal
from qreduce.analysis.bounds.assumptions import FUNCTIONS
from qreduce.api.running import only_executable
from qreduce.conformance.backends.opening import opened
from qreduce.conformance.backends.protocol import Backend, Request
from qreduce.dialect.types import F64, SCALAR_TYPES, Array, ScalarType
from qreduce.spec.conversion import convert, from_bits
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.registry import OPS

POINTS = 1 << 16
TYPES = ["f8E4M3FN", "f8E5M2", "bf16", "f16", "f32", "f64"]
LABELS = [*FUNCTIONS, "sqrt", "divide"]
NAMES = [name for name, op in OPS.items() if op.label in LABELS and "@" not in name]


def operands_of(type: ScalarType, seed: int) -> tuple[Array, Array]:
    """The first has every value of a type of up to 16 bits."""
    random, count = np.random.default_rng(seed), POINTS // 8

    def drawn() -> Array:
        signs, small = random.choice([-1, 1], count), np.exp2(random.uniform(-30, 0, count))
        edges = np.resize([0, -0.0, 1, -1, 2, -2, 0.5, 3, np.inf, -np.inf, np.nan], count)
        reals = [edges, signs * small, signs * (1 + small * random.uniform(-1, 1, count))]
        reals += [random.uniform(-reach, reach, count) for reach in (1, 10, 100, 800)]
        bits = from_bits(random.integers(0, 1 << type.bits, count, np.uint64), type)
        return random.permutation(np.concatenate([convert(np.concatenate(reals), F64, type), bits]))

    return from_bits(np.arange(POINTS) % (1 << type.bits), type) if type.bits <= 16 else drawn(), drawn()


def program(names: Sequence[str], type: ScalarType) -> str:
    tensor, lines = f"tensor<{POINTS}x{type}>", []
    for i, name in enumerate(names):
        operands = ["%x", "%y"][: len(OPS[name].operand_fields)]
        lines.append(f'%r{i} = "{name}"({", ".join(operands)}) : ({", ".join([tensor] * len(operands))}) -> {tensor}')
    results = ", ".join([tensor] * len(names))
    lines.append(f"return {', '.join(f'%r{i}' for i in range(len(names)))} : {results}")
    return f"func.func @main(%x: {tensor}, %y: {tensor}) -> ({results}) {{\n" + "\n".join(lines) + "\n}"


def results_of(
    backend: Backend, names: Sequence[str], type: ScalarType, operands: tuple[Array, Array]
) -> Iterator[tuple[str, Array]]:
    """Of the functions that the backend has. They share a program, since compiling takes longest."""
    (answer,) = backend.ask([Request(program(names, type), operands)])
    if answer.status == "done":
        yield from zip(names, answer.results, strict=True)
    elif len(names) > 1:
        for half in (names[: len(names) // 2], names[len(names) // 2 :]):
            yield from results_of(backend, half, type, operands)


def measured(name: str, type: ScalarType, operands: Sequence[Array], claim: Array) -> tuple[Array, Array]:
    """For each result, its share of the way from qreduce's to the end of the bound, and whether it is illegal."""
    executable = only_executable(program([name], type), None, None, None, qreduce.Limits())
    assert executable.function.body is not None
    op = executable.plan.instructions[executable.function.body][0].op
    assert isinstance(op, Pointwise)
    own = list(operands[: len(op.elements)])
    result = op.function(*own)
    bounds = allowed_results(op, own, result)
    got, value, low, high = (x.astype(np.float64) for x in (claim, result, bounds.low, bounds.high))
    is_judged = ~np.any([is_subnormal(x, type) | np.zeros(POINTS, bool) for x in own], axis=0)  # they may be flushed
    is_within = np.where(got != got, bounds.nan | (low != low), (low <= got) & (got <= high))
    share = (got - value) / (np.where(got > value, high, low) - value)
    return np.where(is_judged & np.isfinite(share) & (got != 0), share, 0), is_judged & ~is_within


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--backend", action="append")
    parser.add_argument("--type", action="append")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    types = [SCALAR_TYPES[name] for name in options.type or TYPES]
    for peer in options.backend or ["xla", "iree"]:
        cells = {}
        with opened(peer, jobs=1, timeout=600) as backend, np.errstate(all="ignore"):
            for type in types:
                operands = operands_of(type, options.seed)
                for name, claim in results_of(backend, NAMES, type, operands):
                    shares, is_illegal = measured(name, type, operands, claim)
                    wrong = f" ({is_illegal.sum()})" if is_illegal.any() else ""
                    cells[name, type] = f"{shares[~is_illegal].max(initial=0):.2f}{wrong}"
        print(f"| {backend.version} | {' | '.join(map(str, types))} |\n|---|{'--:|' * len(types)}")
        for name in NAMES:
            print(f"| {name} | {' | '.join(cells.get((name, type), '-') for type in types)} |")


if __name__ == "__main__":
    main()
