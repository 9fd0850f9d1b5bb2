"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterator
from html import escape

from ..._monitoring.tally import Tally, ToolTally
from .. import phrases
from ..summary import Summary
from .chart import render_chart, steps_of
from .findings import drift_sentences, overview

_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tool call report</title>
<style>
:root { color-scheme: light dark; --text: #1c2128; --faint: #59636e; --rule: #d8dee4; --page: #fff;
  --converted: #0b62c4; --refused: #c2410c }
@media (prefers-color-scheme: dark) {
  :root { --text: #e6edf3; --faint: #9aa4af; --rule: #333b45; --page: #11151a;
    --converted: #6cb2ff; --refused: #ff9a62 }
}
body { font: 15px/1.5 system-ui, sans-serif; color: var(--text); background: var(--page); max-width: 68rem;
  margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.6rem; margin: 0 0 .5rem }
h2 { font-size: 1.15rem; margin: 2rem 0 .25rem }
p, ul { margin: .15rem 0 }
section h2, tbody th { font-family: ui-monospace, monospace }
table { width: 100%; border-collapse: collapse; table-layout: fixed; margin-top: .5rem }
th, td { text-align: left; vertical-align: top; padding: .5rem; border-bottom: 1px solid var(--rule) }
thead th, small, .note { color: var(--faint); font: 13px/1.5 system-ui, sans-serif }
small { display: block }
.rate { text-align: right; width: 5.5rem; font-variant-numeric: tabular-nums }
.chart { width: 48% }
.converted { color: var(--converted) }
.refused { color: var(--refused) }
mark { font: 12px system-ui, sans-serif; color: inherit; background: none; border: 1px solid; border-radius: 1em;
  padding: 0 .5em; white-space: nowrap }
svg { display: block; width: 100% }
text { font-size: 11px; fill: var(--faint) }
.grid { stroke: var(--rule) }
.area { fill: currentColor; opacity: .12 }
.line { fill: none; stroke: currentColor; stroke-width: 1.5 }
.line.refused { stroke-dasharray: 4 2 }
rect { fill: var(--text); opacity: 0 }
rect:hover { opacity: .1 }
@media (max-width: 44rem) {
  table, thead, tbody { display: block }
  tr { display: grid; grid-template-columns: 1fr auto auto; border-bottom: 1px solid var(--rule) }
  th, td { border: 0; padding: .25rem 0 }
  thead .chart { display: none }
  td.chart { grid-column: 1 / -1; width: auto }
}
</style>
<h1>Tool call report</h1>"""
_COLUMNS = (
    '<table><thead><tr><th>Field, with calls by rule or problem<th class="rate converted">Converted'
    '<th class="rate refused">Refused<th class="chart">Share of calls over time (UTC); refusals are dashed<tbody>'
)


def render_page(summary: Summary, tally: Tally, span: tuple[int, int]) -> str:
    parts = [_HEAD, *(f"<p>{escape(line)}</p>" for line in overview(summary))]
    for title, sentences in (("Drift", drift_sentences(summary)), ("Descriptions to fix", phrases.advice(summary))):
        if sentences and summary["calls"]:
            parts += [f"<h2>{title}</h2><ul>", *(f"<li>{escape(each)}</li>" for each in sentences), "</ul>"]
    tools, unknown = phrases.known_tools(summary)
    for tool in tools:
        drifting = {drift["key"] for drift in summary["drift"] if drift["tool"] == tool["tool"]}
        parts += _section(tool, tally.tools[tool["tool"]], drifting, span)
    if unknown:
        parts.append(f"<h2>Calls to unknown tools</h2><p>{escape(unknown)}</p>")
    return "\n".join([*parts, "</html>\n"])


def _section(tool: Summary, counts: ToolTally, drifting: set[str], span: tuple[int, int]) -> Iterator[str]:
    yield f"<section><h2>{escape(phrases.tool_name(tool['tool']))}</h2><p>{escape(phrases.outcomes(tool))}</p>"
    fields, rest = phrases.shown_fields(tool)
    if fields:
        steps = steps_of(counts)
        yield _COLUMNS
        for field in fields:
            key, converted, refused, reasons = map(escape, phrases.field_cells(field))
            flags = {"drift": field["key"] in drifting, "fix description": field["advice"]}
            marks = "".join(f" <mark>{flag}</mark>" for flag, is_set in flags.items() if is_set)
            yield f'<tr><th scope="row"><bdi>{key}</bdi>{marks}<small>{reasons}</small>'
            yield f'<td class="rate">{converted}<td class="rate">{refused}'
            yield f'<td class="chart">{render_chart(counts.fields[field["key"]], steps, *span)}'
        yield "</table>"
    if rest:
        yield f'<p class="note">{rest}</p>'
    yield "</section>"
