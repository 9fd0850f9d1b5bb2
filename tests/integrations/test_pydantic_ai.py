import asyncio
import sys
from dataclasses import replace
from datetime import date
from typing import Annotated

import pytest

pytest.importorskip("pydantic_ai")

from pydantic import AfterValidator, BaseModel, ConfigDict, StrictBool
from pydantic_ai import (
    Agent,
    ApprovalRequired,
    DeferredToolRequests,
    DeferredToolResults,
    ExternalToolset,
    FunctionToolset,
    ModelMessagesTypeAdapter,
    ModelRetry,
    RunContext,
    Tool,
    ToolDefinition,
)
from pydantic_ai.capabilities import AbstractCapability, Hooks
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from tests.integrations import drivers
from tests.support import obj
from tool_arg_coerce import Coercer, coerced
from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability


def agent_for(calls, *capabilities, **settings):
    model = drivers.pydantic_ai_model(calls)
    capabilities = capabilities or [CoercionCapability()]
    return Agent(model, capabilities=capabilities, output_type=[str, DeferredToolRequests], **settings)


def run(tool, *calls, **settings):
    agent = agent_for([("tool", args) for args in calls], **settings or {"tools": [tool]})
    return [reply.text for reply in drivers.pydantic_ai_replies(asyncio.run(agent.run("go")))]


def delete(force: bool) -> str:
    return f"deleted {force}"


class Policy(AbstractCapability):
    async def after_tool_validate(self, ctx, *, call, tool_def, args):
        if call.args_as_dict()["force"] is True and not ctx.tool_call_approved:
            raise ApprovalRequired
        return args


def capabilities_can_ask_for_approval():
    agent = agent_for([("delete", {"force": True})], Policy(), toolsets=[FunctionToolset([delete])])
    try:
        return bool(asyncio.run(agent.run("go")).output.approvals)
    except ApprovalRequired:
        return False


@pytest.mark.parametrize("args", [{"force": "true"}, '{"arguments": {"force": "on"}}'])
@pytest.mark.parametrize("kind", ["toolset", "always", "capability"])
def test_an_approver_sees_what_will_run(kind, args):
    if kind == "capability" and not capabilities_can_ask_for_approval():
        pytest.skip("in this Pydantic AI a capability cannot ask for approval")
    events = []
    toolset = FunctionToolset([Tool(coerced(delete, on_call=events.append), requires_approval=kind == "always")])
    if kind == "toolset":
        toolset = toolset.approval_required(lambda ctx, definition, args: args["force"] is True)
    capabilities = [Policy()] * (kind == "capability") + [CoercionCapability(on_call=events.append)]
    agent = agent_for([("delete", args)], *capabilities, toolsets=[toolset])
    paused = asyncio.run(agent.run("go"))
    assert [call.args_as_dict() for call in paused.output.approvals] == [{"force": True}]
    approved = DeferredToolResults(approvals={"call0": True})
    result = asyncio.run(agent.run(message_history=paused.all_messages(), deferred_tool_results=approved))
    assert drivers.pydantic_ai_replies(result) == [("deleted True", False)]
    assert [bool(event.coercions) for event in events] == [True]


def test_a_refusal_comes_before_an_approval_also_in_a_dynamic_prefixed_toolset():
    toolset = FunctionToolset([Tool(coerced(delete, strict=True), requires_approval=True)]).prefixed("files")
    result = asyncio.run(agent_for([("files_delete", {"force": "true"})], toolsets=[lambda ctx: toolset]).run("go"))
    assert result.output == "done" and "Send true" in drivers.pydantic_ai_replies(result)[0].text


def test_an_external_tool_is_handed_coerced_arguments():
    toolset = ExternalToolset([ToolDefinition(name="tool", parameters_json_schema=obj(count="integer"))])
    result = asyncio.run(agent_for([("tool", {"count": "5"})], toolsets=[toolset]).run("go"))
    assert [call.args for call in result.output.calls] == [{"count": 5}]


class Query(BaseModel):
    query: str
    limit: int


def test_a_sole_model_parameter_is_flattened():
    def find(query: Query) -> str:
        return repr(query)

    args = {"query": "a", "limit": "1"}
    assert run(Tool(coerced(find), name="tool"), args) == ["Query(query='a', limit=1)"]
    assert ": 1, without quotes" in run(Tool(coerced(find, strict={"query"}), name="tool"), args)[0]


def test_text_stays_text_for_a_model_with_a_strict_field():
    class Day(BaseModel):
        model_config = ConfigDict(strict=True)
        day: date

    def tool(when: Day, count: int) -> str:
        return f"{when.day!r} {count}"

    assert run(tool, '{"when": {"day": "2030-01-02"}, "count": "1"}') == ["datetime.date(2030, 1, 2) 1"]


def test_the_run_context_passes_through():
    @coerced
    def tool(ctx: RunContext[None], count: int) -> str:
        return f"{ctx.tool_name} {count}"

    assert list(Coercer(tool).schema["properties"]) == ["count"]
    assert run(tool, {"count": ["5"]}) == ["tool 5"]


def test_a_prepared_schema_is_enforced():
    async def narrow(ctx, definition):
        definition.parameters_json_schema["properties"]["count"]["maximum"] = 3
        return definition

    def tool(count: int) -> str:
        return "ran"

    assert "at most 3" in run(Tool(tool, prepare=narrow), {"count": "5"})[0]


def test_a_tool_from_a_schema_builds_nothing_so_coerced_does():
    @coerced
    def plan(day: date, count: int) -> str:
        return f"{day!r} {count}"

    tool = Tool.from_schema(plan, "tool", "Plan.", obj(day="string", count="integer"))
    done, refused = run(tool, {"day": "2030-01-02", "count": "1"}, {"day": "2030-02-31", "count": 1})
    assert done == "datetime.date(2030, 1, 2) 1" and "was not run:\n- day: " in refused


def test_a_streamed_call_is_reported_once():
    async def stream(messages, info):
        if len(messages) == 1:
            yield {0: DeltaToolCall("delete", '{"force": "tr')}
            yield {0: DeltaToolCall(json_args='ue"}')}
        else:
            yield "done"

    async def streamed():
        async with agent.run_stream("go") as result:
            await result.get_output()
            return drivers.pydantic_ai_replies(result)

    events = []
    capability = CoercionCapability(on_call=events.append)
    agent = Agent(FunctionModel(stream_function=stream), tools=[delete], capabilities=[capability])
    assert asyncio.run(streamed()) == [("deleted True", False)] and len(events) == 1


@pytest.mark.parametrize(
    ("ending", "args", "runs"),
    [
        ({"finish_reason": "length"}, {"force": True}, False),
        ({"finish_reason": "length"}, '{"force": true}', False),
        ({"finish_reason": "content_filter"}, {"force": True}, False),
        ({"finish_reason": "error"}, {"force": True}, False),
        ({"provider_details": {"finish_reason": "SAFETY"}}, {"force": True}, False),
        ({"provider_details": {"finish_reason": "brand_new"}}, {"force": True}, False),
        ({"provider_details": {"finish_reason": "brand_new"}}, '{"force": true}', False),
        ({"finish_reason": "tool_call"}, {"force": True}, True),
    ],
    ids=str,
)
def test_no_call_of_a_reply_that_was_broken_off_runs(ending, args, runs):
    events = []
    model = drivers.pydantic_ai_model([("delete", args)], **ending)
    agent = Agent(model, tools=[delete], capabilities=[CoercionCapability(on_call=events.append)])
    (reply,) = drivers.pydantic_ai_replies(asyncio.run(agent.run("go")))
    assert reply.text == "deleted True" if runs else "was not run" in reply.text
    assert [bool(event.problems) for event in events] == [not runs]


def test_if_a_tool_hides_its_validator_we_say_so_once_and_convert_nothing(caplog):
    class Reorganised(Tool):
        def __getattribute__(self, name):
            is_ours = sys._getframe(1).f_globals["__name__"].startswith("tool_arg_coerce")
            if is_ours and name == "function_schema":
                raise AttributeError(name)
            return super().__getattribute__(name)

    def wipe(force: StrictBool) -> str:
        return "wiped"

    refused, done = run(Reorganised(wipe, name="tool"), {"force": "true"}, {"force": True})
    assert "Send true" in refused and done == "wiped" and caplog.text.count("has no function_schema.validator") == 1


def test_a_validator_of_an_unknown_kind_changes_no_value(caplog):
    @coerced(strict={"force"})
    def pay(amount: Annotated[int, AfterValidator(lambda dollars: dollars * 100)], force: bool) -> str:
        return f"paid {amount}"

    tool = Tool(pay, name="tool")
    inner = tool.function_schema.validator
    methods = {"validate_python": inner.validate_python, "validate_json": inner.validate_json}
    tool.function_schema.validator = type("Opaque", (), {name: staticmethod(each) for name, each in methods.items()})()
    done, refused = run(tool, {"amount": "5", "force": True}, {"amount": 5, "force": "true"})
    assert done == "paid 500" and "Send true" in refused and caplog.text.count("Opaque has no") == 1


LEAKED = "delete<|channel|>commentary"


@pytest.mark.parametrize("is_streamed", [False, True])
def test_a_mangled_name_is_no_way_around_an_approval(is_streamed):
    async def listen(ctx, stream):
        async for _ in stream:
            pass

    events, streaming = [], {"event_stream_handler": listen} if is_streamed else {}
    tools = [Tool(delete, requires_approval=True)]
    agent = agent_for([(LEAKED, {"force": "true"})], CoercionCapability(on_call=events.append), tools=tools)
    paused = asyncio.run(agent.run("go", **streaming))
    assert [(call.tool_name, call.args_as_dict()) for call in paused.output.approvals] == [("delete", {"force": True})]
    history = ModelMessagesTypeAdapter.validate_json(paused.all_messages_json())
    answers = DeferredToolResults(approvals={"call0": True})
    result = asyncio.run(agent.run(message_history=history, deferred_tool_results=answers, **streaming))
    assert drivers.pydantic_ai_replies(result) == [("deleted True", False)]
    assert [call.tool_name for call in result.all_messages()[1].tool_calls] == ["delete"]
    assert [[each.rule for each in event.coercions] for event in events] == [["tool_name", "text_to_boolean"]]


def texts_beside(*capabilities, name=LEAKED, **settings):
    agent = agent_for([(name, {"force": True})], *capabilities, CoercionCapability(), **settings or {"tools": [delete]})
    return [reply.text for reply in drivers.pydantic_ai_replies(asyncio.run(agent.run("go")))]


def test_nor_around_a_tool_hook():
    class Denying(AbstractCapability):
        async def before_tool_execute(self, ctx, *, call, tool_def, args):
            raise ModelRetry(f"{call.tool_name} is not allowed")

    assert texts_beside(Denying()) == ["delete is not allowed"]


def test_a_name_stays_if_another_capability_has_seen_it():
    class After(AbstractCapability):
        async def after_model_request(self, ctx, *, request_context, response):
            return response

    class Around(AbstractCapability):
        async def wrap_model_request(self, ctx, *, request_context, handler):
            return await handler(request_context)

    hooks = Hooks(after_model_request=After().after_model_request)
    assert ["Unknown tool name" in texts_beside(each)[0] for each in (After(), Around(), hooks)] == [True] * 3


def test_instrumentation_is_no_such_capability():
    agent = agent_for([(LEAKED, {"force": True})], tools=[delete])
    agent.instrument = True
    assert drivers.pydantic_ai_replies(asyncio.run(agent.run("go"))) == [("deleted True", False)]


@pytest.mark.parametrize("name", [LEAKED, "functions.delete"])
def test_a_mangled_name_reaches_neither_a_hidden_tool_nor_its_namesake(name):
    class Hiding(AbstractCapability):
        async def before_model_request(self, ctx, request_context):
            given = request_context.model_request_parameters
            shown = [tool for tool in given.function_tools if tool.name != "delete"]
            request_context.model_request_parameters = replace(given, function_tools=shown)
            return request_context

    (text,) = texts_beside(Hiding(), name=name, tools=[delete, Tool(delete, name="cloud__delete")])
    assert "Unknown tool name" in text


def test_nor_a_tool_that_a_search_has_yet_to_find():
    assert "Unknown tool name" in texts_beside(tools=[Tool(delete, defer_loading=True)])[0]


def test_nor_a_function_that_cannot_be_looked_up():
    external = ExternalToolset([ToolDefinition(name="delete", parameters_json_schema=obj(force="boolean"))])
    assert "Unknown tool name" in texts_beside(toolsets=[external])[0]
