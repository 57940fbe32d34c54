"""Every op has traits, and each that an elementwise op claims holds by brute force on every type that it takes."""

import itertools
import math
from dataclasses import replace
from functools import cache, lru_cache

import numpy as np
import pytest
from support import assert_same_bits

from qreduce.dialect.attributes import Enum, Number
from qreduce.dialect.builder import Builder, program_of
from qreduce.dialect.types import F64, I1, I32, SCALAR_TYPES, scalar_tensor
from qreduce.spec.conversion import convert, from_bits, to_bits
from qreduce.spec.pointwise import Pointwise
from qreduce.spec.registry import OPS
from qreduce.spec.traits import OPAQUE, Traits

TYPES = [type for name, type in SCALAR_TYPES.items() if name != "index" and type.kind != "complex"]
ELEMENTWISE = [op for name, op in OPS.items() if issubclass(op, Pointwise) and not op.is_core and "@" not in name]
ATTRIBUTES = {
    # EQ and NE are monotone only where the operands' ranges are apart, which analyses see to.
    "compare": [{"comparison_direction": Enum("comparison_direction", word)} for word in ("LT", "GE")],
    "reduce_precision": [{"exponent_bits": Number(3, I32), "mantissa_bits": Number(1, I32)}],
}
MOST_VALUES = {1: 1 << 8, 2: 1 << 8, 3: 1 << 4}  # of each operand, by their number


@cache
def values_of(type, most):
    """All of a small type. Of another, its edges and a sample. They ascend, with NaN last."""
    random, unsigned = np.random.default_rng(0), f"u{type.dtype.itemsize}"
    if 1 << type.bits <= most:
        values = from_bits(np.arange(1 << type.bits), type)
    else:
        ends = [type.min, type.max] if type.is_integer else [math.inf, -math.inf, math.nan, -0.0, 0.5, -0.5]
        edges = np.array([0, 1, -1, 2, -2, *ends, *random.uniform(-9, 9, min(most // 4, 16))], np.float64)
        bits = random.integers(0, 1 << type.bits, min(most // 4, 24), unsigned)
        values = np.concatenate([convert(edges, F64, type), from_bits(bits, type)])
    return values[np.argsort(reals(values), kind="stable")]


def reals(values):
    """Exactly."""
    return values.astype(np.float64) if values.dtype.name.startswith(("float", "bfloat")) else values.astype(object)


class Table:
    """An op's results for all combinations of operands."""

    def __init__(self, op, traits):
        self.op, self.traits, self.function = op, traits, op.function
        self.type, self.result_type = op.elements[-1], op.result.element
        axes = [values_of(element, MOST_VALUES[len(op.elements)]) for element in op.elements]
        self.operands = np.meshgrid(*axes, indexing="ij")
        self.result = np.asarray(op.function(*self.operands))
        exact = np.float64 if self.type.kind == "float" or self.type.bits <= 16 else object
        self.xs = [x.astype(exact) for x in self.operands]
        self.y = self.result.astype(np.float64 if self.result_type.kind == "float" else exact)
        self.is_number = np.asarray(self.y == self.y, bool)


def instance(kind, operands, result, attributes):
    builder = Builder()
    builder.emit(kind.name, [builder.value(scalar_tensor(t)) for t in operands], [scalar_tensor(result)], attributes)
    return kind(builder.operations[0], program_of([]))


def instances(kind):
    for type, attributes in itertools.product(TYPES, ATTRIBUTES.get(kind.label, [{}])):
        operands = [type if type in row.elements else I1 for row in kind.operand_fields]
        for result in TYPES if kind.traits.is_cast else dict.fromkeys([type, I1]):
            op = instance(kind, operands, result, attributes)
            if operands[-1] is type and not op.violations():
                yield op


@lru_cache(1)
def unlimited(t):
    """Where `on_integers` is defined, and what it gives there."""
    last = t.xs[-1]
    is_defined = (last != 0) if t.traits.divides else np.ones(last.shape, bool)
    if t.traits.shifts:  # a right shift of the other kind takes the top bit for what it is not, and so wraps
        is_other = t.op.label == ("shift_right_logical" if t.type.kind == "signed" else "shift_right_arithmetic")
        has_top_bit = to_bits(t.operands[0], t.type) >> t.type.bits - 1 == 1
        is_defined = (last >= 0) & (last < t.type.bits) & ~(has_top_bit & is_other)
    exact = np.zeros(last.shape, object)
    integers = [x[is_defined].astype(np.int64 if x.dtype != object else object).astype(object) for x in t.xs]
    exact[is_defined] = np.frompyfunc(t.traits.on_integers, len(t.xs), 1)(*integers)
    return is_defined, exact, (exact < t.result_type.min) | (exact > t.result_type.max)


def on_integers(t):
    if t.type.is_integer and t.result_type.is_integer:
        is_defined, exact, wraps = unlimited(t)
        assert (exact % (1 << t.result_type.bits) == to_bits(t.result, t.result_type))[is_defined].all()
        assert t.traits.may_wrap or t.traits.is_cast or t.traits.divides or t.traits.shifts or not wraps.any()


def is_monotone(t):
    counts = t.is_number & np.all([(x >= t.traits.domain[0]) & (x <= t.traits.domain[1]) for x in t.xs], axis=0)
    if t.type.is_integer and t.result_type.is_integer and t.traits.on_integers:
        is_defined, _, wraps = unlimited(t)
        counts &= is_defined & ~wraps
    for axis, side in itertools.product(range(len(t.xs)), (-1, 1)):
        reaches_zero = (t.xs[axis] == 0) & (not t.traits.divides) & (t.result_type is not I1 or len(t.xs) > 1)
        assert_monotone(t.y, counts & ((t.xs[axis] * side > 0) | reaches_zero), axis)


def assert_monotone(y, counts, axis):
    y, counts = np.moveaxis(y, axis, 0), np.moveaxis(np.asarray(counts, bool), axis, 0)
    rises = np.maximum.accumulate(np.where(counts, y, -math.inf)) == y
    falls = np.minimum.accumulate(np.where(counts, y, math.inf)) == y
    assert np.all((rises | ~counts).all(0) | (falls | ~counts).all(0))


def is_power(t):
    for axis in (0, 1) if t.type.kind == "float" else ():
        assert_monotone(t.y, t.is_number & (t.xs[0] > 0) & (t.xs[1] == t.xs[1]), axis)


def is_commutative(t):
    assert_same_bits(t.result, t.result.T)


def is_associative(t):
    if t.type.kind != "float" or t.traits.accuracy == "exact":
        (a, b, c), f = np.meshgrid(*[values_of(t.type, 16)] * 3), t.function
        assert_same_bits(f(f(a, b), c), f(a, f(b, c)))


def identity(t):
    values = values_of(t.type, 1 << 8)
    numbers = values[values == values]
    element = {
        "zero": convert(np.array(-0.0), F64, t.type),
        "one": convert(np.array(1.0), F64, t.type),
        "all ones": from_bits(np.array((1 << t.type.bits) - 1), t.type),
        "least": numbers[:1],
        "greatest": numbers[-1:],
    }[t.traits.identity]
    if element == element:  # f8E8M0FNU has no zero
        assert_same_bits(t.function(values, element), values)


def domain(t):
    low, high = t.traits.domain
    is_outside = np.any([(x < low) | (x > high) for x in t.xs], axis=0)
    if np.isnan(convert(np.array(math.nan), F64, t.type)):
        assert not t.is_number[is_outside].any()


def image(t):
    """Each end may be rounded outward."""
    ends = reals(convert(np.array(t.traits.image, np.float64), F64, t.result_type))
    low, high = np.fmin(ends[0], t.traits.image[0]), np.fmax(ends[1], t.traits.image[1])
    counts = t.is_number & (t.xs[0] != t.type.min if t.traits.may_wrap and t.type.is_integer else True)
    assert ((t.y >= low) & (t.y <= high))[counts].all()


def picks(t):
    positions = t.op.moved_operands() or range(len(t.xs))
    is_picked = [to_bits(t.operands[i], t.type) == to_bits(t.result, t.type) for i in positions]
    is_nan = ~t.is_number & np.any([t.xs[i] != t.xs[i] for i in positions], axis=0)
    assert np.all(np.any(is_picked, axis=0) | is_nan)


def is_bitwise(t):
    operands, result = [to_bits(x, t.type) for x in t.operands], to_bits(t.result, t.type)
    for bit in range(t.type.bits):
        rows = sum((x >> bit & 1) << i for i, x in enumerate([result, *operands]))
        assert len(np.unique(rows)) == len(np.unique(rows >> 1))


def accuracy(t):
    """Rounded from f64, a basic op gives what one rounding of the exact result does."""
    if t.type.kind != "float" or t.op.label in ("next_after", "reduce_precision"):  # these go by their type's steps
        return
    result = I1 if t.result_type is I1 else F64
    wide = t.op.with_types([F64 if element is t.type else element for element in t.op.elements], result)
    exact = np.asarray(
        wide.function(*[convert(x, a, b) for x, a, b in zip(t.operands, t.op.elements, wide.elements, strict=True)])
    )
    if t.traits.accuracy == "rounded":
        assert np.array_equal(t.y, convert(exact, result, t.result_type).astype(t.y.dtype), t.y.dtype != object)
    else:  # a tiny type may end below the next integer, or have no zero
        finite = t.xs[-1][np.isfinite(t.xs[-1])]
        assert (t.y == exact)[(exact >= finite.min()) & (exact <= finite.max())].all()


def is_cast(t):
    is_held = np.isin(t.xs[0], reals(values_of(t.result_type, 1 << 8)))
    assert (t.y == t.xs[0])[is_held].all()


def is_sum(t):
    if t.type is F64:
        assert any(np.array_equal(t.y, t.xs[0] + sign * t.xs[1], equal_nan=True) for sign in (1, -1))


def leaves_remainder(t):
    x, divisor = t.xs
    counts = t.is_number & (divisor != 0) & (abs(x) < math.inf) & (divisor == divisor)
    assert ((abs(t.y) < abs(divisor)) & ((t.y == 0) | ((t.y < 0) == (x < 0))))[counts].all()


def counts_bits(t):
    bits = to_bits(t.result, t.type)
    assert (bits <= t.type.bits).all()


def slope(t):
    if t.type is F64:
        assert not np.any(abs(np.diff(t.y)) > t.traits.slope * np.diff(t.xs[0]) + 1e-15)


CHECKS = {
    check.__name__: check
    for check in (
        *(on_integers, is_monotone, is_power, is_commutative, is_associative, identity, domain, image, picks),
        *(is_bitwise, is_cast, is_sum, leaves_remainder, counts_bits, slope),
    )
} | {"moves": picks}


def check(kind, traits):
    claims = [check for name, check in CHECKS.items() if getattr(traits, name) != getattr(OPAQUE, name)]
    claims += [accuracy] * (traits.accuracy != "approximate")
    with np.errstate(all="ignore"):
        for op in instances(kind) if claims else ():
            table = Table(op, traits)
            for claim in claims:
                try:
                    claim(table)
                except AssertionError as error:
                    raise AssertionError(f"{claim.__name__} on {op.operand_types} -> {op.result}") from error


def test_every_op_has_traits():
    assert [name for name, op in OPS.items() if not isinstance(getattr(op, "traits", None), Traits)] == []


@pytest.mark.parametrize("kind", ELEMENTWISE, ids=lambda kind: kind.name)
def test_what_an_op_claims_holds(kind):
    assert kind.label == "complex" or next(instances(kind), None)
    check(kind, kind.traits)


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("sine", {"is_monotone": True}),
        ("sine", {"slope": 0.9}),
        ("subtract", {"is_commutative": True}),
        ("subtract", {"is_associative": True}),
        ("add", {"identity": "one"}),
        ("add", {"accuracy": "exact"}),
        ("add", {"is_bitwise": True}),
        ("add", {"picks": True}),
        ("add", {"may_wrap": False}),
        ("multiply", {"is_sum": True}),
        ("divide", {"on_integers": lambda x, y: x // y}),
        ("divide", {"leaves_remainder": True}),
        ("log_plus_one", {"domain": (0, math.inf)}),
        ("tanh", {"image": (0, 1)}),
        ("not", {"counts_bits": True}),
    ],
)
def test_a_false_claim_is_caught(name, claim):
    kind = OPS[f"stablehlo.{name}"]
    with pytest.raises(AssertionError):
        check(kind, replace(kind.traits, **claim))
