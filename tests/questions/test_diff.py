import numpy as np
import pytest
from support import command, fold, region

import qreduce

ROW, Q8 = "tensor<16xf32>", "!quant.uniform<i8:f32, 0.5:3>"


def assert_found(first, second, *given, **options):
    found = qreduce.diff(first, second, *given, **options)
    assert found.differs, found
    one, other = (qreduce.run(text, *found.witness)[found.result][found.index] for text in (first, second))
    assert not np.isclose(float(one), float(other), rtol=1e-4, atol=1e-5, equal_nan=True)
    return found


def scaled(op, number):
    return f"%c = stablehlo.constant dense<{number}> : {ROW}\n%t = stablehlo.{op} %x, %c : {ROW}"


@pytest.mark.parametrize("element", ["f32", "bf16", "!quant.uniform<i8:f32, 0.5>"])
def test_a_change_of_order_is_tolerated(program, reduced, element):
    row, init = f"tensor<16x{element}>", "0" if "quant" in element else "0.0"
    first = program([row], f"tensor<{element}>", reduced("%r", "%x", [16], element, init=init))
    turn = f"%t = stablehlo.reverse %x, dims = [0] : {row}"
    found = qreduce.diff(
        first, program([row], f"tensor<{element}>", turn, reduced("%r", "%t", [16], element, init=init))
    )
    assert (found.differs, found.cases, found.witness) == (False, 100, None)
    assert "not a proof" in found.reason


def test_a_change_of_rounding_is_tolerated_even_before_a_step(program):
    floor = f"%r = stablehlo.floor %t : {ROW}"
    quotient, product = (program([ROW], ROW, scaled(*step), floor) for step in (("divide", 0.1), ("multiply", 10.0)))
    assert not qreduce.diff(quotient, product).differs


def test_colliding_updates_may_come_in_any_order_but_must_not_be_added(program, scattered):
    types, result, op = scattered(
        3, 6, "i32", "{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n stablehlo.return %b : tensor<i32> }"
    )
    turns = [f"%{name}2 = stablehlo.reverse %{name}, dims = [0] : tensor<6xi32>" for name in "yz"]
    first = program(types, result, op)
    assert not qreduce.diff(first, program(types, result, *turns, op.replace("%y, %z", "%y2, %z2")), cases=30).differs
    assert_found(first, program(*scattered(3, 6, "i32", region("add", "i32"))))


@pytest.mark.parametrize(
    ("element", "op", "right", "wrong"),
    [
        ("f32", "maximum", "0xFF800000", "0.0"),
        ("f32", "maximum", "0xFF800000", "-1.0e9"),
        ("f32", "add", "0.0", "0.01"),
        ("i64", "minimum", str(2**63 - 1), str(2**63 - 2**20)),
        ("i1", "and", "true", "false"),
        (Q8, "maximum", "-128", "-127"),
    ],
)
def test_a_wrong_init_is_found(element, op, right, wrong):
    texts = [fold(16, element, op=op, init=init) for init in (right, wrong)]
    found = qreduce.diff(*texts)
    assert qreduce.run(texts[0], *found.witness) != qreduce.run(texts[1], *found.witness)


def test_ties_and_thresholds_are_found(program):
    assert_found(*(program([ROW], ROW, f"%r = stablehlo.round_nearest_{tie} %x : {ROW}") for tie in ("even", "afz")))
    compare = f"%c = stablehlo.constant dense<0.37> : {ROW}\n"
    compare += f"%r = stablehlo.compare GT, %x, %c : ({ROW}, {ROW}) -> tensor<16xi1>"
    assert_found(*(program([ROW], "tensor<16xi1>", compare.replace("GT", direction)) for direction in ("GT", "GE")))


def test_an_index_out_of_range_is_found(program, scattered):
    types, result, op = scattered(3, 2, "f32", region("add", "f32"))
    ends = [f"%{name} = stablehlo.constant dense<{end}> : tensor<i32>" for name, end in (("low", 0), ("high", 2))]
    clamp = "%i = stablehlo.clamp %low, %y, %high : (tensor<i32>, tensor<2xi32>, tensor<i32>) -> tensor<2xi32>"
    found = assert_found(program(types, result, op), program(types, result, *ends, clamp, op.replace("%y", "%i")))
    assert not set(found.witness[1].tolist()) <= {0, 1, 2}


def test_the_witness_is_simple_and_the_place_is_named(program):
    found = assert_found(*(program([ROW], ROW, f"%r = stablehlo.{op} %x : {ROW}") for op in ("floor", "ceil")))
    assert np.count_nonzero(found.witness[0]) == 1
    assert "floor at <text>:2" in found.reason


def test_open_sizes_are_chosen_to_fit(program):
    types = ["tensor<?x?xi32>"] * 2
    turned = f"%t = stablehlo.transpose %y, dims = [1, 0] : ({types[0]}) -> {types[0]}"
    add, subtract = (
        program(types, types[0], turned, f"%r = stablehlo.{op} %x, %t : {types[0]}") for op in ("add", "subtract")
    )
    assert qreduce.diff(add, add).cases == 100
    assert_found(add, subtract)


def test_a_given_input_comes_first_and_sets_the_sizes(program):
    type = "tensor<?xi32>"
    first, second = (program([type], type, f"%r = stablehlo.{op} %x, %x : {type}") for op in ("add", "multiply"))
    assert assert_found(first, second, [2, 7, 2]).witness[0].tolist() == [2, 7, 2]
    assert assert_found(first, second, [2] * 11).witness[0].shape == (11,)
    assert qreduce.diff(first, second, [2, 0], cases=0).differs is False


def test_a_check_that_fails_in_one_program_is_a_difference(program):
    copy = f"%r = stablehlo.abs %x : {ROW}"
    found = qreduce.diff(
        program([ROW], ROW, copy), program([ROW], ROW, copy, f"check.expect_eq %r, %x : {ROW}"), cases=3
    )
    assert "only the second program fails" in found.reason


def test_a_seed_gives_one_witness():
    texts = fold(9, "i8", "i32"), fold(9, "i8", "i32", op="maximum")
    assert np.array_equal(*(qreduce.diff(*texts, seed=5).witness for _ in range(2)))


@pytest.mark.parametrize(
    ("second", "options", "message"),
    [
        (fold(4, "i32"), {}, "their arguments are"),
        (fold(3, "i32", "i64"), {}, "their results are"),
        (fold(3, "i32"), {"cases": 0}, "nothing to compare"),
        (fold(3, "i32"), {"seed": -1}, "seed"),
    ],
)
def test_what_cannot_be_compared_is_refused(second, options, message):
    with pytest.raises(qreduce.InputError, match=message):
        qreduce.diff(fold(3, "i32"), second, **options)


def test_the_commands_witness_reproduces_with_run(tmp_path):
    paths, witness = [tmp_path / "a.mlir", tmp_path / "b.mlir"], tmp_path / "witness.npz"
    for path, op in zip(paths, ("maximum", "minimum"), strict=True):
        path.write_text(fold(4, "bf16", op=op, init="1.0"))
    assert command("diff", paths[0], paths[0], "--witness", witness).status == 0
    assert not witness.exists()
    assert command("diff", *paths, "--witness", witness).status == 1
    one, other = (command("run", path, "--input", witness) for path in paths)
    assert one.status == other.status == 0
    assert one.out != other.out


@pytest.mark.parametrize("kept", ["1:2000", "0:1999"])
@pytest.mark.parametrize(
    ("element", "op", "init"),
    [("f32", "maximum", "0xFF800000"), ("i8", "minimum", "127"), ("i1", "or", "false"), ("i1", "and", "true")],
)
def test_a_lost_first_or_last_element_is_found(program, reduced, element, op, init, kept):
    signature = [f"tensor<2000x{element}>"], f"tensor<{element}>"
    cut = f"%t = stablehlo.slice %x [{kept}] : (tensor<2000x{element}>) -> tensor<1999x{element}>"
    whole = program(*signature, reduced("%r", "%x", [2000], element, op, init))
    assert_found(whole, program(*signature, cut, reduced("%r", "%t", [1999], element, op, init)))


@pytest.mark.parametrize(
    ("narrow", "wide", "cast", "init"),
    [("bf16", "f32", "convert", "0.0"), (Q8, "!quant.uniform<i32:f32, 0.5:3>", "uniform_quantize", "3")],
)
def test_a_narrowed_accumulator_is_no_mere_change_of_order(program, reduced, narrow, wide, cast, init):
    signature = [f"tensor<1000x{narrow}>"], f"tensor<{narrow}>"
    widened = program(
        *signature,
        f"%t = stablehlo.{cast} %x : (tensor<1000x{narrow}>) -> tensor<1000x{wide}>",
        reduced("%s", "%t", [1000], wide, init=init),
        f"%r = stablehlo.{cast} %s : (tensor<{wide}>) -> tensor<{narrow}>",
    )
    assert_found(widened, program(*signature, reduced("%r", "%x", [1000], narrow, init=init)))
