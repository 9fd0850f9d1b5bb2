"""MiniMax M3's variant of tag bodies: keys are tag names, and containers are nested tags."""

import re
from typing import Any

from ..._base.limits import DEPTH_LIMIT, MAX_DEPTH
from ..._base.wording import replies
from ..._rules.literal import ReadError, put_once
from ..calls import EmptyElement, Untyped, WrittenCall
from ..cursor import Cursor

_PREFIX = "]<]minimax[>["
PREFIX = re.escape(_PREFIX)
_OPENER = re.compile(rf"\s*{PREFIX}<([^/<>\n][^<>\n]{{0,200}})>")
_CLOSER = re.compile(rf"\s*{PREFIX}</([^<>\n]{{1,201}})>")


def read_elements(cursor: Cursor, name: str, start: int) -> None:
    cursor.calls.append(WrittenCall(name, _as_object(_read_children(cursor, "invoke", 1), start), start))


def _read_children(cursor: Cursor, parent: str, depth: int) -> list[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise ReadError("too_large", DEPTH_LIMIT, cursor.position)
    children = []
    while opener := cursor.skip(_OPENER):
        children.append((opener[1], _read_content(cursor, opener[1], depth)))
    _close(cursor, parent)
    return children


def _read_content(cursor: Cursor, tag: str, depth: int) -> Any:
    start = cursor.position
    if cursor.at(_OPENER):
        children = _read_children(cursor, tag, depth + 1)
        is_list = all(key == "item" for key, _ in children)
        return [value for _, value in children] if is_list else _as_object(children, start)
    end = cursor.text.find(_PREFIX, start)
    if end < 0:
        cursor.cut(replies.OPEN_VALUE)
    body, cursor.position = cursor.text[start:end], end
    closer = cursor.at(_CLOSER)
    if (closer and closer[1] == tag) or not body.rstrip().endswith(f"</{tag}>"):
        _close(cursor, tag)
    else:  # The closer came without its prefix.
        body = body.rstrip().removesuffix(f"</{tag}>")
    return Untyped(body) if body else EmptyElement()


def _close(cursor: Cursor, tag: str) -> None:
    closer = cursor.expect(_CLOSER, replies.EXPECTED_TAG)
    if closer[1] != tag:
        raise ReadError("malformed", replies.OPEN_VALUE, closer.start())


def _as_object(children: list[tuple[str, Any]], position: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in children:
        put_once(entries, key, value, position)
    return entries
