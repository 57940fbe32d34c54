"""Which programs a backend gets, and in which form."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from ..api.lowering import lower
from ..api.running import run
from ..dialect.errors import InputError, Unsupported
from ..spec.fixed_point import STANDARD, checked_arithmetic
from .case import Case, Kind
from .features import checked_features, features_of

KINDS: tuple[Kind, ...] = get_args(Kind)
_LOWERED_AWAY = frozenset({"quantized", "promoted"})


@dataclass(frozen=True)
class Preparation:
    lowers: bool = False
    arithmetic: str = STANDARD
    without: frozenset[str] = frozenset()

    @classmethod
    def checked(cls, lower: bool, arithmetic: str, without: str | Sequence[str]) -> "Preparation":
        return cls(bool(lower), checked_arithmetic(arithmetic), checked_features(without))

    @property
    def flags(self) -> tuple[str, ...]:
        """That repeat it for one program."""
        return ("--lower",) * self.lowers + ("--arithmetic", self.arithmetic) * (self.arithmetic != STANDARD)

    def text(self, text: str) -> str | None:
        """What the backend gets. None if the program, before or after lowering, has a feature that is left out."""
        if self.without and self.without & features_of(text):
            return None
        if not self.lowers:
            return text
        lowered = str(lower(text, arithmetic=self.arithmetic))
        return None if self.without and self.without & features_of(lowered) else lowered

    def cases(self, cases: Sequence[Case], kinds: str | Sequence[str] = ()) -> list[Case]:
        listed = [kinds] if isinstance(kinds, str) or not isinstance(kinds, Sequence) else kinds
        if unknown := [kind for kind in listed if kind not in KINDS]:
            raise InputError(f"{unknown[0]!r} is not a kind of case; use valid, invalid or value")
        prepared = [self._case(case) for case in cases if case.kind in (listed or KINDS)]
        if not any(prepared):
            raise InputError("no case is left; choose other cases, or leave out less")
        return list(filter(None, prepared))

    def _case(self, case: Case) -> Case | None:
        if self == Preparation():
            return case
        if self.lowers and case.kind != "value" and not _outlasts_lowering(case):
            return None
        try:
            if (text := self.text(case.text)) is None:
                return None
            if case.kind == "value" and self.arithmetic != STANDARD and "quantized" in features_of(case.text):
                expected = tuple(run(case.text, *case.arguments, arithmetic=self.arithmetic))
                case = replace(case, expected=expected, note=f"The results are those of {self.arithmetic} arithmetic.")
        except Unsupported:  # the arithmetic has no result for such wide integers
            return None
        return replace(case, text=text, arithmetic=self.arithmetic, flags=self.flags)


def _outlasts_lowering(case: Case) -> bool:
    """An invalid program has no lowering, and a valid one tests a verifier only on the op and types that it keeps."""
    return (
        case.kind == "valid" and not case.label.startswith("batch_norm") and not _LOWERED_AWAY & features_of(case.text)
    )
