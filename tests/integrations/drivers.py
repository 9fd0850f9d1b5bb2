"""Each framework's real dispatch, with a scripted model, behind one function.

A driver takes `{name: function}`, the calls of one turn as `(name, arguments)`, and the adapter's options (None for
the framework alone). The frameworks are imported only when a driver runs.
"""

import asyncio
import inspect
import json
from functools import partial
from typing import NamedTuple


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
        replies = [Reply("".join(each.text for each in result.content), bool(result.is_error)) for result in results]
        return Turn(replies, [tool.input_schema for tool in getattr(listed, "tools", listed)])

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


def pydantic_ai_model(calls, advertised=None):
    from pydantic_ai import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def answer(messages, info):
        if advertised is not None:
            advertised[:] = [tool.parameters_json_schema for tool in info.function_tools]
        parts = [ToolCallPart(name, args, f"call{index}") for index, (name, args) in enumerate(calls)]
        return ModelResponse(parts if len(messages) == 1 else [TextPart("done")])

    return FunctionModel(answer)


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


def anthropic_turn(tools, calls, is_async=False):
    import anthropic
    import httpx2

    requests = []

    def answer(request):
        requests.append(json.loads(request.content))
        uses = [{"type": "tool_use", "id": f"call{i}", "name": n, "input": args} for i, (n, args) in enumerate(calls)]
        content, reason = (uses, "tool_use") if len(requests) == 1 else ([{"type": "text", "text": "done"}], "end_turn")
        message = {"id": "m", "type": "message", "role": "assistant", "model": "scripted", "content": content}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return httpx2.Response(200, json={**message, "stop_reason": reason, "usage": usage})

    sdk, http = (anthropic.AsyncAnthropic, httpx2.AsyncClient) if is_async else (anthropic.Anthropic, httpx2.Client)
    client = sdk(api_key="unused", http_client=http(transport=httpx2.MockTransport(answer)))
    messages = [{"role": "user", "content": "go"}]
    done = client.beta.messages.tool_runner(model="scripted", max_tokens=9, messages=messages, tools=tools).until_done()
    if is_async:
        asyncio.run(done)
    results = requests[-1]["messages"][-1]["content"]
    return Turn([Reply(each["content"], each.get("is_error", False)) for each in results], requests[0]["tools"])


def anthropic(functions, calls, options):
    from anthropic import beta_async_tool, beta_tool

    from tool_arg_coerce.integrations.anthropic import coerce_tools

    is_async = _any_async(functions)
    tools = [(beta_async_tool if is_async else beta_tool)(function, name=name) for name, function in functions.items()]
    return anthropic_turn(tools if options is None else coerce_tools(tools, **options), calls, is_async)


def _any_async(functions):
    return any(map(inspect.iscoroutinefunction, functions.values()))


def _as_text(args):
    return args if isinstance(args, str) else json.dumps(args)


# By name: the module that a set-up needs, and its driver.
SETUPS = {
    "mcp": ("mcp", mcp),
    "mcp-late": ("mcp", partial(mcp, is_late=True)),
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
}
