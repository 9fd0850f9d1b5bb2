"""For Strands Agents: `Agent(hooks=[CoercionHooks()])`."""

import copy
from typing import Any
from weakref import WeakKeyDictionary

from typing_extensions import Unpack

from .._options import Options
from .._tool.hosted import HostedCall, HostedTool
from .._tool.sources import Host
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import read_private, requires

with requires("strands-agents"):
    from strands.hooks import (
        AfterToolCallEvent,
        BeforeToolCallEvent,
        BeforeToolsEvent,
        HookOrder,
        HookProvider,
        HookRegistry,
    )
    from strands.tools.decorator import DecoratedFunctionTool
    from strands.types.tools import AgentTool, ToolGenerator, ToolUse

__all__ = ["CoercionHooks"]

# Strands offers the model this key beside a tool's own, and takes it out after the hooks.
_BACKGROUND_KEY = "_background_execution"


class CoercionHooks(HookProvider):
    """Coerces tool calls ahead of every other hook, so that interrupts and interventions see what will run.

    A refused call gets a result with `status="error"` and the feedback.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._tools: ToolSet[HostedTool] = ToolSet(options, tools)
        # The ids of each agent's calls that are reported but not yet over. An interrupt repeats the hooks.
        self._reported: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(BeforeToolsEvent, self._coerce_reply, order=HookOrder.SDK_FIRST)
        registry.add_callback(BeforeToolCallEvent, self._coerce_call, order=HookOrder.SDK_FIRST)
        registry.add_callback(BeforeToolCallEvent, self._hand_off, order=HookOrder.SDK_LAST)
        registry.add_callback(AfterToolCallEvent, self._forget)

    def _coerce_reply(self, event: BeforeToolsEvent) -> None:
        known = event.agent.tool_registry.registry | event.agent.tool_registry.dynamic_tools
        self._tools.warn_of_names(known)
        for block in event.message["content"]:
            if (use := block.get("toolUse")) and use["name"] in known:
                self._coerce(event.agent, known[use["name"]], use)

    def _coerce_call(self, event: BeforeToolCallEvent[Any]) -> None:
        if event.selected_tool and (call := self._coerce(event.agent, event.selected_tool, event.tool_use)).is_refused:
            event.cancel_tool = call.feedback()

    def _hand_off(self, event: BeforeToolCallEvent[Any]) -> None:
        tool = event.selected_tool
        if type(tool) is not DecoratedFunctionTool or tool.tool_name != event.tool_use["name"]:
            return
        if metadata := read_private(tool, "_metadata"):
            event.selected_tool = _StandIn(tool, self._hosted(tool), metadata)

    def _forget(self, event: AfterToolCallEvent[Any]) -> None:
        self._reported.get(event.agent, set()).discard(event.tool_use["toolUseId"])

    def _coerce(self, agent: object, tool: AgentTool, use: ToolUse) -> HostedCall:
        sent, kept = copy.copy(use.get("input")), {}
        if isinstance(sent, dict) and _BACKGROUND_KEY in sent:
            kept[_BACKGROUND_KEY] = sent.pop(_BACKGROUND_KEY)
        call = HostedCall(self._hosted(tool), sent)
        reported = self._reported.setdefault(agent, set())
        if use["toolUseId"] not in reported:
            reported.add(use["toolUseId"])
            call.report()
        if not call.is_refused and call.arguments is not sent:
            use["input"] = call.verdict.value | kept
        return call

    def _hosted(self, tool: AgentTool) -> HostedTool:
        function = getattr(tool, "__wrapped__", None)
        is_typed = function is not None
        # The types suffice, and the schema would mislead: it hides that an optional parameter takes null.
        host = Host((function,), builds=is_typed, drops_undeclared=is_typed, types_suffice=True)
        return self._tools.hosted(tool.tool_name, tool.tool_spec["inputSchema"].get("json"), function, host)


class _StandIn(DecoratedFunctionTool[Any, Any]):
    """Takes the place of a function's tool during one call, and builds the real types as plain pydantic would.

    Strands' own validation ignores the validators in `Annotated`, and so would convert what was left for them.
    """

    def __init__(self, tool: AgentTool, hosted: HostedTool, metadata: Any) -> None:
        assert hosted.function is not None
        self._hosted, self._model, self._validation = hosted, metadata.input_model, copy.copy(metadata)
        super().__init__(tool.tool_name, tool.tool_spec, hosted.function, self._validation)

    async def stream(self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any) -> ToolGenerator:
        # Checked again, since a hook may have edited it, and copied, since the function must not edit the history.
        call = HostedCall(self._hosted, copy.deepcopy(tool_use.get("input")))
        call.is_reported = True
        arguments = call.build()
        if call.is_refused:
            yield {"toolUseId": tool_use["toolUseId"], "status": "error", "content": [{"text": call.feedback()}]}
            return
        if self._hosted.unwrapped.coerced:
            self._validation.validate_input = lambda _: dict(arguments)
        else:  # Strands then dumps models to dicts, unless the tool has `typed_input`, and the function expects that.
            self._validation.input_model = lambda **_: self._model.model_construct(**arguments)
        events = super().stream(tool_use, invocation_state, **kwargs)
        with call.handing_off():  # The function starts before the first event.
            first = await anext(events)
        yield first
        async for event in events:
            yield event
