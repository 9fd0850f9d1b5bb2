"""Calls that hold their own name, in JSON or Python, alone or in a list."""

import re
from contextlib import suppress

from ..._base.limits import DEPTH_LIMIT, MAX_DEPTH
from ..._base.wording import replies
from ..._rules.literal import ReadError
from ..budget import ATTEMPT, CALL
from ..cursor import NAME, QUALIFIED_NAME, Cursor, NotACall, unescape
from .objects import ARGUMENT_KEYS, NAME_KEYS, read_call_object, read_json_arguments
from .python import KEYWORD, PythonSyntax, read_gemma_arguments

JSON_FORMATS = frozenset({"fenced_json", "llama_json"})

_GAP = r"\s{0,200}"
_QUOTED_NAME = rf"""(?P<around>["'`]?)(?P<name>{NAME})(?P=around)"""
_BEFORE_OBJECT = rf"(?::\d{{1,9}})?{_GAP}(?:[,:]{_GAP})?(?=\{{|```(?:json)?{_GAP}\{{)"
# With a space before its bracket, only a keyword tells a call from prose such as "Paris (France)".
_BEFORE_ARGUMENTS = r"(?:\(| \((?=\w{1,200} ?=))"
_PYTHON_CALL = re.compile(_QUOTED_NAME + _BEFORE_ARGUMENTS)
_GEMMA_CALL = re.compile(rf"(?:call:|(?=default_api:))({QUALIFIED_NAME})(?=[{{(])")
_NAME_THEN_OBJECT = re.compile(_QUOTED_NAME + _BEFORE_OBJECT)
_QUOTED_CALL = re.compile(rf"""(["'`])(?=\[?{NAME}\()""")
_GROUP = re.compile(rf"[\[(]|\{{(?={_GAP}{NAME}\()")
_CLOSERS = {"[": "]", "(": ")", "{": "}"}
_ITEM_END = re.compile(r"\s*(?:[,\])]|```|\Z)|[ \t]*\r?\n")

# How any of these forms opens.
OPENING = re.compile(
    r"(?:[\[(][\[(\s]{0,400}(?![\[(\s]))?"
    rf"""(?:\{{{_GAP}(?:["'“‘]|{NAME}[:(])|["'`]?\[?(?:call:)?{NAME}["'`]?(?:{_BEFORE_ARGUMENTS}|{_BEFORE_OBJECT})"""
    rf"|{_GEMMA_CALL.pattern})"
)
_NAMED_OPENING = re.compile(
    rf"""(?P<list>\[)?[\s\[({{"'`]{{0,400}}(?:call:)?(?P<name>{NAME})"""
    rf"""["'`]?(?: ?\({_GAP}(?:{KEYWORD})?|{_BEFORE_OBJECT})"""
)
_UNCLOSED_CODE = re.compile(r"([^\W\d][\w.]{0,200})\([\w \t,.]{0,200}\n[ \t]{0,200}(?=[^\W\d][\w.]{0,200}\()")
_NAME_ENTRY = re.compile(rf"""["'“‘](?:{"|".join(NAME_KEYS)})["'”’]{_GAP}:{_GAP}["'“‘]({NAME})""")
_ARGUMENTS_ENTRY = re.compile(rf"""["']({"|".join(ARGUMENT_KEYS[:2])})["']{_GAP}:""")


def read_calls(cursor: Cursor, formats: set[str], *, is_marked: bool = False, depth: int = 0) -> None:
    """Read one call, or one list of them, and add to `formats` those that it is written in."""
    cursor.budget.spend(CALL)
    start = cursor.position
    if match := cursor.skip(_GEMMA_CALL):
        formats.add("gemma")
        cursor.begin_call(match[1])
        read_gemma_arguments(cursor, match[1], start)
    elif match := cursor.skip(_PYTHON_CALL):
        formats.add("pythonic" if depth else "plain_call")
        cursor.switch(PythonSyntax).read_call(unescape(match["name"]), start)
    elif match := cursor.skip(_GROUP):
        _read_group(cursor, _CLOSERS[match[0]], formats, is_marked, depth + 1)
    elif cursor.text.startswith("{", start):
        formats |= JSON_FORMATS
        read_call_object(cursor, is_marked)
    elif (match := cursor.at(_NAME_THEN_OBJECT)) and (is_marked or cursor.tools.named(unescape(match["name"]))):
        formats |= JSON_FORMATS if depth else {"glm", "functionary"}
        cursor.position = match.end()
        read_json_arguments(cursor, unescape(match["name"]), start)
    elif (match := cursor.at(_QUOTED_CALL)) and (depth or match[1] != "`"):
        _read_quoted_call(cursor, match[1], formats, depth + 1)
    else:
        if depth:
            cursor.read_value(depth)
        raise NotACall(replies.EXPECTED_CALL, start)


def _read_group(cursor: Cursor, closer: str, formats: set[str], is_marked: bool, depth: int) -> None:
    if depth > MAX_DEPTH:
        raise ReadError("too_large", DEPTH_LIMIT, cursor.position)
    count = len(cursor.calls)
    other = None
    while not cursor.take(closer):
        try:
            read_calls(cursor, formats, is_marked=is_marked, depth=depth)
        except NotACall as error:
            # The rest is read too, so that nothing inside a list of data is later taken for a call.
            other = other or (error, len(cursor.calls))
        end = cursor.position
        is_separated = cursor.take(",") or cursor.take(";") or cursor.peek() == closer
        if not is_separated and not ("\n" in cursor.text[end : cursor.position] and cursor.at(OPENING)):
            cursor.fail(replies.EXPECTED_COMMA)
    if other and len(cursor.calls) == count:
        raise other[0]
    if other:
        del cursor.calls[other[1] :]
        raise ReadError("malformed", other[0].reason, other[0].position)


def _read_quoted_call(cursor: Cursor, quote: str, formats: set[str], depth: int) -> None:
    """A call in quotes: a true string, or quotes put around it with nothing escaped."""
    start, count = cursor.position, len(cursor.calls)
    is_unclosed = False
    try:
        string = cursor.read_string()
    except ReadError as error:
        string, is_unclosed = None, error.code == "truncated"
    if string and cursor.at(_ITEM_END):
        with suppress(ReadError):
            inner = Cursor(string, cursor.tools, cursor.budget)
            read_calls(inner, formats, depth=depth)
            while inner.take(",") and inner.peek():
                read_calls(inner, formats, depth=depth)
            if not inner.peek():
                cursor.calls += [call._replace(position=start) for call in inner.calls]
                return
    reached, cursor.position = cursor.position, start + 1
    try:
        read_calls(cursor, formats, depth=depth)
        if not cursor.take(quote):
            cursor.fail(replies.OPEN_STRING)
    except ReadError:
        del cursor.calls[count:]
        cursor.position = max(cursor.position, reached)
        if is_unclosed:
            cursor.cut(replies.OPEN_STRING)
        raise


def skip_unclosed_code(cursor: Cursor) -> None:
    """Step over lines that open a bracket after a name that is no tool's, and have another such line inside it.

    They cannot be calls, and to find that out by reading each would be slow.
    """
    while (line := cursor.at(_UNCLOSED_CODE)) and not cursor.tools.named(line[1]):
        cursor.position = line.end()


def was_meant_as_call(cursor: Cursor, start: int) -> bool:
    """Whether unmarked text that could not be read, from `start` to the cursor, is a broken call and not prose."""
    text, tools = cursor.text, cursor.tools
    cursor.budget.spend(ATTEMPT)
    if (gemma := _GEMMA_CALL.match(text, start)) and tools.named(gemma[1]):
        return True
    if opening := _NAMED_OPENING.match(text, start):
        has_keyword = opening["sign"] == "=" and (opening["list"] or not tools.are_given)
        if has_keyword or tools.named(unescape(opening["name"])):
            return True
    if text.find("{", start, cursor.position) < 0:
        return False
    name = _NAME_ENTRY.search(text, start, cursor.position + 250)
    if name and tools.named(unescape(name[1])):
        return True
    arguments = _ARGUMENTS_ENTRY.search(text, start, cursor.position)
    return arguments is not None and (not tools.are_given if name else arguments[1] == "arguments")
