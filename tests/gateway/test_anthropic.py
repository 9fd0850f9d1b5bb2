"""What is particular to Anthropic's Messages."""

import json
import threading

import pytest

from tests.gateway import wire
from tests.gateway.rig import WAIT, Raw
from tests.gateway.wire import MESSAGES, Said, block_events, call, message_end, message_start

MISTYPED = {"type": "tool_use", "id": "t1", "name": "tail", "input": '{"path": "a", "lines": "2"}'}
MENDED = [("tail", {"path": "a", "lines": 2})]
FALLBACK = {"type": "fallback", "from": {"model": "big"}, "to": {"model": "small"}}


def text(words):
    return {"type": "text", "text": words}


def streamed(*events):
    return Raw(list(map(wire.event, events)))


def of_blocks(*blocks, reason="tool_use"):
    events = (each for index, block in enumerate(blocks) for each in block_events(index, block))
    return streamed(message_start(), *events, *message_end(reason))


def test_blocks_keep_their_order_around_a_mended_call(gateway, upstream):
    search = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": '{"query": "log"}'}
    found = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "sig"}
    blocks = [text("I need a\n"), search, found, MISTYPED, thinking, {**search, "id": "s2"}, text("Done.")]
    upstream.say(of_blocks(*blocks))
    got = gateway.ask(MESSAGES, True)
    expected = [{**each, "input": json.loads(each["input"])} if "input" in each else each for each in blocks]
    expected[3]["input"] = MENDED[0][1]
    assert [
        {key: each[key] for key in block} for each, block in zip(got.dump["content"], expected, strict=True)
    ] == expected


def test_a_call_in_a_later_block_of_text(gateway, upstream):
    upstream.say(
        of_blocks(
            text("One."), text('<tool_call>{"name": "tail", '), text('"arguments": {"path": "a"}}'), reason="end_turn"
        )
    )
    got = gateway.ask(MESSAGES, True)
    assert got[:3] == ("One.", [("tail", {"path": "a"})], "tool_use") and len(got.dump["content"]) == 2


def test_a_call_in_the_first_event_is_checked(gateway, upstream):
    use = {**MISTYPED, "input": json.loads(MISTYPED["input"])}
    upstream.say(streamed(message_start([use], stop_reason="tool_use"), {"type": "message_stop"}))
    assert gateway.ask(MESSAGES, True)[1:3] == (MENDED, "tool_use")


def test_an_input_in_the_start_of_a_block_is_sent_as_a_delta(gateway, upstream):
    start, _, stop = block_events(0, MISTYPED)
    start["content_block"]["input"] = {"path": "a"}
    upstream.say(streamed(message_start(), start, stop, *message_end("tool_use")))
    assert '"partial_json":"{\\"path\\": \\"a\\"}"' in gateway.post(MESSAGES, True).text


@pytest.mark.parametrize("is_in_first_event", [False, True])
def test_an_input_that_comes_whole_in_a_stream_is_read_as_it_was_written(gateway, upstream, is_in_first_event):
    def reply(arguments):
        use = {**MISTYPED, "input": "HERE"}
        start, _, stop = block_events(0, use)
        events = (
            [message_start([use])] if is_in_first_event else [message_start(), {**start, "content_block": use}, stop]
        )
        raw = streamed(*events, *message_end("tool_use"))
        return Raw([each.replace(b'"HERE"', arguments.encode()) for each in raw.parts])

    exact = '{"path": "a", "scale": 0.10000000000000000001}'
    upstream.say(reply('{"path": "a", "path": "b"}'), reply(exact))
    assert json.dumps(exact) in gateway.post(MESSAGES, True).text and len(upstream.received) == 2


def test_blocks_that_overlap_are_put_in_order(gateway, upstream):
    *opened, _ = block_events(0, text("Let me see a"))
    one, two = block_events(1, MISTYPED), block_events(2, {**MISTYPED, "id": "t2"})
    upstream.say(
        streamed(
            message_start(),
            *opened,
            *(e for pair in zip(one, two, strict=True) for e in pair),
            *message_end("tool_use"),
        )
    )
    assert gateway.ask(MESSAGES, True)[:2] == ("Let me see a", MENDED * 2)


def test_the_calls_of_a_model_that_declined_are_taken_out(gateway, upstream):
    declined = {**MISTYPED, "id": "t0", "name": "delete_file", "input": '{"path": "a"}'}
    for rest, calls, reason in [
        ([{**MISTYPED, "input": '{"path": "a"}'}], 1, "tool_use"),
        ([text("No.")], 0, "end_turn"),
    ]:
        upstream.say(of_blocks(declined, FALLBACK, *rest, reason=reason))
        got = gateway.ask(MESSAGES, True, betas=[])
        assert got[1:3] == ([("tail", {"path": "a"})] * calls, reason)


def test_an_incomplete_call_is_not_passed_on(gateway, upstream):
    cut = block_events(1, {**MISTYPED, "input": '{"path": "a'}, incomplete=True)
    upstream.say(streamed(message_start(), *block_events(0, text("So.")), *cut, *message_end("max_tokens")))
    assert gateway.ask(MESSAGES, True)[:3] == ("So.", [], "max_tokens")


def test_a_block_after_an_incomplete_one_takes_its_index(gateway, upstream):
    cut = block_events(0, text("I was about t"), incomplete=True)
    later = [*block_events(0, FALLBACK), *block_events(1, MISTYPED)]
    upstream.say(streamed(message_start(), *cut, *later, *message_end("tool_use")))
    assert gateway.ask(MESSAGES, True, betas=[])[:2] == ("", MENDED)


def test_unknown_events_and_fields_of_the_last_ones_survive(gateway, upstream):
    closing, stop = message_end("tool_use")
    events = [*block_events(0, MISTYPED), {"type": "novelty"}, {**closing, "vendor": 1}, {**stop, "vendor": 2}]
    upstream.say(streamed(message_start(), *events))
    sent = gateway.post(MESSAGES, True).text.replace(" ", "")
    assert all(each in sent for each in ("event:novelty", '"vendor":1', '"vendor":2'))


@pytest.mark.parametrize("member", [{"name": "bash"}, {"name": "type", "toolset_name": "browser"}])
def test_anthropics_own_tools_pass(gateway, upstream, member):
    upstream.say(of_blocks({**MISTYPED, **member}, {**MISTYPED, "id": "t2"}))
    tools = [
        *wire.request(MESSAGES)["tools"],
        {"type": "bash_20250124", "name": "bash"},
        {"type": "browser_toolset_20260801"},
    ]
    assert gateway.ask(MESSAGES, True, tools=tools).calls == [(member["name"], {"path": "a", "lines": "2"}), *MENDED]


def test_a_tool_that_a_message_adds_is_checked(gateway, upstream):
    request = wire.request(MESSAGES)
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": request.pop("tools")[0]}}
    for role, block in [("system", added), ("assistant", {"type": "compaction", "tool_changes": [added]})]:
        upstream.say(call("tail", MISTYPED["input"]))
        reply = gateway.http.post(MESSAGES, json={**request, "messages": [{"role": role, "content": [block]}]})
        assert reply.json()["content"][0]["input"] == MENDED[0][1]


def test_counting_tokens_is_relayed_even_with_a_strict_tool(gateway, upstream):
    upstream.say(Raw([b'{"input_tokens": 7}'], headers={"content-type": "application/json"}), Said())
    request = {key: each for key, each in wire.request(MESSAGES).items() if key != "max_tokens"}
    assert gateway.anthropic.messages.count_tokens(**request).input_tokens == 7


@pytest.mark.parametrize("calls", [[], [MISTYPED]])
def test_text_streams_from_a_server_that_ends_its_blocks_last_as_llama_cpp_does(gateway, upstream, calls):
    blocks = [{"type": "thinking", "thinking": "Hm.", "signature": "sig"}, text("Here it is."), *calls]
    events = [list(block_events(index, block)) for index, block in enumerate(blocks)]
    early, late = [event for each in events for event in each[:2]], [event for each in events for event in each[2:]]
    first, last = streamed(message_start(), *early), streamed(*late, *message_end("tool_use" if calls else "end_turn"))
    go_on = threading.Event()
    upstream.say(Raw([*first.parts, lambda _: go_on.wait(WAIT), *last.parts]))
    with gateway.anthropic.messages.stream(**wire.request(MESSAGES), timeout=WAIT / 2) as stream:
        assert next(each.text for each in stream if each.type == "text") == "Here it is."
        go_on.set()
        thinking, _, *uses = stream.get_final_message().content
    assert thinking.signature == "sig" and [(each.name, each.input) for each in uses] == MENDED * len(calls)


@pytest.mark.parametrize("order", [(0, 2, 1), (0, 1)], ids=["delta after the stop", "no stop"])
def test_a_calls_events_are_put_in_order(gateway, upstream, order):
    events = list(block_events(0, {**MISTYPED, "input": '{"path": "a"}'}))
    upstream.say(streamed(message_start(), *(events[each] for each in order), *message_end("tool_use")))
    sent = [line[7:] for line in gateway.post(MESSAGES, True).text.splitlines() if line.startswith("event: content")]
    assert sent == [each["type"] for each in events]


def test_a_later_stop_reason_does_not_undo_a_cut(gateway, upstream):
    upstream.say(
        streamed(message_start(), *block_events(0, MISTYPED), message_end("refusal")[0], *message_end("end_turn"))
    )
    assert gateway.ask(MESSAGES, True)[1:3] == ([], "refusal")


def test_a_toolsets_name_does_not_get_a_call_past_the_check(gateway, upstream):
    upstream.say(of_blocks({**MISTYPED, "toolset_name": "browser"}), Said("No."))
    assert gateway.ask(MESSAGES, True).calls == []


def test_a_tool_with_settings_under_custom_is_checked(gateway, upstream):
    upstream.say(of_blocks(MISTYPED))
    tools = [{**each, "custom": {"defer_loading": True}} for each in wire.request(MESSAGES)["tools"]]
    assert gateway.ask(MESSAGES, True, tools=tools).calls == MENDED
