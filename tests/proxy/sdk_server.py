"""A server on the official SDK, for either era. It changes a schema without saying so in the stateless one."""

import anyio
from mcp.server.mcpserver import Context, MCPServer
from mcp.types import InputRequiredResult
from pydantic import StrictInt, StrictStr

server = MCPServer("sdk", log_level="CRITICAL")
cancelled = []


@server.tool()
def lookup(code: StrictInt) -> str:
    return repr(code)


@server.tool()
async def retype(context: Context) -> str:
    def lookup(code: StrictStr) -> str:
        return repr(code)

    server.remove_tool("lookup")
    server.add_tool(lookup)
    if context.request_context.protocol_version < "2026":
        await context.session.send_tool_list_changed()
    return "done"


@server.tool()
async def wait(seconds: StrictInt, context: Context) -> str:
    try:
        await context.report_progress(0)
        await anyio.sleep(seconds)
    except anyio.get_cancelled_exc_class():
        cancelled.append(seconds)
        raise
    return "done"


@server.tool()
async def first_cancelled() -> str:
    while not cancelled:
        await anyio.sleep(0.01)
    return repr(cancelled[0])


@server.tool()
async def in_two_rounds(count: StrictInt, context: Context) -> str | InputRequiredResult:
    if context.request_state is None:
        return InputRequiredResult(request_state="asked")
    return f"{context.request_state} {count!r}"


server.run()
