"""A bisection as one HTML page."""

import html
import math
from collections.abc import Sequence

from ..queries.bisect.report import Bisection, JudgedOp
from .bisecting import listing
from .html_page import escaped, html_page

_WIDTH, _LEFT, _RIGHT = 1100, 90, 20
_DECADE = 34  # the height of a factor of ten
_TOP, _LOWEST, _HIGHEST = 20, -5, 3  # errors beyond these powers of ten are drawn at the edge
_EXACT = _TOP + _DECADE * (_HIGHEST - _LOWEST + 1)
_OPEN = _EXACT + 26
_MOST_MARKS = 1000  # of each status; a mark then stands for the worst of several ops
_MOST_ROWS = 20
_LONGEST_LISTING = 50_000
_STYLE = """
:root { color-scheme: light dark }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 0 auto; padding: 0 1rem 3rem }
h1 { font-size: 1.35rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin-top: 1.8rem }
.bounded { color: #2a7fc9 } .open { color: #c98a00 } .illegal { color: #d9363e }
figure { margin: 0; overflow-x: auto } svg { width: 100%; min-width: 46rem; font-size: 13px; fill: currentColor }
line { stroke: #8884 } line.illegal { stroke: currentColor; stroke-dasharray: 6 4 }
circle { opacity: .75 } circle:hover, circle.illegal { opacity: 1 } circle:hover { stroke: CanvasText }
table { border-collapse: collapse; width: 100% }
th, td { border-bottom: 1px solid #8884; padding: .25rem .6rem; text-align: left; overflow-wrap: anywhere }
pre { font-size: 13px; background: #8881; border: 1px solid #8884; padding: .5rem; overflow-x: auto }
"""


def html_report(report: Bisection) -> str:
    lines = [
        f"<h1{' class=illegal' * bool(report.op)}>{escaped(report.headline)}</h1>",
        f"<p>{escaped(report.reason)}.</p><p>{escaped(report.summary)}.</p>",
    ]
    if report.ops:
        legend = ", ".join(f"<span class={status}>● {status}</span>" for status in ("bounded", "open", "illegal"))
        lines += [
            "<h2>Each op's error against its bound</h2>",
            f"<p>The error of its worst element, as a share of what is allowed: {legend}. Point at a mark to name it.",
            f"<figure>{_plot(report.ops)}</figure>",
            *_table("The largest errors", sorted((op for op in report.ops if op.error), key=_severity)),
            *_table("Left open", [op for op in report.ops if op.status == "open"]),
        ]
    if report.reproducer:
        lines.append(f"<h2>Reproducer</h2><pre>{html.escape(listing(report)[:_LONGEST_LISTING])}</pre>")
    return html_page(f"Bisection of {report.file}", _STYLE, lines)


def _plot(ops: Sequence[JudgedOp]) -> str:
    def x(position: int) -> float:
        return round(_LEFT + (position + 0.5) / len(ops) * (_WIDTH - _LEFT - _RIGHT), 1)

    rows = {_height(10.0**power): f"{10.0**power:g}" for power in range(_LOWEST, _HIGHEST + 1)}
    rows |= {_TOP: f"≥ {rows[_TOP]}", _height(1): "the bound", _EXACT: "exact", _OPEN: "no bound"}
    parts = [
        f'<line x1="{_LEFT}" x2="{_WIDTH - _RIGHT}" y1="{y}" y2="{y}"{" class=illegal" * (y == _height(1))} />'
        f'<text x="{_LEFT - 8}" y="{y + 4}" text-anchor="end">{label}</text>'
        for y, label in rows.items()
    ]
    for position in sorted({round(i * (len(ops) - 1) / 8) for i in range(9)}):
        parts.append(f'<text x="{x(position)}" y="{_OPEN + 24}" text-anchor="middle">{position + 1:,}</text>')
    parts.append(f'<text x="{_WIDTH // 2}" y="{_OPEN + 46}" text-anchor="middle">ops in the order of the run</text>')
    marks: dict[tuple[str, int], int] = {}
    for position, op in enumerate(ops):
        key = op.status, position * _MOST_MARKS // len(ops)
        if key not in marks or op.error > ops[marks[key]].error:
            marks[key] = position
    for position in sorted(marks.values(), key=lambda position: ops[position].status == "illegal"):
        op = ops[position]
        y, radius = _OPEN if op.status == "open" else _height(op.error), 6 if op.status == "illegal" else 3.5
        title = escaped(f"{op.name}: {op.op} at line {op.line}{f' ({op.origin})' if op.origin else ''}: {_error(op)}")
        parts.append(
            f'<circle class={op.status} cx="{x(position)}" cy="{y}" r="{radius}"><title>{title}</title></circle>'
        )
    return f'<svg viewBox="0 0 {_WIDTH} {_OPEN + 56}" role="img" aria-label="Errors by op">{"".join(parts)}</svg>'


def _height(error: float) -> float:
    if not error:
        return _EXACT
    return round(_TOP + _DECADE * (_HIGHEST - min(max(math.log10(error), _LOWEST), _HIGHEST)), 1)


def _table(title: str, ops: Sequence[JudgedOp]) -> list[str]:
    rows = [
        f"<tr><td>{escaped(op.name)}<td>{escaped(op.op)}<td>{op.line}<td>{escaped(op.origin or '')}"
        f"<td class={op.status}>{_error(op)}"
        for op in ops[:_MOST_ROWS]
    ]
    more = f"<p>and {len(ops) - len(rows):,} more</p>" * (len(ops) > len(rows))
    head = f"<h2>{title}</h2><table><tr><th>value<th>op<th>line<th>source<th>error"
    return [head, *rows, f"</table>{more}"] if ops else []


def _severity(op: JudgedOp) -> float:
    return -op.error


def _error(op: JudgedOp) -> str:
    if op.status == "open":
        return "no bound"
    if op.error == math.inf:
        return "not an allowed value"
    return f"{op.error:.3g} of the bound" if op.error else "exact"
