import asyncio
import json
from typing import Annotated

import pytest

pytest.importorskip("agents")

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    Runner,
    ToolGuardrailFunctionOutput,
    WebSearchTool,
    function_tool,
    tool_input_guardrail,
)
from agents.testing import ScriptedModel, assistant_message, function_call
from agents.tool_context import ToolContext
from pydantic import AfterValidator, BaseModel

from tests.integrations import drivers
from tests.support import obj
from tool_arg_coerce import Coercer, SchemaError, coerced
from tool_arg_coerce.integrations.openai_agents import coerce_tools


def delete(force: bool) -> str:
    return f"deleted {force}"


def start(tools, *calls):
    agent = drivers.openai_agent(tools, [(tools[0].name, args) for args in calls])
    return agent, asyncio.run(Runner.run(agent, "go"))


def outputs(tools, *calls):
    return [reply.text for reply in drivers.openai_replies(start(tools, *calls)[1])]


def is_forced(context, params, call_id):
    return params.get("force") is True


async def is_forced_async(context, params, call_id):
    return is_forced(context, params, call_id)


@pytest.mark.parametrize("args", [{"force": "true"}, {"arguments": {"force": True}}, "{'force': True}"])
@pytest.mark.parametrize("policy", [is_forced, is_forced_async, True])
def test_an_approval_sees_what_will_run(policy, args):
    events = []
    agent, paused = start(coerce_tools([function_tool(delete, needs_approval=policy)], on_call=events.append), args)
    (interruption,) = paused.interruptions
    assert not drivers.openai_replies(paused)
    state = paused.to_state()
    state.approve(interruption)
    assert drivers.openai_replies(asyncio.run(Runner.run(agent, state)))[0].text == "deleted True"
    assert len(events) == 1


def test_nobody_is_asked_about_a_harmless_or_a_refused_call():
    tools = coerce_tools([function_tool(delete, needs_approval=is_forced)])
    assert outputs(tools, {"force": "no"}) == ["deleted False"]
    tools = coerce_tools([function_tool(coerced(delete, strict=True), needs_approval=True)])
    assert "Send true" in outputs(tools, {"force": "true"})[0]


def test_the_sdk_still_asks_when_a_default_changes_what_the_policy_saw():
    @function_tool(needs_approval=is_forced)
    def wipe(force: bool = True) -> str:
        return "wiped"

    assert start([wipe], {})[1].interruptions and start(coerce_tools([wipe]), {})[1].interruptions


def test_a_guardrail_sees_what_will_run():
    events, seen = [], []

    @tool_input_guardrail
    def no_force(data):
        seen.append(data.context.tool_call.arguments)
        if json.loads(data.context.tool_arguments)["force"] is True:
            return ToolGuardrailFunctionOutput.reject_content("stopped")
        return ToolGuardrailFunctionOutput.allow()

    tools = coerce_tools([function_tool(delete, tool_input_guardrails=[no_force])], on_call=events.append)
    stopped, done, refused = outputs(tools, {"force": "true"}, '{"force": false}', {"force": "maybe"})
    assert (stopped, done) == ("stopped", "deleted False") and "force: expected a boolean" in refused
    assert sorted(seen) == ['{"force": false}', '{"force": true}']
    assert sorted(len(event.problems) for event in events) == [0, 1]


def test_a_refusal_is_excused_from_the_output_schema():
    class Answer(BaseModel):
        done: bool

    @function_tool(output_type=Answer)
    def tool(force: bool) -> Answer:
        return Answer(done=force)

    done, refused = outputs(coerce_tools([tool]), {"force": "yes"}, {"force": "maybe"})
    assert json.loads(done) == {"done": True} and "was not run" in refused


@pytest.mark.parametrize("kind", [RunContextWrapper[None], ToolContext])
def test_the_context_passes_through(kind):
    @coerced
    def tool(context: kind, count: int) -> str:
        return f"{context.tool_arguments} {count}"

    assert list(Coercer(tool).schema["properties"]) == ["count"]
    assert outputs(coerce_tools([function_tool(tool)]), {"count": "5"}) == ['{"count": 5} 5']


def test_an_undeclared_key_does_not_vanish_without_a_strict_schema():
    tools = [function_tool(delete, strict_mode=False)]
    assert "dry_run: expected only the keys" in outputs(coerce_tools(tools), {"force": True, "dry_run": True})[0]
    assert outputs(coerce_tools(tools, extra="drop"), {"force": True, "trace": 1}) == ["deleted True"]


def test_a_tool_made_by_hand_around_a_strict_function():
    strict = coerced(delete, strict={"force"})

    async def invoke(context, text):
        return strict(**json.loads(text))

    tools = coerce_tools([FunctionTool("delete", "Delete.", obj(force="boolean"), invoke)])
    refused, done = outputs(tools, {"force": "true"}, {"force": True})
    assert "Send true" in refused and done == "deleted True"


def test_coercing_twice_loosens_nothing_and_counts_once():
    events = []
    tools = coerce_tools([function_tool(coerced(delete, strict=True))], on_call=events.append)
    refused, done = outputs(coerce_tools(tools, on_call=events.append), {"force": "true"}, {"force": True})
    assert "Send true" in refused and done == "deleted True" and len(events) == 2


def test_the_originals_and_hosted_tools_are_left_alone():
    original, hosted = function_tool(delete), WebSearchTool()
    assert coerce_tools([original, hosted])[1] is hosted
    assert original.__wrapped__ is delete and "was not run" not in outputs([original], {"force": "maybe"})[0]


def test_mistakes_in_the_options_show_at_once():
    tools = [function_tool(delete)]
    with pytest.raises(ValueError, match='Unknown tool "delte"; did you mean "delete"'):
        coerce_tools(tools, tools={"delte": {"strict": True}})
    with pytest.raises(ValueError, match='"forse"; did you mean "force"'):
        coerce_tools(tools, tools={"delete": {"strict": {"forse"}}})
    broken = FunctionTool("t", "T.", obj(count="intger"), tools[0].on_invoke_tool, strict_json_schema=False)
    with pytest.raises(SchemaError, match="t is strict"):
        coerce_tools([broken], strict=True)


@pytest.mark.parametrize("status", ["incomplete", "completed"])
def test_a_call_that_says_it_was_cut_off_does_not_run(status):
    call = function_call("delete", '{"force": true}', call_id="1").model_copy(update={"status": status})
    model = ScriptedModel([[call], [assistant_message("done")]])
    agent = Agent("test", model=model, tools=coerce_tools([function_tool(delete)]))
    (reply,) = drivers.openai_replies(asyncio.run(Runner.run(agent, "go")))
    assert "cut off" in reply.text if status == "incomplete" else reply.text == "deleted True"


def test_an_inner_adapters_options_hold():
    tools = coerce_tools(coerce_tools([function_tool(delete)], strict=True))
    assert "Send true" in outputs(tools, {"force": "true"})[0]


def test_a_policy_decides_for_a_coerced_function_unless_a_validator_changes_what_it_saw():
    def flipped(force: Annotated[bool, AfterValidator(lambda on: not on)]) -> str:
        return "deleted"

    tools = coerce_tools([function_tool(coerced(delete), needs_approval=is_forced)])
    assert outputs(tools, {"force": "no"}) == ["deleted False"]
    tools = coerce_tools([function_tool(coerced(flipped), needs_approval=is_forced)])
    assert start(tools, {"force": False})[1].interruptions


def test_without_the_adapter_no_policy_lets_a_coerced_function_run_on_a_value_that_it_did_not_see():
    assert start([function_tool(coerced(delete), needs_approval=is_forced)], {"force": "true"})[1].interruptions
