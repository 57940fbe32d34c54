"""After a syntax error, reading goes on at the next function."""

import pytest
from support import fold

import qreduce

GOOD = fold(4, "i32")
LINES = GOOD.count("\n")
WRONG = GOOD.replace("@main", "@wrong").replace("i64: 0", "i64: 3")
BREAKS = {
    "a stray comma": ("%a, %b :", "%a,, %b :"),
    "an open parenthesis": ("(%x, %init)", "(%x, %init"),
    "an open string": ('reduce"', "reduce"),
    "an open angle bracket": ("dense<0>", "dense<0"),
    "no last brace": ("\n}\n", "\n\n"),
    "a broken signature": ("(%x:", "(%x"),
}


def errors_by_function(text, first_line=1):
    found = [each for each in qreduce.verify(text) if each.severity == "error"]
    return [((each.line - first_line) // LINES, each.label) for each in found]


@pytest.mark.parametrize("wrapping", ["\n%s", "module @m attributes {a.b = 1} {\n%s}"])
@pytest.mark.parametrize("name", BREAKS)
def test_the_functions_around_a_broken_one_are_checked(name, wrapping):
    text = wrapping % (WRONG.replace("@wrong", "@before") + GOOD.replace(*BREAKS[name]) + WRONG)
    assert errors_by_function(text, first_line=2) == [(0, "reduce_c4"), (1, "syntax"), (2, "reduce_c4")]


def test_each_broken_function_has_its_error():
    broken = GOOD.replace(*BREAKS["a stray comma"])
    assert errors_by_function(broken + WRONG + broken) == [(0, "syntax"), (1, "reduce_c4"), (2, "syntax")]


def test_a_call_of_a_broken_function_is_no_second_error():
    caller = "func.func @caller() {\n call @main() : () -> ()\n return\n}"
    assert errors_by_function(GOOD.replace(*BREAKS["a stray comma"]) + caller) == [(0, "syntax")]


def test_aliases_and_modules_hold_past_a_fault():
    broken, aliased = GOOD.replace(*BREAKS["a stray comma"]), GOOD.replace("tensor<4xi32>", "!row")
    text = f"!row = tensor<4xi32>\nmodule {{\n{broken}{aliased.replace('@main', '@f')}}}\nmodule {{\n{aliased}}}"
    assert [found.label for found in qreduce.verify(text)] == ["syntax"]


def test_what_was_read_in_part_does_not_run():
    with pytest.raises(qreduce.ParseError):
        qreduce.run(GOOD + GOOD.replace("@main", "@other").replace(*BREAKS["a stray comma"]), [1, 2, 3, 4])
