"""Ollama's own chat API: OpenAI's shapes, with arguments as an object and results that name their tool."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

from .._base.errors import SchemaError
from .._base.values import kind_of
from .base import Provider, StopReasons, ToolCall
from .results import Image, Result
from .schemas import any_of, inlined, merged, noted
from .wire import Json, as_list, field, rewrite, without, wrapped_function


class Ollama(Provider):
    name = "ollama"
    call_keys = frozenset({"function", "custom"})
    reason_keys = frozenset({"done", "done_reason"})
    stop_reasons: ClassVar[StopReasons] = {"finished": "stop", "truncated": "length", "failed": "load unload"}

    def schema(self, schema: Json) -> Json:
        whole = inlined(schema)
        if "$defs" in whole:
            raise SchemaError("its schema is recursive, and Ollama follows no references")
        whole = super().schema(whole)
        allowed = ((key, child) for key, child in whole["properties"].items() if child is not False)
        return {**whole, "properties": {key: _parameter(merged({}, child)) for key, child in allowed}}

    def read_call(self, item: Any) -> ToolCall | None:
        if (function := wrapped_function(item)) is None:
            return None
        identifier = field(item, "id")
        has_object = field(item, "type") is None and isinstance(field(function, "arguments"), Mapping)
        return self.call_in(function, identifier, item) if identifier is None or has_object else None

    def reasons_in(self, response: Any, choice: Any) -> list[Any]:
        # Calls come whole, in a chunk before the last one, so such a chunk may be answered.
        message = field(choice, "message")
        is_pending = field(choice, "done") is False and message is not None and not field(message, "tool_calls")
        return [field(choice, "done_reason") or ("in_progress" if is_pending else None)]

    def result(self, call: ToolCall, result: Result) -> Json:
        parts = result.parts(("image/png", "image/jpeg", "image/webp"))
        images = [part.data for part in parts if isinstance(part, Image)]
        # Ollama's client first tries an image's data as a path, so a remote tool could make it send a local file.
        if not images or any(map(os.path.exists, images)):
            return {"role": "tool", "tool_name": call.name, "content": result.error_note + result.text}
        text = "\n".join(part for part in parts if isinstance(part, str))
        return {"role": "tool", "tool_name": call.name, "content": result.error_note + text, "images": images}

    def needs_id(self, block: Json, call: ToolCall) -> bool:
        return False

    def rewrite_call(self, block: Json, call: ToolCall, arguments: Any) -> None:
        rewrite(block, "function", name=call.name, arguments=arguments)


def _parameter(schema: Json) -> Json:
    """Of a parameter, Ollama's client keeps only `type`, `items`, `enum` and `description`. They must say it all."""
    schema = _const_as_enum(schema)
    if "enum" in schema and "type" not in schema:
        schema = {**schema, "type": _type(map(kind_of, schema["enum"]))}
    if keyword := next((each for each in ("anyOf", "oneOf") if each in schema), None):
        schema = merged(_union(schema[keyword], keyword), without(schema, keyword, "discriminator"))
    lost = without(schema, "type", "items", "enum", "description", "title", "default")
    # The keywords stay as well, for a program that sends its requests without the client.
    return {**schema, **noted(schema, lost)}


def _union(union: list[Any], keyword: str) -> Json:
    """A union as a list of types. The union stays beside the list if that cannot say all of it."""
    branches = [_const_as_enum(merged({}, branch)) for branch in union if branch is not False]
    kinds = [as_list(each.get("type")) or list(map(kind_of, each.get("enum", ()))) for each in branches]
    if not branches or not all(kinds):
        return {keyword: union}
    whole = {"type": _type(kind for names in kinds for kind in names)}
    values = [each for each in branches if each.get("type") != "null"]
    if all("enum" in each for each in values):
        whole["enum"] = [member for each in branches for member in each.get("enum", [None])]
    if len(values) == 1:
        return {**values[0], **whole}
    if items := [each["items"] for each in values if "items" in each]:
        whole["items"] = any_of(items)
    return whole if all(each.keys() <= {"type", *whole} for each in values) else {**whole, keyword: union}


def _const_as_enum(schema: Json) -> Json:
    return {**without(schema, "const"), "enum": [schema["const"]]} if "const" in schema else schema


def _type(kinds: Iterable[str]) -> Any:
    distinct = list(dict.fromkeys(kinds))
    return distinct[0] if len(distinct) == 1 else distinct
