"""Noticing that a framework validates a strict function's calls first, so that its strictness stops nothing."""

import sys
from collections.abc import Callable, ItemsView, Iterator, KeysView
from contextlib import suppress
from typing import Any

from .._base.log import logger

# Each converts `"false"` to False before the function is called.
_VALIDATING_FRAMEWORKS = (
    *("mcp.server", "fastmcp", "langchain_core", "pydantic_ai", "agents", "anthropic"),
    *("agno", "crewai", "strands"),
)


class _WatchedHints(dict[str, Any]):
    """A function's `__annotations__`, which tell when they are read."""

    on_read: Callable[[], None]

    def __iter__(self) -> Iterator[str]:  # Without this override, `dict(hints)` would bypass `keys`.
        return iter(self.keys())

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        self.on_read()
        return super().keys()

    def items(self) -> ItemsView[str, Any]:  # type: ignore[override]
        self.on_read()
        return super().items()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(super().items()),)


def watch_hints(wrapper: Any, on_read: Callable[[], None]) -> None:
    """Call `on_read` when the type hints are read: a framework does that to make a tool, and a caller does not."""
    with suppress(NameError):  # From Python 3.14 they are evaluated here, and may name what is not defined yet.
        hints = _WatchedHints(wrapper.__annotations__)
        hints.on_read = on_read
        wrapper.__annotations__ = hints


def warn_of_framework(name: str | None, is_published: bool = False) -> None:
    """Of the frameworks that validate first, only Strands ignores what `framework=True` publishes."""
    if is_published and "strands" in sys.modules:
        logger.warning("%s is strict, but seems to be called by Strands, which needs its adapter for that.", name)
    elif not is_published and any(each in sys.modules for each in _VALIDATING_FRAMEWORKS):
        logger.warning(
            "%s is strict, but seems to be called by a framework, which converts arguments before @coerced sees them. "
            "Write @coerced(framework=True), or add the framework's adapter. framework=False silences this.",
            name,
        )
