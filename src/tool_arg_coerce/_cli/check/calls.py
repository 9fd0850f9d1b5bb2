"""Finding the calls in one record of traffic."""

import json
from typing import Any

from ..._base.limits import MAX_DEPTH
from ..._text.errors import ParseError
from ..._text.parsing import parse_tool_calls
from ..._toolbox.transcript import text_of
from ..._toolbox.wire import ToolCall, as_list, field, open_response, read_calls
from ..records import Broken

Found = list[ToolCall | ParseError]

# The keys under which requests, batch results and data sets keep what the model said.
_HOLDERS = ("messages", "contents", "response", "body", "completion", "text")
_ITEMS_WITHOUT_CALLS = ("reasoning", "thinking", "function_call_output", "tool_result", "server_tool_use")


class Unrecognized(Exception):
    """The message says why the record is skipped."""


def calls_in(record: Any, schemas: dict[str, Any]) -> Found:
    """Nothing, for a plain answer or a user's message. Raises Unrecognized for what is no traffic at all."""
    if type(record) is Broken:
        return _in_bare_line(record, schemas)
    found = _in_record(record, schemas, 0)
    if found is None:  # The JSON that a model writes as text has more spellings than any provider's.
        found = _whole_calls(_in_text(json.dumps(record, ensure_ascii=False), schemas))
        if not found:
            raise Unrecognized("not a call, a message or a response in a known shape")
    return found


def _in_record(record: Any, schemas: dict[str, Any], depth: int) -> Found | None:
    if isinstance(record, str):
        return _in_text(record, schemas)
    if not isinstance(record, dict) or depth > MAX_DEPTH:
        return None
    role = record.get("role")
    if role not in (None, "assistant", "model"):
        return []
    if calls := read_calls(record):
        return list(calls)
    message, is_cut = open_response(record)
    if message is None:  # A completion has text in place of a message.
        message = field(next(iter(as_list(record.get("choices"))), None), "text")
    is_message = role is not None or message is not record
    entries = [each if isinstance(each, dict) else {"text": each} for each in as_list(message)] if is_message else []
    found = _in_text(text_of(entries), schemas)
    if not found:
        inner = [_in_record(each, schemas, depth + 1) for each in as_list(field(record, *_HOLDERS))]
        is_known = is_message or "jsonrpc" in record or record.get("type") in _ITEMS_WITHOUT_CALLS
        if not is_known and all(each is None for each in inner):
            return None
        found = [call for each in inner for call in each or ()]
    return [each._replace(is_cut=True) if is_cut and isinstance(each, ToolCall) else each for each in found]


def _in_bare_line(line: Broken, schemas: dict[str, Any]) -> Found:
    """A line that is not JSON may be a call as the model wrote it. A cut record is not searched for one."""
    found = [] if line.text.startswith(('{"', '"')) else _in_text(line.text, schemas)
    if not _whole_calls(found):
        advice = "; if the file is one reply over several lines, use --text" if found else ""
        raise Unrecognized(line.reason + advice)
    return found


def _whole_calls(found: Found) -> Found:
    return [] if any(isinstance(each, ParseError) and each.code != "unknown_tool" for each in found) else found


def _in_text(text: str, schemas: dict[str, Any]) -> Found:
    errors = []
    try:
        calls = parse_tool_calls(text, schemas, coerce=False) if text else []
    except ParseError as error:
        calls, errors = error.calls, [error]
    return [*(ToolCall("text", call["name"], call["args"]) for call in calls), *errors]
