"""The workloads' times as an SVG dot plot on a logarithmic axis."""

import math
from html import escape

_COLOURS = ("#d55e00", "#0072b2", "#009e73", "#cc79a7", "#555555")
_LEFT, _WIDTH, _TOP, _ROW = 190, 600, 50, 26


def svg(tools, times):
    """`times` has the seconds of each tool, by workload."""
    exponents = [math.log10(seconds) for own in times.values() for seconds in own]
    low, high = math.floor(min(exponents)), math.ceil(max(exponents))
    bottom = _TOP + _ROW * len(times)

    def x_of(exponent):
        return round(_LEFT + _WIDTH * (exponent - low) / (high - low), 1)

    def text(x, y, words, anchor):
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'

    def dot(x, y, tool):
        # qreduce is the one square, so that the chart can be read without colour.
        if tool == 0:
            return f'<rect x="{x - 5:.1f}" y="{y - 5}" width="10" height="10" fill="{_COLOURS[0]}"/>'
        return f'<circle cx="{x}" cy="{y}" r="4.5" fill="{_COLOURS[tool]}"/>'

    parts = ["<title>Time for each workload and tool</title>", '<rect width="100%" height="100%" fill="white"/>']
    for tool, name in enumerate(tools):
        parts += [dot(_LEFT + 115 * tool, 20, tool), text(_LEFT + 115 * tool + 10, 24, name, "start")]
    for exponent in range(low, high + 1):
        label = f"{10.0 ** (exponent + 3):g} ms" if exponent < 0 else f"{10**exponent} s"
        parts.append(f'<path d="M{x_of(exponent)} {_TOP - 10}V{bottom}" stroke="#dddddd"/>')
        parts.append(text(x_of(exponent), bottom + 16, label, "middle"))
    for row, (name, own) in enumerate(times.items()):
        y = _TOP + _ROW * row + 8
        parts += [text(_LEFT - 12, y + 4, name, "end"), f'<path d="M{_LEFT} {y}h{_WIDTH}" stroke="#f0f0f0"/>']
        parts += [dot(x_of(math.log10(seconds)), y, tool) for tool, seconds in reversed(list(enumerate(own)))]
    size = f'viewBox="0 0 {_LEFT + _WIDTH + 30} {bottom + 28}" font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" role="img" {size}>', *parts, "</svg>\n"])
