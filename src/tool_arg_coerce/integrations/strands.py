"""For Strands Agents: `Agent(hooks=[CoercionHooks()])`."""

import copy
import json
from collections.abc import AsyncGenerator
from functools import partial
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from typing_extensions import Unpack

from .._base import wording
from .._base.private import read_private
from .._base.values import ABSENT, default_for_call
from .._options import Options
from .._tool.descriptions import Host
from .._tool.hosted import HostedCall, Hosting
from .._tool.toolset import PerTool, ToolSet
from ._frameworks import requires
from ._mcp_calls import hints_in
from ._names import may_infer, meant_tool, refuse_unknown

with requires("strands-agents"):
    from strands.hooks import (
        AfterToolCallEvent,
        BeforeModelCallEvent,
        BeforeToolCallEvent,
        BeforeToolsEvent,
        HookOrder,
        HookProvider,
        HookRegistry,
    )
    from strands.middleware import InvokeModelContext, InvokeModelStage, ModelStopReason
    from strands.tools.decorator import DecoratedFunctionTool
    from strands.types.tools import AgentTool, ToolGenerator, ToolUse

__all__ = ["CoercionHooks"]

# Strands offers the model this key beside a tool's own, and takes it out after the hooks.
_BACKGROUND_KEY = "_background_execution"
# Argument text that is not JSON is kept under this key, since a call's input in the history must be an object.
_TEXT_KEY = "_unreadable_arguments"


class _Names(NamedTuple):
    """Those of one request and its reply."""

    offered: list[str]
    written: dict[str, str]  # what the model sent, by the id of each call whose name was put right


class CoercionHooks(HookProvider):
    """Coerces tool calls ahead of every other hook, so that interrupts and interventions see what will run.

    A refused call gets a result with `status="error"` and the feedback, though it may raise an interrupt first. Calls
    are refused under any stop reason but `tool_use` and `end_turn`. An unknown name is answered with the nearest ones,
    and gives an event with the code `unknown_tool`. Strands itself answers a name with forbidden characters.

    The model's message is rewritten. Argument text that is not JSON is repaired or refused, and the history keeps
    refused text under the key `_unreadable_arguments`.

    Validators in `Annotated` run, although Strands alone ignores them. A `@coerced` function gets its models as
    instances. Any other gets dicts, unless its tool has `typed_input=True`.

    Args:
        tools: Options for single tools, by the names that the model sees.
        **options: `Options` for all tools.

    Raises:
        TypeError, ValueError: An option is wrong.
    """

    def __init__(self, *, tools: PerTool = None, **options: Unpack[Options]) -> None:
        self._tools = ToolSet(options, tools)
        # The ids of each agent's calls that are reported but not yet over. An interrupt repeats the hooks.
        self._reported: WeakKeyDictionary[Any, set[str]] = WeakKeyDictionary()
        # For each agent that has our middleware, the names of its latest request.
        self._names: WeakKeyDictionary[Any, _Names] = WeakKeyDictionary()

    def register_hooks(self, registry: HookRegistry, **kwargs: Any) -> None:
        registry.add_callback(BeforeModelCallEvent, self._watch_model)
        registry.add_callback(BeforeToolsEvent, self._coerce_reply, order=HookOrder.SDK_FIRST)
        registry.add_callback(BeforeToolCallEvent, self._coerce_call, order=HookOrder.SDK_FIRST)
        registry.add_callback(BeforeToolCallEvent, self._hand_off, order=HookOrder.SDK_LAST)
        registry.add_callback(AfterToolCallEvent, self._finish_call)

    def _watch_model(self, event: BeforeModelCallEvent) -> None:
        if event.agent not in self._names:
            self._names[event.agent] = _Names([], {})
            event.agent.add_middleware(InvokeModelStage, self._read_reply)

    async def _read_reply(self, context: InvokeModelContext, call_model: Any) -> AsyncGenerator[Any, None]:
        """Put names right before any hook sees them, and keep argument text that is not JSON.

        Strands turns such text into `{}`, and the tool would then run on its defaults.
        """
        names = self._names[context.agent] = _Names([spec["name"] for spec in context.tool_specs], {})
        texts: dict[str, Any] = {}
        async for event in call_model(context):
            if streamed := event.get("current_tool_use"):
                texts[streamed.get("toolUseId")] = streamed.get("input")
            if isinstance(event, ModelStopReason):
                for use in (block["toolUse"] for block in event.message["content"] if "toolUse" in block):
                    if use["input"] == {} and _is_unreadable(text := texts.get(use["toolUseId"])):
                        use["input"] = {_TEXT_KEY: text}
                    if use["name"] not in names.offered and (name := self._meant(context.agent, use["name"], names)):
                        names.written[use["toolUseId"]], use["name"] = use["name"], name
                texts.clear()
            yield event

    def _meant(self, agent: Any, written: str, names: _Names) -> str | None:
        # Middleware that was added after ours runs nearer to the model, and has seen the mangled name.
        stages = read_private(agent, "_middleware_registry._handlers", "no tool's name is put right")
        if stages is ABSENT or read_private(stages[InvokeModelStage][-1], "handler") != self._read_reply:
            return None
        known = self._survey(agent)
        name = meant_tool(written or "", names.offered, known, self._tools)
        tool = known.get(name or "")
        return name if tool and may_infer(partial(self._hosted, tool), hasattr(tool, "mcp_tool")) else None

    def _coerce_reply(self, event: BeforeToolsEvent) -> None:
        known = self._survey(event.agent)
        for block in event.message["content"]:
            if (use := block.get("toolUse")) and use["name"] in known:
                self._coerce(event.agent, known[use["name"]], use)

    def _coerce_call(self, event: BeforeToolCallEvent[Any]) -> None:
        if self._tools.has_unmatched_names:  # A direct call, as `agent.tool.name()`, comes with no reply.
            self._survey(event.agent)
        if event.selected_tool and (call := self._coerce(event.agent, event.selected_tool, event.tool_use)).is_refused:
            event.cancel_tool = call.feedback()

    def _hand_off(self, event: BeforeToolCallEvent[Any]) -> None:
        tool = event.selected_tool
        if type(tool) is not DecoratedFunctionTool or tool.tool_name != event.tool_use["name"]:
            return
        hosted = self._hosted(tool)
        needed = ("_metadata.input_model", "_metadata.validate_input")
        loss = "only a @coerced function has its validators run"
        if hosted.function and all(read_private(tool, each, loss) is not ABSENT for each in needed):
            event.selected_tool = _StandIn(tool, hosted, read_private(tool, "_metadata"))

    def _finish_call(self, event: AfterToolCallEvent[Any]) -> None:
        self._reported.get(event.agent, set()).discard(event.tool_use["toolUseId"])
        name, names = event.tool_use["name"], self._names.get(event.agent)
        # Strands' own refusal names no tool. It is replaced only now, since a hook might have answered the call.
        if names and event.selected_tool is None and event.result["content"] == [{"text": f"Unknown tool: {name}"}]:
            event.result = {**event.result, "content": [{"text": refuse_unknown(name, names.offered, self._tools)}]}

    def _survey(self, agent: Any) -> dict[str, AgentTool]:
        known: dict[str, AgentTool] = agent.tool_registry.registry | agent.tool_registry.dynamic_tools
        self._tools.survey(known, lambda name: self._hosted(known[name]))
        return known

    def _coerce(self, agent: object, tool: AgentTool, use: ToolUse) -> HostedCall:
        sent, kept = copy.copy(use.get("input")), {}
        if isinstance(sent, dict) and _BACKGROUND_KEY in sent:
            kept[_BACKGROUND_KEY] = sent.pop(_BACKGROUND_KEY)
        is_text = isinstance(sent, dict) and sent.keys() == {_TEXT_KEY}
        hosted, reported = self._hosted(tool), self._reported.setdefault(agent, set())
        problem = wording.inexact_json() if is_text and not hosted.is_checked else None
        reports = use["toolUseId"] not in reported
        reported.add(use["toolUseId"])
        written = self._names[agent].written.pop(use["toolUseId"], None) if agent in self._names else None
        arguments = sent[_TEXT_KEY] if is_text else sent
        call = HostedCall(hosted, arguments, problem=problem, written=written, reports=reports)
        call.report()
        if not call.is_refused and call.arguments is not sent:
            use["input"] = call.verdict.value | kept
        return call

    def _hosted(self, tool: AgentTool) -> Hosting:
        function = read_private(tool, "__wrapped__") if isinstance(tool, DecoratedFunctionTool) else None
        is_typed, hints = function is not None, hints_in(tool.tool_spec.get("annotations"))
        host = Host((function,), builds=is_typed, drops_undeclared=is_typed, simplifies=True, annotations=hints)
        return self._tools.hosted(tool.tool_name, tool.tool_spec["inputSchema"].get("json"), function, host)


def _is_unreadable(text: str | None) -> bool:
    try:
        json.loads(text if text and text.strip() else "{}")
    except ValueError:
        return True
    return False


class _StandIn(DecoratedFunctionTool[Any, Any]):
    """Takes the place of a function's tool during one call, and builds the real types as plain pydantic would.

    Strands' own validation ignores the validators in `Annotated`, and so would convert what was left for them.
    """

    def __init__(self, tool: AgentTool, hosted: Hosting, metadata: Any) -> None:
        assert hosted.function is not None
        self._hosted, self._model, self._validation = hosted, metadata.input_model, copy.copy(metadata)
        super().__init__(tool.tool_name, tool.tool_spec, hosted.function, self._validation)

    async def stream(self, tool_use: ToolUse, invocation_state: dict[str, Any], **kwargs: Any) -> ToolGenerator:
        # Checked again, since a hook may have edited it, and copied, since the function must not edit the history.
        call = HostedCall(self._hosted, copy.deepcopy(tool_use.get("input")), reports=False)
        arguments = call.build()
        if call.is_refused:
            yield {"toolUseId": tool_use["toolUseId"], "status": "error", "content": [{"text": call.feedback()}]}
            return
        # No two calls may share a default list. `model_construct` would copy a sentinel too.
        optional = {name: each for name, each in self._model.model_fields.items() if not each.is_required()}
        defaults = {name: default_for_call(each.default) for name, each in optional.items() if not each.default_factory}
        arguments = defaults | arguments
        if call.unwrapped.coerced:
            self._validation.validate_input = lambda _: dict(arguments)
        else:  # Strands then dumps models to dicts, unless the tool has `typed_input`, and the function expects that.
            self._validation.input_model = lambda **_: self._model.model_construct(**arguments)
        events = super().stream(tool_use, invocation_state, **kwargs)
        with call.open():  # The function starts before the first event.
            first = await anext(events)
        yield first
        async for event in events:
            yield event
