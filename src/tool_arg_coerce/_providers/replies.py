"""Reading a reply in any provider's shape: its message, its calls, why it ended, and whether its calls may run."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from .._base.display import fold_name, show
from .._base.records import Problem
from .._base.wording import dispatch as words
from .._rules.argument_text import repair_argument_text
from .._rules.literal import ReadError
from .anthropic import split_at_fallback
from .base import Ending, ToolCall
from .registry import PROVIDERS
from .stop_strings import met_stop_string
from .wire import as_list, blocks_of, field, listed_calls, members

_ENDINGS = {
    fold_name(reason): ending
    for provider in PROVIDERS.values()
    for ending, reasons in provider.stop_reasons.items()
    for reason in reasons.split()
}
_CALL_KEYS = frozenset[str]().union(*(provider.call_keys for provider in PROVIDERS.values()))
_REASON_KEYS = frozenset[str]().union(*(provider.reason_keys for provider in PROVIDERS.values()))
# What shows that something is a Gemini response, even if it has no candidates.
_GEMINI_KEYS = frozenset({"promptFeedback", "prompt_feedback", "usageMetadata"})
# LangChain joins the reasons of a stream's chunks, as in "lengthlength" or "tool_callsstop".
_REPEATED = re.compile(r"(.+?)\1*")
_RANKS = {"unknown": 1, "finished": 2}
_ONLY_NORMAL = re.compile(f"(?:{'|'.join(word for word, ending in _ENDINGS.items() if ending == 'finished')})*")


def read_call(item: Any) -> ToolCall | None:
    """One call in any provider's shape, or None if this is something else, such as a text block or a message."""
    is_dict = type(item) is dict
    if type(item) is str or (is_dict and _CALL_KEYS.isdisjoint(item)):
        return None
    if is_dict and item.keys() == {"name", "args"}:  # a shortcut, since its provider is tried last
        return PROVIDERS["text"].read_call(item)
    if field(item, "role") is None:
        for provider in PROVIDERS.values():
            if not (is_dict and provider.call_keys.isdisjoint(item)) and (call := provider.read_call(item)):
                return call if call.status is None else ended_with(call.status, call)
    return None


def lone_call(reply: Any) -> tuple[ToolCall, Any] | None:
    """The call and its stop reason, if the reply is one call and nothing more.

    The status or the error beside a logged call is about its tool, and so is no stop reason.
    """
    call = read_call(reply)
    return call and (call, field(reply, "finish_reason", "stop_reason"))


def find_calls(message: Any) -> Iterator[tuple[Any, ToolCall]]:
    """Each call in a message or a list of items, paired with the block that it was read from.

    The blocks before Anthropic's last `fallback` are left out: their calls may be cut, and get no result.
    """
    _, items = split_at_fallback(as_list(message))
    for item in items:
        if call := read_call(item):
            yield item, call
            continue
        declined, blocks = split_at_fallback(blocks_of(item))
        # A gateway may repeat its `tool_calls` as blocks. Each entry awaits a result, even if its block is declined.
        listed = listed_calls(item)
        declined_ids = [field(block, "id") for block in declined if listed and read_call(block)]
        for block in listed or blocks:
            if call := read_call(block):
                yield block, ended_with("refusal", call) if call.id in declined_ids else call


def message_of(reply: Any) -> Any:
    """The message or the items in a whole response, or None if it has none. Anything else comes back as it is."""
    if type(reply) is str:
        return reply
    choice = _first_choice(reply)
    if field(choice, "role", "tool_calls") is not None or read_call(choice):
        return choice
    inner = field(choice, "message", "output", "content")
    if inner is None and choice is not reply:
        inner = field(choice, "text")  # a completion has text in place of a message
    if inner is None and field(choice, "done") is not None and isinstance(field(choice, "response"), str):
        inner = field(choice, "response")  # and so has Ollama's
    if inner is not None:
        return field(inner, "message") or inner
    is_response = (
        choice is not reply or _reasons_in(reply, _places(reply)) or not _GEMINI_KEYS.isdisjoint(members(reply))
    )
    return None if is_response and field(choice, "delta") is None else choice  # a stream's chunk is no response


def stop_reason(reply: Any) -> Any:
    """Why a response ended, or None if it does not say. LangChain's messages and their metadata are read too.

    A stop string counts only if the reply ends in a call, so pass the message along with its metadata. It is the
    normal end of an answer, and of a call written as text, where the parser sees whether the call is whole.
    """
    if type(reply) is str:
        return None
    choice = _first_choice(reply)
    if lone := lone_call(choice):
        return lone[1]
    places = _places(choice)
    reasons = _reasons_in(reply, places)
    # LangChain completes the JSON of a stream that goes on or was cut, but keeps the text as it came.
    if chunks := as_list(field(choice, "tool_call_chunks")):
        if not reasons:
            return "no reason"
        reasons += ["incomplete" for chunk in chunks if _is_cut(field(chunk, "args"))]
    # Of several, the worst wins. A gateway says "stop" for a reason that it does not know, so "stop" proves nothing.
    worst = min(reasons, key=lambda reason: _RANKS.get(ending_of(reason), 0), default=None)
    is_stopped = ending_of(worst) == "finished" and met_stop_string(places, reasons)
    return "stop_sequence_in_call" if is_stopped and _ends_in_call(message_of(reply)) else worst


def ending_of(reason: Any) -> Ending:
    """What a stop reason means, in any provider's or framework's spelling. No reason at all counts as finished."""
    if type(reason) is str and reason in _ENDINGS:
        return _ENDINGS[reason]
    return "finished" if reason is None else _ending_of_word(_spelled(reason))


@lru_cache(maxsize=256)
def _ending_of_word(spelled: str) -> Ending:
    word = _folded(spelled)
    if word in _ENDINGS:
        return _ENDINGS[word]
    if _ONLY_NORMAL.fullmatch(word):
        return "finished"
    # Gemini's copy of OpenAI's API gives its own reason after a colon. That may refuse a call, but not let it run.
    if (own := _ENDINGS.get(_folded(spelled.partition(": ")[2]), "finished")) != "finished":
        return own
    repeated = _REPEATED.fullmatch(word)
    return _ENDINGS.get(repeated[1], "unknown") if repeated else "unknown"


def announces_calls(reason: Any) -> bool:
    return _folded(reason) in ("tooluse", "toolcalls", "toolcall", "functioncall")


def stop_problem(reason: Any) -> Problem | None:
    """Why a call may not run, given its reply's stop reason. None if it may.

    SDKs, gateways and servers complete the JSON of a call that was broken off, so whole arguments prove nothing. Only
    a reason that is known to be normal lets a call run.
    """
    ending = ending_of(reason)
    if ending == "finished":
        return None
    if ending == "unknown":
        _warn_once(show(_spelled(reason)))
    return words.cut_call() if ending == "truncated" else words.broken_off_call(_spelled(reason))


def ended_with(reason: Any, call: ToolCall) -> ToolCall:
    """The call, with its problem if it may not run under this stop reason."""
    problem = None if reason is None else stop_problem(reason)
    return call._replace(problem=problem) if problem else call


@lru_cache(maxsize=256)
def _warn_once(reason: str) -> None:
    from .._base.log import logger

    logger.warning("The stop reason %s is not known to mean that the model finished, so no call runs under it", reason)


def _spelled(reason: Any) -> str:
    reason = getattr(reason, "name", reason)  # an SDK's enum
    return reason[:100].strip() if isinstance(reason, str) else show(reason)


def _folded(reason: Any) -> str:
    """One spelling for `MAX_TOKENS`, `maxTokens`, `max-tokens` and a logged enum's `FinishReason.MAX_TOKENS`."""
    spelled = _spelled(reason)
    return fold_name(re.sub(r"^\w+\.", "", spelled)) or spelled


def _reasons_in(reply: Any, places: list[Any]) -> list[Any]:
    found: list[Any] = []
    for place in places:
        are_dicts = type(place) is dict and type(reply) is dict
        keys = _REASON_KEYS.intersection([*place, *reply]) if are_dicts else _REASON_KEYS
        for provider in PROVIDERS.values() if keys else ():
            if not keys.isdisjoint(provider.reason_keys):
                found += provider.reasons_in(reply, place)
    return [reason for reason in found if reason is not None and reason != ""]


def _places(choice: Any) -> list[Any]:
    """The parts of a response that may say why it ended."""
    message = field(choice, "message")
    metadata = [field(each, key) for each in (choice, message) for key in ("response_metadata", "generation_info")]
    return [place for place in (choice, message, *metadata) if place]


def _is_cut(arguments: Any) -> bool:
    try:
        repair_argument_text(arguments if isinstance(arguments, str) else "")
    except ReadError as error:
        return error.code == "truncated"
    return False


def _ends_in_call(message: Any) -> bool:
    """Whether a call comes last. A message does not show where its `tool_calls` stood, so they count as last."""
    last = next(reversed(as_list(message)), None)
    return bool(listed_calls(last)) or any(map(read_call, [last, *blocks_of(last)[-1:]]))


def _first_choice(reply: Any) -> Any:
    alternatives = field(reply, "choices", "candidates")
    return reply if alternatives is None else next(iter(as_list(alternatives)), None)
