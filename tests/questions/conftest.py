import pytest
from support import tensor


@pytest.fixture
def program():
    """A @main from its parameters' types, its result's type and its ops. It takes %x, %y, %z and returns %r."""

    def build(parameters, result, *ops):
        named = ", ".join(f"%{name}: {type}" for name, type in zip("xyz", parameters, strict=False))
        return f"func.func @main({named}) -> {result} {{\n" + "\n".join(ops) + f"\nreturn %r : {result}\n}}"

    return build


@pytest.fixture
def reduced():
    """The ops that reduce the last axis of a value."""

    def build(result, operand, shape, element, op="add", init="0.0"):
        types = f"({tensor(shape, element)}, tensor<{element}>) -> {tensor(shape[:-1], element)}"
        return f"""{result}_init = stablehlo.constant dense<{init}> : tensor<{element}>
{result} = stablehlo.reduce({operand} init: {result}_init) applies stablehlo.{op}
  across dimensions = [{len(shape) - 1}] : {types}"""

    return build


@pytest.fixture
def scattered():
    """%r is %x with the updates %z at the indices %y."""

    def build(size, count, element, body, flags=""):
        numbers = "inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1"
        types = [tensor([size], element), tensor([count], "i32"), tensor([count], element)]
        op = f""""stablehlo.scatter"(%x, %y, %z) ({body})
  {{scatter_dimension_numbers = #stablehlo.scatter<{numbers}>{flags}}} : ({", ".join(types)}) -> {types[0]}"""
        return types, types[0], f"%r = {op}"

    return build
