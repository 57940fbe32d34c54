"""Small programs for the lints: each of the six ops with regions, set up to combine `count` terms."""

from support import region, scalar_constant, tensor

import qreduce

OVERFLOW, PRECISION, INIT = "accumulator-overflow", "accumulator-precision", "init-not-identity"
ORDER, MASK = "order-dependent", "multiplicative-mask"
WITH_INIT = ("reduce", "reduce_window", "select_and_scatter")
OPS = (*WITH_INIT, "scatter", "all_reduce", "reduce_scatter")


def labels(text, **options):
    return [found.label for found in qreduce.verify(text, **options) if found.label != "not-mlir"]


def quant(storage, zero_point=0, scale=0.5, expressed="f32"):
    return f"!quant.uniform<{storage}:{expressed}, {scale}:{zero_point}>"


def body(element, *lines):
    """A region on %a and %b that returns %c. `T` stands for their type."""
    text = "{ ^bb0(%a: T, %b: T):\n" + "\n".join(lines) + "\nstablehlo.return %c : T }"
    return text.replace(" T", f" tensor<{element}>").replace("(T", f"(tensor<{element}>")


def program(op, count, element, accumulator=None, *, reducer="add", init=0, source=None, before=(), attributes=""):
    """The terms are the argument %x, or what the lines `before` make of an argument %in of `source` elements.

    In those lines `X` stands for the terms' type, and `IN` for the argument's.
    """
    accumulator = accumulator or element
    reducer = reducer if "{" in reducer else region(reducer, accumulator)
    x, start, one = tensor([count], element), f"tensor<{element}>", tensor([1], accumulator)
    everyone = list(range(count)) if op in ("all_reduce", "reduce_scatter") else []
    groups = f"replica_groups = dense<[{everyone}]> : tensor<1x{count}xi64>"
    if op == "reduce":
        result = f"tensor<{accumulator}>"
        line = f"(%x, %init) ({reducer}) {{dimensions = array<i64: 0>}} : ({x}, {start})"
    elif op == "reduce_window":
        result = one
        line = f"(%x, %init) ({reducer}) {{window_dimensions = array<i64: {count}>}} : ({x}, {start})"
    elif op == "select_and_scatter":  # each window holds the one element, among padding
        select = (
            f"{{ ^bb0(%a: {start}, %b: {start}):\n %c = stablehlo.compare GE, %a, %b : ({start}, {start})"
            " -> tensor<i1>\n stablehlo.return %c : tensor<i1> }"
        )
        window = f"window_dimensions = array<i64: {count}>, padding = dense<{count - 1}> : tensor<1x2xi64>"
        result = one
        line = f"(%inits, %x, %init) ({select}, {reducer}) {{{window}}} : ({tensor([1], element)}, {x}, {start})"
    elif op == "scatter":
        numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        result = one
        line = (
            f"(%inits, %at, %x) ({reducer}) {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>{attributes}}}"
            f" : ({tensor([1], element)}, tensor<{count}xi32>, {x})"
        )
    elif op == "all_reduce":
        result = tensor([count], accumulator)
        line = f"(%x) ({reducer}) {{{groups}}} : ({x})"
    else:
        result = one
        line = f"(%x) ({reducer}) {{{groups}, scatter_dimension = 0 : i64}} : ({x})"
    argument = tensor([count], source or element)
    lines = [each.replace("IN", argument).replace("X", x) for each in before]
    indices = f", %at: tensor<{count}xi32>" if op == "scatter" and "%at =" not in "".join(before) else ""
    return "\n".join(
        [
            f"func.func @main({'%in' if '%x =' in ''.join(before) else '%x'}: {argument}{indices}) -> {result} {{",
            *lines,
            f"%init = {scalar_constant(init, element)}",
            f"%inits = stablehlo.reshape %init : ({start}) -> {tensor([1], element)}",
            f'%r = "stablehlo.{op}"{line} -> {result}',
            f"return %r : {result}",
            "}\n",
        ]
    )


def clamp(low, high, operand="%in", result="%x", type="X"):
    return [
        f"%low = stablehlo.constant dense<{low}> : {type}",
        f"%high = stablehlo.constant dense<{high}> : {type}",
        f"{result} = stablehlo.clamp %low, {operand}, %high : {type}",
    ]
