"""One pass over a reply, from left to right, that tells calls from reasoning, code and prose.

Whatever is read as a call or as data is stepped over whole, so a marker inside a value is never seen.
"""

import re
from collections.abc import Callable

from .._base.wording import replies
from .._rules.literal import ReadError
from . import landmarks
from .calls import NotACall, Passage
from .cursor import Cursor
from .frames import FRAMES, MARKER, frame_of
from .lead_ins import quotes_marked_call
from .syntax.lists import JSON_FORMATS, OPENING, read_calls, was_meant_as_call
from .turns import HARMONY_HEADER, REACT_ACTION, is_action, read_action, read_harmony_message

_UNMARKED_FORMATS = JSON_FORMATS | {"pythonic", "plain_call"}
FORMATS = _UNMARKED_FORMATS.union({"harmony", "react"}, *(each.formats.split() for each in FRAMES))


class Scanner:
    """`passages` are what `scan` found, and `trailing_prose` says whether prose follows the last."""

    def __init__(self, cursor: Cursor, formats: frozenset[str]) -> None:
        self._cursor = cursor
        self._text = cursor.text
        self._formats = formats
        self._prose: list[str] = []
        self._prose_start = 0
        self._absent_closers: set[str] = set()
        self._unclosed_fences: dict[str, int] = {}  # the shortest of each character
        self._markers: set[str] = set()  # as this reply writes them
        self._is_answered = False
        self.passages: list[Passage] = []
        self.trailing_prose = False

    def scan(self) -> None:
        cursor, text = self._cursor, self._text
        starts_line = True
        while cursor.position < len(text):
            if starts_line:
                cursor.skip(landmarks.BLANK)
            elif stop := landmarks.NEXT_STOP.search(text, cursor.position):
                cursor.position = stop.start()
                if stop[0] == "\n":
                    starts_line = True
                    continue
            else:
                break
            starts_line = self._step(starts_line)
        if self._ends_inside_marker():
            self.passages[-1].error = ReadError("truncated", replies.EXPECTED_CALL, len(text))
        self._set_aside(len(text), len(text))
        self.trailing_prose = bool(self._prose)

    def _ends_inside_marker(self) -> bool:
        """Whether a whole call is followed by the first letters of another's marker, and nothing else."""
        if not self.passages or not self.passages[-1].is_marked or self.passages[-1].error:
            return False
        start = self._filler_end(len(self._text))
        rest = self._text[start:]
        # Some closers begin as their openers do, so the call must have been closed, if its format closes calls.
        is_closed = rest.startswith("[") or self._text[:start].rstrip().endswith(">")
        return is_closed and len(rest) > 2 and any(marker.startswith(rest) for marker in self._markers)

    def _step(self, starts_line: bool) -> bool:
        """Read what is at the cursor. Returns whether what follows stands as if at the start of a line."""
        cursor, start = self._cursor, self._cursor.position
        if marker := cursor.skip(MARKER):
            frame, name = frame_of(marker)
            self._read_marked(marker, frame.formats, lambda: frame.body(cursor, name, start))
        elif tag := cursor.skip(landmarks.REASONING_TAG):
            return self._skip_reasoning(tag)
        elif aside := cursor.skip(landmarks.ASIDE):
            cursor.position = self._end_of(landmarks.ASIDES[aside[0]]) or cursor.position
        elif header := cursor.skip(HARMONY_HEADER):
            self._read_marked(header, "harmony", lambda: read_harmony_message(cursor, header))
            # Harmony addresses every call, so one that is only spelled out in a message is for the user to read.
            self._formats = self._formats - _UNMARKED_FORMATS
            return True
        elif ticks := cursor.skip(landmarks.TICKS):
            self._read_code(ticks, starts_line)
        elif starts_line:
            self._read_line()
        else:
            cursor.position += 1
        return False

    def _set_aside(self, start: int, end: int) -> None:
        """Note that this stretch is not prose, and so that what came before it was."""
        if (prose_start := self._filler_end(start)) < start:
            self._prose.append(self._text[prose_start:start])
        self._prose_start = end

    def _filler_end(self, limit: int) -> int:
        filler = landmarks.FILLER.match(self._text, self._prose_start, limit)
        return filler.end() if filler else limit

    def _add(self, passage: Passage, start: int) -> None:
        if passage.formats.isdisjoint(self._formats):
            return
        self._set_aside(start, self._cursor.position)
        if passage.calls or passage.error:
            passage.lead_in, self._prose = "".join(self._prose), []
            self.passages.append(passage)

    def _attempt(self, passage: Passage, read: Callable[[], None]) -> ReadError | None:
        self._cursor.calls = passage.calls if passage.error is None else []
        try:
            read()
        except ReadError as error:
            if error.position >= len(self._text):
                self._cursor.position = len(self._text)
            return error
        return None

    def _skip_reasoning(self, tag: re.Match[str]) -> bool:
        text, closer = self._text, landmarks.REASONING.get(tag[0])
        if closer is None:  # The opener was in the prompt, so all that came before was a draft.
            self.passages, self._prose, self._prose_start, self._is_answered = [], [], tag.end(), False
            return True
        end = self._end_of(closer)
        if end is None and self._is_mid_sentence(tag.start()) and self._cursor.at(landmarks.MENTIONED_TAG):
            return False
        self._cursor.position = end or len(text)
        self._set_aside(tag.start(), self._cursor.position)
        return True

    def _end_of(self, closer: str) -> int | None:
        """The place after the next such closer."""
        found = -1 if closer in self._absent_closers else self._text.find(closer, self._cursor.position)
        if found < 0:
            self._absent_closers.add(closer)
            return None
        return found + len(closer)

    def _skip_to_answer(self) -> None:
        """Nothing more counts, unless all this turns out to have been reasoning."""
        closer = landmarks.SET_OFF_CLOSER.search(self._text, self._cursor.position)
        self._cursor.position = closer.start() if closer else len(self._text)

    def _is_mid_sentence(self, position: int) -> bool:
        before = self._text[max(0, position - 80) : position].rpartition("\n")[2]
        return before.endswith((" ", '"', "'", "(")) and not before.isspace()

    def _read_marked(self, marker: re.Match[str], formats: str, read: Callable[[], None]) -> None:
        text, start = self._text, marker.start()
        passage = Passage(set(formats.split()), is_marked=True)
        passage.error = self._attempt(passage, read)
        if passage.error and self._is_mid_sentence(start) and not landmarks.START_OF_BODY.match(text, marker.end()):
            return
        if start > self._prose_start and quotes_marked_call(text[max(self._prose_start, start - 200) : start]):
            self._skip_quoted_frames()
            return
        if passage.formats.isdisjoint(self._formats):
            return
        self._add(passage, start)
        self._markers.add(marker[0])
        if passage.error or formats == "react":
            self._skip_to_answer()

    def _skip_quoted_frames(self) -> None:
        """The frames that follow a quoted one directly are part of the quotation."""
        while self._cursor.skip(landmarks.FILLER) and self._read_frame(Passage()):
            pass

    def _read_frame(self, passage: Passage) -> bool:
        cursor = self._cursor
        marker = cursor.skip(MARKER)
        if marker:
            frame, name = frame_of(marker)
            passage.formats.update(frame.formats.split())
            error = self._attempt(passage, lambda: frame.body(cursor, name, marker.start()))
            passage.error = passage.error or error
        return marker is not None

    def _read_line(self) -> None:
        cursor, start = self._cursor, self._cursor.position
        self._is_answered |= self._text.startswith("Final Answer:", start)
        action = None if self._is_answered else cursor.at(REACT_ACTION)
        if action and is_action(cursor, action):
            cursor.position = action.end()
            self._read_marked(action, "react", lambda: read_action(cursor, action))
            return
        if cursor.skip(landmarks.LABEL) and (ticks := cursor.skip(landmarks.TICKS)):
            self._read_code(ticks, True)
            return
        passage = Passage()
        while self._read_unmarked(passage):
            if cursor.skip(landmarks.LINE_END):
                self._add(passage, start)
                return
            cursor.skip(landmarks.SEPARATOR)

    def _read_unmarked(self, passage: Passage) -> bool:
        """Whether a call, whole or broken, was at the cursor."""
        cursor, start = self._cursor, self._cursor.position
        if not cursor.at(OPENING):
            cursor.skip(landmarks.BRACKETS)
            return False
        count = len(passage.calls)
        error = self._attempt(passage, lambda: read_calls(cursor, passage.formats))
        passage.may_be_code |= "plain_call" in passage.formats
        if error is None:
            return True
        follows_call = len(passage.calls) > count or (count and error.code == "truncated")
        if isinstance(error, NotACall) or not (follows_call or was_meant_as_call(cursor, start)):
            return False
        passage.error = passage.error or error
        cursor.skip(landmarks.REST_OF_BROKEN_CALL)
        if error.code != "malformed" or self._ends_like_call(cursor.position):
            return True
        # A stray quote in a long value leaves the rest of the call looking like prose.
        opens_reply = not self.passages and start - self._prose_start < 100 and self._filler_end(start) == start
        if opens_reply and self._text[start] in "[{" and self._ends_like_call(len(self._text)):
            self._skip_to_answer()
            return True
        return False

    def _ends_like_call(self, end: int) -> bool:
        return landmarks.END_OF_CALL.search(self._text, max(0, end - 60), end) is not None

    def _read_code(self, ticks: re.Match[str], starts_line: bool) -> None:
        """A fence or inline code counts if calls fill it and it stands alone. Any other is stepped over."""
        cursor, start = self._cursor, ticks.start()
        is_block = bool(ticks[1]) and (starts_line or cursor.at(landmarks.END_OF_FENCE_OPENER) is not None)
        if is_block or starts_line:
            passage = Passage(is_fenced=True)
            if self._is_filled_with_calls(passage, ticks[1] or ticks[0]):
                if ticks[2] == "tool_code":
                    passage.formats.add("gemma")
                if cursor.skip(landmarks.LINE_END):
                    self._add(passage, start)
                return
        if is_block:
            self._skip_fence(ticks[1])
        elif not cursor.skip(landmarks.INLINE_CODE) and cursor.at(MARKER):
            self._skip_quoted_frames()

    def _is_filled_with_calls(self, passage: Passage, closer: str) -> bool:
        cursor = self._cursor
        while cursor.skip(landmarks.FILLER) and cursor.position < len(self._text):
            if self._text.startswith(closer, cursor.position):
                cursor.position += len(closer)
                return True
            if not (self._read_frame(passage) or self._read_unmarked(passage)):
                return False
        return True

    def _skip_fence(self, opener: str) -> None:
        cursor = self._cursor
        if len(opener) < self._unclosed_fences.get(opener[0], len(self._text)):
            for closer in landmarks.FENCE_CLOSER.finditer(self._text, cursor.position):
                if closer[1].startswith(opener):
                    cursor.position = closer.end()
                    return
            self._unclosed_fences[opener[0]] = len(opener)
        self._skip_to_answer()
