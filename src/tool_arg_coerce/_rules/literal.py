"""The one reader of JSON and Python literals. It never evaluates, completes or guesses."""

import json
import math
import re
import sys
from decimal import Decimal
from typing import Any, NoReturn

from .._base.limits import DEPTH_LIMIT, MAX_DEPTH, MAX_NUMBER_LENGTH, MAX_TEXT_LENGTH, NUMBER_LIMIT, TEXT_LIMIT, TooDeep
from .._base.values import ABSENT, RoundedFloat, json_key

_BLANK = re.compile(r"[ \t\r\n]*")
# Layout that was written as escapes. One that runs into a word may be no layout, as in \title.
_ESCAPED_BLANK = re.compile(r"(?:[ \t\r\n]|\\{1,2}[nrt](?:(?![^\W\d])|(?=true|false|null|True|False|None)))*")
# No plus sign: it is likelier to be part of a telephone number, and would be lost.
_NUMBER = re.compile(r"-?(?:(?:0|[1-9][0-9]*)(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?![\w.])")
_WORD = re.compile(r"[-+\w.$]+")
_SIMPLE_STRING = re.compile(r"'[^'\\]+'" + r'|"[^"\\]+"')  # not empty, and without an escape
_STRING_OPENER = re.compile(r"""([ru]?)('''|\"\"\"|'|")""")
_STRING_RUN = {"'": re.compile(r"[^'\\]*"), '"': re.compile(r'[^"\\]*')}
_CONSTANTS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
# Python's \a, \v and octal escapes are left out: they are far likelier to be a Windows path.
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "\\": "\\", '"': '"', "'": "'"}
_HEX_WIDTHS = {"x": 2, "u": 4, "U": 8}
_HEX = re.compile(r"[0-9a-fA-F]*")
_LOW_SURROGATE = re.compile(r"\\u([dD][c-fC-F][0-9a-fA-F]{2})")
_NONZERO_MANTISSA = re.compile(r"[^eE]*[1-9]")


class ReadError(Exception):
    """Text that is `truncated`, `malformed` or `too_large`. The reason never quotes the text."""

    def __init__(self, code: str, reason: str, position: int) -> None:
        super().__init__(code, reason, position)
        self.code = code
        self.reason = reason
        self.position = position


class LiteralReader:
    """A cursor over text. Beyond JSON it takes Python's literals, bare keys, trailing commas and raw newlines."""

    def __init__(self, text: str, position: int = 0) -> None:
        self.text = text
        self.position = position

    def peek(self) -> str:
        """Skip blanks, and return the next character or "" at the end."""
        char = self.text[self.position : self.position + 1]
        if char in " \t\r\n":
            self.position = _end_of(_BLANK, self.text, self.position)
            char = self.text[self.position : self.position + 1]
        return char

    def take(self, token: str) -> bool:
        """Step over `token` if it comes next."""
        self.peek()
        found = self.text.startswith(token, self.position)
        if found:
            self.position += len(token)
        return found

    def fail(self, reason: str) -> NoReturn:
        raise ReadError("truncated" if self.position >= len(self.text) else "malformed", reason, self.position)

    def read_value(self, depth: int = 0) -> Any:
        opener = self.peek()
        if opener not in ("{", "[", "("):
            text = self.read_string()
            return self.read_bare(depth) if text is None else text
        if depth >= MAX_DEPTH:
            raise ReadError("too_large", DEPTH_LIMIT, self.position)
        self.position += 1
        return self._read_object(depth + 1) if opener == "{" else self._read_array(opener, depth + 1)

    def read_bare(self, depth: int) -> Any:
        """A number or a constant."""
        start = self.position
        if number := _NUMBER.match(self.text, start):
            self.position = number.end()
            return _to_number(number[0], start)
        word = _WORD.match(self.text, start)
        if word and word[0] in _CONSTANTS:
            self.position = word.end()
            return _CONSTANTS[word[0]]
        if word and depth and word.end() == len(self.text):
            self.position = word.end()
        self.fail("expected a value")

    def read_key(self) -> str:
        self.peek()
        key = self.read_string()
        if key is not None:
            return key
        word = _WORD.match(self.text, self.position)
        if word is None:
            self.fail("expected a key")
        self.position = word.end()
        return word[0]

    def read_string(self) -> str | None:
        """The string at the cursor, or None if none starts there."""
        text = self.text
        if simple := _SIMPLE_STRING.match(text, self.position):
            self.position = simple.end()
            return simple[0][1:-1]
        opener = _STRING_OPENER.match(text, self.position)
        if opener is None:
            return None
        prefix, quote = opener.groups()
        self.position = opener.end()
        pieces = []
        while True:
            start, self.position = self.position, _end_of(_STRING_RUN[quote[0]], text, self.position)
            pieces.append(text[start : self.position])
            if text.startswith(quote, self.position):
                self.position += len(quote)
                return "".join(pieces)
            if self.position + 1 >= len(text):
                raise ReadError("truncated", "a string is not closed", len(text))
            if text[self.position] == "\\" and prefix != "r":
                pieces.append(self._read_escape(quote))
            else:
                width = 2 if text[self.position] == "\\" else 1
                pieces.append(text[self.position : self.position + width])
                self.position += width

    def _read_escape(self, quote: str) -> str:
        text, start = self.text, self.position
        letter = text[start + 1]
        self.position += 2
        if letter in _ESCAPES or (letter == "/" and quote == '"'):
            return _ESCAPES.get(letter, letter)
        if width := _HEX_WIDTHS.get(letter):
            self.position = _end_of(_HEX, text, self.position, self.position + width)
            digits = text[start + 2 : self.position]
            if len(digits) == width and (code := int(digits, 16)) <= 0x10FFFF:
                if 0xD800 <= code < 0xDC00 and (low := _LOW_SURROGATE.match(text, self.position)):
                    self.position = low.end()
                    code = 0x10000 + (code - 0xD800) * 0x400 + int(low[1], 16) - 0xDC00
                return chr(code)
            if self.position == len(text):
                self.fail("an escape is not finished")
        raise ReadError("malformed", "an invalid escape; a backslash is written \\\\", start)

    def _read_array(self, opener: str, depth: int) -> list[Any]:
        closer = "]" if opener == "[" else ")"
        items = []
        while not self.take(closer):
            items.append(self.read_value(depth))
            # Without a comma, `(5)` is a number in brackets and not a tuple.
            if not self.take(",") and (self.peek() != closer or (opener == "(" and len(items) == 1)):
                self.fail("expected a comma")
        return items

    def _read_object(self, depth: int) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        while not self.take("}"):
            start = self.position
            key = self.read_key()
            if not self.take(":"):
                self.fail("expected a colon")
            put_once(entries, key, self.read_value(depth), start)
            if not self.take(",") and self.peek() != "}":
                self.fail("expected a comma")
        return entries


class LaxReader(LiteralReader):
    """For text that holds a literal and no prose. It also takes an escaped line break or tab between two tokens."""

    def peek(self) -> str:
        char = super().peek()
        if char == "\\":
            self.position = _end_of(_ESCAPED_BLANK, self.text, self.position)
            char = super().peek()
        return char


def put_once(entries: dict[str, Any], key: str, value: Any, position: int) -> None:
    """Add an entry, refusing a key that is already there with another value."""
    if key not in entries:
        entries[key] = value
    elif json_key(entries[key]) != json_key(value):
        raise ReadError("malformed", "one key twice, with different values", position)


def read_literal(text: str) -> Any:
    """The one JSON or Python literal that fills `text`."""
    # Without a double quote or an escape in it, a Python list of strings differs from JSON only in its quotes.
    is_python = "'" in text and '"' not in text and "\\" not in text
    value = read_json(text.replace("'", '"') if is_python else text)
    if value is ABSENT:
        reader = LaxReader(text)
        value = reader.read_value()
        if reader.peek():
            reader.fail("text after the value")
        if value == [] and "\\" in text:  # [\r\n] is a pattern, and not an empty list.
            raise ReadError("malformed", "expected a value", text.index("\\"))
    return value


def read_json(text: str, max_length: int = MAX_TEXT_LENGTH) -> Any:
    """The value of well-formed JSON within the limits, or ABSENT. `LiteralReader` can say what is wrong."""
    if len(text) > max_length:
        raise ReadError("too_large", TEXT_LIMIT, max_length)
    text = text.strip(" \t\r\n")
    try:
        # Checking each integer costs a Python call, and short text cannot hold a long one.
        value, end = (_SHORT_JSON if len(text) <= MAX_NUMBER_LENGTH else _LONG_JSON).raw_decode(text)
    except (ValueError, RecursionError, ReadError, TooDeep):
        return ABSENT
    if end < len(text):
        return ABSENT
    if len(text) > 2 * MAX_DEPTH and is_too_deep(text, value):
        raise ReadError("too_large", DEPTH_LIMIT, 0)
    return value


def read_json_at(text: str, start: int, depth: int) -> tuple[Any, int]:
    """The well-formed JSON at `start`, or ABSENT, and its end. `depth` counts the containers around it."""
    try:
        value, end = _LONG_JSON.raw_decode(text, start)
    except (ValueError, RecursionError, ReadError, TooDeep):
        return ABSENT, start
    may_be_deep = end - start > 2 * (MAX_DEPTH - depth)
    return (ABSENT, start) if may_be_deep and is_too_deep(text[start:end], value, MAX_DEPTH - depth) else (value, end)


def to_float(spelling: str) -> float | None:
    """The text as a float, or None if it overflows or underflows."""
    number = float(spelling)
    return None if math.isinf(number) or (not number and _NONZERO_MANTISSA.match(spelling)) else number


def _to_number(spelling: str, position: int = 0) -> int | float:
    if len(spelling) > MAX_NUMBER_LENGTH:
        raise ReadError("too_large", NUMBER_LIMIT, position)
    number = int(spelling) if spelling.lstrip("-").isdigit() else to_float(spelling)
    if number is None:
        raise ReadError("malformed", "a number out of range", position)
    return RoundedFloat(spelling) if type(number) is float and _only_looks_exact(number, spelling) else number


def _to_fraction(spelling: str) -> int | float:
    """A quicker `_to_number` for a number that JSON writes with a point or an exponent."""
    is_plain = len(spelling) <= sys.float_info.dig and "e" not in spelling and "E" not in spelling
    return float(spelling) if is_plain else _to_number(spelling)


def _only_looks_exact(number: float, spelling: str) -> bool:
    """Whether digits were lost, and the float is so short or so whole that nobody would suspect it."""
    if len(spelling) <= sys.float_info.dig or not number:
        return False
    return (has_few_digits(number) or number.is_integer()) and Decimal(repr(number)) != Decimal(spelling)


def has_few_digits(number: float) -> bool:
    """Whether the float prints with at most 15 digits, so that a decimal of those digits comes through it unharmed."""
    return len(repr(number).lower().partition("e")[0].replace(".", "").strip("-0")) <= sys.float_info.dig


def _to_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    if len(entries) < len(pairs):
        entries = {}
        for key, value in pairs:
            put_once(entries, key, value, 0)
    return entries


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(name)


def is_too_deep(text: str, value: Any, limit: int = MAX_DEPTH) -> bool:
    """Whether a value that was read from the text is nested past the limit."""
    if len(text) < 5000 and text.count("[") + text.count("{") <= limit:  # In long text, counting is the slower way.
        return False
    level = [value] if type(value) in (list, dict) else []
    for _ in range(limit):
        children = (child for parent in level for child in (parent.values() if type(parent) is dict else parent))
        level = [child for child in children if type(child) in (list, dict)]
        if not level:
            return False
    return True


def _end_of(run: re.Pattern[str], text: str, start: int, stop: int | None = None) -> int:
    match = run.match(text, start, len(text) if stop is None else stop)
    return match.end() if match else start


_SHORT_JSON = json.JSONDecoder(object_pairs_hook=_to_object, parse_float=_to_fraction, parse_constant=_refuse_constant)
_LONG_JSON = json.JSONDecoder(
    object_pairs_hook=_to_object, parse_float=_to_fraction, parse_int=_to_number, parse_constant=_refuse_constant
)
