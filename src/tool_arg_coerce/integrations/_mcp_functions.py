"""The functions behind an `MCPServer`'s tools, which the SDK shows only as they are added."""

import functools
from collections.abc import Callable
from typing import Any

from mcp.server.mcpserver import MCPServer

from .._tree.python.parameters import signature_of

Functions = dict[str, Callable[..., Any] | None]


def watch_functions(server: MCPServer[Any]) -> Functions:
    """By name, and kept up to date. None for a tool that is there already."""
    add, remove = server.add_tool, server.remove_tool
    if getattr(add, "__func__", None) is not MCPServer.add_tool:
        return {}  # An override may register another function than it is given.
    functions: Functions = dict.fromkeys(_names(server))

    @functools.wraps(add)
    def add_tool(fn: Callable[..., Any], name: str | None = None, *args: Any, **kwargs: Any) -> None:
        key = name or fn.__name__
        is_taken = key in functions and key in _names(server)  # The SDK then keeps the first.
        add(fn, name, *args, **kwargs)
        if not is_taken:
            functions[key] = fn

    @functools.wraps(remove)
    def remove_tool(name: str) -> None:
        remove(name)
        functions.pop(name, None)

    vars(server).update(add_tool=add_tool, remove_tool=remove_tool)
    return functions


def without_guessed_types(schema: Any, function: Callable[..., Any] | None) -> Any:
    """The SDK advertises an unannotated parameter as a string, but takes anything, so `5` must not become `"5"`."""
    parameters = signature_of(function).parameters.values() if function else ()
    untyped: dict[str, Any] = {each.name: {} for each in parameters if each.annotation is each.empty}
    if not untyped:
        return schema
    properties = {key: untyped.get(key, each) for key, each in schema.get("properties", {}).items()}
    return {**schema, "properties": properties}


def _names(server: MCPServer[Any]) -> list[str]:
    """The SDK's own `list_tools` awaits nothing, so it needs no event loop."""
    try:
        MCPServer.list_tools(server).send(None)
    except StopIteration as done:
        return [tool.name for tool in done.value]
    raise RuntimeError("This release of mcp lists its tools in a way that tool_arg_coerce does not know")
