"""What a client gets for what the model said, in both protocols, streamed or not."""

import json

import pytest

from tests.gateway import wire
from tests.gateway.wire import CHAT, SCHEMAS, Said, call

GOOD = {"path": "a.log", "lines": 20}
TAIL = [("tail", GOOD)]
MARKED = '<tool_call>{"name": "tail", "arguments": {"path": "a.log", "lines": "20"}}</tool_call>'
BARE = '{"name": "tail", "arguments": {"path": "a.log", "lines": 20}}'
BAD = call("tail", {"path": "a.log", "lines": "many"})


def feedback_in(upstream):
    """The messages that the last request had after the user's, as JSON text."""
    return json.dumps(upstream.received[-1].json["messages"][1:])


@pytest.mark.parametrize(
    "said",
    [
        Said("Sure, here it is."),
        call("tail", '{"path":"a.log", "scale": 1.10}', "One moment.", reasoning="Look it up."),
    ],
)
def test_a_clean_reply_arrives_byte_for_byte(gateway, upstream, path, stream, said):
    said = said._replace(split=lambda text: [text] if text else [])
    upstream.say(said)
    response = gateway.post(path, stream)
    sent = b"".join(wire.events(path, said)) if stream else wire.whole(path, said).encode()
    assert response.content == sent
    assert response.headers["x-request-id"] == "r1"
    assert upstream.received[0].body == response.request.content


@pytest.mark.parametrize(
    "text",
    [
        "  <think>Hm.</think>\n\nNothing to do. <|im_end|>\n",
        "\n",
        f"For example: {MARKED}",
        f"You could write\n```json\n{BARE}\n```\nin your file.",
        f"I will look it up.\n{BARE}",
        f"A draft: {MARKED}\n</think>\nNo call is needed.",
        "tail",
    ],
)
def test_an_answer_keeps_every_character(ask, text):
    got = ask(Said(text))
    assert (got.text, got.calls, got.reason) == (text, [], "end_turn")


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("tail", '{"path": "a.log", "lines": "20"}'),
        ("functions.tail", '{"path": "a.log", "lines": 20}'),
        ("tail<|channel|>commentary", '{"path": "a.log", "lines": 20}'),
        ("tail", "{'path': 'a.log', 'lines': 20,}"),
        ("tail", json.dumps('{"path": "a.log", "lines": 20}')),
    ],
)
def test_a_call_is_mended(ask, name, arguments):
    got = ask(call(name, arguments, "Let me see a", reasoning="Hm."))
    assert got[:6] == ("Let me see a", TAIL, "tool_use", (10, 5), "Hm.", ["call_0"])


def test_unknown_fields_survive_mending(ask, path):
    dump = ask(call("tail", {"path": "a.log", "lines": "20"})).dump
    assert dump["vendor"] == {"region": "north"}
    if path == CHAT:
        assert dump["choices"][0]["message"]["tool_calls"][0]["extra_content"] == {"signature": "s"}
    else:
        assert dump["content"][0]["vendor"] == "kept"


def test_mending_one_value_keeps_the_digits_of_another(gateway, upstream, path, stream):
    upstream.say(call("tail", '{"path": "é", "lines": "20", "scale": 12345678901234567890.10}'))
    assert "12345678901234567890.10}" in gateway.post(path, stream).text


def test_a_lone_surrogate_stays_an_escape(gateway, upstream, path, stream):
    upstream.say(call("tail", '{"path": "\\ud800", "lines": "20",}', "\udc00"))
    text = gateway.post(path, stream).text
    assert "\\ud800" in text and "\\udc00" in text and ":20}" in text


@pytest.mark.parametrize(
    ("text", "left", "count"),
    [
        (MARKED, "", 1),
        (f"\n{MARKED}\n{MARKED}<|im_end|>", "", 2),
        (f"<think>Hm.</think>Let me look.\n{MARKED}", "<think>Hm.</think>Let me look.\n", 1),
        (f"First.{MARKED}Then this.", "First.\nThen this.", 1),
        (BARE, "", 1),
        (f"```json\n{BARE}\n```", "", 1),
        ("[tail(path='a.log', lines=20)]", "", 1),
        ("<function=tail><parameter=path>a.log</parameter><parameter=lines>20</parameter></function>", "", 1),
    ],
)
def test_calls_in_the_text_become_native(ask, text, left, count):
    got = ask(Said(text))
    assert (got.text, got.calls, got.reason) == (left, TAIL * count, "tool_use")
    assert len(set(got.ids)) == count and all(each.isalnum() and len(each) == 9 for each in got.ids)


def test_text_is_no_call_where_the_request_rules_calls_out(ask, path):
    none = "none" if path == CHAT else {"type": "none"}
    form = {"type": "json_schema", "schema": {"type": "object"}}
    as_json = {"response_format": {"type": "json_object"}} if path == CHAT else {"output_config": {"format": form}}
    for terms in ({"tool_choice": none}, as_json):
        assert ask(Said(BARE), **terms)[:3] == (BARE, [], "end_turn")


def test_a_call_that_we_make_or_rename_keeps_to_tool_choice(ask, path, upstream):
    named = {"name": "delete_file"}
    choice = {"type": "function", "function": named} if path == CHAT else {"type": "tool", **named}
    for first in (Said(MARKED), call("functions.tail", GOOD)):
        got = ask(first, call("delete_file", {"path": "a"}), tool_choice=choice)
        assert got.calls == [("delete_file", {"path": "a"})]
        assert "a call that this request allows" in feedback_in(upstream)


def test_text_gives_one_call_to_a_client_that_takes_only_one(ask, path):
    single = {"tool_choice": {"type": "auto", "disable_parallel_tool_use": True}}
    assert (
        ask(Said(MARKED * 2), Said(MARKED), **{"parallel_tool_calls": False} if path == CHAT else single).calls == TAIL
    )


def test_a_refused_call_is_repaired(ask, upstream, path):
    got = ask(BAD._replace(text="Looking."), BAD._replace(text="Sorry."), call("tail", GOOD, "Now."))
    text = "Looking.\n\nNow." if path == CHAT else "Looking.Now."
    assert got[:4] == (text, TAIL, "tool_use", (30, 15))
    first, _, last = (each.json for each in upstream.received)
    assert {**last, "messages": first["messages"]} == first
    answer = "tool" if path == CHAT else "user"
    assert [each["role"] for each in last["messages"]] == ["user", "assistant", answer, "assistant", answer]
    assert "lines: expected an integer" in json.dumps(last["messages"][-1]) and "call_0" in json.dumps(
        last["messages"][-1]
    )
    assert len({each.headers["authorization" if path == CHAT else "x-api-key"] for each in upstream.received}) == 1
    if path == CHAT:
        assert got.dump["usage"]["prompt_tokens_details"] == {"cached_tokens": 6}


def test_a_repair_sends_the_reasoning_back(ask, upstream, path):
    got = ask(BAD._replace(reasoning="First."), call("tail", GOOD, reasoning="Second."))
    assert "First." in feedback_in(upstream)
    assert got.reasoning == ("First.Second." if path == CHAT else "First.")  # A signature would not hold.


def test_no_call_of_a_turn_goes_on_until_all_pass(ask, upstream):
    both = Said(calls=(("delete_file", '{"path": "a"}'), *BAD.calls))
    got = ask(both, Said("I cannot tell how many lines."))
    assert got[:3] == ("I cannot tell how many lines.", [], "end_turn")
    assert "The call to delete_file was not run, because another call" in feedback_in(upstream)


def test_after_the_last_repair_the_text_says_why(ask):
    got = ask(BAD, BAD, BAD)
    assert (got.calls, got.reason, got.tokens) == ([], "end_turn", (30, 15))
    assert got.text.startswith("The call to tail was not run:\n- lines: expected an integer")


def test_a_repair_that_says_nothing_is_no_answer(ask):
    assert "lines: expected an integer" in ask(BAD, Said()).text


@pytest.mark.parametrize(
    ("first", "told"),
    [
        (call("tale", GOOD), "Did you mean"),
        (call("tail", '{"path": "a.log", "lin'), "cut off"),
        (call("tail", '{"path": "a", "path": "b"}'), "tail was not run"),
        (call("tail", GOOD, reason="max_tokens"), "cut off"),
        (call("delete_file", {"path": "a", "force": "true"}), "without quotes"),
        (call("functions.delete_file", {"path": "a"}), "Did you mean"),
        (Said(MARKED.replace('"20"', '"many"')), "expected an integer"),
        (Said(MARKED[:50]), "cut off"),
        (Said(MARKED + MARKED.replace("tail", "tale")), "no tool named"),
        (Said(reason="tool_use"), "could not be read"),
    ],
)
def test_what_is_refused_never_reaches_the_client(ask, upstream, first, told):
    assert ask(first, call("tail", GOOD))[:3] == ("", TAIL, "tool_use")
    assert told in feedback_in(upstream)


def test_a_client_hears_that_a_reply_was_cut_off_or_blocked(ask):
    cut = call("tail", '{"path": "a', reason="max_tokens")
    assert ask(cut, cut, cut)[1:3] == ([], "max_tokens")
    assert ask(call("tail", GOOD, reason="refusal"))[1:3] == ([], "refusal")
    assert ask(Said("Half an ans", reason="max_tokens"))[:3] == ("Half an ans", [], "max_tokens")


def test_the_number_of_repairs_is_an_option(start, upstream, path):
    upstream.say(BAD)
    assert "was not run" in start("--repairs", "0").ask(path, False).text


@pytest.mark.parametrize("name", ["mcp__files__delete_file", "DeleteFile", "delete_files"])
def test_a_tool_that_strict_nearly_names_is_strict(ask, name):
    sent, meant = call(name, {"path": "a", "force": "true"}), call(name, {"path": "a", "force": False})
    assert ask(sent, meant, schemas={name: SCHEMAS["delete_file"]}).calls == [(name, {"path": "a", "force": False})]


BROKEN_SCHEMA = {"type": "object", "properties": {"path": {"$ref": "#/nowhere"}}}


def test_a_strict_tool_whose_schema_does_not_compile_is_never_called(ask):
    got = ask(call("delete_file", {"path": "a"}), schemas={"delete_file": BROKEN_SCHEMA})
    assert got.calls == [] and "its schema cannot be used" in got.text


def test_another_such_tool_gets_whole_native_calls_unchecked(ask):
    schemas = {"tail": BROKEN_SCHEMA}
    assert ask(call("tail", {"lines": "20"}), schemas=schemas).calls == [("tail", {"lines": "20"})]
    assert ask(call("tail", '{"lines": 2'), Said(MARKED), call("tail", GOOD), schemas=schemas).calls == TAIL


def test_a_call_without_arguments_gets_an_empty_object(gateway, upstream, path):
    upstream.say(call("now", ""))
    assert gateway.ask(path, True, {"now": {"type": "object"}}).calls == [("now", {})]


def test_a_tool_beside_the_one_that_strict_names_is_strict_only_if_it_has_a_prefix(ask):
    schemas = dict.fromkeys(["delete_file", "delete_files", "fs__delete_file"], SCHEMAS["delete_file"])
    sent = {"path": "a", "force": "true"}
    got = ask(call("fs__delete_file", sent), call("delete_files", sent), schemas=schemas)
    assert got.calls == [("delete_files", {"path": "a", "force": True})]
