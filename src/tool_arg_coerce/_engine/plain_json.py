"""Reading ordinary argument text in Rust. Whatever is unusual is left to `_rules.literal`, which reads it alike."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic_core import SchemaValidator, ValidationError, core_schema, to_json

from .._base.limits import MAX_DEPTH, MAX_TEXT_LENGTH
from .._rules.literal import is_too_deep

# Pydantic's parser takes NaN, and rounds or overflows a long number in silence. So outside its strings the text may
# have no such word, and no number with an exponent or of more than 15 characters. Nor may it hide a colon in an escape.
_ORDINARY = r"""^\s*\{(?:"(?:[^"\\]|\\[^u]|\\u(?:[^0]|0[^0]|00[^3]))*"|[0-9.]{1,15}[,\]}\s]|[^"0-9.NI])*$"""


def read_plain_object(text: str) -> dict[str, Any] | None:
    """The object that the text spells, or None if that needs a closer look."""
    try:
        value: dict[str, Any] = _parser()(text)
    except ValidationError:
        return None
    # The parser keeps only the last value of a repeated key, and the colon of the other is then unaccounted for.
    colons = text.count(":")
    if colons != len(value) and colons != to_json(value).count(b":"):
        return None
    return value if len(text) <= 2 * MAX_DEPTH or not is_too_deep(text, value) else None


@cache
def _parser() -> Callable[[str], Any]:
    ordinary = core_schema.str_schema(pattern=_ORDINARY, max_length=MAX_TEXT_LENGTH)
    return SchemaValidator(core_schema.chain_schema([ordinary, core_schema.json_schema()])).validate_python
