"""The object at the top of a call, which may come in an envelope or without its wrapper."""

from collections.abc import Iterator
from typing import Any

from ..._base import wording
from ..._base.display import Path
from ..._base.records import CoercionWarning
from ..._base.values import ABSENT, kind_of
from ..._rules import envelopes
from .base import lazy
from .objects import Object
from .run import Run


class Arguments(Object):
    def mend(self, value: Any, path: Path, run: Run, used: Any = ()) -> Any:
        if len(value) <= 2 and not envelopes.ENVELOPE_KEYS.isdisjoint(value):
            value = self._unwrap(value, run)
        if self._wrapper is not None and self._wrapper not in value:
            value = self._wrap(self._wrapper, value, run)
        return self.mend_contents(value, path, run)

    @lazy
    def _wrapper(self) -> str | None:
        """The tool's only parameter, if that is a required object."""
        keys = list(self.declared)
        return keys[0] if len(keys) == 1 and keys[0] in self.required and self.child(keys[0]).fits("object") else None

    def _inside_envelope(self, value: Any, run: Run) -> Any:
        def declares(key: str) -> bool:
            is_wrapped_field = self._wrapper is not None and self.child(self._wrapper).knows(key)
            return self.knows(key) or is_wrapped_field or bool(self.renames({key: None}, run))

        return envelopes.unwrap_envelope(value, declares, run.tool)

    def _unwrap(self, value: Any, run: Run) -> Any:
        inner = self._inside_envelope(value, run) if self.allows("unwrap_envelope", run) else ABSENT
        if inner is ABSENT or not self.rejects_envelope(value, run):
            return value
        self.record(run, (), "unwrap_envelope", value, inner)
        return inner

    def _wrap(self, key: str, value: Any, run: Run) -> Any:
        shape = self.child(key)
        if not shape.allows("add_wrapper", run) or key in self.renames(value, run).values():
            return value
        wrapped = envelopes.add_wrapper(value, key, shape.knows)
        if wrapped is ABSENT:
            return value
        self.record(run, (), "add_wrapper", value, wrapped)
        return wrapped

    def warnings(self, value: Any, path: Path, run: Run) -> Iterator[CoercionWarning]:
        if kind_of(value) == "object" and self._inside_envelope(value, run) is not ABSENT:
            yield CoercionWarning(
                (next(key for key in value if key != "name"),), "envelope", wording.envelope_warning()
            )
        else:
            yield from super().warnings(value, path, run)
