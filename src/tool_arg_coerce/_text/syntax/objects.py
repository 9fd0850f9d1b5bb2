"""JSON: an object of arguments, and the objects that stand for whole calls."""

import re
from typing import Any

from ..._base.wording import replies
from ..._rules.literal import ReadError, read_literal
from ..._schema.dialects import is_type_name
from ..._tool.tool import Tool
from ..budget import CALL, Budget
from ..cursor import Cursor, NotACall, WrittenCall

NAME_KEYS = (
    *("name", "function", "function_name", "func_name", "func", "tool", "tool_name"),
    *("action", "recipient_name", "api_name", "api", "method"),
)
ARGUMENT_KEYS = (
    *("arguments", "parameters", "params", "args", "kwargs", "input", "inputs"),
    *("action_input", "tool_input", "tool_args", "function_args"),
)
_ENVELOPE_KEYS = (
    *("tool_calls", "function_calls", "tool_uses", "calls", "functions"),
    *("function", "tool_call", "function_call", "functionCall"),
)
_BOOKKEEPING_KEYS = frozenset({"id", "type", "index", "call_id", "tool_call_id"})
# Without a marker or a known name, only these keys tell a call from data.
_TELLING_NAME_KEYS = frozenset({"name", "function", "function_name", "tool", "tool_name", "recipient_name"})
_TELLING_ARGUMENT_KEYS = frozenset({"arguments", "parameters", "args"})

JSON_BODY = re.compile(r"\s*(?:\{|```)")  # tells JSON from raw text, in a frame that takes both
_FENCE_OPENER = re.compile(r"\s*```\w{0,20}")
_FENCE_CLOSER = re.compile(r"\s*```")
_SPILLED_ARGUMENT = re.compile(r"""[\s}]*(?:,\s*)?["'][^"'\n]{1,200}["']\s*:""")
# The name in a call object, if nothing but the likes of an id comes before it.
_LEADING_NAME = re.compile(
    r"""\{\s*(?:"\w{1,20}": ?(?:"[\w-]{0,80}",|\d{1,9},|(?<="function": )\{)\s*){0,4}"""
    r"""["'](?:tool_)?name["']: ?["']([\w.-]{1,200})["']"""
)
_SECOND_BODY = re.compile(r"""[ \t]*\{\s*["']|\s*<(?:[|｜\w: ]{0,20}param(?:eter)?[ =]|[\w|]{0,20}arg_key[:>])""")


def read_json_arguments(cursor: Cursor, name: str, start: int) -> None:
    """The arguments of a call whose frame gave the name."""
    fence = cursor.skip(_FENCE_OPENER)
    if cursor.peek() not in ("{", '"', "'"):
        cursor.fail(replies.EXPECTED_ARGUMENTS)
    cursor.budget.spend(CALL)
    cursor.begin_call(name)
    value = cursor.read_value()
    refuse_spilled_arguments(cursor)
    refuse_spilled_arguments(cursor, _SECOND_BODY)
    cursor.calls.append(_with_arguments(name, value, start))
    if fence:
        cursor.skip(_FENCE_CLOSER)


def refuse_spilled_arguments(cursor: Cursor, spill: re.Pattern[str] = _SPILLED_ARGUMENT) -> None:
    """Refuse a call if more arguments follow its end. One closing bracket too many has then ended it early."""
    if cursor.at(spill):
        cursor.fail(replies.OUTSIDE_ARGUMENTS)


def read_call_object(cursor: Cursor, is_marked: bool) -> None:
    start = cursor.position
    if is_marked and (leading := cursor.at(_LEADING_NAME)):
        cursor.begin_call(leading[1])
    value = cursor.read_value()
    refuse_spilled_arguments(cursor)
    cursor.calls += _calls_in(value, cursor, start, is_marked)


def _calls_in(value: Any, cursor: Cursor, start: int, is_marked: bool) -> list[WrittenCall]:
    if not isinstance(value, dict) or not value:
        raise NotACall(replies.EXPECTED_CALL, start)
    tools = cursor.tools
    name_keys = [key for key in NAME_KEYS if isinstance(value.get(key), str)]
    if name_keys:
        name_key = next((key for key in name_keys if tools.named(value[key])), name_keys[0])
        return [_named_call(value, name_key, cursor, start, is_marked)]
    if all(isinstance(item, dict) and tools.named(key) for key, item in value.items()):
        return [_checked(WrittenCall(key, item, start), item, cursor) for key, item in value.items()]
    for key in _ENVELOPE_KEYS:
        if inner := value.get(key):
            if isinstance(inner, dict):
                # The arguments sometimes stand beside the object that holds the name.
                inner = {**{each: value[each] for each in ARGUMENT_KEYS if each in value}, **inner}
            items = inner if isinstance(inner, list) else [inner]
            cursor.budget.spend(CALL * len(items))
            return [call for item in items for call in _calls_in(item, cursor, start, is_marked)]
    raise NotACall(replies.EXPECTED_NAME, start)


def _named_call(value: dict[str, Any], name_key: str, cursor: Cursor, start: int, is_marked: bool) -> WrittenCall:
    name = value[name_key]
    tool = cursor.tools.find(name) if is_marked else cursor.tools.named(name)
    rest = {key: item for key, item in value.items() if key != name_key}
    others = rest.keys() - _BOOKKEEPING_KEYS
    holders = [key for key in ARGUMENT_KEYS if key in rest]
    if tool and holders and holders[0] not in ("arguments", "parameters") and all(map(tool.declares, others)):
        inner = rest[holders[0]]
        if not (isinstance(inner, dict) and holders[0] in inner):
            holders = []  # a parameter that happens to be called `input` or `params`
    if not holders:
        if rest.get("type") == "function":
            del rest["type"]
        is_telling = is_marked or others - {"description"} or (tool and not tool.parameters)
        if tool and is_telling and all(map(tool.declares, others)):
            return WrittenCall(name, {key: item for key, item in rest.items() if tool.declares(key)}, start)
        if is_marked and (not others or (cursor.tools.are_given and not tool)):
            return WrittenCall(name, {}, start)
        raise NotACall(replies.EXPECTED_ARGUMENTS, start)

    holder = holders[0]
    others.remove(holder)
    if not (tool or is_marked):
        is_plain = name_key in _TELLING_NAME_KEYS and holder in _TELLING_ARGUMENT_KEYS and " " not in name
        if not is_plain or others or not isinstance(rest[holder], dict | str):
            raise NotACall(replies.EXPECTED_CALL, start)
    call = _checked(_with_arguments(name, rest[holder], start, is_call=bool(tool) or is_marked), value, cursor)
    if len(holders) > 1 or (tool and any(map(tool.declares, others - {"description"}))):
        raise ReadError("malformed", replies.OUTSIDE_ARGUMENTS, start)
    return call


def _with_arguments(name: str, value: Any, start: int, is_call: bool = True) -> WrittenCall:
    if isinstance(value, str):
        try:
            value = read_literal(value) if value.strip() else {}
        except ReadError as error:
            if not is_call and not value.lstrip().startswith("{"):
                raise NotACall(replies.EXPECTED_ARGUMENTS, start) from None
            raise ReadError(error.code, error.reason, start) from None
    if value is None or isinstance(value, dict):
        return WrittenCall(name, value or {}, start)
    if not isinstance(value, list):
        raise ReadError("malformed", replies.EXPECTED_ARGUMENTS, start)
    if value and all(isinstance(each, dict) and "name" in each and _is_schema(each) for each in value):
        raise NotACall(replies.DEFINITION, start)
    return WrittenCall(name, {}, start, value, replies.EXPECTED_ARGUMENTS if value else "")


def _checked(call: WrittenCall, whole: dict[str, Any], cursor: Cursor) -> WrittenCall:
    """The call, unless it is a definition that the model has echoed."""
    arguments = call.arguments
    tool = cursor.tools.find(call.name)
    is_described = "description" in whole and whole is not arguments
    schema = arguments.get("parameters") if whole is arguments and "description" in whole else None
    schema = schema if isinstance(schema, dict) else arguments
    if schema.get("type") in ("object", "dict") and (isinstance(schema.get("properties"), dict) or len(schema) == 1):
        is_echo = is_described or not (tool and all(map(tool.declares, arguments)))
        is_echo = is_echo and not (tool and _has_values_for_properties(arguments, tool, cursor.budget))
    elif is_described:
        is_echo = not call.positional and all(_is_schema(each) or is_type_name(each) for each in arguments.values())
    else:
        is_echo = bool(arguments and tool) and all(
            _is_schema(each) and tool and not tool.text_reader.takes_object(key) for key, each in arguments.items()
        )
    if is_echo:
        raise NotACall(replies.DEFINITION, call.position)
    return call


def _has_values_for_properties(arguments: dict[str, Any], tool: Tool, budget: Budget) -> bool:
    """Whether the model filled in the schema, as in `{"type": "object", "properties": {"port": "Oban"}}`.

    Coercion takes such values out, but only if the tool rejects them as they are. Otherwise it would run without them.
    """
    properties = arguments.get("properties")
    if not isinstance(properties, dict) or not any(map(tool.declares, properties)):
        return False
    if any(_is_schema(each) or is_type_name(each) for each in properties.values()):
        return False
    budget.spend_on_check(arguments)
    verdict = tool.check(arguments)
    return bool(verdict.problems) or "properties" not in verdict.value


def _is_schema(value: Any) -> bool:
    return isinstance(value, dict) and is_type_name(value.get("type"))
