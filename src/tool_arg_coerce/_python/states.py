"""Telling whether two built values are the same in every respect that a tool could notice."""

from collections import deque
from collections.abc import Mapping
from enum import Enum
from typing import Any

from pydantic import BaseModel

from .._base.limits import MAX_DEPTH, TooDeep

_EXACT = (str, int, bool, bytes, type(None))


def state_of(value: Any, depth: int = 0) -> tuple[Any, ...]:
    """A frozen account of a value. Raises TooDeep for one that holds itself.

    `==` would not do: it takes 1 for 1.0, a class may define it loosely, and it misses a change made in place.
    """
    kind = type(value)
    if kind in _EXACT or isinstance(value, Enum | type):
        return kind, value
    if depth > MAX_DEPTH:
        raise TooDeep
    if isinstance(value, BaseModel):
        return kind, state_of(value.__getstate__(), depth)
    if isinstance(value, Mapping):
        return kind, *((state_of(key, depth + 1), state_of(item, depth + 1)) for key, item in value.items())
    if isinstance(value, list | tuple | deque):
        return kind, *(state_of(item, depth + 1) for item in value)
    if isinstance(value, set | frozenset):
        return kind, frozenset(state_of(item, depth + 1) for item in value)
    # The attributes tell two secrets apart, which have one `repr`.
    return kind, repr(value), state_of(getattr(value, "__dict__", None), depth + 1)
