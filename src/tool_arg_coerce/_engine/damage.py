"""Finding the certain signs of damaged text (see `_rules.leaks`), at next to no cost for text that has none.

Python's patterns are slow on a whole file, so Rust first rules out most text.
"""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from pydantic_core import CoreSchema, SchemaValidator, core_schema

from .._base.limits import MAX_DEPTH
from .._rules import leaks

# Python reads text of up to this length itself, and longer text only if Rust has found a clue in it.
_SHORT = 300
# Short text with no tag and no control character, which is most text. Python need not see it at all.
_PLAIN_TEXT = core_schema.str_schema(strict=True, pattern=r"\A[^<\x08-\x0d]*\z", max_length=_SHORT)
NEVER_TEXT = frozenset({int, float, bool, type(None)})


class Neighbours(NamedTuple):
    """The nearest key above a value, and the keys beside it that may be unsent. None stands for any key."""

    own_key: object = None
    unsent: frozenset[str] | None = None


def find_damage(text: str, neighbours: Neighbours) -> tuple[str | None, str | None]:
    """The markup of a call in the text, and the control character that was meant as a backslash and a letter."""
    # The clues are ASCII. Rust would fail on a lone surrogate, and that would read as "no clue".
    data = text.encode("ascii", "replace") if len(text) > _SHORT else None
    markup = None
    if "<" in text:
        markup = leaks.quoted_by_tokens(text)
        if not markup and (data is None or _markup_finder(neighbours)(data)):
            markup = leaks.certain_markup(text, *neighbours)
    escape = leaks.escape_in_path(text)
    if not escape and (data is None or any(_finder(clue)(data) for clue in leaks.ESCAPE_CLUES)):
        escape = leaks.escape_in_text(text)
    if not escape and "$" in text and (data is None or _finder(leaks.FORMULA_CLUE)(data)):
        escape = leaks.escape_in_formula(text)
    return markup, escape


def may_be_damaged(value: Any, neighbours: Neighbours) -> bool:
    """Whether any text in the value has a certain sign, taking every key inside it to have unsent ones beside it."""
    if isinstance(value, str):
        return any(find_damage(value, neighbours))
    return type(value) not in NEVER_TEXT and _holds_damage(value, neighbours, 0, set())


def _holds_damage(value: Any, neighbours: Neighbours, depth: int, seen: set[int]) -> bool:
    if not isinstance(value, dict | list | tuple) or depth > MAX_DEPTH or id(value) in seen:
        return False
    seen.add(id(value))  # A Python value may contain itself.
    is_object = isinstance(value, dict)
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if type(item) in NEVER_TEXT or (type(item) is str and is_plain(item)):
            continue
        around = Neighbours(key) if is_object else neighbours
        if may_be_damaged(item, around) if isinstance(item, str) else _holds_damage(item, around, depth + 1, seen):
            return True
    return False


def is_plain(text: str) -> bool:
    return len(text) <= _SHORT and text.isprintable() and "<" not in text


def undamaged(neighbours: Neighbours, text: CoreSchema | None = None) -> CoreSchema:
    """A schema for a value that is surely not damaged: any value, or else text that the schema `text` takes."""

    def validate(value: Any) -> Any:
        if may_be_damaged(value, neighbours):
            raise ValueError
        return value

    if text is None:
        other: CoreSchema = core_schema.no_info_plain_validator_function(validate)
    else:
        other = core_schema.no_info_after_validator_function(validate, text)
    has_bounds = text is not None and text.keys() != {"type", "strict"}
    plain = core_schema.chain_schema([_PLAIN_TEXT, text]) if text and has_bounds else _PLAIN_TEXT
    return core_schema.union_schema([plain, other], mode="left_to_right")


@lru_cache(maxsize=256)
def _markup_finder(neighbours: Neighbours) -> Callable[[bytes], bool]:
    return _finder(leaks.markup_clue(*neighbours))


@lru_cache(maxsize=256)
def _finder(clue: str) -> Callable[[bytes], bool]:
    return SchemaValidator(core_schema.str_schema(pattern=clue)).isinstance_python
