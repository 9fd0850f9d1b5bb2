"""Models that write their calls as text. The shapes are those that chat templates take."""

import re
from typing import Any

from .base import Provider, ToolCall
from .results import Result
from .wire import Json, is_bare, members


class Text(Provider):
    name = "text"
    call_keys = frozenset({"args"})
    tool_names = re.compile(r"[\w.-]+")

    def read_call(self, item: Any) -> ToolCall | None:
        return self.call_in(item, None) if is_bare(item) and "args" in members(item) else None

    def result(self, call: ToolCall, result: Result) -> Json:
        return {
            "role": "tool",
            **({"name": call.name} if call.name else {}),
            "content": result.error_note + result.text,
        }
