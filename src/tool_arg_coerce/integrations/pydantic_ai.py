"""For Pydantic AI: `Agent(capabilities=[CoercionCapability()])`."""

from typing import Any

from typing_extensions import Unpack

from .._base.errors import SchemaError
from .._compiled.options import Options
from .._tree.python.parameters import read_parameters
from ._adapter import Adapter, PerTool
from ._call import Call, report
from ._checker import ToolView, no_function
from ._imports import requires

with requires("pydantic-ai-slim"):
    from pydantic_ai import FunctionToolset, ModelRetry, RunContext, Tool, ToolCallPart, ToolDefinition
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
    `ModelRetry` with the feedback. `tools` has options for single tools, by their advertised names.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._adapter = Adapter(tools, options)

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
        self._adapter.warn_of_names((ctx.tool_manager and ctx.tool_manager.tools) or ())
        checker = self._adapter.checker(_view(ctx, tool_def))
        verdict = checker.judge(args)
        if not ctx.tool_call_approved:  # An approved call is validated for the second time.
            report(checker, verdict)
        if verdict.problems:
            raise ModelRetry(verdict.feedback())
        if verdict.records:
            call.args = verdict.arguments
        return await handler(verdict.arguments)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: ValidatedToolArgs,
        handler: WrapToolExecuteHandler,
    ) -> Any:
        handoff = Call(self._adapter.checker(_view(ctx, tool_def)), args, ModelRetry, is_settled=True)
        with handoff.handing_off():
            result = await handler(args)
        if handoff.is_refused:
            raise ModelRetry(handoff.refusal())
        return result


def _view(ctx: RunContext[Any], definition: ToolDefinition) -> ToolView:
    view = ToolView(definition.name, definition.parameters_json_schema)
    tool = _function_tool(ctx, definition.name)
    if tool is None:
        return view._replace(function=no_function, is_built=False)
    schema = tool.function_schema
    types = _annotation(tool.function, schema.single_arg_name) if schema.single_arg_name else (tool.function,)
    # `Tool.from_schema` validates nothing.
    return view._replace(function=tool.function, types=types, is_built=schema.validator.title != "any")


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
