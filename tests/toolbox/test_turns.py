"""One turn of a user's own loop, and replies that are no answer."""

import asyncio
import dataclasses
import pickle

import pytest

from tests.toolbox.shapes import CHAT_PROVIDERS, Script, call, response, turn

GOOD, BAD = (("multiply", {"a": a, "b": 3}) for a in (2, "two"))
THOUGHT = {"type": "reasoning", "id": "rs", "summary": []}


@pytest.fixture(params=["respond", "arespond"])
def respond(request, box):
    def respond(reply, provider):
        result = getattr(box, request.param)(reply, provider=provider)
        return asyncio.run(result) if request.param == "arespond" else result

    return respond


@pytest.mark.parametrize("provider", CHAT_PROVIDERS)
def test_a_loop_over_respond_writes_what_run_does(box, respond, provider):
    replies = turn(provider, BAD), turn(provider, GOOD, ("fail", {})), "Six."
    turns = [respond(reply, provider) for reply in replies]
    assert [(each.stop, each.answer, len(each.outcomes)) for each in turns] == [
        (None, None, 1),
        (None, None, 2),
        ("answered", "Six.", 0),
    ]
    run = box.run(Script(*replies), [], provider=provider)
    assert [message for each in turns for message in each.messages] == run.messages


def test_a_chunk_of_a_stream_is_no_response(respond, ran):
    chunk = {"choices": [{"delta": turn("openai", GOOD), "finish_reason": "tool_calls"}]}
    with pytest.raises(TypeError, match="response or assistant message"):
        respond(chunk, "openai")
    assert not ran


@pytest.mark.parametrize(
    ("provider", "event"),
    [
        ("anthropic", {"type": "content_block_start", "index": 0, "content_block": call("anthropic", *GOOD)}),
        ("openai-responses", {"type": "response.created", "sequence_number": 0, "response": {}}),
        ("gemini", response("gemini", turn("gemini", GOOD), "STOP")),
        ("bedrock", {"contentBlockDelta": {"delta": {"text": "Hi."}}}),
    ],
)
def test_a_list_of_a_streams_events_is_no_response(respond, ran, provider, event):
    with pytest.raises(TypeError, match="response or assistant message"):
        respond([event], provider)
    assert not ran


def test_an_ollama_chunk_with_calls_is_answered(respond):
    assert respond({"message": turn("ollama", GOOD), "done": False}, "ollama").outcomes[0].value == 6


def test_a_completion_is_read_as_text(respond):
    assert respond({"choices": [{"text": turn("text", GOOD), "finish_reason": "stop"}]}, "text").outcomes[0].value == 6


def test_a_turn_says_when_a_refusal_is_final(respond):
    assert respond(turn("openai", ("delete_account", {"account_id": "7"})), "openai").stop == "not_repairable"


def test_ids_that_are_made_up_differ_between_turns(respond):
    reply = {"role": "assistant", "tool_calls": [call("openai", *GOOD, id=None)]}
    ids = {respond(reply, "openai").messages[1]["tool_call_id"] for _ in range(3)}
    assert [(len(each), each.isalnum()) for each in ids] == [(9, True)] * 3


@pytest.mark.parametrize(
    ("provider", "reply", "reason"),
    [
        ("openai", response("openai", {"role": "assistant", "content": "I w"}, "content_filter"), "content_filter"),
        ("openai", response("openai", {"role": "assistant", "content": ""}, "length"), "length"),
        ("openai", response("openai", {"role": "assistant", "content": None}, "something_new"), "something_new"),
        ("openai", response("openai", turn("openai", GOOD), "error"), "error"),
        ("openai", {"choices": []}, None),
        ("openai", {"error": {"message": "overloaded"}}, "error"),
        *(("openai-responses", {"status": each, "output": []}, each) for each in ("failed", "queued", "in_progress")),
        ("openai-responses", {"status": "cancelled"}, "cancelled"),
        ("openai-responses", {"status": "incomplete", "output": [THOUGHT]}, "incomplete"),
        ("anthropic", {"role": "assistant", "content": [], "stop_reason": "refusal"}, "refusal"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "SAFETY"),
        ("gemini", {"candidates": [{"finishReason": "RECITATION"}]}, "RECITATION"),
        ("gemini", response("gemini", {"role": "model"}, "MAX_TOKENS"), "MAX_TOKENS"),
        (
            "bedrock",
            response("bedrock", {"content": [{"text": "No."}]}, "guardrail_intervened"),
            "guardrail_intervened",
        ),
        ("gemini", {"usageMetadata": {"promptTokenCount": 9}}, None),
        ("gemini", {"candidates": [{"index": 0}]}, None),
        ("ollama", {"message": {"role": "assistant", "content": ""}, "done": False}, "in_progress"),
        ("openai", response("openai", {"role": "assistant", "content": None}, "tool_calls"), "tool_calls"),
        ("anthropic", {"role": "assistant", "content": [], "stop_reason": "tool_use"}, "tool_use"),
        ("text", response("text", "I w", "content_filter"), "content_filter"),
    ],
)
def test_an_unfinished_reply_is_no_answer(box, ran, provider, reply, reason):
    run = box.run(Script(reply), "Go.", provider=provider)
    assert (run.stop, run.answer, run.stop_reason, ran) == ("unfinished", None, reason, [])


def test_an_answer_that_ran_out_of_tokens_says_so(respond):
    answer = respond(response("openai", {"role": "assistant", "content": "It is"}, "length"), "openai")
    assert (answer.stop, answer.answer, answer.stop_reason) == ("answered", "It is", "length")


def test_a_text_run_keeps_its_answer_and_offers_the_clean_text_beside_it(box, respond):
    whole = "<think>Two times three.</think>It is 6.<|im_end|>"
    run = box.run(Script(whole), "Go.", provider="text")
    assert (run.answer, run.text, run.messages[-1]["content"]) == (whole, "It is 6.", whole)
    assert respond(f"One moment.\n{turn('text', GOOD)}", "text").text == "One moment."
    assert respond(turn("text", GOOD)[:-20], "text").text == ""
    assert respond(response("text", "<think>Two times", "length"), "text").stop == "unfinished"


def test_a_run_resumes_after_compaction(box):
    summary = {"role": "assistant", "content": [{"type": "compaction", "content": "So far: nothing."}]}
    run = box.run(Script({**summary, "stop_reason": "compaction"}, "Done."), "Go.", provider="anthropic")
    assert (run.answer, run.messages[1]) == ("Done.", summary)


def test_a_reasoning_item_that_nothing_follows_is_left_out(respond):
    items = [THOUGHT, call("openai-responses", *GOOD)]
    assert respond({"status": "incomplete", "output": [THOUGHT, THOUGHT]}, "openai-responses").messages == []
    assert respond([*items, THOUGHT], "openai-responses").messages[:-1] == items


@pytest.mark.parametrize(
    ("provider", "thought"),
    [
        ("anthropic", {"type": "thinking", "thinking": "Hmm.", "signature": ""}),
        ("anthropic", {"type": "redacted_thinking", "data": "sealed"}),
        ("bedrock", {"reasoningContent": {"reasoningText": {"text": "Hmm."}}}),
    ],
)
def test_a_message_never_ends_in_reasoning(respond, provider, thought):
    def kept(*blocks):
        reply = response(provider, {"role": "assistant", "content": list(blocks)}, "max_tokens")
        return [each["content"] for each in respond(reply, provider).messages]

    assert kept(thought) == kept(thought, {"text": " "}) == []
    assert kept(thought, {"text": "So"}, thought) == [[thought, {"text": "So"}]]


@dataclasses.dataclass(frozen=True)
class Frozen(Exception):
    pass


@pytest.mark.parametrize("error", [TimeoutError(), KeyboardInterrupt(), Frozen()], ids=repr)
def test_what_the_model_raises_propagates_with_the_transcript(box, ran, error):
    def model(messages, tools):
        if len(messages) > 1:
            raise error
        return turn("openai", GOOD)

    with pytest.raises(type(error)) as raised:
        box.run(model, "Go.", provider="openai")
    assert raised.value is error
    resumed = box.run(Script("Six."), error.toolbox_messages, provider="openai")
    assert ([each["role"] for each in resumed.messages], ran) == (["user", "assistant", "tool", "assistant"], [(2, 3)])


def test_an_async_model_leaves_the_transcript_too(box):
    with pytest.raises(IndexError) as raised:
        asyncio.run(box.arun(Script(turn("openai", GOOD)), "Go.", provider="openai"))
    assert raised.value.toolbox_messages[-1]["content"] == "6"


def test_a_member_of_anthropics_own_toolset_is_not_our_tool(box, ran):
    outcome = box.dispatch({**call("anthropic", *GOOD), "toolset_name": "browser"})
    assert (outcome.refused, outcome.message["toolset_name"], ran) == (True, "browser", [])


def test_a_namespace_chooses_between_tools_and_a_caller_is_echoed(box):
    box.add(lambda a, b: "theirs", name="crm.multiply")
    caller = {"type": "program", "caller_id": "p1"}
    sent = {**call("openai-responses", *GOOD), "caller": caller}
    assert [box.dispatch({**sent, "namespace": each}).value for each in ("crm", "math")] == ["theirs", 6]
    assert box.dispatch(sent).message["caller"] == caller


def test_new_fields_survive_a_pickle(box):
    replies = Script(turn("openai", GOOD), response("openai", {"role": "assistant", "content": "No."}, "stop"))
    run = box.run(replies, "Go.", provider="openai", approve=lambda checked: False)
    assert (run.outcomes[0].denied, run.text, run.stop_reason) == (True, "No.", "stop")
    assert pickle.loads(pickle.dumps(run)) == run
