"""Deciding what can be shown of a reply that has not ended.

There is no second parser here. The scanner is run on the text that is held, and each of its moves that more text cannot
change is *settled*: what the move passed over is shown, and never scanned again. A move that is not settled, such as
one into a call that has not ended, is tried again later.
"""

import re

from . import landmarks
from .budget import OverBudget
from .choosing import Passage, choose
from .cursor import NAME, Cursor
from .findings import State
from .frames import DSML
from .reply import Display, ReplyEvent
from .scanning import Scanner
from .tools import KnownTools

_CONTEXT = 200  # how far the scanner looks back, as for "For example:"
_LONGEST_START = 400  # of a marker, or of a line that may be a call

# Scanning the held text again at each delta would take quadratic time. So each character that is fed earns credit, and
# scanning more than `_SHORT` characters costs some. Inside a call, credit is saved for the deltas that may end it, so
# that what follows a long call is still shown at once.
_SHORT = 100
_CREDIT_PER_CHARACTER = 8
_SCANS_IN_RESERVE = 6
_USUAL_WORK = 200  # A scan of dense markup takes more, and pays for that too.
_MAY_END_CALL = re.compile(
    r"(?i:calls?|invoke|function|action|end|eo[tm]|suffix|arguments)(?:[|｜:▁_<][^>\s]{0,30})?[>\]]"
    r'|>>>|name": ?"[^"]+"|\), \w+\(|\}, \{"[^"]+":'
)
_HINT_ENDS = frozenset('>]"(:')  # the last characters of those


def _start_of(word: str) -> str:
    """A pattern for the first letter of a word, its first two, and so on up to all of it."""
    return "".join(f"(?:{re.escape(each)}" for each in word) + ")?" * (len(word) - 1) + ")"


# What the end of the text may be the start of. Where such a start begins is the *horizon*, and nothing past it is read.
_TAG = (
    r"<(?:/?[\w|｜][\w|｜▁:.=-]{0,60}(?: [\w|-]{0,30}){0,2}(?:=[^<>\n]{0,200})?|/|!-?"
    rf"|/?{DSML}[^<>\n]{{0,250}}|/? ?(?:[|｜]{{1,2}} ?\w{{0,4}} ?)?)"
)
# A token that opens a longer marker or header, such as `<|start|>assistant`, unless a sentence only speaks of it.
_HEADER = (
    r"<(?:\|(?:open|close|start|begin|im_start|start_header_id|start_of_role|message_model|channel|turn|action_start)"
    r"\|?|start_of_turn)>(?! [a-z])[^<>\n]{0,300}"
)
_TOKEN = rf"{_HEADER}(?:{_TAG})?|{_TAG}|\[(?:/?[A-Z][A-Z_ ]{{0,30}}|/|e~?)?|◁/?[a-z]{{0,5}}"
# Inside reasoning or a code sample, only its closer or the reply's last stop tokens matter.
_UNFINISHED_IN_BLOCK = re.compile(
    rf"(?=[<\[◁`~])(?:(?:{landmarks.STOP_TOKEN}\s{{0,20}}){{0,4}}(?:{_TOKEN})?|(?<![`~])(?:`+|~+)[ \t\r]*)\Z"
)
# In prose, also the markers that are no tags, the backticks that may open a fence, and leaks.
_UNFINISHED_IN_PROSE = re.compile(
    rf"(?=[<\[\]◁`>{{acdf])(?:{_TOKEN}|{_start_of('<<function>')}|{_start_of(']<]minimax[>[')}|\]<\]minimax\[>\[{_TAG}"
    rf"|(?<={landmarks.SENTENCE_END})\[[\w.-]{{0,200}}"
    r"|>>?|>>>[\w.-]{0,200}\n?|``?|`{3,}[\w+-]{0,30}[ \t\r]*"
    rf"|\b(?:{_start_of('functools')}|functools\[\s*)"
    rf"|\b(?:{_start_of('call:')}|{_start_of('declaration:default_api:')}|{_start_of('default_api:')})"
    r"""|(?:\bcall|(?:declaration:)?default_api):[\w.:-]{0,300}|\{\s*(?:["'][^{}]*)?"""
    rf"|(?<![ \w])(?:{_start_of('assistantcommentary to=')}|{_start_of('assistantanalysis to=')})"
    r"|assistant(?:commentary|analysis) to=[\w.]{0,10})\Z"
)
# What may stand at the start of a line, before a call.
_LABELS = (
    *("Function calls:", "Function Calls:", "Tool calls:", "Tool Calls:", "Call:", "Action:", "Answer:", "call:"),
    *("Final Answer:", "function call", "all\n", "to=", "commentary to=functions.", "analysis to=functions."),
)
_BETWEEN_CALLS = " \t\r\n\ufeff,;.#/]}"
# A line that has got no further than a label, a bracket and a name.
_START_OF_LINE = re.compile(
    rf"to=[\w.-]* ?|\**Action:[^\n]*\n\s*\**{_start_of('Action Input')}?"
    rf"|(?:<s>\s*)?(?:{landmarks.LABEL.pattern}|[\d*-]{{1,2}}\.? ?)?(?P<opening>[\[({{\"'“‘`~\s]*)(?![\[({{\"'“‘`~\s])"
    rf"(?:(?:call:)?(?P<name>{NAME})(?:\\|[\"'`]?[\s:,\d]*(?:`{{1,3}}\w*\s*)?| \(\w* ?))?"
)
# A model may leave its server's prefix off a name.
_START_OF_TAIL = re.compile(r"\A|__+|[-.:/]+")
_TAG_FOLLOWS = re.compile(r"\s*(?:[<>]|\[[A-Z])")


class Follower:
    """Holds the text that is not settled, and scans it whenever the credit allows."""

    def __init__(self, tools: KnownTools, state: State, display: Display) -> None:
        self._tools, self._display = tools, display
        tails = (name[joint.end() :] for name in tools.set.names for joint in _START_OF_TAIL.finditer(name))
        names = {tail.replace(".", "_") for tail in tails}
        # A line may be a call while its first word is the start of one of these. Dots count as underscores.
        self._spellings = [f"{space}{name}_call" for name in names for space in ("", "functions_", "default_api_")]
        # The reply from `_offset` on: some settled text for context, and from `_settled` on the held text.
        self._text = ""
        self._offset = self._settled = 0
        self._state = state  # the scanner's, at `_settled`
        self._unscanned: list[str] = []
        self._recent = ""  # the last few deltas
        self._held = self._credit = 0
        self._is_in_call = self._waits_for_close = False
        self._last_named = (-1, 0)  # the start of a passage in the reply, and the index of a call in it

    def feed(self, delta: str) -> list[ReplyEvent]:
        if self._waits_for_close or not delta:
            return []
        self._unscanned.append(delta)
        self._held += len(delta)
        if not self._pay_for_scan(delta):
            return []
        self._text += "".join(self._unscanned)
        self._unscanned = []
        events = self._scan()
        self._credit -= max(0, self._cursor.budget.spent - max(self._held, _USUAL_WORK))
        self._held = len(self._text) - self._settled
        if (spare := self._settled - _CONTEXT) > 0:
            self._text, self._offset, self._settled = self._text[spare:], self._offset + spare, _CONTEXT
            self._state.prose_start = max(0, self._state.prose_start - spare)
        return events

    def _pay_for_scan(self, delta: str) -> bool:
        self._credit += _CREDIT_PER_CHARACTER * len(delta)
        recent = self._recent + delta
        self._recent = recent[-60:]
        cost = max(0, self._held - _SHORT)
        if self._credit < cost:
            return False
        if self._is_in_call and self._credit < cost * _SCANS_IN_RESERVE:
            ends = _MAY_END_CALL.finditer(recent) if not _HINT_ENDS.isdisjoint(delta) else ()
            if not any(each.end() > len(recent) - len(delta) for each in ends):
                return False
        self._credit -= cost
        return True

    def _scan(self) -> list[ReplyEvent]:
        """Make the scanner's moves until one is not settled, and show all that the others passed over.

        The attributes that are set here last for this scan alone.
        """
        self._cursor = Cursor(self._text, self._tools)
        self._cursor.position = self._settled
        self._block_horizon, self._horizon = map(self._horizon_of, (_UNFINISHED_IN_BLOCK, _UNFINISHED_IN_PROSE))
        self._scanner = Scanner(self._cursor, self._state.copy(), self._block_horizon)
        self._events: list[ReplyEvent] = []
        self._shown_pieces = self._answer_start = 0
        self._is_in_call = False
        try:
            while not self._waits_for_close and self._move():
                pass
        except OverBudget:
            self._waits_for_close = True
        self._show(self._settled)
        return self._events

    def _move(self) -> bool:
        """Returns whether another move may be tried."""
        cursor, scanner, start = self._cursor, self._scanner, self._cursor.position
        state = scanner.state
        if state.block:
            if state.block is landmarks.PROMPTED_REASONING and state.starts_line and self._is_blank(start):
                return False  # The model may yet write the opener again.
            scanner.read()
            self._settle()
            return not scanner.state.block or start < cursor.position < self._block_horizon
        if state.starts_line or state.follows_call:
            return not self._may_open_call(start) and self._read_stop()
        scanner.find_stop()
        limit = self._end_of_sure_prose(start, cursor.position)
        if limit <= cursor.position:
            cursor.position, state.starts_line = limit, False
        self._settle()
        return cursor.position < limit and not self._waits_for_close and self._read_stop()

    def _read_stop(self) -> bool:
        """Read what is at the cursor, name its calls, and settle the move if more text cannot change it."""
        cursor, scanner, start = self._cursor, self._scanner, self._cursor.position
        is_inline_code = self._text[start] == "`" and not scanner.state.starts_line
        cursor.is_provisional = scanner.awaits_closer = False
        scanner.read()
        last = scanner.found.passages[-1] if scanner.found.passages else None
        marked = last if last and last.is_marked and last.start >= start else None
        if marked:
            self._name_calls(marked)
        if cursor.is_provisional or scanner.found.unknown_markers or not self._is_past(marked, is_inline_code):
            self._is_in_call = cursor.position == len(self._text) and marked is not None and marked.open_name != ""
            return False
        if scanner.awaits_closer:  # Whether or not that comes, this is prose up to the next stop.
            stop = landmarks.NEXT_STOP.search(self._text, cursor.position)
            end = stop.start() if stop else len(self._text)
            if self._settled == start:
                self._show(min(end, self._end_of_sure_prose(cursor.position, end)))
            return False
        self._settle()
        return True

    def _is_past(self, marked: Passage | None, is_inline_code: bool) -> bool:
        """Whether enough has come after what was just read to show that it ends there."""
        text, end, block = self._text, self._cursor.position, self._scanner.state.block
        if marked:
            is_whole = not marked.error and "react" not in marked.formats
            if is_whole and (text[end - 1] == ">" or _TAG_FOLLOWS.match(text, end)):
                return True
        elif block and not block.is_fence:
            return not self._is_blank(end)
        elif is_inline_code and not block:
            return end < self._horizon
        return not self._may_open_call(end)

    def _settle(self) -> None:
        """Note that all before the cursor can be shown, unless it ends with unmarked calls that may yet count."""
        found = self._scanner.found
        if found.passages and not self._scanner.state.has_marked_call:
            if not found.has_trailing_prose():
                return
            # A later question would turn these calls into text, which must be shown first. So all the rest waits.
            # It does so after a leak too, which is text only if all the prose before it makes it an example.
            if found.has_leak or choose(found.passages[:1], "…", self._tools):
                self._waits_for_close = True
                return
        self._settled, self._state, self._answer_start = self._cursor.position, found.checkpoint(), found.answer_start

    def _show(self, end: int) -> None:
        pieces = self._scanner.found.pieces[self._shown_pieces :]
        self._shown_pieces += sum(piece.end <= end for piece in pieces)
        self._events += self._display.show(self._text, self._offset, end, pieces, self._answer_start)

    def _name_calls(self, passage: Passage) -> None:
        written = [call.name for call in passage.calls]
        if passage.open_name and not self._text.endswith(passage.open_name):  # It may be the start of a longer name.
            written.append(passage.open_name)
        for index, each in enumerate(written):
            name = self._tools.name_for(each) if self._tools.are_given else each.removeprefix("functions.")
            if name and (place := (self._offset + passage.start, index)) > self._last_named:
                self._last_named = place
                self._show(passage.start)
                self._events.append(ReplyEvent("call", name=name))

    def _horizon_of(self, unfinished: re.Pattern[str]) -> int:
        found = unfinished.search(self._text, max(self._settled, len(self._text) - _LONGEST_START))
        return found.start() if found else len(self._text)

    def _is_blank(self, start: int) -> bool:
        """Whether nothing but blanks lies between here and the horizon."""
        return landmarks.BLANK.fullmatch(self._text, start, max(start, self._horizon)) is not None

    def _end_of_sure_prose(self, start: int, stop: int) -> int:
        """Where the first line between `start` and `stop` that may become a call begins, or else the horizon."""
        newline = self._text.find("\n", max(start, self._horizon - _LONGEST_START), stop + 1)
        while newline >= 0 and not self._may_open_call(newline):
            newline = self._text.find("\n", newline + 1, stop + 1)
        return max(start, self._horizon if newline < 0 else min(newline, self._horizon))

    def _may_open_call(self, start: int) -> bool:
        """Whether the text from here to the horizon could still grow into an unmarked call."""
        if self._horizon - start > _LONGEST_START:
            return False
        line = self._text[start : self._horizon].lstrip(_BETWEEN_CALLS)
        if any(label.startswith(line.lstrip("*")) for label in _LABELS):
            return True
        found = _START_OF_LINE.fullmatch(line)
        if found is None:
            return False
        if not (found["name"] and self._tools.are_given) or found["opening"].strip("\"'“‘`~ \t\r\n"):
            return True
        name = found["name"].replace("\\", "").replace(".", "_")
        return any(each.startswith(name) for each in self._spellings)
