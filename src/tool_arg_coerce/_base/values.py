"""Python values seen as JSON: their kinds, equality and copies."""

import enum
import json
import math
from collections.abc import Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Any, Final

from .limits import MAX_DEPTH, TooDeep

# From here on a float cannot hold every whole number.
EXACT_FLOAT_LIMIT = 2**53

SCALAR_KINDS = frozenset({"null", "boolean", "integer", "number", "string"})
CONTAINER_KINDS = frozenset({"array", "object"})
NUMBER_KINDS = frozenset({"integer", "number"})
KIND_ORDER = ("string", "integer", "number", "boolean", "array", "object", "null")

KIND_OF_TYPE: dict[type, str] = {
    str: "string",
    int: "integer",
    bool: "boolean",
    type(None): "null",
    list: "array",
    dict: "object",
}


class _Absent(enum.Enum):
    ABSENT = "ABSENT"

    def __repr__(self) -> str:
        return "ABSENT"

    __str__ = __repr__


ABSENT: Final = _Absent.ABSENT
"""The missing side of a record: the `original` of a filled key, the `coerced` of a dropped one."""


def kind_of(value: object) -> str:
    """The JSON kind of a value; `nonfinite` for NaN and infinity, `opaque` for any other Python object."""
    kind = KIND_OF_TYPE.get(type(value))
    if kind is not None:
        return kind
    if isinstance(value, float):
        return "number" if math.isfinite(value) else "nonfinite"
    if isinstance(value, str):
        return "string"
    if isinstance(value, int):
        return "integer"
    if isinstance(value, Decimal):
        return "number" if value.is_finite() and math.isfinite(value) else "nonfinite"
    if isinstance(value, Mapping):
        return "object"
    if isinstance(value, Sequence) and not isinstance(value, bytes | bytearray | memoryview):
        return "array"
    return "opaque"


def is_whole_float(value: object) -> bool:
    return isinstance(value, float) and value.is_integer()


def json_key(value: Any, depth: int = 0) -> Hashable:
    """A key that is equal exactly when two values are equal in JSON: 1 is 1.0, and is not true."""
    kind = kind_of(value)
    if kind in NUMBER_KINDS:
        # Large integers can be chosen to collide in a hash table; their digits cannot.
        return ("integer", hex(int(value))) if abs(value) >= EXACT_FLOAT_LIMIT else (None, value)
    if kind in SCALAR_KINDS:
        return kind, value
    if depth > MAX_DEPTH:
        raise TooDeep
    if kind == "array":
        return kind, tuple([json_key(item, depth + 1) for item in value])
    if kind == "object":
        return kind, frozenset([(key, json_key(item, depth + 1)) for key, item in value.items()])
    return kind, id(value)


def utf8_json(value: Any) -> bytes | None:
    """The value as strict JSON, or None if it cannot be written so, as with NaN or a lone surrogate."""
    try:
        return json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (TypeError, ValueError, RecursionError):
        return None


def plain_copy(value: Any, depth: int = 0) -> Any:
    """A copy in which every mapping is a new dict and every sequence a new list. Leaves are shared."""
    kind = kind_of(value)
    if kind not in CONTAINER_KINDS:
        return value
    if depth > MAX_DEPTH:
        raise TooDeep
    if kind == "array":
        return [plain_copy(item, depth + 1) for item in value]
    return {key: plain_copy(item, depth + 1) for key, item in value.items()}
