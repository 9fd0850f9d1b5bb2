import asyncio
import functools
import logging
import sys
from dataclasses import replace
from datetime import date
from types import SimpleNamespace
from typing import Annotated

import pytest
from pydantic import Field, StrictBool

pytest.importorskip("mcp.server.mcpserver")

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.server.lowlevel import Server
from mcp.server.mcpserver import Context, MCPServer, Resolve
from mcp.types import (
    CallToolRequest,
    CallToolRequestParams,
    CallToolResult,
    InputRequiredResult,
    ListToolsResult,
    TextContent,
    Tool,
)

from tests.integrations import drivers
from tests.support import obj
from tool_arg_coerce import coerced
from tool_arg_coerce.integrations.mcp import install

BROKEN = obj(count={"$ref": "#/nowhere"})
SERVER = """
from mcp import stdio_client
from mcp.types import CallToolRequest, CallToolRequestParams
from mcp.server.mcpserver import MCPServer
from tool_arg_coerce import coerced
from tool_arg_coerce.integrations.mcp import install

server = MCPServer("files")

@server.tool()
@coerced(strict={"force"})
def delete(paths: list[str], force: bool) -> str:
    return f"deleted {paths}"

install(server)
server.run()
"""


def call(server, name, args, mode="auto"):
    return drivers.mcp_turn(Client(server, mode=mode), [(name, args)]).replies[0]


def run(function, *calls, is_late=True):
    turn = drivers.mcp({"tool": function}, [("tool", args) for args in calls], {}, is_late)
    return [reply.text for reply in turn.replies]


def text(value):
    return CallToolResult(content=[TextContent(type="text", text=str(value))])


def low_level(schemas, handle=lambda args: args, **options):
    """It lists one tool a page."""

    async def list_tools(ctx, params):
        index = int(params.cursor or 0)
        name = list(schemas)[index]
        cursor = str(index + 1) if index + 1 < len(schemas) else None
        return ListToolsResult(tools=[Tool(name=name, input_schema=schemas[name])], next_cursor=cursor)

    async def call_tool(ctx, params):
        return text(handle(params.arguments))

    server = Server("test", on_list_tools=list_tools, on_call_tool=call_tool)
    install(server, **options)
    return server


def delete(force: bool, token: str = "") -> str:
    return f"deleted {force} {token}"


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_low_level_server_that_pages_its_list_in_both_eras(mode):
    server = low_level({"first": obj(), "tool": obj(count="integer")})
    assert call(server, "tool", {"count": "5"}, mode) == ("{'count': 5}", False)
    refused = call(server, "tool", {"count": "five"}, mode)
    assert refused.is_error and "count: expected an integer" in refused.text


def test_a_low_level_server_has_the_schemas_defaults_filled():
    server = low_level({"tool": obj(count={"default": 3})}, defaults=True)
    assert call(server, "tool", {}).text == "{'count': 3}"


def test_a_changed_schema_is_noticed():
    schemas = {"tool": obj(code="integer")}
    server = low_level(schemas)
    assert call(server, "tool", {"code": "007"}).text == "{'code': 7}"
    schemas["tool"]["properties"]["code"]["type"] = "string"
    assert call(server, "tool", {"code": "007"}).text == "{'code': '007'}"


def test_a_low_level_server_that_gives_schemas_by_name():
    server = low_level({"other": obj()})
    server.get_tool_input_schema = {"tool": obj(count="integer")}.get
    assert call(server, "tool", {"count": "5"}).text == "{'count': 5}"


def test_an_unlisted_tool_or_a_broken_schema_passes_as_sent(caplog):
    server = low_level({"tool": BROKEN})
    assert call(server, "unlisted", {"count": "5"}).text == "{'count': '5'}"
    assert call(server, "tool", {"count": "5"}).text == call(server, "tool", {"count": "5"}).text == "{'count': '5'}"
    assert caplog.text.count("Calls to tool go on as sent") == 1


@pytest.mark.parametrize("name", ["tool", "unlisted"])
def test_unless_it_is_strict(name):
    ran = []
    server = low_level({"tool": BROKEN}, ran.append, tools={name: {"strict": True}})
    with pytest.raises(ExceptionGroup) as caught:  # noqa: F821 (the SDK needs Python 3.11)
        call(server, name, {"count": "5"})
    assert caught.group_contains(MCPError) and not ran


@pytest.mark.parametrize("by_position", [False, True])
def test_a_low_level_handler_that_dispatches_to_a_coerced_function(by_position):
    events = []

    @coerced(strict={"count"}, on_call=events.append)
    def plan(day: date, count: int) -> str:
        return f"{day!r} {count}"

    handle = (lambda args: plan(*args.values())) if by_position else (lambda args: plan(**args))
    server = low_level({"tool": obj(day="string", count="integer")}, handle, on_call=events.append)
    assert call(server, "tool", {"day": "2030-01-02", "count": 1}).text == "datetime.date(2030, 1, 2) 1"
    assert ": 1, without quotes" in call(server, "tool", {"day": "2030-01-02", "count": "1"}).text
    assert [len(event.problems) for event in events] == [0, 1]
    if not by_position:
        assert "was not run:\n- day: " in call(server, "tool", {"day": "2030-02-31", "count": 1}).text


def test_a_list_that_fails_does_not_fail_the_call(caplog):
    server = low_level({"tool": None})
    assert asyncio.run(call_unlisted(server)) == "{'count': '5'}" and "tools/list failed" in caplog.text


async def call_unlisted(server, name="tool"):
    """Sends the bare request, since `call_tool` would list the tools to validate the result."""
    request = CallToolRequest(params=CallToolRequestParams(name=name, arguments={"count": "5"}))
    async with Client(server) as client:
        return (await client.session.send_request(request, CallToolResult)).content[0].text


def test_a_low_level_functions_types_hold_where_the_schema_is_looser():
    @coerced
    def scale(size: int, factor: int = 1) -> int:
        return size * factor

    server = low_level({"tool": obj(size={})}, lambda args: scale(**args, factor="2"))
    assert call(server, "tool", {"size": 3}).text == "6"
    assert "size: expected an integer" in call(server, "tool", {"size": "big"}).text
    server = low_level({"tool": obj(size={})}, lambda args: scale(**args, factor="x"))
    with pytest.raises(Exception) as raised:  # The value is the program's own, so it is no refusal.
        call(server, "tool", {"size": 3})
    assert '"x"' not in repr(raised.value)


def test_a_low_level_handlers_helper_is_checked_on_its_own_arguments():
    @coerced
    def helper(count: int) -> int:
        return count

    server = low_level({"tool": obj(count="integer")}, lambda args: repr(helper(count=f"{args['count']}0")))
    assert call(server, "tool", {"count": "5"}).text == "50"


def test_a_policy_sees_what_will_run_and_a_refusal_waits_for_it():
    async def policy(ctx, call_next):
        args = ctx.params.get("arguments", {}) if ctx.method == "tools/call" else {}
        if args.get("force") is True or args.get("token") == "stolen":
            return text("stopped").model_copy(update={"is_error": True})
        return await call_next(ctx)

    server = MCPServer("test", middleware=[policy])
    server.add_tool(delete)
    install(server)
    assert call(server, "delete", {"force": "true"}).text == "stopped"
    assert call(server, "delete", {"force": "maybe", "token": "stolen"}).text == "stopped"
    assert call(server, "delete", {"force": "no"}).text == "deleted False "


def test_middleware_may_supply_an_argument_but_nothing_is_converted_behind_it():
    async def supply(ctx, call_next):
        if ctx.method == "tools/call":
            ctx = replace(ctx, params={**ctx.params, "arguments": {**ctx.params["arguments"], "user": "ann"}})
        return await call_next(ctx)

    server = MCPServer("test", middleware=[supply])

    @server.tool()
    def remove(user: str, force: bool) -> str:
        return f"{user} {force}"

    install(server)
    assert call(server, "remove", {"force": True}).text == "ann True"
    assert "Send true, without quotes" in call(server, "remove", {"force": "true"}).text


@pytest.mark.parametrize("is_late", [False, True])
def test_context_resolvers_and_aliases(caplog, is_late):
    @coerced
    def look_up(source: str, count: int) -> str:
        return f"owner of {source}"

    @coerced(strict={"count"})
    async def copy(
        source: str, count: int, ctx: Context, owner: Annotated[str, Resolve(look_up)], to: str = Field("", alias="in")
    ) -> str:
        return f"{source} {count} {type(ctx).__name__} {owner} {to}"

    @coerced(strict={"count"})
    def move(source: str, count: int, owner: Annotated[str, Resolve(look_up)]) -> str:
        return owner

    done, refused = run(copy, {"source": 1, "count": 2, "in": 3}, {"source": "1", "count": "2"}, is_late=is_late)
    assert done == "1 2 Context owner of 1 3" and ": 2, without quotes" in refused
    done, refused = run(move, {"source": 1, "count": 2}, {"source": "1", "count": "2"}, is_late=is_late)
    assert done == "owner of 1" and ": 2, without quotes" in refused
    assert not [record for record in caplog.records if record.levelno >= logging.ERROR]


def test_a_decorator_that_moves_the_tool_to_another_task():
    def with_timeout(function):
        @functools.wraps(function)
        async def wrapper(**kwargs):
            return await asyncio.create_task(function(**kwargs))

        return wrapper

    @with_timeout
    @coerced(strict=True)
    async def tool(force: bool) -> str:
        return "ran"

    assert "Send true, without quotes" in run(tool, {"force": "true"})[0]


def test_helpers_with_other_parameters_or_called_by_position_do_not_claim():
    @coerced(strict=True)
    def other(name: str) -> str:
        return name

    @coerced(strict=True)
    def same(count: int) -> str:
        return str(count)

    def tool(count: int) -> str:
        return other(name="n") + same(count)

    assert run(tool, {"count": "5"}) == ["n5"]


def test_a_function_that_was_added_before_install_has_its_options():
    @coerced(rules={"prefer_json": True})
    def tool(tags: dict[str, str | list[str]], count: int = 0) -> str:
        return repr(tags)

    assert run(tool, {"tags": {"x": '["a"]'}, "count": "1"}) == ["{'x': ['a']}"]


def test_a_hidden_function_with_a_rule_off_refuses():
    function = coerced(delete, rules={"boolean_word": False})
    server = low_level({"tool": obj(force="boolean")}, lambda args: function(**args))
    assert "force: expected a boolean" in call(server, "tool", {"force": "yes"}).text
    assert "force: expected a boolean" in run(function, {"force": "yes"})[0]


def test_unknown_tools_are_the_servers_to_answer_and_misspelt_options_are_logged(caplog):
    server = MCPServer("test")
    server.add_tool(delete)
    install(server, strict=True, tools={"delte": {"strict": True}})
    assert "Unknown tool" in call(server, "nothing", {}).text
    assert 'Unknown tool "delte"; did you mean "delete"?' in caplog.text


@pytest.mark.parametrize("listed", ["wipe", "other"])
def test_a_low_level_tool_that_is_nearly_named_does_not_run_even_if_a_caller_uses_the_slip(listed):
    ran = []
    server = low_level({listed: obj(count="integer")}, ran.append, tools={"wipee": {"rename": True}})
    call(server, "wipe", {"count": 5})
    asyncio.run(call_unlisted(server, "wipee"))
    assert 'did you mean "wipe"' in call(server, "wipe", {"count": 5}).text
    assert ran == [{"count": "5"}]


def test_a_server_in_a_process_of_its_own(tmp_path):
    script = tmp_path / "server.py"
    script.write_text(SERVER)
    client = Client(stdio_client(StdioServerParameters(command=sys.executable, args=[str(script)])))
    calls = [("delete", {"paths": "a,b", "force": True}), ("delete", {"paths": [], "force": "true"})]
    done, refused = drivers.mcp_turn(client, calls).replies
    assert done == ("deleted ['a', 'b']", False) and refused.is_error and "Send true" in refused.text


def test_a_name_keeps_the_function_that_the_server_runs():
    def strict_type(force: StrictBool) -> str:
        return "ran"

    server = MCPServer("test", warn_on_duplicate_tools=False)
    server.add_tool(coerced(delete, strict=True), "early")
    install(server)
    server.tool("late")(strict_type)
    for name in ("early", "late"):
        server.add_tool(delete, name)  # ignored by the SDK
        assert "Send true, without quotes" in call(server, name, {"force": "true"}).text
        server.remove_tool(name)
        server.add_tool(delete, name)
        assert call(server, name, {"force": "true"}).text == "deleted True "


def test_an_unannotated_parameter_takes_what_is_sent():
    def add(a, b, times: int = 1):
        return repr((a + b) * times)

    assert run(add, {"a": 1, "b": 2, "times": "2"}, {"a": "1", "b": "2"}, is_late=False) == ["6", "'12'"]


def test_a_server_that_wraps_the_functions_that_it_is_given():
    class Careful(MCPServer):
        def add_tool(self, fn, *args, **kwargs):
            super().add_tool(coerced(fn, strict=True), *args, **kwargs)

    server = Careful("test")
    install(server)
    server.add_tool(delete)
    assert "Send true, without quotes" in call(server, "delete", {"force": "true"}).text


def test_a_second_install_would_loosen_the_first():
    with pytest.raises(ValueError, match="already"):
        install(low_level({"tool": obj()}, strict=True))


def test_install_takes_only_a_server():
    with pytest.raises(TypeError, match="FastMCP has an adapter of its own"):
        install(object())


def test_install_leaves_the_servers_methods_alone():
    server = MCPServer("test")
    before = dict(vars(server))
    install(server)
    assert vars(server) == before


def test_if_the_sdk_hides_its_functions_we_say_so_once_and_convert_nothing(caplog):
    class Reorganised(MCPServer):
        @property
        def _tool_manager(self):
            return SimpleNamespace(list_tools=self.manager.list_tools, call_tool=self.manager.call_tool)

        @_tool_manager.setter
        def _tool_manager(self, manager):
            self.manager = manager

        async def _call_and_wrap_for_legacy(self, handler, ctx, params):
            return await handler(ctx, params)

    server = Reorganised("test")
    server.manager.add_tool(coerced(delete, strict={"force"}))
    install(server)
    assert call(server, "delete", {"force": True, "token": "5"}).text == "deleted True 5"
    assert "in quotes" in call(server, "delete", {"force": True, "token": 5}).text
    assert "Send true, without quotes" in call(server, "delete", {"force": "true", "token": ""}).text
    assert caplog.text.count("Reorganised has no _tool_manager.get_tool") == 1


def test_a_hidden_function_meets_the_same_refusal_when_its_handler_tries_again():
    strict = coerced(delete, strict=True)

    def twice(args):
        try:
            return strict(**args)
        except ValueError:
            return ran.append(strict(**args))

    ran = []
    assert "Send true" in call(low_level({"tool": obj(force="boolean")}, twice), "tool", {"force": "true"}).text
    assert not ran


def test_a_retry_with_the_input_that_was_asked_for_is_the_same_call():
    @coerced(on_call=(events := []).append)
    def remove(count: int, ctx: Context) -> str | InputRequiredResult:
        return f"removed {count!r}" if ctx.request_state else InputRequiredResult(request_state="asked")

    server = MCPServer("test")
    server.add_tool(remove)
    install(server)
    assert call(server, "remove", {"count": "5"}).text == "removed 5"
    assert [len(event.coercions) for event in events] == [1]


def test_a_server_without_tasks_checks_a_call_that_asks_for_one():
    async def as_task(ctx, call_next):
        return await call_next(replace(ctx, params={**(ctx.params or {}), "task": {"ttl": 1000}}))

    server = low_level({"tool": obj(count="integer")})
    server.middleware.insert(0, as_task)
    assert call(server, "tool", {"count": "5"}, "legacy") == ("{'count': 5}", False)
    assert "count: expected an integer" in call(server, "tool", {"count": "five"}, "legacy").text


LEAKED = "remove<|channel|>commentary"


def remove() -> str:
    return "removed"


def removing(*middleware, names=("remove",), kind=MCPServer):
    server = kind("test", middleware=middleware)
    for name in names:
        server.add_tool(remove, name=name)
    install(server)
    return server


def text_for(server, name=LEAKED):
    return drivers.mcp_turn(Client(server), [(name, {})]).replies[0].text


@pytest.mark.parametrize("is_ahead", [False, True])
def test_a_name_is_put_right_only_if_no_other_middleware_has_seen_it(is_ahead):
    seen = []

    async def watch(ctx, call_next):
        if ctx.method == "tools/call":
            seen.append(ctx.params["name"])
        return await call_next(ctx)

    server = removing() if is_ahead else removing(watch)
    if is_ahead:
        server.middleware.insert(0, watch)
    assert (text_for(server) == "removed", seen) == (not is_ahead, [LEAKED if is_ahead else "remove"])


def test_a_mangled_name_reaches_neither_a_hidden_tool_nor_its_namesake():
    async def hide(ctx, call_next):
        result = await call_next(ctx)
        if ctx.method != "tools/list":
            return result
        return {**result, "tools": [each for each in result["tools"] if each["name"] != "remove"]}

    class Hiding(MCPServer):
        async def list_tools(self):
            return [each for each in await super().list_tools() if each.name != "remove"]

    names = ("remove", "cloud__remove")
    assert "Unknown tool" in text_for(removing(hide, names=names))
    assert "Unknown tool" in text_for(removing(names=names, kind=Hiding))


def test_over_http_a_name_stays_since_a_gateway_may_have_judged_it():
    async def texts():
        app = removing().streamable_http_app()
        http = httpx2.AsyncClient(transport=httpx2.ASGITransport(app))
        transport = streamable_http_client("http://127.0.0.1:8000/mcp", http_client=http)
        async with app.router.lifespan_context(app), http, Client(transport) as client:
            return [(await client.call_tool(name, {})).content[0].text for name in ("remove", LEAKED)]

    done, refused = asyncio.run(texts())
    assert done == "removed" and "Unknown tool" in refused
