"""A model's reply as entries of a transcript: plain data, whole, and valid to send again."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from .._base.display import show
from .._base.values import ABSENT, utf8_json
from .._base.wording.dispatch import UNREADABLE_KEY
from .._rules.argument_text import repair_argument_text
from .._rules.literal import ReadError, read_json
from .outcomes import Outcome
from .providers import Json, name_for, write_text
from .wire import Provider, ToolCall, as_list, blocks_of, field, find_calls, listed_calls

# What the SDKs' helpers add to a reply, and the APIs reject.
_CLIENT_KEYS = ("parsed", "parsed_output", "parsed_arguments")
# The keys under which messages hold blocks, and blocks hold calls.
_CALL_HOLDERS = ("function", "custom", "functionCall", "function_call", "toolUse")
_CALL_LISTS = ("tool_calls", "function_call")
_NESTED_KEYS = ("content", "parts", "tool_calls", *_CALL_HOLDERS)
_ID_KEYS = {"openai": "id", "openai-responses": "call_id", "anthropic": "id", "bedrock": "toolUseId"}


def entries_of(provider: Provider, message: Any) -> list[Json]:
    """Nothing of the model's is left out, since providers want their reasoning and signatures back.

    An empty message is, since none takes one.
    """
    if isinstance(message, str):
        return [write_text(provider, "assistant", message)] if message.strip() else []
    plain = _plain(message, keeps_nulls=provider == "anthropic")
    if not plain:
        return []
    is_whole = isinstance(plain, dict) and not plain.keys().isdisjoint(("role", "content", "parts", "tool_calls"))
    is_items = isinstance(plain, list) and all(isinstance(each, dict) for each in plain)
    if provider == "openai-responses":
        if is_items or is_whole:
            return as_list(plain)
    elif provider in ("anthropic", "bedrock", "gemini"):
        role, key, other = ("model", "parts", "content") if provider == "gemini" else ("assistant", "content", "parts")
        if is_items or (is_whole and other not in plain):
            content = plain if is_items else plain.get(key)
            return [{"role": role, key: content}] if content else []
    elif is_whole and "parts" not in plain:
        whole = {"role": "assistant", **{key: value for key, value in plain.items() if key not in _CALL_LISTS}}
        if listed := listed_calls(plain):
            whole["tool_calls"] = listed
        return [whole] if any(whole.get(key) for key in ("content", "tool_calls", "refusal", "audio")) else []
    raise TypeError(f"The model must return text, or a response or assistant message of {provider}, not {show(plain)}")


def text_of(entries: Sequence[Json]) -> str:
    """What the model said, without its reasoning."""
    blocks = [block for entry in entries if entry.get("type") != "reasoning" for block in blocks_of(entry) or [entry]]
    spoken = (each for each in blocks if not field(each, "thought"))
    texts = (each if isinstance(each, str) else field(each, "text", "refusal") for each in spoken)
    return "".join(each for each in texts if isinstance(each, str))


def with_distinct_ids(provider: Provider, entries: Sequence[Json], calls: list[ToolCall], place: int) -> list[ToolCall]:
    """The calls, with an id made up, there and in the entries, for any that lacks one or has that of an earlier one."""
    if provider not in _ID_KEYS:
        return calls
    seen: set[str] = set()
    distinct = []
    for index, ((block, _), call) in enumerate(zip(find_calls(entries), calls, strict=True)):
        # Ollama's own calls have neither id nor type, and its client may be used with OpenAI's definitions.
        is_ollamas = call.provider == "ollama" and "type" not in block and not isinstance(call.arguments, str)
        if not is_ollamas and (not call.id or str(call.id) in seen):
            call = call._replace(id=f"call{place:03}{index:02}")  # nine letters and digits, as Mistral demands
            (block.get("toolUse") or block)[_ID_KEYS[provider]] = call.id
        seen.add(str(call.id))
        distinct.append(call)
    return distinct


def without_blank_text(provider: Provider, entries: Sequence[Json]) -> list[Json]:
    """Anthropic and Bedrock may send a blank text block, and reject one."""
    if provider not in ("anthropic", "bedrock"):
        return list(entries)
    kept = []
    for entry in entries:
        content = [each for each in blocks_of(entry) if not _is_blank(each)]
        if content:
            kept.append(entry if len(content) == len(blocks_of(entry)) else {**entry, "content": content})
    return kept


def _is_blank(block: Any) -> bool:
    text = block if isinstance(block, str) else field(block, "text")
    return isinstance(text, str) and not text.strip()


def make_sendable(provider: Provider, entries: Sequence[Json], outcomes: Sequence[Outcome]) -> None:
    """Servers read the calls in a transcript again, and one broken call would fail every later request."""
    if provider in ("gemini", "text"):  # Gemini signs its calls, and never sends a broken one
        return
    for (block, call), outcome in zip(find_calls(entries), outcomes, strict=True):
        holder, sent = field(block, *_CALL_HOLDERS) or block, call.arguments
        holder["name"] = name_for(provider, call.name)
        if provider in ("anthropic", "bedrock"):
            holder["input"] = _as_object(sent, outcome)
        elif provider == "ollama":
            holder["arguments"] = _as_object(sent, outcome)
        elif "custom" not in block and not _is_sendable_as_sent(call):
            holder["arguments"] = json.dumps(_as_object(sent, outcome))


def _is_sendable_as_sent(call: ToolCall) -> bool:
    """OpenAI's APIs want the text of an object. Ollama's calls hold the object itself."""
    return isinstance(decoded(call.arguments), Mapping) and (
        isinstance(call.arguments, str) or call.provider == "ollama"
    )


def decoded(arguments: Any) -> Any:
    """The value that well-formed JSON text spells; anything else as it is."""
    try:
        value = read_json(arguments) if isinstance(arguments, str) else ABSENT
    except ReadError:
        return arguments
    return arguments if value is ABSENT else value


def _as_object(sent: Any, outcome: Outcome) -> Any:
    if sent is None or (isinstance(sent, str) and not sent.strip()):
        return {}
    if isinstance(value := decoded(sent), Mapping) and not outcome.refused:
        return value
    if outcome.refused:
        kept = value if isinstance(value, Mapping) else {UNREADABLE_KEY: sent}
        return kept if utf8_json(kept) else {UNREADABLE_KEY: show(sent, 500)}  # the SDKs write strict JSON
    return repair_argument_text(sent) if isinstance(sent, str) else {}


def _plain(value: Any, *, keeps_nulls: bool, depth: int = 0) -> Any:
    """A copy down to the calls, whose arguments are shared. Anthropic has required fields that may be null."""
    if isinstance(value, list | tuple) and depth < 6:
        return [_plain(each, keeps_nulls=keeps_nulls, depth=depth + 1) for each in value]
    if hasattr(value, "model_dump"):
        dropped = {"exclude_unset": keeps_nulls, "exclude_none": not keeps_nulls}
        value = value.model_dump(mode="json", by_alias=True, warnings=False, **dropped)
    elif not isinstance(value, Mapping) and hasattr(value, "__dict__"):
        value = vars(value)
    if not isinstance(value, Mapping) or depth >= 6:
        return value
    return {
        key: _plain(item, keeps_nulls=keeps_nulls, depth=depth + 1) if key in _NESTED_KEYS else item
        for key, item in value.items()
        if key not in _CLIENT_KEYS
    }
