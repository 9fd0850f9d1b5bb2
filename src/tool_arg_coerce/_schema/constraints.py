"""The keywords that test a value without looking at any other schema."""

import operator
from collections.abc import Callable, Sequence
from decimal import Decimal
from fractions import Fraction
from typing import Any, NamedTuple

from .._base.values import CONTAINER_KINDS, KIND_ORDER, NUMBER_KINDS, json_key, kind_of
from .patterns import compile_pattern


class Constraint(NamedTuple):
    keyword: str
    bound: Any
    kinds: frozenset[str]
    code: str
    holds: Callable[[Any], object]
    pattern: str | None = None  # the same test for Rust's engine, if it is one of text and has such a form


_RANGES = {
    "minimum": operator.ge,
    "maximum": operator.le,
    "exclusiveMinimum": operator.gt,
    "exclusiveMaximum": operator.lt,
}
_SIZES = {
    "minLength": ("string", operator.ge),
    "maxLength": ("string", operator.le),
    "minItems": ("array", operator.ge),
    "maxItems": ("array", operator.le),
    "minProperties": ("object", operator.ge),
    "maxProperties": ("object", operator.le),
}
CONSTRAINT_KEYWORDS = frozenset({*_RANGES, *_SIZES, "multipleOf", "pattern", "uniqueItems", "enum", "const"})


def read_constraint(keyword: str, bound: Any) -> Constraint | None:
    """The test that a keyword asks for. Raises ValueError if its value makes no sense."""
    if keyword == "const":
        return _enum([bound])
    if keyword == "enum":
        if not isinstance(bound, list):
            raise ValueError("must be an array")
        return _enum(bound)
    if keyword == "uniqueItems":
        return Constraint(keyword, True, frozenset({"array"}), "constraint", _are_unique) if bound else None
    if keyword == "pattern":
        if not isinstance(bound, str):
            raise ValueError("must be a string")
        pattern = compile_pattern(bound)
        return Constraint(keyword, bound, frozenset({"string"}), "pattern", pattern.search, pattern.rust)
    if keyword in _SIZES:
        kind, fits = _SIZES[keyword]
        size = read_count(bound)
        return Constraint(keyword, size, frozenset({kind}), "length", lambda value: fits(len(value), size))
    if not isinstance(bound, int | float | Decimal) or isinstance(bound, bool) or bound != bound:
        raise ValueError("must be a number")
    if keyword in _RANGES:
        compare = _RANGES[keyword]
        return Constraint(keyword, bound, NUMBER_KINDS, "range", lambda value: compare(value, bound))
    if bound <= 0 or kind_of(bound) == "nonfinite":
        raise ValueError("must be greater than 0")
    step = _as_written(bound)
    return Constraint(keyword, bound, NUMBER_KINDS, "range", lambda value: _as_written(value) % step == 0)


def read_count(bound: Any) -> int:
    if kind_of(bound) not in NUMBER_KINDS or bound < 0 or bound != int(bound):
        raise ValueError("must be a whole number, not negative")
    return int(bound)


def _enum(members: Sequence[Any]) -> Constraint:
    keys = frozenset(map(json_key, members))
    unlisted = CONTAINER_KINDS.difference(map(kind_of, members))
    every_kind = frozenset({*KIND_ORDER, "opaque", "nonfinite"})
    return Constraint(
        "enum", tuple(members), every_kind, "enum", lambda v: kind_of(v) not in unlisted and json_key(v) in keys
    )


def _are_unique(items: Sequence[Any]) -> bool:
    return len(set(map(json_key, items))) == len(items)


def _as_written(number: int | float | Decimal) -> int | Fraction:
    """The decimal that a float prints as, so that 19.99 is a multiple of 0.01."""
    return number if isinstance(number, int) else Fraction(float.__repr__(float(number)))
