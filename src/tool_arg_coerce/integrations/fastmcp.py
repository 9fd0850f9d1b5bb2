"""For FastMCP: `FastMCP(middleware=[CoercionMiddleware()])`."""

import logging
from collections.abc import Awaitable, Sequence
from functools import partial
from typing import Any, NoReturn

from typing_extensions import Unpack

from .._base.private import read_private
from .._base.values import ABSENT
from .._options import Options
from .._python.callables import unwrap
from .._tool.descriptions import Host
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import begin_call, hints_in
from ._names import may_infer, meant_tool

with requires("fastmcp"):
    from fastmcp import Context, FastMCP, __version__
    from fastmcp.exceptions import ToolError as FastMCPToolError
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.server.providers import AggregateProvider
    from fastmcp.server.providers.fastmcp_provider import FastMCPProviderTool
    from fastmcp.tools import FunctionTool, Tool, ToolResult
    from fastmcp.tools.tool_transform import TransformedTool
    from fastmcp.utilities.types import NotSet
    from fastmcp.utilities.versions import VersionSpec
    from mcp.types import CallToolRequestParams, ListToolsRequest
    from packaging.version import Version

__all__ = ["CoercionMiddleware"]


class CoercionMiddleware(Middleware):
    """Coerces the arguments of every tool call, those of mounted servers included.

    List it after authentication, and before any middleware that judges arguments. A refused call raises FastMCP's own
    `ToolError`. An unknown name is left to the server.

    A function's `@coerced` options apply also when its tool is renamed, transformed or mounted. If a mounted server
    has this middleware too, that one can refuse a call which the outer one accepted, but not the reverse. Such a
    server's tools, and proxied ones, need their exact names.

    A call that asks to run as a task is coerced like any other. A retry that brings more input gives no second event.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._tools = ToolSet(options, tools)

    async def on_list_tools(
        self, context: MiddlewareContext[ListToolsRequest], call_next: CallNext[ListToolsRequest, Sequence[Tool]]
    ) -> Sequence[Tool]:
        listed = await call_next(context)
        await self._survey(listed)
        return listed

    async def on_call_tool(
        self, context: MiddlewareContext[CallToolRequestParams], call_next: CallNext[CallToolRequestParams, ToolResult]
    ) -> ToolResult:
        message, server = context.message, context.fastmcp_context
        tool = server and await _find(server.fastmcp, message)
        written = None
        if server and not tool and (tool := await self._meant(server, message)):
            written, message = message.name, message.model_copy(update={"name": tool.name})
        if not server or not tool:
            return await call_next(context)

        def invoke(arguments: Any) -> Awaitable[ToolResult]:
            return call_next(context.copy(message=message.model_copy(update={"arguments": arguments})))

        function, host, is_forwarded = await _trace(tool)
        hosted = self._tools.hosted(tool.name, tool.parameters, function, host)
        if hosted.mistake():  # The name may be another tool's, and a client need not have listed them.
            await self._survey(await server.fastmcp.list_tools(run_middleware=False))
        return await begin_call(hosted, message.arguments, message, is_forwarded, written).arun(invoke, _refuse)

    async def _meant(self, context: Context, message: CallToolRequestParams) -> Tool | None:
        """None if something may have let the call pass by its mangled name: a gateway, or earlier middleware."""
        server = context.fastmcp
        earlier = server.middleware[: server.middleware.index(self)] if self in server.middleware else [self]
        if context.transport not in (None, "stdio") or any(map(_sees_calls, earlier)):
            return None
        existing = [tool.name for tool in await AggregateProvider.list_tools(server)]  # with the disabled ones
        offered = {tool.name for tool in await server.list_tools()}
        name = meant_tool(message.name, offered, existing, self._tools)
        tool = await _find(server, message.model_copy(update={"name": name})) if name else None
        if tool is None:
            return None
        function, host, is_forwarded = await _trace(tool)  # The adapter of a mounted server may make it strict.
        hosted = partial(self._tools.hosted, tool.name, tool.parameters, function, host)
        return tool if not is_forwarded and may_infer(hosted) else None

    async def _survey(self, listed: Sequence[Tool]) -> None:
        if self._tools.has_unmatched_names:
            traced = {tool.name: (tool.parameters, *(await _trace(tool))[:2]) for tool in listed}
            self._tools.survey(traced, lambda name: self._tools.hosted(name, *traced[name]))


def _sees_calls(middleware: object) -> bool:
    hooks = ("__call__", "on_message", "on_request", "on_call_tool")
    return any(getattr(type(middleware), hook, None) is not getattr(Middleware, hook) for hook in hooks)


async def _find(server: FastMCP, message: CallToolRequestParams) -> Tool | None:
    tool = await server.get_tool(message.name, _version(message))
    # FastMCP 3 does not tell middleware which version is called, and another version's schema would convert wrongly.
    version = tool.version if tool and Version(__version__).major == 3 else None
    if version and await server.get_tool(message.name, VersionSpec(lt=version)):
        raise FastMCPToolError("A tool with several versions needs FastMCP 4 or later to be coerced")
    return tool


async def _trace(tool: Tool | None) -> tuple[Any, Host, bool]:
    """The function behind transforms and mounts, its `Host`, and whether a mounted server has this middleware too."""
    is_reshaped = is_forwarded = False
    hints = hints_in(tool.annotations) if tool else None  # the outermost tool's, which are what a client is shown
    while True:
        if isinstance(tool, TransformedTool) and not unwrap(tool.fn).coerced:
            # The function's types no longer describe an argument that has been renamed, retyped or rewritten.
            changes = (isinstance(each.name, str) or each.type is not NotSet for each in tool.transform_args.values())
            is_reshaped |= any(changes) or tool.fn is not read_private(tool, "forwarding_fn")
            tool = tool.parent_tool
        elif isinstance(tool, FastMCPProviderTool):
            server, name = read_private(tool, "_server"), read_private(tool, "_original_name")
            if server is ABSENT or name is ABSENT:
                return ABSENT, Host(annotations=hints), is_forwarded
            is_forwarded |= any(isinstance(each, CoercionMiddleware) for each in server.middleware)
            async with Context(fastmcp=server):  # What a session sees of that server is kept in its own context.
                tool = await server.get_tool(name, VersionSpec(eq=tool.version) if tool.version else None)
        else:
            break
    function = read_private(tool, "fn") if isinstance(tool, FunctionTool) else getattr(tool, "fn", None)
    builds = function is not None and not isinstance(tool, TransformedTool)
    return function, Host(() if is_reshaped else (function,), builds, annotations=hints), is_forwarded


def _version(message: CallToolRequestParams) -> VersionSpec | None:
    own: Any = (message.meta or {}).get("fastmcp")
    version = own.get("version") if isinstance(own, dict) else None
    if isinstance(version, dict):
        return VersionSpec(gte=version.get("gte"), lt=version.get("lt"), eq=version.get("eq"))
    return VersionSpec(eq=version) if isinstance(version, str) else None


def _refuse(feedback: str) -> NoReturn:
    error = FastMCPToolError(feedback)
    error.log_level = logging.INFO  # Early releases of FastMCP 3 have no keyword for it.
    raise error
