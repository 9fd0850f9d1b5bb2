"""What the adapters of the two MCP libraries share."""

from typing import Any

from .._providers.mcp_calls import header_problems, is_retry
from .._tool.hosted import HostedCall, HostedTool


def begin_call(tool: HostedTool, sent: Any, params: Any, is_forwarded: bool = False) -> HostedCall:
    """A `tools/call`, checked. No value may come to differ from its HTTP header, and a retry is not counted again."""
    call = HostedCall(tool, sent, is_forwarded=is_forwarded)
    if not call.is_refused and call.arguments is not sent:
        call.verdict.problems = header_problems(tool.shared_schema, sent, call.verdict.value)
    call.is_reported |= is_retry(params) and not call.is_refused
    return call
