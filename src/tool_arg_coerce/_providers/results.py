"""What a tool returned, as the text and images that a model is given."""

import base64
import json
from collections.abc import Collection, Mapping, MappingView, Sequence, Set
from typing import Any, NamedTuple

from pydantic_core import to_jsonable_python

from .._base.errors import ToolError
from .._base.values import utf8_json
from .._base.wording import dispatch as words
from .._schema.targets import without_sdk_class
from .wire import Json, as_list, field, members

COMMON_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")

# The Python SDK of MCP spells these in snake case.
_WIRE_NAMES = {
    "is_error": "isError",
    "structured_content": "structuredContent",
    "result_type": "resultType",
    "mime_type": "mimeType",
    "meta": "_meta",
}
_RESULT_KEYS = {"content", "structuredContent", "isError", "resultType", "_meta"}
# For each type of content block, the keys that it must have and those that it may.
_BLOCK_KEYS: dict[str, tuple[set[str], set[str]]] = {
    "text": ({"text"}, set()),
    "image": ({"data", "mimeType"}, set()),
    "audio": ({"data", "mimeType"}, set()),
    "resource": ({"resource"}, set()),
    "resource_link": ({"uri", "name"}, {"title", "description", "mimeType", "size", "icons"}),
}
_write_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


class Image(NamedTuple):
    media_type: str
    data: str  # base64


class Result(NamedTuple):
    """What the model is told of one call."""

    text: str
    is_error: bool = False
    is_json: bool = False
    mcp: Json | None = None  # the MCP result that the tool returned; `text` then has a note for each image

    def parts(self, media_types: Collection[str] = COMMON_IMAGES) -> list[str | Image]:
        """Text and images in their order, if there is an image of one of these types. Otherwise nothing."""
        if not self.mcp:
            return []
        parts = _parts(self.mcp, media_types)
        return parts if any(isinstance(part, Image) for part in parts) else []

    def as_structured(self, output_schema: Any) -> "Result":
        """Data or a string as an MCP result, which a tool with an `outputSchema` must give."""
        value = json.loads(self.text) if self.is_json else self.text
        # Before 2026-07-28 that schema was always of an object, and any other value made the whole result invalid.
        if field(output_schema, "type") == "object" and not isinstance(value, dict):
            return self
        return self._replace(mcp={"content": [{"type": "text", "text": self.text}], "structuredContent": value})

    def encodable(self) -> "Result":
        """The result, or its escaped text if it holds a lone surrogate. A file's name may, and no SDK encodes one."""
        text = self.text if self.text.isascii() else self.text.encode(errors="backslashreplace").decode()
        return self if text == self.text and (not self.mcp or utf8_json(self.mcp)) else Result(text, self.is_error)

    @property
    def error_note(self) -> str:
        """The first line of an MCP error, for a provider with no error flag. Our own errors need none."""
        return words.REPORTED_ERROR if self.is_error and self.mcp else ""


def result_of(value: Any, hidden_fields: set[str] | None = None) -> Result:
    """Raises for a value that cannot be written, such as one that contains itself."""
    if hidden_fields:
        return Result(_as_json(value, hidden_fields), is_json=True)
    if isinstance(value, str):
        return Result(value)
    if type(value) is int:
        return Result(str(value), is_json=True)
    is_data = type(value) is dict and "content" not in value and "type" not in value
    if mcp := None if is_data else _from_mcp_result(value) or _from_blocks(as_list(value)):
        return Result("\n".join(map(str, _parts(mcp, ()))), bool(mcp.get("isError")), mcp=mcp)
    return Result(_as_json(value), is_json=True)


def _from_mcp_result(value: Any) -> Json | None:
    """A `CallToolResult` in its wire form. None for other data, even if that has a key `content`."""
    content = members(value).get("content")
    if not isinstance(content, list | tuple):
        return None
    found = _wire_members(value)
    # FastMCP's client adds `data`, which repeats the structured content.
    has_other_keys = not found.keys() - (() if isinstance(value, Mapping) else {"data"}) <= _RESULT_KEYS
    if isinstance(found.get("isError"), bool) and all(field(item, "type") for item in content):
        is_result = found["isError"] or not has_other_keys  # an error is never lost to a key or a block that is new
    else:
        is_result = not has_other_keys and all(map(_as_block, content)) and (content or "structuredContent" in found)
    if not is_result:
        return None
    rest = {key: json.loads(_as_json(item)) for key, item in found.items() if key in _RESULT_KEYS - {"content"}}
    return {"content": list(map(_block_or_text, content)), **rest}


def _from_blocks(items: list[Any]) -> Json | None:
    """Content blocks, perhaps with strings among them, as a result. None for any other list."""
    others = [item for item in items if not isinstance(item, str)]
    return {"content": list(map(_block_or_text, items))} if others and all(map(_as_block, others)) else None


def _as_block(item: Any) -> Json | None:
    kind = field(item, "type") if isinstance(item, Mapping) or hasattr(type(item), "model_dump") else None
    if not isinstance(kind, str) or kind not in _BLOCK_KEYS:
        return None
    found, (required, optional) = _wire_members(item), _BLOCK_KEYS[kind]
    if not required <= found.keys() <= {*required, *optional, "type", "annotations", "_meta"}:
        return None
    if kind == "resource":
        resource = found["resource"] = _wire_members(found["resource"])
        is_whole = "uri" in resource and not resource.keys().isdisjoint(("text", "blob"))
    else:
        is_whole = all(isinstance(found[key], str) for key in required - {"uri"})  # an older SDK has a class for URLs
    return json.loads(_as_json({key: without_sdk_class(each) for key, each in found.items()})) if is_whole else None


def _block_or_text(item: Any) -> Json:
    """The block itself; or a text block for a string, or for a kind of block that we do not know."""
    text = item if isinstance(item, str) else field(item, "text")
    stand_in = text if isinstance(text, str) else words.unshown(str(field(item, "type")))
    return _as_block(item) or {"type": "text", "text": stand_in}


def _wire_members(value: Any) -> Json:
    return {_WIRE_NAMES.get(key, key): item for key, item in members(value).items() if item is not None}


def _parts(result: Json, media_types: Collection[str]) -> list[str | Image]:
    parts: list[str | Image] = []
    for block in result["content"]:
        body = block.get("resource", block)
        media_type, data = str(body.get("mimeType", "")).lower(), body.get("data", body.get("blob"))
        if "text" in body:
            parts.append(str(body["text"]))
        elif block["type"] == "resource_link":
            parts.append(words.link(block["name"], block["uri"], block.get("description")))
        elif media_type in media_types and _is_base64(data):
            parts.append(Image(media_type, data))
        else:
            parts.append(words.unshown(block["type"], media_type, body.get("uri")))
    # A server should repeat its structured content as text, and not all do.
    if "structuredContent" in result and not any(block.get("text") for block in result["content"]):
        parts.insert(0, _as_json(result["structuredContent"]))
    return [part for part in parts if isinstance(part, Image) or part.strip()]


def _is_base64(data: Any) -> bool:
    try:
        return bool(base64.b64decode(data, validate=True))
    except (TypeError, ValueError):
        return False


def _as_json(value: Any, exclude: set[str] | None = None) -> str:
    try:
        data = to_jsonable_python(value, exclude=exclude, fallback=_stand_in)
    except UnicodeDecodeError:
        data = to_jsonable_python(value, exclude=exclude, fallback=_stand_in, bytes_mode="base64")
    try:
        return _write_json(data)
    except ValueError:  # JSON has no NaN or infinity, so they go as text
        return _write_json(json.loads(json.dumps(data), parse_constant=str))


def _stand_in(value: Any) -> Any:
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence | Set | MappingView):
        return list(value)  # type: ignore[arg-type]
    if callable(getattr(value, "tolist", None)):  # NumPy's arrays and numbers
        return value.tolist()
    # An exception that is returned, as by `gather(return_exceptions=True)`, may hold a secret like one that is raised.
    return type(value).__name__ if isinstance(value, BaseException) and not isinstance(value, ToolError) else str(value)
