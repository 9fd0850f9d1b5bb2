"""For servers of the official MCP SDK, high- and low-level: `install(server)`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from typing_extensions import Unpack

from .._base.log import logger
from .._base.private import read_private
from .._base.values import ABSENT
from .._options import Options
from .._python.parameters import signature_of
from .._tool.descriptions import Host
from .._tool.hand_off import CURRENT_CALL
from .._tool.hosted import HostedCall, Hosting
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import begin_call, hints_in
from ._names import may_infer, meant_tool

with requires("mcp"):
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.mcpserver import MCPServer
    from mcp.types import CallToolResult, ListToolsResult, PaginatedRequestParams, TextContent, Tool
    from mcp.types.version import MODERN_PROTOCOL_VERSIONS

__all__ = ["install"]

_Context = ServerRequestContext[Any, Any]


def install(server: MCPServer[Any] | Server[Any], /, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
    """Coerce the arguments of every `tools/call`. A refused call gets an `isError` result with the feedback.

    The server's own middleware sees the coerced arguments. Add authentication before this, since feedback quotes parts
    of a schema. `server.call_tool()` in your own code bypasses all middleware, this included.

    The tools are listed on every call, and a low-level server's `get_tool_input_schema` has the last word on a schema.
    A tool that has no schema is called as sent, unless it is strict. An unknown name is left to the server.

    A call that asks to run as a task is coerced like any other. A retry that brings more input gives no second event.
    The SDK calls its middleware provisional, so a minor release may need a new release of this adapter.

    Args:
        server: An `MCPServer` or a low-level `Server`. Its tools may be added before or after this.
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong, the server is of another kind, or it has the adapter already.
    """
    if not isinstance(server, MCPServer | Server):
        raise TypeError("install takes an MCPServer or a Server of the mcp package; FastMCP has an adapter of its own")
    chain = server.middleware
    if any(isinstance(getattr(each, "__self__", None), _Coercion) for each in chain):
        # The first would convert a value before the second, if stricter, could refuse it.
        raise ValueError("install has been called on this server already; give all the options in one call")
    coercion = _Coercion(server, ToolSet(options, tools))
    chain.insert(_count_built_in(chain), coercion.coerce)
    chain.append(coercion.refuse)


class _Coercion:
    """Two middlewares, around the server's own.

    The first coerces, so that policies see what will run. The last refuses, since feedback shows parts of a schema,
    and so must not reach a caller whom a login would have turned away.
    """

    def __init__(self, server: MCPServer[Any] | Server[Any], tools: ToolSet) -> None:
        self._server, self._tools = server, tools

    async def coerce(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        tool, written = await self._tool(ctx), None
        if tool is None and (tool := await self._meant(ctx, call_next)):
            written, ctx = _name(ctx), replace(ctx, params={**(ctx.params or {}), "name": tool.name})
        call = begin_call(tool, _arguments(ctx), ctx.params, written=written) if tool else None
        if call and not call.is_refused and call.arguments is not call.sent:
            ctx = replace(ctx, params={**(ctx.params or {}), "arguments": call.verdict.value})
        token = CURRENT_CALL.set(call)  # for `refuse`, which opens the hand-off
        try:
            return await call_next(ctx)
        finally:
            CURRENT_CALL.reset(token)
            if call:
                call.report()  # in case other middleware has answered

    async def refuse(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        call = CURRENT_CALL.get()
        if not isinstance(call, HostedCall) or ctx.method != "tools/call":
            return await call_next(ctx)
        if call.is_refused and _arguments(ctx) != call.sent and (tool := await self._tool(ctx)):
            call.withdraw()  # Other middleware has edited the refused call, so check it afresh.
            call = begin_call(tool.exact, _arguments(ctx), ctx.params)
        return await call.arun(lambda _: call_next(ctx), lambda feedback: _refusal(ctx, feedback))

    async def _tool(self, ctx: _Context) -> Hosting | None:
        if (name := _name(ctx)) is None:
            return None
        listed = await self._listed(ctx)
        self._tools.survey(listed, lambda name: self._hosted(name, listed[name]))
        return self._hosted(name, listed.get(name))

    async def _meant(self, ctx: _Context, call_next: CallNext) -> Hosting | None:
        """None if something may have let the call pass by its mangled name: a gateway, or earlier middleware."""
        server, written = self._server, _name(ctx)
        if written is None or ctx.request is not None or not isinstance(server, MCPServer):
            return None
        if server.middleware[_count_built_in(server.middleware)] != self.coerce:
            return None
        existing = [tool.name for tool in await MCPServer.list_tools(server)]  # whatever a subclass hides
        try:  # The server's middleware may hide tools from this caller, or turn the caller away.
            params = {key: each for key, each in (ctx.params or {}).items() if key == "_meta"}
            page = ListToolsResult.model_validate(await call_next(replace(ctx, method="tools/list", params=params)))
        except Exception:
            return None
        offered = {tool.name: tool for tool in page.tools}
        name = meant_tool(written, offered, existing, self._tools)
        listed = (await self._listed(ctx)).get(name or "")
        return self._hosted(name, listed) if name and may_infer(partial(self._hosted, name, listed)) else None

    def _hosted(self, name: str, listed: Tool | None) -> Hosting | None:
        hints = hints_in(listed.annotations) if listed else None
        if not isinstance(self._server, MCPServer):
            look_up = getattr(self._server, "get_tool_input_schema", None)
            if (schema := look_up(name) if look_up else None) is None and listed:
                schema = listed.input_schema
            # A low-level handler may serve a tool that it does not list, and that must not make a strict one lax.
            if schema is not None or self._tools.is_strict(name):
                return self._tools.hosted(name, schema, None, Host(builds=False, annotations=hints))
            return None
        if listed is None:
            return None
        get_tool = read_private(self._server, "_tool_manager.get_tool")
        tool = ABSENT if get_tool is ABSENT else get_tool(name)
        function = tool if tool is None or tool is ABSENT else read_private(tool, "fn")
        host = Host((function,), builds=function is not None, drops_undeclared=True, annotations=hints)
        return self._tools.hosted(name, _without_guessed_types(listed.input_schema, function), function, host)

    async def _listed(self, ctx: _Context) -> dict[str, Tool]:
        """Asked for on every call, since a list may differ by caller and by the moment."""
        if isinstance(self._server, MCPServer):
            return {tool.name: tool for tool in await self._server.list_tools()}
        try:
            return await _list_pages(self._server, ctx)
        except Exception:
            logger.exception("The server's own tools/list failed, so a call may have no schema")
            return {}


def _count_built_in(chain: Sequence[object]) -> int:
    """How many middlewares of the SDK's own begin the chain."""
    return next((i for i, each in enumerate(chain) if not type(each).__module__.startswith("mcp.")), len(chain))


def _without_guessed_types(schema: Any, function: Any) -> Any:
    """The SDK advertises an unannotated parameter as a string, but takes anything, so `5` must not become `"5"`."""
    properties, hints = schema.get("properties", {}), getattr(function, "__annotations__", ())
    if not callable(function) or all(key in hints for key in properties):
        return schema
    untyped = {each.name for each in signature_of(function).parameters.values() if each.annotation is each.empty}
    return {**schema, "properties": {key: {} if key in untyped else each for key, each in properties.items()}}


def _refusal(ctx: _Context, feedback: str) -> HandlerResult:
    result = CallToolResult(content=[TextContent(type="text", text=feedback)], is_error=True)
    too_new = set() if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS else {"result_type"}
    return result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=too_new)


async def _list_pages(server: Server[Any], ctx: _Context) -> dict[str, Tool]:
    entry = server.get_request_handler("tools/list")
    tools: dict[str, Tool] = {}
    cursors: list[str | None] = [None]
    while entry is not None:
        params = PaginatedRequestParams(cursor=cursors[-1], _meta=ctx.meta)
        listing = replace(ctx, method="tools/list", params=params.model_dump(by_alias=True, exclude_none=True))
        page = ListToolsResult.model_validate(await entry.handler(listing, params))
        tools.update({tool.name: tool for tool in page.tools})
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return tools


def _name(ctx: _Context) -> str | None:
    """None unless this is a call."""
    name = ctx.params.get("name") if ctx.method == "tools/call" and isinstance(ctx.params, Mapping) else None
    return name if isinstance(name, str) else None


def _arguments(ctx: _Context) -> Any:
    return (ctx.params or {}).get("arguments")
