"""Recognising a call in a format that we cannot read, so that its markup is never taken for the model's answer."""

import re

from .._tool.tool import Tool
from . import landmarks
from .budget import JUDGEMENT
from .cursor import NAME, Cursor, unescape
from .syntax.objects import ARGUMENT_KEYS, NAME_KEYS

_WINDOW = 300  # how much of the text after a tag is looked at

_FIRST_WORD = re.compile(
    r"""\s*(?:```\w{0,20}\s*|call:|function |(?:name|tool|to) ?[:=] ?|@)?"""
    r"""(?:\[\s*)?(?P<object>\{\s*(?=["'\w]|\Z))?["']?"""
    rf"(?P<word>{NAME})?"
)
_NAME_IN_TAG = re.compile(rf"""(?:\A<(?:(?:function|tool|call|invoke) )?|= ?["']?|: ?|\|)({NAME})""")
_ATTRIBUTE = re.compile(r"""\s([\w-]+)=["']?([\w.-]*)""")
_NAME_ENTRY = re.compile(rf"""\b(?:{"|".join(NAME_KEYS)})["']?\s*:\s*["']({NAME})["']""")
_UNFINISHED_NAME_ENTRY = re.compile(r"""[\s\[{]+"name":\s*"[\w.-]*""")
_ARGUMENTS_ENTRY = re.compile(r"""(?:arguments|parameters|args)["']?\s*:\s*["']?\{""")
_OBJECT_KEY = re.compile(r"""[{,]\s*["']?([\w-]+)["']?\s*:""")
_DEFINITION = re.compile(r"""["']properties["']\s*:|<description>""")
# What may come after a tool's name: the end of its tag, more tags, and then an object, a bracket or a first key.
_AFTER_NAME = re.compile(
    r"""(?::\d+)?["']?\s*(?:</[^<>]{1,60}>\s*)?(?:(?:[:,;|]|[-=]>)\s*)?"""
    r"""(?P<tags>(?:(?:<[^<>/][^<>]{0,200}>(?:json)?|\[[A-Z_]{1,30}\]|(?:arguments|parameters|args) ?[:=])\s*){0,4})"""
    r"""(?:(?P<arguments>(?:```\w{0,20}\s*)?\{\s*(?:["'}]|\w+:)|\(\s*["')])"""
    r"""|(?:[(\[]|(?P<dashes>--))?(?P<key>[\w-]+)(?(dashes)|\s?(?P<sign>[=:<])))?"""
)
_WORD = re.compile(r"[\w-]+")
_NAME_OUTSIDE_SENTENCE = re.compile(rf"(?<![\w.-])({NAME})(?![\w.-]| [a-z]+[ .,])")
_CALL_OF_ANY_NAME = re.compile(r"""(?m)^\W{0,9}[\w.-]{1,200}\(\s{0,200}(?:[){]|\w{1,200} ?=)|^\W{0,9}Action Input:""")


def opens_call(cursor: Cursor, tag: re.Match[str]) -> bool:
    """Whether a tag or token of no known format has a call object after it, or a known tool's name and arguments."""
    after = cursor.text[tag.end() : tag.end() + _WINDOW]
    first = _FIRST_WORD.match(after)
    assert first is not None  # Every part of the pattern is optional.
    in_tag, following = tool_in(cursor, tag), cursor.tools.named(first["word"] or "")
    if in_tag or following or first["object"]:
        cursor.budget.spend(JUDGEMENT)
    is_call = (
        (in_tag and (_has_arguments(in_tag, tag[0], after) or _has_attributes(cursor, in_tag, tag[0])))
        or (following and _has_arguments(following, tag[0], after[first.end() :]))
        or (first["object"] and _is_call_object(cursor, first["word"], after))
    )
    if is_call and not _DEFINITION.search(after):
        return True
    may_become_call = in_tag or following or first["object"] or first.end() == len(after)
    cursor.is_provisional |= bool(may_become_call) and len(after) < _WINDOW
    return False


def may_hold_call(cursor: Cursor, start: int, end: int) -> bool:
    """A quick test of text that has not been read. If it says no, the text has no call, reasoning or special token."""
    text = cursor.text[start:end]
    if landmarks.ANY_MARKUP.search(text) or _ARGUMENTS_ENTRY.search(text):
        return True
    if not cursor.tools.are_given:
        return _CALL_OF_ANY_NAME.search(text) is not None
    return any(map(cursor.tools.named, set(_NAME_OUTSIDE_SENTENCE.findall(unescape(text)))))


def tool_in(cursor: Cursor, tag: re.Match[str]) -> Tool | None:
    """The tool that a tag is named for, or that one of its attributes names."""
    return next(filter(None, map(cursor.tools.named, _NAME_IN_TAG.findall(tag[0]))), None)


def may_precede_call(cursor: Cursor, tag: re.Match[str]) -> bool:
    """Whether an object or a tool's name comes straight after the tag."""
    first = _FIRST_WORD.match(cursor.text, tag.end(), tag.end() + _WINDOW)
    return bool(first and first.lastgroup and (first["object"] or cursor.tools.named(first["word"])))


def _is_call_object(cursor: Cursor, first_key: str | None, text: str) -> bool:
    name = _NAME_ENTRY.search(text)
    if name is None:  # The name may come after arguments that are longer than the window.
        is_cut_in_name = _UNFINISHED_NAME_ENTRY.fullmatch(text) is not None
        return is_cut_in_name or (first_key == "arguments" and _ARGUMENTS_ENTRY.search(text) is not None)
    if (tool := cursor.tools.named(name[1])) is None:
        return _ARGUMENTS_ENTRY.search(text) is not None
    keys = _OBJECT_KEY.findall(text[: name.start()] + text[name.end() :])
    return not keys or any(key in ARGUMENT_KEYS or tool.declares(key) for key in keys)


def _has_attributes(cursor: Cursor, tool: Tool, tag: str) -> bool:
    """As in `<get_tide port="Oban"/>`. The attribute that names the tool is no argument."""
    return any(
        (tool.declares(key) or key in ARGUMENT_KEYS) and not cursor.tools.named(value)
        for key, value in _ATTRIBUTE.findall(tag)
    )


def _has_arguments(tool: Tool, tag: str, text: str) -> bool:
    """Whether the text straight after a tool's name looks like its arguments. `tag` stands before the name."""
    rest = _AFTER_NAME.match(text)
    assert rest is not None
    if rest["arguments"]:
        return True
    if not tool.parameters:  # Only the markup can show that this is a call, and a plain tag around a name does not.
        is_marker = tag.startswith(("<|", "<｜", "[")) or "=" in tag
        return is_marker and bool(rest["tags"] or not text.strip())
    # The first key is a word before `=`, `:` or a tag, or else a tag's name or attribute: `<port>`, `<arg key="port">`.
    key = rest["key"] if rest["tags"] or rest["sign"] != "<" else None
    return any(word in tool.parameters for word in (key, *_WORD.findall(rest["tags"])))
