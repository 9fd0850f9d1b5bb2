"""Counts of calls in bounded memory. `CoercionStats` and the command line both keep theirs here."""

import heapq
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from operator import itemgetter
from typing import Any, Literal, TypeVar

from .._base.display import Path, is_field, path_key, shorten
from .._base.records import CallEvent

MAX_NAME_LENGTH = 200
# The name under which tools, rules and labels past a limit are counted.
OTHER = "(other)"

# What can happen to a field, the gravest first. A call's outcome is the gravest that happened in it, or else "clean".
Kind = Literal["refused", "converted", "warned"]
KINDS: tuple[Kind, ...] = ("refused", "converted", "warned")
VERBS = {"refused": "was refused", "converted": "was converted", "warned": "got a warning"}
# A path, with the rule or the code of what happened there.
Finding = tuple[Kind, Path, str]
# For each kind that a call has, its fields, each with its rules or codes, which count once.
Reasons = dict[Kind, dict[str, dict[str, int]]]
# The codes and the rule whose path ends in a key that the model made up.
MADE_UP_KEY = frozenset({"unknown_key", "near_key", "flattened_key", "extra"})


def findings_of(event: CallEvent) -> Iterator[Finding]:
    for problem in event.problems:
        yield "refused", problem.path, problem.code
    for coercion in event.coercions:
        yield "converted", coercion.path, coercion.rule
    for warning in event.warnings:
        yield "warned", warning.path, warning.code


def reasons_of(findings: Iterable[Finding]) -> Reasons:
    reasons: Reasons = {}
    for kind, path, reason in findings:
        reasons.setdefault(kind, {}).setdefault(field_key(path), {})[reason] = 1
    return reasons


def outcome_of(reasons: Reasons) -> str:
    for kind in KINDS:
        if kind in reasons:
            return kind
    return "clean"


def field_key(path: Path) -> str:
    """A path as short printable text, with list positions and the keys of maps folded."""
    if len(path) == 1 and type(path[0]) is str and len(path[0]) <= MAX_NAME_LENGTH:  # most paths
        return _folded_key(path)
    return _folded_key(tuple([step[: MAX_NAME_LENGTH + 1] if is_field(step) else 0 for step in path]))


@lru_cache(maxsize=512)
def _folded_key(path: Path) -> str:
    return shorten(path_key(path, fold=True), MAX_NAME_LENGTH)


def tool_key(tool: str | None) -> str | None:
    return None if tool is None else shorten(tool, MAX_NAME_LENGTH)


RECENT_CALLS = 1000
MAX_PERIODS = 256
_RECENT_MASK = (1 << RECENT_CALLS) - 1
_MAX_REASONS = 64

_Name = TypeVar("_Name")


class Series:
    """The hits of one field: the calls in which one kind of thing happened to it."""

    __slots__ = ("bits", "hits", "last_call", "periods", "reasons")

    def __init__(self) -> None:
        self.hits = 0
        self.reasons: dict[str, int] = {}
        # Bit n is set if call number `last_call - n` was a hit. The bits are shifted only at the next hit or when
        # they are read, so a clean call costs nothing here.
        self.bits = 0
        self.last_call = 0
        self.periods: dict[int, int] = {}  # hits in each period

    def recent(self, calls: int) -> int:
        """The bits, shifted so that bit 0 is the latest of the tool's `calls`."""
        age = calls - self.last_call
        return (self.bits << age) & _RECENT_MASK if age < RECENT_CALLS else 0


class FieldTally:
    __slots__ = ("series", "uncounted", "wrong")

    def __init__(self, uncounted: int) -> None:
        self.series = {kind: Series() for kind in KINDS}
        self.wrong = 0  # calls in which anything happened to the field
        self.uncounted = uncounted  # at most this many earlier hits were forgotten


class ToolTally:
    """The counts of one tool. Times are milliseconds since 1970.

    A report also counts calls by period, to date a drift and draw charts. The period of a time is
    `time >> period_shift`, and periods double in length whenever there are more than `MAX_PERIODS`.
    """

    def __init__(self, max_fields: int, keeps_periods: bool) -> None:
        self.max_fields = max_fields
        self.keeps_periods = keeps_periods
        self.calls = 0
        self.outcomes = Counter[str]()
        self.warned = 0  # calls with a warning, whatever their outcome
        self.reasons: dict[Kind, dict[str, int]] = {kind: {} for kind in KINDS}  # calls by rule or code
        self.fields: dict[str, FieldTally] = {}
        self.forgotten = 0  # the most hits that any forgotten field can have had
        self.times: deque[float] = deque(maxlen=RECENT_CALLS)
        self.periods: dict[int, int] = {}
        self.period_shift = 0

    def add(self, time: float, reasons: Reasons) -> None:
        self.calls += 1
        self.times.append(time)
        period = None
        if self.keeps_periods:
            period = int(time) >> self.period_shift
            self.periods[period] = self.periods.get(period, 0) + 1
            if len(self.periods) > MAX_PERIODS:
                self._widen_periods(self.period_shift)
                period = int(time) >> self.period_shift
        self.outcomes[outcome_of(reasons)] += 1
        if not reasons:
            return
        self.warned += "warned" in reasons
        counted = set()
        for kind, found in reasons.items():
            distinct = {}
            for key, hits in found.items():
                field = self.fields.get(key) or self.fields.setdefault(key, FieldTally(self.forgotten))
                field.wrong += key not in counted
                counted.add(key)
                self._hit(field.series[kind], hits, period)
                distinct.update(hits)
                if len(self.fields) > self.max_fields:
                    self._forget_fields()
            _count_reasons(self.reasons[kind], distinct.items())

    def merge(self, other: "ToolTally") -> None:
        """Take in the calls of `other`, which is used up. The latest calls of both are put in order of time."""
        # First interleave the recent calls of both sides. A call's age, the number of calls after it, is its bit
        # in a series, so `new_ages` says for each side where its bits move.
        sides = (self, other)
        timed = [
            [(time, side, age) for age, time in enumerate(reversed(each.times))] for side, each in enumerate(sides)
        ]
        # On equal times, `other` is the later.
        latest = list(heapq.merge(*reversed(timed), key=itemgetter(0), reverse=True))[:RECENT_CALLS]
        new_ages = [{age: new for new, (_, of, age) in enumerate(latest) if of == side} for side in (0, 1)]
        # Then give both sides periods of one length, and add up each field.
        shift = max(self.period_shift, other.period_shift)
        for each in sides:
            each._widen_periods(shift)
        for key in {**self.fields, **other.fields}:
            field = self.fields.setdefault(key, FieldTally(self.forgotten))
            theirs = other.fields.get(key) or FieldTally(other.forgotten)
            field.wrong += theirs.wrong
            field.uncounted += theirs.uncounted
            for series, more in zip(field.series.values(), theirs.series.values(), strict=True):
                series.bits = _moved(series.recent(self.calls), new_ages[0])
                series.bits |= _moved(more.recent(other.calls), new_ages[1])
                series.last_call = self.calls + other.calls
                series.hits += more.hits
                _count_reasons(series.reasons, more.reasons.items())
                series.periods = _summed([*series.periods.items(), *more.periods.items()])
        self.times = deque([time for time, _, _ in reversed(latest)], RECENT_CALLS)
        self.periods = _summed([*self.periods.items(), *other.periods.items()])
        self.forgotten += other.forgotten
        self.add_totals(other)
        self._widen_periods(self.period_shift)
        if len(self.fields) > self.max_fields:
            self._forget_fields()

    def add_totals(self, other: "ToolTally") -> None:
        self.calls += other.calls
        self.outcomes += other.outcomes
        self.warned += other.warned
        for kind in KINDS:
            _count_reasons(self.reasons[kind], other.reasons[kind].items())

    def _hit(self, series: Series, reasons: dict[str, int], period: int | None) -> None:
        series.hits += 1
        series.bits = series.recent(self.calls) | 1
        series.last_call = self.calls
        _count_reasons(series.reasons, reasons.items())
        if period is not None:
            series.periods[period] = series.periods.get(period, 0) + 1

    def _forget_fields(self) -> None:
        for key in rarest({key: field.wrong for key, field in self.fields.items()}, self.max_fields):
            field = self.fields.pop(key)
            self.forgotten = max(self.forgotten, field.wrong + field.uncounted)

    def _widen_periods(self, shift: int) -> None:
        """Double the periods until they are few enough, and at least as wide as `shift` says."""
        by = max(0, shift - self.period_shift)
        while len({period >> by for period in self.periods}) > MAX_PERIODS:
            by += 1
        self.period_shift += by
        every_series = [series for field in self.fields.values() for series in field.series.values()]
        holders: list[ToolTally | Series] = [self, *every_series]
        for each in holders if by else ():
            each.periods = _summed((period >> by, count) for period, count in each.periods.items())


class Tally:
    """The counts of all tools. Past a limit the rarest names go, so that made-up ones cannot crowd out real ones."""

    def __init__(self, max_tools: int, max_fields: int, *, keeps_periods: bool = False) -> None:
        self.max_tools = max_tools
        self.max_fields = max_fields
        self.keeps_periods = keeps_periods
        self.tools: dict[str | None, ToolTally] = {}

    def add(self, tool: str | None, time: float, reasons: Reasons) -> None:
        (self.tools.get(tool) or self._tool(tool_key(tool))).add(time, reasons)
        if len(self.tools) > self.max_tools:
            self._forget_tools()

    def merge(self, other: "Tally") -> None:
        for name, tool in other.tools.items():
            self._tool(name).merge(tool)
        if len(self.tools) > self.max_tools:
            self._forget_tools()

    def busiest_first(self) -> list[tuple[str | None, ToolTally]]:
        return sorted(self.tools.items(), key=lambda item: (-item[1].calls, item[0] or ""))

    def _tool(self, name: str | None) -> ToolTally:
        return self.tools.get(name) or self.tools.setdefault(name, ToolTally(self.max_fields, self.keeps_periods))

    def _forget_tools(self) -> None:
        # A name that was only ever refused is likely to be made up, however often it came.
        named = ((name, tool) for name, tool in self.tools.items() if name != OTHER)
        worth = {name: (tool.calls > tool.outcomes["refused"], tool.calls) for name, tool in named}
        for name in rarest(worth, self.max_tools - 1):
            self._tool(OTHER).add_totals(self.tools.pop(name))


def commonest_first(counts: Mapping[_Name, int]) -> dict[_Name, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def rarest(worth: Mapping[_Name, Any], limit: int) -> list[_Name]:
    """What to drop to be a quarter under the limit, so that sorting is seldom needed. The oldest go first."""
    return sorted(worth, key=worth.__getitem__)[: len(worth) - (limit - limit // 4)]


def _count_reasons(totals: dict[str, int], counts: Iterable[tuple[str, int]]) -> None:
    for reason, count in counts:
        name = reason if reason in totals or len(totals) < _MAX_REASONS else OTHER
        totals[name] = totals.get(name, 0) + count


def _summed(counts: Iterable[tuple[int, int]]) -> dict[int, int]:
    totals: dict[int, int] = {}
    for period, count in counts:
        totals[period] = totals.get(period, 0) + count
    return totals


def _moved(bits: int, new_ages: dict[int, int]) -> int:
    return sum(1 << new for age, new in new_ages.items() if bits >> age & 1) if bits else 0
