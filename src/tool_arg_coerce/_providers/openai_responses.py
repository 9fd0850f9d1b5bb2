"""OpenAI's Responses API, in which a reply is a list of items and its `status` is its stop reason."""

from typing import Any, ClassVar

from .._schema.targets import without_sdk_class
from .base import Provider, StopReasons, ToolCall, own_keys, without_last_reasoning
from .openai import OpenAI, as_text, with_supplied_strict
from .results import Image, Result
from .wire import Json, as_list, field, is_items, is_message


class OpenAIResponses(Provider):
    name = "openai-responses"
    call_keys = frozenset({"type"})
    reason_keys = frozenset({"status", "incomplete_details"})
    keeps_nulls = True
    grammar = OpenAI.grammar
    stop_reasons: ClassVar[StopReasons] = {
        "finished": "completed",
        "truncated": "incomplete max_output_tokens",
        "failed": "failed cancelled",
        "pending": "queued in_progress",
    }

    def schema(self, schema: Json) -> Json:
        return OpenAI().schema(schema)

    def definition(self, head: Json, schema: Json, supplied: Json) -> Json:
        own = own_keys(supplied) if supplied.get("type") == "function" and "function" not in supplied else {}
        head = with_supplied_strict(head, supplied)
        # Left unsaid, this API turns its own strict mode on, which makes every parameter required.
        return {"type": "function", **own, **head, "parameters": schema, "strict": head.get("strict", False)}

    def read_call(self, item: Any) -> ToolCall | None:
        if field(item, "type") != "function_call":
            return None
        call, namespace = self.call_in(item, field(item, "call_id")), field(item, "namespace")
        # A program may have put a toolbox's definitions in a namespace, so the bare name is tried too.
        meant = (f"{namespace}.{call.name}", call.name) if namespace else ()
        return call._replace(status=field(item, "status"), meant=meant)

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        status = field(choice, "status")
        is_ours = isinstance(status, str) and isinstance(field(choice, "output"), list)
        if not is_ours and not self.has_stop_reason(status):
            status = None  # that of something else, such as an HTTP request in a log
        detail = field(field(choice, "incomplete_details"), "reason")
        return [detail, status, "incomplete" if detail else None]

    def result(self, call: ToolCall, result: Result) -> Json:
        output: Any = result.error_note + result.text
        if parts := result.parts():
            output = [_block(part) for part in (result.error_note, *parts) if part]
        caller = field(call.source, "caller") if field(call.source, "type") == "function_call" else None
        echoed = {"caller": without_sdk_class(caller)} if caller else {}
        return {"type": "function_call_output", "call_id": call.id, "output": output, **echoed}

    def entries(self, message: Any) -> list[Json] | None:
        return as_list(message) if is_items(message) or is_message(message) else None

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        block.update(call_id=call.id, name=call.name, arguments=as_text(call, arguments))

    def sendable(self, entries: list[Json]) -> list[Json]:
        return without_last_reasoning(entries)


def _block(part: str | Image) -> Json:
    if isinstance(part, str):
        return {"type": "input_text", "text": part}
    return {"type": "input_image", "image_url": f"data:{part.media_type};base64,{part.data}"}
