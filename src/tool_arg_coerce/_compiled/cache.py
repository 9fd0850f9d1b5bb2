"""A bounded cache of pipelines that notices an edited schema and keeps no function alive."""

import inspect
import threading
import weakref
from collections.abc import Callable, Hashable, Mapping
from typing import Any, NamedTuple

from .._base.limits import DEPTH_LIMIT, MAX_SCHEMA_DEPTH, TooDeep
from .._tree.blueprint import Purpose
from .._tree.targets import read_target, without_sdk_class
from .options import settle
from .pipeline import Pipeline

MAX_ENTRIES = 512

_DATA_KEYWORDS = frozenset({"const", "enum", "default"})


class _Exactly:
    """Equal only to the same value of the same type, since `==` takes 1, 1.0 and True for one another."""

    __slots__ = ("_value",)

    def __init__(self, value: Any) -> None:
        self._value = value

    def __eq__(self, other: object) -> bool:
        return other is self._value or (type(other) is type(self._value) and other == self._value)


def snapshot(value: Any, exact: bool = False, depth: int = 0) -> Any:
    """A private copy that compares equal to `value` for as long as that is not edited."""
    if depth > MAX_SCHEMA_DEPTH + 1:
        raise TooDeep
    if isinstance(value, Mapping):
        return {key: snapshot(item, exact or key in _DATA_KEYWORDS, depth + 1) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [snapshot(item, exact, depth + 1) for item in value]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, set):
        return frozenset(value)
    return _Exactly(value) if exact and isinstance(value, int | float) else value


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


_entries: dict[Hashable, tuple[Entry, ...]] = {}
_lock = threading.Lock()


def compile_cached(target: Any, options: Mapping[str, Any], purpose: Purpose) -> Entry:
    """`options` must be without the reporting ones, so that no hook is kept and no label costs a compilation."""
    target = without_sdk_class(target)
    key = purpose, *options, _outline(target)
    for entry in _entries.get(key, ()):
        if entry.target == target and entry.options == options:
            return entry
    try:
        options_copy = snapshot(options, exact=True)
    except TooDeep:
        raise ValueError(f"An option must have {DEPTH_LIMIT}") from None
    settings = settle(options)
    pipeline = Pipeline(read_target(target, purpose, settings.validate), settings, purpose)
    entry = Entry(snapshot(target) if isinstance(target, Mapping) else _Weakly(target), options_copy, pipeline)
    with _lock:
        _entries[key] = (entry, *_entries.pop(key, ()))[:MAX_ENTRIES]
        while sum(map(len, _entries.values())) > MAX_ENTRIES:
            del _entries[next(iter(_entries))]
    return entry


def _outline(target: Any) -> Hashable:
    """Narrows the search cheaply. It holds the order of the parameters, which `==` would ignore."""
    if isinstance(target, Mapping):
        outline = tuple(target)
        for key in ("function", "toolSpec", "parameters", "input_schema", "inputSchema", "json", "properties"):
            if isinstance(target.get(key), Mapping):
                target = target[key]
                outline += tuple(target)
        return outline
    return (id(target.__func__), "bound") if inspect.ismethod(target) else id(target)
