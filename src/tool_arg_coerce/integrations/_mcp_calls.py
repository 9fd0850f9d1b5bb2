"""What the adapters share of MCP."""

from collections.abc import Mapping
from typing import Any

from .._providers.mcp_calls import header_problems, is_retry
from .._tool.hosted import HostedCall, Hosting

# The annotations that affect coercion, each with how the MCP SDK 2 and Pydantic AI spell it.
_HINTS = {"destructiveHint": ("destructive_hint", "destructive"), "readOnlyHint": ("read_only_hint", "read_only")}


def hints_in(annotations: object) -> dict[str, bool] | None:
    """A tool's annotations, from a dict or an SDK's object, as `Host` takes them."""
    if annotations is None:
        return None
    given = annotations if isinstance(annotations, Mapping) else getattr(annotations, "__dict__", {})
    found = ((hint, given.get(key)) for hint, spellings in _HINTS.items() for key in (*spellings, hint))
    return {hint: value for hint, value in found if isinstance(value, bool)} or None


def begin_call(
    hosting: Hosting, sent: Any, params: Any, is_forwarded: bool = False, written: str | None = None
) -> HostedCall:
    """A `tools/call`, checked. No value may come to differ from its HTTP header, and a retry is not counted again."""
    call = HostedCall(hosting, sent, written=written, is_forwarded=is_forwarded)
    is_converted = not call.is_refused and call.arguments is not sent
    if is_converted and (problems := header_problems(hosting.tool.shared_schema, sent, call.verdict.value)):
        call.refuse(problems)
    if is_retry(params) and not call.is_refused:
        call.withdraw()
    return call
