"""Replies that were cut and look whole, through each framework's own client for the provider, on a mock transport."""

import asyncio
import json

import pytest

from tests.integrations import drivers

WHOLE = {"table": "users", "where": "id = 42"}
CUT = '{"table": "users", "where": "id = 4'
FALLBACK = {"type": "fallback", "from": {"model": "a"}, "to": {"model": "b"}, "trigger": {"type": "refusal"}}
DONE = [{"type": "text", "text": "done"}]


@pytest.fixture
def delete_rows():
    def delete_rows(table: str, where: str = "true") -> str:
        """Delete rows."""
        delete_rows.ran.append(where)
        return "deleted"

    delete_rows.ran = []
    return delete_rows


def use(id, sent):
    return {"type": "tool_use", "id": id, "name": "delete_rows", "input": sent}


def claude_stream(message):
    events = [{"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        start = {**block, "input": {}} if "input" in block else block
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        if sent := block.get("input"):
            delta = {"type": "input_json_delta", "partial_json": sent if isinstance(sent, str) else json.dumps(sent)}
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    events += [{"type": "message_delta", "delta": ending, "usage": message["usage"]}, {"type": "message_stop"}]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)


def claude_settings(content, reason="tool_use", is_async=True, requests=None):
    """Those of a client whose first reply has this content."""
    httpx2, requests = pytest.importorskip("httpx2"), [] if requests is None else requests

    def answer(request):
        requests.append(json.loads(request.content))
        blocks, stop = (content, reason) if len(requests) == 1 else (DONE, "end_turn")
        message = {"id": "m", "type": "message", "role": "assistant", "model": "a", "content": blocks}
        message |= {"stop_reason": stop, "usage": {"input_tokens": 1, "output_tokens": 1}}
        if not requests[-1].get("stream"):
            return httpx2.Response(200, json=message)
        return httpx2.Response(200, text=claude_stream(message), headers={"content-type": "text/event-stream"})

    http = (httpx2.AsyncClient if is_async else httpx2.Client)(transport=httpx2.MockTransport(answer))
    return {"api_key": "unused", "base_url": "http://127.0.0.1", "http_client": http}


def claude_runner(function, content, reason="tool_use", is_async=False, requests=None, events=None, **settings):
    anthropic = pytest.importorskip("anthropic")
    from tool_arg_coerce.integrations.anthropic import coerce_tools, refuse_cut_calls

    async def delete_rows(table: str, where: str = "true") -> str:
        return function(table, where)

    sdk = anthropic.AsyncAnthropic if is_async else anthropic.Anthropic
    client = sdk(**claude_settings(content, reason, is_async, requests))
    tool = anthropic.beta_async_tool(delete_rows) if is_async else anthropic.beta_tool(function)
    tools = coerce_tools([tool], on_call=None if events is None else events.append)
    messages = [{"role": "user", "content": "go"}]
    runner = client.beta.messages.tool_runner(model="a", max_tokens=9, messages=messages, tools=tools, **settings)
    return refuse_cut_calls(runner)


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("stream", [False, True])
def test_anthropics_runner_runs_no_call_before_the_last_fallback(delete_rows, stream, is_async):
    cut, requests, events = CUT if stream else {"table": "users"}, [], []
    content = [use("t1", cut), FALLBACK, use("t2", cut), FALLBACK, use("t3", WHOLE)]
    done = claude_runner(delete_rows, content, "tool_use", is_async, requests, events, stream=stream).until_done()
    if is_async:
        asyncio.run(done)
    assert delete_rows.ran == ["id = 42"]
    assert [[problem.code for problem in event.problems] for event in events] == [["truncated"], ["truncated"], []]
    assert [each["tool_use_id"] for each in requests[-1]["messages"][-1]["content"]] == ["t1", "t2", "t3"]


def test_nor_if_it_runs_calls_while_they_stream(delete_rows):
    if not hasattr(pytest.importorskip("anthropic.lib.tools").BetaStreamingToolRunner, "defer_tool_call"):
        pytest.skip("this runner waits for the end of a reply")
    content = [use("t1", CUT), FALLBACK, use("t2", WHOLE)]
    claude_runner(delete_rows, content, stream=True, run_tools_eagerly=True).until_done()
    assert delete_rows.ran == ["id = 42"]


@pytest.mark.parametrize("reason", ["tool_use", "max_tokens", "brand_new"])
def test_nor_a_cut_call_that_ones_own_loop_asks_it_to_run(delete_rows, reason):
    runner = claude_runner(delete_rows, [use("t1", WHOLE)], reason)
    assert runner.generate_tool_call_response() is None
    next(runner)
    runner.generate_tool_call_response()
    assert delete_rows.ran == ["id = 42"] * (reason == "tool_use")


def test_what_is_no_runner_is_not_left_unguarded():
    pytest.importorskip("anthropic")
    from tool_arg_coerce.integrations.anthropic import refuse_cut_calls

    with pytest.raises(TypeError, match="takes what tool_runner returns"):
        refuse_cut_calls([])


def run_langchain(function, calls, way, **fields):
    pytest.importorskip("langchain")
    from langchain.agents import create_agent

    from tool_arg_coerce.integrations.langchain import CoercionMiddleware

    message = drivers.langchain_message([("delete_rows", each) for each in calls]).model_copy(update=fields)
    tools = drivers.langchain_tools({"delete_rows": function})
    if way == "tool node":
        return drivers.tool_node_graph(tools, CoercionMiddleware()).invoke({"messages": [message]})
    model = drivers.langchain_model([])
    model.messages = iter([message, "done"])
    return create_agent(model, tools, middleware=[CoercionMiddleware()]).invoke({"messages": ["go"]})


@pytest.mark.parametrize("way", ["agent", "tool node"])
@pytest.mark.parametrize("is_standard", [False, True])
def test_langchain_runs_no_call_before_a_fallback(delete_rows, way, is_standard):
    calls = [{"table": "users"}, WHOLE]
    content = [use("call0", calls[0]), FALLBACK, use("call1", WHOLE)]
    metadata = {"stop_reason": "tool_use", "model_provider": "anthropic"}
    if is_standard:
        sent = pytest.importorskip("langchain_core.messages").AIMessage(content, response_metadata=metadata)
        content, metadata = sent.content_blocks, {**metadata, "output_version": "v1"}
    state = run_langchain(delete_rows, calls, way, content=content, response_metadata=metadata)
    assert delete_rows.ran == ["id = 42"]
    assert [reply.is_error for reply in drivers.langchain_replies(state)] == [True, False]


@pytest.mark.parametrize("way", ["agent", "tool node"])
@pytest.mark.parametrize(
    ("metadata", "runs"),
    [
        ({"finish_reason": "repetition"}, False),
        ({"finish_reason": "server_interrupted"}, False),
        ({"finish_reason": "tool_calls", "stop_reason": "\nObservation:"}, False),
        ({"stop_reason": "stop_sequence", "stop_sequence": "\nObservation:"}, False),
        ({"finish_reason": "stop", "provider_specific_fields": {"native_finish_reason": "error"}}, False),
        ({"finish_reason": "stop", "provider_specific_fields": {"native_finish_reason": "STOP"}}, True),
        ({"finish_reason": "tool_calls", "stop_reason": 128008}, True),
        ({"finish_reason": "eos"}, True),
        ({"stop_reason": "tool_use", "stop_sequence": None}, True),
        ({"done_reason": "stop", "done": True}, True),
        ({}, True),
    ],
    ids=str,
)
def test_langchain_reads_a_compatible_servers_reason(delete_rows, metadata, runs, way):
    run_langchain(delete_rows, [{"table": "users"}], way, response_metadata=metadata)
    assert len(delete_rows.ran) == runs


def run_pydantic_ai(function, model, **settings):
    from pydantic_ai import Agent

    from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability

    asyncio.run(Agent(model, tools=[function], capabilities=[CoercionCapability()]).run("go", **settings))


@pytest.mark.parametrize(
    ("reason", "runs"),
    [("repetition", False), ("server_interrupted", False), ("tool_calls", True), ("eos", True), (None, True)],
)
def test_pydantic_ai_reads_a_compatible_servers_reason(delete_rows, reason, runs):
    openai, httpx2 = pytest.importorskip("openai"), pytest.importorskip("httpx2")
    pytest.importorskip("pydantic_ai")
    models = pytest.importorskip("pydantic_ai.models.openai", exc_type=ImportError)
    if reason not in ("tool_calls", None) and not hasattr(models, "LenientChatCompletion"):
        pytest.skip("this release raises for a reason that OpenAI does not have")
    from pydantic_ai.providers.openai import OpenAIProvider

    call = {"id": "c1", "type": "function", "function": {"name": "delete_rows", "arguments": '{"table": "users"}'}}
    endings = iter([({"tool_calls": [call]}, reason), ({"content": "done"}, "stop")])

    def answer(request):
        message, ending = next(endings)
        choice = {"index": 0, "finish_reason": ending, "message": {"role": "assistant", **message}}
        body = {"id": "x", "object": "chat.completion", "created": 1, "model": "m", "choices": [choice]}
        return httpx2.Response(200, json=body)

    http = httpx2.AsyncClient(transport=httpx2.MockTransport(answer))
    client = openai.AsyncOpenAI(api_key="unused", base_url="http://127.0.0.1", http_client=http)
    run_pydantic_ai(delete_rows, models.OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client)))
    assert len(delete_rows.ran) == runs


@pytest.mark.parametrize(
    ("reason", "native", "runs"),
    [
        ("tool_call", "length", False),
        ("stop", "stop_sequence", False),
        ("tool_call", "tool_use", True),
        ("stop", "STOP", True),
        ("stop", "completed", True),
        (None, None, True),
    ],
)
def test_pydantic_ai_believes_the_providers_own_reason(delete_rows, reason, native, runs):
    pytest.importorskip("pydantic_ai")
    ending = {"finish_reason": reason, "provider_details": {"finish_reason": native}}
    run_pydantic_ai(delete_rows, drivers.pydantic_ai_model([("delete_rows", '{"table": "users"}')], **ending))
    assert len(delete_rows.ran) == runs


@pytest.mark.parametrize(("reason", "runs"), [("OTHER", False), ("STOP", True), (None, True)])
def test_google_adk_calls_a_reason_that_it_does_not_know_other(delete_rows, reason, runs):
    pytest.importorskip("google.adk")
    from tool_arg_coerce.integrations.google_adk import CoercionPlugin

    calls = [("delete_rows", {"table": "users"})]
    drivers.adk_events(drivers.adk_runner([delete_rows], calls, [CoercionPlugin()], finish_reason=reason))
    assert len(delete_rows.ran) == runs


@pytest.mark.parametrize("has_fallback", [False, True])
def test_google_adk_runs_no_call_of_a_reply_with_a_fallback(delete_rows, has_fallback):
    types = pytest.importorskip("anthropic.types")
    claude = pytest.importorskip("google.adk.models.anthropic_llm")
    from tool_arg_coerce.integrations.google_adk import CoercionPlugin

    content = [use("t1", {"table": "users"}), FALLBACK] if has_fallback else [use("t1", WHOLE)]
    usage = {"input_tokens": 1, "output_tokens": 1}
    message = types.Message.construct(model="claude-a", content=content, stop_reason="tool_use", usage=usage)
    runner = drivers.adk_runner([delete_rows], [], [CoercionPlugin()])
    replies = [claude.message_to_generate_content_response(message)]

    class Scripted(type(runner.agent.model)):
        async def generate_content_async(self, llm_request, stream=False):
            yield replies.pop() if replies else await anext(super().generate_content_async(llm_request))

    runner.agent.model = Scripted(model="scripted")
    (reply,) = drivers.adk_replies(drivers.adk_events(runner))
    assert (delete_rows.ran, reply.is_error) == ([] if has_fallback else ["id = 42"], has_fallback)


@pytest.mark.filterwarnings("ignore:Handling of this content block", "ignore:Pydantic serializer warnings")
@pytest.mark.parametrize("framework", ["pydantic_ai", "strands"])
def test_a_framework_that_drops_the_fallback_still_streams_the_cut_text(delete_rows, framework):
    anthropic, module = pytest.importorskip("anthropic"), pytest.importorskip(framework)
    models = pytest.importorskip(f"{framework}.models.anthropic", exc_type=ImportError)
    settings = claude_settings([use("t1", CUT), FALLBACK, use("t2", WHOLE)])
    if framework == "strands":
        from tool_arg_coerce.integrations.strands import CoercionHooks

        model = models.AnthropicModel(client_args=settings, model_id="a", max_tokens=9)
        module.Agent(model, tools=[module.tool(delete_rows)], hooks=[CoercionHooks()], callback_handler=None)("go")
    else:
        from pydantic_ai.providers.anthropic import AnthropicProvider

        if not hasattr(models, "BetaFallbackBlock"):
            pytest.skip("this release is older than the block")

        async def listen(ctx, stream):
            async for _ in stream:
                pass

        provider = AnthropicProvider(anthropic_client=anthropic.AsyncAnthropic(**settings))
        run_pydantic_ai(delete_rows, models.AnthropicModel("a", provider=provider), event_stream_handler=listen)
    assert delete_rows.ran == ["id = 42"]
