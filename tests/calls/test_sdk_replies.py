"""`coerce_calls` on the SDKs' own types, for both the reply and the tools."""

import pytest

from tests.support import obj
from tests.toolbox.shapes import call, response, turn
from tool_arg_coerce import coerce_calls

SCHEMA, QUOTED = obj(["lines"], lines="integer"), {"lines": "20"}
DECLARED = {"name": "tail", "parameters": SCHEMA}
MARKED = turn("text", ("tail", QUOTED))


def read(reply, tools=(DECLARED,)):
    return [
        (each.id, each.tool, each.error.problems[0].code if each.refused else each.args)
        for each in coerce_calls(reply, tools)
    ]


def mended(id):
    return [(id, "tail", {"lines": 20})]


def test_openai_chat():
    chat = pytest.importorskip("openai.types.chat")

    def completion(message, reason):
        return chat.ChatCompletion.construct(**response("openai", message, reason))

    whole = completion(turn("openai", ("tail", QUOTED)), "tool_calls")
    message = whole.choices[0].message
    assert read(whole) == read(message) == read(message.tool_calls) == read(message.tool_calls[0]) == mended("c0")
    assert read(completion(turn("openai", ("tail", QUOTED)), "length")) == [("c0", "tail", "truncated")]
    answer = completion({"role": "assistant", "content": "Hi"}, "stop")
    assert read(answer) == read(answer.choices[0].message) == []
    assert read(completion({"role": "assistant", "content": MARKED}, "stop")) == mended(None)
    with pytest.raises(TypeError, match="stream"):
        read(chat.ChatCompletionChunk.construct(choices=[{"index": 0, "delta": {"content": "Hi"}}]))


def test_openai_responses():
    types = pytest.importorskip("openai.types.responses")
    thought = {"type": "reasoning", "id": "r", "summary": [], "content": [{"type": "reasoning_text", "text": MARKED}]}
    said = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Hi"}]}
    tools = [types.FunctionTool(type="function", strict=False, **DECLARED), types.WebSearchTool(type="web_search")]
    whole = types.Response.construct(
        status="completed", output=[thought, said, call("openai-responses", "tail", QUOTED)]
    )
    assert read(whole, tools) == read(whole.output, tools) == mended("c1")
    answer = types.Response.construct(status="completed", output=[thought, said])
    assert read(answer, tools) == read(answer.output, tools) == []


def test_anthropic():
    types = pytest.importorskip("anthropic.types")
    thought = {"type": "thinking", "thinking": MARKED, "signature": "s"}

    def message(block, reason):
        return types.Message.construct(role="assistant", type="message", content=[thought, block], stop_reason=reason)

    whole = message(call("anthropic", "tail", QUOTED), "tool_use")
    assert read(whole) == read(whole.content) == read(whole.content[1]) == mended("c1")
    assert read(message(call("anthropic", "tail", QUOTED), "max_tokens")) == [("c1", "tail", "truncated")]
    assert read(message({"type": "text", "text": "Hi"}, "end_turn")) == []


def test_gemini():
    types = pytest.importorskip("google.genai.types")
    tools = [types.Tool(function_declarations=[DECLARED]), types.Tool(google_search=types.GoogleSearch())]

    def reply(message):
        return types.GenerateContentResponse.model_validate(response("gemini", message, "STOP"))

    whole = reply(turn("gemini", ("tail", QUOTED)))
    for given in (whole, whole.candidates[0].content, whole.function_calls):
        assert read(given, tools) == mended("c0")
    assert read(reply({"role": "model", "parts": [{"text": MARKED, "thought": True}, {"text": "Hi"}]}), tools) == []


def test_ollama():
    ollama = pytest.importorskip("ollama")
    whole = ollama.ChatResponse(**response("ollama", turn("ollama", ("tail", QUOTED)), "stop"))
    assert read(whole) == read(whole.message) == mended(None)
    assert read(ollama.ChatResponse(message={"role": "assistant", "content": "Hi"}, done=True)) == []
    assert read(ollama.GenerateResponse(response=MARKED, done=True, done_reason="stop")) == mended(None)


def test_mcp():
    types = pytest.importorskip("mcp.types")
    tools = [types.Tool(name="tail", inputSchema=SCHEMA)]
    assert read(types.CallToolRequestParams(name="tail", arguments=QUOTED), tools) == mended(None)
    with pytest.raises(TypeError):
        read(types.CallToolResult(content=[types.TextContent(type="text", text=MARKED)]), tools)


def test_langchain():
    messages = pytest.importorskip("langchain_core.messages")
    calls = [{"name": "tail", "args": QUOTED, "id": "c0"}]
    assert read(messages.AIMessage("", tool_calls=calls)) == mended("c0")
    chunk = messages.AIMessageChunk("", tool_call_chunks=[{"name": "tail", "args": '{"lines": 20', "id": "c0"}])
    assert read(chunk) == [("c0", "tail", "truncated")]
    last = messages.AIMessageChunk("", response_metadata={"finish_reason": "tool_calls"})
    assert read(messages.AIMessageChunk("", tool_calls=calls) + last) == mended("c0")
    assert read(chunk + last) == [("c0", "tail", "truncated")]
    generation = pytest.importorskip("langchain_core.outputs").ChatGeneration
    whole = messages.AIMessage("", tool_calls=calls)
    assert read(generation(message=whole, generation_info={"finish_reason": "length"})) == [("c0", "tail", "truncated")]
    cut = messages.AIMessage("", tool_calls=calls, response_metadata={"finish_reason": "length"})
    assert read(cut) == [("c0", "tail", "truncated")]
    broken = [{"name": "tail", "args": "{lines: '20',}", "id": "c1"}, {"name": "tail", "args": '{"li', "id": "c2"}]
    assert read(messages.AIMessage("", tool_calls=calls, invalid_tool_calls=broken)) == [
        *(*mended("c0"), *mended("c1")),
        ("c2", "tail", "truncated"),
    ]
    assert read(messages.AIMessage("Hi")) == []
    for given in (messages.HumanMessage(MARKED), messages.ToolMessage(MARKED, tool_call_id="c"), [cut]):
        with pytest.raises(TypeError):
            read(given)
