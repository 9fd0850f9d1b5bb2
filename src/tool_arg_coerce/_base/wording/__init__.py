"""All that is said to a model: here about arguments, and in the submodules about replies and dispatch.

A small model copies from a hint whatever looks like a value, even "HH:MM:SS" if that is in quotes. So a hint shows only
values that come from the call or the schema, and `...` for any other. benchmarks/repair.py measures the wording.
"""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from ..display import Path, as_data, is_like_a_name, is_named, shorten, show, show_all
from ..records import Problem
from ..spelling import suggestions
from ..values import kind_of

_MESSAGE_BUDGET = 2000
# How pydantic's own types say what they wanted, as in "Input should be a valid UUID, invalid length".
_WANTED_BY_TYPE = re.compile(r"(?:Input should be|value is not) (a valid [\w ]{1,40})(?:[,:]|$)")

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
_FORMS = {
    "date": "a date, as YYYY-MM-DD",
    "datetime": "a date and time, as YYYY-MM-DDTHH:MM:SS",
    "time": "a time, as HH:MM:SS",
    "timedelta": "a duration in ISO 8601, as PnDTnHnMnS",
    "decimal": "a decimal number, in quotes if it has more than 15 digits",
    "path": "a path, not empty",
    "float": "exact as a float",
    "integer_key": "an integer in its shortest form",
    "number_key": "a number",
    "boolean_key": "true or false",
}
_SPELLINGS = {
    "string": "a string, in quotes",
    "integer": "a plain JSON integer, with no quotes, words or units",
    "number": "a plain JSON number, with no quotes, words or units",
    "boolean": "true or false, without quotes",
    "array": "a JSON array, in square brackets",
    "object": "a JSON object, in braces",
}
_TEMPORAL_SPELLINGS = {
    "date": "the same date in ISO 8601, with the year first and no time",
    "date-time": "the same date and time, written as YYYY-MM-DDTHH:MM:SS and then any Z or offset",
    "time": "the same time on the 24-hour clock, written as HH:MM:SS",
    "duration": "the same duration in ISO 8601, written as PnDTnHnMnS",
}
_READ_FAILURES = {
    "truncated": ("text that was cut off", "Send all of it, shorter if need be."),
    "malformed": ("text that cannot be read", "Send valid JSON."),
}

ARGUMENTS = "the arguments as a JSON object"
ANY_VALUE = "any value"
NO_VALUE = "no value here"
RENAME_HINT = "If you mean such a key, rename it."
NO_ITEMS_HINT = "Send a JSON array; for no items, send []."
LOST_DIGITS_HINT = "Send every digit, with no decimal point or exponent."
ROUNDED_HINT = "A number this long may have been rounded. Send it as a string, in quotes, with its original digits."
ONE_ALTERNATIVE = "a value that fits exactly one of the schema's alternatives"
SOME_ALTERNATIVE = "a value that fits one of the schema's alternatives"
CHOOSING_HINT = "It fits more than one kind of object. Add the key of the one that you mean."
NOT_EXCLUDED = "a value that the schema does not rule out"
FITS_SCHEMA = "a value that fits the schema"
MERGED = "Two of its entries mean the same; send each once."
UNCHECKED = "This tool is strict, and its arguments cannot be checked. Do not call it again."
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
            # A mention of "the other arguments" leads a small model to make some up.
            "Send the same call again, with only this corrected.",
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
        _FORMS[bound] if keyword == "form" else _BOUNDS[keyword].format(show(bound, 200))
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


def describe_choosing(keys: Sequence[tuple[Any, Sequence[Any]]]) -> str:
    """What would say which of several objects is meant. Each key comes with its values, if an enum lists them."""
    entries = [f"{show(key)}: {show(members[0])}" if len(members) == 1 else show(key) for key, members in keys]
    return f"an object that also has {describe_either(entries)}"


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


def outline_object(keys: Sequence[str], in_array: bool) -> str:
    """Such as `{"name": ..., "phone": ...}`."""
    entries = [f"{show(key, 40)}: ..." for key in keys[:6]] + ["..."] * (len(keys) > 6)
    return ("[{{{}}}]" if in_array else "{{{}}}").format(", ".join(entries))


def _entry(path: Path, shown: str) -> str:
    """A value as it stands in the call: after its key, if it has one."""
    return f"{show(path[-1])}: {shown}" if path and is_named(path[-1]) else shown


def change_hint(path: Path, wanted: str) -> str:
    if wanted == NO_VALUE:
        return "Leave it out."
    subject = show(path[-1]) if path and is_named(path[-1]) else "it"
    return f"Change {subject} to {wanted if len(wanted) <= 100 else 'what is expected'}."


def send_hint(wanted: str) -> str:
    return f"Send {wanted if len(wanted) <= 100 else 'what is expected'}."


def kind_hint(path: Path, kind: str) -> str:
    return change_hint(path, _SPELLINGS[kind])


def temporal_hint(path: Path, format: str) -> str:
    return change_hint(path, _TEMPORAL_SPELLINGS[format])


def outline_hint(path: Path, outline: str) -> str:
    return f"Send {_entry(path, outline)}."


def resend_hint(path: Path, sent: Any, meant: Any) -> str:
    """What to send instead, when lax mode would have read `sent` as `meant`."""
    shown = show(meant, 200)
    if "..." in shown or "(too long" in shown:
        return kind_hint(path, kind_of(meant))
    # Models unquote true, false and null readily. Other values they must see beside the key.
    entry = shown if meant is None or isinstance(meant, bool) else _entry(path, shown)
    if isinstance(sent, str) and not isinstance(meant, str):
        return f"Send {entry}, without quotes." if '"' not in shown else f"Send {entry}, as JSON and not as a string."
    return f"Send {entry}, in quotes." if isinstance(meant, str) and not isinstance(sent, str) else f"Send {entry}."


def null_hint(takes_array: bool) -> str:
    """For an optional key. To leave it out may lose an update or widen a filter, so that is not simply advised."""
    wanted = "Send the items that you mean, or [] for none" if takes_array else "Send the value that you mean"
    return f"{wanted}. Leave the key out only if the call is right without it."


def readings_hint(readings: Sequence[Any]) -> str:
    return f"It can be read in more than one way; send {' or '.join(show(each, 120) for each in readings[:3])}."


def member_hint(value: Any, members: Sequence[Any]) -> str | None:
    close = suggestions(value, members)
    return f"Did you mean {show(close[0])}?" if close else None


def missing_key(path: Path, expected: str, sent_as: Sequence[str] = (), outline: str | None = None) -> Problem:
    if sent_as:
        hint = f"It is required; you sent {show(sent_as[0])}, so use this name instead."
    else:
        hint = f"It is required; send {_entry(path, outline) if outline else 'it'}."
    return Problem(path, "missing", expected, "nothing", hint)


def unknown_key(path: Path, declared: Sequence[str], close: Sequence[str], patterns: Sequence[str] = ()) -> Problem:
    if close:
        expected, hint = f"the key {show(close[0])}", f"Did you mean {show(close[0])}?"
    elif patterns:
        matching = f"a key matching {' or '.join(show(each, 200) for each in patterns[:3])}"
        expected, hint = matching + (f", or one of {show_all(declared)}" if declared else ""), RENAME_HINT
    elif declared:
        # No advice to leave it out: without a key such as "dry_run", the call may do more than was meant.
        expected, hint = f"only the keys {show_all(declared)}", "If you mean one of these, rename it."
    else:
        expected, hint = "no keys", "None is declared."
    if type(key := path[-1]) is str and not is_like_a_name(key):
        path = (*path[:-1], as_data(key))
    return Problem(path, "unknown_key", expected, f"the key {show(path[-1])}", hint)


def misplaced_key(path: Path, holder: str, outline: str) -> Problem:
    """A key that belongs one level down, in the object under `holder`."""
    hint = f"Move it inside {_entry((holder,), outline)}."
    return Problem(path, "unknown_key", f"the key {show(holder)}", f"the key {show(path[-1])}", hint)


def blank_key(path: Path) -> Problem:
    hint = "Leave it out; for no arguments, send {}."
    return Problem(path, "unknown_key", "no key without a name", 'the key ""', hint)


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


def not_an_object(value: Any, secret: bool, key: str | None = None) -> Problem:
    """`key` is the parameter whose value this is, if that is known."""
    wanted = f"this array inside an object, as {outline_object([key], False)}" if key else _SPELLINGS["object"]
    return Problem((), "type", ARGUMENTS, describe_value(value, secret), f"Send {wanted}.")


def inexact_json() -> Problem:
    """Text that lax mode would have repaired."""
    return Problem((), "malformed", ARGUMENTS, "something else", "Send one object in valid JSON, and nothing more.")


def too_large(path: Path, limit: str) -> Problem:
    return Problem(path, "too_large", limit, "more than that", "Send less.")


def rejected(path: Path, received: str, reason: str) -> Problem:
    """A refusal by a real type or by a user's validator, in its own words."""
    expected = wanted[1] if (wanted := _WANTED_BY_TYPE.match(reason)) else "another value"
    return Problem(path, "invalid", expected, received, shorten(reason, 300).rstrip(".") + ".")
