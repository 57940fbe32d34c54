"""What a lint reports."""

from typing import NamedTuple

OVERFLOW = "accumulator-overflow"
PRECISION = "accumulator-precision"
INIT = "init-not-identity"
ORDER = "order-dependent"
MASK = "multiplicative-mask"


class Hazard(NamedTuple):
    label: str
    message: str
    help: str | None = None
