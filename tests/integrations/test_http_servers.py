"""The routes that the manual gives to somebody else's MCP server over Streamable HTTP."""

import asyncio
import os
import shutil
import socket
import sys
import threading
from functools import partial

import pytest
from pydantic import StrictBool, StrictInt

from tests.integrations import drivers
from tests.support import ROOT

mcp = pytest.importorskip("mcp")
uvicorn = pytest.importorskip("uvicorn")

NPM_FOLDER = ROOT / "tests" / "proxy"
FASTMCP_PROXY = """
import sys

from fastmcp.server import create_proxy

from tool_arg_coerce.integrations.fastmcp import CoercionMiddleware

proxy = create_proxy(sys.argv[1])
proxy.add_middleware(CoercionMiddleware(tools={"pay": {"strict": True}}))
proxy.run()
"""


@pytest.fixture
def ran():
    """The calls that have reached the server's functions."""
    return []


@pytest.fixture
def url(ran):
    """That of a server on the loopback interface, which converts nothing itself."""
    try:
        from mcp.server.mcpserver import MCPServer
    except ImportError:
        from mcp.server.fastmcp import FastMCP as MCPServer  # its name in mcp 1

    server = MCPServer("shop", log_level="CRITICAL")

    @server.tool()
    def search(limit: StrictInt, exact: StrictBool) -> str:
        ran.append(("search", limit, exact))
        return f"found {limit}"

    @server.tool()
    def pay(amount: StrictInt) -> str:
        ran.append(("pay", amount))
        return f"paid {amount}"

    @server.tool(annotations=mcp.types.ToolAnnotations(destructiveHint=True))
    def wipe(force: StrictBool) -> str:
        ran.append(("wipe", force))
        return f"wiped {force}"

    web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        web.should_exit = True
        thread.join(10)


def fastmcp_proxy(url, folder, calls):
    pytest.importorskip("fastmcp")
    from fastmcp import Client
    from fastmcp.client.transports import StdioTransport

    env = {**os.environ, "FASTMCP_CHECK_FOR_UPDATES": "off", "FASTMCP_HOME": str(folder)}
    arguments = ["-c", FASTMCP_PROXY, url]
    transport = StdioTransport(sys.executable, arguments, env, keep_alive=False, log_file=folder / "stderr")
    return drivers.mcp_turn(Client(transport, timeout=60), calls).replies


def mcp_remote(url, folder, calls, mode):
    if not hasattr(mcp, "Client"):
        pytest.skip("needs the client of mcp 2")
    if not (shutil.which("npx") and (NPM_FOLDER / "node_modules" / "mcp-remote").is_dir()):
        pytest.skip("needs Node.js, and `npm install --no-package-lock` in tests/proxy")
    arguments = ["-m", "tool_arg_coerce", "proxy", "--strict", "pay", "--", "npx", "-y", "mcp-remote", url]
    # npx is to run the pinned copy, and to fetch nothing.
    npm = {"cache": folder / "npm", "offline": "true", "update_notifier": "false"}
    env = {**os.environ, "MCP_REMOTE_CONFIG_DIR": str(folder / "auth")}
    env.update({f"npm_config_{name}": str(value) for name, value in npm.items()})
    server = mcp.StdioServerParameters(command=sys.executable, args=arguments, env=env, cwd=NPM_FOLDER)
    return drivers.mcp_turn(mcp.Client(mcp.stdio_client(server), read_timeout_seconds=60, mode=mode), calls).replies


def openai_agents(url, folder, calls, strict="pay"):
    pytest.importorskip("agents")
    from agents import Agent, RunConfig, Runner
    from agents.mcp import MCPServerStreamableHttp

    from tool_arg_coerce.integrations.openai_agents import coerce_tools

    class CoercingAgent(Agent):
        async def get_mcp_tools(self, run_context):
            return coerce_tools(await super().get_mcp_tools(run_context), tools={strict: {"strict": True}})

    async def turn():
        async with MCPServerStreamableHttp({"url": url}, client_session_timeout_seconds=60) as server:
            agent = CoercingAgent("test", model=drivers.openai_agent([], calls).model, mcp_servers=[server])
            return await Runner.run(agent, "go", run_config=RunConfig(tracing_disabled=True))

    return drivers.openai_replies(asyncio.run(turn()))


ROUTES = {
    "fastmcp": fastmcp_proxy,
    "mcp-remote-legacy": partial(mcp_remote, mode="legacy"),
    "mcp-remote-auto": partial(mcp_remote, mode="auto"),
    "openai-agents": openai_agents,
}


@pytest.fixture(params=ROUTES)
def route(request):
    return request.param


@pytest.fixture
def replies(route, url, tmp_path):
    return lambda *calls: [str(reply.text) for reply in ROUTES[route](url, tmp_path, calls)]


def test_a_call_is_converted_or_refused_and_a_strict_tool_stays_strict(replies, ran):
    converted, refused, quoted, exact = replies(
        ("search", {"limit": "20", "exact": "yes"}),
        ("search", {"limit": "many", "exact": True}),
        ("pay", {"amount": "5"}),
        ("pay", {"amount": 7}),
    )
    assert "found 20" in converted and "paid 7" in exact
    assert "The call to search was not run:\n- limit: expected an integer" in refused
    assert 'Send "amount": 5, without quotes.' in quoted
    assert sorted(ran) == [("pay", 7), ("search", 20, True)]


def test_a_destructive_tool_gets_no_inferred_rule(replies, ran):
    inferred, explicit = replies(("wipe", {"force": "yes"}), ("wipe", {"force": "false"}))
    assert "force: expected a boolean" in inferred and "wiped False" in explicit
    assert ran == [("wipe", False)]


def test_an_agents_run_ends_if_its_servers_lack_a_tool_that_has_options(url, tmp_path, ran):
    with pytest.raises(ValueError, match="payy"):
        openai_agents(url, tmp_path, [("pay", {"amount": "5"})], strict="payy")
    assert ran == []
