"""`destructiveHint` switches the inferred rules off, wherever a framework shows it."""

import asyncio
import sys
from functools import partial

import pytest

pytest.importorskip("mcp.server.mcpserver")

from mcp import Client, StdioServerParameters, stdio_client
from mcp.server.lowlevel import Server
from mcp.types import CallToolResult, ListToolsResult, TextContent

from tests.integrations import annotated_server, drivers
from tests.integrations.annotated_server import DESTRUCTIVE, act
from tool_arg_coerce.integrations.mcp import install

CALLS = [("risky", {"force": "yes"}), ("risky", {"force": "true"}), ("plain", {"force": "yes"})]
MANGLED = [("functions.risky", {"force": True}), ("functions.plain", {"force": True})]
COMMAND = {"command": sys.executable, "args": [annotated_server.__file__]}


def mcp(options):
    server = annotated_server.make()
    install(server, **options)
    return drivers.mcp_turn(Client(server), CALLS).replies


def low_level(options, by_name=False):
    tools = asyncio.run(annotated_server.make().list_tools())

    async def list_tools(ctx, params):
        return ListToolsResult(tools=tools)

    async def call_tool(ctx, params):
        return CallToolResult(content=[TextContent(type="text", text=act(**params.arguments))])

    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    if by_name:
        server.get_tool_input_schema = {tool.name: tool.input_schema for tool in tools}.get
    install(server, **options)
    return drivers.mcp_turn(Client(server), CALLS).replies


def fastmcp(options, layout="plain"):
    from fastmcp import Client, FastMCP
    from fastmcp.server import create_proxy
    from fastmcp.tools import Tool

    from tool_arg_coerce.integrations.fastmcp import CoercionMiddleware

    tools = [Tool.from_function(act, name="risky", annotations=DESTRUCTIVE), Tool.from_function(act, name="plain")]
    server = holder = FastMCP("holder", tools=list(map(Tool.from_tool, tools)) if layout == "transformed" else tools)
    if layout == "mounted":
        server = FastMCP("test")
        server.mount(holder)
    elif layout == "proxied":
        server = create_proxy(holder)
    server.add_middleware(CoercionMiddleware(**options))
    return drivers.mcp_turn(Client(server), CALLS).replies


def langchain(options):
    from fastmcp import Client
    from langchain.agents import create_agent
    from langchain.mcp import as_langchain_tool

    from tool_arg_coerce.integrations.langchain import CoercionMiddleware

    async def turn():
        async with Client(annotated_server.make()) as client:
            tools = [await as_langchain_tool(tool, client) for tool in await client.list_tools()]
            agent = create_agent(drivers.langchain_model(CALLS), tools, middleware=[CoercionMiddleware(**options)])
            return await agent.ainvoke({"messages": ["go"]})

    return drivers.langchain_replies(asyncio.run(turn()))


def pydantic_ai(options):
    from pydantic_ai import Agent
    from pydantic_ai.mcp import MCPToolset

    from tool_arg_coerce.integrations.pydantic_ai import CoercionCapability

    toolsets, capabilities = [MCPToolset(annotated_server.make())], [CoercionCapability(**options)]
    agent = Agent(drivers.pydantic_ai_model(CALLS), toolsets=toolsets, capabilities=capabilities)
    return drivers.pydantic_ai_replies(asyncio.run(agent.run("go")))


def openai_agents(options):
    from agents import Runner
    from agents.mcp import MCPServerStdio, MCPUtil

    from tool_arg_coerce.integrations.openai_agents import coerce_tools

    async def turn():
        async with MCPServerStdio(COMMAND, client_session_timeout_seconds=60) as server:
            tools = [MCPUtil.to_function_tool(tool, server, False) for tool in await server.list_tools()]
            return await Runner.run(drivers.openai_agent(coerce_tools(tools, **options), CALLS), "go")

    return drivers.openai_replies(asyncio.run(turn()))


def google_adk(options):
    from google.adk.tools.mcp_tool import McpToolset, StdioConnectionParams
    from google.genai.types import Content, Part

    from tool_arg_coerce.integrations.google_adk import CoercionPlugin

    connection = StdioConnectionParams(server_params=StdioServerParameters(**COMMAND), timeout=60)
    runner = drivers.adk_runner([McpToolset(connection_params=connection)], CALLS, [CoercionPlugin(**options)])

    async def turn():
        async with runner:
            message = Content(role="user", parts=[Part(text="go")])
            return [event async for event in runner.run_async(user_id="ann", session_id="1", new_message=message)]

    responses = [each.response for event in asyncio.run(turn()) for each in event.get_function_responses()]
    return [drivers.Reply(str(each), None) for each in responses]


def strands(options):
    from strands.tools.mcp import MCPClient

    from tool_arg_coerce.integrations.strands import CoercionHooks

    with MCPClient(lambda: stdio_client(StdioServerParameters(**COMMAND))) as client:
        agent = drivers.strands_agent(client.list_tools_sync(), CALLS, [CoercionHooks(**options)])
        agent("go")
    return drivers.strands_replies(agent)


# By name: the modules that a route needs, and its driver.
ROUTES = {
    "mcp": ([], mcp),
    "mcp-low-level": ([], low_level),
    "mcp-low-level-by-name": ([], partial(low_level, by_name=True)),
    **{
        f"fastmcp-{layout}": (["fastmcp"], partial(fastmcp, layout=layout))
        for layout in ("plain", "mounted", "proxied", "transformed")
    },
    "langchain": (["fastmcp", "langchain.mcp"], langchain),
    "pydantic-ai": (["fastmcp", "pydantic_ai"], pydantic_ai),
    "openai-agents": (["agents"], openai_agents),
    "google-adk": (["google.adk"], google_adk),
    "strands": (["strands"], strands),
}


@pytest.fixture(params=ROUTES)
def replies(request):
    modules, drive = ROUTES[request.param]
    for module in modules:
        pytest.importorskip(module)
    return lambda **options: [str(reply.text) for reply in drive(options)]


def test_a_destructive_tool_gets_no_inferred_rule(replies):
    inferred, explicit, plain = replies()
    assert "ran True" in explicit and "ran True" in plain
    assert "force: expected a boolean" in inferred


def test_unless_they_are_asked_for(replies):
    assert ["ran True" in text for text in replies(rules={"inferred": True})] == [True] * 3


@pytest.mark.parametrize(
    "replies", ["mcp", "fastmcp-plain", "langchain", "pydantic-ai", "google-adk", "strands"], indirect=True
)
def test_a_destructive_tool_needs_its_exact_name(replies, monkeypatch):
    monkeypatch.setitem(globals(), "CALLS", MANGLED)
    assert ["ran True" in text for text in replies()] == [False, True]


@pytest.mark.parametrize("replies", ["mcp-low-level", "fastmcp-proxied"], indirect=True)
def test_so_does_a_servers_tool_whose_function_is_hidden(replies, monkeypatch):
    events = []
    monkeypatch.setitem(globals(), "CALLS", MANGLED)
    assert len(replies(on_call=events.append)) == 2 and events == []
