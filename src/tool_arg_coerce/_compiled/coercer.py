"""The entry points of the core."""

from collections.abc import Mapping
from types import FunctionType
from typing import Any

from typing_extensions import Unpack

from .._base.results import CoercionResult, ValueResult
from .._tree.blueprint import Purpose
from .._tree.targets import as_data
from .boundary import Boundary
from .cache import MAX_ENTRIES, snapshot
from .options import Options

Arguments = Mapping[str, Any] | str | bytes | None


class Coercer:
    """Coerces the arguments of one tool. Compile it once; it may be shared between threads, and pickled.

    The target is a JSON Schema, a provider's tool definition, a flat map of names to types, a function, or a pydantic
    model, dataclass or TypedDict. One that cannot be used raises `SchemaError`.
    """

    __slots__ = ("_boundary", "_inspect", "_is_clean", "_is_passive", "_options", "_target")

    def __init__(self, target: Any, **options: Unpack[Options]) -> None:
        boundary = self._boundary = Boundary(target, options, "arguments")
        self._is_clean, self._is_passive, self._inspect = boundary.is_clean, boundary.is_passive, boundary.inspect
        data = as_data(target)
        self._target = target if data is None else data
        self._options = options

    def __call__(self, args: Arguments) -> CoercionResult:
        """Coerce a mapping, JSON text or bytes, or raise `CoercionError`. The input is never changed."""
        # A clean call is answered here, and again in `coerce_args`, because one more frame would add a fifth to it.
        test = self._is_clean
        is_clean = test(args)
        if is_clean and self._is_passive:
            result = CoercionResult(args)  # type: ignore[arg-type]
            result._inspect, result._raw_coercions = self._inspect, ()
            return result
        return self._boundary.coerce_arguments(args, is_clean)

    @property
    def schema(self) -> dict[str, Any]:
        """A copy of the JSON Schema of the arguments."""
        schema: dict[str, Any] = self._boundary.pipeline.blueprint.schema()
        return schema

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._target, self._options)

    def __repr__(self) -> str:
        return f"<Coercer for {self._boundary.name or 'a schema'}>"


def _restore(target: Any, options: Options) -> Coercer:
    return Coercer(target, **options)


def coerce_args(args: Arguments, schema: Any = None, *, fn: Any = None, **options: Unpack[Options]) -> CoercionResult:
    """Coerce one call's arguments to `schema`, or to the type hints of `fn`. Either may be any target of `Coercer`.

    Raises `CoercionError` if they are refused. What is compiled is cached, and an edited schema is noticed.
    """
    if fn is None and not options and (recent := _recent.get(id(schema))) and recent[1] == schema:
        boundary = recent[3]
    elif (schema is None) == (fn is None):
        raise TypeError("coerce_args takes either a schema or fn")
    else:
        boundary = _boundary_for(schema if fn is None else fn, options, "arguments")
    is_clean = boundary.is_clean(args)
    if is_clean and boundary.is_passive:
        result = CoercionResult(args)  # type: ignore[arg-type]
        result._inspect, result._raw_coercions = boundary.inspect, ()
        return result
    return boundary.coerce_arguments(args, is_clean)


def coerce_value(value: Any, schema: Any, **options: Unpack[Options]) -> ValueResult:
    """Coerce one value of any type to a JSON Schema or a Python type. Raises `CoercionError` if it is refused."""
    boundary = _boundary_for(schema, options, "value")
    built, _, records = boundary.coerce(value, boundary.is_clean(value))
    return ValueResult(built, records)


# A short cut past the cache for a target that is passed again and again. It holds a dict itself, so that its id is not
# reused; what the target and the options must still equal; and what was compiled.
_recent: dict[object, tuple[Any, Any, Any, Boundary]] = {}


def _boundary_for(target: Any, options: Mapping[str, Any], purpose: Purpose) -> Boundary:
    if type(target) not in (dict, FunctionType) or "on_call" in options or "labels" in options:
        return Boundary(target, options, purpose)
    key = id(target) if purpose == "arguments" and not options else (id(target), purpose, *options)
    recent = _recent.get(key)
    if recent and recent[1] == target and recent[2] == options:
        return recent[3]
    boundary = Boundary(target, options, purpose)
    if len(_recent) >= MAX_ENTRIES:
        _recent.clear()
    _recent[key] = target if type(target) is dict else None, boundary.entry.target, snapshot(options, True), boundary
    return boundary
