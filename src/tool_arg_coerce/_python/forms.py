"""The form that a value must have for a real type, where pydantic would otherwise convert it silently."""

import re
from collections.abc import Callable
from typing import Any

from .._rules.literal import has_few_digits
from .._rules.scalars import NUMBER_TEXT
from .._schema.constraints import Constraint

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"
# Python writes minus one hour as "-1 day, 23:00:00". Pydantic applies the sign to the hours too.
_NEGATIVE_DAYS_AND_TIME = re.compile(r"-[0-9]+ *[dD].*[1-9]")


def _is_exact_float(number: int) -> bool:
    try:
        return float(number) == number
    except OverflowError:
        return False


def _is_exact_decimal(value: Any) -> object:
    if isinstance(value, float):  # With more digits left, it may have been rounded to them.
        return has_few_digits(value)
    return not isinstance(value, str) or NUMBER_TEXT.fullmatch(value.strip())


def _is_plain_duration(text: str) -> bool:
    return not (NUMBER_TEXT.fullmatch(text.strip()) or _NEGATIVE_DAYS_AND_TIME.match(text.strip()))


def _form(name: str, kinds: str, holds: Callable[[Any], object]) -> Constraint:
    return Constraint("form", name, frozenset(kinds.split()), "type", holds)


def _start(name: str, pattern: str) -> Constraint:
    """Text that starts so. Rust can test that too."""
    return _form(name, "string", re.compile(pattern).match)._replace(pattern="^" + pattern)


FORMS = {
    form.bound: form
    for form in (
        # Pydantic reads digits as a timestamp, and a day as its midnight.
        _start("date", _DAY),
        _start("datetime", _DAY + "[Tt _][0-9]"),
        _start("time", "[0-9]{2}:"),
        _start("path", r"[\s\S]"),  # Path("") is the working directory
        _form("timedelta", "string", _is_plain_duration),
        _form("decimal", "string number", _is_exact_decimal),
        _form("float", "integer", _is_exact_float),
        # "1" and "01" would merge into one key.
        _form("integer_key", "string", re.compile("0|-?[1-9][0-9]*").fullmatch),
        _form("number_key", "string", NUMBER_TEXT.fullmatch),
        _form("boolean_key", "string", re.compile("true|false").fullmatch),
    )
}
