"""The two formats that shape a whole turn and not only a call: harmony's messages and ReAct's labelled lines."""

import re

from .._base.wording import replies
from .calls import Untyped, WrittenCall
from .cursor import NAME, Cursor, unescape
from .frames import json_body
from .landmarks import STOP_TOKEN
from .syntax.objects import JSON_BODY, read_json_arguments

# The last form is what is left once special tokens are stripped.
HARMONY_HEADER = re.compile(
    r"(?:<\|start\|>|<\|channel\|>|to=functions\.)[^<{\n]{0,300}(?:\n?<\|(?:channel|constrain)\|>[^<{\n]{0,300}){0,4}"
    r"(?:<\|message\|>|(?=\{)|(?:<[|a-z]{0,12})?\Z)"
    r"|(?:assistant|\A)(?:commentary|analysis) to=functions\.[^<{\n]{1,300}(?=\{|\Z)"
)
_RECIPIENT = re.compile(r"to=([\w.-]+)")
_MESSAGE_END = re.compile(r"<\|(?:end|call|return)\|>|(?=<\|start\|>)|\Z")

REACT_ACTION = re.compile(
    rf"\**Action:\**[ \t]*[`\"'\[]?({NAME})[`\"'\]]?[ \t\r]*(?:\n\s*\**Action Input:\**[ \t]*|(\s*[A-Za-z ]{{0,12}}\Z))"
)
_INPUT_END = re.compile(
    r"\n\s{0,20}\*{0,2}(?:(?:Observation|Thought|Action|Final Answer)\*{0,2}:|O[bservation]{0,10}\s{0,20}\Z)"
    rf"|{STOP_TOKEN}\s{{0,20}}\Z|\Z"
)


def read_harmony_message(cursor: Cursor, header: re.Match[str]) -> None:
    """Read a call, or step over a message that is not for the user. Other messages are left to be read as text."""
    recipient = _RECIPIENT.search(header[0])
    name = recipient[1] if recipient else ""
    if name.startswith("functions.") or cursor.tools.find(name):
        json_body(cursor, name.removeprefix("functions."), header.start())
    elif name not in ("", "assistant") or "analysis" in header[0]:
        end = _MESSAGE_END.search(cursor.text, cursor.position)
        assert end is not None
        cursor.position = end.end()


def is_action(cursor: Cursor, action: re.Match[str]) -> bool:
    """Prose has `Action:` lines too, and models write `Action: None`."""
    if cursor.tools.find(unescape(action[1])):
        return action[2] is None or "Action Input".startswith(action[2].strip())
    return action[2] is None and action[1].lower() != "none"


def read_action(cursor: Cursor, action: re.Match[str]) -> None:
    name, start = unescape(action[1]), action.start()
    if action[2] is not None:
        cursor.cut(replies.EXPECTED_ARGUMENTS)
    if cursor.at(JSON_BODY):
        read_json_arguments(cursor, name, start)
        return
    end = _INPUT_END.search(cursor.text, cursor.position)
    assert end is not None
    text = cursor.text[cursor.position : end.start()].strip()
    tool = cursor.tools.find(name)
    if (tool is None and cursor.tools.are_given) or (tool and not tool.parameters and text in ("", "None", "N/A")):
        cursor.calls.append(WrittenCall(name, {}, start))
        return
    if not text or tool is None or len(tool.parameters) != 1:
        cursor.fail(replies.EXPECTED_ARGUMENTS)
    if re.match(rf"{re.escape(tool.parameters[0])} ?=", text):  # the value, or a keyword and its value?
        cursor.fail(replies.EXPECTED_ARGUMENTS)
    value: str | None = Untyped(text)
    if text[0] in "\"'":
        cursor.peek()
        quoted = cursor.read_string()
        value = value if cursor.text[cursor.position : end.start()].strip() else quoted
    cursor.calls.append(WrittenCall(name, {tool.parameters[0]: value}, start))
