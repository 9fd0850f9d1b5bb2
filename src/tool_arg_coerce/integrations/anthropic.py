"""For the Anthropic SDK's tool runner: `tool_runner(tools=coerce_tools(tools))`."""

import inspect
from collections.abc import Iterable
from typing import Any, NoReturn, TypeVar

from typing_extensions import Unpack

from .._base.private import read_private
from .._base.records import Problem
from .._base.values import ABSENT
from .._options import Options
from .._providers import stop_problem, stop_reason
from .._providers.anthropic import split_at_fallback
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires

with requires("anthropic"):
    from anthropic.lib.tools import (
        BetaAsyncBuiltinFunctionTool,
        BetaAsyncFunctionTool,
        BetaBuiltinFunctionTool,
        BetaFunctionTool,
    )
    from anthropic.lib.tools import ToolError as AnthropicToolError

__all__ = ["coerce_tools", "refuse_cut_calls"]

_Tool = TypeVar("_Tool")
_Runner = TypeVar("_Runner")
_OF_FUNCTIONS = (BetaFunctionTool, BetaAsyncFunctionTool)
_RUNNABLE = (*_OF_FUNCTIONS, BetaBuiltinFunctionTool, BetaAsyncBuiltinFunctionTool)


def coerce_tools(originals: Iterable[_Tool], /, *, tools: PerTool = None, **options: Unpack[Options]) -> list[_Tool]:
    """The tools, each coercing its arguments before it runs. A refused call raises the SDK's `ToolError`.

    Args:
        originals: What `tool_runner` takes; they are not changed. A tool that the runner does not run, or that has
            no `input_schema`, is returned as it is.
        tools: Options for single tools, by name.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong or misspells a parameter, or `tools` names what is not there.
        SchemaError: A strict tool's schema cannot be used.
    """
    toolset = ToolSet(options, tools)
    given: list[Any] = list(originals)
    toolset.require_names([tool.name for tool in given if _has_schema(tool)])
    coercing = [_coercing(tool, toolset) if _has_schema(tool) else tool for tool in given]
    toolset.require_no_mistakes()
    return coercing


def refuse_cut_calls(runner: _Runner, /) -> _Runner:
    """Show the tools from `coerce_tools` which calls may have been cut, so that they refuse them. Returns `runner`.

    The runner alone runs the calls of a model that declined, which stand before a reply's last `fallback` block.
    With this, the calls of a cut reply are also refused if you call `generate_tool_call_response()` yourself. With
    `run_tools_eagerly`, a call that the model has moved on from is whole, and runs before the reply's end is known.

    Args:
        runner: What `tool_runner` returns, streaming or not. It is changed.

    Raises:
        TypeError: It is no tool runner, or this release of the SDK does not show its reply.
    """
    given: Any = runner
    last_reply = read_private(runner, "_get_last_message", "refuse_cut_calls cannot be used")
    if last_reply is ABSENT:
        raise TypeError("refuse_cut_calls takes what tool_runner returns, in a release of the SDK that it knows")
    run_tools = given.generate_tool_call_response

    def respond() -> Any:
        _mark_cut_calls(last_reply())
        return run_tools()

    async def respond_async() -> Any:
        _mark_cut_calls(await last_reply())
        return await run_tools()

    given.generate_tool_call_response = respond_async if inspect.iscoroutinefunction(run_tools) else respond
    return runner


def _mark_cut_calls(reply: Any) -> None:
    declined, served = split_at_fallback(reply.content if reply else [])
    for blocks, reason in ((declined, "refusal"), (served, stop_reason(reply))):
        for block in blocks:
            if block.type == "tool_use" and (problem := stop_problem(reason)):
                block.input = _CutInput(block.input)
                block.input.problem = problem


def _has_schema(tool: object) -> bool:
    return isinstance(tool, _RUNNABLE) and "input_schema" in tool.to_dict()


def _coercing(tool: Any, toolset: ToolSet) -> Any:
    """A twin of the tool: it shares the tool's attributes, but is of a new subclass whose `call` coerces."""
    is_coerced_already = isinstance(tool, _Coercing)

    def hosted() -> Hosting:
        function = read_private(tool, "func") if isinstance(tool, _OF_FUNCTIONS) else None
        host = Host((function,), builds=function is not None)
        return toolset.hosted(tool.name, tool.to_dict()["input_schema"], function, host)

    def check(input: object) -> HostedCall:
        problem = input.problem if isinstance(input, _CutInput) else None
        return HostedCall(hosted(), input, problem=problem, is_forwarded=is_coerced_already)

    def call(self: object, input: object) -> Any:
        call = check(input)
        return call.run(lambda _: tool.call(call.verdict.value), _refuse)

    async def call_async(self: object, input: object) -> Any:
        call = check(input)
        return await call.arun(lambda _: tool.call(call.verdict.value), _refuse)

    hosted()  # so that a mistake in the options shows now
    bases = (type(tool),) if is_coerced_already else (type(tool), _Coercing)
    methods = {"call": call_async if inspect.iscoroutinefunction(tool.call) else call}
    twin: Any = object.__new__(type(type(tool).__name__, bases, methods))
    # The two share their state, since a tool made from a context manager notes on itself what the runner must close.
    twin.__dict__ = tool.__dict__
    return twin


def _refuse(feedback: str) -> NoReturn:
    raise AnthropicToolError(feedback)


class _CutInput(dict[str, Any]):
    """The input of a call that may not run. A tool is given nothing else of its reply."""

    problem: Problem


class _Coercing:
    """Marks the class of a twin."""
