import pytest
from support import errors, fold

import qreduce
from qreduce.dialect.type_parser import parse_type

SUM = fold(4, "i8", "i32")


@pytest.mark.parametrize(
    ("written", "canonical"),
    [
        ("tensor< 2 x ? x si32 >", "tensor<2x?xi32>"),
        ("tensor<0xf32>", "tensor<0xf32>"),
        ("tensor<!quant.uniform<ui8:f32, 2>>", "tensor<!quant.uniform<u8:f32, 2.0>>"),
        ("tensor<!quant.uniform<i8<-128:127>:f32, 5.0e-01:0>>", "tensor<!quant.uniform<i8:f32, 0.5>>"),
        ("tensor<!quant.uniform<i8:f32, 0x3FE0000000000000>>", "tensor<!quant.uniform<i8:f32, 0.5>>"),
        (
            "tensor<2x!quant.uniform<i4<-7:7>:bf16:0,{1:-1,2}>>",
            "tensor<2x!quant.uniform<i4<-7:7>:bf16:0, {1.0:-1, 2.0}>>",
        ),
        ("tuple<tuple<>,tensor<complex<f64>>>", "tuple<tuple<>, tensor<complex<f64>>>"),
    ],
)
def test_spellings_of_a_type(written, canonical):
    assert str(parse_type(written, {})) == canonical
    assert parse_type(written, {}) == parse_type(canonical, {})


@pytest.mark.parametrize("other", ["i8:f32, 0.25:1", "i8:f32, 0.5:2", "i8:f16, 0.5:1", "i8<-9:9>:f32, 0.5:1"])
def test_quantized_types_differ_in_any_parameter(other):
    assert parse_type("!quant.uniform<i8:f32, 0.5:1>", {}) != parse_type(f"!quant.uniform<{other}>", {})


@pytest.mark.parametrize(
    ("old", "new", "line", "label", "words"),
    [
        ("%a, %b :", "%a,, %b :", 4, "syntax", "found ','"),
        ("%a, %b :", "%a %b :", 4, "syntax", "found '%b'"),
        ("%a, %b : tensor<i32>", "%a, %b : tensor<i32> extra", 4, "syntax", "unexpected 'extra'"),
        ("%a, %b :", "%a, %q :", 4, "undefined-value", "%q"),
        ("%c =", "%c, %d =", 4, "syntax", "names 2 results"),
        ("%c =", "%c:0 =", 4, "syntax", "0 results"),
        ("(%x, %init)", "(%x)", 3, "syntax", "1 operand but 2 operand types"),
        ("{dimensions", "{a = 1, a = 2, dimensions", 5, "syntax", "given twice"),
        ("array<i64: 0>", "#missing", 5, "syntax", "#missing is not defined"),
        ('"stablehlo.reduce"', "\u201cstablehlo.reduce\u201d", 3, "syntax", 'write " in its place'),
        ("  return", "\x1b[0m  return", 7, "syntax", "colour codes"),
        ("  return", "^bb1:  return", 7, "syntax", "one block"),
        ("%x: tensor<4xi8>", "%x: tensor<4xint8>", 1, "invalid-type", "did you mean i8?"),
        ("%x: tensor<4xi8>", "%x: !row", 1, "invalid-type", "!row is not defined"),
        ("func.func", "#a = 1\n#a = 2\nfunc.func", 2, "syntax", "defined twice"),
    ],
)
def test_a_fault_is_named_at_its_line(old, new, line, label, words):
    (found,) = qreduce.verify(SUM.replace(old, new))
    assert (found.line, found.label) == (line, label)
    assert words in found.message


def test_a_missing_broadcast_in_the_short_form_is_spelt_out():
    (found,) = qreduce.verify("""func.func @f(%x: tensor<3x8xf32>, %w: tensor<8xf32>) {
      %y = stablehlo.multiply %x, %w : tensor<3x8xf32>
      return }""")
    assert found.label == "type-mismatch"
    assert "stablehlo.broadcast_in_dim %w, dims = [1] : (tensor<8xf32>) -> tensor<3x8xf32>" in found.help


def test_every_truncation_is_an_error():
    assert all(errors(SUM[:end]) for end in range(1, SUM.rindex("}")))


def test_aliases_stand_for_types_and_attributes():
    text = SUM.replace("tensor<4xi8>", "!row").replace("array<i64: 0>", "#axes")
    aliases = "!byte = i8\n!row = tensor<4x!byte>\n#axes = array<i64: 0>\n"
    assert str(qreduce.parse(aliases + text)) == str(qreduce.parse(SUM))


@pytest.mark.parametrize("broken", ["func.func @f( {", '#a = dense<"0x00', "#a = loc(", "#a = array<i64", "{-#"])
def test_a_broken_program_does_not_hide_the_next(broken):
    text = f"{broken}\n// -----\n{SUM.replace('i64: 0', 'i64: 3')}// -----  \n{SUM}\n{{-# #-}}"
    assert [(found.line, found.label) for found in qreduce.verify(text)] == [(1, "syntax"), (5, "reduce_c4")]


@pytest.mark.parametrize("comment", ["// // -----", "// ----------", "/// -----", "// ----- part two"])
def test_other_comments_separate_nothing(comment):
    assert errors(f"{SUM}{comment}\n{SUM}") == ["redefinition"]


@pytest.mark.parametrize("gap", range(16_370, 16_390))
def test_a_separator_is_found_at_any_distance_from_a_comment(gap):
    assert errors(f"{SUM}//{' ' * gap}\n// -----\n{SUM}") == []


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (b"{ lambda ; a:f32[3]. let b:f32[3] = neg a in (b,) }", "jaxpr"),
        (b"\x93NUMPY\x01\x00", "--input"),
        (b"\x1c\x00\x00\x00TFL3\x00\x00\x12\x00", "binary file"),
    ],
)
def test_other_formats_are_named(text, words):
    (found,) = qreduce.verify(text)
    assert found.label == "foreign-format"
    assert words in found.message


def test_ops_inside_another_dialects_function_are_checked():
    text = SUM.replace("func.func", "util.func").replace("  return", "  util.return")
    assert errors(text) == []
    assert errors(text.replace("i64: 0", "i64: 3")) == ["reduce_c4"]


def test_text_from_a_program_cannot_steer_the_terminal():
    (found,) = qreduce.verify('func.func @main() { "stablehlo.\\1B[2J\\0A"() : () -> () // \x1b]0;x\x07\n return }')
    assert found.label == "unknown-op"
    assert all(line.isprintable() for line in found.render().split("\n"))
    assert "stablehlo.\\x1b[2J\\n" in found.render()
