"""Loops update their state in place only where nobody can tell, and give the same bits when they are compiled."""

import tracemalloc

import numpy as np
import pytest
from kernel_programs import HAS_NATIVE, agree, compiling

import qreduce
from qreduce.interpreter.kernels import slicing

TYPES = {"M": "tensor<6x5xf32>", "R": "tensor<1x5xf32>", "V": "tensor<5xf32>", "F": "tensor<f32>", "I": "tensor<i32>"}
SCATTER = """"stablehlo.scatter"({}, %at, %v) ({{ ^bb0(%p: $F, %q: $F): %s = stablehlo.subtract %p, %q : $F
    stablehlo.return %s : $F }}) {{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [0],
    inserted_window_dims = [0], scatter_dims_to_operand_dims = [0]>}} : ($M, tensor<1xi32>, $V) -> $M"""


def loop(body, returned, turns=9, rows=6):
    """Its state is a counter %i from -2, the matrices %a and %b, and a vector %v. %row is row %i of %a."""
    text = f"""func.func @main(%x: $M, %y: $M, %w: $V) -> ($M, $M, $V, $M) {{
  %zero = stablehlo.constant dense<0> : $I
  %start = stablehlo.constant dense<-2> : $I
  %twice = stablehlo.add %x, %x : $M
  %r:4 = stablehlo.while(%i = %start, %a = %twice, %b = %y, %v = %w) : $I, $M, $M, $V
  cond {{
    %end = stablehlo.constant dense<{turns - 2}> : $I
    %go = stablehlo.compare LT, %i, %end : ($I, $I) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  }} do {{
    %one = stablehlo.constant dense<1> : $I
    %next = stablehlo.add %i, %one : $I
    %at = stablehlo.reshape %i : ($I) -> tensor<1xi32>
    %row = stablehlo.dynamic_slice %a, %i, %zero, sizes = [1, 5] : ($M, $I, $I) -> $R
    {body}
    stablehlo.return %next, {returned} : $I, $M, $M, $V
  }}
  return %r#1, %r#2, %r#3, %y : $M, $M, $V, $M
}}
func.func private @put(%m: $M, %row: $R, %i: $I) -> $M {{
  %zero = stablehlo.constant dense<0> : $I
  %new = stablehlo.dynamic_update_slice %m, %row, %i, %zero : ($M, $R, $I, $I) -> $M
  return %new : $M
}}"""
    for name, type in TYPES.items():
        text = text.replace(f"${name}", type.replace("6x", f"{rows}x"))
    return text


def put(matrix, row="%row", index="%next"):
    return f"func.call @put({matrix}, {row}, {index}) : ($M, $R, $I) -> $M"


FILLS = {
    "a scan": (f"%c = {put('%b')}", "%a, %c, %v"),
    "a shift": (f"%e = stablehlo.tanh %row : $R\n%c = {put('%a', '%e')}", "%c, %b, %v"),
    "a scatter": (f"%c = {SCATTER.format('%b')}", "%a, %c, %v"),
}
BRANCH = f"""%is = stablehlo.compare NE, %i, %one : ($I, $I) -> tensor<i1>
  %c = "stablehlo.if"(%is) ({{ %d = {put("%b")}
    stablehlo.return %d : $M }}, {{ stablehlo.return %b : $M }}) : (tensor<i1>) -> $M"""
SHARES = {
    "the old value is returned too": (f"%c = {put('%a')}", "%c, %a, %v"),
    "the old value is read later": (f"%c = {put('%b')}\n%d = stablehlo.subtract %c, %b : $M", "%d, %c, %v"),
    "a view of it is": (f"%t = stablehlo.reverse %b, dims = [0] : $M\n%c = {put('%b')}", "%t, %c, %v"),
    "a formula of it is": (f"%t = stablehlo.negate %b : $M\n%c = {put('%b')}", "%t, %c, %v"),
    "it is from outside": (f"%c = {put('%twice')}\n%d = stablehlo.add %c, %b : $M", "%a, %d, %v"),
    "it is returned twice": (f"%c = {put('%b')}\n%d = {SCATTER.format('%c')}", "%d, %d, %v"),
    "the state is swapped": (f"%c = {SCATTER.format('%a')}", "%b, %c, %v"),
    "a cell": (
        """%h = stablehlo.dot_general %b, %v, contracting_dims = [1] x [0] : ($M, $V) -> tensor<6xf32>
        %low = stablehlo.constant dense<-1.0> : $F
        %top = stablehlo.reduce(%a init: %low) applies stablehlo.maximum across dimensions = [0] : ($M, $F) -> $V
        %front = stablehlo.slice %h [1:4] : (tensor<6xf32>) -> tensor<3xf32>
        %back = stablehlo.slice %top [0:4:2] : ($V) -> tensor<2xf32>
        %j = stablehlo.concatenate %front, %back, dim = 0 : (tensor<3xf32>, tensor<2xf32>) -> $V
        %u = stablehlo.logistic %j : $V""",
        "%a, %b, %u",
    ),
}


def arguments(rows=6):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in ((rows, 5), (rows, 5), 5)]


@pytest.mark.parametrize("parts", (FILLS | SHARES).values(), ids=FILLS | SHARES)
def test_a_loop_has_the_same_bits_in_every_engine_and_keeps_its_arguments(parts):
    given = arguments()
    with compiling() as launches:
        agree(loop(*parts), given, tile=256, compiles=True)
    assert all(map(np.array_equal, given, arguments()))
    assert 0 < len(launches) < 9 or not HAS_NATIVE  # the loop is one launch


@pytest.mark.parametrize("parts", [*FILLS.values(), (BRANCH, "%a, %c, %v")], ids=[*FILLS, "a branch"])
def test_filling_a_tensor_copies_it_once_at_most(parts, monkeypatch):
    answers, is_unshared = [], slicing.is_unshared
    for module in ("slicing", "scatter"):
        name = f"qreduce.interpreter.kernels.{module}.is_unshared"
        monkeypatch.setattr(name, lambda *given: answers.append(is_unshared(*given)) or answers[-1])
    agree(loop(*parts, turns=30, rows=50), arguments(50))
    assert len(answers) >= 29 and all(answers[1:])


def test_a_fused_chain_needs_no_room_for_the_values_inside_it():
    type = "tensor<2000000xf32>"
    text = f"""func.func @main(%x: {type}, %y: {type}) -> tensor<2000000xi1> {{
      %a = stablehlo.multiply %x, %y : {type}
      %b = func.call @square(%a) : ({type}) -> {type}
      %c = stablehlo.compare GT, %b, %a : ({type}, {type}) -> tensor<2000000xi1>
      return %c : tensor<2000000xi1> }}
    func.func private @square(%x: {type}) -> {type} {{
      %0 = stablehlo.multiply %x, %x : {type}
      return %0 : {type} }}"""
    module, x = qreduce.parse(text), np.linspace(0, 2, 2_000_000, dtype=np.float32)
    qreduce.run(module, x, x, engine="numpy")
    tracemalloc.start()
    (result,), peak = qreduce.run(module, x, x, engine="numpy"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(result, (x * x) * (x * x) > x * x) and peak < x.nbytes


@pytest.mark.parametrize("engine", ["numpy", "definition", *["native"] * HAS_NATIVE])
def test_the_limit_on_turns_is_exact(engine):
    text = loop(*FILLS["a scan"])
    qreduce.run(text, *arguments(), engine=engine, limits=qreduce.Limits(loop_steps=9))
    with pytest.raises(qreduce.LimitExceeded, match=r"stablehlo\.while: the loop goes on.*--max-loop-steps"):
        qreduce.run(text, *arguments(), engine=engine, limits=qreduce.Limits(loop_steps=8))


@pytest.mark.skipif(not HAS_NATIVE, reason="needs llvmlite")
def test_the_default_engine_compiles_a_loop_that_goes_on():
    for turns, count in ((50, 0), (20_000, 1)):
        with compiling() as launches:
            results = qreduce.run(
                loop(f"%c = {put('%b')}\n%u = stablehlo.negate %v : $V", "%a, %c, %u", turns), *arguments()
            )
        assert len(launches) == count and np.array_equal(results[2], arguments()[2])
