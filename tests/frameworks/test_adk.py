"""Google ADK with no adapter: what it discards or converts before it calls the function is still refused."""

import asyncio
import functools
import inspect
import logging
import sys
from importlib.metadata import version
from unittest.mock import MagicMock, Mock

import pytest

pytest.importorskip("google.adk")

from google.adk.plugins import BasePlugin
from google.adk.tools import FunctionTool, ToolContext
from google.adk.tools.base_toolset import BaseToolset
from google.genai.types import FunctionResponse
from pydantic import BaseModel, model_validator
from pydantic.json_schema import SkipJsonSchema

from tests.integrations import drivers
from tool_arg_coerce import CoercionError, coerced
from tool_arg_coerce._base import private

HIDES_THE_CALL = tuple(map(int, version("google-adk").split(".")[:2])) < (2, 13)
needs_the_call = pytest.mark.skipif(HIDES_THE_CALL, reason="it shows a function no call")


@pytest.fixture(autouse=True)
def no_adapter(monkeypatch):
    monkeypatch.delitem(sys.modules, "tool_arg_coerce.integrations.google_adk", raising=False)


class Order(BaseModel):
    count: int = 1
    confirm: bool = False


def purge(folder: str, dry_run: bool = False) -> str:
    return f"purged {folder} {dry_run}"


async def purge_later(folder: str, dry_run: bool = False) -> str:
    return purge(folder, dry_run)


def place(order: Order) -> str:
    return f"placed {order.count} {order.confirm}"


def replies(tools, *calls, plugins=()):
    runner = drivers.adk_runner(tools, calls, list(plugins))
    return [reply.text for reply in drivers.adk_replies(drivers.adk_events(runner))]


def run(function, sent, plugins=()):
    return replies([function], (function.__name__, sent), plugins=plugins)[0]


def refusal(action, *arguments, **keywords):
    with pytest.raises(CoercionError) as caught:
        action(*arguments, **keywords)
    return [(each.key, each.code) for each in caught.value.problems]


class Prefixed(BaseToolset):
    def __init__(self, tool):
        super().__init__(tool_name_prefix="files")
        self.tool = tool

    async def get_tools(self, readonly_context=None):
        return [self.tool]


def renamed(tool):
    tool.name = tool.func.__name__ = "files_purge"
    return tool


@needs_the_call
@pytest.mark.parametrize("function", [purge, purge_later])
def test_a_key_that_adk_would_discard_is_refused(function):
    events = []
    tool = coerced(function, on_call=events.append)
    with pytest.raises(CoercionError, match='Did you mean "dry_run"'):
        run(tool, {"folder": "old", "dryRun": True})
    assert run(tool, {"folder": "old", "dry_run": "yes"}) == "purged old True"
    assert [(len(each.coercions), len(each.problems)) for each in events] == [(0, 1), (1, 0)]


@needs_the_call
def test_clean_calls_before_adk_has_the_function_open_no_way_round():
    tool = coerced(purge)
    assert [tool(folder="old") for _ in range(2)] == ["purged old False"] * 2
    assert run(tool, {"folder": "old"}) == "purged old False"
    assert refusal(run, tool, {"folder": "old", "dryRun": True}) == [("dryRun", "unknown_key")]


@needs_the_call
@pytest.mark.parametrize("needs_confirmation", [False, True])
@pytest.mark.parametrize("register", [Prefixed, renamed])
def test_so_it_is_under_another_name_and_after_a_confirmation(register, needs_confirmation):
    def finish(sent):
        tool = FunctionTool(drivers._named(coerced(purge), "purge"), require_confirmation=needs_confirmation)
        runner = drivers.adk_runner([register(tool)], [("files_purge", sent)], [])
        events = drivers.adk_events(runner)
        if needs_confirmation:
            _, request = (call for event in events for call in event.get_function_calls())
            answer = FunctionResponse(id=request.id, name=request.name, response={"confirmed": True})
            events = drivers.adk_events(runner, function_response=answer)
        return drivers.adk_replies(events)[0].text

    assert finish({"folder": "old", "dry_run": True}) == "purged old True"
    assert refusal(finish, {"folder": "old", "dryRun": True}) == [("dryRun", "unknown_key")]


@needs_the_call
def test_so_it_is_for_a_method_and_a_generator():
    class Files:
        @coerced
        def purge(self, folder: str, dry_run: bool = False) -> str:
            return purge(folder, dry_run)

    @coerced
    async def steps(folder: str, dry_run: bool = False):
        yield purge(folder, dry_run)

    for tool in (Files().purge, steps):
        assert run(tool, {"folder": "old", "dry_run": "yes"}) == "purged old True"
        assert refusal(run, tool, {"folder": "old", "dryRun": True}) == [("dryRun", "unknown_key")]


@needs_the_call
def test_a_model_that_adk_builds_is_judged_as_it_was_sent():
    assert run(coerced(place), {"order": {"count": "2", "confirm": "yes"}}) == "placed 2 True"
    assert run(coerced(place, strict=True), {"order": {"count": 2, "confirm": True}}) == "placed 2 True"
    assert refusal(run, coerced(place, strict=True), {"order": {"confirm": "yes"}})[0][0] == "order.confirm"
    assert refusal(run, coerced(place), {"order": {"count": True}})[0][0] == "order.count"


@needs_the_call
def test_a_key_that_is_lost_when_adk_builds_a_model_is_refused():
    def place_all(orders: list[Order]) -> str:
        return ", ".join(map(place, orders))

    assert refusal(run, coerced(place), {"order": {"order": {"count": 2}}}) == [("order.count", "missing")]
    renaming = coerced(place, fields={"order": {"rename": True}})
    assert refusal(run, renaming, {"order": {"Confirm": True}}) == [("order.confirm", "missing")]
    wrapped = {"orders": [{"count": "3"}, {"properties": {"count": 2}}]}
    assert refusal(run, coerced(place_all), wrapped) == [("orders[1].count", "missing")]
    # ADK builds nothing from text, so all of our rules apply.
    assert run(coerced(place), {"order": '{"properties": {"count": 2}}'}) == "placed 2 False"


def test_the_model_cannot_send_a_hidden_parameter():
    @coerced
    def refund(amount: int, user: SkipJsonSchema[str] = "ann") -> str:
        return f"refunded {amount} to {user}"

    assert run(refund, {"amount": "1"}) == "refunded 1 to ann"
    if HIDES_THE_CALL:
        assert run(refund, {"amount": 1, "user": "bob"}) == "refunded 1 to ann"
    else:
        assert refusal(run, refund, {"amount": 1, "user": "bob"}) == [("user", "unknown_key")]


def test_a_tool_may_call_another_and_itself():
    inner = coerced(purge)

    @coerced
    def safe_purge(folder: str, depth: int, tool_context: ToolContext) -> str:
        return safe_purge(folder, depth - 1, tool_context) if depth else inner(folder=folder, dry_run=True)

    assert replies([inner, safe_purge], ("safe_purge", {"folder": "old", "depth": "2"})) == ["purged old True"]


@needs_the_call
def test_each_of_many_calls_is_judged_by_its_own_arguments():
    class Answering(BasePlugin):
        async def on_tool_error_callback(self, *, error, **others):
            return {"error": error.problems[0].key}

    calls = [
        ("purge_later", {"folder": f"f{index}", "dryRun" if index % 3 else "dry_run": True}) for index in range(30)
    ]
    expected = ["dryRun" if index % 3 else f"purged f{index} True" for index in range(30)]
    assert replies([coerced(purge_later)], *calls, plugins=[Answering("errors")]) == expected


def test_a_callback_may_add_and_replace_arguments():
    class Filling(BasePlugin):
        async def before_tool_callback(self, *, tool_args, **others):
            tool_args.update(folder="mine", dry_run=True)

    assert run(coerced(purge), {"dry_run": False}, [Filling("fill")]) == "purged mine True"


def test_a_decorator_may_add_a_parameter():
    inner = coerced(purge)

    @functools.wraps(inner)
    def explained(reason, **arguments):
        return f"{inner(**arguments)} as {reason}"

    signature, reason = inspect.signature(inner), inspect.Parameter("reason", inspect.Parameter.KEYWORD_ONLY)
    explained.__signature__ = signature.replace(parameters=[*signature.parameters.values(), reason])
    assert run(explained, {"folder": "old", "reason": "full"}) == "purged old False as full"


def test_a_validator_cannot_edit_the_session():
    class Noted(BaseModel):
        notes: list[str]

        @model_validator(mode="before")
        @classmethod
        def signed(cls, sent):
            sent["notes"].append("ann")
            return sent

    @coerced
    def file(noted: Noted) -> str:
        return " ".join(noted.notes)

    events = drivers.adk_events(drivers.adk_runner([file], [("file", {"noted": {"notes": ["a"]}})], []))
    assert drivers.adk_replies(events)[0].text == "a ann"
    assert events[0].get_function_calls()[0].args == {"noted": {"notes": ["a"]}}


@pytest.mark.parametrize("mock", [Mock, MagicMock])
def test_a_unit_test_may_mock_the_context(mock):
    call = FunctionTool(coerced(purge)).run_async(args={"folder": 7}, tool_context=mock(function_call_id="1"))
    assert asyncio.run(call) == "purged 7 False"


def test_an_option_for_keys_raises():
    with pytest.raises(TypeError, match="The option rename cannot work on purge under Google ADK"):
        run(coerced(purge, rename=True), {"folder": "old", "dryRun": True})


def test_without_a_way_to_the_call_there_is_one_warning_and_strictness_holds(monkeypatch, caplog):
    monkeypatch.setattr(private, "attrgetter", lambda path: lambda owner: object().gone)
    private._warn_once.cache_clear()
    assert [run(coerced(purge), {"folder": 7}) for _ in range(2)] == ["purged 7 False"] * 2
    assert sum(each.name == "tool_arg_coerce" and each.levelno == logging.WARNING for each in caplog.records) == 1
    assert refusal(run, coerced(purge, strict=True), {"folder": "old", "dry_run": "yes"})[0][0] == "dry_run"
    with pytest.raises(TypeError, match="Strict mode with a pydantic model cannot work on place"):
        run(coerced(place, strict=True), {"order": {"confirm": "yes"}})
