"""Which types a reduction may accumulate in."""

from ..dialect.types import SCALAR_TYPES, ElementType, QuantizedType
from .constraints import Finding


def is_promotable(x: ElementType, y: ElementType) -> bool:
    """As the standard writes it, this refuses i1 to i1, which it plainly means to allow."""
    is_same_type = x.kind == y.kind or (x.is_integer and y.is_integer)
    if isinstance(x, QuantizedType) and isinstance(y, QuantizedType):
        is_same_type = x.expressed is y.expressed and y.dimension is None
    return is_same_type and x.bits <= y.bits


def refused_promotion(x: ElementType, y: ElementType) -> Finding:
    """Why `x` cannot accumulate in `y`, and what it can accumulate in."""
    if isinstance(x, QuantizedType) and isinstance(y, QuantizedType) and x.expressed is not y.expressed:
        message = f"the accumulator is expressed in {y.expressed}, but the input in {x.expressed}"
    elif isinstance(y, QuantizedType) and y.dimension is not None:
        message = f"the accumulator {y} is quantized per axis, but a scalar has no axis"
    elif x.kind == y.kind or (x.is_integer and y.is_integer):
        message = f"the accumulator {y} is narrower than the input's {x}"
        return Finding(message, f"accumulate in {_allowed(x)}, and convert the result afterwards")
    else:
        message = f"the accumulator {y} is another kind of type than the input's {x}"
    return Finding(message, f"accumulate in {_allowed(x)}, or convert the input first")


def _allowed(x: ElementType) -> str:
    if isinstance(x, QuantizedType):
        return f"a quantized type that is expressed in {x.expressed} and stored in {x.bits} bits or more"
    names = [name for name, y in SCALAR_TYPES.items() if is_promotable(x, y) and name != "index"]
    if x.kind == "float" and x.bits < 16:
        names = [f"a float type of {x.bits} bits or more, such as bf16", "f16", "f32"]
    return " or ".join(", ".join(names).rsplit(", ", 1))
