"""A bounded cache of pipelines that notices an edited schema and keeps no function alive."""

import inspect
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from .._base.limits import DEPTH_LIMIT, MAX_SCHEMA_DEPTH, TooDeep
from .._options import check_options
from .._rules.table import Rule
from .._schema.builder import build_tree
from .._schema.targets import (
    Blueprint,
    Hints,
    Purpose,
    as_data,
    copy_schema,
    flat_entry,
    is_flat_map,
    read_definition,
    without_sdk_class,
)
from .pipeline import Pipeline

MAX_ENTRIES = 512

_DATA_KEYWORDS = frozenset({"const", "enum", "default"})
# These common keywords take a number or a boolean but never both, so they need not be compared by `_Exactly`.
_ONE_TYPE_KEYWORDS = frozenset({"additionalProperties", "minimum", "minLength", "minItems"})


class _Exactly:
    """Equal only to the same value of the same type, since `==` takes 1, 1.0 and True for one another."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return other is self._value or (type(other) is type(self._value) and other == self._value)


class _InOrder:
    """Equal only to a mapping with the same entries in the same order. Users' rules are tried in that order."""

    def __init__(self, entries: Mapping[Any, Any]) -> None:
        self._entries = list(entries.items())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Mapping) and list(other.items()) == self._entries


class _AsWritten:
    """Equal only to the same annotation with its parts in the same order, since `==` takes `A | B` for `B | A`."""

    __slots__ = ("_annotation", "_parts")

    def __init__(self, annotation: Any) -> None:
        self._annotation = annotation
        self._parts = tuple(_AsWritten(each) if _has_parts(each) else each for each in annotation.__args__)

    def __eq__(self, other: Any) -> bool:
        return other is self._annotation or (other == self._annotation and self._parts == other.__args__)


def _has_parts(value: Any) -> bool:
    return type(getattr(value, "__args__", None)) is tuple


def snapshot(value: Any, exact: bool = False, depth: int = 0) -> Any:
    """A private copy that compares equal to `value` for as long as that is not edited."""
    if depth > MAX_SCHEMA_DEPTH + 1:
        raise TooDeep
    if isinstance(value, Mapping) and exact and any(isinstance(key, Rule) for key in value):
        return _InOrder(value)
    if isinstance(value, Mapping):
        return {key: snapshot(item, exact or _is_exact(key, item), depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [snapshot(item, exact, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, set):
        return frozenset(value)
    if _has_parts(value):
        return _AsWritten(value)
    return _Exactly(value) if exact and isinstance(value, int | float) else value


def _is_exact(keyword: object, value: Any) -> bool:
    """Whether the type matters: in data, and where `exclusiveMinimum: false` would equal `exclusiveMinimum: 0`."""
    is_confusable = isinstance(value, int | float) and value in (0, 1)
    return keyword in _DATA_KEYWORDS or (is_confusable and keyword not in _ONE_TYPE_KEYWORDS)


class Entry(NamedTuple):
    """`target` and `options` compare equal to what the pipeline was compiled from."""

    target: Any
    options: Any
    pipeline: Pipeline


class _Weakly:
    """Equal to a function, or to a method of it, without keeping it alive."""

    __slots__ = ("_reference",)

    def __init__(self, target: Any) -> None:
        try:
            self._reference: Callable[[], Any] = weakref.ref(getattr(target, "__func__", target))
        except TypeError:
            self._reference = lambda: target

    def __eq__(self, other: object) -> bool:
        return other is not None and self._reference() is getattr(other, "__func__", other)


# Changed only by single operations on the dict. A lock would stay held in a child that is forked at the wrong moment.
_entries: dict[Hashable, tuple[Entry, ...]] = {}


def compile_cached(target: Any, options: Mapping[str, Any], purpose: Purpose, is_hosted: bool = False) -> Entry:
    """`options` must be without the reporting ones, so that no hook is kept and no label costs a compilation."""
    target = without_sdk_class(target)
    key = purpose, is_hosted, *options, _outline(target)
    for entry in _entries.get(key, ()):
        if entry.target == target and entry.options == options:
            return entry
    try:
        options_copy = snapshot(options, exact=True)
    except TooDeep:
        raise ValueError(f"An option must have {DEPTH_LIMIT}") from None
    check_options(options)
    # A target is read once, whatever the options. Only `validate=False` changes how a class is built.
    validate = options.get("validate", True)
    plain = (each for each in _entries.get((purpose, False, key[-1]), ()) if validate and each.target == target)
    blueprint = next((each.pipeline.blueprint for each in plain), None) or read_target(target, purpose, validate)
    pipeline = Pipeline(blueprint, options, purpose, is_hosted)
    entry = Entry(snapshot(target) if isinstance(target, Mapping) else _Weakly(target), options_copy, pipeline)
    _entries[key] = (entry, *_entries.pop(key, ()))[:MAX_ENTRIES]
    present = _entries.copy()
    excess = sum(map(len, present.values())) - MAX_ENTRIES
    for oldest, entries in present.items():
        if excess <= 0:
            break
        _entries.pop(oldest, None)
        excess -= len(entries)
    return entry


def read_target(target: Any, purpose: Purpose, validate: bool = True) -> Blueprint:
    """Raises SchemaError for a target that cannot be used."""
    data = as_data(target)
    if data is None:
        from .._python.blueprints import read_python_target

        return read_python_target(target, purpose, validate)
    name, data, hints = read_definition(data) or (None, data, Hints())
    is_flat = (purpose != "value" or name is not None) and isinstance(data, dict) and is_flat_map(data)
    if is_flat:
        schemas = {key: flat_entry(key, entry) for key, entry in data.items()}
        if None in schemas.values():
            from .._python.blueprints import read_flat_map

            return read_flat_map(data, schemas)._replace(name=name, hints=hints)
        data = {"type": "object", "properties": schemas}
    elif purpose == "value" and isinstance(data, str):
        data = {"type": data}
    return Blueprint(build_tree(data), lambda: copy_schema(data), name, hints=hints, passes_keys_on=is_flat)


def _outline(target: Any) -> Hashable:
    """A cheap cache key for a target. It holds the order of the parameters, which `==` would ignore."""
    if isinstance(target, Mapping):
        outline = tuple(target)
        for key in ("function", "toolSpec", "parameters", "input_schema", "inputSchema", "json", "properties"):
            if isinstance(target.get(key), Mapping):
                target = target[key]
                outline += tuple(target)
        return outline
    return (id(target.__func__), "bound") if inspect.ismethod(target) else id(target)
