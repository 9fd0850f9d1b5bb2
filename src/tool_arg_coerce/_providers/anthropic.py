"""Anthropic's Messages API."""

from typing import Any, ClassVar

from .base import BlockProvider, StopReasons, ToolCall, own_keys
from .constrained import Grammar
from .results import Image, Result
from .wire import Json, field


class Anthropic(BlockProvider):
    name = "anthropic"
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


def _block(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image", "source": {"type": "base64", "media_type": part.media_type, "data": part.data}}
