"""Live rates and drift."""

import time
from collections import Counter
from copy import deepcopy
from types import EllipsisType
from typing import Any

from typing_extensions import Self

from .._base.display import show
from .._base.records import CallEvent
from .drift import SIGNIFICANCE, Drift, find_drift
from .fields import Kind, reasons_of, tool_key
from .locks import Locking
from .tally import Tally, ToolTally

_Tool = str | EllipsisType | None


class CoercionStats(Locking):
    """An `on_call` hook that counts calls, conversions and refusals. It keeps no values, and is thread-safe.

    A method that takes a `tool` covers all tools without one; `None` is the tool with no name. Past `max_tools`
    names, or `max_fields` fields of one tool, the rarest are forgotten. To combine processes, pickle and `merge`.
    """

    def __init__(self, *, max_tools: int = 500, max_fields: int = 200) -> None:
        for option, limit in (("max_tools", max_tools), ("max_fields", max_fields)):
            if type(limit) is not int or limit < 1:
                raise ValueError(f"{option} takes a whole number from 1 up, not {show(limit)}")
        super().__init__()
        self._tally = Tally(max_tools, max_fields)

    def __call__(self, event: CallEvent) -> None:
        converted, refused = reasons_of(event)
        with self._lock:
            self._tally.add(event.tool, time.time() * 1000, converted, refused)

    def tools(self) -> list[str | None]:
        """The names of the tools, the busiest first."""
        with self._lock:
            return [name for name, _ in self._tally.busiest_first()]

    def calls(self, tool: _Tool = ...) -> int:
        """How many calls there were, clean and refused ones included."""
        with self._lock:
            return sum(each.calls for each in self._select(tool))

    def rates(self, tool: _Tool = ...) -> dict[str, float]:
        """The share of the calls in which each field was converted. List positions are folded: `items[].qty`."""
        return self._rates(tool, "converted")

    def refusal_rates(self, tool: _Tool = ...) -> dict[str, float]:
        """The share of the calls in which each field was refused. The key of the call as a whole is `""`."""
        return self._rates(tool, "refused")

    def refusal_rate(self, tool: _Tool = ...) -> float:
        """The share of the calls that were refused, for whichever field."""
        with self._lock:
            return sum(each.refused for each in self._select(tool)) / (self.calls(tool) or 1)

    def rule_counts(self, tool: _Tool = ...) -> dict[str, int]:
        """The number of calls in which each rule was applied."""
        counts: Counter[str] = Counter()
        with self._lock:
            for each in self._select(tool):
                counts.update(each.rules)
        return dict(counts.most_common())

    def drift(self, tool: _Tool = ..., *, significance: float = SIGNIFICANCE) -> list[Drift]:
        """The fields whose recent rate departs from their past by Fisher's exact test, the surest first."""
        if not 0 < significance < 1:
            raise ValueError(f"significance takes a number between 0 and 1, not {show(significance)}")
        found: list[Drift] = []
        for name in self.tools() if tool is ... else [tool_key(tool)]:
            with self._lock:  # One tool at a time, so that calls never wait long.
                for each in self._select(name):
                    found += [drift for drift, _ in find_drift(name, each, significance)]
        return sorted(found, key=lambda drift: drift.p_value)

    def merge(self, *others: "CoercionStats") -> Self:
        """Add the calls of others, as if this one had seen them all in order of time. Returns this one."""
        for other in others:
            if not isinstance(other, CoercionStats):
                raise TypeError(f"merge takes CoercionStats, not {show(other)}")
        for tally in [other._snapshot() for other in others]:
            with self._lock:
                self._tally.merge(tally)
        return self

    def __getstate__(self) -> dict[str, Any]:
        return {"tally": self._snapshot()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__init__()
        self._tally = state["tally"]

    def __repr__(self) -> str:
        return f"<CoercionStats calls={self.calls()} tools={len(self.tools())}>"

    def _snapshot(self) -> Tally:
        with self._lock:
            return deepcopy(self._tally)

    def _select(self, tool: _Tool) -> list[ToolTally]:
        tools = self._tally.tools
        if tool is ...:
            return list(tools.values())
        return [tools[name]] if (name := tool_key(tool)) in tools else []

    def _rates(self, tool: _Tool, kind: Kind) -> dict[str, float]:
        hits: Counter[str] = Counter()
        with self._lock:
            calls = self.calls(tool)
            for each in self._select(tool):
                hits.update({key: getattr(field, kind).hits for key, field in each.fields.items()})
        return {key: count / calls for key, count in hits.most_common() if count}
