"""The loops of the docs, through the real clients on a mock transport."""

import asyncio
import base64
import functools
import json
import re
from collections.abc import Iterator

import pytest
from pydantic import TypeAdapter

from tests.support import ROOT
from tests.toolbox.shapes import Script, call, turn
from tests.toolbox.test_results import IMAGE, PNG, TEXT

BAD, GOOD = {"a": "six", "b": 7}, {"a": "6", "b": 7}


class Server:
    """Gives these responses in order, a list as a stream of events, and keeps the requests."""

    def __init__(self, http, responses):
        self.requests = []
        self.http = http = pytest.importorskip(http)

        def answer(request):
            self.requests.append(json.loads(request.content))
            response = responses[len(self.requests) - 1]
            if isinstance(response, dict):
                return http.Response(200, json=response)
            events = (f"event: {each.get('type', 'message')}\ndata: {json.dumps(each)}\n\n" for each in response)
            return http.Response(200, text="".join(events), headers={"content-type": "text/event-stream"})

        self.transport = http.MockTransport(answer)

    def client(self):
        return self.http.Client(transport=self.transport)


PAGE = (ROOT / "docs" / "toolbox.md").read_text(encoding="utf-8")


def documented(box, *words):
    """The names that the block of the docs with these words leaves behind."""
    blocks = re.findall(r"<!-- not run -->\n```python\n(.*?)```", PAGE, re.DOTALL)
    (code,) = (each for each in blocks if all(word in each for word in words))
    names = {"box": box}
    exec(code, names)
    return names


def documented_model(provider, client):
    request = re.search(rf"\| `{provider}` \| `(client\..*)` \|", PAGE)[1]
    return eval(f"lambda messages, tools: {request}", {"client": client})


def documented_loop(provider, box, client):
    return check_run(box.run(documented_model(provider, client), "Go.", provider=provider))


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
    run = check_run(documented(box, "box.run(")["run"])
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
    run = documented_loop("openai-responses", box, openai.OpenAI())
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
    run = documented_loop("anthropic", box, anthropic.Anthropic())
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
    run = documented_loop("gemini", box, genai.Client())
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
    run = documented_loop("ollama", box, client)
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


CUT = '{"table": "users", "where": "id = 4'
WHOLE = CUT + '2"}'


@pytest.fixture
def purge(box, ran):
    box.add(lambda table="all", where="true": ran.append((table, where)), name="purge")


def anthropic_stream(arguments, reason):
    """A call with this argument text, or an answer if there is none. With no reason, the stream just ends."""
    head = {"id": "r", "type": "message", "role": "assistant", "model": "m", "content": [], "stop_reason": None}
    block = {"type": "text", "text": ""} if arguments is None else call("anthropic", "purge", {})
    pieces = [{"type": "input_json_delta", "partial_json": each} for each in re.findall(".{1,9}", arguments or "")]
    events = [
        {"type": "message_start", "message": {**head, "usage": {"input_tokens": 1, "output_tokens": 1}}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        *(
            {"type": "content_block_delta", "index": 0, "delta": each}
            for each in ([{"type": "text_delta", "text": "Done."}] if arguments is None else pieces)
        ),
    ]
    end = {"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": 9}}
    return [*events, {"type": "content_block_stop", "index": 0}, end, {"type": "message_stop"}] if reason else events


def openai_stream(arguments, reason):
    first = {"content": "Done."} if arguments is None else {"tool_calls": [{"index": 0, **call("openai", "purge", "")}]}
    pieces = [{"index": 0, "function": {"arguments": each}} for each in re.findall(".{1,9}", arguments or "")]
    deltas = [{"role": "assistant", **first}, *({"tool_calls": [each]} for each in pieces)]
    choices = [*({"delta": each, "finish_reason": None} for each in deltas), {"delta": {}, "finish_reason": reason}]
    head = {"id": "r", "object": "chat.completion.chunk", "created": 0, "model": "m"}
    return [{**head, "choices": [{"index": 0, **each}]} for each in choices]


def test_streaming_from_anthropic(box, purge, ran, monkeypatch, capsys):
    anthropic = pytest.importorskip("anthropic")
    streams = [anthropic_stream(*each) for each in ((CUT, "max_tokens"), (WHOLE, "tool_use"), (None, "end_turn"))]
    server = connect(monkeypatch, anthropic, "Anthropic", streams)
    names = documented(box, "client.messages.stream")
    assert (ran, names["turn"].answer, capsys.readouterr().out) == ([("users", "id = 42")], "Done.", "Done.")
    assert server.requests[-1]["messages"] == names["messages"][:-1]
    assert "cut off" in names["messages"][2]["content"][0]["content"]
    validate(anthropic.types.MessageParam, names["messages"])


@pytest.mark.parametrize(
    ("arguments", "reason", "stop"),
    [(CUT, None, "unfinished"), (CUT, "stop_sequence", "unfinished"), (None, "stop_sequence", "answered")],
)
def test_an_anthropic_stream_that_ends_inside_a_call_runs_nothing(
    box, purge, ran, monkeypatch, arguments, reason, stop
):
    connect(monkeypatch, pytest.importorskip("anthropic"), "Anthropic", [anthropic_stream(arguments, reason)])
    assert (documented(box, "client.messages.stream")["turn"].stop, ran) == (stop, [])


@pytest.mark.parametrize(
    "cut", [(CUT, "length"), ("", "length"), (CUT, None), ("", None), ('{"table": "users"}', None)]
)
def test_streaming_from_openai(box, purge, ran, monkeypatch, capsys, cut):
    openai = pytest.importorskip("openai")
    streams = [openai_stream(*each) for each in (cut, (WHOLE, "tool_calls"), (None, "stop"))]
    server = connect(monkeypatch, openai, "OpenAI", streams)
    names = documented(box, "client.chat.completions.stream")
    assert (ran, names["turn"].answer, capsys.readouterr().out) == ([("users", "id = 42")], "Done.", "Done.")
    assert server.requests[-1]["messages"] == names["messages"][:-1]
    validate(openai.types.chat.ChatCompletionMessageParam, names["messages"])


@pytest.mark.parametrize("status", ["completed", "incomplete", "failed"])
def test_streaming_from_the_responses_api(box, purge, ran, monkeypatch, status):
    openai = pytest.importorskip("openai")
    head, item = {"id": "r", "object": "response"}, call("openai-responses", "purge", WHOLE)
    events = [
        {"type": "response.created", "response": {**head, "status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": {**item, "arguments": ""}},
        {"type": f"response.{status}", "response": {**head, "status": status, "output": [item]}},
    ]
    connect(monkeypatch, openai, "OpenAI", [[{**each, "sequence_number": n} for n, each in enumerate(events)]])
    with openai.OpenAI().responses.stream(model="m", input="Go.", tools=box.definitions("openai-responses")) as stream:
        *_, last = stream
    messages = box.respond(last.response, provider="openai-responses").messages
    assert (len(ran), messages[0]) == (status == "completed", item)
    validate(openai.types.responses.ResponseInputItemParam, messages)


def test_each_sdk_takes_an_image_in_a_result(box):
    modules = ("openai.types.responses", "anthropic.types", "google.genai.types", "ollama", "botocore.session")
    responses, anthropic, genai, ollama, botocore = map(pytest.importorskip, modules)
    from botocore.validate import ParamValidator

    box.add(lambda: [TEXT, IMAGE], name="chart")

    def reply(provider):
        return box.dispatch(call(provider, "chart", {})).message

    validate(responses.ResponseInputItemParam, [reply("openai-responses")])
    validate(anthropic.ToolResultBlockParam, [reply("anthropic")])
    (part,) = genai.Part.model_validate(reply("gemini")).function_response.parts
    assert part.inline_data.data == base64.b64decode(PNG)
    shape = botocore.get_session().get_service_model("bedrock-runtime").shape_for("ContentBlock")
    assert ParamValidator().validate(reply("bedrock"), shape).generate_report() == ""
    server = Server("httpx", [{"message": {"role": "assistant"}}])
    ollama.Client(transport=server.transport).chat("m", [reply("ollama")])
    assert server.requests[0]["messages"][0]["images"] == [PNG]


def test_a_real_mcp_servers_tools_beside_local_ones(box):
    mcp = pytest.importorskip("mcp.server.mcpserver")
    server = mcp.MCPServer("charts")

    @server.tool(name="charts.draw")
    def draw(points: list[int]):
        """Draw a chart."""
        if not points:
            raise mcp.exceptions.ToolError("No points.")
        return [f"{sum(points)} in all.", mcp.Image(data=base64.b64decode(PNG), format="png")]

    calls = [("charts_draw", {"points": each}) for each in ("1,2", [], ["x"])]
    model = Script(turn("anthropic", *calls, ("multiply", GOOD)), "Done.")
    run = asyncio.run(documented(box, "client.call_tool")["ask"](server, model, "Go."))
    drawn, failed, refused, local = run.outcomes
    assert [block.get("text") or block["source"]["data"] for block in drawn.message["content"]] == ["3 in all.", PNG]
    assert (failed.ok, failed.refused, failed.message["is_error"]) == (False, False, True)
    assert "No points." in failed.message["content"]
    assert (refused.refused, local.value) == (True, 42)
    assert model.seen[0][1][-1]["description"] == "Draw a chart."
    assert len(box.definitions("mcp")) == 3


def test_the_result_of_fastmcps_client(box):
    fastmcp = pytest.importorskip("fastmcp")
    server = fastmcp.FastMCP("sums")
    server.tool(name="invert")(lambda n: {"inverse": 1 / n})

    async def invert(n: int):
        async with fastmcp.Client(server) as client:
            return await client.call_tool("invert", {"n": n}, raise_on_error=False)

    box.add(invert)
    good, bad = (box.dispatch(call("anthropic", "invert", {"n": n})) for n in (2, 0))
    assert (json.loads(good.message["content"]), bad.ok, bad.message["is_error"]) == ({"inverse": 0.5}, False, True)
