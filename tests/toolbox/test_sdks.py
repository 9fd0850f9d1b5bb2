"""The loops of the docs, through the real clients on a mock transport."""

import asyncio
import functools
import json
import re
from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from tests.support import ROOT
from tests.toolbox.shapes import Script, call, turn

BAD, GOOD = {"a": "six", "b": 7}, {"a": "6", "b": 7}


class Server:
    """Gives these responses in order, and keeps the requests."""

    def __init__(self, http, responses):
        self.requests = []
        self.http = http = pytest.importorskip(http)

        def answer(request):
            self.requests.append(json.loads(request.content))
            return http.Response(200, json=responses[len(self.requests) - 1])

        self.transport = http.MockTransport(answer)

    def client(self):
        return self.http.Client(transport=self.transport)


def documented_loop(provider, box):
    page = (ROOT / "docs" / "toolbox.md").read_text(encoding="utf-8")
    blocks = re.findall(r"<!-- not run -->\n```python\n(.*?)```", page, re.DOTALL)
    (code,) = (each for each in blocks if f'provider="{provider}"' in each)
    names = {"box": box}
    exec(code, names)
    return check_run(names["run"])


def check_run(run):
    assert (run.stop, run.answer) == ("answered", "It is 42.")
    assert [(outcome.refused, outcome.value) for outcome in run.outcomes] == [(True, None), (False, 42)]
    assert json.loads(json.dumps(run.messages)) == run.messages
    return run


def validate(kind, values):
    """The SDK's type takes the values, and drops nothing from them."""

    def read(value):  # pydantic checks an Iterable only as it is read
        if isinstance(value, dict):
            return {key: read(item) for key, item in value.items()}
        return [read(each) for each in value] if isinstance(value, list | Iterator) else value

    adapter = TypeAdapter(kind)
    assert [read(adapter.validate_python(each)) for each in values] == values


def connect(monkeypatch, sdk, client_class, responses):
    server = Server("httpx2", responses)
    offline = functools.partial(getattr(sdk, client_class), api_key="none", http_client=server.client(), max_retries=0)
    monkeypatch.setattr(sdk, client_class, offline)
    return server


def completions():
    messages = [turn("openai", ("multiply", '{"a": 6, "b": ')), turn("openai", ("multiply", GOOD))]
    messages.append({"role": "assistant", "content": "It is 42.", "refusal": None, "tool_calls": []})
    head = {"id": "r", "object": "chat.completion", "created": 0, "model": "m"}
    return [{**head, "choices": [{"index": 0, "finish_reason": "stop", "message": each}]} for each in messages]


def test_openai_chat(box, monkeypatch):
    openai = pytest.importorskip("openai")
    server = connect(monkeypatch, openai, "OpenAI", completions())
    run = documented_loop("openai", box)
    assert server.requests[-1]["messages"] == run.messages[:-1]
    validate(openai.types.chat.ChatCompletionMessageParam, run.messages)
    validate(openai.types.chat.ChatCompletionFunctionToolParam, server.requests[0]["tools"])
    sent = openai.types.chat.ChatCompletionMessageFunctionToolCall(**call("openai", "multiply", GOOD))
    assert box.dispatch(sent).message == {"role": "tool", "tool_call_id": "c1", "content": "42"}


def test_an_async_client_and_a_bare_message(box):
    openai = pytest.importorskip("openai")
    server = Server("httpx2", completions())
    client = openai.AsyncOpenAI(api_key="none", http_client=server.http.AsyncClient(transport=server.transport))

    async def model(messages, tools):
        return (await client.chat.completions.create(model="m", messages=messages, tools=tools)).choices[0].message

    check_run(asyncio.run(box.arun(model, "Go.", provider="openai")))


def test_openai_responses_get_their_reasoning_back(box, monkeypatch):
    openai = pytest.importorskip("openai")
    thought = {"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": "sealed"}
    thought["content"] = [{"type": "reasoning_text", "text": "Hmm."}]
    text = {"type": "output_text", "text": "It is 42.", "annotations": []}
    answer = {"type": "message", "id": "m", "role": "assistant", "status": "completed", "content": [text]}
    items = [call("openai-responses", "multiply", BAD, "c1"), call("openai-responses", "multiply", GOOD, "c2"), answer]
    responses = [{"id": "r", "object": "response", "status": "completed", "output": [thought, each]} for each in items]
    server = connect(monkeypatch, openai, "OpenAI", responses)
    run = documented_loop("openai-responses", box)
    first, second = (outcome.message for outcome in run.outcomes)
    assert server.requests[-1]["input"][1:] == [thought, items[0], first, thought, items[1], second]
    validate(openai.types.responses.ResponseInputItemParam, run.messages)
    validate(openai.types.responses.FunctionToolParam, server.requests[0]["tools"])


def test_anthropic_gets_its_thinking_back(box, monkeypatch):
    anthropic = pytest.importorskip("anthropic")
    thought = {"type": "thinking", "thinking": "Hmm.", "signature": "signed"}
    blocks = [call("anthropic", "multiply", {"a": None, "b": 7}, "c1"), call("anthropic", "multiply", GOOD, "c2")]
    blocks.append({"type": "text", "text": "It is 42."})
    head = {"id": "r", "type": "message", "role": "assistant", "model": "m", "usage": {"input_tokens": 1}}
    server = connect(monkeypatch, anthropic, "Anthropic", [{**head, "content": [thought, each]} for each in blocks])
    run = documented_loop("anthropic", box)
    assert server.requests[-1]["messages"] == run.messages[:-1]
    assert run.messages[1] == {"role": "assistant", "content": [thought, blocks[0]]}
    validate(anthropic.types.MessageParam, run.messages)
    validate(anthropic.types.ToolParam, server.requests[0]["tools"])


def test_gemini_gets_its_thought_signatures_back(box, monkeypatch):
    genai = pytest.importorskip("google.genai")
    signature = "-_8AAQ=="  # bytes that are not text
    parts = [
        {"functionCall": {"name": "multiply", "args": each}, "thoughtSignature": signature} for each in (BAD, GOOD)
    ]
    contents = [{"role": "model", "parts": [{"text": "Hmm.", "thought": True}, each]} for each in parts]
    contents.append({"role": "model", "parts": [{"text": "Hmm.", "thought": True}, {"text": "It is 42."}]})
    server = Server("httpx", [{"candidates": [{"content": each, "finishReason": "STOP"}]} for each in contents])
    offline = functools.partial(
        genai.Client, vertexai=False, api_key="none", http_options={"httpx_client": server.client()}
    )
    monkeypatch.setattr(genai, "Client", offline)
    run = documented_loop("gemini", box)
    assert server.requests[-1]["contents"] == run.messages[:-1]
    assert run.messages[1::2] == contents
    assert [genai.types.Content.model_validate(each).role for each in run.messages] == ["user", "model"] * 3
    (tool,) = (genai.types.Tool.model_validate(each) for each in server.requests[0]["tools"])
    assert tool.function_declarations[0].parameters_json_schema == box.definitions("mcp")[0]["inputSchema"]
    reply = box.dispatch(genai.types.FunctionCall(name="multiply", args=GOOD)).message
    assert genai.types.Part.model_validate(reply).function_response.response == {"output": 42}


def test_ollama(box):
    ollama = pytest.importorskip("ollama")
    messages = [turn("ollama", ("multiply", each)) for each in (BAD, GOOD)]
    messages.append({"role": "assistant", "content": "It is 42.", "thinking": "Hmm."})
    server = Server("httpx", [{"model": "m", "done_reason": "stop", "message": each} for each in messages])
    client = ollama.Client(transport=server.transport)
    run = check_run(box.run(lambda messages, tools: client.chat("m", messages, tools=tools), "Go.", provider="ollama"))
    assert server.requests[-1]["messages"] == run.messages[:-1]


def test_bedrock_requests_pass_botocores_validation(box):
    session = pytest.importorskip("botocore.session")
    from botocore.validate import ParamValidator

    thought = {"reasoningContent": {"reasoningText": {"text": "Hmm.", "signature": "signed"}}}
    messages = [turn("bedrock", ("multiply", each)) for each in (BAD, GOOD)]
    messages.append({"role": "assistant", "content": [thought, {"text": "It is 42."}]})
    run = check_run(box.run(Script(*({"output": {"message": each}} for each in messages)), "Go.", provider="bedrock"))
    shape = session.get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    request = {"modelId": "m", "messages": run.messages, "toolConfig": {"tools": box.definitions("bedrock")}}
    assert ParamValidator().validate(request, shape).generate_report() == ""


def test_mcp_types(box):
    types = pytest.importorskip("mcp.types")
    assert types.ListToolsResult(tools=box.definitions("mcp")).tools[0].input_schema["required"] == ["a", "b"]
    for arguments in (BAD, GOOD):
        params = types.CallToolRequestParams(name="multiply", arguments=arguments)
        for sent in (params, types.CallToolRequest(params=params)):
            assert types.CallToolResult.model_validate(box.dispatch(sent).message).is_error == (arguments is BAD)
