"""One pass over a reply, from left to right, that tells calls from reasoning, code and prose.

The scanner alternates between two moves: `find_stop` passes over prose, and `read` takes in whatever begins there.
What is read as a call or as data is stepped over whole, so a marker inside a value is never seen.
"""

import re
from collections.abc import Callable

from .._base.wording import replies
from .._rules.literal import ReadError
from . import landmarks, turns, unknown
from .budget import ATTEMPT, GLANCE, JUDGEMENT, MOVE, TAG, OverBudget
from .choosing import Passage
from .cursor import Cursor, NotACall
from .findings import Findings, State
from .frames import FRAME_FORMATS, MARKER, Head, frame_at, json_body
from .landmarks import Block
from .syntax.lists import JSON_FORMATS, OPENING, read_calls, skip_unclosed_code, was_meant_as_call

_UNMARKED_FORMATS = JSON_FORMATS | {"pythonic", "plain_call"}
FORMATS = _UNMARKED_FORMATS | FRAME_FORMATS | {"harmony", "react"}


class Scanner:
    """Moves the cursor through a reply, and notes in `found` what it meets.

    A stream passes a `horizon`: the text has not ended, and from there on it may be the start of a tag.
    """

    def __init__(self, cursor: Cursor, state: State, horizon: int | None = None) -> None:
        self._cursor = cursor
        self._text = cursor.text
        self._horizon = horizon
        self._absent_closers: set[re.Pattern[str]] = set()
        self._markers: set[str] = set()  # those that this reply has used
        self._plain_tags: set[str] = set()  # tags that have proved to be prose, unless a call follows
        self.state = state
        self.found = Findings(cursor, state)
        self.awaits_closer = False  # The last move met inline code or an aside that is not closed yet.

    def scan(self) -> None:
        start = 0
        try:
            while self.find_stop():
                start = self._cursor.position
                self.read()
        except OverBudget:
            self._give_up(start)
        if self._ends_inside_marker():
            self.found.passages[-1].error = ReadError("truncated", replies.EXPECTED_CALL, len(self._text))
            self.found.hide(self.state.prose_start, "call")
        self.found.note_enclosed_calls()

    def find_stop(self) -> bool:
        """Move on to where something other than prose may begin. Returns False at the end of the text."""
        cursor, state = self._cursor, self.state
        if not (state.block or state.starts_line or state.follows_call):
            stop = landmarks.NEXT_STOP.search(self._text, cursor.position)
            while stop and self._is_plainly_prose(stop):
                cursor.budget.spend(GLANCE)
                stop = landmarks.NEXT_STOP.search(self._text, stop.end())
            cursor.position = stop.start() if stop else len(self._text)
            state.starts_line = stop is not None and (stop[0] == "\n" or stop.lastgroup == "list")
        return cursor.position < len(self._text)

    def read(self) -> None:
        """Take in what is at the cursor."""
        cursor, state = self._cursor, self.state
        cursor.budget.spend(MOVE)
        if state.block:
            self._read_block(state.block)
            return
        if state.follows_call:
            state.follows_call = False
            if closers := cursor.skip(landmarks.CALL_CLOSERS):
                self.found.hide(closers.start(), "call")
            return
        starts_line, state.starts_line = state.starts_line, False
        follows_reasoning, state.follows_reasoning = state.follows_reasoning, False
        if starts_line:
            if cursor.position == 0 and self._read_opening():
                return
            if cursor.skip(landmarks.BEFORE_PYTHON_CALL):  # No marker or label begins so.
                skip_unclosed_code(cursor)
                self._read_calls_on_line(cursor.position)
                return
            cursor.skip(landmarks.BLANK)
        start = cursor.position
        first = self._text[start : start + 2]
        if not first or (first[0] == "<" and self._read_made_up_turn()):
            return
        if follows_reasoning and (opener := cursor.skip(landmarks.ANSWER_OPENER)):
            state.answer_closer, state.starts_line = f"</{opener[1]}>", True
            self.found.hide(start, "markup")
        elif state.answer_closer and self._text.startswith(state.answer_closer, start):
            cursor.position, state.answer_closer = start + len(state.answer_closer), ""
            self.found.hide(start, "markup")
        elif first[0] in "`~" and (ticks := cursor.skip(landmarks.TICKS)):
            self._read_code(ticks, starts_line)
        elif first != "</" and (marker := cursor.skip(MARKER)):
            if not (cursor.at(landmarks.WORDS) and self._is_mid_sentence(start)):
                self._markers.add(marker[0])
                self._read_marked(marker, *frame_at(marker))
        elif first != "</" and (header := cursor.skip(turns.HARMONY_HEADER)):
            self._read_header(header)
        elif first[0] in "{cdp" and cursor.at(landmarks.LEAK):
            self._read_leak(start, starts_line)
        elif not (first[0] in "<[>◁⟦【«" and self._read_tag()):
            if starts_line:
                self._read_line()
            else:
                cursor.position += 1

    def _give_up(self, start: int) -> None:
        """Refuse a reply whose budget ran out after `start`, unless it plainly holds no call."""
        cursor, found = self._cursor, self.found
        cursor.position = start
        end = self._end_of_content()
        cursor.position = len(self._text)
        is_in_reasoning = self.state.block is not None and self.state.block.kind != "text"
        if is_in_reasoning or unknown.may_hold_call(cursor, found.passages[0].start if found.passages else start, end):
            found.add(Passage(error=ReadError("too_large", replies.DENSITY_LIMIT, start), is_marked=True), start)
        else:
            found.hide(end, "markup")

    def _is_plainly_prose(self, stop: re.Match[str]) -> bool:
        """A quick test for the stops that need no closer look: most tags, and most lines such as `body {`."""
        if self._horizon is None and landmarks.HTML_TAG.match(stop[0]):
            return True
        if stop[0] in self._plain_tags and stop[0] != self.state.answer_closer:
            return not unknown.may_precede_call(self._cursor, stop)
        return stop.lastgroup == "name" and not self._cursor.tools.named(stop["name"])

    def _is_mid_sentence(self, position: int) -> bool:
        if not self._text.endswith((" ", '"', "'", "("), 0, position):
            return False
        return not self._text[max(0, position - 80) : position].rpartition("\n")[2].isspace()

    def _is_mentioned(self, tag: re.Match[str]) -> bool:
        return self._is_mid_sentence(tag.start()) and landmarks.AFTER_MENTION.match(self._text, tag.end()) is not None

    # Reasoning, tokens and other tags

    def _read_opening(self) -> bool:
        """Read an opening that lacks its first token, because the prompt held that or the server stripped it."""
        cursor = self._cursor
        self.state.has_prompt = cursor.at(landmarks.PROMPT) is not None
        if cursor.skip(turns.TO_THE_USER) or cursor.skip(landmarks.FIRST_TOKEN):
            self.found.hide(0, "markup")
            self.state.starts_line = True
        elif cursor.at(turns.STRIPPED_ANALYSIS) and self._search(turns.END_OF_STRIPPED_ANALYSIS):
            cursor.skip(turns.STRIPPED_ANALYSIS)
            self._open(0, Block("reasoning", turns.END_OF_STRIPPED_ANALYSIS))
        elif (first := cursor.at(turns.FIRST_RECIPIENT)) and "}>>>" in self._text:
            cursor.position = first.end()
            self._read_marked(first, {"functionary"}, lambda cursor: json_body(cursor, Head(0, first[1])))
        elif cursor.at(turns.LIKELY_STRIPPED_ANALYSIS):
            cursor.is_provisional = True
        return cursor.position > 0

    def _read_made_up_turn(self) -> bool:
        """Note the header of somebody else's turn. Returns whether it ends the reply, which it does after a call.

        With no call before it, the model may only be explaining a chat template. So the rest is shown, but not run.
        """
        cursor, state = self._cursor, self.state
        header = cursor.at(landmarks.OTHERS_TURN)
        if not header or state.has_prompt or self._is_mid_sentence(header.start()):
            return False
        state.is_past_own_turn = True
        if state.has_marked_call:
            cursor.position = header.end()
            self._open(header.start(), landmarks.REST_OF_REPLY)
        return state.has_marked_call

    def _read_tag(self) -> bool:
        """Read a tag or token that is no frame's marker. Returns False if there is none."""
        cursor = self._cursor
        cursor.budget.spend(TAG)
        if opener := cursor.skip(landmarks.REASONING_OPENER):
            block = landmarks.reasoning_after(opener[0])
            if not self._is_mentioned(opener) or (
                not cursor.skip(landmarks.MENTIONED_PAIR) and self._search(block.closer)
            ):
                self._open(opener.start(), block)
        elif closer := cursor.skip(landmarks.REASONING_CLOSER):
            # In "The tag </think> ends a thought" it is only mentioned. After a call, it is safer to take it as real.
            has_calls = self.found.passages or self.state.has_marked_call
            may_be_mention = not has_calls and self._is_mid_sentence(closer.start())
            cursor.is_provisional |= may_be_mention and len(self._text) - closer.end() < 20
            if not (may_be_mention and landmarks.MENTIONED_CLOSER.match(self._text, closer.start())):
                self.found.begin_answer(closer)
        elif aside := cursor.skip(landmarks.ASIDE):
            end = self._search(landmarks.ASIDES[aside[0]])
            cursor.position, self.awaits_closer = (end or aside).end(), end is None
            if end and aside[0] != "<!--" and not self.state.has_prompt:
                self.state.is_past_own_turn |= self.state.has_marked_call
        else:
            return self._read_other_tag()
        return True

    def _read_other_tag(self) -> bool:
        """Read a special token, which is hidden, or a tag, which is prose. Either may be an unknown format's marker."""
        cursor, start = self._cursor, self._cursor.position
        cursor.budget.spend(TAG)
        token = cursor.at(landmarks.TOKEN)
        other = token or cursor.at(landmarks.OTHER_TAG)
        may_mark = other and self.state.formats == FORMATS and not cursor.at(landmarks.NO_MARKER)
        if other and may_mark and unknown.opens_call(cursor, other) and not self.found.is_quoted(start):
            self._read_unknown_call(other, token is not None)
        elif token:
            cursor.position = token.end()
            if not self._is_mentioned(token):
                self.found.hide(start, "markup")
        elif plain := other if self._text[start] != "<" else cursor.at(landmarks.ANY_TAG):
            cursor.position = plain.end()
            # A stream must see every tag, and `</s>` is a stop token only at the end.
            if self._horizon is None and plain[0] != "</s>" and not unknown.tool_in(cursor, plain):
                self._plain_tags.add(plain[0])
        return cursor.position > start

    def _read_unknown_call(self, marker: re.Match[str], is_token: bool) -> None:
        cursor = self._cursor
        cursor.position = marker.end()
        if is_token:
            self.found.hide(marker.start(), "markup")
        blank = cursor.at(landmarks.BLANK)
        assert blank is not None
        self.found.unknown_markers.append((marker.start(), blank.end()))
        # On lines of its own, the call may yet be read as an unmarked one. Otherwise its end cannot be known.
        stands_apart = "\n" in blank[0] and not self._text.startswith("<", blank.end())
        if not (stands_apart or self._proves_to_be_draft()):
            self.found.hide(marker.end() if is_token else marker.start(), "call")

    def _open(self, start: int, block: Block) -> None:
        self.found.hide(start, "markup")
        self.state.block = block

    def _read_block(self, block: Block) -> None:
        cursor, state, start = self._cursor, self.state, self._cursor.position
        cursor.budget.spend(MOVE)
        if block is landmarks.PROMPTED_REASONING and state.starts_line:  # The model may write the opener again.
            state.starts_line = False
            cursor.skip(landmarks.BLANK)
            if opener := cursor.skip(landmarks.REASONING_OPENER):
                self._open(start, landmarks.reasoning_after(opener[0]))
                return
            cursor.position = start
        closer = self._search(block.closer)
        if self._horizon is not None and not (closer and closer.end() <= self._horizon):
            # A stream will go on in this block. If a fence is never closed, a `</think>` in it ends reasoning.
            draft_end = self._search(landmarks.SET_OFF_CLOSER) if block.is_fence else None
            pause = min(draft_end.start(), self._horizon) if draft_end else self._horizon
            closer, cursor.position = None, max(start, pause)
        elif block.is_fence:
            state.block = None
            if closer:
                cursor.position = closer.end()
            else:
                self._proves_to_be_draft()
        else:
            state.block, cursor.position = None, closer.start() if closer else self._end_of_content()
        if block.kind != "text":
            self.found.hide(start, block.kind)
        if block.kind == "reasoning" and self._horizon is None and (not closer or closer[0] in turns.TURN_ENDS):
            self._refuse_calls_in(self._text[start : cursor.position])
        if closer and not block.is_fence:
            cursor.position, state.starts_line = closer.end(), True
            state.follows_reasoning = block.kind == "reasoning"
            self.found.hide(closer.start(), "markup")

    def _refuse_calls_in(self, open_reasoning: str) -> None:
        """A marked call in reasoning that never closes may be meant or a draft, so it is neither run nor ignored."""
        cursor = self._cursor
        cursor.budget.spend(ATTEMPT)
        inner = Scanner(Cursor(open_reasoning, cursor.tools, cursor.budget), State(self.state.formats))
        while inner.find_stop():
            inner.read()
            if inner.found.unknown_markers or any(each.is_marked for each in inner.found.passages[-1:]):
                error = ReadError("truncated", replies.OPEN_REASONING, cursor.position)
                self.found.add(Passage(error=error, is_marked=True), cursor.position)
                return
            if inner.state.block and inner.state.block.kind == "reasoning":  # All of this is reasoning already.
                inner.state.block = None

    def _search(self, closer: re.Pattern[str]) -> re.Match[str] | None:
        """The next such closer. One that is not found is never searched for again, which keeps the time linear."""
        found = None if closer in self._absent_closers else closer.search(self._text, self._cursor.position)
        if found is None:
            self._absent_closers.add(closer)
        return found

    def _end_of_content(self) -> int:
        """The end of the text, less the stop tokens there."""
        start = max(self._cursor.position, len(self._text) - 200)
        tokens = landmarks.LAST_STOP_TOKENS.search(self._text, start) if self._horizon is None else None
        return tokens.start() if tokens else len(self._text)

    def _proves_to_be_draft(self) -> bool:
        """Whether a later `</think>` makes all this reasoning. Moves past that closer, or else to the end."""
        closer = self._search(landmarks.SET_OFF_CLOSER)
        self._cursor.position = closer.end() if closer else self._end_of_content()
        if closer:
            self.found.begin_answer(closer)
        return closer is not None

    # Marked calls

    def _read_header(self, header: re.Match[str]) -> None:
        cursor, start = self._cursor, header.start()
        cursor.budget.spend(TAG)
        if name := turns.harmony_tool(cursor, header):
            self._read_marked(header, {"harmony"}, lambda cursor: json_body(cursor, Head(start, name)))
        elif self._is_mid_sentence(start) and header[0].partition(">")[2].startswith(" "):
            cursor.position = start + 1  # "The token <|channel|> opens a header."
            return
        else:
            self.found.hide(start, "markup")
            self.state.block = turns.harmony_block(cursor, header)
        # In harmony a real call has a header, so an unmarked one is only text for the user.
        self.state.formats -= _UNMARKED_FORMATS
        self.state.starts_line = True

    def _read_marked(self, marker: re.Match[str], formats: set[str], read: Callable[[Cursor], None]) -> None:
        cursor, state, start = self._cursor, self.state, marker.start()
        passage = Passage(formats, is_marked=True)
        passage.error = self._attempt(passage, read)
        may_be_mention = passage.error and self._is_mid_sentence(start)
        if may_be_mention and not landmarks.START_OF_BODY.match(self._text, marker.end()):
            return  # "Calls go in <tool_call> tags."
        if self.found.is_quoted(start):
            self._skip_quoted_frames()
            return
        if formats.isdisjoint(state.formats):
            return
        if passage.error and cursor.open_call and cursor.open_call[0] == len(passage.calls):
            passage.open_name = cursor.open_call[1]
        if (passage.error or "react" in formats) and self._proves_to_be_draft():
            return
        self.found.add(passage, start)
        state.follows_call = not (passage.error or cursor.at(landmarks.NEXT_OPENER))
        state.has_marked_call |= bool(passage.calls)

    def _attempt(self, passage: Passage, read: Callable[[Cursor], None]) -> ReadError | None:
        """Read calls into the passage, and return the error that stopped that."""
        cursor = self._cursor
        cursor.budget.spend(ATTEMPT)
        cursor.calls, cursor.open_call = passage.calls if passage.error is None else [], None
        try:
            read(cursor)
        except ReadError as error:
            if error.position >= len(self._text):
                cursor.position = len(self._text)
            return error.with_traceback(None)
        return None

    def _skip_quoted_frames(self) -> None:
        """The frames that follow a quoted one directly are part of the quotation."""
        cursor, end = self._cursor, self._cursor.position
        while cursor.skip(landmarks.FILLER) and self._read_frame(Passage()):
            end = cursor.position
        after_filler, cursor.position = cursor.position, end
        cursor.position = min(after_filler, self._end_of_content())  # The reply's stop token is no part of it.

    def _read_frame(self, passage: Passage) -> bool:
        marker = self._cursor.skip(MARKER)
        if marker:
            formats, read = frame_at(marker)
            passage.formats |= formats
            error = self._attempt(passage, read)
            passage.error = passage.error or error
        return marker is not None

    def _ends_inside_marker(self) -> bool:
        """Whether a whole call is followed by the first letters of another's marker, and nothing else."""
        last = self.found.passages[-1] if self.found.passages else None
        if not (last and last.is_marked) or last.error:
            return False
        start = self.found.filler_end(len(self._text))
        rest = self._text[start:]
        # Some closers begin as their openers do, so the call must have been closed, if its format closes calls.
        is_closed = rest.startswith("[") or self._text[:start].rstrip().endswith(">")
        return is_closed and len(rest) > 2 and any(marker.startswith(rest) for marker in self._markers)

    # Unmarked calls and code

    def _read_line(self) -> None:
        cursor, state, start = self._cursor, self.state, self._cursor.position
        cursor.budget.spend(MOVE)
        state.is_answered |= self._text.startswith("Final Answer:", start)
        action = None if state.is_answered else cursor.at(turns.REACT_ACTION)
        if action and turns.is_action(cursor, action):
            cursor.position = action.end()
            self._read_marked(action, {"react"}, lambda cursor: turns.read_action(cursor, action))
            return
        if cursor.skip(landmarks.LABEL):
            cursor.skip(landmarks.BLANK_BEFORE_FENCE)
            if ticks := cursor.skip(landmarks.TICKS):
                self._read_code(ticks, True, start)
                return
        if cursor.at(landmarks.LEAK):
            self._read_leak(start, True)
        else:
            self._read_calls_on_line(start)

    def _read_leak(self, start: int, starts_line: bool) -> None:
        """Unlike other unmarked calls, a leak is noted even within a line, so that it is not taken for an answer."""
        cursor = self._cursor
        cursor.budget.spend(JUDGEMENT)
        passage = Passage(is_leak=not self.found.is_quoted(start))
        is_apart = cursor.skip(landmarks.DECLARATION) is None and starts_line
        while self._read_unmarked(passage):
            if is_apart and self._add_if_line_ends(passage, start):
                return
            cursor.skip(landmarks.SEPARATOR)
        # A broken leak has no sure end, and may have taken in a marked call. Its error then counts whatever the prose.
        passage.is_marked = bool(passage.error and landmarks.ANY_MARKUP.search(self._text, start, cursor.position))
        is_wanted = passage.is_leak and not passage.formats.isdisjoint(self.state.formats)
        if passage.is_marked or (is_wanted and (passage.calls or passage.error)):
            passage.is_amid_prose = True
            self.found.add(passage, start)
        cursor.position = max(cursor.position, start + 1)

    def _read_calls_on_line(self, start: int) -> None:
        passage = Passage()
        while self._read_unmarked(passage) and not self._add_if_line_ends(passage, start):
            self._cursor.skip(landmarks.SEPARATOR)

    def _add_if_line_ends(self, passage: Passage, start: int) -> bool:
        line_end = self._cursor.skip(landmarks.LINE_END)
        if line_end and not passage.formats.isdisjoint(self.state.formats):
            passage.comment = line_end["comment"] or ""
            self.found.add(passage, start)
        return line_end is not None

    def _read_unmarked(self, passage: Passage) -> bool:
        """Whether a call, whole or broken, was at the cursor."""
        cursor, start = self._cursor, self._cursor.position
        if not cursor.at(OPENING):
            cursor.skip(landmarks.BRACKETS)
            return False
        count = len(passage.calls)
        error = self._attempt(passage, lambda cursor: read_calls(cursor, passage.formats))
        passage.may_be_code |= "plain_call" in passage.formats
        if error is None:
            return True
        is_envelope = passage.is_leak and self._text[start] == "{"  # which may be cut before any name
        is_meant = len(passage.calls) > count or ((count or is_envelope) and error.code == "truncated")
        if isinstance(error, NotACall) or not (is_meant or was_meant_as_call(cursor, start)):
            return False
        passage.error = passage.error or error
        cursor.skip(landmarks.REST_OF_BROKEN_CALL)
        if error.code != "malformed" or self._ends_like_call(cursor.position):
            return True
        # A stray quote in a long value leaves the rest of the call looking like prose.
        is_first = not self.found.passages and start - self.state.prose_start < 100
        opens_reply = is_first and self.found.filler_end(start) == start
        if opens_reply and self._text[start] in "[{" and self._ends_like_call(len(self._text)):
            return not self._proves_to_be_draft()
        return False

    def _ends_like_call(self, end: int) -> bool:
        return landmarks.END_OF_CALL.search(self._text, max(0, end - 60), end) is not None

    def _read_code(self, ticks: re.Match[str], starts_line: bool, label_start: int | None = None) -> None:
        """A fence or inline code counts if calls fill it and it stands alone. Any other is stepped over."""
        cursor = self._cursor
        is_block = bool(ticks[1]) and (starts_line or cursor.at(landmarks.END_OF_FENCE_OPENER) is not None)
        if is_block or starts_line:
            cursor.budget.spend(TAG)
            passage = Passage(is_fenced=True)
            if self._is_filled_with_calls(passage, ticks[1] or ticks[0]):
                if ticks[2] == "tool_code":
                    passage.formats.add("gemma")
                self._add_if_line_ends(passage, ticks.start() if label_start is None else label_start)
                return
        if is_block:
            self.state.block = landmarks.fence_after(ticks[1])
        elif not cursor.skip(landmarks.DOUBLED_INLINE_CODE if ticks[0] == "``" else landmarks.INLINE_CODE):
            self.awaits_closer = self._horizon is not None and self._text.find("\n", cursor.position) < 0
            if cursor.at(MARKER):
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
