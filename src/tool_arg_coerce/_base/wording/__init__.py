"""All that is said to a model: here about arguments, and in the submodules about replies and dispatch."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..display import Path, nearest, shorten, show, show_all
from ..records import Problem
from ..values import kind_of

_MESSAGE_BUDGET = 2000

_KINDS = {
    "string": ("a string", "strings"),
    "integer": ("an integer", "integers"),
    "number": ("a number", "numbers"),
    "boolean": ("a boolean", "booleans"),
    "array": ("an array", "arrays"),
    "object": ("an object", "objects"),
    "null": ("null", "nulls"),
}
_BOUNDS = {
    "minimum": "at least {}",
    "exclusiveMinimum": "greater than {}",
    "maximum": "at most {}",
    "exclusiveMaximum": "less than {}",
    "multipleOf": "a multiple of {}",
    "minLength": "length at least {}",
    "maxLength": "length at most {}",
    "pattern": "matching {}",
    "minItems": "length at least {}",
    "maxItems": "length at most {}",
    "uniqueItems": "no item twice",
    "minProperties": "at least {} keys",
    "maxProperties": "at most {} keys",
}
_GUARDS = {
    "date": "a date, as YYYY-MM-DD",
    "datetime": "a date and time, as YYYY-MM-DDTHH:MM:SS",
    "time": "a time, as HH:MM:SS",
    "timedelta": "a duration, such as PT1H30M",
    "decimal": "a decimal number, in quotes if it has more than 15 digits",
    "path": "a path, not empty",
    "float": "exact as a float",
    "integer_key": "an integer in its shortest form",
    "number_key": "a number",
    "boolean_key": "true or false",
}
_KIND_HINTS = {
    "string": "Send it as a string, in quotes.",
    "integer": "Send a whole number, in digits alone.",
    "number": "Send a finite number, in digits alone.",
    "boolean": "Send true or false.",
    "array": "Send a JSON array, in square brackets.",
    "object": "Send a JSON object, in braces.",
}
_READ_FAILURES = {
    "truncated": ("text that was cut off", "Send all of it, shorter if need be."),
    "malformed": ("text that cannot be read", "Send valid JSON."),
}

ARGUMENTS = "the arguments as a JSON object"
ANY_VALUE = "any value"
NO_VALUE = "no value here"
REQUIRED_HINT = "It is required; send it."
ALLOWED_HINT = "Send an allowed value."
TEMPORAL_HINT = "Send it written out in ISO 8601, in quotes, and not as a count of seconds."
LOST_DIGITS_HINT = "Send every digit, with no decimal point or exponent."
ONE_ALTERNATIVE = "a value that fits exactly one of the schema's alternatives"
SOME_ALTERNATIVE = "a value that fits one of the schema's alternatives"
NOT_EXCLUDED = "a value that the schema does not rule out"
FITS_SCHEMA = "a value that fits the schema"
MERGED = "Two of its entries mean the same; send each once."
REJECTED_SECRET = "The tool does not accept this value."


def error_message(problems: Sequence[Problem], tool: str | None) -> str:
    lines = _problem_lines(problems)
    subject = f"Invalid arguments for {shorten(tool)}" if tool else "Invalid input"
    return f"{subject}: {lines[0]}" if len(lines) == 1 else "\n  ".join([f"{subject}:", *lines])


def feedback(problems: Sequence[Problem], tool: str | None) -> str:
    subject = f"The call to {shorten(tool)}" if tool else "The call"
    return "\n".join(
        [
            f"{subject} was not run:",
            *(f"- {line}" for line in _problem_lines(problems)),
            "Send the whole call again with this corrected, and the other arguments as they were.",
        ]
    )


def _problem_lines(problems: Sequence[Problem]) -> list[str]:
    lines: list[str] = []
    room = _MESSAGE_BUDGET
    for problem in problems:
        line = shorten(str(problem), _MESSAGE_BUDGET // 2)
        room -= len(line.encode())
        if lines and room < 0:
            return [*lines, f"... and {len(problems) - len(lines):,} more."]
        lines.append(line)
    return lines


def describe_kind(kind: str, bounds: Mapping[str, Any], item_kinds: Sequence[str] = ()) -> str:
    """Such as `an integer (at least 0)` or `an array of strings`."""
    text = _KINDS[kind][0]
    if item_kinds:
        text += " of " + " or ".join(_KINDS[item][1] for item in item_kinds)
    details = [
        _GUARDS[bound] if keyword == "guard" else _BOUNDS[keyword].format(show(bound, 200))
        for keyword, bound in bounds.items()
        if keyword != "enum"
    ]
    return f"{text} ({', '.join(details)})" if details else text


def describe_members(members: Sequence[Any]) -> str:
    return show(members[0]) if len(members) == 1 else f"one of {show_all(members)}" if members else NO_VALUE


def describe_either(descriptions: Sequence[str]) -> str:
    return shorten(" or ".join(dict.fromkeys(descriptions)), 600) or NO_VALUE


def describe_key_groups(groups: Sequence[Sequence[str]], exclusive: bool) -> str:
    listed = describe_either([" with ".join(map(show, group)) for group in groups])
    return f"{'exactly one' if exclusive else 'one'} of the keys {listed}"


def describe_contains(least: int, most: int | None, item: str) -> str:
    return f"an array in which {f'at least {least}' if most is None else f'{least} to {most}'} of the items are {item}"


def describe_key(name: str) -> str:
    return f"a key that is {name}"


def describe_value(value: Any, secret: bool) -> str:
    """What arrived. A container's contents are never shown, so only a secret's own place needs `secret`."""
    kind = kind_of(value)
    if kind == "array":
        return f"an array of {len(value):,} item{'' if len(value) == 1 else 's'}"
    if kind == "object":
        return f"an object with the keys {show_all(list(value), 100)}" if value and not secret else "an object"
    if kind == "opaque":
        return f"a Python {shorten(type(value).__name__)}"
    if kind in ("null", "nonfinite"):
        return show(value)
    if secret:
        return f"{_KINDS[kind][0]} (not shown)"
    if kind == "string" and len(value) > 80:
        return f"the string {show(value)} ({len(value):,} characters)"
    return f"the {kind} {show(value)}"


def kind_hint(kinds: Sequence[str]) -> str:
    wanted = [kind for kind in kinds if kind != "null"]
    return _KIND_HINTS[wanted[0]] if len(wanted) == 1 else ALLOWED_HINT


def resend_hint(sent: Any, meant: Any) -> str:
    """What to send instead, when lax mode would have read `sent` as `meant`."""
    shown = show(meant, 200)
    if "..." in shown or "(too long" in shown:
        return kind_hint([kind_of(meant)])
    if isinstance(sent, str) and not isinstance(meant, str):
        return f"Send {shown}, without quotes." if '"' not in shown else f"Send {shown}, as JSON and not as a string."
    return f"Send {shown}, in quotes." if isinstance(meant, str) and not isinstance(sent, str) else f"Send {shown}."


def readings_hint(readings: Sequence[Any]) -> str:
    return f"It can be read in more than one way; send {' or '.join(show(each, 120) for each in readings[:3])}."


def member_hint(value: Any, members: Sequence[Any]) -> str:
    close = nearest(value, members)
    return f"Did you mean {show(close[0])}?" if close else ALLOWED_HINT


def missing_key(path: Path, expected: str, sent_as: Sequence[str] = ()) -> Problem:
    hint = f"It is required; you sent {show(sent_as[0])}, so use this name instead." if sent_as else REQUIRED_HINT
    return Problem(path, "missing", expected, "nothing", hint)


def unknown_key(path: Path, declared: Sequence[str], close: Sequence[str]) -> Problem:
    if close:
        hint = f"Did you mean {show(close[0])}?"
    else:
        hint = f"The declared keys are {show_all(declared)}." if declared else "No keys are declared."
    return Problem(path, "unknown_key", "a declared key", f"the key {show(path[-1])}", hint)


def conflicting_key(path: Path) -> Problem:
    hint = "It cannot be sent together with the other keys; choose between them."
    return Problem(path, "unknown_key", "keys that go together", f"the key {show(path[-1])}", hint)


def unreadable(path: Path, expected: str, code: str, reason: str, position: int) -> Problem:
    """A failure of the literal reader. Its reasons never quote the text."""
    if code == "too_large":
        return too_large(path, reason)
    received, hint = _READ_FAILURES[code]
    if code == "malformed":
        received += f" ({reason}, at character {position + 1:,})"
    return Problem(path, code, expected, received, hint)


def not_an_object(value: Any, secret: bool) -> Problem:
    return Problem((), "type", ARGUMENTS, describe_value(value, secret), _KIND_HINTS["object"])


def inexact_json() -> Problem:
    """Text that lax mode would have repaired."""
    return Problem((), "malformed", ARGUMENTS, "something else", "Send one object in valid JSON, and nothing more.")


def too_large(path: Path, limit: str) -> Problem:
    return Problem(path, "too_large", limit, "more than that", "Send less.")


def rejected(path: Path, received: str, reason: str) -> Problem:
    """A refusal by a real type or by a user's validator, in its own words."""
    return Problem(path, "invalid", "a value that the tool accepts", received, shorten(reason, 300).rstrip(".") + ".")


def kept_text_warning(kind: str) -> str:
    return f"this text spells {_KINDS[kind][0]}, but was kept as the valid string that it is"


def envelope_warning() -> str:
    return "this looks like an envelope around the arguments, but was kept as an undeclared key"


def near_key_warning(declared: str) -> str:
    return f"this undeclared key is close to {show(declared)}"
