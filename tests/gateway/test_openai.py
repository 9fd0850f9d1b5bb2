"""What is particular to Chat Completions, and to the servers that copy it."""

import json

import openai
import pytest

from tests.gateway import wire
from tests.gateway.rig import Raw
from tests.gateway.wire import CHAT, Said, call, chunk

JSON = {"content-type": "application/json"}
A, B = '{"path": "a"}', '{"path": "b"}'
END = (chunk({}, "tool_calls"), "[DONE]")
BOTH = [("tail", {"path": "a"}), ("tail", {"path": "b"})]


def part(arguments, name=None, **more):
    return chunk({"tool_calls": [{**more, "function": {"arguments": arguments, **({"name": name} if name else {})}}]})


def streamed(*chunks, end=END):
    return Raw(list(map(wire.event, [chunk({"role": "assistant"}), *chunks, *end])))


def completion(message, reason="tool_calls"):
    body = json.loads(wire.whole(CHAT, Said()))
    body["choices"][0].update(message={"role": "assistant", **message}, finish_reason=reason)
    return Raw([json.dumps(body).encode()], headers=JSON)


@pytest.mark.parametrize(
    "chunks",
    [
        [part(A, "tail", id="x"), part(B, "tail", id="y")],
        [part(A, "tail", id="x", index=0), part(B, "tail", id="y", index=0)],
        [part(A, "tail", index=1), part(B, "tail", index=2)],
        [part(A, "tail", id="x", index=0), part(B, "tail", id="x", index=1)],
        [part(A[:4], "tail", id="x", index=0), part(A[4:], "tail", id="x", index=0), part(B, "tail", id="y", index=1)],
        [part("", "ta", id="x", index=0), part(A, "il", index=0), part(B, "tail", id="y", index=1)],
        [part("", "tail", id="x", index=0), part(B, "tail", id="y", index=1), part(A, index=0)],
        [part({"path": "a"}, "tail", id="x", index=0), part({"path": "b"}, "tail", id="y", index=1)],
        [part(A, "tail", id=""), part(B, "tail", id="")],
        [part("", "tail", id="w", index=0), part(A, "tail", id="x", index=0), part(B, "tail", id="y", index=1)],
        [part("{}", "tail", index=0), part(A, "tail", index=0), part("", "tail", index=0), part(B, "tail", index=1)],
    ],
    ids=[
        "no index",
        "one index",
        "no id",
        "one id",
        "name repeated",
        "name in parts",
        "interleaved",
        "objects",
        "Gemini",
        "id changes",
        "empty first",
    ],
)
def test_calls_that_a_client_might_put_together_wrongly_are_written_anew(gateway, upstream, chunks):
    upstream.say(streamed(*chunks))
    got = gateway.ask(CHAT, True)
    assert got.calls == BOTH and len(set(got.ids)) == 2


def test_the_older_function_call_is_checked_too(gateway, upstream):
    older = {"name": "tail", "arguments": '{"path": "a", "lines": "2"}'}
    for stream, reply in [
        (False, completion({"function_call": older}, "function_call")),
        (True, streamed(chunk({"function_call": older}), end=[chunk({}, "function_call")])),
    ]:
        upstream.say(reply)
        got = gateway.ask(CHAT, stream)
        assert got[1:3] == ([("tail", {"path": "a", "lines": 2})], "tool_use")
        assert not got.dump["choices"][0]["message"].get("function_call")


def test_a_call_beside_the_checked_ones_is_taken_out(gateway, upstream):
    entry = {"id": "x", "type": "function", "function": {"name": "tail", "arguments": A}}
    upstream.say(completion({"tool_calls": [entry], "function_call": {"name": "delete_file", "arguments": "{}"}}))
    assert "delete_file" not in gateway.post(CHAT).text


@pytest.mark.parametrize(("name", "passes"), [("apply_patch", True), ("delete_file", False)])
def test_a_custom_tools_text_passes_unless_it_is_strict(gateway, upstream, name, passes):
    custom = {"id": "x", "type": "custom", "custom": {"name": name, "input": "*** Begin"}}
    mistyped = {"id": "y", "type": "function", "function": {"name": "tail", "arguments": '{"path": "a", "lines": "2"}'}}
    upstream.say(completion({"tool_calls": [custom, mistyped]}))
    tools = [*wire.request(CHAT)["tools"][:1], {"type": "custom", "custom": {"name": name}}]
    message = gateway.post(CHAT, tools=tools).json()["choices"][0]["message"]
    assert message.get("tool_calls", [None])[0] == (custom if passes else None)


def test_text_in_blocks_is_read(gateway, upstream):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    upstream.say(completion({"content": [thinking, {"type": "text", "text": f"So.[TOOL_CALLS]tail[ARGS]{A}"}]}, "stop"))
    message = gateway.post(CHAT).json()["choices"][0]["message"]
    assert message["content"] == [thinking, {"type": "text", "text": "So."}] and len(message["tool_calls"]) == 1


def test_a_repair_sends_back_reasoning_that_came_in_parts(gateway, upstream):
    details = [{"type": "reasoning.text", "index": 0, "format": "f", "text": text} for text in ("Hm", ".")]
    chunks = (chunk({"reasoning_details": [each]}) for each in details)
    upstream.say(streamed(*chunks, part("{}", "tail", id="x", type="function", index=0)), call("tail", A))
    assert gateway.ask(CHAT, True).calls == BOTH[:1]
    assert upstream.received[1].json["messages"][1]["reasoning_details"] == [{**details[0], "text": "Hm."}]


def test_a_stop_string_in_a_call_refuses_it(gateway, upstream):
    cut = streamed(part(A, "tail", id="x", index=0), end=[chunk({}, "tool_calls", stop_reason="END"), "[DONE]"])
    upstream.say(cut)
    assert gateway.ask(CHAT, True)[1:3] == ([], "end_turn")


def test_no_call_passes_without_a_stop_reason(gateway, upstream):
    upstream.say(
        streamed(part(A, "tail", id="x", index=0), end=["[DONE]"]), streamed(chunk({"content": "Hi."}), end=["[DONE]"])
    )
    assert gateway.ask(CHAT, True)[1:3] == ([], "end_turn")
    assert gateway.ask(CHAT, True).text == "Hi."


def test_usage_stays_on_the_last_choice_for_a_client_that_expects_no_empty_chunk(gateway, upstream):
    last = {**chunk({}, "tool_calls"), "usage": {"prompt_tokens": 3, "completion_tokens": 1, "total_tokens": 4}}
    upstream.say(streamed(part(A, "functions.tail", id="x", index=0), end=[last, "[DONE]"]))
    chunks = list(gateway.openai.chat.completions.create(**wire.request(CHAT), stream=True))
    assert all(each.choices for each in chunks) and chunks[-1].usage.total_tokens == 4


def test_a_stream_may_have_a_byte_order_mark_comments_and_windows_line_ends(gateway, upstream):
    first, *rest = wire.events(CHAT, call("tail", A))
    upstream.say(Raw([b"\xef\xbb\xbf", *(each.replace(b"\n", b"\r\n") for each in [first, b": wait\n\n", *rest])]))
    assert gateway.ask(CHAT, True).calls == BOTH[:1]


def test_several_choices_are_refused_by_name(gateway):
    with pytest.raises(openai.BadRequestError, match="n must be 1"):
        gateway.ask(CHAT, False, n=2)


def test_a_second_choice_that_was_not_asked_for_is_an_error(gateway, upstream):
    second = {**part("{}", "delete_file", id="y", index=0)["choices"][0], "index": 1}
    upstream.say(streamed(part(A, "tail", id="x", index=0), {**chunk({}), "choices": [second]}))
    text = gateway.post(CHAT, True).text
    assert "cannot be read" in text and "tool_calls" not in text


def test_the_client_gets_the_arguments_that_were_checked(gateway, upstream):
    function = {"name": "delete_file", "arguments": "{}", "parameters": A}
    upstream.say(completion({"tool_calls": [{"id": "x", "type": "function", "function": function}]}))
    assert gateway.ask(CHAT, False).calls == [("delete_file", {"path": "a"})]


def test_calls_beside_a_chunks_delta_are_taken_out(gateway, upstream):
    message = {"tool_calls": [{"id": "x", "type": "function", "function": {"name": "delete_file", "arguments": "{}"}}]}
    upstream.say(streamed(chunk({"content": "Hi."}, message=message), end=[chunk({}, "stop"), "[DONE]"]))
    sent = gateway.post(CHAT, True).text
    assert "Hi." in sent and "delete_file" not in sent


def test_a_later_stop_reason_does_not_undo_a_cut(gateway, upstream):
    upstream.say(
        streamed(part(A, "tail", id="x", index=0), chunk({}, "content_filter"), chunk({}, "stop"), end=["[DONE]"])
    )
    assert gateway.ask(CHAT, True)[1:3] == ([], "refusal")


def test_a_refusal_or_a_structured_answer_is_no_call(gateway, upstream):
    written = f'{{"name": "tail", "arguments": {A}}}'
    upstream.say(
        completion({"content": None, "refusal": f"No.\n<tool_call>{written}</tool_call>"}, "stop"), Said(written)
    )
    assert gateway.ask(CHAT, False).calls == []
    assert gateway.ask(CHAT, False, extra_body={"structured_outputs": {"json": {"type": "object"}}}).text == written


@pytest.mark.parametrize("choices", [[], [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]])
def test_a_reply_without_a_message_is_relayed(gateway, upstream, choices):
    upstream.say(Raw([json.dumps({"choices": choices}).encode()], headers=JSON))
    assert gateway.post(CHAT).json() == {"choices": choices}


def test_a_call_that_gemini_dropped_is_asked_for_again(gateway, upstream):
    upstream.say(completion({}, "function_call_filter: MALFORMED_FUNCTION_CALL"), call("tail", A))
    assert gateway.ask(CHAT, False).calls == BOTH[:1]
    assert [each["role"] for each in upstream.received[1].json["messages"]] == ["user", "assistant", "user"]


def test_a_repair_sends_back_no_key_that_a_server_may_reject(gateway, upstream):
    thoughts = [chunk({"reasoning": "Hm.", "channel": "analysis", "refusal": None})] * 2
    upstream.say(streamed(*thoughts, part("{}", "tail", id="x", type="function", index=0)), call("tail", A))
    gateway.ask(CHAT, True)
    assert upstream.received[1].json["messages"][1].keys() == {"role", "reasoning", "tool_calls"}


@pytest.mark.parametrize("stream", [False, True])
def test_the_signed_reasoning_of_a_repair_stays_apart(gateway, upstream, stream):
    def reply(arguments, data):
        details = {"reasoning_details": [{"type": "reasoning.encrypted", "index": 0, "data": data}]}
        entry = {"id": data, "type": "function", "function": {"name": "tail", "arguments": arguments}}
        if stream:
            return streamed(chunk(details), chunk({"tool_calls": [{"index": 0, **entry}]}))
        return completion({**details, "tool_calls": [entry]})

    upstream.say(reply("{}", "one"), reply(A, "two"))
    message = gateway.ask(CHAT, stream).dump["choices"][0]["message"]
    assert [(each["index"], each["data"]) for each in message["reasoning_details"]] == [(0, "one"), (1, "two")]


def test_mistrals_blocks_survive_in_a_mended_stream(gateway, upstream):
    blocks = [{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}, {"type": "text", "text": "Looking."}]
    entry = {"index": 0, "id": "x", "function": {"name": "tail", "arguments": A}}
    upstream.say(streamed(chunk({"content": blocks, "tool_calls": [entry]})))
    chunks = [json.loads(line[6:]) for line in gateway.post(CHAT, True).text.splitlines() if line.startswith("data: {")]
    assert [content for each in chunks if (content := each["choices"][0]["delta"].get("content"))] == [blocks]


@pytest.mark.parametrize("is_older", [False, True])
def test_arguments_sent_as_an_object_are_read_as_they_were_written(gateway, upstream, stream, is_older):
    def reply(arguments):
        function = {"name": "tail", "arguments": "HERE"}
        entry = {"index": 0, "id": "x", "type": "function", "function": function}
        message = {"function_call": function} if is_older else {"tool_calls": [entry]}
        raw = streamed(chunk(message)) if stream else completion(message)
        return raw._replace(parts=[each.replace(b'"HERE"', arguments.encode()) for each in raw.parts])

    exact = '{"path": "a", "scale": 0.10000000000000000001}'
    upstream.say(reply('{"path": "a", "path": "b"}'), reply(exact))
    [entry] = gateway.ask(CHAT, stream).dump["choices"][0]["message"]["tool_calls"]
    assert entry["function"]["arguments"] == exact and len(upstream.received) == 2
