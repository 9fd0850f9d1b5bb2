"""A model's reply as entries of a transcript: plain data, whole, and valid to send again."""

from collections.abc import Mapping, Sequence
from typing import Any

from .._base.display import show
from .._base.records import Verdict
from .._base.values import utf8_json
from .._base.wording.dispatch import UNREADABLE_KEY
from .._rules.argument_text import repair_argument_text
from .base import Provider, ToolCall
from .replies import find_calls, message_of
from .wire import Json, as_list, decoded, text_of

# What the SDKs' helpers add to a reply, and the APIs reject.
_CLIENT_KEYS = ("parsed", "parsed_output", "parsed_arguments")
# The keys under which messages hold blocks, and blocks hold calls.
_NESTED_KEYS = ("content", "parts", "tool_calls", "function", "custom", "functionCall", "function_call", "toolUse")
_MAX_NESTING = 6
_ALIKE = {"openai", "ollama"}  # gateways mix the two shapes


class Transcribed:
    """One reply: its text, its calls, and its entries. The reply itself is never changed.

    The entries keep reasoning and signatures, which providers want back. An empty message is left out, since no
    provider takes one. Raises ValueError or TypeError for a reply in another provider's shape.
    """

    def __init__(self, provider: Provider, reply: Any, calls: Sequence[ToolCall], id_prefix: str) -> None:
        self._provider = provider
        for call in calls:
            if call.provider != provider.name and not {call.provider, provider.name} <= _ALIKE:
                raise ValueError(
                    f"The model sent a call in the shape of {call.provider}, but provider is {provider.name}"
                )
        self._entries = _entries_of(provider, message_of(reply))
        self._blocks = [block for block, _ in find_calls(self._entries)]
        self.text = text_of(self._entries)
        self.calls: list[ToolCall] = []
        seen: set[str] = set()
        for index, (block, call) in enumerate(zip(self._blocks, calls, strict=True)):
            is_usable = isinstance(call.id, str | int) and call.id and str(call.id) not in seen
            if not is_usable and provider.needs_id(block, call):
                call = call._replace(id=f"{id_prefix}{index:02}")
            seen.add(str(call.id))
            self.calls.append(call._replace(provider=provider.name) if call.id else call)

    def entries(self, names: Sequence[str], verdicts: Sequence[Verdict]) -> list[Json]:
        """The entries to send back, given each call's name as it was resolved, and what its check came to."""
        for block, call, name, verdict in zip(self._blocks, self.calls, names, verdicts, strict=False):
            spelled = call._replace(name=self._provider.spell(name))
            self._provider.rewrite_call(block, spelled, _as_object(call.arguments, verdict))
        return self._provider.sendable(self._entries)


def _entries_of(provider: Provider, message: Any) -> list[Json]:
    if isinstance(message, str):
        return [provider.text_message("assistant", message)] if message.strip() else []
    plain = _plain(message, provider.keeps_nulls)
    entries = provider.entries(plain) if plain else []
    if entries is None:
        raise TypeError(
            f"The model must return text, or a response or assistant message of {provider.name}, not {show(plain)}"
        )
    return entries


def _as_object(sent: Any, verdict: Verdict) -> Any:
    """Arguments as the JSON object that a server expects, and as near as may be to what the model sent."""
    if sent is None or (isinstance(sent, str) and not sent.strip()):
        return {}
    value = decoded(sent)
    if verdict.problems or verdict.value is None:
        kept = value if isinstance(value, Mapping) else {UNREADABLE_KEY: sent}
        return kept if utf8_json(kept) else {UNREADABLE_KEY: show(sent, 500)}  # the SDKs write strict JSON
    if isinstance(value, str):
        value = repair_argument_text(sent)
    for record in verdict.records:
        if record.rule == "add_wrapper" and not isinstance(record.original, Mapping):
            return dict.fromkeys(record.coerced, value)  # a bare array, under the name of its parameter
    return next((item for item in as_list(value) if isinstance(item, Mapping)), {})


def _plain(value: Any, keeps_nulls: bool, depth: int = 0) -> Any:
    """The reply as dicts and lists. It is copied down to its calls, whose arguments are shared with the original."""
    if isinstance(value, list | tuple) and depth < _MAX_NESTING:
        return [_plain(item, keeps_nulls, depth + 1) for item in value]
    if hasattr(value, "model_dump"):
        dropped = {"exclude_unset": keeps_nulls, "exclude_none": not keeps_nulls}
        value = value.model_dump(mode="json", by_alias=True, warnings=False, **dropped)
    elif not isinstance(value, Mapping) and hasattr(value, "__dict__"):
        value = vars(value)
    if not isinstance(value, Mapping) or depth >= _MAX_NESTING:
        return value
    return {
        key: _plain(item, keeps_nulls, depth + 1) if key in _NESTED_KEYS else item
        for key, item in value.items()
        if key not in _CLIENT_KEYS
    }
