"""What the three batch_norm ops share. Each call has a 4x3 operand, with three features along axis 1."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from .programs import Call
from .tables import Row, invalid, valid
from .tensors import Q8, Tensors, quantized, tensors


class Signature(NamedTuple):
    """The names of an op's operands and results. Those in `whole` have the operand's shape; the others are vectors."""

    op: str
    operands: Sequence[str]
    outputs: Sequence[str]
    whole: Sequence[str]

    def call(self, shape: str = "4x3x", features: str = "3x", results: Tensors = "", **changes: Any) -> Call:
        types = {name: changes.pop(name, f"{shape if name in self.whole else features}T") for name in self.names}
        outputs = results or [tensor for name in self.outputs for tensor in tensors(types[name])]
        attributes = {"epsilon": "1.0e-05 : f32", "feature_index": 1, **changes}
        return Call(self.op, {name: types[name] for name in self.operands}, outputs, attributes)

    @property
    def names(self) -> list[str]:
        return [*self.operands, *self.outputs]

    def typed(self, name: str, element: str) -> dict[str, Any]:
        return {name: f"{'4x3x' if name in self.whole else '3x'}{element}"}

    def one_baseline(self, also_for_result: str = "") -> list[Row]:
        rows = [valid("same_type")]
        for name in [*self.operands[1:], *self.outputs]:
            also = also_for_result if name == self.outputs[0] else ""
            rows.append(invalid(f"{name}_is_wider", also=also, **self.typed(name, "W")))
        own = {name: quantized("i8", f"{i + 1}.0:{i}") for i, name in enumerate(self.names)}
        return [
            *rows,
            valid("own_scales_and_zero_points", **{n: self.typed(n, element)[n] for n, element in own.items()}),
            invalid("scale_is_not_quantized", T=Q8, scale="3xf32"),
            invalid("another_range", T=Q8, scale=f"3x{quantized('i8<-127:127>', '0.5:-3')}"),
            invalid("another_expressed_type", T=Q8, scale=f"3x{quantized('i8', '0.5:-3', 'f64')}"),
        ]

    def real_elements(self, name: str) -> list[Row]:
        """The row of the input table for an operand."""
        rows = [valid("real"), invalid("integer", T="f32", **self.typed(name, "i32"))]
        per_axis = quantized("i8", "{0.5, 0.25, 0.5}", f"f32:{int(name in self.whole)}")
        rows.append(invalid("per_axis", T=Q8, **self.typed(name, per_axis)))
        if name == "operand":
            others = " ".join(f"i{number}" for number in range(2, len(self.operands) + 1))
            rows += [
                invalid("all_integer", also=others, T="i32"),
                invalid("all_complex", also=others, T="complex<f32>"),
            ]
        return rows if name in self.whole else [*rows, invalid("matrix", **{name: "1x3xT"})]


def one_per_feature(name: str) -> list[Row]:
    return [
        valid("one_for_each_feature"),
        invalid("size_of_another_axis", **{name: "4xT"}),
        valid("dynamic_size", **{name: "?xT"}),
        invalid("size_1_does_not_broadcast", **{name: "1xT"}),
    ]


def like_the_operand(name: str) -> list[Row]:
    return [
        valid("operand_type"),
        invalid("transposed", **{name: "3x4xT"}),
        valid("own_scale", T=Q8, **{name: f"4x3x{quantized('i8', '0.125:9')}"}),
        valid("dynamic_size", **{name: "?x3xT"}),
        invalid("flattened", **{name: "12xT"}),
        invalid("wider", also="c2", **{name: "4x3xW"}),
    ]


FEATURE_INDEX = [
    valid("last_axis"),
    invalid("past_the_last_axis", feature_index=2),
    valid("first_axis", feature_index=0, features="4x"),
    valid("only_axis", feature_index=0, shape="3x"),
    invalid("negative", feature_index=-1),
    invalid("axis_of_a_scalar", feature_index=0, shape=""),
]

EPSILON_FORM = [valid("f32"), invalid("f64", epsilon="1.0e-05 : f64"), invalid("missing", epsilon=None, T="f32")]

FEATURE_INDEX_FORM = [
    valid("integer"),
    invalid("list", feature_index=[1]),
    invalid("missing", feature_index=None, T="f32"),
]
