"""The entry points of the core."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

from typing_extensions import Unpack

from ._base.results import CoercionResult, ValueResult
from ._engine.cache import MAX_ENTRIES, snapshot
from ._options import Options
from ._schema.targets import Purpose, as_data
from ._tool.tool import Tool

Arguments = Mapping[str, Any] | str | bytes | None


class Coercer:
    """Coerces the arguments of one tool. Compile it once; it may be shared between threads, and pickled.

    An annotation in the target may name a class that is defined later. A default written as `Field(...)` is filled in,
    so the function never gets the `Field` itself. A `default_factory` that takes data gets the arguments before it.

    Args:
        target: A JSON Schema, a provider's tool definition, a flat map of names to types, a function, or a pydantic
            model, dataclass or TypedDict.
        **options: `strict`, `refuse`, `rules`, `fields`, `validate`, `rename`, `defaults`, `fuzzy_enums`, `extra`,
            `name`, `on_call` and `labels`. See `Options`.

    Raises:
        SchemaError: The target cannot be used.
        TypeError, ValueError: An option is wrong.

    >>> coercer = Coercer({"limit": int, "exact": bool}, strict={"exact"})
    >>> coercer('{"limit": "20", "exact": true}')
    {'limit': 20, 'exact': True}
    """

    __slots__ = ("_clean_part", "_inspect", "_is_passive", "_options", "_target", "_tool")

    def __init__(self, target: Any, **options: Unpack[Options]) -> None:
        tool = self._tool = Tool(target, options)
        self._clean_part, self._is_passive, self._inspect = tool.clean_part, tool.is_passive, tool.warnings
        data = as_data(target)
        self._target = target if data is None else data
        self._options = options

    def __call__(self, args: Arguments) -> CoercionResult:
        """Coerce a mapping, JSON text or bytes, or raise `CoercionError`. The input is never changed."""
        # `coerce_args` repeats these lines, because a shared function would make a clean call a fifth slower.
        clean_part = self._clean_part
        part = clean_part(args)
        is_clean = part is not None and len(part) == len(args)  # type: ignore[arg-type]
        if is_clean and self._is_passive:
            result = CoercionResult(args)  # type: ignore[arg-type]
            result._inspect, result._raw_coercions = self._inspect, ()
            return result
        return self._tool.coerce(args, is_clean)

    @property
    def schema(self) -> dict[str, Any]:
        """A copy of the JSON Schema of the arguments."""
        schema: dict[str, Any] = self._tool.schema()
        return schema

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._target, self._options)

    def __repr__(self) -> str:
        return f"<Coercer for {self._tool.name or 'a schema'}>"


def _restore(target: Any, options: Options) -> Coercer:
    return Coercer(target, **options)


def coerce_args(args: Arguments, schema: Any = None, *, fn: Any = None, **options: Unpack[Options]) -> CoercionResult:
    """Coerce one call's arguments. What is compiled is cached, and an edited schema is noticed.

    Args:
        args: What the model sent: a mapping, JSON text or bytes, or None for no arguments. It is never changed.
        schema: A JSON Schema, a provider's tool definition, a flat map of names to types, or a class.
        fn: In place of `schema`, a function whose type hints say what is wanted. It is not called.
        **options: `strict`, `refuse`, `rules`, `fields`, `validate`, `rename`, `defaults`, `fuzzy_enums`, `extra`,
            `name`, `on_call` and `labels`. See `Options`.

    Returns:
        The arguments as a new dict, which also has the `coercions` that were made and any `warnings`.

    Raises:
        CoercionError: The arguments are refused. Its `feedback()` is for the model.
        SchemaError: The schema or the function cannot be used.
        TypeError, ValueError: An option is wrong.

    >>> result = coerce_args({"n": "5", "tags": "ops,infra"}, {"n": int, "tags": list[str]})
    >>> result
    {'n': 5, 'tags': ['ops', 'infra']}
    >>> print(result.coercions[0])
    n: "5" -> 5 (text_to_integer)
    """
    if fn is None and not options and (recent := _recent.get(id(schema))) and recent[1] == schema:
        tool = recent[3]
    elif (schema is None) == (fn is None):
        raise TypeError("coerce_args takes either a schema or fn")
    else:
        tool = _tool_for(schema if fn is None else fn, options, "arguments")
    part = tool.clean_part(args)
    is_clean = part is not None and len(part) == len(args)  # type: ignore[arg-type]
    if is_clean and tool.is_passive:
        result = CoercionResult(args)  # type: ignore[arg-type]
        result._inspect, result._raw_coercions = tool.warnings, ()
        return result
    return tool.coerce(args, is_clean)


def coerce_value(value: Any, schema: Any, **options: Unpack[Options]) -> ValueResult:
    """Coerce one value of any type, such as a model's structured answer.

    Args:
        value: The value, or text that writes it out, also in a code fence.
        schema: A JSON Schema, a type's name such as `"integer"`, or a Python type.
        **options: As for `coerce_args`.

    Raises:
        CoercionError: The value is refused.
        SchemaError: The schema cannot be used.

    >>> coerce_value("4, 15", list[int]).value
    [4, 15]
    """
    built, verdict = _tool_for(schema, options, "value").admit(value)
    return ValueResult(built, verdict.records)


# A short cut past the cache, by the id of a target that is passed again and again. An entry has the target if that is
# a dict (which keeps its id from being reused), a snapshot of it, a snapshot of the options, and the compiled tool.
_recent: dict[object, tuple[Any, Any, Any, Tool]] = {}


def _tool_for(target: Any, options: Mapping[str, Any], purpose: Purpose) -> Tool:
    if type(target) not in (dict, FunctionType) or "on_call" in options or "labels" in options:
        return Tool(target, options, purpose=purpose)
    key = id(target) if purpose == "arguments" and not options else (id(target), purpose, *options)
    recent = _recent.get(key)
    if recent and recent[1] == target and recent[2] == options:
        return recent[3]
    tool = Tool(target, options, purpose=purpose)
    if len(_recent) >= MAX_ENTRIES:
        _recent.clear()
    _recent[key] = target if type(target) is dict else None, tool.entry.target, snapshot(options, True), tool
    return tool
