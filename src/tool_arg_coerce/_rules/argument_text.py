"""The repairs that lax mode makes to the text of a whole call's arguments."""

from typing import Any

from .._base.lazy import lazy_pattern
from .._base.values import ABSENT, json_key
from .containers import FENCE, MAX_ENCODINGS
from .literal import LiteralReader, ReadError, read_json

_SPARE_BRACES = lazy_pattern(r"[}\s]*")


def repair_argument_text(text: str) -> Any:
    """What the text says, read leniently: an object, unless it spells some other value. Raises ReadError."""
    value: Any = text
    for _ in range(MAX_ENCODINGS):
        text = value.removeprefix("\ufeff")
        value = read_json(text) if text.strip() else {}
        if value is ABSENT:
            value = _read_leniently(text)
        if not isinstance(value, str):
            break
    return {} if value is None or value == [] else value


def _read_leniently(text: str) -> Any:
    reader = LiteralReader(text)
    reader.peek()
    fence = FENCE.match(text, reader.position)
    if fence:
        reader.position = fence.end()
    value = reader.read_value()
    if isinstance(value, dict):
        value = _absorb_repeats(value, reader)
        spare = _SPARE_BRACES.match(text, reader.position)
        reader.position = spare.end() if spare else reader.position
    if fence:
        reader.take(fence[1])
    if reader.peek():
        reader.fail("text after the value")
    return value


def _absorb_repeats(value: dict[str, Any], reader: LiteralReader) -> dict[str, Any]:
    """Some streams send the whole object twice, or send `{}` before it."""
    while reader.peek() == "{":
        start = reader.position
        following = reader.read_value()
        if not value:
            value = following
        elif json_key(following) != json_key(value):
            raise ReadError("malformed", "two different objects", start)
    return value
