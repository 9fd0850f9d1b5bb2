"""Reading ordinary argument text in Rust. Whatever is unusual is left to `_rules.literal`, which reads it alike."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema, to_json

from .._base.limits import MAX_DEPTH, MAX_TEXT_LENGTH
from .._rules.literal import ReadError, is_too_deep, read_json

# Pydantic's parser takes NaN, and rounds or overflows a long number in silence. So outside its strings the text may
# have no such word, and no number with an exponent or of more than 15 characters. Nor may it hide a colon in an escape.
_ORDINARY = r"""^\s*\{(?:"(?:[^"\\]|\\[^u]|\\u(?:[^0]|0[^0]|00[^3]))*"|[0-9.]{1,15}[,\]}\s]|[^"0-9.NI])*$"""
_LONG = 2000


def read_plain_object(text: str) -> dict[str, Any] | None:
    """The object that the text holds, or None if that needs a closer look."""
    if len(text) > _LONG and text.count('":', 0, _LONG) < 20:
        return _read_file_call(text)
    try:
        value: dict[str, Any] = _parser()(text)
    except ValidationError:
        return None
    # The parser keeps only the last value of a repeated key, and the colon of the other is then unaccounted for.
    colons = text.count(":")
    if colons != len(value) and colons != to_json(value).count(b":"):
        return None
    return value if len(text) <= 2 * MAX_DEPTH or not is_too_deep(text, value) else None


def _read_file_call(text: str) -> dict[str, Any] | None:
    """Text that is mostly one string. Python's parser reads that once, where Rust's would need several checks."""
    try:
        value = read_json(text)
    except ReadError:
        return None
    return value if type(value) is dict else None


@cache
def _parser() -> Callable[[str], Any]:
    ordinary = core_schema.str_schema(pattern=_ORDINARY, max_length=MAX_TEXT_LENGTH)
    return SchemaValidator(core_schema.chain_schema([ordinary, core_schema.json_schema()])).validate_python
