"""Rules about a layer too many or too few around an object's fields. Each returns the new value, or ABSENT.

An *envelope* is a sole, undeclared key of `ENVELOPE_KEYS` around the arguments, with at most the tool's `name` beside
it. An *echo* is a copy of the schema with the values filled in: `{"type": "object", "properties": {...}}`.

The blank key `""` is an envelope only at the top of a call, where it is dropped if it holds nothing. It is kept in a
map with typed values, and where `extra="allow"` or `refuse=False` passes it on. `{"": "docs"}` is an undeclared key.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from .._base.display import Path
from .._base.limits import MAX_DEPTH
from .._base.values import ABSENT, SCALAR_KINDS, kind_of
from . import Target
from .containers import spelled_container

ENVELOPE_KEYS = frozenset({"arguments", "args", "parameters", "params", "input", "properties", "kwargs", "result", ""})
_SCHEMA_KEYWORDS = frozenset(
    {"type", "properties", "required", "additionalProperties", "title", "description", "$schema"}
)
_TYPE_NAMES = ("string", "integer", "number", "boolean", "array", "object", "dict", "float", "tuple", "any")

Declares = Callable[[str], bool]


def unwrap_envelope(args: Mapping[str, Any], declares: Declares, tool: str | None) -> Any:
    """The arguments inside one or more envelopes."""
    found: Any = ABSENT
    for _ in range(MAX_DEPTH):
        inner = unwrap_echo(args, declares) if is_echo(args, declares) else _open_envelope(args, declares, tool)
        if inner is ABSENT:
            break
        found = args = inner
    return found


def unwrap_repeated(key: str, value: Any, declares: Declares) -> Any:
    """The object inside `{key: ...}`, when that was sent as the value of `key` itself."""
    if isinstance(value, Mapping) and len(value) == 1 and key in value and not declares(key):
        return _as_object(value[key])
    return ABSENT


def unwrap_item(entries: Mapping[str, Any], target: Target) -> Any:
    """The scalar inside `{"item": x}`, which is what becomes of a list's items if it was written as XML."""
    is_wrapped = entries.keys() == {"item"} and not target.knows("item")
    return entries["item"] if is_wrapped and kind_of(entries["item"]) in SCALAR_KINDS else ABSENT


def unwrap_item_fields(entries: Mapping[str, Any], declares: Declares) -> Any:
    """The object inside `{"item": x}`. It must have a declared key, since an empty filter matches everything."""
    inner = unwrap_repeated("item", entries, declares)
    return inner if has_fields(inner, declares) else ABSENT


def is_nothing(value: Any) -> bool:
    """Whether the value of a blank key is null, blank text or an empty container, so that the key can be dropped."""
    for _ in range(MAX_DEPTH):
        if not (isinstance(value, Mapping) and value.keys() == {""}):
            break
        value = value[""]
    if isinstance(value, str):
        return value.strip() in ("", "{}", "[]", "null")
    return value is None or (kind_of(value) in ("array", "object") and not value)


def is_bare_list(items: Sequence[Any], key: str, item_declares: Declares) -> bool:
    """Whether a list that was sent as the arguments can only be the value of the parameter `key`.

    It could also hold the arguments of one or more calls, or that parameter's value by position.
    """
    for item in items:
        inner = spelled_container(item) if isinstance(item, str) else item
        if len(items) == 1 and (kind_of(inner) == "array" or is_nothing(item)):
            return False
        if isinstance(inner, Mapping) and (key in inner or _may_be_call(inner, item_declares)):
            return False
    return True


def _may_be_call(item: Mapping[str, Any], declares: Declares) -> bool:
    holders = (key for key in item if key in ENVELOPE_KEYS or key == "function")
    return any(not declares(key) for key in holders) or unwrap_envelope(item, declares, None) is not ABSENT


def holds_fields(key: str, value: Any, declares: Declares) -> bool:
    """Whether an entry is an envelope with declared fields in it, whatever stands beside it."""
    return key in ENVELOPE_KEYS and has_fields(value, declares)


def has_fields(value: Any, declares: Declares) -> bool:
    return (inner := _as_object(value)) is not ABSENT and any(map(declares, inner))


def is_echo(entries: Mapping[str, Any], declares: Declares) -> bool:
    """Whether an object is written as its own schema is: `{"type": "object", "properties": {...}}`."""
    if "properties" not in entries or declares("properties") or not entries.keys() <= _SCHEMA_KEYWORDS:
        return False
    inner = _as_object(entries["properties"])
    if inner is ABSENT:
        return False
    return entries["type"] in ("object", "dict", "OBJECT") if "type" in entries else any(map(declares, inner))


def unwrap_echo(echo: Mapping[str, Any], declares: Declares) -> Any:
    """The values that an echoed schema holds under `properties`, unless it holds schemas there."""
    values = _echoed_values(_as_object(echo["properties"]))
    # A tool may have a parameter called `title` or `type`, whose value would be thrown away with the echo.
    return ABSENT if values is ABSENT or any(declares(key) and key not in values for key in echo) else values


def _echoed_values(properties: Mapping[str, Any], depth: int = 0) -> Any:
    """The values in an echo's `properties`, where an object may be echoed in turn. ABSENT if they describe types."""
    if depth > MAX_DEPTH or (properties and all(each in _TYPE_NAMES for each in properties.values())):
        return ABSENT
    values = {}
    for key, value in properties.items():
        if _is_schema(value):
            inner = _as_object(value["properties"]) if is_echo(value, lambda key: False) else ABSENT
            if inner is ABSENT or not inner or (value := _echoed_values(inner, depth + 1)) is ABSENT:
                return ABSENT
        values[key] = value
    return values


def nest_keys(leaves: list[tuple[Path, Any]]) -> Any:
    """The one value that has these leaves at these paths, unless two collide or an array would have a gap."""
    if not all(path for path, _ in leaves):
        return leaves[0][1] if len(leaves) == 1 else ABSENT
    groups: dict[str | int, list[tuple[Path, Any]]] = {}
    for path, value in leaves:
        groups.setdefault(path[0], []).append((path[1:], value))
    nested = {step: nest_keys(group) for step, group in groups.items()}
    if any(value is ABSENT for value in nested.values()):
        return ABSENT
    if all(isinstance(step, str) for step in nested):
        return nested
    return [nested[index] for index in range(len(nested))] if nested.keys() == set(range(len(nested))) else ABSENT


def _is_schema(value: Any) -> bool:
    return isinstance(value, Mapping) and (
        value.get("type") in _TYPE_NAMES or not value.keys().isdisjoint(("$ref", "anyOf", "oneOf", "enum"))
    )


def _open_envelope(args: Mapping[str, Any], declares: Declares, tool: str | None) -> Any:
    keys = [key for key in args if key != "name"] if len(args) <= 2 else []
    if len(keys) != 1 or keys[0] not in ENVELOPE_KEYS or declares(keys[0]):
        return ABSENT
    inner = _as_object(args[keys[0]])
    if inner is ABSENT or "name" not in args:
        return inner
    name = args["name"]
    if not isinstance(name, str):
        return ABSENT
    if tool is not None:
        return inner if name.replace(".", "_") == tool.replace(".", "_") else ABSENT
    # The tool's name is not known, so `name` could as well be the value of a parameter called that.
    return ABSENT if declares("name") and "name" not in inner else inner


def _as_object(value: Any) -> Any:
    if isinstance(value, str):
        value = spelled_container(value)
    return value if isinstance(value, Mapping) else ABSENT
