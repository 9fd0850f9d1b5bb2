"""Raw text between tags. It has no escapes, so a tag counts only where the grammar allows it."""

import re
from contextlib import suppress
from typing import Any

from ..._base.wording import replies
from ..._rules.literal import ReadError, put_once, read_literal
from ..calls import Untyped, WrittenCall
from ..cursor import Cursor
from .objects import JSON_BODY, read_json_arguments

_TYPED = re.compile(r'string="false"|type="(?!string)')
_FRAMING_NEWLINES = re.compile(r"\A\r?\n|\r?\n\Z")
_CALL_END = re.compile(r"\s*(?:\Z|<|```)|[ \t]*\r?\n")
# How many more tags are looked at for a better end to a value, once a possible one has been seen.
_LOOKAHEAD = 64


class TagSyntax:
    """`opener` has the group `key`, and may have `attributes`. The other patterns have no groups."""

    def __init__(self, opener: str, closer: str, call_opener: str, call_closer: str, *, framed: bool = False) -> None:
        self._opener = re.compile(rf"\s*{opener}")
        self._call_closer = re.compile(rf"\s*{call_closer}")
        self._follower = re.compile(rf"\s*(?:{opener}|{call_closer})")
        self._tag = re.compile(
            f"(?P<open>{opener})|(?P<close>{closer})|(?P<open_call>{call_opener})|(?P<close_call>{call_closer})"
        )
        self._is_framed = framed

    def __call__(self, cursor: Cursor, name: str, start: int) -> None:
        if cursor.at(JSON_BODY):
            read_json_arguments(cursor, name, start)
            cursor.skip(self._call_closer)
            return
        arguments: dict[str, Any] = {}
        is_self_closing = cursor.text.endswith("/>", 0, cursor.position)
        while not (is_self_closing or cursor.skip(self._call_closer)):
            opener = cursor.expect(self._opener, replies.EXPECTED_TAG)
            end, cursor.position = self._end_of_value(cursor)
            body = cursor.text[opener.end() : end]
            value = Untyped(_FRAMING_NEWLINES.sub("", body) if self._is_framed else body)
            if _TYPED.search(opener.groupdict().get("attributes") or ""):
                with suppress(ReadError):
                    value.hinting(read_literal(body))
            put_once(arguments, attribute_text(opener["key"]), value, opener.start())
        self._refuse_swallowed_arguments(cursor, name, arguments, start)
        cursor.calls.append(WrittenCall(name, arguments, start))

    def _refuse_swallowed_arguments(self, cursor: Cursor, name: str, arguments: dict[str, Any], start: int) -> None:
        """An unpaired opener is no mere mention if it names a parameter that the call lacks: a closer was left out."""
        tool = cursor.tools.find(name)
        if tool is None:
            return
        for value in arguments.values():
            unpaired: list[str] = []
            for tag in self._tag.finditer(value):
                if tag.lastgroup == "open":
                    unpaired.append(attribute_text(tag["key"]))
                elif tag.lastgroup == "close" and unpaired:
                    unpaired.pop()
            if any(key not in arguments and tool.declares(key) for key in unpaired):
                raise ReadError("malformed", replies.OPEN_VALUE, start)

    def _end_of_value(self, cursor: Cursor) -> tuple[int, int]:
        """Where the value ends, and where reading goes on. Tags that pair up inside it are its own."""
        text, start = cursor.text, cursor.position
        open_tags: list[int] = []
        open_calls = 0
        fallback = None  # the end, if an opener was only mentioned or the last closer was left out
        lacks_closer = is_overrun = False
        patience = _LOOKAHEAD
        for count, tag in enumerate(self._tag.finditer(text, start)):
            kind = tag.lastgroup
            if kind == "open":
                open_tags.append(tag.start())
            elif kind == "close":
                may_end = self._follower.match(text, tag.end())
                if not open_tags:
                    if may_end:
                        return tag.span()
                    continue
                if may_end and not (fallback or open_calls) and text[open_tags[-1] - 1] not in "\n>":
                    fallback = tag.span()
                open_tags.pop()
            elif kind == "open_call":
                if lacks_closer:
                    break
                open_calls += 1
            elif open_calls:
                open_calls -= 1
            elif fallback:
                if not lacks_closer:
                    break
            elif _may_lack_closer(text, start, tag):
                is_overrun = True
                if not count:
                    fallback, lacks_closer = (tag.start(), tag.start()), True
            patience -= fallback is not None
            if not patience:
                cursor.position = tag.end()
                raise ReadError("malformed", replies.OPEN_VALUE, start)
        if fallback:
            return fallback
        if not is_overrun:
            cursor.cut(replies.OPEN_VALUE)
        cursor.position = len(text)
        raise ReadError("malformed", replies.OPEN_VALUE, start)


def _may_lack_closer(text: str, start: int, call_closer: re.Match[str]) -> bool:
    """After a space or a quote the tag is likelier to be part of a value that was cut."""
    is_mentioned = call_closer.start() == start or text[call_closer.start() - 1] in " '\"`("
    return not is_mentioned and _CALL_END.match(text, call_closer.end()) is not None


def attribute_text(written: str) -> str:
    return written.strip().strip("\"'").replace("&quot;", '"').replace("&amp;", "&")
