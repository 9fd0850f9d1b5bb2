"""What is read from a reply's blocks, and what goes back to the provider."""

import json

import pytest
from pydantic import BaseModel

from tests.support import array, obj
from tests.toolbox.shapes import call, read_calls, response, turn
from tests.toolbox.test_compatible_servers import completion
from tests.toolbox.test_fallback import text, thinking
from tests.toolbox.test_sdks import Server, validate
from tool_arg_coerce import Toolbox

GOOD = ("multiply", {"a": 2, "b": 3})


@pytest.mark.parametrize(("blank", "sent_back"), [("\n\n", "\n\n"), ("", " ")])
def test_blank_text_keeps_two_thoughts_apart_for_anthropic(box, blank, sent_back):
    anthropic = pytest.importorskip("anthropic")
    use = call("anthropic", *GOOD)
    blocks = [text(blank), thinking("a"), text(blank), thinking("b"), text(blank), use]
    blocks += [thinking("c"), text(blank), thinking("d")]
    server = Server("httpx2", [{"role": "assistant", "content": blocks, "stop_reason": "tool_use"}])
    client = anthropic.Anthropic(api_key="none", http_client=server.client())
    messages = box.respond(client.messages.create(model="m", max_tokens=9, messages=[]), provider="anthropic").messages
    assert messages[0]["content"] == [thinking("a"), text(sent_back), thinking("b"), use]


def bedrock_reply(blocks):
    """A response with these blocks, which botocore's own model of the API takes."""
    session, validation = map(pytest.importorskip, ("botocore.session", "botocore.validate"))
    model = session.get_session().get_service_model("bedrock-runtime")
    if "citationsContent" not in model.shape_for("ContentBlock").members:
        pytest.skip("this botocore has no citations")
    message = {"role": "assistant", "content": blocks}
    validation.validate_parameters(message, model.shape_for("Message"))
    return response("bedrock", message, "end_turn")


def test_blank_text_keeps_two_thoughts_apart_for_bedrock(box):
    thought = {"reasoningContent": {"reasoningText": {"text": "Hmm.", "signature": "a"}}}
    blocks = [thought, {"text": "\n"}, thought, {"text": "Six."}]
    assert box.respond(bedrock_reply(blocks), provider="bedrock").messages[0]["content"] == blocks


def test_bedrocks_cited_text_is_part_of_the_answer(box):
    source = {"title": "contract.pdf", "sourceContent": [{"text": "No cancellations."}]}
    cited = {"citationsContent": {"content": [{"text": "you may"}, {"text": " not"}], "citations": [source]}}
    blocks = [{"text": "It says "}, cited, {"text": " cancel."}]
    result = box.respond(bedrock_reply(blocks), provider="bedrock")
    assert (result.answer, result.messages[0]["content"]) == ("It says you may not cancel.", blocks)


@pytest.mark.parametrize("method", ["create", "parse"])
def test_an_item_of_the_responses_api_goes_back_with_its_nulls_and_no_others(box, method):
    openai = pytest.importorskip("openai")
    code = {"type": "code_interpreter_call", "id": "ci", "container_id": "k", "code": "1", "status": "completed"}
    items = [{"type": "reasoning", "id": "rs", "summary": []}, {**code, "outputs": None}]
    items.append(call("openai-responses", *GOOD))
    server = Server("httpx2", [{"id": "r", "object": "response", "status": "completed", "output": items}])
    client = openai.OpenAI(api_key="none", http_client=server.client())
    reply = getattr(client.responses, method)(model="m", input="Go.")
    messages = box.respond(reply, provider="openai-responses").messages
    assert messages[:-1] == items
    validate(openai.types.responses.ResponseInputItemParam, messages)


def test_a_marker_for_a_key_that_was_not_sent_is_no_call():
    class Unset(BaseModel):
        """As in Mistral's SDK."""

    class Message(BaseModel):
        role: str = "assistant"
        content: str = "Six."
        tool_calls: list | Unset = Unset()

    assert read_calls(Message()) == read_calls(dict(Message())) == []


def test_mistrals_client(box):
    mistral = pytest.importorskip("mistralai.client")
    usage = {"usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}}
    answer = {"role": "assistant", "content": [{"type": "thinking", "thinking": [text("Hmm.")]}, text("Six.")]}
    replies = [(turn("openai", GOOD), "model_length"), (turn("openai", GOOD), "tool_calls"), (answer, "stop")]
    server = Server("httpx2", [{**completion(*each), **usage} for each in replies])
    client = mistral.Mistral(api_key="none", client=server.client())

    def model(messages, tools):
        return client.chat.complete(model="m", messages=messages, tools=tools)

    run = box.run(model, "Go.", provider="openai")
    assert (run.answer, [outcome.value for outcome in run.outcomes]) == ("Six.", [None, 6])
    assert [each["role"] for each in server.requests[-1]["messages"]] == ["user", *["assistant", "tool"] * 2]


@pytest.mark.parametrize(
    ("sent", "shown"),
    [
        ('[{"old": "a"}, {"old": "b"}]', {"swaps": [{"old": "a"}, {"old": "b"}]}),
        ('{"swaps": [{"old": "a"}]}<|call|>', {"swaps": [{"old": "a"}]}),
        ('[{"swaps": [{"old": "a"}]}]', {"swaps": [{"old": "a"}]}),
    ],
)
def test_mended_arguments_go_back_as_the_object_that_was_meant(sent, shown):
    box = Toolbox()
    box.add(lambda swaps: swaps.clear(), name="edit", schema=obj(["swaps"], swaps=array(obj(old="string"))))
    done = box.respond(turn("openai", ("edit", sent)), provider="openai")
    assert done.outcomes[0].ok
    assert json.loads(done.messages[0]["tool_calls"][0]["function"]["arguments"]) == shown
