import dataclasses
from datetime import date
from typing import Annotated

import pytest

pytest.importorskip("strands")

from pydantic import AfterValidator, BaseModel
from strands import Agent, ToolContext, tool
from strands.hooks import AfterModelCallEvent, BeforeToolCallEvent, BeforeToolsEvent
from strands.middleware import InvokeModelStage
from strands.tools.executors import SequentialToolExecutor
from strands.tools.tools import PythonAgentTool
from strands.vended_interventions.hitl import HumanInTheLoop

from tests.integrations import drivers
from tests.support import obj
from tool_arg_coerce import Coercer, coerced
from tool_arg_coerce.integrations.strands import CoercionHooks


def delete(force: bool = False) -> str:
    return f"deleted {force}"


def agent_for(tool, *calls, hooks=None, **settings):
    calls = [(tool.tool_name, args) for args in calls]
    return drivers.strands_agent([tool], calls, hooks or [CoercionHooks()], **settings)


def replies(agent):
    agent("go")
    return [reply.text for reply in drivers.strands_replies(agent)]


@pytest.mark.parametrize("args", [{"force": "true"}, {"arguments": {"force": "on"}}])
@pytest.mark.parametrize("kind", [BeforeToolCallEvent, BeforeToolsEvent])
def test_an_interrupt_sees_what_will_run(kind, args):
    def ask(event):
        use = event.tool_use if kind is BeforeToolCallEvent else event.message["content"][0]["toolUse"]
        if use["input"].get("force") is True:
            event.interrupt("approval", reason=use["input"])

    class Approval:
        def register_hooks(self, registry):
            registry.add_callback(kind, ask)

    events = []
    hooks = [Approval(), CoercionHooks(on_call=events.append)]
    agent = agent_for(tool(coerced(delete, on_call=events.append)), args, hooks=hooks)
    (interrupt,) = agent("go").interrupts
    assert interrupt.reason == {"force": True} and not drivers.strands_replies(agent)
    agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert drivers.strands_replies(agent) == [("deleted True", False)]
    assert [bool(event.coercions) for event in events] == [True]


def test_the_human_in_the_loop_is_shown_what_will_run():
    agent = agent_for(tool(delete), {"force": "true"}, interventions=[HumanInTheLoop()])
    (interrupt,) = agent("go").interrupts
    assert '"force": true' in interrupt.reason


def test_a_later_hooks_edit_reaches_a_coerced_function_and_is_checked():
    def edit(event: BeforeToolCallEvent):
        event.tool_use["input"] = {"force": "maybe" if event.tool_use["input"] else True}

    agent = agent_for(tool(coerced(delete)), {}, {"force": False})
    agent.hooks.add_callback(BeforeToolCallEvent, edit)
    done, refused = replies(agent)
    assert done == "deleted True" and "force: expected a boolean" in refused


class Payment(BaseModel):
    cents: Annotated[int, AfterValidator(lambda amount: amount * 100)]


def pay(payment: Payment, day: date | None = date(2030, 1, 1)) -> str:
    return f"{payment!r} {day}"


@pytest.mark.parametrize("settings", [{}, {"tool_executor": SequentialToolExecutor()}])
def test_a_coerced_function_gets_its_real_types_built_once(settings):
    calls = [{"payment": {"cents": "5"}, "day": day} for day in (None, "2030-02-31")]
    done, refused = replies(agent_for(tool(coerced(pay)), *calls, **settings))
    assert done == "Payment(cents=500) None" and "was not run:\n- day: " in refused


def test_a_plain_function_gets_what_strands_gives_it():
    assert replies(agent_for(tool(pay), {"payment": '{"cents": "5"}', "day": None})) == ["{'cents': 500} None"]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_the_context_and_the_agent_pass_through_to_a_tool_that_streams(decorate):
    async def look(count: int, context: ToolContext, agent: Agent):
        yield "started"
        yield f"{count!r} {context.tool_use['toolUseId']} {type(agent).__name__}"

    assert list(Coercer(look).schema["properties"]) == ["count"]
    assert replies(agent_for(tool(decorate(look), context="context"), {"count": ["5"]})) == ["5 call0 Agent"]


def test_a_decorated_method_keeps_its_strictness():
    class Files:
        @tool
        @coerced(strict=True)
        def delete(self, force: bool) -> str:
            return "deleted"

    refused, done = replies(agent_for(Files().delete, {"force": "true"}, {"force": True}))
    assert "Send true, without quotes" in refused and done == "deleted"


def test_a_tool_made_from_a_specification():
    def count(use, **state):
        return {"toolUseId": use["toolUseId"], "status": "success", "content": [{"text": repr(use["input"])}]}

    spec = {"name": "count", "description": "Count.", "inputSchema": {"json": obj(count="integer")}}
    done, refused = replies(agent_for(PythonAgentTool("count", spec, count), {"count": "5"}, {"count": True}))
    assert done == "{'count': 5}" and "count: expected an integer" in refused


@pytest.mark.parametrize("reason", ["content_filtered", "guardrail_intervened"])
def test_strands_itself_runs_no_call_of_a_reply_that_was_broken_off(reason):
    assert replies(agent_for(tool(delete), {"force": True}, stop_reason=reason)) == []


def test_a_call_that_the_model_sends_to_the_background():
    ran = []

    def count(number: Annotated[int, AfterValidator(lambda each: each * 100)]) -> None:
        ran.append(number)

    args = {"number": ["5"], "_background_execution": True}
    agent = agent_for(tool(coerced(count)), args, background_tasks=True)
    agent("go")
    assert "background" in str(agent.messages[2]).lower() and ran == [500]


def clear(pattern: str = "*", depth: int = 1) -> str:
    return f"cleared {pattern} {depth}"


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_text_that_is_not_json_is_repaired_or_refused_and_never_runs_on_the_defaults(decorate):
    events = []
    texts = "{'pattern': 'a'}", '{"pattern": "a", "dep', "all of them", "", "{ }"
    agent = agent_for(tool(decorate(clear)), *texts, hooks=[CoercionHooks(on_call=events.append)])
    repaired, cut, prose, *empty = replies(agent)
    assert (repaired, empty) == ("cleared a 1", ["cleared * 1"] * 2)
    assert "was not run" in cut and "was not run" in prose and len(events) == len(texts)
    assert all(type(block["toolUse"]["input"]) is dict for block in agent.messages[1]["content"])


def test_a_strict_tool_takes_no_such_text_from_hooks_that_were_added_late():
    agent = drivers.strands_agent([tool(coerced(clear, strict=True))], [("clear", "{'pattern': 'a'}")], [])
    agent.hooks.add_hook(CoercionHooks())
    assert "was not run" in replies(agent)[0]


def test_such_text_is_still_refused_by_another_agent_that_resumes_the_history():
    first = agent_for(tool(clear), '{"pattern": "a", "dep')
    replies(first)
    assert "was not run" in replies(agent_for(tool(clear), first.messages[1]["content"][0]["toolUse"]["input"]))[0]


def test_no_two_calls_share_a_default():
    @coerced
    def tag(name: str, tags: list[str] = []) -> str:  # noqa: B006
        tags.append(name)
        return str(tags)

    assert replies(agent_for(tool(tag), {"name": "a"}, {"name": "b"})) == ["['a']", "['b']"]


def test_if_a_tool_hides_its_function_we_say_so_once_and_convert_nothing(caplog):
    hiding = tool(coerced(delete, strict=True))
    del hiding.__wrapped__
    refused, done = replies(agent_for(hiding, {"force": "true"}, {"force": True}))
    assert "Send true" in refused and done == "deleted True" and caplog.text.count("has no __wrapped__") == 1


LEAKED = "delete<|channel|>commentary"


def mangling(*hooks, name=LEAKED, tools=None, **settings):
    return drivers.strands_agent(tools or [tool(delete)], [(name, {})], [*hooks] or [CoercionHooks()], **settings)


@pytest.mark.parametrize("kind", [BeforeToolCallEvent, BeforeToolsEvent])
def test_a_mangled_name_is_no_way_around_an_interrupt(kind):
    def ask(event):
        use = event.tool_use if kind is BeforeToolCallEvent else event.message["content"][0]["toolUse"]
        if use["name"] == "delete":
            event.interrupt("approval")

    events = []
    agent = mangling(CoercionHooks(on_call=events.append))
    agent.hooks.add_callback(kind, ask)
    (interrupt,) = agent("go").interrupts
    assert not drivers.strands_replies(agent)
    agent([{"interruptResponse": {"interruptId": interrupt.id, "response": "yes"}}])
    assert drivers.strands_replies(agent) == [("deleted False", False)] and LEAKED not in str(agent.messages)
    assert [[each.original for each in event.coercions] for event in events] == [[LEAKED]]


def test_a_model_hook_sees_the_right_name_and_its_retry_is_one_call():
    def retry_once(event):
        seen.extend(each["toolUse"]["name"] for each in event.stop_response.message["content"] if "toolUse" in each)
        event.retry = len(seen) == 1

    seen, events = [], []
    agent = mangling(CoercionHooks(on_call=events.append))
    agent.hooks.add_callback(AfterModelCallEvent, retry_once)
    assert replies(agent) == ["deleted False"] and seen == ["delete"] * 2
    assert [len(event.coercions) for event in events] == [1]


@pytest.mark.parametrize("is_late", [False, True])
def test_a_name_is_put_right_only_if_no_other_middleware_has_seen_it(is_late):
    async def watch(context, call_model):
        async for event in call_model(context):
            yield event

    agent = mangling()
    if is_late:
        agent("go")
        agent.messages.clear()
    agent.add_middleware(InvokeModelStage, watch)
    assert (replies(agent) == ["deleted False"]) != is_late


def test_a_mangled_name_reaches_neither_a_hidden_tool_nor_its_namesake():
    def hide(context):
        return dataclasses.replace(
            context, tool_specs=[each for each in context.tool_specs if each["name"] != "delete"]
        )

    agent = mangling(tools=[tool(delete), tool(delete, name="cloud__delete")])
    agent.add_middleware(InvokeModelStage.Input, hide)
    assert "invalid tool name" in replies(agent)[0]


def test_nor_a_function_that_cannot_be_looked_up():
    hidden = PythonAgentTool("delete", tool(delete).tool_spec, lambda use, **state: coerced(delete, strict=True)())
    assert "invalid tool name" in replies(mangling(tools=[hidden]))[0]
