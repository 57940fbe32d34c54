"""`!quant.uniform`, as the result of uniform_quantize. Text cannot break C9, because an omitted zero point is 0."""

from .programs import Call
from .tables import Table, invalid, valid
from .tensors import quantized


def call(storage: str = "i8", parameters: str = "0.5", expressed: str = "f32", sizes: str = "2x3x") -> Call:
    operand, result = expressed.partition(":")[0], quantized(storage, parameters, expressed)
    return Call("uniform_quantize", {"operand": sizes + operand}, sizes + result, is_pretty=True)


_INFINITY, _NAN = "0x7FF0000000000000", "0x7FF8000000000000"

TABLE: Table = {
    "c1": [
        valid("least_i8", storage="i8<-128:100>"),
        invalid("below_i8", also="c3", storage="i8<-129:100>"),
        valid("least_u8", storage="u8<0:100>"),
        invalid("below_u8", also="c3", storage="u8<-1:100>"),
    ],
    "c2": [
        valid("greatest_i8", storage="i8<-100:127>"),
        invalid("above_i8", also="c3", storage="i8<-100:128>"),
        valid("greatest_u4", storage="u4<0:15>"),
        invalid("above_u4", also="c3", storage="u4<0:16>"),
    ],
    "c3": [
        valid("two_values", storage="i8<0:1>"),
        invalid("one_value", storage="i8<0:0>"),
        valid("whole_storage", storage="i8<-128:127>"),
        invalid("reversed", storage="i8<1:-1>"),
    ],
    "c4": [
        valid("greatest_f16", parameters="65504.0", expressed="f16"),
        invalid("overflows_f16", parameters="1.0e+05", expressed="f16"),
        valid("least_normal_f16", parameters="6.103515625e-05", expressed="f16"),
        invalid("vanishes_in_f16", parameters="1.0e-09", expressed="f16"),
        invalid("overflows_f32", parameters="1.0e+39"),
    ],
    "c5": [
        valid("small", parameters="1.0e-30"),
        invalid("zero", parameters="0.0"),
        invalid("negative", parameters="-0.5"),
        invalid("second_scale", parameters="{0.5, 0.0}", expressed="f32:0"),
    ],
    "c6": [
        valid("large", parameters="1.0e+30"),
        invalid("infinity", parameters=_INFINITY),
        invalid("nan", parameters=_NAN),
        invalid("second_scale", parameters=f"{{0.5, {_INFINITY}}}", expressed="f32:0"),
    ],
    "c7": [
        valid("at_the_greatest", storage="i8<-100:100>", parameters="0.5:100"),
        invalid("above_the_greatest", storage="i8<-100:100>", parameters="0.5:101"),
        valid("at_the_least", storage="i8<-100:100>", parameters="0.5:-100"),
        invalid("below_the_least", storage="i8<-100:100>", parameters="0.5:-101"),
        invalid("omitted", "An omitted zero point is 0.", storage="u8<1:255>"),
        invalid("second_zero_point", storage="i8<-100:100>", parameters="{0.5, 0.5:101}", expressed="f32:0"),
    ],
    "c8": [
        valid("greatest_i8", parameters="0.5:127"),
        invalid("above_i8", also="c7", parameters="0.5:128"),
        valid("greatest_u8", storage="u8", parameters="0.5:255"),
        invalid("below_u8", also="c7", storage="u8", parameters="0.5:-1"),
    ],
    "c10": [
        valid("one_scale"),
        invalid("two_scales", parameters="{0.5, 0.25}"),
        valid("two_scales_with_an_axis", parameters="{0.5, 0.25}", expressed="f32:0"),
    ],
    "c11": [
        valid("first_axis", parameters="{0.5, 0.25}", expressed="f32:0"),
        invalid("negative", "Axes do not count from the end.", parameters="{0.5, 0.25}", expressed="f32:-2"),
    ],
    "c12": [
        valid("last_axis", parameters="{0.5, 0.25, 2.0}", expressed="f32:1"),
        invalid("past_the_last_axis", parameters="{0.5, 0.25, 2.0}", expressed="f32:2"),
        invalid("axis_of_a_scalar", parameters="{0.5}", expressed="f32:0", sizes=""),
    ],
    "c13": [
        valid("one_for_each_slice", parameters="{0.5, 0.25}", expressed="f32:0"),
        invalid("too_many", parameters="{0.5, 0.25, 2.0}", expressed="f32:0"),
        valid("dynamic_size", parameters="{0.5, 0.25}", expressed="f32:0", sizes="?x3x"),
        invalid("one_does_not_broadcast", parameters="{0.5}", expressed="f32:0"),
    ],
}
