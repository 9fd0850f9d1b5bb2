"""The Model Context Protocol, from the server's side. It has calls and results, and no conversation."""

import re
from collections.abc import Mapping
from typing import Any

from .base import Provider, ToolCall, own_keys
from .results import Result
from .schemas import rewritten, with_items
from .wire import Json, field, is_bare


class Mcp(Provider):
    name = "mcp"
    call_keys = frozenset({"method", "name"})
    tool_names = re.compile(r"[A-Za-z0-9_.-]{1,128}")

    def schema(self, schema: Json) -> Json:
        taken: Json = rewritten({**schema, "type": "object"}, with_items)
        return taken

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        return {**(own_keys(supplied) if "inputSchema" in supplied else {}), **head, "inputSchema": schema}

    def read_call(self, item: Any) -> ToolCall | None:
        if field(item, "method") == "tools/call":
            return self.call_in(field(item, "params"), None, item)
        if isinstance(item, Mapping):
            is_params = "arguments" in item or item.keys() <= {"name", "type", "_meta", "task"}
        else:
            is_params = hasattr(item, "arguments")
        return self.call_in(item, None) if is_params and is_bare(item) else None

    def result(self, call: ToolCall, result: Result) -> Json:
        whole = result.mcp or {"content": [{"type": "text", "text": result.text}]}
        return {**whole, "isError": result.is_error, "resultType": "complete"}
