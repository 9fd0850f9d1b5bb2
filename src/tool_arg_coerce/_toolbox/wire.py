"""Reading the calls in what a provider sends, as dicts or as its SDK's objects. No SDK is imported."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

Provider = Literal["openai", "openai-responses", "anthropic", "gemini", "bedrock", "ollama", "mcp", "text"]

# A bare call without arguments may have only these keys. Any other might be the arguments under a strange name.
_BARE_KEYS = frozenset({"name", "id", "type", "arguments", "args", "_meta", "task"})
_CUT_REASONS = ("length", "max_tokens", "MAX_TOKENS", "model_context_window_exceeded")


class ToolCall(NamedTuple):
    """One call, whatever shape it came in."""

    provider: Provider
    name: str  # empty if the provider sent none
    arguments: Any  # exactly as sent: a mapping, JSON text, None, or a mistake
    id: str | None = None
    is_cut: bool = False  # the provider says that the model did not finish, so arguments may be missing


def field(holder: Any, *names: str) -> Any:
    """The first of these keys or attributes that is set. Dumping an SDK's object instead would turn NaN into null."""
    is_mapping = isinstance(holder, Mapping)
    for name in names:
        value = holder.get(name) if is_mapping else getattr(holder, name, None)
        if value is not None:
            return value
    return None


def read_call(call: Any) -> ToolCall | None:
    """One call in any provider's shape, or None if this is something else, such as a text block or a message."""
    if field(call, "role") is not None:
        return None
    kind = field(call, "type")
    if kind == "tool_use":
        return _named("anthropic", call, field(call, "id"))
    if kind == "function_call":
        found = _named("openai-responses", call, field(call, "call_id"))
        return found._replace(is_cut=field(call, "status") == "incomplete")
    if (inner := field(call, "function", "custom")) is not None:
        identifier = field(call, "id")
        if identifier is None and field(inner, "parameters") is not None:  # a definition
            return None
        is_ollamas = identifier is None or (kind is None and isinstance(field(inner, "arguments"), Mapping))
        return _named("ollama" if is_ollamas else "openai", inner, identifier)
    if (inner := field(call, "functionCall", "function_call")) is not None:
        return _from_gemini(inner)
    if (inner := field(call, "toolUse")) is not None:
        is_the_servers = field(inner, "type") == "server_tool_use"
        return None if is_the_servers else _named("bedrock", inner, field(inner, "toolUseId"))
    if field(call, "method") == "tools/call":
        return _named("mcp", field(call, "params"), None)
    return _read_bare(call, kind) if isinstance(field(call, "name"), str) else None


def read_calls(reply: Any) -> list[ToolCall]:
    """The calls in a whole response, an assistant message, a list of blocks or items, or a single call.

    Of several choices or candidates, the first is read. Text is not searched for calls.
    """
    message, is_cut = open_response(reply)
    calls = [call for _, call in find_calls(message)]
    return [call._replace(is_cut=True) for call in calls] if is_cut else calls


def find_calls(message: Any) -> Iterator[tuple[Any, ToolCall]]:
    """Each call in a message or a list of items, after the block that it was read from."""
    for item in as_list(message):
        # A gateway may repeat its `tool_calls` as blocks.
        for block in [item] if read_call(item) else listed_calls(item) or blocks_of(item):
            if call := read_call(block):
                yield block, call


def listed_calls(message: Any) -> list[Any]:
    """A message's `tool_calls`, or the older `function_call`. Whatever stands there is a call that awaits an answer."""
    if listed := as_list(field(message, "tool_calls")):
        return [each if read_call(each) else _as_listed(each) for each in listed]
    older = field(message, "function_call")
    return [_as_listed(older)] if field(older, "name", "arguments") else []


def _as_listed(stray: Any) -> dict[str, Any]:
    """Without `arguments` it loses its name, and so is refused: they may be there under a strange key."""
    arguments = field(stray, "arguments")
    function = {"name": "" if arguments is None else field(stray, "name"), "arguments": arguments}
    return {"id": field(stray, "id"), "type": "function", "function": function}


def open_response(reply: Any) -> tuple[Any, bool]:
    """The message or the items in a whole response, and whether the model ran out of tokens.

    Anything else comes back as it is. The message is None if the response has none, as when it was blocked.
    """
    reply = _first_choice(reply)
    reason = stop_reason(reply)
    is_cut = reason in _CUT_REASONS or field(reply, "status") == "incomplete"
    if field(reply, "role", "tool_calls") is not None or read_call(reply) is not None:
        return reply, is_cut
    inner = field(reply, "message", "output", "content")
    if inner is None:
        is_empty = reason is not None or field(reply, "prompt_feedback", "promptFeedback") is not None
        return None if is_empty else reply, is_cut
    return field(inner, "message") or inner, is_cut


def stop_reason(reply: Any) -> Any:
    return field(_first_choice(reply), "finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")


def blocks_of(message: Any) -> list[Any]:
    """The blocks or parts of a message; text that is not in a block stands for itself."""
    return as_list(field(message, "content", "parts"))


def _first_choice(reply: Any) -> Any:
    alternatives = field(reply, "choices", "candidates")
    return reply if alternatives is None else next(iter(as_list(alternatives)), None)


def _read_bare(call: Any, kind: Any) -> ToolCall | None:
    """A name beside its arguments: MCP's, Gemini's without its part, LangChain's, or what was read from text."""
    identifier = field(call, "id")
    if kind == "tool_call":
        return _named("openai", call, identifier)
    if kind is not None:
        return None
    if not isinstance(call, Mapping):
        if hasattr(call, "args"):
            return _from_gemini(call)
        return _named("mcp", call, None) if hasattr(call, "arguments") else None
    if "toolUseId" in call:
        return _named("bedrock", call, call["toolUseId"])
    if "arguments" in call:
        return _named("mcp", call, None)
    if "args" not in call and not call.keys() <= _BARE_KEYS:
        return None
    return _from_gemini(call) if "id" in call else _named("text" if "args" in call else "mcp", call, None)


def _from_gemini(call: Any) -> ToolCall:
    is_cut = bool(field(call, "willContinue", "will_continue") or field(call, "partialArgs", "partial_args"))
    return _named("gemini", call, field(call, "id"))._replace(is_cut=is_cut)


def _named(provider: Provider, holder: Any, identifier: Any) -> ToolCall:
    name = field(holder, "name")
    return ToolCall(
        provider,
        name if isinstance(name, str) else "",
        field(holder, "arguments", "args", "input", "parameters"),
        identifier,
    )


def as_list(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [] if value is None else [value]
