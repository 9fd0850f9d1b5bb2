"""Rules that produce an array or an object. Each returns the new value, or ABSENT if it does not apply."""

import re
from collections.abc import Mapping
from typing import Any

from .._base.values import ABSENT, kind_of
from .literal import ReadError, read_literal
from .scalars import is_null_word
from .target import Target

MAX_ENCODINGS = 3

_LITERAL_START = re.compile(r"""\s*[\[{("']""")
# Text that was meant as a literal, or as code around one, is not a plain item whether or not it parses.
_NOT_A_PLAIN_ITEM = re.compile(r"""\s*(?:[\[{"'`\ufeff]|\(\s*["'\[{(]|\([^(),]*,[^()]*\)\s*$)""")
_GROUPED_NUMBER = re.compile(r"[^\d,]*\d{1,3}(?:,\d{3})+(?:\.\d+)?[^\d,]*")
# Amounts that run together, and addresses that have no `://`.
_ONE_VALUE = re.compile(r"\d,0\d\d(?!\d)|[$€£¥₹]\d{1,3},\d{3}|^\s*(?:(?:data|geo|mailto|sms|tel|urn):|www\.[^,/]*/)")
_TOKEN = re.compile(r"""(?!.*://)[^\s()\[\]{}<>"'`=]+""")
_SPACED_COMMA = re.compile(r",\s")
_LINE_BREAK = re.compile("[\n\r\v\f\x85\u2028\u2029]")
_COMMAS_AND_BRACKETS = re.compile(r"[,，、()\[\]{}]")


def decode_container(text: str, encodings: int = MAX_ENCODINGS) -> Any:
    """The array or object under up to `encodings` layers of text, or ABSENT. Broken text raises ReadError."""
    value: Any = text
    for _ in range(encodings):
        if not _LITERAL_START.match(value):
            break
        value = read_literal(value)
        if not isinstance(value, str):
            return value
    return ABSENT


def spelled_container(text: str) -> Any:
    """The array or object that the text spells, or ABSENT."""
    try:
        return decode_container(text)
    except ReadError:
        return ABSENT


def text_to_container(text: str, target: Target) -> Any:
    value = spelled_container(text)
    return value if kind_of(value) == target.kind else ABSENT


def split_commas(text: str) -> list[str]:
    return [piece.strip() for piece in text.split(",")]


def comma_list(text: str, target: Target) -> Any:
    if "," not in text or _LITERAL_START.match(text):
        return ABSENT
    if _ONE_VALUE.search(text) or any(_GROUPED_NUMBER.fullmatch(part) for part in _SPACED_COMMA.split(text)):
        return ABSENT
    pieces = split_commas(text)
    if not all(pieces) or target.has_word(text):
        return ABSENT
    reads_as_prose = _SPACED_COMMA.search(text) is not None
    for index, piece in enumerate(pieces):
        if not target.item_is_free_text(index):
            if not target.item_fits(index, piece):
                return ABSENT
        elif not _TOKEN.fullmatch(piece) or (reads_as_prose and piece[0].isupper()):
            return ABSENT
    return pieces


def wrap_in_list(value: Any, target: Target) -> Any:
    content = value
    if isinstance(value, str):
        if _NOT_A_PLAIN_ITEM.match(value):
            content = ABSENT if target.item_is_free_text(0) else spelled_container(value)
            if not isinstance(content, Mapping):
                return ABSENT
        elif is_null_word(value) or _LINE_BREAK.search(value) or _has_outer_comma(value):
            return ABSENT
    if isinstance(content, Mapping) and not any(map(target.item_declares, content)):
        return ABSENT
    return [value]


def object_to_list(entries: Mapping[str, Any], target: Target) -> Any:
    if not entries or any(map(target.item_declares, entries)):
        return ABSENT
    if len(entries) == 1 and "item" in entries:
        item = entries["item"]
        if isinstance(item, str) and item.lstrip().startswith("["):
            return item  # Left for `text_to_container`, which refuses it if it is broken.
        if item is None or (isinstance(item, str) and is_null_word(item)):
            return ABSENT
        return item if kind_of(item) == "array" else [item]
    indices = [str(index) for index in range(len(entries))]
    return [entries[index] for index in indices] if all(index in entries for index in indices) else ABSENT


def _has_outer_comma(text: str) -> bool:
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
