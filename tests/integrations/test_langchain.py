from datetime import date
from typing import Annotated

import pytest

pytest.importorskip("langchain")

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain.tools import InjectedState, InjectedStore, ToolRuntime
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel, field_validator

from tests.integrations import drivers
from tests.support import obj
from tool_arg_coerce import Coercer, SchemaError, coerced
from tool_arg_coerce.integrations.langchain import CoercionMiddleware

THREAD = {"configurable": {"thread_id": "1"}}


@tool
def delete(force: bool = False) -> str:
    """Delete."""
    return f"deleted {force}"


def run(tools, calls, *middleware, is_async=False, **settings):
    agent = create_agent(
        drivers.langchain_model(calls), tools, middleware=middleware or [CoercionMiddleware()], **settings
    )
    return [reply.text for reply in drivers.langchain_replies(drivers.invoke(agent, {"messages": ["go"]}, is_async))]


def approval(mode="batched"):
    rule = {
        "allowed_decisions": ["approve", "edit"],
        "when": lambda request: request.tool_call["args"]["force"] is True,
    }
    return HumanInTheLoopMiddleware({"delete": rule}, interrupt_mode=mode)


@pytest.mark.parametrize("args", [{"force": "true"}, "{'force': True}"])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("order", [1, -1])
def test_an_approval_sees_what_will_run(mode, order, args):
    events = []
    middleware = [approval(mode), CoercionMiddleware(on_call=events.append)][::order]
    model = drivers.langchain_model([("delete", args)])
    agent = create_agent(model, [delete], middleware=middleware, checkpointer=InMemorySaver())
    paused = agent.invoke({"messages": ["go"]}, THREAD)
    assert "'args': {'force': True}" in str(paused["__interrupt__"]) and not drivers.langchain_replies(paused)
    decision = {"type": "approve"}
    state = agent.invoke(Command(resume={"decisions": [decision]} if mode == "batched" else decision), THREAD)
    assert drivers.langchain_replies(state) == [("deleted True", False)]
    assert [len(event.coercions) for event in events] == [1]


def test_a_reviewers_edit_is_checked_too():
    model = drivers.langchain_model([("delete", {"force": True})])
    agent = create_agent(model, [delete], middleware=[approval(), CoercionMiddleware()], checkpointer=InMemorySaver())
    agent.invoke({"messages": ["go"]}, THREAD)
    edit = {"type": "edit", "edited_action": {"name": "delete", "args": {"force": "maybe"}}}
    (reply,) = drivers.langchain_replies(agent.invoke(Command(resume={"decisions": [edit]}), THREAD))
    assert reply.is_error and "force: expected a boolean" in str(reply.text)


@pytest.mark.parametrize("is_async", [False, True])
def test_argument_text_that_is_not_json(is_async):
    calls = [("delete", "{force: false,}"), ("delete", '{"force": tr'), ("unknown", {})]
    repaired, cut, unknown = run([delete], calls, is_async=is_async)
    assert repaired == "deleted False" and "cut off" in cut and "not a valid tool" in unknown


def test_a_tool_that_the_model_hook_never_saw_converts_nothing():
    class Hiding(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            return handler(request.override(tools=[]))

    calls = [("delete", {"force": "true"}), ("delete", {"force": False})]
    refused, done = run([delete], calls, approval(), Hiding(), CoercionMiddleware())
    assert "Send true, without quotes" in refused and done == "deleted False"


def test_a_graph_of_ones_own_coerces_before_its_approval():
    events = []
    middleware = CoercionMiddleware(on_call=events.append)
    sent = drivers.langchain_message([("delete", {"force": "true"}), ("delete", "{")])
    message = middleware.coerce_message(sent, [delete])
    assert [call["args"] for call in message.tool_calls] == [{"force": True}]
    assert message.invalid_tool_calls == sent.invalid_tool_calls and sent.tool_calls[0]["args"] == {"force": "true"}
    assert middleware.coerce_message(message, [delete]) is message
    state = drivers.tool_node_graph([delete], middleware).invoke({"messages": [message]})
    assert drivers.langchain_replies(state) == [("deleted True", False)] and len(events) == 2


def test_calls_that_share_an_id_are_all_coerced():
    sent = AIMessage("", tool_calls=[{"name": "delete", "args": {"force": word}, "id": ""} for word in ("no", "yes")])
    message = CoercionMiddleware().coerce_message(sent, [delete])
    assert [call["args"]["force"] for call in message.tool_calls] == [False, True]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_injected_parameters_pass_through(decorate):
    def look(
        count: int,
        config: RunnableConfig,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        messages: Annotated[list, InjectedState("messages")],
        store: Annotated[object, InjectedStore()],
        call_id: Annotated[str, InjectedToolCallId],
        user: Annotated[str, InjectedToolArg] = "ann",
    ) -> str:
        """Look."""
        return f"{count!r} {'configurable' in config} {runtime.tool_call_id} {call_id} {len(messages)} {user}"

    assert list(Coercer(look).schema["properties"]) == ["count"]
    middleware = [CoercionMiddleware(extra="forbid")]
    replies = run([tool(decorate(look))], [("look", {"count": ["5"]})], *middleware, store=InMemoryStore())
    assert replies == ["5 True call0 call0 2 ann"]


def test_a_subclass_with_a_schema_of_its_own():
    class Arguments(BaseModel):
        seconds: int
        force: bool = False

        @field_validator("seconds", mode="before")
        @classmethod
        def without_unit(cls, value):
            return str(value).removesuffix("s")

    class Wait(BaseTool):
        name: str = "wait"
        description: str = "Wait."
        args_schema: type = Arguments

        @coerced(strict={"force"})
        def _run(self, seconds, force):
            return f"{seconds} {force}"

    done, refused = run([Wait()], [("wait", {"seconds": 5}), ("wait", {"seconds": 5, "force": "true"})])
    assert done == "5 False" and "Send true" in refused
    plain = StructuredTool(name="wait", description="Wait.", args_schema=Arguments, func=lambda **args: str(args))
    assert run([plain], [("wait", {"seconds": "5s"})]) == ["{'seconds': 5, 'force': False}"]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_json_schema_tool_builds_nothing_so_coerced_does(is_async):
    @coerced
    def plan(day: date, count: int) -> str:
        return f"{day!r} {count}"

    planning = StructuredTool(
        name="plan", description="Plan.", args_schema=obj(day="string", count="integer"), func=plan
    )
    calls = [("plan", {"day": "2030-01-02", "count": "1"}), ("plan", {"day": "2030-02-31", "count": 1})]
    done, refused = run([planning], calls, is_async=is_async)
    assert done == "datetime.date(2030, 1, 2) 1" and "was not run:\n- day: " in refused


def test_a_broken_schema_is_passed_over_unless_the_tool_is_strict():
    broken = StructuredTool(name="t", description="T.", args_schema=obj(count="intger"), func=lambda **args: str(args))
    assert run([broken], [("t", {"count": "1"}), ("t", "{count: 1}")])[0] == "{'count': '1'}"
    with pytest.raises(SchemaError, match="t is strict, but its schema cannot be used"):
        run([broken], [("t", {"count": "1"})], CoercionMiddleware(strict={"count"}))
