"""Tools, and a way to write a call in every format, for the tests and the benchmark."""

import json

from tests.support import array, obj
from tool_arg_coerce import ParseError, parse_tool_calls

TOOLS = {
    "get_tide": obj(["port"], port="string", days="integer", metric="boolean"),
    "save_note": obj(["body"], body="string", path="string"),
    "list_rooms": obj(),
    "lookup": obj(["term"], term="string"),
    "geo.shift": obj(dx="number", via=array("integer"), tags=array("string"), place=obj(zip="string", floor="integer")),
    "search": obj(filters="object", limit="integer"),
}
M3 = "]<]minimax[>["


def call(name, /, **args):
    return {"name": name, "args": args}


def outcome(text, tools=TOOLS, **options):
    """The calls, or the error's code."""
    try:
        return parse_tool_calls(text, tools, **options)
    except ParseError as error:
        return error.code


def _json(value):
    return json.dumps(value, ensure_ascii=False)


def _raw(value):
    return value if isinstance(value, str) else _json(value)


def _each(args, write):
    return "".join(write(key, value) for key, value in args.items())


def _python(name, args):
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in args.items())})"


def _gemma(value, quote='<|"|>'):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{_gemma(item, quote)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(_gemma(item, quote) for item in value) + "]"
    return quote + value + quote if isinstance(value, str) else _json(value)


def _elements(value):
    if not isinstance(value, dict | list):
        return _raw(value)
    pairs = value.items() if isinstance(value, dict) else (("item", item) for item in value)
    return "".join(f"{M3}<{key}>{_elements(item)}{M3}</{key}>" for key, item in pairs)


def _dsml(name, args, tag="｜DSML｜"):
    def write(key, value):
        flag = _json(isinstance(value, str))
        return f'<{tag}parameter name="{key}" string="{flag}">{_raw(value)}</{tag}parameter>\n'

    return f'<{tag}calls>\n<{tag}invoke name="{name}">\n{_each(args, write)}</{tag}invoke>\n</{tag}calls>'


def _kimi_k3(name, args):
    def write(key, value):
        kind = "string" if isinstance(value, str) else "object"
        return f'<|open|>argument key="{key}" type="{kind}"<|sep|>{_raw(value)}<|close|>argument<|sep|>'

    opener = f'<|open|>tools<|sep|><|open|>call tool="{name}" index="1"<|sep|>'
    return f"{opener}{_each(args, write)}<|close|>call<|sep|><|close|>tools<|sep|>"


# By "format" or "format/variant". These have escapes, and so can carry any arguments.
ESCAPING = {
    "hermes": lambda n, a: f"<tool_call>\n{_json({'name': n, 'arguments': a})}\n</tool_call>",
    "hermes/text": lambda n, a: f"<tool_call>{json.dumps({'arguments': json.dumps(a), 'name': n})}</tool_call>",
    "llama_json": lambda n, a: f"<|python_tag|>{_json({'name': n, 'parameters': a})}<|eom_id|>",
    "llama_json/tag": lambda n, a: f"<function={n}>{_json(a)}</function>",
    "fenced_json": lambda n, a: f"```json\n{json.dumps([{'name': n, 'arguments': a}], indent=2)}\n```",
    "fenced_json/bare": lambda n, a: _json({"name": n, "arguments": a}),
    "pythonic": lambda n, a: f"[{_python(n, a)}]",
    "pythonic/quoted": lambda n, a: repr([_python(n, a)]),
    "pythonic/marked": lambda n, a: f"<|tool_call_start|>[{_python(n, a)}]<|tool_call_end|>",
    "plain_call": _python,
    "mistral": lambda n, a: f"[TOOL_CALLS]{n}[ARGS]{_json(a)}",
    "mistral/old": lambda n, a: f"[TOOL_CALLS] {_json([{'name': n, 'arguments': a}])}",
    "deepseek": lambda n, a: (
        f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>{n}<｜tool▁sep｜>{_json(a)}<｜tool▁call▁end｜>"
    ),
    "deepseek/v3": lambda n, a: f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>{n}\n```json\n{_json(a)}\n```",
    "kimi_k2": lambda n, a: (
        f"<|tool_call_begin|>functions.{n}:0<|tool_call_argument_begin|>{_json(a)}<|tool_call_end|>"
    ),
    "harmony": lambda n, a: f"<|channel|>commentary to=functions.{n} <|constrain|>json<|message|>{_json(a)}<|call|>",
    "react": lambda n, a: f"Thought: A tool will know.\nAction: {n}\nAction Input: {_json(a)}",
    "function_call": lambda n, a: f"<function_call> {_json({'name': n, 'arguments': a})}",
}
# These cannot carry text that holds their own markers in just the wrong places.
VERBATIM = {
    "qwen_xml": lambda n, a: (
        f"<tool_call>\n<function={n}>\n"
        + _each(a, lambda key, value: f"<parameter={key}>\n{_raw(value)}\n</parameter>\n")
        + "</function>\n</tool_call>"
    ),
    "glm": lambda n, a: (
        f"<tool_call>{n}"
        + _each(a, lambda key, value: f"<arg_key>{key}</arg_key><arg_value>{_raw(value)}</arg_value>")
        + "</tool_call>"
    ),
    "invoke_xml": lambda n, a: (
        f'<function_calls>\n<invoke name="{n}">\n'
        + _each(a, lambda key, value: f'<parameter name="{key}">{_raw(value)}</parameter>\n')
        + "</invoke>\n</function_calls>"
    ),
    "dsml": _dsml,
    "dsml/spaced": lambda n, a: _dsml(n, a, "｜DSML｜ "),
    "kimi_k3": _kimi_k3,
    "minimax_m3": lambda n, a: f'{M3}<tool_call>\n{M3}<invoke name="{n}">{_elements(a)}{M3}</invoke>\n{M3}</tool_call>',
    "gemma": lambda n, a: f"<|tool_call>call:{n}{_gemma(a)}<tool_call|>",
    "gemma/function": lambda n, a: f"<start_function_call>call:{n}{_gemma(a, '<escape>')}<end_function_call>",
}
WRITERS = ESCAPING | VERBATIM

# A start, and a piece to repeat after it, that would make a careless reader take quadratic time.
HOSTILE = {
    "prose": ("", "High water is at six (local time), or so.\n"),
    "unclosed markers": ("", "<tool_call>"),
    "unclosed brackets": ("", "["),
    "a bracket on each line": ("", "[\n"),
    "an open object on each line": ("", '{"a":\n'),
    "an open call on each line": ("", "a(\n"),
    "mentions of a marker": ("", "a <tool_call> b "),
    "mentions of reasoning": ("", "a <think> "),
    "broken drafts": ("", "<tool_call>{!\n</think>\n"),
    "unclosed fences": ("", "```a\nx\n</think>\n"),
    "backticks": ("", "` "),
    "unclosed parameters": ("<function=lookup>", "<parameter=a>"),
    "parameters that mention one": ("<function=lookup>", "<parameter=a>b <parameter=c> d</parameter>"),
    "calls without their last closer": ("", "<function=lookup><parameter=term>a</function>"),
    "whole calls": ("", "lookup(term='a')\n"),
    "one long list": ("geo.shift(via=[", "1, "),
}
