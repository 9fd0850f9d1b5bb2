"""The markers that model families put around a call. A frame is a marker, and the syntax that follows it.

Adding a frame
--------------

Add a row to `FRAMES`, with the format's name, a pattern for the marker, and the reader of what follows it:

    Frame("acme", r"<acme_call>", _calls),
    Frame("acme", rf"<acme:run tool={_TAG_NAME}", json_body),

    What follows the marker                          Reader
    Calls that hold their names, in JSON or Python   _calls
    A JSON object of arguments                       json_body
    Raw text between tags                            _arguments(TagSyntax(...))
    Other frames                                     _section

Then add a writer for the format to `tests/text/samples.py`. The tests of round trips, cuts, drafts and streams use it.

Reasoning tags and stop tokens are in `landmarks.py`. If the marker is not in angle brackets, add it to `NEXT_STOP` and
`ANY_MARKUP` there, and to `_UNFINISHED_IN_PROSE` in `following.py`.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, NoReturn

from .._base.wording import replies
from .._rules.literal import ReadError
from .cursor import NAME, QUALIFIED_NAME, Cursor, WrittenCall, unescape
from .syntax.lists import OPENING, read_calls
from .syntax.objects import read_json_arguments
from .syntax.python import read_gemma_arguments
from .syntax.tags import ELEMENT_PREFIX, Layout, TagSyntax, attribute_text, read_elements

# DeepSeek's prefix is `｜DSML｜`. Its models and their servers also double the bars, narrow them, or add spaces.
DSML = r" ?[|｜]{1,2} ?(?:DSML|dsml) ?[|｜]{1,2} ?"
# Families write another's tags with a prefix or a suffix: `<atem:invoke>`, `<ifm|think>`, `<tool_call:opensource>`.
# Any namespace is read. A prefix with an underscore must be listed, since `<example_tool_call>` makes no call.
PREFIX = rf"(?:[a-z]{{1,20}}[:|]|{DSML}|｜[A-Z]{{1,10}}｜ ?|(?:longcat|dots|iquest)_)?"
SUFFIX = r"(?::\w{1,24})?"
_FORMAT_OF_PREFIX = {
    "｜DSML｜": "dsml",
    "｜GCML｜": "gigachat",
    "atem:": "muse",
    "steptml:": "step3",
    "ifm|": "k2_horizon",
    "longcat_": "longcat",
    "dots_": "dots",
    "minimax:": "invoke_xml",
    "seed:": "qwen_xml",
}
# Patterns are compiled for each pair of affixes, so one reply may not use many.
_MAX_AFFIXES = 8


class Head(NamedTuple):
    """What a marker says: where the call starts, the tool's name if it holds it, and the affixes of its tag."""

    start: int
    name: str = ""
    prefix: str = ""
    suffix: str = ""


# Reads what follows a marker, and adds the calls to the cursor.
Body = Callable[[Cursor, Head], None]


class Frame(NamedTuple):
    """`marker` is a pattern, which may have the groups `name`, `prefix` and `suffix`."""

    formats: str
    marker: str
    body: Body


_DSML_PREFIX = re.compile(DSML)
_NAME_ATTRIBUTE = " name ?= ?"
_BLANK = re.compile(r"\s*")
_FENCE = re.compile(r"\s*(?:```\w{0,20}\s*)?")
_FENCE_CLOSER = re.compile(r"\s*```(?!\w)")
_SEPARATOR = re.compile(r"[\s,;]*")
_NEXT_CALL = re.compile(rf"""\[?\s{{0,200}}(?:\{{\s{{0,200}}["']|({NAME})\()""")
_UNFINISHED_CALL = re.compile(r"(?:\[?\s{0,200}\{\s{0,200}|(?<=[,;] )\[[\w.-]{0,200})\Z")
_EXPRESSION_GOES_ON = re.compile(r"(?<=\))(?:\.\w{1,200}\(| if [^\n]{1,200} else | for \w{1,200} in )")
_SECTION_END = re.compile(r"(?:\]<\]minimax\[>\[)?</[^<>]{1,60}>|<[|｜][^<>]{0,30}(?:end|close|calls)[^<>]{0,30}>")
_NO_ARGUMENTS = re.compile(r"\s*(?:<\|tool_call[_:]end\|>|<｜tool▁call▁end｜>|<\|call\|>)")
_UNFINISHED_NAME = re.compile(
    r"(?:[\w-]{0,200}<[^<>]{1,20}(?:sep｜|name\|)>)?[\w.:\[\]-]{0,300}\s{0,20}(?:<[^>]{0,40})?\Z"
)
_KEYED_CALL = re.compile(rf"""\{{\s*"(?P<name>{NAME})"\s*:""")
_ARG_KEY = re.compile(rf"\s*<(?P<prefix>{PREFIX})arg_key(?P<suffix>{SUFFIX})>")


def _calls(cursor: Cursor, head: Head) -> None:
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


def _section(cursor: Cursor, head: Head) -> None:
    """A wrapper around calls that have frames of their own, or around bare ones."""
    cursor.section = cursor.text[head.start : cursor.position]
    cursor.skip(_BLANK)
    if not (cursor.at(MARKER) or cursor.at(_SECTION_END)):
        _calls(cursor, head)


def json_body(cursor: Cursor, head: Head) -> None:
    if cursor.skip(_NO_ARGUMENTS):
        cursor.calls.append(WrittenCall(head.name, {}, head.start))
    else:
        read_json_arguments(cursor, head.name, head.start)


def _keyed_calls(cursor: Cursor, head: Head) -> None:
    """Apertus's list, in which a name is a key: `[{"get_tide": {"port": "Oban"}}]`."""
    if not cursor.take("["):
        cursor.fail(replies.EXPECTED_CALL)
    while not cursor.take("]"):
        cursor.peek()
        start = cursor.position
        if (key := cursor.skip(_KEYED_CALL)) is None:
            cursor.read_value()
            raise ReadError("malformed", replies.EXPECTED_CALL, start)
        read_json_arguments(cursor, key["name"], start)
        if not cursor.take("}") or not (cursor.take(",") or cursor.peek() == "]"):
            cursor.fail(replies.EXPECTED_COMMA)


def _arguments(read: Callable[[Cursor, str, int], None]) -> Body:
    """The body for one of the readers in `syntax`, which know nothing of markers."""
    return lambda cursor, head: read(cursor, head.name, head.start)


def _named(header: str, body: Body) -> Body:
    """A body whose name comes after the marker, as the one group of `header`."""
    pattern = re.compile(header)

    def read(cursor: Cursor, head: Head) -> None:
        cursor.skip(_BLANK)
        name = unescape((cursor.skip(pattern) or _lacks_name(cursor))[1])
        cursor.begin_call(name)
        body(cursor, head._replace(name=name))

    return read


def _lacks_name(cursor: Cursor) -> NoReturn:
    if cursor.at(_UNFINISHED_NAME):
        cursor.cut(replies.EXPECTED_CALL)
    cursor.fail(replies.EXPECTED_CALL)


def _invoke_body(cursor: Cursor, head: Head) -> None:
    prefix, suffix = _escaped_affixes(cursor, head.prefix, head.suffix)
    _named_tags("invoke", "parameter", prefix, suffix)(cursor, head.name, head.start)


def _glm_body(cursor: Cursor, head: Head) -> None:
    """The arguments' tags need not have the affixes of the call's."""
    outer = _escaped_affixes(cursor, head.prefix, head.suffix)
    key = cursor.at(_ARG_KEY)
    _glm_tags(*outer, *(_escaped_affixes(cursor, *key.groups()) if key else outer))(cursor, head.name, head.start)


def _qwen_body(cursor: Cursor, head: Head) -> None:
    """Seed writes Qwen's tags, but with no newlines around a value."""
    _qwen_tags("plain" if cursor.section.startswith("<seed:") else "framed")(cursor, head.name, head.start)


def _minicpm_body(cursor: Cursor, head: Head) -> None:
    _named_tags("function", "param", "", "", "cdata")(cursor, head.name, head.start)


def _blended_body(cursor: Cursor, head: Head) -> None:
    """Qwen's tags and newlines, with the names in attributes."""
    _named_tags("function", "parameter", "", "", "framed")(cursor, head.name, head.start)


def _stray_tag(cursor: Cursor, head: Head) -> None:
    """A tag that belongs to a call, but opens none that can be read."""
    cursor.fail(replies.UNKNOWN_MARKUP)


def _escaped_affixes(cursor: Cursor, prefix: str, suffix: str) -> tuple[str, str]:
    cursor.affixes.add((prefix, suffix))
    if len(cursor.affixes) > _MAX_AFFIXES:
        cursor.fail(replies.UNKNOWN_MARKUP)
    if _DSML_PREFIX.fullmatch(prefix):  # One call may mix its spellings.
        return DSML, suffix
    return re.escape(prefix.rstrip()) + " ?" * prefix.startswith("｜"), suffix


@lru_cache(64)
def _named_tags(call: str, argument: str, prefix: str, suffix: str, layout: Layout = "plain") -> TagSyntax:
    """`<CALL name="get_tide"><ARGUMENT name="port">Oban</ARGUMENT></CALL>`."""
    outer, inner = prefix + call + suffix, prefix + argument + suffix
    opener = rf'<{inner}{_NAME_ATTRIBUTE}(?P<key>"[^"\n]{{1,200}}"|[^\s<>]{{1,200}})(?P<attributes>[^<>\n]{{0,80}})>'
    patterns = opener, f"</{inner}>", f"<{outer}{_NAME_ATTRIBUTE}", f"</{outer}>"
    return TagSyntax(*patterns, argument, prefix=prefix, layout=layout, looks_like_xml=True)


@lru_cache(64)
def _glm_tags(call_prefix: str, call_suffix: str, prefix: str, suffix: str) -> TagSyntax:
    call = f"{call_prefix}tool_call{call_suffix}"
    key, kind, value = (f"{prefix}arg_{word}{suffix}" for word in ("key", "type", "value"))
    opener = (
        rf"<{key}>(?P<key>[^<>]{{1,200}})</{key}>\s*(?:<{kind}>(?P<attributes>[^<>]{{0,80}})</{kind}>\s*)?<{value}>"
    )
    return TagSyntax(opener, f"</{value}>", f"<{call}>", f"</{call}>", "arg_value arg_key", prefix=prefix)


@lru_cache(2)
def _qwen_tags(layout: Layout) -> TagSyntax:
    opener = r"<parameter=(?P<key>[^<>\n]{1,200})>"
    return TagSyntax(opener, "</parameter>", "<function=", "</function>", "parameter", layout=layout)


def _tag(name: str) -> str:
    """The pattern of an opening tag with any affixes, up to its attributes."""
    return f"<(?P<prefix>{PREFIX}){name}(?P<suffix>{SUFFIX})"


_KIMI_TAGS = TagSyntax(
    r'<\|open\|>argument key=(?P<key>"[^"\n]{1,200}")(?P<attributes>[^<>\n]{0,80})<\|sep\|>',
    r"<\|close\|>argument<\|sep\|>",
    r"<\|open\|>call ",
    r"<\|close\|>call<\|sep\|>",
    "argument",
)
_NAME = f"(?P<name>{NAME})"
# A model's special token may have leaked into the name.
_TAG_NAME = r"(?P<name>(?:[^<>\n]|<\|\w{1,20}\|>){1,200}?)(?:/?>|(?=\n)|(?:<[|\w]{0,22})?\Z)"
_GLM_HEADER = (
    rf"\s*{_NAME}(?:<tool_sep{SUFFIX}>)?"
    rf"(?=\s*(?:\{{|<{PREFIX}arg_key{SUFFIX}>|<[^<>]{{0,60}}\Z)|(?:\r?\n\s*)?</{PREFIX}tool_call{SUFFIX}>|(?:\n|(?<=>))\s*\Z)"
)
# Before V3.1 the word `function` came first, and is no name.
_DEEPSEEK_HEADER = rf"(?:function<｜tool▁sep｜>|(?!function<｜tool▁sep｜>(?!\s*\{{)))({NAME})(?:<｜tool▁sep｜>|(?=\s))"
_KIMI_HEADER = rf"({NAME})(?::\d+)?\s*<\|tool_call_argument_begin\|>"
_MISTRAL_HEADER = r"(?:\[CALL_ID\][\w-]{0,200})?\[ARGS\]"
_SOLAR_HEADER = rf"[\w.:-]{{0,200}}<\|tool_call:name\|>({NAME})<\|tool_call:args\|>"
_PLAMO_HEADER = (
    rf"<\|plamo:begin_tool_name:plamo\|>({NAME})<\|plamo:end_tool_name:plamo\|>\s*<\|plamo:begin_tool_arguments:plamo\|>"
    r"(?:<\|plamo:constrain\|>json)?(?:<\|plamo:msg\|>)?"
)
# One template for Llama 4 has the prose between the tokens for Python, and the calls after them.
_PROSE_BEFORE_JSON = rf"(?!\s*(?:[\[{{]|{NAME}\())[^<]*(?:<(?!\|)[^<]*)*<\|python_end\|>\{{"

# Where two markers match at one place, the first wins. A prefix or a suffix may rename the format.
FRAMES = (
    Frame("qwen_xml", _tag("tool_call") + r">(?=\s*<f)", _section),
    Frame("invoke_xml", _tag("tool_call") + rf">(?=\s*<{PREFIX}i)", _section),
    Frame("glm hunyuan", _tag("tool_call") + f">{_GLM_HEADER}", _glm_body),
    Frame("hermes glm qwen_xml hunyuan", _tag("tool_call") + r">(?![\s`]*[\[{])", _calls),
    Frame("hermes", _tag("tool_call") + ">", _calls),
    Frame("llama_json", rf"<function={_TAG_NAME}(?=\s*\{{)", _qwen_body),
    Frame("qwen_xml llama_json", f"<function={_TAG_NAME}", _qwen_body),
    Frame("invoke_xml qwen_xml", rf"<function{_NAME_ATTRIBUTE}{_TAG_NAME}(?=\s*<parameter )", _blended_body),
    Frame("minicpm", f"<function{_NAME_ATTRIBUTE}{_TAG_NAME}", _minicpm_body),
    Frame("invoke_xml", _tag("function_calls") + ">", _section),
    Frame("invoke_xml dots", _tag("invoke") + _NAME_ATTRIBUTE + _TAG_NAME, _invoke_body),
    Frame("dsml", rf"<{DSML}(?:tool_|function_)?calls(?:[|｜]?>|[|｜](?=\s))", _section),
    Frame("function_call", _tag("(?:function_?call|tool_calls)") + ">", _section),
    Frame("dsml", rf"<{DSML}\w(?:[^<>\n]{{0,250}}(?:>|\Z))?", _stray_tag),
    Frame("function_call", r"<(?:TOOLCALL|toolcall)>|<<function>>|<\|tool_calls?\|>", _section),
    Frame("function_call", r"<\|action_start\|> ?<\|plugin\|>|<\|START_ACTION\|>", _calls),
    Frame("function_call fenced_json llama_json", r"functools(?<!\wfunctools)(?=\[\s*\{)", _calls),
    Frame("llama_json", r"<\|python_tag\|>", _calls),
    Frame("pythonic", rf"<\|python_start\|>(?!{_PROSE_BEFORE_JSON})|<\|tool_call_start\|>", _calls),
    Frame("llama_json", r"<\|python_end\|>(?=\{)", _calls),
    Frame("mistral", rf"\[TOOL_CALLS\]\s*{_NAME}{_MISTRAL_HEADER}", json_body),
    Frame("mistral", r"\[TOOL_CALLS\]", _calls),
    Frame("deepseek", "<｜tool▁calls▁begin｜>", _section),
    Frame("deepseek", "<｜tool▁call▁begin｜>", _named(_DEEPSEEK_HEADER, json_body)),
    Frame("step3", "<｜tool_calls_begin｜>|<｜tool_call_begin｜>(?:function<｜tool_sep｜>)?", _section),
    Frame("minimax_m3", f"{ELEMENT_PREFIX}<tool_call>", _section),
    Frame("minimax_m3", f"{ELEMENT_PREFIX}<invoke name={_TAG_NAME}", _arguments(read_elements)),
    Frame(
        "gemma",
        r"<\|tool_call>|<start_function_call>",
        _named(rf"(?:call)?:({QUALIFIED_NAME})", _arguments(read_gemma_arguments)),
    ),
    Frame("kimi_k2", r"<\|tool_calls_section_begin\|>", _section),
    Frame("kimi_k2", r"<\|tool_call_begin\|>", _named(_KIMI_HEADER, json_body)),
    Frame("kimi_k3", r"<\|open\|>tools<\|sep\|>", _section),
    Frame(
        "kimi_k3", r'<\|open\|>call tool=(?P<name>"[^"\n]{1,200}")[^<>\n]{0,80}(?:<\|sep\|>)?', _arguments(_KIMI_TAGS)
    ),
    Frame("solar", r"<\|tool_call:begin\|>", _named(_SOLAR_HEADER, json_body)),
    Frame("plamo", r"<\|plamo:begin_tool_request:plamo\|>", _named(_PLAMO_HEADER, json_body)),
    Frame("apertus", r"<\|tools_prefix\|>", _keyed_calls),
    Frame("gigachat", r"<\|function_call\|>|(?:<\|message_sep\|>\s{0,4})?function call<\|role_sep\|>", _calls),
    Frame("inkling", rf"(?:<\|message_model\|>)?(?:{NAME})?<\|content_invoke_tool_json\|>", _calls),
    Frame("functionary", rf">>>(?!all\n){_NAME}\n(?=\{{|\Z)|(?<=\}})>>>(?!all\Z)[\w.-]{{0,200}}\Z", json_body),
)

_NAMED_GROUP = re.compile(r"\(\?P<\w+>")
_MARKERS = [_NAMED_GROUP.sub("(?:", frame.marker) for frame in FRAMES]
ANY_MARKER = "|".join(_MARKERS)
# An empty group after each alternative tells which frame matched. One around it would slow the search.
MARKER = re.compile("|".join(f"(?:{each})()" for each in _MARKERS))
FRAME_FORMATS = frozenset(name for frame in FRAMES for name in frame.formats.split()) | set(_FORMAT_OF_PREFIX.values())


def frame_at(marker: re.Match[str]) -> tuple[set[str], Callable[[Cursor], None]]:
    """The formats of the frame that `MARKER` found, and the reader of what follows it."""
    index = (marker.lastindex or 0) - 1
    frame, own = FRAMES[index], _pattern_of(index).match(marker.string, marker.start())
    parts = own.groupdict("") if own else {}
    name = parts.get("name", "")
    head = Head(
        marker.start(), name and attribute_text(unescape(name)), parts.get("prefix", ""), parts.get("suffix", "")
    )
    family = "｜DSML｜" if _DSML_PREFIX.fullmatch(head.prefix) else head.prefix.rstrip()
    formats = "hunyuan" if head.suffix else _FORMAT_OF_PREFIX.get(family, frame.formats)

    def read(cursor: Cursor) -> None:
        if head.name:
            cursor.begin_call(head.name)
        frame.body(cursor, head)

    return set(formats.split()), read


@lru_cache(len(FRAMES))
def _pattern_of(index: int) -> re.Pattern[str]:
    """A frame's marker with its groups. It is compiled only if a reply uses the frame."""
    return re.compile(FRAMES[index].marker)
