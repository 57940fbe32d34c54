"""Changes a constant, an op, an axis or an init in a right rewrite, and holds `diff --exact` to brute force.

    python tests/mutant_rewrites.py FIRST_SEED LAST_SEED

Each seed gives one pair and up to eight mutants of it. Brute force runs all inputs at once, along the first axis.
"""

import math
import random
import sys
from collections import Counter
from typing import NamedTuple
from unittest import mock

import numpy as np
from rewriting import (
    Writer,
    argument_types,
    clamp,
    compare,
    concatenate,
    constant,
    dot,
    gather,
    iota,
    maximum,
    minimum,
    on_storage,
    op,
    quantized,
    scatter,
    select,
    storage_of,
)

import qreduce
from qreduce.analysis.bits import same
from qreduce.queries.diff.proof import prover
from qreduce.spec.conversion import from_bits

MUTANTS = 8
SMALL, WIDE = ["i4", "ui4"], ["i4", "ui4", "i8", "ui8", "i16", "i32", "ui32", "i64", "ui64"]
FLOATS = ["f16", "bf16", "f32"]


class Rewrite(NamedTuple):
    signature: object  # without the first axis
    first: object
    second: object
    others: tuple = ()  # programs that give the other results that the first allows
    is_defined: object = None
    arithmetic: str = "standard"


def floats(x, element):
    """Four bits pick among values that include NaN, the infinities and both zeros. No table sees through two."""
    half = [0.0, 1.0, 1.5, 3.0, 2048.0, 2.0**-24, math.inf]
    pool = constant(np.array([*half, math.nan, 0.1, *(-number for number in half)]), element)
    return gather(pool, x)


def expression(draw, depth, element, leaves):
    """A function of the arguments. Its shape is fixed now, so that each call writes the same program."""
    is_float = element in FLOATS
    if depth == 0:
        i = draw.randrange(leaves)
        return lambda xs: xs[i].to(element)
    a, b, c = (expression(draw, draw.randrange(depth), element, leaves) for _ in range(3))
    type = storage_of(element)
    numbers = (
        [0.0, -0.0, 1.0, -1.0, 2.0, 0.5, 3.0, -4.0] if is_float else [0, 1, 2, 3, 4, 7, -1, -2, type.max, type.min]
    )
    k, m = (draw.choice([n for n in numbers if is_float or n >= type.min]) for _ in range(2))
    names = ["add", "subtract", "multiply", "maximum", "minimum", "divide"]
    names += [] if is_float else ["and", "or", "xor", "remainder", "shift_left", "shift_right_arithmetic"]
    names += [] if is_float else ["shift_right_logical", "add", "subtract"]
    name, direction = draw.choice(names), draw.choice(["LT", "LE", "GT", "GE", "EQ", "NE"])
    unary = draw.choice(["negate", "abs", "floor", "round_nearest_even"] if is_float else ["negate", "not"])
    unary = "abs" if type.kind == "signed" and draw.random() < 0.3 else unary
    inner = expression(draw, depth - 1, draw.choice(FLOATS + WIDE[2:6] if is_float else WIDE + FLOATS[2:]), leaves)
    return draw.choice([
        lambda xs: op(name, a(xs), b(xs)),
        lambda xs: op(name, a(xs), b(xs)),
        lambda xs: op(name, a(xs), k),
        lambda xs: op(name, a(xs) + b(xs), k),
        lambda xs: op(name, a(xs) * k + b(xs) * k + m, k),
        lambda xs: maximum(op(name, a(xs), k), op(name, b(xs), k)),
        lambda xs: op(unary, a(xs)),
        lambda xs: inner(xs).to(element),
        lambda xs: clamp(min(k, m), a(xs) - b(xs), max(k, m)),
        lambda xs: select(compare(direction, a(xs), b(xs)), a(xs), b(xs)),
        lambda xs: select(compare(direction, a(xs), k), b(xs), c(xs)),
        lambda xs: select(compare(direction, a(xs), b(xs)), c(xs), k),
        lambda xs: compare(direction, a(xs) + k, b(xs)).to(element),
    ])  # fmt: skip


def any_integers(draw):
    signature = draw.choice([[draw.choice(SMALL) for _ in range(3)], ["i8", "ui4"], ["ui8", "i4"]])
    function = expression(draw, 3, draw.choice(WIDE), len(signature))
    return Rewrite(signature, *[lambda *xs: function(xs)] * 2)


def any_floats(draw):
    function = expression(draw, 3, draw.choice(FLOATS), 2)
    return Rewrite(draw.choice(["f8E5M2 f4E2M1FN", "f8E5M2 f8E5M2"]), *[lambda *xs: function(xs)] * 2)


def one_wide_value(draw):
    element = draw.choice(["f16", "bf16", "i16", "ui16"])
    function = expression(draw, 3, draw.choice([element, "f32" if "f" in element else "i32"]), 1)
    return Rewrite(element, *[lambda *xs: function(xs)] * 2)


def division(draw):
    divisor, bits = draw.randrange(2, 40), draw.randrange(1, 5)
    shift, mask = 9 + (divisor - 1).bit_length(), (1 << bits) - 1
    magic = -(-(1 << shift) // divisor)
    first, second = draw.choice([
        (lambda x: maximum(x, 0) / divisor, lambda x: (maximum(x, 0) * magic) >> shift),
        (lambda x: x / divisor, lambda x: ((x * magic) >> shift) - (x >> 31)),
        (lambda x: x / (mask + 1), lambda x: (x + ((x >> 31) & mask)) >> bits),
        (lambda x: x % divisor, lambda x: x - x / divisor * divisor),
        (lambda x: x & mask, lambda x: x - ((x >> bits) << bits)),
        (lambda x: (x + (mask + 1) // 2) >> bits, lambda x: (x >> bits) + ((x & mask) > (mask >> 1)).to("i32")),
        (lambda x: (x >> bits) >> 2, lambda x: x >> (bits + 2)),
        (lambda x: x / divisor / 3, lambda x: x / (3 * divisor)),
    ])  # fmt: skip
    return Rewrite("i8 i4", *(lambda x, y, f=f: f(x.to("i32") + y.to("i32") * 7) for f in (first, second)))


def split_reduction(draw):
    element, name = draw.choice(WIDE), draw.choice(["add", "maximum", "minimum", "or", "xor", "multiply"])
    type = storage_of(element)
    init = {"maximum": type.min, "minimum": type.max, "multiply": 1}.get(name, 0)
    second = draw.choice([
        lambda x: x.to(element).reduce(name, init, 2).reduce(name, init, 1),
        lambda x: x.transpose(0, 2, 1).to(element).reshape(-1, 6).reverse(1).reduce(name, init, 1),
        lambda x: op(name, x[:, 0].to(element), x[:, 1].to(element)).reduce(name, init, 1),
        lambda x: x.to(element).pad(init, [(0, 0), (1, 0), (0, 2)]).reduce(name, init, 1, 2),
    ])  # fmt: skip
    return Rewrite([f"2x3x{draw.choice(['i2', 'ui2'])}"], lambda x: x.to(element).reduce(name, init, 1, 2), second)


def moved_across_a_reduction(draw):
    element, k = draw.choice(WIDE[2:]), draw.randrange(1, 100)
    step = draw.choice([lambda x: x / k, lambda x: x >> k % 3, lambda x: minimum(x, k % 4), lambda x: x + k])
    first, second = draw.choice([
        (lambda x: step(x.to(element)).max(1), lambda x: step(x.max(1).to(element))),
        (lambda x: (x.to(element) * k + 1).sum(2), lambda x: x.to(element).sum(2) * k + 2),
        (lambda x: x.to(element).transpose(0, 2, 1).sum(1), lambda x: x.reverse(2).to(element).sum(2)),
    ])  # fmt: skip
    return Rewrite("2x2xui2", first, second)


def float_maximum(draw):
    element, k = draw.choice(FLOATS), draw.choice([0.5, 3.0, 1e-3, 100.0])
    first, second = draw.choice([
        (lambda x: (x * k).max(1), lambda x: x.max(1) * k),
        (lambda x: (x + k).max(1), lambda x: x.max(1) + k),
        (lambda x: (x / k).max(1), lambda x: x.max(1) / k),
        (lambda x: maximum(x, 0.0).max(1), lambda x: maximum(x.max(1), 0.0)),
        (lambda x: clamp(-0.0, x, k).max(1), lambda x: clamp(-0.0, x.max(1), k)),
        (lambda x: x.max(1), lambda x: -(-x).reduce("minimum", math.inf, 1)),
        (lambda x: (x * k).to("i8").max(1), lambda x: (x * k).to("i8").reverse(1).max(1)),
    ])  # fmt: skip
    return Rewrite("3xui4", *(lambda x, f=f: f(floats(x, element)) for f in (first, second)))


def _trees(zero):
    """Of three terms. One more zero does all that any number of them can."""
    trees = [lambda x: (x[:, 0] + x[:, 1]) + x[:, 2], lambda x: x[:, 0] + (x[:, 1] + x[:, 2])]
    return trees + [lambda x, tree=tree: tree(x) + zero for tree in trees]


def _split_sum(draw, zero):
    return draw.choice([
        lambda x: x[:, 0] + x[:, 1:].reduce("add", zero, 1),
        lambda x: x.pad(zero, [(0, 0), (1, 0)]).reshape(-1, 2, 2).reduce("add", zero, 2).reduce("add", zero, 1),
        lambda x: concatenate([x[:, :1], x[:, 1:2] + x[:, 2:]], 1).reduce("add", zero, 1),
        *_trees(zero),
    ])  # fmt: skip


def float_sum(draw):
    element = draw.choice(FLOATS)
    functions = [lambda x: x.sum(1), _split_sum(draw, 0.0), *_trees(0.0)]
    first, second, *others = (lambda x, f=f: f(floats(x, element)) for f in functions)
    return Rewrite("3xui4", first, second, others)


def float_dot(draw):
    weights = np.array([draw.choice([1.0, -1.0, 3.0, 0.1]) for _ in range(3)])

    def product(x, part):
        return dot(x[:, part], constant(weights[part], "f32"))

    second = draw.choice([
        lambda x: product(x, slice(1)) + product(x, slice(1, 3)),
        lambda x: _split_sum(random.Random(weights.sum()), 0.0)(x * weights),
    ])  # fmt: skip
    functions = [lambda x: product(x, slice(3)), second, *(lambda x, f=f: f(x * weights) for f in _trees(0.0))]
    first, second, *others = (lambda x, f=f: f(floats(x, "f32")) for f in functions)
    return Rewrite("3xui4", first, second, others)


def saturating_sum(draw):
    zero = draw.randrange(-3, 4)
    element = quantized("i4", draw.choice([0.5, 0.3, 2.0]), zero)
    return Rewrite([f"3x{element}"], lambda x: x.reduce("add", zero, 1), _split_sum(draw, zero), _trees(zero))


def quantized_sum(draw):
    zero, other, scale = draw.randrange(-8, 8), draw.randrange(-9, 9), draw.choice([0.5, 0.3, 0.01])
    storage = draw.choice(["i8", "i16", "i32"])
    return Rewrite(
        [f"3x{quantized('i4', scale, zero)}"],
        lambda x: x.reduce("add", zero, 1, element=quantized(storage, scale, other)),
        on_storage(lambda x: x.to(storage).sum(1) + (other - 3 * zero)),
        arithmetic=draw.choice(["standard", "fixed-double"]),
    )


def rescale(draw):
    zero, other, shift = draw.randrange(-8, 8), draw.randrange(-8, 8), draw.randrange(1, 4)
    element, result = quantized("i8", 0.25, zero), quantized("i4", 0.25 * 2**shift, other)

    @on_storage
    def second(x, y):
        total = clamp(-128 - zero, x.to("i32") + y.to("i32") - zero, 127 - zero)
        return clamp(-8, ((total + (1 << shift - 1)) >> shift) + other, 7).to("i4")

    def first(x, y):
        return (x + y.to(element)).to(result)

    return Rewrite([element, quantized("i4", 0.25)], first, second, arithmetic="fixed-single")


def quantized_dot(draw):
    zero, other, shift = draw.randrange(-2, 2), draw.randrange(-4, 4), draw.randrange(0, 3)
    signature = [f"3x{quantized('i2', 0.5, zero)}", f"3x{quantized('i2', 0.25)}"]
    result = quantized("i8", 0.125 / 2**shift, other)
    second = on_storage(lambda x, y: (dot(x.to("i8") - zero, y.to("i8"), 1, 1, batch=1) << shift) + other)
    return Rewrite(signature, lambda x, y: dot(x, y, 1, 1, result, batch=1), second)


def decimal_dot(draw):
    """The result's scale may be a little off the product of the others, and f16 loses more."""
    zero, scale, expressed = draw.randrange(-2, 2), draw.choice([0.3, 0.07, 1.1]), draw.choice(["f32", "f16"])
    signature = [f"3x{quantized('i2', scale, zero, expressed)}", f"3x{quantized('i2', 0.1, 0, expressed)}"]
    result = quantized("i8", f"{scale * draw.choice([0.1, 0.1, 0.101, 0.104]):.6f}", 1, expressed)
    second = on_storage(lambda x, y: dot(x.to("i8") - zero, y.to("i8"), 1, 1, batch=1) + 1)
    return Rewrite(signature, lambda x, y: dot(x, y, 1, 1, result, batch=1), second)


def zero_point_in_a_dot(draw):
    element, zero = draw.choice(WIDE), draw.randrange(1, 7)
    return Rewrite(
        "3xi2 3xui2",
        lambda x, y: dot(x.to(element) - zero, y.to(element), 1, 1, batch=1),
        lambda x, y: (x.to(element) * y.to(element)).sum(1) - y.to(element).sum(1) * zero,
    )


def windows(draw):
    name, init = draw.choice([("add", 0), ("maximum", -128), ("minimum", 127), ("or", 0)])
    size, stride, pairs = draw.randrange(2, 4), draw.randrange(1, 3), [(0, 0), (draw.randrange(3), draw.randrange(2))]
    second = draw.choice([
        lambda x: x.to("i8").pad(init, pairs).window(name, init, [1, size], [1, stride]),
        lambda x: x.to("i8").window(name, init, [1, size], padding=pairs)[:, ::stride],
    ])  # fmt: skip
    return Rewrite("5xi2", lambda x: x.to("i8").window(name, init, [1, size], [1, stride], pairs), second)


def scatters(draw):
    name, init = draw.choice([("add", 0), ("maximum", -128), ("or", 0), ("multiply", 1)])
    size, start = draw.randrange(1, 4), draw.randrange(-2, 3)

    def first(i, u):
        return scatter(constant(start, "i8", (i.shape[0], size)), i, u.to("i8"), name, batched=True)

    def second(i, u):
        shape = (i.shape[0], size, 2)
        hits = compare("EQ", iota(shape, 1), i.to("i32").broadcast(shape, [0, 2]))
        return op(name, select(hits, u.to("i8").broadcast(shape, [0, 2]), init).reduce(name, init, 2), start)

    return Rewrite([f"2x{draw.choice(['i2', 'ui2'])}", "2xi4"], first, second)


def stores(draw):
    """With unique indices the region does not matter, and without them either update may win."""
    flags = draw.choice(["unique_indices", ""])

    def stored(body, turn=lambda x: x, flags=""):
        return lambda i, u: scatter(constant(0, "i4", (i.shape[0], 4)), turn(i), turn(u), body, flags, batched=True)

    if flags:
        first, second = stored(lambda a, b: b, flags=flags), stored(draw.choice(["or", "add", "xor"]))
        return Rewrite("2xui2 2xi4", first, second, is_defined=lambda i, u: i[:, 0] != i[:, 1])
    turned = stored(lambda a, b: b, lambda x: x.reverse(1))
    return Rewrite("2xui2 2xi4", stored(lambda a, b: b), stored(lambda a, b: b + 0), [turned])


def reversed_scatter(draw):
    element, start = draw.choice(FLOATS), draw.choice([1.0, 0.1, -0.0])

    def added(turn):
        def program(i, u):
            updates = turn(floats(u, element) * 3.0)
            return scatter(constant(start, element, (i.shape[0], 2)), turn(i), updates, "add", batched=True)

        return program

    turned = added(lambda x: x.reverse(1))
    return Rewrite("2xi2 2xui4", added(lambda x: x), turned, [turned])


def gathers(draw):
    k = draw.randrange(1, 5)

    def second(x, i):
        shape = (i.shape[0], 1, 3)
        hits = compare("EQ", iota(shape, 2), clamp(0, i.to("i32"), 2).broadcast(shape, [0, 1]))
        return select(hits, x.to("i16").broadcast(shape, [0, 2]), 0).sum(2) * k

    return Rewrite("3xi2 1xi4", lambda x, i: gather(x.to("i16") * k, i, batched=True), second)


KINDS = [any_integers, any_floats, division, split_reduction, any_integers, moved_across_a_reduction, float_maximum]
KINDS += [float_sum, any_integers, saturating_sum, quantized_sum, rescale, zero_point_in_a_dot, any_floats, windows]
KINDS += [scatters, stores, gathers, one_wide_value, float_dot, quantized_dot, reversed_scatter, decimal_dot]


def written(function, rewrite, count, change=None):
    types = [((count, *shape), element) for shape, element in argument_types(function, rewrite.signature)]
    return Writer(function, types, change)


def every_input(rewrite):
    types = [(shape, storage_of(element)) for shape, element in argument_types(rewrite.first, rewrite.signature)]
    rest, arguments = np.arange(1 << sum(math.prod(shape) * type.bits for shape, type in types)), []
    for shape, type in types:
        columns = []
        for _ in range(math.prod(shape)):
            rest, bits = np.divmod(rest, 1 << type.bits)
            columns.append(from_bits(bits, type))
        arguments.append(np.stack(columns, 1).reshape(-1, *shape))
    return arguments


def trials(seed, mutants=MUTANTS):
    """For the pair and then each valid mutant: whether it is right, the verdict, and the texts."""
    draw = random.Random(seed)
    rewrite = KINDS[seed % len(KINDS)](draw)
    arguments = every_input(rewrite)

    def results(function, change=None):
        text = written(function, rewrite, len(arguments[0]), change).text
        return qreduce.run(text, *arguments, arithmetic=rewrite.arithmetic, engine="numpy")[0]

    allowed = list(map(results, [rewrite.first, *rewrite.others]))
    counts = rewrite.is_defined(*arguments) if rewrite.is_defined else slice(None)
    first, sites = written(rewrite.first, rewrite, 1).text, written(rewrite.second, rewrite, 1).sites
    changes, parsed = [(i, k) for i, count in enumerate(sites) for k in range(count)], qreduce.parse(first)
    for change in [None, *draw.sample(changes, min(mutants, len(changes)))]:
        try:
            theirs = results(rewrite.second, change)
        except qreduce.InvalidProgram:
            assert change, seed
            continue
        is_right = bool(np.any([same(ours, theirs) for ours in allowed], axis=0)[counts].all())
        second = written(rewrite.second, rewrite, 1, change).text
        with mock.patch.object(prover, "LARGE", prover.LARGE * (seed % 2)):  # so that the ways for tensors are taken
            found = qreduce.diff(parsed, second, exact=True, arithmetic=rewrite.arithmetic, cases=8)
        yield bool(change), is_right, found.verdict, f"// seed {seed}\n{first}// -----\n{second}"


def is_false(is_right, verdict):
    return verdict == ("differs" if is_right else "proved")


if __name__ == "__main__":
    tally = Counter()
    with np.errstate(all="ignore"):
        for seed in range(int(sys.argv[1]), int(sys.argv[2]) + 1):
            for is_mutant, is_right, verdict, pair in trials(seed):
                tally["mutant" if is_mutant else "pair", "right" if is_right else "wrong", verdict] += 1
                if is_false(is_right, verdict) or verdict == "undecided":
                    print(f"// {'FALSE ' * is_false(is_right, verdict)}{verdict}\n{pair}", file=sys.stderr)
    for key, count in sorted(tally.items()):
        print(count, *key)
    sys.exit(any(is_false(truth == "right", verdict) for _, truth, verdict in tally))
