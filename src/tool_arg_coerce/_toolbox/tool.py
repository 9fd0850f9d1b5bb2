"""One declared tool: what is advertised, and the check that enforces it."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any

from .._base import wording
from .._base.display import nearest, show
from .._base.errors import CoercionError, SchemaError
from .._base.limits import DEPTH_LIMIT, TooDeep
from .._base.records import Coercion
from .._base.values import plain_copy
from .._compiled.boundary import Boundary
from .._compiled.events import Reporter
from .._compiled.options import REPORTING_OPTIONS, Options, merge_options, strict_names, unknown_name
from .._compiled.pipeline import Pipeline
from .._compiled.shapes.base import lazy
from .._tree.blueprint import Purpose
from .._tree.nodes import Node, conjuncts, descendants, properties_of
from .._tree.python.parameters import name_of, signature_of
from .._tree.targets import as_data, read_definition
from . import wire
from .docstrings import read_docstring
from .functions import Function
from .schemas import generated_schema, given_schema


@dataclass(slots=True)
class Arguments:
    """One call's arguments on their way through the check."""

    value: Any  # with their real types, in the end
    plain: Any = None  # valid, and still JSON
    records: list[Coercion] = field(default_factory=list)


class Tool:
    """With a schema of its own, a call passes that first and the signature second, which builds the real types."""

    def __init__(
        self,
        function: Callable[..., Any],
        defaults: Options,
        given: Options,
        schema: Any,
        description: str | None,
        repairable: bool,
    ) -> None:
        self.function = Function(function)
        self.repairable = repairable
        options = merge_options(merge_options(defaults, self.function.options), given)
        self.reporter = Reporter(options)
        data = None if schema is None else as_data(schema)
        definition = read_definition(data)
        self.name = options.get("name") or (definition.name if definition else name_of(function))
        if self.name == "<lambda>":
            raise ValueError("A lambda has no name of its own; pass name=")
        summary, descriptions = read_docstring(self.function.docstring)
        self.description = (definition and _description_in(data)) or summary if description is None else description

        shaping = {key: value for key, value in options.items() if key not in REPORTING_OPTIONS}
        self._outer: Pipeline | None = None
        self._inner: Pipeline | None = None
        if schema is None:
            self._inner = first = _compile(self.function.target(), shaping, "call")
            self.schema = generated_schema(first.blueprint, descriptions)
            if options.get("extra") == "forbid":
                self.schema["additionalProperties"] = False
        else:
            first = self._outer = self._compile_both(schema, shaping)
            is_class = data is None
            self.schema = generated_schema(first.blueprint, descriptions) if is_class else given_schema(first.blueprint)
        for name in strict_names(given):
            if not any(each.plan.has_parameter(name) for each in (self._outer, self._inner) if each):
                raise ValueError(unknown_name("strict parameter", name, self.schema.get("properties", ())))
        if self._inner:
            self._check_fit(self._inner, first)
        # True, or those of the strict names that the function has.
        self.strict = options.get("strict") is True or frozenset(
            name for name in strict_names(options) if self._inner and self._inner.plan.has_parameter(name)
        )

    @lazy
    def defaults(self) -> dict[str, Any]:
        """The function's own, as JSON. One in a given schema is only a description."""
        schema = self.schema if self._outer is None else {}
        if self._outer and self._inner:
            with suppress(SchemaError):
                schema = self._inner.blueprint.schema()
        properties = schema.get("properties", {}).items()
        return {key: each["default"] for key, each in properties if isinstance(each, dict) and "default" in each}

    def check(self, arguments: Arguments, called: str) -> None:
        """Raises CoercionError. The records are kept either way."""
        try:
            # A tool may change what it is given, and that must not be part of the transcript.
            arguments.value = plain_copy(arguments.value)
        except TooDeep:
            raise CoercionError([wording.too_large((), DEPTH_LIMIT)]) from None
        if self._outer:
            _pass(self._outer, arguments, called)
            if self._inner:
                self._refuse_unadvertised(self._outer, arguments.value)
        if self._inner:
            _pass(self._inner, arguments, called)

    def _compile_both(self, schema: Any, options: dict[str, Any]) -> Pipeline:
        try:
            target = self.function.target()
            self._inner = inner = _compile(target, {**options, "rename": False, "defaults": False}, "call")
        except SchemaError:
            # A schema is the way to declare a function whose signature cannot be used.
            if self.function.is_coerced:
                raise
            return _compile(schema, options, "arguments")
        self._takes_any_key = any(
            each.kind is Parameter.VAR_KEYWORD for each in signature_of(target).parameters.values()
        )
        # The schema comes first, and must not convert what the signature would have refused to.
        strict = inner.plan.strict_names | _strictly_typed(inner.blueprint.root)
        return _compile(schema, merge_options({"strict": strict}, options), "arguments")

    def _check_fit(self, inner: Pipeline, first: Pipeline) -> None:
        """A tool that could never run is better found now than by a model."""
        aliases = inner.blueprint.aliases
        for name in self.function.needs():
            if not any(map(first.plan.root.knows, aliases.get(name, ()))):
                cause = "is not in its schema" if name in aliases else "is not one that a model can send"
                raise SchemaError(
                    f"The parameter {name!r} of {self.name} {cause}; "
                    "give it a default, or bind it with functools.partial or by adding a bound method"
                )
        for key in self.schema.get("properties", ()) if first is not inner else ():
            if key in inner.blueprint.hidden or not (self._takes_any_key or inner.plan.has_parameter(key)):
                raise SchemaError(f"The schema of {self.name} has the key {show(key)}, which the function cannot take")

    def _refuse_unadvertised(self, outer: Pipeline, value: dict[str, Any]) -> None:
        """An open schema must not let a model set a parameter that it leaves out, such as `admin=False`."""
        inner, declared = self._inner, list(self.schema.get("properties", ()))
        assert inner is not None
        keys = [key for key in value if not outer.plan.root.knows(key)]
        if self._takes_any_key:
            keys = [key for key in keys if key in inner.blueprint.hidden or inner.plan.has_parameter(key)]
        if keys:
            raise CoercionError([wording.unknown_key((key,), declared, nearest(key, declared)) for key in keys[:100]])


def _compile(target: Any, options: Mapping[str, Any], purpose: Purpose) -> Pipeline:
    """Strict names that the target lacks are left out: they may be meant for the other tools of the box."""
    names = strict_names(options)
    pipeline = Boundary(target, {**options, "strict": False} if names else options, purpose).pipeline
    if names:
        known = frozenset(filter(pipeline.plan.has_parameter, names))
        pipeline = Boundary(target, {**options, "strict": known}, purpose).pipeline
    return pipeline


def _strictly_typed(root: Node) -> set[str]:
    """The parameters with a `StrictInt` or the like anywhere in their types."""
    fields = properties_of(conjuncts([root]))
    return {key for key, child in fields if any(each.strict for each in descendants(child))}


def _pass(pipeline: Pipeline, arguments: Arguments, called: str) -> None:
    value, records = arguments.value, []
    if not pipeline.is_clean(value):
        run = pipeline.mend(value, called)
        value, records = run.value, run.records
        arguments.records += records
        if run.problems:
            raise CoercionError(run.problems)
    if arguments.plain is None:
        arguments.plain = value
    arguments.value = pipeline.build(value, records)


def _description_in(definition: Any) -> Any:
    inner = (
        wire.field(definition, "function", "toolSpec", "functionDeclarations", "function_declarations") or definition
    )
    return wire.field(inner[0] if isinstance(inner, list) else inner, "description")
