"""Find the user's own file and line in a `loc(...)`."""

import re
from collections.abc import Mapping

from .attributes import Attribute, Opaque

_PLACE_OR_ALIAS = re.compile(r'"((?:[^"\\]|\\.)*)"(?::(\d+)(?::(\d+))?)?|(#[\w$.]+)')
_MOST_ALIASES = 256  # the user's frame is near the top of a call stack, and many ops can share a very long one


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
