"""MCP results and content blocks, in each provider's form."""

import asyncio
import base64
import json

import pytest

from tests.support import obj
from tests.toolbox.shapes import PROVIDERS, Script, call, turn
from tool_arg_coerce import Toolbox, ToolError

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\xff\xfe").decode()
TEXT, IMAGE = {"type": "text", "text": "A chart."}, {"type": "image", "data": PNG, "mimeType": "image/png"}
NOTE = "[The result has image content (image/png) that cannot be shown here.]"


def outcome_of(value, provider="text", **keywords):
    box = Toolbox()
    box.add(lambda: value, name="f", **keywords)
    return box.dispatch(call(provider, "f", {}))


def said(value):
    return outcome_of(value).message["content"]


def test_an_exception_that_is_returned_shows_only_its_class():
    assert json.loads(said([1, OSError("hunter2"), ToolError("No such port.")])) == [1, "OSError", "No such port."]
    assert "hunter2" not in said(OSError("hunter2"))


@pytest.fixture(params=["result", "blocks", "object", "objects", "dump", "snake case"])
def chart(request):
    if request.param in ("result", "blocks"):
        return {"content": [TEXT, IMAGE]} if request.param == "result" else [TEXT, IMAGE]
    result = pytest.importorskip("mcp.types").CallToolResult.model_validate({"content": [TEXT, IMAGE]})
    forms = {"object": result, "objects": result.content, "dump": result.model_dump(by_alias=True)}
    return forms.get(request.param, result.model_dump())


def test_text_and_images_take_each_providers_form(chart):
    message = {provider: outcome_of(chart, provider).message for provider in PROVIDERS}
    source = {"type": "base64", "media_type": "image/png", "data": PNG}
    assert message["anthropic"]["content"] == [TEXT, {"type": "image", "source": source}]
    assert message["openai-responses"]["output"] == [
        {"type": "input_text", "text": "A chart."},
        {"type": "input_image", "image_url": f"data:image/png;base64,{PNG}"},
    ]
    assert message["bedrock"]["toolResult"]["content"] == [
        {"text": "A chart."},
        {"image": {"format": "png", "source": {"bytes": base64.b64decode(PNG)}}},
    ]
    assert message["gemini"]["functionResponse"]["response"] == {"output": "A chart."}
    assert message["gemini"]["functionResponse"]["parts"] == [{"inlineData": {"mimeType": "image/png", "data": PNG}}]
    assert (message["ollama"]["content"], message["ollama"]["images"]) == ("A chart.", [PNG])
    assert message["openai"]["content"] == message["text"]["content"] == f"A chart.\n{NOTE}"
    assert message["mcp"] == {"content": [TEXT, IMAGE], "isError": False, "resultType": "complete"}
    assert outcome_of(chart).value is chart


@pytest.mark.parametrize("extra", [{}, {"newKey": 1}])
def test_an_error_stays_an_error(extra, caplog):
    failed = {"content": [{"type": "text", "text": "No such city."}, IMAGE], "isError": True, **extra}
    message = {provider: outcome_of(failed, provider).message for provider in PROVIDERS}
    assert message["anthropic"]["is_error"] is message["mcp"]["isError"] is True
    assert message["anthropic"]["content"] == f"No such city.\n{NOTE}"
    assert message["bedrock"]["toolResult"]["status"] == "error"
    assert message["gemini"]["functionResponse"]["response"] == {"error": "No such city."}
    for provider in ("openai", "openai-responses", "ollama", "text"):
        assert "The tool reported an error:" in json.dumps(message[provider])
    outcome = outcome_of(failed)
    assert (outcome.ok, outcome.refused, outcome.value, caplog.records) == (False, False, failed, [])
    assert "No such city." in str(outcome.error)


def test_a_call_that_reported_an_error_runs_again(box, ran):
    box.add(lambda: ran.append(1) or {"content": [], "isError": True}, name="f")
    box.run(
        Script(turn("openai", ("f", {}), ("nothing", {})), turn("openai", ("f", {})), "Done."), [], provider="openai"
    )
    assert ran == [1, 1]


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (TEXT, "A chart."),
        (["Look:", IMAGE], f"Look:\n{NOTE}"),
        ({"content": [], "isError": False}, ""),
        ({"content": [], "structuredContent": {"n": 1}}, '{"n": 1}'),
        ({"content": [TEXT], "structuredContent": {"n": 1}}, "A chart."),
        ([{"type": "resource", "resource": {"uri": "file:///a", "text": "Hi."}}], "Hi."),
        ([{"type": "resource_link", "uri": "file:///a", "name": "a"}], "[Link to a: file:///a]"),
        (
            [{**IMAGE, "type": "audio", "mimeType": "audio/wav"}],
            NOTE.replace("image/png", "audio/wav").replace("image", "audio"),
        ),
        (
            {"content": [{"type": "video"}], "isError": False},
            "[The result has video content that cannot be shown here.]",
        ),
        ([{"type": "text", "text": "a\udc80"}], "a\\udc80"),
    ],
    ids=ascii,
)
def test_other_blocks_become_text(value, text):
    assert said(value) == text
    for provider in PROVIDERS:
        assert json.dumps(outcome_of(value, provider).message, ensure_ascii=False, default=bytes.hex).encode()


@pytest.mark.parametrize("image", [{**IMAGE, "mimeType": "image/svg+xml"}, {**IMAGE, "data": "no base64"}])
def test_an_image_that_would_fail_the_request_is_a_note(image):
    assert "cannot be shown" in outcome_of([image], "anthropic").message["content"]


def test_an_embedded_image_is_an_image_and_blank_text_is_left_out():
    embedded = {"type": "resource", "resource": {"uri": "file:///a", "blob": PNG, "mimeType": "image/png"}}
    (block,) = outcome_of([{"type": "text", "text": " "}, embedded], "anthropic").message["content"]
    assert block["source"]["data"] == PNG


def test_an_image_is_never_the_name_of_a_file_for_ollamas_client_to_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "keys").write_text("private")
    assert "images" not in outcome_of([{**IMAGE, "data": "keys"}], "ollama").message


@pytest.mark.parametrize(
    "value",
    [
        *([], ["a"], {"content": []}, {"content": "Hi."}, {"content": ["a"], "is_error": False}),
        *({"content": [TEXT], "id": 7}, {**TEXT, "id": 7}, [TEXT, {"id": 7}], [TEXT, 7], {"type": "text", "text": 7}),
        *({"type": "image", "url": "a.png"}, {"type": ["text"]}, {"type": "resource", "resource": "cpu"}),
    ],
    ids=repr,
)
def test_data_that_only_resembles_a_result_stays_json(value):
    assert json.loads(said(value)) == value


def test_a_reference_in_a_result_goes_to_gemini_as_text():
    value = {"schemas": [{"$ref": "#/a"}]}
    assert outcome_of(value, "gemini").message["functionResponse"]["response"] == {"output": json.dumps(value)}


def test_a_tool_that_advertises_an_output_schema_gives_structured_content():
    definition = {"name": "f", "inputSchema": obj(), "outputSchema": obj(n="integer")}
    assert outcome_of({"n": 1}, "mcp", schema=definition).message["structuredContent"] == {"n": 1}
    assert outcome_of({"n": 1}, "gemini", schema=definition).message["functionResponse"]["response"] == {
        "output": {"n": 1}
    }


@pytest.mark.parametrize(
    ("kind", "value"), [("array", ["a", "b"]), ("string", "[1]"), ("integer", 0), ("boolean", False)]
)
def test_structured_content_is_any_json_value(kind, value):
    types = pytest.importorskip("mcp_types", reason="an older MCP has only objects as structured content")
    from mcp import Client
    from mcp.server.lowlevel import Server

    box = Toolbox()
    box.add(lambda: value, schema={"name": "f", "inputSchema": obj(), "outputSchema": {"type": kind}})

    async def list_tools(context, params):
        return types.ListToolsResult.model_validate({"tools": box.definitions("mcp")})

    async def call_tool(context, params):
        return types.CallToolResult.model_validate((await box.adispatch(params, provider="mcp")).message)

    async def main():
        async with Client(Server("s", on_list_tools=list_tools, on_call_tool=call_tool)) as client:
            return await client.call_tool("f", {})

    assert asyncio.run(main()).structured_content == value


def test_null_is_structured_content_too():
    definition = {"name": "f", "inputSchema": obj(), "outputSchema": {"type": ["array", "null"]}}
    assert outcome_of(None, "mcp", schema=definition).message["structuredContent"] is None


def test_what_the_tool_did_not_promise_or_return_is_not_structured_content():
    cycle = []
    cycle.append(cycle)
    for output, value in ((obj(), ["a"]), (obj(), "a"), ({"type": "string"}, cycle), (None, {"n": 1})):
        definition = {"name": "f", "inputSchema": obj(), "outputSchema": output}
        assert "structuredContent" not in outcome_of(value, "mcp", schema=definition).message


def test_an_error_with_no_content_is_not_empty_for_anthropic():
    box = Toolbox()
    box.add(lambda: {"content": [], "isError": True}, name="fail")
    message = box.dispatch({"type": "tool_use", "id": "t1", "name": "fail", "input": {}}).message
    assert (message["is_error"], message["content"].strip()) == (True, "The tool reported an error:")
