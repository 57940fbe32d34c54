"""The frame of a report as one HTML page, which needs no script and no other file."""

import html
from collections.abc import Sequence

from ..dialect.diagnostics import printable


def html_page(title: str, style: str, body: Sequence[str]) -> str:
    lines = [
        "<!DOCTYPE html>",
        '<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">',
        """<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">""",
        f"<title>{escaped(title)}</title><style>{style}</style>",
        *body,
        "</html>\n",
    ]
    return "\n".join(lines).encode("ascii", "xmlcharrefreplace").decode()


def escaped(text: str) -> str:
    return html.escape(printable(text))
