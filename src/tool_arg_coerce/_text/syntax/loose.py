"""The loose reading that `parse_tool_call` gives a lone `name(key=value, ...)`: any text is a value."""

import re
from contextlib import suppress
from typing import Any

from ..._base.limits import MAX_DEPTH
from ..._base.wording import replies
from ..._rules.literal import ReadError, put_once, read_literal
from ..calls import Untyped, WrittenCall
from ..cursor import NAME, Cursor, unescape

_HEAD = re.compile(rf"\s*({NAME})[ \t]*\(")
_KEY = re.compile(r"""\s*(["']?)([^\s=,()\[\]{}"'][^\n=,()\[\]{}"']{0,200})\1\s*=\s*""")
_VALUE_END = re.compile(r"\s*[,)]")
_TAIL = re.compile(r"\s*\)[\s;]*\Z")
# A quote after a letter or digit is an apostrophe or an inch.
_MARK = re.compile(r"""[,()\[\]{}]|(?<!\w)["']""")
_STRING = re.compile(r""""[^"\\]*(?:\\.[^"\\]*)*"|'[^'\\]*(?:\\.[^'\\]*)*'""", re.DOTALL)
_VERBATIM_STRING = re.compile(r""""[^"]*"|'[^']*'""")
_WHOLE_NUMBER = re.compile(r"0|-?[1-9][0-9]*")


def read_loose_call(cursor: Cursor) -> WrittenCall | None:
    """The call, if the text is nothing else. Any other text is left to the usual readers, which word the error."""
    head = cursor.skip(_HEAD)
    if head is None:
        return None
    arguments: dict[str, Any] = {}
    try:
        while not cursor.at(_TAIL):
            key = cursor.expect(_KEY, replies.UNNAMED_ARGUMENT)
            put_once(arguments, unescape(key[2].strip()), _read_value(cursor), key.start())
            if not cursor.at(_VALUE_END):
                return None
            cursor.take(",")
    except ReadError:
        return None
    return WrittenCall(unescape(head[1]), arguments, head.start(1))


def _read_value(cursor: Cursor) -> Any:
    start = cursor.position
    if cursor.text.startswith(("'", '"'), start):
        return _read_quoted(cursor)
    depth = 0
    while (mark := _MARK.search(cursor.text, cursor.position)) and depth < MAX_DEPTH:
        cursor.position = mark.start()
        if mark[0] in "\"'":
            cursor.expect(_STRING, replies.OPEN_STRING)
        elif mark[0] in ",)" and not depth:
            return _bare_value(cursor.text[start : mark.start()].rstrip(), cursor)
        else:
            depth = max(0, depth + (mark[0] in "([{") - (mark[0] in ")]}"))
            cursor.position += 1
    cursor.fail(replies.EXPECTED_COMMA)


def _read_quoted(cursor: Cursor) -> str:
    start = cursor.position
    try:
        return cursor.read_string() or ""
    except ReadError as error:
        if error.code == "truncated":
            raise
    # Its backslashes are no escapes, as in a path or a pattern.
    cursor.position = start
    return cursor.expect(_VERBATIM_STRING, replies.OPEN_STRING)[0][1:-1]


def _bare_value(text: str, cursor: Cursor) -> Any:
    if not cursor.tools.are_given:
        return read_literal(text) if _WHOLE_NUMBER.fullmatch(text) else text
    value = Untyped(text)
    with suppress(ReadError):
        value.hinting(read_literal(text))
    return value
