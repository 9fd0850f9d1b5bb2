"""The object at the top of a call, which may come in an envelope or without its wrapper."""

from typing import Any

from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.values import ABSENT
from ..._rules import envelopes
from .objects import Object
from .run import Run


class CallObject(Object):
    def coerce(self, value: Any, path: Path, run: Run, used: Any = ()) -> Any:
        if not envelopes.ENVELOPE_KEYS.isdisjoint(value):
            value = self._unwrap(value, run)
        if self._wrapper is not None and self._wrapper not in value:
            value = self._wrap(self._wrapper, value, run)
        return self.coerce_contents(value, path, run)

    @lazy
    def _wrapper(self) -> str | None:
        """The tool's only parameter, if that is a required object."""
        keys = list(self.declared)
        return keys[0] if len(keys) == 1 and keys[0] in self.required and self.child(keys[0]).fits("object") else None

    def inside_envelope(self, value: Any, run: Run) -> Any:
        def declares(key: str) -> bool:
            is_wrapped_field = self._wrapper is not None and self.child(self._wrapper).knows(key)
            return self.knows(key) or is_wrapped_field or bool(self.keys.renames({key: None}, run))

        return envelopes.unwrap_envelope(value, declares, run.tool)

    def _unwrap(self, value: Any, run: Run) -> Any:
        inner = self.inside_envelope(value, run) if self.allows("unwrap_envelope", run) else ABSENT
        if inner is ABSENT or not self.rejects_envelope(value, run):
            return value
        self.record(run, (), "unwrap_envelope", value, inner)
        return inner

    def _wrap(self, key: str, value: Any, run: Run) -> Any:
        """The rule `add_wrapper`: put the fields of the only parameter under its name."""
        shape = self.child(key)
        if not shape.allows("add_wrapper", run) or key in self.keys.renames(value, run).values():
            return value
        branches = [each for each in shape.branches if isinstance(each, Object)]
        renamed = {sent for each in branches for sent in each.keys.renames(value, run)}
        strays = [each for each in value if not shape.knows(each) and each not in renamed]
        # Inside the wrapper nothing would read a stray key such as `dry_run`, unless the wrapper is a map.
        has_a_use = any(not each.keys.are_fixed or each.settings.extra == "drop" for each in branches)
        if len(strays) == len(value) or (strays and not has_a_use):
            return value
        self.record(run, (), "add_wrapper", value, wrapped := {key: value})
        return wrapped
