"""Python values seen as JSON: their kinds, equality and copies."""

import copy
import enum
import json
import math
import operator
from collections.abc import Collection, Hashable, Mapping, Sequence
from decimal import Decimal
from typing import Any, ClassVar, Final

from .limits import MAX_DEPTH, TooDeep

_compact_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":")).encode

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


class UntypedText(str):
    """Text to which a reply's syntax gives no type: a tag's body or a bare word. `hint` is the value it may spell."""

    hint: Any = ABSENT

    def hinting(self, value: Any) -> "UntypedText":
        self.hint = value
        return self


class EmptyElement(UntypedText):
    """Where containers are nested tags, an empty one is written like an empty string."""


class RoundedFloat(float):
    """A number in text that a float rounds to a short or a whole one, as 1.000000000000000001 is rounded to 1.0.

    It is a float to a float parameter, but neither an integer nor a `Decimal` may be made of it.
    """

    # The ids of those that exist. There is almost never one, and then no value need be searched for them.
    living: ClassVar[set[int]] = set()

    def __init__(self, spelling: str) -> None:
        self._spelling = spelling
        self.living.add(id(self))

    def __del__(self) -> None:
        self.living.discard(id(self))

    def __repr__(self) -> str:
        return self._spelling

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)

    def is_integer(self) -> bool:
        return False


def with_plain_floats(value: Any, depth: int = 0) -> Any:
    """The value with each `RoundedFloat` as the float that a tool expects. What holds none is not copied."""
    if not RoundedFloat.living:
        return value
    if type(value) not in (list, dict) or depth > MAX_DEPTH:
        return float(value) if type(value) is RoundedFloat else value
    items = value.values() if type(value) is dict else value
    plain = [with_plain_floats(item, depth + 1) for item in items]
    if all(map(operator.is_, plain, items)):
        return value
    return dict(zip(value, plain, strict=True)) if type(value) is dict else plain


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


def distinct_kinds(kinds: Collection[str]) -> list[str]:
    """The kinds in their usual order, where "number" stands for "integer" too."""
    return [kind for kind in KIND_ORDER if kind in kinds and (kind != "integer" or "number" not in kinds)]


def are_same(one: Any, other: Any) -> bool:
    """Equal, and of one type, so that 1 is not True."""
    try:
        return one is other or (type(one) is type(other) and bool(one == other))
    except Exception:  # An array's `==`, say, has no truth value.
        return False


def default_for_call(default: Any) -> Any:
    """A default as pydantic passes it: a copy if it is unhashable, so that no two calls share a list."""
    try:
        hash(default)
    except TypeError:
        return copy.deepcopy(default)
    return default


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


def to_json(value: Any) -> str:
    """Compact JSON in which only a lone surrogate is escaped, since UTF-8 cannot hold one."""
    return _compact_json(value).encode(errors="backslashreplace").decode()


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
