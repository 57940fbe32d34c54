"""Find the user's own names, files and lines in a `loc(...)`."""

import re
from collections.abc import Mapping

from .attributes import Attribute, Opaque
from .strings import STRING, unquoted

_PLACE_OR_ALIAS = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+)(?::(\d+))?)?|(#[\w$.]+)')
_MOST_ALIASES = 256  # the user's frame is near the top of a call stack, and many ops can share a very long one
_NAME_OR_ALIAS = re.compile(rf"loc\(\s*(?:({STRING})(?!\s*:)|(#[\w$.]+))")


def name_in(location: str | None, aliases: Mapping[str, Attribute]) -> str | None:
    """The name in `loc("name")`, which for an argument is how the user's own code spells it."""
    for _ in range(_MOST_ALIASES):
        found = _NAME_OR_ALIAS.match(location or "")
        if not found or found[1]:
            return unquoted(found[1]) if found else None
        target = aliases.get(found[2])
        location = target.text if isinstance(target, Opaque) else None
    return None


def origin_of(location: str | None, aliases: Mapping[str, Attribute]) -> str | None:
    """The first file position, which in a call stack is the innermost frame outside the installed libraries."""
    pending = [_PLACE_OR_ALIAS.finditer(location or "")]
    seen: set[str] = set()
    in_library = None
    while pending and len(seen) < _MOST_ALIASES:
        found = next(pending[-1], None)
        if found is None:
            pending.pop()
        elif found[2]:
            place = ":".join(part for part in found.groups()[:3] if part)
            if "-packages" not in place:
                return place
            in_library = in_library or place
        elif found[4] not in seen and isinstance(target := aliases.get(found[4]), Opaque):
            seen.add(found[4])
            pending.append(_PLACE_OR_ALIAS.finditer(target.text))
    return in_library
