"""A reply taken apart: what a person should see, the reasoning, and the calls."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from .findings import Piece


@dataclass(frozen=True, slots=True)
class Reply:
    """What `parse_reply` and `ReplyStream.close` return.

    Attributes:
        text: What a person should see: no calls, special tokens or reasoning. Code samples stay.
        reasoning: The model's reasoning without its tags, or `""`.
        calls: The calls in order, each as `{"name": ..., "args": ...}`.
    """

    text: str
    reasoning: str
    calls: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class ReplyEvent:
    """Something that a `ReplyStream` has to show.

    Attributes:
        kind: `"text"`, `"reasoning"`, or `"call"` when the model has begun a marked call.
        text: For text and reasoning, the next part of it.
        name: For a call, its tool. This is news only: the call may yet be cut off or revoked.
    """

    kind: Literal["text", "reasoning", "call"]
    text: str = ""
    name: str | None = None


class Display:
    """Turns a reply into text and reasoning, from left to right. A stream feeds it by parts, to the same effect."""

    def __init__(self) -> None:
        self.position = 0  # in the whole reply; all before it has been dealt with
        self.first_call: int | None = None  # where the first call that was passed over begins
        self._flows = {"text": _Flow(), "reasoning": _Flow()}

    def show(
        self, text: str, offset: int, end: int, pieces: Iterable[Piece], answer_start: int
    ) -> Iterator[ReplyEvent]:
        """Go on up to `end`. `text` is the reply from `offset` on, and the other places are places in `text`."""
        for piece in [*pieces, Piece(end, end, "markup")]:
            for stop, kind in ((min(piece.start, end), "text"), (min(piece.end, end), piece.kind)):
                start = self.position - offset
                if stop <= start:
                    continue
                self.position = stop + offset
                if kind == "call" and self.first_call is None:
                    self.first_call = start + offset
                is_reasoning = kind == "reasoning" or (kind != "markup" and start < answer_start)
                if is_reasoning or kind == "text":
                    shown_as: Literal["text", "reasoning"] = "reasoning" if is_reasoning else "text"
                    if part := self._flows[shown_as].add(text[start:stop], start + offset):
                        yield ReplyEvent(shown_as, part)


class _Flow:
    """Joins the parts of the text, or of the reasoning, with no blanks at either end.

    Where something was taken out, the blanks around it would add up. The widest of them stands in for all.
    """

    def __init__(self) -> None:
        self._end = 0  # of the last part
        self._has_begun = False
        self._blanks: list[str] = []  # since the last visible character or the last gap, whichever is later
        self._widest: str | None = None  # of the blanks before gaps; None if there has been no gap

    def add(self, part: str, start: int) -> str:
        """What can be shown now. Blanks at the end wait until something follows them."""
        if start != self._end:
            self._widest, self._blanks = self._wider("".join(self._blanks)), []
        self._end = start + len(part)
        visible = part.strip()
        if not visible:
            self._blanks.append(part)
            return ""
        first = len(part) - len(part.lstrip())
        blank = "".join(self._blanks) + part[:first]
        if self._widest is not None:
            blank = self._wider(blank) or "\n"
        shown = blank + visible if self._has_begun else visible
        self._has_begun, self._blanks, self._widest = True, [part[first + len(visible) :]], None
        return shown

    def _wider(self, blank: str) -> str:
        return max(blank, self._widest or "", key=lambda each: (each.count("\n"), bool(each)))
