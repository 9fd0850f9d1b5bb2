import asyncio
from datetime import date
from functools import partial
from importlib.metadata import version as version_of
from typing import Annotated

import pytest

pytest.importorskip("fastmcp")

import anyio
from fastmcp import Client, Context, FastMCP
from fastmcp.dependencies import CurrentContext, Depends
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from fastmcp.server.providers.fastmcp_provider import FastMCPProviderTool
from fastmcp.tools import Tool
from fastmcp.tools.tool_transform import ArgTransform, forward
from fastmcp.utilities.tests import run_server_async
from fastmcp.utilities.versions import VersionSpec
from pydantic import BeforeValidator, StrictBool

from tests.integrations import drivers
from tool_arg_coerce import Coercer, coerced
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

    assert list(Coercer(tool).schema["properties"]) == ["force", "count"]
    server, name = (mounting(FastMCP("child", tools=[tool])), "files_tool") if mounted else (serving(tool), "tool")
    done, refused = call(server, name, {"force": True, "count": "1"}, {"force": "true", "count": 1})
    assert done == "1 Context Context ann" and "Send true" in refused


IS_FASTMCP_3 = version_of("fastmcp").startswith("3.")
knows_versions = pytest.mark.skipif(IS_FASTMCP_3, reason="FastMCP 3 hides the called version from middleware")


@pytest.mark.skipif(not IS_FASTMCP_3, reason="needs FastMCP 3")
def test_a_tool_is_not_run_where_its_version_is_in_doubt():
    first, second = (Tool.from_function(delete, version=each) for each in "12")
    assert call(serving(first), "delete", {"force": True, "depth": "2"}) == ["deleted True 2"]
    assert "needs FastMCP 4" in call(serving(first, second), "delete", {"force": True})[0]


@knows_versions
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


@knows_versions
def test_a_mounted_tools_function_is_found_through_every_level_and_in_its_version():
    def old(force: StrictBool) -> str:
        return "old"

    def new(force: bool) -> str:
        return "new"

    tools = [Tool.from_function(each, name="tool", version=version) for each, version in ((old, "1"), (new, "2"))]
    middle = FastMCP("middle")
    middle.mount(FastMCP("child", tools=tools))
    call_tool = partial(mounting(middle).call_tool, "files_tool", {"force": "true"})
    assert asyncio.run(call_tool()).content[0].text == "new"
    with pytest.raises(ToolError, match="Send true"):
        asyncio.run(call_tool(version=VersionSpec(eq="1")))


def test_the_options_and_hooks_of_three_servers_all_hold():
    events = [[], [], []]
    server = FastMCP(
        "0", tools=[delete.__wrapped__], middleware=[CoercionMiddleware(strict={"force"}, on_call=events[0].append)]
    )
    for level in (1, 2):
        child, server = server, FastMCP(str(level), middleware=[CoercionMiddleware(on_call=events[level].append)])
        server.mount(child)
    refused, done = call(server, "delete", {"force": "true"}, {"force": True, "depth": "2"})
    assert "Send true, without quotes" in refused and done == "deleted True 2"
    for heard in events:
        assert sorted((len(event.coercions), len(event.problems)) for event in heard) == [(0, 1), (1, 0)]


def test_behind_two_adapters_the_event_still_comes_before_the_tool_runs():
    def count(depth: int) -> str:
        return str(len(events))

    events = []
    server = FastMCP("test", middleware=[CoercionMiddleware(on_call=events.append)])
    server.mount(serving(count))
    assert call(server, "count", {"depth": "1"}) == ["1"] and len(events) == 1


def test_if_a_mount_hides_its_server_we_say_so_once_and_convert_nothing(caplog):
    class Reorganised(FastMCPProviderTool):
        async def _run(self, arguments, **_):
            return await Tool.from_function(delete).run(arguments)

    tool = Reorganised.wrap(None, Tool.from_function(delete))
    del tool._server
    refused, done = call(serving(tool), "delete", {"force": "true"}, {"force": True, "depth": 2})
    assert "Send true, without quotes" in refused and done == "deleted True 2"
    assert caplog.text.count("Reorganised has no _server") == 1


@pytest.mark.skipif(IS_FASTMCP_3, reason="calls of several rounds came with mcp 2")
def test_a_retry_with_the_input_that_was_asked_for_is_the_same_call():
    from mcp.types import InputRequiredResult

    @coerced(on_call=(events := []).append)
    def remove(count: int, ctx: Context) -> str | InputRequiredResult:
        return f"removed {count!r}" if ctx.request_state else InputRequiredResult(request_state="asked")

    async def called():
        async with Client(mounting(serving(remove))) as client:
            return await client.call_tool("files_remove", {"count": "5"})

    assert asyncio.run(called()).content[0].text == "removed 5"
    assert [len(event.coercions) for event in events] == [1]


def pay(cents: Annotated[int, BeforeValidator(lambda sent: round(float(sent) * 100))], note: str = "") -> str:
    return f"paid {cents}"


def test_a_before_validator_behind_a_transform_gets_the_value_as_sent_or_not_at_all():
    def reply(key, **transforms):
        tool = Tool.from_tool(Tool.from_function(pay), transform_args=transforms)
        return call(serving(tool), "pay", {key: "12.00"})[0]

    assert reply("cents", note=ArgTransform(hide=True), cents=ArgTransform(description="Dollars.")) == "paid 1200"
    assert "was not run" in reply("amount", cents=ArgTransform(name="amount"))
    assert "was not run" in reply("cents", note=ArgTransform(name="memo"))


def test_a_mounted_servers_strict_field_stays_strict_under_another_name():
    middleware = CoercionMiddleware(fields={"force": {"strict": True}})
    child = FastMCP("child", tools=[delete.__wrapped__], middleware=[middleware])
    mounted = asyncio.run(mounting(child).get_tool("files_delete"))
    tool = Tool.from_tool(mounted, transform_args={"force": ArgTransform(name="really")})
    assert "really: expected a boolean" in call(serving(tool), "files_delete", {"really": "true"})[0]


@pytest.mark.parametrize(("name", "runs"), [("files_delete", True), ("delete", False)])
def test_a_name_without_its_mounts_prefix_stops_the_tool_though_no_client_has_listed_it(name, runs):
    server = FastMCP("test", middleware=[CoercionMiddleware(tools={name: {"strict": True}})])
    child = FastMCP("child")
    for each in ("delete", "bulk_delete"):
        child.tool(lambda: "ran", name=each)
    server.mount(child, namespace="files")

    async def direct():
        try:
            return (await server.call_tool("files_bulk_delete", {})).content[0].text
        except Exception as error:
            return str(error)

    assert (asyncio.run(direct()) == "ran") is runs


LEAKED = "remove<|channel|>commentary"


def removal(name="remove", **settings):
    return Tool.from_function(lambda: "removed", name=name, **settings)


@pytest.mark.parametrize("is_first", [False, True])
def test_a_name_is_put_right_only_if_no_other_middleware_has_seen_it(is_first):
    seen = []

    class Watching(Middleware):
        async def on_call_tool(self, context, call_next):
            seen.append(context.message.name)
            return await call_next(context)

    server = FastMCP("test", tools=[removal()], middleware=[CoercionMiddleware(), Watching()][:: 1 if is_first else -1])
    assert (call(server, LEAKED, {}) == ["removed"], seen) == (is_first, ["remove" if is_first else LEAKED])


@pytest.mark.parametrize("name", [LEAKED, "remove"])
@pytest.mark.parametrize("way", ["disabled", "forbidden"])
def test_a_name_reaches_neither_a_tool_that_is_kept_back_nor_its_namesake(way, name):
    server = serving(removal(auth=lambda context: way != "forbidden"), removal("cloud__remove"))
    if way == "disabled":
        server.disable(names={"remove"})
    assert "Unknown tool" in call(server, name, {})[0]


def test_nor_a_tool_that_middleware_does_not_list():
    class Hiding(Middleware):
        async def on_list_tools(self, context, call_next):
            return []

    server = serving(removal())
    server.add_middleware(Hiding())
    assert "Unknown tool" in call(server, LEAKED, {})[0]


def test_over_http_a_name_stays_since_a_gateway_may_have_judged_it():
    async def texts():
        async with run_server_async(serving(removal()), host="127.0.0.1") as url, Client(url) as client:
            return [(await client.call_tool_mcp(name, {})).content[0].text for name in ("remove", LEAKED)]

    done, refused = asyncio.run(texts())
    assert done == "removed" and "Unknown tool" in refused
