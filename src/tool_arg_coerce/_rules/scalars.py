"""Rules that produce a scalar. Each returns the new value, or ABSENT if it does not apply."""

import json
import re
from decimal import Decimal
from typing import Any

from .._base.display import fold_name
from .._base.limits import MAX_NUMBER_LENGTH, TooDeep
from .._base.values import ABSENT, EXACT_FLOAT_LIMIT, SCALAR_KINDS, is_whole_float, kind_of, plain_copy
from .literal import ReadError, read_literal, to_float
from .target import Target

NUMBER_TEXT = re.compile(r"[-+]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))(?:[eE]([-+]?[0-9]+))?")

_BOOLEANS = {"true": True, "false": False}
_BOOLEAN_WORDS = {"yes": True, "on": True, "1": True, "no": False, "off": False, "0": False}
_LARGEST_INTEGER = 10**MAX_NUMBER_LENGTH


def text_to_integer(text: str, target: Target) -> Any:
    if text.isdigit() and text.isascii() and len(text) <= MAX_NUMBER_LENGTH:
        return int(text)
    text = text.strip()
    if not NUMBER_TEXT.fullmatch(text) or is_overlong_number(text):
        return ABSENT
    numerator, denominator = Decimal(text).as_integer_ratio()
    return numerator if denominator == 1 else ABSENT


def text_to_number(text: str, target: Target) -> Any:
    if 1 < len(text) < 16 and text.strip("0123456789") == ".":  # the usual case, without a pattern
        return float(text)
    text = text.strip()
    match = NUMBER_TEXT.fullmatch(text)
    if match is None or len(text) > MAX_NUMBER_LENGTH:
        return ABSENT
    if match.lastindex is None:
        return int(text)
    number = to_float(text)
    if number is None:
        return ABSENT
    if match[3] is None and abs(number) >= EXACT_FLOAT_LIMIT:
        # Every digit was written out, so a whole number keeps them all.
        exact = text_to_integer(text, target)
        return number if exact is ABSENT or exact == number else exact
    return number


def is_overlong_number(text: str) -> bool:
    """Whether the text is a number that passes the limit, as written or with its exponent written out."""
    match = NUMBER_TEXT.fullmatch(text.strip())
    return match is not None and (
        len(match[0]) > MAX_NUMBER_LENGTH or (match[3] is not None and abs(int(match[3])) >= MAX_NUMBER_LENGTH)
    )


def text_to_boolean(text: str, target: Target) -> Any:
    return _BOOLEANS[text] if text in _BOOLEANS else _BOOLEANS.get(text.strip().lower(), ABSENT)


def is_null_word(text: str) -> bool:
    return text.strip().lower() in ("null", "none", "")


def null_word(text: str, target: Target) -> Any:
    return None if is_null_word(text) and not target.has_word(text) else ABSENT


def quoted_value(text: str, target: Target) -> Any:
    if text.lstrip()[:1] not in ('"', "'"):
        return ABSENT
    try:
        return read_literal(text)
    except ReadError:
        return ABSENT


def whole_float(number: Any, target: Target) -> Any:
    return int(number) if is_whole_float(number) and abs(number) < EXACT_FLOAT_LIMIT else ABSENT


def boolean_word(value: str | int, target: Target) -> Any:
    if isinstance(value, str):
        return _BOOLEAN_WORDS.get(value.strip().lower(), ABSENT)
    return value == 1 if value in (0, 1) else ABSENT


def integer_to_text(number: int, target: Target) -> Any:
    return str(int(number)) if abs(number) < _LARGEST_INTEGER else ABSENT


def only_item(items: Any, target: Target) -> Any:
    return items[0] if len(items) == 1 and kind_of(items[0]) in SCALAR_KINDS else ABSENT


def stringify(value: Any, target: Target) -> Any:
    try:
        return json.dumps(plain_copy(value), ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, TooDeep):
        return ABSENT


def fuzzy_enums(text: str, target: Target) -> Any:
    wanted = _fold_member(text)
    matches = {each for each in target.members or () if isinstance(each, str) and _fold_member(each) == wanted}
    return matches.pop() if wanted and len(matches) == 1 else ABSENT


def _fold_member(text: str) -> str:
    # A minus at either end is a sign, a sort order or a grade, and a separator between digits keeps 1-2 from being 12.
    text = text.strip()
    folded = "_".join(map(fold_name, re.split(r"(?<=\d)[-_\s]+(?=\d)", text)))
    return folded and "-" * text.startswith("-") + folded + "-" * text.endswith("-")
