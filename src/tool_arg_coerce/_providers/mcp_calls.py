"""What MCP asks of anything that changes a call on its way, as the proxy and the servers' adapters do."""

from collections.abc import Mapping
from typing import Any

from .._base.display import Path
from .._base.records import Problem
from .._base.wording.dispatch import changed_header
from .wire import field


def is_retry(params: Any) -> bool:
    """Whether a `tools/call` repeats a call for which the server asked for input, and so is no new call."""
    return field(params, "requestState", "request_state", "inputResponses", "input_responses") is not None


def header_problems(schema: Any, sent: Any, coerced: Any, path: Path = ()) -> list[Problem]:
    """The parameters marked `x-mcp-header` whose coerced value no longer agrees with the header made from `sent`.

    A gateway may have routed or allowed the call by that header. `"42"` may become 42, since the header is the same,
    but `"yes"` may not become true, and no value may come out of a list or an envelope.
    """
    if coerced is sent or not isinstance(schema, Mapping):
        return []
    if path and "x-mcp-header" in schema:
        return [] if _header_text(sent) == _header_text(coerced) else [changed_header(path, schema.get("type"))]
    properties = schema.get("properties")  # MCP allows the mark only along a chain of these.
    before, after = (value if isinstance(value, Mapping) else {} for value in (sent, coerced))
    return [
        problem
        for key, inner in (properties.items() if isinstance(properties, Mapping) else ())
        for problem in header_problems(inner, before.get(key), after.get(key), (*path, key))
    ]


def _header_text(value: Any) -> str | None:
    """None for a value that gets no header."""
    if isinstance(value, int | float):
        return str(value).lower().removesuffix(".0")
    return value if isinstance(value, str) else None
