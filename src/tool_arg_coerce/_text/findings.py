"""The scanner's account of a reply: its passages of calls, the prose between them, and what is not to be shown."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from . import landmarks
from .choosing import CALL_MARK, Passage, encloses_call, quotes_marked_call
from .cursor import Cursor
from .landmarks import Block, Kind


class Piece(NamedTuple):
    """A stretch of a reply that is not plain prose."""

    start: int
    end: int
    kind: Kind


@dataclass
class State:
    """What the scanner carries from one move to the next. A stream keeps a copy, to go on from there."""

    formats: frozenset[str]
    block: Block | None = None  # the one that the cursor is in
    starts_line: bool = True
    follows_call: bool = False
    is_answered: bool = False  # ReAct's "Final Answer:" has been seen
    follows_reasoning: bool = False  # and nothing else has come since
    answer_closer: str = ""  # the tag that will end the answer, if one opened it
    has_marked_call: bool = False
    has_prompt: bool = False  # the text opened with it
    is_past_own_turn: bool = False  # the model has made up a call's result, or the user's next message
    has_prose: bool = False  # in text that a stream has left behind
    prose_start: int = 0

    def copy(self) -> "State":
        return State(**vars(self))


class Findings:
    """What has been found up to the cursor. Each stretch that is noted ends at the cursor."""

    def __init__(self, cursor: Cursor, state: State) -> None:
        self._cursor, self._text, self._state = cursor, cursor.text, state
        self._prose = ["…"] if state.has_prose else []  # since the last passage
        self.passages: list[Passage] = []
        self.pieces: list[Piece] = []
        self.unknown_markers: list[tuple[int, int]] = []  # where each starts, and where its call does
        self.has_leak = False  # among the passages, even if it has since proved to be a draft
        self.answer_start = 0  # All that comes before it was reasoning, whose opener was in the prompt.

    def add(self, passage: Passage, start: int) -> None:
        self._set_aside(start)
        if passage.is_marked:
            self.pieces.append(Piece(start, self._cursor.position, "call"))
        if (passage.calls or passage.error) and not self._state.is_past_own_turn:
            passage.start, passage.end = start, self._cursor.position
            passage.lead_in, self._prose = "".join(self._prose), []
            self.passages.append(passage)
            self.has_leak |= passage.is_leak

    def hide(self, start: int, kind: Kind) -> None:
        """Note a stretch that is not for a person to see."""
        self.pieces.append(Piece(start, self._cursor.position, kind))
        self._set_aside(start)

    def begin_answer(self, closer: re.Match[str]) -> None:
        """Note a `</think>` whose opener was in the prompt. All that came before it was reasoning."""
        self.pieces.append(Piece(*closer.span(), "markup"))
        self.passages, self.unknown_markers, self._prose, self.answer_start = [], [], [], closer.start()
        state = self._state
        state.starts_line, state.follows_reasoning, state.prose_start = True, True, closer.end()
        state.is_answered = state.has_marked_call = state.is_past_own_turn = state.has_prose = False

    def is_quoted(self, start: int) -> bool:
        """Whether the words before a marker point straight at it, as "For example:" does."""
        lead_in = self._text[max(self._state.prose_start, start - 200) : start].rstrip()
        self._cursor.budget.spend(min(len(lead_in), 120))
        return bool(lead_in) and quotes_marked_call(lead_in)

    def note_enclosed_calls(self) -> None:
        """Once the reply has ended, note whether a marked call lies within a quotation, which may open far from it."""
        marked = {each.start: each for each in self.passages if each.is_marked}
        if not marked or not any(each.lead_in for each in self.passages):
            return
        parts: list[str] = []
        position = self.answer_start
        for start, end, kind in self.pieces:
            # The closing tags after a call stay, since one may end a quotation.
            if start >= position and not (kind == "call" and landmarks.CALL_CLOSERS.match(self._text, start, end)):
                stand_in = "\n" if kind != "call" else CALL_MARK if start in marked else ""
                parts += self._text[position:start].replace(CALL_MARK, " "), stand_in
                position = end
        if encloses_call("".join(parts) + self._text[position:].replace(CALL_MARK, " ")):
            for passage in marked.values():
                passage.may_be_quoted = True

    def trailing_prose(self) -> str:
        """The prose since the last passage."""
        position = self._cursor.position
        return "".join(self._prose) + self._text[self.filler_end(position) : position]

    def has_trailing_prose(self) -> bool:
        return bool(self._prose) or self.filler_end(self._cursor.position) < self._cursor.position

    def filler_end(self, limit: int) -> int:
        """The end of the blanks, separators and stop tokens that follow the last stretch that was noted."""
        filler = landmarks.FILLER.match(self._text, self._state.prose_start, limit)
        return filler.end() if filler else limit

    def checkpoint(self) -> State:
        """The state from which another scanner can go on at the cursor."""
        state = self._state.copy()
        state.has_prose = state.has_prose or bool(self.passages) or self.has_trailing_prose()
        return state

    def _set_aside(self, start: int) -> None:
        """A stretch that is not prose ends the prose before it."""
        if self._state.prose_start < start and (prose_start := self.filler_end(start)) < start:
            self._prose.append(self._text[prose_start:start])
        self._state.prose_start = self._cursor.position
