"""Checks on the leaves where pydantic would convert silently while it builds a real type."""

import re
import sys
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import lru_cache
from typing import Any

from pydantic_core import SchemaValidator

from ..._rules.scalars import NUMBER_TEXT
from ..constraints import Constraint
from ..nodes import Node

_DAY = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"


def _is_exact_float(number: int) -> bool:
    try:
        return float(number) == number
    except OverflowError:
        return False


def _is_exact_decimal(value: Any) -> object:
    if isinstance(value, float):  # With this many digits left, more may have been sent.
        return len(Decimal(repr(value)).normalize().as_tuple().digits) <= sys.float_info.dig
    return not isinstance(value, str) or NUMBER_TEXT.fullmatch(value.strip())


# For each guard: the kinds that it tests, its test, and the type of pydantic's that would misread what it refuses.
_TABLE: dict[str, tuple[str, Callable[[Any], object], str]] = {
    # Pydantic reads digits as a timestamp, and a day as its midnight.
    "date": ("string", re.compile(_DAY).match, "date"),
    "datetime": ("string", re.compile(_DAY + "[Tt _][0-9]").match, "datetime"),
    "time": ("string", re.compile("[0-9]{2}:").match, "time"),
    "timedelta": ("string", lambda text: not NUMBER_TEXT.fullmatch(text.strip()), "timedelta"),
    "decimal": ("string number", _is_exact_decimal, "decimal"),
    "path": ("string", bool, "str"),  # Path("") is the working directory
    "float": ("integer", _is_exact_float, "float"),
    # "1" and "01" would merge into one key.
    "integer_key": ("string", re.compile("0|-?[1-9][0-9]*").fullmatch, "int"),
    "number_key": ("string", NUMBER_TEXT.fullmatch, "float"),
    "boolean_key": ("string", re.compile("true|false").fullmatch, "bool"),
}
GUARDS = {
    name: Constraint("guard", name, frozenset(kinds.split()), "type", test) for name, (kinds, test, _) in _TABLE.items()
}
_LAX_TYPES = {"integer": "int", "number": "float", "boolean": "bool", **{name: row[2] for name, row in _TABLE.items()}}


def pydantic_would_convert(value: Any, kinds: Iterable[str], nodes: Iterable[Node]) -> bool:
    """Whether lax pydantic takes a value for one of these kinds, or for a type that these nodes guard."""
    guards = (each.bound for node in nodes for each in node.constraints if each.keyword == "guard")
    return any(_lax(_LAX_TYPES[name]).isinstance_python(value) for name in (*kinds, *guards) if name in _LAX_TYPES)


@lru_cache
def _lax(name: str) -> SchemaValidator:
    schema: Any = {"type": name}
    return SchemaValidator(schema)
