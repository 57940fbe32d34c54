"""What a verdict assumes of a backend where the standard promises no accuracy."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Assumptions:
    """How the user loosens them. None of these can make a bound tighter."""

    ulp: float = 0  # a function may be this far off
    operand_bits: int = 53  # a dot may round its operands to this many bits of significand
    accumulator_bits: int = 53  # and its partial sums to this many


DEFAULT_ASSUMPTIONS = Assumptions()
