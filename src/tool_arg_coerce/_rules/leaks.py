"""Signs that a valid string was damaged on its way: the markup of a call in it, or a backslash read as an escape.

Tools that write code and prose are sent tags and backslashes all day, so each sign is one that such text seldom has.
"""

import re
from collections.abc import Callable

from .._base.lazy import lazy_pattern

_CALL_TAGS = "parameter|arguments?|invoke|function|function_calls?|tool_calls?|tool_use|arg_key|arg_value|think"
_TAG = lazy_pattern(
    rf"<(?P<slash>/?)(?:\w{{1,20}}:|｜DSML｜)?(?P<name>{_CALL_TAGS})(?![-\w])"
    r"""(?:(?: name)?=["']?(?P<key>[^"'<>\s]{1,200}))?[^<>\n]{0,200}>?"""
)
# Without a name after them, the other tags open in XML, in prose and in Python's `<function f>` too.
_ONLY_IN_CALLS = frozenset({"function_calls", "tool_call", "tool_calls", "arg_key", "arg_value"})
_QUOTE_TOKEN = '<|"|>'
_TOKEN = lazy_pattern(
    r"<[|｜][\w▁]{1,40}[|｜]?>|<\w{1,40}\|>"
    r"|<(?:escape|eos|(?:start|end)_function_call|end_of_turn)>|\[/?(?:TOOL_CALLS|INST)\]|\[ARGS\](?=\{)"
)
# A quote that closes what the text never opened, and the key that came next, in JSON or in Python.
_NEXT_KEY = lazy_pattern(r"""(?:[^"]*"|[^']*')\s*,\s*(?:["'](?P<key>[^"']{1,200})["']\s*:|(?P<name>\w{1,200})=)""")
_MARKUP_IN_KEY = lazy_pattern(r'<[/|｜\w][^<>]{0,40}>?|[|｜"\w]>')

_ESCAPE = lazy_pattern(
    r"[\b]|\f(?=[a-z])"  # nobody means a backspace, or a page break within a word
    r"|\t(?=imes\b|heta\b|ilde\b|riangle\b|frac\{|ag\{|ext(?:bf|it|rm|tt)?\{|extstyle\b)"  # LaTeX's commands
    r"|\n(?=abla\b|otin\b|ewline\b|ewcommand\b)"
    r"|(?<=\S )(?:\n(?=eq )|\t(?=o |au\b|an\b))"  # short ones, amid a line: x \neq y
    r"|\r(?=ho\b|ight|angle\b|floor\b|ceil\b|ef\{)"
)
# Between dollar signs, where even the short commands are no words.
_ESCAPE_IN_FORMULA = lazy_pattern(
    r"\$[^$\n\t]{0,80}(\n(?=(?:eq?|u|eg)(?![a-z]))|\t(?=(?:a[nu]|op?)(?![a-z])))[^$\n]{0,80}\$"
)
# A whole value such as C:\temp or .\test. "Q:" and "A:" start a question and an answer far more often than a path.
_ESCAPE_IN_PATH = lazy_pattern(
    r"(?:[C-PR-Z]:|\.\.?(?=[\t\\])|\\(?=\\))(?:\\(?:[^\t\n\r]*\\)?[^\s\\]*)?([\t\n\r])(?![A-Za-z]:)\w[^ ]*"
)
_LONGEST_PATH = 260


def markup_in_key(key: str) -> str | None:
    match = _MARKUP_IN_KEY.search(key)
    return match and match[0]


def markup_in_text(text: str, own_key: object, is_unsent: Callable[[str], bool]) -> str | None:
    """The piece of a call's markup that has leaked into the value of `own_key`, if any has."""
    if found := swallowed_argument(text, is_unsent):
        return found
    if "<" not in text and "[" not in text:
        return None
    if (tag := _TAG.match(text)) and tag["name"] == "parameter" and tag["key"] == own_key:
        return tag[0]
    return _stray_token(text) or _unpaired_tag(text) or _own_closing_tag(text, own_key)


def swallowed_argument(text: str, is_unsent: Callable[[str], bool]) -> str | None:
    """The markup with which another argument starts inside this text, where that argument was not sent."""
    if (match := _NEXT_KEY.match(text)) and is_unsent(match["key"] or match["name"]):
        return f'"{match["key"]}":' if match["key"] else f"{match['name']}="
    for tag in _TAG.finditer(text):
        is_quoted = text[tag.start() - 1 : tag.start()] == "`"
        if tag["name"] == "parameter" and tag["key"] and is_unsent(tag["key"]) and not is_quoted:
            return tag[0]
    return None


def accidental_escape(text: str) -> str | None:
    """The control character that was probably written as a backslash and a letter, as in \\frac or C:\\temp."""
    if text.isprintable():
        return None
    if match := _ESCAPE.search(text):
        return match[0]
    match = _ESCAPE_IN_FORMULA.search(text) or (_ESCAPE_IN_PATH.fullmatch(text) if len(text) <= _LONGEST_PATH else None)
    return match and match[1]


def _stray_token(text: str) -> str | None:
    if _QUOTE_TOKEN in text and f"`{_QUOTE_TOKEN}`" not in text:
        return _QUOTE_TOKEN
    if text.endswith("</s>") and "<s" not in text and text != "</s>":  # a token, unless it closes HTML's <s>
        return "</s>"
    # A token that is the whole value was sent on purpose, as a stop sequence or a search term.
    return next((each[0] for each in _TOKEN.finditer(text) if each[0] != text and not _is_mentioned(each)), None)


def _unpaired_tag(text: str) -> str | None:
    """A tag of a call that closes what the text never opened, or opens what it never closes."""
    open_tags: dict[str, list[re.Match[str]]] = {}
    for tag in _TAG.finditer(text):
        if not tag["slash"]:
            if not tag[0].endswith("/>"):
                open_tags.setdefault(tag["name"], []).append(tag)
        elif open_tags.get(tag["name"]):
            open_tags[tag["name"]].pop()
        elif not _is_mentioned(tag):
            return tag[0]
    unclosed = (tag for tags in open_tags.values() for tag in tags if tag["key"] or tag["name"] in _ONLY_IN_CALLS)
    return next((tag[0] for tag in unclosed if not _is_mentioned(tag)), None)


def _own_closing_tag(text: str, key: object) -> str | None:
    """`old</dir>` for the key `dir`: the tag ends the text or leads to the next one, and nothing opened it."""
    before, closer, after = text.partition(f"</{key}>")
    following = after.lstrip()[:2]
    leads_on = not following or (following[0] == "<" and following != "</")
    return closer if closer and leads_on and f"<{key}" not in before else None


def _is_mentioned(markup: re.Match[str]) -> bool:
    """Whether prose or code speaks of the markup: it stands apart, and the line goes on after it."""
    text, start, end = markup.string, markup.start(), markup.end()
    return start > 0 and text[start - 1] in " \"'`(" and text[end : end + 1] not in "\r\n<"
