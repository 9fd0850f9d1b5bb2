"""Checking a call against both a schema and Python types, each of which knows things that the other does not."""

from collections.abc import Mapping
from typing import Any

from .._base import wording
from .._base.errors import CoercionError
from .._base.records import Problem, Verdict
from .._base.spelling import suggestions
from .._base.values import ABSENT
from .._base.wording.warnings import lost_answer
from .._engine.pipeline import Pipeline
from .._options import field_options, strict_names
from .._schema.nodes import Node, new_node, properties_of, reachable
from .._schema.targets import Blueprint
from .sources import Key, Source, Sources, pydantic_class

# The types judge a deferred value's text, since they may have options of their own for it.
_LEFT_TO_THE_TYPES = {"refuse": False}


class Rekeyed(Verdict):
    """An alias was replaced by the key that the schema shows, since a policy or the framework may know no other."""


class Passes:
    """A call passes the schema, which also renames, fills and drops keys, and then the types.

    Some values must reach the types as they were sent: one that is strict there, one that goes to a user's validator,
    one with options that only they know of, and one that may be spelt with an alias. The key of such a value is
    *deferred*. The first pass lets it through untouched, and a third, the review, holds what the types made of it
    to the schema.
    """

    def __init__(self, sources: Sources, options: Mapping[str, Any]) -> None:
        schema, types, host = self._schema, self._types, self._host = sources.schema, sources.types, sources.host
        self.constructs = None if host else pydantic_class(sources.function)
        # A schema with real types of its own must build them before the function's types can judge the result.
        self._types_wait = not (host or self.constructs) and schema.blueprint.build is not None
        checks_signature = schema is sources.signature or (
            types and types.target is sources.function and not self._types_wait
        )
        names = sources.strict_names(strict_names(options), skips_signature=not checks_signature)
        options = {**options, "strict": options.get("strict") is True or names}
        if host and host.builds and not isinstance(options.get("defaults"), Mapping):
            # The host fills the function's defaults: they need not be JSON, and must not go through its validators.
            options = _without(options, "defaults")
        secrets = sources.secrets()

        self.shown = schema.compile(options, secrets)
        self._first: Pipeline | None = self.shown
        self._typed = self._review = None
        self._shown_as: dict[str, str] = {}
        self._kept_aliases: set[str] = set()
        self._deferred: set[Key] = set()
        if types is None:
            return
        keys_kept = _without(options, "rename", "defaults")
        if isinstance(renames := options.get("rename"), Mapping):  # A dotted one may rename inside a deferred value.
            keys_kept["rename"] = {sent: name for sent, name in renames.items() if "." in sent}
        if not self._types_wait:
            self._find_deferred(schema, types, options)
        if host and (host.types_suffice or any(node.validators for node in types.nodes)):
            self._first, keys_kept = None, dict(options)
        elif self._deferred:
            self._first = schema.compile(options, secrets, self._with_deferred_open)
            self._review = schema.compile({**keys_kept, "extra": "allow", "refuse": False}, secrets)
        takes_any_key = not host and sources.signature and not sources.signature.is_closed
        judges_keys = options.get("extra", "allow") != "allow" or options.get("refuse")
        adapt = self._with_keys_left_to_schema if takes_any_key and judges_keys else None
        self._typed = types.compile(keys_kept, secrets, adapt, is_hosted=bool(host), hints=schema.blueprint.hints)

    def check(self, sent: Any, tool: str | None) -> Verdict:
        first = self._first.check(sent, tool) if self._first else Verdict(sent)
        if self._typed is None or (first.problems and not (self._deferred and isinstance(first.value, dict))):
            return first
        if not self._host and not first.problems:
            first.problems = self._unadvertised(first.value)
        if first.raw_records and self._types:  # `omit_null` may have dropped "none" unaware of the types' default.
            is_asked_for = self.shown.plan.root.is_asked_for("omit_null")
            dropped = ((path, word) for path, rule, word, _, _ in first.raw_records if rule == "omit_null")
            words = ((path, word) for path, word in dropped if word is not None or not is_asked_for)
            lost = [lost_answer(path, word) for path, word in words if not self._types.would_omit(path, word)]
            first.problems = [*first.problems, *lost]
        if self._types_wait:
            return first
        typed = self._typed.check(first.value, tool, for_host=bool(self._host))
        value, records = typed.value, [*first.raw_records, *typed.raw_records]
        problems = [each for each in typed.problems if not self._is_filled_later(each)]
        if first.problems:  # Add the deferred values' problems, so that the model hears of all in one reply.
            known = {each.path for each in first.problems}
            deferred = (each for each in problems if each.path and self._key(each.path[0]) in self._deferred)
            problems = [*first.problems, *(each for each in deferred if each.path not in known)]
        if problems:
            return Verdict(value, records, problems, cause=first.cause or typed.cause)
        if has_aliases := not self._shown_as.keys().isdisjoint(value):
            value = {self._shown_as.get(key, key): item for key, item in value.items()}
        reviewed = value
        if self._review:
            reviewed, problems = self._reviewed(self._review.check(value, tool), value, records)
        built = typed.built if reviewed is value else ABSENT
        if kept := {self._shown_as[key]: key for key in self._kept_aliases.intersection(typed.value)}:
            reviewed = {kept.get(key, key): item for key, item in reviewed.items()}
        return (Rekeyed if has_aliases else Verdict)(reviewed, records, problems, built)

    def build(self, verdict: Verdict, tool: str | None) -> Any:
        if self._typed is None:
            return self.shown.build(verdict)
        if not self._types_wait:
            # What the schema's pass has filled in is JSON like the rest, and so is built too.
            return self._typed.build(Verdict(verdict.value, built=verdict.built))
        typed = self._typed.check(self.shown.build(verdict), tool)
        verdict.raw_records = [*verdict.raw_records, *typed.raw_records]
        if typed.problems:
            raise CoercionError(typed.problems) from typed.cause
        return self._typed.build(typed)

    def _find_deferred(self, schema: Source, types: Source, options: Mapping[str, Any]) -> None:
        """Work out the deferred keys, and for each alias that the schema lacks, the key that it shows instead."""
        for aliases in types.blueprint.aliases.values():
            if shown := next(filter(schema.knows, aliases), None):
                self._shown_as.update({alias: shown for alias in aliases if not schema.knows(alias)})
                # pydantic shows a parameter with `AliasChoices` under its name, and then accepts only the choices.
                if shown != aliases[0] and self._host and not self._host.drops_undeclared:
                    self._kept_aliases.update(self._shown_as.keys() & aliases)
        keys: list[Key] = [*schema.keys, None]
        self._validated = types.keys_with("validators", keys)
        if self._host:  # Its schema shows the limits on a stripped text as if they held for the text that is sent.
            self._validated |= types.keys_with("is_stripped", keys)
        self._aliased = {key for key in keys if self._nested_aliases(key) - _keys_within(schema, key)}
        deferred = {*self._validated, *self._aliased, *self._shown_as.values(), *types.keys_with("strict", keys)}
        unshown = {path[0] for path, _ in field_options(options) if not schema.location.has(path)}
        deferred |= {key for key in keys if unshown & types.location.names_of(key)} | types.keys_with("options", keys)
        self._deferred = deferred - schema.keys_with("strict", keys)

    def _with_deferred_open(self, blueprint: Blueprint) -> Blueprint:
        """The schema of the first pass, which takes any value for a deferred key, under any of its aliases."""

        def opened(key: Key, child: Node) -> Node:
            is_deferred = key in self._deferred and child.kinds != frozenset()
            return new_node(default=child.default, options=(_LEFT_TO_THE_TYPES,)) if is_deferred else child

        nodes = reachable([blueprint.root], Node.in_place)
        tests = {condition.test for node in nodes for condition in node.conditions}
        for node in (each for each in nodes if each not in tests):
            if properties := {key: opened(key, child) for key, child in (node.properties or {}).items()}:
                node.properties = properties | {key: Node() for key, as_ in self._shown_as.items() if as_ in properties}
            if node.required:
                node.required = tuple(key for key in node.required if key not in self._shown_as.values())
            if node.additional:
                node.additional = opened(None, node.additional)
            if node.pattern_properties:
                node.pattern_properties = tuple((each, opened(None, child)) for each, child in node.pattern_properties)
        return blueprint._replace(aliases=self._types.blueprint.aliases if self._types else {})

    def _with_keys_left_to_schema(self, blueprint: Blueprint) -> Blueprint:
        """The types of a function with `**kwargs`, to which no key that the schema has let through is a stray one."""
        any_value = new_node(all_of=(Node(),))
        keys = new_node(properties=dict.fromkeys(self._schema.keys, any_value), additional=any_value)
        root = blueprint.root
        return blueprint._replace(root=new_node(all_of=(root, keys), holds_secret=root.holds_secret))

    def _reviewed(self, review: Verdict, value: dict[str, Any], records: list[Any]) -> tuple[Any, list[Problem]]:
        """The value and its problems after the review, whose conversions are added to `records`.

        The review may convert what the types left alone, as inside a `dict[str, Any]`, but never a validator's value.
        """
        open_keys = self._deferred - self._validated
        taken = [each for each in review.records if each.path and self._key(each.path[0]) in open_keys]
        if changed := {each.path[0] for each in taken}:
            value = {key: (review.value if key in changed else value)[key] for key in review.value}
        records += taken
        return value, [each for each in review.problems if not self._is_excused(each)]

    def _is_excused(self, problem: Problem) -> bool:
        """Whether the schema objects only because it cannot show what a validator or an alias accepts."""
        if not problem.path or (len(problem.path) == 1 and problem.code == "missing"):
            return False
        key = self._key(problem.path[0])
        if key in self._validated and (self._host or problem.code == "type"):
            return True
        is_about_a_key = len(problem.path) > 1 and problem.code in ("missing", "unknown_key")
        return (
            is_about_a_key
            and key in self._aliased
            and bool(self._host or problem.path[-1] in self._nested_aliases(key))
        )

    def _nested_aliases(self, key: Key) -> set[str]:
        """The keys within a value that the types may take beside those shown.

        A framework makes its schema from the types, so any nested key that the schema lacks is an alias. A user may
        leave a field out on purpose, such as `admin`. Then only true aliases count. They are found by the conditions
        with which the types' nodes forbid sending two spellings of one field.
        """
        assert self._types is not None
        if self._host:
            return _keys_within(self._types, key)
        rivals = (each for node in self._types.nodes_within(key) for each in node.conditions)
        return {name for each in rivals if each.then for name in (*each.test.required, *(each.then.properties or ()))}

    def _is_filled_later(self, problem: Problem) -> bool:
        """Whether the problem is a missing argument that the schema does not require, which the program will supply."""
        is_absent = problem.code == "missing" and len(problem.path) == 1
        return bool(self._host or self.constructs) and is_absent and problem.path[0] not in self._schema.required

    def _unadvertised(self, value: dict[str, Any]) -> list[Problem]:
        """An open schema must not let a model set a parameter that it leaves out, such as `admin=False`."""
        shown, types = self._schema.keys, self._types
        keys = [key for key in value if not self._schema.knows(key) and key not in self._shown_as]
        if types and not types.is_closed:
            keys = [key for key in keys if key in types.blueprint.hidden or types.knows(key)]
        return [wording.unknown_key((key,), shown, suggestions(key, shown)) for key in keys[:100]]

    def _key(self, sent: Any) -> Key:
        """The key under which the schema shows one that was sent, or None if it is undeclared."""
        key: str = self._shown_as.get(sent, sent)
        return key if key in self._schema.keys else None


def _without(options: Mapping[str, Any], *names: str) -> dict[str, Any]:
    """With these options off for the call as a whole. A field or an annotation may still ask for them."""
    rules = {rule: is_on for rule, is_on in options.get("rules", {}).items() if not (is_on and rule in names)}
    return {**options, **dict.fromkeys(names, False), "rules": rules}


def _keys_within(source: Source, key: Key) -> set[str]:
    return {name for name, _ in properties_of(source.nodes_within(key))}
