"""For the OpenAI Agents SDK: `Agent(tools=coerce_tools(tools))`."""

import copy
import inspect
import json
from collections.abc import Callable, Iterable
from typing import Any, TypeVar, cast

from typing_extensions import Unpack

from .._compiled.options import Options
from ._adapter import Adapter, PerTool
from ._call import Call, report
from ._checker import Checker, ToolView
from ._imports import requires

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
    """Copies of the function tools that coerce their arguments; any other tool is returned as it is.

    `needs_approval` and input guardrails see the coerced arguments, so set them before this. The output of a refused
    call is the feedback. `tools` has options for single tools, by name.
    """
    adapter, given = Adapter(tools, options), list(originals)
    adapter.require_names([tool.name for tool in given if isinstance(tool, FunctionTool)])
    return [cast(_Tool, _coercing(tool, adapter)) if isinstance(tool, FunctionTool) else tool for tool in given]


def _coercing(original: FunctionTool, adapter: Adapter) -> FunctionTool:
    tool = copy.copy(original)
    function, invoke = getattr(tool, "__wrapped__", None), tool.on_invoke_tool
    # A strict schema calls every key required, even one that the function has a default for.
    view = ToolView(tool.name, tool.params_json_schema, function, (function,), types_suffice=True)
    checker = adapter.checker(view._replace(is_built=function is not None, drops_undeclared=function is not None))

    async def on_invoke_tool(context: ToolContext[Any], text: str) -> Any:
        call = Call(checker, text)
        if not call.is_refused:
            if call.verdict.records:
                context.tool_arguments = call.verdict.arguments
            with call.handing_off():
                result = await invoke(context, call.verdict.arguments)
            if not call.is_refused:
                return result
        return call.refusal()

    tool.on_invoke_tool = on_invoke_tool
    if tool.needs_approval is True or callable(tool.needs_approval):
        tool.needs_approval = _approval(tool.needs_approval, checker, invoke)
    # Only a guardrail's refusal is excused from the tool's output schema.
    if tool.tool_input_guardrails or tool.output_json_schema is not None:
        guardrails = [_guardrail(each, checker) for each in tool.tool_input_guardrails or ()]
        tool.tool_input_guardrails = [_refusing_guardrail(checker), *guardrails]
    return tool


def _approval(policy: Any, checker: Checker, invoke: object) -> Callable[..., Any]:
    async def needs_approval(context: RunContextWrapper[Any], params: dict[str, Any], call_id: str) -> bool:
        verdict = checker.judge(params)
        if verdict.problems:
            return False  # it will be refused, so nobody need be asked
        if policy is True or _changes_in_validation(invoke, verdict.value, checker.view.name):
            return True
        answer = policy(context, verdict.value, call_id)
        return bool(await answer if inspect.isawaitable(answer) else answer)

    return needs_approval


def _changes_in_validation(invoke: object, value: Any, name: str) -> bool:
    """The SDK asks for approval if a default or a validator may change what a policy saw, but not through a wrapper."""
    prepare = getattr(invoke, "prepare_arguments", None)
    prepared = prepare and prepare(json.dumps(value, default=str), name)
    return prepared is not None and not prepared.unchanged


def _refusing_guardrail(checker: Checker) -> ToolInputGuardrail[Any]:
    def refuse(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        verdict = checker.judge(data.context.tool_arguments)
        if not verdict.problems:
            return ToolGuardrailFunctionOutput.allow()
        report(checker, verdict)
        return ToolGuardrailFunctionOutput.reject_content(verdict.feedback())

    return ToolInputGuardrail(refuse, name="tool_arg_coerce")


def _guardrail(guardrail: ToolInputGuardrail[Any], checker: Checker) -> ToolInputGuardrail[Any]:
    async def run(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        verdict = checker.judge(data.context.tool_arguments)
        if verdict.records:
            data = ToolInputGuardrailData(copy.copy(data.context), data.agent)
            data.context.tool_arguments = verdict.arguments
            if data.context.tool_call is not None:
                data.context.tool_call = data.context.tool_call.model_copy(update={"arguments": verdict.arguments})
        return await guardrail.run(data)

    return ToolInputGuardrail(run, name=guardrail.get_name())
