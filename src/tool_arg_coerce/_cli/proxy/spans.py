"""Where values stand in JSON text, so that one can be replaced and the rest left as it was spelled."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ..._base.values import ABSENT

_LEAD = re.compile(r"\ufeff?[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_PLAIN_KEY = re.compile(r'"([^"\\]*)": ?(?![ \t\r\n])')  # nearly every key, read in one step
_AFTER_VALUE = re.compile(r"[ \t\r\n]*([,\]}])[ \t\r\n]*")
_STRUCTURE = re.compile(r'["\[\]{}]')
_CLOSERS = {"{": "}", "[": "]"}
# As lenient as any server, since what is not recognised here goes unchecked. Numbers of any length are stepped over.
_scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
_decode = json.JSONDecoder(strict=False).raw_decode


@dataclass(slots=True)
class Span:
    """One value. In an object it has a `key`, which is written from `head` on; elsewhere `head` is `start`."""

    text: str
    key: str | None
    head: int
    start: int
    end: int

    @property
    def raw(self) -> str:
        return self.text[self.start : self.end]

    @property
    def opener(self) -> str:
        return self.text[self.start]

    def value(self) -> Any:
        """The value, or ABSENT if it is too deep or has too many digits for Python."""
        try:
            return _decode(self.text, self.start)[0]
        except (ValueError, RecursionError):
            return ABSENT

    def children(self) -> list["Span"]:
        """The items of an array, or the members of an object with any repeated keys. Others have none."""
        if self.text[self.start] not in _CLOSERS:
            return []
        try:
            return _read_container(self.text, self.start)[0]
        except ValueError:  # Only its brackets were counted.
            return []

    def rebuilt(self, children: list["Span"], spellings: Iterable[str | None]) -> str:
        """This container's text with a spelling for each child. None takes a child out."""
        text, previous = self.text, children[0].head
        pieces: list[str] = []
        for child, spelling in zip(children, spellings, strict=True):
            if spelling is not None:
                pieces += [text[previous if pieces else child.head : child.start], spelling]
            previous = child.end
        return "".join([text[self.start : children[0].head], *pieces, text[previous : self.end]])

    def within(self, outer: "Span", spelling: str) -> str:
        """The text of `outer`, with this value spelled anew."""
        return self.text[outer.start : self.start] + spelling + self.text[self.end : outer.end]


def read_document(text: str) -> tuple[Span | None, list[Span]]:
    """The one object or array that fills the text, if there is one, and its children."""
    start = _skip(text, 0)
    try:
        children, end = _read_container(text, start)
    except ValueError:
        return None, []
    return (Span(text, None, start, start, end), children) if _skip(text, end) == len(text) else (None, [])


def _read_container(text: str, start: int) -> tuple[list[Span], int]:
    closer = _CLOSERS.get(text[start : start + 1])
    if closer is None:
        raise ValueError("expected an object or an array")
    children: list[Span] = []
    position = _skip(text, start + 1)
    if text.startswith(closer, position):
        return children, position + 1
    while True:
        head, key = position, None
        if closer == "}" and (plain := _PLAIN_KEY.match(text, position)):
            key, position = plain[1], plain.end()
        elif closer == "}":
            key, position = _scan(text, position) if text.startswith('"', position) else (None, position)
            colon = _COLON.match(text, position)
            if key is None or colon is None:
                raise ValueError("expected a key")
            position = colon.end()
        end = _end_of_value(text, position)
        children.append(Span(text, key, head, position, end))
        after = _AFTER_VALUE.match(text, end)
        if after is None or after[1] not in (",", closer):
            raise ValueError("expected a comma")
        if after[1] == closer:
            return children, after.end(1)
        position = after.end()


def _end_of_value(text: str, start: int) -> int:
    try:
        return _scan(text, start)[1]
    except RecursionError:
        pass
    # Other languages read deeper than Python does, so count the brackets.
    depth, position = 0, start
    while found := _STRUCTURE.search(text, position):
        if found[0] == '"':
            position = _scan(text, found.start())[1]
            continue
        position = found.end()
        depth += 1 if found[0] in _CLOSERS else -1
        if not depth:
            return position
    raise ValueError("a bracket is not closed")


def _skip(text: str, position: int) -> int:
    lead = _LEAD.match(text, position)
    return lead.end() if lead else position
