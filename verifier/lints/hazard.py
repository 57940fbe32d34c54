"""What a lint reports."""

from typing import NamedTuple

from ...dialect.types import ElementType

OVERFLOW = "accumulator-overflow"
PRECISION = "accumulator-precision"
INIT = "init-not-identity"
ORDER = "order-dependent"
MASK = "multiplicative-mask"


class Hazard(NamedTuple):
    label: str
    message: str
    help: str | None = None
    wider: ElementType | None = None  # a safe type for the accumulator, which a fix can offer
