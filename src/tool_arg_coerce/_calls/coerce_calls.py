"""The entry point for a loop that runs its tools itself."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

from typing_extensions import Unpack

from .._base.display import show
from .._base.records import Verdict
from .._options import Options
from .._providers.replies import message_of, read_call
from .._providers.wire import field, is_items, members
from .._text.given import GivenToolSet
from .._text.parsing import known_formats
from .check import Check, CheckedCall
from .reply import ModelReply, entries_of, has_speaker, is_said_by_model

# These show a whole response. In a list, its stop reason would be overlooked.
_RESPONSE_KEYS = frozenset({"choices", "message", "usage", "stop_reason", "stopReason", "response_metadata"})


def coerce_calls(
    response: Any,
    tools: Mapping[str, Any] | Iterable[Any],
    *,
    formats: Collection[str] | None = None,
    **options: Unpack[Options],
) -> list[CheckedCall]:
    """The calls in a model's reply, in order, each one coerced or refused. Nothing is run, and `[]` means no call.

    >>> use = {"type": "tool_use", "id": "t1", "name": "functions.tail", "input": {"lines": "20"}}
    >>> [call] = coerce_calls({"content": [use], "stop_reason": "tool_use"}, {"tail": {"lines": int}})
    >>> call.id, call.tool, call.args, call.refused
    ('t1', 'tail', {'lines': 20}, False)

    - Of several choices, the first is read.
    - Calls before Anthropic's last `fallback` block are left out and get no result. Leave them, and the thinking there,
      out of the message that you send back.
    - Bare text is read as `parse_reply` reads it. In a message, a call in the text counts only if it has a format's
      markup or is all that the text holds, and never in OpenAI's `refusal`.
    - A `@coerced` function builds its own real types, so its `args` are plain JSON. Its validators run for the check
      and again in the call, each time on what the model sent.

    Args:
        response: A whole response, an assistant message, one call, or text, in any provider's shape, as an SDK's object
            or a dict. Only a whole response says whether the model was cut off.
        tools: A list of tool definitions, functions or `Coercer`s, or a mapping of names to targets. Only those that
            are called get compiled, and that is cached, so the list may be built afresh for each request.
        formats: The formats in which to look for calls in the text, if the reply has no others. `()` is none.
        options: Those of `coerce_args`, such as `strict`, `rules` and `on_call`, for all the tools.

    Raises:
        SchemaError: A tool that is called cannot be used.
        TypeError: `response` is no model's reply, but a stream's chunk, a user's message, a tool's result or a whole
            conversation.
        TypeError, ValueError: An option is wrong.
    """
    if tools is None:
        raise TypeError("coerce_calls needs the tools; pass [] if there are none")
    _require_reply(response)
    given, formats = GivenToolSet(tools, options, is_last_check=True), known_formats(formats)
    reply = ModelReply(response, given, "evident" if formats else "none", formats)
    calls = [call for call in reply.calls_to_answer() if call is reply.unread or not given.takes_free_text(call.name)]
    checks = [_LastCheck(call, given) for call in calls]
    for each in checks:
        each.check()
    return list(map(CheckedCall, checks))


class _LastCheck(Check):
    tools: GivenToolSet

    def check(self) -> None:
        super().check()
        if self.tool and self.name:
            self.tools.tell_own_hooks(self.name, self.tool, self.verdict.records, self.verdict.problems)

    def _build(self, verdict: Verdict) -> Any:
        built = super()._build(verdict)
        return verdict.value if self.tools.builds_itself(str(self.name)) else built


def _require_reply(response: Any) -> None:
    """Raise TypeError unless this is one reply.

    Other data would pass for an answer, and a conversation would have its old calls run again.
    """
    message = message_of(response)
    if not is_items(entries_of(message)):
        raise TypeError("coerce_calls takes a whole reply, and not the chunks of a stream; put them together first")
    if message is response and isinstance(response, list | tuple):
        # Only the Responses API has several messages in one reply, and those have a type.
        turns = sum(has_speaker(item) and field(item, "type") != "message" for item in response)
        is_reply = turns <= 1 and all(map(_is_part_of_reply, response))
    elif _is_result(response) or field(response, "isError", "is_error") is not None:
        is_reply = False
    elif has_speaker(response):
        is_reply = is_said_by_model(response)
    else:
        is_reply = message is not response or isinstance(response, str) or is_said_by_model(response)
    if not is_reply and not read_call(response):
        raise TypeError(f"coerce_calls takes a model's response, its message, a call or text, not {show(response)}")


def _is_part_of_reply(item: Any) -> bool:
    is_block = bool(members(item)) and _RESPONSE_KEYS.isdisjoint(members(item))
    return is_block and not _is_result(item) and (is_said_by_model(item) or not has_speaker(item))


def _is_result(item: Any) -> bool:
    """Whether this is a tool's result. It may quote a call, and it shows that the calls before it have run."""
    is_typed = field(item, "type") in ("tool_result", "function_call_output", "custom_tool_call_output")
    return is_typed or field(item, "toolResult", "functionResponse", "function_response") is not None
