"""Any text gives diagnostics, and what verifies runs or raises a `qreduce.Error`. fuzz.py searches for longer."""

import collections
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from robustness.mutations import exercise, mutated
from robustness.other_formats import array_files, damaged_arrays, exercise_arrays
from support import ROOT, errors, fold

import qreduce

SEEDS = [path.read_text("utf-8") for path in sorted((ROOT / "examples").glob("*.mlir"))]


def test_mutated_examples():
    chance = random.Random(0)
    texts = [mutated(chance.choice(SEEDS), chance.choice(SEEDS), chance) for _ in range(1000)]
    outcomes = collections.Counter(map(exercise, texts))
    assert outcomes["ran"] > 50 and outcomes["refused"] > 50


def test_mutated_text_of_other_dialects():
    chance, seeds = random.Random(0), (ROOT / "tests/dialect/other_dialects.mlir").read_text("utf-8").split("// -----")
    outcomes = collections.Counter(exercise(mutated(*chance.sample(seeds, 2), chance)) for _ in range(200))
    assert outcomes["verified"] > 20 and outcomes["refused"] > 20


def test_damaged_arrays():
    chance, seeds = random.Random(0), array_files()
    outcomes = collections.Counter(
        exercise_arrays(damaged_arrays(*chance.sample(seeds, 2), chance)) for _ in range(300)
    )
    assert outcomes["read"] > 5 and outcomes["refused"] > 100


@given(st.sampled_from(SEEDS), st.integers(0, 1000), st.text(max_size=10))
def test_any_characters_at_any_place(seed, place, text):
    exercise(seed[:place] + text + seed[place:])


@given(st.binary())
def test_any_bytes(data):
    assert all(isinstance(found, qreduce.Diagnostic) for found in qreduce.verify(data))


def function(body, parameters=""):
    return f"func.func @main({parameters}) {{\n{body}\nreturn\n}}"


def doubling(mark, first, next):
    return f"{mark}a0 = {first}\n" + "".join(
        f"{mark}a{i + 1} = {next.replace('_', f'{mark}a{i}')}\n" for i in range(80)
    )


MANY_SIZES = f"tensor<{'999999999999999999x' * 400}i8>"
# Each of these once crashed, hung or was misread.
FINDINGS = {
    "a keyword's integer beyond 64 bits": (function(f"%i = stablehlo.iota dim = {10**30} : tensor<2xi8>"), "syntax"),
    "a record's integer beyond 64 bits": (
        function(f'%i = "stablehlo.iota"() {{iota_dimension = #stablehlo.dot<a = [{10**30}]>}} : () -> tensor<2xi8>'),
        "iota_i1",
    ),
    "an unranked result": (
        function("%r = stablehlo.reshape %x : (tensor<2xi8>) -> tensor<*xi8>", "%x: tensor<2xi8>"),
        "result-type",
    ),
    "an undefined value outside a function": ('"other.op"(%x) : (tensor<i8>) -> ()', "undefined-value"),
    "a misspelt module, which hid its functions": (
        f'"builtin.modul"() ({{ {function("")} }}) : () -> ()',
        "unknown-op",
    ),
    "an op beside a module, which was a program of its own": (
        f"%c = stablehlo.constant dense<1> : tensor<i8>\nmodule {{ {function('')} }}",
        "misplaced-op",
    ),
    "attribute aliases that double": (doubling("#", "[1]", "[_, _]"), "syntax"),
    "type aliases that double": (doubling("!", "tuple<>", "tuple<_, _>"), "syntax"),
    "a million results in a few bytes": (function("%r:1000000 = other.op"), "syntax"),
    "a size too long to print": (
        function(f"%r = stablehlo.reshape %x : ({MANY_SIZES}) -> tensor<i8>", f"%x: {MANY_SIZES}"),
        "limit-exceeded",
    ),
}


@pytest.mark.parametrize("name", FINDINGS)
def test_findings(name):
    text, label = FINDINGS[name]
    assert exercise(text) == "refused"
    assert errors(text) == [label]


def test_an_undefined_value_keeps_its_name_when_printed_again():
    printed = str(qreduce.parse(function('"other.op"(%x) : (i8) -> ()')))
    assert str(qreduce.parse(printed)) == printed


def test_several_programs_keep_their_aliases_when_printed_again():
    module = "module { func.func @f() { return loc(#here) } }\n"
    assert exercise(f'#here = loc("a.py":1:2)\n{module}{module}') == "ran"


def test_values_outside_functions_keep_their_uses_when_printed():
    assert exercise('%x = "other.op"() : () -> i8\n"other.op"(%x) : (i8) -> ()') == "verified"


@pytest.mark.parametrize("key", ["func.return", "return", "module", "i32", "loc", "a$b.c"])
def test_an_attribute_may_have_any_name(key):
    assert exercise(function(f'"other.op"() {{"{key}" = 1}} : () -> ()')) == "verified"


def test_a_message_stays_short_whatever_the_types():
    scales = ", ".join(["0.5"] * 5000)
    found = qreduce.verify(fold(5000, f"!quant.uniform<i8:f32:0, {{{scales}}}>"))
    assert found
    assert all(len(diagnostic.message) < 2100 for diagnostic in found)
