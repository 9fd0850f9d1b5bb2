"""Anthropic's Messages API."""

import re
from typing import Any, ClassVar

from .._base.display import show_all
from .._base.errors import SchemaError
from .base import BlockProvider, StopReasons, ToolCall, own_keys
from .constrained import Grammar
from .results import Image, Result
from .wire import Json, field

_PARAMETER_NAME = re.compile(r"[a-zA-Z0-9_.-]{1,64}")  # the keys inside a parameter are not checked


class Anthropic(BlockProvider):
    name = "anthropic"
    call_keys = frozenset({"type"})
    reason_keys = frozenset({"stop_reason"})
    keeps_nulls = True
    grammar = Grammar(
        keywords=(),
        formats=("date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"),
        has_optional_keys=True,
        has_recursion=False,
    )
    stop_reasons: ClassVar[StopReasons] = {
        "finished": "tool_use end_turn stop_sequence",
        "paused": "pause_turn compaction",
        "truncated": "max_tokens model_context_window_exceeded",
        "blocked": "refusal",
        "failed": "server_timeout schema_enforcement_failed",
    }

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        if rejected := [key for key in schema["properties"] if not _PARAMETER_NAME.fullmatch(key)]:
            raise SchemaError(f"a parameter's name must match {_PARAMETER_NAME.pattern}; rename {show_all(rejected)}")
        return {**(own_keys(supplied) if "input_schema" in supplied else {}), **head, "input_schema": schema}

    def read_call(self, item: Any) -> ToolCall | None:
        if field(item, "type") != "tool_use":
            return None
        call, toolset = self.call_in(item, field(item, "id")), field(item, "toolset_name")
        # A member of one of Anthropic's own toolsets, such as the browser's `type`, is not our tool of that name.
        return call._replace(meant=(f"{toolset}.{call.name}",)) if toolset else call

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        reason = field(choice, "stop_reason")
        if field(choice, "finish_reason") and not self.has_stop_reason(reason):
            return []  # vLLM's field of that name, which holds the stop string or the token that it met
        # The SDK's stream helper completes JSON that was cut by the end of the stream.
        is_streamed = type(choice).__name__.partition("[")[0] in ("ParsedMessage", "ParsedBetaMessage")
        return [reason or ("interrupted" if is_streamed else None)]

    def result(self, call: ToolCall, result: Result) -> Json:
        parts = [] if result.is_error else result.parts()  # an error may hold only text
        content = [_block(part) for part in parts] or result.text or result.error_note  # nor may it be empty
        echoed = {"toolset_name": toolset} if (toolset := field(call.source, "toolset_name")) else {}
        return {
            "type": "tool_result",
            "tool_use_id": call.id,
            "content": content,
            "is_error": result.is_error,
            **echoed,
        }

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        block.update(id=call.id, name=call.name, input=arguments)

    def sendable_blocks(self, blocks: list[Any]) -> list[Any]:
        """Keep a declining model's text, which the next model continues, and its server tools that have a result."""
        declined, served = split_at_fallback(blocks)
        answered = [field(block, "tool_use_id") for block in blocks]
        kept = [block for block in declined if not _is_dropped(block, answered)]
        sendable = super().sendable_blocks([*kept, *served])
        # A `fallback` is no part of the prompt, so a message with nothing else is empty.
        return sendable if any(field(block, "type") != "fallback" for block in sendable) else []


def split_at_fallback(blocks: list[Any]) -> tuple[list[Any], list[Any]]:
    """The blocks of the models that declined, and those from the last `fallback` on, where another took over."""
    start = 0
    for index in range(1, len(blocks)):
        if field(blocks[index], "type") == "fallback":
            start = index
    return blocks[:start], blocks[start:]


def _is_dropped(block: Any, answered_ids: list[Any]) -> bool:
    if field(block, "type") in ("server_tool_use", "mcp_tool_use"):
        return field(block, "id") not in answered_ids
    return field(block, "type") in ("thinking", "redacted_thinking", "connector_text", "tool_use")


def _block(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
