"""Rules that produce a scalar. Each returns the new value, or ABSENT if it does not apply."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sized
from decimal import Decimal
from typing import Any

from .._base.display import fold_name
from .._base.lazy import lazy_pattern
from .._base.limits import MAX_NUMBER_LENGTH, TooDeep
from .._base.values import ABSENT, EXACT_FLOAT_LIMIT, SCALAR_KINDS, RoundedFloat, is_whole_float, kind_of, plain_copy
from . import Target
from .literal import ReadError, read_literal, to_float

NUMBER_TEXT = re.compile(r"[-+]?(?:[0-9]+(\.[0-9]*)?|(\.[0-9]+))(?:[eE]([-+]?[0-9]+))?")

# Most integers that models send are these, and looking one up takes half as long as reading it.
_SMALL_INTEGERS = {str(number): number for number in range(256)}
_BOOLEANS = {"true": True, "false": False, "True": True, "False": False}
_BOOLEAN_WORDS = {"yes": True, "on": True, "1": True, "no": False, "off": False, "0": False}
_LARGEST_INTEGER = 10**MAX_NUMBER_LENGTH
# "25.000" is twenty-five in English, and twenty-five thousand in much of the world.
DOTTED_THOUSANDS = lazy_pattern(r"\s*[-+]?[1-9][0-9]{0,2}\.000\s*")
# Other ways to say "no value". They are too vague to read as null, and must not become a list's item either.
_PLACEHOLDER = lazy_pattern(
    r"[(<]?(?:undefined|#?n ?/ ?a|n\.a|nil|nan|\$?null|none|nothing|unset|unspecified|no[ _]value"
    r"|no(?:t|ne)[-_ ](?:applicable|available|specified|provided|given|set))\.?[)>]?"
    r"|[(<](?:empty|blank|missing|unknown)[)>]"
)
# The fence must be closed, since a number that was cut off looks whole.
_FENCED_LINE = lazy_pattern(r"\s*(?P<fence>`{3,})[ \w-]*\r?\n(?P<line> *\S[^\n]*)\n\s*(?P=fence)\s*")
_NAME_WORD = lazy_pattern(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|__|[./:]")  # a word, or the separator after a prefix
# In a tool with such a name, null may mean "clear this". "create", "add" and "send" have nothing to clear.
_WRITING_VERBS = frozenset(
    {"update", "edit", "modify", "alter", "unset", "reset", "put", "upsert", "replace", "write", "overwrite", "save"}
    | {"configure", "rename", "assign", "reassign", "unassign", "cancel", "revoke", "disable", "deactivate"}
    | {"delete", "del", "remove", "rm", "unlink", "uninstall", "purge", "clear", "destroy", "erase", "wipe", "flush"}
    | {"truncate", "prune", "cleanup", "terminate", "kill"}
)
_VERBS_OR_NOUNS = frozenset({"set", "change", "patch", "move", "drop", "archive", "trash", "close", "stop"})
_READING_VERBS = frozenset({"get", "list", "search", "find", "read", "fetch", "query", "describe", "show"})


def text_to_integer(text: str, target: Target) -> Any:
    """Reads a whole number exactly, as in " -40 " or "1e3". Refuses "20em", "1_000" and "0x1F"."""
    if text in _SMALL_INTEGERS:
        return _SMALL_INTEGERS[text]
    if text.isdigit() and text.isascii() and len(text) <= MAX_NUMBER_LENGTH:
        return int(text)
    text = text.strip()
    if not NUMBER_TEXT.fullmatch(text) or is_overlong_number(text) or DOTTED_THOUSANDS.fullmatch(text):
        return ABSENT
    numerator, denominator = Decimal(text).as_integer_ratio()
    return numerator if denominator == 1 else ABSENT


def text_to_number(text: str, target: Target) -> Any:
    """Plain digits give an exact int, and a fraction the nearest float. Refuses "inf", "nan", "1e999" and "1e-999"."""
    if 1 < len(text) < 16 and text.strip("0123456789") == ".":  # digits around one point, the usual case
        return float(text)
    if text.isdigit() and text.isascii() and len(text) <= MAX_NUMBER_LENGTH:
        return int(text)
    text = text.strip()
    match = NUMBER_TEXT.fullmatch(text)
    if match is None or len(text) > MAX_NUMBER_LENGTH:
        return ABSENT
    if match.lastindex is None:
        return int(text)
    number = to_float(text)
    if number is None:
        return ABSENT
    if match[3] is None and abs(number) >= EXACT_FLOAT_LIMIT:
        # Every digit was written out, so a whole number keeps them all.
        exact = text_to_integer(text, target)
        return number if exact is ABSENT or exact == number else exact
    return number


def is_overlong_number(text: str) -> bool:
    """Whether the text is a number that passes the limit, as written or with its exponent written out."""
    match = NUMBER_TEXT.fullmatch(text.strip())
    return match is not None and (
        len(match[0]) > MAX_NUMBER_LENGTH or (match[3] is not None and abs(int(match[3])) >= MAX_NUMBER_LENGTH)
    )


def text_to_boolean(text: str, target: Target) -> Any:
    return _BOOLEANS[text] if text in _BOOLEANS else _BOOLEANS.get(text.strip().lower(), ABSENT)


def is_null_word(text: str) -> bool:
    return text.strip().lower() in ("null", "none", "")


def is_placeholder(text: str) -> bool:
    return _PLACEHOLDER.fullmatch(text.strip().lower()) is not None


def null_word(text: str, target: Target) -> Any:
    return None if is_null_word(text) and not target.has_word(text) else ABSENT


def asks_for_default(word: str | None, make_default: Callable[[], Any] | None, is_collection: bool) -> bool:
    """Whether `omit_null` may drop null or this null word. `make_default` is None if the key's default is not known.

    "none" can be an answer, as in access="none", and so can null or any null word for a list, as in notify="". The
    default that takes its place must then mean nothing too. Where the default is not known, "none" is dropped only if
    it is written as Python's "None".
    """
    word = (word or "").strip()
    is_none = word.lower() == "none"
    if not is_none and not is_collection:
        return True
    if make_default is None:
        return not is_none or word == "None"
    try:
        default = make_default()
    except Exception:  # a factory that needs the other fields, and so may give anything
        return False
    return len(default) == 0 if isinstance(default, Sized) else default is None or default == 0


def names_a_write(tool: str) -> bool:
    """Whether a tool's name says that it changes or removes something. `set_owner` does; `get_data_set` does not."""
    is_reading = False
    for word in map(str.lower, _NAME_WORD.findall(tool)):
        if word in _WRITING_VERBS or (word in _VERBS_OR_NOUNS and not is_reading):
            return True
        is_reading = word in _READING_VERBS or (is_reading and word.isalpha() and word not in ("and", "or"))
    return False


def quoted_value(text: str, target: Target) -> Any:
    """What is inside quotes, or inside the code fence around a whole reply."""
    fenced = _FENCED_LINE.fullmatch(text) if target.is_whole_reply else None
    if fenced:
        text = fenced["line"].strip()
    if text.lstrip()[:1] not in ('"', "'"):
        return text if fenced else ABSENT
    try:
        return read_literal(text)
    except ReadError:
        return ABSENT


def whole_float(number: Any, target: Target) -> Any:
    return int(number) if is_whole_float(number) and abs(number) < EXACT_FLOAT_LIMIT else ABSENT


def boolean_word(value: str | int, target: Target) -> Any:
    if isinstance(value, str):
        return _BOOLEAN_WORDS.get(value.strip().lower(), ABSENT)
    return value == 1 if value in (0, 1) else ABSENT


def integer_to_text(number: int, target: Target) -> Any:
    """Only an integer is safe to write as text: a float such as 3.10 has already lost its zero."""
    if may_be_rounded(number) and not target.is_asked_for("integer_to_text"):
        return ABSENT
    return str(int(number)) if abs(number) < _LARGEST_INTEGER else ABSENT


def may_be_rounded(number: int) -> bool:
    """Whether this may be a long id that JavaScript has rounded. From 10^21 on, it would have written an exponent."""
    return EXACT_FLOAT_LIMIT <= abs(number) < 10**21 and Decimal(repr(float(number))) == number


def only_item(items: Any, target: Target) -> Any:
    """The sole item of a list. An object, which may be a whole call's arguments, must have a declared key."""
    if len(items) != 1:
        return ABSENT
    if target.kind == "object":  # `[{"name": "a", "value": "b"}]` for a map is a list of entries, and not the map
        return items[0] if kind_of(items[0]) == "object" and any(map(target.knows, items[0])) else ABSENT
    return items[0] if kind_of(items[0]) in SCALAR_KINDS else ABSENT


def _may_have_lost_digits(value: Any) -> bool:
    """Whether a float in the value was written with more digits than it holds, which its text would have kept."""
    if isinstance(value, float):
        return type(value) is RoundedFloat or float(f"{value:.15g}") != value
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(map(_may_have_lost_digits, inner))


def stringify(value: Any, target: Target) -> Any:
    """The value as JSON text.

    Unless the rule is asked for by name, it applies only to a string that holds JSON, has no `contentEncoding`, and is
    in no union with anything but null. For such a string, a float of more than 15 digits is refused.
    """
    sole = value[0] if target.holds_json and kind_of(value) == "array" and len(value) == 1 else None
    if isinstance(sole, str) and sole.lstrip().startswith(("{", "[")):
        return ABSENT  # The document may be the list, or its only item.
    try:
        value = plain_copy(value)
        if target.holds_json and _may_have_lost_digits(value):
            return ABSENT
        return json.dumps(value, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError, TooDeep):
        return ABSENT


def fuzzy_enums(text: str, target: Target) -> Any:
    """The one member that differs only in case and separators. "unsafe" is not "safe", and "A" is not "A-"."""
    return target.members_by_spelling.get(fold_member(text), ABSENT)


def index_by_spelling(members: Iterable[Any]) -> dict[str, str]:
    """The text members under their folded spellings. Two that fold alike are ambiguous, so both are left out."""
    spellings = {member: fold_member(member) for member in members if isinstance(member, str)}
    counts = Counter(spellings.values())
    return {spelling: member for member, spelling in spellings.items() if spelling and counts[spelling] == 1}


def fold_member(text: str) -> str:
    """Drop case and separators. A minus at either end ("-date") and a break between digits ("1-2") stay."""
    text = text.strip()
    folded = "_".join(map(fold_name, re.split(r"(?<=\d)[-_\s]+(?=\d)", text)))
    return folded and "-" * text.startswith("-") + folded + "-" * text.endswith("-")
