"""Arguments as raw text between tags, such as `<parameter=port>Oban</parameter>`.

Such text has no escapes, so a tag inside a value looks just like one that ends it. Reading a value takes two steps:
find where it ends, and then make sure that it has not taken in a damaged tag, or the next argument.
"""

import re
from collections import defaultdict
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from ..._base.limits import DEPTH_LIMIT, MAX_DEPTH
from ..._base.values import EmptyElement, UntypedText
from ..._base.wording import replies
from ..._rules.literal import ReadError, put_once, read_literal
from ..budget import BARE_WORD, CALL, GLANCE, TAG
from ..cursor import CURLY_QUOTED, Cursor, WrittenCall
from .objects import JSON_BODY, read_json_arguments

_HOLDS_JSON = re.compile(
    r"""string ?= ?["']false|type ?= ?["'](?!string)|\A(?:integer|number|boolean|array|object|null)\Z"""
)
_HOLDS_TEXT = re.compile(r"""string ?= ?["']true|type ?= ?["']string|\Astring\Z""")
_VALUE_IN_OPENER = re.compile(r"\bvalue ?=|/\Z")
_FIRST_NEWLINE = re.compile(r"\A\r?\n")
_LAST_NEWLINE = re.compile(r"\r?\n\Z")
_AFTER_CALL = re.compile(r"\s*(?:\Z|<|```)|[ \t]*\r?\n")
_CLOSING_TAG = re.compile(r"\s*<(?:/[^<>]{1,60}|\|close\|>\w{1,20}<\|sep\|)>")
# Once a value has a possible end, this many more tags are searched for a better one. The bound keeps the time linear.
_LOOKAHEAD = 64

# Any tag, however damaged: `</port>`, `<\/port>`, `</parameter` or `<parameter=days`. It takes the format's prefix.
_ANY_TAG = (
    r"<(?:(?P<slash>\\?/ ?|\|close\|>)|\|open\|>)?(?:%s)?(?P<name>[\w-]{1,200})(?P<rest>[^<>\n]{0,200})(?:>|<\|sep\|>)?"
)
_TAG_FOLLOWS = re.compile(r"\s*<")
_AFTER_CLOSERS = re.compile(r"(?:\s*</[^<>]{1,60}>){0,3}\s*(?=<(?:([\w-]{1,200})>)?)")
_CDATA_SECTION = re.compile(r"\s*<!\[CDATA\[.*\]\]>\s*", re.DOTALL)
_CDATA_OPENER = re.compile(r"\s*<!\[CDATA\[")
# The key in what is left of an opener: `<days>`, `days">`, `days=2` or `parameter=days>`.
_KEY_REMAINS = re.compile(r"""(?<![\w/-])([\w-]+)(?=["']?(?:[>=:\n]|</))""")
_WORD = re.compile(r"[\w-]+")
# One of these beside a tag shows that a sentence speaks of it, as in "close it with </parameter> at the end".
_MENTION_MARKS = (" ", "'", '"', "`", "(")

Layout = Literal["plain", "framed", "cdata"]


class _Value(NamedTuple):
    key: str
    body: str
    attributes: str
    position: int
    is_closed: bool
    is_cdata: bool


class TagSyntax:
    """The body of a frame whose arguments are tags.

    The first four arguments are patterns: `opener` has the group `key` and may have `attributes`, and the others have
    no groups. `words` are the names of an argument's tags without the format's `prefix`, that of the closer first.
    A format's `layout` is `framed` if it puts a newline on each side of a value, and `cdata` if it may wrap a value so.
    """

    def __init__(
        self,
        opener: str,
        closer: str,
        call_opener: str,
        call_closer: str,
        words: str,
        *,
        prefix: str = "",
        layout: Layout = "plain",
        looks_like_xml: bool = False,
    ) -> None:
        self._opener = re.compile(rf"\s*{opener}")
        self._call_closer = re.compile(rf"\s*{call_closer}")
        self._after_value = re.compile(rf"\s*(?:{opener}|{call_closer})")
        self._tag = re.compile(
            f"(?P<open>{opener})|(?P<close>{closer})|(?P<open_call>{call_opener})|(?P<close_call>{call_closer})"
        )
        self._any_tag = re.compile(f"{opener}|{_ANY_TAG % prefix}")
        self._words = words.split()
        word = "|".join(self._words)
        # What remains of a closer at the end of a value: `</para`, `/parameter>` or `meter>`, or else a stop token.
        self._broken_closer = re.compile(
            rf"(?:<(?:/>|/[^<>]*|[\\|｜][^<>]*>?)?|(?:[/|｜\]:]|/\S{{1,12}} ?|/{prefix})(?:{word})\S*"
            rf"|(?:{word})>|(?:\A|[\n>])[^<>\n]*\w>|\|(?:[>＞]|&gt;))\s*\Z"
        )
        self._cdata_closer = re.compile(rf"\]\]>\s*{closer}(?=\s*(?:{opener}|{call_closer}))")
        self._layout = layout
        self._looks_like_xml = looks_like_xml

    def __call__(self, cursor: Cursor, name: str, start: int) -> None:
        if cursor.at(JSON_BODY):
            read_json_arguments(cursor, name, start)
            cursor.skip(self._call_closer)
            return
        cursor.budget.spend(CALL)
        values = []
        is_self_closing = cursor.text.endswith("/>", 0, cursor.position)
        while not (is_self_closing or cursor.skip(self._call_closer)):
            values.append(self._read_value(cursor))
        self._refuse_damage(cursor, name, values)
        arguments: dict[str, Any] = {}
        has_unframed_value = len(values) > 1 and any("\n" not in each.body[:2] + each.body[-1:] for each in values)
        for value in values:
            text = UntypedText(self._without_layout(value, has_unframed_value))
            if value.attributes and _HOLDS_JSON.search(value.attributes):
                with suppress(ReadError):
                    text.hinting(read_literal(value.body))
            elif value.is_cdata or (value.attributes and _HOLDS_TEXT.search(value.attributes)):
                text.hinting(str(text))
            put_once(arguments, value.key, text, value.position)
        cursor.calls.append(WrittenCall(name, arguments, start))

    def _read_value(self, cursor: Cursor) -> _Value:
        cursor.budget.spend(BARE_WORD)
        opener = cursor.expect(self._opener, replies.EXPECTED_TAG)
        is_cdata = self._layout == "cdata" and cursor.skip(_CDATA_OPENER) is not None
        start = cursor.position
        end, cursor.position = self._end_of_cdata(cursor) if is_cdata else self._end_of_value(cursor)
        key, attributes = attribute_text(opener["key"]), opener.groupdict().get("attributes") or ""
        return _Value(key, cursor.text[start:end], attributes, opener.start(), end < cursor.position, is_cdata)

    def _without_layout(self, value: _Value, has_unframed_value: bool) -> str:
        """The body without the newlines that only lay out the call."""
        body, last_is_layout = value.body, not value.is_closed
        if "\n" not in body:
            return body
        if last_is_layout and body.rstrip(" \t").endswith("\n"):
            body = body.rstrip(" \t")  # the indentation of the call's closer
        if self._layout == "framed":
            body, has_first = _FIRST_NEWLINE.subn("", body)
            # Some models write these tags with no framing. Then the last newline of a text of many lines is its own.
            last_is_layout |= bool(has_first) or not (has_unframed_value or "\n" in body[:-1])
        return _LAST_NEWLINE.sub("", body) if last_is_layout else body

    def _end_of_cdata(self, cursor: Cursor) -> tuple[int, int]:
        text, start = cursor.text, cursor.position
        closer = self._cdata_closer.search(text, start)
        if closer is None:
            cursor.cut(replies.OPEN_VALUE)
        body, cursor.position = text[start : closer.start()], closer.end()
        if body.count("<![CDATA[") > body.count("]]>") and self._tag.search(body):  # It ran on into the next argument.
            raise ReadError("malformed", replies.OPEN_VALUE, start)
        return closer.span()

    def _end_of_value(self, cursor: Cursor) -> tuple[int, int]:
        """Where the value at the cursor ends, and where reading goes on.

        1. Walk the format's tags. Those that pair up inside the value, even as a whole call, are part of it.
        2. The value ends at the first closer that is left over, if the next argument or the call's closer follows it.
        3. If step 2 finds nothing, fall back on the first of these:
           - a closer that paired up with an opener in mid-line, since that opener may only have been mentioned;
           - the call's closer, if no tag came before it, since models leave out the last argument's closer.
        4. With no end at all the call is malformed if it was seen to close, and otherwise cut off.
        """
        text, start = cursor.text, cursor.position
        inner_openers: list[int] = []
        inner_calls = 0
        fallback = None
        lacks_closer = has_closed = False
        tags_left = _LOOKAHEAD
        for index, tag in enumerate(self._tag.finditer(text, start)):
            cursor.budget.spend(GLANCE)
            if tag.lastgroup == "open":
                inner_openers.append(tag.start())
            elif tag.lastgroup == "close":
                may_end = self._after_value.match(text, tag.end())
                if not inner_openers:
                    if may_end:
                        return tag.span()
                    has_closed = has_closed or _CLOSING_TAG.match(text, tag.end()) is not None
                elif text[inner_openers.pop() - 1] not in "\n>" and may_end and not (fallback or inner_calls):
                    fallback = tag.span()
            elif tag.lastgroup == "open_call":
                if lacks_closer:  # The next call has begun, so no closer is coming.
                    break
                inner_calls += 1
            elif inner_calls:
                inner_calls -= 1
            elif fallback:
                if not lacks_closer:  # The call ends right where the fallback would have it end.
                    break
            elif start < tag.start() and not _is_mentioned(tag) and _AFTER_CALL.match(text, tag.end()):
                has_closed = True
                if index == 0:
                    fallback, lacks_closer = (tag.start(), tag.start()), True
            tags_left -= fallback is not None
            if not tags_left:
                cursor.position = tag.end()
                raise ReadError("malformed", replies.OPEN_VALUE, start)
        if fallback:
            cursor.is_provisional = True
            return fallback
        if not has_closed:
            cursor.cut(replies.OPEN_VALUE)
        cursor.position = len(text)
        raise ReadError("malformed", replies.OPEN_VALUE, start)

    def _refuse_damage(self, cursor: Cursor, name: str, values: list[_Value]) -> None:
        """Raise if the call that was just read has its own markup in a key or a value, or has lost an argument."""
        tool = cursor.tools.find(name)
        sent = {value.key for value in values}
        unsent = {key for key in tool.parameters if key not in sent} if tool else None
        for value in values:
            cursor.budget.spend(0 if value.is_cdata else TAG * value.body.count("<"))
            key = value.key
            # As in `<parameter=days=2>`, `<parameter=days 2>` and `<parameter name="days" value="2"/>`.
            holds_value = "=" in key or (" " in key and tool and tool.declares(key.partition(" ")[0]))
            is_damaged_key = (holds_value or CURLY_QUOTED.match(key)) and not (tool and tool.declares(key))
            if is_damaged_key or _VALUE_IN_OPENER.search(value.attributes) or self._holds_markup(value, unsent):
                raise ReadError("malformed", replies.DAMAGED_TAG, value.position)
        # An argument's tag after the call shows that the call was closed too early, perhaps by text in a value.
        text = cursor.text
        after = _AFTER_CLOSERS.match(text, cursor.position)
        stray = self._tag.search(text, cursor.position)
        if (after and (after[1] in (unsent or ()) or self._opener.match(text, after.end()))) or (
            stray and stray.lastgroup == "close" and self._after_value.match(text, stray.end())
        ):
            raise ReadError("malformed", replies.DAMAGED_TAG, cursor.position)

    def _holds_markup(self, value: _Value, unsent: set[str] | None) -> bool:
        """`unsent` are the tool's parameters that the call lacks, or None if the tool is not known."""
        if value.is_cdata:
            return False
        if not value.is_closed and self._broken_closer.search(value.body[-60:]):
            return True
        if "<" not in value.body:
            return False
        # A model that takes the format for XML wraps values in CDATA. But the section may also be the text itself.
        if self._looks_like_xml and _CDATA_SECTION.fullmatch(value.body) and not _HOLDS_TEXT.search(value.attributes):
            return True
        for tag in self._suspect_tags(value.body, value.is_closed, unsent):
            if not tag["slash"]:
                if self._is_stray_opener(tag, value.key, value.is_closed, unsent):
                    return True
            # In a value that lacks its closer, any lone closing tag stands in its place: `Oban</port>`.
            elif not value.is_closed or self._is_stray_closer(tag, value.key, unsent):
                return True
        return False

    def _suspect_tags(self, body: str, is_closed: bool, unsent: set[str] | None) -> list[re.Match[str]]:
        """The tags of a value that do not pair up. In an unclosed value, also a pair that is named for a parameter."""
        suspects = []
        openers: defaultdict[str, list[re.Match[str]]] = defaultdict(list)
        for tag in self._any_tag.finditer(body):
            name = tag["name"] or self._words[0]
            # GLM's key pairs up by itself, but is stray unless a value's tag follows it.
            is_lone_key = tag["slash"] and name in self._words[1:] and not _TAG_FOLLOWS.match(body, tag.end())
            if is_lone_key or (not is_closed and name in (unsent or ())):
                suspects.append(tag)
            elif not tag["slash"]:
                openers[name].append(tag)
            elif openers[name]:
                openers[name].pop()
            else:
                suspects.append(tag)
        return suspects + [tag for unpaired in openers.values() for tag in unpaired]

    def _is_stray_closer(self, tag: re.Match[str], key: str, unsent: set[str] | None) -> bool:
        """Whether a closing tag without a partner was meant to end the value of `key`, which then ran on past it."""
        name, after = tag["name"], tag.string[tag.end() : tag.end() + 250]
        is_own = name in self._words
        if not (is_own or name == key or name[:5] == self._words[0][:5]):  # The last takes in `</param>`.
            return False
        # `old</parameter><dry_run>true`: what follows is the next argument.
        next_line = after.lstrip().partition("\n")[0] + "\n"
        if unsent and not unsent.isdisjoint(_KEY_REMAINS.findall(next_line)[:2]):
            return True
        if _is_mentioned(tag):
            return False
        # `old</dir></parameter>`: the value was closed twice. `old</parameter><`: a damaged tag follows.
        if not after.strip() or (is_own and after.lstrip()[0] == "<"):
            return True
        # `old</parameter>\ntrue`: the next opener was lost. Kimi's tokens, and tags outside CDATA, are never content.
        is_set_off = after[0] in "\r\n" or tag[0].startswith("<|") or self._layout == "cdata"
        return is_set_off and unsent != set() and self._tag.match(tag.string, tag.start()) is not None

    def _is_stray_opener(self, tag: re.Match[str], key: str, is_closed: bool, unsent: set[str] | None) -> bool:
        """Whether an opening tag without a partner was meant to begin an argument, inside the value of `key`."""
        name, after = tag["name"] or self._words[0], tag.string[tag.end() : tag.end() + 250]
        lacking = unsent or set()
        if name not in self._words:  # `old<dry_run>true`: an argument written as a bare tag.
            if is_closed:
                return name in lacking and not tag["rest"] and not _is_mentioned(tag)
            return name == key or name in lacking
        # `old <parameter=dry_run>true`: the value's closer was left out.
        named = set(_WORD.findall(tag["key"] or tag["rest"] or after.partition("<")[0]))
        if not (tag[0].endswith(">") or "=" in tag[0] or named & lacking):  # Code, such as `i<parameter.size`.
            return False
        if not _is_mentioned(tag) or key in named or named & lacking:
            return True
        # With no tool to say which keys there are, only a tag that stands between words is a mention.
        return unsent is None and not after.startswith((*_MENTION_MARKS, ".", ",", ")"))


def _is_mentioned(tag: re.Match[str]) -> bool:
    """Whether a word and then a space or a quote lead up to the tag. Indentation is no such space."""
    line = tag.string[max(0, tag.start() - 40) : tag.start()].rpartition("\n")[2]
    return line.endswith(_MENTION_MARKS) and not line.isspace()


def attribute_text(written: str) -> str:
    return written.strip().strip("\"'").replace("&quot;", '"').replace("&amp;", "&")


# MiniMax M3 writes keys as the names of tags, and containers as nested tags. A token sets its tags apart from text.
_ELEMENT_TOKEN = "]<]minimax[>["
ELEMENT_PREFIX = re.escape(_ELEMENT_TOKEN)
_BROKEN_TOKEN = re.compile(r"(?i)\]<\]|minimax[\[\]>]|\[>\[")
_NO_MORE_TEXT = re.compile(r"\s*(?:<\w|\Z)")
_ELEMENT_OPENER = re.compile(rf"\s*{ELEMENT_PREFIX}<([^/<>\n][^<>\n]{{0,200}})>")
_ELEMENT_CLOSER = re.compile(rf"\s*{ELEMENT_PREFIX}</([^<>\n]{{1,201}})>")


def read_elements(cursor: Cursor, name: str, start: int) -> None:
    cursor.calls.append(WrittenCall(name, _as_object(_read_children(cursor, "invoke", 1), start), start))


def _read_children(cursor: Cursor, parent: str, depth: int) -> list[tuple[str, Any]]:
    if depth > MAX_DEPTH:
        raise ReadError("too_large", DEPTH_LIMIT, cursor.position)
    children = []
    while opener := cursor.skip(_ELEMENT_OPENER):
        children.append((opener[1], _read_content(cursor, opener[1], depth)))
    _close(cursor, parent)
    return children


def _read_content(cursor: Cursor, tag: str, depth: int) -> Any:
    cursor.budget.spend(BARE_WORD)
    start = cursor.position
    if cursor.at(_ELEMENT_OPENER):
        children = _read_children(cursor, tag, depth + 1)
        is_list = all(key == "item" for key, _ in children)
        return [value for _, value in children] if is_list else _as_object(children, start)
    end = cursor.text.find(_ELEMENT_TOKEN, start)
    if end < 0:
        cursor.cut(replies.OPEN_VALUE)
    body, cursor.position = cursor.text[start:end], end
    closer = cursor.at(_ELEMENT_CLOSER)
    if (closer and closer[1] == tag) or not body.rstrip().endswith(f"</{tag}>"):
        _close(cursor, tag)
    else:  # The closer came without its prefix.
        body = body.rstrip().removesuffix(f"</{tag}>")
        if _BROKEN_TOKEN.search(body[-20:]) or body.endswith((f"<{tag}>", f"</{tag}", "</>")):
            raise ReadError("malformed", replies.DAMAGED_TAG, start)
    # `old</dir><dry_run>true</dry_run>`: the value went on past a closer that lacks the token.
    _, own_closer, after = body.partition(f"</{tag}>")
    if own_closer and f"<{tag}" not in body and _NO_MORE_TEXT.match(after):
        raise ReadError("malformed", replies.DAMAGED_TAG, start)
    if body.lstrip().startswith(("[", "{")):  # A container would have been written as tags.
        return UntypedText(body).hinting(body)
    return UntypedText(body) if body else EmptyElement()


def _close(cursor: Cursor, tag: str) -> None:
    closer = cursor.expect(_ELEMENT_CLOSER, replies.EXPECTED_TAG)
    if closer[1] != tag:
        raise ReadError("malformed", replies.OPEN_VALUE, closer.start())


def _as_object(children: list[tuple[str, Any]], position: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in children:
        put_once(entries, key, value, position)
    return entries
