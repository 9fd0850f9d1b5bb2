"""For FastMCP: `FastMCP(middleware=[CoercionMiddleware()])`."""

import logging
from collections.abc import Sequence
from typing import Any

from typing_extensions import Unpack

from .._compiled.options import Options
from ._adapter import Adapter, PerTool
from ._call import Call
from ._checker import ToolView, guard_behind
from ._imports import requires

with requires("fastmcp"):
    from fastmcp.exceptions import ToolError
    from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
    from fastmcp.tools import Tool, ToolResult
    from fastmcp.tools.tool_transform import TransformedTool
    from fastmcp.utilities.versions import VersionSpec
    from mcp.types import CallToolRequestParams, ListToolsRequest

__all__ = ["CoercionMiddleware"]


class CoercionMiddleware(Middleware):
    """Coerces the arguments of every tool call, those of mounted servers included.

    List it before any middleware that judges arguments. A refused call raises `ToolError` with the feedback.
    `tools` has options for single tools, by their advertised names.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._adapter = Adapter(tools, options)

    async def on_list_tools(
        self, context: MiddlewareContext[ListToolsRequest], call_next: CallNext[ListToolsRequest, Sequence[Tool]]
    ) -> Sequence[Tool]:
        listed = await call_next(context)
        self._adapter.warn_of_names([tool.name for tool in listed])
        return listed

    async def on_call_tool(
        self, context: MiddlewareContext[CallToolRequestParams], call_next: CallNext[CallToolRequestParams, ToolResult]
    ) -> ToolResult:
        message, server = context.message, context.fastmcp_context
        tool = server and await server.fastmcp.get_tool(message.name, version=_version(message))
        if not server or not tool:
            return await call_next(context)
        call = Call(self._adapter.checker(_view(tool, id(server.fastmcp))), message.arguments, _error)
        if not call.is_refused:
            with call.handing_off():
                mended = message.model_copy(update={"arguments": call.verdict.arguments})
                result = await call_next(context.copy(message=mended))
            if not call.is_refused:
                return result
        raise _error(call.refusal())


def _view(tool: Tool, server: int) -> ToolView:
    source, is_reshaped = tool, False
    while isinstance(source, TransformedTool) and guard_behind(source.fn) is None:
        is_reshaped |= bool(source.transform_args) or source.fn is not source.forwarding_fn
        source = source.parent_tool
    function = getattr(source, "fn", None)
    return ToolView(
        tool.name,
        tool.parameters,
        function,
        types=() if is_reshaped else (function,),
        is_built=not isinstance(source, TransformedTool),
        is_mounted=function is None,
        server=server,
    )


def _version(message: CallToolRequestParams) -> VersionSpec | None:
    own: Any = (message.meta or {}).get("fastmcp")
    version = own.get("version") if isinstance(own, dict) else None
    if isinstance(version, dict):
        return VersionSpec(gte=version.get("gte"), lt=version.get("lt"), eq=version.get("eq"))
    return VersionSpec(eq=version) if isinstance(version, str) else None


def _error(feedback: str) -> ToolError:
    return ToolError(feedback, log_level=logging.INFO)
