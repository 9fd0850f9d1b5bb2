"""A tool in a toolbox: what a model is told of it, and how its function is run."""

import copy
import inspect
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from pydantic.fields import FieldInfo

from .._base import wording
from .._base.display import show
from .._base.errors import SchemaError
from .._base.lazy import lazy
from .._base.limits import DEPTH_LIMIT, TooDeep
from .._base.records import Verdict
from .._base.spelling import suggestions
from .._base.values import plain_copy
from .._providers.base import Provider, ToolCall
from .._providers.constrained import Constrained
from .._providers.schemas import rewritten, standard, uncluttered
from .._providers.wire import Json, as_list, decoded, field
from .._python.callables import name_of, pydantic_class
from .._python.parameters import VARIADIC, Positions, read_parameters, required_names, signature_of
from .._schema.targets import as_data, read_definition
from .._tool.descriptions import Descriptions
from .._tool.tool import Tool
from .._tool.toolset import ToolSet
from .docstrings import docstring_of, read_docstring

# A result of one of these types is no awaitable or generator. This test is much quicker than `isinstance`.
_PLAIN_DATA = frozenset({str, int, float, bool, dict, list, type(None)})


class Declaration:
    """One tool of a toolbox. It takes the arguments of `Toolbox.add`, and the toolbox's own options as `shared`."""

    def __init__(
        self,
        function: Callable[..., Any],
        shared: Mapping[str, Any],
        /,
        schema: Any = None,
        description: str | None = None,
        repairable: bool = True,
        **options: Any,
    ) -> None:
        if not callable(function):
            raise TypeError(f"A tool is a function, and its options go by keyword; got {show(function)}")
        if not isinstance(description, str | None) or not isinstance(repairable, bool):
            raise TypeError("description takes a string, and repairable a boolean")
        given = None if schema is None else as_data(schema)
        definition = read_definition(given)
        name = definition.name if definition else name_of(function)
        self.function, self._descriptions = function, Descriptions(schema, function, None)
        self.tool = Tool(options=options, descriptions=self._descriptions, shared=shared, name=name)
        self.name = str(self.tool.name)
        if self.name == "<lambda>":
            raise ValueError("A lambda has no name of its own; pass name=")
        _require_fit(self._descriptions)
        unwrapped = self._unwrapped = self._descriptions.unwrapped
        if unwrapped.has_validate_call:
            raise SchemaError(f"Take @validate_call off {self.name}. Its validators would run a second time")
        self._model = pydantic_class(function)
        types = self._descriptions.types if self._model else None
        # A pydantic class takes a field under its alias, and the context has it under its name.
        self._field_keys = {name: keys[0] for name, keys in types.blueprint.aliases.items() if keys} if types else {}
        self._positions = Positions(function) if self._descriptions.signature else None
        self._from_context = self._unsendable_parameters(function)
        self._barred = {key for key in (*self._from_context, *unwrapped.bound) if key not in self.tool.parameters}
        layers = unwrapped.layers
        summary, self._parameter_texts = read_docstring(docstring_of(layers))
        self.description = (definition and _description_in(given)) or summary if description is None else description
        self.repairable = repairable
        self.is_coerced = bool(unwrapped.coerced)
        self.is_async = any(inspect.iscoroutinefunction(each) or inspect.isasyncgenfunction(each) for each in layers)
        self._is_schema_given = given is not None
        self._supplied: Json = given if definition and given else {}
        self.output_schema = self._supplied.get("outputSchema")
        # The constrained schema that each provider has been given. It says which of its nulls mean "not given".
        self.constrained: dict[str, Constrained] = {}

    def definition(self, provider: Provider, constrained: Constrained | None) -> Json:
        """A fresh copy. Raises SchemaError if the provider can take none."""
        head = {"name": provider.spell(self.name), "description": self.description, "strict": constrained is not None}
        head = {key: value for key, value in head.items() if value}
        schema = constrained.schema if constrained else provider.schema(self.shown)
        return copy.deepcopy(provider.definition(head, schema, self._supplied))

    def check(self, call: ToolCall, called: str) -> Verdict:
        """Check a copy of the arguments, after dropping the nulls that a constrained definition made the model send."""
        try:
            # A tool may change what it is given, and that must not be part of the transcript.
            given = Verdict(plain_copy(call.arguments))
        except TooDeep:
            return Verdict(None, (), [wording.too_large((), DEPTH_LIMIT)])
        constrained = self.constrained.get(call.provider)
        if constrained and isinstance(arguments := decoded(given.value), dict):
            given = constrained.without_placeholders(arguments)
            if given.problems:
                return Verdict(arguments, (), given.problems)
        verdict = self.tool.check(given.value, called)
        if given.raw_records:
            verdict.raw_records = [*given.raw_records, *verdict.raw_records]
        if self._barred and not verdict.problems:  # The check cannot refuse these if the signature is unusable.
            keys, known = (key for key in verdict.value if key in self._barred), self.tool.parameters
            verdict.problems = [wording.unknown_key((key,), known, suggestions(key, known)) for key in keys]
        return verdict

    def build(self, verdict: Verdict) -> dict[str, Any]:
        """The arguments with their real types. Raises CoercionError if one of them refuses."""
        if self._model is None:
            return self.tool.build(verdict)  # type: ignore[no-any-return]
        # To build the fields and then call the class would run its validators twice.
        fields = _Fields(verdict.unbuilt)
        if not any(self._from_context.values()):
            fields.instance = self._construct(fields)
        return fields

    def _construct(self, fields: Mapping[str, Any]) -> Any:
        return Tool(self._model, purpose="value").build(Verdict({**fields, **self._unwrapped.bound}))

    def _call(self, built: dict[str, Any], context: Mapping[str, Any]) -> Any:
        if isinstance(built, _Fields):
            return self._construct({**built, **context}) if context else built.instance
        args, kwargs = self._positions.arrange({**built, **context}) if self._positions else ((), {**built, **context})
        return self.function(*args, **kwargs)

    def taken_from(self, context: Mapping[str, Any]) -> dict[str, Any]:
        """The part of the context that this tool takes.

        Raises TypeError if it lacks a value that the tool needs, or has one that the model would override.
        """
        if not self._from_context and not context:
            return {}
        if missing := [name for name, is_needed in self._from_context.items() if is_needed and name not in context]:
            names = ", ".join(map(repr, missing))
            raise TypeError(f"The tool {self.name} needs {names}, which a model cannot send; pass it in context=")
        if not self._sendable.isdisjoint(context):
            names = ", ".join(repr(name) for name in context if name in self._sendable)
            raise TypeError(
                f"The context has {names}, which the model chooses for the tool {self.name}; "
                "annotate the parameter as SkipJsonSchema[...], or take it out of the context"
            )
        return {self._field_keys.get(name, name): context[name] for name in self._from_context if name in context}

    @lazy
    def _sendable(self) -> set[str]:
        """Every name and alias of the parameters that a model can send."""
        names = self._descriptions.under_every_name(set(self.tool.parameters))
        return {name for name in names if name is not None and name not in self._from_context}

    def fields_from(self, context: Mapping[str, Any]) -> set[str]:
        """If the tool is a class, the fields of its result that the context filled. The model must not see them."""
        is_class = any(isinstance(each, type) for each in self._unwrapped.layers)
        return self._from_context.keys() & context.keys() if is_class else set()

    @lazy
    def defaults(self) -> dict[str, Any]:
        """The function's defaults, as JSON. Those of a given schema are left out, since nothing applies them."""
        with suppress(SchemaError):
            signature = self._descriptions.signature
            properties = signature.blueprint.schema().get("properties", {}).items() if signature else ()
            return {key: each["default"] for key, each in properties if isinstance(each, dict) and "default" in each}
        return {}

    def run(self, built: dict[str, Any], context: Mapping[str, Any]) -> Any:
        value = self._call(built, context)
        if type(value) in _PLAIN_DATA:
            return value
        return wait_for(_drained(value), "the tool is async", "adispatch or arun")

    async def arun(self, built: dict[str, Any], context: Mapping[str, Any]) -> Any:
        import asyncio

        def invoke_in_thread() -> Any:
            try:
                return _drained(self._call(built, context))
            except StopIteration as error:  # a future cannot hold one, and would never finish
                raise RuntimeError("the tool raised StopIteration") from error

        value = self._call(built, context) if self.is_async else await asyncio.to_thread(invoke_in_thread)
        return await finish(value)

    def _unsendable_parameters(self, function: Callable[..., Any]) -> dict[str, bool]:
        """The parameters that neither a model nor a `partial` fills, each with whether it is required."""
        try:
            required, parameters = required_names(function), signature_of(function).parameters
        except SchemaError:  # a built-in function, which has been given a schema
            return {}
        signature = self._descriptions.signature
        aliases, hidden = (signature.blueprint.aliases, signature.blueprint.hidden) if signature else ({}, frozenset())
        field_names = {key: name for name, key in self._field_keys.items()}
        found = {}
        if hidden - parameters.keys():  # keys of `**options: Unpack[...]`
            unpacked = (each for each in read_parameters(function) if each.name not in parameters)
            found = {each.name: each.required for each in unpacked if each.name in hidden}
        for index, (name, parameter) in enumerate(parameters.items()):
            keys = () if name in hidden else aliases.get(name, (name,))
            if parameter.kind in VARIADIC or name in self._unwrapped.bound or any(map(self.tool.declares, keys)):
                continue
            default = parameter.default
            is_required = name in required or (isinstance(default, FieldInfo) and default.is_required())
            found[field_names.get(name, name)] = is_required
            if is_required and index == 0 and name in ("self", "cls"):
                raise SchemaError(
                    f"The parameter {name!r} of {self.name} is not one that a model can send; "
                    "a method must be added as a bound method"
                )
        return found

    @lazy
    def shown(self) -> Json:
        """A user's schema as it was written, or that of a signature or a class with the docstring's descriptions."""
        schema, descriptions = self.tool.schema(), self._parameter_texts
        if self._is_schema_given:
            schema = schema if isinstance(schema, dict) else {}
            return {**(schema if "$schema" in schema else rewritten(schema, standard)), "type": "object"}
        generated: Json = rewritten(schema, uncluttered)
        for name, keys in self.tool.aliases.items():
            if name in descriptions and keys and keys[0] in generated.get("properties", ()):
                generated["properties"][keys[0]].setdefault("description", descriptions[name])
        return {**generated, "additionalProperties": False} if self.tool.options.get("extra") == "forbid" else generated


class Declarations(ToolSet):
    """A toolbox's tools, each with its declaration."""

    def __init__(self, options: Mapping[str, Any]) -> None:
        super().__init__(options)
        self._declarations: dict[str, Declaration] = {}

    def declare(self, declared: Declaration) -> None:
        self._declarations[declared.name] = declared
        self.add(declared.name, declared.tool)

    def remove(self, name: str) -> None:
        super().remove(name)
        del self._declarations[name]

    def declaration(self, written: str) -> Declaration | None:
        return self._declarations.get(self.name_for(written) or written)

    def declarations(self) -> list[Declaration]:
        return list(self._declarations.values())


class _Fields(dict[str, Any]):
    """The arguments of a tool that is a pydantic class. `instance` is built from them, unless it needs context."""

    instance: Any


def _require_fit(described: Descriptions) -> None:
    """Raises SchemaError for a tool that no call could reach, which is better found now than by a model."""
    schema, signature, name = described.schema, described.signature, name_of(described.function)
    if signature is None or signature is schema:
        return
    aliases, hidden = signature.blueprint.aliases, signature.blueprint.hidden.union(described.unwrapped.bound)
    types = described.types or signature
    if schema is not types and getattr(schema.blueprint.build, "has_validators", False):
        # The types get what the schema has built. A model among the parameters is then an instance, and is left alone.
        is_class = types is not signature
        if getattr(types.blueprint.build, "has_validators", False) if is_class else types.blueprint.validated:
            raise SchemaError(f"Both {name} and its schema have validators, which could apply twice; keep them in one")
    for needed in required_names(described.function):
        if needed in aliases and not any(map(schema.knows, aliases[needed])):
            raise SchemaError(f"The parameter {needed!r} of {name} is not in its schema; give it a default")
    for key in schema.keys:
        if key in hidden or (signature.is_closed and not signature.knows(key)):
            raise SchemaError(f"The schema of {name} has the key {show(key)}, which the function cannot take")
        shown, taken = schema.plan.kinds_of(key), types.plan.kinds_of(key)
        # A model that is the schema may build a value of any other kind.
        if shown and taken and shown.isdisjoint(taken) and not schema.blueprint.build:
            raise SchemaError(f"No value of {show(key)} fits both the schema and the type in {name}; make them agree")


def _description_in(definition: Any) -> Any:
    inner = field(definition, "function", "toolSpec", "functionDeclarations", "function_declarations") or definition
    return field(as_list(inner)[0], "description")


def wait_for(value: Any, what: str, remedy: str) -> Any:
    """Await the value in a new event loop, if it is awaitable. `what` and `remedy` word the error if one is running."""
    if not (inspect.isawaitable(value) or isinstance(value, AsyncIterator)):
        return value
    import asyncio

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # Waiting in another thread would hang on anything that belongs to the blocked loop.
        discard(value)
        raise RuntimeError(f"{what} and an event loop is running, so it needs {remedy}")
    return asyncio.run(finish(value))


async def finish(value: Any) -> Any:
    while inspect.isawaitable(value):
        value = await value
    return [item async for item in value] if isinstance(value, AsyncIterator) else _drained(value)


def discard(awaitable: Any) -> None:
    """Close a coroutine, or Python would warn that it was never awaited."""
    if inspect.iscoroutine(awaitable):
        awaitable.close()


def _drained(value: Any) -> Any:
    """A generator as a list. Its body runs only as it is read, and what it raises must count as the tool's error."""
    return list(value) if isinstance(value, Iterator) and not inspect.isawaitable(value) else value
