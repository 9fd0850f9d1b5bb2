import inspect
from datetime import date
from typing import Annotated

import pytest

pytest.importorskip("langchain")

from langchain.agents import create_agent
from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    InterruptOnConfig,
    ToolCallLimitMiddleware,
)
from langchain.tools import InjectedState, InjectedStore, ToolRuntime
from langchain_core.messages import AIMessage, AIMessageChunk, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, InjectedToolArg, InjectedToolCallId, StructuredTool, Tool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, field_validator, v1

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
    if mode == "batched":
        return HumanInTheLoopMiddleware({"delete": rule})
    if "interrupt_mode" not in inspect.signature(HumanInTheLoopMiddleware).parameters:
        pytest.skip("this LangChain asks for all approvals at once")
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
    assert repaired == "deleted False" and "cut off" in cut and "tool" in unknown and "delete" in unknown


@pytest.mark.skipif("when" not in InterruptOnConfig.__annotations__, reason="needs conditional approvals")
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


def echo(args_schema):
    return StructuredTool(name="t", description="T.", args_schema=args_schema, func=lambda **args: str(args))


class Step(BaseModel):
    title: int = 0
    force: bool = False
    then: "Step | None" = None


class Plan(BaseModel):
    step: Step


@pytest.mark.parametrize("args_schema", [Plan, Plan.model_json_schema()])
def test_the_schema_is_exact_behind_a_recursive_reference_and_for_a_key_named_title(args_schema):
    calls = [("t", {"step": {"then": {"then": {"force": "false"}}}}), ("t", {"step": {"title": "5"}})]
    deep, titled = run([echo(args_schema)], calls, CoercionMiddleware(strict=True))
    assert "step.then.then.force: expected a boolean" in deep and "step.title: expected an integer" in titled


@pytest.mark.parametrize("options", [{}, {"extra": "drop"}])
@pytest.mark.parametrize("alias", ["max", AliasChoices("limit", "max"), AliasChoices("count", "max")])
def test_the_aliases_of_an_args_schema_are_accepted(alias, options):
    class Arguments(BaseModel):
        limit: int = Field(validation_alias=alias)

    assert run([echo(Arguments)], [("t", {"max": "5"})], CoercionMiddleware(**options)) == ["{'limit': 5}"]


def test_a_before_validator_beside_an_injected_parameter_gets_the_value_as_sent():
    @tool
    def pay(
        cents: Annotated[
            int, BeforeValidator(lambda sent: round(float(sent) * 100) if isinstance(sent, str) else sent)
        ],
        call_id: Annotated[str, InjectedToolCallId],
    ) -> str:
        """Pay."""
        return f"paid {cents}"

    assert run([pay], [("pay", {"cents": each}) for each in ("12.00", "12.50")]) == ["paid 1200", "paid 1250"]


def test_a_tool_of_one_string_and_a_model_of_pydantic_1():
    class Arguments(v1.BaseModel):
        count: int

    calls = [("say", {"__arg1": 5}), ("t", {"count": ["5"]})]
    assert run([Tool("say", repr, "Say."), echo(Arguments)], calls) == ["'5'", "{'count': 5}"]


def replies_to(message, way):
    """What a model is told of the calls in its message, and how many problems each event has."""
    events = []
    middleware = CoercionMiddleware(on_call=events.append)
    if way == "agent":
        model = drivers.langchain_model([])
        model.messages = iter([message, "done"])
        state = create_agent(model, [delete], middleware=[middleware]).invoke({"messages": ["go"]})
    else:
        message = middleware.coerce_message(message, [delete]) if way == "own graph" else message
        state = drivers.tool_node_graph([delete], middleware).invoke({"messages": [message]})
    return [reply.text for reply in drivers.langchain_replies(state)], [len(event.problems) for event in events]


@pytest.mark.parametrize("way", ["agent", "own graph", "tool node"])
@pytest.mark.parametrize(
    ("metadata", "runs"),
    [
        ({"finish_reason": "length"}, False),
        ({"finish_reason": "content_filter"}, False),
        ({"finish_reason": "SAFETY"}, False),
        ({"finish_reason": "brand_new"}, False),
        ({"stop_reason": "max_tokens"}, False),
        ({"stopReason": "guardrail_intervened"}, False),
        ({"done_reason": "length"}, False),
        ({"status": "incomplete"}, False),
        ({"finish_reason": "tool_calls"}, True),
        ({"stop_reason": "tool_use"}, True),
        ({"status": "completed"}, True),
    ],
    ids=str,
)
def test_no_call_of_a_reply_that_was_broken_off_runs(metadata, runs, way):
    message = drivers.langchain_message([("delete", {"force": True}), ("delete", {})])
    texts, problems = replies_to(message.model_copy(update={"response_metadata": metadata}), way)
    assert ["was not run" in text for text in texts] == [not runs] * 2 and problems == [int(not runs)] * 2


def test_a_streamed_call_that_langchain_completed_does_not_run():
    chunk = {"name": "delete", "args": '{"force": true', "id": "1", "index": 0}
    message = AIMessageChunk("", tool_call_chunks=[chunk], response_metadata={"finish_reason": "length"})
    assert message.tool_calls[0]["args"] == {"force": True}
    assert "cut off" in replies_to(message, "tool node")[0][0]


@pytest.mark.parametrize("text", ['{"force": true}', '{"force": true'])
def test_under_an_unknown_reason_not_even_whole_argument_text_runs(text):
    raw = {"id": "call0", "type": "function", "function": {"name": "delete", "arguments": text}}
    extras = {"response_metadata": {"finish_reason": "brand_new"}, "additional_kwargs": {"tool_calls": [raw]}}
    message = drivers.langchain_message([("delete", {"force": True})]).model_copy(update=extras)
    assert "brand_new" in replies_to(message, "agent")[0][0]


def test_a_tool_class_that_validates_nothing_has_its_types_built_by_coerced():
    class Book(BaseTool):
        name: str = "book"
        description: str = "Book."

        @coerced
        def _run(self, day: date) -> str:
            return repr(day)

    graph = drivers.tool_node_graph([Book()], CoercionMiddleware())
    state = graph.invoke({"messages": [drivers.langchain_message([("book", {"day": ["2030-01-02"]})])]})
    assert drivers.langchain_replies(state)[0].text == "datetime.date(2030, 1, 2)"


LEAKED = "delete<|channel|>commentary"


@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_mangled_name_is_no_way_around_an_approval(mode, order):
    events = []
    middleware = [approval(mode), CoercionMiddleware(on_call=events.append)][::order]
    model = drivers.langchain_model([(LEAKED, "{force: true}")])
    agent = create_agent(model, [delete], middleware=middleware, checkpointer=InMemorySaver())
    paused = agent.invoke({"messages": ["go"]}, THREAD)
    assert "'name': 'delete'" in str(paused["__interrupt__"]) and not drivers.langchain_replies(paused)
    decision = {"type": "approve"}
    state = agent.invoke(Command(resume={"decisions": [decision]} if mode == "batched" else decision), THREAD)
    assert drivers.langchain_replies(state) == [("deleted True", False)]
    assert [event.coercions[0].original for event in events] == [LEAKED]


@pytest.mark.parametrize("order", [1, -1])
def test_nor_around_a_limit(order):
    limit = ToolCallLimitMiddleware(tool_name="delete", run_limit=1)
    done, stopped = run([delete], [("delete", {}), (LEAKED, {})], *[limit, CoercionMiddleware()][::order])
    assert done == "deleted False" and "limit" in stopped


@pytest.mark.parametrize("is_last", [False, True])
def test_a_name_is_put_right_only_if_no_other_model_hook_has_seen_it(is_last):
    seen = []

    class Watching(AgentMiddleware):
        def wrap_model_call(self, request, handler):
            response = handler(request)
            seen.extend(call["name"] for call in response.result[0].tool_calls)
            return response

    (text,) = run([delete], [(LEAKED, {})], *[Watching(), CoercionMiddleware()][:: 1 if is_last else -1])
    assert (seen, text == "deleted False") == (["delete" if is_last else LEAKED], is_last)


class Offering(AgentMiddleware):
    def __init__(self, *offered):
        self.offered = list(offered)

    def wrap_model_call(self, request, handler):
        return handler(request.override(tools=self.offered))


needs_runtime_tools = pytest.mark.skipif("tools" not in ToolRuntime.__annotations__, reason="the runtime has no tools")


def test_a_mangled_name_reaches_no_tool_that_was_not_offered():
    assert run([delete], [(LEAKED, {})], Offering(), CoercionMiddleware()) != ["deleted False"]


@needs_runtime_tools
@pytest.mark.parametrize("name", ["delete", "functions.delete"])
def test_a_call_to_a_hidden_tool_reaches_no_other(name):
    remote = tool("cloud__delete")(delete.func)
    (text,) = run([delete, remote], [(name, {})], Offering(remote), CoercionMiddleware())
    assert "was not run" in text


def test_a_tool_that_is_given_as_a_definition_keeps_its_calls():
    tools = [tool("cloud__delete")(delete.func), {"type": "function", "function": {"name": "delete"}}]
    message = CoercionMiddleware().coerce_message(drivers.langchain_message([("delete", {})]), tools)
    assert message.tool_calls[0]["name"] == "delete"


def test_a_name_is_put_right_in_every_form_of_a_streamed_call_but_not_in_its_arguments():
    @tool
    def greet(name: str) -> str:
        """Greet."""

    name, text = "functions.greet", '{"name": "functions.greet"}'
    sent = AIMessageChunk(
        ["Hello.", {"type": "function_call", "name": name, "arguments": text, "call_id": "1"}],
        tool_call_chunks=[{"name": name, "args": text, "id": "1", "index": 0}],
        additional_kwargs={"tool_calls": [{"id": "1", "function": {"name": name, "arguments": text}}]},
    )
    message = CoercionMiddleware().coerce_message(sent, [greet])
    (raw,) = message.additional_kwargs["tool_calls"]
    forms = [message.content[1], *message.tool_calls, *message.tool_call_chunks, raw["function"]]
    assert [form["name"] for form in forms] == ["greet"] * 4 and message.tool_calls[0]["args"] == {"name": name}
    assert sent.content[1]["name"] == sent.tool_calls[0]["name"] == name


def test_other_middleware_may_still_answer_a_name_that_is_no_tools():
    class Answering(AgentMiddleware):
        def wrap_tool_call(self, request, handler):
            return ToolMessage("no such file", tool_call_id=request.tool_call["id"], status="error")

    assert run([delete], [("read", {})], CoercionMiddleware(), Answering()) == ["no such file"]
