"""Counters of calls, conversions, refusals and warnings, through the OpenTelemetry API."""

from collections.abc import Hashable

from .. import __version__
from .._base.display import MapKey, shorten
from .._base.records import CallEvent
from .._monitoring.stats import Locking
from .._monitoring.tally import MADE_UP_KEY, OTHER, Finding, findings_of, outcome_of, reasons_of
from ._frameworks import requires

with requires("opentelemetry-api", is_framework=False):
    from opentelemetry import metrics

__all__ = ["OtelMetrics"]

_MAX_TOOLS = 500
_MAX_FIELDS = 50
_MAX_LABELS = 8
_MAX_LABEL_VALUES = 20
_MAX_SERIES = 2000
_MAX_LENGTH = 100
_UNKNOWN = "(unknown)"
# For each kind of finding, its counter and the attribute that gives its reason.
_COUNTED_AS = {"converted": ("conversions", "rule"), "refused": ("refusals", "code"), "warned": ("warnings", "code")}


class OtelMetrics(Locking):
    """An `on_call` hook that adds to four counters, of the global meter provider unless another is given.

    Attributes hold names and labels, never values or a map's keys, and their number is bounded. Make one and share it.
    """

    def __init__(self, meter_provider: metrics.MeterProvider | None = None) -> None:
        super().__init__()
        meter = metrics.get_meter("tool_arg_coerce", __version__, meter_provider)
        self._counters = {
            name: meter.create_counter(f"tool_arg_coerce.{name}", "{call}", description)
            for name, description in (
                ("calls", "Tool calls, by outcome"),
                ("conversions", "Tool calls in which a rule converted a field"),
                ("refusals", "Tool calls in which a field was refused"),
                ("warnings", "Tool calls in which a field got a warning"),
            )
        }
        self._admitted: dict[Hashable, set[Hashable]] = {}

    def __call__(self, event: CallEvent) -> None:
        reasons = reasons_of(map(_without_made_up_key, findings_of(event)))
        tool = _UNKNOWN if any(each.code == "unknown_tool" for each in event.problems) else event.tool
        shared = {}
        for label, value in event.labels.items():
            if (name := self._bounded("labels", str(label), _MAX_LABELS)) != OTHER:
                shared[name] = self._bounded(("label", name), str(value), _MAX_LABEL_VALUES)
        if tool is not None:
            tool = shared["gen_ai.tool.name"] = self._bounded("tools", tool, _MAX_TOOLS)
        self._count("calls", {**shared, "tool_arg_coerce.outcome": outcome_of(reasons)})
        for kind, found in reasons.items():
            counter, attribute = _COUNTED_AS[kind]
            pairs = {(self._bounded(("fields", tool), key, _MAX_FIELDS), each) for key in found for each in found[key]}
            for key, reason in pairs:
                self._count(counter, {**shared, "tool_arg_coerce.key": key, f"tool_arg_coerce.{attribute}": reason})

    def _count(self, counter: str, attributes: dict[str, str]) -> None:
        fits = self._admits(counter, frozenset(attributes.items()), _MAX_SERIES - 1)
        self._counters[counter].add(1, attributes if fits else {"otel.metric.overflow": True})

    def _bounded(self, group: Hashable, name: str, limit: int) -> str:
        name = shorten(name, _MAX_LENGTH)
        return name if self._admits(group, name, limit) else OTHER

    def _admits(self, group: Hashable, member: Hashable, limit: int) -> bool:
        """First come, first kept: a series that has been exported cannot be taken back."""
        with self._lock:
            members = self._admitted.setdefault(group, set())
            if len(members) < limit:
                members.add(member)
            return member in members


def _without_made_up_key(finding: Finding) -> Finding:
    """Made-up keys would use up the names that a tool's real fields need."""
    kind, path, reason = finding
    is_made_up = reason in MADE_UP_KEY and not (path and isinstance(path[-1], MapKey))
    return (kind, (*path[:-1], _UNKNOWN), reason) if is_made_up else finding
