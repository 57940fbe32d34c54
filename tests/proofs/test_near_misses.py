"""Wrong rewrites that lie just beside a rule of the prover."""

import normal_forms
import numpy as np
import pytest
from rewriting import compare, dot, emit, exact, maximum, minimum, op, reduce, region, scatter, select, texts

import qreduce


def precedes(x, y):
    attributes = "comparison_direction = #stablehlo<comparison_direction LT>"
    attributes += ", compare_type = #stablehlo<comparison_type TOTALORDER>"
    return emit("compare", [x, y], [(x.shape, "i1")], attributes)


WRONG = {
    "arithmetic shift of an unsigned value": ("ui32", lambda x: x >> 1, lambda x: op("shift_right_logical", x, 1)),
    "bound of such a shift": ("ui32", lambda x: (x >> 8) < 1 << 24, lambda x: compare("EQ", x, x)),
    "clamp dropped before a narrow minimum": (
        "i32 ui8",
        lambda x, y: minimum(minimum(maximum(x, 0), 255).to("ui8"), y),
        lambda x, y: minimum(maximum(x, 0).to("ui8"), y),
    ),
    "relu dropped before an unsigned maximum": (
        "i32 ui32",
        lambda x, y: maximum(maximum(x, 0).to("ui32"), y),
        lambda x, y: maximum(x.to("ui32"), y),
    ),
    "sign of a NaN under a bitcast": ("f32", lambda x: (-x).bitcast("i32"), lambda x: (x * -1.0).bitcast("i32")),
    "sign of a NaN in a type without one": ("f32", lambda x: (-x).to("f4E2M1FN"), lambda x: (x * -1.0).to("f4E2M1FN")),
    "NaN not made positive before a total order": (
        "4xf32 4xf32",
        lambda x, y: precedes(select(compare("NE", x, x), np.nan, x), y),
        lambda x, y: precedes(x, y),
    ),
    "bias that is zero only in the first element": (
        "2x4xf32 4xf32 1xf32",
        lambda x, y, bias: dot(x, y),
        lambda x, y, bias: dot(x[:, :2], y[:2]) + dot(x[:, 2:], y[2:]) + bias.pad(0.0, [(1, 0)]),
    ),
}


@pytest.mark.parametrize("name", WRONG)
def test_a_near_miss_differs(name, without_solver):
    assert exact(*WRONG[name]).verdict == "differs"


def test_a_complex_square_is_no_product():
    type = "tensor<complex<f32>>"
    pair = (
        f"func.func @main(%x: {type}) -> {type} {{ %y = {step}\n return %y : {type} }}"
        for step in (f'"chlo.square"(%x) : ({type}) -> {type}', f"stablehlo.multiply %x, %x : {type}")
    )
    assert qreduce.diff(*pair, exact=True).verdict == "differs"


@pytest.mark.parametrize("name", ["maximum", "minimum"])
def test_the_operands_of_a_complex_extreme_do_not_swap(name, without_solver):
    def scattered(body):
        return lambda x, i, u: scatter(x, i, u, body)

    straight, swapped = scattered(name), scattered(lambda a, b: op(name, b, a))
    signature = "1xcomplex<f32> 1xi32 1xcomplex<f32>"
    pair, given = texts(signature, straight, swapped), ([complex(0, -0.0)], [0], [0j])
    assert len({qreduce.run(text, *given)[0].tobytes() for text in pair}) == 2
    assert exact(signature, straight, swapped, cases=2).verdict != "proved"
    assert exact(signature, straight, straight, cases=2).verdict == "proved"


def test_a_normal_form_has_the_values_of_its_ops():
    with np.errstate(all="ignore"):
        for seed in range(60):
            normal_forms.check(seed)


def test_a_size_that_an_input_sets_stops_a_proof():
    text = """func.func @main(%x: tensor<4xf32>, %n: tensor<i32>) -> tensor<?xf32> {
      %y = "stablehlo.set_dimension_size"(%x, %n) {dimension = 0 : i64} : (tensor<4xf32>, tensor<i32>) -> tensor<?xf32>
      return %y : tensor<?xf32> }"""
    assert "depend on the inputs" in qreduce.diff(text, text, exact=True, cases=2).reason


def test_the_high_half_of_a_wider_product_is_not_that_of_the_narrow_one():
    text = """func.func @main(%x: tensor<2xi8>, %init: tensor<i8>) -> tensor<i8> {
      %r = "stablehlo.reduce"(%x, %init) ({ ^bb0(%a: tensor<i8>, %b: tensor<i8>):
        %c = stablehlo.convert %a : (tensor<i8>) -> tensor<i32>
        %d = stablehlo.convert %b : (tensor<i8>) -> tensor<i32>
        %e = "chlo.mulhi"(%c, %d) : (tensor<i32>, tensor<i32>) -> tensor<i32>
        %f = stablehlo.convert %e : (tensor<i32>) -> tensor<i8>
        stablehlo.return %f : tensor<i8>
      }) {dimensions = array<i64: 0>} : (tensor<2xi8>, tensor<i8>) -> tensor<i8>
      return %r : tensor<i8> }"""
    assert qreduce.run(text, [100, 100], 100)[0] == 0
    assert qreduce.judge(text, [100, 100], 100, claim=[15]).verdict == "illegal"


def test_an_einsum_may_take_another_tree(without_solver):
    def whole(x, y):
        return emit("einsum", [x, y], [((2,), "f32")], 'einsum_config = "ab,b->a"')

    assert not exact("2x4xf32 4xf32", whole, lambda x, y: dot(x[:, :2], y[:2]) + dot(x[:, 2:], y[2:]), cases=4).differs


def test_the_inputs_of_one_reduce_share_a_tree(without_solver):
    def verdict(first, second):
        def both(x, y):
            return reduce([x, y], [0.0, 0.0], lambda a, b, c, d: (a + c, b + d), [0])

        return exact("6xf32 6xf32", both, lambda x, y: (first(x), second(y)), cases=2).verdict

    halves, thirds = (lambda x, parts=parts: x.reshape(parts, -1).sum(1).sum() for parts in (2, 3))
    assert verdict(halves, lambda x: x[:3].sum() + x[3:].sum()) == "proved"
    assert "proved" not in (verdict(halves, thirds), verdict(lambda x: x.sum(), halves))


def test_the_inputs_of_one_scatter_share_an_order(without_solver):
    def both(x, i, u, v):
        numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        attributes = f"scatter_dimension_numbers = #stablehlo.scatter<{numbers}>"
        stores = region(lambda a, b, c, d: (c, d), "i32", "i32")
        return emit("scatter", [x, x, i, u, v], [(x.shape, "i32")] * 2, attributes, [stores])

    def torn(x, i, u, v):
        return scatter(x, i, u, lambda a, b: b), scatter(x, i.reverse(0), v.reverse(0), lambda a, b: b)

    signature = "4xi32 3xi32 3xi32 3xi32"
    assert exact(signature, both, lambda x, *rest: both(x, *(each.reverse(0) for each in rest))).verdict == "proved"
    assert exact(signature, both, torn, cases=2).verdict != "proved"


def test_a_sum_inside_a_map_has_an_order(without_solver):
    def mapped(x, y):
        return emit("map", [y, y], [((1,), "f32")], "dimensions = array<i64: 0>", [region(lambda *_: x.sum(), "f32")])

    pair = texts("4xf32 1xf32", mapped, lambda x, y: (x[:2].sum() + x[2:].sum()).reshape(1))
    assert not qreduce.diff(*pair, exact=True, cases=4).differs
    assert "no schedule says how map" in qreduce.orders(pair[0], [1e8, 1, -1e8, 1], [0]).reason


def test_integers_that_a_dot_sums_into_a_float_may_have_an_order():
    text, _ = texts("4xi32 4xi32", lambda x, y: dot(x, y, element="f32"), dot)
    assert "no schedule says how dot" in qreduce.orders(text, [10**8, 1, -(10**8), 1], [1] * 4).reason
