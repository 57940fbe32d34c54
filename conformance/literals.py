"""Arrays as `dense<...> : tensor<...>` text, which loses no bit but a NaN's payload."""

from ..api.module import parse
from ..dialect.attributes import Dense
from ..dialect.diagnostics import abbreviated
from ..dialect.errors import InputError, ParseError
from ..dialect.printer import attribute_text
from ..dialect.types import TYPE_OF_DTYPE, Array, TensorType


def type_text(array: Array) -> str:
    if array.dtype not in TYPE_OF_DTYPE:
        return f"an array of {array.dtype} with shape {list(array.shape)}"
    return str(TensorType(array.shape, TYPE_OF_DTYPE[array.dtype]))


def literal(array: Array) -> str:
    if array.dtype not in TYPE_OF_DTYPE:
        return type_text(array)
    is_splat = array.size and array.tobytes() == array.ravel()[:1].tobytes() * array.size
    return (
        f"dense<{_elements(array.ravel()[0, ...] if is_splat else array) if array.size else ''}> : {type_text(array)}"
    )


def _elements(array: Array) -> str:
    """One by one, because the printer would write a long tensor in hex, which nobody can read."""
    if array.ndim:
        return f"[{', '.join(_elements(array[i, ...]) for i in range(len(array)))}]"
    scalar = attribute_text(Dense(TensorType((), TYPE_OF_DTYPE[array.dtype]), array))
    return scalar.removeprefix("dense<").partition(">")[0]


def listed(role: str, arrays: tuple[Array, ...]) -> list[str]:
    """A comment for each array, to stand beside its program."""
    return [f"// {role}{i} = {literal(array)}" for i, array in enumerate(arrays)]


def read_literal(text: str) -> Array:
    try:
        (program,) = parse(f"func.func @f() {{ %c = stablehlo.constant {text} }}")._programs
        value = program.operations[0].regions[0].operations[0].attributes["value"]
    except ParseError as error:
        raise InputError(f"cannot read {abbreviated(text)}: {error.diagnostics[0].message}") from None
    if not isinstance(value, Dense):
        raise InputError(f"{abbreviated(text)} is not a dense<...> literal")
    return value.array
