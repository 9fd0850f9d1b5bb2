"""Frameworks without an adapter, through their real dispatch. The drivers are as in `tests.integrations.drivers`."""

import asyncio
import json
from importlib.metadata import PackageNotFoundError, version

from tests.integrations import drivers
from tests.integrations.drivers import Reply, Turn


async def _mcp_1_turn(session, calls):
    async with session as client:
        listed = await client.list_tools()
        results = [await getattr(client, "call_tool_mcp", client.call_tool)(name, args) for name, args in calls]
    replies = [Reply("".join(each.text for each in result.content), result.isError) for result in results]
    return Turn(replies, [tool.inputSchema for tool in getattr(listed, "tools", listed)])


def mcp_1(functions, calls, options):
    from mcp.server.fastmcp import FastMCP
    from mcp.shared.memory import create_connected_server_and_client_session

    server = FastMCP("test")
    for name, function in functions.items():
        server.add_tool(function, name=name)
    return asyncio.run(_mcp_1_turn(create_connected_server_and_client_session(server), calls))


def fastmcp_2(functions, calls, options):
    from fastmcp import Client, FastMCP

    server = FastMCP("test")
    for name, function in functions.items():
        server.tool(function, name=name)
    return asyncio.run(_mcp_1_turn(Client(server), calls))


def _openai_calls(calls):
    return [
        {"id": f"call{index}", "type": "function", "function": {"name": name, "arguments": json.dumps(args)}}
        for index, (name, args) in enumerate(calls)
    ]


def agno(functions, calls, options):
    from agno.agent import Agent
    from agno.models.base import Model
    from agno.models.response import ModelResponse
    from agno.tools import tool

    advertised = []

    class Scripted(Model):
        def invoke(self, *, tools, **kwargs):
            is_first, advertised[:] = not advertised, tools
            return ModelResponse(
                role="assistant", **{"tool_calls": _openai_calls(calls)} if is_first else {"content": "done"}
            )

        ainvoke = invoke_stream = ainvoke_stream = _parse_provider_response = _parse_provider_response_delta = None

    tools = [tool(name=name)(function) for name, function in functions.items()]
    messages = Agent(model=Scripted(id="scripted"), tools=tools, telemetry=False).run("go").messages
    return Turn([Reply(each.content, each.tool_call_error) for each in messages if each.role == "tool"], advertised)


def crewai(functions, calls, options):
    from crewai import Agent, BaseLLM
    from crewai.tools import tool

    advertised, replies, pending = [], [], _openai_calls(calls)

    class Scripted(BaseLLM):
        def call(self, messages, tools=None, **kwargs):
            advertised[:] = tools or advertised
            replies[:] = [Reply(each["content"], None) for each in messages if each["role"] == "tool"]
            return [pending.pop(0)] if pending else "done"

        def supports_function_calling(self):
            return True

    tools = [tool(name)(function) for name, function in functions.items()]
    agent = Agent(
        role="tester", goal="go", backstory="", llm=Scripted(model="scripted"), tools=tools, cache=False, max_iter=99
    )
    agent.kickoff("go")
    return Turn(replies, advertised)


# By title: the package, the major versions that the driver is for, and the driver.
WITH_ADAPTERS = {
    "MCP SDK": ("mcp", range(2, 99), drivers.mcp),
    "FastMCP": ("fastmcp", range(3, 99), drivers.fastmcp),
    "LangChain": ("langchain", range(99), drivers.langchain),
    "Pydantic AI": ("pydantic-ai-slim", range(99), drivers.pydantic_ai),
    "OpenAI Agents": ("openai-agents", range(99), drivers.openai_agents),
    "Anthropic": ("anthropic", range(99), drivers.anthropic),
    "Google ADK": ("google-adk", range(99), drivers.google_adk),
    "Strands": ("strands-agents", range(99), drivers.strands),
}
FRAMEWORKS = WITH_ADAPTERS | {
    "MCP SDK 1": ("mcp", range(1, 2), mcp_1),
    "FastMCP 2": ("fastmcp", range(2, 3), fastmcp_2),
    "Agno": ("agno", range(99), agno),
    "CrewAI": ("crewai", range(99), crewai),
}
# These would discard a key, and so are shown a check of the whole call. The others refuse such a key themselves.
SHOW_THE_WHOLE_CALL = {"MCP SDK", "MCP SDK 1", "LangChain", "OpenAI Agents", "Strands", "CrewAI"}


def has_hint(framework, reply, hint):
    """OpenAI Agents does not tell the model why validation failed, nor did early releases of Anthropic's runner."""
    if framework == "Anthropic" and reply == "ValueError('Invalid arguments for function tool')":
        return True
    return reply.startswith("An error occurred") if framework == "OpenAI Agents" else hint in reply


def is_installed(title):
    package, majors, _ = FRAMEWORKS[title]
    try:
        return int(version(package).partition(".")[0]) in majors
    except PackageNotFoundError:
        return False
