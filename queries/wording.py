"""How an answer names an op, an element and a value."""

from typing import Any

import numpy as np

from ..dialect.types import ElementType, QuantizedType
from ..spec.conversion import widen
from ..spec.op import Op


def named(op: Op) -> str:
    return f"{op.label} at {op.program.place(op.operation)}"


def element_name(tensor: str, index: tuple[int, ...]) -> str:
    return f"{tensor}{list(index) if index else ''}"


def value_text(value: Any, type: ElementType) -> str:
    text = str(widen(np.asarray(value), type.storage)[()]).lower()
    return f"stored {text}" if isinstance(type, QuantizedType) else text
