"""`ModelReply`: the calls that a reply holds, and why it ended."""

from collections.abc import Collection
from typing import TYPE_CHECKING, Any, Literal

from .._base.lazy import lazy
from .._base.wording import dispatch as words
from .._providers.anthropic import split_at_fallback
from .._providers.base import ToolCall
from .._providers.replies import announces_calls, ended_with, ending_of, find_calls, message_of, stop_reason
from .._providers.wire import Json, as_list, blocks_of, field, members, text_of
from .._tool.toolset import ToolSet

if TYPE_CHECKING:
    from .._text.parsing import ReplyReading

# Which calls to take from the text of a reply that has none in the provider's own fields. The evident ones have a
# format's markup, or are all that the text holds. Any other is a sample, if the model was not told to write its calls.
InText = Literal["all", "evident", "none"]

# Stands for a call that the provider says there was, and has not passed on.
_DROPPED_CALL = ToolCall("text", "", None, problem=words.dropped_call())


class ModelReply:
    """A response, a message, a list of blocks, one call or text.

    Attributes:
        calls: In order. Each has its `problem` if it may not run whatever its arguments.
        unread: Stands for a call that could not be read, and that comes after the `calls`. None of them may then run.
        reading: The scanned text, if that is where the `calls` or the `unread` one come from.
    """

    def __init__(self, response: Any, tools: ToolSet, in_text: InText, formats: Collection[str] | None = None) -> None:
        message = self._message = message_of(response)
        self.reason = stop_reason(response)
        is_void = self.reason is None and message is None  # such as `{"choices": []}`
        self.ending = "failed" if is_void else ending_of(self.reason)
        self.calls = [ended_with(self.reason, call) for _, call in find_calls(message)]
        self.has_calls_in_text = False
        self.reading: ReplyReading | None = None
        self.unread: ToolCall | None = None
        self.is_message = (
            message is not response or isinstance(message, str | list | tuple) or is_said_by_model(message)
        )
        if not self.calls and in_text != "none" and self.text and not _declines(message):
            takes_all = in_text == "all" or isinstance(message, str)
            self._read_text(_after_fallback(message, self.text), tools, formats, takes_all)
        if not self.calls and not self.unread and self.ending == "dropped_call":
            self.unread = _DROPPED_CALL

    @lazy
    def text(self) -> str:
        """What a person should see."""
        return text_of(entries_of(self._message)) if self.is_message else ""

    def calls_to_answer(self) -> list[ToolCall]:
        """The calls, and one that stands for any that could not be read or that the provider has dropped."""
        if self.unread:  # The model meant the others to run with it.
            return [*(call._replace(problem=words.beside_unread_call()) for call in self.calls), self.unread]
        is_dropped = not self.calls and not self.text.strip() and announces_calls(self.reason)
        return [_DROPPED_CALL] if is_dropped else self.calls

    def _read_text(self, text: str, tools: ToolSet, formats: Collection[str] | None, takes_all: bool) -> None:
        from .._text.errors import ParseError
        from .._text.parsing import Parser

        try:
            reading = Parser(tools, False, formats, {}).read(text)
            if not takes_all and not reading.has_evident_calls():
                return
            self.reading = reading if reading.passages else None
            parsed = reading.reply()
            self.text, calls = parsed.text, parsed.calls
        except ParseError as error:
            self.text, calls = "", error.calls
            problem = words.unreadable_reply(error.code)
            if error._name:
                problem = words.unknown_tool(error._name, error._tools)
            self.unread = ToolCall("text", error._name or "", None, problem=problem, source=error)
        self.has_calls_in_text = bool(calls)
        self.calls = [ended_with(self.reason, ToolCall("text", call["name"], call["args"])) for call in calls]


def _declines(message: Any) -> bool:
    """Whether it has OpenAI's `refusal`. A call that is quoted there is the one that the model will not make."""
    return any(field(each, "refusal") for item in as_list(message) for each in (item, *blocks_of(item)))


def _after_fallback(message: Any, text: str) -> str:
    """The text without that of a model that declined, whose calls do not run."""
    declined, served = split_at_fallback(blocks_of(message) or as_list(message))
    return text_of(entries_of(served)) if declined else text


def entries_of(message: Any) -> list[Json]:
    return [{"text": each} if isinstance(each, str) else dict(members(each)) for each in as_list(message)]


def has_speaker(item: Any) -> bool:
    """LangChain's messages have a type in place of a role."""
    return field(item, "role") is not None or field(item, "type") in ("ai", "AIMessageChunk", "human", "system", "tool")


def is_said_by_model(message: Any) -> bool:
    if (role := field(message, "role")) is not None:
        return role in ("assistant", "model")
    is_message = not members(message).keys().isdisjoint(("content", "parts", "tool_calls"))
    return is_message and field(message, "type") not in ("human", "system", "tool")
