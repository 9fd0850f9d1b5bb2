"""What is known of a target once it has been read."""

from collections.abc import Callable, Collection, Mapping
from types import MappingProxyType
from typing import Any, Literal, NamedTuple

from .nodes import Node

# What is being coerced: one value; a tool's arguments; those of a function that is about to be called, where
# undeclared keys have nowhere to go; or the same with the surplus positional arguments under the name of `*args`.
Purpose = Literal["value", "arguments", "call", "variadic call"]

# Builds real types from valid JSON, given the top-level keys that the target's own defaults filled.
Build = Callable[[Any, Collection[str]], Any]


class Blueprint(NamedTuple):
    """Holds no reference to a function that it was read from, so that caching it keeps none alive."""

    root: Node
    schema: Callable[[], Any]  # a fresh copy of the JSON Schema that a model is shown
    name: str | None = None
    build: Build | None = None
    defaults: Mapping[str, Callable[[], Any]] | None = None  # a Python target's own; None to use the schema's
    aliases: Mapping[str, tuple[str, ...]] = MappingProxyType({})  # every key that a field may be sent as
    hidden: frozenset[str] = frozenset()  # parameters that a model cannot send
