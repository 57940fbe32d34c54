"""Pretty text, generic text and the printer's output are the same program."""

import numpy as np
import pytest
from support import ROOT, assert_same_bits, errors

import qreduce

V, S, M, B = "tensor<2xf32>", "tensor<f32>", "tensor<2x2xf32>", "tensor<2xi1>"
N, P = "tensor<i32>", "tensor<i1>"
Q = "tensor<2x!quant.uniform<u8<1:200>:f32, 0.5:3>>"
SUM = f"""({{ ^bb0(%a: {S}, %b: {S}):
  %c = "stablehlo.add"(%a, %b) : ({S}, {S}) -> {S}
  "stablehlo.return"(%c) : ({S}) -> () }})"""

# name: (pretty, generic)
FORMS = {
    "add": (f"%r = stablehlo.add %v, %v : {V}", f'%r = "stablehlo.add"(%v, %v) : ({V}, {V}) -> {V}'),
    "quantize": (
        f"%r = stablehlo.uniform_quantize %v : ({V}) -> {Q}",
        f'%r = "stablehlo.uniform_quantize"(%v) : ({V}) -> {Q}',
    ),
    "constant": (
        f"%r = stablehlo.constant dense<[1.5, -0.0]> : {V}",
        f'%r = "stablehlo.constant"() <{{value = dense<"0x0000C03F00000080"> : {V}}}> : () -> {V}',
    ),
    "compare": (
        f"%r = stablehlo.compare LT, %v, %v, FLOAT : ({V}, {V}) -> {B}",
        '%r = "stablehlo.compare"(%v, %v) {comparison_direction = #stablehlo<comparison_direction LT>, '
        f"compare_type = #stablehlo<comparison_type FLOAT>}} : ({V}, {V}) -> {B}",
    ),
    "select": (
        f"%r = stablehlo.select %p, %v, %v : {P}, {V}",
        f'%r = "stablehlo.select"(%p, %v, %v) : ({P}, {V}, {V}) -> {V}',
    ),
    "complex": (
        "%r = stablehlo.complex %v, %v : tensor<2xcomplex<f32>>",
        f'%r = "stablehlo.complex"(%v, %v) : ({V}, {V}) -> tensor<2xcomplex<f32>>',
    ),
    "broadcast_in_dim": (
        f"%r = stablehlo.broadcast_in_dim %v, dims = [1] : ({V}) -> {M}",
        f'%r = "stablehlo.broadcast_in_dim"(%v) {{broadcast_dimensions = array<i64: 1>}} : ({V}) -> {M}',
    ),
    "iota": (
        f"%r = stablehlo.iota dim = 1 : {M}",
        f'%r = "stablehlo.iota"() {{iota_dimension = 1 : i64}} : () -> {M}',
    ),
    "slice": (
        f"%r = stablehlo.slice %m [0:2:2, 1:2] : ({M}) -> tensor<1x1xf32>",
        '%r = "stablehlo.slice"(%m) <{start_indices = array<i64: 0, 1>, limit_indices = array<i64: 2, 2>, '
        f"strides = array<i64: 2, 1>}}> : ({M}) -> tensor<1x1xf32>",
    ),
    "pad": (
        f"%r = stablehlo.pad %v, %s, low = [-1], high = [2], interior = [1] : ({V}, {S}) -> tensor<4xf32>",
        '%r = "stablehlo.pad"(%v, %s) {edge_padding_low = array<i64: -1>, edge_padding_high = array<i64: 2>, '
        f"interior_padding = array<i64: 1>}} : ({V}, {S}) -> tensor<4xf32>",
    ),
    "dot_general": (
        f"%r = stablehlo.dot_general %m, %v, contracting_dims = [1] x [0] : ({M}, {V}) -> {V}",
        '%r = "stablehlo.dot_general"(%m, %v) {dot_dimension_numbers = #stablehlo.dot<'
        f"lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>}} : ({M}, {V}) -> {V}",
    ),
    "tuple": (
        f"%t = stablehlo.tuple %v, %n : tuple<{V}, {N}>\n"
        f"%r = stablehlo.get_tuple_element %t[1] : (tuple<{V}, {N}>) -> {N}",
        f'%t = "stablehlo.tuple"(%v, %n) : ({V}, {N}) -> tuple<{V}, {N}>\n'
        f'%r = "stablehlo.get_tuple_element"(%t) {{index = 1 : i32}} : (tuple<{V}, {N}>) -> {N}',
    ),
    "applies": (
        f"%r = stablehlo.reduce(%m init: %s) applies stablehlo.add across dimensions = [1] : ({M}, {S}) -> {V}",
        f'%r = "stablehlo.reduce"(%m, %s) {SUM} {{dimensions = array<i64: 1>}} : ({M}, {S}) -> {V}',
    ),
    "reducer": (
        f"%r:2 = stablehlo.reduce(%v init: %s), (%v init: %s) across dimensions = [0]"
        f" : ({V}, {V}, {S}, {S}) -> ({S}, {S})"
        f"\nreducer(%a: {S}, %c: {S}) (%b: {S}, %d: {S}) {{ stablehlo.return %c, %b : {S}, {S} }}"
        f"\n%u = stablehlo.subtract %r#1, %r#0 : {S}",
        f'%x, %y = "stablehlo.reduce"(%v, %v, %s, %s) <{{dimensions = array<i64: 0>}}> '
        f'({{ ^bb0(%a: {S}, %b: {S}, %c: {S}, %d: {S}): "stablehlo.return"(%c, %b) : ({S}, {S}) -> () }})'
        f' : ({V}, {V}, {S}, {S}) -> ({S}, {S})\n%u = "stablehlo.subtract"(%y, %x) : ({S}, {S}) -> {S}',
    ),
    "while": (
        f"%r = stablehlo.while(%i = %n) : {N} cond {{ stablehlo.return %p : {P} }} do {{ stablehlo.return %i : {N} }}",
        f'%r = "stablehlo.while"(%n) ({{ ^bb0(%i: {N}): "stablehlo.return"(%p) : ({P}) -> () }}, '
        f'{{ ^bb0(%j: {N}): "stablehlo.return"(%j) : ({N}) -> () }}) : ({N}) -> {N}',
    ),
    "call": (f"%r = call @f(%v) : ({V}) -> {V}", f'%r = "func.call"(%v) <{{callee = @f}}> : ({V}) -> {V}'),
}
PROGRAMS = sorted((ROOT / "examples").glob("*.mlir"))


def program(body):
    return f"""func.func @main(%v: {V}, %s: {S}, %m: {M}, %n: {N}, %p: {P}) {{
{body}
return
}}
func.func private @f(%x: {V}) -> {V} {{ return %x : {V} }}
"""


def printed(text):
    return str(qreduce.parse(text))


@pytest.mark.parametrize("name", FORMS)
def test_pretty_and_generic_text_agree(name):
    pretty, generic = map(program, FORMS[name])
    assert errors(pretty) == errors(generic) == []
    assert printed(pretty) == printed(generic) == printed(printed(pretty))


def test_different_programs_print_differently():
    assert len({printed(program(pretty)) for pretty, _ in FORMS.values()}) == len(FORMS)


@pytest.mark.parametrize("path", PROGRAMS, ids=lambda path: path.stem)
def test_printed_examples_read_back_as_the_same_program(path):
    text = printed(path)
    assert printed(text) == text
    assert errors(text) == errors(path)


def test_both_of_mlirs_own_forms_and_ours_agree():
    mlir = pytest.importorskip("jax._src.interpreters.mlir")
    context = mlir.make_ir_context()
    for name in FORMS.keys() - {"quantize"}:  # JAX does not load the quant dialect
        ours = printed(program(FORMS[name][0]))
        module = mlir.ir.Module.parse(ours, context)
        for is_generic in (False, True):
            assert printed(module.operation.get_asm(print_generic_op_form=is_generic)) == ours


def test_a_generic_module_runs():
    text = f""""builtin.module"() <{{sym_name = "m"}}> ({{
      "func.func"() <{{function_type = ({V}) -> {V}, sym_name = "main"}}> ({{
      ^bb0(%x: {V} loc("a.py":1:2)):
        %0 = "stablehlo.negate"(%x) : ({V}) -> {V} loc(#loc1)
        "func.return"(%0) : ({V}) -> ()
      }}) : () -> ()
    }}) : () -> ()
    #loc1 = loc("a.py":3:4)"""
    for form in (text, printed(text)):
        assert_same_bits(qreduce.run(form, [1, 0])[0], np.float32([-1, -0.0]))


def test_strings_and_names_keep_every_character():
    text = 'func.func @"a b\\22\\0A"() attributes {"x y" = "é\\\\\\t// -----", a.b = [1, {c = unit}]} { return }'
    assert qreduce.parse(text).functions == qreduce.parse(printed(text)).functions == ['a b"\n']
    assert '"x y" = "\\C3\\A9\\5C\\09// -----"' in printed(text)
    assert printed(printed(text)) == printed(text)


def test_an_op_in_unknown_syntax_is_not_printed_wrongly():
    with pytest.raises(qreduce.Unsupported, match=r"cannot print other\.op"):
        printed(program(f"%r = other.op %v by 2 : {V}"))
