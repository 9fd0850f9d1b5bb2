"""Messages and blocks as they come over the wire, in the shapes that several providers share."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.values import ABSENT
from .._rules.literal import ReadError, read_json

Json = dict[str, Any]

_STREAM_KEYS = frozenset({"delta", "content_block", "sequence_number", "candidates", "contentBlockDelta"})
_WITHOUT_FIELDS = frozenset({type(None), str, list})


def field(holder: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set. Dumping an SDK's object instead would turn NaN into null."""
    kind = type(holder)
    if kind is not dict and kind in _WITHOUT_FIELDS:
        return None
    is_mapping = kind is dict or isinstance(holder, Mapping)  # the first test is much the quicker
    for name in names:
        value = holder.get(name) if is_mapping else getattr(holder, name, None)
        if value is not None and type(value).__name__ != "Unset":  # Mistral's SDK has that for a key that was not sent
            return value
    return None


def members(holder: Any) -> Mapping[Any, Any]:
    """The keys of a dict or the attributes of an object, including those that an SDK's class does not declare."""
    if type(holder) is dict or isinstance(holder, Mapping):
        return holder
    extra = holder.model_extra if hasattr(type(holder), "model_extra") else None
    return {**getattr(holder, "__dict__", {}), **(extra or {})}


def without(holder: Any, *keys: str) -> Json:
    return {key: value for key, value in members(holder).items() if key not in keys}


def rewrite(block: Json, key: str, **changes: Any) -> None:
    """Change the object under a key of a block. Whatever stands there that is no object is replaced."""
    block[key] = {**members(block.get(key)), **changes}


def decoded(arguments: Any) -> Any:
    """The value that well-formed JSON text spells; anything else as it is."""
    try:
        value = read_json(arguments) if isinstance(arguments, str) else ABSENT
    except ReadError:
        return arguments
    return arguments if value is ABSENT else value


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]


def is_bare(item: Any) -> bool:
    """Whether an item has a name and no type, like a call that is not wrapped in a block."""
    return field(item, "type") is None and isinstance(field(item, "name"), str)


def is_message(value: Any) -> bool:
    return isinstance(value, dict) and not value.keys().isdisjoint(("role", "content", "parts", "tool_calls"))


def is_items(value: Any) -> bool:
    """Whether this is a list of blocks or items, and not of a stream's events or chunks."""
    return isinstance(value, list) and all(isinstance(item, dict) and _STREAM_KEYS.isdisjoint(item) for item in value)


def blocks_of(message: Any) -> list[Any]:
    """The blocks or parts of a message; text that is not in a block stands for itself."""
    return as_list(field(message, "content", "parts"))


def listed_calls(message: Any) -> list[Any]:
    """A message's `tool_calls`, or the older `function_call`. Whatever stands there is a call that awaits an answer."""
    older = field(message, "function_call")
    listed = as_list(field(message, "tool_calls")) or ([older] if field(older, "name", "arguments") else [])
    listed += as_list(field(message, "invalid_tool_calls"))  # where LangChain puts those whose JSON it cannot read
    return [entry if _is_wrapped(entry) else _wrapped(entry) for entry in listed]


def text_of(entries: Sequence[Json]) -> str:
    """What the model said, without its reasoning."""
    blocks = [block for entry in entries if entry.get("type") != "reasoning" for block in blocks_of(entry) or [entry]]
    # Bedrock puts cited text in blocks of its own, one level down.
    blocks = [inner for block in blocks for inner in blocks_of(field(block, "citationsContent")) or [block]]
    spoken = (block for block in blocks if not field(block, "thought"))
    texts = (block if isinstance(block, str) else field(block, "text", "refusal") for block in spoken)
    return "".join(text for text in texts if isinstance(text, str))


def wrapped_function(entry: Any) -> Any:
    """The name and arguments inside an entry of `tool_calls`. None for a definition, which is wrapped alike."""
    if (function := field(entry, "function", "custom")) is None:
        return None
    is_definition = field(entry, "id") is None and field(function, "parameters") is not None
    return None if is_definition else function


def _is_wrapped(entry: Any) -> bool:
    return field(entry, "role") is None and bool(members(wrapped_function(entry)))


def _wrapped(entry: Any) -> Json:
    """A gateway's flat call as an entry of `tool_calls`. What is no call at all has no name there, and is refused."""
    function = {"name": "", **without(entry, "id", "type", "index", "function", "custom")}
    return {"id": field(entry, "id"), "type": "function", "function": function}
