"""Comparing and copying built values, in every respect that a tool could notice."""

import copy
import dataclasses
import itertools
from collections import deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel, Secret

from .._base.limits import MAX_DEPTH, TooDeep

_EXACT = (str, int, bool, bytes, type(None))


def state_of(value: Any) -> tuple[Any, ...]:
    """A frozen account of a value, equal for its copies until one is changed.

    `==` would not do: it takes 1 for 1.0, a class may define it loosely, and it misses a change made in place.
    """
    try:
        return _state_of(value, 0)
    except TooDeep:  # It may hold itself.
        return type(value), id(value)


def _state_of(value: Any, depth: int) -> tuple[Any, ...]:
    kind = type(value)
    if kind in _EXACT or isinstance(value, Enum | type):
        return kind, value
    if depth > MAX_DEPTH:
        raise TooDeep
    if isinstance(value, BaseModel):
        return kind, _state_of(value.__getstate__(), depth)
    if isinstance(value, Mapping):
        return kind, *((_state_of(key, depth + 1), _state_of(item, depth + 1)) for key, item in value.items())
    if isinstance(value, list | tuple | deque):
        return kind, *(_state_of(item, depth + 1) for item in value)
    if isinstance(value, set | frozenset):
        return kind, frozenset(_state_of(item, depth + 1) for item in value)
    # The attributes tell two secrets apart, which have one `repr`.
    return kind, repr(value), _state_of(getattr(value, "__dict__", None), depth + 1)


def has_model(value: Any) -> bool:
    return any(isinstance(each, BaseModel) for each in (value if isinstance(value, list) else [value]))


def copy_built(value: Any) -> Any:
    """A copy of every container, model and dataclass in a value.

    Any other object is shared. A validator may have looked up a row or a connection, and a copy would not do.
    """
    if isinstance(value, tuple):
        items = map(copy_built, value)
        return value._make(items) if hasattr(value, "_make") else tuple(items) if type(value) is tuple else value
    if type(value).__name__ in ("ValidatorIterator", "_tee"):  # pydantic's `Iterable[T]`, which reading would use up
        return copy.copy(itertools.tee(value, 1)[0])
    if isinstance(value, Secret):
        return type(value)(copy_built(value.get_secret_value()))
    is_record = isinstance(value, BaseModel) or (dataclasses.is_dataclass(value) and not isinstance(value, type))
    if not is_record and not isinstance(value, dict | list | deque | set | bytearray):
        return value
    duplicate: Any = copy.copy(value)
    if isinstance(value, dict | list | deque):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            duplicate[key] = copy_built(item)
    elif isinstance(value, BaseModel):
        for attributes in (vars(duplicate), duplicate.model_extra or {}, duplicate.__pydantic_private__ or {}):
            attributes.update(copy_built(attributes))
    elif is_record:
        for declared in dataclasses.fields(value):
            if hasattr(value, declared.name):
                object.__setattr__(duplicate, declared.name, copy_built(getattr(value, declared.name)))
    return duplicate
