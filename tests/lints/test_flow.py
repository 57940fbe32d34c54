"""Ranges cross calls and control flow, and no shape of program makes the lints fail or explode."""

import tracemalloc

import pytest
from lint_programs import INIT, OPS, OVERFLOW, body, clamp, labels, program
from support import region

import qreduce
from qreduce.analysis.dataflow.graph import Graph
from qreduce.spec.process_grid import UNKNOWN_GRID

T = "tensor<10xi8>"
SUM = f"""func.func private @sum(%x: {T}) {{
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %r = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : ({T}, tensor<i8>) -> tensor<i8>
  return
}}
"""
ROUTES = {
    "tuple": f"%t = stablehlo.tuple %in, %y : tuple<{T}, {T}>\n"
    f"%x = stablehlo.get_tuple_element %t[1] : (tuple<{T}, {T}>) -> {T}",
    "barrier": f"%x = stablehlo.optimization_barrier %y : {T}",
    "if": f'%x = "stablehlo.if"(%p) ({{ stablehlo.return %low : {T} }}, {{ stablehlo.return %y : {T} }})'
    f" : (tensor<i1>) -> {T}",
    "select": f"%x = stablehlo.select %p, %low, %y : tensor<i1>, {T}",
    "loop invariant": f"%x = stablehlo.while(%s = %y) : {T} cond {{ stablehlo.return %p : tensor<i1> }}"
    f" do {{ stablehlo.return %s : {T} }}",
}


def caller(high, *lines):
    lines = [*clamp(0, high, result="%y", type=T), *lines]
    return f"func.func @main(%in: {T}, %p: tensor<i1>) {{\n" + "\n".join(lines) + "\nreturn\n}\n"


def call(operand, function="sum"):
    return f"func.call @{function}({operand}) : ({T}) -> ()"


def chain(length, calls):
    """Each function calls the next, `calls` times."""
    names = [*(f"f{i}" for i in range(length)), "sum"]
    bodies = ["\n".join([call("%x", callee)] * calls) for callee in names[1:]]
    return "".join(f"func.func private @f{i}(%x: {T}) {{\n{text}\nreturn\n}}\n" for i, text in enumerate(bodies))


@pytest.mark.parametrize("route", ROUTES)
def test_a_range_is_followed_into_a_private_function(route):
    assert labels(SUM + caller(12, ROUTES[route], call("%x"))) == []
    assert labels(SUM + caller(13, ROUTES[route], call("%x"))) == [OVERFLOW]


def test_what_a_loop_changes_can_be_anything():
    loop = ROUTES["loop invariant"].replace(
        "stablehlo.return %s", f"%n = stablehlo.add %s, %y : {T}\nstablehlo.return %n"
    )
    assert labels(SUM + caller(1, loop, call("%x"))) == [OVERFLOW]


def test_an_op_is_reported_once_for_all_its_callers():
    assert labels(SUM + caller(13, call("%low"), call("%y"), call("%in"))) == [OVERFLOW]


def test_a_public_or_uncalled_function_gets_any_argument():
    assert labels(SUM.replace("private ", "") + caller(1, call("%y"))) == [OVERFLOW]
    assert labels(SUM) == [OVERFLOW]


def test_a_program_with_an_error_is_not_linted_but_its_neighbour_is():
    assert labels(SUM.replace("[0]", "[1]") + "// -----\n" + SUM) == ["reduce_c4", OVERFLOW]


@pytest.mark.parametrize(("length", "calls"), [(2000, 1), (40, 2)])
def test_deep_and_branching_calls_keep_the_graph_small(length, calls):
    module = qreduce.parse(SUM + chain(length, calls) + caller(13, call("%y", "f0")))
    assert labels(module) == [OVERFLOW]
    assert len(Graph(module._programs[0], UNKNOWN_GRID).nodes) < 10_000


def test_recursion_ends():
    assert labels(SUM.replace("  return", call("%x") + "\nreturn")) == [OVERFLOW]


def test_deep_regions_and_long_chains_stay_off_the_stack():
    nested = call("%v3000")
    for _ in range(80):
        nested = f'"stablehlo.if"(%p) ({{ {nested}\nstablehlo.return }}, {{ stablehlo.return }}) : (tensor<i1>) -> ()'
    links = [f"%v{i + 1} = stablehlo.negate {f'%v{i}' if i else '%y'} : {T}" for i in range(3000)]
    assert labels(SUM + caller(12, *links, nested)) == []
    assert labels(SUM + caller(13, *links, nested)) == [OVERFLOW]


@pytest.mark.parametrize("op", OPS[:4])
@pytest.mark.parametrize("count", [10**8, 10**18])
def test_no_tensor_is_made_from_a_declared_shape(op, count):
    before = ["%x = stablehlo.constant dense<3> : X", f"%at = stablehlo.iota dim = 0 : tensor<{count}xi32>"]
    module = qreduce.parse(program(op, count, "i8", before=before))
    tracemalloc.start()
    found = labels(module)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert found == [OVERFLOW] and peak < 1 << 24


def test_an_op_out_of_scope_gives_an_unknown_value():
    assert labels(SUM + caller(1, f'%x = "vendor.op"(%y) : ({T}) -> {T}', call("%x"))) == [OVERFLOW, "unchecked-op"]
    opaque = body("i8", '%c = "vendor.add"(%a, %b) : (T, T) -> T')
    assert labels(program("reduce", 9, "i8", reducer=opaque)) == ["unchecked-op"]


def test_ranges_constants_and_the_mesh_reach_into_a_manual_computation():
    def text(high, init):
        lines = "\n".join(clamp(0, high, result="%y", type="tensor<4xi8>"))
        return f"""sdy.mesh @mesh = <["x"=4]>
        func.func @main(%in: tensor<4xi8>) {{
          {lines}
          %init = stablehlo.constant dense<{init}> : tensor<i8>
          sdy.manual_computation(%y, %init) in_shardings=[<@mesh, [{{"x"}}]>, <@mesh, []>] out_shardings=[]
              manual_axes={{"x"}} (%part: tensor<1xi8>, %start: tensor<i8>) {{
            %most = stablehlo.reduce(%part init: %start) applies stablehlo.maximum across dimensions = [0]
              : (tensor<1xi8>, tensor<i8>) -> tensor<i8>
            %sum = "stablehlo.all_reduce"(%most) ({region("add", "i8")}) {{replica_groups = dense<0> : tensor<1x1xi64>,
              channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>}} : (tensor<i8>) -> tensor<i8>
            sdy.return
          }} : (tensor<4xi8>, tensor<i8>) -> ()
          return
        }}"""

    assert [labels(text(31, 0)), labels(text(32, 0)), labels(text(31, 1))] == [[], [OVERFLOW], [INIT]]
