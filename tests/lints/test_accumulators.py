"""accumulator-overflow and accumulator-precision, at their exact boundaries."""

import itertools

import pytest
from lint_programs import OPS, OVERFLOW, PRECISION, body, clamp, labels, program, quant
from support import region

import qreduce
from qreduce.analysis.folds import most_in_a_window
from qreduce.spec.windows import WindowAxis, window_indices

WIDEN = "%x = stablehlo.convert %in : (IN) -> X"
QUANTIZE = "%x = stablehlo.uniform_quantize %in : (IN) -> X"
THROUGH = (
    "%p = stablehlo.convert %a : (T) -> tensor<{0}>",
    "%q = stablehlo.convert %b : (T) -> tensor<{0}>",
    "%s = stablehlo.add %q, %p : tensor<{0}>",
    "%c = stablehlo.convert %s : (tensor<{0}>) -> T",
)
IN_FLOATS = (
    "%p = stablehlo.uniform_dequantize %a : (T) -> tensor<f32>",
    "%q = stablehlo.uniform_dequantize %b : (T) -> tensor<f32>",
    "%s = stablehlo.add %p, %q : tensor<f32>",
    "%c = stablehlo.uniform_quantize %s : (tensor<f32>) -> T",
)


def through(accumulator, inner):
    return body(accumulator, *(line.format(inner) for line in THROUGH))


def with_constant(op, value):
    return [f"%k = stablehlo.constant dense<{value}> : X", f"%x = stablehlo.{op} %in, %k : X"]


def case(safe, element, accumulator=None, label=OVERFLOW, **options):
    return safe, label, {"element": element, "accumulator": accumulator, **options}


RELU6 = [*clamp(0.0, 6.0, result="%y", type="IN"), QUANTIZE.replace("%in", "%y")]
SQUARE = [WIDEN.replace("%x", "%y"), "%x = stablehlo.multiply %y, %y : X"]
BITCAST = [*clamp(0, 3, result="%y", type="IN"), "%x = stablehlo.bitcast_convert %y : (IN) -> X"]
BOUNDARIES = {
    "promoted": case(256, "i8", "i16"),
    "unsigned": case(257, "ui8", "ui16"),
    "unsigned into signed": case(128, "ui8", "i16"),
    "narrow": case(1, "i8"),
    "i4": case(16, "i4", "i8"),
    "zero point": case(128, quant("i8", -128), quant("i16"), init=-128),
    "accumulator's zero point": case(250, quant("i8"), quant("i16", 1000)),
    "finer scale": case(64, quant("i8"), quant("i16", scale=0.125)),
    "coarser scale": case(511, quant("i8"), quant("i16", scale=1.0)),  # 63.5 rounds to 64
    "odd scale": case(256, quant("i8", scale=0.1), quant("i16", scale=0.1)),
    "narrow terms": case(258, quant("i8<-127:127>"), quant("i16")),
    "narrow accumulator": case(7, quant("i8"), quant("i16<-1000:1000>")),
    "expressed type ends first": case(7, quant("i8", 0, 64.0, "f16"), quant("i32", 0, 64.0, "f16")),
    "converted": case(256, "i16", source="i8", before=[WIDEN]),
    "booleans": case(127, "i8", source="i1", before=[WIDEN]),
    "clamped": case(12, "i8", before=clamp(-10, 10)),
    "low bits": case(18, "i8", before=with_constant("and", 7)),
    "remainder": case(14, "i8", before=with_constant("remainder", 10)),
    "divided": case(4, "i8", before=with_constant("divide", 4)),
    "shifted": case(17, "ui8", before=with_constant("shift_right_logical", 4)),
    "constant": case(25, "i8", before=["%x = stablehlo.constant dense<5> : X"]),
    "squares": case(1, "i16", source="i8", before=SQUARE),
    "quantized relu6": case(21, quant("i8", -128), init=-128, source="f32", before=RELU6),
    "requantized": case(256, quant("i16"), source=quant("i8"), before=[QUANTIZE]),
    "bitcast": case(42, quant("i8"), source="i8", before=BITCAST),
    "product": case(2, "i8", "i16", reducer="multiply", init=1),
    "product's sign": case(7, "i8", reducer="multiply", init=1, before=clamp(-2, 1)),
    "widened product": case(4, "i32", reducer="multiply", init=1, source="i8", before=[WIDEN]),
    "quantized product": case(2, quant("i8"), quant("i16"), reducer="multiply", init=2),
    "wider inside": case(256, "i8", "i16", reducer=through("i16", "i32")),
    "narrower inside": case(256, "i8", "i32", reducer=through("i32", "i16")),
    "dequantized inside": case(256, quant("i8"), quant("i16"), reducer=body(quant("i16"), *IN_FLOATS)),
    "bytes in f16": case(511, "f16", init=0.0, source="i8", before=[WIDEN]),
    "bf16": case(256, "bf16", label=PRECISION, init=0.0),
    "f16": case(2048, "f16", label=PRECISION, init=0.0),
    "f8": case(16, "f8E4M3FN", label=PRECISION, init=0.0),
    "bf16 inside": case(256, "f32", label=PRECISION, init=0.0, reducer=through("f32", "bf16")),
    "expressed in f32": case(512, quant("i16"), quant("i32"), label=PRECISION),
    "expressed in f16": case(16, quant("i8", expressed="f16"), quant("i16", expressed="f16"), label=PRECISION),
}


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("name", BOUNDARIES)
def test_the_warning_starts_one_term_past_the_safe_number(name, op):
    safe, label, options = BOUNDARIES[name]
    assert labels(program(op, safe, **options)) == []
    (found,) = [each for each in qreduce.verify(program(op, safe + 1, **options)) if each.label == label]
    assert found.severity == "warning"
    assert f"at most {safe} term" in found.message


def test_the_message_gives_the_range_the_bits_and_the_narrowest_type():
    (found,) = qreduce.verify(program("reduce", 257, "i8", "i16"))
    assert all(part in found.message for part in ("-32896 to 32639", "17 bits", "safe type is i32"))
    assert "no type is safe" in qreduce.verify(program("reduce", 10**15, "i8", reducer="multiply", init=1))[0].message


@pytest.mark.parametrize("op", OPS)
def test_ordinary_accumulators_are_not_news(op):
    assert labels(program(op, 300, "i32")) == []
    assert labels(program(op, 300, "i32", before=clamp(0, 1 << 30))) == []
    assert labels(program(op, 300, "i64", reducer="multiply", init=1)) == []
    assert labels(program(op, 300, "i8", reducer="maximum", init=-128)) == []
    assert labels(program(op, 300, "i8", reducer="xor")) == []
    assert labels(program(op, 300, "i1", reducer="or", init="false")) == []
    assert labels(program(op, 300, "f16", init=0.0)) == []
    assert labels(program(op, 300, "bf16", "f32", init=0.0)) == []


def test_a_widening_convert_makes_a_wide_sum_news():
    assert labels(program("reduce", 1 << 24, "i32", source="i8", before=[WIDEN])) == []
    assert labels(program("reduce", (1 << 24) + 1, "i32", source="i8", before=[WIDEN])) == [OVERFLOW]


def test_the_conversion_alone_can_overflow():
    finer = program("reduce", 4, quant("i8"), quant("i8", scale=0.25), reducer="maximum", init=-128)
    assert labels(finer) == [OVERFLOW]
    assert "not even 1 term" in qreduce.verify(program("reduce", 2, "i8", "ui16"))[0].message


def test_a_per_axis_type_is_followed_on_every_channel():
    def text(scale):
        source = f"!quant.uniform<i8:f32:0, {{0.5, {scale}}}>"
        return program("reduce", 2, quant("i16"), source=source, before=[QUANTIZE])

    assert (labels(text(64.0)), OVERFLOW in labels(text(65.0))) == ([], True)


def test_a_constant_is_summed_term_by_term():
    iota = ["%x = stablehlo.iota dim = 0 : X"]
    assert labels(program("reduce", 256, "i16", before=iota)) == []
    assert labels(program("reduce", 257, "i16", before=iota)) == [OVERFLOW]


def test_a_scatter_counts_its_input_and_the_updates_that_can_meet():
    def at(indices):
        constant = f"%at = stablehlo.constant dense<{indices}> : tensor<4xi32>"
        return program("scatter", 4, "i8", before=[*clamp(0, 60), constant])

    assert labels(at([0, 0, 1, -1])) == []
    assert labels(at([0, 0, 1, 0])) == [OVERFLOW]
    assert labels(program("scatter", 1000, "i8", "i16", attributes=", unique_indices = true")) == []
    assert labels(program("scatter", 256, "i8", "i16", init=-1)) == [OVERFLOW]
    assert labels(program("scatter", 256, "bf16", init=1.0)) == [PRECISION]
    assert labels(program("scatter", 255, "i8", "i16", reducer="subtract")) == []
    assert labels(program("scatter", 256, "i8", "i16", reducer="subtract")) == [OVERFLOW]


def test_padding_and_holes_are_not_terms():
    for size, *fields in itertools.product((1, 3, 7), (1, 2, 5), (1, 2, 3), (-1, 0, 4), (0, 3), (1, 2, 3), (1, 2)):
        axis = WindowAxis(*fields)
        windows = [window_indices([axis], [window], [size]) for window in range(axis.num_windows(size))]
        if windows:
            assert most_in_a_window(axis, size) == max(len(each) - each.count(None) for each in windows), axis


def test_an_open_size_counts_as_its_bound_or_as_65536():
    (found,) = qreduce.verify(program("reduce", "?", "i8", "i16"))
    assert "unknown number" in found.message and "at most 256 terms" in found.message
    assert labels(program("reduce", "?", "i16", "i32")) == []
    for bound, expected in ((256, []), (257, [OVERFLOW])):
        bounded = program("reduce", "?", "i8", "i16").replace("?xi8>", f"?xi8, #stablehlo.bounds<{bound}>>")
        assert labels(bounded) == expected


def test_a_group_takes_its_size_from_the_grid():
    channel = "channel_handle = #stablehlo.channel_handle<handle = 1, type = 1>, replica_groups"
    text = program("all_reduce", 2, "i8", "i16").replace("replica_groups", channel)
    assert labels(text, replicas=2, partitions=128) == []
    assert labels(text, replicas=2, partitions=129) == [OVERFLOW]


def test_each_result_of_a_variadic_op_is_checked():
    text = """func.func @main(%x: tensor<300xi8>, %y: tensor<300xi8>) {
      %zero = stablehlo.constant dense<0> : tensor<i8>
      %r:2 = "stablehlo.reduce"(%x, %y, %zero, %zero) ({
      ^bb0(%a: tensor<i32>, %b: tensor<i16>, %c: tensor<i32>, %d: tensor<i16>):
        %e = stablehlo.add %a, %c : tensor<i32>
        %f = stablehlo.add %b, %d : tensor<i16>
        stablehlo.return %e, %f : tensor<i32>, tensor<i16>
      }) {dimensions = array<i64: 0>}
        : (tensor<300xi8>, tensor<300xi8>, tensor<i8>, tensor<i8>) -> (tensor<i32>, tensor<i16>)
      %s:2 = "stablehlo.all_reduce"(%zero, %x) (REGION) {replica_groups = dense<[[0, 1]]> : tensor<1x2xi64>}
        : (tensor<i8>, tensor<300xi8>) -> (tensor<i8>, tensor<300xi8>)
      return
    }""".replace("REGION", region("add", "i8"))
    assert [(found.line, found.message[:11]) for found in qreduce.verify(text)] == [
        (3, "in result 1"),
        (10, "in result 1"),
    ]


@pytest.mark.parametrize(("rows", "expected"), [(16, []), (17, [OVERFLOW])])
def test_a_sum_of_sums_has_the_range_of_the_first(rows, expected):
    text = f"""func.func @main(%x: tensor<{rows}x16xi8>) {{
      %zero = stablehlo.constant dense<0> : tensor<i16>
      %wide = stablehlo.convert %x : (tensor<{rows}x16xi8>) -> tensor<{rows}x16xi16>
      %rows = stablehlo.reduce(%wide init: %zero) applies stablehlo.add across dimensions = [1]
        : (tensor<{rows}x16xi16>, tensor<i16>) -> tensor<{rows}xi16>
      %all = stablehlo.reduce(%rows init: %zero) applies stablehlo.add across dimensions = [0]
        : (tensor<{rows}xi16>, tensor<i16>) -> tensor<i16>
      return
    }}"""
    assert labels(text) == expected
