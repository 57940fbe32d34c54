"""A random dot_general or convolution."""

from collections.abc import Mapping, Sequence

from ...dialect.types import SCALAR_TYPES
from ...spec.windows import WindowAxis
from ..cases.programs import Call
from ..cases.tensors import Tensors, element_type, listed, quantized
from .choices import Choices
from .operands import element, quantized_element, tensor, typed

_SIZES, _DEPTHS = (1, 2, 3, 4), (1, 2, 3, 5, 9, 40, 100)
_WEIGHT_SCALES = (1.0, 0.5, 0.3, 0.02)


def dot_general(choices: Choices) -> Call:
    counts = {"batch": (0, 0, 1), "row": (1, 0, 2), "column": (1, 0, 2), "summed": (1, 2, 0)}
    batch, rows, columns, summed = (
        [f"{role} {i}" for i in range(choices.pick(f"{role} axes", options, 0.5))] for role, options in counts.items()
    )
    sizes = {
        name: choices.pick(name, _DEPTHS if name == "summed 0" else _SIZES) for name in batch + rows + columns + summed
    }
    left, right = choices.shuffled("lhs", batch + rows + summed), choices.shuffled("rhs", batch + summed + columns)
    result = [*batch, *(name for name in left if name in rows), *(name for name in right if name in columns)]
    choices.note("batching", batch)
    choices.note("a long axis", sizes.get("summed 0", 0) > 5)
    fields = [
        f"{side}_{role}_dimensions = {[axes.index(name) for name in names]}"
        for role, names in (("batching", batch), ("contracting", summed))
        for side, axes in (("lhs", left), ("rhs", right))
        if names
    ]
    shapes = [[sizes[name] for name in axes] for axes in (left, right, result)]
    attributes = {"dot_dimension_numbers": f"#stablehlo.dot<{listed(fields)}>"}
    return _call("dot_general", choices, shapes, right.index(columns[0]) if columns else None, attributes)


def convolution(choices: Choices) -> Call:
    spatial = [str(axis) for axis in range(choices.pick("spatial axes", (1, 2)))]
    groups = choices.pick("groups", (1, 2), 0.5)
    of_batch = groups > 1 and choices.feature("batch groups", 0.3)
    choices.note("feature groups", groups > 1 and not of_batch)
    batch, depth, features = (choices.pick(name, _SIZES[:3]) for name in ("batch", "depth", "features"))
    window, inputs = [], {}
    for axis in spatial:
        inputs[axis] = choices.pick(f"size {axis}", (3, 4, 5, 8))
        low, high = (choices.pick(f"{side} {axis}", (0, 1, 2, -1), 0.5) for side in ("low", "high"))
        stride, base, spread = (choices.pick(f"{what} {axis}", (1, 2), 0.6) for what in ("stride", "base", "spread"))
        window.append(WindowAxis(choices.pick(f"window {axis}", (1, 2, 3)), stride, low, high, base, spread))
    extents, strides, lows, highs, bases, spreads = map(list, zip(*window, strict=True))
    reversed_axes = [choices.flag(f"reverses {axis}", 0.15) for axis in spatial]
    notes = {"strides": max(strides) > 1, "base dilation": max(bases) > 1, "window dilation": max(spreads) > 1}
    notes |= {
        "padding": max(lows + highs) > 0,
        "negative padding": min(lows + highs) < 0,
        "reversal": any(reversed_axes),
    }
    for feature, is_present in notes.items():
        choices.note(feature, is_present)
    counts = [axis.num_windows(size) or 0 for axis, size in zip(window, inputs.values(), strict=True)]
    choices.note("no windows", 0 in counts)
    sizes = (
        {"b": batch * groups if of_batch else batch, **inputs, "f": depth if of_batch else depth * groups},
        {**dict(zip(spatial, extents, strict=True)), "i": depth, "o": features * groups},
        {"b": batch, **dict(zip(spatial, counts, strict=True)), "f": features * groups},
    )
    layouts = [choices.shuffled(f"layout {i}", list(own)) for i, own in enumerate(sizes)]
    attributes = {
        "dimension_numbers": "#stablehlo.conv<[{}]x[{}]->[{}]>".format(*map(listed, layouts)),
        "window_strides": strides,
        "padding": [[low, high] for low, high in zip(lows, highs, strict=True)],
        "lhs_dilation": bases,
        "rhs_dilation": spreads,
        "window_reversal": f"array<i1: {listed(reversed_axes).lower()}>" if any(reversed_axes) else None,
        "feature_group_count": 1 if of_batch else groups,
        "batch_group_count": groups if of_batch else 1,
    }
    shapes = [[own[name] for name in layout] for own, layout in zip(sizes, layouts, strict=True)]
    return _call("convolution", choices, shapes, layouts[1].index("o"), attributes)


def _call(
    op: str, choices: Choices, shapes: Sequence[Sequence[int]], channel: int | None, attributes: Mapping[str, object]
) -> Call:
    """`channel` is the axis of rhs along which it may be quantized."""
    left = right = result = element(
        choices, "element", ("signed", "float", "float", "unsigned", "quantized", "quantized")
    )
    if left in SCALAR_TYPES and choices.feature("a wider result", 0.3):
        kind, bits = SCALAR_TYPES[left].kind, max(SCALAR_TYPES[left].bits, 32)
        result = {"signed": "i", "unsigned": "ui", "float": "f"}[kind] + str(bits)
    elif left not in SCALAR_TYPES:
        type = element_type(left)
        storage, expressed = type.storage.name.replace("ui", "u"), type.expressed.name
        right = quantized(storage, str(choices.pick("weight scale", _WEIGHT_SCALES)), expressed)
        if channel is not None and choices.feature("per-axis scales", 0.4):
            scales = [choices.pick(f"weight scale {i}", _WEIGHT_SCALES) for i in range(shapes[1][channel])]
            right = quantized(storage, f"{{{listed(scales)}}}", f"{expressed}:{channel}")
        result = quantized_element(choices, "result", expressed)
        if choices.feature("float activations", 0.2):
            left = result = expressed
    operands: dict[str, Tensors] = {
        "lhs": tensor(choices, "lhs", left, shapes[0]),
        "rhs": tensor(choices, "rhs", right, shapes[1]),
    }
    return Call(op, operands, typed(result, shapes[2]), attributes)
