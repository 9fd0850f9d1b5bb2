import asyncio
import collections
import copy
import datetime
import json
import subprocess
import sys
import threading
from types import MappingProxyType, SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr

from tests.toolbox.shapes import PROVIDERS, call, faults, read_calls, send, turn
from tool_arg_coerce import Toolbox, parse_tool_call
from tool_arg_coerce._providers.replies import read_call

REPLIES = {
    "openai": {"role": "tool", "tool_call_id": "c1", "content": "6"},
    "openai-responses": {"type": "function_call_output", "call_id": "c1", "output": "6"},
    "anthropic": {"type": "tool_result", "tool_use_id": "c1", "content": "6", "is_error": False},
    "gemini": {"functionResponse": {"id": "c1", "name": "multiply", "response": {"output": 6}}},
    "bedrock": {"toolResult": {"toolUseId": "c1", "content": [{"text": "6"}]}},
    "ollama": {"role": "tool", "tool_name": "multiply", "content": "6"},
    "mcp": {"content": [{"type": "text", "text": "6"}], "isError": False, "resultType": "complete"},
    "text": {"role": "tool", "name": "multiply", "content": "6"},
}
ARGS = {"a": 2, "b": 3}


def outcome_of(function, provider="text"):
    box = Toolbox()
    box.add(function, name="f")
    return box.dispatch(call(provider, "f", {}))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_the_reply_has_the_shape_of_the_call(box, events, provider):
    outcome = box.dispatch(call(provider, "multiply", {"a": "2", "b": 3}))
    assert (outcome.ok, outcome.tool, outcome.value, outcome.error) == (True, "multiply", 6, None)
    assert outcome.message == REPLIES[provider]
    assert [list(event.coercions) for event in events] == [outcome.coercions]
    assert [each.key for each in outcome.coercions] == ["a"]


def test_errors_are_marked_where_a_provider_can(box):
    def reply(provider):
        return box.dispatch(call(provider, "multiply", {})).message

    assert reply("anthropic")["is_error"] is reply("mcp")["isError"] is True
    assert reply("bedrock")["toolResult"]["status"] == "error"
    assert list(reply("gemini")["functionResponse"]["response"]) == ["error"]


@pytest.mark.parametrize(
    ("sent", "provider"),
    [
        ({"id": "c1", "name": "multiply", "args": ARGS}, "gemini"),
        ({"function_call": {"id": "c1", "name": "multiply", "args": ARGS}}, "gemini"),
        ({"toolUseId": "c1", "name": "multiply", "input": ARGS}, "bedrock"),
        ({"id": "c1", "function": {"index": 0, "name": "multiply", "arguments": ARGS}}, "ollama"),
        ({"type": "tool_call", "id": "c1", "name": "multiply", "args": ARGS}, "openai"),
        ({"id": "c1", "function": {"name": "multiply", "parameters": ARGS}}, "openai"),
        ({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "multiply", "arguments": ARGS}}, "mcp"),
        (SimpleNamespace(name="multiply", arguments=MappingProxyType(ARGS)), "mcp"),
    ],
)
def test_other_spellings_of_a_call(box, sent, provider):
    assert box.dispatch(sent).message == REPLIES[provider]


def test_a_parsed_call_and_a_chosen_shape(box):
    parsed = parse_tool_call("multiply(a=2, b=3)")
    assert box.dispatch(parsed).message == REPLIES["text"]
    assert box.dispatch(parsed, provider="gemini").message == {
        "functionResponse": {"name": "multiply", "response": {"output": 6}}
    }


@pytest.mark.parametrize(
    "thing",
    [
        None,
        "multiply(a=2, b=3)",
        turn("openai", ("multiply", ARGS)),
        {"name": "fail", "kwargs": {"dry_run": True}},
        {"type": "function", "function": {"name": "fail", "parameters": {}}},
        {"type": "server_tool_use", "id": "c1", "name": "fail", "input": {}},
        {"toolUse": {"type": "server_tool_use", "toolUseId": "c1", "name": "fail", "input": {}}},
        SimpleNamespace(name="fail"),
    ],
)
def test_what_is_no_call_is_never_run(box, ran, thing):
    assert read_call(thing) is None
    with pytest.raises(TypeError, match="one tool call"):
        box.dispatch(thing)
    assert not ran


def test_whole_responses_are_opened():
    def names(reply):
        return [each.name for each in read_calls(reply)]

    assert names({"output": {"message": turn("bedrock", ("a", {}), ("b", {}))}, "stopReason": "tool_use"}) == ["a", "b"]
    assert names({"message": turn("ollama", ("a", {})), "done_reason": "stop"}) == names({"name": "a"}) == ["a"]
    assert names({"choices": []}) == names({"promptFeedback": {}}) == names("a()") == []


@pytest.mark.parametrize(
    ("sent", "fault", "text"),
    [
        (call("openai", "multiply", {"a": "two", "b": 3}), ("a", "type"), '"two"'),
        (call("openai", "multiply", {**ARGS, "c": 1}), ("c", "unknown_key"), '"c"'),
        (call("openai", "multiply", '{"a": 2, "b": 3'), ("", "truncated"), "cut off"),
        (call("openai", "multiply", '{"a": 2 "b": 3}'), ("", "malformed"), "valid JSON"),
        (call("openai", "mutliply", ARGS), ("", "unknown_tool"), 'Did you mean "multiply"?'),
        (call("openai", None, ARGS), ("", "unknown_tool"), 'The tools are "multiply", "delete_account", "fail".'),
        ({**call("openai-responses", "multiply", ARGS), "status": "incomplete"}, ("", "truncated"), "cut off"),
        ({"functionCall": {"name": "fail", "willContinue": True}}, ("", "truncated"), "cut off"),
    ],
)
def test_a_refusal_runs_nothing_and_is_one_event(box, ran, events, sent, fault, text):
    outcome = box.dispatch(sent, provider="text")
    assert faults(outcome) == [fault]
    assert text in outcome.message["content"]
    assert outcome.message["content"] == outcome.error.feedback()
    assert [(event.tool, list(event.problems)) for event in events] == [(outcome.tool, outcome.error.problems)]
    assert not ran


def test_an_empty_toolbox_says_so():
    assert "There are no tools." in send(Toolbox(), "f", {}).message["content"]


def test_a_final_refusal_does_not_invite_a_retry(box):
    text = send(box, "delete_account", {"account_id": "7"}).message["content"]
    assert "account_id" in text
    assert "call again" not in text


def test_arguments_nested_past_the_limit_are_refused(box):
    endless = {}
    endless["a"] = endless
    assert faults(box.dispatch({"name": "multiply", "arguments": endless})) == [("", "too_large")]


def test_a_traceback_goes_to_the_log_and_the_outcome_but_not_to_the_model(box, events, caplog):
    outcome = send(box, "fail", {})
    assert (outcome.ok, outcome.refused, type(outcome.error)) == (False, False, LookupError)
    assert outcome.error.__traceback__
    assert outcome.message["content"] == "The call to fail failed with LookupError."
    assert "Traceback" in caplog.text and "no such city" in caplog.text
    assert [event.problems for event in events] == [()]


def test_an_interrupt_is_not_caught():
    def f():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        outcome_of(f)


def test_a_default_factory_that_crashes_is_the_tools_failure(box, events, ran):
    @box.tool
    def look_up(key: str = Field(default_factory=lambda: {}["key"])):
        ran.append(key)

    outcome = send(box, "look_up", {})
    assert (type(outcome.error), outcome.refused, len(events), ran) == (KeyError, False, 1, [])


def test_a_tool_cannot_change_the_call(box):
    box.add(lambda items: items.append(1), name="grow")
    sent = call("anthropic", "grow", {"items": []})
    assert box.dispatch(sent).ok
    assert sent["input"] == {"items": []}


class Account(BaseModel):
    opened: datetime.date
    token: SecretStr


class Array:
    def tolist(self):
        return [1]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ('é "as it is"', 'é "as it is"'),
        (None, "null"),
        ({"é": (1, {2})}, '{"é": [1, [2]]}'),
        (Account(opened="2026-01-02", token="abc"), '{"opened": "2026-01-02", "token": "**********"}'),
        ([float("nan"), float("-inf")], '["NaN", "-Infinity"]'),
        (b"\xff\x00", '"_wA="'),
        ([MappingProxyType({"a": 1}), collections.deque([1]), {"k": 1}.keys(), Array()], '[{"a": 1}, [1], ["k"], [1]]'),
        (type("Other", (), {"__str__": lambda self: "as text"})(), '"as text"'),
        ("a\udc80", "a\\udc80"),
        (["a\udc80"], '["a\\udc80"]'),
    ],
    ids=ascii,
)
def test_results_become_text_that_can_be_sent(value, text):
    outcome = outcome_of(lambda: value)
    assert outcome.value is value
    assert outcome.message["content"] == text
    assert json.dumps(outcome_of(lambda: value, "gemini").message, allow_nan=False, ensure_ascii=False).encode()


def test_a_result_that_cannot_be_written_is_still_a_success(caplog):
    endless = []
    endless.append(endless)
    outcome = outcome_of(lambda: endless)
    assert outcome.ok
    assert outcome.message["content"].startswith("The tool ran")
    assert "cannot be written" in caplog.text


def test_bedrock_is_never_sent_blank_text():
    assert outcome_of(lambda: "", "bedrock").message["toolResult"]["content"] == [{"text": '""'}]


def test_async_tools_and_generators_under_dispatch():
    async def later():
        await asyncio.sleep(0)
        return 1

    async def stream():
        yield 1

    def broken():
        yield 1
        raise OSError

    async def inside_a_loop():
        return outcome_of(later), outcome_of(stream)

    assert (outcome_of(later).value, outcome_of(stream).value) == (1, [1])
    assert type(outcome_of(broken).error) is OSError
    assert all("adispatch" in str(outcome.error) for outcome in asyncio.run(inside_a_loop()))


def test_adispatch_keeps_a_blocking_tool_off_the_loop(box):
    box.add(lambda: threading.get_ident(), name="thread")
    box.add(lambda: next(iter(())), name="stops")

    async def main():
        return [await box.adispatch({"name": name}) for name in ("thread", "stops", "fail", "unknown")]

    thread, stops, failed, unknown = asyncio.run(main())
    assert thread.ok and thread.value != threading.get_ident()
    assert (type(stops.error), type(failed.error), unknown.refused) == (RuntimeError, LookupError, True)


def test_no_sdk_is_imported():
    code = (
        "import sys; from tool_arg_coerce import Toolbox; box = Toolbox(); box.add(lambda: 1, name='f');"
        "assert box.dispatch({'name': 'f'}).ok;"
        "print({'openai', 'anthropic', 'google.genai', 'botocore', 'ollama', 'mcp'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(max_size=5) | st.just("2"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["a", "b", "args"]), inner),
    max_leaves=5,
)


def test_any_call_gives_one_outcome_and_one_event_and_no_wrong_type(box, ran, events):
    @given(st.sampled_from(PROVIDERS), st.just("multiply") | st.text(max_size=3), VALUES)
    def check(provider, name, args):
        ran.clear(), events.clear()
        sent = call(provider, name, args)
        before = copy.deepcopy(sent)
        outcome = box.dispatch(sent)
        assert (len(events), len(ran), outcome.refused, sent) == (1, int(outcome.ok), not outcome.ok, before)
        assert all(type(each) is int for pair in ran for each in pair)
        json.dumps(outcome.message, ensure_ascii=False).encode()

    check()
