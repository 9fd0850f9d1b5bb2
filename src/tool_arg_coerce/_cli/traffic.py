"""Finding tool definitions and calls in recorded traffic, whichever provider it is from."""

import json
from collections.abc import Iterator
from typing import Any

from .._base.display import show
from .._base.errors import SchemaError
from .._base.limits import MAX_DEPTH
from .._calls.reply import ModelReply
from .._providers import ToolCall
from .._providers.replies import ended_with, lone_call
from .._providers.wire import as_list, field
from .._schema.targets import read_definition
from .._tool.toolset import ToolSet
from .console import CommandError, Console
from .records import Broken, RecordReader
from .sources import read_text, source_name

# The keys under which requests, and MCP's answer to `tools/list`, hold their tools.
_TOOL_HOLDERS = ("tools", "functions", "functionDeclarations", "function_declarations", "toolConfig", "result")
_MAX_NESTING = 8


def read_tools(path: str, console: Console) -> tuple[dict[str, Any], set[str]]:
    """The definitions by name, and the names of a provider's built-in tools, which have no schema.

    Any fault ends the command, since the calls of a skipped tool would be reported as refused.
    """
    built_in: set[str] = set()
    targets: dict[str, Any] = {}
    for line, record in RecordReader(read_text(path, console)):
        place = f"{source_name(path)}: line {line}"
        try:
            if type(record) is Broken:
                raise SchemaError(record.reason)
            for found in _definitions(record, 0):
                if isinstance(found, str):
                    console.warn(f"{place}: the tool {show(found)} has no schema, so its calls are not checked")
                    built_in.add(found)
                elif targets.setdefault(found["name"], found) != found:
                    raise SchemaError(f"two different tools are named {show(found['name'])}")
        except SchemaError as error:
            raise CommandError(f"{place}: {error}") from None
    if not targets:
        raise CommandError(f"{source_name(path)} has no tool definitions")
    return targets, built_in


def _definitions(data: Any, depth: int) -> Iterator[dict[str, Any] | str]:
    """A provider's built-in tool comes as its name alone."""
    inner = _held_by(data)
    if inner is not None and depth < _MAX_NESTING:
        for each in inner:
            yield from _definitions(each, depth + 1)
    elif definition := read_definition(data):
        yield _target(definition.name, definition.schema, data)
    elif not isinstance(data, dict) or "properties" in data or data.get("type") == "object":
        raise SchemaError(f"expected a tool definition with a name and a schema, got {show(data)}")
    elif isinstance(data.get("type"), str) and data.keys().isdisjoint(("function", "input", "arguments")):
        yield data["name"] if isinstance(data.get("name"), str) else data["type"]
    elif all(isinstance(schema, dict) for schema in data.values()):
        for name, schema in data.items():
            own = read_definition(schema)
            known = own or read_definition({"name": name, "parameters": schema})
            yield _target(name, known.schema if known else schema, schema if own else {})
    else:
        raise SchemaError(f"expected a tool definition, a list of them or a map of names to schemas, got {show(data)}")


def _target(name: str, schema: Any, definition: dict[str, Any]) -> dict[str, Any]:
    """MCP's annotations are kept, since they decide which rules apply."""
    annotations = definition.get("annotations")
    return {"name": name, "parameters": schema, "annotations": annotations if isinstance(annotations, dict) else {}}


def _held_by(data: Any) -> list[Any] | None:
    if isinstance(data, list):
        return data
    for key in _TOOL_HOLDERS if isinstance(data, dict) else ():
        held = data.get(key)
        if isinstance(held, list) or (isinstance(held, dict) and isinstance(held.get("tools"), list)):
            return [held]
    return None


Found = list[ToolCall]

# The keys under which requests, batch results and data sets keep what the model said.
_REPLY_HOLDERS = ("messages", "contents", "response", "body", "completion", "text")
_CHOICES = ("choices", "candidates")
_ITEMS_WITHOUT_CALLS = ("reasoning", "thinking", "function_call_output", "tool_result", "server_tool_use")


class Unrecognized(Exception):
    """The message says why the record is skipped."""


def calls_in(record: Any, tools: ToolSet) -> Found:
    """The calls in a record; a plain answer or a user's message has none. Raises Unrecognized if it is no traffic."""
    if type(record) is Broken:
        return _in_bare_line(record, tools)
    found = _in_record(record, tools, 0)
    if found is None:  # The JSON that a model writes as text has more spellings than any provider's.
        found = _whole_calls(_in_text(json.dumps(record, ensure_ascii=False), tools))
        if not found:
            raise Unrecognized("not a call, a message or a response in a known shape")
    return found


def _in_record(record: Any, tools: ToolSet, depth: int) -> Found | None:
    """None if the shape is unknown. A provider's own calls count first, then calls in its text, then those inside."""
    if isinstance(record, str):
        return _in_text(record, tools)
    if not isinstance(record, dict) or depth > MAX_DEPTH:
        return None
    role = record.get("role")
    if role not in (None, "assistant", "model"):
        return []
    for key in _CHOICES:
        if isinstance(choices := record.get(key), list) and len(choices) > 1:
            each_alone = ({**record, key: [choice]} for choice in choices)
            return [call for each in each_alone for call in _in_record(each, tools, depth + 1) or ()]
    if role is None and record.keys().isdisjoint(_CHOICES) and (lone := lone_call(record)):  # the commonest record
        return [ended_with(lone[1], lone[0])]
    reply = ModelReply(record, tools, "all")
    if found := _calls_of(reply):
        return found
    inner = [_in_record(each, tools, depth + 1) for each in as_list(field(record, *_REPLY_HOLDERS))]
    is_known = reply.is_message or "jsonrpc" in record or record.get("type") in _ITEMS_WITHOUT_CALLS
    if not is_known and all(each is None for each in inner):
        return None
    found = [call for each in inner for call in each or ()]
    if field(record, "messages", "contents"):  # Its stop reason fits only the last turn.
        return found
    return [call if call.problem else ended_with(reply.reason, call) for call in found]


def _in_bare_line(line: Broken, tools: ToolSet) -> Found:
    """A line that is not JSON may be a call as the model wrote it. A cut record is not searched for one."""
    found = [] if line.text.startswith(('{"', '"')) else _in_text(line.text, tools)
    if not _whole_calls(found):
        advice = "; if the file is one reply over several lines, use --text" if found else ""
        raise Unrecognized(line.reason + advice)
    return found


def _whole_calls(found: Found) -> Found:
    """An unknown tool shows that the text is a call, and any other fault leaves that open."""
    return [] if any(call.problem and not call.name for call in found) else found


def _in_text(text: str, tools: ToolSet) -> Found:
    return _calls_of(ModelReply(text, tools, "all"))


def _calls_of(reply: ModelReply) -> Found:
    return [*reply.calls, reply.unread] if reply.unread else reply.calls
