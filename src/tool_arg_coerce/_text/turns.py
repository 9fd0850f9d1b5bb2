"""Formats that shape a whole turn: the addressed messages of harmony, Muse and Functionary, and ReAct's lines."""

import re

from .._base.wording import replies
from .._rules.literal import ReadError
from .cursor import CURLY_QUOTED, NAME, Cursor, WrittenCall, unescape
from .frames import MARKER
from .landmarks import STOP_TOKEN, Block
from .placeholders import BareWord
from .syntax.objects import JSON_BODY, read_json_arguments

# gpt-oss may end a call's header straight after the name, and start again. Its arguments follow only if the new header
# is for nobody else. Otherwise the call lacks them.
_RESTARTED_HEADER = (
    r"(?:<\|start\|>assistant)?(?:<\|channel\|>\w{1,20})? ?to=functions\.[\w.-]{1,200}(?=<\|end\|>)"
    r"(?:<\|end\|><\|start\|>assistant(?:<\|(?:channel|constrain)\|>|analysis|commentary|json| ){0,8}<\|message\|>)?"
)
# The first header of a reply lacks the `<|start|>` that the prompt holds. The last alternative is what remains of a
# header when the server strips special tokens.
HARMONY_HEADER = re.compile(
    rf"{_RESTARTED_HEADER}|"
    r"(?:<\|start\|>(?!\{)|<\|channel\|>|to=(?:functions\.|(?=[\w.-]{1,200} ?<\|)))[^<{\n]{0,300}"
    r"(?:\n?<\|(?:channel|constrain)\|>[^<{\n]{0,300}){0,4}(?:<\|message\|>|(?=\{)|(?:<[|a-z]{0,12})?\Z)"
    r"|(?:assistant|\A)(?:commentary|analysis) to=functions\.[^<{\n]{1,300}(?=\{|\Z)"
)
# Without its tokens, the analysis channel is "analysisThe tide is needed.assistantfinalIt is at six."
STRIPPED_ANALYSIS = re.compile(r"analysis(?! to=)")
LIKELY_STRIPPED_ANALYSIS = re.compile(r"analysis[A-Z]")
END_OF_STRIPPED_ANALYSIS = re.compile(r"assistantfinal|(?=assistant(?:commentary|analysis) to=)")
_RECIPIENT = re.compile(r"to=([\w.-]+(?::[\w.-]+)*)")
_ROLES = ("user", "self", "assistant")
# A token that a word follows after a space is only spoken of.
_MESSAGE_END = re.compile(r"<\|(?:end|call|return|eom|eot)\|>(?! \w)|(?=<\|start\|>(?! \w))")
# These end the model's whole turn, so reasoning that runs up to one was never closed.
TURN_ENDS = ("<|call|>", "<|return|>", "<|eot|>")

# Functionary's prompt ends with the first `>>>`, so its reply opens with a bare name, or with `all` for the user.
FIRST_RECIPIENT = re.compile(rf"({NAME})\n(?=\{{)")
TO_THE_USER = re.compile(r"all\n(?=[^a-z])")

REACT_ACTION = re.compile(
    rf"\**Action:\**[ \t]*[`\"'\[]?((?:default_api:)?{NAME})[`\"'\]]?[ \t\r]*"
    r"(?:\n\s*\**Action Input:\**[ \t]*|(\s*[A-Za-z ]{0,12}\Z))"
)
_NO_INPUT = ("", "None", "N/A")
_INPUT_END = re.compile(
    r"\n\s{0,20}\*{0,2}(?:(?:Observation|Thought|Action|Final Answer)\*{0,2}:|O[bservation]{0,10}\s{0,20}\Z)"
    rf"|{STOP_TOKEN}\s{{0,20}}\Z|\Z"
)
# Signs that unquoted input has run on into prose.
_PROSE_IN_INPUT = re.compile(
    r"[\r\n\u2028]|\s(?:Observation|Thought|Final Answer):"  # a new line, or a label
    r"|[^\W\d]{2}[.!?]\s+\w|[\w/][.!?]\s+[^\Wa-z\d]|\w[.!]\Z|[。！]|？."  # the end of a sentence
    r"|\s(?:#|//|--?|<-|->)\s+[^\W\d]|—|\s–\s"  # a comment, or a dash
    r"|(?:\s\(|（)[^\W\d][^()（）]*[)）]\.?\Z"  # an aside
)


def harmony_tool(cursor: Cursor, header: re.Match[str]) -> str | None:
    """The tool whose JSON arguments follow this header, if any. Muse's messages hold whole frames instead."""
    name = _recipient(header)
    find = cursor.tools.named if name in _ROLES else cursor.tools.find
    is_call = name.startswith("functions.") or find(name)
    return name.removeprefix("functions.") if is_call and not cursor.at(MARKER) else None


def harmony_block(cursor: Cursor, header: re.Match[str]) -> Block | None:
    """The message after a header that calls none of our tools, if that message can hold no call."""
    name = _recipient(header)
    if name == "self" or (name in ("", "assistant") and "analysis" in header[0]):
        return Block("reasoning", _MESSAGE_END)
    if name == "user":  # Muse addresses each call to its tool, so markup here is only shown.
        return Block("text", _MESSAGE_END)
    return None if name in ("", "assistant") or cursor.at(MARKER) else Block("markup", _MESSAGE_END)


def _recipient(header: re.Match[str]) -> str:
    found = _RECIPIENT.search(header[0])
    return found[1] if found else ""


def is_action(cursor: Cursor, action: re.Match[str]) -> bool:
    """Whether an `Action:` line is a call. Prose has such lines too, and models write `Action: None`."""
    if cursor.tools.named(unescape(action[1])):
        return action[2] is None or "Action Input".startswith(action[2].strip())
    return action[2] is None and action[1].lower() != "none"


def read_action(cursor: Cursor, action: re.Match[str]) -> None:
    name, start = unescape(action[1]), action.start()
    cursor.begin_call(name)
    if action[2] is not None:
        cursor.cut(replies.EXPECTED_ARGUMENTS)
    if cursor.at(JSON_BODY):
        read_json_arguments(cursor, name, start)
        return
    end = _INPUT_END.search(cursor.text, cursor.position)
    assert end is not None
    written = cursor.text[cursor.position : end.start()].rstrip()
    text = written.lstrip()
    tool = cursor.tools.find(name)
    if (tool is None and cursor.tools.are_given) or (tool and not tool.parameters and text in _NO_INPUT):
        cursor.calls.append(WrittenCall(name, {}, start))
        return
    if text in _NO_INPUT or tool is None or len(tool.parameters) != 1:
        cursor.fail(replies.EXPECTED_ARGUMENTS)
    if re.match(rf"{re.escape(tool.parameters[0])} ?=", text):  # `term=neap` has two readings
        cursor.fail(replies.EXPECTED_ARGUMENTS)
    if CURLY_QUOTED.match(text) and not text[-1].isascii() and not text[-1].isalnum():
        cursor.fail(replies.CURLY_QUOTES)
    if text[0] in "\"'":
        cursor.peek()
        value = cursor.read_string()
        runs_on = bool(cursor.text[cursor.position : end.start()].strip())
    else:
        value = BareWord(text)
        runs_on = text[0] == "`" or _PROSE_IN_INPUT.search(written) is not None
    if runs_on:
        raise ReadError("malformed", replies.INPUT_RUNS_ON, action.end())
    cursor.calls.append(WrittenCall(name, {tool.parameters[0]: value}, start))
