"""For Pydantic AI: `Agent(capabilities=[CoercionCapability()])`."""

from typing import Any, NoReturn

from typing_extensions import Unpack

from .._base.errors import SchemaError
from .._base.records import Problem, Verdict
from .._options import Options
from .._providers import stop_problem
from .._python.parameters import read_parameters
from .._tool.hosted import HostedCall, HostedTool
from .._tool.sources import Host
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires

with requires("pydantic-ai-slim"):
    from pydantic_ai import FunctionToolset, ModelResponse, ModelRetry, RunContext, Tool, ToolCallPart, ToolDefinition
    from pydantic_ai.capabilities import (
        AbstractCapability,
        CapabilityOrdering,
        RawToolArgs,
        ValidatedToolArgs,
        WrapToolExecuteHandler,
        WrapToolValidateHandler,
    )

__all__ = ["CoercionCapability"]


class CoercionCapability(AbstractCapability[Any]):
    """Coerces the arguments of every tool call before they are validated.

    The call in the message history is rewritten too, since that is what an approver is shown. A refused call raises
    `ModelRetry` with the feedback.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._tools: ToolSet[HostedTool] = ToolSet(options, tools)

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="outermost")

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: RawToolArgs,
        handler: WrapToolValidateHandler,
    ) -> ValidatedToolArgs:
        self._tools.warn_of_names((ctx.tool_manager and ctx.tool_manager.tools) or ())
        checked = HostedCall(self._tool(ctx, tool_def), args, problem=_stop_problem(ctx, call))
        if not ctx.tool_call_approved:  # An approved call is being validated for the second time.
            checked.report()
        if checked.is_refused:
            _refuse(checked.feedback())
        arguments = checked.arguments
        if arguments is not args:
            call.args = arguments
        with HostedCall(checked.tool, arguments, checked.verdict).handing_off():  # so `framework=True` stands aside
            return await handler(arguments)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        return await HostedCall(self._tool(ctx, tool_def), args, Verdict(args)).arun(handler, _refuse)

    def _tool(self, ctx: RunContext[Any], definition: ToolDefinition) -> HostedTool:
        function, host = None, Host(builds=False)
        if tool := _function_tool(ctx, definition.name):
            function, schema = tool.function, tool.function_schema
            types = _annotation(function, schema.single_arg_name) if schema.single_arg_name else (function,)
            host = Host(types, builds=schema.validator.title != "any")  # `Tool.from_schema` validates nothing.
        return self._tools.hosted(definition.name, definition.parameters_json_schema, function, host)


def _refuse(feedback: str) -> NoReturn:
    raise ModelRetry(feedback)


def _stop_problem(ctx: RunContext[Any], call: ToolCallPart) -> Problem | None:
    """Why a call may not run, if the reply that holds it was broken off."""
    reply = next((each for each in reversed(ctx.messages) if isinstance(each, ModelResponse)), None)
    if reply is None or all(each.tool_call_id != call.tool_call_id for each in reply.tool_calls):
        return None
    # A reason that Pydantic AI has no word for is kept only in the provider's spelling.
    reason = reply.finish_reason or (reply.provider_details or {}).get("finish_reason")
    return stop_problem(reason or getattr(reply, "state", None), call.args)


def _function_tool(ctx: RunContext[Any], name: str) -> Tool[Any] | None:
    """Found by its validator, which stays the same however a toolset is prefixed, renamed or wrapped."""
    manager = ctx.tool_manager
    if manager is None or name not in (manager.tools or ()):
        return None
    validator = (manager.tools or {})[name].args_validator
    toolsets: list[Any] = []
    manager.toolset.apply(toolsets.append)
    tools = (tool for each in toolsets if isinstance(each, FunctionToolset) for tool in each.tools.values())
    return next((tool for tool in tools if tool.function_schema.validator is validator), None)


def _annotation(function: Any, name: str) -> tuple[Any, ...]:
    """The class of a sole parameter, whose fields are advertised as the tool's own."""
    try:
        return tuple(each.annotation for each in read_parameters(function) if each.name == name)
    except SchemaError:
        return ()
