import asyncio
from datetime import date
from functools import partial

import pytest

pytest.importorskip("fastmcp")

import anyio
from fastmcp import Client, Context, FastMCP
from fastmcp.dependencies import CurrentContext, Depends
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from fastmcp.tools import Tool
from fastmcp.tools.tool_transform import ArgTransform, forward
from fastmcp.utilities.versions import VersionSpec

from tests.integrations import drivers
from tool_arg_coerce import coerced
from tool_arg_coerce.integrations.fastmcp import CoercionMiddleware


def call(server, name, *calls):
    return [reply.text for reply in drivers.mcp_turn(Client(server), [(name, args) for args in calls]).replies]


def serving(*tools, **settings):
    return FastMCP("test", tools=list(tools), middleware=[CoercionMiddleware()], **settings)


def mounting(child, **settings):
    server = serving(**settings)
    server.mount(child, namespace="files")
    return server


@coerced(strict={"force"})
def delete(force: bool, depth: int = 0) -> str:
    return f"deleted {force} {depth}"


def test_a_policy_sees_what_will_run():
    class Policy(Middleware):
        async def on_call_tool(self, context, call_next):
            if context.message.arguments["force"] is True:
                raise ToolError("stopped")
            return await call_next(context)

    server = serving(delete.__wrapped__)
    server.add_middleware(Policy())
    assert call(server, "delete", {"force": "true"}, {"force": "no"}) == ["stopped", "deleted False 0"]


def test_the_feedback_is_not_masked():
    server = mounting(FastMCP("child", tools=[delete], mask_error_details=True), mask_error_details=True)
    assert call(server, "files_delete", {"force": "true"})[0].startswith("The call to files_delete was not run")


@pytest.mark.parametrize("layout", ["here", "mounted", "mounted with its own adapter", "after mounting"])
def test_a_strict_parameter_stays_strict_under_another_name(layout):
    def renamed(tool):
        return Tool.from_tool(tool, name=tool.name, transform_args={"force": ArgTransform(name="really")})

    tool = Tool.from_function(delete)
    if layout == "here":
        server = serving(renamed(tool))
    elif layout == "after mounting":
        server = serving(renamed(asyncio.run(mounting(serving(tool)).get_tool("files_delete"))))
    else:
        server = mounting(FastMCP("child", tools=[renamed(tool)]) if layout == "mounted" else serving(renamed(tool)))
    name = "delete" if layout == "here" else "files_delete"
    refused, done = call(server, name, {"really": "true"}, {"really": True, "depth": "2"})
    assert "really: expected a boolean" in refused and done == "deleted True 2"


def test_a_mounted_servers_own_options_hold_and_a_shared_hook_hears_once():
    events = []
    middleware = CoercionMiddleware(tools={"delete": {"strict": {"force"}}}, on_call=events.append)
    server = FastMCP("test", middleware=[CoercionMiddleware(on_call=events.append)])
    server.mount(FastMCP("child", tools=[delete.__wrapped__], middleware=[middleware]), namespace="files")
    refused, done = call(server, "files_delete", {"force": "true"}, {"force": True, "depth": "2"})
    assert "Send true, without quotes" in refused and done == "deleted True 2"
    assert sorted((len(event.coercions), len(event.problems)) for event in events) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("namespace", [None, "files"])
def test_one_middleware_on_both_servers_loosens_nothing_and_counts_once(namespace):
    events = []
    middleware = CoercionMiddleware(on_call=events.append)
    server = FastMCP("test", middleware=[middleware])
    server.mount(FastMCP("child", tools=[delete], middleware=[middleware]), namespace=namespace)
    name = "files_delete" if namespace else "delete"
    refused, done = call(server, name, {"force": "true"}, {"force": True, "depth": "2"})
    assert "Send true, without quotes" in refused and done == "deleted True 2"
    assert sorted((len(event.coercions), len(event.problems)) for event in events) == [(0, 1), (1, 0)]


@pytest.mark.parametrize("target", ["another server", "the parent, in a task"])
def test_a_call_that_a_mounted_tool_makes_is_a_call_of_its_own(target):
    events = []
    server = FastMCP("test", tools=[delete], middleware=[CoercionMiddleware(on_call=events.append)])
    other = FastMCP("other", tools=[delete], middleware=[CoercionMiddleware(on_call=events.append)])

    async def relay(count: int) -> str:
        args = {"force": True, "depth": count}
        if target == "another server":
            return (await other.call_tool("delete", args)).content[0].text
        return (await asyncio.create_task(server.call_tool("delete", args))).content[0].text

    server.mount(FastMCP("child", tools=[relay]), namespace="files")
    assert call(server, "files_relay", {"count": "1"}) == ["deleted True 1"]
    assert sorted((event.tool, len(event.coercions)) for event in events) == [("delete", 0), ("files_relay", 1)]


def test_a_coerced_transform_function_gets_its_real_types():
    @coerced
    async def on_day(day: date, force: bool) -> str:
        return f"{day!r} {(await forward(force=force)).content[0].text}"

    tool = Tool.from_tool(
        Tool.from_function(delete), transform_fn=on_day, transform_args={"depth": ArgTransform(hide=True)}
    )
    assert call(serving(tool), "delete", {"day": "2030-01-02", "force": "no"}) == [
        "datetime.date(2030, 1, 2) deleted False 0"
    ]


@pytest.mark.parametrize("mounted", [False, True])
def test_context_and_dependencies_pass_through(mounted):
    @coerced(strict={"force"})
    async def tool(force: bool, count: int, a: Context, b=CurrentContext(), user: str = Depends(lambda: "ann")) -> str:  # noqa: B008
        return f"{count} {type(a).__name__} {type(b).__name__} {user}"

    assert tool.__tool_arg_coerce_guard__.boundary().pipeline.blueprint.hidden == {"a", "b", "user"}
    server, name = (mounting(FastMCP("child", tools=[tool])), "files_tool") if mounted else (serving(tool), "tool")
    done, refused = call(server, name, {"force": True, "count": "1"}, {"force": "true", "count": 1})
    assert done == "1 Context Context ann" and "Send true" in refused


def test_the_version_that_is_asked_for_gives_the_schema():
    def old(code: str) -> str:
        return repr(code)

    def new(code: int) -> str:
        return repr(code)

    server = serving(
        Tool.from_function(old, name="tool", version="1"), Tool.from_function(new, name="tool", version="2")
    )
    versions = VersionSpec(eq="1"), VersionSpec(lt="2"), None
    results = [asyncio.run(server.call_tool("tool", {"code": "007"}, version=each)) for each in versions]
    assert [result.content[0].text for result in results] == ["'007'", "'007'", "7"]


def test_an_unknown_tool_is_the_servers_to_answer():
    assert "Unknown tool" in call(serving(), "nothing", {})[0]


def test_a_mounted_server_that_refuses_what_a_transform_added_words_the_reply():
    events = []
    tool = asyncio.run(mounting(serving(delete)).get_tool("files_delete"))
    tool = Tool.from_tool(tool, transform_args={"depth": ArgTransform(hide=True, default="deep")})
    server = FastMCP("test", tools=[tool], middleware=[CoercionMiddleware(on_call=events.append)])
    assert "depth: expected an integer" in call(server, "files_delete", {"force": True})[0]
    assert [len(event.problems) for event in events] == [1]


def test_a_helper_that_a_mounted_tool_runs_in_a_worker_thread_is_not_taken_for_it():
    async def tool(force: bool, depth: int) -> str:
        return await anyio.to_thread.run_sync(partial(delete, force=force, depth=str(depth)))

    server = mounting(FastMCP("child", tools=[tool]))
    assert call(server, "files_tool", {"force": "true", "depth": 1}) == ["deleted True 1"]
