"""For the Anthropic SDK's tool runner: `tool_runner(tools=coerce_tools(tools))`."""

import inspect
from collections.abc import Iterable
from typing import Any, TypeVar

from typing_extensions import Unpack

from .._compiled.options import Options
from ._adapter import Adapter, PerTool
from ._call import Call
from ._checker import ToolView
from ._imports import requires

with requires("anthropic"):
    from anthropic.lib.tools import (
        BetaAsyncBuiltinFunctionTool,
        BetaAsyncFunctionTool,
        BetaBuiltinFunctionTool,
        BetaFunctionTool,
        ToolError,
    )

__all__ = ["coerce_tools"]

_Tool = TypeVar("_Tool")
_RUNNABLE = (BetaFunctionTool, BetaAsyncFunctionTool, BetaBuiltinFunctionTool, BetaAsyncBuiltinFunctionTool)


def coerce_tools(originals: Iterable[_Tool], /, *, tools: PerTool = None, **options: Unpack[Options]) -> list[_Tool]:
    """The tools, each with its arguments coerced before it runs. The originals are not changed.

    A refused call raises the SDK's `ToolError` with the feedback. A tool that the runner does not run, or that has no
    `input_schema`, is returned as it is. `tools` has options for single tools, by name.
    """
    adapter, given = Adapter(tools, options), list(originals)
    adapter.require_names([tool.name for tool in given if _has_schema(tool)])  # type: ignore[attr-defined]
    return [_coercing(tool, adapter) if _has_schema(tool) else tool for tool in given]


def _has_schema(tool: object) -> bool:
    return isinstance(tool, _RUNNABLE) and "input_schema" in tool.to_dict()


def _coercing(tool: Any, adapter: Adapter) -> Any:
    # `call` of a tool that was coerced before must see the hand-off too, so its function counts as hidden.
    function = None if isinstance(tool, _Coercing) else getattr(tool, "func", None)
    is_built = hasattr(tool, "func")

    def view() -> ToolView:
        return ToolView(tool.name, tool.to_dict()["input_schema"], function, (function,), is_built=is_built)

    def call(self: object, input: object) -> Any:
        call = Call(adapter.checker(view()), input)
        if not call.is_refused:
            with call.handing_off():
                result = tool.call(call.verdict.value)
            if not call.is_refused:
                return result
        raise ToolError(call.refusal())

    async def call_async(self: object, input: object) -> Any:
        call = Call(adapter.checker(view()), input)
        if not call.is_refused:
            with call.handing_off():
                result = await tool.call(call.verdict.value)
            if not call.is_refused:
                return result
        raise ToolError(call.refusal())

    adapter.checker(view())  # so that a mistake in the options shows now
    bases = (type(tool),) if isinstance(tool, _Coercing) else (type(tool), _Coercing)
    methods = {"call": call_async if inspect.iscoroutinefunction(tool.call) else call}
    twin: Any = object.__new__(type(type(tool).__name__, bases, methods))
    # Not a copy: a tool made from a context manager notes on itself what the runner must close.
    twin.__dict__ = tool.__dict__
    return twin


class _Coercing:
    pass
