"""A field's rates over time, as SVG. Only numbers and times go into it."""

from collections.abc import Iterator
from typing import NamedTuple

from ..._monitoring.tally import FieldTally, Series, ToolTally
from ..phrases import percent
from .lines import write_time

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


def steps_of(tool: ToolTally) -> list[Step]:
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


def render_chart(field: FieldTally, steps: list[Step], start: int, end: int) -> str:
    """From `start` to `end`, which every chart of a page shares."""
    return "".join(_parts(field, steps, start, end))


def _parts(field: FieldTally, steps: list[Step], start: int, end: int) -> Iterator[str]:
    rates = {kind: [step.hits(each) / step.calls for step in steps] for kind, each in field.series() if each.hits}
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
        told = ", ".join(f"{percent(shares[index])} {kind}" for kind, shares in rates.items())
        yield (
            f'<rect x="{edges[index]:.1f}" y="{_TOP}" width="{edges[index + 1] - edges[index]:.1f}"'
            f' height="{_BOTTOM - _TOP}"><title>From {_clock(times[index])}: {told} of {step.calls:,}</title></rect>'
        )
    yield "</svg>"


def _clock(time: int) -> str:
    return write_time(time).replace("T", " ").removesuffix("Z")
