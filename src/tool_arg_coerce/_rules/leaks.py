"""Signs that a valid string was damaged on its way: the markup of a call in it, or a backslash read as an escape.

Tools that write code and prose are sent tags and backslashes all day, and no retry cures a false alarm. So there are
two tests of each kind. A *certain* sign is one that real files and their fragments do not have, and is refused by
default. The wider test also finds signs that real files sometimes have, so it only warns.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection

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
    r'<[|｜][\w▁]{1,40}[|｜]?>|<\w{1,40}\|>|<\|"\|>'
    r"|<(?:escape|eos|(?:start|end)_function_call|end_of_turn)>|\[/?(?:TOOL_CALLS|INST)\]|\[ARGS\](?=\{)"
)
# A quote that closes what the text never opened, and the key that came next, in JSON or in Python.
_NEXT_KEY = lazy_pattern(r"""(?:[^"]*"|[^']*')\s*,\s*(?:["'](?P<key>[^"']{1,200})["']\s*:|(?P<name>\w{1,200})=)""")
_MARKUP_IN_KEY = lazy_pattern(r'<[/|｜\w][^<>]{0,40}>?|[|｜"\w]>')

_NAMESPACE = r"(?:\w{1,20}:|｜DSML｜)?"
# A closing tag, and after it the tag that starts another argument, or those that end the call and the text.
_END_OF_ARGUMENT = lazy_pattern(
    rf"""</{_NAMESPACE}(?P<name>[\w.-]{{1,200}})>\s{{0,200}}(?:"""
    rf"""<(?:{_NAMESPACE}parameter(?: name)?=["']?|arg_key>)(?P<key>[^"'<>\s]{{1,200}})"""
    rf"""|</{_NAMESPACE}(?P<last>invoke|function|tool_call)>"""
    rf"""(?:\s*</{_NAMESPACE}(?:function_calls|tool_calls?)>)?\s*\Z)"""
)
_ANY_TAG = lazy_pattern(rf"<(?P<slash>/?){_NAMESPACE}(?P<name>[\w.-]{{1,200}})(?=[\s>=])")
_NEXT_ELEMENT = lazy_pattern(r"\s{0,200}<(?P<key>[\w.-]{1,200})>")
_VALUE_QUOTES = (_QUOTE_TOKEN, "<escape>")  # Gemma's

# Each ends where the control character stands in for the first letter of a LaTeX command.
_TAB_COMMANDS = r"imes\b|heta\b|ilde\b|riangle\b|frac\{|ag\{|ext(?:bf|it|rm|tt)?\{[^\r\n]|extstyle\b"
_NEWLINE_COMMANDS = r"abla\b|otin\b|ewline\b|ewcommand\b"
_RETURN_COMMANDS = r"ho\b|ight|angle\b|floor\b|ceil\b|ef\{"
_ESCAPE = lazy_pattern(
    r"\x08(?=[A-Za-z]{2}(?!\x08))"  # A manual page prints a letter over itself, one at a time.
    rf"|\t(?={_TAB_COMMANDS})|\n(?={_NEWLINE_COMMANDS})|\r(?={_RETURN_COMMANDS})"
    r"|\f(?=rac|orall|ootnote)|(?<![\r\n])\f(?=[a-z])"  # Text from a PDF starts a page, and a line, with a form feed.
    r"|(?<=\S )(?:\n(?=eq )|\t(?=o |au\b|an\b))"  # short commands, amid a line: x \neq y
)
# Between dollar signs even the short commands are no words. A sign that touches a name belongs to a program's variable.
_ESCAPE_IN_FORMULA = lazy_pattern(
    r"\$(?<![\w$]\$)(?![({])[^$\n\t;]{0,80}"
    r"((?<=[$ {(])\n(?=(?:eq?|u|eg)(?![a-z]))|\t(?=(?:a[nu]|op?)(?![a-z])))"  # A wrapped line ends in no space.
    r"""[^$\n]{0,80}\$(?![\w({@*#"'/])"""
)
# A whole value such as C:\temp or .\test. "Q:" and "A:" start a question and an answer far more often than a path.
_ESCAPE_IN_PATH = lazy_pattern(
    r"(?:[C-PR-Zcd]:|\.\.?(?=[\t\\])|\\(?=\\))"
    r"(?:\\(?:[^\t\n\r]*\\)?[^\s\\.]*(?: [A-Z(][^\s\\.]*)*)?"  # folders whose backslash was doubled
    r"([\t\n\r])(?![A-Za-z]:)[A-Za-z](?:[^ ]*|[\w -]*[\t\n\r\\][\w -]*\.\w{1,4})"
)
_LONGEST_PATH = 260

# Clues are patterns for Rust's engine, which finds their few literal strings in a file many times sooner than Python
# finds the patterns above. Text without the clue does not have the sign.
_COMMAND_CLUE = rf"\t(?:{_TAB_COMMANDS})|\n(?:{_NEWLINE_COMMANDS})|\r(?:{_RETURN_COMMANDS})| \neq | \t(?:o |a[nu])"
# These are two patterns, since single characters among the words would rule out the engine's quickest search.
ESCAPE_CLUES = (_COMMAND_CLUE.replace(r"\b", "").replace(r"[^\r\n]", ""), r"[\x08\f][A-Za-z]")
FORMULA_CLUE = r"(?:\n(?:eq?|u|eg)|\t(?:a[nu]|op?))(?:[^a-z$\n][^$\n]*)?\$"


def markup_clue(own_key: object, unsent: Collection[str] | None) -> str:
    """The clue for `certain_markup`. XML is full of parameters' tags, so it names the keys, unless they are many."""

    def loosely(key: object) -> str:
        return re.sub(r"\W", "(?s:.)", str(key)[:200], flags=re.ASCII)

    keys = "" if unsent is None or len(unsent) > 50 else "|".join(map(loosely, sorted(unsent))) or "\\z"
    return (
        rf"""{loosely(own_key)}>\s*<|(?:parameter=|parameter name=|arg_key>)["']?(?:{keys})"""
        r"|(?:invoke|function|function_calls|tool_calls?)>\s*\z"
    )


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


def quoted_by_tokens(text: str) -> str | None:
    """The token with which a model has quoted the whole value."""
    return next((each for each in _VALUE_QUOTES if text.startswith(each) and text.endswith(each, len(each))), None)


def certain_markup(text: str, own_key: object, unsent: Collection[str] | None) -> str | None:
    """The tags with which the value of `own_key` ends. `unsent` is None where any key may be an unsent argument."""

    def is_unsent(key: str) -> bool:
        return unsent is None or key in unsent

    return _own_tag_before_element(text, own_key, is_unsent) or _argument_end(text, own_key, is_unsent)


def _argument_end(text: str, own_key: object, is_unsent: Callable[[str], bool]) -> str | None:
    """A closing tag that nothing opened, if an unsent argument or the end of the call follows it."""
    ends = {each.start(): each for each in _END_OF_ARGUMENT.finditer(text) if _ends_argument(each, own_key, is_unsent)}
    depths = Counter[str]()
    for tag in _ANY_TAG.finditer(text) if ends else ():
        end = ends.get(tag.start())
        if end and not depths[end["name"]] and not depths[end["last"]]:
            return end[0]
        depths[tag["name"]] = max(depths[tag["name"]] + (-1 if tag["slash"] else 1), 0)
    return None


def _ends_argument(end: re.Match[str], own_key: object, is_unsent: Callable[[str], bool]) -> bool:
    """Whether these tags are a call's. A fragment of XML may start anywhere, so it too closes what it never opened."""
    is_own = end["name"] == own_key != "parameter"
    if end["key"]:
        return is_own or is_unsent(end["key"])
    closes_a_value = is_own or end["name"] in ("parameter", "arg_value")
    if closes_a_value and (end["last"] == "invoke" or "tool_call" in end[0]):
        return True
    value = end.string[: end.start()]
    return (closes_a_value or end["last"] == "invoke") and bool(value.strip()) and "<" not in value


def _own_tag_before_element(text: str, own_key: object, is_unsent: Callable[[str], bool]) -> str | None:
    """`old</dir><dry_run>` for the key `dir`, where nothing opened that tag and `dry_run` was not sent."""
    before, closer, after = text.partition(f"</{own_key}>")
    element = _NEXT_ELEMENT.match(after) if closer else None
    is_leaked = element and element["key"] != own_key and is_unsent(element["key"]) and f"<{own_key}" not in before
    return closer + element[0] if element and is_leaked else None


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
    return escape_in_text(text) or escape_in_formula(text) or escape_in_path(text) or any_backspace(text)


def any_backspace(text: str) -> str | None:
    """A backspace anywhere in the text. This is the only sign of an escape that warns and does not refuse."""
    return "\b" if "\b" in text else None


def escape_in_text(text: str) -> str | None:
    match = _ESCAPE.search(text)
    return match and match[0]


def escape_in_formula(text: str) -> str | None:
    match = _ESCAPE_IN_FORMULA.search(text)
    return match and match[1]


def escape_in_path(text: str) -> str | None:
    match = _ESCAPE_IN_PATH.fullmatch(text) if len(text) <= _LONGEST_PATH else None
    return match and match[1]


def _stray_token(text: str) -> str | None:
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
