"""The markers that model families put around a call. A frame is a marker, and the syntax that follows it."""

import re
from collections.abc import Callable
from typing import NamedTuple

from .._base.wording import replies
from .calls import WrittenCall
from .cursor import NAME, Cursor, unescape
from .syntax.elements import PREFIX as _M3
from .syntax.elements import read_elements
from .syntax.gemma import read_gemma_arguments
from .syntax.lists import OPENING, read_calls
from .syntax.objects import read_json_arguments
from .syntax.tags import TagSyntax, attribute_text

# Reads what follows a marker that began at the given position, and adds the calls to the cursor.
Body = Callable[[Cursor, str, int], None]


class Frame(NamedTuple):
    """`marker` begins with `<`, `[` or `]`. Its one group, if it has one, is the tool's name."""

    formats: str
    marker: str
    body: Body


_BLANK = re.compile(r"\s*")
_FENCE = re.compile(r"\s*(?:```\w{0,20}\s*)?")
_FENCE_CLOSER = re.compile(r"\s*```(?!\w)")
_SEPARATOR = re.compile(r"[\s,;]*")
_NEXT_CALL = re.compile(rf"""\[?\s{{0,200}}(?:\{{\s{{0,200}}["']|({NAME})\()""")
_UNFINISHED_CALL = re.compile(r"(?:\[?\s{0,200}\{\s{0,200}|(?<=[,;] )\[[\w.-]{0,200})\Z")
_EXPRESSION_GOES_ON = re.compile(r"(?<=\))(?:\.\w{1,200}\(| if [^\n]{1,200} else | for \w{1,200} in )")
_SECTION_CONTENT = re.compile(
    r"\s*(?=\]<\]minimax\[>\[<[^>]{1,300}>|<(?!\|open\|>)[^<>]{1,300}>|<\|open\|>[^<]{1,300}<\|sep\|>)"
)
_NO_ARGUMENTS = re.compile(r"\s*(?:<\|tool_call_end\|>|<｜tool▁call▁end｜>|<\|call\|>)")
_UNFINISHED_NAME = re.compile(r"[\w.:\[\]-]{0,300}\s{0,20}(?:<[^>]{0,40})?\Z")


def _calls(cursor: Cursor, name: str, start: int) -> None:
    """Calls that hold their own names: one or several, in JSON or Python, perhaps in a fence."""
    fence = cursor.skip(_FENCE)
    if not cursor.at(OPENING) and not cursor.text.startswith(("{", "["), cursor.position):
        _lacks_name(cursor)
    while True:
        count = len(cursor.calls)
        read_calls(cursor, set(), is_marked=True)
        end = cursor.position
        if cursor.at(_EXPRESSION_GOES_ON):
            del cursor.calls[count:]
            cursor.fail(replies.NOT_A_LITERAL)
        cursor.skip(_SEPARATOR)
        if cursor.at(_UNFINISHED_CALL):
            cursor.cut(replies.EXPECTED_CALL)
        following = cursor.at(_NEXT_CALL)
        if not following or (following[1] and cursor.tools.are_given and not cursor.tools.find(following[1])):
            cursor.position = end
            break
    if fence and "`" in fence[0]:
        cursor.skip(_FENCE_CLOSER)


def _section(cursor: Cursor, name: str, start: int) -> None:
    """A wrapper around calls that have frames of their own."""
    if not cursor.skip(_SECTION_CONTENT):
        _calls(cursor, name, start)


def json_body(cursor: Cursor, name: str, start: int) -> None:
    if cursor.skip(_NO_ARGUMENTS):
        cursor.calls.append(WrittenCall(name, {}, start))
    else:
        read_json_arguments(cursor, name, start)


def _named(header: str, body: Body) -> Body:
    """A body whose name comes after the marker, as the one group of `header`."""
    pattern = re.compile(header)

    def read(cursor: Cursor, name: str, start: int) -> None:
        cursor.skip(_BLANK)
        match = cursor.skip(pattern)
        if match is None:
            _lacks_name(cursor)
        else:
            body(cursor, unescape(match[1]), start)

    return read


def _lacks_name(cursor: Cursor) -> None:
    if cursor.at(_UNFINISHED_NAME):
        cursor.cut(replies.EXPECTED_CALL)
    cursor.fail(replies.EXPECTED_CALL)


def _invoke_tags(prefix: str) -> TagSyntax:
    opener = rf"""<{prefix}parameter name=(?P<key>"[^"\n]{{1,200}}"|[^\s<>]{{1,200}})(?P<attributes>[^<>\n]{{0,80}})>"""
    return TagSyntax(opener, f"</{prefix}parameter>", f"<{prefix}invoke name=", f"</{prefix}invoke>")


_QWEN_TAGS = TagSyntax(r"<parameter=(?P<key>[^<>\n]{1,200})>", "</parameter>", "<function=", "</function>", framed=True)
_GLM_TAGS = TagSyntax(
    r"<arg_key>(?P<key>[^<>]{1,200})</arg_key>\s*<arg_value>", "</arg_value>", "<tool_call>", "</tool_call>"
)
_KIMI_TAGS = TagSyntax(
    r'<\|open\|>argument key=(?P<key>"[^"\n]{1,200}")(?P<attributes>[^<>\n]{0,80})<\|sep\|>',
    r"<\|close\|>argument<\|sep\|>",
    r"<\|open\|>call ",
    r"<\|close\|>call<\|sep\|>",
)
_DSML = "｜DSML｜ ?"
_TAG_NAME = r"([^<>\n]{1,200}?)(?:/?>|\Z)"
_DEEPSEEK_HEADER = rf"(?:function<｜tool▁sep｜>)?({NAME})(?:<｜tool▁sep｜>|(?=\s))"
_KIMI_HEADER = rf"({NAME})(?::\d+)?\s*<\|tool_call_argument_begin\|>"
_MISTRAL_HEADER = r"(?:\[CALL_ID\][\w-]{0,200})?\[ARGS\]"

# Where two markers match at one place, the first wins.
FRAMES = (
    Frame("qwen_xml", r"<(?:seed:)?tool_call>(?=\s*<f)", _section),
    Frame("invoke_xml", r"<tool_call>(?=\s*<i)", _section),
    Frame(
        "glm", rf"<tool_call>\s*({NAME})(?=\s*(?:\{{|<arg_key>|<[^<>]{{0,20}}\Z)|\n\s*\Z|\n?</tool_call>)", _GLM_TAGS
    ),
    Frame("hermes glm qwen_xml", r"<tool_call>(?![\s`]*[\[{])", _calls),
    Frame("hermes", "<tool_call>", _calls),
    Frame("llama_json", rf"<function={_TAG_NAME}(?=\s*\{{)", _QWEN_TAGS),
    Frame("qwen_xml llama_json", rf"<function={_TAG_NAME}", _QWEN_TAGS),
    Frame("llama_json", r"<\|python_tag\|>", _calls),
    Frame("pythonic", r"<\|python_start\|>|<\|tool_call_start\|>", _calls),
    Frame("mistral", rf"\[TOOL_CALLS\]\s*({NAME}){_MISTRAL_HEADER}", json_body),
    Frame("mistral", r"\[TOOL_CALLS\]", _calls),
    Frame("deepseek", "<｜tool▁calls▁begin｜>", _section),
    Frame("deepseek", "<｜tool▁call▁begin｜>", _named(_DEEPSEEK_HEADER, json_body)),
    Frame("dsml", f"<{_DSML}(?:function_|tool_)?calls>", _section),
    Frame("dsml", f"<{_DSML}invoke name={_TAG_NAME}", _invoke_tags(_DSML)),
    Frame("invoke_xml", "<minimax:tool_call>|<function_calls>", _section),
    Frame("invoke_xml", f"<invoke name={_TAG_NAME}", _invoke_tags("")),
    Frame("minimax_m3", f"{_M3}<tool_call>", _section),
    Frame("minimax_m3", f"{_M3}<invoke name={_TAG_NAME}", read_elements),
    Frame("gemma", r"<\|tool_call>|<start_function_call>", _named(rf"call:({NAME})", read_gemma_arguments)),
    Frame("kimi_k2", r"<\|tool_calls_section_begin\|>", _section),
    Frame("kimi_k2", r"<\|tool_call_begin\|>", _named(_KIMI_HEADER, json_body)),
    Frame("kimi_k3", r"<\|open\|>tools<\|sep\|>", _section),
    Frame("kimi_k3", r'<\|open\|>call tool=("[^"\n]{1,200}")[^<>\n]{0,80}(?:<\|sep\|>)?', _KIMI_TAGS),
    Frame(
        "function_call",
        r"<function_?call>|<tool_calls>|<(?:TOOLCALL|toolcall)>|<<function>>|<\|tool_calls?\|>",
        _section,
    ),
    Frame("function_call", r"<\|action_start\|> ?<\|plugin\|>|<\|START_ACTION\|>", _calls),
)

MARKER = re.compile("|".join(f"(?P<frame{index}>{frame.marker})" for index, frame in enumerate(FRAMES)))


def frame_of(marker: re.Match[str]) -> tuple[Frame, str]:
    """The frame that `MARKER` found, and the tool's name if the marker holds it."""
    group = marker.lastgroup or ""
    index = int(group.removeprefix("frame"))
    name = marker[MARKER.groupindex[group] + 1] if _HOLDS_NAME[index] else ""
    return FRAMES[index], attribute_text(unescape(name))


_HOLDS_NAME = [re.compile(frame.marker).groups > 0 for frame in FRAMES]
