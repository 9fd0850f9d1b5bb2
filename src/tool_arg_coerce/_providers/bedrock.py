"""Amazon Bedrock's Converse API."""

import base64
import json
from typing import Any, ClassVar

from .anthropic import Anthropic
from .base import BlockProvider, StopReasons, ToolCall, own_keys
from .results import Image, Result
from .wire import Json, field, is_bare, members, rewrite


class Bedrock(BlockProvider):
    name = "bedrock"
    call_keys = frozenset({"toolUseId", "toolUse"})
    reason_keys = frozenset({"stopReason"})
    grammar = Anthropic.grammar
    stop_reasons: ClassVar[StopReasons] = {
        "finished": "tool_use end_turn stop_sequence",
        "truncated": "max_tokens model_context_window_exceeded",
        "blocked": "guardrail_intervened content_filtered",
        "failed": "malformed_model_output",
        "dropped_call": "malformed_tool_use",
    }

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        return {"toolSpec": {**own_keys(supplied.get("toolSpec")), **head, "inputSchema": {"json": schema}}}

    def read_call(self, item: Any) -> ToolCall | None:
        use = item if is_bare(item) and "toolUseId" in members(item) else field(item, "toolUse")
        if use is None or field(use, "type") == "server_tool_use":
            return None
        return self.call_in(use, field(use, "toolUseId"), item)

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        return [field(choice, "stopReason")]

    def result(self, call: ToolCall, result: Result) -> Json:
        # Bedrock rejects blank text, and only some of its models take a status.
        parts = [] if result.is_error else result.parts()  # Claude takes only text in an error
        content = [_block(part) for part in parts or [result.text if result.text.strip() else json.dumps(result.text)]]
        status = {"status": "error"} if result.is_error else {}
        return {"toolResult": {"toolUseId": call.id, "content": content, **status}}

    def text_message(self, role: str, text: str) -> Json:
        return {"role": role, "content": [{"text": text}]}

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        rewrite(block, "toolUse", toolUseId=call.id, name=call.name, input=arguments)


def _block(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"text": part}
    # boto3 takes the bytes themselves, and would encode base64 a second time.
    return {
        "image": {"format": part.media_type.removeprefix("image/"), "source": {"bytes": base64.b64decode(part.data)}}
    }
