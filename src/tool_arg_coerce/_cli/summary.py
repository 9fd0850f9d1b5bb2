"""Counts of calls, summed up as plain data. That is the `--json` output, and the text and the page are made of it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from .._monitoring.tally import (
    MADE_UP_KEY,
    FieldTally,
    Reasons,
    Tally,
    ToolTally,
    commonest_first,
    rarest,
    reasons_of,
    tool_key,
)
from .advice import advice_for
from .causes import Sample, Told, samples_of

Summary = dict[str, Any]

_MAX_TOOLS = 1000
_MAX_FIELDS = 200
_MAX_SAMPLES = 4000
_LISTED_VALUES = 10
_KEY_CAUSES = {*MADE_UP_KEY, "key_case", "key_slip"}


class Counts:
    """A tally, and the commonest samples of what went wrong."""

    def __init__(self, keeps_periods: bool = False) -> None:
        self.tally = Tally(_MAX_TOOLS, _MAX_FIELDS, keeps_periods=keeps_periods)
        self._samples = Counter[tuple[str | None, Sample]]()

    def add(self, tool: str | None, time: float, reasons: Reasons, samples: Iterable[Sample]) -> None:
        self.tally.add(tool, time if self.tally.keeps_periods else 0, reasons)
        for sample in samples:
            self._samples[tool_key(tool), sample] += 1
        self._limit_samples()

    def merge(self, other: "Counts") -> None:
        self.tally.merge(other.tally)
        self._samples += other._samples
        self._limit_samples()

    def summary(self) -> Summary:
        samples: dict[str | None, dict[Sample, int]] = {}
        for (name, sample), hits in self._samples.items():
            samples.setdefault(name, {})[sample] = hits
        tools = [_tool(name, tool, samples.get(name, {})) for name, tool in self.tally.busiest_first()]
        totals = {key: sum(tool[key] for tool in tools) for key in ("calls", "clean", "converted", "refused", "warned")}
        warnings = sum((Counter(tool["warnings"]) for tool in tools), Counter[str]())
        return {**totals, "warnings": commonest_first(warnings), "tools": tools}

    def _limit_samples(self) -> None:
        if len(self._samples) > _MAX_SAMPLES:
            for sample in rarest(self._samples, _MAX_SAMPLES):
                del self._samples[sample]


def count_call(tool: str | None, time: float, findings: Sequence[Told], into: list[Counts], shows_values: bool) -> None:
    reasons = reasons_of([each[:3] for each in findings]) if findings else {}
    samples = samples_of(findings, shows_values) if findings else ()
    for counts in into:
        counts.add(tool, time, reasons, samples)


def _tool(name: str | None, tool: ToolTally, samples: dict[Sample, int]) -> Summary:
    by_field: dict[str, dict[Sample, int]] = {}
    for sample, hits in samples.items():
        by_field.setdefault(sample.key, {})[sample] = hits
    fields = sorted(tool.fields.items(), key=lambda item: (-item[1].wrong, item[0]))
    return {
        "tool": name,
        "calls": tool.calls,
        **{outcome: tool.outcomes[outcome] for outcome in ("clean", "converted", "refused")},
        "warned": tool.warned,
        "rules": commonest_first(tool.reasons["converted"]),
        "codes": commonest_first(tool.reasons["refused"]),
        "warnings": commonest_first(tool.reasons["warned"]),
        "unknown_keys": _commonest_sent(samples, are_keys=True),
        "fields": [_field(key, field, tool.calls, by_field.get(key, {})) for key, field in fields],
    }


def _field(key: str, field: FieldTally, calls: int, samples: dict[Sample, int]) -> Summary:
    converted, refused, warned = field.series["converted"], field.series["refused"], field.series["warned"]
    return {
        "key": key,
        "converted": converted.hits,
        "refused": refused.hits,
        "warned": warned.hits,
        "rate": converted.hits / calls,
        "refusal_rate": refused.hits / calls,
        "warning_rate": warned.hits / calls,
        "rules": commonest_first(converted.reasons),
        "codes": commonest_first(refused.reasons),
        "warnings": commonest_first(warned.reasons),
        "values": _commonest_sent(samples, are_keys=False),
        "advice": advice_for(key, field, calls, samples),
    }


def _commonest_sent(samples: dict[Sample, int], are_keys: bool) -> dict[str, int]:
    counts = Counter[str]()
    for sample, hits in samples.items():
        if sample.sent and (sample.cause in _KEY_CAUSES) == are_keys:
            counts[sample.sent] += hits
    return dict(list(commonest_first(counts).items())[:_LISTED_VALUES])
