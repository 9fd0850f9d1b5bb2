"""The rule `comma_list`: telling a list with commas between its items from one value with a comma in it."""

import re
from collections.abc import Hashable
from itertools import pairwise
from typing import Any

from .._base.lazy import lazy_pattern
from .._base.values import ABSENT
from . import Target
from .containers import spelled_container
from .scalars import NUMBER_TEXT

_PLAIN_WORDS = re.compile(r"[a-z][\w-]*(?:,[a-z][\w-]*)+")
_UNQUOTED_LIST = lazy_pattern(r"""\s*\[([^\[\]"]+)\]\s*""")
_GROUPED_NUMBER = lazy_pattern(r"[^\d,]*\d{1,3}(?:,\d{3})+(?:\.\d+)?[^\d,]*")
_COMMA_INSIDE_VALUE = lazy_pattern(
    r"\d,0\d\d(?!\d)|[$€£¥₹]\d{1,3},\d{3}"  # amounts that run together: 1,000,2,000
    r"|^\s*(?:-?\d{1,2},\d{3}(?:\.\d+)?(?:,|\s*$)){2,}$"  # and 1,250,2,500
    r"|^\s*[-+]?\d{1,3}(?:\.\d{3})+,\d\d?\s*$"  # 1.234,56
    r"|^\s*(?:(?:data|geo|mailto|sms|tel|urn):|www\.[^,/]*/)"  # an address that has no ://
    r"|^\s*-W[alp],|\\[dws][+*]"  # a compiler's option, as in -Wl,-rpath, or a regular expression
    r"|^\s*(?:[-+]?(?:0|[1-9]\d*),0\d|-0,\d+)\s*$"  # decimals that no two integers would be written as: 12,00
)
_DECIMAL_COMMA = lazy_pattern(r"[-+]?(?:\d+|\d{1,3}(?:\.\d{3})+),\d+(?:[eE][-+]?\d+)?")
# A price or a half, the usual numbers with a decimal comma: 12,50 or 2,5. Or several of them: 1,50,2,50.
_PRICES = lazy_pattern(r"[-+]?\d+,(?:\d\d|5)(?:,[-+]?\d+,(?:\d\d|5))*")
_COORDINATE = lazy_pattern(r"[-+]?\d{1,3}\.\d{2,}")
_INTEGER = lazy_pattern(r"[-+]?\d+")
_TOKEN = lazy_pattern(r"""(?!.*://)[^\s()\[\]{}<>"'`=“”‘’«»]+""")
_SPACED_COMMA = lazy_pattern(r",\s")
_SENTENCE_END = lazy_pattern(r"(?:[a-z][.!?]|\.\.\.|…)$")
_PREFIX = lazy_pattern(r"(?P<root>(?:~|\.\.?|[A-Za-z]:)?[/\\])|[-+#]?")
_EXTENSION = lazy_pattern(r"[^/\\.]\.\d?[A-Za-z][A-Za-z0-9]*$")
# A field, as in user.name, and not a file: its last word is "id", or is longer than an extension usually is.
_FIELD_PATH = lazy_pattern(
    r"(?i)(?!.*\.(?:docx|xlsx|pptx|jsonl?|yaml|toml|html|jpeg|webp|tiff|heic|webm|flac|epub|ipynb|parquet|sqlite3?"
    r"|java|swift|scss|conf|lock|orig|backup|patch|diff|dump)$)[a-z_]\w*(?:(?:\.\w+)*\.(?:id|[a-z_]{4,}))?"
)


def split_commas(text: str) -> list[str]:
    return [piece.strip() for piece in text.split(",")]


def as_one_number(text: str) -> str:
    """Text with commas as it would be written if it is one number: "12,500" as 12500, and "1.234,56" as 1234.56."""
    is_decimal = _DECIMAL_COMMA.fullmatch(text.strip()) and not _GROUPED_NUMBER.fullmatch(text)
    return text.replace(".", "").replace(",", ".") if is_decimal else text.replace(",", "")


def comma_list(text: str, target: Target) -> Any:
    """The items of "a,b", or ABSENT if the text may be one value.

    For numbers, booleans or an enum, every piece must fit. Pieces of free text must look like the items of one list:
    see `_are_items`. Free text in brackets, such as "[a-z,0-9]", is never split.
    """
    if target.takes_any_words and _PLAIN_WORDS.fullmatch(text):  # the usual case, which passes every test below
        return text.split(",")
    if bracketed := _UNQUOTED_LIST.fullmatch(text):
        return ABSENT if target.has_word(text) else _members(bracketed[1], target)
    if "," not in text:
        return ABSENT
    if text.lstrip()[0] in "[{(\"'":
        return _quoted_items(text)
    pieces = split_commas(text)
    if not all(pieces) or _is_one_value(text, target):
        return ABSENT
    if _has_two_levels(text, pieces, target) or _are_prices(text, pieces, target):
        return ABSENT
    free_text = []
    for index, piece in enumerate(pieces):
        if target.item_is_free_text(index):
            free_text.append(piece)
        elif not target.item_fits(index, piece):
            return ABSENT
    if _may_be_one_name(free_text) and not target.is_asked_for("comma_list"):
        return ABSENT
    return pieces if not free_text or _are_items(free_text, is_spaced=bool(_SPACED_COMMA.search(text))) else ABSENT


def _members(text: str, target: Target) -> Any:
    """The items of `[red, green]`, if an enum lists each. Free text in brackets may be a pattern or a tag."""
    pieces = split_commas(text)
    if any(target.has_word(f"{one},{space}{other}") for one, other in pairwise(pieces) for space in ("", " ")):
        return ABSENT
    for index, piece in enumerate(pieces):
        if not piece or target.item_is_free_text(index) or not target.item_is_member(index, piece):
            return ABSENT
    return ABSENT if len(pieces) > 1 and target.has_word(text) else pieces


def _quoted_items(text: str) -> Any:
    """`'x','y'` is a list that lacks only its brackets. With a comma at the end, it may have been cut off."""
    items = spelled_container(f"[{text}]") if text.rstrip()[-1] in "\"'" else ABSENT
    is_list = items is not ABSENT and len(items) > 1 and all(isinstance(item, str) for item in items)
    return items if is_list else ABSENT


def _is_one_value(text: str, target: Target) -> bool:
    if target.has_word(text) or _COMMA_INSIDE_VALUE.search(text):
        return True
    if _DECIMAL_COMMA.fullmatch(text.strip()) and target.takes_fractions():
        return True
    return any(_GROUPED_NUMBER.fullmatch(part) for part in _SPACED_COMMA.split(text))


def _are_prices(text: str, pieces: list[str], target: Target) -> bool:
    """Whether every other comma may be a decimal one. A series in order, such as "10,20,30,40", is taken as it is."""
    if not _PRICES.fullmatch(text.strip()):
        return False
    if len(pieces) == 2:
        return target.item_is_free_text(0) or target.takes_fractions()
    numbers = list(map(float, pieces))
    return target.takes_fractions() and numbers not in (sorted(numbers), sorted(numbers, reverse=True))


def _has_two_levels(text: str, pieces: list[str], target: Target) -> bool:
    """Whether only some commas are spaced, as in "x, y,z". Integers can hold no comma, so for them it means nothing."""
    if len({piece[0].isspace() for piece in text.split(",")[1:]}) == 1:
        return False
    return target.item_is_free_text(0) or target.takes_fractions() or not all(map(_INTEGER.fullmatch, pieces))


def _may_be_one_name(pieces: list[str]) -> bool:
    """True for "Smith,John" or "Austin,TX", which may be one name. False for "AAPL,MSFT" or "README.md,Main.java"."""
    words = (each for each in pieces if not _EXTENSION.search(each) and "/" not in each and "\\" not in each)
    return any(each[0].isupper() for each in words) and not all(map(str.isupper, pieces))


def _are_items(pieces: list[str], is_spaced: bool) -> bool:
    """Whether pieces of free text, which the schema cannot confirm, are plainly the items of one list."""
    if not all(map(_TOKEN.fullmatch, pieces)):
        return False
    # "Ghent, Belgium", "yes, please." or "a,b,..."
    is_prose = (is_spaced and any(piece[0].isupper() for piece in pieces)) or _SENTENCE_END.search(pieces[-1])
    are_points = len(pieces) % 2 == 0 and all(map(_COORDINATE.fullmatch, pieces))  # "56.41,-5.47"
    are_alike = len(set(map(_look_of, pieces))) == 1 or all(map(_FIELD_PATH.fullmatch, pieces))
    return are_alike and not is_prose and not are_points


def _look_of(piece: str) -> Hashable:
    """The sort of thing that a piece is. A list's items are of one sort, unlike the halves of "/srv/www,old"."""
    if NUMBER_TEXT.fullmatch(piece):
        return "number"
    prefix = _PREFIX.match(piece)
    assert prefix is not None
    is_file = _EXTENSION.search(piece) is not None
    # Files may lie at any depth: "src/app.py,setup.py".
    marks = [mark for mark in "@:;|&%$€£¥₹" + ("" if is_file or prefix["root"] else "/\\") if mark in piece]
    return ("root", *marks) if prefix["root"] else (prefix[0], is_file, *marks)
