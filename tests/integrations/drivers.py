"""Each framework's real dispatch, with a scripted model, behind one function.

A driver takes `{name: function}`, the calls of one turn as `(name, arguments)`, and the adapter's options (None for
the framework alone). The frameworks are imported only when a driver runs.
"""

import asyncio
import inspect
import json
from functools import partial, wraps
from typing import NamedTuple

import pytest


class Reply(NamedTuple):
    text: str
    is_error: bool | None  # None where the framework has no such flag


class Turn(NamedTuple):
    replies: list[Reply]
    advertised: object


def mcp_turn(client, calls):
    """The same for the clients of both MCP libraries."""

    async def turn():
        async with client:
            call = getattr(client, "call_tool_mcp", client.call_tool)
            listed = await client.list_tools()
            results = await asyncio.gather(*(call(name, args) for name, args in calls))
        # By their names in the protocol, since mcp 1, under FastMCP 3, names the attributes otherwise.
        results = [result.model_dump(by_alias=True) for result in results]
        replies = [Reply("".join(part["text"] for part in each["content"]), bool(each["isError"])) for each in results]
        return Turn(
            replies, [tool.model_dump(by_alias=True)["inputSchema"] for tool in getattr(listed, "tools", listed)]
        )

    return asyncio.run(turn())


def mcp(functions, calls, options, is_late=False):
    from mcp import Client
    from mcp.server.mcpserver import MCPServer

    from tool_arg_coerce.integrations.mcp import install

    server = MCPServer("test")
    if options is not None and not is_late:
        install(server, **options)
    for name, function in functions.items():
        server.add_tool(function, name=name)
    if options is not None and is_late:
        install(server, **options)
    return mcp_turn(Client(server), calls)


def fastmcp(functions, calls, options, layout="plain"):
    from fastmcp import Client, FastMCP
    from fastmcp.tools import Tool

    from tool_arg_coerce.integrations.fastmcp import CoercionMiddleware

    server = FastMCP("test", middleware=[] if options is None else [CoercionMiddleware(**options)])
    holder = server
    if layout in ("mounted", "twice"):
        holder = FastMCP(
            "child", middleware=[CoercionMiddleware()] if layout == "twice" and options is not None else []
        )
        server.mount(holder, tool_names={f"inner_{name}": name for name in functions})
    for name, function in functions.items():
        tool = Tool.from_function(function, name=name if layout == "plain" else f"inner_{name}")
        holder.add_tool(Tool.from_tool(tool, name=name) if layout == "transformed" else tool)
    return mcp_turn(Client(server), calls)


def langchain_tools(functions):
    from langchain_core.tools import tool

    return [tool(name, description="A tool.")(function) for name, function in functions.items()]


def langchain_message(calls):
    from langchain_core.messages import AIMessage

    listed = [{"name": name, "args": args, "id": f"call{index}"} for index, (name, args) in enumerate(calls)]
    return AIMessage(
        "",
        tool_calls=[each for each in listed if not isinstance(each["args"], str)],
        invalid_tool_calls=[each for each in listed if isinstance(each["args"], str)],
    )


def langchain_model(calls, advertised=None):
    from langchain_core.language_models import GenericFakeChatModel
    from langchain_core.utils.function_calling import convert_to_openai_tool

    class Scripted(GenericFakeChatModel):
        def bind_tools(self, tools, **kwargs):
            if advertised is not None:
                advertised[:] = map(convert_to_openai_tool, tools)
            return self

    return Scripted(messages=iter([langchain_message(calls), "done"]))


def langchain_replies(state):
    messages = sorted((each for each in state["messages"] if each.type == "tool"), key=lambda each: each.tool_call_id)
    return [Reply(each.content, each.status == "error") for each in messages]


def invoke(graph, state, is_async):
    return asyncio.run(graph.ainvoke(state)) if is_async else graph.invoke(state)


def langchain(functions, calls, options, is_async=False):
    from langchain.agents import create_agent

    from tool_arg_coerce.integrations.langchain import CoercionMiddleware

    advertised = []
    middleware = [] if options is None else [CoercionMiddleware(**options)]
    agent = create_agent(langchain_model(calls, advertised), langchain_tools(functions), middleware=middleware)
    state = invoke(agent, {"messages": ["go"]}, is_async or _any_async(functions))
    return Turn(langchain_replies(state), advertised)


def tool_node_graph(tools, middleware):
    from langgraph.graph import START, MessagesState, StateGraph
    from langgraph.prebuilt import ToolNode

    hooks = middleware and {"wrap_tool_call": middleware.wrap_tool_call, "awrap_tool_call": middleware.awrap_tool_call}
    return (
        StateGraph(MessagesState).add_node("tools", ToolNode(tools, **hooks or {})).add_edge(START, "tools").compile()
    )


def tool_node(functions, calls, options):
    from tool_arg_coerce.integrations.langchain import CoercionMiddleware

    tools = langchain_tools(functions)
    graph = tool_node_graph(tools, None if options is None else CoercionMiddleware(**options))
    state = invoke(graph, {"messages": [langchain_message(calls)]}, _any_async(functions))
    return Turn(langchain_replies(state), [tool.args for tool in tools])


def pydantic_ai_model(calls, advertised=None, **ending):
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import DeltaToolCall, FunctionModel

    def answer(messages, info):
        if advertised is not None:
            advertised[:] = [tool.parameters_json_schema for tool in info.function_tools]
        parts = [ToolCallPart(name, args, f"call{index}") for index, (name, args) in enumerate(calls)]
        return ModelResponse(parts, **ending) if len(messages) == 1 else ModelResponse([TextPart("done")])

    async def stream(messages, info):
        if len(messages) > 1:
            yield "done"
        for index, (name, args) in enumerate(calls if len(messages) == 1 else ()):
            yield {index: DeltaToolCall(name, _as_text(args), tool_call_id=f"call{index}")}

    return FunctionModel(answer, stream_function=stream)


def pydantic_ai_replies(result):
    from pydantic_ai import RetryPromptPart, ToolReturnPart

    parts = [part for message in result.all_messages() for part in message.parts]
    parts = sorted((p for p in parts if isinstance(p, ToolReturnPart | RetryPromptPart)), key=lambda p: p.tool_call_id)
    return [Reply(str(p.content), isinstance(p, RetryPromptPart) or p.outcome != "success") for p in parts]


def pydantic_ai(functions, calls, options, renamed=False):
    from pydantic_ai import Agent, FunctionToolset, Tool

    from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability

    toolset = FunctionToolset([Tool(function, name=name) for name, function in functions.items()])
    if renamed:
        toolset = toolset.prefixed("inner").renamed({name: f"inner_{name}" for name in functions})
    else:
        calls = [(name, _as_text(args)) for name, args in calls]
    advertised = []
    capabilities = [] if options is None else [CoercionCapability(**options)]
    agent = Agent(pydantic_ai_model(calls, advertised), toolsets=[toolset], capabilities=capabilities)
    return Turn(pydantic_ai_replies(asyncio.run(agent.run("go"))), advertised)


def openai_agent(tools, calls):
    from agents import Agent
    from agents.testing import ScriptedModel, assistant_message, function_call

    turn = [function_call(name, _as_text(args), call_id=f"call{index}") for index, (name, args) in enumerate(calls)]
    return Agent("test", model=ScriptedModel([turn, [assistant_message("done")]]), tools=tools)


def openai_replies(result):
    outputs = [item for item in result.to_input_list() if item.get("type") == "function_call_output"]
    return [Reply(item["output"], None) for item in outputs]


def openai_agents(functions, calls, options):
    from agents import Runner, function_tool

    from tool_arg_coerce.integrations.openai_agents import coerce_tools

    tools = [function_tool(function, name_override=name) for name, function in functions.items()]
    tools = tools if options is None else coerce_tools(tools, **options)
    result = asyncio.run(Runner.run(openai_agent(tools, calls), "go"))
    return Turn(openai_replies(result), [tool.params_json_schema for tool in tools])


def anthropic_turn(tools, calls, is_async=False, stop_reason="tool_use"):
    import anthropic
    import httpx2

    requests = []

    def answer(request):
        requests.append(json.loads(request.content))
        uses = [{"type": "tool_use", "id": f"call{i}", "name": n, "input": args} for i, (n, args) in enumerate(calls)]
        content, reason = (
            (uses, stop_reason) if len(requests) == 1 else ([{"type": "text", "text": "done"}], "end_turn")
        )
        message = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": content}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx2.Response(200, json={**message, "stop_reason": reason, "usage": usage})

    sdk, http = (anthropic.AsyncAnthropic, httpx2.AsyncClient) if is_async else (anthropic.Anthropic, httpx2.Client)
    client = sdk(api_key="unused", http_client=http(transport=httpx2.MockTransport(answer)))
    messages = [{"role": "user", "content": "go"}]
    done = client.beta.messages.tool_runner(model="scripted", max_tokens=9, messages=messages, tools=tools).until_done()
    if is_async:
        asyncio.run(done)
    results = requests[-1]["messages"][-1]["content"] if len(requests) > 1 else []
    return Turn([Reply(each["content"], each.get("is_error", False)) for each in results], requests[0]["tools"])


def anthropic(functions, calls, options):
    from anthropic import beta_async_tool, beta_tool

    from tool_arg_coerce.integrations.anthropic import coerce_tools

    is_async = _any_async(functions)
    tools = [(beta_async_tool if is_async else beta_tool)(function, name=name) for name, function in functions.items()]
    return anthropic_turn(tools if options is None else coerce_tools(tools, **options), calls, is_async)


def adk_runner(tools, calls, plugins, advertised=None, **reply):
    from google.adk import Agent
    from google.adk.apps import App
    from google.adk.models import BaseLlm, LlmResponse
    from google.adk.runners import InMemoryRunner
    from google.genai.types import Content, Part

    class Scripted(BaseLlm):
        async def generate_content_async(self, llm_request, stream=False):
            if advertised is not None:
                advertised[:] = [tool.model_dump() for tool in llm_request.config.tools]
            if len(llm_request.contents) > 1:
                yield LlmResponse(content=Content(role="model", parts=[Part(text="done")]))
            else:
                parts = [Part.from_function_call(name=name, args=args) for name, args in calls]
                yield LlmResponse(content=Content(role="model", parts=parts), **reply)

    agent = Agent(name="test", model=Scripted(model="scripted"), tools=tools)
    runner = InMemoryRunner(app=App(name="test", root_agent=agent, plugins=plugins))
    asyncio.run(runner.session_service.create_session(app_name="test", user_id="ann", session_id="1"))
    return runner


def adk_events(runner, **part):
    from google.genai.types import Content, Part

    async def events():
        message = Content(role="user", parts=[Part(**part or {"text": "go"})])
        return [event async for event in runner.run_async(user_id="ann", session_id="1", new_message=message)]

    return asyncio.run(events())


def adk_replies(events):
    responses = [each.response for event in events for each in event.get_function_responses()]
    return [Reply(str(each.get("error", each.get("result"))), "error" in each) for each in responses]


def google_adk(functions, calls, options):
    from google.adk.tools import FunctionTool

    from tool_arg_coerce.integrations.google_adk import CoercionPlugin

    tools = [FunctionTool(_named(function, name)) for name, function in functions.items()]
    advertised = []
    runner = adk_runner(tools, calls, [] if options is None else [CoercionPlugin(**options)], advertised)
    return Turn(adk_replies(adk_events(runner)), advertised)


def strands_agent(tools, calls, hooks, advertised=None, stop_reason="tool_use", **settings):
    from strands import Agent
    from strands.models import Model

    class Scripted(Model):
        update_config = structured_output = None

        def get_config(self):
            return {}

        async def stream(self, messages, tool_specs=None, *args, **kwargs):
            if advertised is not None:
                advertised[:] = tool_specs
            yield {"messageStart": {"role": "assistant"}}
            if len(messages) > 1:
                yield {"contentBlockDelta": {"delta": {"text": "done"}}}
                yield {"contentBlockStop": {}}
            for index, (name, sent) in enumerate(calls if len(messages) == 1 else ()):
                yield {"contentBlockStart": {"start": {"toolUse": {"toolUseId": f"call{index}", "name": name}}}}
                yield {"contentBlockDelta": {"delta": {"toolUse": {"input": _as_text(sent)}}}}
                yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": stop_reason if len(messages) == 1 else "end_turn"}}

    return Agent(Scripted(), tools=tools, hooks=hooks, callback_handler=None, **settings)


def strands_replies(agent):
    results = [
        block["toolResult"] for message in agent.messages for block in message["content"] if "toolResult" in block
    ]
    results.sort(key=lambda each: each["toolUseId"])
    return [Reply(each["content"][0]["text"], each["status"] == "error") for each in results]


def strands(functions, calls, options):
    from strands import tool

    from tool_arg_coerce.integrations.strands import CoercionHooks

    typed = {"typed_input": True} if "typed_input" in inspect.signature(tool).parameters else {}
    tools = [tool(function, name=name, **typed) for name, function in functions.items()]
    if not typed and any(
        "$defs" in str(each.tool_spec) and not hasattr(each.__wrapped__, "__wrapped__") for each in tools
    ):
        pytest.skip("this Strands gives a plain function dicts in place of its models")
    advertised = []
    agent = strands_agent(tools, calls, [] if options is None else [CoercionHooks(**options)], advertised)
    agent("go")
    return Turn(strands_replies(agent), advertised)


def _named(function, name):
    """ADK takes a tool's name from its function."""

    def wrapper(**kwargs):
        return function(**kwargs)

    async def async_wrapper(**kwargs):
        return await function(**kwargs)

    named = wraps(function)(async_wrapper if inspect.iscoroutinefunction(function) else wrapper)
    named.__name__ = name
    return named


def _any_async(functions):
    return any(map(inspect.iscoroutinefunction, functions.values()))


def _as_text(args):
    return args if isinstance(args, str) else json.dumps(args)


# By name: the module that a set-up needs, and its driver.
SETUPS = {
    "mcp": ("mcp.server.mcpserver", mcp),
    "mcp-late": ("mcp.server.mcpserver", partial(mcp, is_late=True)),
    "fastmcp": ("fastmcp", fastmcp),
    "fastmcp-mounted": ("fastmcp", partial(fastmcp, layout="mounted")),
    "fastmcp-twice": ("fastmcp", partial(fastmcp, layout="twice")),
    "fastmcp-transformed": ("fastmcp", partial(fastmcp, layout="transformed")),
    "langchain": ("langchain", langchain),
    "langchain-async": ("langchain", partial(langchain, is_async=True)),
    "tool-node": ("langchain", tool_node),
    "pydantic-ai": ("pydantic_ai", pydantic_ai),
    "pydantic-ai-renamed": ("pydantic_ai", partial(pydantic_ai, renamed=True)),
    "openai-agents": ("agents", openai_agents),
    "anthropic": ("anthropic", anthropic),
    "google-adk": ("google.adk", google_adk),
    "strands": ("strands", strands),
}
