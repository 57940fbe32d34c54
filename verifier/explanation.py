"""What `explain` says about a label."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Explanation:
    """`invalid` is a whole program that gets the label, and `valid` its nearest twin that does not."""

    label: str
    rule: str
    reason: str
    valid: str | None = None
    invalid: str | None = None
