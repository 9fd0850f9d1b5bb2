"""For the OpenAI Agents SDK: `Agent(tools=coerce_tools(tools))`."""

import copy
import inspect
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar, cast

from typing_extensions import Unpack

from .._base.errors import CoercionError
from .._base.records import Problem, Verdict
from .._options import Options
from .._providers import stop_problem
from .._python.states import state_of
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import hints_in

with requires("openai-agents"):
    from agents import (
        FunctionTool,
        RunContextWrapper,
        ToolGuardrailFunctionOutput,
        ToolInputGuardrail,
        ToolInputGuardrailData,
    )
    from agents.tool_context import ToolContext

__all__ = ["coerce_tools"]

_Tool = TypeVar("_Tool")


def coerce_tools(originals: Iterable[_Tool], /, *, tools: PerTool = None, **options: Unpack[Options]) -> list[_Tool]:
    """Copies of the function tools that coerce their arguments. The output of a refused call is the feedback.

    `needs_approval` and input guardrails see the coerced arguments, so set them before this. If a default, a real type
    or a validator changes what a `needs_approval` function saw, approval is asked for whatever it says. A tool with
    input guardrails or an output schema gains a first guardrail, named `tool_arg_coerce`, which gives the refusals.

    A key that has a default may be left out, although a strict schema lists it as required. Under the Responses API, a
    reply that was cut off ends the run. Under Chat Completions the SDK hides the stop reason, so its calls run.

    For the tools of `mcp_servers`, override `Agent.get_mcp_tools` and pass its result through this. Their MCP
    annotations are read, as are those of any tool from `MCPUtil.to_function_tool`.

    Args:
        originals: An agent's tools; they are not changed. Any that is not a `FunctionTool` is returned as it is.
        tools: Options for single tools, by name.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong or misspells a parameter, or `tools` names what is not there.
        SchemaError: A strict tool's schema cannot be used.
    """
    toolset = ToolSet(options, tools)
    given = list(originals)
    toolset.require_names([tool.name for tool in given if isinstance(tool, FunctionTool)])
    coercing = [cast(_Tool, _coercing(tool, toolset)) if isinstance(tool, FunctionTool) else tool for tool in given]
    toolset.require_no_mistakes()
    return coercing


def _coercing(original: FunctionTool, toolset: ToolSet) -> FunctionTool:
    tool = copy.copy(original)
    invoke = tool.on_invoke_tool
    function = invoke.hosting.function if isinstance(invoke, _Invoker) else getattr(tool, "__wrapped__", None)
    is_typed, hints = function is not None, hints_in(getattr(tool, "mcp_annotations", None))
    host = Host(
        (function,),
        builds=is_typed,
        drops_undeclared=is_typed,
        requires_every_key=tool.strict_json_schema,
        annotations=hints,
    )
    hosted = toolset.hosted(tool.name, tool.params_json_schema, function, host)
    tool.on_invoke_tool = _Invoker(hosted, invoke)
    if tool.needs_approval is True or callable(tool.needs_approval):
        tool.needs_approval = _approval(tool.needs_approval, hosted)
    # Refuse in a guardrail: it runs before the user's, and its feedback need not fit the tool's output schema.
    if tool.tool_input_guardrails or getattr(tool, "output_json_schema", None) is not None:
        guardrails = [_guardrail(each, hosted) for each in tool.tool_input_guardrails or ()]
        tool.tool_input_guardrails = [_refusing_guardrail(hosted), *guardrails]
    return tool


@dataclass(eq=False)
class _Invoker:
    """A coerced tool's `on_invoke_tool`."""

    hosting: Hosting
    invoke: Callable[[ToolContext[Any], str], Awaitable[Any]]

    async def __call__(self, context: ToolContext[Any], text: str) -> Any:
        def invoke(arguments: str) -> Awaitable[Any]:
            context.tool_arguments = arguments
            return self.invoke(context, arguments)

        is_forwarded = isinstance(self.invoke, _Invoker)
        call = HostedCall(self.hosting, text, problem=_stop_problem(context), is_forwarded=is_forwarded)
        return await call.arun(invoke, lambda feedback: feedback)


def _stop_problem(context: ToolContext[Any]) -> Problem | None:
    """The SDK shows a tool no stop reason, but a call that was cut off may say so itself."""
    return stop_problem("incomplete") if getattr(context.tool_call, "status", None) == "incomplete" else None


def _approval(policy: Any, hosting: Hosting) -> Callable[..., Any]:
    async def needs_approval(context: RunContextWrapper[Any], params: dict[str, Any], call_id: str) -> bool:
        verdict = hosting.check(params)
        if verdict.problems:
            return False  # it will be refused, so nobody need be asked
        if policy is True or _changes_in_validation(hosting, verdict):
            return True
        answer = policy(context, verdict.value, call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    return needs_approval


def _changes_in_validation(hosting: Hosting, verdict: Verdict) -> bool:
    """Whether a default, a real type or a validator may change what a policy saw.

    The SDK then asks for approval whatever the policy says. It skips that test once we replace its invoker, so we
    make it here.
    """
    if not hosting.host.builds:
        return False
    if not hosting.is_checked or not verdict.value.keys() >= set(hosting.tool.parameters):
        return True
    try:
        return state_of(hosting.tool.build(verdict)) != state_of(verdict.value)
    except CoercionError:
        return True


def _refusing_guardrail(hosting: Hosting) -> ToolInputGuardrail[Any]:
    def refuse(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = HostedCall(hosting, data.context.tool_arguments, problem=_stop_problem(data.context))
        if not call.is_refused:
            return ToolGuardrailFunctionOutput.allow()
        call.report()
        return ToolGuardrailFunctionOutput.reject_content(call.feedback())

    return ToolInputGuardrail(refuse, name="tool_arg_coerce")


def _guardrail(guardrail: ToolInputGuardrail[Any], hosting: Hosting) -> ToolInputGuardrail[Any]:
    """The user's guardrail, shown the coerced arguments."""

    async def run(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        arguments = HostedCall(hosting, data.context.tool_arguments).arguments
        if arguments is not data.context.tool_arguments:
            data = ToolInputGuardrailData(copy.copy(data.context), data.agent)
            data.context.tool_arguments = arguments
            if data.context.tool_call is not None:
                data.context.tool_call = data.context.tool_call.model_copy(update={"arguments": arguments})
        return await guardrail.run(data)

    return ToolInputGuardrail(run, name=guardrail.get_name())
