"""What an object makes of a key that it does not declare: rename it, nest it, drop it, refuse it, or warn of it."""

import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

from ..._base.display import Path, fold_name, is_like_a_name, nearest, show
from ..._base.lazy import lazy, lazy_pattern
from ..._base.limits import MAX_DEPTH
from ..._base.values import ABSENT, are_same
from ..._rules import envelopes
from ..._rules.leaks import markup_in_key
from ..._schema.nodes import Node
from .arrays import Array
from .base import Shape
from .run import Run

if TYPE_CHECKING:
    from .objects import Object

_STEP = r"""\.([^.\[\]]+)|\[["']?([^"'\[\]]+)["']?\]"""
_FLATTENED_KEY = lazy_pattern(rf"([^.\[\]]+)((?:{_STEP})+)")
_INDEX = lazy_pattern("0|[1-9][0-9]{0,8}")
# How many names on either side of a key, in sorted order, are compared with it.
_NEIGHBOURS = 4


class Keys:
    """The undeclared keys of one object. `entries` is always the whole object, as it was sent."""

    def __init__(self, shape: "Object") -> None:
        self._shape = shape
        self._settings = shape.settings
        place = shape.spec.place
        own_fields = [node.field_keys for node in shape.nodes if node.field_keys is not None and node.ignores_keys]
        self.hidden = {key for node in shape.nodes for key in node.hidden_keys}
        self._field_keys = {
            *shape.declared,
            *(key for fields in own_fields for keys in fields.values() for key in keys),
        }
        is_call = place.position == "arguments"
        guards = self._settings.guards_keys and not (is_call and shape.plan.blueprint.passes_keys_on)
        is_result = is_call and not shape.plan.is_hosted  # and so keeps its undeclared keys
        # A discriminator function may read any key, but hardly one that is a slip for a field.
        self._has_discriminator = any(node.shows_all_keys for node in shape.nodes)

        # Whether pydantic builds this object, and would lose undeclared keys in silence.
        self.are_ignored = bool(own_fields) and place.loses_keys
        if guards:
            # Only a trial without a key shows whether a before-validator reads it, so the result cannot just keep it.
            self.are_ignored &= place.validated or not is_result
        else:
            self.are_ignored &= not (is_result or self._has_discriminator)
        self.refuses_ignored = guards and self.are_ignored and not self._has_discriminator

        # Whether a tool's schema lists properties and says nothing of other keys, so that the tool will not read one.
        may_be_read = place.validated or any(map(_takes_other_keys, shape.nodes))
        is_record = bool(shape.declared) and not (may_be_read or self.are_ignored)
        self.are_guarded = guards and is_record and shape.plan.purpose != "value"
        # Whether undeclared keys cannot reach the tool although the schema takes them.
        self._are_lost = self._settings.extra != "allow" or (self.are_ignored and not place.validated)

    def would_lose(self, code: str) -> bool:
        """Whether valid keys with this warning are mended, as of no use to the tool, and not kept or refused."""
        return self._are_lost or (self.are_guarded and code not in self._settings.refuse)

    @lazy
    def are_fixed(self) -> bool:
        """Whether this is a record of fields, and not a map whose keys are data."""
        nodes = self._shape.surroundings
        if any(node.map_values for node in nodes):
            return False
        # At the top, `"properties": {}` is a tool without parameters. Further down it is a free-form object.
        return any(
            node.is_closed or node.properties or (self._shape.is_top and node.properties == {}) for node in nodes
        )

    def is_secret(self, key: Any) -> bool:
        """Whether an undeclared key is inside a secret, or may hold one, as a path into it or leaked markup may."""
        shape = self._shape
        if shape.spec.place.secret or not (shape.secret and isinstance(key, str)):
            return shape.spec.place.secret
        steps = self._steps_of(key)
        return shape.child(steps[0]).secret if steps else bool(markup_in_key(key))

    def is_data(self, key: Any) -> bool:
        """Whether the key is one of a map, and not the name of a field, whether real or made up."""
        nodes = self._shape.surroundings
        if any(key in (node.properties or ()) or key in node.required for node in nodes):
            return False
        if not (isinstance(key, str) and is_like_a_name(key)):
            return True
        return not self.are_fixed or any(node.pattern_properties or node.invites_keys for node in nodes)

    def is_dropped(self, key: Any, entries: Mapping[str, Any], run: Run) -> bool:
        """Whether `extra="drop"` removes the key, or a model would ignore it. One that is to be refused stays."""
        if self.is_extra(key, "drop"):
            suspicion = self._settings.refuse and self.suspicion(key, entries)
            return not suspicion or suspicion[0] not in self._settings.refuse
        if self._has_discriminator or not self._is_ignored(key) or self.is_extra(key, "forbid"):
            return False
        # A before-validator may hide what was wrong with the key, so only a trial without it can clear it.
        is_on_trial = self._shape.spec.place.validated and run.is_as_sent and self.is_refused_if_unread(key, entries)
        return is_on_trial or not self.is_misnamed(key, entries)

    def is_refused_if_unread(self, key: Any, entries: Mapping[str, Any]) -> bool:
        """Whether a dropped key is only on trial, to find out whether a before-validator reads it."""
        return self.refuses_ignored or (not self.is_extra(key, "drop") and self.suspicion(key, entries) is not None)

    def is_misnamed(self, key: Any, entries: Mapping[str, Any]) -> bool:
        """Whether a key that a model would ignore is refused: any such key, or else one that was meant for a field."""
        if not self._is_ignored(key):
            return False
        if self.refuses_ignored and not self._shape.spec.place.validated:
            return True
        # With no other key, a filter would be left to match everything.
        is_all_lost = entries.keys().isdisjoint(self._field_keys) and not (
            self._shape.is_top or self._has_discriminator
        )
        if is_all_lost and (self._shape.strict or envelopes.has_fields(entries[key], self._shape.knows)):
            return True
        return self.suspicion(key, entries) is not None

    def unsent(self, entries: Mapping[str, Any]) -> Iterator[str]:
        """The folded names of the fields that are absent under all of their aliases."""
        return (fold_name(key) for key, names in self._sendable.items() if entries.keys().isdisjoint(names))

    def is_expected(self, key: object) -> bool:
        """Whether any branch declares the key, or the option `rename` gives it."""
        return self._shape.knows(key) or key in self._settings.own_renames.values()

    def is_extra(self, key: object, policy: str) -> bool:
        """Whether the option `extra` has this value, and applies to the key."""
        return self._settings.extra == policy and self.are_fixed and not self._shape.knows(key)

    def _is_ignored(self, key: object) -> bool:
        return self.are_ignored and key not in self._field_keys

    def renames(self, entries: Mapping[str, Any], run: Run) -> dict[str, str]:
        """The declared name for each key that is to be renamed."""
        shape, given = self._shape, self._settings.renames
        if "rename" not in self._settings.rules:
            return {}
        if given is None:
            undeclared = (key for key in entries if isinstance(key, str) and not shape.knows(key))
            found = {key: self._by_spelling.get(fold_name(key)) for key in undeclared}
            names = {key: name for key, name in found.items() if name and shape.child(name).allows("rename", run)}
        else:
            declared = ((key, name) for key, name in given.items() if name in shape.declared and not shape.knows(key))
            names = {key: name for key, name in declared if key in entries}
        names.update({key: name for key, name in self._settings.own_renames.items() if key in entries})
        claims = Counter(names.values())
        return {key: name for key, name in names.items() if claims[name] == 1 and name not in entries}

    @lazy
    def _by_spelling(self) -> dict[str, str]:
        counts = Counter(map(fold_name, self._shape.declared))
        return {fold_name(key): key for key in self._shape.declared if counts[fold_name(key)] == 1}

    def nested(self, entries: Mapping[str, Any], run: Run) -> Any:
        """The rule `nest_keys`: the object with keys such as `stops[0].port` moved to their paths, or ABSENT."""
        shape = self._shape
        flattened = {key: steps for key in entries if (steps := self._steps_of(key))}
        if not flattened or not all(shape.child(steps[0]).allows("nest_keys", run) for steps in flattened.values()):
            return ABSENT
        # An open schema may take such keys as they are. A fault elsewhere in the object must not change that, so they
        # are nested only if they are forbidden, or leave a required key missing.
        required = {key for node in shape.surroundings for key in node.required}
        is_at_fault = any(steps[0] in required or shape.child(key).is_forbidden for key, steps in flattened.items())
        if not (self.would_lose("flattened_key") or (is_at_fault and not shape.accepts(entries, run, 0))):
            return ABSENT
        paths = [_path_through(shape, flattened[key]) if key in flattened else (key,) for key in entries]
        return envelopes.nest_keys(list(zip(paths, entries.values(), strict=True))) if all(paths) else ABSENT

    def _steps_of(self, key: object) -> list[str] | None:
        """The steps of an undeclared key that is written as a path into a declared array or object."""
        match = _FLATTENED_KEY.fullmatch(key) if isinstance(key, str) and len(key) < 1000 else None
        if match is None or match[1] not in self._shape.declared or self._shape.knows(key):
            return None
        head = self._shape.child(match[1])
        steps = [match[1], *map("".join, re.findall(_STEP, match[2]))]
        return steps if (head.fits("object") or head.fits("array")) and len(steps) < MAX_DEPTH else None

    def suspicion(self, key: Any, entries: Mapping[str, Any]) -> tuple[str, str] | None:
        """The code and detail of the warning for a key, if it is undeclared and was probably meant as another."""
        shape = self._shape
        if key in self._field_keys or not isinstance(key, str) or not (shape.declared or self.are_fixed):
            return None
        if shape.knows(key) and not self.are_ignored:
            return None
        if key == "properties" and envelopes.is_echo(entries, shape.knows):
            return "echoed_schema", ""
        is_item = shape.spec.place.position == "item"
        wraps_item = is_item and envelopes.unwrap_item_fields(entries, shape.knows) is not ABSENT
        if self.are_fixed and (wraps_item or envelopes.holds_fields(key, entries.get(key), shape.knows)):
            return "envelope", ""
        if self.are_fixed and (markup := markup_in_key(key)):
            return "markup", "(not shown)" if shape.spec.place.secret else show(markup)
        if steps := self._steps_of(key):
            return "flattened_key", show(steps[0])
        # A second spelling of a field that was sent, with another value: `"dry_run": null, "dryRun": true`.
        twin = next((each for each in self._fields.get(fold_name(key), ()) if each in entries), None)
        is_at_odds = self.are_guarded and twin is not None and not are_same(entries[twin], entries.get(key))
        meant = twin if is_at_odds else self._meant_by(key, entries)
        return ("near_key", show(meant)) if meant else None

    def _meant_by(self, key: str, entries: Mapping[str, Any]) -> str | None:
        """The key of an unsent field that this one is near to.

        Comparing each key with each field would be quadratic. A slip leaves the start or the end of a name intact,
        so only the key's neighbours are compared, among the names sorted forwards and backwards.
        """
        folded = fold_name(key)
        forwards, backwards = self._sorted_names
        close = _around(folded, forwards) + [name[::-1] for name in _around(folded[::-1], backwards)]
        unsent = [name for name in close if entries.keys().isdisjoint(self._fields[name])]
        return next((self._fields[name][0] for name in nearest(key, unsent)), None)

    @lazy
    def _fields(self) -> dict[str, tuple[str, ...]]:
        """For each folded name of a field, in Python or in JSON, the keys that it may be sent as."""
        shape = self._shape
        fields = {key: (key,) for key in shape.declared if not shape.child(key).is_forbidden}
        groups = reversed(shape.location.alias_groups())
        aliased = {each: keys for name, keys in groups if keys and shape.knows(keys[0]) for each in (name, *keys)}
        return {fold_name(name): keys for name, keys in (fields | aliased).items()}

    @lazy
    def _sendable(self) -> dict[str, set[object]]:
        """For each declared key that is allowed, the keys that its field may be sent as."""
        shape = self._shape
        return {key: shape.location.names_of(key) for key in shape.declared if not shape.child(key).is_forbidden}

    @lazy
    def _sorted_names(self) -> tuple[list[str], list[str]]:
        return sorted(self._fields), sorted(name[::-1] for name in self._fields)


def _takes_other_keys(node: Node) -> bool:
    """By its schema, or as a class with an `__init__` of its own."""
    return node.invites_keys or (node.field_keys is not None and not node.ignores_keys)


def _around(name: str, names: list[str]) -> list[str]:
    middle = bisect(names, name)
    return names if len(names) <= 2 * _NEIGHBOURS else names[max(middle - _NEIGHBOURS, 0) : middle + _NEIGHBOURS]


def _path_through(root: Shape, steps: list[str]) -> Path:
    """The steps as a path that the schema has, with positions as integers. Empty if it has none, or more than one."""
    from .objects import Object

    path: list[str | int] = []
    shapes = [root]
    for step in steps:
        branches = [branch for shape in shapes for branch in shape.branches]
        is_last = len(path) == len(steps) - 1
        items = [each.item(int(step)) for each in branches if isinstance(each, Array) and _INDEX.fullmatch(step)]
        # A key of a map may itself have a dot in it, so it is trusted only as the last step.
        fields = [
            each.child(step)
            for each in branches
            if isinstance(each, Object) and (each.knows(step) or (is_last and not each.keys.are_fixed))
        ]
        if bool(items) == bool(fields):
            return ()
        path.append(int(step) if items else step)
        shapes = list(dict.fromkeys(items or fields))
    return tuple(path)
