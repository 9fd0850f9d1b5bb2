"""The object at the top of a call, which may come in an envelope or without its wrapper."""

from typing import Any

from pydantic_core import CoreSchema, core_schema

from ..._base.display import Path
from ..._base.lazy import lazy
from ..._base.values import ABSENT
from ..._rules import envelopes
from .arrays import Array
from .base import Assembler
from .objects import Object
from .run import Run


class CallObject(Object):
    def coerce(self, value: Any, path: Path, run: Run, used: Any = ()) -> Any:
        if not envelopes.ENVELOPE_KEYS.isdisjoint(value):
            value = self._without_blank_key(value, run)
            value = self._without_blank_key(self._unwrap(value, run), run)
        if self._wrapper is not None and self._wrapper not in value:
            value = self._wrap(self._wrapper, value, run)
        return self.coerce_contents(value, path, run)

    def core_schema(self, assembler: Assembler) -> CoreSchema | None:
        schema: Any = super().core_schema(assembler)
        if schema and schema["extra_behavior"] == "allow" and self._rejects_blank_key:
            no_value = core_schema.is_instance_schema((), cls_repr="nothing")
            schema["fields"][""] = core_schema.typed_dict_field(no_value, required=False)
        return schema  # type: ignore[no-any-return]

    @lazy
    def _rejects_blank_key(self) -> bool:
        """Whether the key `""` cannot be meant. It can in a map, and under options that pass every key on."""
        if self.knows("") or any(node.map_values or node.property_names for node in self.surroundings):
            return False
        return self.settings.guards_keys or self.keys.would_lose("envelope") or self.child("").is_forbidden

    def has_blank_key(self, value: Any) -> bool:
        """Whether the call has an entry such as `"": {}`, which is how some models write no arguments."""
        return "" in value and self._rejects_blank_key and envelopes.is_nothing(value[""])

    def _without_blank_key(self, value: Any, run: Run) -> Any:
        if not (self.has_blank_key(value) and self.allows("unwrap_envelope", run)):
            return value
        self.record(run, (), "unwrap_envelope", value, rest := {key: item for key, item in value.items() if key != ""})
        return rest

    def key_for_list(self, items: Any) -> str | None:
        """The tool's only parameter, if a list that was sent as the arguments can only be its value."""
        if len(self.declared) != 1:
            return None
        (key,) = self.declared
        arrays = [each for each in self.child(key).branches if isinstance(each, Array)]
        return key if arrays and envelopes.is_bare_list(items, key, arrays[0].item_declares) else None

    @lazy
    def _wrapper(self) -> str | None:
        """The tool's only parameter, if that is a required object."""
        keys = list(self.declared)
        return keys[0] if len(keys) == 1 and keys[0] in self.required and self.child(keys[0]).fits("object") else None

    def inside_envelope(self, value: Any, run: Run) -> Any:
        def declares(key: str) -> bool:
            if key == "":
                return not self._rejects_blank_key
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
