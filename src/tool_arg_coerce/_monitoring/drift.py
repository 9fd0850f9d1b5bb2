"""Telling a change of rate from chance, by Fisher's exact test."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import exp, lgamma
from typing import NamedTuple

from .._base.display import shorten
from .tally import RECENT_CALLS, VERBS, Kind, Series, ToolTally

# Low, because the test is repeated: for every field and window, and each time that it is asked.
SIGNIFICANCE = 1e-6
WINDOWS = (25, 50, 100, 200, 500, RECENT_CALLS)
MIN_EARLIER_CALLS = 50
# With enough calls any change is significant, even one that nobody would act on.
MIN_CHANGE = 0.02


@dataclass(frozen=True, slots=True)
class Drift:
    """A change in how often one field of a tool is converted, refused or warned of. See `CoercionStats.drift`.

    Attributes:
        tool: The tool's name, or None if it has none.
        key: The field, such as `items[].qty`; `""` is the call as a whole.
        kind: Which rate changed: `"converted"`, `"refused"` or `"warned"`.
        earlier_rate: The share of the `earlier_calls` in which that happened to the field.
        recent_rate: Its share of the `recent_calls`.
        earlier_calls: How many calls came before the recent ones.
        recent_calls: How many of the tool's latest calls count as recent.
        p_value: The chance of so large a change if the true rate were steady, by Fisher's exact test.

    >>> from tool_arg_coerce import Coercer, CoercionStats
    >>> stats = CoercionStats()
    >>> search = Coercer({"limit": int}, name="search", on_call=stats)
    >>> for limit in [5] * 200 + ["5"] * 25:
    ...     _ = search({"limit": limit})
    >>> print(stats.drift()[0])
    search: limit was converted in 100% of the last 25 calls, and in 0% of the 200 before
    """

    tool: str | None
    key: str
    kind: Kind
    earlier_rate: float
    recent_rate: float
    earlier_calls: int
    recent_calls: int
    p_value: float

    def __str__(self) -> str:
        return (
            f"{shorten(self.tool or '(unnamed)')}: {shorten(self.key) or '(top level)'} {VERBS[self.kind]} in"
            f" {self.recent_rate:.0%} of the last {self.recent_calls:,} calls,"
            f" and in {self.earlier_rate:.0%} of the {self.earlier_calls:,} before"
        )


class Table(NamedTuple):
    """One split of a tool's calls. A hit is a call in which one kind of thing happened to the field."""

    earlier_hits: int
    earlier_calls: int
    recent_hits: int
    recent_calls: int

    @property
    def change(self) -> float:
        return self.recent_hits / self.recent_calls - self.earlier_hits / self.earlier_calls


def find_drift(name: str | None, tool: ToolTally, significance: float = SIGNIFICANCE) -> Iterator[tuple[Drift, float]]:
    """Each drift of one tool, with the time at which its recent calls begin.

    For each rate of each field, the calls are split into earlier and recent ones at many points. Of the splits with
    enough calls and a large enough change, the one least likely by chance is tested.
    """
    windows = [calls for calls in WINDOWS if calls <= len(tool.times) and _are_latest(tool, calls)]
    for key, field in tool.fields.items():
        for kind, series in field.series.items():
            candidates = []
            for hits, calls, since in _splits(tool, series, windows) if series.hits else ():
                counted = Table(series.hits - hits, tool.calls - calls, hits, calls)
                if counted.earlier_calls >= MIN_EARLIER_CALLS and calls >= WINDOWS[0]:
                    tested = _least_change(counted, field.uncounted)
                    if tested.change * counted.change > 0 and abs(tested.change) >= MIN_CHANGE:
                        candidates.append((_log_chance(tested), tested, counted, since))
            if candidates:
                _, tested, counted, since = min(candidates)
                if (p_value := fisher_p_value(tested)) < significance:
                    earlier_hits, earlier_calls, hits, calls = counted
                    rates = earlier_hits / earlier_calls, hits / calls
                    yield Drift(name, key, kind, *rates, earlier_calls, calls, p_value), since


def fisher_p_value(table: Table) -> float:
    """Two-sided, as twice the tail on the side of the change."""
    earlier_hits, earlier_calls, recent_hits, recent_calls = table
    if table.change < 0:
        earlier_hits, recent_hits = earlier_calls - earlier_hits, recent_calls - recent_hits
    tail, term = 0.0, 1.0
    while term > tail * 1e-12:
        tail += term
        term *= earlier_hits * (recent_calls - recent_hits) / ((recent_hits + 1) * (earlier_calls - earlier_hits + 1))
        earlier_hits, recent_hits = earlier_hits - 1, recent_hits + 1
    return min(1.0, 2 * tail * exp(_log_chance(table)))


def _are_latest(tool: ToolTally, calls: int) -> bool:
    """In logs that were joined out of order, the calls that were counted last are not the recent ones."""
    if not tool.periods:
        return True
    first = int(min(list(tool.times)[-calls:])) >> tool.period_shift
    return sum(count for period, count in tool.periods.items() if period > first) < calls


def _splits(tool: ToolTally, series: Series, windows: list[int]) -> Iterator[tuple[int, int, float]]:
    """The hits, the calls and the starting time of each stretch that reaches to the latest call."""
    bits = series.recent(tool.calls)
    for calls in windows:
        yield (bits & ((1 << calls) - 1)).bit_count(), calls, tool.times[-calls]
    # A report also splits at each period of time, to find a change that is older than the longest window.
    hits = calls = 0
    for period in sorted(tool.periods, reverse=True):
        hits += series.periods.get(period, 0)
        calls += tool.periods[period]
        yield hits, calls, period << tool.period_shift


def _least_change(table: Table, uncounted: int) -> Table:
    """Hits that may have been forgotten are put where they weaken the case, so that forgetting raises no alarm."""
    if table.change > 0:
        return table._replace(earlier_hits=min(table.earlier_calls, table.earlier_hits + uncounted))
    return table._replace(recent_hits=min(table.recent_calls, table.recent_hits + uncounted))


def _log_chance(table: Table) -> float:
    """The log of the chance of exactly this table, if the hits fell among the calls at random."""
    earlier_hits, earlier_calls, recent_hits, recent_calls = table
    ways = _log_choose(earlier_calls, earlier_hits) + _log_choose(recent_calls, recent_hits)
    return ways - _log_choose(earlier_calls + recent_calls, earlier_hits + recent_hits)


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
