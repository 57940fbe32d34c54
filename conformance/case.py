"""One conformance case."""

from dataclasses import dataclass
from typing import Literal

from ..dialect.types import Array

Kind = Literal["valid", "invalid", "value"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Case:
    """A verifier must accept a `valid` case and reject an `invalid` one. A `value` case's @main must give `expected`.

    Quantized arrays hold stored integers. An element of a result may differ from the expected one by that result's
    entry in `tolerances` (absolute; in stored steps if it is quantized). Without tolerances, results must be equal.
    NaN equals NaN.
    """

    label: str
    name: str  # unique within its label; lower-case letters, digits and `_`
    kind: Kind
    text: str
    note: str = ""  # what the case shows, and why its tolerance is justified
    also_breaks: tuple[str, ...] = ()  # labels that an invalid case cannot avoid breaking as well
    arguments: tuple[Array, ...] = ()
    expected: tuple[Array, ...] = ()
    tolerances: tuple[float, ...] = ()
    arithmetic: str = "standard"  # that gives `expected`
    flags: tuple[str, ...] = ()  # with which `conform` makes this case from the suite's

    @property
    def id(self) -> str:
        return f"{self.label}-{self.name}"
