"""Rules about a layer too many or too few around the arguments. Each returns the new value, or ABSENT."""

from collections.abc import Callable, Mapping
from typing import Any

from .._base.limits import MAX_DEPTH
from .._base.values import ABSENT
from .containers import spelled_container

ENVELOPE_KEYS = frozenset({"arguments", "args", "parameters", "params", "input", "properties", "kwargs", "result"})

Declares = Callable[[str], bool]


def unwrap_envelope(args: Mapping[str, Any], declares: Declares, tool: str | None) -> Any:
    """The arguments inside one or more envelopes."""
    found: Any = ABSENT
    for _ in range(MAX_DEPTH):
        inner = _open_envelope(args, declares, tool)
        if inner is ABSENT:
            break
        found = args = inner
    return found


def unwrap_repeated(key: str, value: Any, declares: Declares) -> Any:
    """The object inside `{key: ...}`, when that was sent as the value of `key` itself."""
    if isinstance(value, Mapping) and len(value) == 1 and key in value and not declares(key):
        return _as_object(value[key])
    return ABSENT


def add_wrapper(args: Mapping[str, Any], key: str, declares: Declares) -> Any:
    """The fields of the tool's only parameter, put under its name."""
    return {key: args} if key not in args and any(map(declares, args)) else ABSENT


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
    # Not knowing the tool's name, this one could be the value of a parameter called `name`.
    return ABSENT if declares("name") and "name" not in inner else inner


def _as_object(value: Any) -> Any:
    if isinstance(value, str):
        value = spelled_container(value)
    return value if isinstance(value, Mapping) else ABSENT
