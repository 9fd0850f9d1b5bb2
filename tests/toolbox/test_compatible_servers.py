"""Servers and gateways that copy OpenAI's API: what is normal runs, and a cut does not, however whole its JSON is."""

import pytest

from tests.toolbox.shapes import faults, read_calls, response, turn
from tests.toolbox.test_sdks import Server
from tool_arg_coerce._providers import stop_reason

# What a server's own parser writes for `delete_rows("users", where=...)` if the model is stopped before `where`.
CALL = turn("openai", ("delete_rows", {"table": "users"}))
ANSWER = {"role": "assistant", "content": "The total is 4"}


def completion(message, reason, **extras):
    choice = {"index": 0, "message": message, "finish_reason": reason, **extras}
    return {"id": "r", "object": "chat.completion", "created": 0, "model": "m", "choices": [choice]}


def litellm(**fields):
    return {"provider_specific_fields": fields}


@pytest.fixture(params=["dict", "create", "parse"])
def respond(request, box, ran):
    box.add(lambda table, where=None: ran.append((table, where)), name="delete_rows")

    def respond(message, reason, extras, provider="openai"):
        reply = completion(message, reason, **extras)
        if request.param != "dict":
            openai = pytest.importorskip("openai")
            client = openai.OpenAI(api_key="none", http_client=Server("httpx2", [reply]).client())
            reply = getattr(client.chat.completions, request.param)(model="m", messages=[])
        return box.respond(reply, provider=provider)

    return respond


@pytest.mark.parametrize(
    ("reason", "extras"),
    [
        *((reason, {}) for reason in ("eos", "eos_token", "end", "COMPLETE", "TOOL_CALLS", "tool-calls")),
        *((reason, {}) for reason in ("eosFound", "toolCalls", "REASON_STOP", "REASON_TOOL_CALLS")),
        *(("tool_calls", {key: each}) for key in ("stop_reason", "matched_stop") for each in (None, "", 0, 128008)),
        *(("tool_calls", {"stop_reason": each}) for each in ("tool_use", "tool_calls", "</tool_call>")),
        *(("tool_calls", {"native_finish_reason": each}) for each in ("STOP", "completed", "tool_use", "end_turn")),
        ("stop", litellm(native_finish_reason="eos_token", stop_reason=200012, matched_stop="<|im_end|>")),
    ],
    ids=str,
)
def test_a_normal_end_runs(respond, ran, caplog, reason, extras):
    assert (respond(CALL, reason, extras).stop, ran, caplog.records) == (None, [("users", None)], [])


FAILURES = [
    ("repetition", {"stop_reason": "repetition_detected"}, "repetition"),
    ("server_interrupted", {}, "server_interrupted"),
    ("stop", litellm(native_finish_reason="error"), "error"),
    ("stop", litellm(native_finish_reason="repetition"), "repetition"),
    ("stop", {"stop_reason": "refusal"}, "refusal"),
]


@pytest.mark.parametrize("message", [CALL, ANSWER], ids=["call", "answer"])
@pytest.mark.parametrize(("reason", "extras", "named"), FAILURES, ids=str)
def test_a_failure_runs_nothing_and_is_no_answer(respond, ran, message, reason, extras, named):
    result = respond(message, reason, extras)
    assert (ran, result.stop, result.stop_reason) == ([], "unfinished", named)


@pytest.mark.parametrize("extras", [{"native_finish_reason": "evicted"}, litellm(native_finish_reason="evicted")])
def test_an_unknown_native_reason_outweighs_the_gateways_own(respond, ran, extras):
    (outcome,) = respond(CALL, "stop", extras).outcomes
    assert (ran, faults(outcome)) == ([], [("", "truncated")])
    assert '"evicted"' in outcome.message["content"]
    assert respond(ANSWER, "stop", extras).answer == "The total is 4"


def test_a_call_that_litellm_dropped_is_asked_for_again(respond):
    result = respond({"role": "assistant"}, "stop", litellm(native_finish_reason="MALFORMED_FUNCTION_CALL"))
    assert (result.stop, faults(result.outcomes[0])) == (None, [("", "malformed")])


STOP_STRINGS = [
    *(("tool_calls", {"stop_reason": each}) for each in ("\nObservation:", "\n\n", "END", "STOP", "error")),
    ("stop", {"matched_stop": "\nObservation:"}),
    ("tool_calls", litellm(stop_reason="\nObservation:")),
    ("tool_calls", litellm(matched_stop="\nObservation:")),
    ("tool_calls", litellm(native_finish_reason="stop_sequence")),
    ("stop_sequence", {}),
    ("stopStringFound", {}),
]


@pytest.mark.parametrize(("reason", "extras"), STOP_STRINGS, ids=str)
def test_a_stop_string_stops_a_call_and_not_an_answer(respond, ran, reason, extras):
    result = respond(CALL, reason, extras)
    assert (ran, result.stop, result.stop_reason) == ([], "unfinished", "stop_sequence_in_call")
    assert respond(ANSWER, reason, extras).answer == "The total is 4"


@pytest.mark.parametrize(
    ("text", "runs"),
    [
        ('Action: delete_rows\nAction Input: {"table": "users", "where": "id = 4"}', True),
        ('Action: delete_rows\nAction Input: {"table": "users", "where": "id = 4', False),
        ('Action: delete_rows\nAction Input: {"table": "users"', False),
        ("<tool_call>\n<function=delete_rows>\n<parameter=table>\nusers\n</parameter>", False),
    ],
)
def test_after_a_stop_string_a_call_in_text_runs_if_it_is_whole(respond, ran, text, runs):
    result = respond({"role": "assistant", "content": text}, "stop", {"stop_reason": "\nObservation:"}, "text")
    assert (ran, result.outcomes[0].refused) == ([("users", "id = 4")] * runs, not runs)


END_MARKS = """</tool_call> </function> </function_calls> </invoke> </minimax:tool_call> </｜DSML｜function_calls>
<tool_call|> <|tool_calls_section_end|> <｜tool▁calls▁end｜> [/TOOL_CALLS] <|call|> <|im_end|> <|eot_id|> <|eom_id|>
</s> <|endoftext|> <end_of_turn> <｜end▁of▁sentence｜> <|observation|> <tool_response>
<end_function_call> <|END_ACTION|> <|action_end|> [e~[ <|user|> <|END_OF_TURN_TOKEN|>"""
OTHER_MARKS = (
    '</parameter> </arg_value> </atem:parameter> <|"|> </think> </div> <|arg_end|> <|tool_call_argument_begin|> } ] ```'
)


@pytest.mark.parametrize("mark", [*END_MARKS.split(), "\n</tool_call>\n", *OTHER_MARKS.split()])
def test_only_the_end_of_a_whole_call_or_turn_is_a_harmless_stop_string(mark):
    from_claude = {**response("anthropic", turn("anthropic", ("f", {})), "stop_sequence"), "stop_sequence": mark}
    for reply in (completion(CALL, "tool_calls", stop_reason=mark), from_claude):
        assert (read_calls(reply)[0].problem is None) == (mark.strip() in END_MARKS.split())


@pytest.mark.parametrize("provider", ["anthropic", "bedrock"])
def test_a_stop_sequence_in_text_after_a_call_did_not_cut_it(provider):
    message = turn(provider, ("f", {}))
    assert read_calls(response(provider, message, "stop_sequence"))[0].problem
    message["content"].append({"type": "text", "text": "Next"})
    assert not read_calls(response(provider, message, "stop_sequence"))[0].problem


@pytest.mark.parametrize(
    ("metadata", "reason"),
    [
        ({"stop_reason": "stop_sequence"}, "stop_sequence_in_call"),
        ({"finish_reason": "stop", **litellm(native_finish_reason="error")}, "error"),
        ({"finish_reason": "tool_calls", "stop_reason": 7}, "tool_calls"),
    ],
)
def test_langchains_message_is_read_with_its_metadata(metadata, reason):
    messages = pytest.importorskip("langchain_core.messages")
    message = messages.AIMessage("", tool_calls=[{"name": "f", "args": {}, "id": "c"}], response_metadata=metadata)
    assert stop_reason(message) == reason
