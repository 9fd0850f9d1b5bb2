"""The options that are in force at each place in a value.

Options reach a place from the call, from a path in `fields`, or from a `Coerce` annotation. Each such set is an
`Override`, and holds from its place down, where a nearer one wins. `Settings` are made once for each combination of
overrides, so two paths to one schema share a shape only if the same options hold on both.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import lru_cache, reduce
from typing import Any

from .._base.display import EACH, Path
from .._base.values import KIND_ORDER, plain_copy
from .._options import check_options, field_options, merge_options, readings_of_rename, refused_codes, strict_names
from .._rules.table import EXPLICIT, RULES, Row, Rule, table_with
from .._schema.targets import Hints

# The rules that produce one kind, by the kind that they start from.
RulesByKind = dict[str, tuple[Row, ...]]
# Overrides for places further down, each with the path that is left to go.
Pending = tuple[tuple[Path, "Override"], ...]

_SOURCE_KINDS = (*KIND_ORDER, "opaque", "nonfinite")


class Override:
    """A private copy of one set of options, split into what is inherited and what concerns one place."""

    def __init__(self, options: Mapping[str, Any], renames: Mapping[str, str] | None = None) -> None:
        self.inherited = {key: each for key, each in options.items() if key != "fields"}
        self.inherited["strict"] = options.get("strict") is True
        if options.get("refuse", False) is not False:
            self.inherited["refuse"] = refused_codes(options)
        self.inherited["rules"] = dict(options.get("rules", {}))
        # These two are for the keys of the object at this place, and are not inherited.
        self.renames = dict(renames or {})
        self.defaults: dict[str, Any] | None = None
        strict = [((name,), {"strict": True}) for name in strict_names(options)]
        self.below = [(path, Override(each)) for path, each in (*field_options(options), *strict)]
        if isinstance(options.get("defaults"), Mapping):
            self.defaults, self.inherited["defaults"] = plain_copy(options["defaults"]), {}
        if isinstance(options.get("rename"), Mapping):
            self.renames = self.inherited["rename"] = dict(options["rename"])
            dotted = (each for pair in self.renames.items() for each in readings_of_rename(*pair)[1:])
            self.below += [(path, Override({}, {sent: name})) for path, sent, name in dotted]

    def options_within(self) -> Iterator[Mapping[str, Any]]:
        """The options that this sets at its own place, and at each place below."""
        yield {
            **self.inherited,
            "defaults": self.inherited.get("defaults") or self.defaults,
            "rename": self.inherited.get("rename") or self.renames,
        }
        for _, override in self.below:
            yield from override.options_within()


class Settings:
    """The merged options at one place. `outer` overrides were given further up, and `own` ones for this place."""

    def __init__(self, outer: tuple[Override, ...], own: tuple[Override, ...], pending: Pending, made: dict[Any, Any]):
        self._outer, self.own, self._pending, self._made = outer, own, pending, made
        # Later entries win, so the caller's `fields` (pending) beat an annotation's for the same field.
        self._below = (*(entry for each in own for entry in each.below), *pending)
        self._tables: dict[tuple[str, frozenset[str]], RulesByKind] = {}
        options: Mapping[str, Any] = reduce(merge_options, (each.inherited for each in outer + own), {})
        self.strict = options["strict"] is True
        self.validate: bool = options.get("validate", True)
        self.extra: str = options.get("extra", "allow")
        self.refuse = refused_codes(options)
        # What is refused with no option: text that is certainly damaged, and keys that would be lost.
        self.guards_text = options.get("refuse") is not False
        self.guards_keys = self.guards_text and "extra" not in options
        self.names_items = any(path[0] == EACH for path, _ in self._below)
        self.named_keys = [path[0] for path, _ in self._below if isinstance(path[0], str)]

        # `renames` applies in every object that declares the new name, and None means to match by spelling.
        # `own_renames` is for the object at this place alone, whether or not it declares the new name.
        rename, defaults = options.get("rename", False), options.get("defaults", False)
        self.renames: Mapping[str, str] | None = rename if isinstance(rename, Mapping) else None
        self.own_renames = {sent: name for each in own for sent, name in each.renames.items()}
        if self.own_renames and rename is False:
            self.renames = {}
        # The values to fill in here, or None for the target's own.
        given = [each.defaults for each in own if each.defaults is not None]
        self.defaults = None if isinstance(defaults, bool) else given[-1] if given else {}

        by_name = dict(options["rules"])
        # A rule that is asked for, by name or as `inferred`, also converts the cases that it would leave as doubtful.
        self.asked_rules = frozenset(name for name in RULES if by_name.get(name, by_name.get("inferred")))
        self.stringifies_any: bool = by_name.get("stringify", False)  # and not only for a string that holds JSON
        infers = by_name.pop("inferred", True)
        switches: dict[str | Rule, bool] = {
            **{name: row.default and (infers or row.rank == EXPLICIT) for name, row in RULES.items()},
            "rename": bool(rename or self.own_renames),
            "defaults": bool(defaults or self.defaults),
            "fuzzy_enums": options.get("fuzzy_enums", False),
            **by_name,
        }
        self.custom_rules = [rule for rule, is_on in switches.items() if is_on and isinstance(rule, Rule)]
        self.rules = frozenset(key.name if isinstance(key, Rule) else key for key in switches if switches[key])
        self.touches_valid_input = touches_valid_input({"extra": self.extra, "rules": switches})

    def within(self, steps: Collection[object]) -> "Settings":
        """The settings of an item or a key. `steps` are all the names by which a path may refer to it."""
        reached = [(path[1:], override) for path, override in self._below if path[0] in steps]
        own = tuple(override for rest, override in reached if not rest)
        # A recursive type meets its own annotation at every level. Keeping only the last use keeps the settings few.
        outer = tuple(reversed(dict.fromkeys(reversed(self._outer + self.own))))
        return self._with(outer, own, tuple(dict.fromkeys(entry for entry in reached if entry[0])))

    def annotated(self, options: Mapping[str, Any]) -> "Settings":
        """The settings under a `Coerce`. What the caller gave for this very place still wins."""
        return self._with(self._outer, (self.override_for(options), *self.own), self._pending)

    def override_for(self, annotation: Mapping[str, Any]) -> Override:
        if id(annotation) not in self._made:  # The node that has these options keeps them alive.
            check_options(annotation)
            self._made.setdefault(id(annotation), Override(annotation))
        override: Override = self._made[id(annotation)]
        return override

    def rules_for(self, kind: str, barred: frozenset[str]) -> RulesByKind:
        if (kind, barred) not in self._tables:
            enabled, custom = self.rules - barred, self.custom_rules
            self._tables[kind, barred] = _table(kind, enabled, custom) if custom else _built_in_table(kind, enabled)
        return self._tables[kind, barred]

    def _with(self, outer: tuple[Override, ...], own: tuple[Override, ...], pending: Pending) -> "Settings":
        key = outer, own, pending
        settings: Settings = self._made.get(key) or self._made.setdefault(key, Settings(*key, self._made))
        return settings


def _table(kind: str, enabled: frozenset[str], custom: Iterable[Rule] = ()) -> RulesByKind:
    rows = [row for row in table_with(custom) if row.name in enabled and kind in row.targets.split()]
    return {source: tuple(row for row in rows if source in row.sources.split()) for source in _SOURCE_KINDS}


# Most tools have the same few tables. One with a user's rule is not cached, since that would keep its function alive.
_built_in_table = lru_cache(maxsize=256)(_table)


def touches_valid_input(options: Mapping[str, Any]) -> bool:
    """Whether the options may change, or refuse, a value that its schema accepts."""
    names = ("rename", "defaults", "prefer_json", "omit_blank")
    is_on = (options["rules"].get(name, options.get(name)) for name in names)
    return options.get("extra", "allow") != "allow" or any(is_on)


def settings_of(options: Mapping[str, Any], hints: Hints) -> Settings:
    """The settings at the top of a call, from options that have been checked."""
    if hints.is_destructive:  # The client's approval saw the call as it was sent.
        options = merge_options({"rules": {"inferred": False}}, options)
    return Settings((), (Override(options),), (), {})
