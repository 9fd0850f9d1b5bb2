"""Anthropic's `fallback` block: one model declines in the middle of a reply, and another takes over."""

import json

import pytest

from tests.toolbox.shapes import call, faults, read_calls, turn
from tests.toolbox.test_sdks import CUT, WHOLE, Server, validate

FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}, "trigger": {"type": "refusal"}}
SEARCH = {"type": "server_tool_use", "id": "s1", "name": "web_search", "input": {}}
FOUND = {"type": "web_search_tool_result", "tool_use_id": "s1", "content": []}


def text(words):
    return {"type": "text", "text": words}


def thinking(signature):
    return {"type": "thinking", "thinking": "Hmm.", "signature": signature}


def use(arguments, id):
    return call("anthropic", "purge", arguments, id)


def streamed(blocks, reason):
    """The message that the SDK assembles from a stream of these blocks. A call's input is given as its text."""
    anthropic = pytest.importorskip("anthropic")
    if not hasattr(anthropic.types.beta, "BetaFallbackBlock"):
        pytest.skip("this SDK has no fallback block")
    head = {"id": "r", "type": "message", "role": "assistant", "model": "a", "content": []}
    events = [{"type": "message_start", "message": {**head, "usage": {"input_tokens": 1, "output_tokens": 1}}}]
    for index, block in enumerate(blocks):
        is_call = block["type"] == "tool_use"
        start = {**block, "input": {}} if is_call else block
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        if is_call:
            delta = {"type": "input_json_delta", "partial_json": block["input"]}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    end = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}
    server = Server("httpx2", [[*events, end, {"type": "message_stop"}]])
    client = anthropic.Anthropic(api_key="none", http_client=server.client())
    with client.beta.messages.stream(model="a", max_tokens=99, messages=[]) as stream:
        return stream.get_final_message()


FORMS = {
    "response": lambda message: message,
    "dict": lambda message: message.to_dict(),
    "message": lambda message: {"role": "assistant", "content": message.content},
    "blocks": lambda message: message.content,
    "blocks as dicts": lambda message: message.to_dict()["content"],
}


@pytest.fixture(autouse=True)
def purge(box, ran):
    box.add(lambda table, where=None: ran.append((table, where)), name="purge")


@pytest.mark.parametrize("form", FORMS)
def test_only_the_last_models_calls_run_and_go_back(box, ran, form):
    declined = [thinking("a"), use(CUT, "t1"), FALLBACK, thinking("b"), use(WHOLE, "t2")]
    reply = FORMS[form](streamed([*declined, FALLBACK, thinking("c"), use(WHOLE, "t3")], "tool_use"))
    assert [(each.id, each.problem) for each in read_calls(reply)] == [("t3", None)]
    message, results = box.respond(reply, provider="anthropic").messages
    assert ran == [("users", "id = 42")]
    assert message["content"] == [FALLBACK, FALLBACK, thinking("c"), use(json.loads(WHOLE), "t3")]
    assert [block["tool_use_id"] for block in results["content"]] == ["t3"]
    validate(pytest.importorskip("anthropic.types.beta").BetaFallbackBlockParam, message["content"][:2])


@pytest.mark.parametrize("form", FORMS)
def test_the_next_model_continues_the_text_and_keeps_finished_searches(box, ran, form):
    blocks = [SEARCH, FOUND, text("There are "), {**SEARCH, "id": "s2"}, use(CUT, "t1"), FALLBACK, text("four.")]
    result = box.respond(FORMS[form](streamed(blocks, "end_turn")), provider="anthropic")
    assert (ran, result.stop, result.answer) == ([], "answered", "There are four.")
    assert result.messages[0]["content"] == [SEARCH, FOUND, text("There are "), FALLBACK, text("four.")]


def test_if_every_model_declines_nothing_is_left_to_send(box, ran):
    result = box.respond(streamed([use(CUT, "t1"), FALLBACK, thinking("b")], "refusal"), provider="anthropic")
    assert (ran, result.stop, result.messages) == ([], "unfinished", [])


def test_a_declined_call_that_a_gateway_also_lists_is_refused_and_answered(box, ran):
    calls = [("purge", {"table": "users"}), ("purge", json.loads(WHOLE))]
    first, second = turn("anthropic", *calls)["content"]
    result = box.respond({**turn("openai", *calls), "content": [first, FALLBACK, second]}, provider="openai")
    assert (ran, faults(result.outcomes[0])) == ([("users", "id = 42")], [("", "truncated")])
    assert [message["tool_call_id"] for message in result.messages[1:]] == ["c0", "c1"]
