"""Telling a value from a variable or a placeholder, which only stands for one.

For a parameter `path`:

    Where                                  Refused                                Read as text
    A bare word in a Python call           target, OLD_FILE, $1, your file path   Oban, New York, /srv/old, 02134, yes
    A bare word where quotes are optional  <file>, YOUR_FILE, result.path         cats, a.txt, user_42
    A string in an unmarked call           "<path>", "{{ result.path }}"          "result.path", "{name}"

Quotes are optional in ReAct, in Gemma's notation, and in the lone call that `parse_tool_call` reads loosely.
"""

import re
from collections.abc import Iterator
from typing import Any

from .._base.display import Path
from .._base.values import UntypedText

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")  # of a name in any case: file_path, filePath, FILE-PATH
_NAME = r"[^\W\d]\w*(?:(?:\??\.|::)\w+)*"
_VARIABLE = re.compile(rf"[@%]?{_NAME}|\$[\w.]+|#E\d+")
_SLOT = r" ?[^\W\d][\w .'/-]{0,80}"
_TEMPLATE = re.compile(rf"<<?{_SLOT}>>?|\$?\{{\{{?{_SLOT}\}}\}}?|\[{_SLOT}\]|\${_NAME}|%{_NAME}%|(?i:your_\w+)")
_ELLIPSES = ("...", "…")
_SWITCHES = ("yes", "no", "on", "off")


class BareWord(UntypedText):
    """A value without quotes, in a notation where text needs none."""


class PythonWord(BareWord):
    """A value without quotes in a Python call, where text should have them."""


def stand_ins(value: Any, reads_strings: bool, path: Path = (), key: str = "") -> Iterator[tuple[Path, str]]:
    """Each text in the value that may stand for another value, with its place.

    Text in quotes or between tags is looked at only under `reads_strings`, since it may be a real template.
    """
    for step, item in value.items() if isinstance(value, dict) else enumerate(value):
        name = step if isinstance(step, str) else key
        if isinstance(item, dict | list):
            yield from stand_ins(item, reads_strings, (*path, step), name)
        elif isinstance(item, BareWord):
            if _is_stand_in(item, name):
                yield (*path, step), item
        elif reads_strings and isinstance(item, str) and _is_slot_for(item, name):
            yield (*path, step), item


def _is_stand_in(word: BareWord, key: str) -> bool:
    if word in _ELLIPSES or _is_slot_for(word, key) or (_TEMPLATE.fullmatch(word) and word[0] != "["):
        return True
    is_variable = _VARIABLE.fullmatch(word) is not None
    if not isinstance(word, PythonWord):
        # `result.path` and `file_path` are named for the parameter, which `notes.txt` and `user_42` are not.
        return is_variable and not word[-1].isdigit() and _names(words_of(word)[-1:], key)
    # Programs give no variable a name such as `Oban` or `北京`.
    is_proper_noun = word.isalnum() and (word.istitle() or word.lower() == word.upper())
    return (is_variable and not is_proper_noun and word.lower() not in _SWITCHES) or _names(words_of(word), key)


def _is_slot_for(text: str, key: str) -> bool:
    """Whether the text is a slot that names the key, such as `<file path>` or `YOUR_PATH` for `path`."""
    return _TEMPLATE.fullmatch(text) is not None and _names(words_of(text), key)


def _names(words: list[str], key: str) -> bool:
    return any(word.removesuffix("s") == last.removesuffix("s") for last in words_of(key)[-1:] for word in words)


def words_of(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text[:200])]
