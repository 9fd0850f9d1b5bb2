"""A report's counts for each value of each label, so that one model's faults are not lost in another's traffic."""

from collections.abc import Iterator, Mapping

from .._base.display import shorten
from .._monitoring.tally import OTHER
from .advice import MIN_HITS
from .summary import Counts, Summary

_MAX_LABELS = 16
_MAX_VALUES = 50


class LabelCounts:
    def __init__(self) -> None:
        self._labels: dict[str, dict[str, Counts]] = {}

    def of(self, labels: Mapping[str, str]) -> Iterator[Counts]:
        """The counts that a call with these labels belongs in."""
        for name, value in labels.items():
            name, value = shorten(name), shorten(value)
            if name in self._labels or len(self._labels) < _MAX_LABELS:
                values = self._labels.setdefault(name, {})
                value = value if value in values or len(values) < _MAX_VALUES else OTHER
                yield values.get(value) or values.setdefault(value, Counts())

    def summaries(self) -> list[Summary]:
        groups = ((name, value, counts) for name, values in self._labels.items() for value, counts in values.items())
        summaries = ({"label": name, "value": value, **counts.summary()} for name, value, counts in groups)
        return sorted(summaries, key=lambda each: (each["label"], -each["calls"], each["value"]))


def parts_of(tool: Summary, summary: Summary) -> dict[str, Summary]:
    """The tool's counts under each label that only some of its calls have, by `name=value`. The least clean first."""
    parts = {
        f"{group['label']}={group['value']}": part
        for group in summary.get("by_label", ())
        for part in group["tools"]
        if part["tool"] == tool["tool"] and part["calls"] < tool["calls"]
    }
    return dict(sorted(parts.items(), key=lambda item: item[1]["clean"] - item[1]["calls"]))


def standing_out(field: Summary, parts: dict[str, Summary]) -> dict[str, Summary]:
    """The field's counts under each label where it goes wrong more often than in all calls, or for another reason."""
    found = {label: own for label, part in parts.items() for own in part["fields"] if own["key"] == field["key"]}
    apart = {label: own for label, own in found.items() if hits_of(own) >= MIN_HITS and _differs(own, field)}
    return dict(sorted(apart.items(), key=lambda item: -hits_of(item[1])))


def hits_of(field: Summary) -> int:
    return int(field["converted"] + field["refused"] + field["warned"])


def _differs(part: Summary, whole: Summary) -> bool:
    rates = ((part[rate], whole[rate]) for rate in ("rate", "refusal_rate", "warning_rate"))
    is_higher = any(own > min(overall + 0.1, overall * 1.5) for own, overall in rates)
    commonest = ((next(iter(part[why]), None), next(iter(whole[why]), None)) for why in ("rules", "codes", "warnings"))
    has_other_reason = any(own and own != overall for own, overall in commonest)
    return is_higher or bool(part["advice"] and (has_other_reason or not whole["advice"]))
