"""Judging the arguments of one of a framework's tools."""

import functools
import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from .._base import wording
from .._base.display import shorten
from .._base.errors import SchemaError
from .._base.log import logger
from .._base.records import Coercion, Problem
from .._compiled.cache import compile_cached
from .._compiled.options import REPORTING_OPTIONS, merge_options, strict_names, unknown_name
from .._compiled.pipeline import Pipeline
from .._decorator.guard import GUARD_ATTRIBUTE, Guard, guard_of
from .._tree.blueprint import Purpose
from .._tree.nodes import descendants


def no_function() -> None:
    """Stands for the function of a tool that is known not to be `@coerced`, so that nothing claims its hand-off."""


class ToolView(NamedTuple):
    """What an adapter can see of a tool."""

    name: str
    schema: Any  # as advertised
    function: Callable[..., Any] | None = None  # None if the framework hides it
    # Functions or classes that know what a schema cannot say, such as `StrictBool`. The first that fits is used.
    types: tuple[Any, ...] = ()
    types_suffice: bool = False  # the schema says nothing true that they do not
    is_built: bool = True  # the framework builds the function's real types
    drops_undeclared: bool = False  # its schema allows undeclared keys, and the framework then discards them
    is_mounted: bool = False  # another server runs it, and may know its arguments by other names
    server: int = 0  # the `id` of the server, where one adapter may serve several


class Verdict(NamedTuple):
    tool: str
    arguments: Any  # to hand to the framework: JSON text if text was sent, and the very same object if nothing changed
    value: Any  # the same as a dict
    records: Sequence[Coercion] = ()
    problems: Sequence[Problem] = ()

    def feedback(self) -> str:
        return wording.feedback(self.problems, self.tool)


class Checker:
    """Mends by the tool's Python types where they can be seen, and then by its advertised schema. Builds nothing.

    `shared` options are for all tools and `particular` ones for this tool; a `@coerced` function's own rank between
    them. `inner` is the checker of a second adapter, nearer to the function, and stands in for that function.
    """

    def __init__(
        self, view: ToolView, shared: Mapping[str, Any], particular: Mapping[str, Any], inner: "Checker | None" = None
    ) -> None:
        self.view, self._shared, self._particular, self._inner = view, shared, particular, inner
        if particular.get("strict") is False:
            shared = {**shared, "strict": False}
        self.guard = guard_behind(view.function)
        self._variants: dict[object, Checker] = {}
        own = inner.options if inner else self.guard.options if self.guard else {}
        asked = merge_options(merge_options(shared, own), particular)
        self.name: str = asked.get("name") or view.name
        self.keys: frozenset[str] = frozenset()
        self.options: dict[str, Any] = dict(asked)
        self._stages: list[Pipeline] = []
        try:
            advertised = self._compile_schema(view.schema, {})
        except SchemaError as error:
            if asked.get("strict"):
                raise SchemaError(f"{shorten(view.name)} is strict, but its schema cannot be used: {error}") from error
            logger.warning("Calls to %s go on as sent, since its schema cannot be used: %s", shorten(view.name), error)
            return
        root, self.keys = advertised.plan.root, declared_keys(advertised)
        self._required = {key for node in root.nodes for key in node.required}
        for name in strict_names(particular):
            if not root.knows(name):
                raise ValueError(unknown_name(f"strict parameter of {shorten(view.name)}:", name, sorted(self.keys)))
        self.options.update(merge_options(merge_options(_narrowed(shared, root.knows), own), particular))
        if asked.get("strict") is not True:
            names = strict_names(shared) | strict_names(particular) | self._own_strict_keys()
            self.options["strict"] = frozenset(filter(root.knows, names))
        self._stages = self._compile_stages()

    def judge(self, sent: Any) -> Verdict:
        value, records = sent, []
        for stage in self._stages:
            if stage.is_clean(value):
                continue
            run = stage.mend(value, self.view.name)
            value = run.value
            records += run.records
            if problems := [each for each in run.problems if not self._is_filled_in(each)]:
                return Verdict(self.name, sent, value, records, problems)
        if not records:
            return Verdict(self.name, sent, value)
        arguments = json.dumps(value, default=to_jsonable_python) if isinstance(sent, str) else value
        return Verdict(self.name, arguments, value, records)

    def exact(self) -> "Checker":
        """For a call that an approval may already have seen: what would be converted is refused."""
        particular = {**self._particular, "strict": True, "rename": False}
        return self._variant("exact", lambda: Checker(self.view, self._shared, particular, self._inner))

    def with_function(self, guard: Guard) -> "Checker":
        """For a hidden function that has shown itself."""

        def make() -> Checker:
            function = guard.stand_in()
            setattr(function, GUARD_ATTRIBUTE, guard)
            return Checker(self.view._replace(function=function, types=(function,)), self._shared, self._particular)

        return self._variant(guard, make)

    def with_inner(self, inner: "Checker") -> "Checker":
        view = self.view._replace(types=inner.view.types)
        return self._variant(inner, lambda: Checker(view, self._shared, self._particular, inner))

    def stands_where(self, other: "Checker") -> bool:
        """Whether both are of one adapter on one server, which no call passes twice."""
        return self._shared is other._shared and self.view.server == other.view.server

    def _variant(self, key: object, make: "Callable[[], Checker]") -> "Checker":
        if len(self._variants) > 8:
            self._variants.clear()
        return self._variants.get(key) or self._variants.setdefault(key, make())

    def _is_filled_in(self, problem: Problem) -> bool:
        """Whether the Python types miss an argument that the framework supplies."""
        is_absent = problem.code == "missing" and len(problem.path) == 1
        return is_absent and problem.path[0] not in self._required and problem.path[0] in self._supplied

    def _own_strict_keys(self) -> frozenset[str]:
        """The function's strict parameters. Any key that it knows by another name may be one of them."""
        if self._inner:
            keys, strict = self._inner.keys, strict_names(self._inner.options)
        elif pipeline := self.guard.boundary().pipeline if self.guard else _compile_type(self.view.function):
            keys = declared_keys(pipeline)
            strict = frozenset(key for key in keys if _child(pipeline, key).spec.place.strict)
        else:
            return frozenset()
        return strict | (self.keys - keys) if strict else strict

    def _compile_stages(self) -> list[Pipeline]:
        view = self.view
        options = {key: value for key, value in self.options.items() if key not in REPORTING_OPTIONS}
        self._supplied: frozenset[str] = frozenset()
        if view.is_built:
            options = _without_real_defaults(options)
        schema = view.schema
        if view.drops_undeclared and "extra" not in options:  # A misspelt `dry_run` must not vanish.
            schema = {"additionalProperties": False, **schema}
        target = next(filter(self._fits, view.types), None)
        if target is None:
            return [self._compile_schema(schema, options)]
        is_closed = self.guard is not None or schema.get("additionalProperties") is False
        purpose: Purpose = "call" if is_closed and not isinstance(target, type) else "arguments"
        typed = compile_cached(target, _without_real_defaults(options), purpose).pipeline
        self._supplied = declared_keys(typed)
        if view.types_suffice or any(node.has_validator for node in typed.plan.root.nodes):
            return [typed]
        # A user's validator may accept more than the schema shows.
        unchecked: dict[str, Any] = {key: {} for key in self.keys if _has_validator(typed, key)}
        schema = {**schema, "properties": {**schema.get("properties", {}), **unchecked}}
        # Keys are renamed once, or a mapping could swap them back.
        return [typed, self._compile_schema(schema, {**options, "rename": False})]

    def _fits(self, target: Any) -> bool:
        pipeline = _compile_type(target)
        return pipeline is not None and self.keys <= declared_keys(pipeline)

    def _compile_schema(self, schema: Any, options: Mapping[str, Any]) -> Pipeline:
        if not isinstance(schema, Mapping):
            raise SchemaError("the tool does not advertise one")
        return compile_cached({"name": self.view.name, "parameters": schema}, options, "arguments").pipeline


def guard_behind(function: Any) -> Guard | None:
    """The guard of a `@coerced` function, of a partial or wrapper of one, or of an object whose `__call__` is one."""
    function = inspect.unwrap(function, stop=guard_of)
    if isinstance(function, functools.partial) and guard_of(function) is None:
        return guard_behind(function.func)
    return guard_of(function) or guard_of(type(function).__call__)


def declared_keys(pipeline: Pipeline) -> frozenset[str]:
    return frozenset(pipeline.plan.declared_keys())


def _compile_type(target: Any) -> Pipeline | None:
    with suppress(SchemaError):
        return None if target is None else compile_cached(target, {}, "arguments").pipeline
    return None


def _has_validator(pipeline: Pipeline, key: str) -> bool:
    return any(node.has_validator for node in descendants(*_child(pipeline, key).nodes))


def _child(pipeline: Pipeline, key: str) -> Any:
    root = pipeline.plan.root
    nodes = [node.properties[key] for node in root.surroundings if node.properties and key in node.properties]
    return pipeline.plan.child(root, nodes, "field", strict=key in pipeline.plan.strict_names)


def _narrowed(shared: Mapping[str, Any], knows: Callable[[str], bool]) -> dict[str, Any]:
    """Options for all tools, less the parameters that this one does not have."""
    options = dict(shared)
    if isinstance(defaults := shared.get("defaults"), Mapping):
        options["defaults"] = {key: value for key, value in defaults.items() if knows(key)}
    if isinstance(renames := shared.get("rename"), Mapping):
        options["rename"] = {sent: name for sent, name in renames.items() if knows(name) and not knows(sent)}
    return options


def _without_real_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """A function's own defaults are the framework's to fill: they need not be JSON, and must not meet validators."""
    if isinstance(options.get("defaults"), Mapping):
        return options
    return {**options, "rules": {**options.get("rules", {}), "defaults": False}}
