"""For servers of the official MCP SDK, high- and low-level: `install(server)`."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from typing_extensions import Unpack

from .._base.log import logger
from .._compiled.options import Options
from ._adapter import Adapter, PerTool
from ._call import Call
from ._checker import Checker, ToolView
from ._imports import requires

with requires("mcp"):
    from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
    from mcp.server.lowlevel import Server
    from mcp.server.mcpserver import MCPServer
    from mcp.server.mcpserver.exceptions import ToolError
    from mcp.types import CallToolResult, ListToolsResult, PaginatedRequestParams, TextContent
    from mcp.types.version import MODERN_PROTOCOL_VERSIONS

    from ._mcp_functions import watch_functions, without_guessed_types

__all__ = ["install"]

_Context = ServerRequestContext[Any, Any]


def install(server: MCPServer[Any] | Server[Any], /, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
    """Coerce the arguments of every `tools/call`, for tools registered before and after this.

    Call it before adding tools: only then are their Python types known, such as `StrictBool`, and not just schemas.
    The server's own middleware sees the coerced arguments. A refused call gets an `isError` result with the feedback.
    `tools` has options for single tools, by their advertised names.
    """
    if not isinstance(server, MCPServer | Server):
        raise TypeError("install takes an MCPServer or a Server of the mcp package; FastMCP has an adapter of its own")
    chain = server.middleware
    if any(isinstance(getattr(each, "__self__", None), _Coercion) for each in chain):
        # One would convert what the other is to refuse.
        raise ValueError("install has been called on this server already; give all the options in one call")
    coercion = _Coercion(server, Adapter(tools, options))
    built_in = next((i for i, each in enumerate(chain) if not type(each).__module__.startswith("mcp.")), len(chain))
    chain.insert(built_in, coercion.mend)
    chain.append(coercion.refuse)


class _Coercion:
    """Mends first, so that policies see what will run, and refuses last, so that no schema leaks past a login."""

    def __init__(self, server: MCPServer[Any] | Server[Any], adapter: Adapter) -> None:
        self._server, self._adapter = server, adapter
        self._functions = watch_functions(server) if isinstance(server, MCPServer) else {}
        self._current: ContextVar[Call | None] = ContextVar("tool_arg_coerce_mcp_call", default=None)

    async def mend(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        checker = await self._checker(ctx)
        call = Call(checker, _arguments(ctx), ToolError) if checker else None
        token = self._current.set(call)
        try:
            return await (_dispatch(call, ctx, call_next) if call else call_next(ctx))
        finally:
            self._current.reset(token)

    async def refuse(self, ctx: _Context, call_next: CallNext) -> HandlerResult:
        call = self._current.get()
        if call is None or ctx.method != "tools/call":
            return await call_next(ctx)
        if call.is_refused and _arguments(ctx) != call.verdict.arguments and (checker := await self._checker(ctx)):
            call.judge_instead(checker.exact(), _arguments(ctx))  # middleware may have added what was missing
        if not call.is_refused:
            with call.handing_off():
                result = await call_next(ctx)
            if not call.is_refused:
                return result
        refusal = CallToolResult(content=[TextContent(type="text", text=call.refusal())], is_error=True)
        unknown = set() if ctx.protocol_version in MODERN_PROTOCOL_VERSIONS else {"result_type"}
        return refusal.model_dump(mode="json", by_alias=True, exclude_none=True, exclude=unknown)

    async def _checker(self, ctx: _Context) -> Checker | None:
        name = ctx.params.get("name") if ctx.method == "tools/call" and isinstance(ctx.params, Mapping) else None
        if not isinstance(name, str):
            return None
        schemas = await self._schemas(ctx, name)
        is_built = isinstance(self._server, MCPServer)
        # A low-level handler may serve a tool that it does not list, and that must not make a strict one lax.
        if name not in schemas and (is_built or not self._adapter.is_strict(name)):
            return None
        function = self._functions.get(name)
        schema = without_guessed_types(schemas.get(name), function)
        view = ToolView(name, schema, function, (function,), is_built=is_built, drops_undeclared=is_built)
        return self._adapter.checker(view)

    async def _schemas(self, ctx: _Context, name: str) -> dict[str, Any]:
        """Asked for on every call, since a list may differ by caller and by the moment."""
        server = self._server
        if isinstance(server, MCPServer):
            schemas = {tool.name: tool.input_schema for tool in await server.list_tools()}
        elif server.get_tool_input_schema and (schema := server.get_tool_input_schema(name)) is not None:
            return {name: schema}
        else:
            try:
                schemas = await _list_pages(server, ctx)
            except Exception:
                logger.exception("The server's own tools/list failed, so a call has no schema")
                return {}
        self._adapter.warn_of_names(schemas)
        return schemas


async def _dispatch(call: Call, ctx: _Context, call_next: CallNext) -> HandlerResult:
    if call.verdict.records and not call.is_refused:
        ctx = replace(ctx, params={**(ctx.params or {}), "arguments": call.verdict.value})
    try:
        return await call_next(ctx)
    finally:
        call.report()


async def _list_pages(server: Server[Any], ctx: _Context) -> dict[str, Any]:
    entry = server.get_request_handler("tools/list")
    schemas: dict[str, Any] = {}
    cursors: list[str | None] = [None]
    while entry is not None:
        params = PaginatedRequestParams(cursor=cursors[-1], _meta=ctx.meta)
        listing = replace(ctx, method="tools/list", params=params.model_dump(by_alias=True, exclude_none=True))
        page = ListToolsResult.model_validate(await entry.handler(listing, params))
        schemas.update({tool.name: tool.input_schema for tool in page.tools})
        if page.next_cursor in cursors:
            break
        cursors.append(page.next_cursor)
    return schemas


def _arguments(ctx: _Context) -> Any:
    return (ctx.params or {}).get("arguments")
