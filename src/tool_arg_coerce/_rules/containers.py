"""Rules that produce an array or an object. Each returns the new value, or ABSENT if it does not apply."""

from collections.abc import Mapping
from typing import Any

from .._base.lazy import lazy_pattern
from .._base.values import ABSENT, KIND_OF_TYPE, kind_of
from . import Target
from .literal import ReadError, read_literal
from .scalars import is_null_word, is_placeholder

MAX_ENCODINGS = 3
FENCE = lazy_pattern(r"(`{3,})(?: ?[A-Za-z][\w-]*)?")

_LITERAL_START = lazy_pattern(r"""\s*[\[{("']""")
# Text that opens like a literal, a tuple or a code fence was not meant as one item, even if it does not parse.
_NOT_A_PLAIN_ITEM = lazy_pattern(r"""\s*(?:[\[{"'`“‘\ufeff]|\(\s*["'\[{(]|\([^(),]*,[^()]*\)\s*$)""")
_LIST_AFTER_PROSE = lazy_pattern(r"""[\s:]\[\s*["'{]|```""")
_LINE_BREAK = lazy_pattern("[\n\r\v\f\x85\u2028\u2029]")
_COMMAS_AND_BRACKETS = lazy_pattern(r"[,，、()\[\]{}]")
# The sorts of thing that are listed with semicolons. A command, a statement, a header or a sentence has other pieces.
_LISTED_THINGS = (
    lazy_pattern(r"[#@+-]?\w(?:[\w.:-]*\w)?|[A-Z][a-z'’.-]+(?: [A-Z][\w'’.-]*)+"),  # words, ids and names
    lazy_pattern(r"[^\s<>@=]+@[\w.-]+|[^<>@=]*<[^\s<>@]+@[\w.-]+>"),  # addresses
    lazy_pattern(r"[A-Za-z][\w+.-]*://\S+"),  # URLs
    lazy_pattern(r"(?=.*(?:[/\\]|\.\w))[\w.:~*/\\-]+"),  # files
)


def decode_container(text: str) -> Any:
    """The array or object that the text encodes, once or several times, or ABSENT. Broken text raises ReadError."""
    value: Any = text
    for _ in range(MAX_ENCODINGS):
        if not _LITERAL_START.match(value):
            break
        value = read_literal(value)
        if not isinstance(value, str):
            return value
    return ABSENT


def spelled_container(text: str) -> Any:
    """The array or object that the text writes out, or ABSENT."""
    try:
        return decode_container(text)
    except ReadError:
        return ABSENT


def without_fence(reply: str) -> str:
    """What is inside the code fence that fills a reply, or else the reply."""
    text = reply.removeprefix("\ufeff").strip()
    fence = FENCE.match(text)
    return text[fence.end() :].removesuffix(fence[1]) if fence else text


def text_to_container(text: str, target: Target) -> Any:
    """Reads JSON or a Python literal that was encoded up to `MAX_ENCODINGS` times. A set is refused."""
    opener = text[:1]
    if opener.isalnum():
        return ABSENT
    if target.is_whole_reply:
        text = without_fence(text)
    try:  # Text that opens with a bracket has only one layer, and is the usual case.
        value = read_literal(text) if opener in "[{" else decode_container(text)
    except ReadError:
        return ABSENT
    # An object alone in a list is left for `only_item`.
    fits = KIND_OF_TYPE.get(type(value)) == target.kind or (type(value) is list and [*map(type, value)] == [dict])
    return value if fits else ABSENT


def wrap_in_list(value: Any, target: Target) -> Any:
    """One value as a list of one item, such as "solo", 21 or "lib/*.{c,h}". An object needs a key that items declare.

    Text is refused if it says "no value", starts like a literal, or has a line break or a comma outside brackets.
    So are like things with semicolons between them, as in "a@x.com; b@x.com", but not "cd /tmp; ls".
    A list is never wrapped, so [1, 2] does not become a matrix.
    """
    content = value
    if isinstance(value, str):
        if _NOT_A_PLAIN_ITEM.match(value):
            text = without_fence(value) if target.is_whole_reply else value
            content = ABSENT if target.item_is_free_text(0) else spelled_container(text)
            if not isinstance(content, Mapping):
                return ABSENT
            value = text
        elif not _is_one_item(value, target):
            return ABSENT
    if isinstance(content, Mapping) and not any(map(target.item_declares, content)):
        return ABSENT
    return [value]


def object_to_list(entries: Mapping[str, Any], target: Target) -> Any:
    """The list written as `{"0": a, "1": b}`, `{"item": x}` or `{}`, unless the object could be an item itself."""
    if not entries:
        return [] if target.takes_only_scalars else ABSENT
    if any(map(target.item_declares, entries)):
        return ABSENT
    if len(entries) == 1 and "item" in entries:
        item = entries["item"]
        if isinstance(item, str) and item.lstrip().startswith("["):
            return item  # Left for `text_to_container`, which refuses it if it is broken.
        if item is None or (isinstance(item, str) and _says_no_value(item, target)):
            return ABSENT
        return item if kind_of(item) == "array" else [item]
    indices = [str(index) for index in range(len(entries))]
    return [entries[index] for index in indices] if all(index in entries for index in indices) else ABSENT


def _is_one_item(text: str, target: Target) -> bool:
    if target.is_whole_reply and _LIST_AFTER_PROSE.search(text):
        return False
    if (";" in text or "；" in text) and _may_be_semicolon_list(text, target):
        return False
    return not (_says_no_value(text, target) or _LINE_BREAK.search(text) or _has_outer_comma(text))


def _may_be_semicolon_list(text: str, target: Target) -> bool:
    pieces = [piece for each in text.replace("；", ";").split(";") if (piece := each.strip())]
    if len(pieces) < 2 or target.has_word(text):
        return False
    return any(all(map(thing.fullmatch, pieces)) for thing in _LISTED_THINGS)


def _says_no_value(text: str, target: Target) -> bool:
    return is_null_word(text) or (is_placeholder(text) and not target.has_word(text))


def _has_outer_comma(text: str) -> bool:
    """Whether a comma stands outside all brackets, or inside some that are never closed."""
    depth = 0
    has_comma = False
    for mark in _COMMAS_AND_BRACKETS.findall(text):
        if mark in "([{":
            depth += 1
        elif mark in ")]}":
            depth -= 1
        elif depth <= 0:
            return True
        else:
            has_comma = True
    return has_comma and depth != 0
