"""Untrusted text and values made short and printable, for messages, logs and terminals."""

import json
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any, TypeGuard

from .values import RoundedFloat, kind_of

Path = tuple[str | int, ...]
# In the path of a field, the step to every item of an array, or to every entry of a map.
EACH = 0
# What is shown in place of a secret.
SECRET = "(secret)"

_PLAIN_KEY = re.compile(r'[^.\[\]"]+')
_BRACKETED = r'\[(?:"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*")?\]'
_SEPARATORS = re.compile(r"[-_\s]+")
_encode = json.JSONEncoder(ensure_ascii=False).encode


class SecretKey(str):
    """A key inside a secret. It finds its value like any other, but is never shown."""

    def __repr__(self) -> str:
        return SECRET


class MapKey(str):
    """A key of a map. It is data, such as an address, so the model may be shown it but a log or a metric may not."""


class MapNumber(int):
    """A key of a Python map such as `dict[int, str]`, which would otherwise pass for a position in a list."""


def as_data(key: Any, is_secret: bool = False) -> Any:
    """An undeclared key, marked for a path. It is still equal to the key."""
    if isinstance(key, str):
        return SecretKey(key) if is_secret else MapKey(key)
    return MapNumber(key) if type(key) is int else key


def printable(text: str) -> str:
    """The text with control characters, lone surrogates and the like written as escapes."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else json.dumps(char)[1:-1].replace("\x7f", "\\u007f") for char in text)


def shorten(text: str, limit: int = 80) -> str:
    """Printable text of at most `limit` characters."""
    shown = printable(text[: limit + 1])
    return shown if len(shown) <= limit else shown[: limit - 3] + "..."


def show(value: Any, limit: int = 80) -> str:
    """A value as JSON, cut to about `limit` characters. Safe on any input, however large or cyclic."""
    kind = kind_of(value)
    if isinstance(value, SecretKey):
        return repr(value)
    if kind == "string":
        return '"' + shorten(_encode(value[: limit + 1])[1:-1], limit) + '"'
    if kind == "integer" and value.bit_length() > 3 * limit:
        return "(too long to show)"
    if kind == "array" or kind == "object":
        return _show_container(value, kind, limit)
    if kind == "opaque":
        return f"<{shorten(type(value).__name__)}>"
    is_json = isinstance(value, int | float | None) and not isinstance(value, RoundedFloat)
    return json.dumps(value) if is_json else shorten(str(value), limit)


def _show_container(value: Any, kind: str, limit: int) -> str:
    parts = []
    room = limit - 2
    for item in value:
        if room <= 0:
            parts.append("...")
            break
        inner = max(room, 12) if kind_of(item) == "string" else room
        parts.append(show(item, inner) if kind == "array" else f"{show(item, 30)}: {show(value[item], inner)}")
        room -= len(parts[-1]) + 2
    return ("[{}]" if kind == "array" else "{{{}}}").format(", ".join(parts))


def show_all(values: Sequence[Any], limit: int = 400) -> str:
    """As many of the values as fit, and a count of the rest."""
    parts: list[str] = []
    for value in values:
        if limit <= 0:
            return f"{', '.join(parts)} and {len(values) - len(parts):,} more"
        parts.append(show(value))
        limit -= len(parts[-1]) + 2
    return ", ".join(parts)


def is_named(step: object) -> TypeGuard[str]:
    """Whether a step of a path is a key that may be shown."""
    return isinstance(step, str) and not isinstance(step, SecretKey)


def is_field(step: object) -> TypeGuard[str]:
    """Whether a step of a path names a field, and so is neither data nor a position."""
    return isinstance(step, str) and not isinstance(step, (SecretKey, MapKey))


def is_like_a_name(key: str) -> bool:
    """Whether a key that a model made up could be a field's name. Any other, such as `owed.ann@x`, may hold data."""
    return key.replace("-", "_").isidentifier()


def path_key(path: Path, *, fold: bool = False, hides_data: bool = False) -> str:
    """A path as `owed.ann[1]`. With `hides_data` a map's key is left out, `owed[][1]`; with `fold`, a position too."""
    key = ""
    for step in path:
        if (fold or (hides_data and type(step) is not int)) and not is_field(step):
            key += "[]"
        elif not is_named(step):
            key += f"[{show(step)}]"
        elif _PLAIN_KEY.fullmatch(step) and step.isprintable():
            key += f".{step}" if key else step
        else:
            key += f"[{printable(json.dumps(step, ensure_ascii=False))}]"
    return key


def read_field_path(text: str) -> Path | None:
    """The path that `path_key` folds to this text, with `EACH` for `[]`. None if the text is not such a path."""
    if not re.fullmatch(rf"(?:{_PLAIN_KEY.pattern}|{_BRACKETED})(?:\.{_PLAIN_KEY.pattern}|{_BRACKETED})*", text):
        return None
    steps = re.findall(f"{_BRACKETED}|{_PLAIN_KEY.pattern}", text)
    return tuple(EACH if step == "[]" else json.loads(step[1:-1]) if step[0] == "[" else step for step in steps)


def fold_name(name: str) -> str:
    """A name without its case and separators, so that `rateLimit` and `RATE_LIMIT` compare equal."""
    return _SEPARATORS.sub("", name).casefold()


def nearest(name: object, candidates: Iterable[object], count: int = 1) -> list[str]:
    """The candidates that look most like `name`. For hints only: no value is ever chosen this way."""
    from difflib import get_close_matches

    if not isinstance(name, str) or len(name) > 200:
        return []
    folded = {fold_name(other): other for other in islice(candidates, 2000) if isinstance(other, str)}
    return [folded[match] for match in get_close_matches(fold_name(name), folded, count, 0.7)]
