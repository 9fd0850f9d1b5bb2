"""The report as one HTML page, with no script and nothing to fetch."""

from collections.abc import Iterator
from html import escape
from typing import NamedTuple

from .._monitoring.tally import FieldTally, Series, Tally, ToolTally
from . import phrases
from .labels import parts_of
from .summary import Summary

_HEAD = """\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Tool call report</title>
<style>
:root { color-scheme: light dark; --text: #1c2128; --faint: #59636e; --rule: #d8dee4; --page: #fff;
  --converted: #0b62c4; --refused: #c2410c; --warned: #8250df }
@media (prefers-color-scheme: dark) {
  :root { --text: #e6edf3; --faint: #9aa4af; --rule: #333b45; --page: #11151a;
    --converted: #6cb2ff; --refused: #ff9a62; --warned: #c9a5ff }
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
.label > * { border-top: hidden; padding-top: 0 }
.label th { padding-left: 1.5rem }
.rate { text-align: right; width: 5.5rem; font-variant-numeric: tabular-nums }
.chart { width: 42% }
.converted { color: var(--converted) }
.refused { color: var(--refused) }
.warned { color: var(--warned) }
mark { font: 12px system-ui, sans-serif; color: inherit; background: none; border: 1px solid; border-radius: 1em;
  padding: 0 .5em; white-space: nowrap }
svg { display: block; width: 100% }
text { font-size: 11px; fill: var(--faint) }
.grid { stroke: var(--rule) }
.area { fill: currentColor; opacity: .12 }
.line { fill: none; stroke: currentColor; stroke-width: 1.5 }
.line.refused { stroke-dasharray: 4 2 }
.line.warned { stroke-dasharray: 1 2 }
rect { fill: var(--text); opacity: 0 }
rect:hover { opacity: .1 }
@media (max-width: 44rem) {
  table, thead, tbody { display: block }
  tr { display: grid; grid-template-columns: 1fr auto auto auto; border-bottom: 1px solid var(--rule) }
  th, td { border: 0; padding: .25rem 0 }
  thead .chart { display: none }
  td.chart { grid-column: 1 / -1; width: auto }
}
</style>
<h1>Tool call report</h1>"""
_COLUMNS = (
    "<table><thead><tr><th>Field, with calls by rule or code"
    + "".join(f'<th class="rate {kind}">{kind.title()}' for kind in phrases.COLUMNS)
    + '<th class="chart">Share of calls over time (UTC); refusals are dashed, and warnings dotted<tbody>'
)


def render_page(summary: Summary, tally: Tally, span: tuple[int, int]) -> str:
    parts = [_HEAD, *(f"<p>{escape(line)}</p>" for line in phrases.overview(summary))]
    for title, sentences in (
        ("Drift", phrases.drift_sentences(summary)),
        (phrases.ADVICE_TITLE, list(phrases.advice(summary))),
    ):
        if sentences and summary["calls"]:
            parts += [f"<h2>{title}</h2><ul>", *(f"<li>{escape(each)}</li>" for each in sentences), "</ul>"]
    tools, unknown = phrases.known_tools(summary)
    for tool in tools:
        drifting = {drift["key"] for drift in summary["drift"] if drift["tool"] == tool["tool"]}
        parts += _section(tool, parts_of(tool, summary), tally.tools[tool["tool"]], drifting, span)
    if unknown:
        parts.append(f"<h2>Calls to unknown tools</h2><p>{escape(unknown)}</p>")
    return "\n".join([*parts, "</html>\n"])


def _section(
    tool: Summary, parts: dict[str, Summary], counts: ToolTally, drifting: set[str], span: tuple[int, int]
) -> Iterator[str]:
    yield f"<section><h2>{escape(phrases.tool_name(tool['tool']))}</h2><p>{escape(phrases.outcomes(tool))}</p>"
    yield from (f'<p class="note">{escape(note)}</p>' for note in phrases.tool_notes(tool, parts))
    fields, rest = phrases.shown_fields(tool)
    if fields:
        steps = _steps_of(counts)
        yield _COLUMNS
        for field in fields:
            flags = {"drift": field["key"] in drifting, "to fix": field["advice"]}
            marks = "".join(f" <mark>{flag}</mark>" for flag, is_set in flags.items() if is_set)
            name = f"<bdi>{escape(phrases.field_name(field['key']))}</bdi>{marks}"
            yield _row(name, phrases.cells(field), phrases.refused_values(field))
            yield "".join(_chart(counts.fields[field["key"]], steps, *span))
            for label, cells in phrases.label_cells(field, parts).items():
                yield _row(f"<small>with <bdi>{escape(label)}</bdi></small>", cells, style=' class="label"')
        yield "</table>"
    if rest:
        yield f'<p class="note">{rest}</p>'
    yield "</section>"


def _row(heading: str, cells: list[str], values: str = "", style: str = "") -> str:
    """A row up to its chart. `heading` and `style` are HTML, and the rest is text."""
    *rates, reasons = map(escape, cells)
    notes = "".join(f"<small>{note}</small>" for note in (reasons, escape(values)) if note)
    columns = "".join(f'<td class="rate">{rate}' for rate in rates)
    return f'<tr{style}><th scope="row">{heading}{notes}{columns}<td class="chart">'


_WIDTH, _HEIGHT = 460, 96
_LEFT, _RIGHT, _TOP, _BOTTOM = 38, 456, 8, 76
_MIN_WIDTH = 3  # so that a short burst of calls can be seen
_MAX_STEPS = 40
_MIN_STEP_CALLS = 40
_SCALES = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


class Step(NamedTuple):
    """Neighbouring periods, joined until they have enough calls for a rate to mean something."""

    start: int
    end: int
    calls: int
    periods: list[int]

    def hits(self, series: Series) -> int:
        return sum(series.periods.get(period, 0) for period in self.periods)


def _steps_of(tool: ToolTally) -> list[Step]:
    enough = max(_MIN_STEP_CALLS, tool.calls // _MAX_STEPS)
    groups: list[list[int]] = []
    calls, left = enough, tool.calls
    for period in sorted(tool.periods):
        if not groups or (calls >= enough and left >= enough / 2):
            groups.append([])
            calls = 0
        groups[-1].append(period)
        calls += tool.periods[period]
        left -= tool.periods[period]
    shift = tool.period_shift
    return [
        Step(group[0] << shift, ((group[-1] + 1) << shift) - 1, sum(map(tool.periods.__getitem__, group)), group)
        for group in groups
    ]


def _chart(field: FieldTally, steps: list[Step], start: int, end: int) -> Iterator[str]:
    """A field's rates as SVG, from `start` to `end`. Only numbers and times go into it, so nothing needs escaping."""
    rates = {kind: [step.hits(each) / step.calls for step in steps] for kind, each in field.series.items() if each.hits}
    scale = next(scale for scale in _SCALES if scale >= max(map(max, rates.values())))
    times = [max(start, step.start) for step in steps] + [min(end, steps[-1].end) + 1]
    edges = [_LEFT + (_RIGHT - _LEFT) * (time - start) / (end + 1 - start) for time in times]
    yield f'<svg viewBox="0 0 {_WIDTH} {_HEIGHT}" role="img" aria-label="Share of calls over time">'
    for y, label in ((_TOP, f"{scale:.0%}"), (_BOTTOM, "0%")):
        yield f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>'
        yield f'<text x="{_LEFT - 5}" y="{y + 4}" text-anchor="end">{label}</text>'
    edges[0] = min(edges[0], _RIGHT - _MIN_WIDTH)
    edges[-1] = max(edges[-1], edges[0] + _MIN_WIDTH)
    for x, anchor, time in ((_LEFT, "start", start), (_RIGHT, "end", end)):
        yield f'<text x="{x}" y="{_HEIGHT - 4}" text-anchor="{anchor}">{_clock(time)}</text>'
    for kind, shares in rates.items():
        heights = [_BOTTOM - (_BOTTOM - _TOP) * share / scale for share in shares]
        line = f"M{edges[0]:.1f} {heights[0]:.1f}" + "".join(
            f"V{y:.1f}H{x:.1f}" for y, x in zip(heights, edges[1:], strict=True)
        )
        yield f'<path class="area {kind}" d="{line}V{_BOTTOM}H{edges[0]:.1f}Z"/><path class="line {kind}" d="{line}"/>'
    for index, step in enumerate(steps):
        told = ", ".join(f"{phrases.percent(shares[index])} {kind}" for kind, shares in rates.items())
        yield (
            f'<rect x="{edges[index]:.1f}" y="{_TOP}" width="{edges[index + 1] - edges[index]:.1f}"'
            f' height="{_BOTTOM - _TOP}"><title>From {_clock(times[index])}: {told} of {step.calls:,}</title></rect>'
        )
    yield "</svg>"


def _clock(time: int) -> str:
    return phrases.write_time(time).replace("T", " ").removesuffix("Z")
