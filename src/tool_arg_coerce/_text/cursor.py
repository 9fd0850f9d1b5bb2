"""The core's literal reader, with the slips that models make in a reply."""

import re
from typing import TYPE_CHECKING, NoReturn, TypeVar

from .._rules.literal import LiteralReader, ReadError
from .calls import WrittenCall

if TYPE_CHECKING:
    from .tools import Tools

# Every repeat that is tried at many places is bounded, which keeps the time linear.
NAME = r"[^\W\d](?:[\w.-]|\\_){0,200}"

_COMMENT = re.compile(r"(?<=\s)(?:#|//) [^\n]*")
# The start of a tag, or of one of the pairs of tags that are matched as one, and then the end of the text.
_UNFINISHED_TAG = re.compile(
    r"\s*(?:\]<?\]?[a-z]{0,7}\[?>?\[?|<\|(?:open|close)\|>[^<>]{0,300}|<arg_key>[^<>]{0,200}(?:</arg_key>\s*)?)?"
    r"(?:<[^<>\n]{0,300})?\Z"
)
_ESCAPED_NAME = re.compile(r"""\\_[\w.\\]{1,200}(?:[(=]|["']\s?:)|name["']: ?["'][\w.]{1,200}\\_""")

Other = TypeVar("Other", bound="Cursor")


class Cursor(LiteralReader):
    """A place in a reply. `calls` collects each call as soon as it is whole, so that an error loses none."""

    def __init__(self, text: str, tools: "Tools") -> None:
        super().__init__(text)
        self.tools = tools
        self.calls: list[WrittenCall] = []
        # Markdown's `\_` is undone in values only where a name shows that the reply is escaped so.
        self._escapes_underscores = "\\_" in text and _ESCAPED_NAME.search(text) is not None

    def switch(self, syntax: type[Other]) -> Other:
        """The same cursor, reading another syntax: moving either moves both."""
        other = object.__new__(syntax)
        other.__dict__ = self.__dict__
        return other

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
        if self.at(_UNFINISHED_TAG):
            self.cut(reason)
        raise ReadError("malformed", reason, self.position)

    def cut(self, reason: str) -> NoReturn:
        self.position = len(self.text)
        raise ReadError("truncated", reason, self.position)

    def peek(self) -> str:
        char = self.text[self.position : self.position + 1]
        if char in " \t\r\n#/":
            char = super().peek()
            while char in "#/" and self.skip(_COMMENT):
                char = super().peek()
        return char

    def read_string(self) -> str | None:
        text, start = self.text, self.position
        first = super().read_string()
        if first is None or text[start] != "'" or text.startswith("'''", start):
            return first
        pieces = [first]
        # A quote between two letters cannot end a string, so it is an apostrophe.
        while pieces[-1][-1:].isalnum() and text[self.position : self.position + 1].isalpha():
            self.position -= 1
            pieces.append(super().read_string() or "")
        return "'".join(pieces)

    def _read_escape(self, quote: str) -> str:
        if self._escapes_underscores and self.text.startswith("\\_", self.position):
            self.position += 2
            return "_"
        return super()._read_escape(quote)


def unescape(name: str) -> str:
    return name.replace("\\_", "_")
