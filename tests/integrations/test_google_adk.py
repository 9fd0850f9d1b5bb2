from datetime import date

import pytest

pytest.importorskip("google.adk")

from google.adk.plugins import BasePlugin
from google.adk.tools import BaseTool, FunctionTool, ToolContext
from google.genai.types import FinishReason, FunctionDeclaration, FunctionResponse, Schema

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


def test_an_unknown_tool_is_adks_to_answer():
    runner = drivers.adk_runner([delete], [("nothing", {})], [CoercionPlugin(strict=True)])
    try:
        (reply,) = drivers.adk_replies(drivers.adk_events(runner))
    except ValueError as error:  # the answer of older releases
        assert "Tool 'nothing' not found" in str(error)
    else:
        assert reply.is_error and "was not run:" not in reply.text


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
