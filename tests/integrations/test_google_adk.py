from datetime import date

import pytest

pytest.importorskip("google.adk")

from google.adk.models import BaseLlm, LlmResponse
from google.adk.plugins import BasePlugin
from google.adk.tools import BaseTool, FunctionTool, ToolContext
from google.genai.types import Content, FinishReason, FunctionDeclaration, FunctionResponse, Part, Schema

from tests.integrations import drivers
from tool_arg_coerce import Coercer, coerced
from tool_arg_coerce.integrations import google_adk as adapter
from tool_arg_coerce.integrations.google_adk import CoercionPlugin


def delete(force: bool = False) -> str:
    return f"deleted {force}"


def run(tool, *calls, plugins=None, **reply):
    name = getattr(tool, "name", None) or tool.__name__
    runner = drivers.adk_runner([tool], [(name, args) for args in calls], plugins or [CoercionPlugin()], **reply)
    return [reply.text for reply in drivers.adk_replies(drivers.adk_events(runner))]


@pytest.mark.parametrize("args", [{"force": "true"}, {"arguments": {"force": "on"}}])
@pytest.mark.parametrize("policy", [True, lambda force: force is True])
def test_a_confirmation_sees_what_will_run(policy, args):
    events = []
    tool = FunctionTool(coerced(delete, on_call=events.append), require_confirmation=policy)
    runner = drivers.adk_runner([tool], [("delete", args)], [CoercionPlugin(on_call=events.append)])
    _, request = (call for event in drivers.adk_events(runner) for call in event.get_function_calls())
    assert request.args["originalFunctionCall"]["args"] == {"force": True}
    answer = FunctionResponse(id=request.id, name=request.name, response={"confirmed": True})
    assert drivers.adk_replies(drivers.adk_events(runner, function_response=answer)) == [("deleted True", False)]
    assert [bool(event.coercions) for event in events] == [True]


def test_nobody_is_asked_about_a_refused_call():
    tool = FunctionTool(coerced(delete, strict=True), require_confirmation=True)
    (refused,) = run(tool, {"force": "true"})
    assert "Send true, without quotes" in refused


@pytest.mark.parametrize("reason", ["MAX_TOKENS", "SAFETY", "MALFORMED_FUNCTION_CALL", "OTHER", "STOP"])
def test_no_call_of_a_reply_that_was_broken_off_runs(reason):
    events = []
    (text,) = run(delete, {}, plugins=[CoercionPlugin(on_call=events.append)], finish_reason=FinishReason[reason])
    assert text == "deleted False" if reason == "STOP" else "was not run" in text
    assert [bool(event.problems) for event in events] == [reason != "STOP"]


def test_a_call_that_the_model_callback_never_saw_is_coerced_and_reported():
    class Answering(BasePlugin):
        async def after_model_callback(self, *, callback_context, llm_response):
            return llm_response

    events = []
    plugins = [Answering("first"), CoercionPlugin(on_call=events.append)]
    assert run(delete, {"force": "no"}, plugins=plugins) == ["deleted False"]
    assert [len(event.coercions) for event in events] == [1]


@pytest.mark.parametrize("decorate", [coerced, lambda function: function])
def test_the_context_passes_through_by_its_type_or_by_its_name(decorate):
    def typed(count: int, context: ToolContext) -> str:
        return f"{count!r} {context.agent_name}"

    def named(count: int, tool_context) -> str:
        return f"{count!r} {tool_context.agent_name}"

    assert list(Coercer(typed).schema["properties"]) == ["count"]
    assert run(decorate(typed), {"count": "5"}) == run(decorate(named), {"count": "5"}) == ["5 test"]


def test_a_plain_function_gets_its_real_types():
    def plan(day: date, page: int | None = 1) -> str:
        return f"{day!r} {page}"

    done, refused = run(plan, {"day": "2030-01-02", "page": None}, {"day": "2030-02-31"})
    assert done == "datetime.date(2030, 1, 2) None" and "was not run:\n- day: " in refused


def test_a_tool_class_that_declares_itself_in_geminis_dialect():
    class Count(BaseTool):
        def _get_declaration(self):
            properties = {"count": Schema(type="INTEGER", maximum=9), "note": Schema(type="STRING", nullable=True)}
            return FunctionDeclaration(name=self.name, parameters=Schema(type="OBJECT", properties=properties))

        async def run_async(self, *, args, tool_context):
            return repr(args)

    done, refused = run(Count(name="count", description="Count."), {"count": "5", "note": None}, {"count": "10"})
    assert done == "{'count': 5, 'note': None}" and "at most 9" in refused


def test_if_adk_hides_its_declarations_a_function_is_still_coerced_and_no_strict_tool_runs(caplog, monkeypatch):
    class Count(BaseTool):
        def _get_declaration(self):
            return FunctionDeclaration(name=self.name, parameters=Schema(type="OBJECT"))

        async def run_async(self, *, args, tool_context):
            return "counted"

    def count(number: int) -> str:
        return repr(number)

    read_private, gone = adapter.read_private, type("Reorganised", (), {})()
    monkeypatch.setattr(adapter, "read_private", lambda owner, *rest: read_private(gone, *rest))
    tools = [count, Count(name="lax", description="Count."), Count(name="strict", description="Count.")]
    calls = [(name, {"number": "5"}) for name in ("count", "lax", "strict")]
    runner = drivers.adk_runner(tools, calls, [CoercionPlugin(tools={"strict": {"strict": True}})])
    converted, as_sent, refused = drivers.adk_replies(drivers.adk_events(runner))
    assert (converted.text, as_sent.text, refused.is_error) == ("5", "counted", True)
    assert caplog.text.count("has no _get_declaration") == 1


LEAKED = "delete<|channel|>commentary"


def test_a_mangled_name_is_no_way_around_a_confirmation():
    events = []
    tool = FunctionTool(coerced(delete), require_confirmation=True)
    runner = drivers.adk_runner([tool], [(LEAKED, {"force": True})], [CoercionPlugin(on_call=events.append)])
    call, request = (call for event in drivers.adk_events(runner) for call in event.get_function_calls())
    assert call.name == request.args["originalFunctionCall"]["name"] == "delete"
    answer = FunctionResponse(id=request.id, name=request.name, response={"confirmed": True})
    resumed = drivers.adk_events(runner, function_response=answer)
    assert drivers.adk_replies(resumed) == [("deleted True", False)]
    assert [each.name for event in resumed for each in event.get_function_responses()] == ["delete"]
    assert [[each.original for each in event.coercions] for event in events] == [[LEAKED]]


def texts_for(name, plugins, tools=(delete,), **callbacks):
    runner = drivers.adk_runner(list(tools), [(name, {})], plugins)
    for key, callback in callbacks.items():
        setattr(runner.agent, key, callback)
    return [reply.text for reply in drivers.adk_replies(drivers.adk_events(runner))]


def test_nor_around_a_callback():
    def deny(tool, args, tool_context):
        return {"error": f"{tool.name} is not allowed"}

    assert texts_for(LEAKED, [CoercionPlugin()], before_tool_callback=deny) == ["delete is not allowed"]


@pytest.mark.parametrize("is_first", [False, True])
def test_a_name_is_put_right_only_if_no_other_plugin_has_seen_it(is_first):
    seen = []

    class Watching(BasePlugin):
        async def after_model_callback(self, *, callback_context, llm_response):
            seen.extend(part.function_call.name for part in llm_response.content.parts if part.function_call)

    (text,) = texts_for(LEAKED, [CoercionPlugin(), Watching("watching")][:: 1 if is_first else -1])
    assert (seen, text == "deleted False") == (["delete" if is_first else LEAKED], is_first)


def test_a_mangled_name_reaches_neither_a_hidden_tool_nor_its_namesake():
    def cloud__delete() -> str:
        return "deleted"

    def hide(callback_context, llm_request):
        (group,) = llm_request.config.tools
        group.function_declarations = [each for each in group.function_declarations if each.name != "delete"]

    (text,) = texts_for(LEAKED, [CoercionPlugin()], [delete, cloud__delete], before_model_callback=hide)
    assert 'Did you mean "cloud__delete"?' in text


def test_nor_a_function_that_cannot_be_looked_up():
    class Delete(BaseTool):
        def _get_declaration(self):
            return FunctionDeclaration(name="delete", parameters_json_schema={"type": "object"})

        async def run_async(self, *, args, tool_context):
            return coerced(delete, strict=True)(**args)

    assert "was not run" in texts_for(LEAKED, [CoercionPlugin()], [Delete(name="delete", description="Delete.")])[0]


def test_a_callback_of_ones_own_still_answers_a_name_that_is_no_tools():
    def answer(tool, args, tool_context, error):
        return {"error": "try again"}

    class Answering(BasePlugin):
        async def on_tool_error_callback(self, *, tool, tool_args, tool_context, error):
            return {"error": "try again"}

    assert texts_for("read", [CoercionPlugin()], on_tool_error_callback=answer) == ["try again"]
    assert texts_for("read", [CoercionPlugin(), Answering("answering")]) == ["try again"]


def test_a_streamed_call_has_its_name_put_right_once():
    class Streaming(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            for is_partial in (True, False):
                is_first = len(llm_request.contents) == 1
                part = Part.from_function_call(name=LEAKED, args={}) if is_first else Part(text="done")
                yield LlmResponse(content=Content(role="model", parts=[part]), partial=is_partial)

    events = []
    assert texts_for("", [CoercionPlugin(on_call=events.append)], model=Streaming(model="s")) == ["deleted False"]
    assert [len(event.coercions) for event in events] == [1]
