"""Live rates and drift."""

import os
import threading
import time
from collections import Counter
from copy import deepcopy
from types import EllipsisType
from typing import Any
from weakref import WeakSet

from typing_extensions import Self

from .._base.display import show
from .._base.records import CallEvent
from .drift import SIGNIFICANCE, Drift, find_drift
from .tally import Kind, Tally, ToolTally, findings_of, reasons_of, tool_key


class Locking:
    """Has a `_lock`, which is replaced in a forked child: the thread that held it does not exist there."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        _holders.add(self)


_holders: WeakSet[Locking] = WeakSet()


def _replace_locks() -> None:
    for holder in _holders:
        holder._lock = threading.RLock()


if hasattr(os, "register_at_fork"):  # pragma: no branch
    os.register_at_fork(after_in_child=_replace_locks)


_ToolName = str | EllipsisType | None


class CoercionStats(Locking):
    """An `on_call` hook that counts conversions, refusals and warnings for each tool and field, and finds drift.

    It keeps no values and no map's keys. Threads may share one; to combine processes, pickle theirs and `merge` them.
    A method's `tool` is a tool's name, or None for a tool without one. Leave it out to cover all tools.

    Args:
        max_tools: How many tools to keep. Past that, the rarest are counted together as `"(other)"`.
        max_fields: How many fields of each tool to keep. Past that, the rarest are forgotten, and start from zero if
            they come back.

    Raises:
        ValueError: A limit is not a whole number from 1 up.

    >>> from tool_arg_coerce import Coercer, CoercionStats
    >>> stats = CoercionStats()
    >>> search = Coercer({"limit": int}, name="search", on_call=stats)
    >>> for limit in (5, 10, "20", 50):
    ...     _ = search({"limit": limit})
    >>> stats.calls("search"), stats.rates("search"), stats.rule_counts()
    (4, {'limit': 0.25}, {'text_to_integer': 1})
    """

    def __init__(self, *, max_tools: int = 500, max_fields: int = 200) -> None:
        for option, limit in (("max_tools", max_tools), ("max_fields", max_fields)):
            if type(limit) is not int or limit < 1:
                raise ValueError(f"{option} takes a whole number from 1 up, not {show(limit)}")
        super().__init__()
        self._tally = Tally(max_tools, max_fields)

    def __call__(self, event: CallEvent) -> None:
        reasons = reasons_of(findings_of(event))
        with self._lock:
            self._tally.add(event.tool, time.time() * 1000, reasons)

    def tools(self) -> list[str | None]:
        """The names of the tools, the busiest first."""
        with self._lock:
            return [name for name, _ in self._tally.busiest_first()]

    def calls(self, tool: _ToolName = ...) -> int:
        """How many calls there were, clean and refused ones included."""
        with self._lock:
            return sum(each.calls for each in self._select(tool))

    def rates(self, tool: _ToolName = ...) -> dict[str, float]:
        """The share of the calls in which each field was converted. A list's items, or a map's, are one: `owed[]`."""
        return self._rates(tool, "converted")

    def refusal_rates(self, tool: _ToolName = ...) -> dict[str, float]:
        """The share of the calls in which each field was refused. The key of the call as a whole is `""`."""
        return self._rates(tool, "refused")

    def warning_rates(self, tool: _ToolName = ...) -> dict[str, float]:
        """The share of the calls in which each field got a warning."""
        return self._rates(tool, "warned")

    def refusal_rate(self, tool: _ToolName = ...) -> float:
        """The share of the calls that were refused, for whichever field."""
        with self._lock:
            return sum(each.outcomes["refused"] for each in self._select(tool)) / (self.calls(tool) or 1)

    def rule_counts(self, tool: _ToolName = ...) -> dict[str, int]:
        """The number of calls in which each rule was applied."""
        counts: Counter[str] = Counter()
        with self._lock:
            for each in self._select(tool):
                counts.update(each.reasons["converted"])
        return dict(counts.most_common())

    def drift(self, tool: _ToolName = ..., *, significance: float = SIGNIFICANCE) -> list[Drift]:
        """The fields whose recent rate departs from their past by Fisher's exact test, the surest first.

        `significance` is the p-value below which a change counts. Raises ValueError unless it is between 0 and 1.
        """
        if not 0 < significance < 1:
            raise ValueError(f"significance takes a number between 0 and 1, not {show(significance)}")
        found: list[Drift] = []
        for name in self.tools() if tool is ... else [tool_key(tool)]:
            with self._lock:  # One tool at a time, so that calls never wait long.
                for each in self._select(name):
                    found += [drift for drift, _ in find_drift(name, each, significance)]
        return sorted(found, key=lambda drift: drift.p_value)

    def merge(self, *others: "CoercionStats") -> Self:
        """Add the calls of others, as if this one had seen them all by the system's clock, and return this one.

        The others are left as they are. Raises TypeError for one that is not a `CoercionStats`.
        """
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

    def _select(self, tool: _ToolName) -> list[ToolTally]:
        tools = self._tally.tools
        if tool is ...:
            return list(tools.values())
        return [tools[name]] if (name := tool_key(tool)) in tools else []

    def _rates(self, tool: _ToolName, kind: Kind) -> dict[str, float]:
        hits: Counter[str] = Counter()
        with self._lock:
            calls = self.calls(tool)
            for each in self._select(tool):
                hits.update({key: field.series[kind].hits for key, field in each.fields.items()})
        return {key: count / calls for key, count in hits.most_common() if count}
