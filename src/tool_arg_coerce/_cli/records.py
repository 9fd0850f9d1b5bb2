"""JSON records streamed from text: one on each line, pretty-printed, or the items of an array."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from .._base.limits import MAX_SCHEMA_DEPTH, MAX_TEXT_LENGTH
from .sources import UNDECODABLE

# Room for arguments at the core's own limit, escaped.
MAX_RECORD_LENGTH = 2 * MAX_TEXT_LENGTH
# A limit of our own, since `json` can read records that are too deep for Python to check or print afterwards.
_MAX_NESTING = MAX_SCHEMA_DEPTH + 40
_TOO_DEEP = f"more than {_MAX_NESTING} levels of nesting"

# A byte-order mark turns up between records when files are joined, and NULs after a crash.
_GAP = re.compile(r"[\s\ufeff\x00\x1a\x1e,]*")
_OPENS_ARRAY = re.compile(r"""\[[^\S\n]*([\n\[\]"]|\{(?!')|\Z)""")
_ENDS_RECORD = re.compile(r"[^\S\n]*(?:[\n,\]{\ufeff\x1a]|\Z)")
NOT_UNICODE = "bytes that are not UTF-8 or UTF-16; save the file as UTF-8"
_decode = json.JSONDecoder().raw_decode


class Broken(NamedTuple):
    """In place of a record that is not JSON. `text` is the rest of its line, unless that is unusable."""

    reason: str
    text: str = ""


class RecordReader:
    """Yields each record with the number of its first line, holding little more than one record in memory.

    It skips what may stand between records, an outer array's brackets and commas included, and lets `json` decode
    one record. If that fails for want of text, it reads on and tries again. If the record is broken, it skips the
    line, or the indented block of a pretty-printed record, and yields `Broken`.
    """

    def __init__(self, pieces: Iterator[str]) -> None:
        self._pieces = pieces
        self._text = ""
        self._at = 0
        self._line = 1
        self._indent = 0

    def __iter__(self) -> Iterator[tuple[int, Any]]:
        in_array = False
        while first := self._skip_gap():
            if first == "]" or (first == "[" and self._opens_array()):
                in_array = first == "["
                self._at += 1
                continue
            line = self._line
            record = self._read_record() if first in '{"' else self._skip_record("not a JSON record")
            in_array = in_array and type(record) is not Broken
            yield line, record
            if self._at == len(self._text) - 1 and self._text[-1] == "\n":
                yield from self._whole_lines()
        if in_array:
            yield self._line, Broken("the file ends before its array does")

    def _whole_lines(self) -> Iterator[tuple[int, Any]]:
        """A shortcut for the usual file, for as long as each line is one object. The last line's end is unread."""
        for piece in self._pieces:
            try:
                record, end = _decode(piece)
            except (ValueError, RecursionError):
                record, end = None, 0
            if type(record) is not dict or piece[end:] != "\n" or UNDECODABLE in piece or _may_be_too_deep(piece):
                self._text, self._at = f"\n{piece}", 0
                return
            self._line += 1
            yield self._line, record

    def _skip_gap(self) -> str:
        """Returns the next character, or nothing at the end."""
        while True:
            start = self._at
            self._at = _GAP.match(self._text, start).end()  # type: ignore[union-attr]
            if newlines := self._text.count("\n", start, self._at):
                self._line += newlines
                self._indent = self._at - self._text.rfind("\n", start, self._at) - 1
            else:
                self._indent += self._at - start
            if self._at < len(self._text):
                return self._text[self._at]
            if not self._fill():
                return ""

    def _opens_array(self) -> bool:
        """A bracket may also begin a line of text, such as `[search(limit=5)]`."""
        while (opening := _OPENS_ARRAY.match(self._text, self._at)) and not opening[1] and self._fill():
            pass
        return opening is not None

    def _read_record(self) -> Any:
        while True:
            text, start = self._text, self._at
            try:
                record, end = _decode(text, start)
            except json.JSONDecodeError as error:
                # No JSON token spans lines, so more text can help only if the fault is on the last line read.
                if text.find("\n", error.pos) < 0 and len(text) - start <= MAX_RECORD_LENGTH and self._fill():
                    continue
                return self._skip_record(self._reason(error.pos))
            except (ValueError, RecursionError) as error:
                return self._skip_record("a number too long" if isinstance(error, ValueError) else _TOO_DEEP)
            ending = _ENDS_RECORD.match(text, end)
            if ending is None:
                return self._skip_record("text after the JSON record")
            if ending.end() == len(text) and text[-1] != "\n" and self._fill():
                continue
            is_decoded = text.find(UNDECODABLE, start, end) < 0
            self._line += text.count("\n", start, end)
            self._at = end
            if _may_be_too_deep(text[start:end]) and _is_too_deep(record):
                return Broken(_TOO_DEEP)
            return record if is_decoded else Broken(NOT_UNICODE)

    def _reason(self, fault: int) -> str:
        fault_line = self._line + self._text.count("\n", self._at, fault)
        is_pretty = self._text.startswith("{\n", self._at)
        return f"broken or cut JSON{f' (at line {fault_line})' if is_pretty else ''}"

    def _skip_record(self, reason: str) -> Broken:
        indent = self._indent
        text = self._take_line()
        if text is None:
            return Broken(f"longer than {MAX_RECORD_LENGTH // 2**20} MB")
        if text.rstrip() == "{":  # Pretty-printed, so its inner lines are no records of their own.
            while (first := self._skip_gap()) and (self._indent > indent or first == "}"):
                is_last = self._indent <= indent
                self._take_line()
                if is_last:
                    break
        return Broken(NOT_UNICODE) if UNDECODABLE in text else Broken(reason, text)

    def _take_line(self) -> str | None:
        """The rest of the line, or None if it is too long to hold."""
        fits = True
        while (end := self._text.find("\n", self._at)) < 0:
            if len(self._text) - self._at > MAX_RECORD_LENGTH:
                fits, self._at = False, len(self._text)
            if not self._fill():
                end = len(self._text)
                break
        start, self._at = self._at, end
        return self._text[start:end] if fits and end - start <= MAX_RECORD_LENGTH else None

    def _fill(self) -> bool:
        """Read on, if there is more. The unread text is doubled, so that decoding a record afresh stays linear."""
        pieces = [self._text[self._at :]]
        wanted = len(pieces[0])
        for piece in self._pieces:
            pieces.append(piece)
            if (wanted := wanted - len(piece)) <= 0:
                break
        if not any(pieces[1:]):
            return False
        self._text, self._at = "".join(pieces), 0
        return True


def _may_be_too_deep(text: str) -> bool:
    return len(text) > 2 * _MAX_NESTING and text.count("{") + text.count("[") > _MAX_NESTING


def _is_too_deep(record: Any) -> bool:
    level = [record] if type(record) is dict else []
    for _ in range(_MAX_NESTING):
        children = (child for each in level for child in (each.values() if type(each) is dict else each))
        if not (level := [child for child in children if type(child) in (dict, list)]):
            return False
    return True
