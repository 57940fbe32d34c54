import ml_dtypes
import numpy as np
import pytest
from support import command, fold, region, tensor

import qreduce

Q8, Q32 = "!quant.uniform<i8:f32, 0.5>", "!quant.uniform<i32:f32, 0.5>"
OVERWRITE = "{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):\n stablehlo.return %b : tensor<i32> }"
NOISE = np.random.default_rng(0).random(1000, np.float32)
BF16_ONES = np.ones(4096, ml_dtypes.bfloat16)


def verdicts(text, *arguments, claims, **options):
    module = qreduce.parse(text)
    return " ".join(qreduce.judge(module, *arguments, claim=[claim], **options).verdict for claim in claims)


@pytest.mark.parametrize(
    ("text", "x", "claims", "expected"),
    [
        (fold(4096, "bf16", init="0.0"), BF16_ONES, [256, 2048, 4096, 128, -1], "legal legal legal illegal illegal"),
        (fold(4, Q8), [100, 100, -100, -100], [-73, -1, 72, 0, 50], "legal legal legal legal illegal"),
        (fold(4, "f32", init="0.0"), [1e8, 1, -1e8, 1], [0, 1, 2, 0.5], "legal legal illegal illegal"),
        (fold(1000, "f32", init="0.0"), NOISE, [NOISE.sum() * 1.001, np.nan, np.inf], "illegal illegal illegal"),
        (fold(999, "i8"), [100] * 999, [60, 61], "legal illegal"),
        (fold(999, Q8, Q32), [100] * 999, [99900, 99901], "legal illegal"),
        (fold(999, Q8), [100] * 999, [127, 126], "legal illegal"),
        (fold(41, Q8), [100] * 40 + [-5], [127, 122, 121], "legal legal illegal"),
        (fold(99, "i32", op="maximum", init="500"), list(range(99)), [500, 98, 97], "legal legal illegal"),
        (fold(99, "i32", init="10"), [1] * 99, [99, 109, 1099, 100, 101], "legal legal legal illegal undecided"),
        (fold(99, "f32", op="multiply", init="1.0"), [1.01] * 99, [2.7], "illegal"),
        (fold(2, "f32", init="0.0"), [-0.0, -0.0], [0.0, -0.0], "legal legal"),
        (fold(2, "f32", init="0.0"), [1.0, -1.0], [0.0, -0.0], "legal illegal"),
        (fold(99, "f32", init="0.0"), [np.nan] + [1] * 98, [-np.nan, 98], "legal illegal"),
        (fold(0, "i32", init="4"), [], [4, 8, 5], "legal legal illegal"),
        (fold(2, "!quant.uniform<i8<-7:7>:f32, 0.5>"), [7, 7], [7, 14], "legal illegal"),
    ],
)
def test_reductions(text, x, claims, expected):
    assert verdicts(text, x, claims=claims) == expected


def test_the_reasons_give_the_schedule_the_values_or_the_distance():
    swings, text = [100, 100, -100, -100], fold(4, Q8)
    legal = qreduce.judge(text, swings, claim=[-1])
    assert qreduce.run(text, swings, schedule=legal.schedule)[0] == -1
    illegal = qreduce.judge(text, swings, claim=[50])
    assert illegal.reason == "result0 is stored 50, but every order gives -73, -1, 0 or 72"
    assert (illegal.result, illegal.index) == (0, ())
    assert "only one result exists" in qreduce.judge(fold(3, "i32"), [1, 2, 3], claim=[6]).reason
    undecided = qreduce.judge(fold(1000, "f32", init="0.0"), NOISE, claim=[NOISE.sum() + 0.02])
    assert undecided.verdict == "undecided"
    assert f"{undecided.schedule}, gives" in undecided.reason
    assert "away" in undecided.reason


def test_each_element_may_take_its_own_tree_but_only_one(program, reduced):
    sums, x = reduced("%s", "%x", [2, 3], "f16"), [[2048, 1, 1]] * 2
    copies = "%r = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<2xf16>) -> tensor<2x2xf16>"
    text = program(["tensor<2x3xf16>"], "tensor<2x2xf16>", sums, copies)
    assert verdicts(text, x, claims=[[[2048, 2048], [2050, 2050]], [[2048, 2050], [2048, 2048]]]) == "legal illegal"
    assert "element [1] of reduce" in qreduce.judge(text, x, claim=[[[2048, 2048], [2050, 2050]]]).reason


def test_a_float_sum_out_of_index_order_is_tolerated_where_only_the_rounding_changes():
    text = fold(3, "f32", init="0.0")
    triples = np.random.default_rng(0).random((99, 3), np.float32)
    a, b, c = next((a, b, c) for a, b, c in triples if (a + b) + c == a + (b + c) < (a + c) + b)
    claims = [a + b + c, a + c + b, np.nextafter(a + b + c, np.float32(0))]
    assert verdicts(text, [a, b, c], claims=claims) == "legal undecided illegal"
    assert verdicts(text, [1, 2**24, 1], claims=[2**24, 2**24 + 2]) == "legal illegal"


def test_a_mean_is_decided_up_to_the_accuracy_of_its_divide(program, reduced):
    divide = "%n = stablehlo.constant dense<3.0> : tensor<f32>\n%r = stablehlo.divide %s, %n : tensor<f32>"
    text = program(["tensor<3xf32>"], "tensor<f32>", reduced("%s", "%x", [3], "f32"), divide)
    claims = [np.float32(5) / np.float32(3), np.float32(5) * np.float32(1 / 3), 1.6667]
    assert verdicts(text, [1, 2, 2], claims=claims) == "legal undecided illegal"


def test_a_requantized_sum_is_decided():
    narrow = "!quant.uniform<i8:f32, 2.0>"
    text = fold(99, Q8, Q32).replace(f"-> tensor<{Q32}> {{", f"-> tensor<{narrow}> {{")
    requantize = f"%q = stablehlo.uniform_quantize %r : (tensor<{Q32}>) -> tensor<{narrow}>"
    text = text.replace(f"return %r : tensor<{Q32}>", f"{requantize}\nreturn %q : tensor<{narrow}>")
    assert verdicts(text, [4] * 99, claims=[99, 98]) == "legal illegal"


@pytest.mark.parametrize(
    ("op", "source", "target", "x"),
    [
        ("stablehlo.exponential %x : tensor<2xcomplex<f32>>", "complex<f32>", "complex<f32>", [1, 2]),
        ("chlo.zeta %x, %x : tensor<2xf32>, tensor<2xf32> -> tensor<2xf32>", "f32", "f32", [2, 3]),
        ("stablehlo.sine %x : tensor<2xf32>", "f32", "f32", [1e9, -1e30]),
        ("stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xi8>", "f32", "i8", [300, np.nan]),
        ("stablehlo.convert %x : (tensor<2xi32>) -> tensor<2xi8>", "i32", "i8", [300, -300]),
        ("stablehlo.divide %x, %x : tensor<2xi32>", "i32", "i32", [0, 0]),
        ("stablehlo.shift_left %x, %x : tensor<2xi32>", "i32", "i32", [32, -1]),
        (
            "stablehlo.dot_general %x, %x, batching_dims = [0] x [0], contracting_dims = [] x []"
            " : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>",
            *("f32", "f32", [1e30, np.inf]),
        ),
    ],
)
def test_what_the_implementation_defines_is_never_illegal(program, op, source, target, x):
    text = program([tensor([2], source)], tensor([2], target), f"%r = {op}")
    assert verdicts(text, x, claims=[[7, 7]]) == "undecided"


@pytest.mark.parametrize(("is_stable", "expected"), [("true", "legal illegal"), ("false", "legal undecided")])
def test_only_a_stable_sort_fixes_its_ties(program, is_stable, expected):
    type, scalars = "tensor<2xi32>", ", ".join(f"%{name}: tensor<i32>" for name in "abcd")
    sort = f"""%s, %r = "stablehlo.sort"(%x, %y) ({{ ^bb0({scalars}):
      %p = stablehlo.compare LT, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %p : tensor<i1> }}) {{is_stable = {is_stable}}} : ({type}, {type}) -> ({type}, {type})"""
    assert verdicts(program([type] * 2, type, sort), [5, 5], [1, 2], claims=[[1, 2], [2, 1]]) == expected


def test_scatter(program, scattered):
    arguments = [0, 0, 9], [0] * 20 + [1, 5], list(range(1, 23))
    claims = [[20, 21, 9], [7, 21, 9], [0, 21, 9], [20, 21, 22]]
    assert (
        verdicts(program(*scattered(3, 22, "i32", OVERWRITE)), *arguments, claims=claims)
        == "legal legal illegal illegal"
    )
    promising = program(*scattered(3, 22, "i32", OVERWRITE, ", unique_indices = true"))
    assert verdicts(promising, *arguments, claims=claims[2:]) == "undecided undecided"
    promising = program(*scattered(2, 2, "i32", OVERWRITE, ", indices_are_sorted = true"))
    assert verdicts(promising, [0, 0], [0, 1], [1, 2], claims=[[2, 1]]) == "illegal"
    assert verdicts(promising, [0, 0], [1, 0], [1, 2], claims=[[0, 0]]) == "undecided"


def test_a_long_argmax_has_one_result(program):
    pairs = "(tensor<500xf32>, tensor<500xi32>, tensor<f32>, tensor<i32>) -> (tensor<f32>, tensor<i32>)"
    ops = f"""%i = stablehlo.iota dim = 0 : tensor<500xi32>
    %low = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %zero = stablehlo.constant dense<0> : tensor<i32>
    %v, %r = stablehlo.reduce(%x init: %low), (%i init: %zero) across dimensions = [0] : {pairs}
      reducer(%a: tensor<f32>, %b: tensor<f32>) (%j: tensor<i32>, %k: tensor<i32>) {{
        %p = stablehlo.compare GE, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        %c = stablehlo.select %p, %a, %b : tensor<i1>, tensor<f32>
        %l = stablehlo.select %p, %j, %k : tensor<i1>, tensor<i32>
        stablehlo.return %c, %l : tensor<f32>, tensor<i32>
      }}"""
    assert (
        verdicts(program(["tensor<500xf32>"], "tensor<i32>", ops), np.arange(500) % 99, claims=[98, 197])
        == "legal illegal"
    )


def test_select_and_scatter(program):
    select = """{ ^bb0(%a: tensor<i32>, %b: tensor<i32>):
      %p = stablehlo.compare GE, %a, %b : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %p : tensor<i1> }"""
    op = f"""%r = "stablehlo.select_and_scatter"(%x, %y, %z) ({select}, {region("add", "i32")})
      {{window_dimensions = array<i64: 2>}} : (tensor<3xi32>, tensor<2xi32>, tensor<i32>) -> tensor<3xi32>"""
    text = program(["tensor<3xi32>", "tensor<2xi32>", "tensor<i32>"], "tensor<3xi32>", op)
    assert verdicts(text, [1, 5, 5], [10, 20], 0, claims=[[0, 30, 0], [0, 10, 20]]) == "legal illegal"


def test_each_process_may_take_its_own_tree_but_keeps_the_groups_order(program):
    op = f"""%r = "stablehlo.all_reduce"(%x) ({region("subtract", "i32")})
      {{replica_groups = dense<[[2, 0, 1]]> : tensor<1x3xi64>}} : (tensor<i32>) -> tensor<i32>"""
    text, claims = program(["tensor<i32>"], "tensor<i32>", op), [[89] * 3, [89, 109, 89], [-109] * 3]
    assert verdicts(text, [1, 10, 100], claims=claims, replicas=3) == "legal legal illegal"


def test_a_branch_on_an_open_value_is_undecided(program, reduced):
    branch = """%limit = stablehlo.constant dense<2048.0> : tensor<f16>
    %p = stablehlo.compare GT, %s, %limit : (tensor<f16>, tensor<f16>) -> tensor<i1>
    %r = "stablehlo.if"(%p) ({ stablehlo.return %s : tensor<f16> }, { stablehlo.return %limit : tensor<f16> })
      : (tensor<i1>) -> tensor<f16>"""
    text = program(["tensor<3xf16>"], "tensor<f16>", reduced("%s", "%x", [3], "f16"), branch)
    assert verdicts(text, [2048, 1, 1], claims=[2050, 7]) == "legal undecided"
    assert verdicts(text, [1, 1, 1], claims=[2048, 7]) == "legal illegal"


@pytest.mark.parametrize(
    ("claim", "message"), [(np.int32(6), "must be a list"), ([6, 6], "has 1 result"), ([[6]], "shape"), ([0.5], "0.5")]
)
def test_an_unfit_claim_is_refused(claim, message):
    with pytest.raises(qreduce.InputError, match=message):
        qreduce.judge(fold(3, "i32"), [1, 2, 3], claim=claim)


def test_the_command(tmp_path):
    (path := tmp_path / "sum.mlir").write_text(fold(3, "i32", init="2"))
    np.savez(both := tmp_path / "both.npz", arg0=np.int32([1, 2, 3]), result0=np.int32(8))
    for claim, status, word in ((both, 0, "legal"), (7, 1, "illegal"), (4, 0, "undecided")):
        finished = command("judge", path, "--input", both, "--claim", claim)
        assert (finished.status, finished.out.split(":")[0]) == (status, word)


def test_a_batch_norm_may_regroup_its_formulas_but_not_change_them():
    types = "tensor<5x1xf32>, tensor<1xf32>, tensor<1xf32>"
    text = f"""func.func @main(%x: tensor<5x1xf32>, %s: tensor<1xf32>, %o: tensor<1xf32>) -> ({types}) {{
      %r:3 = "stablehlo.batch_norm_training"(%x, %s, %o) {{epsilon = 0.0 : f32, feature_index = 1 : i64}}
        : ({types}) -> ({types})
      return %r#0, %r#1, %r#2 : {types}
    }}"""
    x = NOISE[:5, None] + 3
    mean = x.mean(0)
    for variance, verdict in (((x * x).mean(0) - mean * mean, "undecided"), (x.var(0, ddof=1), "illegal")):
        factor = 1 / np.sqrt(variance)
        claim = [x * factor + (0.5 - mean * factor), mean, variance]
        assert qreduce.judge(text, x, [1], [0.5], claim=claim).verdict == verdict
