import asyncio
import copy
import datetime
import json
from decimal import Decimal
from types import SimpleNamespace

import pytest
from pydantic import BaseModel, SecretStr

from tests.toolbox.shapes import CHAT_PROVIDERS, Script, call, results, turn
from tool_arg_coerce import ParseError, Toolbox, coerced, parse_tool_call

GOOD, OTHER = ("multiply", {"a": 2, "b": 3}), ("multiply", {"a": 4, "b": 5})


def bad(word="two"):
    return "multiply", {"a": word, "b": 3}


@pytest.fixture(params=["run", "arun"])
def run(request, box):
    def run(*replies, provider="openai", **limits):
        model = Script(*replies)
        result = getattr(box, request.param)(model, "Go.", provider=provider, **limits)
        result = asyncio.run(result) if request.param == "arun" else result
        assert not model.replies
        assert (result.answer is None) == (result.stop != "answered")
        return result

    return run


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
@pytest.mark.parametrize(
    ("turns", "limits", "stop", "runs"),
    [
        ([[bad()], [GOOD], "Six."], {}, "answered", [(2, 3)]),
        ([[bad("x")], [bad("y")], [bad("z")]], {}, "repairs_exhausted", []),
        ([[bad(), GOOD]], {"max_repair_attempts": 0}, "repairs_exhausted", [(2, 3)]),
        ([[bad("x")], [GOOD], [bad("y")], [OTHER], "Six."], {"max_repair_attempts": 1}, "answered", [(2, 3), (4, 5)]),
        ([[("delete_account", {"account_id": "7"}), GOOD]], {}, "not_repairable", [(2, 3)]),
        ([[bad()], [("multiply", {"b": 3, "a": "two"})]], {}, "repeated", []),
        ([[bad()], [GOOD], [bad()]], {}, "repeated", [(2, 3)]),
        ([[bad(), bad()], "Six."], {}, "answered", []),
        ([[("nothing", {})], [("nothing", {})]], {}, "repeated", []),
        ([[GOOD], [GOOD, GOOD]], {"max_turns": 2}, "max_turns", [(2, 3)] * 3),
        ([[("fail", {})], [("fail", {})], "Six."], {"max_repair_attempts": 0}, "answered", ["fail"] * 2),
        ([[GOOD, bad()], [("multiply", {"a": "2", "b": 3}), OTHER], "Six."], {}, "answered", [(2, 3), (4, 5)]),
        ([[GOOD, bad("x")], [GOOD, bad("y")], [GOOD, GOOD], [GOOD], "Six."], {}, "answered", [(2, 3)] * 3),
    ],
)
def test_why_a_run_stops_and_what_ran(run, ran, events, provider, turns, limits, stop, runs):
    result = run(*(t if isinstance(t, str) else turn(provider, *t) for t in turns), provider=provider, **limits)
    assert (result.stop, ran) == (stop, runs)
    assert result.answer in (None, "Six.")
    assert len(result.outcomes) == len(events) == sum(len(t) for t in turns if not isinstance(t, str))
    assert results(provider, result.messages) == [outcome.message for outcome in result.outcomes]


FLAT = {"name": "multiply", "arguments": '{"a": "2", "b": 3}'}


@pytest.mark.parametrize(
    "holder",
    [
        {"function_call": FLAT},
        {"function_call": SimpleNamespace(**FLAT), "tool_calls": None},
        {"tool_calls": [{"id": "c0", "type": "function", **FLAT}]},
        {"function_call": FLAT, **turn("openai", ("multiply", FLAT["arguments"]))},
    ],
)
def test_a_call_in_a_gateways_spelling_runs_once_and_is_kept_in_openais(run, ran, holder):
    result = run({"role": "assistant", "content": "One moment.", **holder}, "Six.")
    assert (result.answer, ran) == ("Six.", [(2, 3)])
    said, reply = result.messages[1:3]
    listed = [{"id": reply["tool_call_id"], "type": "function", "function": FLAT}]
    assert said == {"role": "assistant", "content": "One moment.", "tool_calls": listed}


@pytest.mark.parametrize(
    "stray",
    [
        *(None, "fail", 5, {}, {"id": "c9", "type": "function"}, {"id": "c9", "type": "function", "function": None}),
        {"id": "c9", "type": "function", "name": "fail", "params": {"city": "Oban"}},
        {"type": "function", "function": {"name": "fail", "parameters": {"type": "object"}}},
    ],
)
@pytest.mark.parametrize("provider", ["openai", "ollama"])
@pytest.mark.parametrize("others", [[], [GOOD]])
def test_an_unreadable_entry_of_tool_calls_is_refused_and_answered(run, ran, provider, others, stray):
    message = turn(provider, *others)
    message["tool_calls"].append(stray)
    result = run(message, "Sorry.", provider=provider)
    assert ran == [(2, 3)] * len(others)
    assert [each.refused for each in result.outcomes] == [False] * len(others) + [True]
    listed = result.messages[1]["tool_calls"]
    assert all(each["function"]["name"] for each in listed)
    replies = results(provider, result.messages)
    assert len(replies) == len(listed)
    if provider == "openai":  # Ollama's results have no id
        assert [each["id"] for each in listed] == [each["tool_call_id"] for each in replies]


def test_a_model_is_told_when_a_result_is_an_earlier_one(run):
    result = run(turn("openai", GOOD, bad()), turn("openai", GOOD, OTHER), "Done.")
    assert result.outcomes[2].value == 6
    assert result.outcomes[2].message["content"].endswith("was not run again. Its result then was:\n6")


def test_the_model_gets_the_transcript_and_the_callers_data_is_untouched(box):
    question, reply = [{"role": "user", "content": "Go."}], turn("openai", ("a b", "{oops"))
    model, before = Script(reply, "Done."), copy.deepcopy((question, reply))
    result = box.run(model, question, provider="openai")
    assert (question, reply) == before
    assert model.seen == [
        (result.messages[:1], box.definitions("openai")),
        (result.messages[:3], box.definitions("openai")),
    ]
    assert result.messages[1]["tool_calls"][0]["function"]["name"] == "a_b"


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "bedrock", "ollama"])
@pytest.mark.parametrize(
    ("name", "sent", "kept"),
    [
        ("multiply", '{"a": 2, "b', {"unreadable_arguments": '{"a": 2, "b'}),
        ("multiply", "{'a': 2, 'b': 3,}", {"a": 2, "b": 3}),
        ("multiply", '{"a": "2", "b": 3}', {"a": "2", "b": 3}),
        ("fail", "", {}),
        ("fail", [], {}),
    ],
)
def test_a_transcript_holds_only_arguments_that_a_server_can_read(box, provider, name, sent, kept):
    entry = box.run(Script(turn(provider, (name, sent))), "Go.", provider=provider, max_turns=1).messages[1]
    assert ([entry] if provider == "openai-responses" else entry) == turn(provider, (name, kept))


def test_arguments_past_the_limits_do_not_stop_the_loop(run):
    deep = {}
    for _ in range(200):
        deep = {"a": deep}
    assert run(turn("anthropic", ("multiply", deep)), "Done.", provider="anthropic").outcomes[0].refused
    assert run(turn("openai", ("multiply", "[" * 2**25)), "Done.").outcomes[0].refused


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai", lambda message: {"choices": [{"message": message, "finish_reason": "length"}]}),
        ("openai-responses", lambda message: {"output": message, "status": "incomplete"}),
        ("anthropic", lambda message: {**message, "stop_reason": "max_tokens"}),
        ("gemini", lambda message: {"candidates": [{"content": message, "finishReason": "MAX_TOKENS"}]}),
        ("bedrock", lambda message: {"output": {"message": message}, "stopReason": "max_tokens"}),
        ("text", lambda message: {"message": {"role": "assistant", "content": message}, "done_reason": "length"}),
    ],
)
def test_no_call_of_a_reply_that_ran_out_of_tokens_is_run(run, ran, provider, response):
    result = run(response(turn(provider, GOOD)), turn(provider, GOOD), "Six.", provider=provider)
    assert [outcome.ok for outcome in result.outcomes] == [False, True]
    assert ran == [(2, 3)]


def test_no_call_of_a_cut_text_is_run(run, ran, events):
    whole = turn("text", GOOD, OTHER)
    result = run(whole[:-20], whole, "Done.", provider="text")
    assert isinstance(result.outcomes[0].error, ParseError)
    assert "No call of this reply was run" in result.messages[2]["content"]
    assert ran == [(2, 3), (4, 5)]
    assert [[problem.code for problem in event.problems] for event in events] == [["truncated"], [], []]


def test_reading_text_does_not_get_a_value_past_strict_mode(run, ran):
    tagged = (
        "<tool_call>\n<function=delete_account>\n<parameter=account_id>\n7\n</parameter>\n</function>\n</tool_call>"
    )
    assert run(tagged, 'delete_account(account_id="8")', provider="text").stop == "not_repairable"
    assert ran == [7]


def test_text_is_read_with_the_schemas(run):
    result = run('[multiply(2, b="3")]', "Six.", provider="text")
    assert (result.outcomes[0].value, [each.key for each in result.outcomes[0].coercions]) == (6, ["b"])


def test_a_call_that_the_provider_dropped_is_a_repair_turn(run):
    dropped = {"candidates": [{"finishReason": "MALFORMED_FUNCTION_CALL"}]}
    result = run(dropped, dropped, dropped, provider="gemini")
    assert result.stop == "repairs_exhausted"
    assert "could not be read" in result.messages[-1]["parts"][0]["text"]


def test_a_paused_turn_is_sent_back(run):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
    result = run(
        {"role": "assistant", "content": [search], "stop_reason": "pause_turn"}, "Found.", provider="anthropic"
    )
    assert (result.answer, result.outcomes, result.messages[1]) == (
        "Found.",
        [],
        {"role": "assistant", "content": [search]},
    )


@pytest.mark.parametrize(
    ("provider", "reply", "answer", "entries"),
    [
        (
            "openai",
            {"role": "assistant", "content": "Hi.", "tool_calls": []},
            "Hi.",
            [{"role": "assistant", "content": "Hi."}],
        ),
        ("openai", SimpleNamespace(role="assistant", refusal="No."), "No.", [{"role": "assistant", "refusal": "No."}]),
        ("openai", {"role": "assistant", "content": None}, "", []),
        ("anthropic", {"role": "assistant", "content": []}, "", []),
        ("bedrock", [{"text": "Hi."}], "Hi.", [{"role": "assistant", "content": [{"text": "Hi."}]}]),
        ("gemini", {"promptFeedback": {"blockReason": "SAFETY"}}, None, []),
        ("text", " ", "", []),
    ],
)
def test_answers_and_empty_messages(run, provider, reply, answer, entries):
    result = run(reply, provider=provider)
    assert (result.answer, result.messages[1:]) == (answer, entries)


def test_every_entry_of_tool_calls_gets_a_result(run):
    custom = {"id": "c1", "type": "custom", "custom": {"name": "shell", "input": "ls"}}
    result = run({"role": "assistant", "tool_calls": [custom]}, "Done.")
    assert result.messages[1]["tool_calls"] == [custom]
    assert result.messages[2]["tool_call_id"] == "c1"


def test_a_gateways_call_is_answered_by_its_id(run):
    result = run({"tool_calls": [{"id": "c1", **call("ollama", *GOOD)}]}, "Done.")
    assert result.messages[2] == {"role": "tool", "tool_call_id": "c1", "content": "6"}


@pytest.mark.parametrize("schema", [None, {"type": "object", "properties": {"to": {}, "copies": {"default": 2}}}])
def test_spelling_out_a_default_does_not_make_a_call_run_twice(run, box, ran, schema):
    @box.tool(schema=schema)
    def post(to: str, copies: int = 1):
        ran.append(copies)

    again = [("post", {"to": "Ada", "copies": copies}) for copies in (2, 1)]
    run(turn("openai", ("post", {"to": "Ada"}), bad()), turn("openai", *again), "Done.")
    assert ran == [1, 2]


class Payment(BaseModel):
    amount: Decimal
    memo: str | None = None


@pytest.mark.parametrize(
    ("annotation", "first", "again", "runs"),
    [
        (Decimal, 5.5, "5.50", 1),
        (datetime.datetime, "2031-04-03T09:00Z", "2031-04-03T09:00:00+00:00", 1),
        (list[Payment], [{"amount": 5.5}], [{"amount": "5.50"}], 1),
        (Decimal, 5.5, "5.51", 2),
        (SecretStr, "one", "two", 2),
        (dict, {"on": 1}, {"on": True}, 2),
        (Payment, {"amount": 5}, {"amount": 5, "memo": None}, 2),
    ],
)
def test_a_call_whose_values_are_only_respelled_does_not_run_twice(run, box, ran, annotation, first, again, runs):
    @box.tool
    def pay(value: annotation):
        ran.append(value.pop() if isinstance(value, list) else value)

    run(turn("openai", ("pay", {"value": first}), bad()), turn("openai", ("pay", {"value": again})), "Done.")
    assert len(ran) == runs


@pytest.mark.parametrize("provider", ["openai", "openai-responses", "anthropic", "bedrock"])
@pytest.mark.parametrize(("sent", "first"), [("c0", "c0"), ("", "call00100"), (None, "call00100")])
def test_every_call_of_a_turn_has_an_id_of_its_own(run, provider, sent, first):
    def with_ids(*ids):
        blocks = [call(provider, *each, id) for each, id in zip((GOOD, OTHER), ids, strict=True)]
        key = "tool_calls" if provider == "openai" else "content"
        return blocks if provider == "openai-responses" else {"role": "assistant", key: blocks}

    reply = with_ids(sent, sent)
    result = run(reply, "Done.", provider=provider)
    assert result.messages == run(with_ids(first, "call00101"), "Done.", provider=provider).messages
    assert reply == with_ids(sent, sent)


def test_ollamas_calls_stay_as_they_are_under_openais_definitions(run):
    result = run(turn("ollama", GOOD), "Done.")
    assert result.messages[1:3] == [turn("ollama", GOOD), {"role": "tool", "tool_name": "multiply", "content": "6"}]


def test_arguments_that_came_as_an_object_go_back_to_openai_as_text(run):
    sent = {"id": "c0", "type": "function", **call("ollama", *GOOD)}
    assert run({"role": "assistant", "tool_calls": [sent]}, "Done.").messages[1] == turn("openai", GOOD)


@pytest.mark.parametrize("value", [float("nan"), "\ud800"])
def test_refused_arguments_that_no_sdk_can_encode_are_kept_as_text(run, value):
    result = run(turn("anthropic", bad(value)), "Done.", provider="anthropic")
    assert list(result.messages[1]["content"][0]["input"]) == ["unreadable_arguments"]
    assert json.dumps(result.messages, allow_nan=False, ensure_ascii=False).encode()


@pytest.mark.parametrize(("provider", "kind"), [("anthropic", {"type": "text"}), ("bedrock", {})])
def test_blank_text_blocks_are_left_out_of_the_transcript(run, provider, kind):
    reply = turn(provider, GOOD)
    padded = {**reply, "content": [{**kind, "text": ""}, *reply["content"]]}
    result = run(padded, [{**kind, "text": "\n"}], provider=provider)
    assert (result.messages[1], len(result.messages)) == (reply, 3)


@pytest.mark.parametrize(
    ("of_box", "of_tool", "expected"),
    [
        ({}, {}, {"amount": 5, "times": 2}),
        ({}, {"strict": True}, {"amount": "5", "times": "2"}),
        ({"strict": True}, {"strict": False}, {"amount": "5", "times": "2"}),
        ({"strict": ["amount", "other"]}, {}, {"amount": "5", "times": 2}),
    ],
)
def test_parsing_does_not_loosen_a_function_that_a_toolbox_made_strict(of_box, of_tool, expected):
    @Toolbox(**of_box).tool(**of_tool)
    def pay(amount: int, times: int): ...

    for tool in (pay, coerced(pay)):
        assert parse_tool_call('pay(amount="5", times="2")', [tool])["args"] == expected


def test_async_tools_overlap_and_results_keep_their_order(box):
    async def main():
        signal = asyncio.Event()

        @box.tool
        async def wait():
            return await asyncio.wait_for(signal.wait(), 5)

        @box.tool
        async def release():
            signal.set()

        script = Script(turn("openai", ("wait", {}), GOOD, ("release", {})), "Done.")

        async def model(messages, tools):
            return script(messages, tools)

        return await box.arun(model, "Go.", provider="openai")

    result = asyncio.run(main())
    assert [json.loads(each["content"]) for each in results("openai", result.messages)] == [True, 6, None]


async def async_model(messages, tools): ...


@pytest.mark.parametrize(
    ("keywords", "error", "text"),
    [
        ({"provider": "mcp"}, ValueError, "use dispatch"),
        ({"max_turns": 0}, ValueError, "at least 1"),
        ({"max_repair_attempts": "2"}, ValueError, "whole number"),
        ({"messages": {"role": "user"}}, TypeError, "a list"),
        ({"model": async_model}, TypeError, "use arun"),
        ({"model": Script(None)}, TypeError, "returned None"),
        ({"model": Script(42)}, TypeError, "must return"),
        ({"model": Script([call("openai", *GOOD)])}, TypeError, "must return"),
        ({"model": Script({"role": "model", "parts": [{"text": "Hi."}]}), "provider": "anthropic"}, TypeError, "must"),
        ({"model": Script({"answer": "Hi."}), "provider": "openai-responses"}, TypeError, "must return"),
        ({"model": Script(turn("anthropic", GOOD))}, ValueError, "shape of anthropic"),
        ({"model": Script()}, IndexError, "empty"),
    ],
)
def test_a_programs_mistake_raises_before_any_tool_runs(box, ran, keywords, error, text):
    with pytest.raises(error, match=text):
        box.run(**{"model": Script("Hi."), "messages": "Go.", "provider": "openai", **keywords})
    assert not ran
