"""A place in a reply, from which the readers of every syntax go on, and the calls that they find there."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, TypeVar

from .._base.values import ABSENT
from .._base.wording import replies
from .._rules.literal import LiteralReader, ReadError, read_json_at
from .budget import GLANCE, VALUE, Budget

if TYPE_CHECKING:
    from .tools import KnownTools

# Every repeat that is tried at many places is bounded, which keeps the time linear.
NAME = r"[^\W\d](?:[\w.-]|\\_){0,200}"
# Gemma and Gemini write namespaces with colons: `default_api:get_tide`.
QUALIFIED_NAME = rf"{NAME}(?::{NAME}){{0,3}}"

_COMMENT = re.compile(r"(?<=\s)(?:#|//) [^\n]*")
# A tag that the end of the text cuts short. MiniMax M3's has a prefix; Kimi K3's and GLM's are made of several tags.
_UNFINISHED_TAG = re.compile(
    r"\s*(?:\]<?\]?[a-z]{0,7}\[?>?\[?|<\|(?:open|close)\|>[^<>]{0,300}"
    r"|<[^<>/]{0,30}arg_key[^<>]{0,30}>[^<>]{0,200}(?:<[^<>]{0,30}arg_(?:key|type)[^<>]{0,30}>[^<>]{0,40}){0,3})?"
    r"(?:<[^<>\n]{0,300})?\Z"
)
_LOOKS_LIKE_JSON = re.compile(r"""(?:\[\s{0,200}){0,9}\{\s{0,200}"|(?:\[\s{0,200}){1,9}["\d-]""")
_ESCAPED_NAME = re.compile(r"""\\_[\w.]{1,200}(?:[(=]|["']\s?:)|name["']: ?["'][\w.]{1,200}\\_""")

_OPENING_QUOTES, _CLOSING_QUOTES = "“‘„‚«‹「『＂＇", "”’»›」』＂＇"
# A value that a curly quote opens, or that a double one closes. A single one at the end may be an apostrophe.
CURLY_QUOTED = re.compile(rf"[{_OPENING_QUOTES}{_CLOSING_QUOTES}]|[^{_OPENING_QUOTES}]*[”»」』＂]\Z")
# A string that a curly quote was meant to close, and that ran on into the next value: "Oban”, ship=“Isle".
_RUNS_PAST_CURLY_QUOTE = re.compile(r"[^“‘]*?[”’], ?(?:[“‘]?\w{1,200}[”’]? ?[:=] ?)?[“‘][^”’]*\Z")

Other = TypeVar("Other", bound="Cursor")


class WrittenCall(NamedTuple):
    """A call as the reply has it, before any tool's types are applied."""

    name: str
    arguments: dict[str, Any]
    position: int
    positional: Sequence[Any] = ()
    guess: str = ""  # if it was read on a guess, the reason for which a strict tool refuses it

    @property
    def sole_object(self) -> dict[str, Any] | None:
        """The dict of `f({...})`."""
        is_sole = len(self.positional) == 1 and not self.arguments and isinstance(self.positional[0], dict)
        return self.positional[0] if is_sole else None


class NotACall(ReadError):
    """Data, a signature or a definition. That is prose, unless a marker promised a call."""

    def __init__(self, reason: str, position: int) -> None:
        super().__init__("malformed", reason, position)


class Cursor(LiteralReader):
    """The core's literal reader, which here also takes comments, apostrophes and Markdown's escapes.

    `calls` collects each call as soon as it is whole, so that an error loses none.
    """

    # JSON that holds this is left to `read_string`, which may refuse it.
    SUSPECT_JSON = re.compile(r"[”’], ?[\w“‘]")

    def __init__(self, text: str, tools: "KnownTools", budget: Budget | None = None) -> None:
        super().__init__(text)
        self.tools = tools
        self.budget = budget or Budget(len(text))
        self._tries_json = True
        self.calls: list[WrittenCall] = []
        self.section = ""  # the last marker that wrapped other frames
        self.affixes: set[tuple[str, str]] = set()  # the prefixes and suffixes that the reply has put on tags
        # These two are for a stream, which reads text that has not ended.
        self.open_call: tuple[int, str] | None = None  # the index in `calls`, and the name, of the call being read
        self.is_provisional = False  # more text could change what was just read
        # Markdown's `\_` is undone in values only where a name shows that the reply is escaped so.
        self._escapes_underscores = "\\_" in text and _ESCAPED_NAME.search(text) is not None

    def switch(self, syntax: type[Other]) -> Other:
        """The same cursor, reading another syntax: moving either moves both."""
        other = object.__new__(syntax)
        other.__dict__ = self.__dict__
        return other

    def begin_call(self, name: str) -> None:
        self.open_call = len(self.calls), name

    def at(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        return pattern.match(self.text, self.position)

    def skip(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        """Step over the pattern if it comes next."""
        match = pattern.match(self.text, self.position)
        if match:
            self.position = match.end()
        return match

    def expect(self, pattern: re.Pattern[str], reason: str) -> re.Match[str]:
        return self.skip(pattern) or self.fail(reason)

    def fail(self, reason: str) -> NoReturn:
        """Raise `malformed`, or `truncated` if no more than the start of a tag is left to read."""
        if self.at(_UNFINISHED_TAG):
            self.cut(reason)
        is_curly = self.text[self.position] in _OPENING_QUOTES + _CLOSING_QUOTES
        raise ReadError("malformed", replies.CURLY_QUOTES if is_curly else reason, self.position)

    def cut(self, reason: str) -> NoReturn:
        self.position = len(self.text)
        raise ReadError("truncated", reason, self.position)

    def peek(self) -> str:
        char = self.text[self.position : self.position + 1]
        if char in " \t\r\n#/":
            char = super().peek()
            while char in "#/" and self.skip(_COMMENT):
                self.budget.spend(GLANCE)
                char = super().peek()
        return char

    def read_value(self, depth: int = 0) -> Any:
        self.budget.spend(VALUE)
        # The standard library is many times faster. But a failure costs it a pass over the text, so it may fail once.
        if self._tries_json and self.peek() in "[{" and self.at(_LOOKS_LIKE_JSON):
            value, end = read_json_at(self.text, self.position, depth)
            if value is not ABSENT and not self.SUSPECT_JSON.search(self.text, self.position, end):
                self.position = end
                return value
            self._tries_json = False
        return super().read_value(depth)

    def read_key(self) -> str:
        self.budget.spend(VALUE)
        return super().read_key()

    def read_string(self) -> str | None:
        text, start = self.text, self.position
        first = super().read_string()
        if first and not first.isascii() and _RUNS_PAST_CURLY_QUOTE.match(first):
            raise ReadError("malformed", replies.CURLY_QUOTES, start)
        if first is None or text[start] != "'" or text.startswith("'''", start):
            return first
        pieces = [first]
        # A quote between two letters cannot end a string, so it is an apostrophe.
        while pieces[-1][-1:].isalnum() and text[self.position : self.position + 1].isalpha():
            self.budget.spend(VALUE)
            self.position -= 1
            pieces.append(super().read_string() or "")
        return "'".join(pieces)

    def _read_escape(self, quote: str) -> str:
        self.budget.spend(GLANCE)
        if self._escapes_underscores and self.text.startswith("\\_", self.position):
            self.position += 2
            return "_"
        return super()._read_escape(quote)


def unescape(name: str) -> str:
    return name.replace("\\_", "_")
