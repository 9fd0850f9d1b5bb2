"""Telling a tool that its framework hides from a `@coerced` function that the tool calls."""

import inspect
import traceback
from collections.abc import Iterator
from itertools import dropwhile, takewhile
from types import CodeType, FrameType
from typing import Any

from .._decorator.guard import Guard
from ._checker import Checker

_PACKAGE = __name__.partition(".")[0]
# The MCP SDK runs a synchronous tool in one of AnyIO's threads, with no frame of its own.
_DISPATCHERS = ("mcp.", "fastmcp.", "anyio.", "agents.", f"{__package__}.")


def is_called_as_tool(
    checker: Checker, handed: Any, guard: Guard, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> bool:
    """Whether the function has the tool's parameters, and no other function that has them is already running."""
    view = checker.view
    between, dispatcher = _callers()
    if dispatcher.startswith("anyio.") and (view.is_mounted or not view.is_built):
        dispatcher = ""  # Only `MCPServer` starts a tool that way.
    fields = guard.boundary().pipeline.blueprint.aliases
    names = {name for name, keys in fields.items() if not checker.keys.isdisjoint(keys)}
    if len(names) != len(checker.keys):
        # The server that it is mounted from may have renamed or hidden arguments.
        return view.is_mounted and dispatcher.startswith("fastmcp.tools.") and all(map(_only_forwards, between))
    if not view.is_built:
        # A handler of the user's own dispatches, and may pass the arguments in any way, but only the very same ones.
        received = dict(zip(guard.signature.parameters, args, strict=False)) | kwargs
        if not isinstance(handed, dict) or any(received.get(key, received) != handed[key] for key in handed):
            return False
        between = between[:-1] if dispatcher else between
    elif not names.isdisjoint(list(guard.signature.parameters)[: len(args)]):
        return False  # Frameworks pass keywords. Only what a method or a partial has bound comes by position.
    if any(names <= _parameters(code) and (names or not _only_forwards(code)) for code in between):
        return False
    # In a thread or task of its own, it was started either by a decorator or by another tool.
    return bool(dispatcher) or f"_{view.name}".endswith(f"_{getattr(guard.function, '__name__', '')}")


def is_called_by_tool() -> bool:
    """Whether a FastMCP tool's function has started since the last adapter, so that this call is one of its own."""
    since = takewhile(lambda each: not _is_ours(each), _frames())
    return any(module == "fastmcp.tools.function_tool" and frame.f_code.co_name == "run" for frame, module in since)


def _callers() -> tuple[list[CodeType], str]:
    """What runs between `@coerced` and the framework, innermost first, and the framework's module if it is reached."""
    between: list[CodeType] = []
    for frame, module in _frames():
        if module.startswith(_DISPATCHERS):
            return between, module
        if module.startswith(("asyncio.events", "concurrent.futures.", "threading")):
            break
        between.append(frame.f_code)
    return between, ""


def _frames() -> Iterator[tuple[FrameType, str]]:
    """The stack with each frame's module, outwards from where this package was last entered."""
    stack = ((frame, str(frame.f_globals.get("__name__"))) for frame, _ in traceback.walk_stack(inspect.currentframe()))
    return dropwhile(_is_ours, stack)


def _is_ours(entry: tuple[FrameType, str]) -> bool:
    return entry[1].startswith(f"{_PACKAGE}.")


def _parameters(code: CodeType) -> set[str]:
    return set(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])


def _only_forwards(code: CodeType) -> bool:
    return bool(code.co_flags & inspect.CO_VARKEYWORDS)
