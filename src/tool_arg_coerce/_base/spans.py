"""Where values stand in JSON text, so that one can be replaced and the rest left as it was written."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from .values import ABSENT

_LEAD = re.compile(r"\ufeff?[ \t\r\n]*")
_COLON = re.compile(r"[ \t\r\n]*:[ \t\r\n]*")
_PLAIN_KEY = re.compile(r'"([^"\\]*)": ?(?![ \t\r\n])')  # nearly every key, read in one step
_AFTER_VALUE = re.compile(r"[ \t\r\n]*([,\]}])[ \t\r\n]*")
_STRUCTURE = re.compile(r'["\[\]{}]')
_CLOSERS = {"{": "}", "[": "]"}
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
# As lenient as any server, since what is not recognised here goes unchecked. Numbers of any length are stepped over.
_scan = json.JSONDecoder(parse_int=len, parse_float=len, strict=False).raw_decode
_decode = json.JSONDecoder(strict=False).raw_decode
_encode = json.JSONEncoder(allow_nan=False).encode


@dataclass(slots=True)
class Span:
    """One value, at `text[start:end]`. A member of an object has a `key`, at `head`; for others `head` is `start`."""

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
        except ValueError:  # It is broken, but was so deep that `_end_of_value` only counted its brackets.
            return []

    def rebuilt(self, children: list["Span"], texts: Iterable[str | None]) -> str:
        """This container's text with new text for each child. None takes a child out."""
        text, previous = self.text, children[0].head
        pieces: list[str] = []
        for child, new in zip(children, texts, strict=True):
            if new is not None:
                pieces += [text[previous if pieces else child.head : child.start], new]
            previous = child.end
        return "".join([text[self.start : children[0].head], *pieces, text[previous : self.end]])

    def within(self, outer: "Span", new: str) -> str:
        """The text of `outer`, with `new` in place of this value."""
        return self.text[outer.start : self.start] + new + self.text[self.end : outer.end]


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


def rewrite(span: Span, sent: Any, coerced: Any) -> str:
    """The text of `coerced`, given the text and the value of what was `sent`.

    Writing it all afresh would turn `1.10` into `1.1`, and cut a decimal that the server may read in full. So the
    parts that coercion left alone or only moved, which are the very objects that were sent, are copied from the text.
    """
    places: dict[int, Span] = {}

    def edit(place: Span, old: Any, new: Any) -> str:
        if new is old:
            return place.raw
        if isinstance(old, str) and isinstance(new, float) and _JSON_NUMBER.fullmatch(old) and float(old) == new:
            return old  # It only loses its quotes, and none of its digits.
        if not _fits_in_place(old, new):
            return write(new)
        children = place.children()
        texts = (
            edit(child, old[step], new[step]) if child.key is None or step in new else None
            for step, child in steps(children)
        )
        return place.rebuilt(children, texts)

    def write(value: Any) -> str:
        if isinstance(value, int):
            return str(value).lower()
        if not places:
            places.update(_places(span, sent))
        if id(value) in places:
            return places[id(value)].raw
        if isinstance(value, dict):
            return "{" + ",".join(f"{_encode(key)}:{write(item)}" for key, item in value.items()) + "}"
        return "[" + ",".join(map(write, value)) + "]" if isinstance(value, list) else _encode(value)

    return edit(span, sent, coerced)


def _fits_in_place(old: Any, new: Any) -> bool:
    """Whether `new` is the container `old` with its children changed or its keys dropped, but with nothing added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return bool(old) and new.keys() <= old.keys()
    return isinstance(old, list) and isinstance(new, list) and len(old) == len(new) > 0


def _places(span: Span, value: Any) -> Iterator[tuple[int, Span]]:
    """Where each part of a value was written, by its identity."""
    yield id(value), span
    for step, child in steps(span.children()):
        yield from _places(child, value[step])


def steps(children: list[Span]) -> Iterator[tuple[str | int, Span]]:
    return ((index if child.key is None else child.key, child) for index, child in enumerate(children))
