"""What is said of valid input that looks like a mistake: to the programmer, and to the model if it is refused."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from ..display import Path, show
from ..records import CoercionWarning, Problem
from ..spelling import only_looks_alike


class _Wording(NamedTuple):
    """Each text may show the warning's one detail at `{}`."""

    message: str
    expected: str
    hint: str


_WORDINGS = {
    "null_word": _Wording(
        "this text spells null, but was kept as the valid string that it is",
        "null, or text that does not spell it",
        "If you mean no value, send null, without quotes.",
    ),
    "container_text": _Wording(
        "this text spells a JSON {}, but was kept as the valid string that it is",
        "a JSON {}, or plain text",
        "Send the {} as JSON, and not inside a string.",
    ),
    "envelope": _Wording(
        "this looks like an envelope around the arguments, but was kept as an undeclared key",
        "the declared keys, with no envelope around them",
        "Send what is under this key one level up, without the key.",
    ),
    "echoed_schema": _Wording(
        "this looks like the tool's schema around the arguments, but was kept as an undeclared key",
        "the arguments, and not their schema",
        'Send each key with its value, without "type" and "properties" around them.',
    ),
    "near_key": _Wording("this undeclared key is close to {}", "the key {}", "Did you mean {}?"),
    "flattened_key": _Wording(
        "this undeclared key looks like a path into {}",
        "nested objects and arrays, and no path in a key",
        "Send the value nested inside {}.",
    ),
    "markup": _Wording(
        "this holds the markup of a tool call ({})",
        "no markup of a tool call in a key or value",
        "It holds {}. Send each argument on its own, with no tags or tokens in it.",
    ),
    "escape": _Wording(
        "a backslash that was not doubled seems to have been read as the escape {}",
        "text in which each backslash is doubled",
        "Your {} was read as a control character. Write each backslash as \\\\.",
    ),
    "format": _Wording("this is not {}", "{}", "Send it in that form."),
}
WARNING_CODES = frozenset(_WORDINGS)

_FORMATS = {
    "date": "a date, as YYYY-MM-DD",
    "date-time": "a date and time, as YYYY-MM-DDTHH:MM:SSZ",
    "time": "a time, as HH:MM:SS",
    "duration": "a duration in ISO 8601, as PnDTnHnMnS",
    "uuid": "a UUID, as 8-4-4-4-12 hexadecimal digits",
    "email": "one email address, as name@host",
    "uri": "an absolute URI, starting with its scheme",
}


def describe_formats(formats: Iterable[str]) -> str:
    return " or ".join(_FORMATS[each] for each in dict.fromkeys(formats))


def warning(path: Path, code: str, detail: Any) -> CoercionWarning:
    return CoercionWarning(path, code, _WORDINGS[code].message.format(detail))


def refusal(path: Path, code: str, detail: Any, received: str | None) -> Problem:
    """`received` is None where the key is at fault, and not its value."""
    _, expected, hint = _WORDINGS[code]
    if code == "near_key" and only_looks_alike(str(path[-1]), detail.strip('"')):
        expected, hint = "a key that the schema lists", "{} looks like it, but may mean something else."
    return Problem(path, code, expected.format(detail), received or f"the key {show(path[-1])}", hint.format(detail))


def swallowed_key(path: Path, expected: str, holder: str) -> Problem:
    hint = f"It is required, and ended up inside the text of {show(holder)}; send it as an argument of its own."
    return Problem(path, "missing", expected, "nothing", hint)


def lost_answer(path: Path, word: str | None) -> Problem:
    hint = "Send the value that you mean; for no items, send []. To get the default, leave the key out."
    return Problem(
        path, "type", "a value of the declared type", "null" if word is None else f"the string {show(word)}", hint
    )
