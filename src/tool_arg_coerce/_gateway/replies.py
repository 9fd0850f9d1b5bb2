"""`Reply`, the base of each protocol's reply on its way to the client, and `Prose`, its text while that streams."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from httpx2 import ServerSentEvent as Event

from .._providers.replies import ending_of
from .._providers.wire import Json
from .._text.following import Follower
from .._text.parsing import Parser
from .._text.reply import Display
from .judging import Call, Judgement
from .settings import GatewayError

NO_REASON = "interrupted"  # stands for the stop reason that a stream did not give, so that no call passes


class UpstreamError(GatewayError):
    """An error that the upstream sent under a status of 200. `body` is the JSON text to pass on."""

    def __init__(self, body: str) -> None:
        super().__init__(502, "the upstream sent an error")
        self.body = body


class Prose:
    """Lets text through as it was written, up to what may be a call. With no parser, it holds nothing back."""

    def __init__(self, parser: Parser | None) -> None:
        self._parser, self._display = parser, Display()
        self._follower: Follower | None = None  # made for the first text, which many replies do not have
        self._shown: list[str] = []
        self.length = 0  # of what has been shown
        self.held = ""

    def feed(self, delta: str) -> str:
        self.held += delta
        if not self._parser:
            return self.release()
        self._follower = self._follower or Follower(self._parser.tools, self._parser.first_state(), self._display)
        self._follower.feed(delta)
        display = self._display
        end = (display.position if display.first_call is None else display.first_call) - self.length
        # Blanks alone wait, since they are dropped if a call follows.
        return self.release(end) if end > 0 and (self.length or self.held[:end].strip()) else ""

    def release(self, end: int | None = None) -> str:
        text = self.held[:end]
        self.held = self.held[len(text) :]
        self._shown.append(text)
        self.length += len(text)
        return text

    def holds_call(self) -> bool:
        """For text that has ended."""
        return bool(
            self.held and self._parser and self._parser.read("".join(self._shown) + self.held).has_evident_calls()
        )


class Reply(ABC):
    """One reply, whole or streamed. A method that is given what does not fit the protocol may raise anything.

    Attributes:
        data: The reply as JSON, which is what gets judged. A stream is put together here.
        is_live: Whether events are passed on as they come. That ends with the first call, or with the stop reason.
        is_regular: False if a client might put the calls together otherwise than we do. They are then written anew.
        has_ended: Whether the stream's last event has come.
    """

    provider: ClassVar[str]
    path: ClassVar[str]  # how the path of its requests ends
    error_event: ClassVar[str] = "message"

    def __init__(self, parser: Parser | None, is_live: bool) -> None:
        self.data: Json = {}
        self.is_live, self.is_regular, self.has_ended = is_live, True, False
        self._parser, self._prose = parser, Prose(parser)
        self._held: list[Event] = []

    @abstractmethod
    def read(self, text: str) -> None:
        """Take a reply that was not streamed."""

    @abstractmethod
    def feed(self, event: Event) -> list[Event]:
        """Take a stream's next event, and return those that the client may have now."""

    @abstractmethod
    def end(self) -> bool:
        """Finish `data` when the stream is over. Returns whether it gave a stop reason."""

    @abstractmethod
    def calls(self) -> list[Call]:
        """As a client would read them, if they went on as they came."""

    @abstractmethod
    def rest_as_sent(self) -> list[Event]: ...

    @abstractmethod
    def mend(self, judgement: Judgement) -> None:
        """Put the judgement's calls in place of any others, with a stop reason to match."""

    @abstractmethod
    def go_on_with(self, repair: "Reply") -> None:
        """Add the text and the calls of a later reply, which is mended too, and end as that does."""

    @abstractmethod
    def add_text(self, text: str) -> None: ...

    @abstractmethod
    def as_text(self) -> str: ...

    @abstractmethod
    def as_events(self) -> list[Event]:
        """What the client has not been sent of the mended reply."""

    def _hold(self, event: Event) -> list[Event]:
        self.is_live = False
        self._held.append(event)
        return []

    def add_usage(self, repair: "Reply") -> None:
        if usage := _added(self.data.get("usage"), repair.data.get("usage")):
            self.data["usage"] = usage


def worse_reason(earlier: Any, later: Any) -> Any:
    """Once a stream has said that it was cut off, a later "stop" does not undo that."""
    return later if later and ending_of(earlier or None) == "finished" else earlier


def reason_after(judgement: Judgement, reason: Any, for_calls: str, for_answer: str) -> Any:
    """A client still hears that a reply was cut off or blocked."""
    if judgement.calls:
        return for_calls if judgement.are_in_text or reason in (None, "function_call") else reason
    is_kept = ending_of(reason) in ("truncated", "blocked") or (not judgement.refusal and reason != NO_REASON)
    return reason if is_kept else for_answer


def cut_calls_out(holders: list[Json], key: str, judgement: Judgement) -> None:
    """Take the calls off the end of a text, which may be spread over several holders."""
    remaining, last = judgement.calls_length, None
    for holder in reversed(holders):
        if remaining > 0 and isinstance(text := holder.get(key), str):
            holder[key], remaining, last = text[: max(0, len(text) - remaining)], remaining - len(text), holder
    if last is not None:
        last[key] += judgement.after


def _added(first: Any, second: Any) -> Any:
    if isinstance(first, dict) and isinstance(second, dict):
        return {key: _added(first.get(key), second.get(key)) for key in first | second}
    kinds = {type(first), type(second)}
    return first + second if kinds <= {int, float} or kinds == {list} else first if second is None else second
