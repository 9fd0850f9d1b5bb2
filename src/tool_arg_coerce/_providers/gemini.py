"""Google's Gemini API. Its REST form spells keys in camel case, and its SDK in snake case."""

import json
import re
from collections.abc import Mapping
from typing import Any, ClassVar

from .base import BlockProvider, StopReasons, ToolCall, own_keys
from .results import Image, Result
from .wire import Json, as_list, field, is_bare, members

_IMAGES = ("image/png", "image/jpeg", "image/webp")
_DECLARATION_KEYS = ("behavior", "response", "responseJsonSchema", "response_json_schema")
_STREAMING_KEYS = ("willContinue", "will_continue", "partialArgs", "partial_args")


class Gemini(BlockProvider):
    name = "gemini"
    call_keys = frozenset({"name", "functionCall", "function_call"})
    reason_keys = frozenset({"finishReason", "finish_reason", "promptFeedback", "prompt_feedback"})
    tool_names = re.compile(r"[A-Za-z_][A-Za-z0-9_.:-]{0,127}")
    role, blocks_key = "model", "parts"
    stop_reasons: ClassVar[StopReasons] = {
        "finished": "stop",
        "truncated": "max_tokens continuation",
        "blocked": "safety recitation language blocklist prohibited_content spii image_safety image_recitation "
        "image_prohibited_content escalation pup_limited_disabled model_armor",
        "failed": "other image_other no_image unexpected_tool_call too_many_tool_calls missing_thought_signature "
        "malformed_response",
        "dropped_call": "malformed_function_call",
    }

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        (declaration,) = as_list(field(supplied, "functionDeclarations", "function_declarations") or supplied)
        # A bare declaration looks like other providers' definitions, so its own keys are known by name.
        own = {key: value for key, value in own_keys(declaration).items() if key in _DECLARATION_KEYS}
        return {**own, **head, "parameters_json_schema": schema}

    def tools(self, definitions: list[Json]) -> list[Json]:
        return [{"function_declarations": definitions}] if definitions else []

    def read_call(self, item: Any) -> ToolCall | None:
        function = item if _is_bare_call(item) else field(item, "functionCall", "function_call")
        if function is None:
            return None
        call = self.call_in(function, field(function, "id"), item)
        return call._replace(status="incomplete") if any(field(function, key) for key in _STREAMING_KEYS) else call

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        is_blocked = field(field(response, "promptFeedback", "prompt_feedback"), "blockReason", "block_reason")
        return [field(choice, "finishReason", "finish_reason"), "SAFETY" if is_blocked else None]

    def result(self, call: ToolCall, result: Result) -> Json:
        parts = result.parts(_IMAGES)
        text = "\n".join(part for part in parts if isinstance(part, str)) if parts else result.text
        # In a response, Gemini takes the key `$ref` for a reference to one of its parts.
        output = json.loads(text) if result.is_json and '"$ref"' not in text else text
        name = field(call.source, "name") or call.name  # The call is signed, so a mangled name stays in both.
        response: Json = {"name": name, "response": {"error" if result.is_error else "output": output}}
        if images := [part for part in parts if isinstance(part, Image)]:
            response["parts"] = [{"inlineData": {"mimeType": image.media_type, "data": image.data}} for image in images]
        return {"functionResponse": {"id": call.id, **response} if call.id else response}

    def text_message(self, role: str, text: str) -> Json:
        return {"role": self.role if role == "assistant" else role, "parts": [{"text": text}]}

    def needs_id(self, block: Json, call: ToolCall) -> bool:
        return False

    def sendable(self, entries: list[Json]) -> list[Json]:
        return entries  # Gemini signs its parts, blank ones too, and wants them back untouched.


def _is_bare_call(item: Any) -> bool:
    """A `FunctionCall` outside its part. As a dict it needs a key that a call parsed from text does not have."""
    if not is_bare(item):
        return False
    if not isinstance(item, Mapping):
        return hasattr(item, "args")
    keys = members(item).keys() - {"name", "type", "args"}
    is_call = "arguments" not in item and ("args" in item or keys <= {"id", *_STREAMING_KEYS})
    return is_call and not keys.isdisjoint(("id", *_STREAMING_KEYS))
