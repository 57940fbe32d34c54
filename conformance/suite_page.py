"""A run of the suite as one HTML page."""

import html
from collections import Counter
from collections.abc import Sequence

from .. import __version__
from ..dialect.diagnostics import counted
from ..verifier.labels import numbered_constraints
from .html_page import escaped, html_page
from .reports import against_baseline, grouped, listing, reproduction, tally, title
from .runner import OUTCOMES, Result, Run

_MEANINGS = {
    "pass": "does what the specification says",
    "fail": "a wrong result, or accepts an invalid program",
    "unsupported": "refuses a valid program",
    "crash": "aborts, or gives no answer in time",
}
_STYLE = """
:root { color-scheme: light dark; --pass: #2e9e5b; --fail: #d9363e; --unsupported: #d99a00; --crash: #8a4fd6 }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 90rem; margin: 0 auto; padding: 0 1rem 3rem }
.pass { --colour: var(--pass) } .fail { --colour: var(--fail) }
.unsupported { --colour: var(--unsupported) } .crash { --colour: var(--crash) }
table { border-collapse: collapse; table-layout: fixed; width: 100% }
th, td { border: 1px solid #8884; padding: .3rem .6rem; text-align: left; vertical-align: top; overflow-wrap: anywhere }
thead th { position: sticky; top: 0; z-index: 1; background: Canvas; box-shadow: 0 1px #888 }
thead th:first-child { width: 24em }
tbody th { font: 13px/1.7 ui-monospace, monospace }
.op th { font: 600 16px system-ui, sans-serif; background: #8882 }
tr[id] { scroll-margin-top: 5rem }
small { font-weight: normal }
td { background: color-mix(in srgb, var(--colour) 16%, Canvas) }
b { border-left: .7em solid var(--colour); padding-left: .35em }
.bar { display: flex; height: 5px; margin: 2px 0 } .bar i { background: var(--colour) }
summary, button { cursor: pointer }
button { display: block; padding: .15rem 0; border: 0; background: none; font: inherit; text-align: left }
button:hover { text-decoration: underline }
[popover] { width: min(64rem, 88vw); max-height: 88vh; padding: 0 1.2rem; border: 1px solid #888; border-radius: 6px }
[popover]::backdrop { background: #0007 }
h2 { font-size: 1.1rem }
pre { font-size: 13px; background: #8881; border: 1px solid #8884; padding: .5rem; white-space: pre-wrap }
ul { list-style: none; padding: 0; display: flex; flex-wrap: wrap; gap: .2rem 1.5rem }
tbody th small { display: block; font: 12px/1.35 system-ui, sans-serif; opacity: .75 }
body:has(#hide:checked) tr.clean, body:has(#lacking:checked) :is(tr.lacking, button.unsupported) { display: none }
body:has(#lacking:checked) td.unsupported { --colour: Canvas }
"""


def html_report(run: Run) -> str:
    by_backend = grouped(run.results, lambda result: result.backend)
    by_op = grouped(run.results, lambda result: result.label.rpartition("_")[0])
    heads = "".join(
        f"<th scope=col>{escaped(title(run, backend))}<br><small>{tally(own)}</small>{_bar(own)}</th>"
        for backend, own in by_backend.items()
    )
    rows = []
    for op, of_op in by_op.items():
        rows.append(f'<tr class=op id="{escaped(op)}"><th colspan={1 + len(by_backend)}>{escaped(op)}</th></tr>')
        rows += [_row(label, own) for label, own in grouped(of_op, lambda result: result.label).items()]
    legend = "".join(f"<li><b class={outcome}>{outcome}</b>: {meaning}" for outcome, meaning in _MEANINGS.items())
    links = "".join(f'<li><a href="#{escaped(op)}">{escaped(op)}</a>' for op in by_op)
    lines = [
        "<h1>StableHLO conformance</h1>",
        f"<p>{counted(len(run.results) // len(by_backend), 'case')} of qreduce {__version__}, by constraint label."
        " Open a cell to see the cases that do not pass, and a case to see its program.</p>",
        *(f"<p>{escaped(line)}</p>" for line in against_baseline(run)[-1:]),
        f"<ul>{legend}</ul><ul>{links}</ul>",
        "<p><label><input type=checkbox id=hide> Hide the labels that pass everywhere</label>",
        "<br><label><input type=checkbox id=lacking> Hide what is only unsupported</label></p>",
        f"<table><thead><tr><th scope=col>label</th>{heads}</tr></thead><tbody>",
        *rows,
        "</tbody></table>",
    ]
    return html_page("StableHLO conformance", _STYLE, lines)


def _row(label: str, results: Sequence[Result]) -> str:
    cells = "".join(map(_cell, grouped(results, lambda result: result.backend).values()))
    faults = {result.outcome for result in results} - {"pass"}
    sort = " class=clean" if not faults else " class=lacking" if faults == {"unsupported"} else ""
    rule = escaped(numbered_constraints()[label].formula)
    return f'<tr id="{escaped(label)}"{sort}><th scope=row>{escaped(label)}<small>{rule}</small></th>{cells}</tr>'


def _cell(results: Sequence[Result]) -> str:
    faults = [result for result in results if result.outcome != "pass"]
    if not faults:
        return f"<td class=pass>{tally(results)}</td>"
    faults.sort(key=lambda result: ("fail", "crash", "unsupported").index(result.outcome))
    summary = f"<summary>{tally(results)}{_bar(results)}</summary>"
    return f"<td class={faults[0].outcome}><details>{summary}{''.join(map(_fault, faults))}</details></td>"


def _fault(result: Result) -> str:
    """A cell is too narrow for a program, so it opens over the page."""
    id, outcome = escaped(f"{result._case.id} on {result.backend}"), f"<b class={result.outcome}>{result.outcome}</b>"
    target = id.replace(" ", "+")
    return (
        f'<button class={result.outcome} popovertarget="{target}">{outcome} {escaped(result.name)}'
        f'{" (known)" if result._is_listed else ""}</button><div popover id="{target}">'
        f"<h2>{outcome} {id}</h2><p>{escaped(result.reason)}</p>"
        f"<pre>{html.escape(listing(result))}</pre><pre>$ {escaped(reproduction(result))}</pre></div>"
    )


def _bar(results: Sequence[Result]) -> str:
    counts = Counter(result.outcome for result in results)
    parts = "".join(f'<i class={outcome} style="flex:{counts[outcome]}"></i>' for outcome in OUTCOMES)
    return f"<span class=bar>{parts}</span>"
