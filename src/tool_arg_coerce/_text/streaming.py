"""The entry point for a reply that arrives in parts."""

from collections.abc import Collection
from typing import Any

from typing_extensions import Unpack

from .._base.wording import replies
from .._options import Options
from .._providers.replies import ending_of, stop_problem
from .errors import ParseError
from .following import Follower
from .given import GivenTools
from .parsing import Parser, check_length, check_type
from .reply import Display, Reply, ReplyEvent


class ReplyStream:
    """Follows a reply as it is written: prose and reasoning at once, and the calls at the end.

    Only what may begin a call is held back. Calls come from `close` alone, since later text can revoke one, and it
    returns just what `parse_reply` does, however the text was cut into deltas.

    All the rest of a reply waits for `close` after unmarked calls that open it, after a call in a server's own notation
    such as `default_api:`, and after a `</think>` in a fence that stays open. The start of a call in a server's
    notation may be shown as text: a stray word before it, or a message with over 400 characters before its calls.

    >>> stream = ReplyStream()
    >>> stream.feed("One moment. <tool")
    [ReplyEvent(kind='text', text='One moment.', name=None)]
    >>> stream.feed('_call>{"name": "get_tide", "argu')
    [ReplyEvent(kind='call', text='', name='get_tide')]
    >>> stream.feed('ments": {"port": "Oban"}}</tool_call>')
    []
    >>> stream.close("stop").calls
    [{'name': 'get_tide', 'args': {'port': 'Oban'}}]

    Args:
        in_reasoning: The prompt opened a reasoning tag, such as `<think>`. Without this, such reasoning is shown as
            text until its closing tag, and only the `Reply` has it right.

    The other arguments are those of `parse_tool_calls`.

    Attributes:
        held_back: Set by `close`, even if it raises: the last events, for what was held and proved to be no call.
    """

    held_back: list[ReplyEvent]

    def __init__(
        self,
        tools: GivenTools = None,
        *,
        in_reasoning: bool = False,
        coerce: bool = True,
        formats: Collection[str] | None = None,
        **options: Unpack[Options],
    ) -> None:
        self.held_back = []
        self._parser = Parser(tools, coerce, formats, options, in_reasoning)
        self._display = Display()
        self._follower = Follower(self._parser.tools, self._parser.first_state(), self._display)
        self._deltas: list[str] = []
        self._length = 0
        self._is_closed = False

    def feed(self, delta: str) -> list[ReplyEvent]:
        """Take the next part of the text, and return what can now be shown.

        Raises:
            ParseError: The reply has grown `too_large`. Any other fault is raised by `close`.
            ValueError: The stream is closed.
        """
        self._require_open()
        check_type(delta)
        self._length += len(delta)
        check_length(self._length)
        self._deltas.append(delta)
        return self._follower.feed(delta)

    def close(self, finish_reason: Any = None) -> Reply:
        """End the stream, and parse the whole reply.

        Args:
            finish_reason: Why the model stopped, in any provider's spelling. Some cuts leave no trace in the text, such
                as one between two calls.

        Raises:
            ParseError: As for `parse_tool_calls`; and `truncated` under a reason such as `length` or `content_filter`,
                or for calls under a reason that is not known.
            ValueError: The stream is closed.
        """
        self._require_open()
        self._is_closed = True
        check_length(self._length)
        reading = self._parser.read("".join(self._deltas))
        self.held_back = list(reading.events(self._display))
        if ending_of(finish_reason) in ("finished", "unknown"):
            reply = reading.reply()
            # Under a reason that is not known, an answer is still an answer.
            if not reply.calls or not stop_problem(finish_reason):
                return reply
            raise ParseError("truncated", self._length, reply.calls, reason=replies.BROKEN_OFF)
        try:
            calls = reading.calls()
        except ParseError as error:
            calls = error.calls
        raise ParseError("truncated", self._length, calls, reason=replies.BROKEN_OFF)

    def _require_open(self) -> None:
        if self._is_closed:
            raise ValueError("The stream is closed; make a new one for each reply")
