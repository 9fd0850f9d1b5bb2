"""For Google's Agent Development Kit: `App(plugins=[CoercionPlugin()])`."""

from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any

from typing_extensions import Unpack

from .._base import wording
from .._base.errors import SchemaError
from .._base.private import read_private
from .._base.records import Problem
from .._base.values import ABSENT
from .._decorator.adk import reply_with
from .._options import Options
from .._providers import stop_problem
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.tool import Tool
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import hints_in
from ._names import may_infer, meant_tool, refuse_unknown

with requires("google-adk"):
    from google.adk.agents.callback_context import CallbackContext
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins.base_plugin import BasePlugin
    from google.adk.tools.base_tool import BaseTool
    from google.adk.tools.function_tool import FunctionTool
    from google.adk.tools.tool_context import ToolContext
    from google.genai.types import Part

__all__ = ["CoercionPlugin"]

# The plugin's name, and a key of the `custom_metadata` of each reply whose calls it has checked and reported.
_NAME = "tool_arg_coerce"
# ADK shows the tools before a model is called, but not with its reply.
_REQUEST: ContextVar[LlmRequest | None] = ContextVar("tool_arg_coerce_adk_request", default=None)


class CoercionPlugin(BasePlugin):
    """Coerces tool calls as the model makes them, so that confirmations see what will run. List it first.

    A refused call gets `{"error": feedback}` as its response. A function and the later tool callbacks get real types:
    a `date` where ADK alone passes its text. The model's reply is rewritten, and its `custom_metadata` gains the key
    `tool_arg_coerce`.

    An unknown name goes to your `on_tool_error_callback`. Failing that, it is answered with the nearest names, and
    gives an event with the code `unknown_tool`. Calls are refused if ADK reports the stop reason `OTHER`, as it does
    for any that it does not know, or if their reply has Anthropic's `fallback` block.

    In a live session, a confirmation request shows the call as sent, and a tool is seen only once it is called.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        super().__init__(_NAME)
        self._tools = ToolSet(options, tools)

    async def before_model_callback(self, *, callback_context: CallbackContext, llm_request: LlmRequest) -> None:
        _REQUEST.set(llm_request)

    async def after_model_callback(self, *, callback_context: CallbackContext, llm_response: LlmResponse) -> None:
        request, parts = _REQUEST.get(), llm_response.content and llm_response.content.parts
        calls = [part.function_call for part in parts or () if part.function_call]
        if request is None or llm_response.partial or not calls:
            return
        self._tools.survey(request.tools_dict, lambda name: self._hosted(request.tools_dict[name]))
        llm_response.custom_metadata = {**(llm_response.custom_metadata or {}), _NAME: True}
        for sent in calls:
            written = None
            if sent.name not in request.tools_dict and (
                name := self._meant(sent.name or "", request, callback_context)
            ):
                written, sent.name = sent.name, name
            if call := self._check(request.tools_dict.get(sent.name or ""), sent.args, llm_response, written=written):
                call.report()
                if not call.is_refused:
                    sent.args = call.verdict.value

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext
    ) -> dict[str, Any] | None:
        reply = reply_with(tool_context)
        # A live session has no model callbacks, so there the call is first seen here.
        is_seen = tool_context.tool_confirmation or (reply and _NAME in (reply.custom_metadata or {}))
        call = self._check(tool, dict(tool_args), reply, reports=not is_seen)
        if call is None:
            return None
        arguments = call.build()  # ADK builds only some types, and runs no parameter's validators.
        call.report()
        if call.is_refused:
            return {"error": call.feedback()}
        tool_args.clear()
        tool_args.update(arguments)
        call.open_in_this_task()  # ADK runs each call in a task of its own.
        return None

    async def on_tool_error_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: ToolContext, error: Exception
    ) -> dict[str, Any] | None:
        request, invocation = _REQUEST.get(), tool_context.get_invocation_context()
        if request is None or type(tool) is not BaseTool:  # ADK makes one of these for a name that is no tool's.
            return None
        # An answer from here would keep the user's own callbacks from giving theirs.
        has_callback = getattr(invocation.agent, "on_tool_error_callback", None)
        if has_callback or _plugins_with("on_tool_error_callback", tool_context)[-1] is not self:
            return None
        return {"error": refuse_unknown(tool.name, _offered(request), self._tools)}

    def _meant(self, written: str, request: LlmRequest, context: CallbackContext) -> str | None:
        if _plugins_with("after_model_callback", context)[0] is not self:  # That one has seen the mangled name.
            return None
        name = meant_tool(written, _offered(request), request.tools_dict, self._tools)
        tool = request.tools_dict.get(name or "")
        return name if tool and may_infer(partial(self._hosted, tool), hasattr(tool, "raw_mcp_tool")) else None

    def _check(
        self,
        tool: BaseTool | None,
        sent: Any,
        reply: LlmResponse | None,
        reports: bool = True,
        written: str | None = None,
    ) -> HostedCall | None:
        """None for a tool that is unknown, or that declares nothing to the model."""
        hosted = self._hosted(tool) if tool else None
        problem = _stop_problem(reply) if reply else None
        if hosted is ABSENT and tool and self._tools.is_strict(tool.name):
            hosted = self._tools.hosted(tool.name, {}, None, Host(builds=False))
            problem = wording.rejected((), "a call", wording.UNCHECKED)
        if not isinstance(hosted, Hosting):
            return None
        return HostedCall(hosted, sent, problem=problem, written=written, reports=reports)

    def _hosted(self, tool: BaseTool) -> Any:
        """The `Hosting`; or None or ABSENT, as `_schema` gives them."""
        function = tool.func if isinstance(tool, FunctionTool) else None
        schema = _schema(tool, function)
        if schema is None or schema is ABSENT:
            return schema
        is_typed = function is not None
        hints = hints_in(getattr(getattr(tool, "raw_mcp_tool", None), "annotations", None))
        host = Host((function,), builds=is_typed, drops_undeclared=is_typed, simplifies=True, annotations=hints)
        return self._tools.hosted(tool.name, schema, function, host)


def _stop_problem(reply: LlmResponse) -> Problem | None:
    """Why no call of a reply may run. All that ADK keeps of Claude's `fallback` block is an empty part."""
    parts = reply.content.parts if reply.content and "claude" in (reply.model_version or "") else None
    return stop_problem("refusal" if parts and Part() in parts else reply.finish_reason)


def _offered(request: LlmRequest) -> list[str]:
    """A callback may have taken a declaration out of the request, and left its tool in `tools_dict`."""
    groups = (getattr(tool, "function_declarations", None) or () for tool in request.config.tools or ())
    return [declaration.name for group in groups for declaration in group]


def _plugins_with(callback: str, context: CallbackContext) -> list[BasePlugin]:
    plugins = context.get_invocation_context().plugin_manager.plugins
    return [each for each in plugins if getattr(type(each), callback) is not getattr(BasePlugin, callback)]


def _schema(tool: BaseTool, function: Any) -> Any:
    """What the tool declares to the model. None if it declares nothing, and ABSENT if there is no way to tell."""
    declare = read_private(tool, "_get_declaration", "only the calls of functions are converted")
    if declare is ABSENT:
        with suppress(SchemaError):
            return Tool(function).schema() if function else ABSENT
        return ABSENT
    declaration = declare()
    if declaration is None:
        return None
    if declaration.parameters:
        return declaration.parameters.model_dump(mode="json", by_alias=True, exclude_none=True)
    return declaration.parameters_json_schema or {}
