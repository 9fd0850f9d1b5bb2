"""The repairs that lax mode makes to the text of a whole call's arguments."""

from typing import Any

from .._base.lazy import lazy_pattern
from .._base.values import ABSENT, json_key
from .containers import FENCE, MAX_ENCODINGS
from .literal import LaxReader, ReadError, read_json

# The special tokens that end a call or a turn, such as <|call|>, <｜tool▁call▁end｜>, <tool_call|>, <eos> and
# [/TOOL_CALLS]. One that opens something, or that ends a single value, may have lost what followed it.
END_TOKEN = (
    r"(?![<\[][^<>]{0,40}?(?:begin|start|sep|message|channel|constrain|think|arg|param|value|key))"
    r"(?:<[|｜][\w▁:/]{1,40}[|｜]>|<\w{1,40}\|>|<(?:\w{1,20}:)?(?:eo[mst]|end_\w{1,30})>"
    r"|\[e~\[|\[(?:/|end_)tool_\w{1,20}\])"
)
# What may trail whole arguments.
_CLOSER = lazy_pattern(
    rf"(?i)`{{3,}}|\s+|{END_TOKEN}"
    r"|</(?:s|[\w:|｜]{0,30}?(?:calls?|functions?|invoke|tools?|tool_use|arguments|args|parameters|input)(?::\w{1,20})?)>"
)


def repair_argument_text(text: str) -> Any:
    """The value in the text, read leniently. It is usually an object. Raises ReadError.

    A bare `NaN` is refused. So is a trailer that suggests more arguments, such as `</parameter>` or `<|message|>`.
    Cut text is never completed, even if only the last brace is missing.
    """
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
    reader = LaxReader(text)
    reader.peek()
    if fence := FENCE.match(text, reader.position):
        reader.position = fence.end()
    value = reader.read_value()
    if isinstance(value, dict):
        value = _absorb_repeats(value, reader)
    while reader.peek():
        if isinstance(value, dict) and reader.take("}"):  # After any other value, it shows that the start was lost.
            continue
        closer = _CLOSER.match(text, reader.position) or reader.fail("text after the value")
        reader.position = closer.end()
    return value


def _absorb_repeats(value: dict[str, Any], reader: LaxReader) -> dict[str, Any]:
    """Some streams send the whole object twice, or send `{}` before it."""
    while reader.peek() == "{":
        start = reader.position
        following = reader.read_value()
        if not value:
            value = following
        elif json_key(following) != json_key(value):
            raise ReadError("malformed", "two different objects", start)
    return value
