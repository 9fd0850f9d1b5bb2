"""No call runs from a reply that the provider broke off, or without arguments that the model did send."""

import copy
import enum
import json
from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.toolbox.shapes import Script, call, faults, read_calls, response, results, turn
from tool_arg_coerce import Toolbox
from tool_arg_coerce._providers import ending_of, stop_problem, stop_reason

GOOD = ("multiply", {"a": 2, "b": 3})
FINISHED = {"stop", "tool_calls", "function_call", "tool_call", "completed", "end_turn", "tool_use", "stop_sequence"}


def one_turn(box, provider, reply):
    return box.run(Script(reply), "Go.", provider=provider, max_turns=1)


def sdk_reasons(name):
    sdk = pytest.importorskip(name)
    if name == "openai.types":
        chat = sdk.chat.chat_completion.Choice.model_fields["finish_reason"].annotation
        return [*get_args(chat), *get_args(pytest.importorskip("openai.types.responses").ResponseStatus)]
    if name == "anthropic.types.beta":
        return get_args(sdk.BetaStopReason)
    if name == "google.genai.types":
        return [each for each in sdk.FinishReason if each != "FINISH_REASON_UNSPECIFIED"]
    if name == "botocore.session":
        return sdk.get_session().get_service_model("bedrock-runtime").shape_for("StopReason").enum
    return get_args(sdk.FinishReason)


@pytest.mark.parametrize(
    "sdk", ["openai.types", "anthropic.types.beta", "google.genai.types", "botocore.session", "pydantic_ai.messages"]
)
def test_every_reason_of_an_sdk_is_known(sdk):
    reasons = sdk_reasons(sdk)
    assert len(reasons) >= 5
    for reason in reasons:
        assert ending_of(reason) != "unknown", reason
        assert (stop_problem(reason) is None) == (reason.lower() in FINISHED), reason


@pytest.mark.parametrize(
    ("reason", "ending"),
    [
        *((reason, "finished") for reason in (None, "", "STOP", "stopstop", "tool_callstool_calls", "COMPLETE")),
        *((reason, "truncated") for reason in ("lengthlength", "FinishReason.MAX_TOKENS", " length")),
        (enum.IntEnum("Reason", ["SAFETY"]).SAFETY, "blocked"),
        *((reason, "unknown") for reason in (0, 2, False, {}, ["stop"], "stoplength", "stop early", "x" * 10_000)),
        *((reason, "unknown") for reason in ("-", "stop.", "stop\x00", "REASON_INVALID", "unknown", "stop_error")),
        *((reason, "finished") for reason in ("tool_callsstop", "tool_callstop", "tool-calls", "endTurn", "toolUse")),
        *((reason, "truncated") for reason in ("maxTokens", "contextLengthReached", "REASON_MAX_LEN", "token_limit")),
        *((reason, "failed") for reason in ("time_limit", "USER_CANCEL", "modelUnloaded", "userStopped")),
        ("content-filter", "blocked"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_spellings_of_a_reason(reason, ending):
    assert ending_of(reason) == ending


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        *(("openai", reason) for reason in ("content_filter", "error", "abort", "model_length", "MAX_TOKENS")),
        *(("openai-responses", reason) for reason in ("failed", "cancelled", "in_progress", "queued")),
        *(("anthropic", reason) for reason in ("refusal", "server_timeout", "pause_turn", "something_new")),
        *(("gemini", reason) for reason in ("SAFETY", "OTHER", "MALFORMED_FUNCTION_CALL", "FINISH_REASON_UNSPECIFIED")),
        *(("bedrock", reason) for reason in ("guardrail_intervened", "content_filtered", "malformed_tool_use")),
        *(("ollama", reason) for reason in ("length", "unload", "something_new")),
        *(("text", reason) for reason in ("content_filter", "error")),
    ],
)
def test_no_call_of_a_reply_that_was_broken_off_runs_and_each_is_answered(box, ran, events, provider, reason):
    run = one_turn(box, provider, response(provider, turn(provider, GOOD, ("fail", {})), reason))
    assert [faults(outcome) for outcome in run.outcomes] == [[("", "truncated")]] * 2
    assert (ran, len(events), len(results(provider, run.messages))) == ([], 2, 2)


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
@pytest.mark.parametrize("arguments", ["", "{}", '{"n": 4', '{"n": 4}'])
def test_under_an_unknown_reason_not_even_whole_json_runs(box, ran, provider, arguments):
    box.add(lambda n=0: ran.append(n), name="f")
    (outcome,) = one_turn(box, provider, response(provider, turn(provider, ("f", arguments)), "something_new")).outcomes
    assert (ran, faults(outcome)) == ([], [("", "truncated")])
    assert '"something_new"' in outcome.error.problems[0].received


def test_the_log_names_an_unknown_reason_once_and_safely(box, caplog):
    for reason in ("odd\n\x1b[2J" + "x" * 500, "length", "tool_calls", "odder") * 2:
        one_turn(box, "openai", response("openai", turn("openai", GOOD, GOOD), reason))
    first, second = caplog.records
    assert (first.name, first.levelname) == ("tool_arg_coerce", "WARNING")
    assert '"odd\\n\\u001b[2Jxx' in first.message and len(first.message) < 200
    assert '"odder"' in second.message


def test_a_whole_call_in_text_does_not_run_under_an_unknown_reason(box, ran):
    one_turn(box, "text", response("text", turn("text", GOOD), "something_new"))
    assert ran == []


MESSAGE, ITEMS = turn("openai", GOOD), turn("openai-responses", GOOD)


@pytest.mark.parametrize(
    ("reply", "may_run"),
    [
        ({"choices": [{"message": MESSAGE, "finish_reason": "tool_calls", "native_finish_reason": "SAFETY"}]}, False),
        ({"choices": [{"message": MESSAGE, "finish_reason": "tool_calls", "native_finish_reason": "new"}]}, False),
        ({"choices": [{"message": MESSAGE, "finish_reason": "stop", "stop_reason": 128008}]}, True),
        ({"choices": [{"message": MESSAGE, "error": {"code": 502}}]}, False),
        ({"choices": [{"message": MESSAGE}], "error": {"code": 502}}, False),
        ({"choices": [{"message": MESSAGE}], "error": "overloaded"}, False),
        ({"choices": [{"message": MESSAGE}], "error": None, "status": 200}, True),
        ({"output": ITEMS, "incomplete_details": {"reason": "content_filter"}}, False),
        ({"output": ITEMS, "incomplete_details": {"reason": "max_messages"}}, False),
        ({"output": ITEMS, "status": "completed", "incomplete_details": None, "error": None}, True),
        ({"output": [{**ITEMS[0], "status": "in_progress"}], "status": "completed"}, False),
        ({**turn("anthropic", GOOD), "status": "ok"}, True),
        ({**response("bedrock", turn("bedrock", GOOD), "tool_use"), "status": "ok"}, True),
        ({"output": ITEMS, "status": 200}, True),
        ({"type": "assistant", "message": response("anthropic", turn("anthropic", GOOD), "max_tokens")}, False),
        ({**call("text", *GOOD), "status": "error", "error": {"code": 1}, "output": "6"}, True),
        ({**call("text", *GOOD), "willContinue": True}, False),
        (SimpleNamespace(**MESSAGE, response_metadata={"finish_reason": "length"}), False),
        (SimpleNamespace(**MESSAGE, response_metadata={"status": "incomplete"}), False),
    ],
)
def test_a_reason_is_found_wherever_it_stands(reply, may_run):
    (found,) = read_calls(reply)
    assert (found.problem is None) == may_run


def test_a_blocked_prompt_has_a_reason():
    assert ending_of(stop_reason({"promptFeedback": {"blockReason": "JAILBREAK"}})) == "blocked"


ARGS = {"dry_run": True}


@pytest.mark.parametrize(
    "sent",
    [
        *({"id": "c", "function": {"name": "fail", key: ARGS}} for key in ("params", "kwargs", "Arguments", "data")),
        {"id": "c", "function": {"name": "fail", "dry_run": False}},
        *({"id": "c", "function": {"name": "fail", "arguments": empty, "params": ARGS}} for empty in ("", "{ }", {})),
        {"id": "c", "function": {"name": "fail"}, "arguments": json.dumps(ARGS)},
        {"function": SimpleNamespace(name="fail", params=ARGS)},
        {"type": "function_call", "call_id": "c", "name": "fail", "params": ARGS},
        {"type": "tool_use", "id": "c", "name": "fail", "inputs": ARGS},
        {"type": "tool_use", "id": "c", "name": "fail", "input": {}, "partial_json": '{"dry_run": tr'},
        {"type": "tool_call", "id": "c", "name": "fail", "params": ARGS},
        {"functionCall": {"name": "fail", "params": ARGS}},
        {"functionCall": {"name": "fail"}, "args": ARGS},
        {"toolUse": {"toolUseId": "c", "name": "fail", "toolInput": ARGS}},
        {"method": "tools/call", "params": {"name": "fail", "params": ARGS}},
        {"method": "tools/call", "params": {"name": "fail"}, "arguments": ARGS},
        {"name": "fail", "arguments": None, "params": ARGS},
    ],
)
def test_arguments_in_an_unexpected_key_are_not_no_arguments(box, ran, sent):
    assert (faults(box.dispatch(sent)), ran) == ([("", "malformed")], [])


def test_an_sdks_object_keeps_the_unexpected_key(box, ran):
    chat = pytest.importorskip("openai.types.chat")
    sent = chat.ChatCompletionMessageFunctionToolCall.construct(id="c", function={"name": "fail", "params": ARGS})
    assert (faults(box.dispatch(sent)), ran) == ([("", "malformed")], [])


@pytest.mark.parametrize(
    "sent",
    [
        {"id": "c", "index": 0, "function": {"name": "fail"}, "extra_content": {"google": {}}, "vendor": {"a": 1}},
        {"id": "c", "function": {"name": "fail", "arguments": "{}", "description": "Fails.", "params": None}},
        {"type": "tool_use", "id": "c", "name": "fail", "input": {}, "caller": {"type": "direct"}, "target": "x"},
        {"functionCall": {"name": "fail", "id": "c"}, "thoughtSignature": "signed"},
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "fail", "_meta": {"a": 1}}},
        {"method": "tools/call", "params": {"name": "fail", "inputResponses": {"a": 1}, "requestState": "s"}},
    ],
)
def test_a_call_without_arguments_still_runs(box, ran, sent):
    assert (box.dispatch(sent).refused, ran) == (False, ["fail"])


def test_empty_arguments_do_not_hide_those_under_another_usual_key(box):
    sent = {"id": "c", "function": {"name": "multiply", "arguments": "", "parameters": GOOD[1]}}
    assert box.dispatch(sent).value == 6


JUNK = st.recursive(
    st.none() | st.booleans() | st.sampled_from([0, 5, "", "pay", "fail", "{", "tool_use", "function_call"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["name", "id", "arguments", "input", "content", "role"]), inner, max_size=3)
    ),
    max_leaves=4,
)


def test_a_damaged_entry_never_raises_after_its_sibling_has_run(box, ran):
    @given(st.sampled_from(["openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama"]), st.data())
    def check(provider, data):
        ran.clear()
        reply = turn(provider, GOOD, ("fail", {}))
        entry = (reply if isinstance(reply, list) else list(reply.values())[1])[1]
        holder = data.draw(st.sampled_from([entry, *(each for each in entry.values() if isinstance(each, dict))]))
        holder[data.draw(st.sampled_from([*holder, "function"]))] = data.draw(JUNK)
        before = copy.deepcopy(reply)
        try:
            run = one_turn(box, provider, reply)
        except ValueError as error:
            assert "in the shape of" in str(error)
            assert not ran
        else:
            assert (ran[0], reply) == ((2, 3), before)
            assert len(results(provider, run.messages)) == len(run.outcomes)

    check()


@pytest.mark.parametrize("entry", [{"function": "pay"}, {"id": "c", "function": ["pay"]}, {"custom": 5}])
@pytest.mark.parametrize("provider", ["openai", "ollama"])
def test_an_entry_whose_function_is_no_object_is_refused(box, provider, entry):
    reply = turn(provider, GOOD)
    reply["tool_calls"].append(entry)
    run = one_turn(box, provider, reply)
    assert [outcome.refused for outcome in run.outcomes] == [False, True]
    assert run.messages[1]["tool_calls"][1]["function"].keys() == {"name", "arguments"}


def test_text_may_come_with_its_finish_reason():
    box = Toolbox()
    box.add(lambda table: f"purged {table}", name="purge")
    outcomes = [
        box.respond({"message": "purge(table='logs')", "finish_reason": reason}, provider="text").outcomes[0]
        for reason in ("stop", "length")
    ]
    assert outcomes[0].value == "purged logs" and outcomes[1].refused
